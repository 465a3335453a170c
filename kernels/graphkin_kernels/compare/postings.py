"""Sparse maps turned inside out, for scoring many rows against them.

A feature that few graphs have is a list of those graphs. A common one is a dense row over all
graphs, which SIMD adds faster than a list can be followed.
"""

from typing import Any, NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Floats, Ints, Nodes
from graphkin_kernels.compare.metrics import COSINE, RAW, scaled
from graphkin_kernels.compiled import compiled, inlined
from graphkin_kernels.numeric.tally import ID_BITS
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import Meter, metered, spend

_DENSE_BYTES = 48  # a feature is dense if that takes at most this much for each graph that has it
_WORTH_SIFTING = 50_000
_STRIP = 1024  # entries that are counted as spent at once


class Postings(NamedTuple):
    table_ids: Ints
    """An open-addressing table of the feature ids, with -1 where empty."""
    table_columns: Nodes
    dense_rows: Nodes
    """For each column, its row of `dense`, or -1 if it is a list."""
    dense: Array
    list_starts: Ints
    list_graphs: Nodes
    list_values: Array


def narrowest_type(maps: SparseMaps, selves: Floats) -> np.dtype[Any]:
    """The smallest in which every partial sum is exact; failing that, float64.

    No sum exceeds the larger of the two self-overlaps. Quarters are wl_attributed's counts.
    """
    counts, wholes, quarters, largest = _survey(maps.values, selves)
    if counts and largest < 2**16:
        return np.dtype(np.uint16)
    exact = (wholes and largest < 2**24) or (quarters and largest < 2**20)
    return np.dtype(np.float32 if exact else np.float64)


@compiled
def _survey(values: Floats, selves: Floats) -> tuple[bool, bool, bool, float]:
    positive, wholes, quarters, largest = True, True, True, 0.0
    for value in values:
        positive &= value > 0
        wholes &= value == np.floor(value)
        quarters &= 4 * value == np.floor(4 * value)
    for own in selves:
        largest = max(largest, own)
    return positive and wholes, wholes, quarters, largest


def without_most_loners(maps: SparseMaps) -> SparseMaps:
    """Leave out features that one graph alone has, which count only on the diagonal.

    They are most of a deep map, and finding them costs far less than numbering them.
    """
    if len(maps.ids) < _WORTH_SIFTING:
        return maps
    return SparseMaps(
        *metered(_sift, maps.offsets, maps.ids, maps.values, len(maps.ids).bit_length() + 2)
    )


@compiled
def _sift(
    meter: Meter, offsets: Ints, ids: Ints, values: Floats, bits: int
) -> tuple[Ints, Ints, Floats]:
    """Count ids by their top bits, in two bits each. A loner that shares its counter is kept."""
    counters, shift = np.zeros(1 << (bits - 2), np.uint8), ID_BITS - bits
    for entry, feature in enumerate(ids):
        cell, place = np.uint64(feature >> shift >> 2), 2 * (feature >> shift & 3)
        counters[cell] |= ((counters[cell] >> place & 1) << 1 | 1) << place
        if entry % _STRIP == 0 and spend(meter, _STRIP):
            break
    kept_offsets = np.zeros(len(offsets), np.int64)
    kept_ids, kept_values = np.empty(len(ids), np.int64), np.empty(len(ids))
    filled = 0
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            kept_ids[filled], kept_values[filled] = ids[entry], values[entry]
            counter = ids[entry] >> shift
            filled += counters[np.uint64(counter >> 2)] >> (2 * (counter & 3) + 1) & 1
        if spend(meter, offsets[row + 1] - offsets[row]):
            break
        kept_offsets[row + 1] = filled
    return kept_offsets, kept_ids[:filled], kept_values[:filled]


def build_postings(maps: SparseMaps, dtype: np.dtype[Any]) -> tuple[Postings, Nodes]:
    """The postings, and the column of each entry of `maps`."""
    table_ids, table_columns, columns, counts = metered(_number_features, maps.ids)
    is_dense = counts > max(len(maps) * min(dtype.itemsize, 4) // _DENSE_BYTES, 4)
    dense_rows = np.where(is_dense, np.cumsum(is_dense, dtype=np.int32) - 1, -1)
    # Shifted by one, so that the cursors that fill the lists end as their starts.
    cursors = np.zeros(len(counts) + 2, np.int64)
    np.cumsum(np.where(is_dense, 0, counts), out=cursors[2:])
    postings = Postings(
        table_ids,
        table_columns,
        dense_rows,
        np.zeros((int(is_dense.sum()), len(maps)), dtype),
        cursors[:-1],
        np.empty(cursors[-1], np.int32),
        np.empty(cursors[-1], dtype),
    )
    metered(_fill, maps.offsets, maps.values, columns, *postings[2:])
    return postings, columns


@inlined
def _slot(table_ids: Ints, feature: int) -> int:
    mask = len(table_ids) - 1
    slot = feature & mask
    while (table_ids[slot] != feature) & (table_ids[slot] >= 0):
        slot = (slot + 1) & mask
    return slot


@compiled
def _number_features(meter: Meter, ids: Ints) -> tuple[Ints, Nodes, Nodes, Nodes]:
    """Number the distinct ids as they come, in a table that grows to stay small and in cache."""
    table_ids, table_columns = np.full(1024, -1, np.int64), np.empty(1024, np.int32)
    columns, counts = np.empty(len(ids), np.int32), np.zeros(len(ids), np.int32)
    distinct, entry = 0, 0
    while True:
        while entry < len(ids) and 2 * distinct < len(table_ids):
            slot = _slot(table_ids, ids[entry])
            if table_ids[slot] < 0:
                table_ids[slot], table_columns[slot] = ids[entry], distinct
                distinct += 1
            columns[entry] = table_columns[slot]
            counts[table_columns[slot]] += 1
            entry += 1
            if entry % _STRIP == 0 and spend(meter, 4 * _STRIP):
                entry = len(ids)
        if entry == len(ids):
            return table_ids, table_columns, columns, counts[:distinct]
        old_ids, old_columns = table_ids, table_columns
        table_ids = np.full(4 * len(old_ids), -1, np.int64)
        table_columns = np.empty(len(table_ids), np.int32)
        for old in range(len(old_ids)):
            if old_ids[old] >= 0:
                slot = _slot(table_ids, old_ids[old])
                table_ids[slot], table_columns[slot] = old_ids[old], old_columns[old]


@compiled
def _fill(
    meter: Meter,
    offsets: Ints,
    values: Floats,
    columns: Nodes,
    dense_rows: Nodes,
    dense: Array,
    cursors: Ints,
    list_graphs: Nodes,
    list_values: Array,
) -> None:
    for graph in range(len(offsets) - 1):
        for entry in range(offsets[graph], offsets[graph + 1]):
            column = columns[entry]
            if dense_rows[column] >= 0:
                dense[dense_rows[column], graph] = values[entry]
            else:
                list_graphs[cursors[column + 1]] = graph
                list_values[cursors[column + 1]] = values[entry]
                cursors[column + 1] += 1
        if spend(meter, 2 * (offsets[graph + 1] - offsets[graph])):
            return


@compiled
def find_columns(meter: Meter, table_ids: Ints, table_columns: Nodes, ids: Ints) -> Nodes:
    """The column of each id, or -1."""
    columns = np.empty(len(ids), np.int32)
    for entry in range(len(ids)):
        slot = _slot(table_ids, ids[entry])
        columns[entry] = table_columns[slot] if table_ids[slot] >= 0 else -1
        if entry % _STRIP == 0 and spend(meter, 2 * _STRIP):
            break
    return columns


@compiled
def _add_four_rows(
    sums: Array, dense: Array, first: int, rows: Nodes, values: Array, by_minimum: bool
) -> None:
    """Four at a time, since loading and storing the sums is what a single row's time goes to."""
    a, b = dense[rows[0], first:], dense[rows[1], first:]
    c, d = dense[rows[2], first:], dense[rows[3], first:]
    for_a, for_b, for_c, for_d = values[0], values[1], values[2], values[3]
    if by_minimum:
        for at in range(len(sums)):
            front = (for_a if for_a < a[at] else a[at]) + (for_b if for_b < b[at] else b[at])
            back = (for_c if for_c < c[at] else c[at]) + (for_d if for_d < d[at] else d[at])
            sums[at] += front + back
    else:
        for at in range(len(sums)):
            sums[at] += (for_a * a[at] + for_b * b[at]) + (for_c * c[at] + for_d * d[at])


@compiled
def score_rows(
    offsets: Ints,
    columns: Nodes,
    values: Array,
    selves: Floats,
    start: int,
    stop: int,
    dense_rows: Nodes,
    dense: Array,
    list_starts: Ints,
    list_graphs: Nodes,
    list_values: Array,
    right_selves: Floats,
    by_minimum: bool,
    scaling: int,
    upper_only: bool,
    out: Floats,
) -> None:
    """Fill `out[start:stop]`, from the diagonal on if `upper_only`."""
    shared = np.zeros(len(right_selves), values.dtype)
    exact = values.itemsize < 8  # see `narrowest_type`: only then may the terms be reordered
    waiting_rows, waiting_values = np.zeros(4, np.int32), np.zeros(4, values.dtype)
    for row in range(start, stop):
        first = row if upper_only else 0
        # Slices counted from 0 spare each access a check for a negative index, so they vectorise.
        sums, waiting = shared[first:], 0
        for entry in range(offsets[row], offsets[row + 1]):
            column, value = columns[entry], values[entry]
            if column < 0:
                continue
            if dense_rows[column] >= 0 and exact:
                waiting_rows[waiting], waiting_values[waiting] = dense_rows[column], value
                waiting = (waiting + 1) % 4
                if waiting == 0:
                    _add_four_rows(sums, dense, first, waiting_rows, waiting_values, by_minimum)
                continue
            if dense_rows[column] >= 0:
                others = dense[dense_rows[column], first:]
                if by_minimum:
                    for other in range(len(sums)):
                        sums[other] += value if value < others[other] else others[other]
                else:
                    for other in range(len(sums)):
                        sums[other] += value * others[other]
                continue
            posting = list_starts[column + 1] - 1
            while posting >= list_starts[column] and list_graphs[np.uint64(posting)] >= first:
                theirs = list_values[np.uint64(posting)]
                term = min(value, theirs) if by_minimum else value * theirs
                shared[np.uint32(list_graphs[np.uint64(posting)])] += term
                posting -= 1
        if waiting:
            for unused in range(waiting, 4):
                waiting_rows[unused], waiting_values[unused] = waiting_rows[0], 0
            _add_four_rows(sums, dense, first, waiting_rows, waiting_values, by_minimum)
        scores, own, their_selves = out[row, first:], selves[row], right_selves[first:]
        if scaling == RAW:
            for other in range(len(sums)):
                scores[other] = sums[other]
        elif scaling == COSINE:
            for other in range(len(sums)):
                scores[other] = scaled(np.float64(sums[other]), own, their_selves[other], COSINE)
        else:
            for other in range(len(sums)):
                scores[other] = scaled(np.float64(sums[other]), own, their_selves[other], scaling)
        for other in range(len(sums)):
            sums[other] = 0
