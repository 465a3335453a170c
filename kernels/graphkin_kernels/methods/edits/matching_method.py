"""What `edit_distance` and `common_subgraph` have in common."""

from typing import Annotated, Literal

from pydantic import Field

from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.match.edits.comparators import CHEAPER
from graphkin_kernels.methods.base import Cost, Handling, Method
from graphkin_kernels.methods.edits.elements import with_elements
from graphkin_kernels.representations import Representation

Atoms = Annotated[
    Literal["element", "label"],
    Field(description="What two atoms of molecules must share to be equal"),
]


class MatchingMethod(Method):
    effort: float = Field(
        1.0, gt=0, le=1e6, description="Multiplies the steps allowed for a pair, about 0.2 s at 1"
    )
    atoms: Atoms = "label"

    reads = ("node_labels", "edge_labels", "direction")
    handling = Handling(
        direction="edges match only the same way round",
        loops="match only loops",
        parallel_edges="each counts",
    )
    cheaper = CHEAPER

    @property
    def representation(self) -> type[Representation]:
        return GraphBatch

    @property
    def positive_semidefinite(self) -> bool:
        return False

    def _cost(self, batch: GraphBatch) -> Cost:
        return Cost(steps=(60.0 if self.atoms == "element" else 1.0) * batch.node_counts)

    def _represent(self, batch: GraphBatch) -> GraphBatch:
        return self.with_matched_labels(batch)

    def with_matched_labels(self, batch: GraphBatch) -> GraphBatch:
        batch = batch.restricted(self.use)
        return with_elements(batch) if self.atoms == "element" and batch.label_parts else batch
