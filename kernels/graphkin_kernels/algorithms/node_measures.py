"""Classical measures of each node's place in its graph, taken as simple and undirected."""

import numpy as np

from graphkin_kernels.algorithms.simple_graph import SimpleGraph, component_sizes
from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compiled import compiled
from graphkin_kernels.numeric.bits import count_bits
from graphkin_kernels.runtime.budget import Meter, checkpoint, metered_if_long, spend

MEASURES = (
    "degree",
    "share of the graph adjacent",
    "least degree of a neighbour",
    "greatest degree of a neighbour",
    "mean degree of the neighbours",
    "spread of their degrees",
    "neighbours that are leaves",
    "clustering coefficient",
    "mean Jaccard overlap with a neighbour",
    "core number",
    "hops from a node of greatest degree",
    "share of the graph in its component",
)
_CORE, _HOPS, _COMPONENT = range(len(MEASURES) - 3, len(MEASURES))


def node_measures(simple: SimpleGraph) -> Floats:
    """A row for each of `MEASURES` and a column per node. None depends on node order."""
    measures = np.zeros((len(MEASURES), len(simple.labels)))
    graph = simple.node_offsets, simple.starts, simple.neighbours
    every = np.arange(len(simple.node_offsets) - 1)
    shared = metered_if_long(len(simple.neighbours) ** 1.5, shared_neighbours, every, *graph)
    _measure_locally(*graph, shared, measures)
    checkpoint()
    peel_cores(simple.starts, simple.neighbours, measures[_CORE])
    checkpoint()
    _hops_from_hubs(*graph, measures[_HOPS])
    sizes = np.diff(simple.node_offsets)
    measures[_COMPONENT] = component_sizes(simple.starts, simple.neighbours) / sizes.repeat(sizes)
    return measures


@compiled
def shared_neighbours(
    meter: Meter, graphs: Ints, node_offsets: Ints, starts: Ints, neighbours: Ints
) -> Ints:
    """The triangles on each link of these graphs, at its end of higher degree; elsewhere -1."""
    shared = np.full(len(neighbours), -1, np.int64)
    marks = np.full(len(starts), -1, np.int64)
    for graph in graphs:
        first, last = node_offsets[graph], node_offsets[graph + 1]
        words = (last - first + 63) // 64
        # Rows of bits pay where they are shorter than the lists of neighbours.
        dense = words * (last - first) < starts[last] - starts[first]
        bits = np.zeros((last - first if dense else 0, words), np.uint64)
        for node in range(len(bits)):
            for link in range(starts[first + node], starts[first + node + 1]):
                other = neighbours[link] - first
                bits[node, other >> 6] |= np.uint64(1) << np.uint64(other & 63)
        for node in range(first, last):
            steps = degree = starts[node + 1] - starts[node]
            for link in range(starts[node], starts[node + 1]):
                marks[neighbours[link]] = node
            for link in range(starts[node], starts[node + 1]):
                other, count = neighbours[link], 0
                if (starts[other + 1] - starts[other], other) > (degree, node):
                    continue
                if dense:
                    for word in range(words):
                        count += count_bits(bits[node - first, word] & bits[other - first, word])
                else:
                    for onward in range(starts[other], starts[other + 1]):
                        count += marks[neighbours[onward]] == node
                shared[link] = count
                steps += words if dense else starts[other + 1] - starts[other]
            if spend(meter, steps):
                return shared
    return shared


@compiled
def _measure_locally(
    node_offsets: Ints, starts: Ints, neighbours: Ints, shared: Ints, measures: Floats
) -> None:
    # Whole numbers, whose sums are the same in any order.
    corners, overlaps = np.zeros(len(starts), np.int64), np.zeros(len(starts), np.int64)
    for node in range(len(starts) - 1):
        for link in range(starts[node], starts[node + 1]):
            other, count = neighbours[link], shared[link]
            if count > 0:
                union = starts[node + 1] - starts[node] + starts[other + 1] - starts[other] - count
                overlap = np.int64(2.0**24 * count / union)
                for end in (node, other):
                    corners[end] += count
                    overlaps[end] += overlap
    for graph in range(len(node_offsets) - 1):
        size = node_offsets[graph + 1] - node_offsets[graph]
        for node in range(node_offsets[graph], node_offsets[graph + 1]):
            degree = starts[node + 1] - starts[node]
            if degree == 0:
                continue
            least, greatest, total, squares, leaves = size, 0, 0, 0, 0
            for link in range(starts[node], starts[node + 1]):
                theirs = starts[neighbours[link] + 1] - starts[neighbours[link]]
                least, greatest = min(least, theirs), max(greatest, theirs)
                total, squares, leaves = total + theirs, squares + theirs**2, leaves + (theirs == 1)
            measures[0, node], measures[1, node] = degree, degree / (size - 1)
            measures[2, node], measures[3, node] = least, greatest
            measures[4, node] = total / degree
            measures[5, node] = np.sqrt(max(squares / degree - (total / degree) ** 2, 0.0))
            measures[6, node] = leaves
            measures[7, node] = corners[node] / max(degree * (degree - 1), 1)
            measures[8, node] = overlaps[node] / (degree * 2.0**24)


@compiled
def peel_cores(starts: Ints, neighbours: Ints, cores: Floats) -> None:
    """Remove the nodes of degree up to 0, then 1, and so on; a node's core is when it goes."""
    count = len(cores)
    degrees, left, queue = np.empty(count, np.int64), np.arange(count), np.empty(count, np.int64)
    for node in range(count):
        degrees[node] = starts[node + 1] - starts[node]
    core, done, queued = 0, 0, 0
    while count:
        kept = 0
        for at in range(count):
            if degrees[left[at]] == core:
                queue[queued] = left[at]
                queued += 1
            elif degrees[left[at]] > core:
                left[kept] = left[at]
                kept += 1
        while done < queued:
            node = queue[done]
            cores[node], done = core, done + 1
            for link in range(starts[node], starts[node + 1]):
                other = neighbours[link]
                if degrees[other] > core:
                    degrees[other] -= 1
                    if degrees[other] == core:
                        queue[queued] = other
                        queued += 1
        count, core = kept, core + 1


@compiled
def _hops_from_hubs(node_offsets: Ints, starts: Ints, neighbours: Ints, hops: Floats) -> None:
    """Breadth first from each graph's nodes of greatest degree; -1 where they do not reach."""
    queue = np.empty(len(hops), np.int64)
    for graph in range(len(node_offsets) - 1):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        greatest = queued = done = 0
        for node in range(first, last):
            greatest = max(greatest, starts[node + 1] - starts[node])
            hops[node] = -1
        for node in range(first, last):
            if starts[node + 1] - starts[node] == greatest:
                hops[node], queue[queued] = 0, node
                queued += 1
        while done < queued:
            node, done = queue[done], done + 1
            for link in range(starts[node], starts[node + 1]):
                if hops[neighbours[link]] < 0:
                    hops[neighbours[link]], queue[queued] = hops[node] + 1, neighbours[link]
                    queued += 1
