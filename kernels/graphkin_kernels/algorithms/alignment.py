"""Pairs of nodes that keep edges, for choosing among the matchings that a method rates equally.

A method sees only so far around each node, so on a cycle or a grid very many matchings are
optimal. Each way of matching takes the aligned pairs wherever that costs its score nothing.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from graphkin_kernels.algorithms.alignment_growth import grow_alignment
from graphkin_kernels.algorithms.isomorphism import find_isomorphism
from graphkin_kernels.algorithms.refinement import refine
from graphkin_kernels.algorithms.simple_graph import SimpleGraph, component_sizes, simple_graph
from graphkin_kernels.arrays import Array, Ints
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import Data
from graphkin_kernels.runtime.budget import require

_ROUNDS = 8


class Alignment(NamedTuple):
    """One to one, in the batch's node numbers."""

    first: Ints
    second: Ints
    is_isomorphism: bool = False


def align(batch: GraphBatch, read: Collection[Data], classes: Array) -> Alignment:
    """`classes` is equal for the nodes that a method cannot tell apart by what it has `read`."""
    nodes, edges = len(classes), len(batch.edges)
    cure = "send smaller graphs, or ask for the similarity alone"
    require(1000 * nodes + 300 * edges, 600 * nodes + 130 * edges, work="this matching", cure=cure)
    classes = _numbered(classes)
    # Labels that the method leaves unread are kept if all can be, and otherwise ignored.
    seen = batch.restricted({*read, "direction"})
    unread = (batch.carried - seen.carried) & {"node_labels", "edge_labels"}
    for graphs in [batch, seen] if unread else [seen]:
        pair = simple_graph(graphs)
        # These tell apart what colours cannot, such as cycles of different lengths.
        components = component_sizes(pair.starts, pair.neighbours)
        alike = _joint(_joint(classes, _numbered(pair.labels)), components)
        if (partners := find_isomorphism(pair, alike)) is not None:
            return Alignment(np.arange(len(partners)), partners, is_isomorphism=True)
    levels = [*map(_numbered, refine(seen, _ROUNDS).T[::-1]), classes]
    levels.insert(0, _joint(levels[0], components))
    levels.sort(key=lambda colours: -colours.max())
    # Two versions of one graph often number their nodes alike, which no search need discover.
    alongside = np.arange(pair.node_offsets[1], 2 * pair.node_offsets[1])
    alongside[alongside >= nodes] = -1
    choices = grow_alignment(pair, levels), alongside
    partners = max(choices, key=lambda choice: _kept_edges(pair, choice))
    return Alignment(np.flatnonzero(partners >= 0), partners[partners >= 0])


def _kept_edges(pair: SimpleGraph, partners: Ints) -> int:
    starts, nodes, kinds, split = pair.starts, pair.neighbours, pair.relations, pair.node_offsets[1]
    count, half = len(starts) - 1, starts[split]
    sources = np.repeat(np.arange(count), np.diff(starts))
    images = partners[sources[:half]], partners[nodes[:half]]
    cells = sources[half:] * count + nodes[half:]
    wanted = np.where(np.minimum(*images) < 0, -1, images[0] * count + images[1])
    _, ours, theirs = np.intersect1d(wanted, cells, return_indices=True)
    return int(np.count_nonzero(kinds[ours] == kinds[half + theirs]))


def _joint(first: Ints, second: Ints) -> Ints:
    return _numbered(first * (second.max() + 1) + second)


def _numbered(keys: Array) -> Ints:
    return np.unique(keys, return_inverse=True)[1]
