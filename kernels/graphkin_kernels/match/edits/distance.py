"""Graph edit distances for lists of pairs."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.typing import ArrayLike

from graphkin_kernels.arrays import Flags, Floats, Ints
from graphkin_kernels.errors import InvalidParameter
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.match.edits.bundles import BundledBatch, bundled
from graphkin_kernels.match.edits.costs import UNIT_COSTS, EditCosts, WholeCosts
from graphkin_kernels.match.edits.solver import Matchings, checked_pairs, steps_for


@dataclass(frozen=True)
class EditDistances:
    """One entry for each pair."""

    distances: Floats
    """The cost of the best edit script found, so never below the true distance."""
    lower_bounds: Floats
    """Proven: no script costs less."""
    exact: Flags
    matching: Callable[[int], Ints]
    """For a pair's position, the rows of a left node and the right node that it becomes."""


def edit_distances(
    left: GraphBatch | BundledBatch,
    right: GraphBatch | BundledBatch,
    pairs: ArrayLike | None = None,
    *,
    costs: EditCosts = UNIT_COSTS,
    effort: float = 1.0,
    max_distance: float | None = None,
) -> EditDistances:
    """The least cost of editing each left graph into a right one.

    `pairs` holds rows of a position in `left` and one in `right`; by default all, row by row.
    `effort` multiplies the steps allowed for a pair. Work on a pair also stops once its lower
    bound is above `max_distance`, and its distance is then only a loose upper bound.
    """
    whole, steps = WholeCosts(costs), steps_for(effort)
    limit = whole.within(checked_distance(max_distance))
    positions = checked_pairs(pairs, len(left), len(right))
    found = Matchings(bundled(left), bundled(right), positions, whole.gains)
    totals = unmatched_costs(found, whole)
    found.solve(totals - limit, steps)
    return EditDistances(
        whole.as_distances(totals - found.best),
        whole.as_distances(totals - found.bounds),
        found.best == found.bounds,
        found.matching,
    )


def unmatched_costs(found: Matchings, whole: WholeCosts) -> Ints:
    """For each pair, the cost of deleting one graph and inserting the other."""
    left, right, (lefts, rights) = found.left.batch, found.right.batch, found.pairs.T
    nodes = left.node_counts[lefts] + right.node_counts[rights]
    return whole.of_all(nodes, left.edge_counts[lefts] + right.edge_counts[rights])


def checked_distance(distance: float | None) -> float | None:
    if distance is not None and not distance >= 0:
        raise InvalidParameter("max_distance", f"{distance} is no distance", "use 0 or more")
    return distance
