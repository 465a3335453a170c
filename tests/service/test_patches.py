"""Patching graphs and deleting them by a filter, and ids that would lead a URL astray."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from typer.testing import CliRunner

from graphkin import Client, InvalidGraph, InvalidRequest, NotFound, ReadError
from graphkin_service.api.schemas.collections import UpsertRequest
from graphkin_service.api.schemas.edits import GraphPatch
from graphkin_service.cli import app
from graphkin_service.engine import Engine
from graphkin_service.errors import TooLarge
from graphkin_service.services import collections, edits
from graphkin_service.settings import Settings
from graphkin_service.storage.sqlite import SqliteStore
from tests.graphs import PATH_ABA
from tests.service.stores import snapshot

GRAPHS = [PATH_ABA | {"id": n, "target": n % 2, "metadata": {"n": n, "z": None}} for n in range(6)]


@pytest.fixture
def client(server, name):
    with Client(server.url) as connected:
        connected.upsert(name, GRAPHS)
        yield connected


@pytest.fixture(params=["sqlite", "redis"])
def replicas(request, tmp_path):
    """Two engines on one store, which has GRAPHS as the collection c."""
    url = request.getfixturevalue("durable_redis").url if request.param == "redis" else None
    settings = Settings(data_dir=tmp_path, store_url=url, compile_ahead=False, max_body_bytes=4000)
    with closing(Engine(settings)) as one, closing(Engine(settings)) as other:
        collections.upsert(one, "c", UpsertRequest(graphs=GRAPHS))
        yield one, other


def stored(engine):
    return {key: json.loads(graph) for key, graph in snapshot(engine.store, "c")[1].items()}


def test_a_patch_merges_keys_and_the_next_search_sees_it(client, name):
    def found(**where):
        return [hit.id for hit in client.search(name, [PATH_ABA], method="wl", filter=where)[0]]

    assert found(target=1) == [1, 3, 5]
    patches = [
        {"id": "0", "target": 1, "metadata": {"new": {"é": [1]}}},
        {"id": 1.0, "target": None, "metadata": {"n": None, "z": None, "absent": None}},
        {"id": 2, "metadata": {"n": 2}},
    ]
    assert client.patch(name, patches) == {"patched": 2, "unchanged": 1, "revision": 8}
    assert found(target=1) == [0, 3, 5]
    wanted = [
        GRAPHS[0] | {"target": 1, "metadata": {"n": 0, "z": None, "new": {"é": [1]}}},
        PATH_ABA | {"id": 1},
    ]
    assert [client.graph(name, n) for n in (0, 1)] == wanted
    assert client.upsert(name, wanted).unchanged == 2


@pytest.mark.parametrize(
    ("bad", "kind", "field"),
    [
        ({"id": "absent"}, NotFound, "graphs[1].id"),
        ({"id": "0"}, InvalidGraph, "graphs[1].id"),
        ({"target": 1}, InvalidGraph, "graphs[1]"),
        ({"id": 1, "edges": []}, InvalidGraph, "graphs[1]"),
        ({"id": 1, "target": {}}, InvalidGraph, "graphs[1].target"),
        ({"id": 1, "target": float("nan")}, InvalidGraph, "graphs[1].target"),
        ({"id": 1, "metadata": None}, InvalidGraph, "graphs[1].metadata"),
        ({"id": 1, "metadata": {"n": float("nan")}}, InvalidGraph, "graphs[1].metadata"),
    ],
)
def test_one_bad_patch_changes_nothing(client, name, bad, kind, field):
    with pytest.raises(kind) as refusal:
        client.patch(name, [{"id": 0, "target": "new"}, bad])
    assert (refusal.value.field, list(client.graphs(name))) == (field, GRAPHS)


def test_patches_come_as_lines_and_from_tables(server, client, name, tmp_path):
    lines = {
        "content": '{"id": 0, "target": 7}\n',
        "headers": {"content-type": "application/jsonl"},
    }
    assert server.call("PATCH", f"/collections/{name}/graphs", **lines)["patched"] == 1
    table = tmp_path / "assay.csv"
    table.write_text("\ufeffAssay 4\nName;pIC50;lot\n1;6,5;007\n2;;x\n")
    client.patch(name, table, id_column="name", target_column="pIC50")
    graphs = [client.graph(name, n) for n in range(3)]
    found = [(graph["target"], graph["metadata"].get("lot")) for graph in graphs]
    assert found == [(7, None), (6.5, "007"), (0, "x")]
    client.dump(name, tmp_path / "dump.csv")
    assert client.patch(name, tmp_path / "dump.csv")["unchanged"] == 6
    with pytest.raises(ReadError, match="no column named 'id'"):
        client.patch(name, table)


def test_deleting_takes_what_matches_and_needs_a_filter(server, client, name):
    server.call("DELETE", f"/collections/{name}/graphs", status=422)
    for where in ({}, None, {"$and": []}, {"$not": {}}, {"$not": {"mistyped": 1}}):
        with pytest.raises(InvalidRequest):
            client.delete_graphs(name, filter=where)
    with pytest.raises(InvalidRequest, match="3 graphs match"):
        client.delete_graphs(name, filter={"target": 1}, at_most=2)
    assert [client.delete_graphs(name, filter={"target": 1}, at_most=3) for _ in "12"] == [3, 0]
    assert [hit.id for hit in client.search(name, [PATH_ABA], method="wl")[0]] == [0, 2, 4]


def test_the_command_line_patches_and_asks_before_it_deletes(server, client, name):
    def run(words, answer=None):
        return CliRunner().invoke(app, [*words.split(), "--url", server.url], input=answer)

    assert f"{name},2,0" in run(f"patch {name} --filter n>=4 --set target=old --set n=null").stdout
    assert f"{name},1,1" in run(f"patch {name} --id 0 --id 4 --set target=old").stdout
    assert client.graph(name, 4) == GRAPHS[4] | {"target": "old", "metadata": {"z": None}}
    for answer, left in (("", 6), ("n\n", 6), ("y\n", 3)):
        assert (
            "Delete 3 of the 6" in run(f"delete graphs {name} --filter target=old", answer).stderr
        )
        assert client.count(name) == left
    assert run(f"delete graphs {name} --yes").exit_code == 2
    assert run(f"list graphs {name} --filter target=0").stdout.splitlines()[1:] == ["2,0,2,"]


def test_a_graph_that_stops_matching_meanwhile_is_not_deleted(replicas, monkeypatch):
    one, other = replicas
    select, changes = edits.select, [[GraphPatch(3, target=0)]]

    def select_then_lose_a_race(*arguments):
        selection = select(*arguments)
        while changes:
            edits.patch(other, "c", changes.pop())
        return selection

    monkeypatch.setattr(edits, "select", select_then_lose_a_race)
    assert edits.delete_matching(one, "c", {"target": 1})["deleted"] == 2
    assert sorted(stored(other)) == select(other, "c", {"target": 0}).keys() == list("0234")


def test_simultaneous_patches_lose_no_key(replicas):
    together = threading.Barrier(2, timeout=30)

    def write(number):
        for step in range(10):
            together.wait()
            patches = [GraphPatch(n, metadata={f"{number}-{step}": 1}) for n in (0, 1)]
            edits.patch(replicas[number], "c", patches)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, (0, 1)))
    assert [len(stored(replicas[0])[key]["metadata"]) for key in "012"] == [22, 22, 2]


def test_large_graphs_are_patched_in_parts(replicas):
    engine = replicas[0]
    edits.patch(engine, "c", [GraphPatch(n, metadata={"text": "x" * 1500}) for n in range(6)])
    patches = [GraphPatch(n, target="done") for n in range(7)]
    with pytest.raises(TooLarge):
        edits.patch(engine, "c", patches)
    edits.patch_in_parts(engine, "c", patches)
    assert {graph["target"] for graph in stored(engine).values()} == {"done"}


def test_a_patch_finds_a_key_however_its_accents_are_encoded(client, name):
    client.patch(name, {"id": 0, "metadata": {"caf\u00e9": 1, "th\u00e9": 1}})
    client.patch(name, {"id": 0, "metadata": {"cafe\u0301": 2, "the\u0301": None}})
    assert client.graph(name, 0)["metadata"] == {"n": 0, "z": None, "caf\u00e9": 2}


def test_ids_that_lead_a_url_elsewhere_are_refused(client, name):
    for astray in (".", "..", "../", "a/../..", "../../other", "../../../models/m"):
        with pytest.raises(InvalidGraph, match=r"graphs\[1\].id: in a URL"):
            client.upsert(name, [PATH_ABA, PATH_ABA | {"id": astray}])
    harmless = ["...", "a..b", "./main.c", "../src/main.c"]
    assert client.upsert(name, [PATH_ABA | {"id": each} for each in harmless]).ids == harmless


def test_a_graph_called_dot_dot_of_an_old_store_does_not_take_its_collection(server, client, name):
    old = PATH_ABA | {"id": ".."}
    with closing(SqliteStore(next(server.folder.rglob("*.sqlite")))) as store:
        store.upsert(name, {"..": json.dumps(old).encode()}, {})
    refusal = server.call("DELETE", f"/collections/{name}/graphs/..", status=422)
    assert "delete that graph first" in refusal["detail"]
    assert client.graph(name, "..") == old
    client.delete_graph(name, "..")
    assert list(client.graphs(name)) == GRAPHS
    client.delete_collection(name)
