"""The hits of a scan, as they are found. Threads share a log without locks or the GIL.

Each takes the next segment when it is free, and raises its score to beat by the others' hits too.
With a fixed half of the segments each, a query would wait for the slower thread, and prune less.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from graphkin_kernels.arrays import Floats, Ints, Nodes
from graphkin_kernels.compiled import borrowing, compiled
from graphkin_kernels.search.top_k import NO_ROW, replace_worst

_CLAIMED, _LOGGED = range(2)


class HitLog(NamedTuple):
    counters: Ints
    """The segments that have been claimed, and the hits that have been given a place."""
    places: Ints
    """Three lines: the query, segment and row of each hit."""
    scores: Floats
    """NaN until written. Other threads rely on nothing else, so may share only a single query."""


def new_log(most_hits: int) -> HitLog:
    counters, places = np.zeros(2, np.int64), np.zeros((3, most_hits), np.int64)
    return HitLog(counters, places, np.full(most_hits, np.nan))


@borrowing
def claim_segment(log: HitLog) -> int:
    """0, 1, 2 and so on, each to one caller only."""
    number: int = _fetch_and_increment(log.counters, _CLAIMED)
    return number


@borrowing
def append(log: HitLog, query: int, segment: int, row: int, score: float) -> None:
    hit = _fetch_and_increment(log.counters, _LOGGED)
    log.places[0, hit], log.places[1, hit], log.places[2, hit] = query, segment, row
    log.scores[hit] = score


@compiled
def new_heaps(floors: Floats, k: int) -> Floats:
    """For each query, a heap of `k` scores that are all at its floor."""
    heaps = np.empty((len(floors), k))
    for query in range(len(floors)):
        for place in range(k):
            heaps[query, place] = floors[query]
    return heaps


@compiled
def read_into(log: HitLog, start: int, heaps: Floats, no_rows: Nodes) -> int:
    """Offer the scores from `start` on to their queries' heaps, and say where to go on from."""
    for hit in range(start, len(log.scores)):
        score = log.scores[hit]
        if np.isnan(score):
            return hit
        heap = heaps[log.places[0, hit]]
        if score > heap[0]:
            replace_worst(heap, no_rows, score, int(np.int64(NO_ROW)))
    return len(log.scores)


@compiled
def best_hits(log: HitLog, floors: Floats, k: int) -> tuple[Ints, Floats]:
    """The `places` and scores of each query's `k` best hits, and of all that tie with the last."""
    heaps = new_heaps(floors, k)
    logged, kept = read_into(log, int(np.int64(0)), heaps, np.full(k, NO_ROW, np.int32)), 0
    places, scores = log.places, log.scores
    for hit in range(logged):
        if scores[hit] >= heaps[places[0, hit], 0]:
            for line in range(3):
                places[line, kept] = places[line, hit]
            scores[kept] = scores[hit]
            kept += 1
    return places[:, :kept].copy(), scores[:kept].copy()


@intrinsic  # type: ignore[untyped-decorator]
def _fetch_and_increment(_: Any, counters: Any, index: Any) -> Any:
    """Atomically add 1 to `counters[index]`, and give what it was."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        one = context.get_constant(types.int64, 1)
        return builder.atomic_rmw("add", builder.gep(data, [arguments[1]]), one, "seq_cst")

    return types.int64(counters, types.int64), generate
