"""Running queries over segments, on all threads, and gathering what they find."""

from collections.abc import Callable, Sequence
from itertools import product
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Floats, Ints
from graphkin_kernels.compare.base import Ranking
from graphkin_kernels.errors import TooExpensive, brief
from graphkin_kernels.representations import Representation, SparseMaps
from graphkin_kernels.runtime.budget import checkpoint, current_budget, require
from graphkin_kernels.runtime.threads import THREADS, map_threads
from graphkin_kernels.runtime.warnings import warn
from graphkin_kernels.search.fusion import find_by_mean
from graphkin_kernels.search.searcher import Terms
from graphkin_kernels.search.segments import Segment
from graphkin_kernels.search.sparse.searcher import SparseGroup, SparseSearcher
from graphkin_kernels.search.top_k import NO_ROW, TopKHeap

FIRST_K, _K_GROWTH = 32, 8
_SMALLEST_TASK, _LARGEST_TASK = 4e5, 1e8  # in steps
_SMALLEST_SHARE = 1.5e5  # of one query, whose caller would rather not wait
_ENTRIES_PER_TASK = 2**20
_MOST_HITS_AT_ONCE = 2**21
_BYTES_PER_HIT = 200  # by the time that it is a tuple with an id
_OTHER_METHOD = "use a method such as wl"


class Hits(NamedTuple):
    """An entry in each array for each row found, in no order."""

    queries: Ints
    similarities: Floats
    segments: Ints
    rows: Ints
    exact: bool = True
    details: Array | None = None
    """A dict for each, from searchers that `note` any."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        none = np.zeros(0, np.int64)
        columns = list(zip(cls(none, np.zeros(0), none, none), *parts, strict=True))
        queries, similarities, segments, rows = map(np.concatenate, columns[:4])
        noted = [details for details in columns[5] if details is not None]
        details = np.concatenate(noted) if noted else None
        return cls(queries, similarities, segments, rows, all(columns[4]), details)

    def fused(self) -> Self:
        """Each row once, as a hit of query 0 with the highest of its similarities; best first."""
        falling = np.argsort(-self.similarities, kind="stable")
        _, firsts = np.unique((self.segments << 32 | self.rows)[falling], return_index=True)
        kept = self.where(falling[np.sort(firsts)])
        return kept._replace(queries=np.zeros_like(kept.queries))

    def where(self, kept: Flags | Ints) -> Self:
        queries, similarities, segments, rows, exact, details = self
        columns = queries[kept], similarities[kept], segments[kept], rows[kept]
        return type(self)(*columns, exact, None if details is None else details[kept])


class Sweep(NamedTuple):
    ranking: Ranking
    segments: Sequence[Segment]
    allowed: Sequence[Flags]
    min_similarity: float
    exact: bool
    one_way: bool = False
    """The queries are the rows themselves, and the caller has checked the cost of them all."""
    group: SparseGroup | None = None
    """`sparse_group(segments, allowed)`, if the caller has kept it."""

    def best(self, queries: Representation, k: int) -> Hits:
        """Each query's `k` best rows, and some more, among them any that could win a tie."""
        k = min(k, sum(segment.count for segment in self.segments))
        if not (k and len(queries)):
            return Hits.join([])
        self.ranking.comparator.check_queries(queries)
        if group := self.group or sparse_group(self.segments, self.allowed):
            assert isinstance(queries, SparseMaps)
            return self._best_of_maps(group, queries, k)
        terms = self._terms(k)
        steps = sum(s.searcher.steps(queries, t) for s, t in zip(self.segments, terms, strict=True))
        each, shares = self._division(len(queries), k, steps)
        shares = 1 if self.segments[0].searcher.needs_floor else shares
        by_size = sorted(range(len(terms)), key=lambda number: -self.segments[number].count)

        def task(work: tuple[int, int]) -> Hits:
            start, numbers = work[0], by_size[work[1] :: shares]
            some = queries if each >= len(queries) else queries.take(slice(start, start + each))
            return self._run(some, start, {number: terms[number] for number in numbers}, k)

        tasks = list(product(range(0, len(queries), each), range(shares)))
        return Hits.join(map_threads(task, tasks))

    def _best_of_maps(self, group: SparseGroup, queries: SparseMaps, k: int) -> Hits:
        """As `best`, but a task searches all its segments in one compiled call."""
        each, shares = self._division(len(queries), k, group.steps(queries))
        floors = np.full(len(queries), self.ranking.floor(self.min_similarity), np.float64)

        def task(start: int) -> Hits:
            some = slice(start, start + each)
            maps = queries if each >= len(queries) else queries.take(some)
            lines, segments, rows, scores = group.find(maps, k, floors[some], shares)
            return Hits(lines + start, self.ranking.similarities(scores), segments, rows)

        hits = Hits.join(map_threads(task, range(0, len(queries), each), uses_blas=False))
        if self.min_similarity == -np.inf:
            return hits
        return hits.where(hits.similarities >= self.min_similarity)

    def _division(self, queries: int, k: int, steps: float) -> tuple[int, int]:
        """The queries of one task, and the tasks that share their segments, if it can all be done.

        A task takes its queries through one segment after another, which is then in the cache.
        Threads share the segments instead only where there are too few queries to go round.
        """
        require(steps * (not self.one_way), 0, work="this search", cure="")
        _require_capacity(queries * k)
        segments = len(self.segments)
        wanted = max(min(steps // _SMALLEST_TASK, 4 * THREADS), steps / _LARGEST_TASK, 1)
        each = min(ceil(queries / wanted), _ENTRIES_PER_TASK // (k * segments) + 1)
        shares = min(steps // _SMALLEST_SHARE, THREADS, segments) if queries == 1 else 1
        return each, max(int(shares), 1)

    def best_by_max(self, queries: Representation, k: int) -> Hits:
        """`best` for one query, under which a row scores the highest of its similarities.

        Such a row is among the best of the query that likes it most. Queries go in growing groups,
        and each need only beat what the earlier ones found.
        """
        terms = self._terms(k)
        steps = sum(s.searcher.steps(queries, t) for s, t in zip(self.segments, terms, strict=True))
        require(steps, 0, work="this search", cure="")
        sweep, hits, start = self, Hits.join([]), 0
        while start < len(queries):
            stop = start + min(max(start, THREADS), max(_ENTRIES_PER_TASK // k, 1))
            hits = Hits.join([hits, sweep.best(queries.take(slice(start, stop)), k)]).fused()
            if len(hits.rows) >= k:
                sweep = sweep._replace(min_similarity=float(hits.similarities[k - 1]))
                hits = hits.where(hits.similarities >= sweep.min_similarity)
            start = stop
        return hits

    def best_by_mean(self, queries: Representation, k: int) -> Hits:
        """`best` for one query, under which a row scores the mean of its similarities."""
        self.ranking.comparator.check_queries(queries)
        terms = self._terms(k)
        pairs = zip(self.segments, terms, strict=True)
        steps = sum(segment.searcher.steps_for_mean(queries, its) for segment, its in pairs)
        require(steps, 0, work="this search", cure="")
        _require_capacity(k * len(terms))

        def task(numbers: range) -> Hits:
            bars, parts = np.full((1, k), self.min_similarity, np.float64), []
            for number in numbers:
                heap = TopKHeap(bars, np.full((1, k), NO_ROW, np.int32))
                searcher = self.segments[number].searcher
                find_by_mean(searcher, self.ranking.similarities, queries, terms[number], heap)
                found = heap.rows != NO_ROW
                zeros = np.zeros(np.count_nonzero(found), np.int64)
                parts.append(Hits(zeros, bars[found], zeros + number, heap.rows[found]))
            hits = Hits.join(parts)
            return hits.where(hits.similarities >= bars[0, 0])

        shares = int(min(steps // _SMALLEST_TASK + 1, THREADS, len(terms)))
        return Hits.join(map_threads(task, [range(at, len(terms), shares) for at in range(shares)]))

    def _terms(self, k: int) -> list[Terms]:
        return [Terms(allowed, k, self.exact, self.one_way) for allowed in self.allowed]

    def every(
        self,
        queries: Representation,
        check: Callable[[Hits, int], None] = lambda hits, count: _require_capacity(count),
    ) -> Hits:
        """All rows that are near enough: a query that fills its heap is run with a larger one.

        `check` is shown the latest hits and told how many there are at least in all. It may raise
        before they outgrow memory.
        """
        parts: list[Hits] = []
        waiting, count = [(np.arange(len(queries)), FIRST_K)], 0
        most_hits = min(_MOST_HITS_AT_ONCE, int(current_budget().memory) // _BYTES_PER_HIT)
        while waiting:
            numbers, k = waiting.pop()
            if len(numbers) > (at_once := max(most_hits // k, 1)):
                waiting.append((numbers[at_once:], k))
                numbers = numbers[:at_once]
            hits = self.best(queries if len(numbers) == len(queries) else queries.take(numbers), k)
            check(hits, count + len(hits.queries))
            full = np.bincount(hits.queries, minlength=len(numbers)) >= k
            done = hits.where(~full[hits.queries])
            parts.append(done._replace(queries=numbers[done.queries]))
            count += len(done.queries)
            if full.any():
                waiting.append((numbers[full], k * _K_GROWTH))
        return Hits.join(parts)

    def cured(self, error: TooExpensive, queries: Representation, *cures: str) -> TooExpensive:
        """A refusal that has no cure yet, with the caller's `cures` and others that can help."""
        if error.cure:
            return error
        for segment, allowed in zip(self.segments, self.allowed, strict=True):
            if (row := segment.searcher.obstacle(queries, Terms(allowed, 1))) is not None:
                name = brief(segment.ids.strings(np.array([row]))[0])
                problem = f"{error.problem}, as the stored graph {name} is too large for the method"
                verb = "delete" if self.one_way else "filter out or delete"
                return TooExpensive(error.field, problem, f"{verb} that graph, or {_OTHER_METHOD}")
        if self.exact and self._approximation():
            cures += ("leave out `exact`",)
        if not isinstance(queries, SparseMaps):  # whose search is the cheapest already
            cures += (_OTHER_METHOD,)
        return TooExpensive(error.field, error.problem, ", or ".join(cures))

    def warn_of_misses(self, missed: str) -> None:
        """A searcher without an `approximation` gives its own warning."""
        if reason := self._approximation():
            warn(f"{missed} may have been missed, as {reason}; set `exact` to score all")

    def _approximation(self) -> str | None:
        return next(filter(None, (s.searcher.approximation for s in self.segments)), None)

    def _run(self, queries: Representation, start: int, terms: dict[int, Terms], k: int) -> Hits:
        best = TopKHeap.above(self.ranking.floor(self.min_similarity), len(queries), k)
        scores = np.empty((len(terms), len(queries), k))
        rows = np.full(scores.shape, NO_ROW, np.int32)
        exact = True
        details: list[dict[tuple[int, int], Any]] = [{} for _ in terms]
        for step, (number, its_terms) in enumerate(terms.items()):
            checkpoint()
            best = TopKHeap(best.scores, rows[step], details[step])
            exact &= self.segments[number].searcher.find(queries, its_terms, best)
            scores[step] = best.scores
        kept = (rows != NO_ROW) & (scores >= best.floors[:, None])
        steps, lines, _ = np.nonzero(kept)
        similarities = self.ranking.similarities(scores[kept])
        hits = Hits(lines + start, similarities, np.array(list(terms))[steps], rows[kept], exact)
        if any(details):
            places = zip(steps.tolist(), lines.tolist(), hits.rows.tolist(), strict=True)
            noted = [details[step][line, row] for step, line, row in places]
            hits = hits._replace(details=np.array(noted, object))
        return hits.where(similarities >= self.min_similarity)


def sparse_group(segments: Sequence[Segment], allowed: Sequence[Flags]) -> SparseGroup | None:
    """None unless the segments hold sparse maps."""
    searchers = [each.searcher for each in segments if isinstance(each.searcher, SparseSearcher)]
    flags = [
        None if rows is segment.alive and not segment.has_deleted else rows
        for segment, rows in zip(segments, allowed, strict=True)
    ]
    return SparseGroup(searchers, flags) if searchers else None


def _require_capacity(hits: int) -> None:
    cure = "ask for fewer neighbours, or send fewer queries"
    require(0, hits * _BYTES_PER_HIT, work="the hits of this search", cure=cure)
