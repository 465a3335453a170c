"""Compiled passes over a batch's edges: putting them in order, and listing neighbours."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Flags, Floats, Hashes, Ints, Nodes
from graphkin_kernels.compiled import compiled


class Adjacency(NamedTuple):
    """Neighbour lists in CSR form, each in rising order.

    Node `v` of the batch has the arcs `starts[v]:starts[v + 1]`. Each arc leads to a node
    numbered within its graph, along an edge numbered within the batch. A loop is listed once.
    """

    starts: Ints
    neighbours: Nodes
    edge_numbers: Ints


@compiled
def coalesce_edges(
    node_offsets: Ints,
    edge_offsets: Ints,
    edges: Nodes,
    directed: Flags,
    multigraph: Flags,
    labels: Hashes,
    weights: Floats,
    attributes: Floats,
) -> tuple[Ints, Nodes, Ints, int]:
    """Sort each graph's edges, lower end first if undirected, and merge exact repeats.

    Returns the new offsets, the new edges, where each came from, and the first edge that repeats
    another with different data outside a multigraph (kept), or -1.
    """
    tidy = np.empty_like(edges)
    origins = np.empty(len(edges), np.int64)
    by_target = np.empty(len(edges), np.int64)
    offsets = np.zeros_like(edge_offsets)
    most_nodes = 0
    for graph in range(len(directed)):
        most_nodes = max(most_nodes, node_offsets[graph + 1] - node_offsets[graph])
    slots = np.empty(most_nodes + 1, np.int64)
    kept, conflict = 0, -1
    for graph in range(len(directed)):
        first, last = edge_offsets[graph], edge_offsets[graph + 1]
        nodes = node_offsets[graph + 1] - node_offsets[graph]
        in_order, previous = True, -1
        for edge in range(first, last):
            source, target = edges[edge, 0], edges[edge, 1]
            if source > target and not directed[graph]:
                source, target = target, source
            tidy[edge, 0], tidy[edge, 1] = source, target
            origins[edge], rank = edge, source * nodes + target
            in_order, previous = in_order & (previous <= rank), rank
        if not in_order:
            _sort_by_end(tidy, 1, first, last, nodes, slots, origins, by_target)
            _sort_by_end(tidy, 0, first, last, nodes, slots, by_target, origins)
        for position in range(first, last):
            edge = origins[position]
            source, target = edges[edge, 0], edges[edge, 1]
            if source > target and not directed[graph]:
                source, target = target, source
            repeats = (
                kept > offsets[graph]
                and tidy[kept - 1, 0] == source
                and tidy[kept - 1, 1] == target
            )
            if repeats and not multigraph[graph]:
                earlier = origins[kept - 1]
                same = labels[edge] == labels[earlier] and weights[edge] == weights[earlier]
                for column in range(attributes.shape[1]):
                    same &= attributes[edge, column] == attributes[earlier, column]
                if same:
                    continue
                if conflict < 0:
                    conflict = edge
            tidy[kept, 0], tidy[kept, 1], origins[kept] = source, target, edge
            kept += 1
        offsets[graph + 1] = kept
    return offsets, tidy[:kept], origins[:kept], conflict


@compiled
def _sort_by_end(
    edges: Nodes, end: int, first: int, last: int, nodes: int, slots: Ints, order: Ints, out: Ints
) -> None:
    """One stable counting-sort pass of `order[first:last]` into `out`."""
    for node in range(nodes + 1):
        slots[node] = 0
    for edge in range(first, last):
        slots[edges[edge, end] + 1] += 1
    for node in range(nodes):
        slots[node + 1] += slots[node]
    for position in range(first, last):
        node = edges[order[position], end]
        out[first + slots[node]] = order[position]
        slots[node] += 1


@compiled
def list_neighbours(
    node_offsets: Ints, edge_offsets: Ints, edges: Nodes, forwards: Flags, backwards: Flags
) -> tuple[Ints, Nodes, Ints]:
    """The fields of an Adjacency that follows each graph's edges forwards, backwards or both."""
    # Shifted by two, so that the counts become the cursors and the cursors end as the starts.
    starts = np.zeros(node_offsets[-1] + 2, np.int64)
    for graph in range(len(forwards)):
        base = node_offsets[graph] + 2
        for edge in range(edge_offsets[graph], edge_offsets[graph + 1]):
            source, target = edges[edge, 0], edges[edge, 1]
            starts[base + source] += forwards[graph]
            starts[base + target] += backwards[graph] and not (forwards[graph] and source == target)
    for node in range(2, len(starts)):
        starts[node] += starts[node - 1]
    neighbours = np.empty(starts[-1], np.int32)
    edge_numbers = np.empty(starts[-1], np.int64)
    for graph in range(len(forwards)):
        base = node_offsets[graph] + 1
        for edge in range(edge_offsets[graph], edge_offsets[graph + 1]):
            source, target = edges[edge, 0], edges[edge, 1]
            if forwards[graph]:
                arc = starts[base + source]
                neighbours[arc], edge_numbers[arc] = target, edge
                starts[base + source] += 1
            if backwards[graph] and not (forwards[graph] and source == target):
                arc = starts[base + target]
                neighbours[arc], edge_numbers[arc] = source, edge
                starts[base + target] += 1
    return starts[:-1], neighbours, edge_numbers
