"""The descriptor matching kernel (Su, Han, Harang and Yan 2016)."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.arrays import Floats, Hashes, Ints, Nodes
from graphkin_kernels.compare.assignment import ancestor_maps, gains_of
from graphkin_kernels.compare.metrics import Metric
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.attributes.label_propagation import labels_or_degrees
from graphkin_kernels.methods.attributes.pyramid import Pyramid, build_pyramid, building_steps
from graphkin_kernels.methods.base import Cost, Handling
from graphkin_kernels.methods.parameters import Iterations, Seed, State, expect
from graphkin_kernels.methods.scaling import ScaledMethod, spanning
from graphkin_kernels.methods.wl.subtree import BlockedMethod
from graphkin_kernels.numeric.random_draws import uniforms
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import Meter, checkpoint, metered_if_long, spend

# Adding and taking away this rounds a logarithm to a grid on which sums are exact, and thus the
# same in any order, until they are so large that the descriptor is 1 regardless.
_ROUNDER = 128.0


class DescriptorMatching(ScaledMethod, BlockedMethod):
    """The best matching of nodes by how strongly each label reaches them, and by their attributes.

    Near descriptors earn partial credit, through a pyramid of k-means bins fitted for each round.
    Linear in the number of edges. A graph without labels starts from degrees.
    """

    name: Literal["descriptor_matching"] = "descriptor_matching"
    iterations: Iterations = 5
    decay: float = Field(0.5, ge=0, lt=1, description="The share of a label that crosses an edge")
    levels: int = Field(4, ge=1, le=12, strict=True, description="Of the pyramid, with its root")
    branches: int = Field(10, ge=2, le=100, strict=True, description="The children of each bin")
    fit_nodes: int = Field(
        20_000,
        ge=1,
        le=10**9,
        strict=True,
        description="Fit on random graphs up to this many nodes",
    )
    seed: Seed = 0
    metric: Metric = "intersection"

    reads = ("node_labels", "node_attributes", "direction")
    handling = Handling(
        direction="a node is reached by the labels of its successors",
        loops="a node is its own neighbour, once",
        parallel_edges="each counts",
    )
    cheaper = "use fewer iterations, levels or fit_nodes, or fewer distinct labels"

    def _unused_parameters(self) -> dict[str, str]:
        unused = {} if self.iterations else {"decay": "use 1 or more iterations"}
        return unused | {"branches": "use 2 or more levels"} if self.levels == 1 else unused

    def _needs_fit(self, batch: GraphBatch) -> bool:
        return True

    def _scaling(self, values: Floats) -> tuple[Floats, Floats]:
        return spanning(values)

    def _fit(self, batch: GraphBatch) -> State:
        state = dict(super()._fit(batch))
        order = np.argsort(uniforms(self.seed, "sample", len(batch), 1).ravel())
        enough = np.searchsorted(np.cumsum(batch.node_counts[order]), self.fit_nodes)
        sample = batch.take(order[: enough + 1])
        state["alphabet"] = np.unique(labels_or_degrees(sample))
        scaled, nodes = self._holding(state), len(sample.node_labels)
        building = building_steps(nodes, scaled._width, self.levels, self.branches)
        steps = scaled._cost(sample).total_steps + (self.iterations + 1) * building
        self.require(steps, 56.0 * nodes * scaled._width)
        for depth, points in enumerate(scaled.descriptors(sample)):
            checkpoint()
            pyramid = build_pyramid(points, self.levels, self.branches, self.seed)
            state |= {f"{part}_{depth}": array for part, array in pyramid._asdict().items()}
        return state

    def _check_state(self, state: State) -> None:
        super()._check_state(state)
        (labels,) = expect(state, "alphabet", np.uint64, None)
        if not labels:
            raise ValueError("the alphabet is empty")
        width = labels + len(state["attribute_shift"])
        for depth in range(self.iterations + 1):
            bins, _ = expect(state, f"centres_{depth}", np.float64, None, width)
            expect(state, f"parents_{depth}", np.int64, bins)
            expect(state, f"weights_{depth}", np.float64, bins)
            parents = state[f"parents_{depth}"]
            in_order = (np.diff(parents) >= 0).all() and (parents < np.arange(bins)).all()
            if parents[0] != -1 or not in_order:
                raise ValueError("a pyramid is not a tree")
            if (gains_of(parents, state[f"weights_{depth}"]) < 0).any():
                raise ValueError("a bin weighs less than its parent")

    @property
    def _width(self) -> int:
        return len(self.state["alphabet"]) + self.attribute_width

    def pyramid(self, depth: int) -> Pyramid:
        return Pyramid(*(self.state[f"{part}_{depth}"] for part in Pyramid._fields))

    def descriptors(self, batch: GraphBatch) -> Iterator[Floats]:
        """For each round, a row per node: a column per known label, and then the attributes."""
        alphabet: Hashes = self.state["alphabet"]
        labels = labels_or_degrees(batch)
        columns = np.searchsorted(alphabet, labels).clip(max=len(alphabet) - 1)
        points: Floats = np.zeros((len(labels), self._width))
        points[np.arange(len(labels)), columns] = alphabet[columns] == labels
        points[:, len(alphabet) :] = self.scaled_attributes(batch)
        yield points
        for _ in range(self.iterations):
            arguments = batch.node_offsets, *batch.outgoing[:2], points, len(alphabet), self.decay
            steps = len(alphabet) * (20 * len(points) + 2 * len(batch.edges))
            points = metered_if_long(steps, _spread, *arguments)
            yield points

    def _cost(self, batch: GraphBatch) -> Cost:
        rounds, nodes, width = self.iterations + 1.0, batch.node_counts, self._width
        present = min(len(self.state["alphabet"]), 3 + self.iterations) + self.attribute_width
        per_node = 2 * width + 15 * present + self.levels * (20 + 0.5 * self.branches * present)
        steps = rounds * (per_node * nodes + (5 + 0.5 * width) * batch.edge_counts)
        return Cost(steps, 24 * rounds * self.levels * nodes, 24.0 * width * nodes.max(initial=0))

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        first, last = (0, self.iterations) if self.block is None else (self.block, self.block)
        maps = []
        for depth, points in islice(enumerate(self.descriptors(batch)), first, last + 1):
            pyramid = self.pyramid(depth)
            leaves = pyramid.leaves(points)
            maps.append(
                ancestor_maps(batch.node_offsets, leaves, pyramid.parents, pyramid.weights, depth)
            )
        return SparseMaps.add(maps)


@compiled
def _spread(
    meter: Meter,
    node_offsets: Ints,
    starts: Ints,
    neighbours: Nodes,
    points: Floats,
    labels: int,
    decay: float,
) -> Floats:
    """In the first `labels` columns, 1 stays 1 and the rest become 1 - prod(1 - decay * x)."""
    spread, logarithms = points.copy(), np.zeros((len(points), labels))
    for node in range(len(points)):
        for label in range(labels):
            if points[node, label]:
                logarithm = -np.log1p(-decay * points[node, label])
                logarithms[node, label] = (logarithm + _ROUNDER) - _ROUNDER
        if spend(meter, labels):
            return spread
    sums = np.zeros(labels)
    for graph in range(len(node_offsets) - 1):
        for node in range(node_offsets[graph], node_offsets[graph + 1]):
            for arc in range(starts[node], starts[node + 1]):
                neighbour = node_offsets[graph] + neighbours[arc]
                for label in range(labels):
                    sums[label] += logarithms[neighbour, label]
            for label in range(labels):
                if sums[label] and points[node, label] != 1:
                    spread[node, label] = -np.expm1(-sums[label])
                sums[label] = 0.0
            if spend(meter, (8 + starts[node + 1] - starts[node]) * labels // 8):
                return spread
    return spread
