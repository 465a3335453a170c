"""The entry points: checking a fit, fitting a model, and scoring a fit on unseen graphs."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from graphkin_kernels.arrays import Ints
from graphkin_kernels.errors import InvalidGraph, InvalidParameter, brief
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.labels import canonical
from graphkin_kernels.learn.effects import refuse_unused
from graphkin_kernels.learn.model import Model, vocabulary_for
from graphkin_kernels.learn.scheduling import Progress, run_all
from graphkin_kernels.learn.selection.choice import train
from graphkin_kernels.learn.selection.planning import check_methods, working_memory
from graphkin_kernels.learn.settings import (
    INNER_FOLDS,
    OUTER_FOLDS,
    SCORINGS,
    Evaluation,
    Fit,
    Split,
)
from graphkin_kernels.learn.support import Support
from graphkin_kernels.learn.targets import read_targets
from graphkin_kernels.learn.tasks import Targets
from graphkin_kernels.learn.training import Training, Workspace
from graphkin_kernels.methods.registry import make_method
from graphkin_kernels.runtime.budget import Account
from graphkin_kernels.runtime.warnings import collect_warnings, warn

_NO_ROWS = np.zeros(0, np.int64)


class Fold(NamedTuple):
    """Rows among the graphs that have a target."""

    train: Ints
    validation: Ints
    test: Ints
    seed: int


def _ignore_progress(fraction: float) -> None:
    pass


def check_fit(batch: GraphBatch, fit: Fit) -> None:
    """Raise the error `fit_model` or `evaluate` would for these arguments, without fitting."""
    check_targets(batch.ids, batch.targets, fit)


def check_targets(ids: list[Any], sent: list[Any], fit: Fit) -> None:
    """`check_fit`, given only the graphs' `ids` and the targets they were `sent` with."""
    refuse_unused(fit)
    if not ids:
        raise InvalidGraph("graphs", "there is nothing to fit on", "give at least one graph")
    if fit.predictor != "none":
        targets, rows, _ = read_targets(sent, fit)
        check_methods(len(rows), fit)
        if isinstance(fit, Evaluation):
            _outer_folds(ids, rows, targets, fit)


def fit_model(batch: GraphBatch, fit: Fit, progress: Progress = _ignore_progress) -> Model:
    """Fit a model and return it. Its `report` says what was chosen and how well it validated.

    `batch` holds the training graphs; those without a target are left out. `fit` holds the
    settings, and `Fit()` chooses them all. `progress` is called with the fraction done, 0 to 1.
    """
    if isinstance(fit, Evaluation):
        for name in sorted(fit.model_fields_set - Fit.model_fields.keys()):
            raise InvalidParameter(name, "it has no effect on a fit", "use evaluate, or give a Fit")
    check_fit(batch, fit)
    if fit.predictor == "none":
        with Account(work="this fit", cure="use a cheaper method, or fewer graphs"):
            model = _without_predictor(batch, fit)
        progress(1.0)
    else:
        batch, targets, _, warnings = _labelled(batch, fit)
        training = _training(Workspace(batch), targets, 0, fit.inner_folds, fit.seed)
        model = train(training, fit, warnings, progress)
    warn(*model.report["warnings"])
    return model


def _without_predictor(batch: GraphBatch, fit: Fit) -> Model:
    method = (fit.methods() or [make_method()])[0].fit(batch)
    report = {"task": None, "graphs": len(batch), "warnings": method.warnings(batch)}
    vocabulary = vocabulary_for([method] if method.state else [], batch)
    support = Support.gather((), batch, lambda _, rows: batch.take(rows))
    return Model(method, None, (), report, batch.carried, batch.widths, vocabulary, support)


def evaluate(
    batch: GraphBatch, evaluation: Evaluation, progress: Progress = _ignore_progress
) -> dict[str, Any]:
    """Cross-validate a fit: repeat it inside each training fold, and score it on the rest.

    `batch` and `progress` are as for `fit_model`; `evaluation` is a `Fit` with folds or splits.
    Returns a dict of JSON values. `scores` has the `mean`, `std` and `folds` of each scoring,
    `folds` has each fold's scores and choices, and the rest is `task`, `graphs`, `scoring` and
    `warnings`.
    """
    check_fit(batch, evaluation)
    labelled, targets, rows, warnings = _labelled(batch, evaluation)
    folds = _outer_folds(batch.ids, rows, targets, evaluation)
    work = partial(run_fold, Workspace(labelled), targets, evaluation)
    if len(folds) == 1:
        results = [work(folds[0], progress)]
    else:
        # Twice, for the matrices that a fold keeps between its candidates.
        results = run_all(work, folds, progress, 2 * working_memory(len(targets), evaluation))
    wanted = (evaluation.folds or OUTER_FOLDS) * evaluation.repeats
    if evaluation.splits is None and len(folds) < wanted:
        warnings.append(f"there are graphs for only {len(folds) // evaluation.repeats} folds")
    warnings += [warning for result in results for warning in result.pop("warnings")]
    warnings = list(dict.fromkeys(warnings))
    warn(*warnings)
    return {
        "task": targets.task,
        "graphs": len(targets),
        "scoring": targets.scoring,
        "scores": {
            scoring: _summary([result["scores"][scoring] for result in results])
            for scoring in SCORINGS[targets.task]
        },
        "folds": results,
        "warnings": warnings,
    }


def run_fold(
    whole: Workspace, targets: Targets, fit: Fit, fold: Fold, progress: Progress = _ignore_progress
) -> dict[str, Any]:
    """Fit on one fold, and score its test graphs as a served model would."""
    seen = np.concatenate([fold.train, fold.validation])
    training = _training(
        whole.subset(seen), targets.take(seen), len(fold.validation), fit.inner_folds, fold.seed
    )
    model = train(training, fit, [], progress)
    test = whole.batch.take(fold.test)
    with collect_warnings():  # these would speak of a fold's graphs as if the caller had sent them
        regresses = model.task == "regression"
        predictions = model.predict(test) if regresses else model.classify(test)[1]
    return {
        "seed": fold.seed,
        "train": len(fold.train),
        "test": len(fold.test),
        "scores": targets.take(fold.test).scores(predictions),
        "validation_score": model.report["score"],
        **{key: model.report[key] for key in ("choice", "kernel_weights", "warnings")},
    }


def _labelled(batch: GraphBatch, fit: Fit) -> tuple[GraphBatch, Targets, Ints, list[str]]:
    targets, rows, warnings = read_targets(batch.targets, fit)
    return batch if len(rows) == len(batch) else batch.take(rows), targets, rows, warnings


def _training(
    workspace: Workspace, targets: Targets, validating: int, folds: int | None, seed: int
) -> Training:
    """The last `validating` graphs are a given validation set; without one, folds serve."""
    rows, validation = np.split(np.arange(len(targets)), [len(targets) - validating])
    inner = [(rows, validation)] if validating else targets.folds(folds or INNER_FOLDS, seed)
    return Training(workspace, targets, rows, inner or [(rows, rows)], seed)


def _summary(scores: list[float | None]) -> dict[str, Any]:
    defined = [score for score in scores if score is not None]
    mean, spread = (float(np.mean(defined)), float(np.std(defined))) if defined else (None, None)
    return {"mean": mean, "std": spread, "folds": scores}


def _outer_folds(ids: list[Any], rows: Ints, targets: Targets, settings: Evaluation) -> list[Fold]:
    seeds = [(settings.seed + repeat) % 2**32 for repeat in range(settings.repeats)]
    if settings.splits is None:
        folds = [
            Fold(kept, _NO_ROWS, held, seed)
            for seed in seeds
            for kept, held in targets.folds(settings.folds or OUTER_FOLDS, seed)
        ]
        if not folds:
            problem = "every class has a single graph, so none can be held out"
            raise InvalidGraph("target", problem, "add graphs")
        return folds
    position = np.full(len(ids), -1)
    position[rows] = np.arange(len(rows))
    by_id: dict[str, list[int]] = {}
    for row, graph_id in enumerate(ids):
        key = canonical(row if graph_id is None else graph_id)
        by_id.setdefault(key, []).append(int(position[row]))
    given = []
    for at, split in enumerate(settings.splits):
        try:
            given.append(_read_split(split, by_id, targets))
        except InvalidParameter as error:
            raise error.under(f"splits[{at}]") from None
    return [
        Fold(train, validation, test, seed) for seed in seeds for train, validation, test in given
    ]


def _read_split(split: Split, by_id: dict[str, list[int]], targets: Targets) -> list[Ints]:
    """Graphs without a target, whose row is -1, are left out."""
    listed: dict[str, str] = {}
    sets = []
    for name in ("train", "validation", "test"):
        rows = []
        for at, graph_id in enumerate(getattr(split, name)):
            key = canonical(graph_id)
            found = by_id.get(key, [])
            if len(found) != 1:
                problem = f"{len(found) or 'no'} graphs have the id {brief(graph_id)}"
                raise InvalidParameter(f"{name}[{at}]", problem, "list ids that name one graph")
            if key in listed:
                problem = f"{brief(graph_id)} is already in {listed[key]}"
                raise InvalidParameter(f"{name}[{at}]", problem, "list each graph once")
            listed[key] = name
            rows += [row for row in found if row >= 0]
        if not rows and name != "validation":
            raise InvalidParameter(name, "none of these graphs has a target", "list some that do")
        sets.append(np.array(rows, np.int64))
    if absent := set(range(len(targets.classes))).difference(targets.values[sets[0]].tolist()):
        problem = f"no graph has the class {brief(targets.classes[min(absent)])}"
        raise InvalidParameter("train", problem, "add one, or leave that class out of the data")
    return sets
