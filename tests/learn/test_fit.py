"""Fitting: every predictor, the ways to combine methods, and awkward data."""

import pickle
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from graphkin_kernels import (
    GraphBatch,
    InvalidGraph,
    InvalidParameter,
    NoEmbedding,
    TooExpensive,
    limits,
    make_method,
)
from graphkin_kernels.errors import Cancelled
from graphkin_kernels.learn import Evaluation, Fit, Model, check_fit, fit_model
from graphkin_kernels.learn.outer_kernel import kernel_of
from graphkin_kernels.learn.predictors.base import NewGraphs
from graphkin_kernels.learn.training import Workspace
from graphkin_kernels.runtime.validation import validated
from tests.learn.samples import (
    PREDICTORS,
    WL,
    accuracy,
    batch_of,
    graphs_of,
    model_of,
    outputs,
    quick,
    with_targets,
)

pytestmark = pytest.mark.filterwarnings("ignore::graphkin_kernels.runtime.warnings.GraphkinWarning")

GRID = {"name": "wl", "grid": {"iterations": [0, 1, 2, 3]}}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("predictor", PREDICTORS)
def test_classifiers_learn_and_their_probabilities_agree_with_their_labels(predictor, classes):
    model, unseen = model_of(predictor, classes), batch_of(classes, seed=1)
    labels, probabilities = model.classify(unseen)
    assert accuracy(model, unseen) > 0.75
    assert abs(model.report["score"] - accuracy(model, unseen)) < 0.15
    assert labels == [model.classes[at] for at in probabilities.argmax(axis=1)]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert abs(probabilities.max(axis=1).mean() - accuracy(model, unseen)) < 0.15
    np.testing.assert_allclose(model.classify(unseen.take([5]))[1][0], probabilities[5])


@pytest.mark.parametrize("predictor", sorted(set(PREDICTORS) - {"komd"}))
def test_regression_answers_in_the_targets_unit(predictor):
    model, unseen = model_of(predictor, 0), batch_of(0, seed=1)
    assert model.task == "regression"
    error = np.sqrt(np.mean((model.predict(unseen) - unseen.targets) ** 2))
    assert error < 0.7 * np.std(unseen.targets)
    with pytest.raises(InvalidParameter, match="fitted for regression"):
        model.classify(unseen)


@pytest.mark.parametrize(
    "settings",
    [
        {"method": GRID, "combine": "mean"},
        {"method": GRID, "combine": "mean", "predictor": "knn"},
        {"method": GRID, "combine": "mean", "predictor": "linear"},
        {"method": GRID, "combine": "stack", "outer": "rbf"},
        {"method": GRID, "combine": "easymkl", "predictor": "komd"},
        {"method": "wl_oa", "combine": "easymkl", "orthogonalize": True},
        {"predictor": "linear", "outer": "rbf"},
        {"method": {"name": "profile", "grid": {"gamma": [1, 4]}}},
        {"method": "profile", "predictor": "linear"},
        {"method": "auto", "predictor": "knn", "combine": "select"},
        {"method": "auto", "predictor": "random_forest", "trials": 2},
        {"method": "auto", "combine": "easymkl"},
        {"method": "auto"},
    ],
    ids=str,
)
def test_each_way_to_combine_learns_reports_its_weights_and_survives_export(settings):
    model, unseen = fit_model(batch_of(3), quick(**settings)), batch_of(3, seed=1)
    assert accuracy(model, unseen) > 0.75
    assert sum(each["weight"] for each in model.report["kernel_weights"]) == pytest.approx(1)
    loaded = Model.from_bytes(model.to_bytes())
    np.testing.assert_array_equal(outputs(loaded, unseen), outputs(model, unseen))


@pytest.mark.parametrize("combine", ["select", "easymkl"])
def test_an_orthogonalised_model_compares_with_its_whole_method(combine):
    model = fit_model(batch_of(3), quick(method="wl", orthogonalize=True, combine=combine))
    assert len(model.report["kernel_weights"]) > 1
    assert Model.from_bytes(model.to_bytes()).method == make_method("wl")


def test_selection_keeps_the_best_grid_point_and_the_callers_parameters():
    model = fit_model(batch_of(3), quick(method=["edge_histogram", GRID | {"metric": "tanimoto"}]))
    scores = [each["score"] for each in model.report["tried"]]
    assert len(scores) == 5
    assert model.report["choice"][0]["score"] == max(scores) > scores[0]
    assert (model.method.name, model.method.metric) == ("wl", "tanimoto")
    assert model_of("svm", 2).method == make_method(**WL)


def test_random_search_and_the_time_budget_try_fewer_candidates():
    def tried(**settings):
        return len(fit_model(batch_of(2), quick(**settings)).report["tried"])

    assert tried(method=GRID, trials=2) == 2
    assert tried(method=GRID, time_budget=1e-9) == 1
    assert 1 < tried(method="auto", time_budget=0.05) < tried(method="auto")


def test_auto_finds_a_signal_in_attributes_even_if_some_graphs_lack_them():
    graphs = graphs_of(2, attributes=1)
    for graph in graphs:
        del graph["node_labels"]
        graph["node_attributes"] = np.add(graph["node_attributes"], 2 * (graph["target"] == "a"))
    del graphs[0]["node_attributes"]
    model = fit_model(GraphBatch.from_graphs(graphs), quick(method="auto"))
    assert model.report["score"] > 0.85
    assert model.report["warnings"] == []


def test_balanced_scoring_finds_a_rare_class():
    graphs = [g for at, g in enumerate(graphs_of(2, 400)) if g["target"] == "a" or at < 24]
    batch, unseen = GraphBatch.from_graphs(graphs), batch_of(2, 200, seed=1)
    plain, balanced = (fit_model(batch, quick(scoring=s)) for s in (None, "balanced_accuracy"))
    assert accuracy(balanced, unseen) > max(accuracy(plain, unseen), 0.85)


def test_a_remote_that_pickles_everything_gives_the_same_model():
    def pickling_map(work, items):
        sent.extend(items)
        for item in items:
            function, argument = pickle.loads(pickle.dumps((work, item)))
            yield pickle.loads(pickle.dumps(function(argument)))

    fit, fractions, sent = quick(method="auto"), [], []
    with limits(remote=SimpleNamespace(map=pickling_map, least_steps=np.inf)):
        spread = fit_model(batch_of(2), fit, fractions.append)
    assert len(sent) > 1
    assert spread.version == fit_model(batch_of(2), fit).version
    assert fractions == sorted(set(fractions))
    assert fractions[-1] == 1


def test_a_fit_stops_when_cancelled():
    fractions = []
    with limits(cancelled=lambda: bool(fractions)), pytest.raises(Cancelled):
        fit_model(batch_of(2), quick(method="auto"), fractions.append)
    assert fractions[-1] < 1


def test_serving_does_not_import_scikit_learn(tmp_path):
    (tmp_path / "model").write_bytes(model_of("random_forest", 2).to_bytes())
    program = """
import pathlib, sys
from graphkin_kernels.learn import Model
from graphkin_kernels import GraphBatch
model = Model.from_bytes(pathlib.Path("model").read_bytes())
model.classify(GraphBatch.from_graphs([{"edges": [[0, 1]]}]))
import graphkin_service.api.app
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_targets_compare_as_labels_and_come_back_as_sent():
    model = fit_model(with_targets([1.0, True, "1", True, 1, True]), quick())
    assert [(type(each), each) for each in model.classes] == [(bool, True), (float, 1.0)]
    assert Model.from_bytes(model.to_bytes()).classes == model.classes


def test_graphs_without_a_target_are_left_out_and_counted():
    report = fit_model(with_targets(["a", "b", None] * 5), quick()).report
    assert report["graphs"] == 10
    assert report["warnings"] == ["5 graphs have no target and were left out"]


@pytest.mark.parametrize("predictor", [*PREDICTORS, "auto"])
@pytest.mark.parametrize("targets", ["ab", "aab", "ababababc"])
def test_classes_with_one_graph_are_learnt(predictor, targets):
    batch = with_targets(targets)
    model = fit_model(
        batch, quick(predictor=predictor, method="auto" if predictor == "auto" else WL)
    )
    assert model.classes == tuple(sorted(set(targets)))
    assert np.isfinite(model.classify(batch)[1]).all()
    assert "a class with one graph" in model.report["warnings"][0]
    assert (model.report["score"] is None) == (targets == "ab")


def test_a_handful_of_clear_examples_are_classified_as_given():
    rings = [[[at, (at + 1) % size] for at in range(size)] for size in (4, 5, 6)]
    stars = [[[0, at] for at in range(1, size)] for size in (4, 5, 6)]
    for count in (1, 2, 3):
        graphs = [{"edges": edges, "target": "ring"} for edges in rings[:count]]
        graphs += [{"edges": edges, "target": "star"} for edges in stars[:count]]
        batch = GraphBatch.from_graphs(graphs)
        assert accuracy(fit_model(batch, quick(method="auto")), batch) == 1


@pytest.mark.parametrize("method", ["auto", "edge_histogram"])
def test_graphs_that_cannot_be_told_apart_get_the_commonest_class(method):
    batch = GraphBatch.from_graphs([{"edges": [], "num_nodes": 1, "target": t} for t in "abb" * 6])
    for predictor in ["auto"] if method == "auto" else PREDICTORS:
        labels, chances = fit_model(batch, quick(method=method, predictor=predictor)).classify(
            batch
        )
        assert set(labels) == {"b"}
        np.testing.assert_allclose(chances[:, 1], 2 / 3, atol=0.1)


@pytest.mark.parametrize(
    ("targets", "settings", "message"),
    [
        ("aaaa", {}, "every graph has the one class 'a'"),
        ([None] * 4, {}, "0 of the 4 graphs have a target"),
        ([2.5] * 4, {"task": "regression"}, "every graph has the target 2.5"),
        ([0.1, 0.2, 0.3, "n/a"], {}, r"graphs\[3\].target: regression needs a number"),
        ([f"name {at}" for at in range(30)], {}, "30 of the 30 classes have a single graph"),
        ([0.1, 0.2, 0.3], {"predictor": "komd"}, "this is regression"),
        ("abab", {"method": {"name": "wl", "metric": "containment"}}, "not symmetric"),
        ("abab", {"method": "marginalized", "predictor": "linear"}, "has no embedding"),
    ],
)
def test_what_cannot_be_learnt_is_refused_at_once(targets, settings, message):
    with pytest.raises((InvalidGraph, InvalidParameter, NoEmbedding), match=message):
        check_fit(with_targets(targets), Fit(**settings))


def test_too_many_graphs_for_a_gram_matrix():
    batch, unseen = batch_of(2, 400), batch_of(2, seed=1)
    with limits(memory=4e6):
        with pytest.raises(TooExpensive, match="knn needs a Gram matrix"):
            check_fit(batch, quick(predictor="knn"))
        approximated = fit_model(batch, quick())
    with limits(memory=2e6):
        sampled = fit_model(batch, quick(predictor="kernel_ridge"))
    assert "the kernel is approximated" in approximated.report["warnings"][0]
    assert "learns from 352 of them" in sampled.report["warnings"][0]
    assert min(accuracy(approximated, unseen), accuracy(sampled, unseen)) > 0.85


def test_without_a_predictor_no_targets_are_needed():
    batch = with_targets([None] * 5)
    model = Model.from_bytes(fit_model(batch, Fit(method="profile", predictor="none")).to_bytes())
    assert (model.task, model.method) == (None, make_method("profile").fit(batch))
    with pytest.raises(InvalidParameter, match="without a predictor"):
        model.classify(batch)


def test_data_that_training_lacked_is_ignored_with_a_warning():
    model, richer = model_of("svm", 2), batch_of(2, edge_labels=2)
    bare = richer.restricted(["node_labels"])
    np.testing.assert_array_equal(outputs(model, richer), outputs(model, bare))
    assert model.warnings(richer) == ["the model did not read edge_labels"]
    assert model.warnings(bare) == []
    assert "learnt from node_labels" in model.warnings(bare.restricted([]))[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "wll"}, "method: no method is called 'wll'; did you mean 'wl'"),
        ({"method": []}, "method: the list is empty"),
        ({"method": ["wl", {"name": "wl", "iteration": 2}]}, r"method\[1\].iteration: unknown"),
        ({"method": {"name": "wl", "grid": {"iterations": [1, -1]}}}, "method.grid.iterations"),
        ({"method": {"name": "wl", "grid": {"iterations": 3}}}, "method.grid: not a grid"),
        ({"method": {"name": "gap", "grid": {"seed": list(range(1001))}}}, "combinations"),
        ({"predictr": "svm"}, "did you mean 'predictor'"),
        ({"task": "regression", "scoring": "roc_auc"}, "scoring: does not suit"),
        ({"combine": "easymkl", "predictor": "knn"}, "combine: easymkl"),
        ({"method": GRID, "predictor": "none"}, "give one method"),
    ],
)
def test_bad_settings_name_the_field(settings, message):
    with pytest.raises(InvalidParameter, match=message):
        validated(Fit, settings)


def test_settings_survive_json():
    methods = ["wl_oa", GRID, make_method("wl", metric="tanimoto")]
    settings = Evaluation(method=methods, splits={"train": [1, "b"], "test": [2.5]})
    again = Evaluation.model_validate(settings.model_dump(mode="json"))
    assert again == settings
    assert len(again.methods()) == 6


def test_easymkl_streams_its_kernels_when_memory_is_short():
    batch, kernels = batch_of(2, 300), 40
    method = {"name": "shortest_path", "grid": {"max_distance": list(range(1, kernels + 1))}}
    fit = quick(method=method, combine="easymkl")
    roomy = fit_model(batch, fit)
    tracemalloc.start()
    with limits(memory=4e6):
        tight = fit_model(batch, fit)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < kernels * 4 * len(batch) ** 2 / 3
    assert tight.version == roomy.version


@pytest.mark.parametrize("outer", ["linear", "rbf"])
@pytest.mark.parametrize(
    "method", [WL, {"name": "profile"}, {"name": "wwl", "gamma": 3}], ids=lambda m: m["name"]
)
def test_serving_uses_the_kernel_that_training_did(method, outer):
    batch = batch_of(2)
    (predictor,) = (model := fit_model(batch, quick(method=method, outer=outer))).predictors
    support = Workspace(batch.take(predictor.support_indices))
    gram = kernel_of(model.method, support.matrix(model.method), predictor.gammas[0])
    served = predictor.scorer(model.support.represent)(NewGraphs(support.batch))
    np.testing.assert_allclose(served, gram @ predictor.coefficients + predictor.bias, atol=1e-3)
    assert model.method.parameters == make_method(**method).fit(batch).parameters
