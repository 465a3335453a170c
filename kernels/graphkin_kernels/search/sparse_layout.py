"""How the sparse maps of one segment are laid out for search.

A term is a feature together with one value of it. Each map is kept as its term numbers, from which
any score can be computed exactly. The rest serves to bound scores from above: each term of a rare
feature lists the maps that have it, and the common features, the head, are a dense table of bytes.
Maps stand in order of size; a place in that order is a position.
"""

from typing import Any, NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Floats, Ints, Nodes, offsets_of, sizes_of, take_runs
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.compiled import compiled
from graphkin_kernels.hashing import mix
from graphkin_kernels.numeric.tally import ID_BITS
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import Meter, checkpoint, metered, spend

BLOCK = 128
"""Positions that are bounded, and skipped, together."""
MOST_ROWS = 2**16
"""So that a position fits in two bytes, and a query's running sums in the processor's cache."""
CODE_BITS = 9
CODES = 2**CODE_BITS
LONG_GAP = 2**16 - 1
"""A step that ends on no term, where the next is too far away for one step."""
_HEAD_SHARE = 16  # a feature is in the head if more than one map in this many has it
_TERMS_PER_BUCKET = 8
_STRETCH = 4096  # entries between reports to the meter


class Layout(NamedTuple):
    rows: Nodes
    """The row at each position."""
    selves: Floats
    offsets: Ints
    gaps: Array
    """Each position's rising term numbers, as the two-byte steps that lead from 0 to each."""
    keys: Ints
    """Each term's feature id, followed by the code of its value."""
    values: Floats
    """By code if there are enough codes, as there are for counts; otherwise by term."""
    buckets: Nodes
    """Where the terms start whose ids have each value of the top bits."""
    list_starts: Nodes
    list_positions: Array
    head_ids: Ints
    head: Array
    """By feature and position: the magnitude in the block's units, rounded up."""
    units: Array
    sizes: Array
    """The self-overlap, or its root where scores are cosines; float32, padded to whole blocks."""
    head_sizes: Array
    """The sum, or under `dot` the length, of the head features alone."""


def build_layout(comparator: Overlap, maps: SparseMaps, *, rooted: bool) -> Layout:
    selves = comparator.selves(maps)
    rows = np.argsort(selves, kind="stable").astype(np.int32)
    numbers, firsts, counts = metered(_number_terms, maps.ids, maps.values.view(np.uint64))
    checkpoint()
    by_id = np.argsort(maps.ids[firsts])
    checkpoint()
    firsts, counts = firsts[by_id], counts[by_id]
    term_ids, term_values = maps.ids[firsts], maps.values[firsts]
    checkpoint()
    renumbered = np.empty(len(by_id), np.int32)
    renumbered[by_id] = np.arange(len(by_id))
    checkpoint()

    starts_feature = np.diff(term_ids, prepend=-1) != 0
    features = np.cumsum(starts_feature) - 1
    common = np.bincount(features, counts) > max(len(maps) // _HEAD_SHARE, 16)
    head_slots = np.where(common, np.cumsum(common) - 1, -1).astype(np.int32)[features]
    # Shifted by one, so that the cursors that fill the lists end as their starts.
    cursors = np.append(0, offsets_of(np.where(head_slots < 0, counts, 0))).astype(np.int32)
    blocks = -(-len(maps) // BLOCK)
    checkpoint()
    distinct = np.unique(term_values)
    coded = len(distinct) <= CODES
    terms = renumbered[numbers]
    buckets = len(term_ids) // _TERMS_PER_BUCKET + 1
    sizes = np.full(blocks * BLOCK, np.inf, np.float32)
    with np.errstate(all="ignore"):  # sizes beyond float32 are never used as bounds
        sizes[: len(maps)] = np.sqrt(selves[rows]) if rooted else selves[rows]
    bucket_sizes = np.bincount(bucket_of(term_ids, buckets), minlength=buckets)
    checkpoint()
    layout = Layout(
        rows,
        selves[rows],
        *_as_gaps(maps.offsets, terms, rows),
        term_ids << CODE_BITS | (np.searchsorted(distinct, term_values) if coded else 0),
        distinct if coded else term_values,
        offsets_of(bucket_sizes).astype(np.int32),
        cursors[:-1],
        np.empty(cursors[-1], np.uint16),
        term_ids[starts_feature][common],
        # An odd number of cache lines apart, so that the lines read together share no cache set.
        np.zeros((int(common.sum()), blocks * BLOCK + 64), np.uint8),
        np.ones(blocks, np.float32),
        sizes,
        np.zeros(blocks * BLOCK, np.float32),
    )
    checkpoint()
    _fill(layout, maps.offsets, maps.values, terms, head_slots, comparator.by_minimum)
    return layout


def maps_at(layout: Layout, positions: Ints) -> SparseMaps:
    offsets, entries = take_runs(layout.offsets, positions)
    gaps = layout.gaps[entries]
    travelled, on_term = offsets_of(gaps), gaps != LONG_GAP
    terms = (travelled[1:] - np.repeat(travelled[offsets[:-1]], sizes_of(offsets)))[on_term]
    ids, values = layout.keys[terms] >> CODE_BITS, value_of(layout.keys, layout.values, terms)
    return SparseMaps(offsets_of(on_term)[offsets], ids, values)


def value_of(keys: Ints, values: Floats, terms: Any) -> Any:
    """Takes one term too."""
    return values[keys[terms] & (CODES - 1) if len(values) <= CODES else terms]


def bucket_of(ids: Ints, buckets: int) -> Ints:
    """Ids are hashes, so their top bits spread them evenly. Takes one id too."""
    return ((ids >> (ID_BITS - 31)) * buckets) >> 31


@compiled
def _number_terms(meter: Meter, ids: Ints, value_bits: Array) -> tuple[Nodes, Nodes, Nodes]:
    """Number terms as they come: each entry's number, and each term's first entry and count."""
    slots = 16
    while slots < 1.25 * len(ids):
        slots *= 2
    table = np.full(slots, -1, np.int32)
    numbers = np.empty(len(ids), np.int32)
    firsts, counts = np.empty(len(ids), np.int32), np.empty(len(ids), np.int32)
    distinct = 0
    for entry in range(len(ids)):
        if entry % _STRETCH == _STRETCH - 1 and spend(meter, 5 * _STRETCH):
            break
        slot = np.int64(mix(np.uint64(ids[entry]) + value_bits[entry])) & (slots - 1)
        while table[slot] >= 0:
            first = firsts[table[slot]]
            if ids[first] == ids[entry] and value_bits[first] == value_bits[entry]:
                break
            slot = (slot + 1) & (slots - 1)
        if table[slot] < 0:
            table[slot], firsts[distinct], counts[distinct] = distinct, entry, 0
            distinct += 1
        numbers[entry] = table[slot]
        counts[table[slot]] += 1
    return numbers, firsts[:distinct], counts[:distinct]


@compiled
def _as_gaps(offsets: Ints, terms: Nodes, rows: Nodes) -> tuple[Ints, Array]:
    room = len(terms)
    for row in rows:
        if offsets[row + 1] > offsets[row]:
            room += terms[offsets[row + 1] - 1] // LONG_GAP
    gaps, starts = np.empty(room, np.uint16), np.zeros(len(offsets), np.int64)
    filled = 0
    for position, row in enumerate(rows):
        reached = 0
        for entry in range(offsets[row], offsets[row + 1]):
            while terms[entry] - reached >= LONG_GAP:
                gaps[filled], filled, reached = LONG_GAP, filled + 1, reached + LONG_GAP
            gaps[filled], filled, reached = terms[entry] - reached, filled + 1, terms[entry]
        starts[position + 1] = filled
    return starts, gaps[:filled].copy()


@compiled
def _fill(
    layout: Layout, offsets: Ints, values: Floats, terms: Nodes, head_slots: Nodes, by_minimum: bool
) -> None:
    rows, cursors = layout.rows, layout.list_starts
    for block in range(len(layout.units)):
        first, last = block * BLOCK, min((block + 1) * BLOCK, len(rows))
        largest = 0.0
        for position in range(first, last):
            total = 0.0
            for entry in range(offsets[rows[position]], offsets[rows[position] + 1]):
                term = terms[entry]
                if head_slots[term] >= 0:
                    value = abs(values[entry])
                    largest = max(largest, value)
                    total += value if by_minimum else value * value
                else:
                    layout.list_positions[cursors[term + 1]] = position
                    cursors[term + 1] += 1
            layout.head_sizes[position] = total if by_minimum else np.sqrt(total)
        # A power of two, so that small counts and their quarters are held exactly.
        unit = 2.0 ** np.ceil(np.log2(max(largest, 1e-15) / 255))
        layout.units[block] = unit
        for position in range(first, last):
            for entry in range(offsets[rows[position]], offsets[rows[position] + 1]):
                if head_slots[terms[entry]] >= 0:
                    magnitude = min(max(np.ceil(abs(values[entry]) / unit), 1.0), 255.0)
                    layout.head[head_slots[terms[entry]], position] = magnitude
