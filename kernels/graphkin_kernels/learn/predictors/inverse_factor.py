"""The inverse of a positive definite matrix, kept as the inverse W of its Cholesky factor.

The matrix's inverse is WᵀW, which gives both solutions and its own diagonal in 2n³/3 operations.
LAPACK's routines need the whole square, and could be neither cancelled nor spread over our threads.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.runtime.threads import map_threads

_STRIP = 256  # enough for BLAS to reach its full speed


class InverseFactor:
    """W is lower triangular, in float32. Each strip of its rows ends at the diagonal."""

    def __init__(self, size: int, rows_of: Callable[[slice], Floats], ridge: float) -> None:
        """For A + ridge·I, where `rows_of(strip)` is `A[strip, :strip.stop]`.

        Raises LinAlgError unless that sum is positive definite.
        """
        self.size = size
        self._strips: list[tuple[slice, Floats]] = []
        for start in range(0, size, _STRIP):
            own = slice(start, min(start + _STRIP, size))
            self._strips.append((own, self._next_strip(rows_of(own), own, ridge)))

    def _next_strip(self, rows: Floats, own: slice, ridge: float) -> Floats:
        """With the factor's new rows [L D], those of W are D⁻¹[-L·W I]."""
        lower = map_threads(lambda done: rows[:, : done[0].stop] @ done[1].T, self._strips)
        corner = rows[:, own] + ridge * np.eye(len(rows))
        for tile in lower:
            corner -= tile @ tile.T
        inverse = np.tril(np.linalg.inv(np.linalg.cholesky(corner))).astype(np.float32)
        tiles = map_threads(partial(self._tile, lower, inverse), range(len(lower)))
        return np.hstack([*tiles, inverse])

    def _tile(self, lower: list[Floats], inverse: Floats, at: int) -> Floats:
        columns = self._strips[at][0]
        total = np.zeros_like(lower[at])
        for tile, (_, strip) in zip(lower[at:], self._strips[at:], strict=True):
            total -= tile @ strip[:, columns]
        return inverse @ total

    def solve(self, right: Floats) -> Floats:
        """The inverse times `right`, which has a column for each system."""
        right, solution = right.astype(np.float32), np.zeros(right.shape)
        for own, strip in self._strips:
            solution[: own.stop] += strip.T @ (strip @ right[: own.stop])
        return solution

    def diagonal(self) -> Floats:
        """Of the inverse."""
        sums = np.zeros(self.size)
        for own, strip in self._strips:
            sums[: own.stop] += np.einsum("ij,ij->j", strip, strip)
        return sums

    def block(self, rows: Ints) -> Floats:
        """The inverse at these rising rows and the same columns."""
        block = np.zeros((len(rows), len(rows)))
        for own, strip in self._strips:
            reached = int(rows.searchsorted(own.stop))
            columns = strip.take(rows[:reached], 1)
            block[:reached, :reached] += columns.T @ columns
        return block
