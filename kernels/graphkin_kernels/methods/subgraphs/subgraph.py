"""The subgraph kernel: the graphlet kernel for labelled graphs (Kriege and Mutzel 2012)."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import AliasChoices, Field

from graphkin_kernels.algorithms.connected_subsets import MOST_NODES, listing_steps
from graphkin_kernels.algorithms.simple_graph import simple_graph
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import Data
from graphkin_kernels.methods.base import Cost, Handling
from graphkin_kernels.methods.explicit_implicit import ExplicitImplicitKernel
from graphkin_kernels.methods.subgraphs.matchings import Matchings
from graphkin_kernels.methods.subgraphs.subgraph_classes import MOST_REMEMBERED, count_classes
from graphkin_kernels.numeric.counter import BYTES_PER_FEATURE, SCRATCH_PER_FEATURE
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import metered

_SHAPES = np.array([1, 1, 2, 6, 21])
_BYTES_PER_COMPLETED_LINK = 60.0


class SubgraphMethod(ExplicitImplicitKernel):
    size: int = Field(
        3, ge=1, le=MOST_NODES, strict=True, description="The most nodes in a subgraph"
    )
    connected: bool = Field(True, description="Count only the connected subgraphs")
    decay: float = Field(
        1.0,
        ge=1e-6,
        le=1e3,
        validation_alias=AliasChoices("decay", "lambda"),
        description="A shared subgraph scores this to the power of its number of nodes",
    )

    reads: ClassVar[tuple[Data, ...]] = ("node_labels", "edge_labels", "direction")
    handling = Handling(
        direction="matched edges agree in it; either way connects",
        loops="matched nodes have the same loops",
        parallel_edges="matched pairs of nodes have the same edges, in number too",
    )
    cheaper = "use a smaller size, leave node_attributes out of `use`, or use wl"
    once_per_pair: ClassVar[bool]

    @property
    def _pairwise(self) -> Matchings:
        return Matchings(self.size, self.connected, self.decay, self.once_per_pair)

    def _explicit_cost(self, batch: GraphBatch) -> Cost:
        simple, sizes = simple_graph(batch), np.arange(1, self.size + 1)
        sets = self._pairwise.sets(simple)
        labels = SparseMaps.tally(simple.node_offsets, simple.labels).sizes
        relations = SparseMaps.tally(simple.starts[simple.node_offsets], simple.relations).sizes
        relations += not self.connected
        possible = labels[:, None] ** (1.0 * sizes) * relations[:, None] ** (sizes - 1.0)
        possible *= _SHAPES[: self.size]
        features = np.minimum(sets, possible)
        # A set is classified unless one like it is remembered, which takes few kinds of set.
        classified = np.maximum(features, sets * (1 - MOST_REMEMBERED / np.maximum(possible, 1)))
        scratch = SCRATCH_PER_FEATURE * features.sum(axis=1).max(initial=0)
        if not self.connected and self.size > 1:
            scratch += _BYTES_PER_COMPLETED_LINK * float(batch.node_counts.max(initial=0)) ** 2
        steps = listing_steps(sets) + classified @ (60 + 9.0 * sizes**2) + 60 * batch.edge_counts
        return Cost(steps, BYTES_PER_FEATURE * features.sum(axis=1), scratch)

    def _explicit_maps(self, batch: GraphBatch) -> SparseMaps:
        weights = self.decay ** (np.arange(1, self.size + 1) / 2)
        symmetry_power = 0.0 if self.once_per_pair else 0.5
        return SparseMaps.tally(
            *metered(count_classes, self._pairwise.simple(batch), weights, symmetry_power)
        )


class Subgraph(SubgraphMethod):
    """Counts of the labelled subgraphs that sets of up to `size` nodes induce.

    The path a-b-a and the triangle a, b, a score 9.
    """

    name: Literal["subgraph"] = "subgraph"

    cheaper = "use a smaller size, or use wl"
    once_per_pair = True
