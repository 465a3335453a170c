"""Targets as numbers, the folds they are dealt into, and the scores of predictions."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from graphkin_kernels.arrays import Array, Floats, Ints
from graphkin_kernels.errors import InvalidGraph, InvalidParameter, brief
from graphkin_kernels.graphs.labels import canonical
from graphkin_kernels.learn.settings import SCORINGS, Fit, Scoring, Task
from graphkin_kernels.runtime.lazy import lazy

_FEW_CLASSES = 20
_LARGEST_TARGET = 1e100


@dataclass(frozen=True, eq=False)
class Targets:
    task: Task
    scoring: Scoring
    classes: tuple[Any, ...]
    """As they were sent; empty for regression."""
    values: Array
    """For each graph, the position of its class, or the number to predict."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints) -> Self:
        return replace(self, values=self.values[rows])

    @property
    def outputs(self) -> int:
        return outputs_for(len(self.classes))

    @lazy
    def scale(self) -> tuple[float, float]:
        """For regression, the mean and spread that `goals` are measured in."""
        return float(self.values.mean()), float(self.values.std()) or 1.0

    @lazy
    def goals(self) -> Floats:
        """A column per output: ±1 for one class against the rest, or the standardised target."""
        if self.task == "regression":
            return np.asarray((self.values[:, None] - self.scale[0]) / self.scale[1])
        columns = np.arange(len(self.classes))[-self.outputs :]
        return np.where(self.values[:, None] == columns, 1.0, -1.0)

    def weights(self, *, balanced: bool) -> Floats:
        """Each graph's weight, with mean 1. Balanced, all classes weigh the same."""
        if not balanced:
            return np.ones(len(self))
        weights = 1 / np.bincount(self.values)[self.values]
        return np.asarray(weights / weights.mean())

    @property
    def balanced(self) -> bool:
        return self.scoring in ("balanced_accuracy", "roc_auc")

    def folds(self, count: int, seed: int) -> list[tuple[Ints, Ints]]:
        """Stratified (kept, held out) rows. A class's only graph is never held out."""
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(self))
        if self.task == "classification":
            order = order[np.bincount(self.values)[self.values[order]] > 1]
            order = order[np.argsort(self.values[order], kind="stable")]
        elif len(order) < 2:
            return []
        fold_of = np.full(len(self), -1)
        fold_of[order] = np.arange(len(order)) % count
        return [
            (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
            for fold in range(min(count, len(order)))
        ]

    def score(self, predictions: Floats, scoring: Scoring) -> float | None:
        """Of class probabilities or predicted values; None where these targets do not define it."""
        if self.task == "regression":
            error, variance = np.mean((predictions - self.values) ** 2), self.values.var()
            if scoring == "rmse":
                return float(np.sqrt(error))
            return float(1 - error / variance) if variance > 0 else None
        if scoring != "roc_auc":
            weights = self.weights(balanced=scoring == "balanced_accuracy")
            return float(np.average(predictions.argmax(axis=1) == self.values, weights=weights))
        present = np.unique(self.values)
        if len(present) < 2:
            return None
        return float(np.mean([_area(predictions[:, c], self.values == c) for c in present]))

    def scores(self, predictions: Floats) -> dict[str, float | None]:
        return {scoring: self.score(predictions, scoring) for scoring in SCORINGS[self.task]}


def outputs_for(classes: int) -> int:
    """Two classes need one score, as regression does; more need one each."""
    return classes if classes > 2 else 1


def _area(scores: Floats, positive: Array) -> float:
    """The chance that a positive outscores a negative, ties counting half."""
    negatives = np.sort(scores[~positive])
    below, up_to = (np.searchsorted(negatives, scores[positive], s) for s in ("left", "right"))
    return float((below + up_to).mean() / (2 * len(negatives)))


def read_targets(sent: list[Any], fit: Fit) -> tuple[Targets, Ints, list[str]]:
    """The targets of the graphs that have one, those graphs' rows, and warnings."""
    rows = np.flatnonzero([target is not None for target in sent])
    if len(rows) < 2:
        problem = f"{len(rows)} of the {len(sent)} graphs have a target, too few to learn from"
        cure = 'give the graphs a `target`, or set "predictor": "none" to embed and search only'
        raise InvalidGraph("target", problem, cure)
    warnings = []
    if len(rows) < len(sent):
        warnings.append(f"{len(sent) - len(rows)} graphs have no target and were left out")
    given = [sent[row] for row in rows.tolist()]
    given = [target.tolist() if hasattr(target, "tolist") else target for target in given]
    task = _task_of(given, fit)
    scoring = fit.scoring or SCORINGS[task][0]
    if task == "regression":
        if fit.predictor == "komd" or fit.combine == "easymkl":
            field = "predictor" if fit.predictor == "komd" else "combine"
            problem = "komd and easymkl separate classes, and this is regression"
            raise InvalidParameter(field, problem, "use svm, with `combine` as mean or stack")
        return Targets(task, scoring, (), _numbers(given, rows)), rows, warnings
    classes, values = _classes(given)
    lone = [brief(classes[at]) for at in np.flatnonzero(np.bincount(values) == 1)]
    if len(classes) > _FEW_CLASSES and len(lone) > len(classes) / 2:
        problem = f"{len(lone)} of the {len(classes)} classes have a single graph"
        cure = "check that the targets are classes, or send numbers and ask for regression"
        raise InvalidGraph("target", problem, cure)
    if lone:
        names = ", ".join(lone[:5]) + (", ..." if len(lone) > 5 else "")
        warnings.append(f"a class with one graph is trained on but never scored: {names}")
    return Targets(task, scoring, classes, values), rows, warnings


def _is_number(target: Any) -> bool:
    return isinstance(target, int | float) and not isinstance(target, bool)


def _task_of(given: list[Any], fit: Fit) -> Task:
    if fit.task != "auto":
        return fit.task
    for target in given:
        if isinstance(target, list | tuple | dict):
            problem = f"the target {brief(target)} could be one class, or several things to predict"
            cure = (
                'give each graph one value, or set "task": "classification" '
                "to make each distinct list a class"
            )
            raise InvalidParameter("task", problem, cure)
    if fit.scoring is not None:
        return "regression" if fit.scoring in SCORINGS["regression"] else "classification"
    # A stray "n/a" among measurements should be refused by name, not make each number a class.
    counts = Counter(target for target in given if _is_number(target))
    if len(counts) <= 2:
        return "classification"
    many, mostly_lone = len(counts) > _FEW_CLASSES, 2 * [*counts.values()].count(1) > len(counts)
    if any(number % 1 for number in counts) or (many and mostly_lone):
        return "regression"
    if many or mostly_lone:
        problem = (
            f"the targets are {len(counts)} distinct whole numbers among {len(given)} graphs, "
            "which could be classes or measurements"
        )
        raise InvalidParameter("task", problem, 'set "task" to "classification" or "regression"')
    return "classification"


def _numbers(given: list[Any], rows: Ints) -> Floats:
    for row, target in zip(rows.tolist(), given, strict=True):
        if not _is_number(target) or not abs(target) <= _LARGEST_TARGET:
            problem = f"regression needs a number up to {_LARGEST_TARGET:g}, not {brief(target)}"
            cure = 'send a number or null, or set "task": "classification"'
            raise InvalidGraph(f"graphs[{row}].target", problem, cure)
    if len(set(given)) == 1:
        problem = f"every graph has the target {brief(given[0])}"
        raise InvalidGraph("target", problem, "add graphs with other values")
    return np.array(given, np.float64)


def _classes(given: list[Any]) -> tuple[tuple[Any, ...], Ints]:
    keys = [canonical(target) for target in given]
    first_sent = dict(zip(reversed(keys), reversed(given), strict=True))
    if len(first_sent) == 1:
        problem = f"every graph has the one class {brief(given[0])}"
        raise InvalidGraph("target", problem, "add graphs of another class")
    # Shorter first, so that whole numbers come in their own order.
    ordered = sorted(first_sent, key=lambda key: (len(key) if key.isdigit() else 0, key))
    position = {key: at for at, key in enumerate(ordered)}
    return tuple(first_sent[key] for key in ordered), np.array([position[key] for key in keys])
