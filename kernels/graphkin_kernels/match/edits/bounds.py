"""Bounds on the gain of matching a graph with each of many, from counts alone.

No matching has more equally labelled nodes or edges than the multisets of labels share. Nor has
it more edges than half the sum of the smaller degrees, when both lists of degrees are sorted.
"""

import numpy as np

from graphkin_kernels.arrays import Array, Ints
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.match.edits.bundles import edge_kinds
from graphkin_kernels.match.edits.costs import Gains


class Multisets:
    """An inverted index of one multiset of keys for each graph."""

    def __init__(self, keys: Array, sizes: Ints) -> None:
        order = np.argsort(keys, kind="stable")
        keys, owners = keys[order], np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)[order]
        new_key, new_owner = np.ones((2, len(keys)), np.bool_)
        new_key[1:], new_owner[1:] = keys[1:] != keys[:-1], owners[1:] != owners[:-1]
        entries = np.flatnonzero(new_key | new_owner)
        self.size, self.keys, self.owners = len(sizes), keys[new_key], owners[entries]
        self.counts = np.diff(entries, append=len(keys)).astype(np.int32)
        self.starts = np.append(np.flatnonzero(new_key[entries]), len(entries))

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.keys, self.owners, self.counts, self.starts))

    def overlaps(self, single: "Multisets") -> Ints:
        """The size of each multiset's intersection with the only one of `single`."""
        starts = self.starts[np.searchsorted(self.keys, single.keys, "left")]
        stops = self.starts[np.searchsorted(self.keys, single.keys, "right")]
        totals = np.zeros(self.size, np.int64)
        _add_minima(starts, stops, single.counts, self.owners, self.counts, totals)
        return totals


@compiled
def _add_minima(
    starts: Ints, stops: Ints, limits: Array, owners: Array, counts: Array, totals: Ints
) -> None:
    for key in range(len(starts)):
        for entry in range(starts[key], stops[key]):
            totals[owners[entry]] += min(counts[entry], limits[key])


def typed_edges(batch: GraphBatch) -> Multisets:
    """Each graph's edges by their kind and their ends' labels, which common edges agree in."""
    labels = batch.node_labels[batch_ends(batch)]
    undirected = ~np.repeat(batch.directed, batch.edge_counts)
    labels[undirected] = np.sort(labels[undirected], axis=1)
    keys = labels[:, 0] * np.uint64(3) + labels[:, 1] + edge_kinds(batch).view(np.uint64)
    return Multisets(keys, batch.edge_counts)


def batch_ends(batch: GraphBatch) -> Ints:
    """The ends of each edge, numbered within the batch."""
    return np.asarray(batch.edges + np.repeat(batch.node_offsets[:-1], batch.edge_counts)[:, None])


class CountIndex:
    """The labels and degrees of a batch's graphs."""

    def __init__(self, batch: GraphBatch) -> None:
        self._node_counts = batch.node_counts
        self._node_labels = Multisets(batch.node_labels, batch.node_counts)
        self._edge_kinds = Multisets(edge_kinds(batch), batch.edge_counts)
        ends = batch_ends(batch)
        degrees = np.bincount(ends.ravel(), minlength=len(batch.node_labels))
        # A node of degree d holds the keys 0 to d - 1, so overlaps are sums of smaller degrees.
        ranks = np.arange(ends.size) - np.repeat(np.cumsum(degrees) - degrees, degrees)
        self._degrees = Multisets(ranks, 2 * batch.edge_counts)

    @property
    def nbytes(self) -> int:
        return self._node_labels.nbytes + self._edge_kinds.nbytes + self._degrees.nbytes

    def gain_bounds(self, single: "CountIndex", gains: Gains) -> Ints:
        """For each graph, the most that a matching with the only graph of `single` can gain."""
        other_node = max(gains.other_node, 0)
        edges = self._degrees.overlaps(single._degrees) // 2
        same_edges = np.minimum(self._edge_kinds.overlaps(single._edge_kinds), edges)
        return np.asarray(
            other_node * np.minimum(self._node_counts, single._node_counts)
            + (gains.same_node - other_node) * self._node_labels.overlaps(single._node_labels)
            + gains.other_edge * edges
            + (gains.same_edge - gains.other_edge) * same_edges
        )
