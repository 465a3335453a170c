"""Comparators by optimal transport: of point sets on the solver, of colours in closed form."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, log
from typing import NamedTuple

import numpy as np

from graphkin_kernels.algorithms.network_simplex import Plan, solve, solving_steps
from graphkin_kernels.arrays import Floats, Ints, sum_runs
from graphkin_kernels.compare.base import DistanceComparator, Ranking, Rows, mirror_rows
from graphkin_kernels.compare.blocks import changed_in_place
from graphkin_kernels.compare.dense import Euclidean
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.compiled import compiled
from graphkin_kernels.errors import InvalidGraph
from graphkin_kernels.numeric.points import (
    as_columns,
    distinct_points,
    merge_points,
    padded,
    squared_distances,
)
from graphkin_kernels.representations import DenseVectors, PointSets, SparseMaps
from graphkin_kernels.runtime.budget import Meter, metered, spend
from graphkin_kernels.runtime.threads import map_ranges

_PAIRS_AT_ONCE = 1 << 18
_STEPS_PER_STRIP = 1 << 16


@compiled
def plan_workspace(first: int, second: int) -> Ints:
    """Scratch space for `find_plan` on sets of up to these sizes, in either order."""
    return np.empty(2 * padded(first) * padded(second), np.int64)


def plan_bytes(first: float, second: float) -> float:
    return 16.0 * (first + 16) * (second + 16)


def plan_steps(first: Ints, second: Ints | int, width: int) -> Floats:
    return solving_steps(first, second) + 0.2 * width * (first + 4) * (second + 4) + 1000


def check_magnitude(points: Floats) -> None:
    """The solver needs finite costs."""
    if not max(points.max(initial=0), -points.min(initial=0)) < 1e145:
        cure = "scale huge attributes or weights down and tiny ones up, or use fewer iterations"
        raise InvalidGraph("graphs", "the distances between nodes overflow", cure)


@compiled
def find_plan(
    meter: Meter,
    first: Floats,
    first_masses: Ints,
    second: Floats,
    second_masses: Ints,
    squared: bool,
    workspace: Ints,
) -> Plan:
    """Between points with integer masses, for Euclidean cost or its square. Rows are `first`."""
    swapped = len(first) < len(second)
    if swapped:
        first, first_masses, second, second_masses = second, second_masses, first, first_masses
    cells = len(first) * padded(len(second))
    flat = workspace[cells : 2 * cells].view(np.float64)
    costs = flat.reshape(len(first), padded(len(second)))
    columns = as_columns(second)
    strip = 1 + _STEPS_PER_STRIP // (1 + columns.size)
    for top in range(0, len(first), strip):
        rows = first[top : top + strip]
        squared_distances(rows, columns, costs[top:])
        if not squared:
            for cell in range(
                np.uint64(top * costs.shape[1]), np.uint64((top + len(rows)) * costs.shape[1])
            ):
                flat[cell] = np.sqrt(flat[cell])
        if spend(meter, len(rows) * columns.size // 8):
            return Plan(0.0, first_masses, second_masses, flat)
    plan = solve(meter, costs, first_masses, second_masses, workspace)
    return Plan(plan.cost, plan.columns, plan.rows, plan.shares) if swapped else plan


class _Merged(NamedTuple):
    """Point sets whose equal points are one, in an order that ignores the nodes' numbers."""

    offsets: Ints
    points: Floats
    masses: Ints


@dataclass(frozen=True)
class _Laplacian(DistanceComparator[Rows]):
    gamma: float

    def similarities(self, distances: Floats) -> Floats:
        exponents = distances * -self.gamma
        np.exp(exponents, out=exponents)
        return exponents


class Transport(_Laplacian[PointSets]):
    """exp(-gamma * D), where D is the 1-Wasserstein distance between uniform point sets."""

    name = "transport"
    searcher = "graphkin_kernels.search.pairwise:BoundedScanner"

    def steps(self, left: PointSets, right: PointSets | None) -> float:
        sizes, counts = np.unique(left.sizes, return_counts=True)
        others, their_counts = np.unique(
            (left if right is None else right).sizes, return_counts=True
        )
        table = plan_steps(sizes[:, None], others, left.values.shape[1])
        steps = float(counts @ table @ their_counts)
        return steps if right is not None else (steps - float(counts @ table.diagonal())) / 2

    def scratch(self, left: PointSets, right: PointSets | None) -> float:
        if right is not None:
            return plan_bytes(left.sizes.max(initial=0), right.sizes.max(initial=0))
        return plan_bytes(*np.sort(left.sizes)[-2:]) if len(left) > 1 else 0.0

    def distances(self, left: PointSets, right: PointSets | None) -> Floats:
        ours = _merged(left)
        if right is not None:
            return _table(ours, _merged(right), upper_only=False)
        matrix = _table(ours, ours, upper_only=True)
        mirror_rows(matrix, 0, len(matrix))
        return matrix

    def against(self, right: PointSets, *, normalize: bool) -> Callable[[PointSets], Floats]:
        theirs = _merged(right)
        return lambda left: self.similarities(_table(_merged(left), theirs, upper_only=False))

    def centroids(self, sets: PointSets) -> DenseVectors:
        """What `lower_bounds` needs of each set; an index keeps these."""
        return DenseVectors(sum_runs(sets.values, sets.offsets) / sets.sizes[:, None])

    def lower_bounds(self, left: DenseVectors, right: DenseVectors) -> Floats:
        """From `centroids`: no plan costs less than the distance between them (Jensen)."""
        gaps = Euclidean(self.gamma).distances(left, right)
        return np.maximum(gaps * (1 - 1e-9) - 1e-9, 0)  # so that rounding cannot break the bound

    def plan(self, left: PointSets, right: PointSets) -> Plan:
        """An optimal plan between two single sets, whose rows and columns are their nodes.

        Sets of one size get a one-to-one matching. The budget is not checked.
        """
        check_magnitude(left.values)
        check_magnitude(right.values)
        ours, theirs = distinct_points(left.values), distinct_points(right.values)
        workspace = plan_workspace(len(ours.points), len(theirs.points))
        plan = metered(
            find_plan, ours.points, ours.counts, theirs.points, theirs.counts, False, workspace
        )
        cells = len(left.values) * len(right.values)
        units = np.rint(plan.shares * cells).astype(np.int64)
        arcs, rows, units = deal_out(plan.rows, units, ours.places)
        arcs, columns, units = deal_out(plan.columns[arcs], units, theirs.places)
        return Plan(plan.cost, rows[arcs], columns, units / cells)


def deal_out(points: Ints, units: Ints, places: Ints) -> tuple[Ints, Ints, Ints]:
    """Share the arcs of merged points among their nodes: the arc, node and units of each."""
    order = np.argsort(points, kind="stable")
    ends = np.cumsum(units[order])
    each = ends[-1] // len(places)
    cuts = np.union1d(ends, each * np.arange(1, len(places) + 1))
    nodes = np.argsort(places, kind="stable")[(cuts - 1) // each]
    return order[np.searchsorted(ends, cuts)], nodes, np.diff(cuts, prepend=0)


def _merged(sets: PointSets) -> _Merged:
    check_magnitude(sets.values)
    return metered(_merge_each, sets.offsets, sets.values)


@compiled
def _merge_each(meter: Meter, offsets: Ints, values: Floats) -> _Merged:
    merged = _Merged(np.empty_like(offsets), np.empty_like(values), np.empty(len(values), np.int64))
    merged.offsets[0] = place = 0
    for graph in range(len(offsets) - 1):
        points, counts, _ = merge_points(meter, values[offsets[graph] : offsets[graph + 1]])
        if spend(meter, points.size):
            break
        for point in range(len(points)):
            for axis in range(points.shape[1]):
                merged.points[place, axis] = points[point, axis]
            merged.masses[place] = counts[point]
            place += 1
        merged.offsets[graph + 1] = place
    return merged


def _table(left: _Merged, right: _Merged, *, upper_only: bool) -> Floats:
    matrix = np.zeros((len(left.offsets) - 1, len(right.offsets) - 1))
    for start in range(0, matrix.size, _PAIRS_AT_ONCE):
        cells = np.arange(start, min(start + _PAIRS_AT_ONCE, matrix.size))
        rows, columns = np.divmod(cells, matrix.shape[1])
        if upper_only:
            rows, columns = rows[rows < columns], columns[rows < columns]
        matrix[rows, columns] = _pairs(left, right, rows, columns)
    return matrix


def _pairs(left: _Merged, right: _Merged, rows: Ints, columns: Ints) -> Floats:
    ours, theirs = np.diff(left.offsets)[rows], np.diff(right.offsets)[columns]

    def chunk(start: int, stop: int) -> Floats:
        sizes = ours[start:stop], theirs[start:stop]
        larger, smaller = np.maximum(*sizes).max(initial=0), np.minimum(*sizes).max(initial=0)
        workspace = plan_workspace(larger, smaller)
        return metered(_solve_pairs, left, right, rows[start:stop], columns[start:stop], workspace)

    return np.concatenate(map_ranges(chunk, plan_steps(ours, theirs, left.points.shape[1])))


@compiled
def _solve_pairs(
    meter: Meter, left: _Merged, right: _Merged, rows: Ints, columns: Ints, workspace: Ints
) -> Floats:
    distances = np.empty(len(rows), np.float64)
    for pair in range(len(rows)):
        ours = slice(left.offsets[rows[pair]], left.offsets[rows[pair] + 1])
        theirs = slice(right.offsets[columns[pair]], right.offsets[columns[pair] + 1])
        distances[pair] = find_plan(
            meter,
            left.points[ours],
            left.masses[ours],
            right.points[theirs],
            right.masses[theirs],
            np.bool_(False),  # type: ignore[arg-type]  # a literal would compile a second version
            workspace,
        ).cost
        if spend(meter, 0):
            break
    return distances


class HistogramTransport(_Laplacian[SparseMaps]):
    """exp(-gamma * D) for histograms of sum 1, where D is the mass that they do not share."""

    name = "histogram_transport"

    @property
    def ranking(self) -> Ranking:
        return Ranking(
            _SHARED_MASS,
            lambda shared: self.similarities(1 - shared),
            lambda least: 1 + (log(least) - 1e-12) / self.gamma if least > 0 else -inf,
        )

    def steps(self, left: SparseMaps, right: SparseMaps | None) -> float:
        return _SHARED_MASS.steps(left, right)

    def distances(self, left: SparseMaps, right: SparseMaps | None) -> Floats:
        # Normalising removes the rounding in the sums, so that equal histograms are at exactly 0.
        shared = _SHARED_MASS.matrix(left, right, normalize=True)
        return changed_in_place(shared, lambda strip: 1 - strip)

    def against(self, right: SparseMaps, *, normalize: bool) -> Callable[[SparseMaps], Floats]:
        shared = _SHARED_MASS.against(right, normalize=True)
        return lambda left: self.similarities(1 - shared(left))


_SHARED_MASS = Overlap("intersection")
