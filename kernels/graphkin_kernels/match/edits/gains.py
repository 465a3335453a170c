"""What matched nodes, bundles and whole matchings gain.

A matching is an `image`: for each node of the first graph its partner in the second, or -1.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from graphkin_kernels.arrays import Array, Ints
from graphkin_kernels.compiled import borrowing, compiled
from graphkin_kernels.match.edits.bundles import EMPTY, ORIENTATION_SHIFT, SEVERAL, Graph
from graphkin_kernels.match.edits.costs import Gains

as_int = cast(Callable[[Any], int], np.int64)
"""numba compiles a function anew for each literal or narrower integer that it is called with."""

Record = Any
"""A node or a bundle. Unlike an array, a record costs compiled code no counting of references."""


class Pair(NamedTuple):
    """The first graph has no more nodes than the second."""

    first: Graph
    second: Graph
    gains: Gains


@borrowing
def bundle_gain(
    ours: Record, theirs: Record, our_kinds: Ints, their_kinds: Ints, gains: Gains
) -> int:
    """The gain of the best matching between two bundles' edges."""
    if ours.kind == SEVERAL or theirs.kind == SEVERAL:
        same = _count_common(ours, theirs, our_kinds, their_kinds, as_int(0))
        aligned = _count_common(ours, theirs, our_kinds, their_kinds, as_int(ORIENTATION_SHIFT))
        return same * gains.same_edge + (aligned - same) * gains.other_edge
    difference = ours.kind ^ theirs.kind
    gain = gains.other_edge if difference else gains.same_edge
    return gain if ours.kind != EMPTY and difference >> ORIENTATION_SHIFT == 0 else 0


@borrowing
def _count_common(
    ours: Record, theirs: Record, our_kinds: Ints, their_kinds: Ints, shift: int
) -> int:
    here, there, common = ours.first, theirs.first, 0
    while here < ours.first + ours.size and there < theirs.first + theirs.size:
        our_key, their_key = our_kinds[here] >> shift, their_kinds[there] >> shift
        common += our_key == their_key
        here += our_key <= their_key
        there += their_key <= our_key
    return common


@borrowing
def size_at(graph: Graph, node: int) -> int:
    """One more than a node's edges, for counting steps: parallel edges take time too."""
    record = graph.nodes[node]
    last = graph.bundles[record.stop - 1]
    return int(1 + last.first + last.size - graph.bundles[record.loops].first)


@borrowing
def size_of(graph: Graph) -> int:
    """The sum of `size_at` over all nodes."""
    last = graph.bundles[-1]
    return int(len(graph.nodes) + last.first + last.size - graph.bundles[0].first)


@borrowing
def find_arc(tail: Record, bundles: Array, head: int) -> int:
    """The arc from one node to another, or -1: a binary search without branches."""
    arc, size = np.int64(tail.loops), tail.stop - tail.loops
    while size > 1:
        half = size >> 1
        arc += half if bundles[arc + half].head <= head else 0
        size -= half
    return int(arc) if bundles[arc].head == head else -1


@borrowing
def arc_gain(pair: Pair, ours: int, theirs: int) -> int:
    first, second = pair.first, pair.second
    return bundle_gain(
        first.bundles[ours], second.bundles[theirs], first.kinds, second.kinds, pair.gains
    )


@borrowing
def node_gain(pair: Pair, node: int, partner: int) -> int:
    """The gain of two nodes with their loops."""
    ours, theirs = pair.first.nodes[node], pair.second.nodes[partner]
    gain = pair.gains.same_node if ours.label == theirs.label else pair.gains.other_node
    return gain + arc_gain(pair, ours.loops, theirs.loops)


@borrowing
def placement_gain(pair: Pair, node: int, partner: int, image: Ints, arc_to: Ints) -> int:
    """The gain of two nodes and of their edges to nodes that are matched already.

    `arc_to` is scratch space, one longer than the second graph, and is never cleared.
    """
    ours, theirs = pair.first.nodes[node], pair.second.nodes[partner]
    for arc in range(theirs.loops + 1, theirs.stop):
        arc_to[pair.second.bundles[arc].head] = arc
    gain = node_gain(pair, node, partner)
    for arc in range(ours.loops + 1, ours.stop):
        target = image[pair.first.bundles[arc].head]
        found = arc_to[target]
        if theirs.loops < found < theirs.stop and pair.second.bundles[found].head == target:
            gain += arc_gain(pair, arc, found)
    return gain


@borrowing
def matching_gain(pair: Pair, image: Ints, arc_to: Ints) -> int:
    twice = 0
    for node in range(len(pair.first.nodes)):
        partner = image[node]
        if partner >= 0:
            twice += placement_gain(pair, node, partner, image, arc_to)
            twice += node_gain(pair, node, partner)
    return twice // 2


@borrowing
def add_edge_gains(pair: Pair, table: Ints, node: int, partner: int, factor: int) -> int:
    """Add what each two neighbours of a matched pair gain by it, and return the steps taken."""
    if partner < 0:
        return 0
    ours, theirs = pair.first.nodes[node], pair.second.nodes[partner]
    for arc in range(ours.loops + 1, ours.stop):
        head = pair.first.bundles[arc].head
        for other in range(theirs.loops + 1, theirs.stop):
            table[head, pair.second.bundles[other].head] += factor * arc_gain(pair, arc, other)
    steps = size_at(pair.first, node) * (theirs.stop - theirs.loops)
    return int(3 * (steps + size_at(pair.second, partner) * (ours.stop - ours.loops)) // 2)


@compiled
def node_gains(pair: Pair) -> Ints:
    table = np.empty((len(pair.first.nodes), len(pair.second.nodes)), np.int64)
    for node in range(table.shape[0]):
        for partner in range(table.shape[1]):
            table[node, partner] = node_gain(pair, node, partner)
    return table


def arc_scratch(nodes: int) -> Ints:
    return np.zeros(nodes + 1, np.int64)
