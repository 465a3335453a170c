"""The length of the first cycle that a breadth-first search from each node closes."""

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compiled import compiled
from graphkin_kernels.numeric.bits import count_bits
from graphkin_kernels.runtime.budget import Meter, spend

RADIUS = 4
_NONE, _ONE = np.uint64(0), np.uint64(1)


@compiled
def cycle_lengths(meter: Meter, starts: Ints, neighbours: Ints, passable: Floats) -> Ints:
    """Up to twice `RADIUS`, and otherwise 0. Only nodes that are `passable` are searched from.

    64 searches run at once, one in each bit of a word. An edge within a search's frontier closes
    a cycle of odd length, and a node reached twice closes one of even length.
    """
    nodes = len(passable)
    lengths = np.zeros(nodes, np.int64)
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
                    other = np.uint32(neighbours[link])
                    fresh = searches & ~seen[other]
                    odd |= searches & frontier[other]
                    even |= fresh & reached[other]
                    queue[np.uint64(tail)] = other
                    tail += (fresh != _NONE) & (reached[other] == _NONE)
                    reached[other] |= fresh
                    steps += 5
            for length, closed in ((2 * radius + 1, odd), (2 * radius + 2, even & ~odd)):
                searching &= ~closed
                while closed:
                    lengths[first + count_bits(~closed & (closed - _ONE))] = length
                    closed &= closed - _ONE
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
    return lengths
