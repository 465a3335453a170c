"""How the sparse maps of one segment are laid out for search.

Features are of three kinds, by how many of the maps have them:

- The head, which many have, is a dense table of bytes.
- Most features are rare. Each of their entries is four bytes in a hash table.
- The others have lists of maps, one for each term: a feature together with one value of it.

These only bound scores from above. Exact scores come from the maps themselves, which are kept
apart, as few of them are read. Maps with like heads stand together, so that whole blocks can be
ruled out. A place in that order is a position.
"""

from typing import Any, NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Floats, Ints, Nodes
from graphkin_kernels.compiled import borrowing, compiled, inlined
from graphkin_kernels.hashing import mix
from graphkin_kernels.numeric.addresses import array_at, prefetch
from graphkin_kernels.numeric.tally import ID_BITS

BLOCK = 64
"""Positions that are bounded, and skipped, together. Their bytes fill a cache line."""
MOST_ROWS = 2**16
"""So that a position fits in two bytes, and a query's running sums in the processor's cache."""
CODE_BITS = 10
CODES = 2**CODE_BITS
LONG_GAP = 2**16 - 1
"""A step that ends on no term, where the next is too far away for one step."""
POSITION_BITS, LEVEL_BITS = 16, 4
TOP_LEVEL = 2**LEVEL_BITS - 1
SMALLEST, LARGEST = 1e-15, 1e15
"""Values between these can be multiplied and added in float32."""
BOUNDED, RARE_UNIT, LONGEST = range(3)


class Layout(NamedTuple):
    """Flat arrays. Sizes and bounds are float32, and are padded to whole blocks."""

    facts: Floats
    """Whether its values allow bounds; the value of rare level 0; the most entries in a map."""
    rows: Array
    """The row at each position."""
    sizes: Array
    """The self-overlap, or its root where scores are cosines."""

    head_ids: Ints
    head: Array
    """By feature and position: the magnitude in the block's units, rounded up."""
    units: Array
    highs: Array
    """By feature and block: the highest byte, or under `dot` the most 255ths of a map's length."""
    lows: Array
    """Under `dot`, the fewest 255ths."""
    reaches: Array
    """By block: the largest sum of a head. Under `dot`, its largest squared share of a map's
    length, less the squares of the `lows`."""
    least_sizes: Array
    size_steps: Array
    size_levels: Array
    """By position: how many whole steps its size is above the least of its block."""

    term_ids: Ints
    """Rising."""
    term_values: Floats
    term_buckets: Nodes
    """Where the terms start whose ids have each value of the top bits."""
    list_starts: Nodes
    list_positions: Array

    rare_buckets: Nodes
    rare_entries: Array
    """Bits of the id's hash, a level such that 2**level units reach the value, and the position."""

    positions: Array
    """The position of each row. From here on, a search reads only what it scores exactly."""
    selves: Floats
    offsets: Ints
    """For each position in turn, where its `gaps` start and where its `rare_keys` do."""
    gaps: Array
    """A map's rising term numbers, as the two-byte steps that lead from 0 to each."""
    rare_keys: Ints
    """The id of each of its rare features, followed by the code of its value."""
    rare_values: Floats
    """By code if there are enough codes, as there are for counts; otherwise one for each key."""


SCANNED = Layout._fields[: Layout._fields.index("positions")]
"""The arrays that queries read throughout."""


@inlined
def layout_at(addresses: Ints) -> Layout:
    """The layout whose arrays `addresses_of` was given."""
    return Layout(
        array_at(addresses, 0, np.float64),
        array_at(addresses, 1, np.uint16),
        array_at(addresses, 2, np.float32),
        array_at(addresses, 3, np.int64),
        array_at(addresses, 4, np.uint8),
        array_at(addresses, 5, np.float32),
        array_at(addresses, 6, np.uint8),
        array_at(addresses, 7, np.uint8),
        array_at(addresses, 8, np.float32),
        array_at(addresses, 9, np.float32),
        array_at(addresses, 10, np.float32),
        array_at(addresses, 11, np.uint8),
        array_at(addresses, 12, np.int64),
        array_at(addresses, 13, np.float64),
        array_at(addresses, 14, np.int32),
        array_at(addresses, 15, np.int32),
        array_at(addresses, 16, np.uint16),
        array_at(addresses, 17, np.int32),
        array_at(addresses, 18, np.uint32),
        array_at(addresses, 19, np.uint16),
        array_at(addresses, 20, np.float64),
        array_at(addresses, 21, np.int64),
        array_at(addresses, 22, np.uint16),
        array_at(addresses, 23, np.int64),
        array_at(addresses, 24, np.float64),
    )


def term_bucket(ids: Any, buckets: int) -> Any:
    """Ids are hashes, so their top bits spread them evenly. Takes one id or an array."""
    return ((ids >> (ID_BITS - 31)) * buckets) >> 31


@inlined
def head_start(layout: Layout, line: int, block: int) -> int:
    """Lines stand an odd number of blocks apart, so that those read together share no cache set."""
    return (line * (len(layout.units) | 1) + block) * BLOCK


@inlined
def rare_place(feature: int, buckets: int) -> tuple[np.uint64, np.uint32]:
    """A rare feature's bucket, and the bits that its entries there start with."""
    bits = mix(feature)
    bucket = ((bits >> np.uint64(32)) * np.uint64(buckets)) >> np.uint64(32)
    return bucket, np.uint32(bits << np.uint64(POSITION_BITS + LEVEL_BITS))


@borrowing
def read_map(layout: Layout, position: int, ids: Ints, values: Floats) -> int:
    """Write a map to the start of `ids` and `values`, and give its length."""
    offsets = layout.offsets[2 * position :]
    gaps, first_rare, last_rare = layout.gaps[offsets[0] : offsets[2]], offsets[1], offsets[3]
    for rare in range(first_rare, last_rare, 8):
        prefetch(layout.rare_keys, rare)
    # The terms go to the end first, so that their cache misses overlap.
    end, term = np.uint64(last_rare - first_rare), np.uint64(0)
    taken, filled = end, np.uint64(0)
    for gap in gaps:
        term += gap
        if gap != LONG_GAP:
            ids[end], values[end] = layout.term_ids[term], layout.term_values[term]
            end += np.uint64(1)
    is_coded = len(layout.rare_values) <= CODES
    for rare in range(first_rare, last_rare):
        key = layout.rare_keys[np.uint64(rare)]
        while taken < end and ids[taken] < key >> CODE_BITS:
            ids[filled], values[filled] = ids[taken], values[taken]
            filled, taken = filled + np.uint64(1), taken + np.uint64(1)
        ids[filled] = key >> CODE_BITS
        values[filled] = layout.rare_values[np.uint64(key & (CODES - 1) if is_coded else rare)]
        filled += np.uint64(1)
    return int(np.int64(end))


@compiled
def read_maps(layout: Layout, rows: Ints) -> tuple[Ints, Ints, Floats]:
    """The arrays of `SparseMaps` for these rows."""
    room = 0
    for row in rows:
        spans = layout.offsets[2 * np.int64(layout.positions[row]) :]
        room += spans[2] - spans[0] + spans[3] - spans[1]
    offsets, ids, values = (
        np.zeros(len(rows) + 1, np.int64),
        np.empty(room, np.int64),
        np.empty(room),
    )
    for number, row in enumerate(rows):
        start, position = offsets[number], int(np.int64(layout.positions[row]))
        offsets[number + 1] = start + read_map(layout, position, ids[start:], values[start:])
    return offsets, ids[: offsets[-1]], values[: offsets[-1]]
