"""Models and jobs over HTTP."""

import numpy as np
import pytest

from graphkin_kernels import GraphBatch
from graphkin_kernels.learn import Fit, fit_model
from tests.graphs import PATH_ABA, tu_graphs, two_classes
from tests.servers import Graphkin, has_ended, wait_until

TRAINING, UNSEEN = two_classes(0, 60), two_classes(1, 20)


def split(graphs, seed):
    order = np.random.default_rng(seed).permutation(len(graphs))
    cut = len(graphs) * 9 // 10
    return [graphs[at] for at in order[:cut]], [graphs[at] for at in order[cut:]]


def accuracy(answer, graphs):
    pairs = zip(answer["predictions"], graphs, strict=True)
    return np.mean([prediction["label"] == graph["target"] for prediction, graph in pairs])


def test_wl_oa_with_svm_classifies_nci1(server, name):
    training, test = split(tu_graphs("NCI1"), seed=0)
    server.upsert(name, training)
    server.fit(name, collection=name, method="wl_oa", predictor="svm", inner_folds=2)
    assert accuracy(server.post("/classify", model=name, graphs=test), test) >= 0.82


def test_a_wegl_model_embeds_searches_and_classifies_proteins(server, name):
    training, test = split(tu_graphs("PROTEINS"), seed=0)
    server.upsert(name, training)
    fit = {"method": "wegl", "predictor": "random_forest", "tuning": {"trees": 60}}
    model = server.fit(name, collection=name, **fit)
    assert accuracy(server.post("/classify", model=name, graphs=test), test) >= 0.68

    def embed(graphs):
        answer = server.post("/embed", model=name, graphs=graphs)
        assert answer["model_version"] == model["version"]
        return np.array(answer["embeddings"])

    stored = embed(training)
    results = server.post("/search", model=name, graphs=test[:5], k=1)["results"]
    for query, (nearest,) in zip(embed(test[:5]), results, strict=True):
        distances = np.linalg.norm(stored - query, axis=1)
        found = [graph["id"] for graph in training].index(nearest["id"])
        assert distances[found] == pytest.approx(distances.min())


def test_a_model_outlives_its_collection_and_moves_as_a_file(server, name):
    revision = server.upsert(name, TRAINING)["revision"]
    fitted = server.fit(name, collection=name, method="wl", predictor="svm")
    server.call("DELETE", f"/collections/{name}")
    described = server.call("GET", f"/models/{name}")
    assert (described["version"], described["revision"]) == (fitted["version"], revision)
    answer = server.post("/classify", model=name, graphs=UNSEEN)
    assert accuracy(answer, UNSEEN) >= 0.8
    for prediction in answer["predictions"]:
        probabilities = prediction["probabilities"]
        assert max(probabilities, key=probabilities.get) == str(prediction["label"])
        assert sum(probabilities.values()) == pytest.approx(1)
    assert "/classify" in server.post("/predict", model=name, graphs=UNSEEN, status=422)["detail"]

    data, copy = server.http.get(f"/models/{name}/export").content, f"{name}-copy"
    refusal = server.call("PUT", f"/models/{copy}/import", content=data[:-9], status=422)
    assert refusal["code"] == "invalid_model"
    server.call("PUT", f"/models/{copy}/import", content=data)
    server.call("DELETE", f"/models/{name}", status=204)
    server.post("/classify", model=name, graphs=UNSEEN, status=404)
    assert server.post("/classify", model=copy, graphs=UNSEEN) == answer


def test_a_fit_depends_on_what_a_collection_holds_and_not_on_the_order_it_came_in(server, name):
    server.upsert(name, TRAINING[::-1])
    server.upsert(name, TRAINING[7:9])
    fit = {"method": "wl", "predictor": "svm"}
    expected = fit_model(GraphBatch.from_graphs(TRAINING), Fit(**fit))
    assert server.fit(name, collection=name, **fit)["version"] == expected.version


def test_regression_and_evaluation(server, name):
    graphs = [graph | {"target": len(graph["edges"]) + 0.5} for graph in TRAINING]
    fit = {"graphs": graphs, "method": "edge_histogram", "predictor": "random_forest"}
    server.fit(name, **fit)
    values = [p["value"] for p in server.post("/predict", model=name, graphs=UNSEEN)["predictions"]]
    assert np.corrcoef(values, [len(graph["edges"]) for graph in UNSEEN])[0, 1] > 0.9
    job = server.finished(
        server.post("/evaluate", graphs=TRAINING, method="wl", folds=3, status=202)
    )
    scores = job["result"]["scores"]["accuracy"]
    assert (len(scores["folds"]), scores["mean"] > 0.8, job["progress"]) == (3, True, 1)


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        ({}, 422, "collection"),
        ({"collection": "nowhere"}, 404, "collection"),
        ({"graphs": TRAINING, "predictor": "svn"}, 422, "predictor"),
        ({"graphs": TRAINING, "method": "nope"}, 422, "method"),
        ({"graphs": [PATH_ABA] * 20, "predictor": "svm"}, 422, "target"),
    ],
)
def test_a_hopeless_fit_is_refused_at_once(server, name, body, status, field):
    assert field in server.call("PUT", f"/models/{name}", body, status=status)["field"]


def test_a_stored_graph_that_stops_a_fit_is_named_by_its_id(server, name):
    server.upsert(name, [])
    assert server.post("/evaluate", collection=name, status=422)["field"] == "collection"
    targets = {"a": 0.5, "b": 1.5, "odd": "n/a", "c": 2.5}
    server.upsert(name, [PATH_ABA | {"id": key, "target": value} for key, value in targets.items()])
    problem = server.call("PUT", f"/models/{name}", {"collection": name}, status=422)
    assert problem["detail"].startswith("collection: in the target of its graph 'odd', regression")


LONG = {"graphs": TRAINING, "method": "wl", "predictor": "random_forest", "repeats": 100}


def test_cancelling_stops_the_process_and_a_dead_process_fails_the_job(server):
    running, queued = (server.post("/evaluate", **LONG, status=202) for _ in range(2))
    (process,) = wait_until(server.spawned)
    assert server.call("DELETE", f"/jobs/{running['id']}")["status"] == "cancelled"
    wait_until(lambda: has_ended(process))
    (process,) = wait_until(server.spawned)
    process.kill()
    assert server.finished(queued)["error"]["code"] == "worker_died"
    statuses = {job["id"]: job["status"] for job in server.call("GET", "/jobs?limit=1000")["jobs"]}
    assert (statuses[running["id"]], statuses[queued["id"]]) == ("cancelled", "failed")


def test_a_finished_job_goes_only_when_asked_to(server, name):
    server.upsert(name, TRAINING[:4])
    job = server.finished(server.post(f"/collections/{name}/duplicates", min_similarity=0.1))
    path, pairs = f"/jobs/{job['id']}", f"/collections/{name}/duplicates/{job['id']}/pairs"
    assert server.call("DELETE", path) == job
    assert server.call("GET", pairs)["pairs"]
    assert server.call("DELETE", f"{path}?remove=true") == job
    for gone in (path, pairs):
        server.call("GET", gone, status=404)


@pytest.mark.slow
def test_after_kill_9_everything_acknowledged_is_there(tmp_path):
    def answers():
        return [
            server.call("GET", "/collections/kept/graphs"),
            server.call("GET", "/models/kept"),
            server.post("/classify", model="kept", graphs=UNSEEN),
            server.post("/search", model="kept", graphs=UNSEEN),
        ]

    with Graphkin(tmp_path) as server:
        server.upsert("kept", TRAINING)
        server.fit("kept", collection="kept", method="wl_oa", predictor="svm")
        server.call("DELETE", "/collections/kept/graphs/0")
        before = answers()
        server.post("/evaluate", **LONG, status=202)
        (process,) = wait_until(server.spawned)
        server.kill()
        server.start()
        assert answers() == before
        wait_until(lambda: has_ended(process))
