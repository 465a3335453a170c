"""Nested cross-validation and given splits: honest scores, and nothing learnt from test graphs."""

import json
from dataclasses import replace

import numpy as np
import pytest

from graphkin_kernels import GraphBatch, InvalidParameter
from graphkin_kernels.learn import Evaluation, check_fit, evaluate, fit_model
from graphkin_kernels.learn.target_reading import read_targets
from tests.graphs import tu_graphs
from tests.learn.samples import batch_of, graphs_of, outputs, quick, with_targets

IDS = [f"g{number}" for number in range(90)]
SPLIT = {"train": IDS[:60], "test": IDS[60:]}
SEARCHES = [
    {"method": "auto"},
    {"method": ["wl", "profile"], "combine": "easymkl", "orthogonalize": True, "outer": "rbf"},
]


def test_folds_are_stratified_and_test_each_graph_once():
    targets = read_targets(list("a" * 40 + "b" * 10 + "c"), Evaluation())[0]
    folds = targets.folds(5, seed=3)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(50))
    for kept, held in folds:
        assert np.bincount(targets.columns[0].values[held]).tolist() == [8, 2]
        assert sorted([*kept, *held]) == list(range(51))


def test_the_result_is_json_with_each_folds_score_and_choice():
    result = evaluate(batch_of(3), quick(Evaluation, folds=3, repeats=2))
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    scores = result["scores"]["accuracy"]
    assert scores["mean"] == pytest.approx(np.mean(scores["folds"]))
    assert scores["mean"] > 0.8
    assert [fold["seed"] for fold in result["folds"]] == [0, 0, 0, 1, 1, 1]
    assert {fold["choice"][0]["settings"]["C"] for fold in result["folds"]} <= {1, 30}


@pytest.mark.parametrize("search", SEARCHES, ids=str)
def test_shuffled_targets_score_at_chance(search):
    batch = batch_of(2, 400)
    shuffled = replace(batch, targets=np.random.default_rng(0).permutation(batch.targets).tolist())
    scores = evaluate(shuffled, quick(Evaluation, folds=3, **search))["scores"]
    assert abs(scores["accuracy"]["mean"] - 0.5) < 0.075  # three standard errors
    assert abs(scores["roc_auc"]["mean"] - 0.5) < 0.09


@pytest.mark.parametrize("search", SEARCHES, ids=str)
def test_a_fold_learns_exactly_what_a_fit_without_the_test_graphs_does(search):
    graphs = graphs_of(2, attributes=2)
    for graph in graphs[60:]:  # any scale fitted on these would be far off
        graph["node_attributes"] = np.multiply(graph["node_attributes"], 50).tolist()
    batch = GraphBatch.from_graphs(graphs)
    (fold,) = evaluate(batch, quick(Evaluation, splits=SPLIT, **search))["folds"]
    model, test = fit_model(batch.take(slice(60)), quick(**search)), batch.take(slice(60, 90))
    assert fold["choice"] == model.report["choice"]
    assert fold["kernel_weights"] == model.report["kernel_weights"]
    (targets,) = read_targets(test.targets, quick())[0].columns
    assert fold["scores"] == targets.scores(outputs(model, test))


@pytest.mark.parametrize(
    "predictor", ["svm", "knn", "linear", "random_forest", "gradient_boosting"]
)
def test_a_given_validation_set_chooses_but_is_not_learnt_from(predictor):
    graphs = graphs_of(2, 150)
    for graph in graphs[30:120]:  # so many that learning from them would turn the model round
        graph["target"] = "ab"[graph["target"] == "a"]
    ids = [graph["id"] for graph in graphs]
    split = {"train": ids[:30], "validation": ids[30:120], "test": ids[120:]}
    settings = quick(Evaluation, splits=split, predictor=predictor)
    (fold,) = evaluate(GraphBatch.from_graphs(graphs), settings)["folds"]
    assert (fold["train"], fold["test"]) == (30, 30)
    assert fold["scores"]["roc_auc"] > 0.8


def test_regression_is_scored_by_rmse_and_r2():
    scores = evaluate(batch_of(0), quick(Evaluation, folds=3, method="auto"))["scores"]
    assert scores["r2"]["mean"] > 0.8
    assert 1 < scores["rmse"]["mean"] < 7


def test_few_graphs_give_fewer_folds_and_no_undefined_number():
    result = evaluate(with_targets("abab"), quick(Evaluation))
    assert len(result["folds"]) == 4
    assert result["scores"]["roc_auc"]["mean"] is None
    assert "there are graphs for only 4 folds" in result["warnings"]


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (SPLIT | {"test": ["g0"]}, r"splits\[0\].test\[0\]: 'g0' is already in train"),
        (SPLIT | {"test": ["g900"]}, "no graphs have the id 'g900'"),
        (SPLIT | {"train": ["g0", "g2"]}, "train: no graph has the class 'b'"),
    ],
)
def test_bad_splits_are_refused_at_once(split, message):
    with pytest.raises(InvalidParameter, match=message):
        check_fit(batch_of(2), Evaluation(splits=split))


def test_auto_on_real_molecules():
    batch = GraphBatch.from_graphs(tu_graphs("MUTAG"))
    result = evaluate(batch, Evaluation(folds=4, seed=5, tuning={"trees": 30}))
    assert result["scores"]["accuracy"]["mean"] > 0.82
