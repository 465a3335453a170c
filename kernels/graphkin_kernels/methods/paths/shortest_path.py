"""The shortest-path kernel (Borgwardt and Kriegel 2005)."""

from typing import Literal

from graphkin_kernels.algorithms.refinement import refine
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.base import Cost
from graphkin_kernels.methods.explicit_implicit import AttributedForms, Mode
from graphkin_kernels.methods.paths.path_pairs import PathMethod
from graphkin_kernels.methods.paths.path_sums import PathSums
from graphkin_kernels.representations import SparseMaps


class ShortestPath(AttributedForms, PathMethod):
    """Counts of ordered pairs of nodes by their labels and the distance between them.

    The implicit form weighs each match by how alike the attributes at its ends are. The path
    a-b-a and the triangle a, b, a score 8.
    """

    name: Literal["shortest_path"] = "shortest_path"
    mode: Mode = "explicit"

    reads = ("node_labels", "node_attributes", "edge_weights", "direction")
    cheaper = 'set a small max_distance in mode "explicit", or use hgk_sp for attributes, or wl'

    def _explicit_cost(self, batch: GraphBatch) -> Cost:
        return self._pair_cost(batch, refine(batch, 0))

    def _explicit_maps(self, batch: GraphBatch) -> SparseMaps:
        return self._count_pairs(batch, refine(batch, 0))

    @property
    def _pairwise(self) -> PathSums:
        return PathSums(self._arc_lengths, self._unit, self._limit)
