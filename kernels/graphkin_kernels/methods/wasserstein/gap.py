"""Global average pooling, the baseline of Kolouri et al. 2021."""

from typing import Literal

from graphkin_kernels.algorithms.diffusion import run_means
from graphkin_kernels.arrays import Floats
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.parameters import State
from graphkin_kernels.methods.wasserstein.node_points import NodePoints
from graphkin_kernels.representations import DenseVectors


class GAP(NodePoints):
    """The mean of the nodes' diffused labels and attributes: one short vector per graph.

    Linear in the number of edges. It is `wegl` with a single reference point.
    """

    name: Literal["gap"] = "gap"

    cheaper = "use fewer iterations or components, or send fewer graphs"

    def _fit_summary(self, batch: GraphBatch, sample: Floats) -> State:
        return {}

    def _represent(self, batch: GraphBatch) -> DenseVectors:
        points = self.points(batch)
        return DenseVectors(run_means(points.values, points.offsets))
