"""Any graph as a simple undirected one, with all else that it holds folded into hashes."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Hashes, Ints, Nodes, offsets_of
from graphkin_kernels.compiled import compiled, inlined
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.hashing import combine, mix
from graphkin_kernels.runtime.budget import checkpoint


class SimpleGraph(NamedTuple):
    """Node `v` is linked to `neighbours[starts[v]:starts[v + 1]]`, rising and each listed once.

    Nodes are numbered within the batch. An undirected edge counts as an edge each way.
    """

    node_offsets: Ints
    labels: Hashes
    """Of a node's label and its loops."""
    starts: Ints
    neighbours: Ints
    relations: Hashes
    """Of the labels of all edges to a neighbour, and of all those from it."""

    def blank(self) -> "SimpleGraph":
        return self._replace(
            labels=np.zeros_like(self.labels), relations=np.ones_like(self.relations)
        )

    def completed(self) -> "SimpleGraph":
        """With every other pair of a graph's nodes linked too, by the relation 0."""
        sizes = np.diff(self.node_offsets)
        starts = offsets_of(np.repeat(sizes - 1, sizes))
        firsts = np.repeat(self.node_offsets[:-1], sizes)
        nodes = np.arange(len(firsts))
        owners = np.repeat(nodes, np.diff(starts))
        neighbours = np.arange(starts[-1]) - starts[owners] + firsts[owners]
        neighbours += neighbours >= owners
        relations = np.zeros(starts[-1], np.uint64)
        owners = np.repeat(nodes, np.diff(self.starts))
        places = self.neighbours - firsts[owners] - (self.neighbours > owners)
        relations[starts[owners] + places] = self.relations
        return SimpleGraph(self.node_offsets, self.labels, starts, neighbours, relations)


def simple_graph(batch: GraphBatch) -> SimpleGraph:
    if "direction" not in batch.carried and not _has_loops_or_repeats(
        batch.edge_offsets, batch.edges
    ):
        arrays = batch.node_offsets, batch.node_labels, batch.edge_labels, *batch.outgoing
        return SimpleGraph(batch.node_offsets, *_as_it_is(*arrays))
    merged = _merge(
        *(batch.node_offsets, batch.node_labels, batch.edge_labels),
        *(*batch.outgoing, *batch.incoming),
    )
    checkpoint()
    return SimpleGraph(batch.node_offsets, *merged)


@inlined
def find_link(starts: Ints, neighbours: Ints, node: int, other: int) -> int:
    """The position of `other` among the neighbours of `node`, or -1."""
    position, span = starts[node], starts[node + 1] - starts[node]
    while span > 1:
        half = span >> 1
        position += half * (neighbours[np.uint64(position + half)] <= other)
        span -= half
    found = -1
    if span:
        found = position if neighbours[np.uint64(position)] == other else -1
    return found


@compiled
def _has_loops_or_repeats(edge_offsets: Ints, edges: Nodes) -> bool:
    found = False
    for graph in range(len(edge_offsets) - 1):
        before = -1
        for edge in range(np.uint64(edge_offsets[graph]), np.uint64(edge_offsets[graph + 1])):
            ends = np.int64(edges[edge, 0]) << 32 | edges[edge, 1]
            found |= (edges[edge, 0] == edges[edge, 1]) | (ends == before)
            before = ends
    return found


@compiled
def _as_it_is(
    node_offsets: Ints,
    node_labels: Hashes,
    edge_labels: Hashes,
    starts: Ints,
    successors: Nodes,
    edges: Ints,
) -> tuple[Hashes, Ints, Ints, Hashes]:
    """What `_merge` gives for graphs that are simple already, in a third of the time."""
    labels, both_ways = np.empty_like(node_labels), np.empty_like(edge_labels)
    for node in range(len(labels)):
        labels[node] = mix(node_labels[node])
    for edge in range(len(edge_labels)):
        both_ways[edge] = combine(mix(edge_labels[edge]), mix(edge_labels[edge]))
    neighbours, relations = np.empty(len(edges), np.int64), np.empty(len(edges), np.uint64)
    for graph in range(len(node_offsets) - 1):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        for link in range(np.uint64(starts[first]), np.uint64(starts[last])):
            neighbours[link] = first + successors[link]
            relations[link] = both_ways[np.uint64(edges[link])]
    return labels, starts, neighbours, relations


@compiled
def _merge(
    node_offsets: Ints,
    node_labels: Hashes,
    edge_labels: Hashes,
    out_starts: Ints,
    successors: Nodes,
    out_edges: Ints,
    in_starts: Ints,
    predecessors: Nodes,
    in_edges: Ints,
) -> tuple[Hashes, Ints, Ints, Hashes]:
    labels, starts = np.empty(len(node_labels), np.uint64), np.zeros(len(out_starts), np.int64)
    neighbours = np.empty(2 * len(edge_labels), np.int64)
    relations = np.empty(2 * len(edge_labels), np.uint64)
    filled = 0
    for graph in range(len(node_offsets) - 1):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        for node in range(first, last):
            labels[node] = mix(node_labels[node])
            leaving, leaving_end = out_starts[node], out_starts[node + 1]
            entering, entering_end = in_starts[node], in_starts[node + 1]
            while leaving < leaving_end or entering < entering_end:
                other = successors[leaving] if leaving < leaving_end else last
                if entering < entering_end:
                    other = min(other, predecessors[entering])
                forwards, backwards = np.uint64(0), np.uint64(0)
                while leaving < leaving_end and successors[leaving] == other:
                    forwards += mix(edge_labels[out_edges[leaving]])
                    leaving += 1
                while entering < entering_end and predecessors[entering] == other:
                    backwards += mix(edge_labels[in_edges[entering]])
                    entering += 1
                if first + other == node:
                    labels[node] = combine(labels[node], forwards)
                else:
                    neighbours[filled] = first + other
                    relations[filled] = combine(forwards, backwards)
                    filled += 1
            starts[node + 1] = filled
    return labels, starts, neighbours[:filled], relations[:filled]


@compiled
def component_sizes(starts: Ints, neighbours: Ints) -> Ints:
    """For each node, the number of nodes in its connected component."""
    sizes, order = np.zeros(len(starts) - 1, np.int64), np.empty(len(starts), np.int64)
    for source in range(len(sizes)):
        if sizes[source]:
            continue
        order[0], sizes[source], done, reached = source, 1, 0, 1
        while done < reached:
            for link in range(starts[order[done]], starts[order[done] + 1]):
                order[reached] = neighbours[link]
                reached += sizes[neighbours[link]] == 0
                sizes[neighbours[link]] = 1
            done += 1
        for rank in range(reached):
            sizes[order[rank]] = reached
    return sizes
