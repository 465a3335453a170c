"""Every setting is used or refused, and targets that could mean two things are refused."""

import pytest

from graphkin_kernels import InvalidGraph, InvalidParameter
from graphkin_kernels.learn import Evaluation, Fit, check_targets, fit_model
from graphkin_kernels.learn.target_reading import read_targets
from graphkin_kernels.runtime.validation import validated
from tests.learn.samples import batch_of, quick

SPLIT = {"train": [0, 1, 2, 3], "test": [6, 7]}
FOREST = {"method": "wl", "predictor": "random_forest"}


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"method": "wl", "tuning": {"trees": 300}}, "tuning.trees"),
        (FOREST | {"tuning": {"C": [1]}}, "tuning.C"),
        ({"tuning": {"rounds": [5]}}, "tuning.rounds"),
        ({"combine": "mean", "tuning": {"trees": 5}}, "tuning.trees"),
        ({"method": "wl", "tuning": {"gamma": [1]}}, "tuning.gamma"),
        ({"predictor": "komd", "tuning": {"mkl_ridge": 0.5}}, "tuning.mkl_ridge"),
        ({"splits": SPLIT, "folds": 10}, "folds"),
        ({"splits": SPLIT | {"validation": [4, 5]}, "inner_folds": 5}, "inner_folds"),
        (FOREST | {"inner_folds": 3}, "inner_folds"),
        ({"method": "wl", "combine": "easymkl"}, "combine"),
        ({"method": "wl", "combine": "stack", "orthogonalize": True}, "combine"),
        (FOREST | {"combine": "select", "orthogonalize": True}, "combine"),
        ({"method": "profile", "orthogonalize": True}, "orthogonalize"),
        (
            {"method": {"name": "wl", "iterations": 2, "grid": {"iterations": [1]}}},
            "method.iterations",
        ),
        ({"predictor": "none", "task": "regression"}, "task"),
        ({"predictor": "none", "seed": 3}, "seed"),
        ({"predictor": "none", "tuning": {"trees": 300}}, "tuning"),
    ],
    ids=str,
)
def test_a_setting_without_effect_is_refused(settings, field):
    kind = Evaluation if "splits" in settings else Fit
    with pytest.raises(InvalidParameter) as refusal:
        check_targets(list(range(8)), list("abababab"), validated(kind, settings))
    assert refusal.value.field == field


def test_a_fit_refuses_the_folds_of_an_evaluation():
    with pytest.raises(InvalidParameter, match="folds: it has no effect"):
        fit_model(batch_of(2), Evaluation(folds=3))


def test_auto_tries_the_values_given_even_if_they_are_the_defaults():
    tuning = {"trees": 300, "C": [3], "gamma": [0.3, 7]}
    fit = quick(method="auto", outer="rbf", tuning=tuning, trials=5)
    again = Fit.model_validate(fit.model_dump(mode="json"))
    tried = [each["settings"] for each in fit_model(batch_of(2, 30), again).report["tried"]]
    kernel = [{"C": 3, "gamma": 0.3}, {"C": 3, "gamma": 7}]
    assert tried == [*kernel * 3, {"trees": 300, "min_leaf": 2}, *kernel]


@pytest.mark.parametrize(
    "targets",
    [
        list(range(30)) * 20,
        list(range(30)) * 100,
        [12, 340, 57, 1999, 340],
        [[0, 1, None], [1, 1, 0]] * 5,
    ],
    ids=["30 of 20", "30 of 100", "a few counts", "lists"],
)
def test_ambiguous_targets_are_refused_until_the_task_is_named(targets):
    with pytest.raises(InvalidParameter) as refusal:
        read_targets(targets, Fit())
    assert refusal.value.field == "task"
    classes = read_targets(targets, Fit(task="classification"))[0].tasks[0].classes
    assert len(classes) == len(set(map(str, targets)))


@pytest.mark.parametrize(
    ("targets", "task"),
    [
        (list(range(20)) * 3, "classification"),
        ([-1, 1], "classification"),
        ([f"class {at}" for at in range(30)] * 2, "classification"),
        ([0.5, 1, 1.5] * 9, "regression"),
        (list(range(0, 300, 7)), "regression"),
    ],
)
def test_clear_targets_need_no_task(targets, task):
    assert read_targets(targets, Fit())[0].tasks[0].name == task


def test_measurements_never_become_classes_because_most_are_missing():
    with pytest.raises(InvalidGraph, match="task"):
        read_targets([0.1, 0.2, 0.3] + ["n/a"] * 9, Fit())
