"""The hash graph kernel over shortest-path counts."""

from typing import Literal

import numpy as np

from graphkin_kernels.arrays import Hashes
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.attributes.hash_graph import HashGraphMethod
from graphkin_kernels.methods.base import Cost
from graphkin_kernels.methods.paths.path_pairs import PathMethod
from graphkin_kernels.representations import SparseMaps

_ESTIMATED_FROM = 3  # labellings


class HashGraphShortestPath(HashGraphMethod, PathMethod):
    """The mean of shortest_path kernels on labels joined with randomly binned node attributes."""

    name: Literal["hgk_sp"] = "hgk_sp"

    reads = ("node_labels", "node_attributes", "edge_weights", "direction")
    cheaper = "use fewer hashes, set a small max_distance, or use hgk_wl"

    def _count_cost(self, batch: GraphBatch) -> Cost:
        count = min(self._repeats, _ESTIMATED_FROM)
        cost = self._pair_cost(batch, _with_labels(batch, self.labellings(batch, count)))
        return Cost(cost.steps / count, cost.memory / count, cost.scratch / count)

    def _count(self, batch: GraphBatch, labellings: Hashes) -> SparseMaps:
        return self._count_pairs(batch, _with_labels(batch, labellings))


def _with_labels(batch: GraphBatch, labellings: Hashes) -> Hashes:
    return np.bitwise_xor(labellings, batch.node_labels).T
