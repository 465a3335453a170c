"""What the walk kernels share in their implicit form."""

from typing import ClassVar

from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import Data
from graphkin_kernels.methods.base import Cost, Handling
from graphkin_kernels.methods.scaling import VertexKernelMethod
from graphkin_kernels.representations import Representation


class ProductMethod(VertexKernelMethod):
    """A method that sums over pairs of walks with equal labels and, if any, near attributes."""

    reads: ClassVar[tuple[Data, ...]] = (
        "node_labels",
        "edge_labels",
        "node_attributes",
        "direction",
    )
    handling = Handling(
        direction="walks follow it",
        loops="one step from a node to itself",
        parallel_edges="each gives other walks",
    )

    @property
    def representation(self) -> type[Representation]:
        return GraphBatch

    def _cost(self, batch: GraphBatch) -> Cost:
        return Cost((1.0 + 3 * self.attribute_width) * batch.node_counts)

    def _represent(self, batch: GraphBatch) -> Representation:
        return self.with_scaled_attributes(batch)
