"""The searcher for pairwise kernels, which a scan of a large segment would take long over."""

from functools import lru_cache
from typing import Any, Self

import numpy as np

from graphkin_kernels.arrays import Flags, Floats, Ints
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.compare.pairwise import Pairwise, SomeScores
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.wl.wl_attributed import WLAttributed
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import current_budget
from graphkin_kernels.runtime.lazy import lazy
from graphkin_kernels.runtime.warnings import collect_warnings
from graphkin_kernels.search.pair_costs import PairCosts, blocks_of
from graphkin_kernels.search.pairwise import Scanner, arrays_of, require_for_search
from graphkin_kernels.search.searcher import Arrays, Terms, prefixed, under
from graphkin_kernels.search.sparse.searcher import SparseSearcher
from graphkin_kernels.search.top_k import NO_ROW, TopKHeap

SCAN_STEPS = 5e7
"""A query that can be compared with a whole segment in this many steps is."""
_FEWEST_WATCHED = 30
_MOST_PREPARED_BYTES, _MOST_PREPARED_NODES = 2**26, 1000
_SKETCH = WLAttributed(iterations=2)


class Shortlister(Scanner[GraphBatch]):
    """Where a scan is slow, scores the graphs in the order of their `wl_attributed` similarity.

    That order may say little about the kernel's, so each query tries it out: the shortlist is
    doubled until its new half has none of the best scores, or until it is the whole segment.
    """

    comparator: Pairwise[Any]

    def __init__(self, comparator: Comparator[Any], arrays: Arrays) -> None:
        super().__init__(comparator, arrays)
        self._sketches = SparseSearcher(_SKETCH.comparator, under("sketches", arrays))

    @lazy
    def _costs(self) -> PairCosts:
        return PairCosts(self.comparator, self._rows)

    @lazy
    def _prepared_bytes(self) -> float:
        if self._rows.node_counts.max() > _MOST_PREPARED_NODES:
            return np.inf
        return sum(self.comparator.scratch(block, None) for block in blocks_of(self._rows))

    @classmethod
    def build(cls, comparator: Comparator[Any], rows: GraphBatch) -> Self:
        maps = SparseMaps.concatenate(list(map(_sketch, blocks_of(rows))))
        sketches = SparseSearcher.build(_SKETCH.comparator, maps)
        arrays = prefixed("rows", arrays_of(rows)) | prefixed("sketches", sketches.arrays)
        return cls(comparator, arrays)

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._costs.nbytes

    @property
    def approximation(self) -> str:
        return "only a shortlist of graphs proposed by wl_attributed was scored"

    def find(self, queries: GraphBatch, terms: Terms, heap: TopKHeap) -> bool:
        scanned = True
        for query in range(len(queries)):
            scanned &= self._find_one(queries.take(slice(query, query + 1)), query, terms, heap)
        return scanned

    def _find_one(self, graph: GraphBatch, query: int, terms: Terms, heap: TopKHeap) -> bool:
        steps, costs = self._costs.against(graph, 1)
        waiting, length = terms.allowed.copy(), _first_length(terms.k)
        allowed, watched = int(np.count_nonzero(waiting)), max(terms.k, _FEWEST_WATCHED)
        if terms.exact or costs[waiting].sum() <= SCAN_STEPS or allowed <= 2 * length:
            length = allowed
        sketch, leaders = _sketch(graph) if length < allowed else None, np.full(watched, -np.inf)
        # A shortlist tends to grow, so rows that are quickly prepared are all prepared for it.
        grows = sketch is not None and self._costs.preparing_steps <= SCAN_STEPS
        while waiting.any():
            whole = sketch is None or length >= allowed
            rows = np.flatnonzero(waiting) if whole else self._nearest(sketch, waiting, length)
            steps += costs[rows].sum()
            require_for_search(steps, 0)
            prepared = self._uses_prepared(allowed if grows else len(rows))
            (scores,) = (self._score_prepared if prepared else self._score)(
                graph, query, rows, heap
            )
            waiting[rows] = False
            if scores.max() <= leaders[0]:
                break
            leaders = np.sort(np.append(leaders, scores))[-watched:]
            length = allowed - int(np.count_nonzero(waiting))
        return not waiting.any()

    def _nearest(self, sketch: Any, among: Flags, count: int) -> Ints:
        nearest = TopKHeap.above(-np.inf, 1, count)
        self._sketches.find(sketch, Terms(among, count), nearest)
        return np.asarray(nearest.rows[nearest.rows != NO_ROW], np.int64)

    def _score_prepared(
        self, queries: GraphBatch, first_query: int, rows: Ints, heap: TopKHeap
    ) -> Floats:
        require_for_search(0, self.comparator.scratch(queries, self._smallest))
        scores = _prepared(self.comparator, self._rows)(queries, rows)
        heap.offer(first_query, scores, rows)
        return scores

    def _uses_prepared(self, rows: int) -> bool:
        """Preparing all rows for the sake of a few would pass the search's estimate."""
        room = min(_MOST_PREPARED_BYTES, current_budget().memory)
        return self._prepared_bytes <= room and 4 * rows >= len(self._rows)

    def steps(self, queries: GraphBatch, terms: Terms) -> float:
        """Of a shortlist, only the least that it can take: `find` asks for more as it grows."""
        allowed = int(np.count_nonzero(terms.allowed))
        fewest = allowed if terms.exact else min(2 * _first_length(terms.k), allowed)
        preparations = 1 if self._uses_prepared(fewest) else len(queries)
        own, costs = self._costs.against(queries, preparations)
        costs = costs[terms.allowed]
        if fewest < allowed and costs.sum() > SCAN_STEPS * len(queries):
            costs = np.partition(costs, fewest)[:fewest]
        return own + float(costs.sum()) if allowed else 0.0


@lru_cache(maxsize=4)
def _prepared(comparator: Pairwise[Any], rows: GraphBatch) -> SomeScores:
    """Kept for later queries. Few are, as no index's size counts them."""
    return comparator.against_some(rows, normalize=True)


def _sketch(graphs: GraphBatch) -> SparseMaps:
    with collect_warnings():  # they would be about a method that nobody asked for
        maps = _SKETCH.represent(graphs)
    assert isinstance(maps, SparseMaps)
    return maps


def _first_length(k: int) -> int:
    return 200 + 10 * k
