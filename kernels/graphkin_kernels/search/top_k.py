"""The k best scores of each query so far, which every kind of searcher feeds and prunes by."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from graphkin_kernels.arrays import Flags, Floats, Ints, Nodes
from graphkin_kernels.compiled import compiled, inlined

NO_ROW = np.iinfo(np.int32).max


class TopKHeap(NamedTuple):
    """A heap for each query, with the worst entry first. Of equal scores the lower row is better.

    `NO_ROW` stands beside a score that is only a bar to reach: the least similarity asked for, or
    a hit in an earlier segment. It loses every tie, so ties between segments are all reported.
    """

    scores: Floats
    rows: Nodes
    details: dict[tuple[int, int], dict[str, Any]] | None = None
    """By query and row: what a searcher says of a hit besides its score."""

    @classmethod
    def above(cls, floor: float, queries: int, k: int) -> Self:
        return cls(
            np.full((queries, k), floor, np.float64), np.full((queries, k), NO_ROW, np.int32)
        )

    @property
    def floors(self) -> Floats:
        """For each query, the score below which a row is of no interest."""
        return self.scores[:, 0]

    def would_take(self, query: int, scores: Floats, rows: Ints) -> Flags:
        """Which of these entries beat the worst in a query's heap."""
        worst, worst_row = self.scores[query, 0], self.rows[query, 0]
        return np.asarray((scores > worst) | ((scores == worst) & (rows < worst_row)))

    def offer(self, first_query: int, scores: Floats, rows: Ints) -> None:
        """Consider a matrix with a line per query from `first_query` on, and a column per row."""
        _offer(self.scores, self.rows, first_query, np.ascontiguousarray(scores), rows)

    def note(self, query: int, rows: Ints, details: Iterable[dict[str, Any]]) -> None:
        """Give these rows' hits more keys, such as `distance`."""
        if self.details is not None:
            self.details.update(zip(((query, row) for row in rows.tolist()), details, strict=True))


@inlined
def beats(score: float, row: int, other_score: float, other_row: int) -> bool:
    return score > other_score or (score == other_score and row < other_row)


@compiled
def replace_worst(scores: Floats, rows: Nodes, score: float, row: int) -> None:
    """Put an entry that beats the worst of one heap in its place."""
    parent, child = 0, 1
    while child < len(scores):
        second = min(child + 1, len(scores) - 1)
        if beats(scores[child], rows[child], scores[second], rows[second]):
            child = second
        if not beats(score, row, scores[child], rows[child]):
            break
        scores[parent], rows[parent] = scores[child], rows[child]
        parent, child = child, 2 * child + 1
    scores[parent], rows[parent] = score, row


@compiled
def _offer(best: Floats, best_rows: Nodes, first_query: int, scores: Floats, rows: Ints) -> None:
    for line in range(len(scores)):
        heap, heap_rows = best[first_query + line], best_rows[first_query + line]
        for column in range(len(rows)):
            if beats(scores[line, column], rows[column], heap[0], heap_rows[0]):
                replace_worst(heap, heap_rows, scores[line, column], rows[column])
