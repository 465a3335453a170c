"""Random numbers made by hashing, so that a seed means the same in every release of NumPy."""

import numpy as np

from graphkin_kernels.arrays import Floats, Hashes
from graphkin_kernels.compiled import compiled
from graphkin_kernels.hashing import combine, hash_text


def uniforms(seed: int, purpose: str, rows: Hashes | int, columns: int) -> Floats:
    """Numbers strictly between 0 and 1. `rows` is their count, or a key for each."""
    keys = np.arange(rows, dtype=np.uint64) if isinstance(rows, int) else rows
    return _uniforms(hash_text(f"{purpose} {seed}"), keys, columns)


def normals(seed: int, purpose: str, rows: Hashes | int, columns: int) -> Floats:
    radii = np.sqrt(-2 * np.log(uniforms(seed, f"{purpose} radius", rows, columns)))
    return np.asarray(radii * np.cos(2 * np.pi * uniforms(seed, purpose, rows, columns)))


def cauchys(seed: int, purpose: str, rows: Hashes | int, columns: int) -> Floats:
    return np.tan(np.pi * (uniforms(seed, purpose, rows, columns) - 0.5))


@compiled
def _uniforms(stream: np.uint64, keys: Hashes, columns: int) -> Floats:
    numbers = np.empty((len(keys), columns))
    for row in range(len(keys)):
        key = combine(stream, keys[row])
        for column in range(columns):
            bits = combine(key, np.uint64(column)) >> np.uint64(12)
            numbers[row, column] = (np.int64(bits) + 0.5) * 2.0**-52
    return numbers
