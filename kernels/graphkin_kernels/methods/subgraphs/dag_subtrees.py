"""Subtrees of the breadth-first DAGs around each node, which odd_st and tck_st count."""

from typing import ClassVar

import numpy as np
from pydantic import AliasChoices, Field

from graphkin_kernels.algorithms.shortest_paths import reach_of
from graphkin_kernels.arrays import Floats, Hashes, Ints, Nodes, sizes_of, sum_runs
from graphkin_kernels.compiled import compiled
from graphkin_kernels.errors import InvalidParameter, TooExpensive
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.hashing import combine, mix
from graphkin_kernels.methods.base import Cost, Handling
from graphkin_kernels.methods.parameters import Positive
from graphkin_kernels.methods.wl.subtree import BlockedMethod
from graphkin_kernels.numeric.counter import (
    BYTES_PER_FEATURE,
    SCRATCH_PER_FEATURE,
    Counted,
    add,
    counted,
    new_counter,
    next_graph,
    reserve,
)
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import Meter, current_budget, metered, spend

_LARGEST_VALUE = 1e140  # sums of squares must stay within float64, as must their inverses
_CACHED_FEATURES = 100_000  # past this many in a graph, the counter leaves the processor's cache


class SubtreeMethod(BlockedMethod):
    """A subtree of s nodes weighs decay^(s/2). Its block is its height."""

    decay: Positive = Field(
        1.0,
        validation_alias=AliasChoices("decay", "lambda"),
        description="The paper's lambda: a shared subtree scores this to the power of its size",
    )

    reads = ("node_labels", "direction")
    handling: ClassVar[Handling] = Handling(
        direction="subtrees grow along it",
        loops="ignored, like every edge within a level",
        parallel_edges="each leads to a child of its own",
    )
    cheaper = "use fewer iterations, or use wl"

    @property
    def _counts_subtrees(self) -> bool:
        return True

    @property
    def _counts_contexts(self) -> bool:
        return False

    def _cost(self, batch: GraphBatch) -> Cost:
        depth = self.iterations
        whole, inner = reach_of(batch, depth), reach_of(batch, max(depth - 1, 0))
        # A pair of nodes is met again at each radius from their distance on.
        revisits = np.minimum(depth, whole.hops) * inner.pairs / 2
        steps = 12 * (whole.pairs + revisits) + 3 * inner.arcs
        # Subtrees near the rim mostly repeat those of other roots.
        features = (batch.node_counts + batch.edge_counts) * float(min(depth + 1, 3))
        if depth > 2:
            features += reach_of(batch, depth - 2).pairs * np.minimum(depth, whole.hops) / 6
        features *= self._counts_subtrees + 2 * self._counts_contexts
        if self._counts_contexts and depth > 1:
            heights = np.maximum(np.minimum(depth, whole.hops) - 1, 0)
            features = np.maximum(features, heights**2 * _contexts_of_branches(batch, whole.pairs))
        return Cost(
            steps + np.where(features > _CACHED_FEATURES, 80, 30) * features,
            BYTES_PER_FEATURE * features,
            SCRATCH_PER_FEATURE * features.max(initial=0),
        )

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        # How many subtrees differ is hard to foresee, so the count stops when memory is spent.
        memory = current_budget().memory
        most_features = memory / SCRATCH_PER_FEATURE
        offsets, keys, values = metered(
            _count_subtrees,
            *(batch.node_offsets, *batch.outgoing[:2], batch.node_labels),
            *(self.iterations, -1 if self.block is None else self.block, self.decay**0.5),
            *(self._counts_subtrees, self._counts_contexts, most_features),
        )
        if len(keys) > most_features:
            problem = (
                f"{self.name} on these graphs needs more than the limit of {memory / 1e9:g} GB"
            )
            raise TooExpensive("method", problem, self.cheaper)
        largest = np.maximum.reduceat(values, offsets[:-1][sizes_of(offsets) > 0])
        if not ((largest > 1 / _LARGEST_VALUE) & (largest < _LARGEST_VALUE)).all():
            problem = "the weights of these graphs' subtrees overflow or vanish"
            raise InvalidParameter(
                "method.decay", problem, "move it nearer 1, or use fewer iterations"
            )
        return SparseMaps.tally(offsets, keys, values)


def _contexts_of_branches(batch: GraphBatch, pairs: Floats) -> Floats:
    """A node has a subtree for each kind of parent, and that is a context for each kind of child.

    Children lie two or more edges from the root, so a clique has none.
    """
    nodes, starts = batch.node_counts, batch.outgoing.starts
    kinds = SparseMaps.tally(batch.node_offsets, batch.node_labels).sizes
    far = np.maximum((pairs - sizes_of(starts[batch.node_offsets])) / nodes - 1, 0)
    parents = np.minimum(sizes_of(batch.incoming.starts), np.repeat(kinds, nodes))
    children = np.minimum(sizes_of(starts), np.repeat(np.minimum(kinds, far), nodes))
    return sum_runs(parents * children, batch.node_offsets)


@compiled
def _count_subtrees(
    meter: Meter,
    node_offsets: Ints,
    starts: Ints,
    neighbours: Nodes,
    labels: Hashes,
    depth: int,
    block: int,
    node_weight: float,
    subtrees: bool,
    contexts: bool,
    most_features: float,
) -> Counted:
    """All but `ranks` are indexed by a node's rank in the search from the current root."""
    total = len(labels)
    ranks, order = np.full(total, -1, np.int64), np.empty(total, np.int64)
    child_starts, children = np.zeros(total + 1, np.int64), np.empty(len(neighbours), np.int64)
    leaves, trees = np.empty(total, np.uint64), np.empty(total, np.uint64)
    paths, weights, heights = np.empty(total), np.empty(total), np.empty(total, np.int64)
    counter = new_counter(len(node_offsets) - 1)
    for graph in range(len(node_offsets) - 1):
        first = node_offsets[graph]
        for root in range(first, node_offsets[graph + 1]):
            order[0], ranks[root], paths[0] = root, 0, 1.0
            rim, reached, arcs, steps, known = 0, 1, 0, 0, counter.span[-1]
            for radius in range(depth + 1):
                if radius:
                    inside = reached
                    for rank in range(rim, inside):
                        for arc in range(starts[order[rank]], starts[order[rank] + 1]):
                            node = np.uint64(first + neighbours[arc])
                            if ranks[node] < 0:
                                order[reached], ranks[node], paths[reached] = node, reached, 0.0
                                reached += 1
                            if ranks[node] >= inside:
                                children[arcs] = ranks[node]
                                paths[ranks[node]] += paths[rank]
                                arcs += 1
                        child_starts[rank + 1] = arcs
                        steps += starts[order[rank] + 1] - starts[order[rank]]
                    if reached == inside:
                        break
                    rim = inside
                for rank in range(rim, reached):
                    trees[rank] = leaves[rank] = mix(labels[order[rank]])
                    weights[rank], heights[rank] = node_weight, 0
                for rank in range(rim - 1, -1, -1):
                    below, weight, height = np.uint64(0), node_weight, 0
                    for arc in range(child_starts[rank], child_starts[rank + 1]):
                        child = np.uint64(children[arc])
                        below += trees[child]
                        weight *= weights[child]
                        height = max(height, heights[child] + 1)
                    trees[rank] = combine(below, leaves[rank]) if height else leaves[rank]
                    weights[rank], heights[rank] = weight, height
                counter = reserve(counter, reached + (arcs + 1) * contexts)
                for rank in range(reached if subtrees else 0):
                    if block < 0 or heights[rank] == block:
                        add(counter, trees[rank], weights[rank])
                for rank in range(rim if contexts else 0):
                    context = mix(trees[rank])
                    for arc in range(child_starts[rank], child_starts[rank + 1]):
                        child = np.uint64(children[arc])
                        if block < 0 or heights[child] == block:
                            add(counter, mix(context ^ trees[child]), paths[rank] * weights[child])
                if contexts and (block < 0 or heights[0] == block):
                    add(counter, combine(trees[0], 1), weights[0])
                steps += 4 * reached + arcs * (1 + 3 * contexts)
            for rank in range(reached):
                ranks[order[rank]] = -1
            steps += 20 * (counter.span[-1] - known)
            if spend(meter, steps) or counter.span[-1] > most_features:
                return counted(counter)
        next_graph(counter, graph)
    return counted(counter)
