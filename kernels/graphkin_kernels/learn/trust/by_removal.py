"""Occlusion: a node's contribution to any score is how far that falls without the node."""

import heapq
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from graphkin_kernels.arrays import Floats, Ints, offsets_of
from graphkin_kernels.graphs.batch import GraphBatch

_ITEMS_PER_CHUNK = 1_000_000  # nodes and edges of the copies that exist at once
_BRANCHES = 4


def removal_effects(
    graph: GraphBatch, score: Callable[[GraphBatch], Floats], copies: int
) -> Floats:
    """A row for each node of one graph, of two nodes or more, and a column for each score.

    About `copies` graphs are scored at most. If there are more nodes, they are removed in groups
    of near ones, which share the effect equally. Half the copies go to splitting, again and again,
    the group with the greatest effect.
    """
    nodes, whole = len(graph.node_labels), score(graph)
    step = max(_ITEMS_PER_CHUNK // (nodes + len(graph.edges)), 1)
    effects = np.zeros((nodes, whole.shape[1]))
    unsplit: list[tuple[float, int, Ints]] = []

    def measure(groups: list[Ints]) -> None:
        for start in range(0, len(groups), step):
            chunk = groups[start : start + step]
            for group, fall in zip(chunk, whole - score(without(graph, chunk)), strict=True):
                effects[group] = fall / len(group)
                if len(group) > 1:
                    heapq.heappush(unsplit, (-abs(fall).max(), int(group[0]), group))

    if nodes <= copies:
        measure(list(np.arange(nodes)[:, None]))
        return effects
    measure(np.array_split(_breadth_first_order(graph), copies // 2))
    left = copies // 2
    while unsplit and left > 0:
        group = heapq.heappop(unsplit)[2]
        measure(parts := np.array_split(group, min(_BRANCHES, len(group))))
        left -= len(parts)
    return effects


def without(graph: GraphBatch, groups: list[Ints]) -> GraphBatch:
    """A copy of one graph for each group of its nodes, without these and their edges."""
    stays = np.ones((len(groups), len(graph.node_labels)), np.bool_)
    for row, group in zip(stays, groups, strict=True):
        row[group] = False
    edge_stays = stays[:, graph.edges[:, 0]] & stays[:, graph.edges[:, 1]]
    nodes, (copy_of_edge, edges) = stays.nonzero()[1], edge_stays.nonzero()
    numbers = stays.cumsum(axis=1, dtype=np.int32) - np.int32(1)
    # Methods that align nodes by id take a node's old number where it has no other.
    ids = (graph.node_ids and graph.node_ids[0]) or range(stays.shape[1])
    names = np.fromiter(ids, object, stays.shape[1])
    return replace(
        graph,
        node_offsets=offsets_of(stays.sum(axis=1)),
        node_labels=graph.node_labels[nodes],
        node_attributes=graph.node_attributes[nodes],
        edge_offsets=offsets_of(edge_stays.sum(axis=1)),
        edges=numbers[copy_of_edge[:, None], graph.edges[edges]],
        edge_labels=graph.edge_labels[edges],
        edge_weights=graph.edge_weights[edges],
        edge_attributes=graph.edge_attributes[edges],
        carries=graph.carries.repeat(len(groups)),
        multigraph=graph.multigraph.repeat(len(groups)),
        ids=[None] * len(groups),
        targets=[None] * len(groups),
        node_ids=[names[row].tolist() for row in stays],
        stereo=(),
    )


def _breadth_first_order(graph: GraphBatch) -> Ints:
    """An order in which linked nodes lie close."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    nodes = len(graph.node_labels)
    links = coo_array((np.ones(len(graph.edges)), tuple(graph.edges.T)), (nodes, nodes))
    return np.asarray(reverse_cuthill_mckee(links.tocsr()), np.int64)
