"""The features of attributes and weights, on logarithmic grids that suit numbers of any scale."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphkin_kernels.algorithms.simple_graph import SimpleGraph
from graphkin_kernels.arrays import Floats, Hashes, Ints
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.edges import Adjacency
from graphkin_kernels.hashing import combine, hash_text
from graphkin_kernels.methods.multiscale.features import Kind, Listed, on_grid, put
from graphkin_kernels.runtime.budget import Meter, metered, spend

MOST_COLUMNS = 32
CHAINS, SHORT_CHAIN, LONG_CHAIN = 8, 3, 6
EDGE_SHARE = 0.25
"""What numbers on edges weigh beside those on nodes, so that they do not drown the structure."""
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2  # its multiples spread evenly between whole numbers
_VALUE, _DIFFERENCE = range(2)


class Signals(NamedTuple):
    """One kind of numbers, as a few columns on each node."""

    source: np.uint64
    presence: Floats
    """By node, from 0 in a graph without such numbers to 1."""
    values: Floats
    """By node and column: the number, and its difference from the mean of its neighbours'."""
    floors: Floats
    """Likewise: the size below which a value is more and more taken for 0."""
    exponents: Ints
    """By node and column: both are in units of this power of two."""


def signals_of(batch: GraphBatch, simple: SimpleGraph) -> Iterator[Signals]:
    graph = simple.node_offsets, simple.starts, simple.neighbours
    for kind in ("node_attributes", "edge_weights", "edge_attributes"):
        if kind not in batch.carried:
            continue
        numbers = getattr(batch, kind)
        numbers = numbers.reshape(-1, 1) if kind == "edge_weights" else numbers
        offsets = batch.node_offsets if kind == "node_attributes" else batch.edge_offsets
        presence = _presence(offsets, numbers, kind == "edge_weights")
        columns, exponents = metered(_rescaled, offsets, numbers)
        if kind != "node_attributes":
            columns = _at_nodes(columns, batch.outgoing, batch.incoming)
            exponents, presence = np.repeat(exponents, 4, axis=1), presence * EDGE_SHARE
        yield Signals(
            hash_text(kind),
            np.repeat(presence, batch.node_counts),
            *metered(_with_differences, *graph, columns),
            np.repeat(exponents, batch.node_counts, axis=0),
        )


@compiled
def _presence(offsets: Ints, numbers: Floats, are_weights: bool) -> Floats:
    """Attributes that are all 0 are absent. So are weights of 1, and those near it nearly so."""
    presence = np.zeros(len(offsets) - 1)
    for graph in range(len(presence)):
        own, total = numbers[offsets[graph] : offsets[graph + 1]].ravel(), 0.0
        for number in own:
            total += (
                on_grid(np.minimum(abs(number - 1), 1.0))
                if are_weights
                else len(own) * (number != 0)
            )
        presence[graph] = min(4 * total / max(len(own), 1), 1.0)
    return presence


@compiled
def _rescaled(meter: Meter, offsets: Ints, numbers: Floats) -> tuple[Floats, Ints]:
    """At most `MOST_COLUMNS` columns of whole numbers, and each graph's power of two for each.

    Sums of whole numbers neither overflow nor depend on their order.
    """
    width = min(numbers.shape[1], MOST_COLUMNS)
    folds = -(-numbers.shape[1] // width)
    columns = np.zeros((len(numbers), width))
    exponents = np.zeros((len(offsets) - 1, width), np.int64)
    for row in range(len(numbers)):
        for axis in range(numbers.shape[1]):
            # Unequal factors keep apart the axes that share a column.
            columns[row, axis % width] += numbers[row, axis] / (folds + axis // width)
        if spend(meter, 4 * numbers.shape[1]):
            break
    for graph in range(len(exponents)):
        rows = columns[offsets[graph] : offsets[graph + 1]]
        for column in range(width):
            largest = 0.0
            for value in rows[:, column]:
                largest = max(largest, abs(value))
            exponents[graph, column] = exponent = math.frexp(largest)[1] - 32
            for row in range(len(rows)):
                rows[row, column] = np.rint(math.ldexp(rows[row, column], -exponent))
    return columns, exponents


@compiled
def _at_nodes(columns: Floats, outgoing: Adjacency, incoming: Adjacency) -> Floats:
    """For each column on edges, its mean and its largest size on those out of and into a node."""
    summaries = np.zeros((len(outgoing.starts) - 1, 4 * columns.shape[1]))
    for way, (starts, _, edges) in enumerate((outgoing, incoming)):
        for node in range(len(summaries)):
            for column in range(columns.shape[1]):
                total, largest = 0, 0.0
                for edge in edges[starts[node] : starts[node + 1]]:
                    total += int(columns[edge, column])
                    largest = max(largest, abs(columns[edge, column]))
                mean = np.rint(total / max(starts[node + 1] - starts[node], 1))
                summaries[node, 4 * column + 2 * way] = mean
                summaries[node, 4 * column + 2 * way + 1] = largest
    return summaries


@compiled
def _with_differences(
    meter: Meter, node_offsets: Ints, starts: Ints, neighbours: Ints, columns: Floats
) -> tuple[Floats, Floats]:
    nodes, width = columns.shape
    values, floors = np.zeros((nodes, width, 2)), np.zeros((nodes, width, 2))
    totals = np.zeros(width, np.int64)
    for node in range(nodes):
        totals[:], degree = 0, starts[node + 1] - starts[node]
        for other in neighbours[starts[node] : starts[node + 1]]:
            for column in range(width):
                totals[column] += np.int64(columns[node, column] - columns[other, column])
        for column in range(width):
            values[node, column, _VALUE] = columns[node, column]
            values[node, column, _DIFFERENCE] = totals[column] / max(degree, 1)
        if spend(meter, width * (10 + degree)):
            break
    for graph in range(len(node_offsets) - 1):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        for column in range(width):
            typical = _typical_size(values[first:last, column, _VALUE])
            difference = _typical_size(values[first:last, column, _DIFFERENCE])
            floors[first:last, column, _VALUE] = typical / 3
            floors[first:last, column, _DIFFERENCE] = max(typical / 16, difference / 2)
    return values, floors


@compiled
def _typical_size(values: Floats) -> float:
    """The square of the sum of sizes over the sum of their roots, on which zeros have no effect."""
    sizes, roots = 0, 0
    for value in values:
        sizes += int(abs(value))
        roots += int(np.sqrt(abs(value)))
    return max(sizes / max(roots, 1), 1.0) ** 2


@compiled
def number_features(meter: Meter, starts: Ints, labels: Hashes, signals: Signals) -> Listed:
    """Each column's value and difference alone, and chains of several columns together."""
    source, presence, values, floors, exponents = signals
    width, ends = values.shape[1], np.zeros(len(starts), np.int64)
    room = np.count_nonzero(presence) * (4 * width + 2 * CHAINS)
    keys, weights, at = np.empty(room, np.uint64), np.empty(room), 0
    octaves, clearness = np.empty((width, 2)), np.empty((width, 2))
    for node in range(len(labels)):
        if presence[node]:
            label = combine(source, labels[node])
            label_and_degree = combine(label, starts[node + 1] - starts[node])
            for column in range(width):
                for part in (_VALUE, _DIFFERENCE):
                    size = abs(values[node, column, part])
                    octaves[column, part] = np.log2(max(size, 1.0)) + exponents[node, column]
                    clearness[column, part] = min(size / floors[node, column, part], 1.0) ** 2
                for kind, part, context, bin_width in (
                    (Kind.VALUE, _VALUE, label, 1.0),
                    (Kind.DIFFERENCE, _DIFFERENCE, label_and_degree, 4.0),
                ):
                    key = combine(context, 2 * column + (values[node, column, part] > 0))
                    share = presence[node] * clearness[column, part] / width
                    position = octaves[column, part] / bin_width
                    for cell in (np.floor(position), np.floor(position) + 1):
                        near = on_grid(share * (1 - abs(position - cell)))
                        at = put(keys, weights, at, kind, combine(key, np.int64(cell)), near)
            for chain in range(CHAINS):
                key, share = combine(label, chain), on_grid(presence[node] / CHAINS)
                for step in range(LONG_CHAIN):
                    turn = chain * LONG_CHAIN + step
                    column, shift, cell = turn % width, turn * _GOLDEN_RATIO % 1, 0
                    if clearness[column, _VALUE] > 0.5 + shift / 2:
                        cell = 4 * np.int64(np.floor(octaves[column, _VALUE] / 2 + shift))
                        cell += 1 + (values[node, column, _VALUE] > 0)
                    key = combine(key, cell)
                    if step + 1 == SHORT_CHAIN:
                        at = put(keys, weights, at, Kind.SHORT_CHAIN, key, share)
                at = put(keys, weights, at, Kind.LONG_CHAIN, key, share)
            if spend(meter, 50 * width + 10 * CHAINS * LONG_CHAIN):
                break
        ends[node + 1] = at
    return ends, keys[:at], weights[:at]
