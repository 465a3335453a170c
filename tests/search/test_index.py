"""Indexes against brute force: a comparator's matrix, filtered and sorted in plain Python."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import load, save

from graphkin_kernels import (
    METHOD_NAMES,
    DenseVectors,
    GraphBatch,
    InvalidGraph,
    PointSets,
    SparseMaps,
    TooExpensive,
    limits,
    make_method,
)
from graphkin_kernels.arrays import offsets_of
from graphkin_kernels.compare.dense import DenseDot, Euclidean
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.compare.transport import HistogramTransport, Transport
from graphkin_kernels.search import Deletes, Index, Range, Upserts, find_duplicates
from graphkin_kernels.search.changes import SEGMENT_ROWS
from graphkin_kernels.search.sparse.searcher import SparseGroup, SparseSearcher
from tests.graphs import random_graphs

pytestmark = pytest.mark.filterwarnings("ignore:every hit of")

METRICS = ["dot", "intersection", "tanimoto", "containment"]
FEATURES = np.sort(np.random.default_rng(0).integers(1, 2**53, 300))
VALUES = {
    "small": lambda rng, size: rng.integers(1, 4, size),
    "past a byte": lambda rng, size: rng.choice([1, 2, 255, 256, 257, 70_001, 2**25 + 1], size),
    "quarters": lambda rng, size: rng.integers(1, 40, size) / 4,
    "real": lambda rng, size: rng.lognormal(0, 2, size),
    "signed": lambda rng, size: rng.normal(size=size),
    "past float32": lambda rng, size: 10.0 ** rng.choice([-60, -14, 0, 14, 60], size),
}


def random_maps(rng, count, values="small"):
    """A few features are in most maps, most are rare, and some maps are empty."""
    chances = rng.random((count, 1)) * 4 / np.arange(1, len(FEATURES) + 1)
    present = rng.random((count, len(FEATURES))) < chances
    columns = np.nonzero(present[:, np.random.default_rng(1).permutation(len(FEATURES))])[1]
    drawn = VALUES[values](rng, len(columns)).astype(np.float64)
    return SparseMaps(offsets_of(present.sum(1)), FEATURES[columns], drawn)


def random_sets(rng, count):
    sizes = rng.integers(1, 5, count)
    centres = np.repeat(rng.normal(size=(count, 2)), sizes, 0)
    return PointSets(offsets_of(sizes), centres + rng.normal(size=centres.shape) / 2)


def index_of(comparator, rows, fields=()):
    ids = [f"{row:05}" for row in range(len(rows))]
    return Index(comparator).updated([Upserts.of(ids, rows, fields)])


def brute_force(scores, k, least=-np.inf):
    """`scores` maps ids to one query's similarities."""
    ranked = sorted((-score, name) for name, score in scores.items() if score >= least)
    return [(name, -score, b"") for score, name in ranked[:k]]


def check_a_random_life(comparator, pool, rng, tolerance=0.0):
    """Rows are drawn from a pool, so that many are equal and ties are everywhere."""
    matrix = comparator.matrix(pool, pool, normalize=True)
    filters = [
        (None, lambda fields: True),
        ({"colour": ["red"]}, lambda fields: fields["colour"] == "red"),
        ({"mass": Range(3, 4)}, lambda fields: 3 <= fields["mass"] <= 4),
        ({"mass": [7], "colour": ["red"]}, lambda fields: fields == {"colour": "red", "mass": 7}),
    ]
    index, stored = Index(comparator), {}
    for step in range(12):
        changes = []
        for _ in range(rng.integers(1, 4)):
            ids = [f"é{n}" for n in rng.integers(900, size=rng.choice([1, 20, 300]))]
            if rng.random() < 0.3:
                changes.append(Deletes(ids))
                stored = {name: entry for name, entry in stored.items() if name not in set(ids)}
                continue
            picks = rng.integers(len(pool), size=len(ids))
            fields = [{"colour": ["red", "blue"][n % 2], "mass": n // 2} for n in picks.tolist()]
            fields = [entry | {"mass": entry["mass"] % 20} for entry in fields]
            changes.append(Upserts.of(ids, pool.take(picks), fields, [n.encode() for n in ids]))
            stored |= dict(zip(ids, zip(picks, fields, strict=True), strict=True))
        index = index.updated(changes)
        if step % 3 == 1:
            index = index.compacted()
        if step % 4 == 2:
            index = Index.from_arrays(comparator, load(save(index.to_arrays())))
        assert len(index) == len(stored)
        for where, holds in filters:
            queries = rng.integers(len(pool), size=3)
            k, least = [1, 5, 40, None][rng.integers(4)], rng.choice([-np.inf, 0.0, 0.5, 0.75])
            found = index.search(pool.take(queries), k, min_similarity=least, where=where)
            assert found.exact
            for query, neighbours in zip(queries, found.neighbours, strict=True):
                scores = {n: matrix[query, pick] for n, (pick, f) in stored.items() if holds(f)}
                expected = brute_force(scores, k, least)
                assert [hit.id for hit in neighbours] == [name for name, *_ in expected]
                assert all(hit.payload == hit.id.encode() for hit in neighbours)
                gaps = [abs(a[1] - b[1]) for a, b in zip(neighbours, expected, strict=True)]
                assert max(gaps, default=0) <= tolerance
            fuse, combine = [("max", max), ("mean", lambda each: sum(each) / 3)][step % 2]
            excluded = list(stored)[:: step + 2]
            if tolerance:  # rounding alone would order the rows that equal different queries
                excluded += [name for name, (pick, _) in stored.items() if pick in queries]
            rest = {n: stored[n] for n in stored.keys() - set(excluded)}
            scores = {
                n: combine(matrix[queries, pick]) for n, (pick, f) in rest.items() if holds(f)
            }
            options = {"min_similarity": least / 2, "where": where, "exclude": excluded}
            (neighbours,) = index.search(pool.take(queries), k, fuse=fuse, **options).neighbours
            expected = brute_force(scores, k, least / 2)
            assert [hit.id for hit in neighbours] == [name for name, *_ in expected]
            gaps = [abs(a[1] - b[1]) for a, b in zip(neighbours, expected, strict=True)]
            assert max(gaps, default=0) <= tolerance


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr("graphkin_kernels.search.changes.SEGMENT_ROWS", 250)


@pytest.mark.usefixtures("small_segments")
class TestAgainstBruteForce:
    @pytest.mark.parametrize(
        ("metric", "values"),
        [(m, v) for m in METRICS for v in VALUES if v != "signed" or m == "dot"],
    )
    def test_sparse_maps(self, metric, values):
        rng = np.random.default_rng(len(metric + values))
        check_a_random_life(Overlap(metric), random_maps(rng, 400, values), rng)

    def test_histograms(self):
        rng = np.random.default_rng(0)
        check_a_random_life(HistogramTransport(2.0), random_maps(rng, 400, "real"), rng)

    @pytest.mark.parametrize("comparator", [DenseDot(), Euclidean(0.1)])
    def test_dense_vectors(self, comparator):
        rng = np.random.default_rng(0)
        check_a_random_life(comparator, DenseVectors(rng.normal(size=(200, 7))), rng, 1e-12)

    def test_point_sets(self):
        rng = np.random.default_rng(0)
        check_a_random_life(Transport(0.5), random_sets(rng, 100), rng, 1e-12)

    @pytest.mark.parametrize(
        "comparator", [*map(Overlap, METRICS), HistogramTransport(1.0), Euclidean(1.0)]
    )
    def test_duplicates(self, comparator):
        rng = np.random.default_rng(0)
        dense = isinstance(comparator, Euclidean)
        pool = DenseVectors(rng.normal(size=(300, 3))) if dense else random_maps(rng, 300)
        rows = pool.take(np.append(rng.integers(300, size=560), [7] * 40))
        index = index_of(comparator, rows).updated([Deletes(["00003", "00400"])])
        matrix = comparator.matrix(rows, rows, normalize=True)
        matrix[[3, 400]] = matrix[:, [3, 400]] = 0
        np.fill_diagonal(matrix, 0)
        near = np.argwhere((np.triu(matrix) if comparator.symmetric else matrix) >= 0.8)

        found = find_duplicates(index, 0.8)

        rows_of = np.array(list(map(int, found.ids)))
        pairs = np.column_stack((rows_of[found.firsts], rows_of[found.seconds]))
        assert sorted(pairs.tolist()) == near.tolist()
        assert found.similarities == pytest.approx(matrix[tuple(pairs.T)], abs=1e-12)
        assert (np.diff(found.similarities) <= 0).all()
        networkx = pytest.importorskip("networkx")
        groups = [set(rows_of[found.clusters == n]) for n in range(found.clusters.max() + 1)]
        expected = networkx.connected_components(networkx.Graph(near.tolist()))
        assert set(map(frozenset, groups)) == set(map(frozenset, expected))
        assert list(map(len, groups)) == sorted(map(len, groups), reverse=True)


@pytest.mark.parametrize("metric", METRICS)
def test_scores_are_those_of_the_gram_matrix_on_weighted_graphs(metric):
    method = make_method("wl_attributed", metric=metric, iterations=2)
    batch = GraphBatch.from_graphs(random_graphs(0, 1500, weights=True, labels=2))
    queries = GraphBatch.from_graphs(random_graphs(1, 30, weights=True, labels=3))
    found = index_of(method.comparator, method.represent(batch)).search(method.represent(queries))
    for scores, neighbours in zip(method.gram(queries, batch), found.neighbours, strict=True):
        assert neighbours == brute_force({f"{n:05}": s for n, s in enumerate(scores)}, 10)


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_every_method_can_be_searched(name):
    batch = GraphBatch.from_graphs(random_graphs(0, 24, nodes=(3, 6), attributes=2))
    method, queries = make_method(name).fit(batch), batch.take(slice(3))
    index = index_of(method.comparator, method.represent(batch))
    index = Index.from_arrays(method.comparator, index.to_arrays())
    found = index.search(method.represent(queries), 5)
    for scores, hits in zip(method.gram(queries, batch), found.neighbours, strict=True):
        similarities = pytest.approx([hit.similarity for hit in hits], abs=1e-9)
        assert scores[[int(hit.id) for hit in hits]] == similarities
        assert np.sort(scores)[:-6:-1] == similarities


def test_a_score_equal_to_the_threshold_is_found():
    rng = np.random.default_rng(0)
    maps = random_maps(rng, 300, "real")
    for comparator in [*map(Overlap, METRICS), HistogramTransport(3.0)]:
        index, matrix = index_of(comparator, maps), comparator.matrix(maps, maps, normalize=True)
        for query, row in rng.integers(300, size=(40, 2)):
            found = index.search(maps.take([query]), None, min_similarity=matrix[query, row])
            assert len(found.neighbours[0]) == (matrix[query] >= matrix[query, row]).sum()


@pytest.mark.parametrize("values", ["small", "past a byte", "real"])
@pytest.mark.parametrize("metric", METRICS)
def test_segments_large_enough_to_skip_blocks_and_to_have_rare_features(
    metric, values, monkeypatch
):
    monkeypatch.setattr("graphkin_kernels.search.changes.SEGMENT_ROWS", 2500)
    rng, comparator = np.random.default_rng(0), Overlap(metric)
    keys = rng.integers(1, 4000, 5000 * 2).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    weights = VALUES[values](rng, len(keys)).astype(np.float64)
    rare = SparseMaps.tally(np.arange(0, len(keys) + 1, 2), keys, weights)
    maps = SparseMaps.add([random_maps(rng, 5000, values), rare])
    index = index_of(comparator, maps, [{"few": n % 97 == 0} for n in range(5000)])
    index, queries = pickle.loads(pickle.dumps(index)), maps.take(slice(0, None, 250))
    matrix = comparator.merged(queries, maps, normalize=True)
    for k, where, step in ((1, None, 1), (12, None, 1), (5, {"few": True}, 97)):
        best = np.argsort(-matrix[:, ::step], axis=1, kind="stable")[:, :k] * step
        found = index.search(queries, k, where=where).neighbours
        assert found == [
            [(f"{row:05}", scores[row], b"") for row in rows]
            for scores, rows in zip(matrix, best, strict=True)
        ]


@pytest.mark.parametrize("metric", ["dot", "tanimoto"])
def test_threads_that_share_one_query_find_the_best_and_all_its_ties(metric):
    rng, comparator = np.random.default_rng(0), Overlap(metric)
    pool = random_maps(rng, 500)
    picks = rng.integers(len(pool), size=(40, 1000))
    searchers = [SparseSearcher.build(comparator, pool.take(rows)) for rows in picks]
    group = SparseGroup(searchers, [None] * len(searchers))
    for query, scores in enumerate(comparator.matrix(pool, pool, normalize=True)[:40]):
        k, scores = [1, 10, 300][query % 3], scores[picks]
        _, segments, rows, found = group.find(pool.take([query]), k, np.array([-np.inf]), threads=2)
        # A segment gives its own k best at most, and of equal rows the first.
        candidates = np.argsort(-scores, kind="stable")[:, :k]
        kept = np.take_along_axis(scores, candidates, 1) >= np.sort(scores, axis=None)[-k]
        expected = zip(np.nonzero(kept)[0], candidates[kept], strict=True)
        assert sorted(zip(segments, rows, strict=True)) == sorted(expected)
        assert np.array_equal(found, scores[segments, rows])


def test_an_index_that_was_searched_can_be_pickled():
    maps = random_maps(np.random.default_rng(0), 200)
    index = index_of(Overlap("dot"), maps)
    expected = [hit[:2] for hit in index.search(maps.take([0])).neighbours[0]]
    copy = pickle.loads(pickle.dumps(index))
    for array in index.segments[0].searcher.arrays.values():
        array.fill(0)  # which a copy that kept their addresses would read
    assert [hit[:2] for hit in copy.search(maps.take([0])).neighbours[0]] == expected


def test_a_full_segment_finds_its_last_position():
    count = SEGMENT_ROWS
    ids = np.arange(1, count + 1) << 30
    maps = SparseMaps(np.arange(count + 1), ids, np.arange(1.0, count + 1))
    index = index_of(Overlap("tanimoto"), maps)
    assert len(index.segments) == 1
    found = index.search(maps.take([count - 1]), 2)
    assert found.neighbours == [[(f"{count - 1}", 1.0, b""), ("00000", 0.0, b"")]]


@pytest.mark.parametrize("values", [3, 100_000])
def test_maps_whose_features_lie_far_apart_among_many(values):
    rng = np.random.default_rng(0)
    ids = np.sort(rng.integers(1, 2**53, (70_000, 3)), axis=1).ravel()
    maps = SparseMaps(np.arange(0, len(ids) + 1, 3), ids, rng.integers(1, values, len(ids)) / 1)
    index, rows = index_of(Overlap("dot"), maps), rng.integers(60_000, size=200)
    found = index.search(maps.take(rows), 1, min_similarity=0.1)
    assert found.neighbours == [[(f"{row:05}", 1.0, b"")] for row in rows]
    assert index.segments[0].searcher.take(rows).to_bytes() == maps.take(rows).to_bytes()


def test_an_empty_index_and_no_queries():
    maps = random_maps(np.random.default_rng(0), 5)
    empty = Index(Overlap("dot"))
    assert empty.search(maps).neighbours == [[]] * 5
    assert find_duplicates(empty, 0.5).ids == []
    assert index_of(Overlap("dot"), maps).search(maps.take(slice(0))).neighbours == []


def test_searches_see_one_state_while_the_next_is_made():
    maps = random_maps(np.random.default_rng(0), 2000)
    index, queries = index_of(Overlap("tanimoto"), maps), maps.take(slice(20))
    expected, changing = index.search(queries), index
    with ThreadPoolExecutor(2) as pool:
        searches = [pool.submit(index.search, queries) for _ in range(40)]
        for row in range(20):
            changing = changing.updated([Upserts.of([f"{row:05}"], maps.take([99]))]).compacted()
    assert all(search.result() == expected for search in searches)
    assert changing.search(queries) != expected


def test_single_changes_leave_few_segments_and_no_dead_weight(small_segments):
    maps, index = random_maps(np.random.default_rng(0), 600), Index(Overlap("dot"))
    for row in range(600):
        index = index.updated([Upserts.of([str(row)], maps.take([row]))]).compacted()
        assert len(index.segments) <= 10
    index = index.updated([Deletes([str(row) for row in range(600) if row % 10])]).compacted()
    assert sum(len(segment.alive) for segment in index.segments) <= 60 / 0.7


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ([1], [0, 1, 2, 5]),
        (["1"], [0, 1, 2, 5]),
        (["01"], [4]),
        ([True], [3]),
        (["b", -0.0], [5, 6]),
        ([2**60], [7]),
        ([None], [9, 10, 11]),
        ([], []),
        (Range(0, 1), [0, 1, 5, 6]),
        (Range(gte=2), [7, 8, 12]),
    ],
)
def test_filter_values_compare_as_labels(wanted, expected):
    values = [1, 1.0, "1", True, "01", ["b", 1], 0, 2**60, 2**60 + 1, None, {"x": 1}]
    fields = [*({"x": value} for value in values), {"y": 1}, {"x": 10**400}]
    index = index_of(DenseDot(), DenseVectors(np.ones((len(fields), 1))), fields)
    found = index.search(DenseVectors(np.ones((1, 1))), None, where={"x": wanted})
    assert [int(hit.id) for hit in found.neighbours[0]] == expected


def test_work_past_a_limit_is_refused():
    maps = random_maps(np.random.default_rng(0), 500)
    index = index_of(Overlap("dot"), maps)
    with pytest.raises(TooExpensive, match="min_similarity: more than 1000 pairs"):
        find_duplicates(index, 0.01, most_pairs=1000)
    with limits(seconds=1e-6), pytest.raises(TooExpensive, match="this search"):
        index.search(maps)
    with pytest.raises(InvalidGraph, match="overflow"):
        index.search(maps.scaled(np.full(500, 1e200)))
