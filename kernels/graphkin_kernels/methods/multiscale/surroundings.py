"""What each node sees around it: exactly where few nodes are near, and in outline where many."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.algorithms.node_measures import shared_neighbours
from graphkin_kernels.algorithms.simple_graph import SimpleGraph
from graphkin_kernels.arrays import Flags, Floats, Hashes, Ints
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.hashing import combine, mix
from graphkin_kernels.methods.multiscale.cycles import cycle_lengths
from graphkin_kernels.runtime.budget import checkpoint, metered_if_long

# Walks of one or two steps from a node. An atom of an organic molecule seldom has more than 16.
FEW_WALKS, MANY_WALKS = 16, 24
FURTHER_ROUNDS = 5
_OWN = np.uint64(0xA0761D6478BD642F)


class Surroundings(NamedTuple):
    """One entry per node of a batch."""

    labels: Hashes
    """Of a list label's first entry, or of any other label."""
    sparseness: Floats
    """From 1 at `FEW_WALKS` down to 0 at `MANY_WALKS`."""
    detailed: Flags
    """Whether it has a list label, a loop, or an edge that is labelled, one-way or repeated."""
    details: Hashes
    """Of its whole label, its loops, and the labels, directions and repeats of its edges."""
    cycles: Ints
    triangles: Ints
    """Counted twice, and only in graphs where some node's sparseness is below 1."""
    colours: Hashes
    """Three rows: Weisfeiler-Lehman colours of `labels` on the simple graph, at radius 1 to 3."""
    far_colours: Hashes
    """Of all the above, at every node within `FURTHER_ROUNDS` steps."""


def surroundings_of(batch: GraphBatch, simple: SimpleGraph) -> Surroundings:
    starts, neighbours = simple.starts, simple.neighbours
    lists = np.array(list(batch.first_entries.items()), np.uint64).reshape(-1, 2)
    labels = _first_entries(batch.node_labels, lists)
    owners, sparseness, detailed, details, dense_graphs = _survey(*simple, labels)
    cycles = metered_if_long(100 * len(neighbours), cycle_lengths, starts, neighbours, sparseness)
    triangles = np.zeros(len(labels), np.int64)
    if len(dense_graphs):
        _add_to_ends(owners, neighbours, shared_neighbours(simple, dense_graphs), triangles)
    checkpoint()
    colours = _refine(owners, neighbours, labels, details, cycles, triangles)
    return Surroundings(labels, sparseness, detailed, details, cycles, triangles, *colours)


@compiled
def _first_entries(labels: Hashes, lists: Hashes) -> Hashes:
    """`lists` has a row for each list label: its hash, and that of its first entry."""
    mask = 15
    while mask < 8 * len(lists):
        mask = 2 * mask + 1
    rows = np.full(mask + 1, -1, np.int32)
    for row in range(len(lists)):
        slot = np.int64(lists[row, 0]) & mask
        while rows[slot] >= 0:
            slot = (slot + 1) & mask
        rows[slot] = row
    firsts = np.empty_like(labels)
    for node, label in enumerate(labels):
        slot = np.int64(label) & mask
        while rows[slot] >= 0 and lists[rows[slot], 0] != label:
            slot = (slot + 1) & mask
        firsts[node] = mix(lists[rows[slot], 1] if rows[slot] >= 0 else label)
    return firsts


@compiled
def _survey(
    node_offsets: Ints,
    full_labels: Hashes,
    starts: Ints,
    neighbours: Ints,
    relations: Hashes,
    labels: Hashes,
) -> tuple[Ints, Floats, Flags, Hashes, Ints]:
    """The node that each link leaves, `sparseness`, `detailed`, `details`, the dense graphs."""
    owners, plain = np.empty(len(neighbours), np.int64), combine(mix(0), mix(0))
    sparseness, detailed = np.empty(len(labels)), labels != full_labels
    details, dense = np.empty_like(labels), np.zeros(len(node_offsets) - 1, np.bool_)
    for graph in range(len(dense)):
        for node in range(np.uint64(node_offsets[graph]), np.uint64(node_offsets[graph + 1])):
            walks, special, own = 0, detailed[node], full_labels[node]
            for link in range(np.uint64(starts[node]), np.uint64(starts[1:][node])):
                other = np.uint32(neighbours[link])
                owners[link] = node
                walks += 1 + starts[other + 1] - starts[other]
                special |= relations[link] != plain
                own += relations[link]
            sparseness[node] = min(max(MANY_WALKS - walks, 0) / (MANY_WALKS - FEW_WALKS), 1.0)
            detailed[node], details[node] = special, own
            dense[graph] |= walks > FEW_WALKS
    return owners, sparseness, detailed, details, np.flatnonzero(dense)


@compiled
def _add_to_ends(owners: Ints, neighbours: Ints, counts: Ints, sums: Ints) -> None:
    for link, count in enumerate(counts):
        if count > 0:
            sums[owners[link]] += count
            sums[neighbours[link]] += count


@compiled
def _refine(
    owners: Ints, neighbours: Ints, labels: Hashes, details: Hashes, cycles: Ints, triangles: Ints
) -> tuple[Hashes, Hashes]:
    colours, far = np.empty((3, len(labels)), np.uint64), np.empty_like(labels)
    received = np.zeros_like(labels)
    for radius in range(3):
        before = colours[radius - 1] if radius else labels
        _recolour(owners, neighbours, before, received, colours[radius])
    for node in range(len(labels)):
        rings = np.uint64(cycles[node] + 16 * triangles[node])
        far[node] = mix(colours[2, node] + details[node] + rings)
    for _ in range(FURTHER_ROUNDS):
        _recolour(owners, neighbours, far, received, far)
    return colours, far


@compiled
def _recolour(owners: Ints, neighbours: Ints, old: Hashes, received: Hashes, new: Hashes) -> None:
    """One flat loop over links, since short loops over each node's links mispredict their ends."""
    for link in range(len(owners)):
        received[np.uint64(owners[link])] += old[np.uint64(neighbours[link])]
    for node in range(len(old)):
        received[node] = mix(old[node] * _OWN + received[node])
    for node in range(len(old)):
        new[node], received[node] = received[node], 0
