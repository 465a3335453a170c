"""The vertex histogram kernel."""

from typing import Literal

from graphkin_kernels.algorithms.refinement import refine, refinement_steps
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.base import Cost, CountMethod, Handling, NodeColours
from graphkin_kernels.representations import SparseMaps


class VertexHistogram(CountMethod):
    """Counts of node labels, blind to the edges: the baseline that structure has to beat.

    Labels C, C, O against C, O, O give 2*1 + 1*2 = 4.
    """

    name: Literal["vertex_histogram"] = "vertex_histogram"

    reads = ("node_labels",)
    handling = Handling(direction="ignored", loops="ignored", parallel_edges="ignored")

    def _cost(self, batch: GraphBatch) -> Cost:
        return Cost(refinement_steps(batch, 0))

    def node_colours(self, batch: GraphBatch) -> NodeColours:
        return NodeColours(refine(batch, 0)[:, None], [0])

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        return SparseMaps.tally(batch.node_offsets, refine(batch, 0))
