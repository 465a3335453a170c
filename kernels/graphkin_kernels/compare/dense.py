"""Comparators of dense vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from graphkin_kernels.arrays import Floats
from graphkin_kernels.compare.base import Comparator, DistanceComparator, normalize_in_place
from graphkin_kernels.compare.blocks import changed_in_place, tabulate_on_threads
from graphkin_kernels.compiled import reassociating
from graphkin_kernels.representations import DenseVectors
from graphkin_kernels.runtime.blas import one_blas_thread

_STEPS_PER_PRODUCT = 0.05
_STEPS_PER_GAP = 0.5  # for close vectors, which `_to_distances` measures axis by axis

_Finish = Callable[[Floats, Floats, Floats, Floats, Floats], None]
"""Turns dot products into scores, given the two sides' vectors and their squared lengths."""


def _steps(left: DenseVectors, right: DenseVectors | None) -> float:
    pairs = len(left) * (len(left) / 2 if right is None else len(right))
    return pairs * (10 + _STEPS_PER_PRODUCT * int(left.values.shape[1]))


def _squared_lengths(values: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", values, values))


def _against(right: DenseVectors, finish: _Finish) -> Callable[[DenseVectors | None], Floats]:
    """The function takes None for `right` itself."""
    their_lengths = _squared_lengths(right.values)

    def table(left: DenseVectors | None) -> Floats:
        values = (right if left is None else left).values
        our_lengths = their_lengths if left is None else _squared_lengths(values)

        def score(rows: slice, columns: slice) -> Floats:
            ours, theirs = values[rows], right.values[columns]
            products = ours @ theirs.T
            finish(products, ours, theirs, our_lengths[rows], their_lengths[columns])
            return products

        with one_blas_thread():
            shape, slowest = (len(values), len(right)), 1 + _STEPS_PER_GAP * values.shape[1]
            return tabulate_on_threads(score, shape, mirrored=left is None, cell_steps=slowest)

    return table


def _matrix(left: DenseVectors, right: DenseVectors | None, finish: _Finish) -> Floats:
    return _against(left, finish)(None) if right is None else _against(right, finish)(left)


@dataclass(frozen=True)
class DenseDot(Comparator[DenseVectors]):
    name = "dot"
    searcher = "graphkin_kernels.search.dense:DenseSearcher"

    def steps(self, left: DenseVectors, right: DenseVectors | None) -> float:
        return _steps(left, right)

    def matrix(self, left: DenseVectors, right: DenseVectors | None, *, normalize: bool) -> Floats:
        return _matrix(left, right, partial(_to_cosines, normalize))

    def against(self, right: DenseVectors, *, normalize: bool) -> Callable[[DenseVectors], Floats]:
        return _against(right, partial(_to_cosines, normalize))


@dataclass(frozen=True)
class Euclidean(DistanceComparator[DenseVectors]):
    """exp(-gamma * distance²)."""

    gamma: float

    name = "euclidean"
    searcher = "graphkin_kernels.search.dense:DenseSearcher"

    def steps(self, left: DenseVectors, right: DenseVectors | None) -> float:
        return _steps(left, right)

    def similarities(self, distances: Floats) -> Floats:
        exponents = np.square(distances)
        exponents *= -self.gamma
        return np.exp(exponents, out=exponents)

    def distances(self, left: DenseVectors, right: DenseVectors | None) -> Floats:
        return _matrix(left, right, _to_distances)

    def against(self, right: DenseVectors, *, normalize: bool) -> Callable[[DenseVectors], Floats]:
        distances = _against(right, _to_distances)
        return lambda left: changed_in_place(distances(left), self.similarities)


def _to_cosines(wanted: bool, matrix: Floats, _: Floats, __: Floats, *lengths: Floats) -> None:
    if wanted:
        normalize_in_place(matrix, *lengths)


@reassociating
def _to_distances(
    matrix: Floats, left: Floats, right: Floats, left_lengths: Floats, right_lengths: Floats
) -> None:
    for row in range(len(left)):
        for column in range(len(right)):
            lengths = left_lengths[row] + right_lengths[column]
            squared = lengths - 2 * matrix[row, column]
            if squared < 1e-5 * lengths:  # close vectors cancel, so measure those directly
                squared = 0.0
                for axis in range(left.shape[1]):
                    squared += (left[row, axis] - right[column, axis]) ** 2
            matrix[row, column] = np.sqrt(squared)
