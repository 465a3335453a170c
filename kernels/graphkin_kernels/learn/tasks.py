"""Classification and regression: all that differs between predicting a class and a number."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, ClassVar

import numpy as np

from graphkin_kernels.arrays import Array, Floats, Ints
from graphkin_kernels.learn.settings import TaskName


@dataclass(frozen=True)
class Task(ABC):
    """One thing that a model predicts.

    A task's `values` are positions among its classes, or numbers. Predictors add up to `sums`,
    which have a row for each graph and a column for each output.
    """

    name: ClassVar[TaskName]

    key: str | None = None
    """The metadata key, or None for the graphs' own `target`."""
    classes: tuple[Any, ...] = ()
    """As they were sent; empty for regression."""

    @property
    def outputs(self) -> int:
        """Two classes need one score, as regression does; more need one each."""
        return len(self.classes) if len(self.classes) > 2 else 1

    @abstractmethod
    def strata(self, values: Array) -> Ints:
        """What folds share out evenly, and of which every fit needs an example."""

    @abstractmethod
    def scale(self, values: Array) -> tuple[float, float]:
        """The centre and the unit by which `encode` standardises these values."""

    @abstractmethod
    def encode(self, values: Array) -> Floats:
        """What predictors learn: a row for each graph and a column for each output."""

    @abstractmethod
    def losses(self, sums: Floats, encoded: Floats) -> tuple[Floats, Floats]:
        """Each graph's loss, and its slope in each output. Here graphs run along the last axis."""

    @abstractmethod
    def predictions(self, sums: Floats) -> Floats:
        """A row of class probabilities, or a number, for each graph."""

    @abstractmethod
    def answers(self, predictions: Floats) -> Any:
        """The predictions as callers of the library get them."""


class Classification(Task):
    name = "classification"

    def strata(self, values: Array) -> Ints:
        return values

    def scale(self, values: Array) -> tuple[float, float]:
        return 0.0, 1.0

    def encode(self, values: Array) -> Floats:
        """±1, for one class against the rest."""
        return np.where(values[:, None] == np.arange(len(self.classes))[-self.outputs :], 1.0, -1.0)

    def losses(self, sums: Floats, encoded: Floats) -> tuple[Floats, Floats]:
        is_binary, is_true = self.outputs == 1, encoded > 0
        top = np.maximum(sums[0], 0) if is_binary else sums.max(axis=0)
        powers = np.exp(sums - top)
        total = powers.sum(axis=0) + (np.exp(-top) if is_binary else 0)
        return np.log(total) + top - (sums * is_true).sum(axis=0), powers / total - is_true

    def predictions(self, sums: Floats) -> Floats:
        return probabilities_of(sums)

    def answers(self, predictions: Floats) -> tuple[list[Any], Floats]:
        return [self.classes[at] for at in predictions.argmax(axis=1).tolist()], predictions


class Regression(Task):
    name = "regression"

    def strata(self, values: Array) -> Ints:
        return np.zeros(len(values), np.int64)

    def scale(self, values: Array) -> tuple[float, float]:
        return float(values.mean()), float(values.std()) or 1.0

    def encode(self, values: Array) -> Floats:
        mean, spread = self.scale(values)
        return np.asarray((values[:, None] - mean) / spread)

    def losses(self, sums: Floats, encoded: Floats) -> tuple[Floats, Floats]:
        return (sums - encoded)[0] ** 2 / 2, sums - encoded

    def predictions(self, sums: Floats) -> Floats:
        return sums[:, 0]

    def answers(self, predictions: Floats) -> Floats:
        return predictions


TASKS: dict[TaskName, type[Task]] = {"classification": Classification, "regression": Regression}


def probabilities_of(sums: Floats) -> Floats:
    if sums.shape[1] == 1:
        sums = sums * [-0.5, 0.5]
    powers = np.exp(sums - sums.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def output_slices(tasks: Sequence[Task]) -> list[slice]:
    """Each task's columns, where the outputs of all of them lie side by side."""
    ends = accumulate((task.outputs for task in tasks), initial=0)
    return [slice(start, stop) for start, stop in pairwise(ends)]


def joint_name(tasks: Sequence[Task]) -> str | None:
    """The name that the tasks share, or "mixed"; None if there are none."""
    names = {task.name for task in tasks}
    return "mixed" if len(names) > 1 else next(iter(names), None)
