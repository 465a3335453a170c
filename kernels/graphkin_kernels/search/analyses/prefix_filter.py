"""The compiled loops of an exact self-join of sparse maps under a metric of minima.

A pair reaches the threshold only if its overlap reaches an amount that follows from the two sizes.
Each map is probed against blocks of maps that are no larger, and four filters leave few to score:

1. Size: no overlap exceeds the smaller map.
2. Prefix (Bayardo et al. 2007): with rare features put first, two maps must share some of their
   first ones, as the rest weigh less than is needed. Only these prefixes have lists.
3. Position (Xiao et al. 2008): the overlap of the prefixes, with all that follows the one that
   ends first, must be enough. Prefixes are longer than they need be, so that this asks for more
   than one chance feature.
4. Sketch: folding two maps into a few bytes, rounded up, can only raise their overlap.
"""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Floats, Ints, Nodes
from graphkin_kernels.compare.metrics import scaled
from graphkin_kernels.compiled import borrowing, compiled
from graphkin_kernels.numeric.bits import ONE, lowest_bit
from graphkin_kernels.runtime.budget import Meter, spend
from graphkin_kernels.search.analyses.numbered_maps import UNSHARED, NumberedMaps
from graphkin_kernels.search.analyses.prefix_blocks import (
    BYTE_UNITS,
    LANES,
    LAST_KEY,
    REST_SHARE,
    SKETCH_BYTES,
    UNITS,
    Block,
    Postings,
    Threshold,
    needed,
    scale_of,
    smallest_share,
)

_LANES, _WORD, _SKETCH = np.uint64(LANES), np.uint64(64), np.uint64(SKETCH_BYTES)


class Scratch(NamedTuple):
    sums: Array
    candidates: Nodes
    sketch: Array
    by_column: Floats
    firsts: Nodes
    seconds: Nodes
    similarities: Floats

    @classmethod
    def of(cls, postings: Postings, column_count: int, pairs: int) -> "Scratch":
        return cls(
            np.zeros(len(postings.scales), np.int16),
            np.empty(len(postings.scales), np.int32),
            np.empty(SKETCH_BYTES, np.uint8),
            np.zeros(column_count),
            np.empty(pairs, np.int32),
            np.empty(pairs, np.int32),
            np.empty(pairs),
        )


class _Probe(NamedTuple):
    """What the filter by position knows of a map, in the terms of `Postings`."""

    last_key: np.int16
    rest: np.int16
    base: np.int16
    slope: np.uint16


@compiled
def probe(
    meter: Meter,
    maps: NumberedMaps,
    probes: Block,
    start: int,
    targets: Block,
    target_maps: NumberedMaps,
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
        if first == last:
            continue
        base, slope = needed(size, threshold)
        least = base + slope * scale_of(targets.sizes[first], threshold)
        rest = probes.shared_sizes[place] * factor
        if rest < least:
            continue
        entry, column, steps = probes.offsets[place], LAST_KEY, 0
        while entry < probes.offsets[place + 1] and rest >= REST_SHARE * least:
            column, amount = probes.columns[entry], probes.amounts[entry] * factor
            steps += _add_list(postings, column, np.int16(min(np.ceil(amount), UNITS)), scratch)
            entry, rest = entry + 1, rest - amount
        ours = _Probe(
            np.int16(min(column, LAST_KEY)),
            np.int16(min(np.ceil(rest), UNITS)),
            np.int16(base),
            np.uint16(2 * slope * scale_of(UNITS, threshold)),
        )
        count = _passing_by_position(postings, ours, first, last, scratch)
        steps += (last - first) // 16 + 50 * count
        if count:
            _scale_sketch(probes.sketches, place, factor, scratch.sketch)
            count = _passing_by_sketch(targets, postings, count, ours, scratch)
        if count:
            row = probes.rows[place]
            found = _score(maps, row, target_maps, targets.rows, count, threshold, scratch, found)
            steps += 2 * count * (maps.offsets[row + 1] - maps.offsets[row])
        pair_steps += steps
        if spend(meter, steps + 5 * (entry - probes.offsets[place])):
            break
    return len(probes.rows), found, pair_steps


@borrowing
def _add_list(postings: Postings, column: int, amount: np.int16, scratch: Scratch) -> int:
    start, stop = postings.starts[np.uint32(column)], postings.starts[np.uint32(column + 1)]
    for entry in range(np.uint64(start), np.uint64(stop)):
        scratch.sums[postings.entries[entry, 0]] += min(amount, postings.entries[entry, 1])
    return int(stop - start)


@borrowing
def _passing_by_position(
    postings: Postings, ours: _Probe, first: int, last: int, scratch: Scratch
) -> int:
    """Lists the candidates before `last`, and clears the sums. Both inner loops vectorise."""
    sums, count = scratch.sums, 0
    for group in range(np.uint64(first // LANES), np.uint64((last + LANES - 1) // LANES)):
        at, passing = group * _LANES, np.int16(0)
        for lane in range(_LANES):
            passing = np.int16(passing | np.int16(_could_reach(postings, ours, sums, at + lane)))
        for word in range(_LANES // _WORD if passing else np.uint64(0)):
            start, flags = at + word * _WORD, np.uint64(0)
            for lane in range(_WORD):
                flags |= np.uint64(_could_reach(postings, ours, sums, start + lane)) << lane
            while flags:
                place = np.int64(start) + lowest_bit(flags)
                scratch.candidates[count] = place
                count, flags = count + int(place < last), flags & (flags - ONE)
    for cleared in range(np.uint64(len(sums))):
        sums[cleared] = 0
    return count


@borrowing
def _could_reach(postings: Postings, ours: _Probe, sums: Array, place: np.uint64) -> bool:
    """What the sums have not counted lies past the prefix that ends first, in its map's rest."""
    key, rest = postings.last_keys[place], postings.rests[place]
    if_theirs = rest if key >= ours.last_key else np.int16(0)
    if_ours = ours.rest if key <= ours.last_key else np.int16(0)
    return bool(sums[place] >= np.int16(_least(postings, ours, place) - max(if_theirs, if_ours)))


@borrowing
def _least(postings: Postings, ours: _Probe, place: np.uint64) -> np.int16:
    product = np.uint32(np.uint32(ours.slope) * np.uint32(postings.scales[place]))
    return np.int16(ours.base + np.int16(product >> np.uint32(16)))


@borrowing
def _scale_sketch(sketches: Array, place: int, factor: float, sketch: Array) -> None:
    row, times = np.uint64(place), np.uint16(min(factor, 255.0))
    for bucket in range(_SKETCH):
        sketch[bucket] = min(np.uint16(sketches[row, bucket] * times), np.uint16(255))


@borrowing
def _passing_by_sketch(
    targets: Block, postings: Postings, count: int, ours: _Probe, scratch: Scratch
) -> int:
    kept = np.uint64(0)
    for candidate in range(np.uint64(count)):
        place, most = np.uint64(scratch.candidates[candidate]), np.uint16(0)
        for bucket in range(_SKETCH):
            most = np.uint16(most + min(scratch.sketch[bucket], targets.sketches[place, bucket]))
        scratch.candidates[kept] = place
        ceiling = np.int64(most) * BYTE_UNITS + targets.excesses[place]
        kept += np.uint64(ceiling >= _least(postings, ours, place))
    return int(np.int64(kept))


@borrowing
def _score(
    maps: NumberedMaps,
    row: int,
    others: NumberedMaps,
    other_rows: Ints,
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
        other, shared = scratch.candidates[candidate], 0.0
        for entry in range(np.uint64(others.offsets[other]), np.uint64(others.offsets[other + 1])):
            our_value, value = ours[np.uint32(others.columns[entry])], others.values[entry]
            shared += our_value if our_value < value else value
        similarity = scaled(shared, maps.selves[row], others.selves[other], threshold.scaling)
        scratch.firsts[found], scratch.seconds[found] = row, other_rows[other]
        scratch.similarities[found] = similarity
        found += similarity >= threshold.similarity
    for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
        ours[np.uint32(maps.columns[entry])] = 0
    return found
