"""The rows of an index that an analysis covers, numbered from 0 across its segments."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from graphkin_kernels.arrays import Flags, Floats, Ints, offsets_of
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.errors import InvalidParameter, TooExpensive
from graphkin_kernels.runtime.budget import checkpoint, require
from graphkin_kernels.search.hits import Hits, Sweep
from graphkin_kernels.search.index import Index
from graphkin_kernels.search.segments import Segment

Item = TypeVar("Item")
Progress = Callable[[float], None]
"""Is called with the fraction done."""

_FIRST_CHUNK, _SAMPLE = 16, 256


def no_progress(done: float) -> None:
    pass


def check_count(field: str, count: int) -> None:
    if count < 1:
        raise InvalidParameter(field, f"{count} is too few", "give 1 or more")


class Scorer:
    """Scores blocks of pairs, until their estimated cost together passes the budget."""

    def __init__(self, comparator: Comparator[Any], work: str) -> None:
        self._comparator, self._work, self._steps = comparator, work, 0.0

    def expect(self, left: Any, right: Any, times: float) -> None:
        """Refuse now if so many blocks like this one would be refused later."""
        require(times * self._comparator.steps(left, right), 0, work=self._work, cure="")

    def __call__(self, left: Any, right: Any) -> Floats:
        self._steps += self._comparator.steps(left, right)
        require(self._steps, self._comparator.scratch(left, right), work=self._work, cure="")
        return self._comparator.matrix(left, right, normalize=True)


class Members:
    """The rows that `allowed` flags in each segment. A member is one's number."""

    def __init__(self, index: Index, allowed: Sequence[Flags]) -> None:
        kept = [number for number, flags in enumerate(allowed) if flags.any()]
        self.comparator = index.comparator
        self.segments = [index.segments[number] for number in kept]
        self.allowed = [allowed[number] for number in kept]
        self._rows = [np.flatnonzero(flags) for flags in self.allowed]
        self._starts = offsets_of([len(rows) for rows in self._rows])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def take(self, members: Ints) -> Any:
        """The representation of these members, of which there is at least one."""
        places, parts = [], []
        for segment, rows, its_places in self._by_segment(members):
            places.append(its_places)
            parts.append(segment.searcher.take(rows))
        joined, order = type(parts[0]).concatenate(parts), np.concatenate(places)
        return joined if (order[1:] > order[:-1]).all() else joined.take(np.argsort(order))

    def ids(self, members: Ints) -> list[str]:
        return self._gather(members, lambda segment, rows: segment.ids.strings(rows))

    def payloads(self, members: Ints) -> list[memoryview]:
        return self._gather(members, lambda segment, rows: segment.payloads.views(rows))

    @cached_property
    def id_ranks(self) -> Ints:
        """Each member's place in the order of the ids, which breaks ties however rows are split."""
        ranks = np.arange(len(self))
        if len(self.segments) > 1:
            ids = self.ids(ranks)
            ranks[sorted(range(len(ids)), key=ids.__getitem__)] = np.arange(len(ids))
        return ranks

    def sample(self, count: int) -> Ints:
        """Up to `count` members, rising, and the same ones each time."""
        drawn = np.random.default_rng(0).choice(len(self), min(count, len(self)), replace=False)
        return np.sort(drawn)

    def sweep(self, min_similarity: float, exact: bool, among: Flags | None = None) -> Sweep:
        """A search of the members, or of those flagged in `among`."""
        allowed = self.allowed
        if among is not None:
            allowed = [np.zeros_like(flags) for flags in allowed]
            for flags, rows, start in zip(allowed, self._rows, self._starts, strict=False):
                flags[rows] = among[start : start + len(rows)]
        return Sweep(self.comparator.ranking, self.segments, allowed, min_similarity, exact)

    def found_in(self, hits: Hits) -> Ints:
        """The member that each hit of a `sweep` is."""
        row_starts, numbers = self._numbers
        return np.asarray(numbers[row_starts[hits.segments] + hits.rows])

    def cured(self, error: TooExpensive, exact: bool, *cures: str) -> TooExpensive:
        """A refusal that has no cure yet, with these `cures` and any others that can help."""
        sweep = self.sweep(0.0, exact)._replace(one_way=True)
        some = self.take(np.arange(min(len(self), _SAMPLE)))
        return sweep.cured(error, some, *cures, "take fewer graphs with a filter")

    def too_many_pairs(
        self, error: TooExpensive, min_similarity: float, exact: bool
    ) -> TooExpensive:
        """`cured` for a self-join."""
        narrows = self.segments[0].searcher.prunes_by_threshold and min_similarity < 1
        return self.cured(error, exact, *["raise min_similarity"] * narrows)

    @cached_property
    def _numbers(self) -> tuple[Ints, Ints]:
        row_starts = offsets_of([len(flags) for flags in self.allowed])
        return row_starts, np.cumsum(np.concatenate(self.allowed)) - 1

    def _by_segment(self, members: Ints) -> Iterator[tuple[Segment, Ints, Ints]]:
        """Each segment that has any of `members`, their rows, and their places in `members`."""
        owners = np.searchsorted(self._starts, members, "right") - 1
        for number in np.flatnonzero(np.bincount(owners)).tolist():
            checkpoint()
            places = np.flatnonzero(owners == number)
            rows = self._rows[number][members[places] - self._starts[number]]
            yield self.segments[number], rows, places

    def _gather(self, members: Ints, read: Callable[[Segment, Ints], list[Item]]) -> list[Item]:
        items: list[Any] = [None] * len(members)
        for segment, rows, places in self._by_segment(members):
            for place, item in zip(places.tolist(), read(segment, rows), strict=True):
                items[place] = item
        return items

    @cached_property
    def rows_at_once(self) -> int:
        """How many members to `take` together, so that they fill tens of megabytes at most."""
        row_bytes = max(s.searcher.nbytes / len(s.alive) for s in self.segments)
        return int(np.clip(2**23 / max(row_bytes, 1), _FIRST_CHUNK, 2048))

    def chunks(self, members: Ints) -> list[Ints]:
        size = self.rows_at_once
        return [members[start : start + size] for start in range(0, len(members), size)]

    def parts(self) -> Iterator[Any]:
        """The representations of all members in order, a chunk at a time."""
        return map(self.take, self.chunks(np.arange(len(self))))
