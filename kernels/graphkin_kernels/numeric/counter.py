"""A compiled counter, for methods that emit too many keys to list them all before tallying.

One counter serves graph after graph, and its memory follows the number of distinct keys:

    counter = new_counter(graphs)
    for graph in range(graphs):
        for node in ...:
            counter = reserve(counter, most_keys_from_one_node)
            for ...:
                add(counter, key, 1.0)
        next_graph(counter, graph)
    return counted(counter)  # the arguments of SparseMaps.tally
"""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Floats, Hashes, Ints
from graphkin_kernels.compiled import compiled, inlined

Counted = tuple[Ints, Hashes, Floats]
BYTES_PER_FEATURE = 32.0
"""A sparse map's entry, twice over while chunks are joined."""
SCRATCH_PER_FEATURE = 120.0
"""The counter and the tally that orders it, for the graph at hand."""

_FIRST, _END = 0, 1


class Counter(NamedTuple):
    slots: Ints
    """An open-addressing table of entries. An earlier graph's read as empty: none is cleared."""
    keys: Hashes
    sums: Floats
    span: Ints
    """The current graph's first entry, and the end of its entries."""
    offsets: Ints


@compiled
def new_counter(graphs: int) -> Counter:
    keys, sums = np.empty(1024, np.uint64), np.empty(1024)
    span, offsets = np.zeros(2, np.int64), np.zeros(graphs + 1, np.int64)
    return Counter(np.full(1024, -1, np.int64), keys, sums, span, offsets)


@inlined
def reserve(counter: Counter, room: int) -> Counter:
    """A counter with the same contents that can take `room` more keys. `add` checks nothing."""
    end = counter.span[_END] + room
    if end > len(counter.keys) or 3 * (end - counter.span[_FIRST]) > len(counter.slots):
        counter = _grown(counter, end)
    return counter


@compiled
def _grown(counter: Counter, end: int) -> Counter:
    slots, keys, sums, span, offsets = counter
    if end > len(keys):
        keys, sums = np.empty(2 * end, np.uint64), np.empty(2 * end)
        for entry in range(span[_END]):
            keys[entry], sums[entry] = counter.keys[entry], counter.sums[entry]
    size = len(slots)
    while 3 * (end - span[_FIRST]) > size:
        size *= 2
    if size > len(slots):
        slots = np.full(size, -1, np.int64)
        for entry in range(span[_FIRST], span[_END]):
            slot = np.int64(keys[entry]) & (size - 1)
            while slots[slot] >= 0:
                slot = (slot + 1) & (size - 1)
            slots[slot] = entry
    return Counter(slots, keys, sums, span, offsets)


@inlined
def add(counter: Counter, key: np.uint64, weight: float) -> int:
    """Add to the sum of a well-mixed key, and return its entry."""
    mask = np.uint64(len(counter.slots) - 1)
    slot, first = key & mask, counter.span[_FIRST]
    entry: int = counter.slots[slot]
    while entry >= first and counter.keys[np.uint64(entry)] != key:
        slot = (slot + np.uint64(1)) & mask
        entry = counter.slots[slot]
    if entry < first:
        entry = counter.slots[slot] = counter.span[_END]
        counter.span[_END] = entry + 1
        counter.keys[np.uint64(entry)], counter.sums[np.uint64(entry)] = key, 0.0
    counter.sums[np.uint64(entry)] += weight
    return entry


@inlined
def next_graph(counter: Counter, finished: int) -> None:
    counter.span[_FIRST] = counter.offsets[finished + 1] = counter.span[_END]


@inlined
def counted(counter: Counter) -> Counted:
    return counter.offsets, counter.keys[: counter.span[_END]], counter.sums[: counter.span[_END]]
