"""Clusters, diverse picks and outliers through both clients and the command line."""

import csv
import io
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import graphkin
from graphkin_kernels import GraphBatch, make_method
from graphkin_kernels.search import Index, Upserts, find_clusters, find_outliers, pick_diverse
from graphkin_service.cli import app

FILE = Path(__file__).parents[2] / "examples/compounds.json"
GRAPHS = [graph | {"id": 100 + at} for at, graph in enumerate(graphkin.read_graphs(FILE))]
ACIDS = [graph for graph in GRAPHS if graph["target"] == "acid"]


def index_of(graphs, method=None):
    method = method or make_method()
    rows = method.represent(GraphBatch.from_graphs(graphs))
    return Index(method.comparator).updated([Upserts.of([str(g["id"]) for g in graphs], rows)])


def numbers(ids):
    return list(map(int, ids))


@pytest.fixture
def stored(server, name):
    server.upsert(name, GRAPHS)
    return name


def test_clusters_are_the_librarys_and_can_be_written(client, stored):
    found = client.clusters(stored, 0.6, write_to="series")
    expected = list(map(numbers, find_clusters(index_of(GRAPHS), 0.6).groups()))
    assert [cluster["ids"] for cluster in found["clusters"]] == expected
    sizes = list(map(len, expected))
    assert [found[key] for key in ("graphs", "largest", "singletons", "exact")] == [
        len(GRAPHS),
        max(sizes),
        sizes.count(1),
        True,
    ]
    for number, cluster in enumerate(found["clusters"][:3]):
        assert (cluster["cluster"], cluster["size"]) == (number, sizes[number])
        assert cluster["representative"] == cluster["ids"][0]
        assert min(cluster["similarities"]) >= 0.6
        members = list(client.graphs(stored, filter={"series": number}))
        assert {graph["id"] for graph in members} == set(cluster["ids"])
        assert all("carbons" in graph["metadata"] for graph in members)
    with pytest.warns(graphkin.ServiceWarning, match=f"{len(GRAPHS) - len(ACIDS)} graphs outside"):
        acids = client.clusters(stored, filter={"target": "acid"}, write_to="series")
    expected = list(map(numbers, find_clusters(index_of(ACIDS)).groups()))
    assert [cluster["ids"] for cluster in acids["clusters"]] == expected


def test_clusters_come_in_pages_from_their_own_job_only(server, stored):
    with graphkin.Client(server.url) as client:
        job = client.clusters(stored, 0.8, wait=False)
        count = client.wait(job["id"])["clusters"]
        whole, other = client.job_clusters(stored, job["id"]), client.outliers(stored, wait=False)
    paged, cursor = [], ""
    while cursor is not None:
        path = f"/collections/{stored}/clusters/{job['id']}/clusters?limit=7&cursor={cursor}"
        page = server.call("GET", path)
        paged, cursor = paged + page["clusters"], page["next_cursor"]
    assert paged == whole
    assert len(whole) == count > 7
    assert server.call("GET", f"{path.split('?')[0]}?cursor=9999")["clusters"] == []
    server.call("GET", path.replace(job["id"], other["id"]), status=404)
    server.call("GET", path.replace(stored, "other"), status=404)


def test_picks_keep_away_from_ids_a_filter_or_graphs(client, stored):
    first = client.diverse(stored, 5)
    assert first["ids"] == numbers(pick_diverse(index_of(GRAPHS), 5).ids)
    assert first["similarities"][0] is None
    assert client.diverse(stored, 4, away_from_ids=first["ids"][0])["ids"] == first["ids"][1:]
    ids = [graph["id"] for graph in ACIDS]
    expected = pick_diverse(index_of(GRAPHS), 5, away_from_ids=list(map(str, ids)))
    for had in (
        {"away_from_ids": ids},
        {"away_from_filter": {"target": "acid"}},
        {"away_from": ACIDS, "filter": {"target": {"ne": "acid"}}},
    ):
        found = client.diverse(stored, 5, **had)
        assert found["ids"] == numbers(expected.ids)
        assert found["similarities"] == pytest.approx(expected.similarities)


def test_outliers_are_the_librarys(client, stored):
    assert client.outliers(stored, 3)["ids"] == numbers(find_outliers(index_of(GRAPHS), 3).ids)


def test_outliers_under_a_model(server, stored):
    with graphkin.Client(server.url) as client:
        client.fit(stored, stored, method="wegl", predictor="none")
        found = client.outliers(stored, 3, neighbours=2, model=stored)
    method = make_method("wegl").fit(GraphBatch.from_graphs(GRAPHS))
    expected = find_outliers(index_of(GRAPHS, method), 3, neighbours=2)
    assert found["scores"] == pytest.approx(expected.scores)
    assert found["nearest_similarities"] == pytest.approx(expected.nearest_similarities)
    assert found["scores"][0] > found["median_score"] == pytest.approx(expected.median_score)
    assert "model_version" in found


def test_duplicates_take_a_filter(client, stored):
    client.upsert(stored, [ACIDS[0] | {"id": 1}, ACIDS[1] | {"id": 2, "target": "other"}])
    for options in ({"identical": True}, {"min_similarity": 1}):
        found = client.duplicates(stored, filter={"target": "acid"}, **options)
        assert [(pair["a"], pair["b"]) for pair in found["pairs"]] == [(1, ACIDS[0]["id"])]


@pytest.mark.parametrize(
    ("job", "body", "field"),
    [
        ("clusters", {"min_similarity": 60}, "min_similarity"),
        ("clusters", {"write_to": "target"}, "write_to"),
        ("clusters", {"filter": {"carbon": 2}}, "filter"),
        ("diverse", {"k": 0}, "k"),
        ("diverse", {"away_from": [{"edges": [[0, 5]], "num_nodes": 2}]}, "away_from[0]"),
        ("diverse", {"away_from_ids": ["missing"]}, "away_from_ids"),
        ("diverse", {"away_from_filter": {"carbon": 2}}, "away_from_filter"),
        ("outliers", {"filter": {"target": "none"}}, "filter"),
        ("outliers", {"method": "wegl"}, "method"),
    ],
)
def test_a_refusal_names_its_field(server, stored, job, body, field):
    with graphkin.Client(server.url) as client, pytest.raises(graphkin.ServiceError) as refused:
        getattr(client, job)(stored, **body)
    assert str(refused.value).startswith(field)


def test_the_commands_print_the_same(server, stored):
    def printed(words):
        result = CliRunner().invoke(app, [*words.split(), stored, "--url", server.url])
        assert result.exit_code == 0, result.output
        return result.stdout

    def column(words):
        return [row["id"] for row in csv.DictReader(io.StringIO(printed(words)))]

    index = index_of(GRAPHS)
    assert column("clusters --min-similarity 0.7") == find_clusters(index, 0.7).ids
    assert column("outliers -k 4") == find_outliers(index, 4).ids
    assert column("diverse --away-from-id 103") == pick_diverse(index, away_from_ids=["103"]).ids
    assert len(json.loads(printed("diverse -k 2 --away-from CCO --json"))["ids"]) == 2


@pytest.mark.parametrize("command", ["clusters", "diverse", "outliers"])
def test_ctrl_c_cancels_the_job_of_a_command(server, stored, monkeypatch, command):
    def interrupted(*_):
        raise KeyboardInterrupt

    cancelled = []
    monkeypatch.setattr(graphkin.Client, "wait", interrupted)
    monkeypatch.setattr(graphkin.Client, "cancel", lambda _, job_id: cancelled.append(job_id))
    CliRunner().invoke(app, [command, stored, "--url", server.url])
    assert [server.call("GET", f"/jobs/{each}")["kind"] for each in cancelled] == [command]
