"""Searchers for comparators that must be asked about each pair, and are slow to answer."""

from dataclasses import fields
from typing import Any, Self, get_args

import msgspec
import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.compare.transport import Transport
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.labels import LabelParts
from graphkin_kernels.match.coded_graphs import CodedGraphs
from graphkin_kernels.representations import Cacheable, DenseVectors, PointSets
from graphkin_kernels.runtime.budget import STEPS_PER_SECOND, checkpoint, current_budget, require
from graphkin_kernels.runtime.lazy import lazy
from graphkin_kernels.search.searcher import Arrays, Rows, Searcher, Terms, prefixed, under
from graphkin_kernels.search.top_k import TopKHeap

_ROWS_PER_PASS, _FIRST_PASS = 1024, 16
_SCRATCH_PER_PASS = 2**28
_UNPRUNED_SHARE = 0.25  # a guess, for estimates only
_KINDS = {frozenset(field.name for field in fields(kind)): kind for kind in get_args(Cacheable)}


class Scanner(Searcher[Rows]):
    """Compares each query with every row."""

    @classmethod
    def build(cls, comparator: Comparator[Any], rows: Rows) -> Self:
        return cls(comparator, prefixed("rows", arrays_of(rows)))

    @lazy
    def _rows(self) -> Any:
        arrays: dict[str, Any] = under("rows", self.arrays)
        if "edges" not in arrays:
            return _KINDS[frozenset(arrays)](**arrays)
        label_parts = msgspec.json.decode(arrays.pop("label_parts").data, type=LabelParts)
        return GraphBatch.from_arrays(arrays, label_parts)

    def take(self, rows: Ints) -> Rows:
        taken: Rows = self._rows.take(rows)
        return taken

    def find(self, queries: Rows, terms: Terms, heap: TopKHeap) -> bool:
        for query in range(len(queries)):
            one = queries.take(slice(query, query + 1))
            self._score(one, query, np.flatnonzero(terms.allowed), heap)
        return True

    def steps(self, queries: Rows, terms: Terms) -> float:
        if not terms.allowed.any():
            return 0.0
        rows = self._rows if terms.allowed.all() else self.take(np.flatnonzero(terms.allowed))
        return self.comparator.steps(queries, rows)

    def obstacle(self, queries: Rows, terms: Terms) -> int | None:
        budget, query = current_budget(), queries.take([_sizes(queries).argmin()])

        def fits(row: Rows) -> bool:
            seconds = self.comparator.steps(query, row) / STEPS_PER_SECOND
            return (
                seconds <= budget.seconds and self.comparator.scratch(query, row) <= budget.memory
            )

        largest = int((_sizes(self._rows) * terms.allowed).argmax())
        to_blame = fits(self._smallest) and not fits(self.take(np.array([largest])))
        return largest if to_blame and terms.allowed[largest] else None

    @lazy
    def _smallest(self) -> Rows:
        return self.take(np.array([_sizes(self._rows).argmin()]))

    def _score(self, queries: Rows, first_query: int, rows: Ints, heap: TopKHeap) -> Floats:
        scores = self.scores(queries, rows)
        heap.offer(first_query, scores, rows)
        return scores

    def scores(self, queries: Rows, rows: Ints) -> Floats:
        scores = np.empty((len(queries), len(rows)))
        for start in range(0, len(rows), _ROWS_PER_PASS):
            columns = slice(start, start + _ROWS_PER_PASS)
            some = self.take(rows[columns])
            for query in range(len(queries)):
                scores[query, columns] = self._matrix(queries.take(slice(query, query + 1)), some)
        return scores

    def _matrix(self, queries: Rows, rows: Rows) -> Floats:
        """Rows that need much memory together are scored apart: only a single one is refused."""
        checkpoint()
        scratch, half = self.comparator.scratch(queries, rows), len(rows) // 2
        if half and scratch > min(_SCRATCH_PER_PASS, current_budget().memory):
            alone = self.comparator.scratch(queries, self._smallest)
            if scratch > min(2 * alone, current_budget().memory):
                halves = rows.take(slice(half)), rows.take(slice(half, None))
                return np.hstack([self._matrix(queries, some) for some in halves])
        require_for_search(0, scratch)
        return self.comparator.matrix(queries, rows, normalize=True)


class BoundedScanner(Scanner[PointSets]):
    """Takes rows in the order of a bound on their score, until the bound falls short."""

    comparator: Transport

    @classmethod
    def build(cls, comparator: Comparator[Any], rows: PointSets) -> Self:
        assert isinstance(comparator, Transport)
        centroids = {"centroids": comparator.centroids(rows).values}
        return cls(comparator, prefixed("rows", arrays_of(rows)) | centroids)

    def find(self, queries: PointSets, terms: Terms, heap: TopKHeap) -> bool:
        for query in range(len(queries)):
            checkpoint()
            points = queries.take(slice(query, query + 1))
            distances = self._lower_bounds(points)
            ceilings = self.comparator.similarities(distances)
            rows = np.flatnonzero(terms.allowed & (ceilings >= heap.floors[query]))
            rows, size = rows[np.argsort(distances[rows])], _FIRST_PASS
            while len(rows):
                self._score(points, query, rows[:size], heap)
                rows, size = rows[size:], size * 2
                rows = rows[ceilings[rows] >= heap.floors[query]]
        return True

    def ceilings(self, query: PointSets, count: int) -> Floats:
        return self.comparator.similarities(self._lower_bounds(query))

    def _lower_bounds(self, query: PointSets) -> Floats:
        transport, centroids = self.comparator, DenseVectors(self.arrays["centroids"])
        return transport.lower_bounds(transport.centroids(query), centroids).ravel()

    def steps(self, queries: PointSets, terms: Terms) -> float:
        allowed = int(np.count_nonzero(terms.allowed))
        unpruned = max(_UNPRUNED_SHARE * allowed, min(allowed, _FIRST_PASS + 2 * terms.k))
        return super().steps(queries, terms) * unpruned / max(allowed, 1)


def require_for_search(steps: float, memory: float) -> None:
    """The sweep that runs a searcher knows the cure, and puts it in."""
    require(steps, memory, work="this search", cure="")


def _sizes(rows: Any) -> Ints:
    if isinstance(rows, GraphBatch):
        return rows.node_counts + rows.edge_counts
    return np.ones(len(rows), np.int64) if isinstance(rows, DenseVectors) else rows.sizes


def arrays_of(rows: Any) -> Arrays:
    """The arrays that a representation holds, by field name."""
    if isinstance(rows, CodedGraphs):
        return rows.arrays()
    if not isinstance(rows, GraphBatch):
        return {field.name: getattr(rows, field.name) for field in fields(rows)}
    label_parts = np.frombuffer(msgspec.json.encode(rows.label_parts), np.uint8)
    return rows.arrays() | {"label_parts": label_parts}
