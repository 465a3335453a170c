"""Exact matches and identical duplicates through a real server, both clients and the command."""

import csv
import io

import pytest
from typer.testing import CliRunner

from graphkin import InvalidRequest
from graphkin.sdk import chunks
from graphkin_service.cli import app
from tests.servers import Graphkin

GLUCOSE = "OC[C@H]1OC(O)[C@H](O)[C@@H](O)[C@@H]1O"
SMILES = {
    "dextrose": "OC1O[C@H](CO)[C@@H](O)[C@H](O)[C@H]1O",
    "ethanol": "CCO",
    "ether": "COC",
    "galactose": "OC[C@H]1OC(O)[C@H](O)[C@@H](O)[C@H]1O",
    "glucose": GLUCOSE,
    "propane": "CCC",
}
MOLECULES = [{"id": name, "smiles": text, "target": len(text) > 9} for name, text in SMILES.items()]


def ids(answer):
    return [match["id"] for match in answer["matches"]]


def test_matches_follow_writes_with_filters_and_pages(client, name):
    client.upsert(name, MOLECULES)
    assert ids(client.match(name, "CO")) == list(SMILES)[:5]
    (match,) = client.match(name, {"smarts": "[OH]C"}, filter={"target": False})["matches"]
    assert match == {
        "id": "ethanol",
        "nodes": [2, 1],
        "target": False,
        "metadata": {"smiles": "CCO"},
    }
    assert ids(client.match(name, GLUCOSE, relation="identical")) == ["dextrose", "glucose"]
    assert client.match(name, {"collection": name, "id": "ether"})["count"] == 4

    first = client.match(name, "CO", limit=2)
    assert (ids(first), first["count"], first["undecided"]) == (["dextrose", "ethanol"], 5, [])
    client.delete_graph(name, "dextrose")
    client.upsert(name, [{"id": "propane", "smiles": "CCCO"}, {"id": "ether", "smiles": "CSC"}])
    rest = client.match(name, "CO", cursor=first["next_cursor"])
    assert (ids(rest), rest["count"], rest["next_cursor"]) == (list(SMILES)[3:], 4, None)


def test_graphs_sent_in_chunks_keep_their_positions(client, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_GRAPHS", 2)
    graphs = ["CCC", "C1CC1", "CC", {"id": "butane", "smiles": "CCCC"}, "CCCO"]
    assert ids(client.match(None, "CCC", graphs=graphs)) == [0, 1, "butane", 4]
    some = client.match(None, "CCC", graphs=graphs, induced=True, limit=1)
    assert (ids(some), some["count"]) == ([0], 3)


def test_duplicates_say_which_pairs_are_identical(client, name):
    client.upsert(name, MOLECULES)
    pairs = client.duplicates(name, 0.99)["pairs"]
    assert {(pair["a"], pair["b"]): pair["identical"] for pair in pairs} == {
        ("dextrose", "galactose"): False,
        ("dextrose", "glucose"): True,
        ("galactose", "glucose"): False,
    }
    found = client.duplicates(name, identical=True)
    assert found["exact"]
    assert found["clusters"] == [{"cluster": 0, "ids": ["dextrose", "glucose"]}]
    assert found["pairs"] == [pair | {"similarity": 1} for pair in pairs if pair["identical"]]
    for options in ({}, {"identical": True, "method": "wl"}):
        with pytest.raises(InvalidRequest, match="identical"):
            client.duplicates(name, **options)


def test_graphs_of_a_request_come_in_pages_too(server):
    body = {
        "pattern": {"smiles": "O"},
        "graphs": [{"smiles": "CO"}, {"smiles": "C"}] * 6,
        "limit": 5,
    }
    first = server.post("/match", **body)
    assert (ids(first), first["count"]) == ([0, 2, 4, 6, 8], 6)
    assert ids(server.post("/match", **body, cursor=first["next_cursor"])) == [10]
    assert server.post("/match", **body | {"graphs": []})["count"] == 0


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"cursor": "!"}, "cursor"),
        ({"collection": "both"}, "collection"),
        ({"pattern": {"smarts": "[C"}}, "pattern.smarts"),
        ({"pattern": {"edges": [[0, -1]]}}, "pattern.edges[0][1]"),
        ({"pattern": None}, "pattern"),
        ({"filter": {"mass": 1}}, "filter.mass"),
    ],
)
def test_a_bad_request_names_its_field(server, change, field):
    body = {"pattern": {"smiles": "O"}, "graphs": [{"smiles": "CO"}]} | change
    assert server.post("/match", status=422, **body)["field"] == field


def test_the_command_matches_collections_and_files(server, name, tmp_path):
    def column(key, *words):
        result = CliRunner().invoke(app, words, env={"GRAPHKIN_URL": server.url})
        assert result.exit_code == 0, result.output
        return [row[key] for row in csv.DictReader(io.StringIO(result.stdout))]

    server.upsert(name, MOLECULES)
    assert column("id", "match", name, "COC", "--filter", "target=false") == ["ether"]
    assert column("id", "match", name, "OCC", "--relation", "identical") == ["ethanol"]
    assert column("identical", "duplicates", name, "--identical") == ["true"]
    (path := tmp_path / "few.smi").write_text("CCN amine\nOCC alcohol\n")
    assert column("nodes", "match", "--file", str(path), "[OH]C", "--smarts") == ["[0, 1]"]


def test_the_index_is_saved_and_outlives_a_restart(tmp_path):
    paths = [{"id": n, "edges": [[0, 1]], "node_labels": ["a", n % 10]} for n in range(1000)]
    body = {"collection": "paths", "pattern": {"edges": [], "node_labels": [3]}, "limit": 0}
    with Graphkin(tmp_path) as server:
        server.upsert("paths", paths)
        assert server.post("/match", **body)["count"] == 100
        server.stop()
        server.start()
        (index,) = server.call("GET", "/collections/paths")["indexes"]
        assert (index["method"]["name"], index["status"]) == ("match", "saved")
        server.call("DELETE", "/collections/paths/graphs/3", status=204)
        assert server.post("/match", **body)["count"] == 99
    assert "unreadable" not in "".join(path.read_text() for path in tmp_path.glob("*.log"))
