"""Linear models, on a method's own embedding or on Nystroem features of any kernel."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.learn.outer_kernel import kernel_of, matrix_of, median_gamma
from graphkin_kernels.learn.predictors.base import KernelMachine, Linear, Predictor
from graphkin_kernels.learn.predictors.candidates import Candidate, Trial
from graphkin_kernels.learn.predictors.features import as_table, choose_features, linearised
from graphkin_kernels.learn.training import Training
from graphkin_kernels.representations import DenseVectors
from graphkin_kernels.runtime.budget import checkpoint

LANDMARKS = 1500
_MOST_FEATURES = 2**20
_MOST_ITERATIONS = 200
_ROWS_PER_CHUNK = 8192

Finish = Callable[[Floats, Floats], Predictor]
"""Makes the predictor from the coefficients of a table's columns, and the bias."""


def linear_trials(training: Training, candidate: Candidate) -> list[Iterator[Trial]]:
    """Logistic or ridge regression, each fold starting from its solution for the last C."""
    table, make_predictor = (_nystroem if candidate.nystroem else _embedding)(training, candidate)
    return [_trials(own, candidate, table, make_predictor) for own in training.per_target()]


def _trials(
    training: Training, candidate: Candidate, table: Any, make_predictor: Finish
) -> Iterator[Trial]:
    solvers = [_solver(training, table, rows) for rows, _ in training.folds]

    def finish(cost: float) -> Predictor:
        return make_predictor(*_solver(training, table, training.rows)(cost))

    for cost in sorted(candidate.tuning.C):
        scores = []
        for solve, (_, held) in zip(solvers, training.folds, strict=True):
            coefficients, bias = solve(cost)
            scores.append(table[held] @ coefficients + bias)
        yield Trial({"C": cost}, np.vstack(scores), partial(finish, cost))


def _solver(training: Training, table: Any, rows: Ints) -> Callable[[float], tuple[Floats, Floats]]:
    from sklearn.linear_model import LogisticRegression, Ridge

    targets = training.targets
    weights = targets.take(rows).weights(balanced=targets.balanced)
    logistic = LogisticRegression(solver="lbfgs", warm_start=True, max_iter=_MOST_ITERATIONS)

    def solve(cost: float) -> tuple[Floats, Floats]:
        checkpoint()
        if targets.task.name == "regression":
            model = Ridge(alpha=1 / cost, solver="lsqr").fit(table[rows], targets.encoded[rows, 0])
        else:
            # The same as setting C, which scikit-learn's releases name in different ways.
            model = logistic.fit(table[rows], targets.values[rows], cost * weights)
        coefficients = np.array(np.atleast_2d(model.coef_).T, np.float64, order="C")
        return coefficients, np.array(model.intercept_, np.float64, ndmin=1)

    return solve


def _embedding(training: Training, candidate: Candidate) -> tuple[Any, Finish]:
    method = training.fitted(candidate.methods[0])
    embeddings = linearised(method, training.workspace.represent(method))
    features = choose_features(embeddings, training.rows, _MOST_FEATURES)
    centre, spread = np.zeros(len(features)), 1.0
    if isinstance(embeddings, DenseVectors):  # so that C means the same on any scale
        seen = embeddings.values[training.rows]
        centre, spread = seen.mean(axis=0), float(np.sqrt(seen.var(axis=0).sum())) or 1.0
        embeddings = DenseVectors((embeddings.values - centre) / spread)

    def finish(coefficients: Floats, bias: Floats) -> Predictor:
        coefficients = coefficients / spread
        return Linear((method,), features, bias - centre @ coefficients, coefficients)

    return as_table(embeddings, features), finish


def _nystroem(training: Training, candidate: Candidate) -> tuple[Any, Finish]:
    """Each graph's kernel values against random landmarks, whitened by the landmarks' own."""
    rng = np.random.default_rng(training.seed)
    landmarks = np.sort(rng.permutation(training.rows)[:LANDMARKS])
    methods = tuple(map(training.planned, candidate.methods))
    table = np.zeros((len(training.batch), len(landmarks)), np.float32)
    gammas = np.zeros(len(methods))
    for at, method in enumerate(methods):
        everyone = training.workspace.represent(method)
        support = everyone.take(landmarks)
        method.require(method.comparator.steps(everyone, support))
        if candidate.gamma:
            unit = median_gamma(method, matrix_of(method, support, None), np.arange(len(support)))
            gammas[at] = candidate.gamma * unit
        for start in range(0, len(table), _ROWS_PER_CHUNK):
            chunk = slice(start, start + _ROWS_PER_CHUNK)
            matrix = matrix_of(method, everyone.take(chunk), support)
            table[chunk] += kernel_of(method, matrix, gammas[at]) / len(methods)
    values, vectors = np.linalg.eigh(table[landmarks].astype(np.float64))
    kept = values > 1e-6 * values[-1]  # smaller ones are float32's rounding, or negative
    whitening = vectors[:, kept] / np.sqrt(values[kept])

    def finish(coefficients: Floats, bias: Floats) -> Predictor:
        weights = np.full((len(methods), len(bias)), 1 / len(methods))
        return KernelMachine(methods, gammas, landmarks, weights, whitening @ coefficients, bias)

    return table @ whitening.astype(np.float32), finish
