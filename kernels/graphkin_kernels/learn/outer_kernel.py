"""From a method's own matrix to the kernel that a predictor sees."""

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compare.base import DistanceComparator
from graphkin_kernels.methods.base import Method
from graphkin_kernels.representations import DenseVectors, Representation

_MEDIAN_SAMPLE = 256


def by_distance(method: Method) -> bool:
    return isinstance(method.comparator, DistanceComparator)


def matrix_of(method: Method, left: Representation, right: Representation | None) -> Floats:
    """Distances if the similarities follow from them, and otherwise normalised similarities."""
    return (method.distances if by_distance(method) else method.compare)(left, right)


def kernel_of(method: Method, matrix: Floats, gamma: float) -> Floats:
    """From `matrix_of`: similarities if `gamma` is 0, or else a Gaussian in feature space."""
    if gamma:
        exponents = _squared_distances(method, matrix)
        exponents *= -gamma
        # Subnormal numbers would slow every later product.
        return np.exp(np.maximum(exponents, -60, out=exponents), out=exponents)
    comparator = method.comparator
    return comparator.similarities(matrix) if isinstance(comparator, DistanceComparator) else matrix


def median_gamma(method: Method, matrix: Floats, rows: Ints) -> float:
    """1 over the median positive squared distance, among evenly spaced ones of these rows."""
    sample = rows[:: -(-len(rows) // _MEDIAN_SAMPLE)]
    squares = _squared_distances(method, matrix[np.ix_(sample, sample)])
    positive = squares[squares > (1e-30 if by_distance(method) else 1e-6)]
    return 1 / float(np.median(positive)) if len(positive) else 1.0


def _squared_distances(method: Method, matrix: Floats) -> Floats:
    if not by_distance(method):
        squares = 1 - matrix
        squares *= 2
        return squares
    # A transport distance already plays the part of a square: that of a tree metric is one.
    return np.square(matrix) if method.representation is DenseVectors else matrix.copy()
