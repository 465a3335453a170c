"""The edge and vertex-edge histogram kernels (Sugiyama and Borgwardt 2015)."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.arrays import Flags, Hashes, Ints, Nodes
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import Data
from graphkin_kernels.hashing import combine
from graphkin_kernels.methods.base import Cost, CountMethod, Handling
from graphkin_kernels.representations import SparseMaps


class EdgeHistogram(CountMethod):
    """Counts of edge labels, each undirected edge once; on request with the labels of its ends."""

    name: Literal["edge_histogram"] = "edge_histogram"
    endpoints: bool = Field(False, description="Tell edges apart by the labels of their ends too")

    reads = ("node_labels", "edge_labels", "direction")
    handling = Handling(
        direction="opposite edges are two, and their ends are ordered",
        loops="counted once",
        parallel_edges="each counts",
    )

    def _readable(self) -> Sequence[Data]:
        return self.reads if self.endpoints else ("edge_labels", "direction")

    def _cost(self, batch: GraphBatch) -> Cost:
        return Cost(12.0 * batch.edge_counts)

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        keys = _edge_keys(
            *(batch.node_offsets, batch.edge_offsets, batch.edges, batch.directed),
            *(batch.node_labels, batch.edge_labels),
        )
        return SparseMaps.tally(batch.edge_offsets, keys)


@compiled
def _edge_keys(
    node_offsets: Ints,
    edge_offsets: Ints,
    edges: Nodes,
    directed: Flags,
    node_labels: Hashes,
    edge_labels: Hashes,
) -> Hashes:
    keys = np.empty(len(edges), np.uint64)
    for graph in range(len(directed)):
        for edge in range(edge_offsets[graph], edge_offsets[graph + 1]):
            source = node_labels[node_offsets[graph] + edges[edge, 0]]
            target = node_labels[node_offsets[graph] + edges[edge, 1]]
            if source > target and not directed[graph]:
                source, target = target, source
            keys[edge] = combine(combine(source, target), edge_labels[edge])
    return keys
