"""The implicit form of the shortest-path kernel, which can compare node attributes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphkin_kernels.algorithms.binning import log_bin
from graphkin_kernels.algorithms.shortest_paths import search_hops, search_lengths
from graphkin_kernels.arrays import Floats, Hashes, Ints, Nodes, offsets_of
from graphkin_kernels.compare.pairwise import Pairwise, key_histograms
from graphkin_kernels.compare.vertex_kernel import vertex_kernel_table
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.runtime.budget import Meter, checkpoint, metered, spend

_PLACED_AT_ONCE = 1 << 18


class Paths(NamedTuple):
    node_offsets: Ints
    labels: Hashes
    attributes: Floats
    length_offsets: Ints
    lengths: Floats
    """Each graph's distinct distances, rising. The last is infinite, and stands for no path."""
    table_offsets: Ints
    tables: Nodes
    """For each graph's pairs of nodes, row by row, the position of their distance in its list."""
    shares: Floats
    """Likewise, the share of a pair that goes to the next position; empty if none is shared."""


@dataclass(frozen=True)
class PathSums(Pairwise[Paths]):
    """The sum over equally long paths u..v and u'..v' of kV(u, u') kV(v, v').

    Summing over v for each distance first takes n n' (n + n') steps instead of n² n'².
    """

    arc_lengths: Callable[[GraphBatch], Floats]
    unit: float
    """What distances are rounded to, or 0 to share each between two logarithmic bins."""
    limit: float

    def prepare(self, batch: GraphBatch) -> Paths:
        starts, neighbours, _ = batch.outgoing
        arc_lengths = self.arc_lengths(batch)
        lengths: list[Floats] = [np.zeros(0)]
        table_offsets = offsets_of(batch.node_counts**2)
        tables = np.empty(table_offsets[-1], np.int32)
        shares = np.empty(0 if self.unit else len(tables), np.float32)
        for graph in range(len(batch)):
            own_starts = starts[batch.node_offsets[graph] : batch.node_offsets[graph + 1] + 1]
            distances = metered(
                _all_distances, own_starts, neighbours, arc_lengths, self.limit
            ).ravel()
            rounded = metered(_bins_of, distances, self.unit, shares[table_offsets[graph] :])
            distinct, places = np.unique(rounded), tables[table_offsets[graph] :]
            if not self.unit:
                distinct = np.union1d(distinct, distinct + 1)
            for start in range(0, len(rounded), _PLACED_AT_ONCE):
                checkpoint()
                strip = rounded[start : start + _PLACED_AT_ONCE]
                places[start : start + len(strip)] = distinct.searchsorted(strip)
            lengths.append(distinct)
        return Paths(
            *(batch.node_offsets, batch.node_labels, batch.node_attributes),
            offsets_of(list(map(len, lengths[1:]))),
            np.concatenate(lengths),
            table_offsets,
            tables,
            shares,
        )

    def score(self, left: Paths, right: Paths, rows: Ints, columns: Ints) -> Floats:
        return metered(_score, left, right, rows, columns)

    def work(self, batch: GraphBatch) -> Floats:
        nodes = batch.node_counts[:, None]
        # Pairs of nodes with equal labels, each of which costs an exponential and a row of sums.
        alike = key_histograms(batch.node_offsets, batch.node_labels)
        per_alike = 10 + batch.node_attributes.shape[1] + 0.7 * nodes
        work = np.hstack((nodes * np.sqrt(5 + 0.3 * nodes), alike * np.sqrt(per_alike)))
        return work if self.unit else 1.5 * work  # two bins for each pair

    def preparing_steps(self, batch: GraphBatch) -> float:
        nodes = batch.node_counts.astype(np.float64)
        return float(nodes @ (60 * nodes + 2 * batch.edge_counts) + 2e4 * len(batch))

    def scratch(self, left: GraphBatch, right: GraphBatch | None) -> float:
        pairs = np.concatenate(
            [side.node_counts**2.0 for side in (left, right) if side is not None]
        )
        return float((12 if self.unit else 16) * pairs.sum() + 50 * pairs.max(initial=0))


@compiled
def _all_distances(
    meter: Meter, starts: Ints, neighbours: Nodes, lengths: Floats, limit: float
) -> Floats:
    nodes = len(starts) - 1
    table, order = np.full((nodes, nodes), np.inf), np.empty(nodes, np.int32)
    heap, places = np.empty(nodes, np.int32), np.empty(nodes, np.int32)
    for source in range(nodes):
        row = table[source]
        if len(lengths):
            search_lengths(starts, neighbours, lengths, source, limit, order, row, heap, places)
        else:
            search_hops(starts, neighbours, source, limit, order, row)
        row[source] = np.inf
        if spend(meter, nodes + (starts[-1] - starts[0]) // 8):
            break
    return table


@compiled
def _bins_of(meter: Meter, distances: Floats, unit: float, shares: Floats) -> Floats:
    bins = np.empty(len(distances))
    for pair in range(len(distances)):
        if unit:
            bins[pair] = np.rint(distances[pair] / unit)
        else:
            bins[pair], shares[pair] = log_bin(distances[pair])
        if spend(meter, 1 if unit else 10):
            break
    return bins


@compiled
def _score(meter: Meter, ours: Paths, theirs: Paths, rows: Ints, columns: Ints) -> Floats:
    scores = np.zeros(len(rows))
    for pair in range(len(rows)):
        row, column = rows[pair], columns[pair]
        alike = vertex_kernel_table(
            meter,
            *(ours.labels, ours.attributes, ours.node_offsets[row], ours.node_offsets[row + 1]),
            *(theirs.labels, theirs.attributes),
            *(theirs.node_offsets[column], theirs.node_offsets[column + 1]),
        )
        if spend(meter, 0):
            break
        scores[pair] = _sum_paths(
            meter,
            alike,
            ours.lengths[ours.length_offsets[row] : ours.length_offsets[row + 1]],
            ours.tables[ours.table_offsets[row] :],
            ours.shares[ours.table_offsets[row] :],
            theirs.lengths[theirs.length_offsets[column] : theirs.length_offsets[column + 1]],
            theirs.tables[theirs.table_offsets[column] :],
            theirs.shares[theirs.table_offsets[column] :],
        )
    return scores


@compiled
def _sum_paths(
    meter: Meter,
    alike: Floats,
    lengths: Floats,
    table: Nodes,
    shares: Floats,
    their_lengths: Floats,
    their_table: Nodes,
    their_shares: Floats,
) -> float:
    nodes, their_nodes = alike.shape
    as_theirs, match = np.full(len(lengths), -1, np.int64), 0
    for length in range(len(lengths) - 1):
        while their_lengths[match] < lengths[length]:
            match += 1
        if their_lengths[match] == lengths[length]:
            as_theirs[length] = match
    # For one source, a row per distance: how alike its targets are to each of their nodes.
    # Row 0 stays empty, for the distances at which it has no target.
    most_rows = (2 if len(shares) else 1) * nodes + 1
    sums, row_of = np.zeros((most_rows, their_nodes)), np.zeros(len(their_lengths) + 1, np.uint64)
    length_of, total = np.empty(most_rows, np.int64), 0.0
    for source in range(nodes):
        used, steps = 0, nodes * (8 + their_nodes) // 8
        for target in range(nodes):
            share = shares[source * nodes + target] if len(shares) else 0.0
            for above in range(2 if share else 1):
                length = as_theirs[table[source * nodes + target] + above]
                if length < 0:
                    continue
                if row_of[length] == 0:
                    used += 1
                    row_of[length], length_of[used] = used, length
                    for node in range(their_nodes):
                        sums[used, node] = 0.0
                row, weight = row_of[length], share if above else 1 - share
                for node in range(their_nodes):
                    sums[row, node] += weight * alike[target, node]
        for their_source in range(their_nodes):
            if alike[source, their_source]:
                ends, first = 0.0, their_source * their_nodes
                for node in range(their_nodes):
                    ends += sums[row_of[np.uint32(their_table[np.uint64(first + node)])], node]
                for node in range(their_nodes if len(shares) else 0):
                    place = their_table[first + node]
                    rise = sums[row_of[place + 1], node] - sums[row_of[place], node]
                    ends += their_shares[first + node] * rise
                total += alike[source, their_source] * ends
                steps += their_nodes // 2
        for row in range(1, used + 1):
            row_of[length_of[row]] = 0
        if spend(meter, steps):
            break
    return total
