from collections import Counter

import networkx as nx
import numpy as np
from scipy.spatial.distance import jensenshannon

from graphkin_kernels import GraphBatch, make_method
from tests.graphs import arcs, awkward_graphs, gram_of

GRAPHS = awkward_graphs(0, 15, labels=0, nodes=(1, 14), density=0.2)


def shells_of(graph):
    """For each node, how many lie at each distance."""
    network = nx.empty_graph(graph["num_nodes"], nx.DiGraph)
    network.add_edges_from(arc[:2] for arc in arcs(graph))
    return [Counter(hops.values()) for _, hops in nx.all_pairs_shortest_path_length(network)]


def test_the_divergence_is_that_of_the_portraits():
    portraits = np.zeros((len(GRAPHS), 14, 15))
    for portrait, graph in zip(portraits, GRAPHS, strict=True):
        shells = shells_of(graph)
        for distance in range(14):
            counts = [shell[distance] for shell in shells]
            portrait[distance] = np.bincount(counts, minlength=15) * sum(counts)
    expected = [[jensenshannon(p.ravel(), q.ravel(), 2) ** 2 for q in portraits] for p in portraits]
    method = make_method("portrait", form="divergence")
    rows = method.represent(GraphBatch.from_graphs(GRAPHS))
    np.testing.assert_allclose(method.distances(rows, None), expected, atol=1e-12)
    np.testing.assert_allclose(1 - method.compare(rows, None), expected, atol=1e-12)


def test_the_local_form_shares_counts_between_logarithmic_bins():
    def roots(graph):
        chances = Counter()
        for shell in shells_of(graph):
            for distance, weight in ((1, 4 / 7), (2, 2 / 7), (3, 1 / 7)):
                for column in range(20):
                    share = max(0, 1 - abs(4 * np.log2(1 + shell[distance]) - column))
                    chances[distance, column] += share * weight / graph["num_nodes"]
        return {cell: chance**0.5 for cell, chance in chances.items()}

    gram = make_method("portrait", max_distance=3).gram(GraphBatch.from_graphs(GRAPHS))
    np.testing.assert_allclose(gram, gram_of(list(map(roots, GRAPHS))), atol=1e-7)


def test_a_family_is_nearer_to_itself_at_five_times_the_size_than_to_another():
    networks = [
        network
        for nodes in (150, 750)
        for network in (
            nx.gnm_random_graph(nodes, 3 * nodes, seed=1),
            nx.barabasi_albert_graph(nodes, 3, seed=1),
            nx.watts_strogatz_graph(nodes, 6, 0.1, seed=1),
        )
    ]
    gram = make_method("portrait").gram(GraphBatch.from_graphs(networks))
    assert (gram - np.eye(6)).argmax(axis=1).tolist() == [3, 4, 5, 0, 1, 2]
