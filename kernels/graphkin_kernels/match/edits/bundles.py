"""Graphs as the solvers read them: all the edges between two nodes form one bundle.

Direction and parallel edges are then only a matter of what two bundles gain when matched.
"""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Ints, offsets_of, sum_runs
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.hashing import combine

ORIENTATION_SHIFT = 60
"""An edge's kind is its label's hash under two bits: undirected, outgoing or incoming."""
EMPTY, SEVERAL = -1, -2
"""The kinds of bundles that do not hold exactly one edge."""

_NODE = np.dtype([("label", "i8"), ("neighbourhood", "u8"), ("loops", "i4"), ("stop", "i4")])
_BUNDLE = np.dtype([("kind", "i8"), ("first", "i8"), ("size", "i4"), ("head", "i4")])


class Graph(NamedTuple):
    """One graph, or several end to end, each numbering its own nodes and bundles from 0.

    A node's `loops` is the bundle of its loops, perhaps empty. The bundles after that one, up to
    `stop`, are its arcs: one to each neighbour, the `head`. A bundle's edges have the sorted
    kinds `kinds[first : first + size]`. `neighbourhood` hashes a node's arcs with their heads.
    """

    nodes: Array
    bundles: Array
    kinds: Ints


class Graphs(NamedTuple):
    joined: Graph
    node_offsets: Ints
    bundle_offsets: Ints


class BundledBatch:
    """A batch made ready for the solvers. Make it once to use the batch in many calls."""

    def __init__(self, batch: GraphBatch) -> None:
        self.batch = batch.restricted({"node_labels", "edge_labels", "direction"})
        self.graphs = _bundle(self.batch)
        degrees = self.graphs.joined.nodes["stop"] - self.graphs.joined.nodes["loops"]
        content = (batch.node_labels >> np.uint64(44)).astype(np.int64) * degrees + degrees**3
        self.checksums = sum_runs(content, batch.node_offsets)
        """Independent of node order: decides which of two graphs of one size goes first."""

    def __len__(self) -> int:
        return len(self.batch)

    @property
    def nbytes(self) -> int:
        """Besides the batch's own."""
        return sum(array.nbytes for array in self.graphs.joined)

    def __getitem__(self, position: int) -> Graph:
        return graph_at(self.graphs, position)


def bundled(graphs: GraphBatch | BundledBatch) -> BundledBatch:
    return graphs if isinstance(graphs, BundledBatch) else BundledBatch(graphs)


@compiled
def graph_at(graphs: Graphs, position: int) -> Graph:
    (nodes, bundles, kinds), node_offsets, bundle_offsets = graphs
    return Graph(
        nodes[node_offsets[position] : node_offsets[position + 1]],
        bundles[bundle_offsets[position] : bundle_offsets[position + 1]],
        kinds,
    )


def tails_of(graph: Graph) -> Ints:
    """The node at which each bundle starts."""
    return np.repeat(np.arange(len(graph.nodes)), graph.nodes["stop"] - graph.nodes["loops"])


def edge_kinds(batch: GraphBatch) -> Ints:
    """The kind of each edge, seen from its source."""
    labels = (batch.edge_labels >> np.uint64(64 - ORIENTATION_SHIFT)).astype(np.int64)
    return (
        labels | np.repeat(batch.directed.astype(np.int64), batch.edge_counts) << ORIENTATION_SHIFT
    )


def _bundle(batch: GraphBatch) -> Graphs:
    sources, targets = batch.edges.T
    bases = np.repeat(batch.node_offsets[:-1], batch.edge_counts)
    kinds, is_link = edge_kinds(batch), sources != targets
    tails = np.concatenate((bases + sources, (bases + targets)[is_link]))
    heads = np.concatenate((np.where(is_link, targets, -1), sources[is_link]))
    kinds = np.concatenate((kinds, (kinds + (kinds & 1 << ORIENTATION_SHIFT))[is_link]))
    order = np.lexsort((kinds, tails << 32 | heads + 1))
    nodes = np.zeros(len(batch.node_labels), _NODE)
    nodes["label"] = batch.node_labels.view(np.int64)
    bundles = np.zeros(len(nodes) + len(kinds), _BUNDLE)
    offsets = offsets_of(np.zeros(len(batch)))
    graphs = Graphs(Graph(nodes, bundles, kinds[order]), batch.node_offsets, offsets)
    _fill_bundles(graphs, tails[order], heads[order])
    return graphs


@compiled
def _fill_bundles(graphs: Graphs, tails: Ints, heads: Array) -> None:
    """Edges come sorted by tail and head, and a loop has the head -1."""
    (nodes, bundles, kinds), node_offsets, bundle_offsets = graphs
    edge, count = 0, 0
    for graph in range(len(node_offsets) - 1):
        for node in range(node_offsets[graph], node_offsets[graph + 1]):
            nodes[node].loops = count - bundle_offsets[graph]
            bundle = bundles[count]
            bundle.kind, bundle.first, bundle.head = EMPTY, edge, -1
            while edge < len(tails) and tails[edge] == node:
                if heads[edge] != bundle.head:
                    count += 1
                    bundle = bundles[count]
                    bundle.first, bundle.head = edge, heads[edge]
                bundle.kind = SEVERAL if bundle.size else kinds[edge]
                bundle.size += 1
                nodes[node].neighbourhood += combine(np.int64(heads[edge]), kinds[edge])
                edge += 1
            count += 1
            nodes[node].stop = count - bundle_offsets[graph]
        bundle_offsets[graph + 1] = count
