"""What an exported model gives away, and what a waiting fit sees and holds."""

import tarfile
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load

from graphkin_kernels import GraphBatch
from graphkin_kernels.learn import Model
from tests.graphs import two_classes
from tests.servers import Graphkin

TRAINING = two_classes(0, 60)
LONG = {"graphs": TRAINING, "method": "wl", "predictor": "random_forest", "repeats": 100}


def test_a_model_that_holds_graphs_is_exported_only_when_asked_for(server, name):
    server.fit(name, graphs=TRAINING, method="marginalized")
    refusal = server.call("GET", f"/models/{name}/export", status=422)
    assert refusal["field"] == "include_graphs"
    assert "include_graphs=true" in refusal["detail"]
    data = server.http.get(f"/models/{name}/export?include_graphs=true").content
    assert Model.from_bytes(data).holds_graphs


def test_a_released_model_is_exported_without_its_graphs(server, name):
    with tarfile.open(Path(__file__).parents[1] / "released" / "0.1.0.tar.xz") as archive:
        released = archive.extractfile("./models/stack").read()
    server.call("PUT", f"/models/{name}/import", content=released)
    exported = server.http.get(f"/models/{name}/export").content
    assert load(released)["graphs/edges"].size > load(exported)["graphs/edges"].size == 0
    batch = GraphBatch.from_graphs(TRAINING)
    before, after = (Model.from_bytes(data).classify(batch)[1] for data in (released, exported))
    np.testing.assert_array_equal(before, after)


def test_warnings_stay_in_the_answers_once_each(server, name):
    graphs = [*TRAINING, TRAINING[0] | {"id": "bare", "target": None}]
    job = server.call("PUT", f"/models/{name}", {"graphs": graphs, "method": "wl"}, status=202)
    assert server.finished(job)["result"]["warnings"] == [
        "1 graphs have no target and were left out"
    ]
    foreign = {"edges": [[0, 1]], "node_labels": ["never", "seen"]}
    (warning,) = server.post("/classify", model=name, graphs=[foreign])["warnings"]
    assert "shares no node label" in warning


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"fields": {"node_label": "element"}}, "fields"),
        ({"method": "wl", "tuning": {"trees": 5}}, "tuning.trees"),
        ({"folds": 3, "splits": {"train": [0, 1], "test": [2]}}, "folds"),
        ({}, "task"),
    ],
)
def test_unused_settings_and_ambiguous_targets_are_refused_at_once(server, name, settings, field):
    server.upsert(name, [graph | {"target": at % 30} for at, graph in enumerate(TRAINING)])
    assert server.post("/evaluate", collection=name, **settings, status=422)["field"] == field


@pytest.mark.slow
def test_waiting_fits_keep_their_revision_and_stay_within_the_limits(tmp_path):
    # A few bytes of JSON, and 4 MB as arrays.
    huge = [{"edges": [], "num_nodes": 250_000, "target": target} for target in "ab"]
    limits = {"max_body_bytes": 10**6, "max_queued_bytes": 6 * 10**6, "max_memory_bytes": 10**7}
    with Graphkin(tmp_path, **limits) as server:
        revision = server.upsert("small", TRAINING)["revision"]
        server.upsert("huge", [graph | {"id": at} for at, graph in enumerate(huge * 2)])
        running = server.post("/evaluate", **LONG, status=202)
        inline = server.call("PUT", "/models/inline", {"graphs": huge}, status=202)
        assert server.call("PUT", "/models/inline", {"graphs": huge}, status=429)["field"] == "jobs"
        # Stored graphs are not decoded until the job runs, so these take no room.
        stored = server.call("PUT", "/models/huge", {"collection": "huge"}, status=202)
        fit = server.call(
            "PUT", "/models/small", {"collection": "small", "method": "wl"}, status=202
        )
        server.call("DELETE", "/collections/small")
        for job in (inline, running):
            server.call("DELETE", f"/jobs/{job['id']}")
        assert "reading the graphs would need" in server.finished(stored)["error"]["detail"]
        result = server.finished(fit)["result"]
        assert (result["revision"], result["report"]["graphs"]) == (revision, len(TRAINING))
