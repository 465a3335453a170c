"""The hash graph kernel over Weisfeiler-Lehman counts."""

from typing import Literal

import numpy as np

from graphkin_kernels.algorithms.refinement import refine, refinement_steps
from graphkin_kernels.arrays import Hashes
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.attributes.hash_graph import HashGraphMethod
from graphkin_kernels.methods.base import Cost, NodeColours
from graphkin_kernels.methods.parameters import Iterations
from graphkin_kernels.methods.wl.subtree import WL_HANDLING
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import checkpoint

# Odd, and on one side only, so that a sum of two colours hashes the ordered pair.
_LABEL_SIDE = np.uint64(0xE7037ED1A0B428DB)


class HashGraphWL(HashGraphMethod):
    """The mean of wl kernels on randomly binned node attributes. Linear in the number of edges.

    Labels and bins are refined apart, and each round counts the pairs of their colours.
    """

    name: Literal["hgk_wl"] = "hgk_wl"
    iterations: Iterations = 3

    reads = ("node_labels", "edge_labels", "node_attributes", "direction")
    handling = WL_HANDLING
    cheaper = "use fewer hashes or iterations, or send fewer graphs"

    def _count_cost(self, batch: GraphBatch) -> Cost:
        keys = (self.iterations + 1.0) * batch.node_counts
        steps = refinement_steps(batch, self.iterations) + 10 * keys
        return Cost(steps, 24 * keys, 40 * keys.max(initial=0))

    def node_colours(self, batch: GraphBatch) -> NodeColours:
        keys = self._keys(batch, self.labellings(batch, self._repeats))
        plain_maps = 0 if self.attribute_width else 1
        return NodeColours(keys, range(self.iterations + 1), self._repeats**-0.5, plain_maps)

    def _count(self, batch: GraphBatch, labellings: Hashes) -> SparseMaps:
        keys = self._keys(batch, labellings)
        return SparseMaps.tally(batch.node_offsets * keys.shape[1] * keys.shape[2], keys)

    def _keys(self, batch: GraphBatch, labellings: Hashes) -> Hashes:
        by_label = refine(batch, self.iterations)
        keys = np.empty((len(by_label), len(labellings), self.iterations + 1), np.uint64)
        for row, labels in enumerate(labellings):
            checkpoint()
            _pair_colours(by_label, refine(batch, self.iterations, labels), row, keys)
        return keys


@compiled
def _pair_colours(by_label: Hashes, by_bin: Hashes, row: int, keys: Hashes) -> None:
    for node in range(len(keys)):
        for depth in range(keys.shape[2]):
            keys[node, row, depth] = by_label[node, depth] * _LABEL_SIDE + by_bin[node, depth]
