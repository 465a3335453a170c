"""The node measures against NetworkX, and the profile against its definition."""

import networkx as nx
import numpy as np
import pytest

from graphkin_kernels import GraphBatch, make_method
from graphkin_kernels.algorithms.node_measures import node_measures
from graphkin_kernels.algorithms.simple_graph import simple_graph
from tests.graphs import awkward_graphs, random_graphs


def measured(graph):
    simple = nx.empty_graph(graph["num_nodes"])
    simple.add_edges_from((a, b) for a, b in graph["edges"] if a != b)
    degree, size = dict(simple.degree), len(simple)
    hubs = {node for node in simple if degree[node] == max(degree.values())}
    hops, cores = nx.multi_source_dijkstra_path_length(simple, hubs), nx.core_number(simple)
    for node in simple:
        around = np.array([degree[other] for other in simple[node]] or [0])
        overlaps = [overlap for *_, overlap in nx.jaccard_coefficient(simple, simple.edges(node))]
        yield [
            *(degree[node], degree[node] / max(size - 1, 1)),
            *(around.min(), around.max(), around.mean(), around.std(), (around == 1).sum()),
            *(nx.clustering(simple, node), np.mean(overlaps or 0), cores[node]),
            *(hops.get(node, -1), len(nx.node_connected_component(simple, node)) / size),
        ]


@pytest.mark.parametrize(
    "graphs",
    [
        awkward_graphs(0, 30),
        random_graphs(1, 2, nodes=(70, 80), density=0.2),
        random_graphs(2, 2, nodes=(200, 220), density=0.015),
    ],
    ids=["awkward", "dense", "sparse"],
)
def test_node_measures_equal_networkx(graphs):
    ours = node_measures(simple_graph(GraphBatch.from_graphs(graphs)))
    theirs = [row for graph in graphs for row in measured(graph)]
    np.testing.assert_allclose(ours.T, theirs, atol=1e-6)


def test_statistics_become_their_ranks_among_the_training_graphs():
    graphs = [{"edges": [[0, 1]], "edge_weights": [2.0**power]} for power in range(33)]
    method = make_method("profile", structure=False, smooth=False, balanced=False).fit(
        GraphBatch.from_graphs(graphs)
    )
    weights = [-5, 1, 1.5, 2**8, 1e50]
    new = GraphBatch.from_graphs([{"edges": [[0, 1]], "edge_weights": [w]} for w in weights])
    vectors = method.embed(new).values
    ranks = vectors * np.sqrt(vectors.shape[1])
    np.testing.assert_allclose(ranks[:, :3], 0.5)  # every graph has the same size
    np.testing.assert_allclose(ranks[:, 3], [0, 0, 0.5 / 32, 8 / 32, 1])


@pytest.mark.parametrize("labels", [0, 3])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize("spread", [0, 1])
def test_one_pair_scores_less_the_more_its_weights_differ(labels, scale, spread):
    (graph,) = random_graphs(3, 1, nodes=(20, 20), labels=labels)
    weights = scale * np.random.default_rng(0).lognormal(0, spread, len(graph["edges"]))

    def score(factor):
        pair = GraphBatch.from_graphs([graph | {"edge_weights": weights * f} for f in (1, factor)])
        return make_method("profile").fit(pair).gram(pair)[0, 1]

    assert score(1.000001) > 0.99999 > score(1.01) > 0.99 > score(1.5) > score(1000)
    assert score(1000) < 0.8
