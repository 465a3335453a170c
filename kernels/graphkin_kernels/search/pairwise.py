"""Searchers for comparators that must be asked about each pair, and are slow to answer."""

from dataclasses import fields
from functools import lru_cache
from typing import Any, Self

import msgspec
import numpy as np

from graphkin_kernels.arrays import Array, Ints
from graphkin_kernels.budget import checkpoint
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.compare.pairwise import Pairwise, SomeScores
from graphkin_kernels.compare.transport import Transport
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.labels import LabelParts
from graphkin_kernels.lazy import lazy
from graphkin_kernels.methods.wl_attributed import WLAttributed
from graphkin_kernels.representations import DenseVectors, PointSets
from graphkin_kernels.search.best import NO_ROW, Best
from graphkin_kernels.search.searcher import Arrays, Rows, Searcher, Terms, prefixed, under
from graphkin_kernels.search.sparse import SparseSearcher

SCAN_STEPS = 5e7
"""A query that can be compared with a whole segment in this many steps is."""
_ROWS_PER_PASS, _SAMPLED_ROWS = 1024, 32
_FIRST_PASS = 16
_MOST_PREPARED_BYTES = 2**26
_UNPRUNED_SHARE = 0.25  # a guess, for estimates only
_SKETCH = WLAttributed(iterations=2)


class Scanner(Searcher[Rows]):
    """Compares each query with every row."""

    @classmethod
    def build(cls, comparator: Comparator[Any], rows: Rows) -> Self:
        return cls(comparator, prefixed("rows", arrays_of(rows)))

    @lazy
    def _rows(self) -> Any:
        arrays: dict[str, Any] = under("rows", self.arrays)
        if "edges" not in arrays:
            return PointSets(**arrays)
        arrays["label_parts"] = msgspec.json.decode(arrays["label_parts"].data, type=LabelParts)
        nothing = [None] * len(arrays["carries"])
        return GraphBatch(**arrays, ids=nothing, targets=nothing)

    def take(self, rows: Ints) -> Rows:
        taken: Rows = self._rows.take(rows)
        return taken

    def find(self, queries: Rows, terms: Terms, best: Best) -> bool:
        self._score(queries, 0, np.flatnonzero(terms.allowed), best)
        return True

    def steps(self, queries: Rows, terms: Terms) -> float:
        return self._steps_per_row(queries) * np.count_nonzero(terms.allowed)

    @lazy
    def _sample(self) -> Rows:
        return self.take(np.arange(0, len(self._rows), len(self._rows) // _SAMPLED_ROWS + 1))

    def _steps_per_row(self, queries: Rows) -> float:
        return self.comparator.steps(queries, self._sample) / len(self._sample)

    def _score(self, queries: Rows, first_query: int, rows: Ints, best: Best) -> None:
        for start in range(0, len(rows), _ROWS_PER_PASS):
            checkpoint()
            some = rows[start : start + _ROWS_PER_PASS]
            scores = self.comparator.matrix(queries, self.take(some), normalize=True)
            best.offer(first_query, scores, some)


class BoundedScanner(Scanner[PointSets]):
    """Takes rows in the order of a bound on their score, until the bound falls short."""

    comparator: Transport

    @classmethod
    def build(cls, comparator: Comparator[Any], rows: PointSets) -> Self:
        assert isinstance(comparator, Transport)
        centroids = {"centroids": comparator.centroids(rows).values}
        return cls(comparator, prefixed("rows", arrays_of(rows)) | centroids)

    def find(self, queries: PointSets, terms: Terms, best: Best) -> bool:
        transport, centroids = self.comparator, DenseVectors(self.arrays["centroids"])
        for query in range(len(queries)):
            points = queries.take(slice(query, query + 1))
            (distances,) = transport.lower_bounds(transport.centroids(points), centroids)
            ceilings = transport.similarities(distances)
            rows = np.flatnonzero(terms.allowed & (ceilings >= best.floors[query]))
            rows, size = rows[np.argsort(distances[rows])], _FIRST_PASS
            while len(rows):
                self._score(points, query, rows[:size], best)
                rows, size = rows[size:], size * 2
                rows = rows[ceilings[rows] >= best.floors[query]]
        return True

    def steps(self, queries: PointSets, terms: Terms) -> float:
        allowed = int(np.count_nonzero(terms.allowed))
        unpruned = max(_UNPRUNED_SHARE * allowed, min(allowed, _FIRST_PASS + 2 * terms.k))
        return self._steps_per_row(queries) * unpruned


class Shortlister(Scanner[GraphBatch]):
    """Where a scan is slow, scores only the graphs that are nearest under `wl_attributed`."""

    comparator: Pairwise[Any]

    @classmethod
    def build(cls, comparator: Comparator[Any], rows: GraphBatch) -> Self:
        sketches = SparseSearcher.build(_SKETCH.comparator, _SKETCH.represent(rows))  # type: ignore[arg-type]
        arrays = prefixed("rows", arrays_of(rows)) | prefixed("sketches", sketches.arrays)
        return cls(comparator, arrays)

    @lazy
    def _sketches(self) -> Searcher[Any]:
        return SparseSearcher(_SKETCH.comparator, under("sketches", self.arrays))

    def find(self, queries: GraphBatch, terms: Terms, best: Best) -> bool:
        length = _shortlist_length(terms.k)
        scanned = True
        for query in range(len(queries)):
            graph, rows = queries.take(slice(query, query + 1)), np.flatnonzero(terms.allowed)
            if not terms.exact and len(rows) > length and super().steps(graph, terms) > SCAN_STEPS:
                nearest = Best.above(-np.inf, 1, length)
                self._sketches.find(_SKETCH.represent(graph), Terms(terms.allowed, length), nearest)
                rows, scanned = nearest.rows[nearest.rows != NO_ROW].astype(np.int64), False
            self._score(graph, query, rows, best)
        return scanned

    def _score(self, queries: GraphBatch, first_query: int, rows: Ints, best: Best) -> None:
        # Preparing all rows for the sake of a few would pass the search's estimate.
        if 4 * len(rows) >= len(self._rows) and (scores := _prepared(self.comparator, self._rows)):
            best.offer(first_query, scores(queries, rows), rows)
        else:
            super()._score(queries, first_query, rows, best)

    def steps(self, queries: GraphBatch, terms: Terms) -> float:
        each, allowed = self._steps_per_row(queries), np.count_nonzero(terms.allowed)
        shortlisted = max(each * _shortlist_length(terms.k), SCAN_STEPS * len(queries))
        return min(each * allowed, np.inf if terms.exact else shortlisted)


@lru_cache(maxsize=4)
def _prepared(comparator: Pairwise[Any], rows: GraphBatch) -> SomeScores | None:
    """Kept for later queries, unless it is large. Few are, as no index's size counts them."""
    small = comparator.scratch(rows, None) <= _MOST_PREPARED_BYTES
    return comparator.against_some(rows, normalize=True) if small else None


def _shortlist_length(k: int) -> int:
    return 200 + 10 * k


def arrays_of(rows: Any) -> Arrays:
    """Any representation's contents."""
    held = {field.name: getattr(rows, field.name) for field in fields(rows)}
    arrays: dict[str, Array] = {k: v for k, v in held.items() if isinstance(v, np.ndarray)}
    if isinstance(rows, GraphBatch):
        arrays["label_parts"] = np.frombuffer(msgspec.json.encode(rows.label_parts), np.uint8)
    return arrays
