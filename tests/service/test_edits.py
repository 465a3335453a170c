"""Edit distance and common subgraphs over HTTP, in the SDK and on the command line."""

import csv
import io
import json

import pytest
from typer.testing import CliRunner

from graphkin import Client
from graphkin_service.cli import app
from tests.match.edit_samples import ROOK, SHRIKHANDE

HASTY = {"name": "edit_distance", "effort": 1e-4}


def chain(atoms):
    return {"id": atoms, "smiles": "C" * atoms + "O", "metadata": {"odd": atoms % 2}}


@pytest.fixture
def run(server):
    def run(*words, code=0):
        result = CliRunner().invoke(app, [*map(str, words), "--url", server.url])
        assert result.exit_code == code, result.output
        return result.stderr if code else result.stdout

    return run


def test_a_pair_has_its_bounds(server):
    with Client(server.url) as client:
        method = {"name": "edit_distance", "costs": {"node_indel": 1.5}}
        score = client.similarity("CCO", "CCCO", method=method)
        assert (score, score.distance, score.lower_bound, score.exact) == (1 / 4.5, 3.5, 3.5, True)
        score = client.similarity("CCO", "CCCO", method="common_subgraph", normalize=False)
        assert (score, score.common_edges, score.upper_bound, score.exact) == (2, 2, 2, True)


def test_no_route_calls_an_unproven_result_exact(server, name):
    server.upsert(name, [SHRIKHANDE])
    pair, queries = {"a": ROOK, "b": SHRIKHANDE}, {"graphs": [ROOK], "collection": name}
    answers = {
        path: server.post(path, method=HASTY, **body)
        for path, body in (
            ("/similarity", pair),
            ("/explain", pair),
            ("/similarity/matrix", {"graphs": [ROOK, SHRIKHANDE]}),
            ("/search", queries),
        )
    }
    for answer in answers.values():
        assert answer["exact"] is False
        assert "ran out of effort" in answer["warnings"][0]
    for bounded in (
        answers["/similarity"],
        answers["/explain"],
        answers["/search"]["results"][0][0],
    ):
        assert (bounded["exact"], bounded["lower_bound"] < bounded["distance"]) == (False, True)
    assert answers["/explain"]["matching"]["optimal"] is False
    easy = server.post("/similarity/matrix", graphs=[chain(2), chain(3)], method="edit_distance")
    assert (easy["exact"], easy["warnings"]) == (True, [])


def test_search_by_distance_follows_writes_and_filters(server, name, run):
    with Client(server.url) as client:

        def near(**options):
            found = client.search(name, ["CCCCO"], method="edit_distance", **options)
            assert found.exact
            return [(hit.id, hit.distance) for hit in found[0]]

        client.upsert(name, [chain(atoms) for atoms in (2, 4, 5, 9)])
        assert near(max_distance=3) == [(4, 0), (5, 3)]
        client.upsert(name, [chain(3)])
        assert near(max_distance=3, filter={"odd": 1}) == [(3, 3), (5, 3)]
        server.call("DELETE", f"/collections/{name}/graphs/4")
        assert near(k=3) == [(3, 3), (5, 3), (2, 5)]
    table = run("search", name, "CCCCO", "-m", "edit_distance", "--max-distance", 3)
    rows = csv.DictReader(io.StringIO(table))
    assert [(row["id"], row["distance"]) for row in rows] == [("3", "3.0"), ("5", "3.0")]
    refusal = server.post("/search", collection=name, graphs=[ROOK], max_distance=1, status=422)
    assert "edit_distance" in refusal["detail"]


def test_diff_of_molecules(run):
    assert run("diff", "CC=O", "CCN").splitlines() == [
        "relabel atom 1: CH => CH2",
        "relabel atom 2: O => NH2",
        "relabel bond 1 -- 2: double => single",
        "3 edits, distance 3",
    ]
    assert run("diff", "CC=O", "CCN", "--elements", "--cost", "edge_relabel=0.5").endswith("1.5\n")
    assert run("diff", "CCO", "OCC") == "0 edits, distance 0\n"
    assert json.loads(run("diff", "CCO", "CCN", "--json"))["edits"][0]["b_label"][0] == "N"
    assert "node_indel" in run("diff", "CCO", "CCN", "--cost", "node=2", code=2)


def test_diff_of_files(run, tmp_path):
    old = {"directed": True, "node_ids": ["in", "out"], "node_labels": [1, 2], "edges": [[0, 1]]}
    new = old | {
        "node_ids": ["x", "y", "\x1b"],
        "node_labels": [1, 2, 3],
        "edges": [[0, 1], [1, 2]],
    }
    for file, graph in {"old": old, "new": new, "rook": ROOK, "other": SHRIKHANDE}.items():
        (tmp_path / f"{file}.json").write_text(json.dumps(graph))
    assert run("diff", tmp_path / "old.json", tmp_path / "new.json").splitlines() == [
        r"insert node b:\x1b: 3",
        r"insert edge out -> b:\x1b",
        "2 edits, distance 2",
    ]
    hasty = run("diff", tmp_path / "rook.json", tmp_path / "other.json", "--effort", 1e-4)
    assert "perhaps not the cheapest: the distance is between" in hasty


def test_distances_in_a_matrix_and_in_a_fused_search(server, name):
    graphs = [chain(atoms) for atoms in (2, 5, 9)]
    answer = server.post(
        "/similarity/matrix", graphs=graphs, method="edit_distance", output="distance"
    )
    assert (answer["matrix"][0], answer["exact"]) == ([0, 7, 15], True)
    server.upsert(name, graphs)
    body = {"collection": name, "graphs": [chain(2), chain(4)], "method": "edit_distance"}
    (hits,) = server.post("/search", **body, fuse="max", max_distance=3)["results"]
    assert [(hit["id"], hit["distance"]) for hit in hits] == [(2, 0), (5, 3)]
    (hits,) = server.post("/search", **body, fuse="mean", k=1)["results"]
    assert [(hit["id"], hit["similarity"]) for hit in hits] == [(2, pytest.approx((1 + 1 / 6) / 2))]
    assert (
        "mean" in server.post("/search", **body, fuse="mean", max_distance=3, status=422)["detail"]
    )
    (hits,) = server.post("/search", **body | {"method": "common_subgraph"}, fuse="mean")["results"]
    assert hits[0]["similarity"] == pytest.approx((1 + 2 / 8**0.5) / 2)
