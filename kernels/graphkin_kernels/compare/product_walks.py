"""Sums over the walks that two graphs have in common, found on their product graph.

With a weight for ending at a node and a factor for leaving it, the value at a pair of nodes is

    r_0(v, v')   = kV(v, v') * end(v) * end(v')
    r_j+1(v, v') = kV(v, v') * factor(v) * factor(v') * the sum of r_j over equal arcs from them

The product's arcs are never stored: arcs are grouped by their labels, and groups are paired.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from graphkin_kernels.algorithms.walks import arc_targets, walk_sums
from graphkin_kernels.arrays import Array, Floats, Hashes, Ints, sizes_of
from graphkin_kernels.compare.base import check_overflow
from graphkin_kernels.compare.dense import DenseDot
from graphkin_kernels.compare.pairwise import Pairwise, SomeScores, key_histograms
from graphkin_kernels.compare.runs import Runs, match_runs, match_table, sort_into_runs
from graphkin_kernels.compare.vertex_kernel import vertex_kernel
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.representations import DenseVectors
from graphkin_kernels.runtime.budget import Meter, metered, spend

_TOLERANCE = 1e-11
_STRIP = 32  # arcs paired between counts of steps: a count for each would slow small graphs
_SOURCE_SIDE, _TARGET_SIDE = np.uint64(0xE7037ED1A0B428DB), np.uint64(0x589965CC75374CC3)
_LABELLING = frozenset({"node_labels", "edge_labels", "node_attributes"})


class _Sorted(NamedTuple):
    """Nodes sorted by label within each graph, and arcs by their three labels."""

    node_runs: Runs
    labels: Hashes
    attributes: Floats
    ends: Floats
    factors: Floats
    arc_runs: Runs
    sources: Array
    targets: Array


class ProductWalks(Pairwise[_Sorted]):
    @abstractmethod
    def weights(self, batch: GraphBatch) -> tuple[Floats, Floats]:
        """Each node's `end` and `factor`."""

    @abstractmethod
    def lengths(self, batch: GraphBatch) -> Floats:
        """About how many steps each graph takes when paired with itself."""

    def span(self) -> tuple[int, int]:
        """The shortest and the longest walks that count; -1 sums until the series converges."""
        return 0, -1

    def separates(self, batch: GraphBatch) -> bool:
        """Without labels all walks of one length match, and no product graph is needed."""
        return self.span()[1] < 0 and batch.carried.isdisjoint(_LABELLING)

    def steps(self, left: GraphBatch, right: GraphBatch | None) -> float:
        sides = [left, left if right is None else right]
        if not all(map(self.separates, sides)):
            return super().steps(left, right)
        length = max(float(self.lengths(side).max(initial=0)) for side in sides)
        arcs = sum(len(side.edges) + len(side.node_labels) for side in sides)
        return (length + 30) * (0.1 * len(sides[0]) * len(sides[1]) + 5 * arcs)

    def work(self, batch: GraphBatch) -> Floats:
        arc_offsets = batch.outgoing.starts[batch.node_offsets]
        arcs = key_histograms(arc_offsets, _arcs(batch)[0])
        nodes = key_histograms(batch.node_offsets, batch.node_labels)
        lengths, width = self.lengths(batch)[:, None], batch.node_attributes.shape[1]
        if self.span()[1] < 0:  # the rarer equal labels are, the sooner the sum converges
            lengths = lengths * (np.linalg.norm(nodes, axis=1) / batch.node_counts)[:, None]
        sizes = np.column_stack((sizes_of(arc_offsets), batch.node_counts))
        return np.hstack(
            (
                arcs * np.sqrt(lengths),
                nodes * np.sqrt(1.3 * lengths + 4 + (8 + width if width else 0)),
                np.sqrt((arcs > 0) * (15 + 4 * lengths)),
                np.sqrt(sizes * 5.0),
            )
        )

    def preparing_steps(self, batch: GraphBatch) -> float:
        return 200.0 * len(batch.edges) + 80.0 * len(batch.node_labels)

    def scratch(self, left: GraphBatch, right: GraphBatch | None) -> float:
        sides = [left, left if right is None else right]
        if all(map(self.separates, sides)):
            return 48.0 * max(
                len(side) * float(self.lengths(side).max(initial=0)) for side in sides
            )
        # Normalising pairs each graph with itself.
        nodes = [key_histograms(side.node_offsets, side.node_labels) for side in sides]
        return 48 * max(float(np.square(counts).sum(1).max(initial=0)) for counts in nodes)

    def prepare(self, batch: GraphBatch) -> _Sorted:
        ends, factors = self.weights(batch)
        nodes, node_runs = sort_into_runs(batch.node_offsets, batch.node_labels)
        keys, sources, targets = _arcs(batch)
        arcs, arc_runs = sort_into_runs(batch.outgoing.starts[batch.node_offsets], keys)
        ranks = np.empty(len(nodes), np.uint32)
        ranks[nodes] = np.arange(len(nodes)) - np.repeat(batch.node_offsets[:-1], batch.node_counts)
        return _Sorted(
            node_runs,
            batch.node_labels[nodes],
            batch.node_attributes[nodes],
            ends[nodes],
            factors[nodes],
            arc_runs,
            ranks[sources[arcs]],
            ranks[targets[arcs]],
        )

    def score(self, left: _Sorted, right: _Sorted, rows: Ints, columns: Ints) -> Floats:
        return metered(_sum_walks, left, right, rows, columns, *self.span())

    def matrix(self, left: GraphBatch, right: GraphBatch | None, *, normalize: bool) -> Floats:
        if right is None and self.separates(left):
            return DenseDot().matrix(DenseVectors(self._series(left)), None, normalize=normalize)
        return super().matrix(left, right, normalize=normalize)

    def against_some(self, right: GraphBatch, *, normalize: bool) -> SomeScores:
        on_products = cache(partial(super().against_some, right, normalize=normalize))
        theirs = self._series(right) if self.separates(right) else None

        def scores(left: GraphBatch, columns: Ints) -> Floats:
            if theirs is None or not self.separates(left):
                return on_products()(left, columns)
            sides = self._series(left), theirs[columns]
            length = max(rows.shape[1] for rows in sides)
            padded = [np.pad(rows, ((0, 0), (0, length - rows.shape[1]))) for rows in sides]
            return DenseDot().matrix(*map(DenseVectors, padded), normalize=normalize)

        return scores

    def _series(self, batch: GraphBatch) -> Floats:
        """Each graph's sums over its own walks of each length, until they are negligible."""
        ends, factors = self.weights(batch)
        length = 2 * int(self.lengths(batch).max(initial=1)) + 2
        while True:  # directed walks can multiply for long before they settle to their final rate
            series = walk_sums(batch, ends, factors, length)
            with np.errstate(over="ignore"):
                selves = np.square(series).sum(axis=1)
            check_overflow(selves)
            if (series[:, -1] <= _TOLERANCE * np.sqrt(selves)).all():
                return series
            length *= 2


@dataclass(frozen=True)
class FixedWalks(ProductWalks):
    shortest: int
    longest: int
    decay: float

    def weights(self, batch: GraphBatch) -> tuple[Floats, Floats]:
        return np.ones(len(batch.node_labels)), np.full(len(batch.node_labels), self.decay**0.5)

    def lengths(self, batch: GraphBatch) -> Floats:
        return np.full(len(batch), float(self.longest))

    def span(self) -> tuple[int, int]:
        return self.shortest, self.longest


def converging_lengths(ratios: Floats) -> Floats:
    """For `lengths`, where each step multiplies the sum by at most these ratios."""
    return np.asarray(4 + np.log(_TOLERANCE) / np.log(np.clip(ratios, 1e-9, 1 - 1e-9)))


def _arcs(batch: GraphBatch) -> tuple[Hashes, Ints, Ints]:
    """Each arc's key, and its two nodes, numbered within the batch."""
    starts, _, edge_numbers = batch.outgoing
    sources = np.repeat(np.arange(len(batch.node_labels), dtype=np.int64), sizes_of(starts))
    targets = arc_targets(batch)
    keys = batch.node_labels[sources] * _SOURCE_SIDE + batch.node_labels[targets] * _TARGET_SIDE
    return keys + batch.edge_labels[edge_numbers], sources, targets


@compiled
def _sum_walks(
    meter: Meter,
    left: _Sorted,
    right: _Sorted,
    rows: Ints,
    columns: Ints,
    shortest: int,
    longest: int,
) -> Floats:
    scores = np.zeros(len(rows))
    node_matches, arc_matches = match_table(left.node_runs, rows), match_table(left.arc_runs, rows)
    # The pair of nodes v, v' (by rank in their graphs) has the place bases[v] + v'.
    bases = np.empty(len(node_matches), np.int64)
    values, sums, factors = np.empty(0), np.empty(0), np.empty(0)
    labels, attributes, sources, targets = left.labels, left.attributes, left.sources, left.targets
    their_labels, their_attributes = right.labels, right.attributes
    their_sources, their_targets = right.sources, right.targets
    ends, leaving, their_ends, their_leaving = left.ends, left.factors, right.ends, right.factors
    per_pair = 2 + attributes.shape[1] // 2
    for pair in range(len(rows)):
        row, column = rows[pair], columns[pair]
        first, their_first = left.node_runs.items[row], right.node_runs.items[column]
        matched = match_runs(left.node_runs, row, right.node_runs, column, node_matches)
        size = 0
        for match in range(matched):
            start, stop = node_matches[match, 0], node_matches[match, 1]
            size += (stop - start) * (node_matches[match, 3] - node_matches[match, 2])
        if size > len(values):
            values, sums, factors = np.empty(size), np.empty(size), np.empty(size)
        place, term = 0, 0.0
        for match in range(matched):
            for node in range(node_matches[match, 0], node_matches[match, 1]):
                bases[node - first] = place - (node_matches[match, 2] - their_first)
                for other in range(node_matches[match, 2], node_matches[match, 3]):
                    alike = vertex_kernel(
                        labels, attributes, node, their_labels, their_attributes, other
                    )
                    values[place] = alike * ends[node] * their_ends[other]
                    factors[place] = alike * leaving[node] * their_leaving[other]
                    sums[place] = 0.0
                    term += values[place]
                    place += 1
                if spend(meter, (node_matches[match, 3] - node_matches[match, 2]) * per_pair):
                    return scores
        matched = match_runs(left.arc_runs, row, right.arc_runs, column, arc_matches)
        length, total = 0, term if shortest == 0 else 0.0
        while length != longest and term > (_TOLERANCE * total if longest < 0 else 0.0):
            for match in range(matched):
                begin, end = np.uint64(arc_matches[match, 2]), np.uint64(arc_matches[match, 3])
                top, bottom = arc_matches[match, 0], arc_matches[match, 1]
                while True:
                    for arc in range(top, min(top + _STRIP, bottom)):
                        source, target = bases[sources[arc]], bases[targets[arc]]
                        for other_arc in range(begin, end):
                            value = values[np.uint64(target + their_targets[other_arc])]
                            sums[np.uint64(source + their_sources[other_arc])] += value
                    top += _STRIP
                    if top >= bottom:
                        break
                    if spend(meter, _STRIP * int(np.int64(end - begin)) // 2):
                        return scores
            length, term = length + 1, 0.0
            for place in range(size):
                values[place], sums[place] = sums[place] * factors[place], 0.0
                term += values[place]
            if spend(meter, size):
                return scores
            if length >= shortest or not term < np.inf:  # an overflow must reach the caller
                total += term
        scores[pair] = total
    return scores
