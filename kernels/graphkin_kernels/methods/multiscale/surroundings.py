"""What each node sees around it: exactly where few nodes are near, and in outline where many."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.algorithms.node_measures import shared_neighbours
from graphkin_kernels.algorithms.simple_graph import SimpleGraph
from graphkin_kernels.arrays import Flags, Floats, Hashes, Ints, Nodes
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.hashing import combine, mix
from graphkin_kernels.methods.multiscale.cycles import cycle_lengths
from graphkin_kernels.runtime.budget import Meter, spend

# Walks of one or two steps from a node. An atom of an organic molecule seldom has more than 16.
FEW_WALKS, MANY_WALKS = 16, 24
FURTHER_ROUNDS = 5
_OWN = np.uint64(0xA0761D6478BD642F)


class Surroundings(NamedTuple):
    """One entry per node of a batch, unless said otherwise."""

    labels: Hashes
    """Of a list label's first entry, or of any other label."""
    sparseness: Floats
    """From 1 at `FEW_WALKS` down to 0 at `MANY_WALKS`."""
    detailed: Flags
    """Whether it has a list label, a loop, or an edge that is labelled, one-way or repeated."""
    details: Hashes
    """Of its whole label, its loops, and the labels, directions and repeats of its edges."""
    cycles: Ints
    dense_graphs: Flags
    """By graph: whether some node's sparseness is below 1. Triangles are counted only in these."""
    shared: Ints
    """By link: its triangles, at its end of higher degree, and elsewhere -1."""
    triangles: Ints
    """Counted twice."""
    colours: Hashes
    """Three rows: Weisfeiler-Lehman colours of `labels` on the simple graph, at radius 1 to 3."""
    far_colours: Hashes
    """Of all the above, at every node within `FURTHER_ROUNDS` steps."""


def short_labels(batch: GraphBatch) -> Hashes:
    """The `labels` of `Surroundings`."""
    firsts = batch.first_entries
    lists, entries = (
        np.fromiter(each, np.uint64, len(firsts)) for each in (firsts, firsts.values())
    )
    return _first_entries(batch.node_labels, lists, entries)


@compiled
def _first_entries(labels: Hashes, lists: Hashes, entries: Hashes) -> Hashes:
    mask = 15
    while mask < 8 * len(lists):
        mask = 2 * mask + 1
    rows = np.full(mask + 1, -1, np.int32)
    for row in range(len(lists)):
        slot = np.int64(lists[row]) & mask
        while rows[slot] >= 0:
            slot = (slot + 1) & mask
        rows[slot] = row
    firsts = np.empty_like(labels)
    for node, label in enumerate(labels):
        slot = np.int64(label) & mask
        while rows[slot] >= 0 and lists[rows[slot]] != label:
            slot = (slot + 1) & mask
        firsts[node] = mix(entries[rows[slot]] if rows[slot] >= 0 else label)
    return firsts


@compiled
def surroundings_of(meter: Meter, simple: SimpleGraph, labels: Hashes) -> Surroundings:
    node_offsets, _, starts, neighbours, _ = simple
    owners, sparseness, detailed, details, dense = _survey(simple, labels)
    cycles = cycle_lengths(meter, node_offsets, starts, owners, neighbours, sparseness)
    shared = shared_neighbours(meter, np.flatnonzero(dense), node_offsets, starts, neighbours)
    triangles = np.zeros(len(labels), np.int64)
    for graph in np.flatnonzero(dense):
        for link in range(starts[node_offsets[graph]], starts[node_offsets[graph + 1]]):
            triangles[owners[link]] += max(shared[link], 0)
            triangles[neighbours[link]] += max(shared[link], 0)
    colours, far = _refine(meter, owners, neighbours, labels, details, cycles, triangles)
    return Surroundings(
        labels, sparseness, detailed, details, cycles, dense, shared, triangles, colours, far
    )


@compiled
def _survey(simple: SimpleGraph, labels: Hashes) -> tuple[Nodes, Floats, Flags, Hashes, Flags]:
    """The node that each link leaves, `sparseness`, `detailed`, `details` and `dense_graphs`."""
    node_offsets, full_labels, starts, neighbours, relations = simple
    owners, plain = np.zeros(len(neighbours) + 1, np.int32), combine(mix(0), mix(0))
    for start in starts[1:]:
        owners[np.uint64(start)] += 1
    # Running totals by link: a node's sum is a difference, and no loop's end is mispredicted.
    totals, owner = np.zeros((len(neighbours) + 1, 2), np.uint64), 0
    walks_and_specials, related = np.uint64(0), np.uint64(0)
    for link in range(len(neighbours)):
        owner += owners[link]
        owners[link], other = owner, np.uint32(neighbours[link])
        walks = min(1 + starts[other + 1] - starts[other], MANY_WALKS)
        walks_and_specials += np.uint64(walks << 32 | (relations[link] != plain))
        related += relations[link]
        totals[link + 1, 0], totals[link + 1, 1] = walks_and_specials, related
    sparseness, detailed = np.empty(len(labels)), labels != full_labels
    details, dense = np.empty_like(labels), np.zeros(len(node_offsets) - 1, np.bool_)
    for graph in range(len(dense)):
        most_walks = 0
        for node in range(np.uint64(node_offsets[graph]), np.uint64(node_offsets[graph + 1])):
            first, last = np.uint64(starts[node]), np.uint64(starts[node + np.uint64(1)])
            own = np.int64(totals[last, 0] - totals[first, 0])
            walks = int(own >> 32)
            most_walks = max(most_walks, walks)
            sparseness[node] = min(max(MANY_WALKS - walks, 0) / (MANY_WALKS - FEW_WALKS), 1.0)
            detailed[node] |= own & 0xFFFFFFFF != 0
            details[node] = mix(full_labels[node] + totals[last, 1] - totals[first, 1])
        dense[graph] = most_walks > FEW_WALKS
    return owners[:-1], sparseness, detailed, details, dense


@compiled
def _refine(
    meter: Meter,
    owners: Nodes,
    neighbours: Ints,
    labels: Hashes,
    details: Hashes,
    cycles: Ints,
    triangles: Ints,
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
        if spend(meter, 2 * len(owners)):
            break
        _recolour(owners, neighbours, far, received, far)
    return colours, far


@compiled
def _recolour(owners: Nodes, neighbours: Ints, old: Hashes, received: Hashes, new: Hashes) -> None:
    """One flat loop over links, since short loops over each node's links mispredict their ends."""
    for link in range(len(owners)):
        received[np.uint32(owners[link])] += old[np.uint64(neighbours[link])]
    for node in range(len(old)):
        received[node] = mix(old[node] * _OWN + received[node])
    for node in range(len(old)):
        new[node], received[node] = received[node], 0
