"""Calibration and stacking, which are one step: weights for out-of-fold scores.

Class probabilities are the softmax of a non-negative weighted sum of the predictors' scores plus
a bias. For one predictor and two classes that is Platt's scaling. Regression uses the sum itself.
"""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Floats
from graphkin_kernels.learn.targets import Targets

# Gaussian priors, in units of one graph's log-likelihood, on scores scaled to unit spread.
_TOTAL_PRIOR = 0.25  # the weights sum to about 1, which keeps separable data finite
_EQUAL_PRIOR = 30.0  # they are about equal, until there are enough graphs to tell
_BIAS_PRIOR = 0.5
_LEAST_SPREAD = 0.1  # margins are 1: scores that vary much less must not be magnified as noise
_LEAST_TOTAL = 1e-3  # even a useless predictor keeps its ranking


class Blend(NamedTuple):
    weights: Floats
    bias: Floats
    loss: float
    """The mean log loss, or half the mean squared error."""
    shares: Floats
    """Each predictor's share of the sum's standard deviation."""

    def predictions(self, scores: Floats, targets: Targets) -> Floats:
        sums: Floats = np.tensordot(self.weights, scores, 1) + self.bias
        return targets.task.predictions(sums)


def blend(scores: Floats, targets: Targets) -> Blend:
    """The best blend of `scores`, whose axes are predictors, graphs and outputs."""
    from scipy.optimize import minimize

    if not targets.known.all():
        scores, targets = scores[:, targets.known], targets.take(targets.known)
    count, graphs, outputs = scores.shape
    centres = scores.mean(axis=1, keepdims=True)
    spreads = np.sqrt(((scores - centres) ** 2).mean(axis=(1, 2)))
    spreads = np.maximum(spreads, _LEAST_SPREAD)
    # Graphs run along the last axis, over which NumPy reduces fastest.
    scaled = ((scores - centres) / spreads[:, None, None]).transpose(0, 2, 1).reshape(count, -1)
    encoded = np.ascontiguousarray(targets.encoded.T)
    importance = targets.weights(balanced=targets.scoring == "balanced_accuracy")

    def sums_at(point: Floats) -> Floats:
        return np.asarray((point[:count] @ scaled).reshape(outputs, graphs) + point[count:, None])

    def objective(point: Floats) -> tuple[float, Floats]:
        weights, bias = point[:count], point[count:]
        loss, slopes = targets.task.losses(sums_at(point), encoded)
        slopes *= importance
        total = max(weights.sum(), _LEAST_TOTAL)
        excess, uneven = total - 1, (weights - weights.mean()) / total
        penalty = _TOTAL_PRIOR * excess**2 + _EQUAL_PRIOR * uneven @ uneven
        penalty += _BIAS_PRIOR * bias @ bias
        by_weight = scaled @ slopes.ravel() + _TOTAL_PRIOR * excess
        by_weight += _EQUAL_PRIOR * (uneven - uneven @ uneven) / total
        by_bias = slopes.sum(axis=1) + _BIAS_PRIOR * bias
        return (loss @ importance + penalty / 2) / graphs, np.append(by_weight, by_bias) / graphs

    start = np.append(np.full(count, 1 / count), np.zeros(outputs))
    bounds = [(_LEAST_TOTAL if count == 1 else 0, None)] * count + [(None, None)] * outputs
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    weights = best[:count] / spreads
    bias = best[count:] - weights @ centres[:, 0]
    loss = float(targets.task.losses(sums_at(best), encoded)[0] @ importance / graphs)
    shares = best[:count] / best[:count].sum() if best[:count].any() else start[:count]
    mean, spread = targets.scale
    return Blend(weights * spread, bias * spread + mean, loss, shares)
