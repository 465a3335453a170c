"""Searching one segment by the mean of several queries' similarities.

The best rows by the mean need be among no single query's best. So every row gets the mean of its
ceilings, and rows are scored from the highest down until no other could win.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from graphkin_kernels.arrays import Floats
from graphkin_kernels.representations import Representation
from graphkin_kernels.runtime.budget import checkpoint
from graphkin_kernels.search.searcher import Searcher, Terms
from graphkin_kernels.search.top_k import TopKHeap

Fusion = Literal["max", "mean"]

_FIRST_PASS, _LONGEST_PASS = 32, 8192
_QUERIES_AT_ONCE = 64


def find_by_mean(
    searcher: Searcher[Any],
    similarities: Callable[[Floats], Floats],
    queries: Representation,
    terms: Terms,
    heap: TopKHeap,
) -> None:
    """`Searcher.find` with one heap for all queries, which holds similarities, not scores."""
    # Ceilings and scores are added in the same order, so that rounding keeps the former above.
    ceilings = np.zeros(len(terms.allowed))
    for query in range(len(queries)):
        checkpoint()
        one = queries.take(slice(query, query + 1))
        ceilings += similarities(searcher.ceilings(one, len(ceilings)))
    ceilings /= len(queries)
    rows, size = np.flatnonzero(terms.allowed), _FIRST_PASS + terms.k
    while len(rows := rows[heap.would_take(0, ceilings[rows], rows)]):
        highest = np.argpartition(-ceilings[rows], min(size, len(rows) - 1))[:size]
        chosen, totals = rows[highest], np.zeros(len(highest))
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            checkpoint()
            some = queries.take(slice(start, start + _QUERIES_AT_ONCE))
            for scores in searcher.scores(some, chosen):
                totals += similarities(scores)
        heap.offer(0, totals[None] / len(queries), chosen)
        rows, size = np.delete(rows, highest), min(4 * size, _LONGEST_PASS)
