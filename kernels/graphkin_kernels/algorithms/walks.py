"""Counts of walks that ignore labels, and how fast they grow."""

import numpy as np

from graphkin_kernels.arrays import Floats, Ints, Nodes, sizes_of
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.runtime.budget import Meter, metered, spend

_MOST_ROUNDS = 100


def arc_targets(batch: GraphBatch) -> Ints:
    """Where each arc of `batch.outgoing` leads, numbered within the batch."""
    starts, neighbours, _ = batch.outgoing
    firsts: Ints = np.repeat(batch.node_offsets[:-1], sizes_of(starts[batch.node_offsets]))
    return np.add(firsts, neighbours, dtype=np.int64)


def walk_sums(batch: GraphBatch, ends: Floats, factors: Floats, length: int) -> Floats:
    """For each graph (a row) and each length from 0 (the columns), the sum over its walks.

    A walk counts as `ends` at its last node times `factors` at each node before.
    """
    return metered(_walk_sums, batch.node_offsets, *batch.outgoing[:2], ends, factors, length)


@compiled
def _walk_sums(
    meter: Meter,
    node_offsets: Ints,
    starts: Ints,
    neighbours: Nodes,
    ends: Floats,
    factors: Floats,
    length: int,
) -> Floats:
    sums = np.zeros((len(node_offsets) - 1, length + 1))
    all_walks, all_longer = ends.copy(), np.empty(len(ends))
    for graph in range(len(sums)):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        walks, longer = all_walks[first:last], all_longer[first:last]
        for step in range(length + 1):
            for node in range(last - first):
                sums[graph, step] += walks[node]
                total = 0.0
                for arc in range(starts[first + node], starts[first + node + 1]):
                    total += walks[np.uint32(neighbours[arc])]
                longer[node] = total * factors[first + node]
            walks, longer = longer, walks
            if spend(meter, last - first + starts[last] - starts[first]):
                return sums
    return sums


def radius_steps(batch: GraphBatch) -> Floats:
    return _MOST_ROUNDS * (3.0 * batch.node_counts + 1.5 * batch.edge_counts)


def spectral_radii(batch: GraphBatch) -> Floats:
    """For each graph, a tight upper bound on its adjacency matrix's largest eigenvalue."""
    return metered(_spectral_radii, batch.node_offsets, *batch.outgoing[:2])


@compiled
def _spectral_radii(meter: Meter, node_offsets: Ints, starts: Ints, neighbours: Nodes) -> Floats:
    """max(Ax / x) is such a bound for any positive x (Collatz); power iteration improves x."""
    radii = np.full(len(node_offsets) - 1, np.inf)
    all_vectors, all_images = np.ones(node_offsets[-1]), np.empty(node_offsets[-1])
    for graph in range(len(radii)):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        vector, image = all_vectors[first:last], all_images[first:last]
        for _ in range(_MOST_ROUNDS):
            bound = product = square = 0.0
            for node in range(last - first):
                total = 0.0
                for arc in range(starts[first + node], starts[first + node + 1]):
                    total += vector[np.uint32(neighbours[arc])]
                image[node], bound = total, max(bound, total / vector[node])
                product += total * vector[node]
                square += vector[node] * vector[node]
            if spend(meter, 2 * (last - first) + starts[last] - starts[first]):
                return radii
            radii[graph] = min(radii[graph], bound)
            quotient = product / square
            if bound <= quotient * (1 + 1e-9):
                break
            # Part of x is kept, or a bipartite graph's vector would swing for ever.
            kept, scale = 0.25 * max(quotient, 1.0), 1 / (np.sqrt(square) * max(quotient, 1.0))
            for node in range(last - first):
                vector[node] = max((image[node] + kept * vector[node]) * scale, 1e-150)
    return radii
