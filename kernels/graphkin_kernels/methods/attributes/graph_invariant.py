"""The graph invariant kernel (Orsini, Frasconi and De Raedt 2015)."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from graphkin_kernels.algorithms.refinement import refine, refinement_steps
from graphkin_kernels.algorithms.shortest_paths import reach_of
from graphkin_kernels.arrays import Floats, Hashes, Ints, offsets_of
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.compare.pairwise import Pairwise, key_histograms
from graphkin_kernels.compare.runs import Runs, match_runs, match_table, sort_into_runs
from graphkin_kernels.compare.vertex_kernel import vertex_kernel
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.attributes.balls import balls_of
from graphkin_kernels.methods.attributes.weighted_nodes import (
    NodeWeights,
    WeightedNodesMethod,
    WeightsCost,
    node_weights_of,
)
from graphkin_kernels.methods.parameters import Iterations
from graphkin_kernels.methods.wl.subtree import WL_HANDLING
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import Meter, checkpoint, metered, spend

_MIXER = np.uint64(0xE7037ED1A0B428DB)


class GraphInvariant(WeightedNodesMethod):
    """The likeness of each pair of nodes, times the rounds in which their WL colours agree.

    With a `radius`, nodes are compared only within balls that look alike, as in the paper.
    """

    name: Literal["graph_invariant"] = "graph_invariant"
    iterations: Iterations = 3
    radius: int | None = Field(
        None, ge=0, le=16, strict=True, description="Match nodes within balls of radius 0 to this"
    )
    colours: Literal["global", "local"] = Field(
        "global", description="With a radius, whether to colour nodes in the graph or in the ball"
    )

    reads = ("node_labels", "edge_labels", "node_attributes", "direction")
    handling = WL_HANDLING._replace(direction=f"{WL_HANDLING.direction}; balls grow along it")
    cheaper = 'use approximation "binning", fewer features, a smaller radius, or hgk_wl'

    def _unused_parameters(self) -> dict[str, str]:
        unused = super()._unused_parameters()
        return unused | {"colours": "give a radius"} if self.radius is None else unused

    @property
    def _pairwise(self) -> Comparator[GraphBatch]:
        return _SharedKeys(self)

    def weights_cost(self, batch: GraphBatch) -> WeightsCost:
        rounds = self.iterations + 1.0
        if self.radius is None:
            entries = rounds * batch.node_counts
            return WeightsCost(refinement_steps(batch, self.iterations), entries, entries / 2)
        reach, balls = reach_of(batch, self.radius), 1 + self.radius / 4
        entries = rounds * balls * reach.pairs
        steps = 40 * entries + (30 + 2 * rounds) * balls * reach.arcs
        # The balls' edges take room too.
        return WeightsCost(steps, entries + balls * reach.arcs / 4, entries / 3)

    def node_weights(self, batch: GraphBatch) -> NodeWeights:
        rounds, count = self.iterations + 1, len(batch.node_labels)
        colours = refine(batch, self.iterations)
        if self.radius is None:
            offsets = np.arange(count + 1) * rounds
            return node_weights_of(batch, offsets, colours.ravel(), np.ones(colours.size))
        balls, origins = balls_of(batch, self.radius)
        # A ball's class is its WL histogram, from at least one round so that its edges count.
        local = refine(balls, max(self.iterations, 1))
        classes = np.add.reduceat(local[:, -1], balls.node_offsets[:-1]) * _MIXER
        keys = local[:, :rounds] if self.colours == "local" else colours[origins]
        keys = keys + np.repeat(classes, balls.node_counts)[:, None]
        checkpoint()
        shares = np.repeat(1 / balls.node_counts, balls.node_counts)
        order = np.argsort(origins)
        offsets = offsets_of(np.bincount(origins, minlength=count)) * rounds
        checkpoint()
        keys = keys[order]
        checkpoint()
        by_node = SparseMaps.tally(offsets, keys, np.repeat(shares[order], rounds))
        keys = by_node.ids.view(np.uint64) * _MIXER
        return node_weights_of(batch, by_node.offsets, keys, by_node.values)


class _Entries(NamedTuple):
    """Node weights sorted by key within each graph."""

    runs: Runs
    nodes: Ints
    values: Floats
    labels: Hashes
    attributes: Floats


@dataclass(frozen=True)
class _SharedKeys(Pairwise[_Entries]):
    """Visits only the pairs of nodes that share a key."""

    method: GraphInvariant

    def prepare(self, batch: GraphBatch) -> _Entries:
        offsets, nodes, keys, values = self.method.node_weights(batch)
        order, runs = sort_into_runs(offsets, keys)
        return _Entries(runs, nodes[order], values[order], batch.node_labels, batch.node_attributes)

    def preparing_steps(self, batch: GraphBatch) -> float:
        cost = self.method.weights_cost(batch)
        return float(cost.steps.sum() + 60 * cost.entries.sum())

    def scratch(self, left: GraphBatch, right: GraphBatch | None) -> float:
        sides = [left] if right is None else [left, right]
        return sum(100 * float(self.method.weights_cost(side).entries.sum()) for side in sides)

    def work(self, batch: GraphBatch) -> Floats:
        method = self.method
        per_pair = (12 + batch.node_attributes.shape[1]) * (1 + (method.radius or 0))
        per_pair *= 1 + method.iterations // 4  # equal nodes meet again in every round
        pairs = key_histograms(batch.node_offsets, batch.node_labels) * per_pair**0.5
        return np.column_stack((pairs, np.sqrt(8 * method.weights_cost(batch).keys)))

    def score(self, left: _Entries, right: _Entries, rows: Ints, columns: Ints) -> Floats:
        return metered(_sum_shared, left, right, rows, columns)


@compiled
def _sum_shared(meter: Meter, left: _Entries, right: _Entries, rows: Ints, columns: Ints) -> Floats:
    scores = np.zeros(len(rows))
    matches = match_table(left.runs, rows)
    _, nodes, values, labels, attributes = left
    _, their_nodes, their_values, their_labels, their_attributes = right
    per_pair = 1 + attributes.shape[1] // 4
    for pair in range(len(rows)):
        for match in range(match_runs(left.runs, rows[pair], right.runs, columns[pair], matches)):
            for entry in range(matches[match, 0], matches[match, 1]):
                node, total = nodes[entry], 0.0
                for other in range(matches[match, 2], matches[match, 3]):
                    total += their_values[other] * vertex_kernel(
                        labels, attributes, node, their_labels, their_attributes, their_nodes[other]
                    )
                scores[pair] += values[entry] * total
                if spend(meter, (matches[match, 3] - matches[match, 2]) * per_pair):
                    return scores
    return scores
