"""walk, geometric_walk and marginalized, against their definitions."""

from collections import Counter
from itertools import combinations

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
from graphkin_kernels.algorithms.walks import spectral_radii
from tests.graphs import (
    PATH_ABA,
    SIX_CYCLE,
    TRIANGLE_ABA,
    arcs,
    awkward_graphs,
    gram_of,
    random_graphs,
    to_grakel,
)
from tests.kernels.grams import raw_gram

KINDS = {
    "bare": awkward_graphs(1, 7, labels=0),
    "labelled": awkward_graphs(2, 7, labels=2, edge_labels=2),
    "attributed": awkward_graphs(3, 7, labels=2, edge_labels=2, attributes=2),
}


def clique(size, **data):
    return {"edges": list(map(list, combinations(range(size), 2))), **data}


def adjacency(graph, label=None):
    matrix = np.zeros((graph["num_nodes"],) * 2)
    for source, target, number in arcs(graph):
        own = graph["edge_labels"][number] if "edge_labels" in graph else 0
        matrix[source, target] += label in (None, own)
    return matrix


def on_products(graphs, kernel):
    """`kernel(a, b, the vertex kernel, the product's adjacency matrix)` for all pairs."""
    scale = np.vstack([graph.get("node_attributes", [[0], [1]]) for graph in graphs]).std(axis=0)

    def nodes(graph):
        size = graph["num_nodes"]
        attributes = graph.get("node_attributes", np.zeros((size, 1))) / scale
        return list(zip(graph.get("node_labels", [0] * size), attributes, strict=True))

    def pair(a, b):
        alike = [
            (k == m) * np.exp(-np.mean((x - y) ** 2)) for k, x in nodes(a) for m, y in nodes(b)
        ]
        product = sum(np.kron(adjacency(a, label), adjacency(b, label)) for label in (0, 1))
        return kernel(a, b, np.array(alike), product)

    return np.array([[pair(a, b) for b in graphs] for a in graphs])


def sequences(graph, length):
    labels = graph["node_labels"]
    walks = [(node, (label,)) for node, label in enumerate(labels)]
    for _ in range(length):
        walks = [
            (target, (*read, graph["edge_labels"][number], labels[target]))
            for node, read in walks
            for source, target, number in arcs(graph)
            if source == node
        ]
    return Counter(read for _, read in walks)


@pytest.mark.parametrize("mode", ["explicit", "implicit", "auto"])
def test_every_form_counts_the_label_sequences(mode):
    graphs = KINDS["labelled"]
    grams = [gram_of([sequences(graph, length) for graph in graphs]) for length in range(5)]
    for length in (0, 1, 4):
        gram = raw_gram(graphs, "walk", mode=mode, iterations=length)
        np.testing.assert_array_equal(gram, grams[length])
    np.testing.assert_allclose(
        raw_gram(graphs, "walk", mode=mode, iterations=4, cumulative=True, decay=0.3),
        sum(0.3**length * gram for length, gram in enumerate(grams)),
    )
    by_hand = raw_gram([PATH_ABA, TRIANGLE_ABA], "walk", mode=mode, iterations=2)
    np.testing.assert_array_equal(by_hand, [[20, 20], [20, 32]])


def test_walks_on_attributes_are_implicit():
    def kernel(a, b, alike, product):
        return (np.linalg.matrix_power(alike[:, None] * product, 3) @ alike).sum()

    graphs = KINDS["attributed"]
    np.testing.assert_allclose(raw_gram(graphs, "walk"), on_products(graphs, kernel))
    batch = GraphBatch.from_graphs(graphs)
    with pytest.raises(NoEmbedding):
        make_method("walk").fit(batch).embed(batch)
    explicit = make_method("walk", mode="explicit")
    assert explicit.warnings(batch) == ["walk did not read node_attributes"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("share", [None, 0.99])
def test_the_geometric_kernel_solves_its_linear_system(kind, share):
    graphs = KINDS[kind]
    growth = max(abs(np.linalg.eigvals(adjacency(graph))).max() for graph in graphs) ** 2
    decay = (share or 0.5) / growth

    def kernel(a, b, alike, product):
        return np.linalg.solve(np.eye(len(alike)) - decay * alike[:, None] * product, alike).sum()

    gram = raw_gram(graphs, "geometric_walk", decay=share and decay)
    np.testing.assert_allclose(gram, on_products(graphs, kernel), rtol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_the_marginalized_kernel_solves_its_linear_system(kind):
    def kernel(a, b, alike, product):
        degrees = [adjacency(graph).sum(axis=1) for graph in (a, b)]
        stops = np.kron(*(np.where(degree, 0.2, 1) for degree in degrees))
        moves = np.kron(*(0.8 / np.maximum(degree, 1) for degree in degrees))
        system = np.eye(len(alike)) - moves[:, None] * product * alike
        return (alike * np.linalg.solve(system, stops)).mean()

    gram = raw_gram(KINDS[kind], "marginalized", stop=0.2)
    np.testing.assert_allclose(gram, on_products(KINDS[kind], kernel), rtol=1e-8)


def test_unlabelled_marginalized_walks_depend_on_stop_alone():
    np.testing.assert_allclose(raw_gram([SIX_CYCLE, clique(4)], "marginalized"), 0.1 / 1.9)


def test_grakel_agrees():
    grakel = pytest.importorskip("grakel")
    graphs = random_graphs(4, 5, labels=0, nodes=(3, 7), density=0.5)
    inputs = [to_grakel(graph)[:2] for graph in graphs]
    np.testing.assert_allclose(
        raw_gram(graphs, "geometric_walk", decay=0.01),
        grakel.RandomWalk(lamda=0.01, method_type="baseline").fit_transform(inputs),
    )
    np.testing.assert_allclose(
        raw_gram(graphs, "walk", cumulative=True, decay=0.01),
        grakel.RandomWalk(lamda=0.01, method_type="baseline", p=3).fit_transform(inputs),
    )


def test_the_bound_on_eigenvalues_is_never_too_low_and_close_without_direction():
    graphs = awkward_graphs(5, 60, nodes=(1, 14), density=0.2)
    exact = np.array([abs(np.linalg.eigvals(adjacency(graph))).max() for graph in graphs])
    batch = GraphBatch.from_graphs(graphs)
    bounds = spectral_radii(batch)
    assert (bounds >= exact - 1e-6).all()
    np.testing.assert_allclose(bounds[~batch.directed], exact[~batch.directed], rtol=1e-3)


def test_a_long_acyclic_graph_has_a_finite_sum_at_any_decay():
    chain = {"edges": [[node, node + 1] for node in range(39)], "directed": True}
    for graph in (chain, chain | {"node_labels": ["a"] * 40}):
        gram = raw_gram([graph], "geometric_walk", decay=1)
        np.testing.assert_allclose(gram, sum(walks**2 for walks in range(41)))


def test_a_divergent_decay_is_an_error_even_for_a_graph_met_after_fitting():
    with pytest.raises(InvalidParameter, match=r"method\.decay.*set decay below 0\.247"):
        raw_gram([SIX_CYCLE], "geometric_walk", decay=0.25)
    cycle = GraphBatch.from_graphs([SIX_CYCLE])
    with pytest.raises(InvalidParameter, match="diverge"):
        make_method("geometric_walk").fit(cycle).gram(GraphBatch.from_graphs([clique(4)]), cycle)


@pytest.mark.parametrize("mode", ["explicit", "implicit"])
def test_huge_counts_are_right_or_an_error(mode):
    gram = raw_gram([clique(10)], "walk", iterations=100, mode=mode)
    np.testing.assert_allclose(gram, float(100 * 9**200))
    with pytest.raises(InvalidGraph, match="overflow"):
        raw_gram([clique(40)], "walk", iterations=100, mode=mode)


def test_auto_walks_the_product_where_listing_is_hopeless_and_lists_for_embedding():
    varied = GraphBatch.from_graphs([clique(12, node_labels=list(range(12)))])
    method = make_method("walk", iterations=20)
    np.testing.assert_allclose(method.gram(varied, normalize=False), 12 * 11.0**20)
    with pytest.raises(TooExpensive, match="implicit"):
        method.embed(varied)
    many = GraphBatch.from_graphs([clique(12)] * 50)
    assert method.plan(many).has_embedding


@pytest.mark.parametrize("name", ["geometric_walk", "marginalized"])
def test_a_huge_product_graph_is_refused(name):
    path = {"edges": [[node, node + 1] for node in range(49_999)], "node_labels": [0, 1] * 25_000}
    with pytest.raises(TooExpensive, match="use walk"):
        raw_gram([path], name)
