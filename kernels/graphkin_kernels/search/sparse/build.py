"""Laying out the sparse maps of one segment."""

import numpy as np

from graphkin_kernels.arrays import Array, Floats, Ints, Nodes, offsets_of
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.compiled import borrowing, compiled, inlined
from graphkin_kernels.hashing import mix
from graphkin_kernels.numeric.addresses import prefetch
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import Meter, checkpoint, metered, spend
from graphkin_kernels.search.sparse.layout import (
    BLOCK,
    CODE_BITS,
    CODES,
    LARGEST,
    LONG_GAP,
    POSITION_BITS,
    RARE_UNIT,
    SMALLEST,
    TOP_LEVEL,
    Layout,
    head_start,
    rare_place,
    term_bucket,
)
from graphkin_kernels.search.sparse.ordering import tree_order

_HEAD_SHARE = 12  # a feature is in the head if more than one map in this many has it
_MOST_RARE = 7  # entries of a feature; up to here a list and its term would take more room
_TERMS_PER_BUCKET, _RARE_PER_BUCKET = 4, 10
_AXES = 64  # of the head's most varied features, by which maps are ordered
_STRETCH = 4096  # entries between reports to the meter
_AHEAD = 24  # entries, for prefetching


def build_layout(comparator: Overlap, maps: SparseMaps, *, rooted: bool) -> Layout:
    """`rooted` says that scores are cosines."""
    by_minimum, count, blocks = comparator.by_minimum, len(maps), -(-len(maps) // BLOCK)
    selves = comparator.selves(maps)
    terms, found = metered(_number_terms, maps.ids, maps.values.view(np.uint64))
    ids, bits, counts = found.view(np.int64).T.copy()
    is_rare, all_values = ids < 0, bits.view(np.float64)
    by_id = np.argsort(ids)
    checkpoint()
    rare, by_id = np.split(by_id, [np.count_nonzero(is_rare)])
    # Terms are numbered from 0 up, and the values of rare features from -1 down.
    renumbered = np.empty(len(ids), np.int32)
    renumbered[by_id], renumbered[rare] = np.arange(len(by_id)), -1 - np.arange(len(rare))
    term_ids, term_values, rare_count = ids[by_id], all_values[by_id], int(counts[rare].sum())
    counts = counts[by_id]

    starts_feature = np.diff(term_ids, prepend=-1) != 0
    features = np.cumsum(starts_feature) - 1
    common = np.bincount(features, counts) > max(count // _HEAD_SHARE, 16)
    lines = np.where(common, np.cumsum(common) - 1, -1).astype(np.int32)[features]
    head_size, in_head = int(common.sum()), lines >= 0
    checkpoint()
    with np.errstate(all="ignore"):  # values beyond float32 are never used in bounds
        sizes = np.sqrt(selves) if rooted else selves
        axes = _axes(lines[in_head], term_values[in_head], counts[in_head], head_size)
        term_axes = np.append(axes, -1)[lines].astype(np.int8)
        scales = np.full(count, 1 / np.percentile(selves, 90)) if by_minimum else 1 / sizes
        rows = tree_order(
            _points(maps.offsets, maps.values, terms, renumbered, term_axes, scales, by_minimum)
        )
        sizes = np.append(sizes[rows], np.full(blocks * BLOCK - count, np.inf)).astype(np.float32)
        least_sizes, size_steps, size_levels = _as_levels(sizes.reshape(blocks, BLOCK))
    checkpoint()

    magnitudes = all_values if by_minimum else np.abs(all_values)
    bounded = magnitudes.min(initial=1) > SMALLEST and magnitudes.max(initial=1) < LARGEST
    rare_unit = 2.0 ** (np.ceil(np.log2(magnitudes[rare].max(initial=SMALLEST))) - TOP_LEVEL)
    # Shifted by one, so that the cursors that fill the lists end as their starts.
    cursors = np.append(0, offsets_of(np.where(in_head, 0, counts))).astype(np.int32)
    buckets = len(term_ids) // _TERMS_PER_BUCKET + 1
    bucket_sizes = np.bincount(term_bucket(term_ids, buckets), minlength=buckets)
    most_gaps = len(terms) - rare_count + count * (len(term_ids) // LONG_GAP)
    layout = Layout(
        facts=np.array([bounded, rare_unit, maps.sizes.max()]),
        rows=rows.astype(np.uint16),
        sizes=sizes,
        head_ids=term_ids[starts_feature][common],
        head=np.zeros(head_size * (blocks | 1) * BLOCK, np.uint8),
        units=np.ones(blocks, np.float32),
        highs=np.zeros(head_size * blocks, np.uint8),
        lows=np.zeros(0 if by_minimum else head_size * blocks, np.uint8),
        reaches=np.zeros(blocks, np.float32),
        least_sizes=least_sizes,
        size_steps=size_steps,
        size_levels=size_levels,
        term_ids=term_ids,
        term_values=term_values,
        term_buckets=offsets_of(bucket_sizes).astype(np.int32),
        list_starts=cursors[:-1],
        list_positions=np.empty(cursors[-1], np.uint16),
        rare_buckets=np.zeros(rare_count // _RARE_PER_BUCKET + 2, np.int32),
        rare_entries=np.empty(rare_count, np.uint32),
        positions=np.argsort(rows).astype(np.uint16),
        selves=selves[rows],
        offsets=np.zeros(2 * count + 2, np.int64),
        gaps=np.empty(most_gaps, np.uint16),
        rare_keys=np.empty(rare_count, np.int64),
        rare_values=all_values[rare] if len(rare) <= CODES else np.empty(rare_count),
    )
    metered(
        _fill, layout, maps.offsets, maps.ids, maps.values, terms, renumbered, lines, by_minimum
    )
    _fill_rare(layout)
    return layout._replace(gaps=layout.gaps[: layout.offsets[-2]].copy())


def _as_levels(sizes: Array) -> tuple[Array, Array, Array]:
    """Each block's least size and its step, and each size as the steps above that, rounded down."""
    least = sizes.min(1)
    above = sizes - least[:, None]
    steps = np.where(np.isfinite(above), above, 0).max(1) / np.float32(255)
    levels = np.nan_to_num(above / steps[:, None]).clip(0, 255)
    return least, steps, levels.astype(np.uint8).ravel()


def _axes(lines: Nodes, values: Floats, counts: Ints, head_size: int) -> Ints:
    """For each feature of the head, its place among the heaviest, or -1."""
    heaviest = np.argsort(-np.bincount(lines, counts * np.abs(values), head_size))[:_AXES]
    axes = np.full(head_size, -1)
    axes[heaviest] = np.arange(len(heaviest))
    return axes


@compiled
def _number_terms(meter: Meter, ids: Ints, bits: Array) -> tuple[Nodes, Array]:
    """Number terms as they come: each entry's number, and each term's id, value and count.

    Rare features all count as the id -1, which keeps the table small. They are told by counters
    that several may share, so a few pass for common, which costs only room.
    """
    cells = 16
    while cells < len(ids):
        cells *= 2
    seen, mask = np.zeros(cells, np.uint8), np.uint64(cells - 1)
    for entry in range(len(ids)):
        if entry + _AHEAD < len(ids):
            prefetch(seen, np.int64(mix(ids[entry + _AHEAD]) & mask))
        cell = mix(ids[entry]) & mask
        seen[cell] += seen[cell] <= _MOST_RARE
    numbers, table = np.empty(len(ids), np.int32), np.full(max(cells // 16, 16), -1, np.int32)
    found = np.empty((len(table) // 2, 3), np.uint64)  # each term's id, value and count
    keys, slots = np.empty(_STRETCH, np.uint64), np.empty(_STRETCH, np.uint64)
    distinct = 0
    for start in range(0, len(ids), _STRETCH):
        if spend(meter, 5 * _STRETCH):
            break
        some_ids, some_bits = ids[start : start + _STRETCH], bits[start : start + _STRETCH]
        while distinct + len(some_ids) > len(found):
            table, found = _doubled(table, found, distinct)
        last = np.uint64(len(table) - 1)
        for at in range(len(some_ids)):  # without branches, so that the cache misses overlap
            is_rare = seen[mix(some_ids[at]) & mask] <= _MOST_RARE
            keys[at] = np.uint64(some_ids[at] | -np.int64(is_rare))
            slots[at] = _slot(keys[at], some_bits[at]) & last
        for at in range(len(some_ids)):
            slot = slots[at]
            prefetch(table, np.int64(slots[min(at + _AHEAD, len(some_ids) - 1)]))
            prefetch(found, 3 * table[slots[min(at + _AHEAD // 2, len(some_ids) - 1)]])
            term = table[slot]
            while term >= 0:
                if (
                    found[np.uint64(term), 0] == keys[at]
                    and found[np.uint64(term), 1] == some_bits[at]
                ):
                    break
                slot = (slot + np.uint64(1)) & last
                term = table[slot]
            if term < 0:
                term = table[slot] = np.int32(distinct)
                found[term, 0], found[term, 1], found[term, 2] = keys[at], some_bits[at], 0
                distinct += 1
            numbers[start + at] = term
            found[np.uint64(term), 2] += np.uint64(1)
    return numbers, found[:distinct]


@inlined
def _slot(key: np.uint64, bits: np.uint64) -> np.uint64:
    return mix(key + bits)


@compiled
def _doubled(table: Nodes, found: Array, distinct: int) -> tuple[Nodes, Array]:
    table, larger = np.full(2 * len(table), -1, np.int32), np.empty((len(table), 3), np.uint64)
    last = np.uint64(len(table) - 1)
    for term in range(distinct):
        for column in range(3):
            larger[term, column] = found[term, column]
        slot = _slot(found[term, 0], found[term, 1]) & last
        while table[slot] >= 0:
            slot = (slot + np.uint64(1)) & last
        table[slot] = term
    return table, larger


@compiled
def _points(
    offsets: Ints,
    values: Floats,
    terms: Nodes,
    renumbered: Nodes,
    term_axes: Array,
    scales: Floats,
    by_minimum: bool,
) -> Array:
    """The maps as bytes: their directions under `dot`, and otherwise the roots of their values."""
    axes = np.full(len(renumbered), _AXES, np.uint8)
    for number, term in enumerate(renumbered):
        if term >= 0 and term_axes[term] >= 0:
            axes[number] = term_axes[term]
    points, point = np.empty((len(scales), _AXES), np.uint8), np.zeros(_AXES + 1, np.float32)
    for row in range(len(scales)):
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            point[axes[np.uint64(terms[entry])]] = abs(values[entry]) * scales[row]
        for axis in range(_AXES):
            share = np.sqrt(point[axis]) if by_minimum else point[axis]
            points[row, axis] = np.uint8(np.float32(255) * share if share < 1 else np.float32(255))
            point[axis] = 0
    return points


@compiled
def _fill(
    meter: Meter,
    layout: Layout,
    offsets: Ints,
    ids: Ints,
    values: Floats,
    terms: Nodes,
    renumbered: Nodes,
    lines: Nodes,
    by_minimum: bool,
) -> None:
    """All but the table of rare features."""
    rows, cursors, gaps = layout.rows, layout.list_starts, layout.gaps
    heads = np.zeros((len(layout.head_ids), BLOCK), np.float32)
    is_coded = len(layout.rare_values) <= CODES
    longest = int(layout.facts[2])
    common, rare = np.empty(longest + 1, np.int32), np.empty(longest + 1, np.int64)
    filled, rare_filled = np.uint64(0), np.uint64(0)
    for position in range(len(rows)):
        coming = np.int64(rows[min(position + 2, len(rows) - 1)])
        for ahead in range(offsets[coming], min(offsets[coming + 1], offsets[coming] + 256), 8):
            prefetch(ids, ahead)
            prefetch(terms, ahead)
        row, commons, rares = np.int64(rows[position]), np.uint64(0), np.uint64(0)
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            term = renumbered[np.uint64(terms[entry])]
            common[commons], rare[rares] = term, entry
            commons, rares = commons + np.uint64(term >= 0), rares + np.uint64(term < 0)
        reached = 0
        for term in common[:commons]:
            while term - reached >= LONG_GAP:
                gaps[filled], filled, reached = LONG_GAP, filled + np.uint64(1), reached + LONG_GAP
            gaps[filled], filled, reached = term - reached, filled + np.uint64(1), term
            line = lines[np.uint64(term)]
            if line >= 0:
                heads[np.uint64(line), position % BLOCK] = abs(layout.term_values[np.uint64(term)])
            else:
                layout.list_positions[np.uint64(cursors[np.uint64(term + 1)])] = position
                cursors[np.uint64(term + 1)] += 1
        for at in rare[:rares]:
            code = (-1 - renumbered[np.uint64(terms[np.uint64(at)])]) * is_coded
            layout.rare_keys[rare_filled] = ids[np.uint64(at)] << CODE_BITS | code
            if not is_coded:
                layout.rare_values[rare_filled] = values[at]
            rare_filled += np.uint64(1)
        layout.offsets[2 * position + 2], layout.offsets[2 * position + 3] = filled, rare_filled
        if position % BLOCK == BLOCK - 1 or position == len(rows) - 1:
            _fill_block(layout, position // BLOCK, heads, by_minimum)
            heads[:] = 0
        if spend(meter, 5 * (offsets[row + 1] - offsets[row])):
            return


@compiled
def _fill_block(layout: Layout, block: int, heads: Array, by_minimum: bool) -> None:
    """The head of a block, and its bounds."""
    blocks, lanes = len(layout.units), min(BLOCK, len(layout.rows) - block * BLOCK)
    largest = np.int32(0)
    for bits in heads.ravel().view(np.int32):  # which rise as positive floats do, and vectorise
        largest = max(largest, bits)
    # A power of two, so that small counts and their quarters are held exactly.
    unit = 2.0 ** np.ceil(np.log2(max(float(np.int32(largest).view(np.float32)), SMALLEST) / 255))
    layout.units[block], inverse = unit, np.float32(1 / unit)
    scales, totals = np.zeros(BLOCK, np.float32), np.zeros(BLOCK, np.float32)
    for lane in range(lanes):
        size = layout.sizes[block * BLOCK + lane]
        scales[lane] = 1 if by_minimum else 1 / size if size > 0 else 0
    squared_lows = 0.0
    for line in range(len(heads)):
        start = head_start(layout, line, block)
        high, low = _fill_line(
            heads[line],
            inverse,
            scales,
            by_minimum,
            layout.head[start : start + BLOCK],
            totals,
            lanes,
        )
        if by_minimum:
            layout.highs[line * blocks + block] = _byte(np.ceil(high * inverse))
        else:
            layout.highs[line * blocks + block] = _byte(np.ceil(255 * high))
            layout.lows[line * blocks + block] = _byte(np.floor(255 * low))
            squared_lows += (layout.lows[line * blocks + block] / 255) ** 2
    layout.reaches[block] = totals.max() * (1 + len(heads) * 2.0**-23) - squared_lows


@borrowing
def _fill_line(
    values: Array,
    inverse: np.float32,
    scales: Array,
    by_minimum: bool,
    line: Array,
    totals: Array,
    lanes: int,
) -> tuple[np.float32, np.float32]:
    """Gives the highest and the lowest of the scaled values, which it also adds to `totals`."""
    high, low = np.int32(0), np.int32(2**31 - 1)
    for lane in range(np.uint64(lanes)):
        line[lane] = _byte(np.ceil(values[lane] * inverse))
        share = values[lane] * scales[lane]
        totals[lane] += share if by_minimum else share * share
        bits = np.float32(share).view(np.int32)
        high, low = max(high, bits), min(low, bits)
    return np.int32(high).view(np.float32), np.int32(low).view(np.float32)


@inlined
def _byte(value: float) -> np.uint8:
    return np.uint8(np.int32(value if value < np.float32(255) else np.float32(255)))


@compiled
def _fill_rare(layout: Layout) -> None:
    keys, values, starts = layout.rare_keys, layout.rare_values, layout.rare_buckets
    buckets, levels = len(starts) - 1, np.zeros(len(values), np.uint32)
    for code, value in enumerate(values):
        while levels[code] < TOP_LEVEL and layout.facts[RARE_UNIT] * (1 << levels[code]) < abs(
            value
        ):
            levels[code] += 1
    for key in keys:
        starts[rare_place(key >> CODE_BITS, buckets)[0]] += 1
    for earlier in range(buckets):
        starts[earlier + 1] += starts[earlier]
    # Each bucket fills from its end, which leaves its start.
    for position in range(len(layout.rows)):
        for rare in range(layout.offsets[2 * position + 1], layout.offsets[2 * position + 3]):
            coming = rare_place(keys[min(rare + _AHEAD, len(keys) - 1)] >> CODE_BITS, buckets)[0]
            prefetch(layout.rare_entries, starts[coming] - 1)
            bucket, mark = rare_place(keys[rare] >> CODE_BITS, buckets)
            level = levels[keys[rare] & (CODES - 1) if len(values) <= CODES else rare]
            starts[bucket] -= 1
            layout.rare_entries[np.uint64(starts[bucket])] = (
                mark | level << POSITION_BITS | position
            )
