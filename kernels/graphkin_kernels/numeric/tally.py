"""Turning runs of hashed keys into sparse maps: merge equal keys, and order them."""

import numpy as np

from graphkin_kernels.arrays import Floats, Hashes, Ints, offsets_of, sizes_of
from graphkin_kernels.compiled import compiled
from graphkin_kernels.runtime.budget import UNMETERED, Meter, metered, spend

ID_BITS = 53
"""Feature ids are the top bits of a key: as many as JavaScript reads exactly."""
_DROPPED_BITS = np.uint64(64 - ID_BITS)
# The table for a longer run would leave the processor's cache, so such a run is cut into parts.
_LONG_RUN, _PART, _MOST_BITS = 16_384, 2048, 10
_NO_BITS = np.zeros(0, np.int64)


def tally_keys(offsets: Ints, keys: Hashes, weights: Floats) -> tuple[Ints, Ints, Floats]:
    """For each run of keys, its distinct ids in rising order with their summed weights.

    `weights` has one entry per key, or one for all. Keys must be well mixed: the top bits then
    give each its place in an open-addressing table, which is thus nearly sorted as it fills.
    """
    if len(keys) <= _LONG_RUN:
        return _tally(UNMETERED, offsets, keys, weights, _NO_BITS)
    if sizes_of(offsets).max() <= _LONG_RUN:
        return metered(_tally, offsets, keys, weights, _NO_BITS)
    sizes = sizes_of(offsets)
    bits = np.minimum(np.frexp(sizes // _PART)[1], _MOST_BITS, dtype=np.int64) * (sizes > _LONG_RUN)
    first_parts = offsets_of(1 << bits)
    parts = metered(_cut, offsets, keys, weights, bits, first_parts)
    part_offsets, ids, sums = metered(_tally, *parts, np.repeat(bits, 1 << bits))
    return part_offsets[first_parts], ids, sums


@compiled
def _cut(
    meter: Meter, offsets: Ints, keys: Hashes, weights: Floats, bits: Ints, first_parts: Ints
) -> tuple[Ints, Hashes, Floats]:
    """Split each run by the top `bits` of its keys, keeping their order within a part."""
    # Shifted by two, so that the counts become the cursors and the cursors end as the starts.
    cursors = np.zeros(first_parts[-1] + 2, np.int64)
    moved_keys, moved_weights = np.empty_like(keys), weights.copy()
    for run in range(len(bits)):
        own, shift = cursors[first_parts[run] + 1 :], np.uint64(63 - bits[run])
        one = np.uint64(1)  # in two shifts, since one of 64 bits is undefined
        for position in range(offsets[run], offsets[run + 1]):
            own[(keys[position] >> one >> shift) + one] += 1
        if spend(meter, offsets[run + 1] - offsets[run]):
            break
        own[0] = offsets[run] - offsets[0]
        for part in range(1, 1 << bits[run]):
            own[part] += own[part - 1]
        for position in range(offsets[run], offsets[run + 1]):
            top = keys[position] >> one >> shift
            moved_keys[own[top]] = keys[position]
            if len(weights) == len(keys):
                moved_weights[own[top]] = weights[position]
            own[top] += 1
            if position % _PART == 0 and spend(meter, _PART):
                break
    return cursors[:-1], moved_keys, moved_weights


@compiled
def _tally(
    meter: Meter, offsets: Ints, keys: Hashes, weights: Floats, shared_bits: Ints
) -> tuple[Ints, Ints, Floats]:
    """`shared_bits`, unless empty, is how many top bits the keys of each run have in common."""
    longest = 1
    for run in range(len(offsets) - 1):
        longest = max(longest, offsets[run + 1] - offsets[run])
    # Probing never wraps round: it spills into the room after the last home slot.
    table_ids = np.full(3 * longest + 1, -1, np.int64)
    table_sums = np.zeros(3 * longest + 1)
    ids, sums = np.empty(len(keys) + 1, np.int64), np.empty(len(keys) + 1)
    out_offsets = np.zeros(len(offsets), np.int64)
    weight_step = 1 if len(weights) == len(keys) else 0
    filled = 0
    for run in range(len(offsets) - 1):
        first, last = offsets[run], offsets[run + 1]
        if spend(meter, 3 * (last - first)):
            filled = 0
            break
        homes = (last - first) * 5 // 4
        end, skipped = np.int64(0), np.uint64(shared_bits[run] if len(shared_bits) else 0)
        for position in range(first, last):
            feature = np.int64(keys[position] >> _DROPPED_BITS)
            slot = (np.int64(keys[position] << skipped >> np.uint64(33)) * homes) >> 31
            while (table_ids[slot] != feature) & (table_ids[slot] >= 0):
                slot += 1
            table_ids[slot] = feature
            table_sums[slot] += weights[position * weight_step]
            end = np.maximum(end, slot + 1)
        for cell in range(end):  # without a branch, as half the cells are empty at random
            ids[filled], sums[filled] = table_ids[cell], table_sums[cell]
            filled += table_sums[cell] != 0
            table_ids[cell], table_sums[cell] = -1, 0
        for position in range(out_offsets[run] + 1, filled):
            feature, total, place = ids[position], sums[position], position
            while place > out_offsets[run] and ids[place - 1] > feature:
                ids[place], sums[place] = ids[place - 1], sums[place - 1]
                place -= 1
            ids[place], sums[place] = feature, total
        out_offsets[run + 1] = filled
    return out_offsets, ids[:filled].copy(), sums[:filled].copy()
