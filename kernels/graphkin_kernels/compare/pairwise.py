"""The base of comparators that compute a kernel pair by pair, with no feature map."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from graphkin_kernels.arrays import Floats, Hashes, Ints
from graphkin_kernels.compare.base import (
    Comparator,
    check_overflow,
    mirror_rows,
    normalize_in_place,
)
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.runtime.threads import map_ranges

Prepared = TypeVar("Prepared")
SomeScores = Callable[[GraphBatch, Ints], Floats]

_STEPS_PER_PAIR = 30.0
_BUCKETS = 61


class _Side(NamedTuple):
    prepared: Any
    work: Floats


class Pairwise(Comparator[GraphBatch], Generic[Prepared]):
    """A symmetric kernel on the graphs themselves. A subclass is a frozen dataclass.

    It says how to score a list of pairs and what they cost, and gets threads, cancelling, the
    symmetric half, normalisation and the check for overflow from here.
    """

    name = "pairwise"
    searcher = "graphkin_kernels.search.shortlist:Shortlister"

    @abstractmethod
    def prepare(self, batch: GraphBatch) -> Prepared:
        """Whatever depends on one graph alone, such as its distances. Called once per side."""

    @abstractmethod
    def score(self, left: Prepared, right: Prepared, rows: Ints, columns: Ints) -> Floats:
        """The kernel of each pair `rows[p]`, `columns[p]`; rows come in runs. Called on threads."""

    @abstractmethod
    def work(self, batch: GraphBatch) -> Floats:
        """A row per graph, such that a pair takes about the dot product of its rows in steps."""

    def preparing_steps(self, batch: GraphBatch) -> float:
        return 0.0

    def separates(self, batch: GraphBatch) -> bool:
        """Whether these graphs have feature maps after all, so that no pair is worked on."""
        return False

    def steps(self, left: GraphBatch, right: GraphBatch | None) -> float:
        ours = self._work(left)
        steps = self.preparing_steps(left) + np.square(ours).sum()
        if right is None:
            return float(steps + (np.square(ours.sum(0)).sum() - np.square(ours).sum()) / 2)
        theirs = self._work(right)
        steps += self.preparing_steps(right) + np.square(theirs).sum()
        return float(steps + ours.sum(0) @ theirs.sum(0))

    def matrix(self, left: GraphBatch, right: GraphBatch | None, *, normalize: bool) -> Floats:
        if right is not None:
            return self.against(right, normalize=normalize)(left)
        side = self._side(left)
        matrix = self._table(side, side, np.arange(len(left)), upper_only=True)
        mirror_rows(matrix, 0, len(matrix))
        if normalize:
            selves = matrix.diagonal().copy()
            normalize_in_place(matrix, selves, selves)
        return matrix

    def against(self, right: GraphBatch, *, normalize: bool) -> Callable[[GraphBatch], Floats]:
        scores, every = self.against_some(right, normalize=normalize), np.arange(len(right))
        return lambda left: scores(left, every)

    def against_some(self, right: GraphBatch, *, normalize: bool) -> SomeScores:
        """Like `against`, for the graphs at given positions. Each scores itself at most once."""
        theirs, their_selves = self._side(right), np.full(len(right), np.nan)

        def scores(left: GraphBatch, columns: Ints) -> Floats:
            ours = self._side(left)
            matrix = self._table(ours, theirs, columns, upper_only=False)
            if normalize:
                new = columns[np.isnan(their_selves[columns])]
                their_selves[new] = self._selves(theirs, new)
                our_selves = self._selves(ours, np.arange(len(left)))
                normalize_in_place(matrix, our_selves, their_selves[columns])
            return matrix

        return scores

    def _work(self, batch: GraphBatch) -> Floats:
        return np.column_stack((self.work(batch), np.full(len(batch), _STEPS_PER_PAIR**0.5)))

    def _side(self, batch: GraphBatch) -> _Side:
        return _Side(self.prepare(batch), self._work(batch))

    def _selves(self, side: _Side, graphs: Ints) -> Floats:
        return self._pairs(side, side, graphs, graphs, np.square(side.work[graphs]).sum(1))

    def _table(self, left: _Side, right: _Side, chosen: Ints, *, upper_only: bool) -> Floats:
        matrix, their_work = np.empty((len(left.work), len(chosen))), right.work[chosen]
        firsts = np.arange(len(matrix)) * upper_only

        def fill(start: int, stop: int) -> None:
            wanted = np.arange(matrix.shape[1]) >= firsts[start:stop, None]
            rows, columns = np.nonzero(wanted)
            steps = np.einsum("ik,jk->ij", left.work[start:stop], their_work)[wanted]
            scores = self._pairs(left, right, rows + start, chosen[columns], steps)
            matrix[start:stop][wanted] = scores

        faced = np.cumsum(their_work[::-1], 0)[::-1] if upper_only else their_work.sum(0)
        map_ranges(fill, (left.work * faced).sum(1))
        return matrix

    def _pairs(self, left: _Side, right: _Side, rows: Ints, columns: Ints, steps: Floats) -> Floats:
        def chunk(start: int, stop: int) -> Floats:
            return self.score(left.prepared, right.prepared, rows[start:stop], columns[start:stop])

        scores = np.concatenate(map_ranges(chunk, steps)) if len(rows) else np.zeros(0)
        check_overflow(scores)
        return scores


def key_histograms(offsets: Ints, keys: Hashes, weights: Floats | None = None) -> Floats:
    """For `work`: the dot product of two rows is about the number of pairs with equal keys."""
    graphs = len(offsets) - 1
    cells = np.repeat(np.arange(graphs) * _BUCKETS, np.diff(offsets))
    cells += (keys % np.uint64(_BUCKETS)).astype(np.int64)
    counts = np.bincount(cells, weights, graphs * _BUCKETS)
    return counts.astype(np.float64).reshape(graphs, _BUCKETS)
