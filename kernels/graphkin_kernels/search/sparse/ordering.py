"""Putting like points in the same block, by the splits of a k-d tree."""

import numpy as np

from graphkin_kernels.arrays import Array, Nodes
from graphkin_kernels.compiled import borrowing, compiled
from graphkin_kernels.search.sparse.layout import BLOCK

_SAMPLE = 48


@compiled
def tree_order(points: Array) -> Nodes:
    """The rows of `points`, which are bytes, in the order of the tree's leaves.

    A left branch has a power of two of blocks, so blocks are near if their numbers share top bits.
    """
    count = len(points)
    order, spare = np.arange(count).astype(np.int32), np.empty(count, np.int32)
    keys, tally = np.empty(count, np.uint8), np.empty(257, np.int32)
    moments = np.empty((2, points.shape[1]), np.int32)
    half = BLOCK
    while 2 * half < count:
        half *= 2
    while half >= BLOCK and points.shape[1]:
        for start in range(0, count - half, 2 * half):
            rows = order[start : start + 2 * half]
            axis = _widest_axis(points, rows, moments)
            tally[:] = 0
            for at in range(len(rows)):
                keys[at] = points[np.uint64(rows[at]), axis]
                tally[keys[at] + 1] += 1
            for key in range(256):
                tally[key + 1] += tally[key]
            for at in range(len(rows)):
                spare[np.uint64(tally[keys[at]])] = rows[at]
                tally[keys[at]] += 1
            for at in range(len(rows)):
                rows[at] = spare[at]
        half //= 2
    return order


@borrowing
def _widest_axis(points: Array, rows: Nodes, moments: Array) -> int:
    """That of the largest variance in a sample."""
    for axis in range(points.shape[1]):
        moments[0, axis] = moments[1, axis] = 0
    for draw in range(_SAMPLE):
        point = points[np.uint64(rows[draw * len(rows) // _SAMPLE])]
        for axis in range(len(point)):
            moments[0, axis] += point[axis]
            moments[1, axis] += np.int32(point[axis]) * np.int32(point[axis])
    widest, most = 0, -1
    for axis in range(points.shape[1]):
        spread = _SAMPLE * moments[1, axis] - moments[0, axis] * moments[0, axis]
        if spread > most:
            widest, most = axis, spread
    return widest
