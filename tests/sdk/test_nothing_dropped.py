"""Every argument is used or refused, and `exact` and warnings reach the caller."""

import pickle

import networkx as nx
import numpy as np
import pytest

import graphkin
from graphkin.sdk import chunks
from tests.graphs import PATH_ABA, TRIANGLE_ABA, two_classes

pytestmark = pytest.mark.filterwarnings("ignore::graphkin.ServiceWarning")

WEIGHTED = PATH_ABA | {"edge_weights": [2, 3]}
SAMPLED = {"name": "graphlet", "samples": 50}


def said(result, key):
    return result[key] if isinstance(result, dict) else getattr(result, key)


def calls(client, name, graph, method):
    """The graph that matters is in the first chunk, so a later answer must not hide it."""
    graphs = [graph, TRIANGLE_ABA]
    client.upsert(name, [graph | {"id": 0}, TRIANGLE_ABA | {"id": 1}])
    return {
        "similarity": lambda: client.similarity(*graphs, method=method),
        "matrix": lambda: client.similarity_matrix(graphs, method=method),
        "sparse": lambda: client.embed(graphs, method=method),
        "dense": lambda: client.embed(graphs, method=method, dimensions=8),
        "search": lambda: client.search(name, graphs, method=method),
        "duplicates": lambda: client.duplicates(name, 0.5, method=method),
    }


def test_warnings_are_raised_and_kept_on_the_result(client, name, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_GRAPHS", 1)
    job = {}

    def index():
        job.update(client.build_index(name, method="wl", wait=False))
        return client.wait(job["id"])

    for call in (
        *calls(client, name, WEIGHTED, "wl").values(),
        lambda: client.explain(WEIGHTED, PATH_ABA, method="wl"),
        index,
        lambda: client.job(job["id"])["result"],
    ):
        with pytest.warns(graphkin.ServiceWarning, match="edge_weights") as caught:
            result = call()
        # The garbage collector may warn of another test's socket at any moment.
        ours = [each for each in caught if each.category is not ResourceWarning]
        assert said(result, "warnings") == [str(each.message) for each in ours]


def test_estimates_are_marked(client, name, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_GRAPHS", 1)
    large = {"edges": list(nx.gnm_random_graph(20, 60, seed=0).edges)}
    for kind, call in calls(client, name, large, SAMPLED).items():
        with pytest.warns(graphkin.ServiceWarning, match="estimate|sampl"):
            assert said(call(), "exact") is False, kind
    for kind, call in calls(client, name, PATH_ABA, "wl").items():
        assert said(call(), "exact") is True, kind


def test_predictions_say_as_much(client, name):
    graphs = two_classes(2, 20)
    values = [graph | {"target": at + 0.5} for at, graph in enumerate(graphs)]
    for training, call in ((graphs, client.classify), (values, client.predict)):
        fitted = client.fit(name, graphs=training, method="wl", predictor="knn", trials=1)
        with pytest.warns(graphkin.ServiceWarning, match="edge_weights"):
            result = call(name, [WEIGHTED])
        assert (result.exact, result.model_version) == (True, fitted["version"])
        assert "edge_weights" in " ".join(result.warnings)


def test_results_behave_as_plain_values(client):
    matrix = client.similarity_matrix([PATH_ABA, TRIANGLE_ABA])
    assert (type(matrix.max()), type(1 - matrix), matrix[0].exact) == (np.float64, np.ndarray, True)
    assert type(pickle.loads(pickle.dumps(matrix))) is np.ndarray
    assert repr(matrix).startswith("array(")
    assert repr(pickle.loads(pickle.dumps(client.similarity(PATH_ABA, PATH_ABA)))) == "1.0"


def test_fields_without_a_use_are_refused(client, name):
    fields = {"node_label": "element"}
    for call in (
        lambda: client.similarity(PATH_ABA, np.eye(2), fields=fields),
        lambda: client.explain(PATH_ABA, PATH_ABA, fields=fields),
        lambda: client.similarity_matrix([PATH_ABA], fields=fields),
        lambda: client.embed([PATH_ABA], fields=fields),
        lambda: client.search(name, [PATH_ABA], fields=fields),
        lambda: client.classify(name, [PATH_ABA], fields=fields),
        lambda: client.predict(name, [PATH_ABA], fields=fields),
        lambda: client.layout([PATH_ABA], fields=fields),
        lambda: client.upsert(name, [PATH_ABA], fields=fields),
        lambda: client.fit(name, name, fields=fields),
        lambda: client.evaluate(graphs=[PATH_ABA], fields=fields),
    ):
        with pytest.raises(graphkin.InvalidRequest, match=r"^fields: "):
            call()
    with pytest.raises(graphkin.ConversionError, match="fields"):
        graphkin.to_graph(np.eye(2), fields)
    carbon = {"nodes": [{"id": 0, "element": "C"}], "links": []}
    assert client.similarity(carbon, {"edges": [], "node_labels": ["C"]}, fields=fields) == 1


def test_nan_is_not_taken_for_the_default(client, name):
    with pytest.raises(graphkin.InvalidRequest, match="min_similarity: nan"):
        client.search(name, [PATH_ABA], min_similarity=np.float32("nan"))
    with pytest.raises(graphkin.InvalidRequest, match=r"filter\.target: inf"):
        client.search(name, [PATH_ABA], filter={"target": [np.inf]})


def test_no_name_leads_to_another_route(client, name):
    client.upsert(name, [PATH_ABA | {"id": "x"}])
    for wrong in ("", ".", "..", f"{name}/graphs/x", f"{name}/", None):
        for call in (client.delete_collection, client.collection, client.model, client.delete_job):
            with pytest.raises(graphkin.InvalidRequest, match="is no name"):
                call(wrong)
    for absent in ("", ".", "..", "../..", "x/..", "x/"):
        for call in (client.graph, client.delete_graph):
            with pytest.raises(graphkin.NotFound, match="no graph"):
                call(name, absent)
    assert client.collection(name)["count"] == 1
