import json
import random

import networkx as nx
import pytest

from graphkin import ReadError, ReadWarning
from graphkin.readers.typed_json import plain_node_link
from graphkin_kernels import GraphBatch

COMPACT = {"id": "g", "edges": [[0, 1]], "node_labels": ["C", "C"], "target": 1}
LINE = json.dumps(COMPACT)
OTHER = json.dumps(COMPACT | {"id": "h"})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.json", f"\ufeff[{LINE}, {OTHER}]"),
        ("g.json.gz", f'{{"graphs": [{LINE}, {OTHER}]}}'),
        ("g.ndjson", f"{LINE}\r\n\r\n{OTHER}"),
        ("g.jsonl", f"[\n{LINE},\n{OTHER}\n]"),
        ("g.json", f"{LINE}\n{OTHER}\n"),
    ],
)
def test_compact_graphs_come_back_unchanged(read, name, text):
    assert read(name, text) == [COMPACT, COMPACT | {"id": "h"}]


def links(*pairs, **data):
    return [{"source": source, "target": target, **data} for source, target in pairs]


@pytest.mark.parametrize(
    ("graph", "fields"),
    [
        ({"nodes": [{}, {}], "links": links((0, 1))}, None),
        ({"nodes": [{"id": "a", "label": "x"}, {"id": "b"}]}, None),
        ({"nodes": [{"id": 1}, {"id": "2"}], "edges": links(("1", 2.0), (1, 1))}, None),
        ({"nodes": [{"id": True}, {"id": 1}], "edges": links((1, 1))}, None),
        ({"nodes": [{"id": "é"}, {"id": [0, 1]}], "edges": links(("e\u0301", [0, "1"]))}, None),
        ({"nodes": [{"id": "a"}, {"id": "b"}], "links": links(({"id": "b"}, {"id": "a"}))}, None),
        ({"nodes": [{}, {}], "edges": links((1, 0), weight=2) + links((1, 1))}, None),
        ({"nodes": [{}, {}], "edges": links((1, 0), (0, 1), label="x"), "directed": True}, None),
        ({"nodes": [{}, {}], "edges": links((0, 1), (0, 1), key=0), "multigraph": True}, None),
        ({"nodes": [{"attributes": 1}], "edges": links((0, 0), attributes=[1, 2])}, None),
        ({"nodes": [{"attributes": None}], "edges": links((0, 0), weight=None)}, None),
        (
            {"nodes": [{"e": "C", "x": 1, "v": [2, 3]}], "edges": links((0, 0), w=3, a=1, b="x")},
            {"node_label": ["e"], "node_attributes": ["x", "v"]}
            | {"edge_weight": "w", "edge_label": ["a", "b"], "edge_attributes": "a"},
        ),
    ],
)
def test_node_link_means_what_it_means_to_the_server(read, graph, fields):
    graph = graph | {"graph": {"id": "g", "target": "t", "metadata": {"k": 1}}}
    (compact,) = read("g.json", graph, fields=fields)
    assert "nodes" not in compact
    assert {key: compact[key] for key in graph["graph"]} == graph["graph"]
    ours, theirs = GraphBatch.from_graphs([compact]), GraphBatch.from_graphs([graph], fields)
    assert ours.digests() == theirs.digests()


def test_unread_and_mistyped_keys_are_named(read):
    graph = {"nodes": [{"element": "C"}]}
    with pytest.warns(ReadWarning, match="'element' was not read") as caught:
        read("g.json", [graph, graph])
    assert len(caught) == 1
    fields = {"node_label": "element"}
    with pytest.warns(ReadWarning, match="fields.node_label"):
        assert len(read("g.json", [{"nodes": [{}]}, graph], fields=fields)) == 2
    with pytest.warns(ReadWarning), pytest.raises(ReadError, match="'elem', but the nodes have"):
        read("g.json", graph, fields={"node_label": "elem"})


def test_cytoscape(read):
    network = nx.DiGraph([("a", "b", {"weight": 2})], target=1)
    nx.set_node_attributes(network, "x", "label")
    expected = {"num_nodes": 2, "edges": [[0, 1]], "directed": True, "node_ids": ["a", "b"]}
    expected |= {"node_labels": ["x", "x"], "edge_weights": [2]}
    data = nx.cytoscape_data(network)
    assert read("g.cyjs", data) == [expected | {"target": 1}]
    flat = data["elements"]["edges"] + [{"data": {"id": name, "label": "x"}} for name in "ab"]
    assert read("g.json", flat, directed=True) == [expected]


def test_cytoscape_from_networkx_keeps_graph_data_and_tuple_ids(read):
    network = nx.grid_2d_graph(1, 2)
    network.graph["target"] = "grid"
    (graph,) = read("g.json", nx.cytoscape_data(network))
    assert (graph["edges"], graph["target"]) == ([[0, 1]], "grid")


@pytest.mark.parametrize("version", [1, 2])
def test_json_graph_format(read, version):
    nodes = {name: {"label": name.upper(), "metadata": {"kind": "k"}} for name in "ab"}
    graph = {
        "id": "g",
        "metadata": {"year": 2020},
        "nodes": nodes if version == 2 else [node | {"id": name} for name, node in nodes.items()],
        "edges": links(("b", "a"), relation="calls", metadata={"weight": 2}),
    }
    for document in ({"graph": graph}, {"graphs": [graph]}):
        assert read("g.json", document, fields={"node_label": "kind"}, target_column="year") == [
            {"id": "g", "num_nodes": 2, "edges": [[1, 0]], "directed": True, "target": 2020}
            | {"node_ids": ["a", "b"], "node_labels": ["k", "k"], "metadata": {"year": 2020}}
            | {"edge_labels": ["calls"], "edge_weights": [2]}
        ]


def test_ogb_records(read):
    record = {"edge_index": [[0, 1], [1, 0]], "node_feat": [[5, 0], [7, 1], [5, 0]]}
    record |= {"edge_attr": [[2], [2]], "y": [1], "num_nodes": 3}
    assert read("g.jsonl", record) == [
        {"num_nodes": 3, "edges": [[0, 1]], "node_labels": [[5, 0], [7, 1], [5, 0]]}
        | {"edge_labels": [2], "target": 1}
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ('{"edges":\n[[0, 1],]}', "line 2"),
        ('{"edges": [], "target": NaN}', "JSON has no NaN"),
        pytest.param("[" * 1_000_000 + "]" * 1_000_000, "nested too deeply", id="deep"),
        ("[[0, 1]]", "item 0: a graph must be an object"),
        ('{"vertices": []}', "has 'vertices', but not edges"),
        ('{"nodes": ["a"]}', "nodes must be a list of objects"),
        ('{"nodes": [{"id": 1}, {"id": "1"}]}', r"nodes\[1\] repeats the id"),
        ('{"nodes": [{}], "edges": [{"source": 0, "target": 4}]}', r"edges\[0\].target is 4"),
        ('{"nodes": [{"attributes": [1]}, {}]}', r"nodes\[1\] has no 'attributes'"),
        ('{"edge_index": [[0, 1], [1, 2], [2, 0]]}', "two rows"),
    ],
    ids=lambda value: value[:20],
)
def test_problems_are_named(read, text, message):
    with pytest.raises(ReadError, match=message):
        read("g.json", text)


def test_bad_lines_can_be_skipped(read):
    errors = []
    assert len(read("g.jsonl", f"{LINE}\n{{oops\n7\n{OTHER}", on_error=errors.append)) == 2
    assert [error.place for error in errors] == ["line 2", "line 3"]


def test_an_array_of_cytoscape_graphs_is_not_one_of_elements(read):
    written = nx.cytoscape_data(nx.path_graph(2))
    pair, named = {"num_nodes": 2, "edges": [[0, 1]]}, written | {"data": {"name": "pair"}}
    assert read("g.json", [written, written]) == [pair] * 2
    assert read("g.json", [named, named]) == [pair | {"metadata": {"name": "pair"}}] * 2
    elements = [{"classes": "big", "data": {"id": 0}}, {"data": links((0, 0))[0]}]
    assert read("g.json", elements) == [{"num_nodes": 1, "edges": [[0, 0]]}]


def test_a_cytoscape_elements_group_outweighs_its_keys(read):
    node = {"data": {"id": 0, "source": "UniProt", "target": "kinase"}}
    for elements in ({"nodes": [node]}, [node | {"group": "nodes"}]):
        assert read("g.cyjs", {"elements": elements}) == [{"num_nodes": 1, "edges": []}]
    with pytest.raises(ReadError, match=r"edges\[0\] has no target"):
        read("g.cyjs", {"elements": {"nodes": [node], "edges": [{"data": {"source": 0}}]}})


def test_a_null_direction_in_json_graph_format_is_the_default(read):
    graph = {"directed": None, "nodes": [{"id": "a"}], "edges": links(("a", "a"), directed=None)}
    assert read("g.json", {"graph": graph})[0]["directed"] is True


def test_a_networkx_graph_may_have_data_named_nodes(read):
    data = nx.node_link_data(nx.Graph([(0, 1)], nodes=2), edges="edges")
    assert read("g.json", data) == [{"num_nodes": 2, "edges": [[0, 1]]}]


PAIR = {"num_nodes": 2, "edges": [[1, 0]], "node_ids": ["a", "b"]}
NODES = [{"id": "a"}, {"id": "b"}]


@pytest.mark.parametrize(
    "record",
    [
        {"nodes": NODES, "arcs": links(("b", "a"))},
        {"nodes": NODES, "edges": [{"from": "b", "to": "a"}]},
        {"nodes": [{"name": "a"}, {"name": "b"}], "links": links(("b", "a"))},
        {"attributes": {}, "nodes": [{"key": "a"}, {"key": "b"}], "edges": links(("b", "a"))},
    ],
)
def test_other_spellings_of_node_link(read, record):
    assert read("g.json", record) == [PAIR]


def test_edges_under_an_unknown_key_are_not_lost(read):
    with pytest.raises(ReadError, match="if 'bonds' holds them"):
        read("g.json", {"nodes": NODES, "bonds": [{"first": "a", "second": "b"}]})


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph])
def test_the_adjacency_form_of_networkx(read, kind):
    network = kind([(0, 1, {"weight": 2}), (0, 1), (1, 1), (2, 0)], year=2020)
    expected = read("g.json", nx.node_link_data(network, edges="edges"))
    assert read("g.json", nx.adjacency_data(network)) == expected
    assert expected[0]["metadata"] == {"year": 2020}


def test_graphology_names_nodes_by_key_and_may_mix_directions(read):
    nodes = [{"key": key, "attributes": {"label": label}} for key, label in ["1O", "0C", "2C"]]
    edges = links(("0", "1")) + links(("1", "2"), undirected=True)
    record = {"options": {"type": "mixed"}, "attributes": {"year": 2020}}
    assert read("g.json", record | {"nodes": nodes, "edges": edges}) == [
        {"num_nodes": 3, "edges": [[1, 0], [0, 2], [2, 0]], "directed": True}
        | {"node_ids": ["1", "0", "2"], "node_labels": ["O", "C", "C"], "metadata": {"year": 2020}}
    ]


def test_graph2vec(read):
    record = {"edges": [[1, 2]], "features": {"2": "b", "1": "a"}}
    assert read("g.json", record) == [
        {"edges": [[0, 1]], "node_labels": ["a", "b"], "node_ids": [1, 2]}
    ]


def test_a_graphs_own_keys_are_kept_unless_some_are_chosen(read):
    for record in ({"nodes": [{}]}, {"edge_index": [[], []], "num_nodes": 1}):
        record = record | {"lab": "north", "year": 2020}
        assert read("g.json", record)[0]["metadata"] == {"lab": "north", "year": 2020}
        assert read("g.json", record, metadata_columns=["lab"])[0]["metadata"] == {"lab": "north"}


@pytest.mark.filterwarnings("ignore::graphkin.ReadWarning")
def test_the_quick_way_through_plain_records_agrees_with_the_general_one(read, monkeypatch):
    rng = random.Random(0)

    def some(**choices):
        return {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.3}

    def record():
        ids = rng.choice([[0, 1, 2], [2, 0, 1], ["a", "b", "c"], [0, "1", 2]])
        nodes = [{"id": name} | some(label=["C", 1]) for name in ids]
        edges = [links(rng.choices(ids, k=2), **some(label="xy", weight=[2, 0.5]))[0] for _ in "ab"]
        graph = {"nodes": nodes, "edges": edges} | some(directed=[True, False], target=[0, "t"])
        graph |= some(multigraph=[True, False], graph=[{}, {"target": 1}], metadata=[{}, {"k": 1}])
        return {"graph": graph} if rng.random() < 0.3 else graph

    records = [record() for _ in range(500)]
    assert sum(plain_node_link(json.dumps(record)) is not None for record in records) > 100
    quick = read("g.json", records)
    monkeypatch.setattr("graphkin.readers.json_files.plain_node_link", lambda text: None)
    assert read("g.json", records) == quick
