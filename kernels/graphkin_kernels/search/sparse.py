"""The searcher of sparse maps, which is always exact."""

from typing import Any, Self

import numpy as np

from graphkin_kernels.arrays import Flags, Floats, Ints, sizes_of
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.compare.metrics import COSINE, scaling_of
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import UNMETERED, metered
from graphkin_kernels.search.searcher import Arrays, Searcher, Terms
from graphkin_kernels.search.sparse_layout import Layout, build_layout, maps_at
from graphkin_kernels.search.sparse_scan import LARGEST, SMALLEST, bound_all, count_in_range, scan
from graphkin_kernels.search.top_k import TopKHeap

_STEPS_PER_FEATURE, _STEPS_PER_CELL = 100, 0.01
_STEPS_PER_CEILING = 10


class SparseSearcher(Searcher[SparseMaps]):
    def __init__(self, comparator: Comparator[Any], arrays: Arrays) -> None:
        super().__init__(comparator, arrays)
        assert isinstance(comparator, Overlap)
        self._layout, self._overlap = Layout(**arrays), comparator
        self._by_minimum, self._symmetric = comparator.by_minimum, comparator.symmetric
        self.prunes_by_threshold = comparator.by_minimum
        self._scaling = scaling_of(comparator.metric, normalize=True)
        values = self._layout.values
        values = values if self._by_minimum else np.abs(values)
        self._bounded = bool(values.min(initial=1) > SMALLEST and values.max(initial=1) < LARGEST)

    @classmethod
    def build(cls, comparator: Comparator[Any], rows: SparseMaps) -> Self:
        assert isinstance(comparator, Overlap)
        rooted = scaling_of(comparator.metric, normalize=True) == COSINE
        return cls(comparator, build_layout(comparator, rows, rooted=rooted)._asdict())

    def take(self, rows: Ints) -> SparseMaps:
        layout = self._layout
        positions = np.empty_like(layout.rows)
        positions[layout.rows] = np.arange(len(positions))
        return maps_at(layout, positions[rows].astype(np.int64))

    def find(self, queries: SparseMaps, terms: Terms, heap: TopKHeap) -> bool:
        arguments: tuple[Any, ...] = (
            *(self._layout, self._bounded, queries.offsets, queries.ids, queries.values),
            *(self._by_minimum, self._scaling, terms.allowed, terms.one_way and self._symmetric),
            heap.scores,
            heap.rows,
        )
        if len(queries) == 1:  # at worst it reads the segment once
            scan(UNMETERED, *arguments)
        else:
            metered(scan, *arguments)
        return True

    def steps(self, queries: SparseMaps, terms: Terms) -> float:
        return len(queries.ids) * (_STEPS_PER_FEATURE + _STEPS_PER_CELL * len(terms.allowed))

    def scores(self, queries: SparseMaps, rows: Ints) -> Floats:
        return self._overlap.merged(queries, self.take(rows), normalize=True)

    def ceilings(self, query: SparseMaps, count: int) -> Floats:
        arguments = self._bounded, query.ids, query.values, self._by_minimum, self._scaling
        return metered(bound_all, self._layout, *arguments)

    def steps_for_mean(self, queries: SparseMaps, terms: Terms) -> float:
        ceilings = len(queries) * len(terms.allowed)
        return 3 * self.steps(queries, terms) + _STEPS_PER_CEILING * ceilings

    def steps_for_own(self, source: Self, rows: Flags, terms: Terms, floor: float) -> float:
        theirs, one_way = source._layout, terms.one_way and self._symmetric
        faced = count_in_range(
            self._layout.selves, theirs.selves, floor, self._by_minimum, self._scaling, one_way
        )
        features = sizes_of(theirs.offsets) * rows[theirs.rows]
        return float(features @ (_STEPS_PER_FEATURE * (faced > 0) + _STEPS_PER_CELL * faced))
