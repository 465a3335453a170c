import random

import networkx as nx
import pytest

from graphkin import ReadError, ReadWarning

PATH = {"id": "e", "num_nodes": 3, "edges": [[0, 1], [1, 2]], "node_ids": ["5", "7", "2"]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("e.csv", "source,target\n5,7\n7,2\n"),
        ("e.csv.gz", "Roads\n\nFrom;To\n5; 7\n;\n7 ;2\n"),
        ("e.csv", "5,7\n7,2\n"),
        ("e.txt", "# Nodes: 3\n# FromNodeId\tToNodeId\n5\t7\n7\t2\n"),
        ("e.txt", "# source and target of each road\n5 7\n7  2\n"),
        ("e.csv", "# roads, 2020\n5,7\n7,2\n"),
        ("e.edges", "% a note\n5 7\n7 2\n"),
        ("e.edgelist", "5 7 {}\n7 2 {}\n"),
        ("e.edgelist", "% roads\n5 7 {}\n7 2 {}\n"),
        ("e.edgelist", "```\n5 7 {}\n7 2 {}\n```\n"),
        ("e.edges", "```text\n5 7\n7 2\n```\n"),
        ("e.edges", "~~~ text\n5 7\n7 2\n"),
        ("e.edges", "```\nsource target\n5 7\n7 2\n```\n"),
        ("e.csv", "```csv\n5,7\n7,2\n```\n"),
        ("e.csv", "```csv\nsource,target\n5,7\n7,2\n```\n"),
    ],
)
def test_one_graph(read, name, text):
    assert read(name, text) == [PATH]


@pytest.mark.parametrize(
    "text",
    [
        "Roads\na b\nb c\n",
        "Roads,\na,b\nb,c\n",
        "Roads, 2020\n5 7\n7 2\n",
        "Road network\n5 7\n7 2\n",
        "Road network\nSecond edition\n5 7\n7 2\n",
        "Road network\n\na b\nb c\n",
        "Road network\n```\na b\nb c\n```\n",
        "Road network\na\tb\nb\tc\n",
        "Road network 2020\na b\nb c\n",
        "Roads\nsource target\n5 7\n",
        "Roads\n5 7 {}\n7 2 {}\n",
        "Graph 5\n5 7\n7 2\n",
    ],
)
def test_a_title_is_not_taken_for_nodes(read, text):
    with pytest.raises(ReadError, match=r"row 1: .* could be a title"):
        read("e.edges", text)


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("a b\nc d\n", 4),
        ("a b\n\nc d\n\ne f\n", 6),
        ("a\nb\na b\n", 2),
        ("0\n1\n0 1\n", 2),
        ("hub 1\n1 2\n2 hub\n", 3),
        ("1 2 0.5\n3 4\n", 4),
        ("New York,Boston\nRome,Milan\n", 4),
    ],
)
def test_nodes_are_not_taken_for_a_title(read, text, nodes):
    assert read("e.edges", text)[0]["num_nodes"] == nodes


def test_a_node_is_not_taken_for_a_header(read):
    assert read("e.edges", "a from\nfrom to\n")[0]["node_ids"] == ["a", "from", "to"]


def test_a_column_that_pandas_turned_into_floats(read):
    assert read("e.csv", "source,target\n5,7.0\n7,2.0\n2,\n") == [PATH]


def test_weights_without_a_header(read, tmp_path):
    network = nx.Graph([(5, 7, {"weight": 0.5}), (7, 2, {"weight": 2})])
    for write in (nx.write_edgelist, nx.write_weighted_edgelist):
        write(network, tmp_path / "written")
        text = (tmp_path / "written").read_text()
        assert read("e.edgelist", text) == [PATH | {"edge_weights": [0.5, 2]}]


@pytest.mark.parametrize("delimiter", [";", "|", " ", "\t"])
def test_decimal_commas_without_a_header(read, delimiter):
    text = "5 7 0,5\n7 2 2\n".replace(" ", delimiter)
    assert read("e.edges", text) == [PATH | {"edge_weights": [0.5, 2]}]


def test_a_hash_within_a_line_starts_no_comment(read):
    (graph,) = read("e.edgelist", "C# F# {'label': '#f00'}\n")
    assert (graph["node_ids"], graph["edge_labels"]) == (["C#", "F#"], ["#f00"])


def test_many_graphs_with_all_their_data(read):
    text = """graph,source,target,weight,label,source_label,target_label,class,lab
g,a,b,0.5,x,C,O,1,north
h,a,,,,N,,0,
g,c,b,,,C,,,north
"""
    assert read("e.csv", text, metadata_columns=["lab"]) == [
        {"id": "g", "num_nodes": 3, "edges": [[0, 1], [2, 1]], "node_ids": ["a", "b", "c"]}
        | {"node_labels": ["C", "O", "C"], "edge_labels": ["x", None], "edge_weights": [0.5, 1]}
        | {"target": 1, "metadata": {"lab": "north"}},
        {"id": "h", "num_nodes": 1, "edges": [], "node_ids": ["a"], "node_labels": ["N"]}
        | {"edge_labels": [], "edge_weights": [], "target": 0},
    ]


def test_columns_of_the_files_own_choosing(read):
    (graph,) = read(
        "e.csv",
        "job,caller,callee,calls,ms,caller_size,callee_size\nj,f,g,3,1.5,10,20\n",
        id_column="job",
        edge_columns=("caller", "callee"),
        fields={"edge_attributes": ["calls", "ms"], "node_attributes": "size"},
        directed=True,
    )
    assert (graph["id"], graph["directed"]) == ("j", True)
    assert (graph["edge_attributes"], graph["node_attributes"]) == ([[3, 1.5]], [[10], [20]])


def test_gephi_says_the_direction(read):
    text = "Source,Target,Type,Id,Label,Weight\n5,7,Directed,0,,1\n"
    assert read("e.csv", text)[0]["directed"] is True


def test_unread_columns_are_named(read):
    with pytest.warns(ReadWarning, match="'cost' was not read"):
        read("e.csv", "source,target,cost\na,b,1\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target,weight\na,b,1\nb,c,heavy\n", "row 3: .*'heavy' is not a plain number"),
        ("source,target\n,b\n", "row 2: has no source"),
        ("graph,source,target\ng,a,b\n,b,c\n", "row 3: names no graph"),
        ("source,target,weight\na,b,\nb,c,NaN\n", "row 3: .*'NaN' is no weight"),
        ("source,target,weight\na,b,2\nb,c,n/a\n", "row 3: .*'n/a' is no weight"),
        ("source,target,class\na,b,1\nb,c,2\n", "row 3: 'class' is 2 here, but 1"),
        ("from,to,from_label,to_label\na,b,C,O\nb,c,N,C\n", "row 3: .*same node"),
        ("topic,pages\nintro,3\n", "add a header"),
        ("source,target\n", "holds no graphs"),
        ("source,target,weight\na,b,1\nTotal,,1\n", "row 3: has .weight. but no target"),
    ],
)
def test_problems_are_named(read, text, message):
    with pytest.raises(ReadError, match=message):
        read("e.csv", text)


def test_skipping_drops_only_the_bad_row(read):
    errors = []
    text = "source,target,weight\n5,7,1\n8,9,?!\n1,2,3,4\n7,2,2\n"
    assert read("e.csv", text, on_error=errors.append) == [PATH | {"edge_weights": [1, 2]}]
    assert sorted(error.place for error in errors) == ["row 3", "row 4"]


def test_shuffled_rows_agree_with_a_plain_reading(read):
    rng = random.Random(0)
    rows = [[str(rng.randrange(n)) for n in (20, 30, 30, 99)] for _ in range(900)]
    expected = {}
    for name, *edge in rows:
        expected.setdefault(name, []).append(edge)
    text = "graph,source,target,label\n" + "\n".join(map(",".join, rows))
    assert expected == {
        graph["id"]: [
            [graph["node_ids"][a], graph["node_ids"][b], label]
            for (a, b), label in zip(graph["edges"], graph["edge_labels"], strict=True)
        ]
        for graph in read("e.csv", text)
    }
