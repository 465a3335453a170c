import igraph
import networkx as nx
import pytest

from graphkin import ReadError, ReadWarning, read_graphs

GENERATORS = {"graphml": nx.generate_graphml, "gml": nx.generate_gml, "gexf": nx.generate_gexf}


def gml(*labels):
    nodes = "".join(f'node [ id {i} label "{label}" ] ' for i, label in enumerate(labels))
    return f"graph [ {nodes} edge [ source 0 target 1 ] ]"


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph])
@pytest.mark.parametrize("suffix", GENERATORS)
def test_what_networkx_writes(read, suffix, kind):
    network = kind()
    network.add_nodes_from([("0", {"element": "C"}), ("1", {"element": "Ö"})])
    network.add_edges_from([("0", "1", {"weight": 1.5})] * 2)
    text = "\n".join(GENERATORS[suffix](network))
    (graph,) = read(f"g.{suffix}.gz", text, fields={"node_label": "element"})
    assert (graph["id"], graph["node_labels"]) == ("g", ["C", "Ö"])
    assert graph["edge_weights"] == [1.5] * network.number_of_edges()
    assert graph.get("directed", False) == network.is_directed()
    assert graph.get("multigraph", False) == network.is_multigraph()


@pytest.mark.parametrize("suffix", ["gml", "graphml"])
def test_what_igraph_writes(tmp_path, suffix):
    network = igraph.Graph([(0, 1), (0, 1)], vertex_attrs={"label": ["x", "x"]})
    network["kind"] = "pair"
    network.write(str(tmp_path / f"g.{suffix}"))
    (graph,) = read_graphs(tmp_path, target_column="kind")
    assert (graph["edges"], graph["multigraph"]) == ([[0, 1], [0, 1]], True)
    assert (graph["node_labels"], graph["target"]) == (["x", "x"], "pair")


@pytest.mark.parametrize("namespace", [' xmlns="http://graphml.graphdrawing.org/xmlns"', ""])
def test_graphml_with_defaults_and_several_graphs(read, namespace):
    text = f"""<graphml{namespace}>
    <key id="k" for="node" attr.name="label" attr.type="string"><default>C</default></key>
    <graph edgedefault="directed"><node id="a"/><edge source="a" target="a"/>
      <edge source="a" target="a"/></graph>
    <graph edgedefault="undirected"><node id="a"/><node id="b"><data key="k">O</data></node></graph>
    </graphml>"""
    first, second = read("g.graphml", text)
    assert (first["id"], first["directed"], first["multigraph"]) == ("g/0", True, True)
    assert second == {"id": "g/1", "num_nodes": 2, "edges": []} | {
        "node_ids": ["a", "b"],
        "node_labels": ["C", "O"],
    }


def test_unique_labels_are_names_unless_asked_for(read):
    with pytest.warns(ReadWarning, match="read as names"):
        (graph,) = read("g.gml", gml("Ann", "Bo"))
    assert (graph["node_ids"], "node_labels" in graph) == (["Ann", "Bo"], False)
    (graph,) = read("g.gml", gml("Ann", "Bo"), fields={"node_label": "label"})
    assert graph["node_labels"] == ["Ann", "Bo"]
    assert "node_labels" not in read("g.gml", gml(0, 1))[0]


def test_labels_that_differ_by_chance_stay_labels(read, save, tmp_path):
    save("set/1.gml", gml("load", "add"))
    save("set/2.gml", gml("add", "add"))
    assert next(read_graphs(tmp_path / "set"))["node_labels"] == ["load", "add"]
    assert read("g.gml", gml("C", "O"))[0]["node_labels"] == ["C", "O"]


@pytest.mark.parametrize("suffix", GENERATORS)
@pytest.mark.parametrize("text", ["", "<a></a>", "graph [ node [", "graph [ node 1 ]"])
def test_damage_is_a_read_error(read, suffix, text):
    with pytest.raises(ReadError, match=f"g.{suffix}: is not valid"):
        read(f"g.{suffix}", text)


NODES = '<node id="a"/><node id="b"/>'
A_TO_B = {"id": "g", "num_nodes": 2, "edges": [[0, 1]], "node_ids": ["a", "b"]}


def edge(attributes="", content=""):
    return f'<edge source="a" target="b" {attributes}>{content}</edge>'


def graphml(content, keys="", graph=""):
    namespace = "http://graphml.graphdrawing.org/xmlns"
    return f'<graphml xmlns="{namespace}">{keys}<graph {graph}>{content}</graph></graphml>'


def gexf(edges, nodes=NODES, attributes="", graph="", namespace="http://gexf.net/1.3"):
    content = f"{attributes}<nodes>{nodes}</nodes><edges>{edges}</edges>"
    return f'<gexf xmlns="{namespace}"><graph {graph}>{content}</graph></gexf>'


def structure(graph):
    return {key: value for key, value in graph.items() if key != "node_labels"}


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("gexf", gexf(edge(), namespace="http://www.gexf.net/1.3")),
        ("gexf", gexf(edge(), namespace="")),
        ("gexf", gexf("", f'<node id="a"><edges>{edge()}</edges></node><node id="b"/>')),
        ("gexf", gexf(edge('type="undirected"'), graph='defaultedgetype="directed"')),
        ("graphml", graphml(NODES + edge()).replace("/xmlns", "/xmlns/1.0rc")),
        ("graphml", graphml(NODES + edge('directed="0"'), graph='edgedefault="directed"')),
        ("graphml", graphml(NODES + edge(), '<key id="label" for="edge"><default/></key>')),
    ],
    ids=range(7),
)
def test_other_spellings_of_one_edge(read, suffix, text):
    assert list(map(structure, read(f"g.{suffix}", text))) == [A_TO_B]


@pytest.mark.parametrize(
    ("suffix", "text", "directed"),
    [
        ("graphml", graphml(NODES + edge('directed="true"')), None),
        ("gexf", gexf(edge('type="directed"')), None),
        ("graphml", graphml(NODES + edge()), True),
        ("gexf", gexf(edge()), True),
        ("gml", gml("C", "C"), True),
    ],
    ids=range(5),
)
def test_direction_from_the_edges_or_else_the_caller(read, suffix, text, directed):
    assert read(f"g.{suffix}", text, directed=directed)[0]["directed"] is True


def test_a_files_own_direction_wins(read):
    texts = {
        "g.graphml": graphml(NODES + edge(), graph='edgedefault="undirected"'),
        "g.gml": gml("C", "C").replace("graph [", "graph [ directed 0"),
    }
    for name, text in texts.items():
        assert "directed" not in read(name, text, directed=True)[0]


def test_a_mutual_edge_is_one_undirected_edge_or_two_directed_ones(read):
    mutual = edge('type="mutual"')
    assert read("g.gexf", gexf(mutual * 2))[0]["edges"] == [[0, 1], [0, 1]]
    (graph,) = read("g.gexf", gexf(mutual, graph='defaultedgetype="directed"'))
    assert graph["edges"] == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (graphml(NODES + "<hyperedge/>"), "hyperedges"),
        (graphml(NODES + edge(content="<graph/>")), "nested graphs"),
        (graphml('<node id="a"><graph/></node>'), "nested graphs"),
        (f"<gxl><graph>{NODES}</graph></gxl>", "root element is <gxl>"),
    ],
    ids=range(4),
)
def test_graphml_that_is_refused(read, text, message):
    with pytest.raises(ReadError, match=message):
        read("g.xml", text)


@pytest.mark.parametrize("state", ["group", "folder"])
def test_yed_groups_whether_open_or_closed(read, state):
    group = f'<node id="all" yfiles.foldertype="{state}"><graph>{NODES}{edge()}</graph></node>'
    (graph,) = read("g.graphml", graphml(group))
    assert (graph["node_ids"], graph["edges"]) == (["all", "a", "b"], [[1, 2]])


def test_graphml_keys_need_only_an_id_and_then_serve_everything(read):
    text = graphml(NODES + edge(), '<key id="label"><default>x</default></key>')
    assert read("g.graphml", text, target_column="label") == [
        A_TO_B | {"node_labels": ["x", "x"], "edge_labels": ["x"], "target": "x"}
    ]


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [("short", "7", 7), ("char", "7", "7"), ("listdouble", "[0.5, 2.0]", [0.5, 2])],
)
def test_the_types_of_gexf_1_3(read, kind, text, value):
    declared = f'<attributes class="edge"><attribute id="0" title="x" type="{kind}"/></attributes>'
    data = f'<attvalues><attvalue for="0" value="{text}"/></attvalues>'
    document = gexf(edge(content=data), attributes=declared)
    assert read("g.gexf", document, fields={"edge_label": "x"})[0]["edge_labels"] == [value]


@pytest.mark.parametrize("graph", ["", 'timeformat="double"'])
def test_a_dynamic_graph_is_read_without_its_times(read, graph):
    text = gexf(edge(content='<spells><spell start="1"/></spells>'), graph=graph)
    with pytest.warns(ReadWarning, match="'spells' was not read"):
        assert structure(read("g.gexf", text)[0]) == A_TO_B


def test_gml_numbers_with_an_exponent_and_no_point(tmp_path):
    data = {"weight": [1e-5, -2e30], "label": ["at 1e-5", "#2"]}
    igraph.Graph([(0, 1), (1, 2)], edge_attrs=data).write(str(tmp_path / "g.gml"))
    (graph,) = read_graphs(tmp_path / "g.gml")
    assert (graph["edge_weights"], graph["edge_labels"]) == (data["weight"], data["label"])


def test_a_few_namesakes_do_not_turn_names_into_labels(read):
    with pytest.warns(ReadWarning, match="read as names"):
        (graph,) = read("g.gml", gml(*(f"person {i % 9}" for i in range(10))))
    assert "node_labels" not in graph


def test_labels_that_equal_the_ids_are_judged_like_any_others(save):
    def labelled(ids, labels):
        pairs = zip(ids, labels, strict=True)
        return graphml(
            "".join(f'<node id="{a}"><data key="label">{b}</data></node>' for a, b in pairs)
        )

    save("1.graphml", labelled("xy", "xy"))
    save("2.graphml", labelled("ab", "xy"))
    graphs = read_graphs(save("3.graphml", labelled("ab", "xx")).parent)
    assert [graph["node_labels"] for graph in graphs] == [["x", "y"], ["x", "y"], ["x", "x"]]


def with_data(kind, text, name="k"):
    key = f'<key id="k" for="edge" attr.name="{name}" attr.type="{kind}"/>'
    return graphml(NODES + edge(content=f'<data key="k">{text}</data>'), key)


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [("string", "\n  C\n", "C"), ("boolean", " True\n", True), ("int", "n/a", "n/a")],
)
def test_values_as_people_type_them(read, kind, text, value):
    assert read("g.graphml", with_data(kind, text, "label"))[0]["edge_labels"] == [value]


@pytest.mark.parametrize("text", [" ", "NaN"])
def test_a_missing_number_is_no_value(read, text):
    assert read("g.graphml", with_data("double", text, "weight")) == [A_TO_B]


def test_numbers_saved_as_text(read):
    fields = {"edge_weight": "k", "edge_attributes": "k"}
    (graph,) = read("g.graphml", with_data("string", "20.5"), fields=fields)
    assert (graph["edge_weights"], graph["edge_attributes"]) == ([20.5], [[20.5]])
    with pytest.raises(ReadError, match="has 'far' as 'k': give a number"):
        read("g.graphml", with_data("string", "far"), fields=fields)
    with pytest.raises(ReadError, match="has '1,5' as 'k'"):
        read("g.graphml", with_data("string", "1,5"), fields={"edge_attributes": "k"})
    with pytest.warns(ReadWarning, match="'weight' was not read"):
        assert read("g.graphml", with_data("string", "heavy", "weight")) == [A_TO_B]


def test_the_attribute_values_of_gexf_1_0(read):
    declared = '<attributes class="edge"><attribute id="0" title="x" type="float"/></attributes>'
    data = '<attvalues><attvalue id="0" value="2.5"/></attvalues>'
    document = gexf(edge(content=data), attributes=declared)
    assert read("g.gexf", document, fields={"edge_weight": "x"})[0]["edge_weights"] == [2.5]


def test_gml_with_infinities_and_text_of_several_lines(read):
    text = """graph [ node [ id 0 a -Inf b Inf ] node [ id 1 note "one
    two" ] edge [ source 0 target 1 weight NaN ] ]"""
    (graph,) = read("g.gml", text, fields={"node_label": "note"})
    assert (graph["node_labels"], "edge_weights" in graph) == ([None, "one\n    two"], False)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.graphml", graphml(NODES + edge('directed="true"') + edge())),
        ("g.gexf", gexf(edge('type="directed"') + edge())),
    ],
    ids=range(2),
)
def test_among_directed_edges_an_undirected_one_is_two(read, name, text):
    edges = {"edges": [[0, 1], [0, 1], [1, 0]], "directed": True, "multigraph": True}
    assert read(name, text) == [A_TO_B | edges]


@pytest.mark.parametrize("suffix", ["gml", "graphml"])
def test_a_graphs_own_keys_are_kept(read, suffix):
    network = nx.Graph([(0, 1)], lab="north", year=2020, score=float("inf"), target="t")
    (graph,) = read(f"g.{suffix}", "\n".join(GENERATORS[suffix](network)))
    assert (graph["metadata"], graph["target"]) == ({"lab": "north", "year": 2020}, "t")


def test_the_labels_of_yed(read):
    drawing = '<y:ShapeNode xmlns:y="y"><y:NodeLabel>C</y:NodeLabel></y:ShapeNode>'
    text = graphml(f'<node id="a"><data key="d">{drawing}</data></node>', '<key id="d"/>')
    assert read("g.graphml", text)[0]["node_labels"] == ["C"]
