"""What a fit tries: candidates, each of which yields a trial per setting of its predictor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from graphkin_kernels.arrays import Floats
from graphkin_kernels.learn.predictors.base import Predictor
from graphkin_kernels.learn.settings import PredictorName, Tuning
from graphkin_kernels.methods.base import Method


@dataclass(frozen=True)
class Candidate:
    methods: tuple[Method, ...]
    """Not yet fitted. Several are combined into one kernel."""
    predictor: PredictorName
    tuning: Tuning
    gamma: float = 0.0
    """The outer Gaussian's, relative to the median distance; 0 for none."""
    easymkl: bool = False
    nystroem: bool = False
    greedy: bool = False
    """Whether to stop at the first setting that does worse, judging by loss."""
    sampled: bool = False
    """Whether a forest's trees each learn from a sample that spares the rare classes."""
    by_folds: bool = False
    """Whether kernel_ridge leaves out the inner folds, rather than one graph at a time."""

    def describe(self) -> dict[str, Any]:
        return {
            "methods": [method.parameters for method in self.methods],
            "predictor": self.predictor,
            "outer": "rbf" if self.gamma else "linear",
        }


class Trial(NamedTuple):
    settings: dict[str, Any]
    scores: Floats
    """For the held-out rows, each from a predictor that did not learn from it."""
    finish: Callable[[], Predictor]
    """Trains on all the rows with these settings."""
    joint: bool = False
    """Whether that predictor has the outputs of all the targets, and is shared by their trials."""
