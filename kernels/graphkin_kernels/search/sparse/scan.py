"""Exact search of segments of sparse maps: bound cheaply, and score only what survives.

1. What the query shares with each map outside the head is added up, from lists and the rare table.
2. A block is skipped if even its best such sum, with the best head that it could hold, falls short.
3. In the other blocks the head is added, from bytes that were rounded up.
4. A map whose sum is high enough is scored in float64, with the operations of a Gram matrix.
"""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Floats, Ints, Nodes
from graphkin_kernels.compare.metrics import CONTAINMENT, COSINE, TANIMOTO, scaled
from graphkin_kernels.compiled import borrowing, compiled, inlined
from graphkin_kernels.numeric.addresses import array_at, prefetch
from graphkin_kernels.runtime.budget import Meter, spend
from graphkin_kernels.search.sparse.bounds import (
    Scratch,
    add_head,
    add_tail,
    best_in_block,
    bound_blocks,
    first_at_least,
    new_scratch,
    prefetch_block,
    size_and_margin,
)
from graphkin_kernels.search.sparse.hit_log import (
    HitLog,
    append,
    claim_segment,
    new_heaps,
    read_into,
)
from graphkin_kernels.search.sparse.layout import (
    BLOCK,
    BOUNDED,
    LONGEST,
    Layout,
    layout_at,
    read_map,
)
from graphkin_kernels.search.top_k import NO_ROW, beats, replace_worst

_ALLOWED = len(Layout._fields)
_BLOCKS_AHEAD, _SAMPLED_BLOCKS = 3, 32


class _Query(NamedTuple):
    ids: Ints
    values: Floats
    by_minimum: bool
    scaling: int
    own: float
    margin: float
    """As `size_and_margin` gives them."""


@compiled
def scan(
    meter: Meter,
    segments: Ints,
    offsets: Ints,
    all_ids: Ints,
    all_values: Floats,
    by_minimum: bool,
    scaling: int,
    k: int,
    floors: Floats,
    log: HitLog,
) -> None:
    """Log each query's `k` best rows that reach its floor, and some that were the best for a time.

    `segments` has a line of addresses for each: its layout's arrays, and its allowed rows or an
    empty array. Threads that are given the same log of one query divide the segments between them.
    """
    queries, features, positions, longest = len(floors), 0, 0, 0
    for query in range(queries):
        features = max(features, offsets[query + 1] - offsets[query])
    for number in range(len(segments)):
        layout = layout_at(segments[number])
        positions = max(positions, len(layout.sizes))
        longest = max(longest, int(layout.facts[LONGEST]))
    scratch = new_scratch(features, positions, longest)
    best, read = new_heaps(floors, k), int(np.int64(0))
    heap, heap_rows = np.empty(k), np.full(k, NO_ROW, np.int32)

    # Each segment takes all the queries in turn, as it is then in the cache.
    for _ in range(len(segments)):
        number = claim_segment(log)
        if number >= len(segments):
            return
        layout, allowed = (
            layout_at(segments[number]),
            array_at(segments[number], _ALLOWED, np.bool_),
        )
        read = read_into(log, read, best, heap_rows)
        for query in range(queries):
            entries = slice(offsets[query], offsets[query + 1])
            ids, values = all_ids[entries], all_values[entries]
            own, margin = size_and_margin(values, by_minimum)
            one = _Query(ids, values, by_minimum, scaling, own, margin)
            for place in range(k):
                heap[place] = best[query, place]
            steps, has_hits = _scan_one(meter, layout, allowed, one, heap, heap_rows, scratch)
            for place in range(k * has_hits):
                if heap_rows[place] != NO_ROW:
                    append(log, query, number, heap_rows[place], heap[place])
                    heap_rows[place] = NO_ROW
            if spend(meter, steps):
                return


@compiled
def _scan_one(
    meter: Meter,
    layout: Layout,
    allowed: Flags,
    query: _Query,
    heap: Floats,
    heap_rows: Nodes,
    scratch: Scratch,
) -> tuple[int, bool]:
    """Gives the steps yet to be counted, and whether the heap changed.

    Where values are out of the range that bounds need, every map is scored.
    """
    ids, values, by_minimum, scaling, own, margin = query
    rows, sizes, least_sizes = layout.rows, layout.sizes, layout.least_sizes
    sums, bounds, blocks = scratch.sums, scratch.bounds, scratch.blocks
    margin = margin if layout.facts[BOUNDED] else np.inf
    prunes, in_head, steps, has_hits = margin < np.inf, 0, 0, False
    base, slope = _needed(own, heap[0] - margin, scaling)
    if prunes:
        in_head, postings = add_tail(layout, ids, values, by_minimum, scratch)
        bound_blocks(layout, own, slope, by_minimum, scratch, in_head)
        steps = 60 * len(ids) + postings + len(least_sizes) * (8 + in_head // 4)
        if not slope > 0 and not base > 0 and len(least_sizes) > _SAMPLED_BLOCKS >= len(heap) // 16:
            _raise_to(heap, _first_floor(layout, allowed, query, len(heap), scratch, in_head))
            base, slope = _needed(own, heap[0] - margin, scaling)
            bound_blocks(layout, own, slope, by_minimum, scratch, in_head)
    hopeful = 0
    for block in range(len(least_sizes)):
        blocks[hopeful] = block
        hopeful += not bounds[block] < base + slope * least_sizes[block]
    if len(allowed):
        hopeful = _keep_allowed(rows, allowed, blocks[:hopeful])
    for turn in range(-_BLOCKS_AHEAD, hopeful):
        if turn + _BLOCKS_AHEAD < hopeful:
            prefetch_block(layout, blocks[turn + _BLOCKS_AHEAD], scratch, in_head)
        block = blocks[max(turn, 0)]
        if turn < 0 or bounds[block] < base + slope * least_sizes[block]:
            continue
        add_head(layout, block, by_minimum, scratch, in_head)
        steps += 20 + 6 * in_head
        per_level = slope * layout.size_steps[block]
        best = best_in_block(sums, layout.size_levels, block * BLOCK, per_level)
        if best < base + slope * least_sizes[block]:
            continue
        for position in range(block * BLOCK, min((block + 1) * BLOCK, len(rows))):
            if sums[np.uint64(position)] < base + slope * sizes[np.uint64(position)]:
                continue
            row = int(np.int32(rows[position]))
            if (len(allowed) and not allowed[row]) or not beats(1.0, row, heap[0], heap_rows[0]):
                continue
            score, read = _score(layout, query, position, sums[position] > 0 or not prunes, scratch)
            steps += 10 * read
            if beats(score, row, heap[0], heap_rows[0]):
                replace_worst(heap, heap_rows, score, row)
                base, slope = _needed(own, heap[0] - margin, scaling)
                has_hits = True
        if spend(meter, steps + 2 * BLOCK):
            break
        steps = 0
    for position in range(len(sizes)):
        sums[position] = 0
    return steps, has_hits


@compiled
def _first_floor(
    layout: Layout, allowed: Flags, query: _Query, k: int, scratch: Scratch, in_head: int
) -> float:
    """A score that `k` rows reach: the least of the likeliest rows of the likeliest blocks.

    Without it the bar would rise slowly, and ten times as many maps would be scored on the way.
    """
    sums, tails = scratch.sums, np.empty(BLOCK, np.float32)
    shares, blocks = np.full(_SAMPLED_BLOCKS, -np.inf), np.full(_SAMPLED_BLOCKS, NO_ROW, np.int32)
    for block in range(len(layout.least_sizes)):
        share = _share(scratch.bounds[block], layout.least_sizes[block], query)
        if share > shares[0]:
            replace_worst(shares, blocks, share, block)
    shares, positions = np.full(k, -np.inf), np.full(k, NO_ROW, np.int32)
    for turn in range(_SAMPLED_BLOCKS):
        if blocks[turn] == NO_ROW:
            continue
        coming = int(np.int64(blocks[(turn + 2) % _SAMPLED_BLOCKS]))
        prefetch_block(layout, coming, scratch, in_head)
        start = int(np.int64(blocks[turn])) * BLOCK
        for lane in range(BLOCK):
            tails[lane] = sums[start + lane]
        add_head(layout, start // BLOCK, query.by_minimum, scratch, in_head)
        for position in range(start, min(start + BLOCK, len(layout.rows))):
            share = _share(sums[position], layout.sizes[position], query)
            if share > shares[0] and (not len(allowed) or allowed[layout.rows[position]]):
                replace_worst(shares, positions, share, position)
        for lane in range(BLOCK):
            sums[start + lane] = tails[lane]
    floor = np.inf if positions[0] != NO_ROW else -np.inf
    for turn in range(k if floor > 0 else 0):
        floor = min(floor, _score(layout, query, int(np.int64(positions[turn])), True, scratch)[0])
    return floor


@borrowing
def _keep_allowed(rows: Array, allowed: Flags, blocks: Ints) -> int:
    """Move the blocks that have an allowed row to the front, and count them."""
    kept = 0
    for block in blocks:
        for row in rows[block * BLOCK : (block + 1) * BLOCK]:
            if allowed[row]:
                blocks[kept] = block
                kept += 1
                break
    return kept


@inlined
def _share(overlap: float, size: float, query: _Query) -> float:
    """It rises with the score."""
    whole = size + query.own if query.scaling == TANIMOTO else size
    return overlap if query.scaling == CONTAINMENT else overlap / max(whole, 1e-30)


@borrowing
def _raise_to(heap: Floats, floor: float) -> None:
    """For a heap without rows, which then keeps its order."""
    for place in range(len(heap) * (floor > heap[0])):
        heap[place] = max(heap[place], floor)


@compiled
def _score(
    layout: Layout, query: _Query, position: int, may_share: bool, scratch: Scratch
) -> tuple[float, int]:
    """The exact score, and the entries read for it."""
    ids, values, map_ids, map_values = query.ids, query.values, scratch.map_ids, scratch.map_values
    prefetch(layout.selves, position)
    length = read_map(layout, position, map_ids, map_values) if may_share else 0
    shared, ours, theirs = 0.0, 0, 0
    lopsided = len(ids) > 16 * length  # a large query is not read through for a small map
    while theirs < length:
        if lopsided:
            ours = first_at_least(ids, ours, len(ids), map_ids[theirs])
        if ours == len(ids):
            break
        our_id, their_id = ids[np.uint64(ours)], map_ids[np.uint64(theirs)]
        first, second = values[np.uint64(ours)], map_values[np.uint64(theirs)]
        term = min(first, second) if query.by_minimum else first * second
        shared += term if our_id == their_id else 0.0
        ours += our_id <= their_id
        theirs += their_id <= our_id
    return scaled(shared, query.own, layout.selves[position], query.scaling), length


@compiled
def bound_all(
    meter: Meter, layout: Layout, ids: Ints, values: Floats, by_minimum: bool, scaling: int
) -> Floats:
    """For one query, a ceiling on each row's score: the sums of `scan`, with nothing skipped."""
    rows, selves, ceilings = layout.rows, layout.selves, np.ones(len(layout.rows))
    own, margin = size_and_margin(values, by_minimum)
    if margin == np.inf or not layout.facts[BOUNDED]:
        return ceilings
    scratch = new_scratch(len(ids), len(layout.sizes), 0)
    in_head, postings = add_tail(layout, ids, values, by_minimum, scratch)
    spend(meter, 60 * len(ids) + postings)
    for block in range(len(layout.units)):
        if spend(meter, 6 * in_head + 2 * BLOCK):
            break
        add_head(layout, block, by_minimum, scratch, in_head)
        for position in range(
            np.uint64(block * BLOCK), np.uint64(min((block + 1) * BLOCK, len(rows)))
        ):
            most, theirs = scratch.sums[position] * (1 + margin), selves[position]
            most = min(most, own, theirs) if by_minimum else most
            ceilings[rows[position]] = scaled(most, own, theirs, scaling)
    return ceilings


@inlined
def _needed(own: float, floor: float, scaling: int) -> tuple[np.float32, np.float32]:
    """A map scores above `floor` only if its overlap is at least base + slope * its size."""
    if not floor > 0:
        return np.float32(-np.inf), np.float32(0)
    if scaling == COSINE:
        return np.float32(0), np.float32(floor * np.sqrt(own))
    if scaling == CONTAINMENT:
        return np.float32(floor * own), np.float32(0)
    return np.float32(floor / (1 + floor) * own), np.float32(floor / (1 + floor))
