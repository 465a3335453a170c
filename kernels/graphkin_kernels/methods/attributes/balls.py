"""The subgraphs induced by the nodes within a few hops of each node."""

import numpy as np

from graphkin_kernels.algorithms.shortest_paths import search_hops
from graphkin_kernels.arrays import Flags, Ints, Nodes
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import to_bits
from graphkin_kernels.runtime.budget import Meter, metered, spend

_KEPT = to_bits(("node_labels", "edge_labels", "direction"))


def balls_of(batch: GraphBatch, radius: int) -> tuple[GraphBatch, Ints]:
    """A graph for each node and each radius from 0, with labels alone, and its nodes' origins.

    A ball holds the nodes that can be reached from its centre, and all edges among them.
    """
    count = len(batch.node_labels) * (radius + 1)
    node_offsets, edge_offsets = np.zeros(count + 1, np.int64), np.zeros(count + 1, np.int64)
    for _ in range(2):  # the first pass only counts
        origins = np.empty(node_offsets[-1], np.int64)
        edges = np.empty((edge_offsets[-1], 2), np.int32)
        edge_origins = np.empty(edge_offsets[-1], np.int64)
        metered(
            _cut_balls,
            batch.node_offsets,
            *batch.outgoing,
            batch.directed,
            radius,
            node_offsets,
            edge_offsets,
            origins,
            edges,
            edge_origins,
        )
    owners = np.repeat(np.arange(len(batch)), batch.node_counts * (radius + 1))
    balls = GraphBatch(
        node_offsets=node_offsets,
        node_labels=batch.node_labels[origins],
        node_attributes=np.zeros((len(origins), 0)),
        edge_offsets=edge_offsets,
        edges=edges,
        edge_labels=batch.edge_labels[edge_origins],
        edge_weights=np.ones(len(edges)),
        edge_attributes=np.zeros((len(edges), 0)),
        carries=batch.carries[owners] & np.uint8(_KEPT),
        multigraph=batch.multigraph[owners],
        label_parts=batch.label_parts,
        ids=[None] * count,
        targets=[None] * count,
    )
    return balls.coalesced()[0], origins


@compiled
def _cut_balls(
    meter: Meter,
    node_offsets: Ints,
    all_starts: Ints,
    neighbours: Nodes,
    edge_numbers: Ints,
    directed: Flags,
    radius: int,
    ball_nodes: Ints,
    ball_edges: Ints,
    origins: Ints,
    edges: Nodes,
    edge_origins: Ints,
) -> None:
    """Fill the two arrays of offsets, and the last three arrays if they have room."""
    order, ranks = np.empty(node_offsets[-1], np.int32), np.empty(node_offsets[-1], np.int32)
    distances = np.full(node_offsets[-1], np.inf)
    ball = nodes = filled = 0
    for graph in range(len(directed)):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        starts = all_starts[first : last + 1]
        for centre in range(last - first):
            reached = search_hops(starts, neighbours, centre, float(radius), order, distances)
            for rank in range(reached):
                ranks[order[rank]] = rank
            for limit in range(radius + 1):
                for node in order[:reached]:
                    if distances[node] > limit:
                        break
                    if len(origins):
                        origins[nodes] = first + node
                    nodes += 1
                    if spend(meter, 1 + starts[node + 1] - starts[node]):
                        return
                    for arc in range(starts[node], starts[node + 1]):
                        other = neighbours[arc]
                        if distances[other] <= limit and (directed[graph] or node <= other):
                            if len(origins):
                                edges[filled, 0], edges[filled, 1] = ranks[node], ranks[other]
                                edge_origins[filled] = edge_numbers[arc]
                            filled += 1
                ball += 1
                ball_nodes[ball], ball_edges[ball] = nodes, filled
            for node in order[:reached]:
                distances[node] = np.inf
