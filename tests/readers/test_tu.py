import random
import zipfile

import pytest

from graphkin import ReadError, ReadWarning, read_graphs

FILES = {
    "A": "1, 2\n2, 1\n2, 3\n3, 2\n4, 4\n",
    "graph_indicator": "1\n1\n1\n2\n2\n3\n",
    "graph_labels": "1\n-1\n1\n",
    "node_labels": "0\n1\n0\n2\n2\n5\n",
    "edge_attributes": "0.5\n0.5\n2\n2\n7\n",
}
GRAPHS = [
    {"id": "1", "num_nodes": 3, "edges": [[0, 1], [1, 2]], "edge_attributes": [[0.5], [2.0]]}
    | {"node_labels": [0, 1, 0], "target": 1},
    {"id": "2", "num_nodes": 2, "edges": [[0, 0]], "edge_attributes": [[7.0]]}
    | {"node_labels": [2, 2], "target": -1},
    {"id": "3", "num_nodes": 1, "edges": [], "edge_attributes": []}
    | {"node_labels": [5], "target": 1},
]


@pytest.fixture
def read_tu(save, tmp_path):
    def read_tu(options=None, **changes):
        for part, text in (FILES | changes).items():
            if text is not None:
                save(f"X_{part}.txt", text)
        return list(read_graphs(tmp_path, **options or {}))

    return read_tu


def test_a_folder_or_any_file_of_it(read_tu, tmp_path):
    assert read_tu() == GRAPHS == list(read_graphs(tmp_path / "X_A.txt"))


@pytest.mark.parametrize("folder", ["", "X/", "X//", "./data/X/raw/", "X\\", "/X/", "../"])
def test_member_paths_of_an_archive(tmp_path, folder):
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr(f"{folder}README.txt", "notes")
        for part, text in FILES.items():
            archive.writestr(
                f"{folder}X_{part}.txt", "\ufeff" + text.replace("\n", "\r\n") + "\r\n"
            )
            archive.writestr(f"__MACOSX/X/._X_{part}.txt", b"\x00\xff")
    assert list(read_graphs(tmp_path / "other.zip")) == GRAPHS


def test_lines_in_any_order_and_repeated(read_tu):
    graphs = read_tu(
        A="4,4\n2,1\n1,2\n1,2\n3,2\n2,3\n2,1\n", edge_attributes="7\n.5\n.5\n.5\n2\n2\n.5\n"
    )
    assert graphs == GRAPHS


def test_a_repeat_with_other_data_is_a_parallel_edge(read_tu):
    first, second, _ = read_tu(A="1,2\n2,1\n1,2\n2,1\n4,5\n", edge_attributes="1\n1\n2\n2\n3\n")
    assert (first["multigraph"], first["edge_attributes"]) == (True, [[1], [2]])
    assert "multigraph" not in second


def test_directions_that_carry_different_data_are_both_kept(read_tu):
    attributes = "0.5\n-0.5\n2\n2\n7\n"
    with pytest.warns(ReadWarning, match="read as directed"):
        graphs = read_tu(edge_attributes=attributes)
    assert graphs[0]["edge_attributes"] == [[0.5], [-0.5], [2], [2]]
    assert all(graph["directed"] for graph in graphs)
    assert read_tu({"directed": False}, edge_attributes=attributes) == GRAPHS


def test_direction_on_request(read_tu):
    graph = read_tu({"directed": True})[0]
    assert (graph["directed"], graph["edges"]) == (True, [[0, 1], [1, 0], [1, 2], [2, 1]])


def test_numbers_as_numpy_writes_them(read_tu):
    graphs = read_tu(graph_indicator="1e+00\n1.0\n1\n2\n2\n3\n \n", graph_labels="1.0\n-1.0\n1.0")
    assert repr(graphs) == repr(GRAPHS)


def test_no_edges(read_tu):
    assert [graph["edges"] for graph in read_tu(A="", edge_attributes=None)] == [[], [], []]


def test_several_label_columns(read_tu):
    assert read_tu(node_labels="1,2\n" * 6)[2]["node_labels"] == [[1, 2]]
    with pytest.warns(ReadWarning, match="target_column"):
        assert read_tu(graph_labels="1,0\n0,1\n1,1\n")[0]["metadata"] == {"targets": [1, 0]}
    graphs = read_tu({"target_column": 1}, graph_labels="1,0\n0,1\n1,1\n")
    assert [graph["target"] for graph in graphs] == [0, 1, 1]


def test_graph_attributes_are_regression_targets(read_tu):
    graphs = read_tu(graph_labels=None, graph_attributes="0.5\nnan\n2\n")
    assert [graph.get("target") for graph in graphs] == [0.5, None, 2.0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": None}, "no NAME_A.txt"),
        ({"A": "1.5, 2\n"}, "whole numbers"),
        ({"A": "#N/A, 2\n"}, "should be numbers"),
        ({"A": "0, 1\n"}, "line 1: numbers must run from 1 to 6"),
        ({"A": "1, 2\n1, 7\n"}, "line 2: numbers must run from 1 to 6"),
        ({"A": "1, 2\n3, 4\n", "edge_attributes": None}, "line 2: this edge joins"),
        ({"node_labels": "1\n"}, "X_node_labels.txt: has 1 lines for 6 nodes"),
        ({"graph_labels": "a\nb\nc\n"}, "X_graph_labels.txt: should be numbers"),
    ],
)
def test_damage_is_named(read_tu, changes, message):
    with pytest.raises(ReadError, match=message):
        read_tu(**changes)


def test_agrees_with_a_plain_reading_across_blocks(read_tu, monkeypatch):
    monkeypatch.setattr("graphkin.readers.tu._BLOCK_LINES", 32)
    rng = random.Random(0)
    owners = [rng.randint(1, 12) for _ in range(90)]
    members = {g: [n for n, owner in enumerate(owners, 1) if owner == g] for g in set(owners)}
    lines = [rng.choices(members[rng.choice(owners)], k=2) for _ in range(400)]
    graphs = read_tu(
        A="".join(f"{a},{b}\n" for a, b in lines),
        graph_indicator="\n".join(map(str, owners)),
        node_labels="\n".join(map(str, range(1, 91))),
        graph_labels=None,
        edge_attributes=None,
    )
    assert [graph["node_labels"] for graph in graphs] == [members[g] for g in sorted(members)]
    found = [sorted(g["node_labels"][end] for end in edge) for g in graphs for edge in g["edges"]]
    assert sorted(map(tuple, found)) == sorted({tuple(sorted(line)) for line in lines})


@pytest.mark.parametrize(
    ("name", "statistics"), [("MUTAG", (188, 17.93, 19.79)), ("ENZYMES", (600, 32.63, 62.14))]
)
def test_published_statistics(datasets, name, statistics):
    graphs = list(read_graphs(datasets / f"{name}.zip"))
    nodes = sum(graph["num_nodes"] for graph in graphs) / len(graphs)
    edges = sum(len(graph["edges"]) for graph in graphs) / len(graphs)
    assert (len(graphs), round(nodes, 2), round(edges, 2)) == statistics
