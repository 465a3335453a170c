"""Names for the array types that compiled loops take, and offsets into ragged arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]  # float64 unless a name or a docstring says otherwise
Ints = NDArray[np.int64]
Nodes = NDArray[np.int32]
Hashes = NDArray[np.uint64]
Flags = NDArray[np.bool_]


def offsets_of(sizes: ArrayLike) -> Ints:
    """Where each of several runs starts when laid end to end, then where the last one ends."""
    sizes = np.asarray(sizes, np.int64)
    offsets = np.zeros(sizes.size + 1, np.int64)
    np.add.accumulate(sizes, out=offsets[1:])
    return offsets


def sizes_of(offsets: Ints) -> Ints:
    return offsets[1:] - offsets[:-1]


def take_runs(offsets: Ints, rows: slice | ArrayLike) -> tuple[Ints, slice | Ints]:
    """The offsets of the chosen runs, and what picks their items. A slice copies nothing."""
    if isinstance(rows, slice):
        start, stop, step = rows.indices(offsets.size - 1)
        if step == 1:
            kept = offsets[start : max(start, stop) + 1]
            return kept - kept[0], slice(kept[0], kept[-1])
        rows = np.arange(start, stop, step)
    rows = np.asarray(rows, np.int64)
    starts = offsets[:-1][rows]
    sizes = offsets[1:][rows] - starts
    taken = offsets_of(sizes)
    return taken, np.repeat(starts - taken[:-1], sizes) + np.arange(taken[-1])


def join_offsets(parts: list[Ints]) -> Ints:
    return offsets_of(np.concatenate([sizes_of(part) for part in parts]))


def all_finite(values: Array) -> bool:
    """Counting is faster than `all` on a small array."""
    return int(np.count_nonzero(np.isfinite(values))) == values.size


def sum_runs(values: Array, offsets: Ints) -> Floats:
    """The sum of each run of `values` along the first axis; an empty run gives 0."""
    sums = np.zeros((offsets.size - 1, *values.shape[1:]))
    filled = offsets[1:] > offsets[:-1]
    sums[filled] = np.add.reduceat(values, offsets[:-1][filled], dtype=np.float64)
    return sums
