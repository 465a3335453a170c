"""Predictors on Gram matrices: svm, komd and knn, over one kernel, a mean, or EasyMKL's sum."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.learn.outer_kernel import kernel_of, median_gamma
from graphkin_kernels.learn.predictors.base import KernelMachine, Neighbours, neighbours_vote
from graphkin_kernels.learn.predictors.candidates import Candidate, Trial
from graphkin_kernels.learn.predictors.smo import TOLERANCE, SMOSolver
from graphkin_kernels.learn.training import Training
from graphkin_kernels.runtime.budget import checkpoint

_EPSILON = 0.1  # regression errors within this many standard deviations cost nothing
_LEAST_RIDGE = 1e-6  # a hard margin has no solution where equal graphs differ in class
_ROUGH_TOLERANCE = 0.02  # enough to rank settings


class Solution(NamedTuple):
    coefficients: Floats
    bias: float
    scores: Floats


class Kernels:
    """A candidate's kernels. Their matrices are visited one at a time and never held together."""

    def __init__(self, training: Training, candidate: Candidate) -> None:
        self.training, self.candidate = training, candidate
        self.methods = tuple(map(training.planned, candidate.methods))
        self.gammas = np.zeros(len(self.methods))
        self.mean = self.summed(np.full(len(self.methods), 1 / len(self.methods)))

    def __iter__(self) -> Iterator[Floats]:
        for at, method in enumerate(self.methods):
            checkpoint()
            matrix = self.training.workspace.matrix(method)
            if self.candidate.gamma and not self.gammas[at]:
                unit = median_gamma(method, matrix, self.training.rows)
                self.gammas[at] = self.candidate.gamma * unit
            yield kernel_of(method, matrix, float(self.gammas[at])).astype(np.float32, copy=False)

    def summed(self, weights: Floats) -> Floats:
        if len(self.methods) == 1:
            return next(iter(self))
        total = np.zeros((len(self.training.batch),) * 2, np.float32)
        for weight, kernel in zip(weights.tolist(), self, strict=True):
            for row in range(0, len(total), 64):  # strips stay in the cache between the two steps
                total[row : row + 64] += weight * kernel[row : row + 64]
        return total

    def easymkl(self, encoded_targets: Floats, row_sets: list[Ints]) -> Floats:
        """Weights learnt from each set of rows; the axes are sets, outputs and kernels.

        KOMD on the sum of the kernels finds the nearest points of the two classes' hulls, and each
        kernel's weight is their squared distance under it (Aiolli and Donini 2015).
        """
        ridge, count = self.candidate.tuning.mkl_ridge, len(self.methods)
        # The sum is `count` times the mean, which leaves the ridge that much smaller beside it.
        ridge /= ridge + count * (1 - ridge)
        directions = np.array(
            [
                komd(SMOSolver(self.mean, column, rows), ridge).coefficients
                for rows in row_sets
                for column in encoded_targets.T
            ],
            np.float32,
        )
        margins = np.array([((directions @ kernel) * directions).sum(axis=1) for kernel in self])
        margins = np.maximum(margins.T.astype(np.float64), 0)
        margins[margins.sum(axis=1) == 0] = 1
        weights = margins / margins.sum(axis=1, keepdims=True)
        return np.asarray(weights.reshape(len(row_sets), encoded_targets.shape[1], count))


def komd(solver: SMOSolver, ridge: float) -> Solution:
    """A multiple of the b that minimises (1 - ridge)·bᵀKb + ridge·|b|², summing to ±1 by class.

    That is an SVM with squared slacks, whose scale is kept so that margins are about 1.
    """
    added = max(ridge / max(1 - ridge, 1e-9), _LEAST_RIDGE)
    solver.solve(added)
    coefficients, sums = solver.coefficients * max(added, 1), solver.sums * max(added, 1)
    bias = -float(np.average(sums, weights=abs(coefficients)))
    return Solution(coefficients, bias, sums + bias)


def svm(solver: SMOSolver, costs: Floats | float, tolerance: float = TOLERANCE) -> Solution:
    """Slacks are squared: the plain hinge goes flat wherever no class has a majority."""
    solver.solve(1 / (2 * costs), tolerance)
    return Solution(solver.coefficients, solver.bias, solver.sums + solver.bias)


def margin_trials(training: Training, candidate: Candidate) -> list[Iterator[Trial]]:
    kernels = Kernels(training, candidate)
    return [_margin_trials(own, candidate, kernels) for own in training.per_target()]


def _margin_trials(training: Training, candidate: Candidate, kernels: Kernels) -> Iterator[Trial]:
    targets, tuning = training.targets, candidate.tuning
    is_svm, count = candidate.predictor == "svm", len(candidate.methods)
    name = "C" if is_svm else "ridge"
    values = sorted(tuning.C) if is_svm else sorted(tuning.ridge, reverse=True)
    row_sets = [rows for rows, _ in training.folds] + [training.rows]
    weighted = candidate.easymkl and count > 1
    equal = np.full((len(row_sets), targets.outputs, count), 1 / count)
    weights = kernels.easymkl(targets.encoded, row_sets) if weighted else equal
    epsilon = _EPSILON if targets.task.name == "regression" else 0.0

    def path(fold: int, output: int, values: list[float], tolerance: float) -> Iterator[Solution]:
        gram = kernels.summed(weights[fold, output]) if weighted else kernels.mean
        solver = SMOSolver(gram, targets.encoded[:, output], row_sets[fold], epsilon)
        costs = targets.take(row_sets[fold]).weights(balanced=targets.balanced)
        for value in values:
            yield svm(solver, value * costs, tolerance) if is_svm else komd(solver, value)

    def finish(value: float) -> KernelMachine:
        solved = [next(path(-1, output, [value], TOLERANCE)) for output in range(targets.outputs)]
        coefficients = np.column_stack([solution.coefficients for solution in solved])
        support_indices = np.flatnonzero(coefficients.any(axis=1))
        support_indices = support_indices if len(support_indices) else training.rows[:1]
        bias = np.array([solution.bias for solution in solved])
        return KernelMachine(
            kernels.methods,
            kernels.gammas,
            support_indices,
            weights[-1].T,
            coefficients[support_indices],
            bias,
        )

    def validation_path(fold: int, output: int) -> Iterator[Floats]:
        held = training.folds[fold][1]
        scores = (
            solution.scores[held] for solution in path(fold, output, values, _ROUGH_TOLERANCE)
        )
        # Under EasyMKL each path has a matrix of its own, which running it to the end frees.
        return iter(list(scores)) if weighted else scores

    paths = [
        [validation_path(fold, output) for output in range(targets.outputs)]
        for fold in range(len(training.folds))
    ]
    for value in values:
        scores = np.vstack([np.column_stack([next(path) for path in fold]) for fold in paths])
        yield Trial({name: value}, scores, partial(finish, value))


def neighbour_trials(training: Training, candidate: Candidate) -> list[Iterator[Trial]]:
    kernels = Kernels(training, candidate)
    return [_neighbour_trials(own, candidate, kernels) for own in training.per_target()]


def _neighbour_trials(
    training: Training, candidate: Candidate, kernels: Kernels
) -> Iterator[Trial]:
    encoded_targets = training.targets.encoded
    blocks = [
        (kernels.mean[np.ix_(held, rows)], encoded_targets[rows]) for rows, held in training.folds
    ]
    for count in candidate.tuning.neighbours:
        scores = np.vstack([neighbours_vote(*block, count) for block in blocks])
        arrays = kernels.gammas, training.rows, encoded_targets[training.rows], np.array([count])
        yield Trial({"neighbours": count}, scores, partial(Neighbours, kernels.methods, *arrays))
