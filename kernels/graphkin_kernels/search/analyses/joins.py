"""Self-joins: three ways to find all pairs of members that reach a similarity.

A join hands over its pairs as it finds them, and so holds few at a time. Under a symmetric score
each pair comes once, in either order. Otherwise a pair's first member is the query.
"""

from collections.abc import Callable
from itertools import pairwise, product
from threading import Lock
from typing import Protocol, Self

import numpy as np

from graphkin_kernels.arrays import Array, Floats, Ints, sizes_of
from graphkin_kernels.compare.metrics import scaling_of
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.representations import Embeddings
from graphkin_kernels.runtime.budget import checkpoint, current_budget, metered, require
from graphkin_kernels.runtime.threads import map_threads
from graphkin_kernels.search.analyses.members import Members, Progress, no_progress
from graphkin_kernels.search.analyses.numbered_maps import NumberedMaps, numbered_maps
from graphkin_kernels.search.analyses.prefix_blocks import (
    UNITS,
    Block,
    Threshold,
    build_block,
    build_postings,
    rank_columns,
    smallest_share,
)
from graphkin_kernels.search.analyses.prefix_filter import Scratch, probe
from graphkin_kernels.search.hits import FIRST_K, Hits
from graphkin_kernels.search.searcher import Terms

Receiver = Callable[[Array, Array, Floats], None]
"""Takes the two members and the similarity of some pairs. One thread calls it at a time."""

_LOWEST_FOR_PREFIXES = 0.05
_BLOCK_ROWS, _BLOCK_ENTRIES = 16_384, 2**21
_PAIRS_AT_ONCE = 2**18
_SAMPLE, _PILOT = 2048, 256
_CROWDED_SHARE = 0.03  # of all pairs; to find more one by one takes longer than to score all
_STEPS_PER_ENTRY = 40
_FIRST_ROUND, _LARGEST_ROUND = 64, 8192
_MOST_HITS, _BYTES_PER_HIT = 2**21, 200
_ROUNDING = 1e-12
_MARGIN = 1e-4  # for amounts held in float32


class Join(Protocol):
    def steps(self) -> float:
        """The estimated cost of `run`."""

    def run(self, receive: Receiver, progress: Progress) -> bool:
        """False if pairs may have been missed."""


class PrefixJoin:
    """For sparse maps under `tanimoto` or `intersection`; see `prefix_filter`."""

    def __init__(self, maps: NumberedMaps, min_similarity: float, scaling: int) -> None:
        lowered = min_similarity * (1 - _MARGIN)
        self._maps, self._threshold = maps, Threshold(float(min_similarity), scaling, lowered)
        self._by_size, self._ranks = np.argsort(maps.selves, kind="stable"), rank_columns(maps)

    @classmethod
    def of(cls, members: Members, min_similarity: float) -> Self | None:
        """None if the method, the threshold or the budget's memory rules it out."""
        overlap = members.comparator
        suits = isinstance(overlap, Overlap) and overlap.by_minimum and overlap.symmetric
        if not (suits and min_similarity >= _LOWEST_FOR_PREFIXES):
            return None
        assert isinstance(overlap, Overlap)
        maps = numbered_maps(overlap, members.parts(), len(members))
        # A value that is nothing beside the largest map would vanish in float32.
        if maps is None or not maps.values.min() > max(1e-30 * maps.selves.max(), 1e-150):
            return None
        return cls(maps, min_similarity, scaling_of(overlap.metric, normalize=True))

    def steps(self) -> float:
        """From a join of every so many maps, since the filters' yield depends on the data."""
        stride = max(len(self._by_size) // _SAMPLE, 16)
        sampled = self._run(self._by_size[stride // 2 :: stride], lambda *_: None, no_progress)
        return sampled * stride**2 + _STEPS_PER_ENTRY * len(self._maps.values)

    def run(self, receive: Receiver, progress: Progress) -> bool:
        self._run(self._by_size, receive, progress)
        return True

    def _run(self, rows: Ints, receive: Receiver, progress: Progress) -> int:
        maps, threshold, lock = self._maps, self._threshold, Lock()
        blocks = self._blocks(rows)
        share = smallest_share(threshold)
        smallest = np.array([maps.selves[block.rows[0]] for block in blocks]) * share
        stops = smallest.searchsorted([maps.selves[block.rows[-1]] for block in blocks], "right")
        total, done = int((stops - np.arange(len(blocks))).sum()), 0

        def join_with_larger(number: int) -> int:
            nonlocal done
            targets, steps = blocks[number], 0
            postings = build_postings(targets, maps.column_count, threshold)
            near = maps.take(targets.rows)  # side by side, they stay in the cache
            scratch = Scratch.of(postings, maps.column_count, _PAIRS_AT_ONCE)
            for probes in blocks[number : stops[number]]:
                start = 0
                while start < len(probes.rows):
                    arguments = maps, probes, start, targets, near, postings, threshold, scratch
                    start, found, spent = metered(probe, *arguments)
                    steps += spent
                    with lock:
                        ends = scratch.firsts[:found].copy(), scratch.seconds[:found].copy()
                        receive(*ends, scratch.similarities[:found].copy())
                with lock:
                    done += 1
                    progress(done / total)
            return steps

        return sum(map_threads(join_with_larger, range(len(blocks))))

    def _blocks(self, rows: Ints) -> list[Block]:
        maps = self._maps
        units = 2.0 ** np.frexp(maps.selves[rows])[1] / UNITS
        entries = np.cumsum(sizes_of(maps.offsets)[rows])
        keys = units, entries // _BLOCK_ENTRIES, np.arange(len(rows)) // _BLOCK_ROWS
        starts = np.flatnonzero(np.diff(keys, prepend=-1).any(0)).tolist()

        def build(span: tuple[int, int]) -> Block:
            some, unit = rows[slice(*span)].copy(), units[span[0]]
            return build_block(maps, self._ranks, some, unit, self._threshold)

        return map_threads(build, list(pairwise([*starts, len(rows)])))


class MatrixJoin:
    """Scores every pair, a tile of the matrix at a time: the fastest way if many pairs qualify."""

    def __init__(self, members: Members, min_similarity: float) -> None:
        # A matrix may round a score otherwise than a search, and must not lose copies at 1.
        self._members, self._floor = members, min_similarity - _ROUNDING

    def steps(self) -> float:
        members = self._members
        some = members.take(members.sample(members.rows_at_once))
        tiles = (len(members) / len(some)) ** 2 / (1 + members.comparator.symmetric)
        return tiles * members.comparator.steps(some, some)

    def run(self, receive: Receiver, progress: Progress) -> bool:
        members, symmetric = self._members, self._members.comparator.symmetric
        chunks = members.chunks(np.arange(len(members)))
        for number, columns in enumerate(chunks):
            score = members.comparator.against(members.take(columns), normalize=True)
            for lines in chunks[: number + 1] if symmetric else chunks:
                scores = score(members.take(lines))
                near = scores >= self._floor
                if lines is columns:
                    near &= lines[:, None] < columns if symmetric else lines[:, None] != columns
                firsts = np.repeat(lines.astype(np.int32), np.count_nonzero(near, axis=1))
                seconds = np.broadcast_to(columns.astype(np.int32), near.shape)[near]
                receive(firsts, seconds, scores[near])
            progress(((number + 1) / len(chunks)) ** (1 + symmetric))
        return True


class _TooManyHitsError(Exception):
    pass


class SearchJoin:
    """Searches the index for each of its own members, which works under any method.

    With `repeats`, a pair may come twice, so an approximate search has two chances to find it.
    """

    def __init__(
        self, members: Members, min_similarity: float, exact: bool, *, repeats: bool = False
    ) -> None:
        self._members, self._repeats = members, repeats
        self._sweep = members.sweep(min_similarity, exact)._replace(one_way=True)

    def steps(self) -> float:
        sweep = self._sweep
        steps, floor = 0.0, sweep.ranking.floor(sweep.min_similarity)
        parts = list(zip(sweep.segments, sweep.allowed, strict=True))
        for (source, queries), (target, allowed) in product(parts, repeat=2):
            checkpoint()
            terms = Terms(allowed, FIRST_K, sweep.exact, one_way=True)
            steps += target.searcher.steps_for_own(source.searcher, queries, terms, floor)
        return steps

    def run(self, receive: Receiver, progress: Progress) -> bool:
        members, ranks = self._members, self._ranks()
        most_hits = min(_MOST_HITS, current_budget().memory // _BYTES_PER_HIT)
        complete, start, size = True, 0, _FIRST_ROUND
        largest = int(np.clip(len(members) // 16, _FIRST_ROUND, _LARGEST_ROUND))

        def check(hits: Hits, count: int) -> None:
            if count > most_hits and size > 1:
                raise _TooManyHitsError

        while start < len(members):
            queries = np.arange(start, min(start + size, len(members)))
            among = None if ranks is None else ranks > ranks[queries].min()
            sweep = members.sweep(self._sweep.min_similarity, self._sweep.exact, among)
            try:
                hits = sweep._replace(one_way=True).every(members.take(queries), check)
            except _TooManyHitsError:
                size = max(size // 8, 1)
                continue
            ours, theirs = queries[hits.queries], members.found_in(hits)
            kept = ours != theirs if ranks is None else ranks[ours] < ranks[theirs]
            receive(ours[kept], theirs[kept], hits.similarities[kept])
            complete, start = complete and hits.exact, start + len(queries)
            size = min(2 * size, largest) if len(ours) < most_hits // 16 else size
            progress(start / len(members))
        if not complete:
            self._sweep.warn_of_misses("pairs")
        return complete

    def _ranks(self) -> Ints | None:
        """An order in which each pair is found from its earlier end, if one end is to count."""
        members, ranking = self._members, self._sweep.ranking.comparator
        if self._repeats or not ranking.symmetric:
            return None
        if not isinstance(ranking, Overlap):
            return np.arange(len(members))
        # A one-way search of sparse maps passes over those smaller than the query.
        sizes = np.concatenate(list(map(ranking.selves, members.parts())))
        return np.argsort(np.argsort(sizes, kind="stable"))


def run_join(join: Join, work: str, receive: Receiver, progress: Progress) -> bool:
    """Refuses too much `work` before any of it is done."""
    require(join.steps(), 0, work=work, cure="")
    return join.run(receive, progress)


def cheapest_join(members: Members, min_similarity: float, exact: bool) -> Join:
    """For a threshold that may be so low that most pairs reach it."""
    matrix, search = MatrixJoin(members, min_similarity), SearchJoin(members, min_similarity, exact)
    some = members.take(members.sample(min(_PILOT, members.rows_at_once)))
    if not isinstance(some, Embeddings):
        return search
    scores = members.comparator.matrix(some, None, normalize=True)
    share = (np.count_nonzero(scores >= min_similarity) - len(some)) / scores.size
    if share > _CROWDED_SHARE:
        return matrix
    pruning: Join = PrefixJoin.of(members, min_similarity) or search
    return pruning if pruning.steps() <= matrix.steps() else matrix
