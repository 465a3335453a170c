"""A strong bound, and a guide to good matchings, from a linear programme.

Let x be a fractional matching of nodes and y one of arcs. An arc can be matched with the arcs
of a node v only as far as its tail is matched with v, and likewise from the other graph. Any
prices for these limits that cover every pair of arcs give a bound: the best assignment of
nodes, each pair valued at its gain plus the prices of its limits.

Good prices come from adding entropy at a falling temperature, which makes each price a simple
rescaling of x and y, as in Sinkhorn's algorithm.
"""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Floats, Ints, offsets_of
from graphkin_kernels.compiled import compiled
from graphkin_kernels.match.edits.assignment import RESOLUTION, best_assignment
from graphkin_kernels.match.edits.bundles import Graph, tails_of
from graphkin_kernels.match.edits.costs import NEVER
from graphkin_kernels.match.edits.gains import Pair, arc_gain, node_gains
from graphkin_kernels.runtime.budget import Meter, metered, spend

_LARGEST_EXPONENT = 150.0


class _Limits(NamedTuple):
    """Each says that the sum of y over its `members` is at most x in its cell."""

    cells: Ints
    starts: Ints
    members: Array


def sweep_steps(pair: Pair) -> int:
    """About the steps for updating every price once."""
    ours, theirs = len(pair.first.bundles), len(pair.second.bundles)
    rows, columns = len(pair.first.nodes), len(pair.second.nodes)
    return 2 * (ours - rows) * (theirs - columns) + 3 * (ours * columns + theirs * rows)


class Relaxation:
    """Gains and prices are measured in edges here."""

    def __init__(self, pair: Pair) -> None:
        self._edge = pair.gains.same_edge
        self._node_gains = node_gains(pair) / self._edge
        rows, columns = self._node_gains.shape
        our_arcs, our_tails, our_heads, our_reverses = _arcs(pair.first)
        their_arcs, their_tails, their_heads, their_reverses = _arcs(pair.second)
        forward = np.flatnonzero(our_tails < our_heads)
        gains = _arc_gains(pair, our_arcs[forward], their_arcs)
        ours, theirs = np.nonzero(gains)
        self._arc_gains, ours = gains[ours, theirs] / self._edge, forward[ours]
        at_tails = our_tails[ours] * columns + their_tails[theirs]
        at_heads = our_heads[ours] * columns + their_heads[theirs]
        flat = self._node_gains.ravel()
        useful = np.minimum(flat[at_tails], flat[at_heads]) > NEVER / 2 / self._edge
        ours, theirs, self._arc_gains = ours[useful], theirs[useful], self._arc_gains[useful]
        split = len(our_arcs) * columns
        keys = np.concatenate(
            (
                ours * columns + their_tails[theirs],
                our_reverses[ours] * columns + their_heads[theirs],
                split + theirs * rows + our_tails[ours],
                split + their_reverses[theirs] * rows + our_heads[ours],
            )
        )
        _, firsts, numbers, sizes = np.unique(keys, True, True, True)
        cells = np.tile(np.concatenate((at_tails[useful], at_heads[useful])), 2)[firsts]
        members = np.argsort(numbers, kind="stable") % max(len(ours), 1)
        self._limits = _Limits(cells, offsets_of(sizes), members.astype(np.uint32))
        self._limits_of = numbers.reshape(4, -1)
        self._prices = np.zeros(len(cells))
        # Starting from these prices keeps x below 1, however large the gains of nodes are.
        start = best_assignment(self._node_gains)[1]
        self._row_prices = start.row_prices[:rows] / RESOLUTION
        self._column_prices = start.column_prices / RESOLUTION

    def cool(self, temperature: float, sweeps: int) -> None:
        """Update every price `sweeps` times at this temperature."""
        prices = self._prices, self._row_prices, self._column_prices

        def weights(values: Floats) -> Floats:
            exponents = np.clip(values / temperature, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)
            return np.asarray(np.exp(exponents))

        x = weights(self._values(self._prices) - self._row_prices[:, None] - self._column_prices)
        y = weights(self._uncovered(self._prices))
        before = [weights(price) for price in prices]
        after = [scale.copy() for scale in before]
        metered(_rescale, self._limits, x, y, after[0], after[1], after[2], sweeps)
        for price, old, new in zip(prices, before, after, strict=True):
            price += temperature * np.log(new / old)

    def bound(self) -> tuple[int, Ints]:
        """A gain that no matching exceeds, and the matching that the prices favour."""
        # Any prices will do once tightened, so the proof does not rest on their convergence.
        prices = np.clip(np.nan_to_num(self._prices), 0, self._arc_gains.max(initial=0))
        _tighten(self._limits, prices, self._uncovered(prices))
        values = self._values(prices)
        total, assignment = best_assignment(values)
        image = assignment.column_of[: len(values)]
        image[values[np.arange(len(image)), image] < 0] = -1
        return (total + 1) * self._edge // RESOLUTION, image

    def preferences(self) -> Floats:
        """A guide for annealing: highest for the pairs in the best fractional matchings."""
        losses = self._values(self._prices) - self._row_prices[:, None] - self._column_prices
        table = np.pad(np.clip(losses, -1, 0) + np.minimum(self._column_prices, 1), (0, 1))
        table[:-1, -1] = -np.minimum(self._row_prices, 1)
        return table

    def _values(self, prices: Floats) -> Floats:
        sums = np.bincount(self._limits.cells, prices, self._node_gains.size)
        return self._node_gains + sums.reshape(self._node_gains.shape)

    def _uncovered(self, prices: Floats) -> Floats:
        return np.asarray(self._arc_gains - prices[self._limits_of].sum(axis=0))


def _arcs(graph: Graph) -> tuple[Ints, Ints, Ints, Ints]:
    """The bundles that are arcs, their tails and heads, and the place of each one's reverse."""
    arcs = np.flatnonzero(graph.bundles["head"] >= 0)
    tails, heads = tails_of(graph)[arcs], graph.bundles["head"][arcs].astype(np.int64)
    return arcs, tails, heads, np.argsort(heads, kind="stable")


@compiled
def _arc_gains(pair: Pair, ours: Ints, theirs: Ints) -> Ints:
    table = np.empty((len(ours), len(theirs)), np.int64)
    for row in range(len(ours)):
        for column in range(len(theirs)):
            table[row, column] = arc_gain(pair, ours[row], theirs[column])
    return table


@compiled
def _rescale(
    meter: Meter, limits: _Limits, x: Floats, y: Floats, scales: Floats, row_scales: Floats,
    column_scales: Floats, sweeps: int,
) -> None:  # fmt: skip
    """A scale is exp(price / temperature), so it stays at 1 or more."""
    cells, starts, members = limits
    flat, (rows, columns) = x.reshape(-1), x.shape
    factors = np.empty(columns)
    sweep = 4 * len(cells) + len(members) + 2 * x.size + 50
    for _ in range(sweeps):
        for limit in range(len(cells)):
            start, stop, total = np.uint64(starts[limit]), np.uint64(starts[limit + 1]), 1e-200
            cell = np.uint64(cells[limit])
            for member in range(start, stop):
                total += y[members[member]]
            # The square root would meet the limit. Going half as far again converges faster.
            factor = np.sqrt(flat[cell] / total)
            factor *= np.sqrt(min(max(factor, 0.25), 4.0))
            factor = min(factor, scales[limit])
            inverse = 1 / factor
            scales[limit] *= inverse
            flat[cell] *= inverse
            for member in range(start, stop):
                y[members[member]] *= factor
        for column in range(columns):
            factors[column] = 1e-200
        for row in range(rows):
            total = 1e-200
            for column in range(columns):
                total += x[row, column]
            factor = min(1 / total, row_scales[row])
            row_scales[row] /= factor
            for column in range(columns):
                x[row, column] *= factor
                factors[column] += x[row, column]
        for column in range(columns):
            factors[column] = min(1 / factors[column], column_scales[column])
            column_scales[column] /= factors[column]
        for row in range(rows):
            for column in range(columns):
                x[row, column] = max(x[row, column] * factors[column], 1e-100)
        if spend(meter, sweep):
            return


@compiled
def _tighten(limits: _Limits, prices: Floats, uncovered: Floats) -> None:
    """Move each price to the least that covers its pairs of arcs, by parts so that all share."""
    _, starts, members = limits
    for parts_left in range(6, 0, -1):
        for limit in range(len(prices)):
            change = -prices[limit]
            for member in range(starts[limit], starts[limit + 1]):
                change = max(change, uncovered[members[member]])
            change /= parts_left
            prices[limit] += change
            for member in range(starts[limit], starts[limit + 1]):
                uncovered[members[member]] -= change
