"""Sparse maps, their metrics and the dense comparators, against plain NumPy and SciPy."""

import math
from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from graphkin_kernels import DenseVectors, SparseMaps
from graphkin_kernels.arrays import offsets_of
from graphkin_kernels.compare.dense import DenseDot, Euclidean
from graphkin_kernels.compare.sparse import Overlap


def as_maps(dense):
    rows, columns = np.nonzero(dense)
    ids = np.sort(np.random.default_rng(0).integers(2**53, size=dense.shape[1]))
    return SparseMaps(offsets_of((dense != 0).sum(axis=1)), ids[columns], dense[rows, columns])


def random_counts(seed, rows, scale):
    """Features from common to rare, and a first row with none."""
    rng = np.random.default_rng(seed)
    present = rng.random((rows, 700)) < np.geomspace(0.9, 0.002, 700)
    present[0] = False
    return present * rng.integers(1, 9, present.shape) * float(scale)


def by_definition(left, right, metric, normalize):
    if normalize or metric in ("tanimoto", "containment"):
        left, right = (np.c_[side, ~side.any(axis=1)] for side in (left, right))
    if metric == "dot":
        shared, selves = left @ right.T, ((left**2).sum(1), (right**2).sum(1))
    else:
        shared = np.array([np.minimum(row, right).sum(1) for row in left])
        selves = left.sum(1), right.sum(1)
    if metric == "tanimoto":
        return shared / np.array([np.maximum(row, right).sum(1) for row in left])
    if metric == "containment":
        return shared / selves[0][:, None]
    return shared / np.sqrt(np.outer(*selves)) if normalize else shared


@pytest.mark.parametrize("scale", [1, 0.3, 2**24 + 1], ids=["counts", "fractions", "past-float32"])
@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("metric", ["dot", "intersection", "tanimoto", "containment"])
def test_metrics_equal_their_definitions_on_every_path(metric, normalize, scale):
    many, some, comparator = random_counts(1, 150, 1), random_counts(2, 40, scale), Overlap(metric)
    for left, right in (
        (some, many),
        (many, some),
        (some[:2], many),
        (some, None),
        (some[:3], None),
    ):
        expected = by_definition(left, left if right is None else right, metric, normalize)
        others = None if right is None else as_maps(right)
        found = comparator.matrix(as_maps(left), others, normalize=normalize)
        np.testing.assert_allclose(found, expected, rtol=1e-13)


def test_a_matrix_made_in_chunks_on_threads_is_whole():
    counts = random_counts(3, 1500, 1)
    found = Overlap("dot").matrix(as_maps(counts), None, normalize=False)
    np.testing.assert_array_equal(found, counts @ counts.T)


def test_tally_merges_and_sorts():
    rng = np.random.default_rng(4)
    sizes = [0, 1, 5000, 0, 2, 64, 64]
    pool = np.append(rng.integers(2**64, size=3000, dtype=np.uint64), np.uint64([0, 2**64 - 1]))
    runs = [rng.choice(pool, size) for size in sizes[:-1]] + [np.repeat(pool[-2:], 32)]
    weights = rng.integers(1, 5, sum(sizes)).astype(float)
    maps = SparseMaps.tally(offsets_of(sizes), np.concatenate(runs), weights)
    for row, run in enumerate(runs):
        expected = Counter()
        for key, weight in zip(run.tolist(), weights[sum(sizes[:row]) :], strict=False):
            expected[key >> 11] += weight
        found = maps.take([row])
        assert list(zip(found.ids, found.values, strict=True)) == sorted(expected.items())


def test_adding_normalising_and_folding_maps():
    first, second = random_counts(5, 30, 1), random_counts(6, 30, 1)
    total = SparseMaps.add([as_maps(first), as_maps(second)])
    np.testing.assert_equal(vars(total), vars(as_maps(first + second)))
    cosines = by_definition(first, first, "dot", normalize=True)
    unit = as_maps(first).normalized()
    np.testing.assert_allclose((unit.to_scipy() @ unit.to_scipy().T).toarray(), cosines, atol=1e-12)
    folded = unit.folded(8192).values
    assert np.abs(folded @ folded.T - cosines).max() < 0.1


def test_dense_comparators():
    vectors = np.random.default_rng(7).normal(size=(20, 30)) + 1e4  # far out, where squares cancel
    vectors[1] = vectors[0]
    rows = DenseVectors(vectors)
    np.testing.assert_allclose(Euclidean(0.1).distances(rows, None), cdist(vectors, vectors))
    expected = np.exp(-0.1 * cdist(vectors, vectors, "sqeuclidean"))
    np.testing.assert_allclose(Euclidean(0.1).matrix(rows, rows, normalize=True), expected)
    cosines = 1 - cdist(vectors, vectors, "cosine")
    np.testing.assert_allclose(DenseDot().matrix(rows, None, normalize=True), cosines)


def test_dense_matrices_of_several_blocks():
    rng = np.random.default_rng(8)
    many, some = rng.normal(size=(600, 5)), rng.normal(size=(257, 5))
    many[-1] = many[0]
    for left, right in ((many, None), (many, some), (some[:1], many), (some[:0], many)):
        rows = DenseVectors(left), None if right is None else DenseVectors(right)
        others = left if right is None else right
        distances, cosines = cdist(left, others), 1 - cdist(left, others, "cosine")
        for found, expected in (
            (Euclidean(0.1).distances(*rows), distances),
            (Euclidean(0.1).matrix(*rows, normalize=True), np.exp(-0.1 * distances**2)),
            (DenseDot().matrix(*rows, normalize=False), left @ others.T),
            (DenseDot().matrix(*rows, normalize=True), cosines),
        ):
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)
            assert right is not None or (found == found.T).all()


def with_self_overlap(total, metric, unit):
    """Multiples of `unit`, whose self-overlap is `total` times the least that there can be."""
    if metric != "dot":
        return unit * np.array([total - 7, *[1] * 7])
    counts = []
    for _ in range(8):
        counts.append(math.isqrt(total))
        total -= counts[-1] ** 2
    assert total == 0
    return unit * np.array(counts)


@pytest.mark.parametrize("metric", ["dot", "intersection"])
def test_sums_are_exact_on_both_sides_of_each_narrow_types_limit(metric):
    totals = [2**bits + step for bits in (16, 22, 24) for step in (-1, 0, 1)]
    rows = [with_self_overlap(total, metric, unit) for unit in (1.0, 0.25) for total in totals]
    for copies in (4, 6):  # as lists, and as dense rows
        sides = [np.tile(row, (copies, 1)) for row in rows]
        for left, right in [*product(sides, sides), *product(sides, [None])]:
            expected = by_definition(left, left if right is None else right, metric, False)
            others = None if right is None else as_maps(right)
            found = Overlap(metric).matrix(as_maps(left), others, normalize=False)
            np.testing.assert_array_equal(found, expected)
