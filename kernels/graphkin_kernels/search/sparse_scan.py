"""Exact search of one segment of sparse maps: bound cheaply, and score only what survives.

1. The query's size and the score to beat leave a range of sizes, hence of positions.
2. The lists of the query's rare features are added up over that range. If the score to beat is
   high, the longest lists are not read, but taken as shared with every map.
3. A block is skipped if no map in it would do even with a head as like the query's as its size
   allows. Otherwise the head is added, from bytes that were rounded up.
4. A map whose sum is high enough is scored in float64, with the operations of a Gram matrix.

Sums are float32 and only ever used as upper bounds, with a margin for their rounding.
"""

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Floats, Ints, Nodes
from graphkin_kernels.compare.metrics import CONTAINMENT, COSINE, scaled
from graphkin_kernels.compiled import compiled, inlined, reassociating
from graphkin_kernels.runtime.budget import Meter, spend
from graphkin_kernels.search.sparse_layout import (
    BLOCK,
    CODE_BITS,
    CODES,
    LONG_GAP,
    Layout,
    bucket_of,
    value_of,
)
from graphkin_kernels.search.top_k import beats, replace_worst

SMALLEST, LARGEST = 1e-15, 1e15
"""Values between these can be multiplied and added in float32."""
_ROUNDING = 2.0**-22
_TRACE = 1e-30  # the least that a shared feature adds, so that a sum of 0 means nothing is shared
_BLOCK = np.uint64(BLOCK)
_UNREAD_SHARE = 0.5  # of the overlap that must come from lists; more leaves more maps to score

_bucket_of, _value_of = compiled(bucket_of), compiled(value_of)


@compiled
def scan(
    meter: Meter,
    layout: Layout,
    bounded: bool,
    offsets: Ints,
    all_ids: Ints,
    all_values: Floats,
    by_minimum: bool,
    scaling: int,
    allowed: Flags,
    one_way: bool,
    best: Floats,
    best_rows: Nodes,
) -> None:
    """Without `bounded`, or for a query with values out of range, every map is scored."""
    rows, selves, sizes, head_sizes = layout.rows, layout.selves, layout.sizes, layout.head_sizes
    sums = np.zeros(len(sizes), np.float32)
    starts, ends = np.empty(len(all_ids), np.int64), np.empty(len(all_ids), np.int64)
    lengths, known_ids = np.empty(len(all_ids), np.int64), np.empty(len(all_ids), np.int64)
    known_values = np.empty(len(all_ids))
    lines = np.zeros(len(layout.head_ids) + 3, np.int64)
    weights = np.zeros(len(lines), np.float32)
    for query in range(len(offsets) - 1):
        ids = all_ids[offsets[query] : offsets[query + 1]]
        values = all_values[offsets[query] : offsets[query + 1]]
        heap, heap_rows = best[query], best_rows[query]
        own, margin = _size_and_margin(values, bounded, by_minimum)
        prunes = margin < np.inf
        first, last = _positions(selves, own, heap[0] - margin, by_minimum, scaling, one_way)
        if first == last:
            continue
        first_block, last_block = first // BLOCK, (last + BLOCK - 1) // BLOCK

        known = _find_terms(layout, ids, values, known_ids, known_values, starts, ends, lengths)
        ids, values = known_ids[:known], known_values[:known]
        in_head, own_head, unread = 0, np.float32(0), np.float32(0)
        base, slope = _needed(own, heap[0] - margin, scaling)
        if prunes:
            in_head, own_head = _find_head(layout, ids, values, lengths, by_minimum, lines, weights)
            spare = _UNREAD_SHARE * (base + slope * sizes[first] - own_head) if by_minimum else 0.0
            span = first_block * BLOCK, last_block * BLOCK
            unread = _add_lists(
                layout, values, starts, ends, lengths, by_minimum, spare, span, sums
            )
            base -= unread

        # Maps of the query's own size come first: they tend to score well, which raises the bar.
        steps = 20 * len(ids) + 10 * (last_block - first_block)
        middle = _first_at_least(selves, first, last - 1, own) // BLOCK
        for step in range(middle, middle + last_block - first_block):
            block = step if step < last_block else middle - 1 - (step - last_block)
            at = np.uint64(block) * _BLOCK
            hopeful = _any_could(sums, head_sizes, sizes, at, own_head, by_minimum, base, slope)
            if hopeful:
                unit, steps = layout.units[block], steps + 4 * in_head
                _add_head(layout.head, lines, weights, in_head, unit, by_minimum, at, sums)
                hopeful = _any_could(
                    sums, head_sizes, sizes, at, np.float32(0), by_minimum, base, slope
                )
            for position in range(block * BLOCK, min((block + 1) * BLOCK, last) * hopeful):
                if sums[np.uint64(position)] < base + slope * sizes[np.uint64(position)]:
                    continue
                row, shared = rows[position], 0.0
                if not (allowed[row] and beats(1.0, row, heap[0], heap_rows[0])):
                    continue
                if sums[position] + unread > 0 or not prunes:
                    shared = _overlap(layout, position, values, starts, ends, by_minimum)
                    steps += layout.offsets[position + 1] - layout.offsets[position]
                steps += 2
                score = scaled(shared, own, selves[position], scaling)
                if beats(score, row, heap[0], heap_rows[0]):
                    replace_worst(heap, heap_rows, score, row)
                    base, slope = _needed(own, heap[0] - margin, scaling)
                    base -= unread
            for lane in range(_BLOCK):
                sums[at + lane] = 0
        if spend(meter, steps):
            return


@compiled
def bound_all(
    meter: Meter,
    layout: Layout,
    bounded: bool,
    ids: Ints,
    values: Floats,
    by_minimum: bool,
    scaling: int,
) -> Floats:
    """For one query, a ceiling on each row's score: the sums of `scan`, with nothing skipped."""
    rows, selves, ceilings = layout.rows, layout.selves, np.ones(len(layout.rows))
    own, margin = _size_and_margin(values, bounded, by_minimum)
    if margin == np.inf:
        return ceilings
    starts, ends, lengths = np.empty_like(ids), np.empty_like(ids), np.empty_like(ids)
    known_ids, known_values = np.empty_like(ids), np.empty_like(values)
    known = _find_terms(layout, ids, values, known_ids, known_values, starts, ends, lengths)
    ids, values = known_ids[:known], known_values[:known]
    lines = np.zeros(len(layout.head_ids) + 3, np.int64)
    weights, sums = np.zeros(len(lines), np.float32), np.zeros(len(layout.sizes), np.float32)
    in_head, _ = _find_head(layout, ids, values, lengths, by_minimum, lines, weights)
    whole = int(np.int64(0)), len(sums)
    _add_lists(layout, values, starts, ends, lengths, by_minimum, 0.0, whole, sums)
    spend(meter, 20 * len(ids) + lengths[:known].sum())
    for block, unit in enumerate(layout.units):
        if spend(meter, 4 * in_head + 2 * BLOCK):
            break
        at = np.uint64(block) * _BLOCK
        _add_head(layout.head, lines, weights, in_head, unit, by_minimum, at, sums)
        for position in range(at, min(at + _BLOCK, np.uint64(len(rows)))):
            most, theirs = sums[position] * (1 + margin), selves[position]
            most = min(most, own, theirs) if by_minimum else most
            ceilings[np.uint64(rows[position])] = scaled(most, own, theirs, scaling)
    return ceilings


@inlined
def _size_and_margin(values: Floats, bounded: bool, by_minimum: bool) -> tuple[float, float]:
    """A query's overlap with itself, and the share by which float32 sums for it may be off."""
    own, fits = 0.0, bounded and len(values) > 0
    for value in values:
        own += value if by_minimum else value * value
        fits &= SMALLEST < (value if by_minimum else abs(value)) < LARGEST
    return own, (len(values) + 16) * _ROUNDING if fits else np.inf


@compiled
def count_in_range(
    selves: Floats, owns: Floats, floor: float, by_minimum: bool, scaling: int, one_way: bool
) -> Ints:
    """For queries with the self-overlaps `owns`, how many maps `scan` has to consider."""
    counts = np.empty(len(owns), np.int64)
    for query, own in enumerate(owns):
        first, last = _positions(selves, own, floor - _ROUNDING, by_minimum, scaling, one_way)
        counts[query] = last - first
    return counts


@inlined
def _positions(
    selves: Floats, own: float, floor: float, by_minimum: bool, scaling: int, one_way: bool
) -> tuple[int, int]:
    low, high = _size_range(own, floor, by_minimum, scaling)
    first = _first_at_least(selves, 0, len(selves), max(low, own) if one_way else low)
    return first, _first_at_least(selves, first, len(selves), high)


@compiled
def _size_range(own: float, floor: float, by_minimum: bool, scaling: int) -> tuple[float, float]:
    """The self-overlaps of maps that can score above `floor`: no overlap exceeds either map's."""
    if not (floor > 0 and by_minimum):
        return -np.inf, np.inf
    share = floor * floor if scaling == COSINE else floor
    return own * share, np.inf if scaling == CONTAINMENT else own / share


@compiled
def _needed(own: float, floor: float, scaling: int) -> tuple[np.float32, np.float32]:
    """A map scores above `floor` only if its overlap is at least base + slope * its size."""
    if not floor > 0:
        return np.float32(-np.inf), np.float32(0)
    if scaling == COSINE:
        return np.float32(0), np.float32(floor * np.sqrt(own))
    if scaling == CONTAINMENT:
        return np.float32(floor * own), np.float32(0)
    return np.float32(floor / (1 + floor) * own), np.float32(floor / (1 + floor))


@inlined
def _first_at_least(rising: Array, low: int, high: int, value: float) -> int:
    while low < high:
        middle = (low + high) >> 1
        below = rising[np.uint64(middle)] < value
        low, high = middle + 1 if below else low, high if below else middle
    return low


@compiled
def _find_terms(
    layout: Layout,
    ids: Ints,
    values: Floats,
    known_ids: Ints,
    known_values: Floats,
    starts: Ints,
    ends: Ints,
    lengths: Ints,
) -> int:
    """Count the query's features that any map has, noting their terms and their lists' length.

    Each array is first touched in a loop without branches, so that the cache misses overlap.
    """
    keys, buckets, list_starts = layout.keys, layout.buckets, layout.list_starts
    for entry in range(len(ids)):
        bucket = _bucket_of(ids[entry], len(buckets) - 1)
        starts[entry], ends[entry] = buckets[bucket], buckets[bucket + 1]
    for entry in range(len(ids) if len(keys) else 0):
        below = keys[np.uint64(min(starts[entry], len(keys) - 1))] < ids[entry] << CODE_BITS
        starts[entry] += below & (starts[entry] < ends[entry])
    known = 0
    for entry in range(len(ids)):
        key, before, through = ids[entry] << CODE_BITS, 0, 0
        for term in range(np.uint64(starts[entry]), np.uint64(ends[entry])):
            before += keys[term] < key
            through += keys[term] < key + CODES
        starts[known], ends[known] = starts[entry] + before, starts[entry] + through
        known_ids[known], known_values[known] = ids[entry], values[entry]
        known += before < through
    for entry in range(known):
        lengths[entry] = list_starts[np.uint64(ends[entry])] - list_starts[np.uint64(starts[entry])]
    return known


@compiled
def _find_head(
    layout: Layout,
    ids: Ints,
    values: Floats,
    lengths: Ints,
    by_minimum: bool,
    lines: Ints,
    weights: Array,
) -> tuple[int, np.float32]:
    """Note the query's features that have no lists. Returns their number and size."""
    count, size, line = 0, 0.0, 0
    for entry, value in enumerate(values):
        if lengths[entry] == 0:
            while layout.head_ids[line] < ids[entry]:
                line += 1
            lines[count], weights[count] = line, abs(value)
            count, size = count + 1, size + (value if by_minimum else value * value)
    weights[count] = weights[count + 1] = weights[count + 2] = 0
    return count, np.float32(size if by_minimum else np.sqrt(size))


@compiled
def _add_lists(
    layout: Layout,
    values: Floats,
    starts: Ints,
    ends: Ints,
    lengths: Ints,
    by_minimum: bool,
    spare: float,
    span: tuple[int, int],
    sums: Array,
) -> np.float32:
    """Leaves out the longest lists, as long as all they could add, which is returned, is spare."""
    list_starts, positions = layout.list_starts, layout.list_positions
    longest, unread = len(sums), 0.0
    while spare > 0 and longest > 4:
        longer = 0.0
        for entry, value in enumerate(values):
            longer += value * (lengths[entry] > longest // 4)
        if longer > spare:
            break
        longest, unread = longest // 4, longer
    for entry, value in enumerate(values):
        if not 0 < lengths[entry] <= longest:
            continue
        for term in range(starts[entry], ends[entry]):
            theirs = _value_of(layout.keys, layout.values, term)
            gain = np.float32(max(min(value, theirs) if by_minimum else value * theirs, _TRACE))
            low, high = list_starts[term], list_starts[term + 1]
            low = _first_at_least(positions, low, high if span[0] else low, span[0])
            for posting in range(np.uint64(low), np.uint64(high)):
                if positions[posting] >= span[1]:
                    break
                sums[positions[posting]] += gain
    return np.float32(unread)


@compiled
def _any_could(
    sums: Array,
    head_sizes: Array,
    sizes: Array,
    at: np.uint64,
    own_head: np.float32,
    by_minimum: bool,
    base: np.float32,
    slope: np.float32,
) -> bool:
    short = np.int32(0)
    for lane in range(_BLOCK):
        theirs = head_sizes[at + lane]
        most = sums[at + lane] + (_least(own_head, theirs) if by_minimum else own_head * theirs)
        short = np.int32(short + np.int32(most < base + slope * sizes[at + lane]))
    return bool(short < BLOCK)


@compiled
def _least(first: np.float32, second: np.float32) -> np.float32:
    """Unlike `min`, which minds NaN, this is one vector instruction."""
    return first if first < second else second


@reassociating
def _add_head(
    head: Array,
    lines: Ints,
    weights: Array,
    count: int,
    unit: np.float32,
    by_minimum: bool,
    at: np.uint64,
    sums: Array,
) -> None:
    """Four features at a time, since loading and storing the sums is most of the work."""
    scale = np.float32(1) / unit if by_minimum else unit
    for first in range(0, count, 4):
        line_a, line_b = np.uint64(lines[first]), np.uint64(lines[first + 1])
        line_c, line_d = np.uint64(lines[first + 2]), np.uint64(lines[first + 3])
        ours_a, ours_b = weights[first] * scale, weights[first + 1] * scale
        ours_c, ours_d = weights[first + 2] * scale, weights[first + 3] * scale
        if by_minimum:
            for lane in range(_BLOCK):
                sums[at + lane] += unit * (
                    _least(ours_a, np.float32(head[line_a, at + lane]))
                    + _least(ours_b, np.float32(head[line_b, at + lane]))
                    + _least(ours_c, np.float32(head[line_c, at + lane]))
                    + _least(ours_d, np.float32(head[line_d, at + lane]))
                )
        else:
            for lane in range(_BLOCK):
                sums[at + lane] += (
                    ours_a * np.float32(head[line_a, at + lane])
                    + ours_b * np.float32(head[line_b, at + lane])
                    + ours_c * np.float32(head[line_c, at + lane])
                    + ours_d * np.float32(head[line_d, at + lane])
                )


@compiled
def _overlap(
    layout: Layout, position: int, values: Floats, starts: Ints, ends: Ints, by_minimum: bool
) -> float:
    shared, term, entry = 0.0, 0, 0
    gaps = layout.gaps[layout.offsets[position] : layout.offsets[position + 1]]
    lopsided = len(values) > 16 * len(gaps)  # a large query is not read through for a small map
    for gap in gaps:
        term += gap
        if lopsided:
            entry = _first_at_least(ends, entry, len(values), term + 1)
        while entry < len(values) and ends[entry] <= term:
            entry += 1
        if entry < len(values) and starts[entry] <= term and gap != LONG_GAP:
            theirs = _value_of(layout.keys, layout.values, term)
            shared += min(values[entry], theirs) if by_minimum else values[entry] * theirs
    return shared
