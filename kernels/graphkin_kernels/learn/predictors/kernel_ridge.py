"""Kernel ridge regression, on values or on classes coded as ±1 (a least-squares SVM).

The coefficients are a = H·y with H = (K + 1 + I/2C)⁻¹, where the 1 stands for a bias. One H serves
all targets. It also validates without refitting: had the graphs h been left out, their residuals
would be H[h, h]⁻¹·a[h] (An, Liu and Venkatesh 2007).
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Flags, Floats, Ints
from graphkin_kernels.learn.outer_kernel import kernel_of, matrix_of, median_gamma
from graphkin_kernels.learn.predictors.base import KernelMachine
from graphkin_kernels.learn.predictors.candidates import Candidate, Trial
from graphkin_kernels.learn.predictors.inverse_factor import InverseFactor, ReducedInverse
from graphkin_kernels.learn.tasks import output_slices
from graphkin_kernels.learn.training import Training
from graphkin_kernels.runtime.budget import checkpoint, current_budget

_BYTES_PER_CELL = 16  # the kernel, half as much for its factor, and room for the embeddings
TUNING_GRAPHS = 2000
"""C is chosen on this many. It stands for the noise in the targets, which more do not change."""
_MOST_GRAPHS = 16_000  # half a minute for each kernel, growing with the cube
_TIMES_THE_RARE = 8
_ROWS_PER_CHUNK = 1024
_MEDIAN_GRAPHS = 256
_LEAST_RIDGE_PER_GRAPH = 5e-7  # below this, float32's rounding would be fitted
_MOST_GAPS = 0.4  # a target that lacks more of the graphs is quicker to solve alone
_WORTH_A_FACTORISATION = 0.9  # of the error, for a target to have a C of its own


def most_for_ridge() -> int:
    return min(int((current_budget().memory / _BYTES_PER_CELL) ** 0.5), _MOST_GRAPHS)


def ridge_memory(graphs: int) -> float:
    return _BYTES_PER_CELL * min(graphs, most_for_ridge()) ** 2


def ridge_support(training: Training) -> Ints:
    """The graphs to learn from: all, or if they are too many, a sample."""
    if len(training.rows) <= most_for_ridge():
        return training.rows
    return training.sample(most_for_ridge(), _TIMES_THE_RARE, most_for_ridge() // 2)


class Solution(NamedTuple):
    coefficients: Floats
    """By fold, graph and output. The last is learnt from all the graphs."""
    scores: Floats
    """Each graph's, as if it or its fold had been left out."""


def solve(
    gram: Floats, rows: Ints, wanted: Floats, known: Flags, cost: float, folds: list[Ints]
) -> Solution:
    """Learn each column of `wanted` at those of these `rows` of `gram` where it is `known`.

    `folds` lists the rising places, among the rows, that are left out together; any other is left
    out alone. Where a value is not known, the solution is 0.
    """
    ridge = max(1 / (2 * cost), _LEAST_RIDGE_PER_GRAPH * len(rows))
    patterns = [(kept, columns) for kept, columns in _alike_columns(known) if kept.any()]
    apart, together = _operations([int(kept.sum()) for kept, _ in patterns], len(rows))
    inverse = _factor(gram, rows, ridge).whole() if together < apart else None

    def inverse_on(kept: Flags) -> InverseFactor | ReducedInverse:
        if inverse is not None:
            with suppress(np.linalg.LinAlgError):  # float32 may not do, under the least ridge
                return ReducedInverse(inverse, kept)
        return _factor(gram, rows[kept], ridge)

    solution = Solution(np.zeros((len(folds) + 1, *wanted.shape)), np.zeros(wanted.shape))
    for kept, columns in patterns:
        places, where = np.cumsum(kept) - 1, np.flatnonzero(kept)[:, None]
        own_folds = [places[held[kept[held]]] for held in folds]
        own = _solve_with(inverse_on(kept), wanted[where, columns], own_folds)
        solution.coefficients[:, where, columns], solution.scores[where, columns] = own
    return solution


def _alike_columns(known: Flags) -> list[tuple[Flags, list[int]]]:
    """Each distinct column, and where it occurs."""
    alike: dict[bytes, tuple[Flags, list[int]]] = {}
    for at, column in enumerate(known.T):
        alike.setdefault(column.tobytes(), (column, []))[1].append(at)
    return list(alike.values())


def _operations(sizes: list[int], whole: int) -> tuple[float, float]:
    """For inverses on subsets of these `sizes`: each by itself, or reduced from that of all."""
    reductions = sum((whole - size) ** 2 * (whole + 2 * (whole - size) / 3) for size in sizes)
    return sum(2 * size**3 / 3 for size in sizes), whole**3 + reductions


def equivalent_graphs(known: Flags, graphs: int) -> float:
    """The size of one factorisation that takes as long as `solve` on `graphs` rows of `known`."""
    sizes = [int(kept.mean() * graphs) for kept, _ in _alike_columns(known)]
    return float((1.5 * min(_operations(sizes, graphs))) ** (1 / 3))


def tuning_graphs(known: Flags) -> int:
    """How many rows C is chosen on: fewer where gaps would make that slower than for one target."""
    if len(known) <= TUNING_GRAPHS:
        return len(known)
    return min(TUNING_GRAPHS, round(TUNING_GRAPHS**2 / equivalent_graphs(known, TUNING_GRAPHS)))


def _solve_with(
    factor: InverseFactor | ReducedInverse, wanted: Floats, folds: list[Ints]
) -> Solution:
    whole = factor.solve(wanted)
    residuals, coefficients = whole / factor.diagonal()[:, None], []
    for held in folds:
        checkpoint()
        residuals[held] = np.linalg.solve(factor.block(held), whole[held])
        correction = np.zeros_like(whole)
        correction[held] = residuals[held]
        coefficients.append(whole - factor.solve(correction))
    return Solution(np.array([*coefficients, whole]), wanted - residuals)


def _factor(gram: Floats, rows: Ints, ridge: float) -> InverseFactor:
    """An indefinite kernel needs a larger ridge, and one that only just does is unstable."""

    def rows_of(strip: slice) -> Floats:
        return gram.take(rows[strip], 0).take(rows[: strip.stop], 1) + 1

    for raised in ridge * 4.0 ** np.arange(20):
        try:
            factor = InverseFactor(len(rows), rows_of, raised)
        except np.linalg.LinAlgError:
            continue
        return factor if raised == ridge else InverseFactor(len(rows), rows_of, 2 * raised)
    raise AssertionError("no normalised kernel is that far from definite")


class _Kernel:
    """The mean of a candidate's kernels against the support, some rows at a time."""

    def __init__(self, training: Training, candidate: Candidate, support: Ints) -> None:
        self.workspace, self.support = training.workspace, support
        self.methods = tuple(map(training.planned, candidate.methods))
        self.gammas = np.zeros(len(self.methods))
        self.gram = np.zeros((len(support), len(support)), np.float32)
        for at, method in enumerate(self.methods):
            rows = self.workspace.represent(method, support)
            if candidate.gamma:
                few = rows.take(np.arange(0, len(rows), -(-len(rows) // _MEDIAN_GRAPHS)))
                unit = median_gamma(method, matrix_of(method, few, None), np.arange(len(few)))
                self.gammas[at] = candidate.gamma * unit
            for start in range(0, len(rows), _ROWS_PER_CHUNK):
                chunk = slice(start, start + _ROWS_PER_CHUNK)
                own = rows.take(chunk)
                self.gram[chunk, chunk] += self._share(at, matrix_of(method, own, None))
                if start:
                    earlier = matrix_of(method, rows.take(slice(start)), own)
                    self.gram[:start, chunk] += self._share(at, earlier)
                    self.gram[chunk, :start] = self.gram[:start, chunk].T

    def _share(self, at: int, matrix: Floats) -> Floats:
        kernel = kernel_of(self.methods[at], matrix, float(self.gammas[at])).astype(np.float32)
        kernel /= len(self.methods)
        return kernel

    def scores(self, rows: Ints, coefficients: Floats, fold_of: Ints) -> Floats:
        """Of graphs outside the support, each by the `coefficients` of its fold."""
        scores = coefficients.sum(axis=1)[fold_of]
        for at, method in enumerate(self.methods if len(rows) else ()):
            support = self.workspace.represent(method, self.support)
            for start in range(0, len(rows), _ROWS_PER_CHUNK):
                chunk = slice(start, start + _ROWS_PER_CHUNK)
                new = self.workspace.represent(method, rows[chunk])
                kernel = self._share(at, matrix_of(method, new, support))
                for fold in np.unique(fold_of[chunk]):
                    own = fold_of[chunk] == fold
                    scores[chunk][own] += kernel[own] @ coefficients[fold].astype(np.float32)
        return np.asarray(scores)


def ridge_trials(training: Training, candidate: Candidate) -> list[Iterator[Trial]]:
    """One trial for each target, at the C with the least squared error on graphs left out."""
    support, table = ridge_support(training), training.table
    kernel, slices = _Kernel(training, candidate, support), output_slices(table.tasks)
    folds = training.folds if candidate.by_folds or table.groups is not None else []
    fold_of = np.full(len(table), -1)
    for fold, (learning, _) in enumerate(folds):
        fold_of[np.setdiff1d(training.rows, learning, assume_unique=True)] = fold
    wanted = np.hstack([column.encoded[support] for column in table.columns])
    outputs, costs = np.arange(table.outputs), dict[int, float]()
    known = np.repeat(known_values(training, support), [task.outputs for task in table.tasks], 1)

    def solved(rows: Ints, targets: tuple[int, ...], cost: float) -> Solution:
        """The other targets' columns are 0."""
        held = [np.flatnonzero(fold_of[support[rows]] == fold) for fold in range(len(folds))]
        asked = np.isin(outputs, np.concatenate([outputs[slices[target]] for target in targets]))
        return solve(kernel.gram, rows, wanted[rows], known[rows] & asked, cost, held)

    coefficients = np.zeros((len(folds) + 1, *wanted.shape))
    scores = np.zeros((len(table), table.outputs))
    for rows, targets in by_known_rows(training, support):
        count = tuning_graphs(known_values(training, support[rows])[:, targets])
        few = np.sort(np.random.default_rng(training.seed).permutation(rows)[:count])
        on_few = cache(partial(solved, few, tuple(targets)))
        columns = [slices[target] for target in targets]
        margin = 1.0 if len(few) == len(rows) else _WORTH_A_FACTORISATION
        chosen = _choose_costs(sorted(candidate.tuning.C), on_few, wanted[few], columns, margin)
        costs |= dict(zip(targets, chosen, strict=True))
        for cost in set(chosen):
            alike = tuple(target for target in targets if costs[target] == cost)
            solution = on_few(cost) if len(few) == len(rows) else solved(rows, alike, cost)
            for own in (slices[target] for target in alike):
                coefficients[:, rows, own] = solution.coefficients[..., own]
                scores[support[rows], own] = solution.scores[:, own]
    if not training.holds_out:
        scores[support] = (kernel.gram + 1) @ coefficients[-1]
    outside = np.setdiff1d(training.held_out, support)
    scores[outside] = kernel.scores(outside, coefficients, fold_of[outside])

    def trial(target: int, own: slice) -> Trial:
        learnt = coefficients[-1, :, own].copy()
        weights = np.full((len(kernel.methods), learnt.shape[1]), 1 / len(kernel.methods))
        arrays = kernel.gammas, support, weights, learnt, learnt.sum(axis=0)
        finish = partial(KernelMachine, kernel.methods, *arrays)
        return Trial({"C": costs[target]}, scores[training.held_out, own], finish)

    return [iter([trial(*each)]) for each in enumerate(slices)]


def known_values(training: Training, support: Ints) -> Flags:
    """A row for each graph of the support and a column for each target."""
    return np.column_stack([column.known[support] for column in training.table.columns])


def by_known_rows(training: Training, support: Ints) -> list[tuple[Ints, list[int]]]:
    """The targets to solve together, after the places in the support where any has a value."""
    known = known_values(training, support)
    is_dense = known.mean(axis=0) >= 1 - _MOST_GAPS
    known[:, is_dense] = known[:, is_dense].any(axis=1, keepdims=True)
    return [(np.flatnonzero(kept), targets) for kept, targets in _alike_columns(known)]


def _choose_costs(
    costs: list[float],
    solved: Callable[[float], Solution],
    wanted: Floats,
    targets: list[slice],
    margin: float,
) -> list[float]:
    """For each target's columns, the C that suits all of them, or one whose error is lower
    than `margin` times that one's."""

    def error(among: list[slice], at: int) -> float:
        squares = (solved(costs[at]).scores - wanted) ** 2
        return float(sum(squares[:, own].sum() for own in among))

    def descend(among: list[slice], at: int) -> int:
        for step in (1, -1):
            while 0 <= at + step < len(costs) and error(among, at + step) < error(among, at):
                at += step
        return at

    common, chosen = descend(targets, (len(costs) - 1) // 2), []
    for own in targets:
        best = descend([own], common)
        is_better = error([own], best) < margin * error([own], common)
        chosen.append(costs[best if is_better else common])
    return chosen
