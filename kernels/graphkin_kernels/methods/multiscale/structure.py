"""The features of labels and structure: exact ones at sparse nodes, smooth ones at dense."""

import numpy as np

from graphkin_kernels.algorithms.simple_graph import SimpleGraph
from graphkin_kernels.arrays import Floats, Hashes, Ints
from graphkin_kernels.compiled import compiled, inlined
from graphkin_kernels.hashing import combine, mix
from graphkin_kernels.methods.multiscale.features import Kind, on_grid, put
from graphkin_kernels.methods.multiscale.surroundings import Surroundings

Listed = tuple[Ints, Hashes, Floats]
"""The fields of `Features`."""
_MOST_BESIDE_PATHS, _CORNERS = 9, 8


@compiled
def exact_features(simple: SimpleGraph, around: Surroundings) -> Listed:
    """Labels, neighbourhoods, cycles and paths, each the same in two graphs or not at all."""
    node_offsets, full_labels, starts, neighbours, relations = simple
    labels, sparseness, detailed, details, cycles, _, colours, far_colours = around
    room = _MOST_BESIDE_PATHS * len(labels)
    for node in range(len(labels)):
        degree = starts[node + 1] - starts[node]
        room += degree * (degree - 1) // 2 * (sparseness[node] > 0)
    keys, weights = np.empty(room, np.uint64), np.empty(room)
    ends, at = np.zeros(len(starts), np.int64), 0
    for graph in range(len(node_offsets) - 1):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        # These two belong to no one node, and are listed with the first.
        at = put(keys, weights, at, Kind.NODE, np.uint64(0), last - first)
        at = put(keys, weights, at, Kind.WHOLE, far_colours[first:last].sum(), 1.0)
        for node in range(first, last):
            label, share = labels[node], sparseness[node]
            at = put(keys, weights, at, Kind.LABEL, label, 1.0)
            if detailed[node]:
                at = put(keys, weights, at, Kind.DETAILS, details[node], 1.0)
            if share > 0:
                degree = starts[node + 1] - starts[node]
                at = put(keys, weights, at, Kind.DEGREE, np.uint64(degree), share)
                at = put(keys, weights, at, Kind.RADIUS_1, colours[0, node], share)
                at = put(keys, weights, at, Kind.RADIUS_2, colours[1, node], share)
                at = put(keys, weights, at, Kind.RADIUS_3, colours[2, node], share)
                if cycles[node]:
                    at = put(keys, weights, at, Kind.CYCLE, np.uint64(cycles[node]), share)
            if share > 0 and detailed[node]:
                for link in range(starts[node] + 1, starts[node + 1]):
                    one = np.uint64(neighbours[link])
                    half = full_labels[node] + mix(full_labels[one] ^ relations[link])
                    for earlier in range(starts[node], link):
                        other = np.uint64(neighbours[earlier])
                        path = half + mix(full_labels[other] ^ relations[earlier])
                        mixed = (labels[one] != label) | (labels[other] != label)
                        at = put(
                            keys, weights, at, Kind.MIXED_PATH if mixed else Kind.PATH, path, share
                        )
            ends[node + 1] = at
    return ends, keys[:at], weights[:at]


@compiled
def smooth_features(simple: SimpleGraph, around: Surroundings) -> Listed:
    """A node's edges, and its role: its degree, its neighbours' degrees and its clustering."""
    _, full_labels, starts, neighbours, relations = simple
    labels, sparseness, triangles = around.labels, around.sparseness, around.triangles
    ends = np.zeros(len(starts), np.int64)
    for node in range(len(labels)):
        degree = starts[node + 1] - starts[node]
        ends[node + 1] = ends[node] + (degree + 2 * _CORNERS) * (sparseness[node] < 1)
    keys, weights = np.empty(ends[-1], np.uint64), np.empty(ends[-1])
    for node in range(len(labels)):
        if sparseness[node] == 1:
            continue
        degree, share, at = starts[node + 1] - starts[node], 1 - sparseness[node], ends[node]
        theirs = 0.0
        for link in range(starts[node], starts[node + 1]):
            other = neighbours[link]
            theirs += on_grid(np.log2(1.0 + starts[other + 1] - starts[other]))
            edge = combine(full_labels[node] ^ relations[link], full_labels[other])
            at = put(keys, weights, at, Kind.EDGE, edge, on_grid(share / degree))
        own, theirs = np.log2(1.0 + degree), theirs / degree
        clustering = triangles[node] / max(degree * (degree - 1), 1)
        for kind, point in (
            (Kind.ROLE, (own, theirs, 0.0)),
            (Kind.FINE_ROLE, (8 * own, 8 * theirs, 24 * clustering)),
        ):
            for corner in range(_CORNERS):
                cell, nearness = _corner(labels[node], point, corner)
                at = put(keys, weights, at, kind, cell, on_grid(share * nearness))
    return ends, keys, weights


@inlined
def _corner(
    key: np.uint64, point: tuple[float, float, float], corner: int
) -> tuple[np.uint64, float]:
    """One corner of the unit cube around a point, and its share under linear interpolation."""
    cell, nearness = 0, 1.0
    for axis in range(3):
        below, above = np.floor(point[axis]), corner >> axis & 1
        cell = cell << 16 | int(below) + above
        nearness *= point[axis] - below if above else below + 1 - point[axis]
    return combine(key, cell), nearness
