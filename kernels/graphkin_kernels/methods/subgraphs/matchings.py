"""The implicit form of the subgraph kernels: summing over the matchings between two graphs.

Each set of the first graph grows from a smaller one, and so do its matchings into the second.
That meets each clique of the product graph once, without building the product graph.
"""

from dataclasses import dataclass
from math import factorial
from typing import NamedTuple

import numpy as np

from graphkin_kernels.algorithms.connected_subsets import (
    MOST_NODES,
    all_sets,
    estimate_sets,
    list_more,
    new_listing,
    new_search,
    onward_links,
    tie,
)
from graphkin_kernels.algorithms.simple_graph import SimpleGraph, find_link, simple_graph
from graphkin_kernels.arrays import Floats, Hashes, Ints, sizes_of, sum_runs
from graphkin_kernels.compare.pairwise import Pairwise
from graphkin_kernels.compare.vertex_kernel import vertex_kernel_table
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.subgraphs.subgraph_classes import classify, new_workspace
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import Meter, checkpoint, metered, spend

_BUFFERED_SETS = 1 << 14
_TAKEN = np.uint64(0x589965CC75374CC3)  # spoils the tie of a node that is already matched


class Sets(NamedTuple):
    """The fields of a Listing of all sets, graph after graph, and what a matching needs to know."""

    offsets: Ints
    depths: Ints
    nodes: Ints
    ties: Hashes
    anchors: Ints
    """The position of an earlier member that is linked to the new one."""
    ends: Ints
    """Where the sets that grow from this one end."""
    weights: Floats


Prepared = tuple[SimpleGraph, Floats, Sets]


@dataclass(frozen=True)
class Matchings(Pairwise[Prepared]):
    size: int
    connected: bool
    decay: float
    once_per_pair: bool
    """Whether two isomorphic sets score once, however many matchings they have."""

    def simple(self, batch: GraphBatch) -> SimpleGraph:
        return (
            simple_graph(batch)
            if self.connected or self.size == 1
            else simple_graph(batch).completed()
        )

    def sets(self, simple: SimpleGraph) -> Floats:
        """Estimates by graph and size, from links that need not be completed."""
        if self.connected:
            return estimate_sets(simple, self.size)
        return all_sets(np.diff(simple.node_offsets), self.size)

    def prepare(self, batch: GraphBatch) -> Prepared:
        simple, nodes = self.simple(batch), len(batch.node_labels)
        search, parts, listed = new_search(nodes), [], _BUFFERED_SETS
        while listed == _BUFFERED_SETS:
            checkpoint()
            listing = new_listing(_BUFFERED_SETS)
            listed = list_more(simple, self.size, nodes, search, listing)
            parts.append([field[:listed] for field in listing])
        depths, added, ties = (np.concatenate(field) for field in zip(*parts, strict=True))
        offsets = np.append(np.flatnonzero(depths == 0), len(depths))[batch.node_offsets]
        anchors, ends, automorphisms = metered(_annotate, simple, depths, added, self.once_per_pair)
        weights = self.decay ** (depths + 1.0) / automorphisms
        sets = Sets(offsets, depths, added, ties, anchors, ends, weights)
        return simple, batch.node_attributes, sets

    def score(self, left: Prepared, right: Prepared, rows: Ints, columns: Ints) -> Floats:
        return metered(_score, *left, *right[:2], rows, columns)

    def work(self, batch: GraphBatch) -> Floats:
        simple = simple_graph(batch)
        sets = self.sets(simple)
        columns = [batch.node_counts * (9.0 + batch.node_attributes.shape[1]) ** 0.5]
        degrees = sizes_of(simple.starts).astype(np.float64)
        neighbours_degrees = 1 + sum_runs(onward_links(simple), simple.starts)
        for size in range(2, self.size + 1):
            # The chance of equal labels, among the nodes that are in most sets.
            presence = neighbours_degrees ** ((size - 2) * self.connected)
            shares = SparseMaps.tally(batch.node_offsets, simple.labels, presence)
            alike = sum_runs(shares.values**2, shares.offsets)
            alike /= sum_runs(presence, batch.node_offsets) ** 2
            count = sets[:, size - 1]
            orders = max(factorial(size - 1) / 2, 1)
            tried = np.maximum(count**2 * orders * alike ** (size - 1), count)
            # However rare its labels, a set is sought among all neighbours of one of its nodes.
            searched: Floats = batch.node_counts.astype(np.float64)
            if self.connected:  # a node is in about degree^(size - 1) sets
                searched = sum_runs(degrees**size, batch.node_offsets)
                searched /= np.maximum(sum_runs(degrees ** (size - 1), batch.node_offsets), 1)
            columns.append(np.sqrt(12 * tried + 2 * count * searched))
        return np.column_stack(columns)

    def preparing_steps(self, batch: GraphBatch) -> float:
        per_set = 35 + (10 + factorial(self.size) / 2) * self.size**2 * self.once_per_pair
        return float(per_set * self.sets(simple_graph(batch)).sum())

    def scratch(self, left: GraphBatch, right: GraphBatch | None) -> float:
        sides = [side for side in (left, right) if side is not None]
        widest = max(float(side.node_counts.max(initial=0)) for side in sides)
        return float(
            8 * widest**2 + sum(100 * self.sets(simple_graph(side)).sum() for side in sides)
        )


@compiled
def _annotate(
    meter: Meter, simple: SimpleGraph, depths: Ints, nodes: Ints, symmetries: bool
) -> tuple[Ints, Ints, Ints]:
    anchors, ends = np.zeros(len(depths), np.int64), np.full(len(depths), len(depths), np.int64)
    automorphisms, workspace = np.full(len(depths), 1, np.int64), new_workspace()
    members, open_sets = np.zeros(MOST_NODES, np.int64), np.zeros(MOST_NODES, np.int64)
    for position in range(len(depths)):
        depth, node = depths[position], nodes[position]
        for closed in range(depth, depths[position - 1] + 1 if position else 0):
            ends[open_sets[closed]] = position
        members[depth], open_sets[depth] = node, position
        for earlier in range(depth):
            if find_link(simple.starts, simple.neighbours, node, members[earlier]) >= 0:
                anchors[position] = earlier
        if symmetries:
            automorphisms[position] = classify(simple, members, depth + 1, workspace)[1]
        if spend(meter, 10 * automorphisms[position]):
            break
    return anchors, ends, automorphisms


@compiled
def _score(
    meter: Meter,
    simple: SimpleGraph,
    attributes: Floats,
    sets: Sets,
    their_links: SimpleGraph,
    their_attributes: Floats,
    rows: Ints,
    columns: Ints,
) -> Floats:
    offsets, _, nodes, ties, anchors, ends, weights = sets
    their_offsets, their_labels, starts, neighbours, relations = their_links
    scores, their_ties = np.zeros(len(rows)), np.zeros(len(their_labels), np.uint64)
    # By depth: the set being matched, where its siblings end, the next image to try, the image.
    current, limits = np.zeros(MOST_NODES, np.int64), np.zeros(MOST_NODES, np.int64)
    cursors, images = np.zeros(MOST_NODES, np.int64), np.zeros(MOST_NODES, np.int64)
    products = np.full(MOST_NODES, 1.0)
    for pair in range(len(rows)):
        first, last = simple.node_offsets[rows[pair]], simple.node_offsets[rows[pair] + 1]
        their_first, their_last = their_offsets[columns[pair]], their_offsets[columns[pair] + 1]
        alike = vertex_kernel_table(
            meter,
            *(simple.labels, attributes, first, last),
            *(their_labels, their_attributes, their_first, their_last),
        )
        current[0], limits[0], cursors[0] = offsets[rows[pair]], offsets[rows[pair] + 1], 0
        depth, total = 0, 0.0
        steps = 0
        while depth or current[0] < limits[0]:
            if spend(meter, steps):
                return scores
            entry = current[depth]
            if entry == limits[depth]:
                depth -= 1
                their_ties[images[depth]] -= _TAKEN
                for link in range(starts[images[depth]], starts[images[depth] + 1]):
                    their_ties[neighbours[link]] -= tie(depth, relations[link])
                steps = starts[images[depth] + 1] - starts[images[depth]]
                continue
            anchor, row = images[anchors[entry]], np.uint64(nodes[entry] - first)
            begin, end = (
                (starts[anchor], starts[anchor + 1]) if depth else (their_first, their_last)
            )
            grows, matched, image = ends[entry] > entry + 1, 0.0, 0
            place = begin + cursors[depth]
            while place < end and not (grows and matched):
                image = neighbours[np.uint64(place)] if depth else place
                fits = their_ties[np.uint64(image)] == ties[entry]
                matched += fits * alike[row, np.uint64(image - their_first)]
                place += 1
            steps = 2 + place - begin - cursors[depth]
            total += products[depth] * matched * weights[entry]
            if not (grows and matched):
                current[depth], cursors[depth] = ends[entry], 0
                continue
            cursors[depth], images[depth] = place - begin, image
            their_ties[image] += _TAKEN
            for link in range(starts[image], starts[image + 1]):
                their_ties[neighbours[link]] += tie(depth, relations[link])
            depth += 1
            current[depth], limits[depth], cursors[depth] = entry + 1, ends[entry], 0
            products[depth] = products[depth - 1] * matched
        scores[pair] = total
    return scores
