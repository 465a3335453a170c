"""The features of dense nodes, most of which a small change nearby moves only a little."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.algorithms.simple_graph import SimpleGraph, find_link
from graphkin_kernels.arrays import Floats, Hashes
from graphkin_kernels.compiled import compiled, inlined
from graphkin_kernels.hashing import combine, mix
from graphkin_kernels.methods.multiscale.features import FULL_SIZE, Kind, on_grid, put
from graphkin_kernels.methods.multiscale.surroundings import Surroundings
from graphkin_kernels.runtime.budget import Meter, spend

_CORNERS = 8
ROLES_PER_NODE = 2 * _CORNERS
# Neighbours' degrees differ by about 1 on this scale in a random network, and by 0 in a lattice.
EVEN, UNEVEN = 0.25, 0.5
LOW_DEGREE, HIGH_DEGREE = 12, 20


class Outlines(NamedTuple):
    """Exact descriptions of edges in large networks whose degrees are nearly even.

    All draws of such a network have nearly the same roles, so only these tell a changed copy from
    another draw. Each depends on few edges, so most of them survive a small change.
    """

    shares: Floats
    """By graph: how large and even it is, from 0 to 1."""
    degrees: Hashes
    """By node: of its degree and its neighbours' highest."""
    triangles: Hashes
    """By node: of the numbers of triangles on its edges."""


@compiled
def edge_outlines(meter: Meter, simple: SimpleGraph, around: Surroundings) -> Outlines:
    """Also fills in `around.shared` at both ends of the links that need it."""
    node_offsets, _, starts, neighbours, _ = simple
    shared, shares = around.shared, np.zeros(len(node_offsets) - 1)
    degrees, triangles = np.empty_like(around.labels), np.empty_like(around.labels)
    for graph in np.flatnonzero(around.dense_graphs):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        if last - first <= FULL_SIZE or spend(meter, 10 * (starts[last] - starts[first])):
            continue
        unevenness = 0.0
        for node in range(first, last):
            degree, highest = starts[node + 1] - starts[node], 0
            for other in neighbours[starts[node] : starts[node + 1]]:
                theirs = starts[other + 1] - starts[other]
                unevenness += on_grid((degree - theirs) ** 2 / ((degree + theirs) * degree))
                highest = max(highest, theirs)
            degrees[node] = combine(degree, highest)
        evenness = _falling(unevenness / (last - first), EVEN, UNEVEN)
        shares[graph] = evenness * (1 - _falling(last - first, FULL_SIZE, 2 * FULL_SIZE))
        for node in range(first, last if shares[graph] else first):
            triangles[node] = 0
            for link in range(starts[node], starts[node + 1]):
                if shared[link] < 0:
                    shared[link] = shared[find_link(starts, neighbours, neighbours[link], node)]
                triangles[node] += mix(shared[link])
    return Outlines(shares, degrees, triangles)


@inlined
def _falling(value: float, low: float, high: float) -> float:
    """From 1 at `low` down to 0 at `high`."""
    return min(max((high - value) / (high - low), 0.0), 1.0)


@compiled
def put_dense_features(
    keys: Hashes,
    weights: Floats,
    at: int,
    simple: SimpleGraph,
    around: Surroundings,
    outlines: Outlines,
    graph: int,
    node: np.int64,
) -> int:
    """A node's edges, and its role: its degree, its neighbours' degrees and its clustering."""
    _, full_labels, starts, neighbours, relations = simple
    degree, share = starts[node + 1] - starts[node], 1 - around.sparseness[node]
    per_edge, theirs = on_grid(share / degree), 0.0
    outlined = on_grid(
        share * outlines.shares[graph] * _falling(degree, LOW_DEGREE, HIGH_DEGREE) / degree
    )
    for link in range(starts[node], starts[node + 1]):
        other = neighbours[link]
        theirs += on_grid(np.log2(1.0 + starts[other + 1] - starts[other]))
        edge = combine(full_labels[node] ^ relations[link], full_labels[other])
        at = put(keys, weights, at, Kind.EDGE, edge, per_edge)
        if outlined:
            for kind, outline in (
                (Kind.EDGE_DEGREES, outlines.degrees),
                (Kind.EDGE_TRIANGLES, outlines.triangles),
            ):
                edge = combine(combine(outline[node], outline[other]), around.shared[link])
                at = put(keys, weights, at, kind, edge, outlined)
    own, theirs = np.log2(1.0 + degree), theirs / degree
    clustering = around.triangles[node] / max(degree * (degree - 1), 1)
    for kind, point in (
        (Kind.ROLE, (own, theirs, 0.0)),
        (Kind.FINE_ROLE, (8 * own, 8 * theirs, 24 * clustering)),
    ):
        for corner in range(_CORNERS):
            cell, nearness = _corner(around.labels[node], point, corner)
            at = put(keys, weights, at, kind, cell, on_grid(share * nearness))
    return at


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
