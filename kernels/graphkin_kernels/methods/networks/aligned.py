"""Graphs on the same nodes, compared pair of nodes by pair of nodes."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.algorithms.matrices import factorised, stack_bytes, stacked_matrices
from graphkin_kernels.arrays import Floats, Hashes, offsets_of, take_runs
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.compare.metrics import Metric
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.compare.sparse_distances import InverseEuclidean, RelativeEuclidean
from graphkin_kernels.errors import InvalidGraph
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import Data
from graphkin_kernels.methods.base import Cost, Handling, Method
from graphkin_kernels.numeric.keys import combine_arrays
from graphkin_kernels.representations import Representation, SparseMaps


class Aligned(Method):
    """For graphs on the same nodes, matched by `node_ids` or else by position."""

    name: Literal["aligned"] = "aligned"
    measure: Literal["jaccard", "frobenius", "deltacon"] = Field(
        "jaccard", description="Weighted Jaccard, the Frobenius norm, or DeltaCon's affinities"
    )

    reads = ("edge_labels", "edge_weights", "direction")
    reads_node_ids = True
    handling = Handling(
        direction="an undirected edge is an edge each way; deltacon ignores it",
        loops="count once",
        parallel_edges="their weights add up",
        negative_weights="read with their sign; deltacon refuses them",
    )
    cheaper = 'set `measure` to "jaccard", or send fewer graphs'

    @property
    def representation(self) -> type[Representation]:
        return SparseMaps

    @property
    def metric(self) -> Metric:
        """How embeddings are to be compared, which decides how they are folded."""
        return "tanimoto" if self.measure == "jaccard" else "dot"

    @property
    def comparator(self) -> Comparator[Any]:
        if self.measure == "jaccard":
            return Overlap(self.metric)
        return RelativeEuclidean() if self.measure == "frobenius" else InverseEuclidean()

    def _readable(self) -> Sequence[Data]:
        return ("edge_weights",) if self.measure == "deltacon" else self.reads

    def _cost(self, batch: GraphBatch) -> Cost:
        nodes, edges = batch.node_counts.astype(float), batch.edge_counts
        if self.measure != "deltacon":
            return Cost(300 * nodes + 120 * edges, 64.0 * edges, 200.0 * edges.max(initial=0))
        steps = 5000 + 300 * nodes + 60 * nodes**2 + 0.1 * nodes**3 + 30 * edges
        return Cost(steps, 32 * nodes**2, 8 * stack_bytes(batch.node_counts))

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        ids = batch.node_id_hashes()
        if self.measure == "deltacon":
            return self._affinity_maps(batch, ids)
        starts, neighbours, edges = batch.outgoing
        offsets, weights = starts[batch.node_offsets], batch.edge_weights[edges]
        targets = ids[neighbours + np.repeat(batch.node_offsets[:-1], np.diff(offsets))]
        pairs = combine_arrays(np.repeat(ids, np.diff(starts)), targets)
        kinds = batch.edge_labels[edges]
        if self.measure == "jaccard":  # weights of opposite signs have nothing in common
            kinds, weights = np.where(weights < 0, ~kinds, kinds), abs(weights)
        return SparseMaps.tally(offsets, combine_arrays(pairs, kinds), weights)

    def _affinity_maps(self, batch: GraphBatch, ids: Hashes) -> SparseMaps:
        if (batch.edge_weights < 0).any():
            cure = 'use their absolute values, or set `measure` to "jaccard" or "frobenius"'
            raise InvalidGraph("edge_weights", "deltacon takes no negative weights", cure)
        offsets = offsets_of(batch.node_counts * (batch.node_counts + 1) // 2)
        keys, values = np.empty(offsets[-1], np.uint64), np.empty(offsets[-1])
        with np.errstate(over="ignore"):
            self._check_finite(2 * batch.edge_weights.sum(keepdims=True))
        for group, matrices in stacked_matrices(batch, batch.edge_weights, np.arange(len(batch))):
            names = ids[take_runs(batch.node_offsets, group)[1]].reshape(len(group), -1)
            # Half of a symmetric matrix will do, if each entry's square counts for its mirror too.
            cells, (rows, columns) = take_runs(offsets, group)[1], np.triu_indices(names.shape[1])
            keys[cells] = (names[:, rows] + names[:, columns]).ravel()
            factors = np.where(rows == columns, 1, np.sqrt(2))
            values[cells] = (_root_affinities(matrices)[:, rows, columns] * factors).ravel()
        return SparseMaps.tally(offsets, combine_arrays(keys, 0), values)


def _root_affinities(matrices: Floats) -> Floats:
    """The roots of the entries of (I + e²D - eA)⁻¹ (Koutra, Vogelstein and Faloutsos, SDM 2013).

    Taking 1 off the diagonal changes no distance, and makes a missing node an isolated one.
    """
    degrees, diagonal = matrices.sum(axis=2), np.arange(matrices.shape[1])
    influence = 1 / (1 + degrees.max(axis=1, keepdims=True))
    matrices *= -influence[:, :, None]
    matrices[:, diagonal, diagonal] += 1 + influence * (influence * degrees)
    roots: Floats = np.sqrt(np.maximum(factorised(np.linalg.inv, matrices), 0))
    roots[:, diagonal, diagonal] -= 1
    return roots
