"""The searcher of dense vectors: a scan, or FAISS's candidates scored exactly."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compare.base import Comparator, DistanceComparator, cosine
from graphkin_kernels.compiled import reassociating
from graphkin_kernels.representations import DenseVectors
from graphkin_kernels.runtime.budget import checkpoint
from graphkin_kernels.search.ivf import IVFIndex
from graphkin_kernels.search.searcher import Arrays, Searcher, Terms, prefixed, under
from graphkin_kernels.search.top_k import TopKHeap

SCAN_LIMIT = 4_000_000
"""Up to this many numbers, a scan takes about a millisecond, and is what is done."""
_FEWEST_CLUSTERED = 4096
_QUERIES_PER_PASS = 32  # they stay in the cache while the rows stream past


class DenseSearcher(Searcher[DenseVectors]):
    def __init__(self, comparator: Comparator[Any], arrays: Arrays) -> None:
        super().__init__(comparator, arrays)
        self._values = arrays["values"]

    @classmethod
    def build(cls, comparator: Comparator[Any], rows: DenseVectors) -> Self:
        arrays = {"values": np.ascontiguousarray(rows.values, np.float64)}
        if rows.values.size > SCAN_LIMIT and len(rows) >= _FEWEST_CLUSTERED:
            arrays |= prefixed("cells", IVFIndex.train(_as_points(comparator, rows)))
        return cls(comparator, arrays)

    @cached_property
    def _ivf(self) -> IVFIndex | None:
        arrays = under("cells", self.arrays)
        return IVFIndex(arrays) if arrays else None

    @property
    def nbytes(self) -> int:
        """FAISS holds a copy of its own arrays."""
        return super().nbytes + sum(array.nbytes for array in under("cells", self.arrays).values())

    @property
    def approximation(self) -> str | None:
        clustered = "cells.index" in self.arrays
        return "only the vectors that FAISS proposed were scored" if clustered else None

    def take(self, rows: Ints) -> DenseVectors:
        return DenseVectors(self._values[rows])

    def find(self, queries: DenseVectors, terms: Terms, heap: TopKHeap) -> bool:
        ivf, k = self._ivf_for(terms), terms.k
        if ivf is None:
            self._scan(queries.values, 0, np.flatnonzero(terms.allowed), heap)
            return True
        candidates = ivf.nearest(_as_points(self.comparator, queries), k, terms.allowed)
        for query, rows in enumerate(candidates):
            enough = rows[k - 1] >= 0  # a filter may leave the nearest cells with too few
            rows = rows[rows >= 0] if enough else np.flatnonzero(terms.allowed)
            self._scan(queries.values[query : query + 1], query, rows, heap)
        return False

    def steps(self, queries: DenseVectors, terms: Terms) -> float:
        share = 1.0 if self._ivf_for(terms) is None else 0.05
        return (
            0.15 * share * len(queries) * np.count_nonzero(terms.allowed) * queries.values[:1].size
        )

    def _ivf_for(self, terms: Terms) -> IVFIndex | None:
        numbers = np.count_nonzero(terms.allowed) * self._values.shape[1]
        return None if terms.exact or numbers <= SCAN_LIMIT // 2 else self._ivf

    def _scan(self, queries: Floats, first_query: int, rows: Ints, heap: TopKHeap) -> None:
        for start in range(0, len(queries), _QUERIES_PER_PASS):
            checkpoint()
            some = DenseVectors(queries[start : start + _QUERIES_PER_PASS])
            heap.offer(first_query + start, self.scores(some, rows), rows)

    def scores(self, queries: DenseVectors, rows: Ints) -> Floats:
        comparator, values = self.comparator, np.ascontiguousarray(queries.values)
        if isinstance(comparator, DistanceComparator):
            return comparator.similarities(_measure(values, self._values, rows, True))
        return _measure(values, self._values, rows, False)


def _as_points(comparator: Comparator[Any], vectors: DenseVectors) -> Floats:
    """Points whose Euclidean distances rank pairs as the comparator does."""
    return (vectors if comparator.has_distance else vectors.normalized()).values


@reassociating
def _measure(queries: Floats, values: Floats, rows: Ints, by_distance: bool) -> Floats:
    """Distances or cosines. Unlike BLAS, it rounds alike wherever a row stands, so ties hold."""
    measures = np.empty((len(queries), len(rows)))
    for column in range(len(rows)):
        theirs = values[rows[column]]
        for query in range(len(queries)):
            ours = queries[query]
            if by_distance:
                squared = 0.0
                for axis in range(len(ours)):
                    squared += (ours[axis] - theirs[axis]) ** 2
                measures[query, column] = np.sqrt(squared)
            else:
                shared = our_self = their_self = 0.0
                for axis in range(len(ours)):
                    shared += ours[axis] * theirs[axis]
                    our_self += ours[axis] * ours[axis]
                    their_self += theirs[axis] * theirs[axis]
                measures[query, column] = cosine(shared, our_self, their_self)
    return measures
