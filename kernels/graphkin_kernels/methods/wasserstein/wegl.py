"""Wasserstein embedding for graph learning (Kolouri et al. 2021)."""

from typing import Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compare.transport import (
    check_magnitude,
    find_plan,
    plan_bytes,
    plan_steps,
    plan_workspace,
)
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.base import Cost
from graphkin_kernels.methods.parameters import State, expect
from graphkin_kernels.methods.wasserstein.node_points import Count, NodePoints
from graphkin_kernels.numeric.kmeans import kmeans, kmeans_steps
from graphkin_kernels.numeric.points import merge_points
from graphkin_kernels.representations import DenseVectors
from graphkin_kernels.runtime.budget import Meter, metered_if_long, spend


class WEGL(NodePoints):
    """How far each of a fixed set of reference points moves to cover a graph's nodes.

    Nodes become points by diffusion, and one exact transport problem per graph gives a dense
    vector. The distance between two vectors approximates the 2-Wasserstein distance.
    """

    name: Literal["wegl"] = "wegl"
    max_references: Count = Field(
        64, description="There are as many as a training graph has points on average, up to this"
    )

    cheaper = "lower max_references or components, or use gap"

    def _fit_summary(self, batch: GraphBatch, sample: Floats) -> State:
        count = min(round(batch.node_counts.mean()) + self.virtual_node, self.max_references)
        self.require(kmeans_steps(len(sample), min(count, len(sample)), sample.shape[1]))
        return {"references": kmeans(sample, count, seed=self.seed)}

    def _check_state(self, state: State) -> None:
        super()._check_state(state)
        count, _ = expect(state, "references", np.float64, None, len(state["offset"]))
        if not count:
            raise ValueError("it has no reference points")
        check_magnitude(state["references"])

    @property
    def explainer(self) -> str:
        return "graphkin_kernels.explain.plans:by_references"

    def _cost(self, batch: GraphBatch) -> Cost:
        steps, memory, scratch = super()._cost(batch)
        count, width = self.state["references"].shape
        points = batch.node_counts + self.virtual_node
        return Cost(
            steps + plan_steps(points, count, width),
            memory * count,
            scratch + plan_bytes(points.max(initial=0), count),
        )

    def _represent(self, batch: GraphBatch) -> DenseVectors:
        points, references = self.points(batch), self.state["references"]
        workspace = plan_workspace(points.sizes.max(initial=0), len(references))
        steps = points.values.size * len(references)
        moves = metered_if_long(
            steps, _displacements, points.offsets, points.values, references, workspace
        )
        return DenseVectors(moves.reshape(len(batch), references.size))


@compiled
def _displacements(
    meter: Meter, offsets: Ints, values: Floats, references: Floats, workspace: Ints
) -> Floats:
    """For each graph, the mean of where each reference point goes, less that point, over √N."""
    count, width = references.shape
    moves = np.zeros((len(offsets) - 1, count, width), np.float64)
    uniform = np.ones(count, np.int64)
    for graph in range(len(moves)):
        points, masses, _ = merge_points(meter, values[offsets[graph] : offsets[graph + 1]])
        squared: bool = np.bool_(True)  # type: ignore[assignment]  # a literal would compile anew
        plan = find_plan(meter, references, uniform, points, masses, squared, workspace)
        if spend(meter, 0):
            break
        for arc in range(len(plan.shares)):
            reference, point = plan.rows[arc], plan.columns[arc]
            share = plan.shares[arc] * np.sqrt(count)
            for axis in range(width):
                move = points[point, axis] - references[reference, axis]
                moves[graph, reference, axis] += share * move
    return moves
