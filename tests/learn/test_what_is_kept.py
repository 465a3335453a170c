"""A model keeps only what prediction needs, warns as it should, and stays within its budget."""

import warnings

import numpy as np
import pytest
from safetensors.numpy import load

from graphkin_kernels import GraphBatch, TooExpensive, limits
from graphkin_kernels.errors import Cancelled
from graphkin_kernels.learn import Evaluation, Model, evaluate, fit_model
from graphkin_kernels.learn.predictors.smo import SMOSolver
from graphkin_kernels.runtime.warnings import GraphkinWarning
from tests.learn.samples import batch_of, graphs_of, model_of, outputs, quick, with_targets


def secret_graphs():
    return GraphBatch.from_graphs(
        graph
        | {"id": f"secret{at}", "metadata": {"secret": 1}}
        | {"node_labels": [["secret", label] for label in graph["node_labels"]]}
        for at, graph in enumerate(graphs_of(2, 30, weights=True))
    )


@pytest.mark.parametrize("settings", [{"method": "auto"}, {"predictor": "knn"}], ids=str)
def test_a_model_on_embeddings_holds_no_graph_id_metadata_or_label_text(settings):
    model = fit_model(secret_graphs(), quick(**settings))
    data = model.to_bytes()
    assert not model.holds_graphs
    assert load(data)["graphs/edges"].size == load(data)["graphs/node_labels"].size == 0
    assert b"secret" not in data


def test_a_pairwise_method_keeps_its_support_graphs_and_only_what_it_reads():
    batch = secret_graphs()
    model = fit_model(
        batch,
        quick(method=["wl", {"name": "marginalized", "use": ["node_labels"]}], combine="mean"),
    )
    loaded = Model.from_bytes(data := model.to_bytes())
    assert loaded.holds_graphs
    assert len(loaded.support.graphs) == len(model.predictors[0].support_indices)
    assert "graphs/edge_weights" not in load(data)
    assert b"secret" not in data
    np.testing.assert_array_equal(outputs(loaded, batch), outputs(model, batch))


@pytest.mark.parametrize(("predictor", "classes"), [("svm", 2), ("random_forest", 2), ("svm", 0)])
def test_a_query_that_shares_no_label_gets_a_warning(predictor, classes):
    model = Model.from_bytes(model_of(predictor, classes).to_bytes())
    known, foreign = (
        {"edges": [[0, 1]], "node_labels": labels} for labels in ([0, "C"], ["C", "O"])
    )
    with pytest.warns(GraphkinWarning, match=r"graphs\[1\] shares no node label with the model"):
        outputs(model, GraphBatch.from_graphs([known, foreign]))
    with warnings.catch_warnings(action="error"):
        outputs(model, GraphBatch.from_graphs([known]))


def test_fits_and_evaluations_give_their_warnings_once():
    batch = with_targets(["a", "b", None] * 5)
    for run, settings in (fit_model, quick()), (evaluate, quick(Evaluation, folds=2)):
        with pytest.warns(GraphkinWarning) as given:
            run(batch, settings)
        assert [str(each.message) for each in given] == [
            "5 graphs have no target and were left out"
        ]


def test_a_linear_fit_gives_no_warning_of_scikit_learns():
    with warnings.catch_warnings(action="error"):
        fit_model(batch_of(3), quick(predictor="linear"))


def test_a_fit_leaves_the_warning_filters_as_they_were():
    settings = quick(Evaluation, predictor="linear", folds=4)
    evaluate(batch_of(3), settings)  # importing a library may add filters of its own
    with warnings.catch_warnings():
        warnings.resetwarnings()
        evaluate(batch_of(3), settings)
        assert warnings.filters == []


def test_the_solver_counts_its_steps_and_stops_when_told():
    rng = np.random.default_rng(0)
    points, targets = rng.normal(size=(2000, 5)), rng.choice([-1.0, 1.0], 2000)
    gram, asked = (points @ points.T).astype(np.float32), []
    with limits(seconds=1e-4), pytest.raises(TooExpensive):
        SMOSolver(gram, targets, np.arange(2000)).solve(1e-6)
    with limits(cancelled=lambda: asked.append(1) or len(asked) > 1), pytest.raises(Cancelled):
        SMOSolver(gram, targets, np.arange(2000)).solve(1e-6)


def test_one_small_graph_is_still_refused_by_a_method_that_can_be_slow_on_it():
    model = fit_model(batch_of(2, 12), quick(method={"name": "subgraph", "size": 5}))
    edges = np.transpose(np.triu_indices(22, 1)).tolist()
    with limits(seconds=1e-3), pytest.raises(TooExpensive, match="would take"):
        model.classify(GraphBatch.from_graphs([{"edges": edges, "node_labels": [*range(22)]}]))
