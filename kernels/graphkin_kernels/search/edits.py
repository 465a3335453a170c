"""Searchers for edit distance and common subgraphs, whose hits come with proven bounds."""

from abc import abstractmethod
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.match.edits import BundledBatch, EditIndex
from graphkin_kernels.match.edits.bounds import typed_edges
from graphkin_kernels.match.edits.comparators import (
    ByCommonEdges,
    ByEdits,
    Selves,
    distance_details,
    shared_details,
)
from graphkin_kernels.match.edits.solver import steps_for
from graphkin_kernels.runtime.budget import Account, checkpoint
from graphkin_kernels.runtime.lazy import lazy
from graphkin_kernels.runtime.warnings import UNPROVEN, warn
from graphkin_kernels.search.pairwise import Scanner
from graphkin_kernels.search.searcher import Arrays, Terms
from graphkin_kernels.search.top_k import TopKHeap

_PAIRS_PER_QUERY = 20
"""Unless it must be exact, a query's search of a segment ends after the effort of so many pairs."""
_STEPS_PER_QUERY, _STEPS_PER_ROW, _STEPS_PER_HIT = 3e5, 30, 3e4
_FIRST_PASS, _LONGEST_PASS = 4, 256
_ROUNDING = 1e-14
_CUT_SHORT = (
    "a search ran out of effort, so nearer graphs may have been missed; set `exact` to let it go "
    "on, or narrow it with a threshold"
)


class _MatchingSearcher(Scanner[GraphBatch]):
    comparator: ByEdits | ByCommonEdges
    needs_floor = True

    def find(self, queries: GraphBatch, terms: Terms, heap: TopKHeap) -> bool:
        steps = np.inf if terms.exact else _PAIRS_PER_QUERY * steps_for(self.comparator.effort)
        proven = True
        for query in range(len(queries)):
            checkpoint()
            with Account(work="this search", cure="") as account:
                settled = self._find_one(queries.take([query]), query, terms, heap, steps)
            if not settled:
                warn(_CUT_SHORT if account.steps >= steps else UNPROVEN)
            proven &= settled
        return proven

    @abstractmethod
    def _find_one(
        self, graph: GraphBatch, query: int, terms: Terms, heap: TopKHeap, steps: float
    ) -> bool:
        """Whether the hits and their scores are proven."""

    def steps(self, queries: GraphBatch, terms: Terms) -> float:
        """The least, as for the comparators."""
        hits = min(terms.k, int(np.count_nonzero(terms.allowed)))
        rows = _STEPS_PER_ROW * len(terms.allowed)
        return len(queries) * (_STEPS_PER_QUERY + rows + _STEPS_PER_HIT * hits)


class EditSearcher(_MatchingSearcher):
    comparator: ByEdits

    @lazy
    def _index(self) -> EditIndex:
        return EditIndex(self._rows)

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._index.nbytes

    def ceilings(self, query: GraphBatch, count: int) -> Floats:
        return self.comparator.similarities(self._index.lower_bounds(query, self.comparator.costs))

    def _find_one(
        self, graph: GraphBatch, query: int, terms: Terms, heap: TopKHeap, steps: float
    ) -> bool:
        floor = float(heap.floors[query])
        found = self._index.search(
            graph,
            k=terms.k,
            max_distance=(1 + _ROUNDING) / floor - 1 if floor > 0 else None,
            costs=self.comparator.costs,
            effort=self.comparator.effort,
            allowed=terms.allowed,
            most_steps=steps,
        )
        heap.offer(query, self.comparator.similarities(found.distances)[None], found.positions)
        details = map(distance_details, found.distances.tolist(), found.lower_bounds.tolist())
        heap.note(query, found.positions, details)
        return bool(found.exact.all()) and not len(found.undecided)


class CommonEdgeSearcher(_MatchingSearcher):
    """Takes rows in the order of a bound on their score, until the bound falls short."""

    comparator: ByCommonEdges

    def __init__(self, comparator: Comparator[Any], arrays: Arrays) -> None:
        super().__init__(comparator, arrays)
        self._graphs, self._edges = BundledBatch(self._rows), typed_edges(self._rows)
        self._selves = Selves.of(self.comparator, self._rows)

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._graphs.nbytes + self._edges.nbytes

    def ceilings(self, query: GraphBatch, count: int) -> Floats:
        own = Selves.of(self.comparator, query)
        most = np.minimum(self._edges.overlaps(typed_edges(query)), self._selves.edges)
        return np.asarray(own.normalized(np.minimum(most, own.edges), self._selves)[0])

    def _find_one(
        self, graph: GraphBatch, query: int, terms: Terms, heap: TopKHeap, steps: float
    ) -> bool:
        own, bundled = Selves.of(self.comparator, graph), BundledBatch(graph)
        ceilings = self.ceilings(graph, len(terms.allowed))
        rows, size = np.flatnonzero(terms.allowed & (ceilings >= heap.floors[query])), _FIRST_PASS
        rows, unproven = rows[np.argsort(-ceilings[rows], kind="stable")], [rows[:0]]
        with Account(work="this search", cure="") as account:
            while len(rows) and (account.steps < steps or np.isinf(heap.floors[query])):
                some, rows, size = rows[:size], rows[size:], min(2 * size, _LONGEST_PASS)
                theirs = self._selves.take(some)
                needed = max(heap.floors[query], 0) * np.sqrt(own.edges * theirs.edges)
                needed = np.ceil(needed * (1 - _ROUNDING)).astype(np.int64)
                pairs = np.column_stack((np.zeros_like(some), some))
                found = self.comparator.solve(bundled, self._graphs, pairs, needed)
                heap.offer(query, own.normalized(found.edge_counts, theirs), some)
                counts = found.edge_counts.tolist(), found.upper_bounds.tolist()
                heap.note(query, some, map(shared_details, *counts))
                ceilings[some] = own.normalized(found.upper_bounds, theirs)[0]
                unproven.append(some[~found.exact])
                rows = _contenders(rows, ceilings, heap, query)
        return not len(_contenders(np.concatenate([rows, *unproven]), ceilings, heap, query))


def _contenders(rows: Ints, ceilings: Floats, heap: TopKHeap, query: int) -> Ints:
    floor, worst_row = heap.floors[query], heap.rows[query, 0]
    tied = (ceilings[rows] == floor) & (rows <= worst_row)
    return np.asarray(rows[(ceilings[rows] > floor) | tied])
