"""Upper bounds on a query's overlap with the maps of one segment, and with whole blocks of them.

They are float32, so their users leave a margin for rounding.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from graphkin_kernels.arrays import Array, Floats, Ints
from graphkin_kernels.compiled import borrowing, compiled, inlined, reassociating
from graphkin_kernels.numeric.addresses import prefetch
from graphkin_kernels.search.sparse.layout import (
    BLOCK,
    LARGEST,
    LEVEL_BITS,
    POSITION_BITS,
    RARE_UNIT,
    SMALLEST,
    TOP_LEVEL,
    Layout,
    head_start,
    rare_place,
    term_bucket,
)

_ROUNDING = 2.0**-21
_TRACE = 1e-30  # the least that a shared feature adds, so that a sum of 0 means nothing is shared
_BLOCK = np.uint64(BLOCK)
_FIRST_POSTINGS, _MORE_POSTINGS = 128, 1024  # of a list: fetched at once, and just before its turn

_term_bucket = compiled(term_bucket)


class Scratch(NamedTuple):
    """Room for one query and one segment at a time."""

    starts: Ints
    ends: Ints
    """For each feature of the query, its terms."""
    lines: Ints
    weights: Array
    """The query's features that are in the head, and their magnitudes."""
    sums: Array
    """By position. They are zero between queries."""
    bounds: Array
    spare: Array
    blocks: Ints
    """These three are by block."""
    map_ids: Ints
    map_values: Floats


@compiled
def new_scratch(features: int, positions: int, longest_map: int) -> Scratch:
    return Scratch(
        np.empty(features, np.int64),
        np.empty(features, np.int64),
        np.zeros(features + 1, np.int64),
        np.zeros(features + 1, np.float32),
        np.zeros(positions, np.float32),
        np.empty(positions // BLOCK, np.float32),
        np.empty(positions // BLOCK, np.float32),
        np.empty(positions // BLOCK, np.int64),
        np.empty(longest_map, np.int64),
        np.empty(longest_map),
    )


@borrowing
def size_and_margin(values: Floats, by_minimum: bool) -> tuple[float, float]:
    """A query's overlap with itself, and the share by which float32 sums for it may be off."""
    own, fits = 0.0, len(values) > 0
    for value in values:
        own += value if by_minimum else value * value
        fits &= SMALLEST < (value if by_minimum else abs(value)) < LARGEST
    return own, (len(values) + 32) * _ROUNDING if fits else np.inf


@inlined
def first_at_least(rising: Array, low: int, high: int, value: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        below = rising[np.uint64(middle)] < value
        low, high = middle + 1 if below else low, high if below else middle
    return low


@compiled
def add_tail(
    layout: Layout, ids: Ints, values: Floats, by_minimum: bool, scratch: Scratch
) -> tuple[int, int]:
    """Add to the sums all that the query shares outside the head, and note its head.

    Returns the number of its features in the head, and of the postings read. Each array is
    prefetched for all the features before it is read, so that the cache misses overlap.
    """
    starts, ends, lines, weights, sums = scratch[:5]
    term_ids, buckets, list_starts = layout.term_ids, layout.term_buckets, layout.list_starts
    for entry in range(len(ids)):
        bucket = np.uint64(_term_bucket(ids[entry], len(buckets) - 1))
        starts[entry], ends[entry] = buckets[bucket], buckets[bucket + np.uint64(1)]
        prefetch(term_ids, starts[entry])
    for entry in range(len(ids)):
        first = first_at_least(term_ids, starts[entry], ends[entry], ids[entry])
        starts[entry], ends[entry] = (
            first,
            first_at_least(term_ids, first, ends[entry], ids[entry] + 1),
        )
        if first < ends[entry]:
            prefetch(list_starts, first)
            prefetch(layout.term_values, first)
        else:
            prefetch(
                layout.rare_buckets,
                np.int64(rare_place(ids[entry], len(layout.rare_buckets) - 1)[0]),
            )
    in_head, line, postings = 0, 0, 0
    for entry in range(len(ids)):
        if starts[entry] == ends[entry]:
            bucket = rare_place(ids[entry], len(layout.rare_buckets) - 1)[0]
            prefetch(layout.rare_entries, layout.rare_buckets[bucket])
            prefetch(layout.rare_entries, layout.rare_buckets[bucket + np.uint64(1)] - 1)
            continue
        first, last = list_starts[np.uint64(starts[entry])], list_starts[np.uint64(ends[entry])]
        postings += last - first
        _prefetch_postings(layout, first, min(last, first + _FIRST_POSTINGS))
        if first == last:
            line = first_at_least(layout.head_ids, line, len(layout.head_ids), ids[entry])
            lines[in_head], weights[in_head] = line, abs(values[entry])
            in_head += 1
    blocks = len(layout.units)
    for head_line in lines[:in_head]:  # for `bound_blocks`: runs too short for the processor to see
        for cell in range(head_line * blocks, (head_line + 1) * blocks, BLOCK):
            prefetch(layout.highs, cell)
            if not by_minimum:
                prefetch(layout.lows, cell)
    lines[in_head], weights[in_head] = line, 0  # as they are added in pairs
    for entry, value in enumerate(values):
        coming = min(entry + 2, len(ids) - 1)
        first, last = list_starts[np.uint64(starts[coming])], list_starts[np.uint64(ends[coming])]
        _prefetch_postings(layout, first + _FIRST_POSTINGS, min(last, first + _MORE_POSTINGS))
        first, last = starts[entry], ends[entry]
        if first == last:
            _add_rare(layout, ids[entry], abs(value), by_minimum, sums)
        elif list_starts[np.uint64(first)] < list_starts[np.uint64(last)]:
            for term in range(np.uint64(first), np.uint64(last)):
                gain = _gain(value, layout.term_values[term], by_minimum)
                low, high = list_starts[term], list_starts[term + np.uint64(1)]
                for posting in range(np.uint64(low), np.uint64(high)):
                    sums[layout.list_positions[posting]] += gain
    return in_head, postings


@inlined
def _prefetch_postings(layout: Layout, start: int, stop: int) -> None:
    for posting in range(start, stop, 32):
        prefetch(layout.list_positions, posting)


@borrowing
def _add_rare(layout: Layout, feature: int, value: float, by_minimum: bool, sums: Array) -> None:
    """Another feature may have the same bits, which only loosens a bound."""
    starts = layout.rare_buckets
    bucket, mark = rare_place(feature, len(starts) - 1)
    for at in range(np.uint64(starts[bucket]), np.uint64(starts[bucket + np.uint64(1)])):
        entry = layout.rare_entries[at]
        if (entry ^ mark) >> (POSITION_BITS + LEVEL_BITS) == 0:
            most = layout.facts[RARE_UNIT] * (1 << ((entry >> POSITION_BITS) & TOP_LEVEL))
            sums[np.uint16(entry)] += _gain(value, most, by_minimum)


@inlined
def _gain(ours: float, theirs: float, by_minimum: bool) -> np.float32:
    return np.float32(max(min(ours, theirs) if by_minimum else ours * theirs, _TRACE))


@inlined
def _least(first: np.float32, second: np.float32) -> np.float32:
    """Unlike `min`, which minds NaN, this is one vector instruction."""
    return first if first < second else second


@reassociating
def bound_blocks(
    layout: Layout,
    own: float,
    slope: np.float32,
    by_minimum: bool,
    scratch: Scratch,
    in_head: int,
) -> None:
    """Bound each block, for maps that need an overlap of some base plus `slope` times their size.

    A block has none if its bound is below what its least size needs, at this or a steeper slope.

    Under `dot`, the heads of a block's unit vectors x lie in a box. The query's unit vector has
    the head q, and q.x = (|q|^2 + |x|^2 - |q - x|^2) / 2, where x is no nearer than the box.
    """
    blocks, length = len(layout.units), np.float32(np.sqrt(own))
    bounds, spare = scratch.bounds, scratch.spare
    zero, own_head = np.float32(0), np.float32(0)
    for block in range(blocks):
        bounds[block] = zero
        spare[block] = np.float32(1) / layout.units[block] if by_minimum else zero
    for feature in range(in_head):
        first, ours = scratch.lines[feature] * blocks, scratch.weights[feature]
        highs, lows = layout.highs[first : first + blocks], layout.lows[first : first + blocks]
        if by_minimum:
            for block in range(blocks):
                bounds[block] += _least(ours * spare[block], np.float32(highs[block]))
            continue
        ours *= np.float32(255) / length
        own_head += ours * ours
        for block in range(blocks):
            high, low = np.float32(highs[block]), np.float32(lows[block])
            gap = _least(_least(high - ours, ours - low), zero)
            bounds[block] += ours * high
            spare[block] += low * low - gap * gap
    per_square, half = np.float32(255.0**-2), np.float32(0.5)
    for block in range(blocks):
        if by_minimum:
            bounds[block] = _least(bounds[block] * layout.units[block], layout.reaches[block])
            spare[block] = slope * layout.size_steps[block]
        else:
            by_distance = half * ((own_head + spare[block]) * per_square + layout.reaches[block])
            per_size = _least(bounds[block] * per_square, by_distance) * length
            bounds[block] = per_size * layout.least_sizes[block]
            spare[block] = (slope - _least(per_size, slope)) * layout.size_steps[block]
    for block in range(blocks):
        bounds[block] += best_in_block(
            scratch.sums, layout.size_levels, block * BLOCK, spare[block]
        )


@intrinsic  # type: ignore[untyped-decorator]
def best_in_block(_: Any, sums: Any, levels: Any, start: Any, per_level: Any) -> Any:
    """`(sums - per_level * levels)[start : start + BLOCK].max()`, which must not be negative.

    It is written as one vector because a loop this short is unrolled, and then not vectorised.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def vector(kind: Any) -> Any:
            return ir.VectorType(kind, BLOCK)

        def load(place: int, kind: Any) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            first = builder.gep(array.data, [arguments[2]])
            return builder.load(builder.bitcast(first, vector(kind).as_pointer()), align=1)

        real, bits = ir.FloatType(), ir.IntType(32)
        one = builder.insert_element(vector(real)(ir.Undefined), arguments[3], bits(0))
        factors = builder.shuffle_vector(one, one, vector(bits)(None))
        losses = builder.fmul(factors, builder.uitofp(load(1, ir.IntType(8)), vector(real)))
        values = builder.fsub(load(0, real), losses)
        # As integers, positive floats keep their order and stay above the negative ones.
        name, kind = f"llvm.vector.reduce.smax.v{BLOCK}i32", ir.FunctionType(bits, [vector(bits)])
        highest = builder.module.declare_intrinsic(name, fnty=kind)
        return builder.bitcast(builder.call(highest, [builder.bitcast(values, vector(bits))]), real)

    return types.float32(sums, levels, types.int64, types.float32), generate


@borrowing
def prefetch_block(layout: Layout, block: int, scratch: Scratch, in_head: int) -> None:
    for line in scratch.lines[:in_head]:
        prefetch(layout.head, head_start(layout, line, block))


@borrowing
def add_head(layout: Layout, block: int, by_minimum: bool, scratch: Scratch, in_head: int) -> None:
    """Two features at a time, since loading and storing the sums is much of the work."""
    head, lines, weights, sums = layout.head, scratch.lines, scratch.weights, scratch.sums
    unit, at = layout.units[block], np.uint64(block) * _BLOCK
    scale = np.float32(1) / unit if by_minimum else unit
    for feature in range(0, in_head, 2):
        line_a = np.uint64(head_start(layout, lines[feature], block))
        line_b = np.uint64(head_start(layout, lines[feature + 1], block))
        ours_a, ours_b = weights[feature] * scale, weights[feature + 1] * scale
        if by_minimum:
            for lane in range(_BLOCK):
                sums[at + lane] += unit * (
                    _least(ours_a, np.float32(head[line_a + lane]))
                    + _least(ours_b, np.float32(head[line_b + lane]))
                )
        else:
            for lane in range(_BLOCK):
                sums[at + lane] += ours_a * np.float32(head[line_a + lane]) + ours_b * np.float32(
                    head[line_b + lane]
                )
