"""DOT, Pajek, GXL, SIF and graph6."""

import sys

import igraph
import networkx as nx
import pytest

from graphkin import ReadError, ReadWarning, read_graphs
from graphkin_kernels import GraphBatch


def named(graph):
    return [tuple(graph["node_ids"][end] for end in edge) for edge in graph["edges"]]


def test_dot(read):
    text = """/* } */ digraph calls { version=3; node [shape=box, label=f];
    a -> {b "c }"} [weight=2]; b:out -> d; d [label=g]; e [style=invis]; a -> e [style=invis] }"""
    assert read("g.dot", text) == [
        {"id": "g", "num_nodes": 4, "edges": [[0, 1], [0, 2], [1, 3]], "directed": True}
        | {"node_ids": ["a", "b", "c }", "d"], "node_labels": ["f", "f", "f", "g"]}
        | {"edge_weights": [2, 2, 1], "metadata": {"name": "calls", "version": "3"}}
    ]


def test_dot_with_several_graphs(read):
    first, second = read(
        "g.gv", "graph { a -- b; b -- a }\nstrict graph { c -- d; d -- c }\n// end"
    )
    assert (len(first["edges"]), first["multigraph"], named(second)) == (2, True, [("c", "d")])


def test_dot_declares_its_character_set(read):
    text = "graph { charset=latin1; é -- b }".encode("latin-1")
    assert named(read("g.dot", text)[0]) == [("é", "b")]


def test_gcc_gives_a_graph_for_each_function(read):
    functions = "".join(
        f"""subgraph "cluster_{name}" {{ label="{name} ()";
        fn_{n}_basic_block_0 [label="ENTRY"];
        subgraph cluster_{n}_1 {{ fn_{n}_basic_block_2 [label="{{\\<bb\\ 2\\>}}"]; }}
        fn_{n}_basic_block_0:s -> fn_{n}_basic_block_2:n [weight=100];
        fn_{n}_basic_block_2:s -> fn_{n}_basic_block_1:n [weight=10];
        fn_{n}_basic_block_0:s -> fn_{n}_basic_block_1:n [style="invis"]; }}"""
        for n, name in enumerate(["main", "help"])
    )
    graphs = read("a.cfg.dot", f'digraph "a.c" {{ {functions} }}')
    assert [graph["id"] for graph in graphs] == ["main", "help"]
    for graph in graphs:
        assert (graph["edges"], graph["directed"]) == ([[0, 1], [1, 2]], True)
        assert not {"edge_weights", "node_labels"} & graph.keys()


def test_dot_without_its_parser(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    with pytest.raises(ReadError, match="pip install pygraphviz"):
        read("g.dot", "graph { a }")


def test_pajek(read):
    text = """% towns\n*Network Roads\n*Vertices 4\n1 "El Paso"\n2 Reno\n*Arcs\n1 2 0.5 c Blue
    *Edgeslist\n3 1 2\n*Partition sides\n*Vertices 4\n1\n1\n2\n2\n"""
    with pytest.warns(ReadWarning, match="partition"):
        (graph,) = read("g.net", text)
    assert (graph["node_ids"], graph["directed"]) == (["El Paso", "Reno", "3", "4"], True)
    assert graph["edges"] == [[0, 1], [2, 0], [2, 1], [0, 2], [1, 2]]
    assert (graph["edge_weights"], graph["metadata"]) == ([0.5, 1, 1, 1, 1], {"name": "Roads"})


@pytest.mark.parametrize(
    "text",
    [
        '*Vertices 3\n1 "x"\n2 "x"\n3 "y"\n*Arcs\n*Edges\n1 2\n2 3\n',
        "*vertices 3\n*arcslist\n1 2 3\n3 1\n",
        "*Vertices 2\n*Matrix\n0 2\n0 1\n",
        "*Vertices 5 2\n*Matrix\n1 0 1\n0 1 1\n",
    ],
)
def test_pajek_agrees_with_igraph(save, text):
    (graph,) = read_graphs(path := save("g.net", text))
    peer = igraph.Graph.Read_Pajek(str(path))
    assert (graph["num_nodes"], graph.get("directed", False)) == (peer.vcount(), peer.is_directed())
    assert list(map(tuple, graph["edges"])) == peer.get_edgelist()


def test_gxl(read):
    text = """<!DOCTYPE gxl SYSTEM "gxl.dtd"><gxl><graph id="m" edgemode="defaultundirected">
    <attr name="target"><int>1</int></attr>
    <node id="a"><attr name="symbol"><string>C  </string></attr>
      <attr name="x"><Double>0.5</Double></attr></node>
    <node id="b"><attr name="symbol"><string>O</string></attr>
      <attr name="x"><float>2</float></attr></node>
    <edge from="a" to="b"/></graph></gxl>"""
    fields = {"node_label": "symbol", "node_attributes": "x"}
    assert read("g.gxl", text, fields=fields) == [
        {"id": "g", "num_nodes": 2, "edges": [[0, 1]], "node_ids": ["a", "b"], "target": 1}
        | {"node_labels": ["C", "O"], "node_attributes": [[0.5], [2]], "metadata": {"name": "m"}}
    ]


def test_sif(read):
    (graph,) = read("g.sif", "# yeast\na pp b c\nd\n")
    assert (named(graph), graph["num_nodes"]) == ([("a", "b"), ("a", "c")], 4)
    (graph,) = read("g.sif", "gene a\tpp\tb\nb\tpp\tgene a\nb\tpd\tgene a\n")
    assert (named(graph), graph["edge_labels"]) == ([("gene a", "b")] * 2, ["pp", "pd"])
    GraphBatch.from_graphs([graph])


@pytest.mark.parametrize("write", [nx.to_graph6_bytes, nx.to_sparse6_bytes])
def test_graph6_and_sparse6(read, write):
    networks = [nx.gnm_random_graph(size, size, seed=size) for size in (5, 70)]
    graphs = read("g.g6", write(networks[0]) + write(networks[1], header=False))
    for graph, network in zip(graphs, networks, strict=True):
        assert graph["num_nodes"] == len(network)
        assert sorted(map(tuple, graph["edges"])) == sorted(network.edges)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.dot", "graph { a }\n\ngraph { b -- }", "starts on line 3 has a syntax error"),
        ("g.dot", "graph { a -- b", "syntax error"),
        ("g.dot", "", "holds no graphs"),
        ("g.net", "*Vertices 2\n*Edges\n1 3\n", "line 3: .*no vertex 3"),
        ("g.net", "*Vertices 2\n*Edges\n1 b\n", "line 3: .*does not fit"),
        ("g.net", "*Vertices 2\n*Matrix\n0 1 1\n1 0 1\n", "line 3: .*should have 2 numbers"),
        ("g.net", "1 2\n", r"no \*Vertices"),
        ("g.gxl", "<gxl><graph><edge to='a'/></graph></gxl>", "has no from"),
        ("g.sif", "a pp b\nc pp\n", "line 2: needs a node"),
        ("g.g6", "Bw\nBww\n", "line 2: is not graph6"),
        ("g.g6", "&AG\n", "line 1: is not graph6"),
    ],
)
def test_damage_is_named(read, name, text, message):
    with pytest.raises(ReadError, match=message):
        read(name, text)
