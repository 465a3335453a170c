"""Weisfeiler-Lehman colour refinement, which many methods build on."""

import numpy as np

from graphkin_kernels.arrays import Flags, Floats, Hashes, Ints, Nodes
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.hashing import mix
from graphkin_kernels.runtime.budget import UNMETERED, Meter, metered, spend

# Messages against an edge's direction are multiplied by this, which keeps the two multisets apart
# within one sum. It is twice an odd number, so 1 plus it is odd and loses no bits.
_BACKWARDS = np.uint64(0xD6E8FEB86659FD92)
_BOTH_WAYS = np.uint64(0xD6E8FEB86659FD93)
_OWN = np.uint64(0xA0761D6478BD642F)
_NO_EDGE_LABELS = np.zeros(0, np.uint64)
_FEW_ITEMS = 1000


def refine(
    batch: GraphBatch,
    iterations: int,
    node_labels: Hashes | None = None,
    edge_labels: Hashes | None = None,
) -> Hashes:
    """The colour of each node (a row) in rounds 0 to `iterations` (the columns).

    Colours are well-mixed hashes, fit to be keys, and no two rounds share one. An undirected edge
    counts as an edge each way. Labels that are given replace the batch's own.
    """
    if edge_labels is None:
        edge_labels = batch.edge_labels if "edge_labels" in batch.carried else _NO_EDGE_LABELS
    arguments = (
        batch.node_offsets,
        batch.edge_offsets,
        batch.edges,
        batch.directed,
        batch.node_labels if node_labels is None else node_labels,
        edge_labels,
        iterations,
    )
    if len(batch.node_labels) + len(batch.edges) < _FEW_ITEMS:
        return _refine(UNMETERED, *arguments)
    return metered(_refine, *arguments)


def refinement_steps(batch: GraphBatch, iterations: int) -> Floats:
    """Each graph's cost of refining and then counting the colours."""
    return (12.0 * batch.node_counts + 2.0 * batch.edge_counts) * (iterations + 1)


@compiled
def _refine(
    meter: Meter,
    node_offsets: Ints,
    edge_offsets: Ints,
    edges: Nodes,
    directed: Flags,
    node_labels: Hashes,
    edge_labels: Hashes,
    iterations: int,
) -> Hashes:
    colours = np.empty((len(node_labels), iterations + 1), np.uint64)
    all_current = np.empty(len(node_labels), np.uint64)
    all_received = np.zeros(len(node_labels), np.uint64)
    for graph in range(len(directed)):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        current, received = all_current[first:last], all_received[first:last]
        for node in range(last - first):
            current[node] = colours[first + node, 0] = mix(node_labels[first + node])
        forwards = np.uint64(1) if directed[graph] else _BOTH_WAYS
        backwards = _BACKWARDS if directed[graph] else _BOTH_WAYS
        steps = 2 * (last - first) + edge_offsets[graph + 1] - edge_offsets[graph]
        for iteration in range(1, iterations + 1):
            if spend(meter, steps):
                return colours
            # A wrapping sum of hashes ignores order, so no multiset is ever sorted.
            for edge in range(edge_offsets[graph], edge_offsets[graph + 1]):
                source, target = np.uint32(edges[edge, 0]), np.uint32(edges[edge, 1])
                from_source, from_target = current[source], current[target]
                if len(edge_labels) and edge_labels[edge]:
                    from_source = mix(from_source * _OWN ^ edge_labels[edge])
                    from_target = mix(from_target * _OWN ^ edge_labels[edge])
                received[source] += from_target * forwards
                if directed[graph] or source != target:
                    received[target] += from_source * backwards
            for node in range(last - first):
                colour = mix(current[node] * _OWN + received[node])
                current[node] = colours[first + node, iteration] = colour
                received[node] = 0
    return colours
