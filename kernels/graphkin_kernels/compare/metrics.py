"""The four metrics on sparse maps, each an overlap of two maps set against their own sizes."""

from typing import Literal

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compare.base import cosine
from graphkin_kernels.compiled import compiled, inlined

Metric = Literal["dot", "intersection", "tanimoto", "containment"]

# What is done to an overlap, as compiled code names it.
RAW, COSINE, TANIMOTO, CONTAINMENT = range(4)


def scaling_of(metric: Metric, *, normalize: bool) -> int:
    """Tanimoto and containment are ratios by definition, so `normalize` leaves them alone."""
    ratios = {"tanimoto": TANIMOTO, "containment": CONTAINMENT}
    return ratios.get(metric, COSINE if normalize else RAW)


@inlined
def scaled(shared: float, left: float, right: float, scaling: int) -> float:
    """The score, from the overlap of two maps and the overlap of each with itself."""
    if scaling == RAW:
        return shared
    if scaling == COSINE:
        return cosine(shared, left, right)
    whole = left + right - shared if scaling == TANIMOTO else left
    return min(shared / whole, 1.0) if whole > 0 else (1.0 if left == right else 0.0)


@compiled
def self_overlaps(offsets: Ints, values: Floats, by_minimum: bool) -> Floats:
    """Summed in the order of the ids, as overlaps are, so that equal maps score exactly 1."""
    selves = np.empty(len(offsets) - 1)
    for row in range(len(selves)):
        total = 0.0
        for entry in range(offsets[row], offsets[row + 1]):
            total += values[entry] if by_minimum else values[entry] * values[entry]
        selves[row] = total
    return selves
