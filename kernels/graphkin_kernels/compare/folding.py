"""Count maps as short dense vectors, whose dot products estimate the maps' own metric."""

import math

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compare.metrics import Metric
from graphkin_kernels.compiled import compiled, inlined
from graphkin_kernels.hashing import combine, mix
from graphkin_kernels.representations import DenseVectors, SparseMaps
from graphkin_kernels.runtime.budget import Meter, metered, require, spend
from graphkin_kernels.runtime.threads import map_ranges

FOLDINGS: dict[Metric, str] = {
    "dot": "folded",
    "intersection": "unary",
    "containment": "unary",
    "tanimoto": "minhash",
}
"""How each metric is folded. Vectors can be compared only if they were folded alike."""

_OCTAVES = 14  # on either side of a value; what lies beyond is under 1e-4 of it
_STEPS_PER_OCTAVE, _STEPS_PER_POINT = 10, 40


def fold(maps: SparseMaps, metric: Metric, dimensions: int) -> DenseVectors:
    """Vectors whose dot products are the unnormalised scores, give or take 1/√dimensions.

    Under `containment` they are the overlaps, to be divided by the first vector's own.
    """
    if metric == "dot":
        return maps.folded(dimensions)
    steps = 2.0 * _OCTAVES * _STEPS_PER_OCTAVE * maps.sizes + dimensions
    if metric == "tanimoto":
        steps += _STEPS_PER_POINT * dimensions * _points_per_bucket(dimensions)
    cure = "ask for fewer dimensions, or send fewer graphs"
    require(steps.sum(), 8 * len(maps) * dimensions, work="folding these maps", cure=cure)
    vectors = np.zeros((len(maps), dimensions))
    fill = _weighted_minhash if metric == "tanimoto" else _hashed_unary_codes
    arrays = maps.offsets, maps.ids, maps.values
    map_ranges(lambda start, stop: metered(fill, *arrays, start, stop, vectors), steps)
    return DenseVectors(vectors)


@compiled
def _hashed_unary_codes(
    meter: Meter, offsets: Ints, ids: Ints, values: Floats, start: int, stop: int, vectors: Floats
) -> None:
    """min(a, b) is the dot product of the step functions that are 1 up to a and up to b.

    In Haar's wavelets such a function has one coefficient for each power of two, so a huge or a
    fractional count costs no more than a small one. The coefficients are hashed with signs.
    """
    for row in range(start, stop):
        for entry in range(offsets[row], offsets[row + 1]):
            if spend(meter, _OCTAVES * _STEPS_PER_OCTAVE):
                return
            top = math.frexp(values[entry])[1]
            for octave in range(min(top + _OCTAVES, 1023), max(top - _OCTAVES, -1022), -1):
                width = math.ldexp(1.0, octave)
                cell = np.int64(values[entry] / width)
                rest = values[entry] - cell * width
                if rest == 0:
                    break
                key = combine(combine(ids[entry], octave), cell)
                coefficient = min(rest, width - rest) / np.sqrt(width)
                vectors[row, _bucket(key, vectors.shape[1])] += _sign(key) * coefficient


@compiled
def _weighted_minhash(
    meter: Meter, offsets: Ints, ids: Ints, values: Floats, start: int, stop: int, vectors: Floats
) -> None:
    """Each dimension is the sign of the first random point to fall under the map's bars.

    The points are the same for all maps, so two maps share that point with the probability of
    their Tanimoto score. Each octave of a bar has its own Poisson process (Christiani 2020).
    """
    dimensions = vectors.shape[1]
    earliest = np.empty(dimensions)
    for row in range(start, stop):
        first, last = offsets[row], offsets[row + 1]
        if first == last:
            vectors[row] = dimensions**-0.5
            continue
        # Times are in units of the inverse of the tallest bar, so that none overflows.
        tallest = values[first:last].max()
        horizon = dimensions * _points_per_bucket(dimensions) / (values[first:last] / tallest).sum()
        earliest[:] = np.inf
        while earliest.max() == np.inf:
            for entry in range(first, last):
                if spend(meter, _OCTAVES * _STEPS_PER_OCTAVE):
                    return
                top = math.frexp(values[entry])[1]
                for octave in range(top - _OCTAVES, top):
                    width = math.ldexp(1.0, octave)
                    if not 0 < width < values[entry]:
                        continue
                    key = combine(ids[entry], octave)
                    arrivals, most = 0.0, horizon * (width / tallest)
                    # As -log(u) is at least 1 - u, most octaves end here with no logarithm.
                    while arrivals + 1 - _uniform(key) < most:
                        if spend(meter, _STEPS_PER_POINT):
                            return
                        arrivals -= np.log(_uniform(key))
                        height, point = width * (1 + _uniform(mix(key))), mix(mix(key))
                        bucket, time = _bucket(point, dimensions), arrivals * (tallest / width)
                        if height <= values[entry] and time < min(earliest[bucket], horizon):
                            earliest[bucket] = time
                            vectors[row, bucket] = _sign(point) / np.sqrt(dimensions)
                        key = mix(point)
            horizon *= 2


@inlined
def _points_per_bucket(dimensions: int) -> float:
    """So many leave a bucket empty in one map of twenty."""
    return math.log(dimensions) + 3


@inlined
def _uniform(key: np.uint64) -> float:
    return (np.int64(key >> np.uint64(11)) + 1) * 2.0**-53


@inlined
def _bucket(key: np.uint64, dimensions: int) -> np.int64:
    return np.int64(key >> np.uint64(33)) * dimensions >> 31


@inlined
def _sign(key: np.uint64) -> float:
    return 1.0 if key & np.uint64(1) else -1.0
