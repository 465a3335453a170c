"""Weisfeiler-Lehman over labels and binned numbers."""

from typing import Literal

import numpy as np

from graphkin_kernels.algorithms.refinement import refine, refinement_steps
from graphkin_kernels.arrays import Floats, Hashes
from graphkin_kernels.compare.metrics import Metric
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import ALL_DATA
from graphkin_kernels.hashing import combine
from graphkin_kernels.methods.base import Cost, CountMethod, NodeColours
from graphkin_kernels.methods.parameters import Iterations
from graphkin_kernels.methods.wl.subtree import WL_HANDLING
from graphkin_kernels.representations import SparseMaps

_NUMBERS = frozenset({"node_attributes", "edge_attributes", "edge_weights"})
# In natural logarithms: factors of about 7, 1.6 and 1.13. With the infinite width they are four,
# so that their mean is exact in binary.
_BIN_WIDTHS = (2.0, 0.5, 0.125)
# Below these sizes the scale is linear. Attributes are often centred on 0, where noise would
# look large on a logarithmic scale; weights are compared by ratio however small they are.
_ATTRIBUTE_KNEE, _WEIGHT_KNEE = 0.05, 1e-12
_FIRST_WEIGHT_AXIS = -1


class WLAttributed(CountMethod):
    """Reads everything a graph carries, and needs no fitting.

    The mean of four wl maps, in which attributes and weights join the labels as bins of falling
    width on a signed-logarithmic scale. On graphs with labels alone it is the wl map.
    """

    name: Literal["wl_attributed"] = "wl_attributed"
    iterations: Iterations = 3
    metric: Metric = "tanimoto"

    reads = ALL_DATA
    handling = WL_HANDLING._replace(negative_weights="binned apart from positive ones")
    cheaper = "use fewer iterations, or send fewer graphs"

    def _cost(self, batch: GraphBatch) -> Cost:
        steps = refinement_steps(batch, self.iterations)
        memory = 24.0 * (self.iterations + 1) * len(batch.node_labels)
        if batch.carried.isdisjoint(_NUMBERS):
            return Cost(steps, memory)
        numbers = batch.node_counts * batch.width("node_attributes")
        numbers += batch.edge_counts * (1 + batch.width("edge_attributes"))
        return Cost(4 * steps + 40 * numbers, 4 * memory)

    def node_colours(self, batch: GraphBatch) -> NodeColours:
        plain, depths = refine(batch, self.iterations), range(self.iterations + 1)
        if batch.carried.isdisjoint(_NUMBERS):
            return NodeColours(plain[:, None], depths)
        nodes = _signed_log(batch.node_attributes, _ATTRIBUTE_KNEE)
        edges = _signed_log(batch.edge_attributes, _ATTRIBUTE_KNEE)
        weights = _signed_log(np.append(batch.edge_weights, 1.0), _WEIGHT_KNEE)
        weights = (weights[:-1] - weights[-1]).reshape(-1, 1)
        levels = [plain]
        for width in _BIN_WIDTHS:
            node_labels = _join_bins(batch.node_labels, nodes, width, 0)
            edge_labels = _join_bins(batch.edge_labels, edges, width, 0)
            edge_labels = _join_bins(edge_labels, weights, width, _FIRST_WEIGHT_AXIS)
            levels.append(refine(batch, self.iterations, node_labels, edge_labels))
        return NodeColours(np.stack(levels, axis=1), depths, 1 / len(levels))

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        colours, depths, weight, *_ = self.node_colours(batch)
        per_node = colours.shape[1] * len(depths)
        return SparseMaps.tally(batch.node_offsets * per_node, colours, weight)


def _signed_log(values: Floats, knee: float) -> Floats:
    return np.asarray(np.sign(values) * (np.log(np.abs(values) + knee) - np.log(knee)))


@compiled
def _join_bins(labels: Hashes, positions: Floats, width: float, first_axis: int) -> Hashes:
    """Bin 0, where absent attributes and weights of 1 fall, leaves a label as it is."""
    joined = labels.copy()
    level = np.int64(1024 * width)
    for item in range(len(labels)):
        for axis in range(positions.shape[1]):
            bin_number = np.int64(np.rint(positions[item, axis] / width))
            if bin_number:
                joined[item] += combine(combine(level, first_axis + axis), bin_number)
    return joined
