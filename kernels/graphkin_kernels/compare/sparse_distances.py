"""Comparators of sparse maps that have a distance as well as a score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compare.base import Comparator, DistanceComparator, check_overflow
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.compiled import compiled
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import Meter, metered, spend

_DOT = Overlap("dot")
_PAST_EVERY_ID = 2**62


class _Euclidean(Comparator[SparseMaps]):
    has_distance = True

    def steps(self, left: SparseMaps, right: SparseMaps | None) -> float:
        return _DOT.steps(left, right)

    def scratch(self, left: SparseMaps, right: SparseMaps | None) -> float:
        return 32.0 * len(left) * len(left if right is None else right)

    def distances(self, left: SparseMaps, right: SparseMaps | None) -> Floats:
        return np.sqrt(_products_and_squared_distances(left, right)[1])


@dataclass(frozen=True)
class InverseEuclidean(_Euclidean, DistanceComparator[SparseMaps]):
    """The Euclidean distance d, and the score 1 / (1 + d)."""

    name = "inverse_euclidean"

    def similarities(self, distances: Floats) -> Floats:
        return 1 / (1 + distances)


@dataclass(frozen=True)
class RelativeEuclidean(_Euclidean):
    """The Euclidean distance d, and the score a·b / (a·b + d²), which no common factor changes."""

    name = "relative_euclidean"

    def matrix(self, left: SparseMaps, right: SparseMaps | None, *, normalize: bool) -> Floats:
        products, squares = _products_and_squared_distances(left, right)
        squares += products
        return np.divide(products, squares, out=np.ones_like(products), where=squares > 0)

    def score_pair(self, left: SparseMaps, right: SparseMaps, *, normalize: bool) -> dict[str, Any]:
        distance = self.distances(left, right).item()
        return super().score_pair(left, right, normalize=normalize) | {"distance": distance}


def _products_and_squared_distances(
    left: SparseMaps, right: SparseMaps | None
) -> tuple[Floats, Floats]:
    products = _DOT.matrix(left, right, normalize=False)
    with np.errstate(over="ignore"):
        lengths = _DOT.selves(left)[:, None] + _DOT.selves(left if right is None else right)
        check_overflow(2 * lengths)
    squares = lengths - 2 * products
    squares[squares < 1e-14 * lengths] = 0  # what rounding leaves of equal maps
    return products, squares


@dataclass(frozen=True)
class JensenShannon(DistanceComparator[SparseMaps]):
    """The divergence in bits, and 1 minus it, for maps that hold the roots of probabilities."""

    name = "jensen_shannon"

    def steps(self, left: SparseMaps, right: SparseMaps | None) -> float:
        others = left if right is None else right
        return 10.0 * (len(left) * len(others.ids) + len(others) * len(left.ids))

    def similarities(self, distances: Floats) -> Floats:
        return 1 - distances

    def distances(self, left: SparseMaps, right: SparseMaps | None) -> Floats:
        others = left if right is None else right
        ours, theirs = ((maps.offsets, maps.ids, maps.values**2) for maps in (left, others))
        return metered(_divergences, *ours, *theirs)


@compiled
def _divergences(
    meter: Meter,
    left_offsets: Ints,
    left_ids: Ints,
    left_chances: Floats,
    right_offsets: Ints,
    right_ids: Ints,
    right_chances: Floats,
) -> Floats:
    matrix = np.empty((len(left_offsets) - 1, len(right_offsets) - 1))
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            left, left_end = left_offsets[row], left_offsets[row + 1]
            right, right_end = right_offsets[column], right_offsets[column + 1]
            if spend(meter, left_end - left + right_end - right):
                return matrix
            total = 0.0
            while left < left_end or right < right_end:
                ours = left < left_end and (
                    right == right_end or left_ids[left] <= right_ids[right]
                )
                theirs = not ours or (right < right_end and left_ids[left] == right_ids[right])
                if ours and theirs:
                    first, second = left_chances[left], right_chances[right]
                    mean = (first + second) / 2
                    total += first * np.log2(first / mean) + second * np.log2(second / mean)
                else:
                    total += left_chances[left] if ours else right_chances[right]
                left, right = left + ours, right + theirs
            matrix[row, column] = min(max(total / 2, 0.0), 1.0)
    return matrix
