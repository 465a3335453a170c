"""Sparse products whose every bit is independent of how the nodes are numbered.

A transport plan or a k-means result can jump when its input changes in the last bit, and a
floating-point sum depends on the order of its terms. So each term here is first rounded to a grid
on which the whole sum is exact, by adding and subtracting a number larger than any partial sum.
"""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.algorithms.walks import arc_targets
from graphkin_kernels.arrays import Floats, Hashes, Ints, Nodes
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.hashing import combine
from graphkin_kernels.runtime.budget import UNMETERED, Meter, metered, spend

_ALL_BUT_SIGN = (1 << 63) - 1
_FEW_NUMBERS = 4000
_STRIP = 128  # entries that are counted as spent at once


class Sparse(NamedTuple):
    """A matrix in CSR form. Repeated entries add up."""

    starts: Ints
    columns: Ints
    weights: Floats


def multiply(matrix: Sparse, values: Floats) -> Floats:
    """`matrix @ values`, whatever the order of each row's entries."""
    if values.size + len(matrix.columns) < _FEW_NUMBERS:
        return _multiply(UNMETERED, matrix, values)
    return metered(_multiply, matrix, values)


@compiled
def _multiply(meter: Meter, matrix: Sparse, values: Floats) -> Floats:
    starts, columns, weights = matrix
    width = values.shape[1]
    patterns = values.view(np.int64)  # magnitudes sort as their bits do, and faster
    largest = np.empty(len(values), np.float64)
    for row in range(len(values)):
        pattern = 0
        for axis in range(width):
            pattern = max(pattern, patterns[row, axis] & _ALL_BUT_SIGN)
        largest[row] = np.int64(pattern).view(np.float64)
    product, counted = np.empty((len(starts) - 1, width), np.float64), 0
    for row in range(len(product)):
        entries = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
        bound = 0.0
        for entry in entries:
            bound = max(bound, abs(weights[entry]) * largest[np.uint64(columns[entry])])
        bound *= 4 * (starts[row + 1] - starts[row])
        for axis in range(width):
            product[row, axis] = 0.0
        for entry in entries:
            column, weight = np.uint64(columns[entry]), weights[entry]
            for axis in range(width):
                product[row, axis] += (weight * values[column, axis] + bound) - bound
        if starts[row + 1] - counted > _STRIP:
            if spend(meter, (starts[row + 1] - counted) * (1 + width // 8)):
                break
            counted = starts[row + 1]
    return product


@compiled
def hash_rows(matrix: Sparse, keys: Hashes) -> Hashes:
    """Equal for rows that `multiply` cannot tell apart, given a key for each row of values."""
    starts, columns, weights = matrix
    patterns = weights.view(np.uint64)
    hashes = np.zeros(len(starts) - 1, np.uint64)
    for row in range(len(hashes)):
        for entry in range(starts[row], starts[row + 1]):
            hashes[row] += combine(keys[columns[entry]], patterns[entry])
    return hashes


@compiled
def input_rows(
    node_offsets: Ints,
    owners: Ints,
    label_columns: Ints,
    degree_columns: Ints,
    attributes: Floats,
    first_attribute: int,
    extra: int,
) -> Sparse:
    """Each node's ones, in the columns of its labels and any degree, and then its attributes.

    After each graph come `extra` empty rows.
    """
    size = len(owners) + len(degree_columns) + attributes.size
    starts = np.zeros(len(attributes) + extra * (len(node_offsets) - 1) + 1, np.int64)
    columns, weights = np.empty(size, np.int64), np.full(size, 1.0)
    entry = label = 0
    for graph in range(len(node_offsets) - 1):
        for node in range(node_offsets[graph], node_offsets[graph + 1]):
            while label < len(owners) and owners[label] == node:
                columns[entry], entry, label = label_columns[label], entry + 1, label + 1
            if len(degree_columns):
                columns[entry], entry = degree_columns[node], entry + 1
            for axis in range(attributes.shape[1]):
                columns[entry], weights[entry] = first_attribute + axis, attributes[node, axis]
                entry += 1
            starts[node + extra * graph + 1] = entry
        starts[node_offsets[graph + 1] + extra * (graph + 1)] = entry
    return Sparse(starts, columns, weights)


def run_means(values: Floats, offsets: Ints) -> Floats:
    """The mean of each run of rows, whatever their order."""
    sums = multiply(Sparse(offsets, np.arange(len(values)), np.ones(len(values))), values)
    return np.asarray(sums / np.diff(offsets)[:, None])


def neighbour_means(batch: GraphBatch) -> Sparse:
    """Takes each node to the weighted sum of its successors over their number."""
    starts, _, edges = batch.outgoing
    degrees = np.diff(starts)
    return Sparse(starts, arc_targets(batch), batch.edge_weights[edges] / degrees.repeat(degrees))


def channel_diffusion(batch: GraphBatch, channels: Floats, *, virtual_node: bool) -> Sparse:
    """The sum over the columns f of `channels` of D_f^-½ (W_f + I) D_f^-½.

    D_f holds the row sums of |W_f + I|. A virtual node comes last in its graph, and is joined to
    all n others by 1/n in every channel.
    """
    starts, neighbours, edges = batch.outgoing
    degrees = 1 + multiply(Sparse(starts, edges, np.ones(len(edges))), np.abs(channels))
    if virtual_node:
        degrees += (1 / batch.node_counts).repeat(batch.node_counts)[:, None]
    arrays = (batch.node_offsets, starts, neighbours, edges)
    return _channel_diffusion(*arrays, channels, 1 / np.sqrt(degrees), int(virtual_node))


@compiled
def _channel_diffusion(
    node_offsets: Ints,
    starts: Ints,
    neighbours: Nodes,
    edges: Ints,
    channels: Floats,
    scales: Floats,
    extra: int,
) -> Sparse:
    graphs, (nodes, width) = len(node_offsets) - 1, scales.shape
    size = len(edges) + nodes + extra * (2 * nodes + graphs)
    rows = np.empty(nodes + extra * graphs + 1, np.int64)
    columns, weights = np.empty(size, np.int64), np.empty(size, np.float64)
    rows[0] = entry = 0
    for graph in range(graphs):
        first, last, shift = node_offsets[graph], node_offsets[graph + 1], extra * graph
        for node in range(first, last):
            for arc in range(starts[node], starts[node + 1]):
                other, weight = first + neighbours[arc], 0.0
                for channel in range(width):
                    scale = scales[node, channel] * scales[other, channel]
                    weight += channels[edges[arc], channel] * scale
                columns[entry], weights[entry] = other + shift, weight
                entry += 1
            own = link = 0.0
            for channel in range(width):
                own += scales[node, channel] ** 2
                link += scales[node, channel]
            columns[entry], weights[entry] = node + shift, own
            if extra:  # the virtual node's degree is 2 in every channel
                columns[entry + 1], weights[entry + 1] = (
                    last + shift,
                    link / (last - first) / 2**0.5,
                )
            entry += 1 + extra
            rows[node + shift + 1] = entry
        if extra:
            for node in range(first + shift, last + shift):
                columns[entry], weights[entry] = node, weights[rows[node + 1] - 1]
                entry += 1
            columns[entry], weights[entry] = last + shift, width / 2
            entry += 1
            rows[last + shift + 1] = entry
    return Sparse(rows, columns, weights)
