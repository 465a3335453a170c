"""Edge lists as SNAP, KONECT, STRING, BioGRID and people write them."""

import pytest

from graphkin import ReadError, ReadWarning, read_graphs


def named(graph):
    return [tuple(graph["node_ids"][end] for end in edge) for edge in graph["edges"]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("e.edges", "# tags\nann #cats\n#cats #dogs\n# a note\n#dogs bo\n"),
        ("e.csv", "source,target\nann,#cats\n#cats,#dogs\n#dogs,bo\n"),
        ("e.txt", "source target\nann #cats\n#cats #dogs\n#dogs bo\n"),
        ("e.edges", "ann #cats {}\n#cats #dogs {}\n#dogs bo {}\n"),
    ],
)
def test_a_hashtag_is_a_node(read, name, text):
    assert named(read(name, text)[0]) == [("ann", "#cats"), ("#cats", "#dogs"), ("#dogs", "bo")]


def test_a_list_whose_every_line_starts_with_a_hashtag(read):
    assert named(read("e.edges", "#a x\n#b x\n")[0]) == [("#a", "x"), ("#b", "x")]


@pytest.mark.parametrize("text", ["#Roads 2020\n5 7\n#7 9\n7 2\n", "#source target\n5 7\n7 2\n"])
def test_among_numbers_a_hash_always_starts_a_comment(read, text):
    assert named(read("e.edges", text)[0]) == [("5", "7"), ("7", "2")]


@pytest.mark.parametrize(("top", "edges"), [("#roads", 2), ("#user_a friend", 2), ("#cats bo", 3)])
def test_a_hash_at_the_top_starts_a_comment_unless_its_names_recur(read, top, edges):
    assert len(read("e.edges", f"{top}\nann bo\nbo cy\n")[0]["edges"]) == edges


@pytest.mark.parametrize("text", ["5,7\n#N/A,2\n7,2\n", "source,target\n#N/A,2\n7,2\n"])
def test_a_spreadsheets_error_is_no_node_and_no_comment(read, text):
    with pytest.raises(ReadError, match="row 2: has a spreadsheet's error"):
        read("e.csv", text)


@pytest.mark.parametrize(
    ("comment", "is_directed"),
    [
        ("# Directed graph: web.txt\n# FromNodeId\tToNodeId", True),
        ("# Undirected graph: web.txt", False),
        ("% asym unweighted", True),
        ("% sym unweighted", False),
    ],
)
@pytest.mark.parametrize("directed", [None, True])
def test_a_declared_direction_is_obeyed(read, comment, is_directed, directed):
    (graph,) = read("e.txt", f"{comment}\n5\t7\n7\t2\n", directed=directed)
    assert graph.get("directed", False) is is_directed


def test_the_sides_of_a_bipartite_graph_stay_apart(read):
    (graph,) = read("out.clubs", "% bip unweighted\n% 3 2 2\n1 1\n2 1\n2 2\n")
    assert named(graph) == [("left 1", "right 1"), ("left 2", "right 1"), ("left 2", "right 2")]
    assert graph["id"] == "clubs"


@pytest.mark.parametrize(
    ("name", "text", "weights"),
    [
        ("e.csv", "5,7,-3,1400000000\n7,2,4,1400000009.5\n", [-3, 4]),
        ("e.edges", "% sym posweighted\n5 7\t2\t1400000000\n7 2\t3\t1400000009\n", [2, 3]),
        ("e.txt", "5 7 1400000000\n7 2 1400000009\n", None),
        ("e.csv", "5,7,2020-01-31\n7,2,2020-02-01\n", None),
    ],
)
def test_a_time_is_no_weight(read, name, text, weights):
    with pytest.warns(ReadWarning, match="'time' was not read"):
        (graph,) = read(name, text)
    assert (named(graph), graph.get("edge_weights")) == ([("5", "7"), ("7", "2")], weights)
    assert len(read(name, text, fields={"edge_label": "time"})[0]["edge_labels"]) == 2


@pytest.mark.parametrize(
    "text",
    [
        "5,7,0.5\n7,2,3\n2,5,1\n",
        "5E+00,7,0.5\n7E+00,2,3\n2E+00,5,1\n",
        "sep=,\n5,7,0.5,\n7,2,3,\n2,5,1,\n",
        "5,7,0.5\n7,2,3\n2,\N{FULLWIDTH DIGIT FIVE},1\n",
        "5.0e+00 7.0e+00 5.0e-01\n7.0e+00 2.0e+00 3.0e+00\n2.0e+00 5.0e+00 1.0e+00\n",
    ],
)
def test_three_weighted_edges_are_no_matrix(read, text):
    (graph,) = read("e.csv", text)
    assert (graph["edges"], graph["edge_weights"]) == ([[0, 1], [1, 2], [2, 0]], [0.5, 3, 1])


@pytest.mark.parametrize("text", ["5 2\n0 4\n4 1\n", "5 5 2\n1 5\n5 2\n"])
def test_a_line_of_counts(read, text):
    with pytest.warns(ReadWarning, match="numbers of nodes and edges"):
        (graph,) = read("e.txt", text)
    assert (graph["num_nodes"], graph["edges"]) == (5, [[0, 1], [1, 2]])


def test_counts_that_could_be_an_edge_are_refused(read):
    with pytest.raises(ReadError, match=r"row 1: '3 2' could count .* header"):
        read("e.txt", "3 2\n1 2\n1 3\n")
    assert len(read("e.txt", "3 2\n1 2\n1 3\n0 1\n")[0]["edges"]) == 4


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("e.edges", "gene1 gene2\nTP53 ATM\nATM BRCA1\n"),
        ("e.edges", "src_ip dst_ip\nTP53 ATM\nATM BRCA1\n"),
        ("e.edges", "TP53\t\tATM\nATM\t\tBRCA1\n"),
        ("e.edges", "TP53\tATM\nATM BRCA1\n"),
        ("e.edges", "TP53 ATM {}\nATM BRCA1\n"),
        ("e.csv", "id_1,id_2\nTP53,ATM\nATM,BRCA1\n"),
        ("e.txt", "#Interactor A\tInteractor B\nTP53\tATM\nATM\tBRCA1\n"),
        ("e.txt", '"from" "to"\n"TP53" "ATM"\n"ATM" "BRCA1"\n'),
        ("e.csv", '"TP53";"ATM"\n"ATM";"BRCA1"\n'),
    ],
)
def test_other_headers_and_none(read, name, text):
    assert named(read(name, text)[0]) == [("TP53", "ATM"), ("ATM", "BRCA1")]


@pytest.mark.parametrize("stem", ["gene", "node"])
def test_nodes_named_like_a_header(read, stem):
    assert len(read("e.edges", f"{stem}1 {stem}2\n{stem}3 {stem}4\n")[0]["edges"]) == 2


def test_a_pair_of_columns_among_others(read):
    text = "#Id\tSymbol A\tSymbol B\tscore\n1\tx\ty\t900\n2\ty\tz\t400\n"
    (graph,) = read("e.txt", text, fields={"edge_weight": "score"})
    assert (named(graph), graph["edge_weights"]) == ([("x", "y"), ("y", "z")], [900, 400])
    with pytest.raises(ReadError, match="pass edge_columns"):
        read("e.csv", "Gene A,Gene B,Symbol A,Symbol B\n1,2,x,y\n")


@pytest.mark.parametrize(
    "text", ['"San Jose" "El Paso"\nReno "San Jose"\n', "San Jose\tEl Paso\nReno\tSan Jose\n"]
)
def test_names_that_hold_spaces(read, text):
    (graph,) = read("e.edges", text)
    assert named(graph) == [("San Jose", "El Paso"), ("Reno", "San Jose")]


def test_a_two_word_title_above_words(read):
    with pytest.raises(ReadError, match="'Family tree' could be a title"):
        read("e.edges", "Family tree\nann bo\nbo cy\n")


def test_among_directed_edges_an_undirected_one_is_two(read):
    text = "Source,Target,Type,Weight\na,b,Directed,2\nb,c,Undirected,3\nc,c,Undirected,4\n"
    (graph,) = read("e.csv", text)
    assert (graph["directed"], graph["edge_weights"]) == (True, [2, 3, 4, 3])
    assert named(graph) == [("a", "b"), ("b", "c"), ("c", "c"), ("c", "b")]


def test_columns_that_describe_whole_graphs_are_kept(read):
    text = "graph,source,target,year,cost\ng,a,b,2020,1\nh,a,b,2021,2\ng,b,c,,3\n"
    with pytest.warns(ReadWarning, match="under 'cost' was not read"):
        graphs = read("e.csv", text)
    assert [graph["metadata"] for graph in graphs] == [{"year": 2020}, {"year": 2021}]


def test_a_table_of_no_graphs_is_skipped_in_a_folder(save):
    save("a.csv", "source,target\n1,2\n")
    folder = save("b.csv", "chapter,words\nfirst,30\n").parent
    with pytest.warns(ReadWarning, match=r"skipped .*b\.csv"):
        assert [graph["id"] for graph in read_graphs(folder, on_error="skip")] == ["a"]


@pytest.mark.parametrize(
    ("nodes", "edges", "name"),
    [("nodes", "edges", "town"), ("x [Nodes]", "x [Edges]", "x"), ("x-NODES", "x-LINKS", "x")],
)
def test_node_and_edge_tables_make_one_graph(save, nodes, edges, name):
    save(f"town/{nodes}.csv", "Id;Kind;Size\n1;shop;2,5\n2;home;1\n3;home;4\n")
    folder = save(f"town/{edges}.csv", "Source,Target,km\n3,1,0.5\n").parent
    fields = {"node_label": "kind", "node_attributes": "size", "edge_weight": "km"}
    assert list(read_graphs(folder, fields=fields)) == [
        {"id": name, "num_nodes": 3, "edges": [[2, 0]], "node_ids": ["1", "2", "3"]}
        | {"node_labels": ["shop", "home", "home"], "node_attributes": [[2.5], [1], [4]]}
        | {"edge_weights": [0.5]}
    ]


def test_a_pair_of_tables_with_many_graphs(save):
    save("nodes.csv", "graph,name,label\ng,a,C\ng,b,O\nh,a,N\n")
    graphs = read_graphs(save("edges.csv", "graph,from,to\ng,b,a\n").parent)
    assert [(graph["id"], graph["node_labels"], graph["edges"]) for graph in graphs] == [
        ("g", ["C", "O"], [[1, 0]]),
        ("h", ["N"], []),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,size\na,1\nb,2\nTotal,3\n", "row 4: .*row of sums"),
        ("id\n1\n2\n", "names that the edges use"),
        ("id,label\na,x\na,y\n", "row 3: repeats"),
    ],
)
def test_a_node_table_that_does_not_fit(save, text, message):
    save("nodes.csv", text)
    with pytest.raises(ReadError, match=message):
        list(read_graphs(save("edges.csv", "source,target\na,b\n").parent))
