"""Fused search. `test_index.py` checks it against brute force as indexes change."""

import numpy as np
import pytest

from graphkin_kernels import (
    DenseVectors,
    GraphBatch,
    InvalidParameter,
    TooExpensive,
    limits,
    make_method,
)
from graphkin_kernels.compare.dense import Euclidean
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.search import Index, dense
from graphkin_kernels.search.sparse.searcher import SparseSearcher
from tests.graphs import random_graphs
from tests.search.test_index import index_of, random_maps

FUSIONS = {"max": np.max, "mean": np.mean}
MAPS = random_maps(np.random.default_rng(0), 5000)


def check(index, queries, scores, fuse, k=7):
    found = index.search(queries, k, fuse=fuse, exact=fuse == "max")
    (hits,), fused = found.neighbours, FUSIONS[fuse](scores, axis=0)
    assert found.exact
    np.testing.assert_allclose([hit.similarity for hit in hits], np.sort(fused)[::-1][:k])
    np.testing.assert_allclose([hit.similarity for hit in hits], [fused[int(h.id)] for h in hits])
    assert len({hit.id for hit in hits}) == k


@pytest.mark.parametrize("fuse", FUSIONS)
@pytest.mark.parametrize("name", ["marginalized", "wwl", "wegl"])
def test_methods_without_sparse_maps(name, fuse):
    batch = GraphBatch.from_graphs(random_graphs(1, 60, attributes=1))
    method = make_method(name).fit(batch)
    rows = method.represent(batch)
    queries = rows.take([3, 9, 27])
    check(index_of(method.comparator, rows), queries, method.compare(queries, rows), fuse)


@pytest.mark.parametrize("fuse", FUSIONS)
def test_many_queries(fuse):
    comparator, queries = Overlap("tanimoto"), MAPS.take(slice(150))
    rest = MAPS.take(slice(150, None))
    check(
        index_of(comparator, rest), queries, comparator.matrix(queries, rest, normalize=True), fuse
    )


def test_the_mean_is_exact_where_other_searches_are_not(monkeypatch):
    monkeypatch.setattr(dense, "SCAN_LIMIT", 100)
    rows, comparator = DenseVectors(np.random.default_rng(0).normal(size=(4200, 4))), Euclidean(0.1)
    index, queries = index_of(comparator, rows), rows.take([1, 2, 3])
    check(index, queries, comparator.matrix(queries, rows, normalize=True), "mean")
    with pytest.warns(Warning, match="may have been missed"):
        assert not index.search(queries, fuse="max").exact


def test_the_mean_scores_few_rows_in_full(monkeypatch):
    scored, scores = [], SparseSearcher.scores
    monkeypatch.setattr(
        SparseSearcher, "scores", lambda s, q, r: scored.extend(r) or scores(s, q, r)
    )
    queries = MAPS.take(np.argsort(-MAPS.sizes)[:5])
    index_of(Overlap("tanimoto"), MAPS).search(queries, fuse="mean")
    assert 10 <= len(scored) < 100


@pytest.mark.parametrize("fuse", FUSIONS)
def test_nothing_to_fuse_and_too_much(fuse):
    index = index_of(Overlap("dot"), MAPS)
    assert index.search(MAPS.take([]), fuse=fuse).neighbours == [[]]
    assert Index(Overlap("dot")).search(MAPS, fuse=fuse).neighbours == [[]]
    with limits(seconds=1e-3), pytest.raises(TooExpensive, match="send fewer queries"):
        index.search(MAPS, fuse=fuse)
    with pytest.raises(InvalidParameter, match="fuse"):
        index.search(MAPS, fuse="sum")
