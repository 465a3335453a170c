"""What is measured of a graph to tell whether it is like others: its shape, labels and numbers."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from graphkin_kernels.algorithms.node_measures import shared_neighbours
from graphkin_kernels.algorithms.simple_graph import component_sizes, simple_graph
from graphkin_kernels.arrays import Array, Floats, Hashes, Ints, sizes_of, sum_runs
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import ATTRIBUTE_KINDS, Data, to_bits
from graphkin_kernels.learn.trust.sketches import sketch
from graphkin_kernels.runtime.budget import metered_if_long
from graphkin_kernels.runtime.threads import map_ranges

_SHAPES = 7
_STEPS_PER_ITEM = 100.0
_ON_NODES = frozenset({"node_labels", "node_attributes"})
_LARGEST = 1e100  # so that squares stay finite


class Measurements(NamedTuple):
    node_offsets: Ints
    node_labels: Hashes
    sketches: Array
    shapes: Floats
    """For each graph, the logarithms of its size, mean degree and greatest degree; how its degrees
    vary; its share of closed wedges; the mean share of it that a node can reach; and its share of
    leaves."""
    numbers: Floats
    """For each graph, the mean and the standard deviation of each attribute and of the weights."""
    lacking: Array
    """For each graph, how many of the kinds of data that the model reads it lacks."""

    @property
    def log_sizes(self) -> Floats:
        return self.shapes[:, 0]


def measure(batch: GraphBatch, reads: frozenset[Data], widths: Mapping[str, int]) -> Measurements:
    """As a model sees these graphs, which `reads` some of their data and knows its `widths`."""
    batch, columns = batch.restricted(reads), number_columns(reads, widths)

    def measure_some(start: int, stop: int) -> tuple[Array, Floats, Floats]:
        some = batch.take(slice(start, stop))
        numbers = [_moments(some, kind, width) for kind, width in columns.items()]
        joined = np.hstack(numbers) if numbers else np.zeros((len(some), 0))
        return sketch(some), _shapes_of(some), joined

    parts = map_ranges(measure_some, _STEPS_PER_ITEM * (batch.node_counts + batch.edge_counts))
    joined = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    sketches, shapes, numbers = joined
    always, with_edges = to_bits(reads & _ON_NODES), to_bits(reads - {"direction"})
    lacking = np.bitwise_count(np.where(batch.edge_counts, with_edges, always) & ~batch.carries)
    return Measurements(batch.node_offsets, batch.node_labels, sketches, shapes, numbers, lacking)


def number_columns(reads: frozenset[Data], widths: Mapping[str, int]) -> dict[str, int]:
    """The kinds of numbers that are read, with the columns of each."""
    columns = {kind: widths[kind] for kind in ATTRIBUTE_KINDS} | {"edge_weights": 1}
    return {kind: width for kind, width in columns.items() if width and kind in reads}


def _moments(batch: GraphBatch, kind: str, width: int) -> Floats:
    offsets = batch.node_offsets if kind == "node_attributes" else batch.edge_offsets
    values = getattr(batch, kind)
    if values.size != offsets[-1] * width:  # these graphs lack the attributes
        return np.zeros((len(batch), 2 * width))
    values, sizes = values.reshape(-1, width).clip(-_LARGEST, _LARGEST), sizes_of(offsets)
    divisors = np.maximum(sizes, 1)[:, None]
    means = sum_runs(values, offsets) / divisors
    squares = np.square(values - means.repeat(sizes, axis=0))
    return np.hstack([means, np.sqrt(sum_runs(squares, offsets) / divisors)])


def _shapes_of(batch: GraphBatch) -> Floats:
    offsets, _, starts, neighbours, _ = simple_graph(batch)
    graphs = np.arange(len(batch)), offsets, starts, neighbours
    triangles = metered_if_long(len(neighbours) ** 1.5, shared_neighbours, *graphs)
    return _shapes(offsets, starts, triangles, component_sizes(starts, neighbours))


@compiled
def _shapes(node_offsets: Ints, starts: Ints, triangles: Ints, components: Ints) -> Floats:
    shapes = np.empty((len(node_offsets) - 1, _SHAPES))
    for graph in range(len(shapes)):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        greatest = squares = leaves = reached = closed = 0
        for node in range(first, last):
            degree = starts[node + 1] - starts[node]
            greatest, squares = max(greatest, degree), squares + degree**2
            leaves, reached = leaves + (degree == 1), reached + components[node]
        for link in range(starts[first], starts[last]):
            closed += max(triangles[link], 0)
        nodes, links = last - first, starts[last] - starts[first]
        mean = links / nodes
        shapes[graph, 0], shapes[graph, 1] = np.log(nodes), np.log1p(mean)
        shapes[graph, 2] = np.log1p(greatest)
        shapes[graph, 3] = np.log1p(np.sqrt(max(squares / nodes - mean**2, 0.0)) / (1 + mean))
        shapes[graph, 4] = 2 * closed / max(squares - links, 1)
        shapes[graph, 5], shapes[graph, 6] = reached / nodes / nodes, leaves / nodes
    return shapes
