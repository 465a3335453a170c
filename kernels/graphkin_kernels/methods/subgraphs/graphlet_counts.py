"""Exact counts of connected graphlets: by formula up to four nodes, and by listing for five."""

from functools import cache

import numpy as np

from graphkin_kernels.algorithms.connected_subsets import estimate_sets, listing_steps
from graphkin_kernels.algorithms.simple_graph import SimpleGraph, simple_graph
from graphkin_kernels.arrays import Array, Floats, Ints, sum_runs
from graphkin_kernels.compiled import compiled
from graphkin_kernels.errors import InvalidGraph
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.subgraphs.graphlet_classes import Shape, shapes
from graphkin_kernels.methods.subgraphs.subgraph_classes import count_classes
from graphkin_kernels.numeric.bits import ONE, count_bits
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import Meter, metered, spend

_EDGE, _WEDGE, _STAR = ((0, 1),), ((0, 1), (1, 2)), ((0, 1), (1, 2), (1, 3))
_TRIANGLE, _PATH = (*_WEDGE, (0, 2)), (*_WEDGE, (2, 3))
_PAW, _CYCLE = (*_TRIANGLE, (2, 3)), (*_PATH, (0, 3))
_DIAMOND, _CLIQUE = (*_CYCLE, (0, 2)), (*_CYCLE, (0, 2), (1, 3))


def counting_steps(batch: GraphBatch, size: int) -> Floats:
    ends = batch.edges + np.repeat(batch.node_offsets[:-1], batch.edge_counts)[:, None]
    degrees = np.bincount(ends.ravel(), minlength=len(batch.node_labels))
    lesser = np.minimum(degrees[ends[:, 0]], degrees[ends[:, 1]])
    lesser = np.minimum(lesser, np.repeat(batch.node_counts, batch.edge_counts))
    per_edge = 80 + (0.4 * lesser if size == 3 else lesser * (1.2 + lesser / 1000))
    steps = 50 * batch.node_counts + sum_runs(per_edge, batch.edge_offsets)
    if size == 5:
        steps += listing_steps(estimate_sets(simple_graph(batch), 5))
    return steps


def connected_counts(simple: SimpleGraph, size: int) -> dict[Shape, Array]:
    """For each connected shape of up to `size` nodes, how many sets in each graph induce it."""
    degrees = np.diff(simple.starts).astype(np.float64)
    if size > 3 and sum_runs(degrees**3, simple.node_offsets).max(initial=0) > 2.0**62:
        raise InvalidGraph("graphs", "the graphlet counts overflow", "set samples, or use size 3")
    edges, wedges, triangles, stars, paths, paws, cycles, diamonds, cliques = metered(
        _count_copies, simple.node_offsets, simple.starts, simple.neighbours, size > 3
    )
    counts = {
        Shape(1, 0): np.diff(simple.node_offsets),
        Shape.of(2, _EDGE): edges,
        Shape.of(3, _WEDGE): wedges - 3 * triangles,
        Shape.of(3, _TRIANGLE): triangles,
    }
    if size > 3:  # a copy is induced unless it lies in a denser shape
        diamonds -= 6 * cliques
        cycles -= diamonds + 3 * cliques
        paws -= 4 * diamonds + 12 * cliques
        stars -= paws + 2 * diamonds + 4 * cliques
        paths -= 2 * paws + 4 * cycles + 6 * diamonds + 12 * cliques
        named = (_STAR, _PATH, _PAW, _CYCLE, _DIAMOND, _CLIQUE)
        induced = (stars, paths, paws, cycles, diamonds, cliques)
        counts |= {Shape.of(4, name): count for name, count in zip(named, induced, strict=True)}
    if size > 4:
        ids = _ids_of_five()
        listed = _list_five(simple).to_scipy(np.sort(ids)).toarray().astype(np.int64)
        counts |= dict(zip(shapes(5, True), listed.T[np.argsort(np.argsort(ids))], strict=True))
    return counts


def _list_five(simple: SimpleGraph) -> SparseMaps:
    return SparseMaps.tally(
        *metered(count_classes, simple.blank(), np.array([0, 0, 0, 0, 1.0]), 0.0)
    )


@cache
def _ids_of_five() -> Ints:
    examples = [{"edges": [list(edge) for edge in shape.edges]} for shape in shapes(5, True)]
    return _list_five(simple_graph(GraphBatch.from_graphs(examples))).ids


@compiled
def _by_degree(node_offsets: Ints, starts: Ints, neighbours: Ints) -> tuple[Ints, Ints, Ints]:
    """The lists with each graph renumbered by rising degree, and where each passes its owner."""
    total = node_offsets[-1]
    slots, ranks = np.zeros(total + 1, np.int64), np.empty(total, np.int64)
    ranked, new_starts = np.empty(total, np.int64), np.zeros(total + 1, np.int64)
    for graph in range(len(node_offsets) - 1):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        slots[first] = first
        for node in range(first, last):
            slots[first + starts[node + 1] - starts[node] + 1] += 1
        for slot in range(first, last):
            slots[slot + 1] += slots[slot]
        for node in range(first, last):
            slot = first + starts[node + 1] - starts[node]
            ranks[node], ranked[slots[slot]] = slots[slot], node
            slots[slot] += 1
    for rank in range(total):
        slots[rank] = new_starts[rank]
        new_starts[rank + 1] = new_starts[rank] + starts[ranked[rank] + 1] - starts[ranked[rank]]
    new_neighbours, higher = np.empty(len(neighbours), np.int64), np.empty(total, np.int64)
    for rank in range(total):
        higher[rank] = slots[rank]
        for link in range(starts[ranked[rank]], starts[ranked[rank] + 1]):
            other = ranks[neighbours[link]]
            new_neighbours[slots[other]] = rank
            slots[other] += 1
    return new_starts, new_neighbours, higher


@compiled
def _count_copies(
    meter: Meter, node_offsets: Ints, old_starts: Ints, old_neighbours: Ints, four: bool
) -> Ints:
    """Copies of each small shape, induced or not, in the order that `connected_counts` unpacks.

    Triangles and cliques are found from their node of least degree, and cycles from that of
    greatest (Chiba and Nishizeki 1985), so no hub's neighbours are ever paired up.
    """
    starts, neighbours, higher = _by_degree(node_offsets, old_starts, old_neighbours)
    total, widest = node_offsets[-1], 0
    for node in range(total):
        widest = max(widest, starts[node + 1] - higher[node])
    rows = np.empty((widest, (widest + 63) // 64), np.uint64)
    places, triangles_on = np.full(total, -1, np.int64), np.zeros(len(neighbours), np.int64)
    routes, routes_from = np.zeros(total, np.int64), np.full(total, -1, np.int64)
    copies = np.zeros((9, len(node_offsets) - 1), np.int64)
    for graph in range(len(node_offsets) - 1):
        edges = wedges = triangles = stars = paths = paws = cycles = diamonds = cliques = 0
        for node in range(node_offsets[graph], node_offsets[graph + 1]):
            degree, base, end = starts[node + 1] - starts[node], higher[node], starts[node + 1]
            edges += end - base
            wedges += degree * (degree - 1) // 2
            words, steps = (end - base + 63) // 64 if four else 0, 10 * (1 + degree)
            # Downwards, so that a row holds the later neighbours by the time that it is read.
            for link in range(end - 1, base - 1, -1):
                second, row, closed = neighbours[link], link - base, 0
                for word in range(words):
                    rows[row, word] = 0
                for onward in range(starts[second + 1] - 1, higher[second] - 1, -1):
                    column = places[np.uint64(neighbours[np.uint64(onward)])]
                    closed += column >= 0
                    if four and column >= 0:
                        triangles_on[np.uint64(onward)] += 1
                        triangles_on[np.uint64(base + column)] += 1
                        for word in range(np.uint64(column >> 6), np.uint64(words)):
                            shared = rows[np.uint64(row), word] & rows[np.uint64(column), word]
                            cliques += count_bits(shared)
                        rows[np.uint64(row), np.uint64(column >> 6)] |= ONE << np.uint64(
                            column & 63
                        )
                places[second] = row
                triangles_on[link] += closed
                triangles += closed
                steps += starts[second + 1] - higher[second] + closed * words // 4
            for link in range(base, end):
                second, on_link = neighbours[link], triangles_on[link]
                places[second] = -1
                their_degree = starts[second + 1] - starts[second]
                paths += (degree - 1) * (their_degree - 1) - on_link
                paws += on_link * (degree + their_degree - 4)
                diamonds += on_link * (on_link - 1) // 2
            if spend(meter, steps):
                return copies
            if not four:
                continue
            stars += degree * (degree - 1) * (degree - 2) // 6
            for link in range(starts[node], base):
                step = np.uint64(starts[neighbours[link]])
                while neighbours[step] < node:
                    opposite = np.uint64(neighbours[step])
                    earlier = routes[opposite] * (routes_from[opposite] == node)
                    routes[opposite], routes_from[opposite] = earlier + 1, node
                    cycles += earlier
                    step += ONE
                if spend(meter, np.int64(step) - starts[neighbours[link]]):
                    return copies
        found = edges, wedges, triangles, stars, paths, paws // 2, cycles, diamonds, cliques
        for kind in range(len(found)):
            copies[kind, graph] = found[kind]
    return copies
