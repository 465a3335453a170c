"""The sliced Wasserstein Weisfeiler-Lehman kernel (Carpintero Perez et al. 2024)."""

from typing import Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compare.transport import check_magnitude
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.base import Cost, EuclideanMethod, Handling
from graphkin_kernels.methods.parameters import Positive, Seed, State, expect
from graphkin_kernels.methods.wasserstein.wwl import CONTINUOUS_DATA, ContinuousWL
from graphkin_kernels.numeric.points import as_columns
from graphkin_kernels.representations import DenseVectors
from graphkin_kernels.runtime.budget import Meter, checkpoint, metered, spend

_SHORTEST_SORT, _SORTED_AT_ONCE = 32, 1_000_000


class SlicedWWL(ContinuousWL, EuclideanMethod):
    """Quantiles of the nodes' averaged attributes along random directions, as one vector.

    The distance between two vectors estimates the sliced 2-Wasserstein distance. A graph costs
    one sort per direction, so this suits graphs too large for continuous `wwl`.
    """

    name: Literal["sliced_wwl"] = "sliced_wwl"
    projections: int = Field(20, ge=1, le=10_000, strict=True, description="Random directions")
    quantiles: int = Field(20, ge=2, le=10_000, strict=True, description="Kept per direction")
    gamma: Positive = Field(1.0, description="Similarity is exp(-gamma * distance²)")
    seed: Seed = 0

    reads = CONTINUOUS_DATA
    handling = Handling(
        direction="a node takes from its successors",
        loops="a node is its own neighbour, once",
        parallel_edges="each counts",
        negative_weights="keep their sign",
    )
    cheaper = "use fewer projections, quantiles or iterations"

    def _fit(self, batch: GraphBatch) -> State:
        state = super()._fit(batch)
        shape = self.projections, self._holding(state).point_width
        self.require(20.0 * shape[0] * shape[1], 16.0 * shape[0] * shape[1])
        normals = np.random.default_rng(self.seed).normal(size=shape)
        return {**state, "directions": normals / np.linalg.norm(normals, axis=1, keepdims=True)}

    def _check_state(self, state: State) -> None:
        super()._check_state(state)
        expect(state, "directions", np.float64, self.projections, self._holding(state).point_width)

    def _cost(self, batch: GraphBatch) -> Cost:
        nodes, size = batch.node_counts, self.projections * self.quantiles
        sorting = self.projections * nodes * (np.log2(nodes + 1) + 0.2 * self.point_width)
        return Cost(
            self._averaging_steps(batch) + sorting + 3 * size + 5000,
            memory=8.0 * size * len(batch),
            scratch=16.0 * (self.point_width + self.projections) * nodes.max(initial=0),
        )

    def _represent(self, batch: GraphBatch) -> DenseVectors:
        points = self._points(batch)
        check_magnitude(points.values)
        size = self.projections * self.quantiles
        directions = self.state["directions"] / np.sqrt(size)
        vectors = np.empty((len(batch), self.projections, self.quantiles))
        # NumPy's sort is far faster than a compiled one. Graphs of about one size share a call.
        classes = np.ceil(2 * np.log2(np.maximum(points.sizes, _SHORTEST_SORT)))
        for size_class in np.unique(classes):
            graphs = np.flatnonzero(classes == size_class)
            positions = np.empty((len(graphs), self.projections, points.sizes[graphs].max()))
            metered(_project, points.offsets, points.values, graphs, directions, positions)
            _sort_rows(positions.reshape(-1, positions.shape[2]))
            _pick_quantiles(points.offsets, graphs, positions, vectors)
        return DenseVectors(vectors.reshape(len(batch), size))


def _sort_rows(rows: Floats) -> None:
    strip = 1 + _SORTED_AT_ONCE // rows.shape[1]
    for top in range(0, len(rows), strip):
        checkpoint()
        rows[top : top + strip].sort()


@compiled
def _project(
    meter: Meter, offsets: Ints, values: Floats, graphs: Ints, directions: Floats, out: Floats
) -> None:
    """For each graph, a row per direction and a column per node; spare columns are infinite."""
    for place, graph in enumerate(graphs):
        nodes = offsets[graph + 1] - offsets[graph]
        columns = as_columns(values[offsets[graph] : offsets[graph + 1]])
        for direction in range(len(directions)):
            for node in range(out.shape[2]):
                out[place, direction, node] = 0.0 if node < nodes else np.inf
            for axis in range(len(columns)):
                factor = directions[direction, axis]
                for node in range(nodes):
                    out[place, direction, node] += factor * columns[axis, node]
            if spend(meter, nodes + columns.size // 8):
                return


@compiled
def _pick_quantiles(offsets: Ints, graphs: Ints, rising: Floats, vectors: Floats) -> None:
    quantiles = vectors.shape[2]
    for place, graph in enumerate(graphs):
        for quantile in range(quantiles):
            rank = quantile * (offsets[graph + 1] - offsets[graph] - 1) // (quantiles - 1)
            for direction in range(vectors.shape[1]):
                vectors[graph, direction, quantile] = rising[place, direction, rank]
