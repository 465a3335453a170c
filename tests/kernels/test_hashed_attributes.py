"""hgk_wl, hgk_sp and propagation, against their definitions."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path
from scipy.stats import norm

from graphkin_kernels import GraphBatch, TooExpensive, make_method
from graphkin_kernels.numeric.random_draws import uniforms
from tests.graphs import arcs, awkward_graphs, gram_of, random_graphs, renumbered, to_grakel
from tests.kernels.definitions import wl_colours
from tests.kernels.grams import raw_gram

GRAPHS = awkward_graphs(5, 10, attributes=2, labels=2)
BATCH = GraphBatch.from_graphs(GRAPHS)


def wl_counts(graph, labels, bins):
    by_label, by_bin = (np.ravel(wl_colours(graph, start)) for start in (labels, bins))
    return Counter(zip(by_label, by_bin, strict=True))


def path_counts(graph, labels, bins):
    distances = shortest_path(to_grakel(graph)[0])
    return Counter(
        (labels[u], bins[u], labels[v], bins[v], distance)
        for (u, v), distance in np.ndenumerate(distances)
        if 0 < distance < np.inf
    )


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize(
    ("setting", "counts"),
    [({"name": "hgk_wl", "iterations": 2}, wl_counts), ({"name": "hgk_sp"}, path_counts)],
)
def test_a_hash_graph_kernel_is_the_mean_of_its_base_kernels(setting, counts, labelled):
    use = ["node_attributes", "direction"] + ["node_labels"] * labelled
    method = make_method(**setting, hashes=3, bin_width=3, use=use).fit(BATCH)
    grams = []
    for labelling in method.labellings(BATCH, 3):
        bins = [part.tolist() for part in np.split(labelling, BATCH.node_offsets[1:-1])]
        labels = [[label * labelled for label in graph["node_labels"]] for graph in GRAPHS]
        grams.append(gram_of(list(map(counts, GRAPHS, labels, bins))))
    np.testing.assert_allclose(method.gram(BATCH, normalize=False), np.mean(grams, axis=0))


@pytest.mark.parametrize(("name", "base"), [("hgk_wl", "wl"), ("hgk_sp", "shortest_path")])
def test_constant_or_absent_attributes_give_the_base_kernel(name, base):
    plain = awkward_graphs(6, edge_labels=2)
    constant = [graph | {"node_attributes": [[0.1]] * graph["num_nodes"]} for graph in plain]
    assert not make_method(name).needs_fit(GraphBatch.from_graphs(plain))
    for graphs in (plain, constant):
        np.testing.assert_allclose(raw_gram(graphs, name), raw_gram(plain, base))


def test_nodes_collide_as_often_as_theory_says_with_variance_falling_as_one_over_hashes():
    points = [{"edges": [], "num_nodes": 1, "node_attributes": [[x, -x]]} for x in (3, 7)]
    z = 2 / np.sqrt(8)  # the bin width over the distance between the standardised points
    chance = 1 - 2 * norm.cdf(-z) - 2 * (1 - np.exp(-z * z / 2)) / (z * np.sqrt(2 * np.pi))
    for hashes in (4, 64):
        setting = {"iterations": 0, "bin_width": 2, "hashes": hashes}
        shares = [raw_gram(points, "hgk_wl", **setting, seed=seed)[0, 1] for seed in range(150)]
        variance = chance * (1 - chance) / hashes
        assert np.mean(shares) == pytest.approx(chance, abs=3.5 * np.sqrt(variance / 150))
        assert np.var(shares) == pytest.approx(variance, rel=0.35)


def averaged(graph, rows):
    means = []
    for node in range(len(rows)):
        around = [v for u, v, _ in arcs(graph) if u == node] or [node]
        means.append(rows[around].sum(axis=0) / len(around))
    return np.array(means)


def distribution_counts(graph, partial):
    labels = graph["node_labels"]
    present = set(labels) - {None}
    start = np.array([[Fraction(label == own) for label in (0, 1, None)] for own in labels])
    known = np.array([label is not None for label in labels])
    if partial and present:
        start[~known] = [Fraction(label in present, len(present)) for label in (0, 1, None)]
    counts, rows = Counter(), start.copy()
    for depth in range(4):
        counts.update((depth, *row) for row in rows)
        if partial:
            rows[known] = start[known]
        rows = averaged(graph, rows)
    return counts


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("distance", ["total_variation", "hellinger"])
def test_fine_bins_count_the_nodes_with_equal_label_distributions(distance, partial):
    graphs = awkward_graphs(7, 15, nodes=(2, 8))
    for graph in graphs:
        graph["node_labels"] = [0] + [[0, 1, None][label] for label in graph["node_labels"][1:]]
    setting = {"iterations": 3, "bin_width": 1e-8, "distance": distance, "partial": partial}
    expected = gram_of([distribution_counts(graph, partial) for graph in graphs])
    np.testing.assert_array_equal(raw_gram(graphs, "propagation", **setting), expected)


def test_propagation_bins_each_averaged_attribute():
    shifts, maps = uniforms(0, "shifts", 3, 3)[:, 1:], []
    pooled = BATCH.node_attributes
    for graph in GRAPHS:
        rows = (graph["node_attributes"] - pooled.mean(axis=0)) / pooled.std(axis=0)
        maps.append(Counter())
        for depth in range(3):
            maps[-1].update((depth, *cell) for cell in np.floor(rows / 0.7 + shifts[depth]))
            rows = averaged(graph, rows)
    setting = {"iterations": 2, "attribute_bin_width": 0.7, "use": ["node_attributes", "direction"]}
    np.testing.assert_array_equal(raw_gram(GRAPHS, "propagation", **setting), gram_of(maps))


def test_propagation_meets_grakel_in_the_limit_of_fine_bins():
    grakel = pytest.importorskip("grakel")
    graphs = [
        graph
        for graph in random_graphs(8, 20, nodes=(4, 9), density=0.6)
        if to_grakel(graph)[0].any(axis=0).all()  # it zeroes isolated nodes
    ]
    theirs = grakel.Propagation(t_max=4, w=1e-8, random_state=0)
    np.testing.assert_array_equal(
        raw_gram(graphs, "propagation", iterations=3, bin_width=1e-8),
        theirs.fit_transform([to_grakel(graph)[:2] for graph in graphs]),
    )


@pytest.mark.parametrize("distance", ["total_variation", "hellinger"])
def test_bins_finer_than_rounding_still_ignore_numbering_and_the_batch(distance):
    graphs = awkward_graphs(9, 5, nodes=(15, 25), labels=9, attributes=3)
    batch = GraphBatch.from_graphs(graphs)
    widths = {"bin_width": 1e-30, "attribute_bin_width": 1e-30}
    method = make_method("propagation", distance=distance, **widths).fit(batch)
    together, rng = method.embed(batch), np.random.default_rng(0)
    for row, graph in enumerate(graphs):
        alone = method.embed(GraphBatch.from_graphs([renumbered(graph, rng)]))
        np.testing.assert_array_equal(alone.ids, together.take([row]).ids)


def test_bare_graphs_start_from_degrees():
    star, path = {"edges": [[0, 1], [0, 2], [0, 3]]}, {"edges": [[0, 1], [1, 2], [2, 3]]}
    gram = raw_gram([star, path], "propagation", iterations=0)
    np.testing.assert_array_equal(gram, [[10, 6], [6, 8]])


def test_hopeless_work_is_refused_with_a_cheaper_setting():
    nodes = np.arange(200_000)
    path = {"edges": np.c_[nodes[:-1], nodes[1:]].tolist(), "node_labels": nodes.tolist()}
    batch = GraphBatch.from_graphs([path])
    with pytest.raises(TooExpensive, match="max_distance"):
        make_method("hgk_sp").embed(batch)
    with pytest.raises(TooExpensive, match="total_variation"):
        make_method("propagation", distance="hellinger").embed(batch)
