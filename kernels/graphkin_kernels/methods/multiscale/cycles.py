"""The length of the first cycle that a breadth-first search from each node closes."""

import numpy as np

from graphkin_kernels.arrays import Floats, Ints, Nodes
from graphkin_kernels.compiled import compiled, inlined
from graphkin_kernels.numeric.bits import count_bits
from graphkin_kernels.runtime.budget import Meter, spend

RADIUS = 4
_NONE, _ONE = np.uint64(0), np.uint64(1)


@compiled
def cycle_lengths(
    meter: Meter,
    node_offsets: Ints,
    starts: Ints,
    owners: Nodes,
    neighbours: Ints,
    passable: Floats,
) -> Ints:
    """Up to twice `RADIUS`, and otherwise 0. Only nodes that are `passable` are searched from.

    64 searches run at once, one in each bit of a word. An edge within a search's frontier closes
    a cycle of odd length, and a node reached twice closes one of even length.
    """
    lengths = np.zeros(len(passable), np.int64)
    seen, frontier, sent = np.empty(64, np.uint64), np.empty(64, np.uint64), np.empty(64, np.uint64)
    once, twice = np.zeros(64, np.uint64), np.zeros(64, np.uint64)
    for graph in range(len(node_offsets) - 1):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        if last - first > 64:
            _search_large(meter, first, last, starts, neighbours, passable, lengths)
            continue
        # A small graph is swept whole, which takes half the time of keeping a queue.
        searching = ~_NONE >> np.uint64(64 - (last - first))
        for node in range(last - first):
            seen[node] = frontier[node] = _ONE << np.uint64(node)
        for radius in range(RADIUS):
            for node in range(last - first):
                sent[node] = frontier[node] * np.uint64(passable[np.uint64(first + node)] > 0)
            for link in range(np.uint64(starts[first]), np.uint64(starts[last])):
                target, searches = (
                    (owners[link] - first) & 63,
                    sent[(neighbours[link] - first) & 63],
                )
                twice[target] |= once[target] & searches
                once[target] |= searches
            odd, even = _NONE, _NONE
            for node in range(last - first):
                odd |= once[node] & frontier[node]
                even |= twice[node] & ~seen[node]
                frontier[node] = once[node] & ~seen[node]
                seen[node] |= once[node]
                once[node] = twice[node] = _NONE
            searching = _record(lengths, first, radius, searching, odd, even)
    return lengths


@inlined
def _record(
    lengths: Ints, first: int, radius: int, searching: np.uint64, odd: np.uint64, even: np.uint64
) -> np.uint64:
    """Note the lengths of the cycles just closed, and return the searches that go on."""
    closed = (odd | even) & searching
    while closed:
        lowest = closed & ~(closed - _ONE)
        lengths[np.uint64(first + count_bits(lowest - _ONE))] = 2 * radius + 1 + (not odd & lowest)
        closed ^= lowest
    return searching & ~(odd | even)


@compiled
def _search_large(
    meter: Meter,
    first_node: int,
    last_node: int,
    starts: Ints,
    neighbours: Ints,
    passable: Floats,
    lengths: Ints,
) -> None:
    nodes = last_node - first_node
    starts, passable = starts[first_node:], passable[first_node:]
    seen, frontier = np.zeros(nodes, np.uint64), np.zeros(nodes, np.uint64)
    reached = np.zeros(nodes, np.uint64)
    queue = np.empty((RADIUS + 1) * nodes + 1, np.uint32)
    for first in range(0, nodes, 64):
        head, tail, searching, steps = 0, min(64, nodes - first), ~_NONE, 0
        for bit in range(tail):
            queue[bit] = first + bit
            seen[first + bit] = frontier[first + bit] = _ONE << np.uint64(bit)
        for radius in range(RADIUS):
            end, odd, even = tail, _NONE, _NONE
            for node in queue[head:end]:
                searches = frontier[node] & searching
                if not (searches and passable[node]):
                    continue
                for link in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                    other = np.uint32(neighbours[link] - first_node)
                    fresh = searches & ~seen[other]
                    odd |= searches & frontier[other]
                    even |= fresh & reached[other]
                    queue[np.uint64(tail)] = other
                    tail += (fresh != _NONE) & (reached[other] == _NONE)
                    reached[other] |= fresh
                    steps += 5
            searching = _record(lengths, first_node + first, radius, searching, odd, even)
            for node in queue[head:end]:
                frontier[node] = _NONE
            for node in queue[end:tail]:
                seen[node] |= reached[node]
                frontier[node], reached[node] = reached[node], _NONE
            head = end
        for node in queue[:tail]:
            seen[node] = frontier[node] = _NONE
        if spend(meter, steps):
            break
