"""An id that a reader made up never replaces, or stands for, another graph."""

import copy
import json
import pickle
from itertools import chain

import msgspec
import pytest

import graphkin
from graphkin import read_graphs
from graphkin.sdk import chunks
from tests.graphs import PATH_ABA, TRIANGLE_ABA

pytestmark = pytest.mark.filterwarnings("ignore::graphkin.ServiceWarning")


@pytest.fixture
def save(tmp_path):
    def save(name, text):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return save


@pytest.fixture
def files(save):
    """Their first rows are equal, and still each is a graph of its own."""
    return save("a.smi", "CCO\nCCN\nCCC\n"), save("b.smi", "CCO\nc1ccccc1\n")


WAYS = {
    "path": lambda path: path,
    "text": str,
    "reader": read_graphs,
    "copies": lambda path: [{**graph} for graph in copy.deepcopy(list(read_graphs(path)))],
    "pickled": lambda path: pickle.loads(pickle.dumps(list(read_graphs(path)))),
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_two_files_of_three_and_two_molecules_leave_five(client, name, files, way):
    for is_repeat in (False, True):
        first = client.upsert(name, way(files[0]))
        with pytest.warns(graphkin.ServiceWarning, match="'b/0'"):
            second = client.upsert(name, way(files[1]))
        assert (first.ids, second.ids) == (["0", "1", "2"], ["b/0", "b/1"])
        assert (second.upserted, second.replaced, second.unchanged) == (2, 0, 2 * is_repeat)
        assert [graph["id"] for graph in client.graphs(name)] == first.ids + second.ids
    assert client.graph(name, "b/1")["num_nodes"] == 6


@pytest.mark.parametrize("chunk_graphs", [1, 2, 100])
def test_files_in_one_call_are_kept_apart(client, name, save, monkeypatch, chunk_graphs):
    monkeypatch.setattr(chunks, "_CHUNK_GRAPHS", chunk_graphs)
    sizes = [[1, 2, 3], [4, 5], [6, 7], [8, 9, 10, 11]]
    paths = [
        save(f"{at}/data.smi", "\n".join("C" * size for size in part))
        for at, part in enumerate(sizes)
    ]
    for graphs in (chain.from_iterable(map(read_graphs, paths)), paths):
        ids = client.upsert(name, graphs).ids
        stored = {graph["id"]: graph["num_nodes"] for graph in client.graphs(name)}
        assert [stored[each] for each in ids] == list(stored.values()) == list(range(1, 12))


def test_tu_sets_file_names_and_numbered_repeats(client, name, save):
    sources = []
    for size, folder in enumerate("xy", 2):
        save(f"{folder}/tu/S_A.txt", "1, 2\n2, 1\n")
        sources += [
            save(f"{folder}/tu/S_graph_indicator.txt", "1\n" * size + "2\n"),
            save(f"{folder}/net.edges", f"0 1\n1 {size}\n"),
            save(f"{folder}/many/g.json", json.dumps({"edges": [], "num_nodes": size})).parent,
        ]
        save(f"{folder}/many/h.json", json.dumps(PATH_ABA))
    for _ in range(2):
        done = [client.upsert(name, source) for source in sources]
        assert [each.ids for each in done[:4]] == [["1", "2"], ["net"], ["g", "h"], ["S/1", "S/2"]]
        assert (sum(each.replaced for each in done), client.collection(name)["count"]) == (0, 9)
    with pytest.warns(graphkin.ReadWarning, match="ids repeat"):
        done = [client.upsert(name, save(f"{s}.smi", f"C same\n{s} same")) for s in ("CC", "CCC")]
    assert done[1].replaced == 0
    assert client.graph(name, "same (2)")["num_nodes"] == 2


def test_given_ids_still_replace_and_made_up_ones_give_way(client, name, files):
    client.upsert(name, [PATH_ABA | {"id": 1}])
    mixed = [*read_graphs(files[0]), TRIANGLE_ABA | {"id": 1}]
    with pytest.raises(graphkin.InvalidRequest, match=r"graphs\[3\]\.id"):
        client.upsert(name, mixed, replace=False)
    done = client.upsert(name, mixed)
    assert (done.ids, done.replaced) == (["a/0", "a/1", "a/2", 1], 1)


def test_exclude_self_leaves_out_only_the_graph_itself(client, name, files):
    def found(query):
        (hits,) = client.search(name, query, k=4, method="edge_histogram", exclude_self=True)
        return {hit.id for hit in hits}

    queries = [graph for path in files for graph in read_graphs(path)]
    client.upsert(name, files[0])
    assert found(queries[4]) == {"0", "1", "2"}
    ids = ["0", "1", "2", *client.upsert(name, files[1]).ids]
    assert list(map(found, queries)) == [set(ids) - {own} for own in ids]


def test_a_made_up_id_is_text_to_other_code(client, name, files):
    graphs = list(read_graphs(files[0]))
    assert msgspec.json.decode(msgspec.json.encode(graphs)) == json.loads(json.dumps(graphs))
    made_up = graphs[1]["id"]
    assert (repr(made_up), f"{made_up}", {"1": True}[made_up]) == ("'1'", "1", True)
    client.upsert(name, graphs)
    assert client.similarity({"collection": name, "id": made_up}, graphs[1]) == 1
    assert client.upsert(name, graphs[1] | {"id": str(made_up), "target": 1}).replaced == 1


def test_repeats_without_ids_are_counted_over_chunks_and_calls(client, name, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_GRAPHS", 1)
    for repeats in (3, 4):
        with pytest.warns(graphkin.ServiceWarning, match=f"^{repeats} graphs without ids"):
            done = client.upsert(name, [PATH_ABA] * 4)
        assert (done.unchanged, len(done.warnings)) == (repeats, 1)
