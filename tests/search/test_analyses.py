"""Clusters, diverse picks and outliers against RDKit and plain readings of the whole matrix."""

import networkx as nx
import numpy as np
import pytest
from rdkit.ML.Cluster import Butina
from rdkit.SimDivFilters import MaxMinPicker

from graphkin import to_graph
from graphkin_kernels import GraphBatch, InvalidParameter, TooExpensive, make_method
from graphkin_kernels.compare.dense import DenseDot, Euclidean
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.errors import Cancelled
from graphkin_kernels.representations import DenseVectors, SparseMaps
from graphkin_kernels.runtime import collect_warnings, limits
from graphkin_kernels.search import (
    Deletes,
    Index,
    Upserts,
    find_clusters,
    find_duplicates,
    find_outliers,
    pick_diverse,
)
from graphkin_kernels.search.analyses import clusters, diverse, joins
from graphkin_kernels.search.analyses.members import Members, no_progress
from tests.graphs import random_graphs

COUNT = 300
METRICS = ("tanimoto", "intersection", "dot", "containment")


def family_maps(seed, count=COUNT, values=lambda rng, size: rng.integers(1, 4, size)):
    """Families of near copies and some empty maps, over features of very unequal frequency."""
    rng = np.random.default_rng(seed)
    features = np.unique(rng.integers(1, 2**52, 3000))
    rng.shuffle(features)

    def drawn(size):
        ids = features[(len(features) * rng.random(size) ** 4).astype(int)]
        return dict(zip(ids.tolist(), values(rng, size).tolist(), strict=True))

    parents, maps = [drawn(int(size)) for size in 2 ** rng.uniform(2, 7, count // 10)], []
    for _ in range(count):
        parent, share = parents[rng.integers(len(parents))], min(rng.uniform(0.6, 1.1), 1)
        kept = {key: value for key, value in parent.items() if rng.random() < share}
        kept |= drawn(int((1 - share) * len(parent)))
        maps.append(sorted(kept.items()) if rng.random() > 0.02 else [])
    return SparseMaps(
        np.cumsum([0, *map(len, maps)]),
        np.array([key for each in maps for key, _ in each]),
        np.array([value for each in maps for _, value in each], float),
    )


def eighths(rng, size):
    """Values whose sums are exact in any order, so that ties are ties for everyone."""
    return rng.integers(1, 400, size) / 8


def case(kind):
    if kind in METRICS:
        return Overlap(kind), family_maps(1, values=eighths)
    if kind == "pairwise":
        graphs = random_graphs(2, 40, attributes=2)
        method = make_method("wwl").fit(GraphBatch.from_graphs(graphs))
        return method.comparator, method.represent(GraphBatch.from_graphs(graphs))
    if kind == "histograms":  # which an index ranks by another comparator
        method = make_method("wwl", scheme="categorical", iterations=1)
        graphs = GraphBatch.from_graphs(random_graphs(2, 60, nodes=(3, 14)))
        return method.comparator, method.represent(graphs)
    rng = np.random.default_rng(3)
    points = rng.normal(size=(20, 6))[rng.integers(20, size=COUNT)] + rng.normal(0, 0.4, (COUNT, 6))
    return Euclidean(0.2) if kind == "euclidean" else DenseDot(), DenseVectors(points)


KINDS = (*METRICS, "euclidean", "cosine", "pairwise")


def name(row):
    return f"{row:04}"


def rows_of(ids):
    return list(map(int, ids))


def index_of(comparator, rows):
    """In three segments whose ids interleave, with deleted rows among them."""
    index = Index(comparator)
    for first in range(3):
        some = [*range(first, len(rows), 3), first]
        ids = [*map(name, some[:-1]), f"0-gone-{first}"]
        index = index.updated([Upserts.of(ids, rows.take(some), [{"row": at} for at in some])])
    return index.updated([Deletes([f"0-gone-{first}" for first in range(3)])])


def matrix_of(comparator, rows):
    matrix = comparator.matrix(rows, rows, normalize=True)
    np.fill_diagonal(matrix, 1)
    return matrix


def pairs_of(join, members):
    found = []
    join.run(lambda *columns: found.extend(zip(*columns, strict=True)), no_progress)
    rows = rows_of(members.ids(np.arange(len(members))))
    order = sorted if members.comparator.symmetric else list
    return sorted((*order((rows[a], rows[b])), score) for a, b, score in found)


def plain_pairs(matrix, threshold, symmetric):
    near = np.argwhere(matrix >= threshold).tolist()
    return [(a, b, matrix[a, b]) for a, b in near if (a < b if symmetric else a != b)]


@pytest.mark.parametrize("metric", ["tanimoto", "intersection"])
@pytest.mark.parametrize(
    "values",
    [
        lambda rng, size: rng.integers(1, 4, size),
        lambda rng, size: rng.random(size) * 1e-20,
        lambda rng, size: rng.lognormal(40, 3, size),
    ],
)
def test_the_prefix_join_gives_exactly_the_pairs_and_scores_of_comparisons(
    metric, values, monkeypatch
):
    monkeypatch.setattr(joins, "_BLOCK_ROWS", 70)
    monkeypatch.setattr(joins, "_PAIRS_AT_ONCE", 200)
    overlap, maps = Overlap(metric), family_maps(0, values=values)
    index, matrix = index_of(overlap, maps), overlap.merged(maps, maps, normalize=True)
    members = Members(index, index.allowed(None))
    scores = np.sort(matrix[(matrix > 0.3) & (matrix < 1)])
    for threshold in (0.15, 0.5, *scores[:: len(scores) // 3], 1):  # some are met exactly
        expected = plain_pairs(matrix, threshold, True)
        assert pairs_of(joins.PrefixJoin.of(members, threshold), members) == expected != []


def test_the_prefix_join_loses_no_pair_of_maps_with_very_many_features():
    rng = np.random.default_rng(0)
    features = np.unique(rng.integers(1, 2**52, 90_000))
    kept = [features[rng.random(len(features)) < share] for share in np.linspace(0.6, 1, 6)]
    ids = np.concatenate(kept)
    maps = SparseMaps(np.cumsum([0, *map(len, kept)]), ids, np.ones(len(ids)))
    overlap = Overlap("tanimoto")
    index, matrix = index_of(overlap, maps), overlap.merged(maps, maps, normalize=True)
    members = Members(index, index.allowed(None))
    for threshold in (0.1, matrix[1, 3], matrix[4, 5]):
        expected = plain_pairs(matrix, threshold, True)
        assert pairs_of(joins.PrefixJoin.of(members, threshold), members) == expected != []


@pytest.mark.parametrize("kind", [*KINDS, "histograms"])
def test_the_other_joins_give_each_pair_once(kind, monkeypatch):
    monkeypatch.setattr(Members, "rows_at_once", 128)
    monkeypatch.setattr(joins, "_MOST_HITS", 1000)
    comparator, rows = case(kind)
    index, matrix = index_of(comparator, rows), matrix_of(comparator, rows)
    members, threshold = Members(index, index.allowed(None)), np.quantile(matrix, 0.9) + 1e-7
    expected = plain_pairs(matrix, threshold, comparator.symmetric)
    for join in (joins.MatrixJoin(members, threshold), joins.SearchJoin(members, threshold, False)):
        np.testing.assert_allclose(pairs_of(join, members), expected, atol=1e-9)


def rdkit_clusters(matrix, threshold):
    """RDKit gives a tie to the last row, and we to the first."""
    last = len(matrix) - 1
    found = Butina.ClusterData(-matrix[::-1, ::-1], len(matrix), -threshold, isDistData=True)
    return {last - each[0]: {last - row for row in each} for each in found}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("pairs_held", [10**6, 60])
def test_clusters_are_rdkits(kind, pairs_held, monkeypatch):
    monkeypatch.setattr(clusters, "_FEWEST_PAIRS_HELD", pairs_held)
    monkeypatch.setattr(clusters, "_PAIRS_HELD_PER_GRAPH", 0)
    comparator, rows = case(kind)
    index, matrix = index_of(comparator, rows), matrix_of(comparator, rows)
    others = matrix[~np.eye(len(matrix), dtype=bool)]
    for threshold in np.minimum(np.quantile(others, [0.3, 0.9, 0.985]) + 1e-7, 1):
        found = find_clusters(index, threshold)
        groups = list(map(rows_of, found.groups()))
        assert {each[0]: set(each) for each in groups} == rdkit_clusters(matrix, threshold)
        assert groups == sorted(groups, key=lambda each: (-len(each), each[0]))
        expected = [sorted(matrix[each[0], each], reverse=True) for each in groups]
        np.testing.assert_allclose(found.similarities, np.concatenate(expected), atol=1e-9)


def test_clusters_hold_few_pairs_when_nearly_all_are_neighbours(monkeypatch):
    held, hold = [], clusters._Butina._hold

    def watched(self, *pairs):
        hold(self, *pairs)
        held.append(self._held)

    monkeypatch.setattr(clusters._Butina, "_hold", watched)
    monkeypatch.setattr(Members, "rows_at_once", 50)
    comparator, rows = case("euclidean")
    with limits(memory=200_000):
        found = find_clusters(index_of(comparator, rows), 1e-9)
    assert len(found.groups()[0]) == COUNT
    assert max(held) < COUNT**2 / 2 / 10


def plain_picks(matrix, k, had):
    picks, highest = [], matrix[:, had].max(1, initial=-np.inf)
    for _ in range(k):
        highest[had + picks] = np.inf
        picks.append(int(highest.argmin()))
        highest = np.maximum(highest, matrix[:, picks[-1]])
    return picks


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("owned", [0, 25])
def test_picks_are_maxmins(kind, owned, monkeypatch):
    comparator, rows = case(kind)
    index, matrix = index_of(comparator, rows), matrix_of(comparator, rows)
    had, k = list(range(3, 3 + owned)), (len(rows) - owned) // 2
    expected = plain_picks(matrix, k, had)
    for most_owned in {diverse._MOST_OWNED_AT_ONCE, -1 if kind in METRICS else 4096}:
        monkeypatch.setattr(diverse, "_MOST_OWNED_AT_ONCE", most_owned)
        with collect_warnings():
            picks = pick_diverse(index, k, away_from_ids=list(map(name, had)))
        assert rows_of(picks.ids) == expected
        earlier = [had + expected[:turn] for turn in range(k)]
        highest = [
            max(matrix[a, b], default=np.nan) for a, b in zip(expected, earlier, strict=True)
        ]
        np.testing.assert_allclose(picks.similarities, highest, atol=1e-9)


@pytest.mark.parametrize("kind", ["tanimoto", "euclidean", "pairwise"])
@pytest.mark.parametrize("had", [[], [5, 17, 30]])
def test_picks_are_rdkits(kind, had):
    comparator, rows = case(kind)
    matrix, first = matrix_of(comparator, rows), had or [0]
    picks = pick_diverse(index_of(comparator, rows), 30, away_from_ids=list(map(name, had)))
    ours = had + rows_of(picks.ids)
    theirs = MaxMinPicker().LazyPick(lambda a, b: 1 - matrix[a, b], len(rows), len(ours), first)
    assert ours == list(theirs)


def test_what_one_has_may_be_ids_a_filter_or_rows():
    comparator, rows = case("tanimoto")
    index, expected = (
        index_of(comparator, rows),
        plain_picks(matrix_of(comparator, rows), 20, [0, 1, 2]),
    )
    for had in (
        {"away_from_where": {"row": {"lt": 3}}},
        {"away_from": rows.take([0, 1, 2]), "where": {"row": {"gte": 3}}},
        {"away_from": rows.take([0]), "away_from_ids": ["0001"], "away_from_where": {"row": 2}},
    ):
        assert rows_of(pick_diverse(index, 20, **had).ids) == expected
    with pytest.raises(InvalidParameter, match=r"away_from_ids: .*0-gone-1"):
        pick_diverse(index, 2, away_from_ids=["0001", "0-gone-1"])


def test_picking_more_than_there_are_gives_all_and_says_so():
    comparator, rows = case("tanimoto")
    with collect_warnings() as warnings:
        picks = pick_diverse(index_of(comparator, rows.take([4, 9, 4, 9])), 7)
    assert rows_of(picks.ids) == [0, 1, 2, 3]
    assert ["only 4 graphs" in warnings[0], "last 2 picks score 1" in warnings[1]] == [True, True]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("k", "neighbours"), [(3, 5), (25, 1)])
def test_outliers_are_furthest_from_their_nearest(kind, k, neighbours, monkeypatch):
    monkeypatch.setattr("graphkin_kernels.search.analyses.outliers._MEDIAN_SAMPLE", 3)
    comparator, rows = case(kind)
    matrix = matrix_of(comparator, rows)
    np.fill_diagonal(matrix, -np.inf)
    scores = 1 - np.sort(matrix)[:, -neighbours:].mean(1)
    found = find_outliers(index_of(comparator, rows), k, neighbours=neighbours)
    ours = rows_of(found.ids)
    assert len(set(ours)) == k
    np.testing.assert_allclose(found.scores, np.sort(scores)[::-1][:k], atol=1e-9)
    np.testing.assert_allclose(found.scores, scores[ours], atol=1e-9)
    nearest = [found.nearest_similarities, matrix[ours, rows_of(found.nearest_ids)]]
    np.testing.assert_allclose(nearest, [matrix[ours].max(1)] * 2, atol=1e-9)


def test_equal_outliers_come_in_the_order_of_their_ids():
    comparator, rows = case("tanimoto")
    found = find_outliers(index_of(comparator, rows.take([7] * COUNT)), 4)
    assert (rows_of(found.ids), list(found.scores), found.median_score) == (
        [0, 1, 2, 3],
        [0] * 4,
        0,
    )


NETWORKS = {
    "random": lambda seed: nx.gnp_random_graph(200, 0.04, seed=seed),
    "preferential": lambda seed: nx.barabasi_albert_graph(200, 3, seed=seed),
    "small world": lambda seed: nx.watts_strogatz_graph(200, 6, 0.2, seed=seed),
}


@pytest.mark.parametrize("family", NETWORKS)
def test_a_planted_clique_is_the_first_outlier_under_graphlets(family):
    networks = list(map(NETWORKS[family], range(20)))
    clique = np.random.default_rng(0).choice(200, 12, replace=False).tolist()
    networks[13].add_edges_from(nx.complete_graph(clique).edges)
    method = make_method("graphlet", size=3, metric="tanimoto")
    rows = method.represent(GraphBatch.from_graphs(list(map(to_graph, networks))))
    found = find_outliers(index_of(method.comparator, rows), 2)
    assert found.ids[0] == name(13)
    assert found.scores[0] > 1.5 * found.median_score


ANALYSES = {
    "clusters": lambda index, **options: find_clusters(index, 0.5, **options),
    "duplicates": lambda index, **options: find_duplicates(index, 0.5, **options),
    "diverse": lambda index, **options: pick_diverse(index, 20, **options),
    "outliers": lambda index, **options: find_outliers(index, 5, **options),
}


@pytest.mark.parametrize("analysis", ANALYSES)
@pytest.mark.parametrize("kind", ["tanimoto", "euclidean"])
def test_a_filter_is_as_if_the_others_were_not_there(analysis, kind):
    comparator, rows = case(kind)
    index, done = index_of(comparator, rows), []
    found = ANALYSES[analysis](index, where={"row": {"lt": 150}}, progress=done.append)
    assert found.ids == ANALYSES[analysis](index_of(comparator, rows.take(slice(150)))).ids != []
    assert all(0 <= each <= 1 for each in done)


@pytest.mark.parametrize("analysis", ANALYSES)
@pytest.mark.parametrize("kind", ["tanimoto", "euclidean"])
def test_limits_and_cancelling_hold(analysis, kind):
    index = index_of(*case(kind))
    with limits(cancelled=lambda: True), pytest.raises(Cancelled):
        ANALYSES[analysis](index)
    with limits(seconds=1e-6), pytest.raises(TooExpensive, match="with a filter"):
        ANALYSES[analysis](index)


@pytest.mark.parametrize("analysis", ["clusters", "duplicates", "diverse"])
def test_maps_that_outgrow_the_memory_give_the_same_answer(analysis):
    index = index_of(*case("tanimoto"))
    with limits(memory=150_000):
        members = Members(index, index.allowed(None))
        assert joins.PrefixJoin.of(members, 0.5) is None
        found = ANALYSES[analysis](index)
    assert found.ids == ANALYSES[analysis](index).ids


def test_nothing_to_look_at():
    index, none = index_of(*case("tanimoto")), {"row": -1}
    assert find_clusters(index, 0.5, where=none).groups() == []
    assert find_clusters(index, 0.5, where={"row": 7}).groups() == [["0007"]]
    assert find_duplicates(index, 0.5, where=none).ids == []
    with collect_warnings():
        assert pick_diverse(index, 3, where=none).ids == []
    with pytest.raises(InvalidParameter, match="needs others"):
        find_outliers(index, where={"row": 7})
