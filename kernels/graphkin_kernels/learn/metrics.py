"""The scorings, each for many weightings of the same graphs at once.

`weights` has a row for each weighting, such as a bootstrap sample, and a score comes back for each
row: NaN where it is not defined. scikit-learn's functions take one weighting, and milliseconds.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Floats
from graphkin_kernels.learn.settings import Scoring


def weighted_scores(
    scoring: Scoring, values: Array, predictions: Floats, weights: Floats, positive: int = 1
) -> Floats:
    """Score class probabilities or predicted numbers against the true `values`.

    Of two classes, `positive` is the one to be found. More are each ranked against the rest.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        if scoring in OF_RANKINGS:
            count = predictions.shape[1]
            rank = partial(_ranking_score, OF_RANKINGS[scoring], weights)
            wanted = [positive] if count == 2 else range(count)
            return mean_of_defined([rank(values == at, predictions[:, at]) for at in wanted])
        return _OF_ANSWERS[scoring](values, predictions, weights)


def mean_of_defined(rows: list[Floats]) -> Floats:
    """`np.nanmean` over the rows, without its warning where all are NaN."""
    defined = (~np.isnan(rows)).sum(axis=0)
    return np.asarray(np.nansum(rows, axis=0) / np.where(defined, defined, np.nan))


def _mean(numbers: Array, weights: Floats) -> Floats:
    return np.asarray(weights @ numbers / weights.sum(axis=1))


def _accuracy(values: Array, predictions: Floats, weights: Floats) -> Floats:
    return _mean(predictions.argmax(axis=1) == values, weights)


def _balanced_accuracy(values: Array, predictions: Floats, weights: Floats) -> Floats:
    right, classes = predictions.argmax(axis=1) == values, range(predictions.shape[1])
    return mean_of_defined([_mean(right[values == at], weights[:, values == at]) for at in classes])


def _rmse(values: Array, predictions: Floats, weights: Floats) -> Floats:
    return np.sqrt(_mean((values - predictions) ** 2, weights))


def _r2(values: Array, predictions: Floats, weights: Floats) -> Floats:
    deviations = values - _mean(values, weights)[:, None]
    total = (weights * deviations**2).sum(axis=1)
    varies = [np.ptp(values[row > 0]) > 0 if row.any() else False for row in weights]
    return np.where(varies, 1 - weights @ (values - predictions) ** 2 / total, np.nan)


def _ranking_score(
    area: Callable[[Floats, Floats], Floats], weights: Floats, is_positive: Flags, scores: Floats
) -> Floats:
    """`area` gets the weight of the positives and of the negatives at each score, falling."""
    order = np.argsort(-scores)
    starts = np.flatnonzero(np.diff(scores[order], prepend=np.inf))
    ranked, is_positive = weights[:, order], is_positive[order]
    positives = np.add.reduceat(ranked * is_positive, starts, axis=1)
    negatives = np.add.reduceat(ranked * ~is_positive, starts, axis=1)
    return np.where(negatives.any(axis=1), area(positives, negatives), np.nan)


def _roc_auc(positives: Floats, negatives: Floats) -> Floats:
    pairs_in_order = (negatives * (positives.cumsum(axis=1) - positives / 2)).sum(axis=1)
    return np.asarray(pairs_in_order / (positives.sum(axis=1) * negatives.sum(axis=1)))


def _average_precision(positives: Floats, negatives: Floats) -> Floats:
    precisions = positives.cumsum(axis=1) / (positives + negatives).cumsum(axis=1)
    return np.asarray(np.nansum(positives * precisions, axis=1) / positives.sum(axis=1))


OF_RANKINGS = {"roc_auc": _roc_auc, "average_precision": _average_precision}
_OF_ANSWERS = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "rmse": _rmse,
    "r2": _r2,
}
