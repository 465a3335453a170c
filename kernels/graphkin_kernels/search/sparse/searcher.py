"""The searcher of sparse maps, which is always exact."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from graphkin_kernels.arrays import Flags, Floats, Ints
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.compare.metrics import COSINE, scaling_of
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.numeric.addresses import addresses_of
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import metered
from graphkin_kernels.runtime.lazy import lazy
from graphkin_kernels.runtime.threads import map_threads
from graphkin_kernels.search.searcher import Arrays, Searcher, Terms
from graphkin_kernels.search.sparse.build import build_layout
from graphkin_kernels.search.sparse.hit_log import best_hits, new_log
from graphkin_kernels.search.sparse.layout import SCANNED, Layout, read_maps
from graphkin_kernels.search.sparse.scan import bound_all, scan
from graphkin_kernels.search.top_k import TopKHeap

_STEPS_PER_FEATURE, _STEPS_PER_CELL, _STEPS_PER_ROW = 100, 0.005, 0.2
_STEPS_PER_CEILING = 10
_ALL_ROWS = bytes(16)  # the address and length of no array


class SparseSearcher(Searcher[SparseMaps]):
    def __init__(self, comparator: Comparator[Any], arrays: Arrays) -> None:
        super().__init__(comparator, arrays)
        assert isinstance(comparator, Overlap)
        self._layout, self._overlap = Layout(**arrays), comparator
        self._metric = comparator.by_minimum, scaling_of(comparator.metric, normalize=True)
        self.prunes_by_threshold = comparator.by_minimum
        self._addresses, self._count = addresses_of(self._layout).tobytes(), len(self._layout.rows)

    @classmethod
    def build(cls, comparator: Comparator[Any], rows: SparseMaps) -> Self:
        return cls.build_in_order(comparator, rows, np.arange(len(rows)))

    @classmethod
    def build_in_order(cls, comparator: Comparator[Any], rows: SparseMaps, order: Ints) -> Self:
        """The layout has an order of its own, so the maps need not be copied into this one."""
        if len(order) < len(rows):
            return cls.build(comparator, rows.take(order))
        assert isinstance(comparator, Overlap)
        rooted = scaling_of(comparator.metric, normalize=True) == COSINE
        layout = build_layout(comparator, rows, rooted=rooted)
        positions, numbers = layout.positions[order], np.empty_like(layout.rows)
        numbers[positions] = np.arange(len(order))
        return cls(comparator, layout._replace(rows=numbers, positions=positions)._asdict())

    @lazy
    def scanned_bytes(self) -> int:
        return sum(self.arrays[name].nbytes for name in SCANNED)

    def take(self, rows: Ints) -> SparseMaps:
        return SparseMaps(*read_maps(self._layout, np.ascontiguousarray(rows, np.int64)))

    def find(self, queries: SparseMaps, terms: Terms, heap: TopKHeap) -> bool:
        together, floors = SparseGroup([self], [terms.allowed]), heap.floors.copy()
        lines, _, rows, scores = together.find(queries, terms.k, floors)
        for query in range(len(queries)):
            heap.offer(query, scores[None, lines == query], rows[lines == query])
        return True

    def steps(self, queries: SparseMaps, terms: Terms) -> float:
        return _steps(len(queries), len(queries.ids), 1, len(terms.allowed))

    def scores(self, queries: SparseMaps, rows: Ints) -> Floats:
        return self._overlap.merged(queries, self.take(rows), normalize=True)

    def ceilings(self, query: SparseMaps, count: int) -> Floats:
        return metered(bound_all, self._layout, query.ids, query.values, *self._metric)

    def steps_for_mean(self, queries: SparseMaps, terms: Terms) -> float:
        ceilings = len(queries) * len(terms.allowed)
        return 3 * self.steps(queries, terms) + _STEPS_PER_CEILING * ceilings

    def steps_for_own(self, source: Self, rows: Flags, terms: Terms, floor: float) -> float:
        entries = len(source._layout.gaps) + len(source._layout.rare_keys)
        queries = int(np.count_nonzero(rows))
        return _steps(queries, entries * queries / len(rows), 1, self._count)


class SparseGroup:
    """Searches many segments in one compiled call, so that no Python runs for each."""

    def __init__(
        self, searchers: Sequence[SparseSearcher], allowed: Sequence[Flags | None]
    ) -> None:
        """None allows all the rows of a segment."""
        self._searchers = searchers  # which, like the flags, must outlive their addresses
        self._allowed = [rows if rows is None else np.ascontiguousarray(rows) for rows in allowed]
        lines = [
            searcher._addresses + (_ALL_ROWS if rows is None else addresses_of([rows]).tobytes())
            for searcher, rows in zip(searchers, self._allowed, strict=True)
        ]
        sizes = [searcher._count for searcher in searchers]
        # The largest come first, as they raise the score to beat soonest.
        self._order = np.argsort(np.negative(sizes), kind="stable")
        addresses = np.frombuffer(b"".join(lines), np.int64).reshape(len(lines), -1)
        self._addresses, self._rows = addresses[self._order], sum(sizes)

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses hold in one process only."""
        return type(self), (self._searchers, self._allowed)

    def steps(self, queries: SparseMaps) -> float:
        return _steps(len(queries), len(queries.ids), len(self._order), self._rows)

    def find(
        self, queries: SparseMaps, k: int, floors: Floats, threads: int = 1
    ) -> tuple[Ints, Ints, Ints, Floats]:
        """The query, segment, row and score of each hit. Ties with the k-th best are all kept.

        `floors` has the least score of interest for each query. Only one query can use `threads`.
        """
        assert threads == 1 or len(floors) == 1
        log = new_log(len(floors) * min(k * len(self._order), self._rows))
        maps, metric = (queries.offsets, queries.ids, queries.values), self._searchers[0]._metric
        arguments = self._addresses, *maps, *metric, k, floors, log
        map_threads(lambda _: metered(scan, *arguments), range(threads), uses_blas=False)
        places, scores = best_hits(log, floors, k)
        return places[0], self._order[places[1]], places[2], scores


def _steps(queries: int, entries: float, segments: int, rows: int) -> float:
    per_entry = _STEPS_PER_FEATURE * segments + _STEPS_PER_CELL * rows
    return entries * per_entry + queries * _STEPS_PER_ROW * rows
