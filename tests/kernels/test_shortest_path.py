"""The shortest-path methods against Floyd and Warshall's distances, and against GraKeL."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from graphkin_kernels import GraphBatch, InvalidGraph, InvalidParameter, TooExpensive, make_method
from graphkin_kernels.runtime.budget import limits
from tests.graphs import (
    PATH_ABA,
    TRIANGLE_ABA,
    arcs,
    awkward_graphs,
    gram_of,
    random_graphs,
    to_grakel,
)
from tests.kernels.grams import raw_gram, vertex_kernels


def distances_of(graph, weighted=False):
    table = np.full((graph["num_nodes"],) * 2, np.inf)
    for source, target, edge in arcs(graph):
        length = graph["edge_weights"][edge] if weighted else 1
        table[source, target] = min(table[source, target], length)
    for via in range(len(table)):
        table = np.minimum(table, table[:, [via]] + table[[via]])
    return {
        pair: table[pair] for pair in permutations(range(len(table)), 2) if table[pair] < np.inf
    }


def pair_counts(graph, labels, weighted=False, cap=np.inf):
    distances = distances_of(graph, weighted).items()
    return Counter((labels[u], labels[v], length) for (u, v), length in distances if length <= cap)


def in_log_bins(counts):
    shared = Counter()
    for (*labels, length), count in counts.items():
        below, share = divmod(round(np.log(length or 5e-324) / 0.025 * 256), 256)
        shared[*labels, below] += count * (1 - share / 256)
        shared[*labels, below + 1] += count * share / 256
    return shared


def next_colours(graph, colours):
    ahead, behind = [[] for _ in colours], [[] for _ in colours]
    for source, target, edge in arcs(graph):
        ahead[source].append((graph["edge_labels"][edge], colours[target]))
        behind[target].append((graph["edge_labels"][edge], colours[source]))
    return [repr((own, sorted(ahead[at]), sorted(behind[at]))) for at, own in enumerate(colours)]


def test_the_hand_checked_values():
    assert raw_gram([PATH_ABA, TRIANGLE_ABA], "shortest_path").tolist() == [[12, 8], [8, 12]]


@pytest.mark.parametrize("cap", [None, 2])
@pytest.mark.parametrize("lengths", ["hops", "weights"])
def test_counts_follow_the_definition(lengths, cap):
    graphs = awkward_graphs(0, 20, weights=True, nodes=(1, 16), density=0.2)
    graphs += random_graphs(1, 2, nodes=(70, 140), density=0.02, labels=30, weights=True)
    graphs[-1]["edge_weights"][:9] = [0] * 9
    maps = [pair_counts(g, g["node_labels"], lengths == "weights", cap or np.inf) for g in graphs]
    for mode in ("explicit", "implicit"):
        options = {"lengths": lengths, "max_distance": cap, "mode": mode, "resolution": 1e-6}
        np.testing.assert_array_equal(raw_gram(graphs, "shortest_path", **options), gram_of(maps))
        if lengths == "weights":
            gram = raw_gram(graphs, "shortest_path", **options | {"resolution": None})
            np.testing.assert_array_equal(gram, gram_of(list(map(in_log_bins, maps))))


def test_the_implicit_form_weighs_paths_by_the_attributes_at_their_ends():
    graphs = awkward_graphs(4, 10, labels=2, attributes=2)
    alike, paths = vertex_kernels(graphs, gamma=0.5), [distances_of(graph) for graph in graphs]
    expected = np.zeros((len(graphs),) * 2)
    for row, column in np.ndindex(expected.shape):
        labels = graphs[row]["node_labels"], graphs[column]["node_labels"]
        kernel = alike[row][column] * np.equal.outer(*labels)
        expected[row, column] = sum(
            kernel[u, their_u] * kernel[v, their_v]
            for (u, v), length in paths[row].items()
            for (their_u, their_v), their_length in paths[column].items()
            if length == their_length
        )
    np.testing.assert_allclose(raw_gram(graphs, "shortest_path", mode="implicit"), expected)


def test_wl_shortest_path_sums_the_counts_under_each_round_of_colours():
    graphs, maps = awkward_graphs(2, 25, labels=2, edge_labels=2), []
    for graph in graphs:
        colours, counts = graph["node_labels"], Counter()
        for _ in range(3):
            counts += pair_counts(graph, colours)
            colours = next_colours(graph, colours)
        maps.append(counts)
    np.testing.assert_array_equal(raw_gram(graphs, "wl_shortest_path"), gram_of(maps))


def test_grakel_agrees():
    from grakel import ShortestPath, WeisfeilerLehman

    graphs = random_graphs(3, 10, nodes=(5, 9))
    theirs = [to_grakel(graph) for graph in graphs]
    expected = ShortestPath().fit_transform(theirs)
    np.testing.assert_array_equal(raw_gram(graphs, "shortest_path"), expected)
    expected = WeisfeilerLehman(n_iter=2, base_graph_kernel=ShortestPath).fit_transform(theirs)
    np.testing.assert_array_equal(raw_gram(graphs, "wl_shortest_path", iterations=2), expected)


def test_sums_of_weights_are_rounded_before_they_are_compared_or_capped():
    ends = {"node_labels": ["a", "b", "c"], "directed": True}
    detour = ends | {"edges": [[0, 1], [1, 2]], "edge_weights": [0.1, 0.2]}
    direct, near = (ends | {"edges": [[0, 2]], "edge_weights": [w]} for w in (0.3, 0.31))
    graphs, options = [detour, direct, near], {"lengths": "weights"}
    capped = raw_gram(graphs, "shortest_path", **options, max_distance=0.3)
    assert capped[0, 1] == capped[1, 1] > capped[0, 2] == 0
    assert raw_gram(graphs, "shortest_path", **options, resolution=0.1)[0].tolist() == [3, 1, 1]


@pytest.mark.parametrize("name", ["shortest_path", "wl_shortest_path", "hgk_sp"])
@pytest.mark.parametrize("scale", [1e-12, 1e-4, 1, 1e9])
def test_weighted_scores_fall_gradually_with_noise_at_any_scale(name, scale):
    rng = np.random.default_rng(0)
    graph, other = random_graphs(5, 2, nodes=(18, 20), density=0.2, labels=4)
    weights, noise = (
        scale * rng.uniform(0.5, 2, len(graph["edges"])),
        rng.normal(size=len(graph["edges"])),
    )
    graphs = [
        graph | {"edge_weights": weights * np.exp(size * noise)} for size in (0, 1e-6, 0.01, 0.05)
    ]
    graphs.append(other | {"edge_weights": scale * rng.uniform(0.5, 2, len(other["edges"]))})
    scores = make_method(name, lengths="weights").gram(GraphBatch.from_graphs(graphs))[0]
    assert scores[1] > 0.9999 > scores[2] > 0.88 > scores[3] > 0.35 > scores[4]


@pytest.mark.parametrize(("weight", "message"), [(-1, "negative"), (1e308, "overflow")])
def test_weights_that_are_no_lengths_are_refused_only_when_read(weight, message):
    graph = PATH_ABA | {"edge_weights": [weight, weight]}
    assert raw_gram([graph], "shortest_path") == 12
    with pytest.raises(InvalidGraph, match=message):
        raw_gram([graph], "shortest_path", lengths="weights")


@pytest.mark.parametrize("name", ["shortest_path", "wl_shortest_path", "hgk_sp"])
def test_a_resolution_for_hops_is_refused(name):
    with pytest.raises(InvalidParameter, match="resolution: it has no effect"):
        make_method(name, resolution=0.1)


def test_a_huge_graph_is_refused_and_the_cure_works():
    nodes = 100_000
    path = {"edges": np.column_stack((np.arange(nodes - 1), np.arange(1, nodes))).tolist()}
    batch = GraphBatch.from_graphs([path])
    for mode in ("explicit", "implicit"):
        with limits(seconds=10), pytest.raises(TooExpensive, match="max_distance"):
            make_method("shortest_path", mode=mode).gram(batch)
    with limits(seconds=10):
        counts = make_method("shortest_path", max_distance=2).embed(batch).values
    assert sorted(counts) == [2 * (nodes - 2), 2 * (nodes - 1)]
