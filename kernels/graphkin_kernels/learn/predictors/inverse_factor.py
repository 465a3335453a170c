"""The inverse of a positive definite matrix, kept as the inverse W of its Cholesky factor.

The matrix's inverse is WᵀW, which gives both solutions and its own diagonal in 2n³/3 operations.
LAPACK's routines need the whole square, and could be neither cancelled nor spread over our threads.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from graphkin_kernels.arrays import Flags, Floats, Ints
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

    def _tile(self, lower: Sequence[Floats], inverse: Floats, at: int) -> Floats:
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

    def times(self, right: Floats) -> Floats:
        """W times the float32 matrix `right`."""
        return np.vstack(map_threads(lambda done: done[1] @ right[: done[0].stop], self._strips))

    def whole(self) -> Floats:
        """The inverse itself, for another n³/3 operations."""
        inverse = np.empty((self.size, self.size), np.float32)

        def fill(at: int) -> None:
            own = self._strips[at][0]
            rows = np.zeros((own.stop - own.start, own.stop), np.float32)
            for _, strip in self._strips[at:]:
                rows += strip[:, own].T @ strip[:, : own.stop]
            inverse[own, : own.stop], inverse[: own.stop, own] = rows, rows.T

        map_threads(fill, range(len(self._strips)))
        return inverse


class ReducedInverse:
    """The inverse of a matrix without some rows and columns, from the inverse H of all of it.

    With k the kept ones and m the others, that is the Schur complement H[k, k] - VᵀV, where
    V = W·H[m, k] and W is the inverse factor of H[m, m]. It has the methods of `InverseFactor`.
    """

    def __init__(self, inverse: Floats, is_kept: Flags) -> None:
        self._inverse, self._kept = inverse, np.flatnonzero(is_kept)
        dropped = np.flatnonzero(~is_kept)
        self._reduction = rows = inverse.take(dropped, 0)
        if len(dropped):
            factor = InverseFactor(len(rows), lambda own: rows[own].take(dropped[: own.stop], 1), 0)
            self._reduction = factor.times(rows)

    def solve(self, right: Floats) -> Floats:
        padded = np.zeros((len(self._inverse), right.shape[1]), np.float32)
        padded[self._kept] = right
        solution = self._inverse @ padded - self._reduction.T @ (self._reduction @ padded)
        return solution[self._kept].astype(np.float64)

    def diagonal(self) -> Floats:
        lost = np.einsum("ij,ij->j", self._reduction, self._reduction)
        return np.asarray((self._inverse.diagonal() - lost)[self._kept], np.float64)

    def block(self, rows: Ints) -> Floats:
        rows = self._kept[rows]
        columns = self._reduction.take(rows, 1)
        return np.asarray(self._inverse[np.ix_(rows, rows)] - columns.T @ columns, np.float64)
