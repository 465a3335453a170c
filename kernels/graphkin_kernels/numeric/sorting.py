"""A sort for compiled loops that compiles in a fraction of the time that `np.argsort` takes."""

import numpy as np

from graphkin_kernels.arrays import Ints
from graphkin_kernels.compiled import compiled
from graphkin_kernels.runtime.budget import Meter, spend


@compiled
def sort_keys(meter: Meter, keys: Ints) -> Ints:
    """The positions of `keys` in rising order, ties by position: a merge sort without branches."""
    size = keys.size
    order, merged = np.empty(size, np.int64), np.empty(size, np.int64)
    for position in range(size):
        order[position] = position
    run = 1
    while run < size and not spend(meter, 2 * size):
        for start in range(0, size, 2 * run):
            middle, stop = min(start + run, size), min(start + 2 * run, size)
            left, right = start, middle
            for place in range(start, stop):
                first, second = order[min(left, middle - 1)], order[min(right, stop - 1)]
                from_left = (right == stop) | ((left < middle) & (keys[first] <= keys[second]))
                merged[place] = first if from_left else second
                left += from_left
                right += 1 - from_left
        order, merged = merged, order
        run *= 2
    return order
