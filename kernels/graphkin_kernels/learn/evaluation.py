"""The entry points: checking a fit, fitting a model, and scoring a fit on unseen graphs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from graphkin_kernels.arrays import Ints
from graphkin_kernels.errors import InvalidGraph, InvalidParameter
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.learn.effects import refuse_unused
from graphkin_kernels.learn.groups import (
    by_scaffold,
    check_groups,
    named_groups,
    scaffold_groups,
    twin_classes,
)
from graphkin_kernels.learn.model import Model, vocabulary_for
from graphkin_kernels.learn.scheduling import Progress, run_all
from graphkin_kernels.learn.selection.choice import train
from graphkin_kernels.learn.selection.planning import check_methods, working_memory
from graphkin_kernels.learn.settings import INNER_FOLDS, OUTER_FOLDS, Evaluation, Fit
from graphkin_kernels.learn.splits import Fold, divided_groups, outer_folds
from graphkin_kernels.learn.support import Support
from graphkin_kernels.learn.target_reading import Metadata, read_targets
from graphkin_kernels.learn.targets import Scores, TargetTable, mean_scores
from graphkin_kernels.learn.tasks import joint_name
from graphkin_kernels.learn.training import Training, Workspace
from graphkin_kernels.methods.registry import make_method
from graphkin_kernels.runtime.budget import Account
from graphkin_kernels.runtime.warnings import collect_warnings, warn


class _Labelled(NamedTuple):
    """The graphs that have a target, and what a fit reads of them."""

    rows: Ints
    table: TargetTable
    folds: list[Fold]
    """Of an evaluation."""
    warnings: list[str]

    def among(self, batch: GraphBatch) -> GraphBatch:
        return batch if len(self.rows) == len(batch) else batch.take(self.rows)


def _ignore_progress(fraction: float) -> None:
    pass


def check_fit(batch: GraphBatch, fit: Fit, *, metadata: Metadata | None = None) -> None:
    """Raise the error `fit_model` or `evaluate` would for these arguments, without fitting."""
    _read(batch.ids, batch.targets, fit, metadata, batch)


def check_targets(
    ids: list[Any], sent: list[Any], fit: Fit, *, metadata: Metadata | None = None
) -> None:
    """`check_fit` but for scaffolds, given the graphs' `ids` and the targets `sent` with them."""
    _read(ids, sent, fit, metadata, None)


def _read(
    ids: list[Any], sent: list[Any], fit: Fit, metadata: Metadata | None, batch: GraphBatch | None
) -> _Labelled | None:
    """None for a fit without a predictor."""
    refuse_unused(fit)
    if not ids:
        raise InvalidGraph("graphs", "there is nothing to fit on", "give at least one graph")
    if metadata is not None and len(metadata) != len(ids):
        problem = f"it has {len(metadata)} entries for {len(ids)} graphs"
        raise InvalidParameter("metadata", problem, "give a dict, or None, for each graph")
    if fit.predictor == "none":
        return None
    table, rows, warnings = read_targets(sent, fit, metadata)
    check_methods(len(rows), fit)
    if by_scaffold(fit, metadata):
        table = replace(table, groups=None if batch is None else scaffold_groups(batch)[rows])
    elif fit.group_by is not None:
        groups, doubts = named_groups(fit.group_by, metadata, rows)
        table, warnings = replace(table, groups=groups), warnings + doubts
    if table.groups is not None:
        warnings += check_groups(table, fit)
    folds = outer_folds(ids, rows, table, fit) if isinstance(fit, Evaluation) else []
    return _Labelled(rows, table, folds, warnings)


def fit_model(
    batch: GraphBatch,
    fit: Fit,
    progress: Progress = _ignore_progress,
    *,
    metadata: Metadata | None = None,
) -> Model:
    """Fit a model and return it. Its `report` says what was chosen and how well it validated.

    `batch` holds the training graphs; those without a target are left out. `fit` holds the
    settings, and `Fit()` chooses them all. `progress` is called with the fraction done, 0 to 1.
    `metadata` has a dict for each graph, from which `targets` and `group_by` are read.
    """
    if isinstance(fit, Evaluation):
        for name in sorted(fit.model_fields_set - Fit.model_fields.keys()):
            raise InvalidParameter(name, "it has no effect on a fit", "use evaluate, or give a Fit")
    labelled = _read(batch.ids, batch.targets, fit, metadata, batch)
    if labelled is None:
        with Account(work="this fit", cure="use a cheaper method, or fewer graphs"):
            model = _without_predictor(batch, fit)
        progress(1.0)
    else:
        workspace = Workspace(labelled.among(batch))
        training = _training(workspace, labelled.table, 0, fit.inner_folds, fit.seed)
        model = train(training, fit, labelled.warnings, progress)
    warn(*model.report["warnings"])
    return model


def _without_predictor(batch: GraphBatch, fit: Fit) -> Model:
    method = (fit.methods() or [make_method()])[0].fit(batch)
    report = {"task": None, "graphs": len(batch), "warnings": method.warnings(batch)}
    vocabulary = vocabulary_for([method] if method.state else [], batch)
    support = Support.gather((), batch, lambda _, rows: batch.take(rows))
    return Model(method, (), report, batch.carried, batch.widths, vocabulary, support)


def evaluate(
    batch: GraphBatch,
    evaluation: Evaluation,
    progress: Progress = _ignore_progress,
    *,
    metadata: Metadata | None = None,
) -> dict[str, Any]:
    """Cross-validate a fit: repeat it inside each training fold, and score it on the rest.

    `evaluation` is a `Fit` with folds or splits, and the rest is as for `fit_model`.
    Returns a dict of JSON values. `scores` has the `mean`, `std` and `folds` of each scoring,
    `folds` has each fold's scores and choices, and `twins` counts the test graphs that had an
    identical graph to learn from. The rest is `task`, `graphs`, `scoring` and `warnings`. With
    `targets`, scores are the mean over the keys, and `targets` has each key's.
    """
    labelled = _read(batch.ids, batch.targets, evaluation, metadata, batch)
    assert labelled is not None
    batch, (_, table, folds, warnings) = labelled.among(batch), labelled
    twins = _twins(batch, folds)
    work = partial(run_fold, Workspace(batch), table, evaluation)
    if len(folds) == 1:
        results = [work(folds[0], progress)]
    else:
        # Twice, for the matrices that a fold keeps between its candidates.
        results = run_all(work, folds, progress, 2 * working_memory(len(table), evaluation))
    wanted = (evaluation.folds or OUTER_FOLDS) * evaluation.repeats
    if evaluation.splits is None and len(folds) < wanted:
        units = "graphs" if table.groups is None else "groups"
        warnings.append(f"there are {units} for only {len(folds) // evaluation.repeats} folds")
    warnings += divided_groups(folds, table)
    for at, result in enumerate(results):
        result["twins"] = twins and len(twins[at])
    warnings += [warning for result in results for warning in result.pop("warnings")]
    warnings = list(dict.fromkeys(warnings))
    warn(*warnings)
    by_target = zip(*(result.pop("targets") for result in results), strict=True)
    targets = {
        column.task.key: {
            "task": column.task.name,
            "graphs": int(column.known.sum()),
            "scoring": column.scoring,
            "scores": _summaries(scores),
        }
        for column, scores in zip(table.columns, by_target, strict=True)
    }
    return {
        "task": joint_name(table.tasks),
        "graphs": len(table),
        "scoring": table.scoring,
        "scores": _summaries([result["scores"] for result in results]),
        **({"targets": targets} if evaluation.targets else {}),
        "twins": twins and len(np.unique(np.concatenate(twins))),
        "folds": results,
        "warnings": warnings,
    }


def run_fold(
    whole: Workspace,
    table: TargetTable,
    fit: Fit,
    fold: Fold,
    progress: Progress = _ignore_progress,
) -> dict[str, Any]:
    """Fit on one fold, and score its test graphs as a served model would."""
    seen = fold.seen
    training = _training(
        whole.subset(seen), table.take(seen), len(fold.validation), fit.inner_folds, fold.seed
    )
    model = train(training, fit, [], progress, served=False)
    with collect_warnings():  # these would speak of a fold's graphs as if the caller had sent them
        predictions = model.predictions(whole.batch.take(fold.test))
    columns = table.take(fold.test).columns
    scores = [column.scores(own) for column, own in zip(columns, predictions, strict=True)]
    return {
        "seed": fold.seed,
        "train": len(fold.train),
        "test": len(fold.test),
        "scores": mean_scores(scores),
        "targets": scores,
        "validation_score": model.report["score"],
        **{key: model.report[key] for key in ("choice", "kernel_weights", "warnings")},
    }


def _twins(batch: GraphBatch, folds: list[Fold]) -> list[Ints] | None:
    """For each fold, the test graphs that are identical to one which its fit sees."""
    if (classes := twin_classes(batch)) is None:
        return None
    return [fold.test[np.isin(classes[fold.test], classes[fold.seen])] for fold in folds]


def _training(
    workspace: Workspace, table: TargetTable, validating: int, folds: int | None, seed: int
) -> Training:
    """The last `validating` graphs are a given validation set; without one, folds serve."""
    rows, validation = np.split(np.arange(len(table)), [len(table) - validating])
    inner = [(rows, validation)] if validating else table.folds(folds or INNER_FOLDS, seed)
    return Training(workspace, table, rows, inner or [(rows, rows)], seed)


def _summaries(folds: Sequence[Scores]) -> dict[str, Any]:
    return {scoring: _summary([scores[scoring] for scores in folds]) for scoring in folds[0]}


def _summary(scores: list[float | None]) -> dict[str, Any]:
    defined = [score for score in scores if score is not None]
    mean, spread = (float(np.mean(defined)), float(np.std(defined))) if defined else (None, None)
    return {"mean": mean, "std": spread, "folds": scores}
