"""MaxMin picking of sparse maps in one compiled loop, over an inverted index of the picks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Floats, Ints, Nodes, sizes_of
from graphkin_kernels.compare.metrics import scaled, scaling_of
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.compiled import borrowing, compiled
from graphkin_kernels.runtime.budget import Meter, metered, spend
from graphkin_kernels.search.analyses.numbered_maps import UNSHARED, NumberedMaps

_HEAD = 128
_PICKS_AT_ONCE = 64
_NO_ENTRY = 0


class _Picked(NamedTuple):
    """The maps picked so far, by column."""

    selves: Floats
    head: Floats
    """The commonest columns, dense: a line for each, with a place for each pick."""
    latest: Nodes
    """For each other column, its last entry."""
    links: Nodes
    """For each entry, its pick and the column's entry before it."""
    values: Floats
    counts: Ints
    """Of the picks and of the entries."""


class _Queue(NamedTuple):
    """A heap of the rows not picked, lowest first by their highest similarity and then by id."""

    highest: Floats
    ranks: Ints
    rows: Ints
    """By rank, as is `seen`."""
    seen: Ints
    """How many picks a row has been compared with."""


class _Scratch(NamedTuple):
    sums: Floats
    columns: Nodes
    values: Floats


def sparse_picks(
    comparator: Overlap, maps: NumberedMaps, id_ranks: Ints, k: int
) -> Iterator[tuple[int, float]]:
    """The `maps` are those to pick from, which have `id_ranks`, and then those already had."""
    pool, sizes = len(id_ranks), sizes_of(maps.offsets)
    owned = len(sizes) - pool
    room, entries = owned + k, sizes[pool:].sum() + np.sort(sizes[:pool])[-k:].sum() + 1
    picked = _Picked(
        np.zeros(room),
        np.zeros((_HEAD, room + 8 - room % 16 + 16)),  # lines that share no cache set
        np.full(maps.column_count, _NO_ENTRY, np.int32),
        np.full((entries, 2), -1, np.int32),
        np.empty(entries),
        np.array([0, 1]),
    )
    queue = _Queue(
        np.full(pool, -np.inf), np.arange(pool), np.argsort(id_ranks), np.zeros(pool, np.int64)
    )
    longest = sizes.max() + 4
    scratch = _Scratch(np.zeros(room), np.zeros(2 * longest, np.int32), np.zeros(2 * longest))
    metric = comparator.by_minimum, scaling_of(comparator.metric, normalize=True)
    for done in range(0, k, _PICKS_AT_ONCE):
        rows = np.empty(min(_PICKS_AT_ONCE, k - done), np.int64)
        similarities = np.empty(len(rows))
        metered(_pick, maps, picked, queue, pool - done, *metric, scratch, rows, similarities)
        yield from zip(rows.tolist(), similarities.tolist(), strict=True)


@compiled
def _pick(
    meter: Meter,
    maps: NumberedMaps,
    picked: _Picked,
    queue: _Queue,
    left: int,
    by_minimum: bool,
    scaling: int,
    scratch: _Scratch,
    rows: Ints,
    similarities: Floats,
) -> None:
    if picked.counts[0] == 0:
        for row in range(len(queue.rows), len(maps.selves)):
            _add(maps, row, picked)
    done = 0
    while done < len(rows):
        rank, highest = queue.ranks[0], queue.highest[0]
        row, seen, count = queue.rows[rank], queue.seen[rank], picked.counts[0]
        if seen == count:
            rows[done], similarities[done] = row, highest
            _add(maps, row, picked)
            done, left = done + 1, left - 1
            _replace_first(queue, left, queue.highest[left], queue.ranks[left])
            continue
        steps = _add_overlaps(maps, row, picked, seen, by_minimum, scratch)
        own = maps.selves[row]
        for pick in range(np.uint64(seen), np.uint64(count)):
            highest = max(highest, scaled(scratch.sums[pick], own, picked.selves[pick], scaling))
            scratch.sums[pick] = 0
        queue.seen[rank] = count
        _replace_first(queue, left, highest, rank)
        if spend(meter, steps):
            return


@borrowing
def _add(maps: NumberedMaps, row: int, picked: _Picked) -> None:
    pick, filled = picked.counts[0], picked.counts[1]
    for entry in range(maps.offsets[row], maps.offsets[row + 1]):
        column, value = maps.columns[entry], maps.values[entry]
        if column >= _HEAD:
            picked.links[filled, 0], picked.links[filled, 1] = pick, picked.latest[column]
            picked.values[filled], picked.latest[column] = value, filled
            filled += 1
        elif column != UNSHARED:
            picked.head[column, pick] = value
    picked.selves[pick] = maps.selves[row]
    picked.counts[0], picked.counts[1] = pick + 1, filled


@borrowing
def _add_overlaps(
    maps: NumberedMaps, row: int, picked: _Picked, seen: int, by_minimum: bool, scratch: _Scratch
) -> int:
    """Add a row's overlaps with the picks from `seen` on to the sums. Returns the steps taken."""
    columns, values, sums = scratch.columns, scratch.values, scratch.sums
    # Without a branch, list the head's columns from the start and others' entries from halfway.
    heads, halfway = np.uint64(0), np.uint64(len(columns) // 2)
    tails = halfway
    for entry in range(np.uint64(maps.offsets[row]), np.uint64(maps.offsets[row + 1])):
        column, value = np.uint32(maps.columns[entry]), maps.values[entry]
        latest = picked.latest[column]
        columns[heads], values[heads], columns[tails], values[tails] = column, value, latest, value
        heads += np.uint64(column < _HEAD)
        tails += np.uint64(picked.links[np.uint32(latest), 0] >= seen)
    for spare in range(heads, heads + np.uint64(3)):
        columns[spare], values[spare] = UNSHARED, 0
    head, count = picked.head, picked.counts[0]
    for first in range(0, np.int64(heads), 4):
        a, b = np.uint32(columns[first]), np.uint32(columns[first + 1])
        c, d = np.uint32(columns[first + 2]), np.uint32(columns[first + 3])
        ours_a, ours_b = values[first], values[first + 1]
        ours_c, ours_d = values[first + 2], values[first + 3]
        for pick in range(np.uint64(seen), np.uint64(count)):
            sums[pick] += (
                _shared(ours_a, head[a, pick], by_minimum)
                + _shared(ours_b, head[b, pick], by_minimum)
            ) + (
                _shared(ours_c, head[c, pick], by_minimum)
                + _shared(ours_d, head[d, pick], by_minimum)
            )
    steps = 500 + (count - seen) * (np.int64(heads) // 16 + 2)
    for tail in range(halfway, tails):
        link = np.uint32(columns[tail])
        while picked.links[link, 0] >= seen:
            pick = np.uint32(picked.links[link, 0])
            sums[pick] += _shared(values[tail], picked.values[link], by_minimum)
            link, steps = np.uint32(picked.links[link, 1]), steps + 3
    return int(steps)


@borrowing
def _shared(ours: float, theirs: float, by_minimum: bool) -> float:
    return (ours if ours < theirs else theirs) if by_minimum else ours * theirs


@borrowing
def _replace_first(queue: _Queue, size: int, highest: float, rank: int) -> None:
    keys, ranks = queue.highest, queue.ranks
    parent, child = 0, 1
    while child < size:
        second = min(child + 1, size - 1)
        child += _precedes(keys[second], ranks[second], keys[child], ranks[child])
        if not _precedes(keys[child], ranks[child], highest, rank):
            break
        keys[parent], ranks[parent] = keys[child], ranks[child]
        parent, child = child, 2 * child + 1
    keys[parent], ranks[parent] = highest, rank


@borrowing
def _precedes(key: float, rank: int, other_key: float, other_rank: int) -> bool:
    return (key < other_key) | ((key == other_key) & (rank < other_rank))
