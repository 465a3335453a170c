"""The searches that may miss: what they find is scored exactly, and they miss little."""

import numpy as np
import pytest

from graphkin_kernels import DenseVectors, GraphBatch, make_method
from graphkin_kernels.compare.dense import DenseDot, Euclidean
from graphkin_kernels.runtime.warnings import GraphkinWarning, collect_warnings
from graphkin_kernels.search import (
    Deletes,
    Index,
    Range,
    Upserts,
    dense,
    find_duplicates,
    shortlist,
)
from tests.graphs import random_graphs

pytestmark = pytest.mark.filterwarnings("ignore:nearer graphs may")


def restored_index(comparator, rows):
    fields = [{"row": row} for row in range(len(rows))]
    index = Index(comparator).updated([Upserts.of(list(map(str, range(len(rows)))), rows, fields)])
    return Index.from_arrays(comparator, index.to_arrays())


def recall(found, matrix, k):
    """Also checks that k came back, with the matrix's scores."""
    near_enough = 0
    for hits, scores in zip(found.neighbours, matrix, strict=True):
        true = scores[[int(hit.id) for hit in hits]]
        assert len(hits) == k
        assert [hit.similarity for hit in hits] == pytest.approx(true, abs=1e-12)
        near_enough += (true >= np.sort(scores)[-k] - 1e-12).sum()
    return near_enough / (k * len(matrix))


@pytest.mark.parametrize("comparator", [Euclidean(1e-81), DenseDot()])
def test_dense_vectors(comparator, monkeypatch):
    monkeypatch.setattr(dense, "SCAN_LIMIT", 10_000)
    rng = np.random.default_rng(0)
    points = rng.normal(size=(5100, 6)) @ rng.normal(size=(6, 16)) * 1e40  # beyond float32
    rows, queries = DenseVectors(points[:5000]), DenseVectors(points[5000:])
    index, matrix = (
        restored_index(comparator, rows),
        comparator.matrix(queries, rows, normalize=True),
    )

    with pytest.warns(GraphkinWarning, match="FAISS .* set `exact`"):
        assert not index.search(queries).exact
    assert recall(index.search(queries), matrix, 10) >= 0.95
    assert recall(index.search(queries, 200), matrix, 200) >= 0.95
    forced = index.search(queries, exact=True)
    assert (forced.exact, recall(forced, matrix, 10)) == (True, 1)

    index = index.updated([Deletes(list(map(str, range(1000))))])
    matrix[:, :1000] = matrix[:, 2001:] = -2
    assert recall(index.search(queries, where={"row": Range(lte=2000)}), matrix, 10) >= 0.95
    matrix[:, 1010:] = -2
    few = index.search(queries, where={"row": Range(lte=1009)})
    assert (few.exact, recall(few, matrix, 10)) == (True, 1)


def test_duplicates_that_may_be_incomplete_say_so(monkeypatch):
    monkeypatch.setattr(dense, "SCAN_LIMIT", 1000)
    points = np.random.default_rng(0).normal(size=(4100, 2))
    index = restored_index(Euclidean(1e4), DenseVectors(points))
    with pytest.warns(GraphkinWarning, match="pairs may have been missed.* set `exact`"):
        found = find_duplicates(index, 0.9)
    with collect_warnings() as warnings:
        every = find_duplicates(index, 0.9, exact=True)
    assert (found.exact, every.exact, warnings) == (False, True, [])
    assert len(found.firsts) >= 0.95 * len(every.firsts) > 0


def test_a_filter_that_allows_only_distant_vectors_still_gives_k(monkeypatch):
    monkeypatch.setattr(dense, "SCAN_LIMIT", 1000)
    points = np.sort(np.random.default_rng(0).normal(size=(5000, 2)), axis=0)
    rows, query, comparator = DenseVectors(points), DenseVectors(points[:1]), Euclidean(0.1)
    found = restored_index(comparator, rows).search(query, 3, where={"row": Range(gte=2500)})
    assert [hit.id for hit in found.neighbours[0]] == ["2500", "2501", "2502"]


def test_a_pairwise_method_is_shortlisted_only_where_a_scan_is_slow(monkeypatch):
    method = make_method("walk", mode="implicit")
    # Queries have labels that few rows share, which the shortlist is sure to find.
    graphs = random_graphs(0, 2000, nodes=(4, 7))
    graphs[100:] = [g | {"node_labels": ["x"] * len(g["node_labels"])} for g in graphs[100:]]
    rows = method.represent(GraphBatch.from_graphs(graphs))
    queries = method.represent(GraphBatch.from_graphs(random_graphs(1, 10, nodes=(4, 7))))
    index, matrix = restored_index(method.comparator, rows), method.compare(queries, rows)
    scanned = index.search(queries, 3)
    assert (scanned.exact, recall(scanned, matrix, 3)) == (True, 1)

    monkeypatch.setattr(shortlist, "SCAN_STEPS", 0)
    with pytest.warns(GraphkinWarning, match="nearer graphs may .* shortlist .* set `exact`"):
        shortlisted = index.search(queries, 3)
    assert (shortlisted.exact, recall(shortlisted, matrix, 3)) == (False, 1)
    assert index.search(queries, 3, exact=True) == scanned

    merged = index.updated([Upserts.of(["new"], queries.take([0]))]).updated([Deletes(["0"])])
    rebuilt = Index(method.comparator).updated(segment.contents() for segment in merged.segments)
    assert rebuilt.search(queries, 3, exact=True) == merged.search(queries, 3, exact=True)


@pytest.mark.parametrize("method", [{"name": "marginalized"}, {"name": "walk", "mode": "implicit"}])
def test_a_shortlist_grows_where_it_would_miss(method, monkeypatch):
    monkeypatch.setattr(shortlist, "SCAN_STEPS", 0)
    method = make_method(**method)
    batch = GraphBatch.from_graphs(random_graphs(0, 3020, nodes=(8, 12), labels=2))
    queries, rows = (method.represent(batch.take(part)) for part in (slice(20), slice(20, None)))
    matrix = method.compare(queries, rows)
    proposed = np.argsort(-make_method("wl_attributed", iterations=2).gram(queries, rows))[:, :300]
    true = np.take_along_axis(matrix >= np.sort(matrix)[:, [-10]], proposed, 1)
    assert np.minimum(true.sum(1), 10).mean() < 9  # without growing

    assert recall(restored_index(method.comparator, rows).search(queries), matrix, 10) >= 0.98
