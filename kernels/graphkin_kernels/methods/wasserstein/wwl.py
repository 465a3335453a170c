"""The Wasserstein Weisfeiler-Lehman kernel (Togninalli et al. 2019)."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.algorithms.diffusion import multiply, neighbour_means
from graphkin_kernels.algorithms.refinement import refine, refinement_steps
from graphkin_kernels.arrays import Floats
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.compare.transport import HistogramTransport, Transport
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import Data
from graphkin_kernels.methods.base import Cost, Handling, NodeColours
from graphkin_kernels.methods.parameters import Iterations, Positive, State, expect
from graphkin_kernels.methods.scaling import ScaledMethod, standardising
from graphkin_kernels.representations import PointSets, Representation, SparseMaps

CATEGORICAL_DATA: tuple[Data, ...] = ("node_labels", "edge_labels", "direction")
CONTINUOUS_DATA: tuple[Data, ...] = ("node_attributes", "edge_weights", "direction")


class ContinuousWL(ScaledMethod):
    """A method on attributes (or else degrees) that are averaged with the neighbours' in rounds."""

    iterations: Iterations = 3

    def _needs_fit(self, batch: GraphBatch) -> bool:
        return True

    def _fit(self, batch: GraphBatch) -> State:
        if "node_attributes" in batch.carried:
            return super()._fit(batch)
        return {"degree_scale": np.concatenate(standardising(_degrees(batch)))}

    def _check_state(self, state: State) -> None:
        if "attribute_shift" not in state:
            expect(state, "degree_scale", np.float64, 2)
        else:
            super()._check_state(state)
            if not state["attribute_shift"].size:
                raise ValueError("it has no attributes")

    @property
    def point_width(self) -> int:
        return max(self.attribute_width, 1) * (self.iterations + 1)

    def _averaging_steps(self, batch: GraphBatch) -> Floats:
        entries = 3.0 * batch.node_counts + 2.0 * batch.edge_counts
        return entries * (10 + 5 * self.iterations + 0.5 * self.point_width)

    def _points(self, batch: GraphBatch) -> PointSets:
        with np.errstate(all="ignore"):
            if self.attribute_width:
                rounds = [self.scaled_attributes(batch)]
            else:
                shift, factor = self.state["degree_scale"]
                # Degrees that never varied in training still count, in their own unit.
                rounds = [(_degrees(batch) - shift) * (factor or 1.0)]
            means = neighbour_means(batch)
            for _ in range(self.iterations):
                rounds.append((rounds[-1] + multiply(means, rounds[-1])) / 2)
        return PointSets(batch.node_offsets, np.hstack(rounds))


class WWL(ContinuousWL):
    """exp(-gamma * D), where D is the least cost of moving one graph's nodes onto the other's.

    Categorical nodes are apart by the share of rounds in which their WL colours differ: the path
    a-b-a and the triangle a, b, a have D = 1/3 at depth 1, in linear time. Continuous nodes are
    apart by the distance of their averaged attributes, which takes the exact solver for each pair.
    """

    name: Literal["wwl"] = "wwl"
    scheme: Literal["auto", "categorical", "continuous"] = Field(
        "auto", description="auto is continuous if fitted on node attributes, else categorical"
    )
    gamma: Positive | None = Field(
        None, description="By default 1 if categorical, else 1 / √(numbers per node)"
    )

    reads = ("node_labels", "edge_labels", "node_attributes", "edge_weights", "direction")
    handling = Handling(
        direction="categorical: as wl; continuous: a node takes from its successors",
        loops="a node is its own neighbour, once",
        parallel_edges="each counts",
        negative_weights="keep their sign",
    )
    cheaper = 'use sliced_wwl, wegl or the scheme "categorical", whose time is about linear'

    @property
    def continuous(self) -> bool:
        return self.scheme == "continuous" or bool(self.state)

    @property
    def representation(self) -> type[Representation]:
        return PointSets if self.continuous else SparseMaps

    @property
    def comparator(self) -> Comparator[Any]:
        if self.continuous:
            return Transport(self.gamma or self.point_width**-0.5)
        return HistogramTransport(self.gamma or 1.0)

    @property
    def positive_semidefinite(self) -> bool:
        return not self.continuous

    def _readable(self) -> Sequence[Data]:
        schemes = {"categorical": CATEGORICAL_DATA, "continuous": CONTINUOUS_DATA}
        return schemes.get(self.scheme, self.reads)

    def read_when_fitted(self) -> Sequence[Data]:
        read = CONTINUOUS_DATA if self.continuous else CATEGORICAL_DATA
        return [kind for kind in super().read_when_fitted() if kind in read]

    def _needs_fit(self, batch: GraphBatch) -> bool:
        return self.scheme == "continuous" or "node_attributes" in batch.carried

    def _cost(self, batch: GraphBatch) -> Cost:
        nodes = len(batch.node_labels)
        if self.continuous:
            return Cost(self._averaging_steps(batch), memory=16.0 * self.point_width * nodes)
        return Cost(refinement_steps(batch, self.iterations), 24.0 * (self.iterations + 1) * nodes)

    @property
    def explainer(self) -> str | None:
        by_plan = "graphkin_kernels.explain.plans:by_transport"
        return by_plan if self.continuous else super().explainer

    def node_colours(self, batch: GraphBatch) -> NodeColours:
        return NodeColours(refine(batch, self.iterations)[:, None], range(self.iterations + 1))

    def _represent(self, batch: GraphBatch) -> PointSets | SparseMaps:
        if self.continuous:
            return self._points(batch)
        rounds = self.iterations + 1
        counts = SparseMaps.tally(batch.node_offsets * rounds, refine(batch, self.iterations))
        totals = np.repeat(batch.node_counts * rounds, counts.sizes)
        return SparseMaps(counts.offsets, counts.ids, counts.values / totals)


def _degrees(batch: GraphBatch) -> Floats:
    return np.diff(batch.outgoing.starts).astype(np.float64)[:, None]
