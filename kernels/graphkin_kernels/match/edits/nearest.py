"""Exact search of a batch by edit distance."""

from dataclasses import dataclass

import numpy as np

from graphkin_kernels.arrays import Flags, Floats, Ints
from graphkin_kernels.errors import InvalidParameter
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.match.edits.bounds import CountIndex
from graphkin_kernels.match.edits.bundles import BundledBatch
from graphkin_kernels.match.edits.costs import UNIT_COSTS, EditCosts, WholeCosts
from graphkin_kernels.match.edits.distance import checked_distance
from graphkin_kernels.match.edits.solver import Matchings, steps_for
from graphkin_kernels.runtime.threads import map_threads

_HARD_PAIRS_AT_ONCE = 4


@dataclass(frozen=True)
class Nearest:
    """Hits by rising distance, ties by position. The fields are as in `EditDistances`."""

    positions: Ints
    distances: Floats
    lower_bounds: Floats
    exact: Flags
    undecided: Ints
    """Other graphs that ran out of effort before it was proven that they are no hits."""


class EditIndex:
    """A batch ready for search under any costs. It never changes, so threads may share it."""

    def __init__(self, batch: GraphBatch) -> None:
        self.graphs = BundledBatch(batch)
        self._counts = CountIndex(self.graphs.batch)

    def lower_bounds(self, query: GraphBatch, costs: EditCosts = UNIT_COSTS) -> Floats:
        """For each graph, a bound from counts alone on its distance to the one graph of `query`."""
        whole = WholeCosts(costs)
        totals, bounds = self._totals_and_bounds(query, whole)
        return whole.as_distances(totals - bounds)

    def search(
        self,
        query: GraphBatch,
        *,
        k: int | None = None,
        max_distance: float | None = None,
        costs: EditCosts = UNIT_COSTS,
        effort: float = 1.0,
        allowed: Flags | None = None,
    ) -> Nearest:
        """The `k` graphs nearest to the one of `query`, within `max_distance`, among `allowed`."""
        if k is not None and k < 1:
            raise InvalidParameter("k", f"{k} is too few", "ask for 1 or more hits")
        whole, steps = WholeCosts(costs), steps_for(effort)
        limit = whole.within(checked_distance(max_distance))
        totals, bounds = self._totals_and_bounds(query, whole)
        eligible = totals - bounds <= limit
        positions = np.flatnonzero(eligible if allowed is None else eligible & allowed)
        pairs = np.column_stack((np.zeros_like(positions), positions))
        found = Matchings(BundledBatch(query), self.graphs, pairs, whole.gains)
        found.bounds, totals = bounds[positions], totals[positions]
        if k is None or k >= len(positions):
            found.solve(totals - limit, steps)
        else:
            _settle_nearest(found, totals, k, limit, steps)
        upper, lower = totals - found.best, totals - found.bounds
        hits = np.flatnonzero(upper <= limit)
        hits = hits[_smallest(upper[hits], k or len(hits))]
        doubtful = lower <= limit
        if len(hits) == k:
            doubtful &= lower < upper[hits[-1]] + (np.arange(len(found)) < hits[-1])
        doubtful[hits] = False
        distances = whole.as_distances(upper[hits]), whole.as_distances(lower[hits])
        return Nearest(positions[hits], *distances, upper[hits] == lower[hits], positions[doubtful])

    def _totals_and_bounds(self, query: GraphBatch, whole: WholeCosts) -> tuple[Ints, Ints]:
        if len(query) != 1:
            raise InvalidParameter("query", f"it holds {len(query)} graphs", "give one at a time")
        batch = self.graphs.batch
        nodes, edges = batch.node_counts + query.node_counts, batch.edge_counts + query.edge_counts
        return whole.of_all(nodes, edges), self._counts.gain_bounds(CountIndex(query), whole.gains)


def _settle_nearest(found: Matchings, totals: Ints, k: int, limit: int, steps: float) -> None:
    """Widen a radius until it holds `k` graphs, so that no far graph's distance is worked out."""
    waiting, radius = np.arange(len(found)), -1
    nearest = waiting[:0]

    def tighten(tried: Ints) -> None:
        nonlocal nearest, limit
        nearest = np.union1d(nearest, tried)
        nearest = nearest[_smallest(totals[nearest] - found.best[nearest], k)]
        if len(nearest) == k:
            limit = min(limit, int(totals[nearest[-1]] - found.best[nearest[-1]]))

    while True:
        lower = totals[waiting] - found.bounds[waiting]
        waiting, lower = waiting[lower <= limit], lower[lower <= limit]
        if not len(waiting):
            return
        radius = min(max(int(lower.min()), radius + radius // 12), limit)
        inside = waiting[lower <= radius]
        needed = totals - radius
        found.search_briefly(inside, needed, steps)
        tighten(inside)
        done = inside[found.bounds[inside] >= needed[inside]]
        hard = done[found.bounds[done] > found.best[done]]
        hard = hard[np.argsort(totals[hard] - found.bounds[hard], kind="stable")].tolist()
        for start in range(0, len(hard), _HARD_PAIRS_AT_ONCE):
            some = hard[start : start + _HARD_PAIRS_AT_ONCE]
            map_threads(lambda at: found.finish(at, totals[at] - limit, steps), some)
            tighten(np.array(some))
        waiting = np.setdiff1d(waiting, done, assume_unique=True)


def _smallest(values: Ints, count: int) -> Ints:
    """The positions of the `count` smallest values in rising order, ties by position."""
    kept = np.arange(len(values))
    if count < len(values):
        kept = np.flatnonzero(values <= np.partition(values, count - 1)[count - 1])
    return kept[np.argsort(values[kept], kind="stable")[:count]]
