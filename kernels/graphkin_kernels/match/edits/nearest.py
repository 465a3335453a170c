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
from graphkin_kernels.runtime.budget import Account
from graphkin_kernels.runtime.threads import map_threads

_HARD_PAIRS_AT_ONCE, _EASY_PAIRS_AT_ONCE = 4, 4096
_IMPROVING_SHARE = 0.002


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

    @property
    def nbytes(self) -> int:
        """Besides the batch's own."""
        return self.graphs.nbytes + self._counts.nbytes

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
        most_steps: float = np.inf,
    ) -> Nearest:
        """The `k` graphs nearest to the one of `query`, within `max_distance`, among `allowed`.

        After about `most_steps` in all, the graphs that are still in question become `undecided`.
        """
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
        _Search(found, totals, k or len(found) + 1, limit, steps).run(most_steps)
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


class _Search:
    """Settles the `k` nearest of some pairs, and works out no far graph's distance.

    `totals` less a pair's gain is its distance, and `limit` the distance of the last hit so far.
    """

    def __init__(self, found: Matchings, totals: Ints, k: int, limit: int, steps: float) -> None:
        self._found, self._totals, self._k, self._steps = found, totals, k, steps
        self._limit, self._last, self._nearest = limit, len(found), np.zeros(0, np.int64)

    def run(self, most_steps: float) -> None:
        """Hard pairs wait until the limit has fallen, since a loose one makes them far harder."""
        found, waiting, radius = self._found, np.arange(len(self._found)), -1
        hard = waiting[:0]
        with Account(work="this search", cure="lower the effort") as account:
            while len(waiting := self._contenders(waiting)):
                if account.steps >= most_steps and len(self._nearest) == self._k:
                    break
                lower = self._totals[waiting] - found.bounds[waiting]
                radius = min(max(int(lower.min()), radius + radius // 12), self._limit)
                radius = self._limit if len(found) <= self._k else radius
                inside = waiting[lower <= radius][:_EASY_PAIRS_AT_ONCE]
                needed = np.maximum(self._totals - radius, self._needed(slice(None)))
                found.search_briefly(inside, needed, self._steps)
                done = inside[found.bounds[inside] >= needed[inside]]
                unsettled = done[found.bounds[done] > found.best[done]]
                found.improve(unsettled, _IMPROVING_SHARE * self._steps)
                self._tighten(inside)
                hard = np.append(hard, unsettled)
                waiting = np.setdiff1d(waiting, done, assume_unique=True)
            # The hits so far always get their effort, so that their distances are good ones.
            owed = np.intersect1d(hard, self._nearest)
            others = np.setdiff1d(hard, owed)
            others = others[np.argsort((2 * self._totals - found.bounds - found.best)[others])]
            self._finish(owed)
            while len(others := self._contenders(others)) and account.steps < most_steps:
                self._finish(others[:_HARD_PAIRS_AT_ONCE])
                others = others[_HARD_PAIRS_AT_ONCE:]

    def _needed(self, pairs: Ints | slice) -> Ints:
        """The gain that makes each a hit. One that comes after the last hit must beat it."""
        later = np.arange(len(self._totals))[pairs] > self._last
        return np.asarray(self._totals[pairs] - self._limit + later)

    def _contenders(self, pairs: Ints) -> Ints:
        return pairs[self._found.bounds[pairs] >= self._needed(pairs)]

    def _finish(self, pairs: Ints) -> None:
        work = list(zip(pairs.tolist(), self._needed(pairs).tolist(), strict=True))
        map_threads(lambda each: self._found.finish(*each, self._steps), work)
        self._tighten(pairs)

    def _tighten(self, tried: Ints) -> None:
        pairs = np.union1d(self._nearest, tried)
        distances = self._totals[pairs] - self._found.best[pairs]
        best = _smallest(distances, self._k)
        self._nearest = pairs[best]
        if len(best) == self._k and distances[best[-1]] <= self._limit:
            self._limit, self._last = int(distances[best[-1]]), int(self._nearest[-1])


def _smallest(values: Ints, count: int) -> Ints:
    """The positions of the `count` smallest values in rising order, ties by position."""
    kept = np.arange(len(values))
    if count < len(values):
        kept = np.flatnonzero(values <= np.partition(values, count - 1)[count - 1])
    return kept[np.argsort(values[kept], kind="stable")[:count]]
