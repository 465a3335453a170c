"""The propagation kernel (Neumann, Garnett, Bauckhage and Kersting 2016)."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.algorithms.binning import BinWidth, join_cells
from graphkin_kernels.arrays import Floats, Hashes, Ints, Nodes, offsets_of
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.labels import NO_LABEL
from graphkin_kernels.methods.attributes.label_propagation import labels_or_degrees
from graphkin_kernels.methods.base import Cost, CountMethod, Handling
from graphkin_kernels.methods.parameters import Iterations, Seed
from graphkin_kernels.methods.scaling import ScaledMethod
from graphkin_kernels.numeric.random_draws import cauchys, normals, uniforms
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import Meter, metered_if_long, spend


class Propagation(ScaledMethod, CountMethod):
    """Each round averages label distributions and attributes over neighbours, and bins the nodes.

    Linear in the number of edges. A graph with neither labels nor attributes starts from degrees.
    """

    name: Literal["propagation"] = "propagation"
    iterations: Iterations = 5
    distance: Literal["total_variation", "hellinger"] = Field(
        "total_variation", description="Between label distributions: near ones share a bin"
    )
    bin_width: BinWidth = Field(1e-4, description="Of the bins on label distributions")
    attribute_bin_width: BinWidth = Field(
        1.0, description="Of the bins on each standardised attribute"
    )
    partial: bool = Field(
        False, description="Take null labels as unknown, and hold the known ones fixed"
    )
    seed: Seed = 0

    reads = ("node_labels", "node_attributes", "direction")
    handling = Handling(
        direction="a node takes the mean of its successors, and keeps its value if it has none",
        loops="a node is its own neighbour, once",
        parallel_edges="each counts",
    )
    cheaper = 'use fewer iterations, distance "total_variation" without partial, or fewer graphs'

    @property
    def _linear(self) -> bool:
        return self.distance == "total_variation" and not self.partial

    def _labels(self, batch: GraphBatch) -> Hashes:
        return batch.node_labels if self.attribute_width else labels_or_degrees(batch)

    def _cost(self, batch: GraphBatch) -> Cost:
        rounds, nodes = self.iterations + 1.0, batch.node_counts
        columns = rounds / 2 if self._linear else _alphabets(batch, self._labels(batch))[2]
        columns += self.attribute_width
        per_round = (30 + 4 * columns) * nodes + (10 + 3 * columns) * batch.edge_counts
        scratch = (32 * columns + 50 * rounds) * float(nodes.max(initial=0))
        return Cost(rounds * per_round, 24 * rounds * nodes, scratch)

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        rounds = self.iterations + 1
        shifts = uniforms(self.seed, "shifts", rounds, 1 + self.attribute_width)
        attributes = self.scaled_attributes(batch)
        keys = np.empty((len(attributes), rounds), np.uint64)
        projections = self._projected(batch) if self._linear else self._distributed(batch)
        for depth, positions in enumerate(projections):
            cells = np.full(len(keys), depth, np.uint64)
            points = np.ascontiguousarray(positions).reshape(-1, 1)
            cells = join_cells(cells, points, self.bin_width, shifts[depth, :1])
            if self.attribute_width:
                attributes = _averaged(batch, attributes) if depth else attributes
                self._check_finite(attributes)
                cells = join_cells(cells, attributes, self.attribute_bin_width, shifts[depth, 1:])
            keys[:, depth] = cells
        return SparseMaps.tally(batch.node_offsets * rounds, keys)

    def _directions(self, labels: Hashes) -> Floats:
        """For each label, its entry in every round's direction of projection."""
        draw = normals if self.distance == "hellinger" else cauchys
        return draw(self.seed, "directions", labels, self.iterations + 1)

    def _projected(self, batch: GraphBatch) -> Iterator[Floats]:
        """Averaging and projecting commute, so one number per round travels, not one per label."""
        labels = self._labels(batch)
        alphabet = np.unique(labels)
        values = self._directions(alphabet)[np.searchsorted(alphabet, labels)]
        yield values[:, 0]
        for _ in range(self.iterations):
            values = _averaged(batch, values[:, 1:].copy())
            yield values[:, 0]

    def _distributed(self, batch: GraphBatch) -> Iterator[Floats]:
        """Each round's projections from whole distributions, over each graph's own labels."""
        labels = self._labels(batch)
        alphabets, columns, width = _alphabets(batch, labels)
        graphs = np.repeat(np.arange(len(batch)), batch.node_counts)
        start = np.zeros((len(labels), width))
        start[np.arange(len(labels)), columns] = 1
        known = labels != NO_LABEL
        if self.partial:
            choices = (alphabets != NO_LABEL)[graphs]
            guessed = ~known & choices.any(axis=1)
            start[guessed] = choices[guessed] / choices[guessed].sum(axis=1, keepdims=True)
        directions = self._directions(alphabets.ravel())
        shares: Floats = start
        for depth in range(self.iterations + 1):
            if depth:
                if self.partial:
                    shares[known] = start[known]
                shares = _averaged(batch, shares)
            terms = np.sqrt(shares) if self.distance == "hellinger" else shares.copy()
            terms *= directions[:, depth].reshape(alphabets.shape)[graphs]
            # Strictly left to right, so that the padding changes no bit.
            yield np.cumsum(terms, axis=1, out=terms)[:, -1]


def _alphabets(batch: GraphBatch, labels: Hashes) -> tuple[Hashes, Ints, int]:
    """Each graph's labels in a padded row, each node's column there, and the rows' length."""
    alphabet, numbers = np.unique(labels, return_inverse=True)
    graphs = np.repeat(np.arange(len(batch)), batch.node_counts)
    used, places = np.unique(graphs * len(alphabet) + numbers, return_inverse=True)
    sizes = np.bincount(used // max(len(alphabet), 1), minlength=len(batch))
    columns = places - offsets_of(sizes)[graphs]
    rows = np.full((len(batch), sizes.max(initial=1)), NO_LABEL)
    rows[graphs, columns] = labels
    return rows, columns, rows.shape[1]


def _averaged(batch: GraphBatch, values: Floats) -> Floats:
    steps = values.size + len(batch.edges) * values.shape[1]
    return metered_if_long(steps, _average, batch.node_offsets, *batch.outgoing[:2], values)


@compiled
def _average(
    meter: Meter, node_offsets: Ints, starts: Ints, neighbours: Nodes, values: Floats
) -> Floats:
    """The mean over each node's neighbours, with the same bits in whatever order they come.

    Adding and taking away a large number rounds each term to a grid on which their sum is exact.
    """
    means = np.empty_like(values)
    for graph in range(len(node_offsets) - 1):
        first = node_offsets[graph]
        own = values[first:]
        for node in range(first, node_offsets[graph + 1]):
            around = neighbours[starts[node] : starts[node + 1]]
            for column in range(values.shape[1]):
                large = 0.0
                for neighbour in around:
                    large = max(large, abs(own[np.uint32(neighbour), column]))
                large *= 4 * len(around)
                total = 0.0
                for neighbour in around:
                    total += (own[np.uint32(neighbour), column] + large) - large
                means[node, column] = total / len(around) if len(around) else values[node, column]
            if spend(meter, (1 + len(around)) * values.shape[1]):
                return means
    return means
