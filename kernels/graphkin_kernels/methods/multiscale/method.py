"""The method itself: its cost, and its features put together."""

from typing import Literal

import numpy as np

from graphkin_kernels.algorithms.simple_graph import simple_graph
from graphkin_kernels.compare.metrics import Metric
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import ALL_DATA
from graphkin_kernels.methods.base import Cost, CountMethod, Handling
from graphkin_kernels.methods.multiscale.features import Features, count
from graphkin_kernels.methods.multiscale.numbers import (
    CHAINS,
    MOST_COLUMNS,
    number_features,
    signals_of,
)
from graphkin_kernels.methods.multiscale.structure import exact_features, smooth_features
from graphkin_kernels.methods.multiscale.surroundings import surroundings_of
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import checkpoint, metered
from graphkin_kernels.runtime.threads import cut_ranges

_NODES_AT_ONCE = 4000  # whose lists of features stay in the processor's cache


class Multiscale(CountMethod):
    """Reads everything a graph carries, at the scale that suits each node, and needs no fitting.

    Sparse regions count exact neighbourhoods, dense ones smooth measures of their nodes, and
    numbers fall on logarithmic grids. A small change to a graph is a small change to its map.
    """

    name: Literal["multiscale"] = "multiscale"
    metric: Metric = "tanimoto"

    reads = ALL_DATA
    handling = Handling(
        direction="part of an edge's details, like its label",
        loops="part of a node's details",
        parallel_edges="one link, whose details count them",
        negative_weights="binned apart from positive ones",
    )

    @property
    def explainer(self) -> str:
        return "graphkin_kernels.explain.multiscale:by_features"

    def _cost(self, batch: GraphBatch) -> Cost:
        nodes, edges = batch.node_counts, batch.edge_counts
        # Triangles take, for each edge, the shorter neighbour list or a row of bits.
        triangles = edges * np.minimum(4.0 * edges / nodes, nodes / 32)
        steps = 250.0 * nodes + 120.0 * edges + triangles
        listed = 12.0 * nodes + 8.0 * edges
        on_edges = ("edge_weights" in batch.carried, batch.width("edge_attributes"))
        for width, items, summaries in (
            (batch.width("node_attributes"), nodes, 1),
            *((width, edges, 4) for width in on_edges),
        ):
            if width:
                columns = summaries * min(width, MOST_COLUMNS)
                steps += (
                    nodes * (600.0 + 120 * columns) + 10.0 * width * items + 2 * edges * columns
                )
                listed += nodes * (2 * CHAINS + 4 * columns)
        # Graphs are listed a few thousand nodes at a time.
        together = min(listed.sum(), 3 * _NODES_AT_ONCE * (listed / nodes).max(initial=0))
        return Cost(
            np.asarray(steps, np.float64), 16 * listed, 100 * max(listed.max(initial=0), together)
        )

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        if len(batch.node_labels) < 2 * _NODES_AT_ONCE:
            return count(self.node_features(batch), batch.node_offsets)
        chunks = (
            batch.take(slice(*rows)) for rows in cut_ranges(batch.node_counts, _NODES_AT_ONCE)
        )
        return SparseMaps.concatenate(
            [count(self.node_features(chunk), chunk.node_offsets) for chunk in chunks]
        )

    def node_features(self, batch: GraphBatch) -> list[Features]:
        """What each node adds to its graph's map. `batch` is restricted to `use`."""
        simple = simple_graph(batch)
        around = surroundings_of(batch, simple)
        parts = [exact_features(simple, around)]
        if around.sparseness.min(initial=1) < 1:
            checkpoint()
            parts.append(smooth_features(simple, around))
        for signals in signals_of(batch, simple):
            parts.append(metered(number_features, simple.starts, around.labels, signals))
        return [Features(*part) for part in parts]
