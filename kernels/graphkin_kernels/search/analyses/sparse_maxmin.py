"""The comparisons of MaxMin picking for sparse maps, over an inverted index of the picks."""

from typing import Any, NamedTuple

import numpy as np

from graphkin_kernels.arrays import Floats, Ints, Nodes, sizes_of
from graphkin_kernels.compare.metrics import TANIMOTO, scaled, scaling_of
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.compiled import borrowing, compiled
from graphkin_kernels.runtime.budget import Meter, metered, spend
from graphkin_kernels.runtime.threads import map_ranges
from graphkin_kernels.search.analyses.numbered_maps import UNSHARED, NumberedMaps

_HEAD = 128
_STEPS_PER_ROW, _STEPS_PER_PAIR = 500, 5
_LANES = 32
"""Picks that are scored together, since a vectorised loop is slow over its remainder."""


class _Picked(NamedTuple):
    """The maps picked so far, by column."""

    selves: Floats
    head: Floats
    """The commonest columns, dense: a line for each, with a place for each pick."""
    spans: Nodes
    """For each other column, where its list of entries starts and stops."""
    picks: Nodes
    values: Floats
    counts: Ints
    """Of the picks and of the entries."""


class _Rows(NamedTuple):
    """The maps to pick from, in the order of their ids."""

    members: Ints
    highest: Floats
    seen: Ints
    """How many picks a row has been compared with."""


class _Scratch(NamedTuple):
    sums: Floats
    columns: Nodes
    values: Floats


class SparsePicker:
    """A `Picker` for `maps`, which are those of the pool's `members` and then those already had."""

    def __init__(self, comparator: Overlap, maps: NumberedMaps, members: Ints, k: int) -> None:
        pool, sizes = len(members), sizes_of(maps.offsets)
        room = -(-(len(sizes) - pool + k) // _LANES) * _LANES
        entries = sizes[pool:].sum() + np.partition(sizes[:pool], -k)[-k:].sum()
        self._picked = _Picked(
            np.ones(room),
            _aligned_zeros(_HEAD * (room + 8)).reshape(_HEAD, -1),  # lines that share no cache set
            np.zeros((maps.column_count, 2), np.int32),
            np.empty(4 * entries, np.int32),  # as lists move whenever they double
            np.empty(4 * entries),
            np.zeros(2, np.int64),
        )
        self.highest = np.full(pool, -np.inf)
        self._rows = _Rows(members, self.highest, np.zeros(pool, np.int64))
        metric = comparator.by_minimum, scaling_of(comparator.metric, normalize=True)
        self._arguments = maps, self._picked, self._rows, *metric
        self._room, self._listed = room, 2 * (sizes.max() + 4)
        _add_all(maps, pool, self._picked)

    def update(self, rows: Ints, bar: float) -> None:
        def update_some(start: int, stop: int) -> None:
            metered(_update_all, *self._arguments, self._scratch(), rows[start:stop])

        unseen = self._picked.counts[0] - self._rows.seen[rows]
        map_ranges(update_some, _STEPS_PER_ROW + _STEPS_PER_PAIR * unseen)

    def pick(self, contenders: Ints, bar: tuple[float, int], most: int) -> list[tuple[int, float]]:
        rows, similarities = np.empty(most, np.int64), np.empty(most)
        arguments: tuple[Any, ...] = self._scratch(), contenders, *bar, rows, similarities
        count = metered(_pick, *self._arguments, *arguments)
        return list(zip(rows[:count].tolist(), similarities[:count].tolist(), strict=True))

    def _scratch(self) -> _Scratch:
        listed = self._listed
        return _Scratch(_aligned_zeros(self._room), np.zeros(listed, np.int32), np.zeros(listed))


def _aligned_zeros(count: int) -> Floats:
    """From the start of a cache line, or each vector of them would straddle two."""
    zeros = np.zeros(count + 8)
    return zeros[-zeros.ctypes.data % 64 // 8 :][:count]


@compiled
def _add_all(maps: NumberedMaps, first: int, picked: _Picked) -> None:
    for row in range(first, len(maps.selves)):
        _add(maps, row, picked)


@compiled
def _update_all(
    meter: Meter,
    maps: NumberedMaps,
    picked: _Picked,
    rows: _Rows,
    by_minimum: bool,
    scaling: int,
    scratch: _Scratch,
    some: Ints,
) -> None:
    for row in some:
        if spend(meter, _update(maps, picked, rows, by_minimum, scaling, scratch, row)):
            return


@compiled
def _pick(
    meter: Meter,
    maps: NumberedMaps,
    picked: _Picked,
    rows: _Rows,
    by_minimum: bool,
    scaling: int,
    scratch: _Scratch,
    contenders: Ints,
    bar: float,
    bar_row: int,
    chosen: Ints,
    similarities: Floats,
) -> int:
    count, figures = 0, rows.highest[contenders]
    while count < len(chosen):
        place = np.argmin(figures)
        row, highest = contenders[place], figures[place]
        if highest > bar or (highest == bar and row >= bar_row):
            break
        if rows.seen[row] == picked.counts[0]:
            chosen[count], similarities[count], rows.highest[row] = row, highest, np.inf
            _add(maps, rows.members[row], picked)
            count += 1
        elif spend(meter, _update(maps, picked, rows, by_minimum, scaling, scratch, row)):
            break
        figures[place] = rows.highest[row]
    return count


@borrowing
def _update(
    maps: NumberedMaps,
    picked: _Picked,
    rows: _Rows,
    by_minimum: bool,
    scaling: int,
    scratch: _Scratch,
    row: int,
) -> int:
    """Compare a row with the picks that it has not seen. Returns the steps taken."""
    member, seen, count = rows.members[row], rows.seen[row], picked.counts[0]
    span = np.uint64(seen // _LANES * _LANES), np.uint64(-(-count // _LANES) * _LANES)
    steps = _add_overlaps(maps, member, picked, seen, span, by_minimum, scratch)
    own, sums, highest = maps.selves[member], scratch.sums, rows.highest[row]
    if scaling == TANIMOTO:
        # So that it vectorises: no map is empty, floats that are not negative are ordered as their
        # bits, and the span's other places hold only part of an earlier overlap, or 0.
        most = np.int64(0)
        for pick in range(span[0], span[1]):
            score = np.float64(sums[pick] / (own + picked.selves[pick] - sums[pick]))
            most = max(most, score.view(np.int64))
        highest = max(highest, min(np.int64(most).view(np.float64), 1.0))
    else:
        for pick in range(np.uint64(seen), np.uint64(count)):
            highest = max(highest, scaled(sums[pick], own, picked.selves[pick], scaling))
    for pick in range(span[0], span[1]):
        sums[pick] = 0
    rows.highest[row], rows.seen[row] = highest, count
    return steps


@borrowing
def _add(maps: NumberedMaps, row: int, picked: _Picked) -> None:
    pick, filled = picked.counts[0], picked.counts[1]
    for entry in range(maps.offsets[row], maps.offsets[row + 1]):
        column, value = maps.columns[entry], maps.values[entry]
        if column >= _HEAD:
            start, stop = picked.spans[column, 0], picked.spans[column, 1]
            length = stop - start
            if length & (length - 1) == 0:  # it is full
                for moved in range(length):
                    picked.picks[filled + moved] = picked.picks[start + moved]
                    picked.values[filled + moved] = picked.values[start + moved]
                start, stop, filled = filled, filled + length, filled + max(2 * length, 1)
            picked.picks[stop], picked.values[stop] = pick, value
            picked.spans[column, 0], picked.spans[column, 1] = start, stop + 1
        elif column != UNSHARED:
            picked.head[column, pick] = value
    picked.selves[pick] = maps.selves[row]
    picked.counts[0], picked.counts[1] = pick + 1, filled


@borrowing
def _add_overlaps(
    maps: NumberedMaps,
    row: int,
    picked: _Picked,
    seen: int,
    span: tuple[np.uint64, np.uint64],
    by_minimum: bool,
    scratch: _Scratch,
) -> int:
    """Add a row's overlaps with the picks from `seen` on to the sums. Returns the steps taken."""
    columns, values, sums = scratch.columns, scratch.values, scratch.sums
    # Without a branch, list the head's columns from the start and the others from halfway.
    heads, halfway = np.uint64(0), np.uint64(len(columns) // 2)
    tails = halfway
    for entry in range(np.uint64(maps.offsets[row]), np.uint64(maps.offsets[row + 1])):
        column, value = np.uint32(maps.columns[entry]), maps.values[entry]
        columns[heads], values[heads], columns[tails], values[tails] = column, value, column, value
        heads += np.uint64(column < _HEAD)
        tails += np.uint64(picked.spans[column, 1] > 0)
    for spare in range(heads, heads + np.uint64(3)):
        columns[spare], values[spare] = UNSHARED, 0
    head, count = picked.head, picked.counts[0]
    for first in range(0, np.int64(heads), 4):
        a, b = np.uint32(columns[first]), np.uint32(columns[first + 1])
        c, d = np.uint32(columns[first + 2]), np.uint32(columns[first + 3])
        ours_a, ours_b = values[first], values[first + 1]
        ours_c, ours_d = values[first + 2], values[first + 3]
        for pick in range(span[0], span[1]):
            sums[pick] += (
                _shared(ours_a, head[a, pick], by_minimum)
                + _shared(ours_b, head[b, pick], by_minimum)
            ) + (
                _shared(ours_c, head[c, pick], by_minimum)
                + _shared(ours_d, head[d, pick], by_minimum)
            )
    steps = _STEPS_PER_ROW + (count - seen) * (np.int64(heads) // 16 + 2)
    for tail in range(halfway, tails):
        column, value = np.uint32(columns[tail]), values[tail]
        start, stop = picked.spans[column, 0], picked.spans[column, 1]
        first = stop
        while first > start and picked.picks[np.uint32(first - 1)] >= seen:
            first -= 1
            shared = _shared(value, picked.values[np.uint32(first)], by_minimum)
            sums[np.uint32(picked.picks[np.uint32(first)])] += shared
        steps += 2 * (stop - first)
    return int(steps)


@borrowing
def _shared(ours: float, theirs: float, by_minimum: bool) -> float:
    return (ours if ours < theirs else theirs) if by_minimum else ours * theirs
