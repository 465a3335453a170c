"""The features of labels and structure, and the exact ones among them, which sparse nodes add."""

import numpy as np

from graphkin_kernels.algorithms.simple_graph import SimpleGraph
from graphkin_kernels.arrays import Floats, Hashes
from graphkin_kernels.compiled import compiled
from graphkin_kernels.hashing import mix
from graphkin_kernels.methods.multiscale.cycles import RADIUS
from graphkin_kernels.methods.multiscale.dense import (
    ROLES_PER_NODE,
    edge_outlines,
    put_dense_features,
)
from graphkin_kernels.methods.multiscale.features import Kind, Listed, put
from graphkin_kernels.methods.multiscale.surroundings import MANY_WALKS, surroundings_of
from graphkin_kernels.runtime.budget import Meter, spend

_MOST_BESIDE_PATHS = 9
_MOST_SPARSE_DEGREE = MANY_WALKS // 2


@compiled
def structure_features(meter: Meter, simple: SimpleGraph, labels: Hashes, by_node: bool) -> Listed:
    """Unless `by_node`, degrees, cycle lengths and runs of one label are listed once, summed."""
    node_offsets, full_labels, starts, neighbours, relations = simple
    around = surroundings_of(meter, simple, labels)
    sparseness, detailed, colours = around.sparseness, around.detailed, around.colours
    details, cycles = around.details, around.cycles
    outlines = edge_outlines(meter, simple, around)
    room = _MOST_BESIDE_PATHS * len(labels)
    for node in range(len(labels)):
        degree = starts[node + 1] - starts[node]
        room += degree * (degree - 1) // 2 * (sparseness[node] > 0)
        room += (degree + 2 * min(degree, MANY_WALKS) + ROLES_PER_NODE) * (sparseness[node] < 1)
    keys, weights = np.empty(room, np.uint64), np.empty(room)
    by_degree, by_cycle = np.zeros(_MOST_SPARSE_DEGREE + 1), np.zeros(2 * RADIUS + 1)
    arms = np.empty(_MOST_SPARSE_DEGREE, np.uint64)
    ends, at, run = np.zeros(len(starts), np.int64), 0, 0
    for graph in range(len(node_offsets) - 1):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        if spend(meter, 100 * (last - first)):
            break
        # These two belong to no one node, and are listed with the first.
        at = put(keys, weights, at, Kind.NODE, mix(0), last - first)
        at = put(keys, weights, at, Kind.WHOLE, around.far_colours[first:last].sum(), 1.0)
        for node in range(np.uint64(first), np.uint64(last)):
            label, share, following = labels[node], sparseness[node], node + np.uint64(1)
            run += 1
            if by_node or np.int64(following) == last or labels[following] != label:
                at, run = put(keys, weights, at, Kind.LABEL, label, run), 0
            if detailed[node]:
                at = put(keys, weights, at, Kind.DETAILS, details[node], 1.0)
            if share > 0:
                start, degree = np.uint64(starts[node]), np.uint64(starts[following] - starts[node])
                by_degree[degree] += share
                by_cycle[np.uint64(cycles[node])] += share
                at = put(keys, weights, at, Kind.RADIUS_1, colours[0, node], share)
                at = put(keys, weights, at, Kind.RADIUS_2, colours[1, node], share)
                at = put(keys, weights, at, Kind.RADIUS_3, colours[2, node], share)
                unlike = np.uint64(0)  # a bit for each neighbour with another label
                for arm in range(degree if detailed[node] else np.uint64(0)):
                    other = np.uint64(neighbours[start + arm])
                    arms[arm] = mix(full_labels[other] ^ relations[start + arm])
                    unlike |= np.uint64(labels[other] != label) << arm
                    for earlier in range(arm):
                        mixed = (unlike >> arm | unlike >> earlier) & np.uint64(1)
                        path = mix(full_labels[node] + arms[arm] + arms[earlier])
                        at = put(
                            keys, weights, at, Kind.MIXED_PATH if mixed else Kind.PATH, path, share
                        )
            if share < 1:
                at = put_dense_features(
                    keys, weights, at, simple, around, outlines, graph, np.int64(node)
                )
                if spend(meter, 10 * (at - ends[node])):
                    break
            if by_node or np.int64(following) == last:
                at = _put_counts(keys, weights, at, Kind.DEGREE, by_degree, 0)
                at = _put_counts(keys, weights, at, Kind.CYCLE, by_cycle, 1)
            ends[following] = at
    return ends, keys[:at], weights[:at]


@compiled
def _put_counts(
    keys: Hashes, weights: Floats, at: int, kind: Kind, counts: Floats, least: int
) -> int:
    """List the counts of the numbers from `least`, and clear them."""
    for number in range(least, len(counts)):
        if counts[number]:
            at = put(keys, weights, at, kind, mix(number), counts[number])
    counts[:] = 0
    return at
