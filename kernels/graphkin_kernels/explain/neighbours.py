"""The two graphs as one list of neighbours, which is all that aligning them reads of the edges."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Flags, Hashes, Ints
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.hashing import combine


class Neighbours(NamedTuple):
    """In CSR form and rising order, whatever an edge's direction. Nodes are the batch's."""

    starts: Ints
    nodes: Ints
    kinds: Hashes
    """A hash of the labels and directions of all the edges between the two nodes."""
    split: int
    """The first node of the second graph."""


def neighbours_of(batch: GraphBatch) -> Neighbours:
    count, split = len(batch.node_labels), int(batch.node_counts[0])
    sources, targets = (batch.edges + np.repeat([0, split], batch.edge_counts)[:, None]).T
    kinds = _kinds(batch.edge_labels, np.repeat(batch.directed, batch.edge_counts))
    cells = np.append(sources * count + targets, targets * count + sources)
    cells, places = np.unique(cells, return_inverse=True)
    merged = np.zeros(len(cells), np.uint64)
    np.add.at(merged, places, kinds)
    starts = np.searchsorted(cells, np.arange(count + 1) * count)
    return Neighbours(starts, cells % count, merged, split)


@compiled
def _kinds(labels: Hashes, directed: Flags) -> Hashes:
    """Each edge as its source sees it, then as its target does. Undirected, it goes both ways."""
    kinds = np.empty(2 * len(labels), np.uint64)
    for edge in range(len(labels)):
        forwards, backwards = (
            combine(labels[edge], np.uint64(0)),
            combine(labels[edge], np.uint64(1)),
        )
        kinds[edge] = forwards if directed[edge] else forwards + backwards
        kinds[len(labels) + edge] = backwards if directed[edge] else forwards + backwards
    return kinds
