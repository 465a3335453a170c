"""The fixed-length walk kernel, in the two forms of Kriege, Neumann, Kersting and Mutzel (2014)."""

from typing import Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.algorithms.refinement import refine
from graphkin_kernels.algorithms.walks import arc_targets
from graphkin_kernels.arrays import Floats, Hashes, Ints, Nodes, offsets_of, sizes_of, sum_runs
from graphkin_kernels.compare.product_walks import FixedWalks
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.hashing import combine, mix
from graphkin_kernels.methods.base import Cost
from graphkin_kernels.methods.explicit_implicit import AttributedForms
from graphkin_kernels.methods.parameters import Iterations
from graphkin_kernels.methods.walks.product_method import ProductMethod
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import Meter, metered, spend

_BYTES_PER_SEQUENCE, _SCRATCH_PER_SEQUENCE = 32.0, 90.0
_STEPS_TO_COMPARE_A_SEQUENCE = 70.0
_IMPLICIT_SETUP, _LEAST_STEPS_PER_PAIR = 6e5, 300.0


class Walk(AttributedForms):
    """Counts of the label sequences along all walks of `iterations` edges.

    The path a-b-a and the triangle a, b, a score 20 at length 2. Only the implicit form reads
    attributes, and only the explicit one has an embedding and other metrics than dot.
    """

    name: Literal["walk"] = "walk"
    iterations: Iterations = Field(3, description="The number of edges in a walk")
    cumulative: bool = Field(False, description="Count the shorter walks too")
    decay: float = Field(
        1.0, ge=1e-6, le=1e3, description="If cumulative, length j weighs this to the power j"
    )

    reads, handling = ProductMethod.reads, ProductMethod.handling
    cheaper = 'use fewer iterations, or mode "implicit" for few graphs and "explicit" for many'

    def _unused_parameters(self) -> dict[str, str]:
        unused = super()._unused_parameters()
        return unused if self.cumulative else unused | {"decay": "set cumulative to true"}

    @property
    def _pairwise(self) -> FixedWalks:
        if self.cumulative:
            return FixedWalks(0, self.iterations, self.decay)
        return FixedWalks(self.iterations, self.iterations, 1.0)

    def _lists_faster(
        self, costs: list[Cost], batch: GraphBatch, others: GraphBatch | None
    ) -> bool:
        held = sum(cost.held_bytes for cost in costs)
        listing = sum(cost.total_steps for cost in costs) - _IMPLICIT_SETUP
        listing += held / _BYTES_PER_SEQUENCE * _STEPS_TO_COMPARE_A_SEQUENCE
        pairs = len(batch) * (len(batch) / 2 if others is None else len(others))
        is_cheap = listing < _LEAST_STEPS_PER_PAIR * pairs  # which spares the finer estimate
        return is_cheap or listing < self._pairwise.steps(batch, others)

    def _explicit_cost(self, batch: GraphBatch) -> Cost:
        choices = _variety(batch.node_offsets, batch.node_labels)
        if "edge_labels" in batch.carried:
            choices *= _variety(batch.edge_offsets, batch.edge_labels)
        listed, kept = metered(
            _estimate_sequences, batch.node_offsets, *batch.outgoing[:2], choices, self.iterations
        )
        counted = slice(0 if self.cumulative else -1, None)
        steps = 24 * listed.sum(1) + 24 * listed[:, counted].sum(1) * self.cumulative
        steps += self.iterations * (15 * batch.node_counts)
        scratch = _SCRATCH_PER_SEQUENCE * float(listed.max(initial=0))
        return Cost(steps, _BYTES_PER_SEQUENCE * kept[:, counted].sum(1), scratch)

    def _explicit_maps(self, batch: GraphBatch) -> SparseMaps:
        starts, _, edge_numbers = batch.outgoing
        targets, arc_labels = arc_targets(batch), batch.edge_labels[edge_numbers]
        # The sequences that start at each node, before equal ones are merged.
        keys = refine(batch, 0).ravel()
        offsets = np.arange(len(keys) + 1)
        counts: Floats = np.ones(len(keys))
        maps = []
        for _ in range(self.iterations):
            if self.cumulative:
                maps.append(SparseMaps.tally(offsets[batch.node_offsets], keys, counts))
            shorter = SparseMaps.tally(offsets, keys, counts)
            offsets = offsets_of(shorter.sizes[targets])[starts]
            self.require(0, _SCRATCH_PER_SEQUENCE * offsets[-1])  # the estimate can be far too low
            keys, counts = metered(
                _extend,
                *(shorter.offsets, shorter.ids, shorter.values, int(offsets[-1])),
                *(starts, targets, batch.node_labels, arc_labels),
                self.decay**0.5 if self.cumulative else 1.0,
            )
        maps.append(SparseMaps.tally(offsets[batch.node_offsets], keys, counts))
        return SparseMaps.add(maps) if len(maps) > 1 else maps[0]


def _variety(offsets: Ints, labels: Hashes) -> Floats:
    """For each graph, the number of equally likely labels that would vary as much as its own."""
    counts, totals = SparseMaps.tally(offsets, labels), np.maximum(sizes_of(offsets), 1)
    information = sum_runs(counts.values * np.log(counts.values), counts.offsets)
    return np.asarray(totals / np.exp(information / totals))


@compiled
def _estimate_sequences(
    meter: Meter, node_offsets: Ints, starts: Ints, neighbours: Nodes, choices: Floats, length: int
) -> tuple[Floats, Floats]:
    """For each graph and length, about how many sequences are listed and how many differ.

    Of x draws from u possible sequences, about x * u / (x + u) differ.
    """
    listed, kept = np.empty((len(choices), length + 1)), np.empty((len(choices), length + 1))
    all_distinct, all_longer = np.ones(node_offsets[-1]), np.empty(node_offsets[-1])
    for graph in range(len(choices)):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        distinct, longer = all_distinct[first:last], all_longer[first:last]
        listed[graph, 0], kept[graph, 0] = last - first, choices[graph]
        rarity = 1.0
        for step in range(1, length + 1):
            rarity /= choices[graph]
            all_drawn = all_different = 0.0
            for node in range(last - first):
                drawn = largest = 0.0
                for arc in range(starts[first + node], starts[first + node + 1]):
                    count = distinct[np.uint32(neighbours[arc])]
                    drawn, largest = drawn + count, max(largest, count)
                longer[node] = drawn / (1 + (drawn - largest) * rarity)
                all_drawn, all_different = all_drawn + drawn, all_different + longer[node]
            if spend(meter, last - first + starts[last] - starts[first]):
                return listed, kept
            listed[graph, step] = all_drawn
            kept[graph, step] = all_different / (1 + all_different * rarity / choices[graph])
            distinct, longer = longer, distinct
    return listed, kept


@compiled
def _extend(
    meter: Meter,
    offsets: Ints,
    ids: Ints,
    counts: Floats,
    size: int,
    starts: Ints,
    targets: Ints,
    node_labels: Hashes,
    arc_labels: Hashes,
    factor: float,
) -> tuple[Hashes, Floats]:
    """Put each node and its arc before every sequence that starts at that arc's target."""
    longer_keys, longer_counts = np.empty(size, np.uint64), np.empty(size)
    filled = 0
    for node in range(len(node_labels)):
        for arc in range(starts[node], starts[node + 1]):
            prefix = combine(node_labels[node], arc_labels[arc])
            for entry in range(offsets[targets[arc]], offsets[targets[arc] + 1]):
                longer_keys[filled] = mix(prefix + np.uint64(ids[entry]))
                longer_counts[filled] = counts[entry] * factor
                filled += 1
            if spend(meter, offsets[targets[arc] + 1] - offsets[targets[arc]]):
                return longer_keys, longer_counts
    return longer_keys, longer_counts
