"""The two JSON forms and their rules."""

import json
import re

import msgspec
import networkx as nx
import numpy as np
import pytest

from graphkin_kernels import (
    GraphBatch,
    InvalidGraph,
    InvalidParameter,
    TooExpensive,
    limits,
    make_method,
)
from graphkin_kernels.errors import Cancelled
from graphkin_kernels.graphs.batch import GraphReader
from graphkin_kernels.graphs.io.node_link import Fields
from graphkin_kernels.graphs.labels import hash_labels
from tests.graphs import SIX_CYCLE, TWO_TRIANGLES, arcs, awkward_graphs

EDGE = {"edges": [[0, 1]]}
NAN, INFINITY = float("nan"), float("inf")


def digest(graph, fields=None):
    return GraphBatch.from_graphs([graph], fields).digests()[0]


def labelled(label):
    return {"edges": [], "node_labels": [label]}


@pytest.mark.parametrize(
    "same",
    [
        (1, 1.0, "1", np.int64(1)),
        (0, 0.0, -0.0, "0"),
        (0.00001, "0.00001"),
        (10**30, 1e30, "1" + "0" * 30),
        ("\u00e9", "e\u0301"),
        (["C", 1], ("C", 1.0), ["C", "1"]),
    ],
)
def test_labels_that_are_one(same):
    assert len(set(GraphBatch.from_graphs(map(labelled, same)).node_labels)) == 1
    assert len({digest(labelled(label)) for label in same}) == 1


def test_labels_that_differ():
    labels = [1, "01", "1.0", True, "True", "true", False, 0, None, "", "None", "\x00None", [1]]
    labels += [[True], [], [None], ["a", "b"], ["b", "a"], ["ab"], 2**64, 2**64 + 1, 0.1, "\x00["]
    together = GraphBatch.from_graphs([{"edges": [], "node_labels": labels}]).node_labels
    alone = [GraphBatch.from_graphs([labelled(label)]).node_labels[0] for label in labels]
    assert len(set(alone)) == len(labels)
    assert together.tolist() == alone


@pytest.mark.parametrize(
    "spelling",
    [
        {"edges": [[1, 0]]},
        {"edges": [[0, 1], [1, 0], [0, 1]]},
        {"edges": np.array([[0, 1]]), "num_nodes": np.int64(2)},
        EDGE | {"edge_weights": [1], "node_labels": [None, None], "edge_labels": None},
        EDGE | {"edge_weights": [None], "node_attributes": [[], []]},
        EDGE | {"id": "x", "target": 3, "metadata": {"a": 1}, "node_ids": ["p", "q"]},
        {"nodes": [{}, {}], "links": [{"source": 0, "target": 1}]},
        {"nodes": [{"id": [1, 2]}, {"id": 7}], "edges": [{"source": [1, 2], "target": "7"}]},
        {"nodes": [{"id": "a"}, {"id": "b"}], "links": [{"source": {"id": "a"}, "target": "b"}]},
        nx.Graph([(frozenset("a"), (1, (2, 3)))]),
    ],
)
def test_spellings_of_one_edge(spelling):
    assert digest(spelling) == digest(EDGE)


def test_every_part_of_the_content_changes_the_digest():
    changes = [
        {},
        {"num_nodes": 3},
        {"directed": True},
        {"directed": True, "edges": [[1, 0]]},
        {"multigraph": True, "edges": [[0, 1], [0, 1]]},
        {"edges": [[0, 1], [1, 1]]},
        {"node_labels": [1, None]},
        {"node_labels": [None, 1]},
        {"edge_labels": [1]},
        {"edge_weights": [1 + 1e-15]},
        {"node_attributes": [0, 0]},
        {"node_attributes": [[0, 0], [0, 0]]},
        {"edge_attributes": [[0]]},
    ]
    graphs = [EDGE | change for change in changes] + [SIX_CYCLE, TWO_TRIANGLES]
    assert len(set(map(digest, graphs))) == len(graphs)


def test_a_digest_does_not_depend_on_the_rest_of_the_batch():
    graphs = awkward_graphs(0, 5) + awkward_graphs(1, 5, attributes=2, edge_attributes=1)
    graphs += awkward_graphs(2, 5, labels=0, edge_labels=2, weights=True)
    batch, alone = GraphBatch.from_graphs(graphs), list(map(digest, graphs))
    assert batch.digests() == alone
    assert batch.take([14, 0, 7]).digests() == [alone[14], alone[0], alone[7]]
    assert batch.take(slice(3, 9)).digests() == alone[3:9]
    parts = [GraphBatch.from_graphs(graphs[start : start + 5]) for start in (0, 5, 10)]
    assert GraphBatch.concatenate(parts).digests() == alone


def test_neighbour_lists_follow_the_edges():
    graphs = awkward_graphs(4, 30, weights=True)
    batch = GraphBatch.from_graphs(graphs)
    for position, graph in enumerate(graphs):
        expected = [(u, v, graph["edge_weights"][edge]) for u, v, edge in arcs(graph)]
        for lists, flip in ((batch.outgoing, False), (batch.incoming, True)):
            starts = lists.starts[batch.node_offsets[position] :]
            found = [
                (node, lists.neighbours[arc], batch.edge_weights[lists.edge_numbers[arc]])
                for node in range(graph["num_nodes"])
                for arc in range(starts[node], starts[node + 1])
            ]
            assert [arc[:2] for arc in found] == sorted(arc[:2] for arc in found)
            assert sorted((v, u, w) if flip else (u, v, w) for u, v, w in found) == sorted(expected)


def test_without_direction_opposite_edges_merge_unless_they_differ():
    both_ways = {"edges": [[0, 1], [1, 0]], "directed": True}
    graphs = [both_ways, both_ways | {"edge_labels": [1, 2]}, both_ways | {"multigraph": True}]
    batch = GraphBatch.from_graphs(graphs)
    assert batch.restricted(["edge_labels"]).edge_counts.tolist() == [1, 2, 2]
    assert batch.restricted([]).edge_counts.tolist() == [1, 1, 2]
    assert batch.restricted(["direction"]).edge_counts.tolist() == [2, 2, 2]


def test_networkx_and_its_json_agree_with_the_compact_form():
    graph = nx.MultiDiGraph(id="g", target="yes")
    graph.add_node("n", element="N", x=0.5, y=np.array([1.0, 2.0]))
    graph.add_node(("c", 1), element="C", x=1, y=[3, 4])
    graph.add_edge("n", ("c", 1), label="single", length=1.5)
    graph.add_edge("n", ("c", 1), label="double")
    fields = {"node_label": "element", "node_attributes": ["x", "y"], "edge_weight": "length"}
    compact = {
        "edges": [[0, 1], [0, 1]],
        "directed": True,
        "multigraph": True,
        "node_labels": ["N", "C"],
        "node_attributes": [[0.5, 1, 2], [1, 3, 4]],
        "edge_labels": ["single", "double"],
        "edge_weights": [1.5, 1],
    }
    as_json = json.loads(json.dumps(nx.node_link_data(graph), default=list))
    batch = GraphBatch.from_graphs([graph, as_json, compact], fields)
    assert len(set(batch.digests())) == 1
    assert (batch.ids, batch.targets) == (["g", "g", None], ["yes", "yes", None])


def test_unread_keys_and_fields_that_match_nothing_are_named():
    reader = GraphReader(Fields(node_label="elemnt"))
    nodes = [{"id": 0, "element": "C"}]
    reader.add({"nodes": nodes, "links": [{"source": 0, "target": 0, "value": 3}]}, "a")
    text = " ".join(reader.warnings())
    assert all(f"'{key}'" in text for key in ("elemnt", "element", "value"))
    assert "'source'" not in text


TWO_NODES = [{"id": "a"}, {"id": "b"}]
LINK = {"source": "a", "target": "b"}
REFUSALS = [
    ({"edges": []}, "edges", "no nodes"),
    ({"edges": [], "num_nodes": 0}, "num_nodes", "1 or more"),
    ({"num_nodes": 2}, "edges", "missing"),
    ({"edges": [[0, 1], [1, 2]], "num_nodes": 2}, "edges[1]", "node 2"),
    ({"edges": [[0, 2]], "node_labels": [1, 2]}, "edges[0]", "node_labels"),
    ({"edges": [[0, -1]]}, "edges[0][1]", "from 0"),
    ({"edges": [[0, 2**40]]}, "edges[0][1]", "from 0"),
    ({"edges": [[0, 0.5]]}, "edges[0][1]", "from 0"),
    ({"edges": [[0, True]]}, "edges[0][1]", "from 0"),
    ({"edges": [["a", "b"]]}, "edges[0][0]", "node-link"),
    ({"edges": [[0, 1, 0.5]]}, "edges[0]", "pairs"),
    (EDGE | {"num_nodes": 2, "node_labels": [1]}, "node_labels", "1 entries for 2 nodes"),
    (EDGE | {"edge_labels": []}, "edge_labels", "0 entries for 1 edges"),
    (EDGE | {"edge_weights": [1, 2]}, "edge_weights", "2 entries"),
    (EDGE | {"edge_weights": [NAN]}, "edge_weights[0]", "finite"),
    (EDGE | {"node_labels": [1, NAN]}, "node_labels[1]", "finite"),
    (EDGE | {"node_labels": [1, {"a": 1}]}, "node_labels[1]", "string"),
    (EDGE | {"node_attributes": [[1], [INFINITY]]}, "node_attributes[1][0]", "finite"),
    (EDGE | {"node_attributes": [[1], [1, 2]]}, "node_attributes[1]", "one width"),
    (EDGE | {"node_ids": [1, "1"]}, "node_ids[1]", "repeated"),
    (EDGE | {"node_lables": [1, 2]}, "node_lables", "'node_labels'"),
    (EDGE | {"directed": "yes"}, "directed", "true or false"),
    ({"edges": [[0, 1], [1, 0]], "edge_labels": [1, 2]}, "edges[1]", "multigraph"),
    ({"edges": [[0, 1], [0, 1]], "edge_weights": [1, 2]}, "edges[1]", "multigraph"),
    ({"edges": [[0, 0], [0, 0]], "edge_attributes": [1, 2]}, "edges[1]", "multigraph"),
    ({"nodes": [], "links": []}, "nodes", "no nodes"),
    ({"nodes": ["a"]}, "nodes[0]", "not an object"),
    ({"nodes": [{"id": 1}, {"id": "1"}]}, "nodes[1].id", "nodes[0]"),
    ({"nodes": TWO_NODES, "links": [LINK | {"target": "c"}]}, "links[0].target", "'c'"),
    ({"nodes": TWO_NODES, "links": [{"source": "a"}]}, "links[0].target", "missing"),
    ({"nodes": TWO_NODES, "links": [LINK | {"weight": "x"}]}, "links[0].weight", "number"),
    ({"nodes": TWO_NODES, "links": [LINK, LINK | {"weight": 2}]}, "links[1]", "multigraph"),
    ({"nodes": TWO_NODES, "links": [], "edges": []}, "links", "one of the two"),
    ({"nodes": [{"attributes": [1]}, {}]}, "nodes[1].attributes", "missing"),
    ({"nodes": [{"attributes": [1]}, {"attributes": [1, 2]}]}, "nodes[1].attributes", "width"),
    ({"nodes": [{"label": {}}]}, "nodes[0].label", "string"),
]


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(("graph", "field", "hint"), REFUSALS)
def test_refusals_name_the_path_and_the_cure(graph, field, hint, as_json):
    graphs = msgspec.Raw(json.dumps([EDGE, graph])) if as_json else [EDGE, graph]
    with pytest.raises(InvalidGraph, match=re.escape(hint)) as refusal:
        GraphBatch.from_graphs(graphs)
    assert refusal.value.field == f"graphs[1].{field}"


def test_attribute_widths_agree_across_graphs():
    narrow, wide = EDGE | {"node_attributes": [1, 2]}, EDGE | {"node_attributes": [[1, 2], [3, 4]]}
    with pytest.raises(InvalidGraph, match=r"graphs\[2\].*graphs\[0\]"):
        GraphBatch.from_graphs([narrow, EDGE, wide])
    with pytest.raises(InvalidGraph, match="one width"):
        make_method().gram(GraphBatch.from_graphs([narrow]), GraphBatch.from_graphs([wide]))


def test_a_tiny_graph_cannot_claim_all_memory():
    with pytest.raises(TooExpensive, match="num_nodes"):
        GraphBatch.from_graphs([{"edges": [], "num_nodes": 2_000_000_000}])


def test_unknown_fields_and_parameters_name_the_nearest():
    with pytest.raises(InvalidParameter, match=r"fields\.node_lable.*'node_label'"):
        GraphBatch.from_graphs([EDGE], {"node_lable": "x"})
    with pytest.raises(InvalidParameter, match=r"method\.iteration.*'iterations'"):
        make_method("wl", iteration=2)
    with pytest.raises(InvalidParameter, match="'wl_oa'"):
        make_method("WL-OA")


def test_a_set_is_no_directed_edge():
    with pytest.raises(InvalidGraph, match="pairs") as refusal:
        GraphBatch.from_graphs([{"edges": [[0, 1], {2, 1}], "directed": True}])
    assert refusal.value.field == "graphs[0].edges[1]"


@pytest.mark.parametrize("number", [np.longdouble(1), NAN])
def test_a_node_number_that_json_cannot_hold_is_refused_with_its_path(number):
    with pytest.raises(InvalidGraph) as refusal:
        GraphBatch.from_graphs([{"edges": [[0, number]]}])
    assert refusal.value.field == "graphs[0].edges[0][1]"


def test_edges_written_as_floats_leave_the_other_graphs_on_the_fast_path():
    reader = GraphReader()
    reader.extend(msgspec.Raw('[{"edges": [[0, 1]]}, {"edges": [[0.0, 1.0]]}]'), "graphs")
    assert reader.batch().digests() == [digest(EDGE)] * 2
    assert [bytes(graph.edges) for graph in reader.graphs] == [b"[[0, 1]]", b"[[0,1]]"]


def test_hashing_many_distinct_labels_can_be_cancelled():
    with limits(cancelled=lambda: True), pytest.raises(Cancelled):
        hash_labels(list(range(10_000)), {})
