"""An index: an immutable list of segments. A change makes a new index that shares most of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np

from graphkin_kernels.arrays import Array
from graphkin_kernels.budget import checkpoint
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.representations import Representation
from graphkin_kernels.search.facets import Condition, Filter
from graphkin_kernels.search.hits import Sweep
from graphkin_kernels.search.kinds import Kind, kind_for
from graphkin_kernels.search.searcher import Arrays, prefixed, under
from graphkin_kernels.search.segments import Change, Clear, Deletes, Pending, Segment
from graphkin_kernels.search.texts import hash_ids

FORMAT_VERSION = 1
"""Of `to_arrays`. Raise it when any searcher's arrays change their meaning."""
_HEADROOM = 0.98  # sizes in bytes are estimates, and a merge must not spill over
_THINNED = 0.7  # a segment with no more than this share of its rows alive is rebuilt


class Neighbour(NamedTuple):
    id: str
    similarity: float
    payload: memoryview


class Found(NamedTuple):
    neighbours: list[list[Neighbour]]
    """For each query: best first, and equal ones in the order of the ids."""
    exact: bool
    """Whether the search was of a kind that misses nothing. The similarities always are exact."""


@dataclass(frozen=True, eq=False)
class Index:
    """Finds the rows that score highest under a comparator, with normalised scores.

    Nothing changes an index, so any number of threads may search it while its successor is made.
    """

    comparator: Comparator[Any]
    segments: tuple[Segment, ...] = ()

    @cached_property
    def kind(self) -> Kind:
        return kind_for(self.comparator)

    def __len__(self) -> int:
        return sum(segment.count for segment in self.segments)

    @property
    def nbytes(self) -> int:
        return sum(segment.nbytes for segment in self.segments)

    def search(
        self,
        queries: Representation,
        k: int | None = 10,
        *,
        min_similarity: float = -np.inf,
        where: Filter | None = None,
        exact: bool = False,
    ) -> Found:
        """The `k` best rows, or with None all, of those that match `where` and are near enough."""
        if k is not None and k < 1:
            raise ValueError("k must be at least 1")
        conditions = [Condition.of(*entry) for entry in (where or {}).items()]
        allowed = [segment.facets.matching(conditions, segment.alive) for segment in self.segments]
        sweep = Sweep(self.kind, self.segments, allowed, min_similarity, exact)
        hits = sweep.every(queries) if k is None else sweep.best(queries, k)
        ranked: list[list[Neighbour]] = [[] for _ in range(len(queries))]
        for number in set(hits.segments.tolist()):
            segment, its = self.segments[number], hits.where(hits.segments == number)
            ids, payloads = segment.ids.strings(its.rows), segment.payloads.views(its.rows)
            found = zip(ids, its.similarities.tolist(), payloads, strict=True)
            for query, hit in zip(its.queries.tolist(), map(Neighbour._make, found), strict=True):
                ranked[query].append(hit)
        for best in ranked:
            best.sort()
            best.sort(key=itemgetter(1), reverse=True)  # which leaves equals in the ids' order
        return Found([best[:k] for best in ranked], hits.exact)

    def updated(self, changes: Iterable[Change]) -> Self:
        """After these changes, in order. They may be a stream: one segment's worth is held."""
        segments, pending = self.segments, Pending()
        for change in changes:
            if isinstance(change, Clear):
                segments, pending = (), Pending()
                continue
            hashes = hash_ids(change.ids)
            segments = tuple(segment.without(change.ids, hashes) for segment in segments)
            if isinstance(change, Deletes):
                pending.discard(change.ids)
                continue
            rest = pending.add(change)
            while rest is not None:
                pending.discard(rest.ids)
                segments += self._built(pending)
                pending = Pending()
                rest = pending.add(rest)
        segments += self._built(pending)
        return replace(self, segments=tuple(segment for segment in segments if segment.count))

    def compacted(self, most: float = 1.0) -> Self:
        """With small segments merged and thinned ones rebuilt, up to `most` of a full one each."""
        index = self
        while group := index.to_compact(most):
            merged = replace(self, segments=()).updated(segment.contents() for segment in group)
            kept = [segment for segment in index.segments if segment not in group]
            index = replace(self, segments=(*kept, *merged.segments))
        return index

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

    def _built(self, pending: Pending) -> tuple[Segment, ...]:
        if not len(pending):
            return ()
        checkpoint()
        return (Segment.build(self.kind, pending),)

    def to_arrays(self) -> dict[str, Array]:
        """Plain arrays that `from_arrays` takes. They are shared, not copied."""
        arrays = {"version": np.array([FORMAT_VERSION]), "segments": np.array([len(self.segments)])}
        for number, segment in enumerate(self.segments):
            arrays |= prefixed(str(number), segment.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, comparator: Comparator[Any], arrays: Arrays) -> Self:
        """Compiled code trusts the arrays: they must be what `to_arrays` gave for `comparator`."""
        if arrays["version"].item() != FORMAT_VERSION:
            raise ValueError(f"the index has format {arrays['version'].item()}; build it again")
        kind, numbers = kind_for(comparator), map(str, range(arrays["segments"].item()))
        return cls(comparator, tuple(Segment.from_arrays(kind, under(n, arrays)) for n in numbers))
