"""graphhopper and graph_invariant, exact and approximate, against their definitions."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest

from graphkin_kernels import (
    GraphBatch,
    InvalidGraph,
    InvalidParameter,
    NoEmbedding,
    TooExpensive,
    make_method,
)
from tests.graphs import PATH_ABA, TRIANGLE_ABA, arcs, awkward_graphs, gram_of, to_grakel
from tests.kernels.definitions import wl_colours
from tests.kernels.grams import raw_gram

GRAPHS = awkward_graphs(1, 10, labels=2, attributes=2)
POOLED = GraphBatch.from_graphs(GRAPHS)


def digraph(graph):
    network = nx.MultiDiGraph([arc[:2] for arc in arcs(graph)])
    network.add_nodes_from(range(graph["num_nodes"]))
    return network


def hops(graph):
    network, weights = digraph(graph), [Counter() for _ in range(graph["num_nodes"])]
    for source in network:
        for target in nx.descendants(network, source) | {source}:
            for path in set(map(tuple, nx.all_shortest_paths(network, source, target))):
                routes = np.prod(
                    [network.number_of_edges(*step) for step in nx.utils.pairwise(path)]
                )
                for position, node in enumerate(path):
                    weights[node][position, len(path)] += routes
    return weights


def colours(graph):
    return [Counter(own) for own in zip(*wl_colours(graph, graph["node_labels"]), strict=True)]


def in_balls(graph, local):
    network, weights = digraph(graph), [Counter() for _ in range(graph["num_nodes"])]
    everywhere = wl_colours(graph, graph["node_labels"])
    for centre, radius in np.ndindex(len(weights), 3):
        nodes = list(nx.single_source_shortest_path_length(network, centre, radius))
        edges = [list(map(nodes.index, edge)) for edge in graph["edges"] if set(edge) <= set(nodes)]
        inside = wl_colours(graph | {"edges": edges}, [graph["node_labels"][v] for v in nodes])
        for depth, place in np.ndindex(3, len(nodes)):
            colour = inside[depth][place] if local else everywhere[depth][nodes[place]]
            weights[nodes[place]][str(sorted(inside[-1])), colour] += 1 / len(nodes)
    return weights


def summed(weights_of, on_attributes):
    """`on_attributes` takes the differences between all pairs of nodes."""
    nodes = gram_of([weights for graph in GRAPHS for weights in weights_of(graph)])
    nodes *= POOLED.node_labels[:, None] == POOLED.node_labels
    nodes *= on_attributes(POOLED.node_attributes[:, None] - POOLED.node_attributes)
    owners = np.repeat(np.eye(len(GRAPHS)), POOLED.node_counts, axis=0)
    return owners.T @ nodes @ owners


def gaussian(differences):
    return np.exp(-np.mean((differences / POOLED.node_attributes.std(axis=0)) ** 2, axis=2))


def hat(differences):
    return (
        (1 - abs(differences) / np.ptp(POOLED.node_attributes, axis=0) / 0.6).clip(0).prod(axis=2)
    )


INVARIANT = {"name": "graph_invariant", "iterations": 2}
FORMS = {
    "graphhopper": ({"name": "graphhopper"}, hops),
    "simple": (INVARIANT, colours),
    "global": (INVARIANT | {"radius": 2}, lambda graph: in_balls(graph, False)),
    "local": (INVARIANT | {"radius": 2, "colours": "local"}, lambda graph: in_balls(graph, True)),
}


@pytest.mark.parametrize("form", FORMS)
def test_exact_forms_equal_the_sum_over_pairs_of_nodes(form):
    setting, weights_of = FORMS[form]
    np.testing.assert_allclose(raw_gram(GRAPHS, **setting), summed(weights_of, gaussian))
    expected = summed(weights_of, lambda differences: 1)
    for mode in ("explicit", "implicit"):
        gram = raw_gram(GRAPHS, **setting, mode=mode, use=["node_labels", "direction"])
        np.testing.assert_allclose(gram, expected)


@pytest.mark.parametrize("form", ["graphhopper", "simple"])
@pytest.mark.parametrize(("approximation", "limit"), [("fourier", gaussian), ("binning", hat)])
def test_approximations_are_unbiased_and_their_error_falls_as_a_root(form, approximation, limit):
    setting, weights_of = FORMS[form]
    setting = setting | {
        "approximation": approximation,
    }
    setting |= {"bin_width": 0.6} if approximation == "binning" else {}
    exact = summed(weights_of, limit)
    scale = np.sqrt(np.outer(exact.diagonal(), exact.diagonal()))

    def errors(features):
        grams = [raw_gram(GRAPHS, **setting, features=features, seed=seed) for seed in range(24)]
        return (grams - exact) / scale

    coarse, fine = errors(8), errors(128)
    assert np.linalg.norm(coarse) / np.linalg.norm(fine) == pytest.approx(4, rel=0.3)
    assert np.linalg.norm(fine.mean(axis=0)) < 2 * np.linalg.norm(fine) / 24


def test_graphhopper_by_hand():
    np.testing.assert_array_equal(
        raw_gram([PATH_ABA, TRIANGLE_ABA], "graphhopper"), [[33, 29], [29, 45]]
    )


def test_graph_invariant_without_attributes_is_wl():
    graphs = awkward_graphs(2, edge_labels=2)
    gram = raw_gram(graphs, "graph_invariant", mode="implicit")
    np.testing.assert_array_equal(gram, raw_gram(graphs, "wl"))


def test_grakel_s_graphhopper_agrees():
    grakel = pytest.importorskip("grakel")
    graphs = awkward_graphs(3, 30, nodes=(5, 9), labels=0, attributes=2)[::5]
    graphs = [graph for graph in graphs if to_grakel(graph)[0].any(axis=0).all()]
    scale = np.vstack([graph["node_attributes"] for graph in graphs]).std(axis=0)
    inputs = [[to_grakel(g)[0], dict(enumerate(g["node_attributes"] / scale))] for g in graphs]
    theirs = grakel.GraphHopper(kernel_type=("gaussian", 0.3)).fit_transform(inputs)
    assert len(graphs) > 1
    np.testing.assert_allclose(raw_gram(graphs, "graphhopper", gamma=0.3), theirs)


def test_auto_never_approximates():
    with pytest.raises(NoEmbedding):
        make_method("graphhopper").fit(POOLED).embed(POOLED)
    with pytest.raises(InvalidParameter, match=r"method\.approximation"):
        make_method("graphhopper", mode="implicit", approximation="fourier")


@pytest.mark.parametrize("mode", ["explicit", "implicit"])
def test_too_many_paths_are_an_error_and_too_long_ones_are_refused(mode):
    edges = [[node, node + 1] for node in range(100)]
    with pytest.raises(InvalidGraph, match="overflow"):
        raw_gram([{"edges": edges * 40, "multigraph": True}], "graphhopper", mode=mode)
    for directed in (False, True):
        path = {"edges": [[node, node + 1] for node in range(3000)], "directed": directed}
        with pytest.raises(TooExpensive, match="hgk_wl"):
            raw_gram([path], "graphhopper", mode=mode)


def test_balls_around_a_hub_are_refused():
    star = {"edges": [[0, leaf] for leaf in range(1, 20_000)]}
    with pytest.raises(TooExpensive, match="smaller radius"):
        raw_gram([star], "graph_invariant", radius=2)
