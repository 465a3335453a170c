"""Searches from one node, and estimates of how far they get.

A search takes one graph's slice of `Adjacency.starts`. It lists the nodes that it reaches in
`order`, nearest first, and sets their `distances`, which must all be infinite beforehand.
"""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Flags, Floats, Ints, Nodes
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.hashing import hash_text, mix
from graphkin_kernels.runtime.budget import Meter, metered_if_long, spend


@compiled
def search_hops(
    starts: Ints, neighbours: Nodes, source: int, limit: float, order: Nodes, distances: Floats
) -> int:
    """Breadth first, up to `limit` hops. Returns the number of nodes reached, with the source."""
    order[0], distances[source] = source, 0.0
    done, reached = 0, 1
    while done < reached < len(starts) - 1:  # a dense graph is covered long before its arcs are
        node = np.uint32(order[done])
        further = distances[node] + 1
        if further > limit:
            break
        for arc in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            neighbour = np.uint32(neighbours[arc])
            if distances[neighbour] > further:
                order[np.uint64(reached)], distances[neighbour] = neighbour, further
                reached += 1
        done += 1
    return reached


@compiled
def search_lengths(
    starts: Ints,
    neighbours: Nodes,
    lengths: Floats,
    source: int,
    limit: float,
    order: Nodes,
    distances: Floats,
    heap: Nodes,
    places: Nodes,
) -> int:
    """Dijkstra's search over arcs of non-negative `lengths`; `heap` and `places` are scratch."""
    heap[0], distances[source] = source, 0.0
    waiting, reached = 1, 0
    while waiting:
        node = order[reached] = heap[0]
        reached, waiting = reached + 1, waiting - 1
        sinking, place = heap[waiting], 0
        while 2 * place + 1 < waiting:
            child = 2 * place + 1
            child += child + 1 < waiting and distances[heap[child + 1]] < distances[heap[child]]
            if distances[heap[child]] >= distances[sinking]:
                break
            heap[place], places[heap[child]] = heap[child], place
            place = child
        heap[place], places[sinking] = sinking, place
        for arc in range(starts[node], starts[node + 1]):
            neighbour, further = neighbours[arc], distances[node] + lengths[arc]
            if further >= distances[neighbour] or further > limit:
                continue
            if distances[neighbour] == np.inf:
                places[neighbour], waiting = waiting, waiting + 1
            distances[neighbour], place = further, places[neighbour]
            while place and distances[heap[(place - 1) // 2]] > further:
                heap[place] = heap[(place - 1) // 2]
                places[heap[place]] = place
                place = (place - 1) // 2
            heap[place], places[neighbour] = neighbour, place
    return reached


class Reach(NamedTuple):
    """Estimates for each graph, on searches from all its nodes."""

    pairs: Floats
    arcs: Floats
    hops: Floats
    """The longest shortest path."""


def reach_of(batch: GraphBatch, hops: float = np.inf) -> Reach:
    """From one search per component, and from sketches of the balls of `hops` edges."""
    starts, neighbours, _ = batch.restricted(batch.carried - {"direction"}).outgoing
    graphs = batch.node_offsets, starts, neighbours, batch.directed
    steps = _MOST_HOPS_FOLLOWED * (len(starts) + len(neighbours))
    return Reach(*metered_if_long(steps, _reach, *graphs, float(hops)))


_MOST_HOPS_FOLLOWED = 128
_SKETCH_FACTORS = np.array([hash_text(f"sketch {draw}") | np.uint64(1) for draw in range(8)])


@compiled
def _reach(
    meter: Meter,
    node_offsets: Ints,
    all_starts: Ints,
    neighbours: Nodes,
    directed: Flags,
    limit: float,
) -> Floats:
    bounds = np.zeros((3, len(directed)))
    order, all_distances = np.empty(node_offsets[-1], np.int32), np.full(node_offsets[-1], np.inf)
    balls = np.full(node_offsets[-1], np.inf)
    for graph in range(len(directed)):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        starts, distances = all_starts[first : last + 1], all_distances[first:last]
        if limit <= _MOST_HOPS_FOLLOWED:
            _estimate_balls(meter, starts, neighbours, int(limit), first, balls)
        if spend(meter, last - first):
            break
        for source in range(last - first):
            if distances[source] < np.inf:
                continue
            size = search_hops(starts, neighbours, source, np.inf, order, distances)
            pairs, arcs = 0.0, 0.0
            for node in order[:size]:
                pairs += min(balls[node], size)
                arcs += min(balls[node], size) * (starts[node + 1] - starts[node])
            hops = size - 1.0 if directed[graph] else 2 * distances[order[size - 1]]
            bounds[0, graph] += pairs
            bounds[1, graph] += arcs
            bounds[2, graph] = max(bounds[2, graph], min(hops, limit))
    return bounds


@compiled
def _estimate_balls(
    meter: Meter, starts: Ints, neighbours: Nodes, hops: int, salt: int, balls: Floats
) -> None:
    """How many nodes lie within `hops` of each, from the least of their hashes (Cohen 1997)."""
    nodes, draws = len(starts) - 1, len(_SKETCH_FACTORS)
    least, wider = np.empty((nodes, draws), np.uint32), np.empty((nodes, draws), np.uint32)
    for node in range(nodes):
        bits = mix(salt + node)
        for draw in range(draws):
            least[node, draw] = (bits * _SKETCH_FACTORS[draw]) >> np.uint64(32)
    for _ in range(min(hops, nodes)):
        for node in range(nodes):
            for draw in range(draws):
                wider[node, draw] = least[node, draw]
            for arc in range(starts[node], starts[node + 1]):
                neighbour = np.uint32(neighbours[arc])
                for draw in range(draws):
                    wider[node, draw] = min(wider[node, draw], least[neighbour, draw])
        least, wider = wider, least
        if spend(meter, 2 * (nodes + starts[-1] - starts[0])):
            return
    for node in range(nodes):
        total = 1
        for draw in range(draws):
            total += least[node, draw]
        balls[node] = max(draws * 2.0**32 / total - 1, 1.0)
