"""The interface of a comparator, and the normalisation that all kernels share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from graphkin_kernels.arrays import Floats, all_finite
from graphkin_kernels.compare.blocks import changed_in_place
from graphkin_kernels.compiled import compiled, inlined
from graphkin_kernels.errors import InvalidGraph, InvalidParameter
from graphkin_kernels.representations import Representation
from graphkin_kernels.runtime.budget import checkpoint

Rows = TypeVar("Rows", bound=Representation)


class Ranking(NamedTuple):
    """A comparator that puts rows in the same order as another, and is easier to search by."""

    comparator: "Comparator[Any]"
    similarities: Callable[[Floats], Floats] = lambda scores: scores
    """Turns its scores into the other's similarities, by a rising function."""
    floor: Callable[[float], float] = lambda similarity: similarity
    """A score that everything with at least this similarity reaches."""


class Comparator(ABC, Generic[Rows]):
    """Scores the rows of one representation against those of another; higher is more alike.

    Where `right` may be None, that means `left` against itself, which halves the work.
    """

    has_distance: ClassVar[bool] = False
    searcher: ClassVar[str] = "graphkin_kernels.search.pairwise:Scanner"
    """The `Searcher` that indexes these rows, as "module:Class". The default scores every row."""

    @property
    @abstractmethod
    def name(self) -> str:
        """Such as "dot" or "transport"."""

    @property
    def ranking(self) -> Ranking:
        """What an index searches by: this comparator, unless another gives the same order."""
        return Ranking(self)

    @property
    def symmetric(self) -> bool:
        return True

    @abstractmethod
    def steps(self, left: Rows, right: Rows | None) -> float:
        """The estimated cost of `matrix`, in steps of about a nanosecond. It must be quick."""

    def scratch(self, left: Rows, right: Rows | None) -> float:
        """The bytes that `matrix` needs besides its result, where they can be many."""
        return 0.0

    @abstractmethod
    def matrix(self, left: Rows, right: Rows | None, *, normalize: bool) -> Floats:
        """Scores, a row for each of `left`. With `normalize`, a graph scores 1 against itself."""

    def score_pair(self, left: Rows, right: Rows, *, normalize: bool) -> dict[str, Any]:
        """For one row on each side, the `similarity` and any other keys that an answer has."""
        return {"similarity": self.matrix(left, right, normalize=normalize).item()}

    def least_similarity(self, max_distance: float) -> float:
        """The `min_similarity` of a search for all rows within this distance."""
        cure = 'use "method": "edit_distance", or `min_similarity`'
        raise InvalidParameter("max_distance", "this method is not searched by distance", cure)

    def check_queries(self, queries: Rows) -> None:
        """Raise if these rows cannot be scored, for searchers that never call `matrix`."""

    def distances(self, left: Rows, right: Rows | None) -> Floats:
        """Only for comparators with `has_distance`."""
        raise NotImplementedError

    def derived_distances(self, left: Rows, right: Rows | None, *, normalize: bool) -> Floats:
        """For comparators without `has_distance`: √(k(a, a) + k(b, b) - 2 k(a, b)).

        That is the Euclidean distance in a kernel's feature space, and so a metric.
        """
        matrix = self.matrix(left, right, normalize=normalize)
        ours: Floats
        theirs: Floats
        if normalize:
            ours, theirs = np.ones(matrix.shape[0]), np.ones(matrix.shape[1])
        elif right is None:
            ours = theirs = matrix.diagonal().copy()
        else:
            ours, theirs = self.selves(left), self.selves(right)
        _to_kernel_distances(matrix, ours, theirs)
        return matrix

    def selves(self, rows: Rows) -> Floats:
        """Each row's unnormalised score against itself."""
        selves = np.empty(len(rows))
        for row in range(len(rows)):
            checkpoint()
            selves[row] = self.matrix(rows.take([row]), None, normalize=False).item()
        return selves

    def against(self, right: Rows, *, normalize: bool) -> Callable[[Rows], Floats]:
        """`matrix` for many calls with one `right`, whose preparation is then done once."""
        return lambda left: self.matrix(left, right, normalize=normalize)


class DistanceComparator(Comparator[Rows]):
    """Similarity that falls as a distance grows, and is 1 at distance 0: already normalised."""

    has_distance = True

    @abstractmethod
    def distances(self, left: Rows, right: Rows | None) -> Floats: ...

    @abstractmethod
    def similarities(self, distances: Floats) -> Floats:
        """The similarity for each of these distances."""

    def matrix(self, left: Rows, right: Rows | None, *, normalize: bool) -> Floats:
        return changed_in_place(self.distances(left, right), self.similarities)

    def score_pair(self, left: Rows, right: Rows, *, normalize: bool) -> dict[str, Any]:
        distance = self.distances(left, right)
        return {"similarity": self.similarities(distance).item(), "distance": distance.item()}


def check_overflow(scores: Floats) -> None:
    if not all_finite(scores):
        raise InvalidGraph("graphs", "the counts overflow", "use a shallower method setting")


@inlined
def cosine(shared: float, left: float, right: float) -> float:
    """A kernel value over the geometric mean of the two self-scores.

    A self-score of 0 is an empty map, which counts as one reserved feature.
    """
    product = left * right
    # One root makes equal maps score exactly 1; two are for products beyond float64's range.
    scale = np.sqrt(product) if 1e-290 < product < 1e290 else np.sqrt(left) * np.sqrt(right)
    return min(shared / scale, 1.0) if scale > 0 else (1.0 if left == right else 0.0)


@compiled
def normalize_in_place(matrix: Floats, left_selves: Floats, right_selves: Floats) -> None:
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            matrix[row, column] = cosine(
                matrix[row, column], left_selves[row], right_selves[column]
            )


@compiled
def _to_kernel_distances(matrix: Floats, left_selves: Floats, right_selves: Floats) -> None:
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            mean = left_selves[row] / 2 + right_selves[column] / 2  # whose sum could overflow
            gap = mean - matrix[row, column]
            # A root would turn what rounding leaves of two equal graphs into 1e-8.
            matrix[row, column] = np.sqrt(2.0) * np.sqrt(gap) if gap > 4e-15 * mean else 0.0


@compiled
def mirror_rows(matrix: Floats, start: int, stop: int) -> None:
    """Copy these rows' part above the diagonal to their columns, in strips that fit the cache."""
    for top in range(start, stop, 256):
        bottom = min(top + 256, stop)
        for column in range(np.uint64(top), np.uint64(len(matrix))):
            for row in range(np.uint64(top), np.uint64(min(bottom, int(np.int64(column))))):
                matrix[column, row] = matrix[row, column]
