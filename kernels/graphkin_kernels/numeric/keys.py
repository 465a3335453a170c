"""Keys of features: made from whole arrays, or in blocks that are then scaled to one size."""

import numpy as np
from numpy.typing import ArrayLike

from graphkin_kernels.arrays import Floats, Hashes, Ints
from graphkin_kernels.compiled import compiled
from graphkin_kernels.hashing import combine, mix

_BLOCK_BITS = np.uint64(8)
_KEY_BITS = np.uint64(56)


def combine_arrays(first: ArrayLike, second: ArrayLike) -> Hashes:
    """`combine` for each pair of entries, broadcast as NumPy does."""
    firsts, seconds = (side.astype(np.uint64) for side in np.broadcast_arrays(first, second))
    return _combine_all(firsts.ravel(), seconds.ravel()).reshape(firsts.shape)


@compiled
def _combine_all(firsts: Hashes, seconds: Hashes) -> Hashes:
    keys = np.empty(len(firsts), np.uint64)
    for position in range(len(keys)):
        keys[position] = combine(firsts[position], seconds[position])
    return keys


@compiled
def in_block(block: int, key: np.uint64) -> np.uint64:
    """The key with its block, 0 to 255, in the top bits, which a `Counter` does not need mixed."""
    return np.uint64(block) << _KEY_BITS | key >> _BLOCK_BITS


@compiled
def balance_blocks(offsets: Ints, keys: Hashes, sums: Floats, euclidean: bool) -> None:
    """Give each graph's blocks a length, or else a sum, of 1, and mix the keys for tallying."""
    sizes = np.zeros(256)
    for graph in range(len(offsets) - 1):
        first, last = offsets[graph], offsets[graph + 1]
        for entry in range(first, last):
            sizes[keys[entry] >> _KEY_BITS] += sums[entry] ** 2 if euclidean else sums[entry]
        for entry in range(first, last):
            size = sizes[keys[entry] >> _KEY_BITS]
            sums[entry] /= np.sqrt(size) if euclidean else size
        for entry in range(first, last):
            sizes[keys[entry] >> _KEY_BITS] = 0.0
            keys[entry] = mix(keys[entry])
