"""Rows of a matrix as points: the distances between them, and their canonical order."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compiled import compiled, inlined
from graphkin_kernels.hashing import mix
from graphkin_kernels.numeric.sorting import sort_keys
from graphkin_kernels.runtime.budget import Meter, metered, spend

_LANES = 16
_STRIP = 64  # points that are counted as spent at once


class Distinct(NamedTuple):
    points: Floats
    counts: Ints
    places: Ints
    """For each point given, its row in `points`."""


@inlined
def padded(count: int) -> int:
    """Rounded up to whole vectors, so that a loop has no scalar remainder."""
    return (count + _LANES - 1) & -_LANES


@compiled
def as_columns(points: Floats) -> Floats:
    """The points as the columns of a padded matrix, which `squared_distances` reads fastest."""
    count, width = points.shape
    columns = np.empty((width, padded(count)), np.float64)
    for axis in range(width):
        for point in range(columns.shape[1]):
            columns[axis, point] = points[point, axis] if point < count else 0.0
    return columns


@compiled
def squared_distances(points: Floats, columns: Floats, out: Floats) -> None:
    """Fill `out[i, j]` for point i and column j.

    Differences are squared directly: by way of dot products, equal points would not give 0.
    """
    width, count = columns.shape
    for point in range(points.shape[0]):
        for other in range(count):
            out[point, other] = 0.0
        for group in range(width >> 2):  # four axes a pass, to load and store `out` less often
            axis = 4 * group
            x0, x1 = points[point, axis], points[point, axis + 1]
            x2, x3 = points[point, axis + 2], points[point, axis + 3]
            for other in range(count):
                d0, d1 = x0 - columns[axis, other], x1 - columns[axis + 1, other]
                d2, d3 = x2 - columns[axis + 2, other], x3 - columns[axis + 3, other]
                out[point, other] += (d0 * d0 + d1 * d1) + (d2 * d2 + d3 * d3)
        for axis in range(width & -4, width):
            x0 = points[point, axis]
            for other in range(count):
                out[point, other] += (x0 - columns[axis, other]) ** 2


def distinct_points(points: Floats) -> Distinct:
    return metered(merge_points, points)


@compiled
def merge_points(meter: Meter, points: Floats) -> Distinct:
    """Equal points merged, in an order that depends on their values alone (that of a hash)."""
    count, width = points.shape
    keys = np.empty(count, np.int64)
    for point in range(count):
        key = np.uint64(0)
        for axis in range(width):
            bits = np.float64(points[point, axis] + 0.0).view(np.uint64)  # -0.0 becomes 0.0
            key += mix(bits ^ mix(np.uint64(axis)))
        keys[point] = key
        if point % _STRIP == _STRIP - 1 and spend(meter, _STRIP * width):
            break
    merged = np.empty((count, width), np.float64)
    counts, places = np.empty(count, np.int64), np.empty(count, np.int64)
    found = previous = 0
    order = sort_keys(meter, keys)
    for point in order[: 0 if spend(meter, 0) else count]:
        if found == 0 or keys[point] != previous:
            for axis in range(width):
                merged[found, axis] = points[point, axis] + 0.0
            counts[found], previous = 0, keys[point]
            found += 1
        counts[found - 1] += 1
        places[point] = found - 1
    return Distinct(merged[:found], counts[:found], places)
