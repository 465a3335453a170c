"""The vocabulary-guided pyramid (Grauman and Darrell 2006): a tree of k-means bins."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Floats, Ints, offsets_of, sum_runs
from graphkin_kernels.compiled import compiled
from graphkin_kernels.numeric.kmeans import kmeans, kmeans_steps
from graphkin_kernels.runtime.budget import Meter, metered_if_long, spend

_ROUNDS = 6  # of k-means: bins need to be tight, not optimal
_STEPS_PER_NUMBER = 40


class Pyramid(NamedTuple):
    """A row per bin, level by level, so that `parents` never falls. The root's is -1."""

    centres: Floats
    parents: Ints
    weights: Floats

    def leaves(self, points: Floats) -> Ints:
        """Where each point ends by going from the root to the nearest child at each level."""
        return _descended(points, np.zeros(len(points), np.int64), self.centres, self.parents)


def build_pyramid(points: Floats, levels: int, branches: int, seed: int) -> Pyramid:
    """A bin weighs 1 / (1 + a bound on its diameter). One of equal points is not split."""
    centres, parents = np.zeros((1, points.shape[1])), np.array([-1])
    offsets = np.array([0, len(points)])
    diameters = _diameters(points, offsets)
    for _ in range(levels - 1):
        old, bins = len(parents), np.arange(len(parents) - len(offsets) + 1, len(parents))
        splits = [
            kmeans(points[start:stop], branches, seed=seed, rounds=_ROUNDS)
            for start, stop in pairwise(offsets.tolist())
        ]
        splits = [children if len(children) > 1 else children[:0] for children in splits]
        centres = np.concatenate([centres, *splits])
        parents = np.append(parents, np.repeat(bins, list(map(len, splits))))
        if len(parents) == old:
            break
        reached = _descended(points, np.repeat(bins, np.diff(offsets)), centres, parents)
        sizes = np.bincount(reached, minlength=len(parents))
        points = points[np.argsort(reached)[sizes[:old].sum() :]]
        kept = (np.arange(len(parents)) < old) | (sizes > 0)
        centres, parents, offsets = centres[kept], parents[kept], offsets_of(sizes[kept][old:])
        # Never above the parent's, or the kernel would not be positive semidefinite.
        bounds = np.minimum(_diameters(points, offsets), diameters[parents[old:]])
        diameters = np.append(diameters, bounds)
    return Pyramid(centres, parents, 1 / (1 + diameters))


def building_steps(points: int, width: int, levels: int, branches: int) -> float:
    bins = min(float(branches) ** (levels - 2), points)
    per_level = kmeans_steps(points, branches, width, _ROUNDS) / 2 + points * (100 + 10 * width)
    return (levels - 1) * per_level + 1e5 * bins


def _diameters(points: Floats, offsets: Ints) -> Floats:
    """For each run of points, twice the greatest distance from their mean."""
    sizes = np.diff(offsets)
    gaps = np.repeat(sum_runs(points, offsets) / sizes[:, None], sizes, axis=0)
    gaps -= points
    return np.asarray(
        2 * np.sqrt(np.maximum.reduceat(np.einsum("ij,ij->i", gaps, gaps), offsets[:-1]))
    )


def _descended(points: Floats, bins: Ints, centres: Floats, parents: Ints) -> Ints:
    return metered_if_long(
        _STEPS_PER_NUMBER * points.size, _descend, points, bins, centres, parents
    )


@compiled
def _descend(meter: Meter, points: Floats, bins: Ints, centres: Floats, parents: Ints) -> Ints:
    """The nearest centre has the least |c|² / 2 - x·c, in which the zeros of x cost nothing."""
    first_children, child = np.empty(len(parents) + 1, np.int64), 0
    for parent in range(len(first_children)):
        while child < len(parents) and parents[child] < parent:
            child += 1
        first_children[parent] = child
    halves = np.full(len(centres), -1.0)  # found when first needed: one graph meets few centres
    reached, axes = bins.copy(), np.empty(points.shape[1] + 1, np.uint32)
    for point in range(len(points)):
        used = 0
        for axis in range(points.shape[1]):
            axes[used] = axis
            used += points[point, axis] != 0
        at, steps = bins[point], points.shape[1] // 2
        while first_children[at] < first_children[at + 1]:
            first, last, least = first_children[at], first_children[at + 1], np.inf
            at = first
            for child in range(first, last):
                if halves[child] < 0:
                    halves[child] = 0.0
                    for axis in range(centres.shape[1]):
                        halves[child] += centres[child, axis] ** 2 / 2
                remoteness = halves[child]
                for place in range(used):
                    remoteness -= points[point, axes[place]] * centres[child, axes[place]]
                at = child if remoteness < least else at
                least = min(least, remoteness)
            steps += (last - first) * used // 2
        reached[point] = at
        if spend(meter, steps):
            break
    return reached
