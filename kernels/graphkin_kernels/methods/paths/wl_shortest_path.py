"""The Weisfeiler-Lehman shortest-path kernel (Shervashidze et al. 2011)."""

from typing import Literal

from graphkin_kernels.algorithms.refinement import refine
from graphkin_kernels.arrays import Hashes
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.base import Cost, Handling
from graphkin_kernels.methods.parameters import Iterations
from graphkin_kernels.methods.paths.path_pairs import PathMethod
from graphkin_kernels.methods.wl.subtree import BlockedMethod
from graphkin_kernels.representations import SparseMaps


class WLShortestPath(PathMethod, BlockedMethod):
    """The shortest-path counts under the WL colours of each round from 0 to `iterations`.

    Deep colours are nearly all different, so a graph has up to n² features per round.
    """

    name: Literal["wl_shortest_path"] = "wl_shortest_path"
    iterations: Iterations = 2

    reads = ("node_labels", "edge_labels", "edge_weights", "direction")
    handling = Handling(
        direction="paths follow it; colours keep predecessors and successors apart",
        loops="change the colours, as in wl, and no distance",
        parallel_edges="each counts in the colours; paths take the shortest",
        negative_weights=PathMethod.handling.negative_weights,
    )
    cheaper = "use fewer iterations, set a small max_distance, or use wl"

    def _colours(self, batch: GraphBatch) -> Hashes:
        if self.block is None:
            return refine(batch, self.iterations)
        return refine(batch, self.block)[:, -1:]

    def _cost(self, batch: GraphBatch) -> Cost:
        return self._pair_cost(batch, self._colours(batch))

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        return self._count_pairs(batch, self._colours(batch))
