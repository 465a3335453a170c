"""Count maps folded into dense vectors, against the metrics' definitions."""

import numpy as np
import pytest

from graphkin_kernels import GraphBatch, InvalidParameter, SparseMaps, make_method
from graphkin_kernels.compare.folding import fold
from tests.graphs import two_classes

RNG = np.random.default_rng(0)
COUNTS = RNG.integers(1, 9, (12, 30)) * (RNG.random((12, 30)) < 0.7)
TABLES = {
    "counts": COUNTS,
    "fractions": COUNTS * RNG.random(COUNTS.shape),
    "huge": COUNTS * 1e18,
    "tiny": COUNTS * 1e-18,
    "one feature": RNG.random((12, 1)),
}


def as_maps(table):
    keys = np.random.default_rng(1).integers(2**64, size=table.shape[1], dtype=np.uint64)
    rows, columns = np.nonzero(table)
    offsets = np.searchsorted(rows, np.arange(len(table) + 1))
    return SparseMaps.tally(offsets, keys[columns], table[rows, columns])


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_dot_products_estimate_each_metric_of_minima(table):
    minima = np.minimum(table[:, None], table).sum(axis=2)
    maxima = np.maximum(table[:, None], table).sum(axis=2)
    unary = fold(as_maps(table), "intersection", 2**14).values
    assert np.abs(unary @ unary.T - minima).max() < 0.04 * minima.max()
    signs = fold(as_maps(table), "tanimoto", 2**14).values
    assert np.abs(signs @ signs.T - minima / maxima).max() < 0.03
    np.testing.assert_allclose(np.linalg.norm(signs, axis=1), 1)


@pytest.mark.parametrize("name", ["wl", "wl_oa", "wl_attributed"])
def test_a_folded_embedding_gives_the_methods_own_scores(name):
    method, batch = make_method(name), GraphBatch.from_graphs(two_classes(0, 20))
    vectors = method.embed(batch, normalize=True, dimensions=8192).values
    assert np.abs(vectors @ vectors.T - method.gram(batch)).max() < 0.06
    alone = method.embed(batch.take([3]), normalize=True, dimensions=8192).values
    np.testing.assert_array_equal(alone[0], vectors[3])


def test_empty_maps_are_alike_and_unlike_others():
    signs = fold(as_maps(np.array([[0], [0], [3]])), "tanimoto", 4096).values
    np.testing.assert_allclose(signs @ signs[0], [1, 1, 0], atol=0.06)


def test_only_vectors_that_are_folded_alike_share_a_version():
    versions = {
        metric: make_method("wl", metric=metric).embedding_version(64)
        for metric in ("dot", "intersection", "tanimoto")
    }
    assert versions["dot"] == make_method("wl").feature_version + "-folded-64"
    assert len(set(versions.values())) == 3
    with pytest.raises(InvalidParameter, match="dense already"):
        make_method("gap").embed(GraphBatch.from_graphs([]), dimensions=8)
