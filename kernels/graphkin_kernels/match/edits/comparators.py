"""Edit distance and common subgraphs as comparators, which the methods of those names use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Flags, Floats, Ints, sum_runs
from graphkin_kernels.compare.base import Comparator, DistanceComparator
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.match.edits.bundles import BundledBatch
from graphkin_kernels.match.edits.common_subgraph import (
    CommonSubgraphs,
    common_subgraphs,
    largest_components,
)
from graphkin_kernels.match.edits.costs import EditCosts
from graphkin_kernels.match.edits.distance import EditDistances, checked_distance, edit_distances
from graphkin_kernels.match.edits.hard_pair import pair_bytes
from graphkin_kernels.runtime.budget import Account
from graphkin_kernels.runtime.warnings import UNPROVEN, warn

CHEAPER = "send fewer graphs, or lower the method's `effort`"
_PAIRS_AT_ONCE, _BYTES_PER_PAIR = 50_000, 200
_STEPS_PER_PAIR, _STEPS_PER_ELEMENT, _BYTES_PER_ELEMENT = 1000, 150, 150


class _ByMatching(Comparator[GraphBatch]):
    """How long a search takes is not known in advance, so estimates give the least."""

    def steps(self, left: GraphBatch, right: GraphBatch | None) -> float:
        other = left if right is None else right
        both = _size(left) * len(other) + _size(other) * len(left)
        steps = _STEPS_PER_PAIR * len(left) * len(other) + _STEPS_PER_ELEMENT * both
        return steps / 2 if right is None else steps

    def scratch(self, left: GraphBatch, right: GraphBatch | None) -> float:
        other = left if right is None else right
        pairs = min(len(left) * len(other), _PAIRS_AT_ONCE + len(other))
        nodes = [int(side.node_counts.max(initial=0)) for side in (left, other)]
        held = _BYTES_PER_ELEMENT * (_size(left) + _size(other)) + pair_bytes(*nodes)
        return held + pairs * (_BYTES_PER_PAIR + 8 * len(left.node_labels) / max(len(left), 1))


@dataclass(frozen=True)
class ByEdits(_ByMatching, DistanceComparator[GraphBatch]):
    """1 / (1 + distance), which tells large distances apart where an exponential would not."""

    costs: EditCosts
    effort: float

    name = "edit_distance"
    searcher = "graphkin_kernels.search.edits:EditSearcher"

    def solve(
        self,
        left: GraphBatch | BundledBatch,
        right: GraphBatch | BundledBatch,
        pairs: Ints | None = None,
    ) -> EditDistances:
        return edit_distances(left, right, pairs, costs=self.costs, effort=self.effort)

    def similarities(self, distances: Floats) -> Floats:
        return 1 / (1 + distances)

    def least_similarity(self, max_distance: float) -> float:
        checked_distance(max_distance)
        return 1 / (1 + max_distance)

    def distances(self, left: GraphBatch, right: GraphBatch | None) -> Floats:
        def solve(left: BundledBatch, right: BundledBatch, pairs: Ints) -> tuple[Floats, Flags]:
            found = self.solve(left, right, pairs)
            return found.distances, found.exact

        return _table(solve, left, right)

    def score_pair(self, left: GraphBatch, right: GraphBatch, *, normalize: bool) -> dict[str, Any]:
        found = self.solve(left, right)
        warn_unless_proven(found.exact)
        details = distance_details(found.distances.item(), found.lower_bounds.item())
        return {"similarity": self.similarities(found.distances).item(), **details}


@dataclass(frozen=True)
class ByCommonEdges(_ByMatching):
    """The number of shared edges; normalised, over the root of what each shares with itself."""

    connected: bool
    effort: float

    name = "common_edges"
    searcher = "graphkin_kernels.search.edits:CommonEdgeSearcher"

    def solve(
        self,
        left: GraphBatch | BundledBatch,
        right: GraphBatch | BundledBatch,
        pairs: Ints | None = None,
        needed: Ints | int = 0,
    ) -> CommonSubgraphs:
        return common_subgraphs(
            left, right, pairs, connected=self.connected, effort=self.effort, min_edges=needed
        )

    def selves(self, rows: GraphBatch) -> Floats:
        return (largest_components(rows) if self.connected else rows.edge_counts).astype(np.float64)

    def matrix(self, left: GraphBatch, right: GraphBatch | None, *, normalize: bool) -> Floats:
        def solve(left: BundledBatch, right: BundledBatch, pairs: Ints) -> tuple[Ints, Flags]:
            found = self.solve(left, right, pairs)
            return found.edge_counts, found.exact

        shared = _table(solve, left, right)
        if right is None:
            np.fill_diagonal(shared, self.selves(left))
        return self._scores(shared, left, left if right is None else right, normalize)

    def score_pair(self, left: GraphBatch, right: GraphBatch, *, normalize: bool) -> dict[str, Any]:
        found = self.solve(left, right)
        warn_unless_proven(found.exact)
        score = self._scores(found.edge_counts[None].astype(np.float64), left, right, normalize)
        details = shared_details(found.edge_counts.item(), found.upper_bounds.item())
        return {"similarity": score.item(), **details}

    def _scores(
        self, shared: Floats, left: GraphBatch, right: GraphBatch, normalize: bool
    ) -> Floats:
        if not normalize:
            return shared
        ours, theirs = (Selves.of(self, side) for side in (left, right))
        return ours.normalized(shared, theirs)


@dataclass(frozen=True)
class Selves:
    """What normalising a number of shared edges needs to know of each graph."""

    edges: Floats
    label_sums: Floats
    """Two graphs without edges score 1 if their nodes have the same labels, and otherwise 0."""

    @classmethod
    def of(cls, comparator: ByCommonEdges, batch: GraphBatch) -> "Selves":
        sums = sum_runs((batch.node_labels >> np.uint64(32)) + np.uint64(1), batch.node_offsets)
        return cls(comparator.selves(batch), sums)

    def take(self, rows: Ints) -> "Selves":
        return Selves(self.edges[rows], self.label_sums[rows])

    def normalized(self, shared: Floats | Ints, others: "Selves") -> Floats:
        scores: Floats = shared / np.sqrt(np.maximum(np.outer(self.edges, others.edges), 1))
        ours, theirs = np.flatnonzero(self.edges == 0), np.flatnonzero(others.edges == 0)
        scores[np.ix_(ours, theirs)] = self.label_sums[ours, None] == others.label_sums[theirs]
        return scores


def distance_details(distance: float, lower_bound: float) -> dict[str, Any]:
    return {"distance": distance, "lower_bound": lower_bound, "exact": distance == lower_bound}


def shared_details(edges: int, upper_bound: int) -> dict[str, Any]:
    return {"common_edges": edges, "upper_bound": upper_bound, "exact": edges == upper_bound}


def warn_unless_proven(exact: Flags) -> None:
    if not exact.all():
        warn(UNPROVEN)


def _size(batch: GraphBatch) -> int:
    return len(batch.node_labels) + len(batch.edges)


def _table(
    solve: Callable[[BundledBatch, BundledBatch, Ints], tuple[Floats | Ints, Flags]],
    left: GraphBatch,
    right: GraphBatch | None,
) -> Floats:
    """Some rows at a time, since a pair holds its matching. Without `right` the diagonal is 0."""
    ours = BundledBatch(left)
    theirs = ours if right is None else BundledBatch(right)
    table, height = np.zeros((len(ours), len(theirs))), _PAIRS_AT_ONCE // (len(theirs) + 1) + 1
    with Account(work="matching these graphs", cure=CHEAPER):
        for top in range(0, len(ours), height):
            wanted = np.ones_like(table[top : top + height], np.bool_)
            pairs = np.argwhere(np.triu(wanted, top + 1) if right is None else wanted)
            pairs[:, 0] += top
            values, exact = solve(ours, theirs, pairs)
            warn_unless_proven(exact)
            table[pairs[:, 0], pairs[:, 1]] = values
            if right is None:
                table[pairs[:, 1], pairs[:, 0]] = values
    return table
