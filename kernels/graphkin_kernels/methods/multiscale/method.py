"""The method itself: its cost, and its features put together."""

from typing import ClassVar, Literal

import numpy as np

from graphkin_kernels.algorithms.simple_graph import simple_graph
from graphkin_kernels.arrays import Floats, Hashes, Ints
from graphkin_kernels.compare.metrics import Metric
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import ALL_DATA
from graphkin_kernels.methods.base import Cost, CountMethod, Handling
from graphkin_kernels.methods.multiscale.features import RARITY_FACTORS, Features, count, kinds_of
from graphkin_kernels.methods.multiscale.numbers import (
    CHAINS,
    MOST_COLUMNS,
    number_features,
    signals_of,
)
from graphkin_kernels.methods.multiscale.structure import structure_features
from graphkin_kernels.methods.multiscale.surroundings import short_labels
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import metered, metered_if_long
from graphkin_kernels.runtime.threads import cut_ranges

_NODES_AT_ONCE = 8000  # whose lists of features stay in the processor's cache


class Multiscale(CountMethod):
    """Reads everything a graph carries, at the scale that suits each node, and needs no fitting.

    Sparse regions count exact neighbourhoods, dense ones smooth measures of their nodes, and
    numbers fall on logarithmic grids. A small change to a graph is a small change to its map.
    """

    name: Literal["multiscale"] = "multiscale"
    metric: Metric = "tanimoto"

    reads = ALL_DATA
    reads_first_entries: ClassVar[bool] = True
    handling = Handling(
        direction="part of an edge's details, like its label",
        loops="part of a node's details",
        parallel_edges="one link, whose details count them",
        negative_weights="binned apart from positive ones",
    )

    @property
    def explainer(self) -> str:
        return "graphkin_kernels.explain.multiscale:by_features"

    def feature_weights(self, ids: Ints) -> Floats:
        weights = super().feature_weights(ids)
        return weights if self.weighting == "none" else weights * RARITY_FACTORS[kinds_of(ids)]

    def _cost(self, batch: GraphBatch) -> Cost:
        weights = int("edge_weights" in batch.carried)
        widths = batch.width("node_attributes"), weights, batch.width("edge_attributes")
        return Cost(*_estimate(batch.node_offsets, batch.edge_offsets, widths))

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        labels, offsets = short_labels(batch), batch.node_offsets
        if len(labels) < 2 * _NODES_AT_ONCE:
            return count(_list_features(batch, labels, by_node=False), offsets)
        maps = []
        for first, last in cut_ranges(batch.node_counts, _NODES_AT_ONCE):
            chunk, own = batch.take(slice(first, last)), labels[offsets[first] : offsets[last]]
            maps.append(count(_list_features(chunk, own, by_node=False), chunk.node_offsets))
        return SparseMaps.concatenate(maps)

    def node_features(self, batch: GraphBatch) -> list[Features]:
        """What each node adds to its graph's map. `batch` is restricted to `use`."""
        return _list_features(batch, short_labels(batch), by_node=True)


def _list_features(batch: GraphBatch, labels: Hashes, *, by_node: bool) -> list[Features]:
    simple = simple_graph(batch)
    steps = 250 * len(labels) + 100 * len(simple.neighbours) + len(simple.neighbours) ** 1.5
    parts = [metered_if_long(steps, structure_features, simple, labels, by_node)]
    for signals in signals_of(batch, simple):
        parts.append(metered(number_features, simple.starts, labels, signals))
    return [Features(*part) for part in parts]


@compiled
def _estimate(
    node_offsets: Ints, edge_offsets: Ints, widths: tuple[int, int, int]
) -> tuple[Floats, Floats, float]:
    """The fields of `Cost`. `widths` are of node attributes, weights and edge attributes."""
    steps, listed = np.empty(len(node_offsets) - 1), np.empty(len(node_offsets) - 1)
    longest, most_per_node = 0.0, 0.0
    for graph in range(len(steps)):
        nodes = node_offsets[graph + 1] - node_offsets[graph]
        edges = edge_offsets[graph + 1] - edge_offsets[graph]
        # Triangles take, for each edge, the shorter neighbour list or a row of bits.
        steps[graph] = 250 * nodes + edges * (120 + min(4 * edges / nodes, nodes / 32))
        listed[graph] = 12 * nodes + 8 * edges
        for source, width in enumerate(widths):
            if width:
                items, summaries = (edges, 4) if source else (nodes, 1)
                columns = summaries * min(width, MOST_COLUMNS)
                steps[graph] += nodes * (600 + 120 * columns)
                steps[graph] += 10 * width * items + 2 * edges * columns
                listed[graph] += nodes * (2 * CHAINS + 4 * columns)
        longest = max(longest, listed[graph])
        most_per_node = max(most_per_node, listed[graph] / nodes)
    # Graphs are listed a few thousand nodes at a time.
    together = min(listed.sum(), 3 * _NODES_AT_ONCE * most_per_node)
    return steps, 16 * listed, 100 * max(longest, together)
