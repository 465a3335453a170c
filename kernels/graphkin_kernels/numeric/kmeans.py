"""k-means whose result depends on the points and the seed alone.

Neither the order of the points nor the number of threads changes a bit of it, and repeated
points cost nothing: scikit-learn's offers none of the three.
"""

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compiled import compiled
from graphkin_kernels.numeric.points import as_columns, distinct_points, squared_distances
from graphkin_kernels.runtime.budget import Meter, metered, spend
from graphkin_kernels.runtime.threads import map_ranges

_ROUNDS = 15
_BLOCK = 32


def kmeans(points: Floats, count: int, *, seed: int = 0, rounds: int = _ROUNDS) -> Floats:
    """`count` centres by k-means++ and Lloyd's rounds, or the distinct points if no more."""
    distinct, weights, _ = distinct_points(np.ascontiguousarray(points, np.float64))
    if len(distinct) <= count:
        return distinct
    centres: Floats = distinct[
        metered(_spread_seeds, distinct, weights, np.random.default_rng(seed).random(count))
    ]
    clusters = np.full(len(distinct), -1)
    for _ in range(rounds):
        previous, clusters = clusters, nearest_centres(distinct, centres)
        if np.array_equal(previous, clusters):
            break
        _move_centres(distinct, weights, clusters, centres)
    return centres


def kmeans_steps(points: float, count: float, width: float, rounds: int = _ROUNDS) -> float:
    return (rounds + 2) * points * (count + 16) * (1 + 0.2 * width)


def nearest_centres(points: Floats, centres: Floats) -> Ints:
    """For each point, the first of the centres nearest to it."""
    points = np.ascontiguousarray(points, np.float64)
    columns = as_columns(np.ascontiguousarray(centres, np.float64))
    parts = map_ranges(
        lambda start, stop: _nearest(points[start:stop], columns, len(centres)),
        np.full(len(points), 0.2 * columns.size + len(centres)),
    )
    return np.concatenate(parts)


@compiled
def _nearest(points: Floats, columns: Floats, centres: int) -> Ints:
    nearest = np.empty(len(points), np.int64)
    distances = np.empty((_BLOCK, columns.shape[1]), np.float64)
    for start in range(0, len(points), _BLOCK):
        block = points[start : start + _BLOCK]
        squared_distances(block, columns, distances)
        for point in range(len(block)):
            best, least = 0, np.inf
            for centre in range(centres):
                if distances[point, centre] < least:
                    best, least = centre, distances[point, centre]
            nearest[start + point] = best
    return nearest


@compiled
def _spread_seeds(meter: Meter, points: Floats, weights: Ints, draws: Floats) -> Ints:
    """Pick each seed in proportion to weight times squared distance from the seeds so far."""
    columns = as_columns(points)
    distances = np.empty((1, columns.shape[1]), np.float64)
    gaps, seeds = np.empty(len(points), np.float64), np.empty(draws.size, np.int64)
    for turn in range(draws.size):
        total = 0.0
        for point in range(len(points)):
            if turn == 0:
                gaps[point] = 1.0
            elif turn == 1 or distances[0, point] < gaps[point]:
                gaps[point] = distances[0, point]
            total += weights[point] * gaps[point]
        chosen, left = -1, draws[turn] * total
        while left >= 0 and chosen < len(points) - 1:
            chosen += 1
            left -= weights[chosen] * gaps[chosen]
        seeds[turn] = chosen
        squared_distances(points[chosen : chosen + 1], columns, distances)
        if spend(meter, len(points) + points.size // 8):
            break
    return seeds


@compiled
def _move_centres(points: Floats, weights: Ints, clusters: Ints, centres: Floats) -> None:
    """To the running mean of their points; a centre without points stays where it is."""
    seen = np.zeros(len(centres), np.int64)
    for point in range(len(points)):
        centre = clusters[point]
        seen[centre] += weights[point]
        share = weights[point] / seen[centre]
        for axis in range(points.shape[1]):
            centres[centre, axis] += share * (points[point, axis] - centres[centre, axis])
