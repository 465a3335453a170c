"""All pairs of an index's rows that are near enough, found by searching it for its own rows."""

from collections.abc import Callable
from itertools import product
from math import comb
from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Floats, Ints, offsets_of
from graphkin_kernels.errors import TooExpensive, brief
from graphkin_kernels.runtime.budget import Account, checkpoint, require
from graphkin_kernels.search.hits import FIRST_K, Hits, Sweep
from graphkin_kernels.search.index import Index, check_threshold
from graphkin_kernels.search.searcher import Terms

MOST_PAIRS = 5_000_000
_FIRST_ROUND, _LARGEST_ROUND = 256, 8192
_ONE = 1 - 1e-9  # but for rounding
_WORK = "finding the duplicates"
_COPIES_CURE = "delete the copies, or use a method that tells these graphs apart"


class Duplicates(NamedTuple):
    ids: list[str]
    """Those that are in a pair, rising. The other fields give places in this list."""
    payloads: list[memoryview]
    firsts: Ints
    seconds: Ints
    similarities: Floats
    """Falling. The first of a pair has the lower id, unless the score depends on the order."""
    clusters: Ints
    """For each id, the number of the group that pairs join it to; the largest group is 0."""
    exact: bool


def find_duplicates(
    index: Index,
    min_similarity: float,
    *,
    exact: bool = False,
    most_pairs: int = MOST_PAIRS,
    progress: Callable[[float], None] = lambda done: None,
) -> Duplicates:
    """All pairs of the index's rows that score at least `min_similarity`, and their clusters.

    `exact` rules out approximate search. More than `most_pairs` pairs raise an error. `progress`
    is called with the fraction done.
    """
    check_threshold(min_similarity)
    segments, symmetric = index.segments, index.comparator.symmetric
    starts = offsets_of([len(segment.alive) for segment in segments])
    sweep = Sweep(
        index.comparator.ranking, segments, [s.alive for s in segments], min_similarity, exact, True
    )
    try:
        _require_steps(sweep)
        with Account(work=_WORK, cure=""):
            codes, similarities, complete = _pairs(sweep, symmetric, most_pairs, progress)
    except TooExpensive as error:
        narrows = segments[0].searcher.prunes_by_threshold
        cures = ["raise min_similarity"] * (narrows and min_similarity < 1)
        queries = segments[0].searcher.take(np.flatnonzero(segments[0].alive)[:_FIRST_ROUND])
        raise sweep.cured(error, queries, *cures, "split the collection") from None
    if not complete:
        sweep.warn_of_misses("pairs")
    pairs, chosen = np.unique(codes, return_index=True)
    scores = similarities[chosen]
    _limit(len(pairs), most_pairs, scores)
    checkpoint()
    members, ends = np.unique(np.divmod(pairs, max(starts[-1], 1)), return_inverse=True)
    in_segments = np.split(members, np.searchsorted(members, starts[1:]))
    ids, payloads = [], []
    for start, segment, its in zip(starts, segments, in_segments, strict=False):
        ids += segment.ids.strings(its - start)
        payloads += segment.payloads.views(its - start)
    checkpoint()
    by_id = sorted(range(len(ids)), key=ids.__getitem__)
    ids, payloads = [ids[place] for place in by_id], [payloads[place] for place in by_id]
    ends = np.argsort(by_id)[ends.reshape(2, -1)]
    firsts, seconds = np.sort(ends, 0) if symmetric else ends
    checkpoint()
    order = np.argsort(firsts * len(ids) + seconds)
    checkpoint()
    order = order[np.argsort(-scores[order], kind="stable")]
    checkpoint()
    clusters = _clusters(firsts, seconds, len(ids))
    return Duplicates(
        ids, payloads, firsts[order], seconds[order], scores[order], clusters, complete
    )


def _require_steps(sweep: Sweep) -> None:
    """For all the rows at once, so that too much work is refused before any of it is done."""
    steps, floor = 0.0, sweep.ranking.floor(sweep.min_similarity)
    for source, target in product(sweep.segments, repeat=2):
        checkpoint()
        terms = Terms(target.alive, FIRST_K, sweep.exact, one_way=True)
        steps += target.searcher.steps_for_own(source.searcher, source.alive, terms, floor)
        require(steps, 0, work=_WORK, cure="")


def _pairs(
    sweep: Sweep, symmetric: bool, most_pairs: int, progress: Callable[[float], None]
) -> tuple[Ints, Floats, bool]:
    """A code and a score for each pair, perhaps twice over, and whether none was missed."""
    segments, total = sweep.segments, sum(segment.count for segment in sweep.segments)
    starts = offsets_of([len(segment.alive) for segment in segments])
    codes, similarities = [np.zeros(0, np.int64)], [np.zeros(0)]
    complete, done, found, size = True, 0, 0, _FIRST_ROUND

    def check(hits: Hits, count: int) -> None:
        """Each query may find itself, and a pair may be found from both ends."""
        if symmetric:
            _limit_copies(sweep, hits, most_pairs)
        _limit((found + count - size) // 2, most_pairs, hits.similarities, *similarities)

    for start, segment in zip(starts, segments, strict=False):
        waiting = np.flatnonzero(segment.alive)
        while len(waiting):
            rows, waiting = waiting[:size], waiting[size:]
            hits = sweep.every(segment.searcher.take(rows), check)
            ours, theirs = start + rows[hits.queries], starts[hits.segments] + hits.rows
            if symmetric:
                ours, theirs = np.minimum(ours, theirs), np.maximum(ours, theirs)
            codes.append((ours * starts[-1] + theirs)[ours != theirs])
            similarities.append(hits.similarities[ours != theirs])
            complete &= hits.exact
            done, found = done + len(rows), found + len(codes[-1])
            # Rounds grow only while they find little, so that too low a threshold fails early.
            size = min(size * 2, _LARGEST_ROUND) if len(ours) < most_pairs // 20 else size
            progress(done / total)
    return np.concatenate(codes), np.concatenate(similarities), complete


def _limit(pairs: int, most: int, *scores: Floats) -> None:
    """A higher threshold is no cure for pairs that score 1, so the cure goes by `scores`."""
    if pairs <= most:
        return
    problem, cure = f"more than {most} pairs are this alike", "raise it"
    share_of_ones = np.mean(np.concatenate(scores) >= _ONE)
    if share_of_ones == 1:
        problem, cure = f"{problem}, and all found so far score 1", _COPIES_CURE
    elif share_of_ones > 0.5:
        problem, cure = f"{problem}, and most found so far score 1", f"raise it, {_COPIES_CURE}"
    raise TooExpensive("min_similarity", problem, cure)


def _limit_copies(sweep: Sweep, hits: Hits, most: int) -> None:
    """Rows that score 1 with one query do so with each other too."""
    ones = hits.where(hits.similarities >= _ONE)
    counts = np.bincount(ones.queries, minlength=1)
    if comb(copies := int(counts.max()), 2) > most:
        one = ones.where(ones.queries == counts.argmax())
        name = brief(sweep.segments[one.segments[0]].ids.strings(one.rows[:1])[0])
        problem = (
            f"at least {copies} graphs, such as {name}, score 1 with each other, which makes "
            f"more than {most} pairs at any threshold"
        )
        raise TooExpensive("collection", problem, _COPIES_CURE)


def _clusters(firsts: Ints, seconds: Ints, count: int) -> Ints:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(firsts), np.bool_), (firsts, seconds)), (count, count))
    groups = connected_components(links, directed=False)[1]
    numbers: Ints = np.argsort(np.argsort(-np.bincount(groups), kind="stable"))[groups]
    return numbers
