"""Rarity, fused searches and distances through a real server: the SDK and the command line."""

import csv
import io
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from graphkin import Client, InvalidRequest, ServiceWarning, read_graphs
from graphkin.sdk import chunks, search
from graphkin_kernels import GraphBatch, make_method
from graphkin_service.cli import app, batches
from tests.graphs import random_graphs

GRAPHS = [
    graph | {"id": f"{at:02}", "target": at % 2} for at, graph in enumerate(random_graphs(1, 40))
]
BATCH = GraphBatch.from_graphs(GRAPHS)
RARITY = {"name": "wl", "weighting": "rarity"}
SCORES = make_method(**RARITY).fit(BATCH).gram(BATCH)
FUSIONS = {"max": np.max, "mean": np.mean}


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as client:
        client.upsert("screened", GRAPHS)
        client.fit("screened", "screened", method=RARITY, predictor="none")
        yield client


def run(server, *words):
    result = CliRunner().invoke(app, [*map(str, words), "--url", server.url])
    assert result.exit_code == 0, result.output
    return list(csv.DictReader(io.StringIO(result.stdout)))


def best(fuse, rows, k):
    fused = FUSIONS[fuse](SCORES[:5], axis=0)
    ranked = sorted(rows, key=lambda row: -round(fused[row], 12))[:k]
    return [(f"{row:02}", pytest.approx(fused[row])) for row in ranked]


@pytest.mark.parametrize("fuse", FUSIONS)
def test_a_fused_search_is_one_list_however_small_chunks_are(client, fuse, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_GRAPHS", 2)
    options = {"model": "screened", "k": 6, "fuse": fuse}
    (hits,) = client.search(None, GRAPHS[:5], **options)
    assert [(hit.id, hit.similarity) for hit in hits] == best(fuse, range(40), 6)
    found = client.search(None, GRAPHS[:5], exclude_self=True, filter={"target": 1}, **options)
    assert [(r["id"], r["similarity"]) for r in found.records()] == best(fuse, range(5, 40, 2), 6)


def test_the_command_line_fuses_a_whole_file(client, server, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_GRAPHS", 2)
    (file := tmp_path / "known.json").write_text(json.dumps(GRAPHS[:5]))
    rows = run(server, "search", "screened", file, "--model", "screened", "--fuse", "mean")
    assert [(row["id"], float(row["similarity"])) for row in rows] == best("mean", range(40), 10)


@pytest.mark.parametrize("most", [10_000, 4])
def test_fusing_leaves_out_the_graphs_of_made_up_ids(client, tmp_path, monkeypatch, most):
    monkeypatch.setattr(search, "_MOST_NEIGHBOURS", most)
    (file := tmp_path / "unnamed.smi").write_text("CCO\nCCCO\nCCCCO\nCCN\nCCCN\nCCCCN\nCCS\nCCCS\n")
    graphs = list(read_graphs(file))
    ids = client.upsert(f"unnamed{most}", graphs).ids
    (hits,) = client.search(f"unnamed{most}", graphs[:5], k=3, fuse="max", exclude_self=True)
    assert {hit.id for hit in hits} == set(ids[5:])


def test_rarity_without_a_model_is_fitted_on_the_request_or_told_how(client):
    with pytest.warns(ServiceWarning, match="fitted on the graphs of this request"):
        np.testing.assert_allclose(client.similarity_matrix(GRAPHS, method=RARITY), SCORES)
    with pytest.raises(InvalidRequest) as refusal:
        client.search("screened", GRAPHS[:1], method=RARITY)
    assert f'"method": {json.dumps(RARITY)}, "predictor": "none"' in str(refusal.value)


def test_distances(client, server):
    expected = make_method("wl").distance_matrix(BATCH, normalize=False)
    options = {"method": "wl", "output": "distance", "normalize": False}
    np.testing.assert_array_equal(client.similarity_matrix(GRAPHS, **options), expected)
    (row,) = run(server, "similarity", "CCO", "CCCO", "--distance")
    (score,) = run(server, "similarity", "CCO", "CCCO")
    assert float(row["distance"]) == 1 - float(score["similarity"])
