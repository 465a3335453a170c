"""netlsd and pyramid_match, against their definitions."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest
from scipy.linalg import expm

from graphkin_kernels import GraphBatch, limits, make_method
from graphkin_kernels.errors import TooExpensive
from graphkin_kernels.methods.networks.netlsd import TIMES
from tests.graphs import arcs, awkward_graphs, gram_of, random_graphs, renumbered


def matrix_of(graph):
    matrix = np.zeros((graph["num_nodes"],) * 2)
    for source, target, edge in arcs(graph):
        matrix[source, target] += graph["edge_weights"][edge] if "edge_weights" in graph else 1
    return matrix


def plain(network):
    return {"num_nodes": len(network), "edges": list(map(list, network.edges))}


def traces(graphs, **parameters):
    method, batch = make_method("netlsd", **parameters), GraphBatch.from_graphs(graphs)
    return method.represent(batch).values


def test_netlsd_is_the_trace_of_the_heat_kernel_per_node():
    graphs = awkward_graphs(0, weights=True, directed=False)
    for graph, trace in zip(graphs, traces(graphs), strict=True):
        laplacian = nx.normalized_laplacian_matrix(nx.from_numpy_array(matrix_of(graph))).toarray()
        expected = [expm(-time * laplacian).diagonal().mean() for time in TIMES[::83]]
        np.testing.assert_allclose(trace[::83], expected)


def test_netlsd_estimates_closely_says_so_and_ignores_the_numbering():
    rng = np.random.default_rng(0)
    scattered = plain(nx.gnm_random_graph(400, 500, seed=0))
    scattered["edges"] += [[0, 0], [1, 1]]
    scattered["edge_weights"] = rng.normal(size=502).tolist()
    graphs = [plain(nx.barabasi_albert_graph(400, 3, seed=0)), scattered]
    estimates = traces(graphs, exact_nodes=399)
    assert 0 < abs(estimates - traces(graphs)).max() < 0.005
    np.testing.assert_allclose(traces([renumbered(graphs[0], rng)], exact_nodes=0)[0], estimates[0])
    batch = GraphBatch.from_graphs(graphs)
    assert not make_method("netlsd", exact_nodes=399).is_exact(batch)
    assert make_method("netlsd", exact_nodes=400).is_exact(batch)


def test_netlsd_takes_a_ring_of_100_000_nodes():
    nodes = np.arange(100_000)
    ring = {"edges": np.column_stack((nodes, np.roll(nodes, 1))).tolist()}
    spectrum = 1 - np.cos(np.linspace(0, 2 * np.pi, 1000, endpoint=False))
    with limits(seconds=2, memory=2e8):
        trace = traces([ring])[0]
    np.testing.assert_allclose(trace, np.exp(-TIMES[:, None] * spectrum).mean(axis=1), atol=0.002)


def pyramid_by_definition(graphs, rescale_above):
    def histogram(graph, level):
        values, vectors = np.linalg.eigh(matrix_of(graph))
        chosen = sorted(np.argsort(-abs(values + 1e-9))[:6], reverse=True)
        stretch = max(len(values) / (rescale_above or np.inf), 1) ** 0.5
        return Counter(
            (label, axis, min(int((abs(entry) * stretch + 1e-9) * 2**level), 2**level - 1))
            for axis, column in enumerate(chosen)
            for label, entry in zip(graph["node_labels"], vectors[:, column], strict=True)
        )

    matches = [gram_of([histogram(graph, level) for graph in graphs], min) for level in range(4)]
    return matches[3] + sum((matches[j] - matches[j + 1]) / 2 ** (3 - j) for j in range(3))


@pytest.mark.parametrize("rescale_above", [None, 50])
def test_pyramid_match_weighs_the_new_matches_of_each_level(rescale_above):
    graphs = random_graphs(0, 10, nodes=(3, 12), density=0.9, weights=True)
    graphs += random_graphs(1, 2, nodes=(310, 330), density=0.03)  # by Lanczos's method
    method = make_method("pyramid_match", rescale_above=rescale_above)
    np.testing.assert_allclose(
        method.gram(GraphBatch.from_graphs(graphs), normalize=False),
        pyramid_by_definition(graphs, rescale_above),
    )


def test_pyramid_match_ignores_the_numbering_where_eigenvalues_repeat():
    rng = np.random.default_rng(0)
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(18, 18))
    for network in (nx.petersen_graph(), grid, nx.star_graph(310), nx.empty_graph(310)):
        pair = GraphBatch.from_graphs([plain(network), renumbered(plain(network), rng)])
        assert make_method("pyramid_match", levels=8).gram(pair)[0, 1] == pytest.approx(1)


def test_pyramid_match_of_many_components_is_that_of_their_whole_matrix(monkeypatch):
    parts = [nx.gnp_random_graph(size, 0.3, seed=size) for size in (1, 2, 9, 25, 40)]
    parts += [nx.gnp_random_graph(25, 0.5, seed=0)]
    graph = renumbered(plain(nx.disjoint_union_all(parts * 4)), np.random.default_rng(0))
    batch, method = GraphBatch.from_graphs([graph]), make_method("pyramid_match", levels=10)
    by_components = method.embed(batch)
    monkeypatch.setattr("graphkin_kernels.methods.networks.pyramid_match._DENSE_NODES", 1000)
    whole = method.embed(batch)
    np.testing.assert_array_equal(by_components.ids, whole.ids)
    np.testing.assert_array_equal(by_components.values, whole.values)


def test_pyramid_match_takes_a_large_graph_of_small_components():
    copies = GraphBatch.from_graphs([plain(nx.disjoint_union_all([nx.petersen_graph()] * 400))])
    with limits(seconds=1):
        assert make_method("pyramid_match").gram(copies)[0, 0] == pytest.approx(1)


def test_pyramid_match_asks_the_budget_before_it_factorises_a_large_graph():
    star = GraphBatch.from_graphs([plain(nx.star_graph(3000))])
    with limits(seconds=1), pytest.raises(TooExpensive, match="would take"):
        make_method("pyramid_match").embed(star)
