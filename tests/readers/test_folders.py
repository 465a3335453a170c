import os
import shutil
import subprocess
import sys

import pytest

from graphkin import GraphkinError, ReadError, ReadWarning, read_graphs

EDGE = '{"edges": [[0, 1]]}\n'


@pytest.fixture
def folder(save, tmp_path):
    save("set/g10.json", EDGE)
    save("set/g2.json", EDGE)
    save("set/many.jsonl", EDGE * 2 + '{"id": "own", "edges": []}')
    save("set/sub/a.csv", "smiles\nC\n")
    save("set/sub/b.smi.gz", "O\n")
    save("set/README.txt", "notes")
    save("set/.hidden/x.json", "?")
    return tmp_path / "set"


def test_ids_in_a_folder_or_its_archive_name_their_files(folder):
    archive = shutil.make_archive(folder, "zip", folder)
    for path in (folder, archive):
        ids = [graph["id"] for graph in read_graphs(path)]
        assert ids == ["g2", "g10", "many/0", "many/1", "own", "sub/a/0", "sub/b/0"]


def test_a_bad_file_stops_the_reading_or_is_skipped(folder, save):
    save("set/bad.gml", "?")
    save("set/worse.zip", "?")
    with pytest.raises(ReadError, match=r"bad\.gml"):
        list(read_graphs(folder))
    errors = []
    assert len(list(read_graphs(folder, on_error=errors.append))) == 7
    assert len(errors) == 2


def test_files_of_other_formats_are_named(folder, save):
    save("set/g.svg", "<svg/>")
    with pytest.warns(ReadWarning, match=r"g\.svg"):
        list(read_graphs(folder))


@pytest.mark.parametrize("name", ["g.jsonl", "g.smi", "g.sdf", "g.edges"])
def test_an_empty_file_is_an_error(read, name):
    with pytest.raises(ReadError, match="holds no graphs"):
        read(name, "\n")


def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "g.csv")
    with pytest.raises(ReadError, match="is a pipe"):
        list(read_graphs(tmp_path / "g.csv"))


def test_format_overrides_the_name(read):
    with pytest.raises(ReadError, match="pass format"):
        read("graphs.dat", EDGE)
    assert read("graphs.dat", EDGE, format="ndjson") == [{"edges": [[0, 1]]}]


def test_graphs_arrive_before_the_file_is_read(save):
    path = save("g.jsonl.gz", "".join(f'{{"id": {i}, "edges": []}}\n' for i in range(20_000)))
    path.write_bytes(path.read_bytes()[:-100])
    graphs = read_graphs(path)
    assert next(graphs)["id"] == 0
    with pytest.raises(ReadError, match="cannot be read"):
        list(graphs)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("absent.csv", {}, "no such file"),
        ("", {}, "holds no graph files"),
        ("", {"on_error": "ignore"}, "on_error"),
        ("", {"fields": {"node_labels": "x"}}, "use node_label"),
    ],
)
def test_mistakes_are_named(tmp_path, name, options, message):
    with pytest.raises(GraphkinError, match=message):
        list(read_graphs(tmp_path / name, **options))


def test_importing_loads_no_heavy_library():
    code = "import sys, graphkin; print({'numpy', 'networkx', 'rdkit', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_repeated_ids_are_found_within_runs_of_numbers(read):
    ids = ["a2", "a0", "a1", "a2", "a3", "a1", "a01", "a", "a1"]
    with pytest.warns(ReadWarning, match="ids repeat"):
        graphs = read("g.json", [{"id": name, "edges": []} for name in ids])
    expected = ["a2", "a0", "a1", "a2 (2)", "a3", "a1 (2)", "a01", "a", "a1 (3)"]
    assert [graph["id"] for graph in graphs] == expected
