"""The WL family and the histograms, against their definitions and GraKeL."""

from collections import Counter
from itertools import chain

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from graphkin_kernels import GraphBatch, make_method
from tests.graphs import (
    PATH_ABA,
    SIX_CYCLE,
    TRIANGLE_ABA,
    TWO_TRIANGLES,
    arcs,
    awkward_graphs,
    gram_of,
    random_graphs,
    to_grakel,
    tu_graphs,
)

GRAPHS = awkward_graphs(0, 60, labels=2, edge_labels=2, nodes=(1, 5))


def gram(graphs, name, normalize=False, **parameters):
    return make_method(name, **parameters).gram(GraphBatch.from_graphs(graphs), normalize=normalize)


def unfolding_trees(graph, iterations):
    """For each round, each node's neighbourhood written out in full."""
    rounds = [[(label,) for label in graph["node_labels"]]]
    for _ in range(iterations):
        trees = rounds[-1]
        after, before = [[] for _ in trees], [[] for _ in trees]
        for source, target, edge in arcs(graph):
            after[source].append((graph["edge_labels"][edge], trees[target]))
            before[target].append((graph["edge_labels"][edge], trees[source]))
        parts = zip(trees, after, before, strict=True)
        rounds.append([(own, tuple(sorted(out)), tuple(sorted(into))) for own, out, into in parts])
    return rounds


@pytest.mark.parametrize(
    ("name", "parameters", "expected"),
    [
        ("vertex_histogram", {}, [5, 5, 5]),
        ("edge_histogram", {}, [4, 6, 9]),
        ("edge_histogram", {"endpoints": True}, [4, 4, 5]),
        ("wl", {"iterations": 1}, [10, 6, 10]),
        ("wl_oa", {"iterations": 1}, [6, 4, 6]),
    ],
)
def test_values_checked_by_hand(name, parameters, expected):
    assert (
        gram([PATH_ABA, TRIANGLE_ABA], name, **parameters)[np.triu_indices(2)].tolist() == expected
    )


@pytest.mark.parametrize("iterations", [0, 1, 3])
def test_wl_counts_unfolding_trees(iterations):
    counts = [Counter(chain(*unfolding_trees(graph, iterations))) for graph in GRAPHS]
    np.testing.assert_array_equal(gram(GRAPHS, "wl", iterations=iterations), gram_of(counts))


def test_wl_oa_is_the_best_assignment():
    graphs = GRAPHS[:20]
    nodes = [list(zip(*unfolding_trees(graph, 2), strict=True)) for graph in graphs]

    def best(first, second):
        agreement = np.array([[len(set(u) & set(v)) for v in second] for u in first])
        return agreement[linear_sum_assignment(agreement, maximize=True)].sum()

    expected = [[best(first, second) for second in nodes] for first in nodes]
    np.testing.assert_array_equal(gram(graphs, "wl_oa", iterations=2), expected)


def test_histograms_count_labels():
    nodes = [Counter(graph["node_labels"]) for graph in GRAPHS]
    edges = [Counter(graph["edge_labels"]) for graph in GRAPHS]
    with_ends = [
        Counter(
            (
                label,
                *sorted(graph["node_labels"][v] for v in ends),
            )
            for ends, label in zip(graph["edges"], graph["edge_labels"], strict=True)
        )
        for graph in GRAPHS
        if not graph["directed"]
    ]
    undirected = [graph for graph in GRAPHS if not graph["directed"]]
    np.testing.assert_array_equal(gram(GRAPHS, "vertex_histogram"), gram_of(nodes))
    np.testing.assert_array_equal(gram(GRAPHS, "edge_histogram"), gram_of(edges))
    np.testing.assert_array_equal(
        gram(undirected, "edge_histogram", endpoints=True), gram_of(with_ends)
    )
    arrows = [
        {"edges": [ends], "node_labels": [1, 2], "directed": True} for ends in ([0, 1], [1, 0])
    ]
    assert gram(arrows, "edge_histogram", endpoints=True)[0, 1] == 0


@pytest.mark.parametrize(("data", "count"), [("MUTAG", 188), ("NCI1", 500)])
def test_wl_and_wl_oa_equal_grakel(data, count):
    from grakel import WeisfeilerLehman, WeisfeilerLehmanOptimalAssignment

    graphs = tu_graphs(data)[:count]
    theirs = list(map(to_grakel, graphs))
    for name, peer in (("wl", WeisfeilerLehman), ("wl_oa", WeisfeilerLehmanOptimalAssignment)):
        ours = gram(graphs, name, iterations=3, use=["node_labels"])
        np.testing.assert_array_equal(ours, peer(n_iter=3).fit_transform(theirs))


def test_wl_cannot_tell_a_six_cycle_from_two_triangles():
    assert gram([SIX_CYCLE, TWO_TRIANGLES], "wl", normalize=True)[0, 1] == 1


def test_wl_attributed_is_wl_on_labels_alone_even_beside_graphs_with_numbers():
    plain = make_method("wl").embed(GraphBatch.from_graphs(GRAPHS))
    numbers = random_graphs(1, 1, attributes=2, edge_attributes=1, weights=True, nodes=(6, 6))
    for company in ([], numbers):
        maps = make_method("wl_attributed").embed(GraphBatch.from_graphs(GRAPHS + company))
        np.testing.assert_equal(vars(maps.take(slice(len(GRAPHS)))), vars(plain))


@pytest.mark.parametrize("key", ["edge_weights", "edge_attributes", "node_attributes"])
def test_wl_attributed_sees_numbers_on_a_logarithmic_scale(key):
    def score(first, second):
        count = 3 if key == "node_attributes" else 2
        graphs = [PATH_ABA | {key: [value] * count} for value in (first, second)]
        return gram(graphs, "wl_attributed", normalize=True)[0, 1]

    assert score(1, 1.000001) == score(1, 0.999999) == 1
    assert max(score(0.1, 0.9), score(100, 900), score(-2, 2)) < 0.5
    assert score(100, 900) < score(100, 130) <= score(100, 101)


def test_a_weight_of_one_changes_nothing():
    weighted = PATH_ABA | {"edge_weights": [1, 1]}
    assert gram([PATH_ABA, weighted], "wl_attributed", normalize=True)[0, 1] == 1
    assert make_method("wl").warnings(GraphBatch.from_graphs([weighted])) == []


def test_feature_ids_stay_what_users_have_stored():
    ethanol = {"edges": [[0, 1], [1, 2]], "node_labels": ["C", "C", "O"]}
    maps = make_method("wl", iterations=1).embed(GraphBatch.from_graphs([ethanol]))
    assert maps.ids.tolist() == [
        2159839913439488,
        2447966428254836,
        2464853163492823,
        2690976566784612,
        7123493532494527,
    ]
