"""Loading files: as text where that is quicker, and again after an interruption."""

import json

import numpy as np
import pytest

import graphkin
from graphkin import read_graphs
from graphkin.sdk import chunks
from graphkin_kernels import GraphBatch, InvalidGraph
from tests.graphs import PATH_ABA

GRAPHS = [PATH_ABA | {"id": n, "target": n / 2, "metadata": {"é": [None, " "]}} for n in range(9)]
NODE_LINK = {"id": "other", "nodes": [{"id": "a"}], "links": []}
TU = {
    "A": "1, 2\n2, 1\n2, 3\n3, 2\n5, 6\n6, 5\n",
    "graph_indicator": "1\n1\n1\n2\n3\n3\n",
    "node_labels": "7\n8\n7\n1\n2\n3\n",
    "edge_attributes": "0.5\n0.5\n1\n1\n2\n2\n",
    "graph_labels": "1\n-1\n1\n",
}


def lines(path, graphs):
    path.write_text("".join(json.dumps(graph) + "\r\n" for graph in graphs))
    return path


def data_set(folder, **parts):
    for part, text in (TU | parts).items():
        (folder / f"S_{part}.txt").write_text(text)
    return folder / "S_A.txt"


@pytest.fixture(params=["compact", "mixed", "array", "tu"])
def path(request, tmp_path):
    if request.param == "tu":
        return data_set(tmp_path)
    if request.param == "array":
        return lines(tmp_path / "g.json", [GRAPHS])
    return lines(tmp_path / "g.ndjson", GRAPHS + [NODE_LINK] * (request.param == "mixed"))


def test_text_gives_the_batch_and_the_stored_graphs_that_dicts_do(server, name, path):
    dicts = list(read_graphs(path))
    quick, slow = GraphBatch.from_graphs(read_graphs(path)), GraphBatch.from_graphs(dicts)
    for key, array in slow.arrays().items():
        np.testing.assert_array_equal(quick.arrays()[key], array, key, strict=True)
    assert (quick.ids, quick.targets) == (slow.ids, slow.targets)
    with graphkin.Client(server.url) as client:
        ids = client.upsert(name, path).ids
        again = client.upsert(name, dicts)
    assert (again.unchanged, again.ids) == (len(dicts), ids)


def test_nan_in_a_data_set_is_not_taken_for_null(tmp_path):
    path = data_set(tmp_path, node_labels="7\nnan\n7\n1\n2\n3\n")
    with pytest.raises(InvalidGraph, match=r"graphs\[0\].node_labels\[1\]"):
        GraphBatch.from_graphs(read_graphs(path))


def test_lines_of_a_data_set_that_differ_in_length_are_refused(tmp_path):
    with pytest.raises(graphkin.ReadError, match="numbers between commas"):
        list(read_graphs(data_set(tmp_path, A="1,2\n2\n1,2,3\n")))


@pytest.mark.parametrize("fault", ['{"edges": [[0, -1]]}', '{"edges": [[0, 1]'])
def test_a_load_that_failed_is_run_again_and_skips_what_is_there(
    client, name, tmp_path, monkeypatch, fault
):
    monkeypatch.setattr(chunks, "_CHUNK_GRAPHS", 2)
    path = lines(tmp_path / "g.ndjson", GRAPHS)
    whole = path.read_text().splitlines()
    path.write_text("\n".join([*whole[:5], fault, *whole[6:]]))
    with pytest.raises(graphkin.GraphkinError, match=r"graphs\[5\]|line 6") as failure:
        client.upsert(name, path, replace=False)
    assert failure.value.__notes__ == ["The first 4 graphs were stored."]
    assert list(client.graphs(name)) == GRAPHS[:4]
    done = client.upsert(name, lines(path, GRAPHS), replace=False)
    assert (done.unchanged, done.revision, list(client.graphs(name))) == (4, 9, GRAPHS)


def test_a_record_may_be_a_smiles(tmp_path):
    record = {"smiles": "CCO", "id": "a", "target": 1, "lot": 3}
    (graph,) = read_graphs(lines(tmp_path / "g.ndjson", [record]))
    about = {"id": "a", "target": 1, "metadata": {"smiles": "CCO", "lot": 3}}
    assert graph == graphkin.to_graph("CCO") | about
