"""Blocks of sparse maps, laid out for the filters of `prefix_filter`.

Features are ranked, the most telling highest. A map's prefix is its highest ones, down to where
the rest could no longer give the overlap that a pair needs. Amounts are in a block's own unit, so
that sums of them fit in 16 bits, and are rounded so as never to lose a pair.
"""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Floats, Ints, Nodes
from graphkin_kernels.compare.metrics import COSINE
from graphkin_kernels.compiled import compiled, inlined
from graphkin_kernels.numeric.sorting import sort_keys
from graphkin_kernels.runtime.budget import UNMETERED
from graphkin_kernels.search.analyses.numbered_maps import UNSHARED, NumberedMaps

UNITS = 2**14
"""A block's maps have at least half this many units, and fewer than this many."""
BYTE_UNITS = 8
"""What 1 stands for in a sketch."""
SKETCH_BYTES = 256
LANES = 128
"""Maps that are tested together."""
REST_SHARE = 0.87
"""A prefix ends where what follows is less than this share of the overlap needed."""
LAST_KEY = 2**15 - 1
_LONGEST_PREFIX = 16_000  # rounding up adds a unit for each entry, and sums must stay below 2**15
_WEIGHT_EXPONENT = 0.6
_MOST_RANKED = 512  # keys, that are ordered sooner by counting than by sorting


class Threshold(NamedTuple):
    similarity: float
    scaling: int
    lowered: float
    """By a margin for rounding, as the filters use it."""


class Block(NamedTuple):
    """Maps of rising size."""

    rows: Ints
    unit: float
    sizes: Floats
    shared_sizes: Floats
    """Without the features that no other map has."""
    offsets: Ints
    columns: Nodes
    """By their ranks: each map's longest prefix, for the smallest partner that it can have."""
    amounts: Array
    sketches: Array
    """Each map folded into bytes."""
    excesses: Array
    """What did not fit in them."""


class Postings(NamedTuple):
    """The prefixes that a block's maps have for larger partners, by column."""

    starts: Nodes
    entries: Array
    """Each is a map's place in the block and its amount."""
    last_keys: Array
    """The column that each prefix ends with, or `LAST_KEY` if that is lower."""
    rests: Array
    scales: Array
    """Each map's `scale_of`, in 2**15ths of the largest possible."""


@inlined
def scale_of(size: float, threshold: Threshold) -> float:
    return np.sqrt(size) if threshold.scaling == COSINE else size


@inlined
def needed(size: float, threshold: Threshold) -> tuple[float, float]:
    """A partner must overlap a map of this size by base + slope * its own scale."""
    least = threshold.lowered
    if threshold.scaling == COSINE:
        return 0.0, least * np.sqrt(size)
    return least / (1 + least) * size, least / (1 + least)


@inlined
def smallest_share(threshold: Threshold) -> float:
    """Of a map's size, that its partners and its overlaps with them reach."""
    return threshold.lowered**2 if threshold.scaling == COSINE else threshold.lowered


def rank_columns(maps: NumberedMaps) -> Nodes:
    """A prefix should shed weight in few postings, so rare and heavy features rank highest."""
    counts, totals = _column_totals(maps)
    shares = counts[1:] / (len(maps.selves) + 1)
    costs = shares / (1 - shares) / (totals[1:] / counts[1:]) ** _WEIGHT_EXPONENT
    return np.append(UNSHARED, 1 + np.argsort(np.argsort(-costs))).astype(np.int32)


@compiled
def _column_totals(maps: NumberedMaps) -> tuple[Ints, Floats]:
    counts, totals = np.zeros(maps.column_count, np.int64), np.zeros(maps.column_count)
    for entry, column in enumerate(maps.columns):
        counts[np.uint32(column)] += 1
        totals[np.uint32(column)] += maps.values[np.uint64(entry)]
    return counts, totals


@compiled
def build_block(
    maps: NumberedMaps, ranks: Nodes, rows: Ints, unit: float, threshold: Threshold
) -> Block:
    room = longest = 0
    for row in rows:
        room += maps.offsets[row + 1] - maps.offsets[row]
        longest = max(longest, maps.offsets[row + 1] - maps.offsets[row])
    columns, amounts = np.empty(room, np.int32), np.empty(room, np.float32)
    sizes, shared_sizes = maps.selves[rows] / unit, np.empty(len(rows))
    offsets, excesses = np.zeros(len(rows) + 1, np.int64), np.empty(len(rows), np.float32)
    sketches, folded = np.empty((len(rows), SKETCH_BYTES), np.uint8), np.zeros(SKETCH_BYTES)
    own_columns, own_amounts = np.zeros(longest + 16, np.int32), np.empty(longest)
    order, filled = np.empty(longest, np.int64), 0
    for place, row in enumerate(rows):
        count, rest = np.uint64(0), 0.0
        for entry in range(np.uint64(maps.offsets[row]), np.uint64(maps.offsets[row + 1])):
            column = maps.columns[entry]
            amount = maps.values[entry] / unit * (column != UNSHARED)
            own_columns[count], own_amounts[count] = ranks[np.uint32(column)], amount
            folded[_bucket_of(np.uint32(column))] += amount
            count, rest = count + np.uint64(column != UNSHARED), rest + amount
        shared_sizes[place], excesses[place] = rest, _round_up(folded, sketches[place])
        _order_falling(own_columns, int(np.int64(count)), order)
        for entry in order[:count]:
            if rest < REST_SHARE * smallest_share(threshold) * sizes[place]:
                break
            columns[filled], amounts[filled] = own_columns[entry], own_amounts[entry]
            filled, rest = filled + 1, rest - own_amounts[entry]
        offsets[place + 1] = filled
    columns, amounts = columns[:filled].copy(), amounts[:filled].copy()
    return Block(rows, unit, sizes, shared_sizes, offsets, columns, amounts, sketches, excesses)


@inlined
def _bucket_of(column: np.uint32) -> np.uint32:
    """The commonest features have a byte each, since they would hide whatever shared it."""
    own, others = np.uint32(SKETCH_BYTES // 8), np.uint32(SKETCH_BYTES - SKETCH_BYTES // 8)
    return column if column < own else np.uint32(own + column % others)


@compiled
def _round_up(folded: Floats, sketch: Array) -> int:
    """Moves the amounts into the bytes, and returns what does not fit."""
    excess = np.int32(0)
    for bucket in range(np.uint64(SKETCH_BYTES)):
        whole = np.int32(np.ceil(folded[bucket] / BYTE_UNITS))
        sketch[bucket], folded[bucket] = min(whole, np.int32(255)), 0
        excess = np.int32(excess + max(np.int32(whole - 255), np.int32(0)))
    return int(excess) * BYTE_UNITS


@compiled
def _order_falling(keys: Nodes, count: int, order: Ints) -> None:
    """The positions of the first `count` keys, which are distinct and positive. Clears 16 more."""
    if count > _MOST_RANKED:
        for rank, position in enumerate(sort_keys(UNMETERED, keys[:count].astype(np.int64))):
            order[count - 1 - rank] = position
        return
    keys[count : count + 16] = 0
    for position in range(np.uint64(count)):
        key, higher = keys[position], np.int32(0)
        for other in range(np.uint64((count + 15) // 16 * 16)):
            higher = np.int32(higher + np.int32(keys[other] > key))
        order[np.uint32(higher)] = position


@compiled
def build_postings(block: Block, column_count: int, threshold: Threshold) -> Postings:
    count = len(block.rows)
    padded = (count + LANES - 1) // LANES * LANES
    last_keys, rests = np.full(padded, LAST_KEY, np.int16), np.zeros(padded, np.int16)
    scales, ends = np.zeros(padded, np.uint16), np.empty(count, np.int64)
    # Shifted by one, so that the cursors that fill the lists end as their starts.
    starts = np.zeros(column_count + 2, np.int32)
    for place, size in enumerate(block.sizes):
        base, slope = needed(size, threshold)
        least = base + slope * scale_of(size, threshold)
        entry, rest = block.offsets[place], block.shared_sizes[place]
        stop = min(block.offsets[place + 1], entry + _LONGEST_PREFIX)
        while entry < stop and rest >= REST_SHARE * least:
            column, amount = block.columns[entry], block.amounts[entry]
            last_keys[place] = min(column, LAST_KEY)
            starts[column + 2] += 1
            entry, rest = entry + 1, rest - amount
        ends[place], rests[place] = entry, np.ceil(rest)
        scales[place] = scale_of(size, threshold) / scale_of(UNITS, threshold) * 2**15
    for column in range(len(starts) - 2):
        starts[column + 2] += starts[column + 1]
    entries = np.empty((starts[-1], 2), np.uint16)
    for place in range(count):
        for entry in range(block.offsets[place], ends[place]):
            column, amount = block.columns[entry], block.amounts[entry]
            entries[starts[column + 1], 0], entries[starts[column + 1], 1] = place, np.ceil(amount)
            starts[column + 1] += 1
    return Postings(starts, entries, last_keys, rests, scales)
