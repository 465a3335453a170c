"""Conformal intervals, from out-of-fold errors divided by how large each was expected to be.

The expected error is a log-linear function of a few signals, fitted to those same errors. An
interval is that expectation times the quantile of the ratios that gives the wanted coverage.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from graphkin_kernels.arrays import Floats
from graphkin_kernels.learn.predictors.base import ensure
from graphkin_kernels.methods.parameters import expect

COVERAGE = 0.9
_SIGNALS = 4
_WIDER_OUTSIDE = 1.5  # than the usual error, for a model that does little better than guessing
_LEAST_VARIANCE = 1e-4  # so that rounding does not pass for disagreement
_FARTHEST = 3.0  # standard deviations of a signal: the fit says nothing of what lies beyond
# Before any errors are seen, new graphs and disagreeing predictors are taken to be somewhat worse.
_PRIOR_SLOPES = np.array([0.1, 0.05, 0.0, 0.0, 0.0])
_PRIOR_GRAPHS, _PRIOR_SCALE = 60.0, 0.25
_STEEPEST = 2.0
_LEAST_SLOPES = (0.02, 0.0, -_STEEPEST, -_STEEPEST, -_STEEPEST)


def signals_of(
    novelty: Floats, log_sizes: Floats, sums: Floats, squares: Floats, weight: float
) -> Floats:
    """What foretells an error: novelty, the predictors' disagreement, size, and the prediction.

    `sums` and `squares` are weighted sums of the predictors' scores, whose weights total `weight`.
    """
    weight = weight or 1.0
    disagreement = np.sqrt(abs(squares / weight - (sums / weight) ** 2) + _LEAST_VARIANCE)
    return np.array([novelty, disagreement, log_sizes, sums]).T


@dataclass(frozen=True, eq=False)
class Calibration:
    signal_scales: Floats
    """Two rows: each signal's mean and spread."""
    slopes: Floats
    """Of the logarithm of the expected error, in each signal and in the square of the last."""
    ratios: Floats
    """Of each out-of-fold error to its expectation, rising."""
    errors: Floats
    """The errors themselves, rising."""
    blind_errors: Floats
    """Those of always guessing the mean, rising."""

    @classmethod
    def fit(cls, signals: Floats, predicted: Floats, truth: Floats) -> Self:
        errors = abs(predicted - truth)
        means, spreads = signals.mean(axis=0), signals.std(axis=0)
        scales = np.array([means, np.where(spreads > 1e-9 * abs(means), spreads, 1.0)])
        terms = _terms(signals, scales)
        slopes = _slopes(terms, errors / (errors.mean() or 1))
        ratios = np.sort(errors / np.exp(terms @ slopes))
        return cls(scales, slopes, ratios, np.sort(errors), np.sort(abs(truth - truth.mean())))

    def check(self) -> None:
        """Raise ValueError unless these loaded arrays are safe to use."""
        expect(vars(self), "signal_scales", np.float64, 2, _SIGNALS)
        expect(vars(self), "slopes", np.float64, _SIGNALS + 1)
        (count,) = expect(vars(self), "ratios", np.float64, None)
        for name in "errors", "blind_errors":
            expect(vars(self), name, np.float64, count)
        ensure((self.signal_scales[1] > 0).all(), "a spread is not positive")
        ensure((abs(self.slopes) <= _STEEPEST).all(), "a slope is out of range")
        ensure((np.diff([self.ratios, self.blind_errors], prepend=0) >= 0).all(), "errors fall")

    def can_promise(self, coverage: float) -> bool:
        """Whether there were enough errors: 9 for a coverage of 0.9, and 99 for 0.99."""
        return self._place(coverage) < len(self.ratios)

    def half_widths(self, signals: Floats, excess: Floats, coverage: float) -> Floats:
        """No promise holds outside the domain, so with `excess` they grow to a blind guess's."""
        place = self._place(coverage)
        widths = self.ratios[place] * np.exp(_terms(signals, self.signal_scales) @ self.slopes)
        blind = max(self.blind_errors[place], _WIDER_OUTSIDE * self.errors[place])
        shortfalls = np.maximum(blind - widths, 0)
        return np.asarray(widths + shortfalls * excess.clip(0, 1))

    def _place(self, coverage: float) -> int:
        return max(math.ceil(round((len(self.ratios) + 1) * coverage, 9)) - 1, 0)


def _terms(signals: Floats, scales: Floats) -> Floats:
    scores = ((signals - scales[0]) / scales[1]).clip(-_FARTHEST, _FARTHEST)
    return np.concatenate([scores, np.minimum(scores[:, -1:] ** 2, 4)], axis=1)


def _slopes(terms: Floats, errors: Floats) -> Floats:
    """The likeliest under Laplace errors, with a prior whose heavy tails yield to evidence."""
    from scipy.optimize import minimize

    def objective(point: Floats) -> tuple[float, Floats]:
        logs, moved = point[0] + terms @ point[1:], point[1:] - _PRIOR_SLOPES
        ratios = errors * np.exp(-logs)
        surprises = 1 + (moved / _PRIOR_SCALE) ** 2
        loss = (logs + ratios).sum() + _PRIOR_GRAPHS * _PRIOR_SCALE**2 * np.log(surprises).sum()
        pulls = 2 * _PRIOR_GRAPHS * moved / surprises
        slopes = np.append((1 - ratios).sum(), (1 - ratios) @ terms + pulls)
        return loss / len(errors), slopes / len(errors)

    start = np.append(0.0, _PRIOR_SLOPES)
    bounds = [(-20.0, 20.0), *((least, _STEEPEST) for least in _LEAST_SLOPES)]
    return np.asarray(minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x[1:])
