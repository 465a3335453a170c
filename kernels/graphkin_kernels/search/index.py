"""An index: an immutable list of segments. A change makes a new index that shares most of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from operator import itemgetter
from typing import Any, NamedTuple, Self, get_args

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Hashes, Ints
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.errors import InvalidParameter, TooExpensive
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.representations import Representation, SparseMaps
from graphkin_kernels.runtime.budget import Account, checkpoint
from graphkin_kernels.runtime.lazy import lazy
from graphkin_kernels.runtime.threads import THREADS, stream_threads
from graphkin_kernels.runtime.warnings import warn
from graphkin_kernels.search.changes import Change, Pending, gathered
from graphkin_kernels.search.filter_language import Filter
from graphkin_kernels.search.filters import rows_matching
from graphkin_kernels.search.fusion import Fusion
from graphkin_kernels.search.hits import Hits, Sweep, sparse_group
from graphkin_kernels.search.labels import warn_of_labels_outside
from graphkin_kernels.search.searcher import Arrays, prefixed, under
from graphkin_kernels.search.segments import Segment
from graphkin_kernels.search.sparse.searcher import SparseGroup
from graphkin_kernels.search.string_array import Lookup

FORMAT_VERSION = 6
"""Of `to_arrays` and of saved files. Raise it when any searcher's arrays change their meaning."""
_HITS_PER_CHECKPOINT = 50_000
_HEADROOM = 0.98  # sizes in bytes are estimates, and a merge must not spill over
_THINNED = 0.7  # a segment with no more than this share of its rows alive is rebuilt
_BUILDS_AT_ONCE = min(THREADS - 1, 4)  # each holds a segment's rows a few times over
_FUSIONS = (None, *get_args(Fusion))
_by_id, _by_similarity = itemgetter(0), itemgetter(1)

Keep = Callable[[Segment], Segment]


def _in_memory(segment: Segment) -> Segment:
    return segment


class Neighbour(NamedTuple):
    id: str
    similarity: float
    payload: memoryview


class BoundedNeighbour(NamedTuple):
    """A `Neighbour` under a method that proves bounds."""

    id: str
    similarity: float
    payload: memoryview
    details: dict[str, Any]
    """The keys that `score_pair` adds, such as `distance`, `lower_bound` and `exact`."""


_Hit = Neighbour | BoundedNeighbour


class Found(NamedTuple):
    neighbours: list[list[_Hit]]
    """For each query, or for all if fused: best first, and equal ones in the order of the ids."""
    exact: bool
    """Whether the search was of a kind that misses nothing. If not, a warning says why."""

    @classmethod
    def merged(cls, parts: Sequence[Self], k: int | None) -> Self:
        """From the same search of indexes that share no id, what one index of all would find."""
        lists = zip(*(part.neighbours for part in parts), strict=True)
        ranked = [sorted(chain(*hits), key=lambda hit: (-hit[1], hit[0]))[:k] for hits in lists]
        return cls(ranked, all(part.exact for part in parts))


@dataclass(frozen=True, eq=False)
class Index:
    """Finds the rows that score highest under a comparator, with normalised scores.

    Nothing changes an index, so any number of threads may search it while its successor is made.
    """

    comparator: Comparator[Any]
    segments: tuple[Segment, ...] = ()

    def __len__(self) -> int:
        return sum(segment.count for segment in self.segments)

    @lazy
    def nbytes(self) -> int:
        return sum(segment.nbytes for segment in self.segments)

    def search(
        self,
        queries: Representation,
        k: int | None = 10,
        *,
        min_similarity: float = -np.inf,
        max_distance: float | None = None,
        where: Filter | None = None,
        exact: bool = False,
        graphs: GraphBatch | None = None,
        fuse: Fusion | None = None,
        exclude: Sequence[str] = (),
        check_labels: bool = True,
    ) -> Found:
        """For each row of `queries`, the `k` most similar rows, or with None all of them.

        Only rows that match the filter `where` and reach `min_similarity` count. `exact` rules out
        approximate search. To be warned if the queries' labels are unknown, pass their `graphs`,
        here and in `Upserts.of`, through the method's `with_matched_labels`.
        Without `check_labels`, that is left to a caller who has other parts of the index too.
        `fuse` gives one list for all queries, by the "max" or the "mean" of a row's similarities.
        Rows with the ids in `exclude` are never found.
        Under `edit_distance`, `max_distance` is another way to set the threshold.
        """
        if k is not None and k < 1:
            raise ValueError("k must be at least 1")
        if fuse not in _FUSIONS:
            raise InvalidParameter("fuse", "not a valid value", 'use "max" or "mean"')
        check_threshold(min_similarity)
        if max_distance is not None and fuse == "mean":
            cure = 'use `min_similarity`, or fuse by "max"'
            raise InvalidParameter("max_distance", "a mean of similarities has no distance", cure)
        if max_distance is not None:
            min_similarity = max(min_similarity, self.comparator.least_similarity(max_distance))
        if where or exclude:
            allowed, group = self.allowed(where, exclude), None
        else:
            allowed, group = self._unfiltered
        ranking = self.comparator.ranking
        sweep = Sweep(ranking, self.segments, allowed, min_similarity, exact, group=group)
        try:
            with Account(work="this search", cure=""):
                hits = self._hits(sweep, queries, k, fuse)
        except TooExpensive as error:
            cures = ["send fewer queries" if len(queries) > 1 else "send a smaller query"]
            cures += ["search fewer graphs with a filter"] * (not isinstance(queries, SparseMaps))
            raise sweep.cured(error, queries, *cures) from None
        ranked = self._ranked(hits, 1 if fuse else len(queries))
        if not hits.exact:
            sweep.warn_of_misses("nearer graphs")
        graphs = queries if isinstance(queries, GraphBatch) else graphs
        if check_labels and graphs is not None and self._vocabularies:
            warn_of_labels_outside(self._vocabularies, graphs)
        elif check_labels and isinstance(queries, SparseMaps):
            _warn_of_zeros(ranked)
        return Found([best[:k] for best in ranked], hits.exact)

    def _ranked(self, hits: Hits, queries: int) -> list[list[_Hit]]:
        """Through memoryviews, since NumPy takes longer to start than to read a few rows."""
        numbers = hits.segments.tolist()
        views = {
            number: [part.data for part in (*segment.ids, *segment.payloads)]
            for number in set(numbers)
            for segment in [self.segments[number]]
        }
        columns = numbers, hits.rows.tolist(), hits.similarities.tolist(), hits.queries.tolist()
        ranked: list[list[_Hit]] = [[] for _ in range(queries)]
        details = None if hits.details is None else iter(hits.details)
        waiting, new = zip(*columns, strict=True), tuple.__new__
        for _ in range(0, len(numbers), _HITS_PER_CHECKPOINT):
            checkpoint()
            for number, row, similarity, query in islice(waiting, _HITS_PER_CHECKPOINT):
                ids, id_starts, payloads, starts = views[number]
                name = str(ids[id_starts[row] : id_starts[row + 1]], "utf-8")
                hit = name, similarity, payloads[starts[row] : starts[row + 1]]
                ranked[query].append(
                    BoundedNeighbour(*hit, next(details)) if details else new(Neighbour, hit)
                )
        for best in ranked:
            checkpoint()
            best.sort(key=_by_id)
            best.sort(key=_by_similarity, reverse=True)  # which leaves equals in the ids' order
        return ranked

    def _hits(
        self, sweep: Sweep, queries: Representation, k: int | None, fuse: Fusion | None
    ) -> Hits:
        if fuse is None:
            return sweep.every(queries) if k is None else sweep.best(queries, k)
        if not (len(queries) and len(self)):
            return Hits.join([])
        if k is None and fuse == "max":
            return sweep.every(queries).fused()
        best = sweep.best_by_max if fuse == "max" else sweep.best_by_mean
        return best(queries, min(k or len(self), len(self)))

    def allowed(self, where: Filter | None, exclude: Sequence[str] = ()) -> list[Flags]:
        """For each segment, which rows are alive, match the filter and are not excluded."""
        allowed = rows_matching(where, [(each.filters, each.alive) for each in self.segments])
        if exclude:
            others = _without(self.segments, exclude)
            return [rows & each.alive for rows, each in zip(allowed, others, strict=True)]
        return allowed

    @lazy
    def _unfiltered(self) -> tuple[list[Flags], SparseGroup | None]:
        allowed = self.allowed(None)
        return allowed, sparse_group(self.segments, allowed)

    @cached_property
    def _vocabularies(self) -> list[Hashes]:
        """None at all unless the labels of every row are known."""
        known = all(segment.knows_labels for segment in self.segments)
        return [segment.labels.vocabulary for segment in self.segments if known]

    def holds(self, ids: Sequence[str]) -> Flags:
        """Which of these ids it has a row for."""
        held, lookup = np.zeros(len(ids), np.bool_), Lookup.of(ids)
        for segment in self.segments:
            held[segment.find(lookup)[0]] = True
        return held

    def unchanged(
        self, ids: Sequence[str], digests: Hashes
    ) -> Iterator[tuple[Ints, Representation]]:
        """Places in `ids`, with their rows, for the ids that it holds under the same digest."""
        lookup = Lookup.of(ids)
        for segment in self.segments:
            places, rows = segment.find(lookup)
            if (same := segment.digests[rows] == digests[places]).any():
                yield places[same], segment.searcher.take(rows[same])

    def updated(
        self,
        changes: Iterable[Change],
        keep: Keep = _in_memory,
        reached: Callable[[Self, int], None] = lambda index, changes: None,
    ) -> Self:
        """A new index with `changes` applied in order. They may be a stream of any length.

        Each new segment passes through `keep`, such as `IndexFolder.write`, on the thread that
        built it. After each full one, `reached` is given the index so far, and the number of
        changes that it has in whole.
        """
        comparator = self.comparator.ranking.comparator

        def build(pending: Pending) -> tuple[Pending, list[Segment]]:
            return pending, [keep(Segment.build(comparator, pending))] if len(pending) else []

        index = self
        for pending, built in stream_threads(build, gathered(changes), _BUILDS_AT_ONCE):
            earlier = () if pending.clears else _without(index.segments, pending.removed)
            index = replace(self, segments=tuple(each for each in (*earlier, *built) if each.count))
            if pending.changes_done is not None:
                reached(index, pending.changes_done)
        return index

    def compacted(self, most: float = 1.0, keep: Keep = _in_memory) -> Self:
        """A new index with small segments merged, and those with many deleted rows rebuilt.

        `most` bounds each rebuild, as a fraction of a full segment.
        """
        index = self
        while group := index.to_compact(most):
            index = index.rebuilt(group, keep)
        return index

    def purged(self, keep: Keep = _in_memory) -> Self:
        """A new index that holds nothing of the deleted rows, which others only mark."""
        return self.rebuilt([each for each in self.segments if each.has_deleted], keep)

    def rebuilt(self, group: Sequence[Segment], keep: Keep = _in_memory) -> Self:
        """A new index with the live rows of some of its segments in new ones."""
        others = replace(self, segments=tuple(each for each in self.segments if each not in group))
        return others.updated((segment.contents() for segment in group), keep)

    def to_compact(self, most: float = 1.0) -> Sequence[Segment]:
        """Segments worth rebuilding as one.

        None is merged with less than half its own load, so that a row is rebuilt only a logarithmic
        number of times, and few segments are far from full.
        """
        rising = sorted(self.segments, key=lambda segment: segment.load)
        total, chosen = 0.0, 0
        for number, segment in enumerate(rising):
            if total + segment.load > most * _HEADROOM:
                break
            chosen = number + 1 if segment.load <= 2 * total else chosen
            total += segment.load
        thinned = [s for s in rising if s.load <= min(most, s.fullness * _THINNED)]
        return rising[:chosen] or thinned[:1]

    def to_arrays(self) -> dict[str, Array]:
        """Plain arrays that `from_arrays` takes. They are shared, not copied."""
        arrays = {"version": np.array([FORMAT_VERSION]), "segments": np.array([len(self.segments)])}
        for number, segment in enumerate(self.segments):
            arrays |= prefixed(str(number), segment.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, comparator: Comparator[Any], arrays: Arrays) -> Self:
        """The index that gave these `arrays` under `comparator`. They are trusted, not checked."""
        if arrays["version"].item() != FORMAT_VERSION:
            raise ValueError(f"the index has format {arrays['version'].item()}; build it again")
        parts = (under(str(number), arrays) for number in range(arrays["segments"].item()))
        ranker = comparator.ranking.comparator
        return cls(comparator, tuple(Segment.from_arrays(ranker, part) for part in parts))


def check_threshold(min_similarity: float) -> None:
    if not min_similarity <= 1:
        problem = f"no similarity reaches {min_similarity:g}"
        raise InvalidParameter("min_similarity", problem, "give at most 1, such as 0.8 for 80%")


def _without(segments: Sequence[Segment], ids: Sequence[str]) -> tuple[Segment, ...]:
    if not (segments and ids):
        return tuple(segments)
    lookup = Lookup.of(ids)
    return tuple(segment.without(lookup) for segment in segments)


def _warn_of_zeros(ranked: list[list[_Hit]]) -> None:
    """Without their graphs, this is all that shows of queries that are labelled in another way."""
    zeros = [query for query, best in enumerate(ranked) if best and best[0].similarity == 0]
    if zeros:
        others = f" and {len(zeros) - 1} more" * (len(zeros) > 1)
        warn(
            f"every hit of queries[{zeros[0]}]{others} scores 0, so the hits are arbitrary; check "
            "that the queries' nodes are labelled in the same way as the collection's"
        )
