"""The compiled loops of an exact self-join of sparse maps under a metric of minima.

A pair reaches the threshold only if its overlap reaches an amount that follows from the two sizes.
Each map is probed against blocks of maps that are no larger, and four filters leave few to score:

1. Size: no overlap exceeds the smaller map.
2. Prefix (Bayardo et al. 2007): with features ordered rarest first, two maps must share some of
   their first ones, as the rest weigh less than is needed. Only these prefixes have lists.
3. Position (Xiao et al. 2008): the overlap of the prefixes, with all that follows the one that
   ends first, must be enough. Prefixes are longer than they need be, so that this asks for more
   than one chance feature.
4. Sketch: folding two maps into a few bytes, rounded up, can only raise their overlap.

Filters count in float32 and in a block's own unit, with a margin for their rounding.
"""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Floats, Ints, Nodes
from graphkin_kernels.compare.metrics import COSINE, scaled
from graphkin_kernels.compiled import borrowing, compiled, inlined
from graphkin_kernels.numeric.bits import ONE, lowest_bit
from graphkin_kernels.numeric.sorting import sort_keys
from graphkin_kernels.runtime.budget import UNMETERED, Meter, spend
from graphkin_kernels.search.analyses.numbered_maps import UNSHARED, NumberedMaps

SKETCH_BYTES = 256
_REST = 0.87
"""A prefix ends where what follows is less than this share of the overlap needed."""
_BEFORE_ALL = np.iinfo(np.int32).max
_LANES = np.uint64(64)
_SKETCH = np.uint64(SKETCH_BYTES)


class Threshold(NamedTuple):
    similarity: float
    scaling: int
    lowered: float
    """By the margin for rounding, as the filters use it."""


class Block(NamedTuple):
    """Maps of rising size, the largest under twice the smallest. Amounts are in `unit`s."""

    rows: Ints
    unit: float
    sizes: Floats
    shared_sizes: Floats
    """Without the features that no other map has."""
    offsets: Ints
    columns: Nodes
    """Each map's longest prefix, which is for the smallest partner that it can have."""
    amounts: Array
    sketches: Array
    excesses: Array
    """What did not fit in a sketch's bytes."""


class Postings(NamedTuple):
    """For each column, the maps of a block that have it in their prefix for larger partners."""

    starts: Nodes
    places: Array
    amounts: Array
    last_columns: Nodes
    rests: Array
    """What follows each map's prefix."""
    scales: Array
    """Each map's size, or its root where scores are cosines; padded with infinity."""


class Scratch(NamedTuple):
    sums: Array
    candidates: Nodes
    sketch: Array
    by_column: Floats
    firsts: Nodes
    seconds: Nodes
    similarities: Floats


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


@compiled
def build_block(maps: NumberedMaps, rows: Ints, unit: float, threshold: Threshold) -> Block:
    room = 0
    for row in rows:
        room += maps.offsets[row + 1] - maps.offsets[row]
    columns, amounts = np.empty(room, np.int32), np.empty(room, np.float32)
    sizes, shared_sizes = np.empty(len(rows)), np.empty(len(rows))
    offsets, excesses = np.zeros(len(rows) + 1, np.int64), np.empty(len(rows), np.float32)
    sketches, folded = np.empty(len(rows) * SKETCH_BYTES, np.uint8), np.zeros(SKETCH_BYTES)
    filled = 0
    for place, row in enumerate(rows):
        first, rest = maps.offsets[row], 0.0
        keys = np.empty(maps.offsets[row + 1] - first, np.int64)
        for entry in range(len(keys)):
            column = maps.columns[first + entry]
            amount = maps.values[first + entry] / unit * (column != UNSHARED)
            folded[_bucket_of(column)] += amount
            keys[entry], rest = -column, rest + amount
        sizes[place], shared_sizes[place] = maps.selves[row] / unit, rest
        excess = 0.0
        for bucket in range(SKETCH_BYTES):
            sketches[place * SKETCH_BYTES + bucket] = min(np.ceil(folded[bucket]), 255.0)
            excess += max(folded[bucket] - 255.0, 0.0)
            folded[bucket] = 0
        excesses[place] = excess
        for entry in sort_keys(UNMETERED, keys):
            if keys[entry] == UNSHARED or rest < _REST * smallest_share(threshold) * sizes[place]:
                break
            amount = maps.values[first + entry] / unit
            columns[filled], amounts[filled] = -keys[entry], amount
            filled, rest = filled + 1, rest - amount
        offsets[place + 1] = filled
    columns, amounts = columns[:filled].copy(), amounts[:filled].copy()
    return Block(rows, unit, sizes, shared_sizes, offsets, columns, amounts, sketches, excesses)


@inlined
def _bucket_of(column: int) -> int:
    """The commonest features have a byte each, since they would hide whatever shared it."""
    own = SKETCH_BYTES // 8
    return column if column < own else own + column % (SKETCH_BYTES - own)


@compiled
def build_postings(block: Block, column_count: int, threshold: Threshold) -> Postings:
    count = len(block.rows)
    padded = (count + 63) // 64 * 64
    last_columns, rests = np.full(padded, _BEFORE_ALL, np.int32), np.zeros(padded, np.float32)
    scales, ends = np.full(padded, np.inf, np.float32), np.empty(count, np.int64)
    # Shifted by one, so that the cursors that fill the lists end as their starts.
    starts = np.zeros(column_count + 2, np.int32)
    for place, size in enumerate(block.sizes):
        scale = np.sqrt(size) if threshold.scaling == COSINE else size
        base, slope = needed(size, threshold)
        entry, rest = block.offsets[place], block.shared_sizes[place]
        while entry < block.offsets[place + 1] and rest >= _REST * (base + slope * scale):
            last_columns[place] = block.columns[entry]
            starts[block.columns[entry] + 2] += 1
            entry, rest = entry + 1, rest - block.amounts[entry]
        ends[place], rests[place], scales[place] = entry, rest, scale
    for column in range(column_count):
        starts[column + 2] += starts[column + 1]
    places, amounts = np.empty(starts[-1], np.uint16), np.empty(starts[-1], np.float32)
    for place in range(count):
        for entry in range(block.offsets[place], ends[place]):
            cursor = starts[block.columns[entry] + 1]
            places[cursor], amounts[cursor] = place, block.amounts[entry]
            starts[block.columns[entry] + 1] += 1
    return Postings(starts, places, amounts, last_columns, rests, scales)


@compiled
def probe(
    meter: Meter,
    maps: NumberedMaps,
    probes: Block,
    start: int,
    targets: Block,
    postings: Postings,
    threshold: Threshold,
    scratch: Scratch,
) -> tuple[int, int, int]:
    """Pair the `probes` from `start` on with the `targets` before them, until `scratch` is full.

    Returns the next probe, the number of pairs in `scratch`, and the steps spent on pairs.
    """
    factor, same = probes.unit / targets.unit, probes.rows[0] == targets.rows[0]
    found, first, pair_steps = 0, 0, 0
    for place in range(start, len(probes.rows)):
        size, last = probes.sizes[place] * factor, place if same else len(targets.rows)
        while first < last and targets.sizes[first] < smallest_share(threshold) * size:
            first += 1
        if found + last - first >= len(scratch.firsts):
            return place, found, pair_steps
        base, slope = needed(size, threshold)
        if first == last:
            continue
        least, rest = base + slope * postings.scales[first], probes.shared_sizes[place] * factor
        if rest < least:
            continue
        entry, last_column, read = probes.offsets[place], _BEFORE_ALL, 0
        while entry < probes.offsets[place + 1] and rest >= _REST * least:
            last_column, amount = probes.columns[entry], probes.amounts[entry] * factor
            read += _add_list(postings, last_column, np.float32(amount), last, scratch.sums)
            entry, rest = entry + 1, rest - amount
        count = steps = 0
        if read:
            count = _passing_by_position(postings, last, last_column, rest, base, slope, scratch)
            steps = read + last // 8 + 5 * count
        if count:
            _scale_sketch(probes.sketches, place, factor, scratch.sketch)
            count = _passing_by_sketch(targets, postings, count, base, slope, scratch)
        if count:
            row = probes.rows[place]
            found = _score(maps, row, targets.rows, count, threshold, scratch, found)
            steps += count * (maps.offsets[row + 1] - maps.offsets[row])
        pair_steps += steps
        if spend(meter, steps + 5 * (entry - probes.offsets[place])):
            break
    return len(probes.rows), found, pair_steps


@borrowing
def _add_list(postings: Postings, column: int, amount: np.float32, last: int, sums: Array) -> int:
    start, stop = postings.starts[column], postings.starts[column + 1]
    for posting in range(np.uint64(start), np.uint64(stop)):
        place, theirs = postings.places[posting], postings.amounts[posting]
        if place >= last:
            return int(np.int64(posting) - start)
        sums[place] += amount if amount < theirs else theirs
    return int(stop - start)


@borrowing
def _passing_by_position(
    postings: Postings,
    last: int,
    last_column: int,
    rest: float,
    base: float,
    slope: float,
    scratch: Scratch,
) -> int:
    """Lists the candidates and clears the sums. A word of flags at a time, which vectorises."""
    sums, count = scratch.sums, 0
    our_column, our_rest = np.int32(last_column), np.float32(rest)
    short_base, short_slope = np.float32(base), np.float32(slope)
    for word in range(np.uint64((last + 63) // 64)):
        at, flags = word * _LANES, np.uint64(0)
        for lane in range(_LANES):
            total, their_rest = sums[at + lane], postings.rests[at + lane]
            unread = their_rest if postings.last_columns[at + lane] >= our_column else our_rest
            enough = total + unread >= short_base + short_slope * postings.scales[at + lane]
            flags |= np.uint64(enough & (total > 0)) << lane
            sums[at + lane] = 0
        while flags:
            scratch.candidates[count] = np.int64(at) + lowest_bit(flags)
            count, flags = count + 1, flags & (flags - ONE)
    return count


@borrowing
def _scale_sketch(sketches: Array, place: int, factor: float, sketch: Array) -> None:
    at, times = np.uint64(place) * _SKETCH, np.uint16(min(factor, 255.0))
    for bucket in range(_SKETCH):
        sketch[bucket] = min(np.uint16(sketches[at + bucket] * times), np.uint16(255))


@borrowing
def _passing_by_sketch(
    targets: Block, postings: Postings, count: int, base: float, slope: float, scratch: Scratch
) -> int:
    kept = np.uint64(0)
    for candidate in range(np.uint64(count)):
        place = np.uint64(scratch.candidates[candidate])
        at, most = place * _SKETCH, np.uint16(0)
        for bucket in range(_SKETCH):
            most = np.uint16(most + min(scratch.sketch[bucket], targets.sketches[at + bucket]))
        scratch.candidates[kept] = place
        kept += np.uint64(most + targets.excesses[place] >= base + slope * postings.scales[place])
    return int(np.int64(kept))


@borrowing
def _score(
    maps: NumberedMaps,
    row: int,
    rows: Ints,
    count: int,
    threshold: Threshold,
    scratch: Scratch,
    found: int,
) -> int:
    ours, offsets = scratch.by_column, maps.offsets
    for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
        ours[np.uint32(maps.columns[entry])] = maps.values[entry]
    ours[UNSHARED] = 0
    for candidate in range(count):
        other, shared = rows[scratch.candidates[candidate]], 0.0
        for entry in range(np.uint64(offsets[other]), np.uint64(offsets[other + 1])):
            our_value, value = ours[np.uint32(maps.columns[entry])], maps.values[entry]
            shared += our_value if our_value < value else value
        similarity = scaled(shared, maps.selves[row], maps.selves[other], threshold.scaling)
        scratch.firsts[found], scratch.seconds[found] = row, other
        scratch.similarities[found] = similarity
        found += similarity >= threshold.similarity
    for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
        ours[np.uint32(maps.columns[entry])] = 0
    return found
