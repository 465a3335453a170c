"""What a fit learns: the values of one target, and the table of all its targets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Floats, Ints
from graphkin_kernels.learn.folds import stratified_folds
from graphkin_kernels.learn.metrics import weighted_scores
from graphkin_kernels.learn.settings import SCORINGS, Scoring
from graphkin_kernels.learn.tasks import Task
from graphkin_kernels.runtime.lazy import lazy

Scores = dict[str, float | None]
"""By scoring; None where the graphs do not define it."""


@dataclass(frozen=True, eq=False)
class Targets:
    task: Task
    scoring: Scoring
    values: Array
    """For each graph, the position of its class, or the number to predict; 0 if it has none."""
    known: Flags
    """Which graphs have a value."""
    positive: int = 1
    """Of two classes, the one whose average precision counts."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints | Flags) -> Self:
        return replace(self, values=self.values[rows], known=self.known[rows])

    @property
    def outputs(self) -> int:
        return self.task.outputs

    @lazy
    def scale(self) -> tuple[float, float]:
        """The centre and the unit of `encoded`."""
        return self.task.scale(self.values[self.known])

    @lazy
    def encoded(self) -> Floats:
        """A column per output: ±1 for one class against the rest, or the standardised target.

        A graph without a value has zeros.
        """
        encoded = np.zeros((len(self), self.outputs))
        encoded[self.known] = self.task.encode(self.values[self.known])
        return encoded

    @property
    def strata(self) -> Ints:
        """Each graph's class; 0 for any number, and -1 for no value."""
        return np.where(self.known, self.task.strata(self.values), -1)

    def weights(self, *, balanced: bool) -> Floats:
        """For graphs that all have a value, weights with mean 1. Balanced, classes weigh alike."""
        if not balanced:
            return np.ones(len(self))
        weights = 1 / np.bincount(self.values)[self.values]
        return np.asarray(weights / weights.mean())

    @property
    def balanced(self) -> bool:
        return self.scoring in ("balanced_accuracy", "roc_auc")

    def weighted_scores(self, predictions: Floats, scoring: Scoring, weights: Floats) -> Floats:
        """A score, or NaN, for each row of `weights`. Graphs without a value do not count."""
        known = self.known
        if not known.any():
            return np.full(len(weights), np.nan)
        return weighted_scores(
            scoring, self.values[known], predictions[known], weights[:, known], self.positive
        )

    def score(self, predictions: Floats, scoring: Scoring) -> float | None:
        """Of class probabilities or predicted values; None where these targets do not define it."""
        (score,) = self.weighted_scores(predictions, scoring, np.ones((1, len(self))))
        return None if np.isnan(score) else float(score)

    def scores(self, predictions: Floats) -> Scores:
        return {scoring: self.score(predictions, scoring) for scoring in SCORINGS[self.task.name]}


@dataclass(frozen=True, eq=False)
class TargetTable:
    """All the targets of a fit, over the same graphs."""

    columns: tuple[Targets, ...]
    scoring: Scoring
    """The one that a report leads with."""
    groups: Ints | None = None
    """Under `group_by`, a number for each graph's group."""

    def __len__(self) -> int:
        return len(self.columns[0])

    def take(self, rows: Ints) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, columns=tuple(each.take(rows) for each in self.columns), groups=groups)

    @property
    def tasks(self) -> tuple[Task, ...]:
        return tuple(column.task for column in self.columns)

    @property
    def outputs(self) -> int:
        return sum(column.outputs for column in self.columns)

    def folds(self, count: int, seed: int) -> list[tuple[Ints, Ints]]:
        """(training, held-out) rows, for up to `count` folds."""
        return stratified_folds([each.strata for each in self.columns], self.groups, count, seed)


def mean_scores(of_targets: Sequence[Scores]) -> Scores:
    """For each scoring, the mean over the targets that define it."""
    names = dict.fromkeys(name for scores in of_targets for name in scores)
    return {name: mean_score(scores.get(name) for scores in of_targets) for name in names}


def mean_score(scores: Iterable[float | None]) -> float | None:
    defined = [score for score in scores if score is not None]
    return float(np.mean(defined)) if defined else None
