"""From numbers to discrete labels: random projections, the cells of a grid, logarithmic bins."""

from typing import Annotated

import numpy as np
from pydantic import Field

from graphkin_kernels.arrays import Floats, Hashes
from graphkin_kernels.compiled import compiled
from graphkin_kernels.hashing import combine
from graphkin_kernels.runtime.budget import Meter, metered_if_long, spend

BinWidth = Annotated[float, Field(ge=1e-30, le=1e30)]

_LOG_BIN_WIDTH = 0.025
_BIN_SHARES = 256  # a power of two, so that sums of shares are exact in any order


def project(points: Floats, directions: Floats) -> Floats:
    """`points @ directions`, but unlike BLAS's a row's bits do not depend on the other rows."""
    return metered_if_long(points.size * directions.shape[1], _project, points, directions)


@compiled
def _project(meter: Meter, points: Floats, directions: Floats) -> Floats:
    projected = np.zeros((len(points), directions.shape[1]))
    for point in range(len(points)):
        for axis in range(len(directions)):
            coordinate = points[point, axis]
            for direction in range(directions.shape[1]):
                projected[point, direction] += coordinate * directions[axis, direction]
        if spend(meter, directions.size // 4):
            break
    return projected


@compiled
def join_cells(labels: Hashes, points: Floats, width: float, shifts: Floats) -> Hashes:
    """Each label joined with its point's cell in a grid, shifted along each axis by a fraction."""
    joined = labels.copy()
    for point in range(len(points)):
        for axis in range(points.shape[1]):
            # By its bits, as a cell's number can be beyond any integer type.
            cell = np.float64(np.floor(points[point, axis] / width + shifts[axis]) + 0.0)
            joined[point] = combine(joined[point], cell.view(np.uint64))
    return joined


@compiled
def log_bin(length: float) -> tuple[float, float]:
    """Of bins 2.5% apart, the one at or below a length, and the share of it that the next gets."""
    position = np.rint(np.log(max(length, 5e-324)) * (_BIN_SHARES / _LOG_BIN_WIDTH)) / _BIN_SHARES
    below = np.floor(position) + 0.0
    return below, position - below if below < np.inf else 0.0


def log_bins_between(shortest: float, longest: Floats) -> Floats:
    """How many bins lengths in this range can fill."""
    return np.asarray(2 + np.maximum(np.log(longest) - np.log(shortest), 0) / _LOG_BIN_WIDTH)
