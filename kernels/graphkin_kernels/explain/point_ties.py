"""Choosing, among transport plans of one cost, one that keeps edges."""

from collections.abc import Collection

import numpy as np

from graphkin_kernels.algorithms.alignment import align
from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.explain.coupling import Coupling, couple
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import Data
from graphkin_kernels.representations import PointSets

_ROUNDING = 1e-12  # of the largest coordinate: sums over neighbours depend on their order


class PointTies:
    """Equal points can trade their shares of a plan freely.

    `points` has one for each node of the two graphs, and may end each with a virtual node's.
    `first` and `second` are the aligned pairs, as rows of it.
    """

    def __init__(self, batch: GraphBatch, read: Collection[Data], points: PointSets) -> None:
        self._sizes, self._classes = points.sizes, _equal_points(points.values)
        virtual = points.offsets[1:][points.sizes > batch.node_counts] - 1
        rows = np.delete(np.arange(len(points.values)), virtual)
        first, second, isomorphic = align(batch, read, self._classes[rows])
        self.first = np.append(rows[first], virtual[:1])
        self.second = np.append(rows[second], virtual[1:])
        self._is_free = isomorphic and np.array_equal(*self._classes[[self.first, self.second]])

    def broken(self, plan: Coupling) -> Coupling:
        """`plan` moves whole units between points numbered within their graph.

        The result moves as much between each two classes of equal points, names each pair once,
        and has masses that sum to 1. An isomorphism costs nothing, so it replaces any plan.
        """
        (split, width), classes = self._sizes, self._classes
        ours, theirs = self.first, self.second
        if self._is_free:
            return Coupling(ours, theirs - split, np.full(split, 1 / split))
        count = len(classes)
        routes, places = np.unique(
            classes[plan.first] * count + classes[plan.second + split], return_inverse=True
        )
        quotas = np.bincount(places, plan.masses)
        held = np.repeat(quotas.sum() / self._sizes, self._sizes)
        # First the aligned pairs, as far as the mass between their classes goes.
        wanted = np.append(routes, classes[ours] * count + classes[theirs])
        offers = np.append(quotas, np.minimum(held[ours], held[theirs]))
        route, pair, taken = couple(wanted, offers, len(routes))
        ours, theirs = ours[pair - len(routes)], theirs[pair - len(routes)]
        quotas -= np.bincount(route, taken, len(routes))
        held[ours] -= taken
        held[theirs] -= taken
        # Then the rest of each route's mass, from any nodes of its classes.
        route, sources, units = couple(
            np.append(routes // count, classes[:split]),
            np.append(quotas, held[:split]),
            len(routes),
        )
        origin, targets, units = couple(
            np.append(routes[route] % count, classes[split:]),
            np.append(units, held[split:]),
            len(route),
        )
        first = np.append(ours, sources[origin] - len(routes))
        second = np.append(theirs - split, targets - len(route))
        cells, places = np.unique(first * width + second, return_inverse=True)
        masses = np.bincount(places, np.append(taken, units))
        return Coupling(cells // width, cells % width, masses / masses.sum())


def _equal_points(points: Floats) -> Ints:
    """A number for each point, shared by those that differ by rounding alone."""
    tolerance = _ROUNDING * np.abs(points).max(initial=0)
    classes = np.zeros(len(points), np.int64)
    for values in points.T:
        order = np.lexsort((values, classes))
        apart = (np.diff(values[order]) > tolerance) | (np.diff(classes[order]) > 0)
        classes[order] = np.append(0, np.cumsum(apart))
    return classes
