"""What the methods that spread labels along edges start from."""

import numpy as np

from graphkin_kernels.arrays import Hashes, sizes_of
from graphkin_kernels.graphs.batch import GraphBatch

_EXACT_DEGREES = 16
_DEGREE_FACTOR = np.uint64(0x8EBC6AF09C88C6E3)


def labels_or_degrees(batch: GraphBatch) -> Hashes:
    """In a graph without node labels, out-degrees: exact to 16, and then four to each doubling.

    One label spread over a graph would stay the same everywhere, and say nothing of its shape.
    """
    labelled = batch.carrying("node_labels")
    if labelled.all():
        return batch.node_labels
    degrees = sizes_of(batch.outgoing.starts)
    coarse = np.frexp(degrees**4.0)[1] - 1
    classes = np.where(degrees > _EXACT_DEGREES, coarse, degrees).astype(np.uint64) + np.uint64(1)
    unlabelled = np.repeat(~labelled, batch.node_counts)
    return np.where(unlabelled, classes * _DEGREE_FACTOR, batch.node_labels)
