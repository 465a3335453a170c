"""Classification and regression: how their targets are encoded, split into folds and scored."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from graphkin_kernels.arrays import Array, Floats, Ints
from graphkin_kernels.learn.settings import SCORINGS, Scoring, Task
from graphkin_kernels.runtime.lazy import lazy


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
        """For regression, the mean and standard deviation by which `encoded` is standardised."""
        return float(self.values.mean()), float(self.values.std()) or 1.0

    @lazy
    def encoded(self) -> Floats:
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
        """Stratified (training, held-out) rows. A class's only graph is never held out.

        StratifiedKFold would refuse small sets, in which no class has `count` graphs, and warn
        of every rare class.
        """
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
        from sklearn import metrics

        values = self.values
        if scoring in ("r2", "roc_auc") and np.ptp(values) == 0:
            return None
        if scoring == "rmse":
            return float(metrics.root_mean_squared_error(values, predictions))
        if scoring == "r2":
            return float(metrics.r2_score(values, predictions))
        if scoring == "roc_auc":  # one against the rest, for the classes that these graphs have
            present = np.unique(values)
            return float(metrics.roc_auc_score(values[:, None] == present, predictions[:, present]))
        # By weights, since balanced_accuracy_score warns of a class that a fold lacks.
        weights = self.weights(balanced=scoring == "balanced_accuracy")
        return float(metrics.accuracy_score(values, predictions.argmax(1), sample_weight=weights))

    def scores(self, predictions: Floats) -> dict[str, float | None]:
        return {scoring: self.score(predictions, scoring) for scoring in SCORINGS[self.task]}


def outputs_for(classes: int) -> int:
    """Two classes need one score, as regression does; more need one each."""
    return classes if classes > 2 else 1
