"""The Weisfeiler-Lehman subtree kernel (Shervashidze et al. 2011)."""

from typing import Literal, Self

from pydantic import Field, model_validator

from graphkin_kernels.algorithms.refinement import refine, refinement_steps
from graphkin_kernels.errors import InvalidParameter
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.base import Cost, CountMethod, Handling, NodeColours
from graphkin_kernels.methods.parameters import Iterations
from graphkin_kernels.representations import SparseMaps

WL_HANDLING = Handling(
    direction="predecessors and successors are kept apart",
    loops="a node is its own neighbour, once",
    parallel_edges="each counts",
)


class BlockedMethod(CountMethod):
    """A count map made of one block of features per depth, from 0 to `iterations`."""

    iterations: Iterations = 3
    block: Iterations | None = Field(None, description="Keep only the features of this depth")

    @model_validator(mode="after")
    def _check_block(self) -> Self:
        if self.block is not None and self.block > self.iterations:
            raise InvalidParameter("block", "no such depth", f"use 0 to {self.iterations}")
        return self

    def blocks(self) -> list[Self]:
        if self.block is not None:
            return [self]
        return [self.changed(block=depth) for depth in range(self.iterations + 1)]


class ColourCounts(BlockedMethod):
    reads = ("node_labels", "edge_labels", "direction")
    handling = WL_HANDLING
    cheaper = "use fewer iterations, or send fewer graphs"

    def _cost(self, batch: GraphBatch) -> Cost:
        steps = refinement_steps(batch, self.iterations)
        return Cost(steps, memory=24.0 * (self.iterations + 1) * len(batch.node_labels))

    def node_colours(self, batch: GraphBatch) -> NodeColours:
        depths = range(self.iterations + 1) if self.block is None else [self.block]
        return NodeColours(refine(batch, self.iterations)[:, None], depths)

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        if self.block is not None:
            return SparseMaps.tally(batch.node_offsets, refine(batch, self.block)[:, -1].copy())
        colours = refine(batch, self.iterations)
        return SparseMaps.tally(batch.node_offsets * colours.shape[1], colours)


class WL(ColourCounts):
    """Counts of the labelled neighbourhoods of depth 0 to `iterations` around each node.

    Linear in the number of edges. The path a-b-a and the triangle a, b, a score 6 at depth 1.
    """

    name: Literal["wl"] = "wl"
