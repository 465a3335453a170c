"""nspdk and neighborhood_hash, against their definitions."""

from collections import Counter
from functools import reduce
from operator import xor

import networkx as nx
import numpy as np
import pytest

from graphkin_kernels import GraphBatch, make_method
from graphkin_kernels.hashing import combine
from tests.graphs import SIX_CYCLE, TWO_TRIANGLES, arcs, awkward_graphs, gram_of, random_graphs


def nspdk_by_isomorphism(graphs, radius, distance):
    classes = []

    def class_of(network, root, hops):
        ball = nx.ego_graph(network, root, hops)
        ball.nodes[root]["label"] = "root", ball.nodes[root]["label"]
        for number, known in enumerate(classes):
            if nx.is_isomorphic(ball, known, dict.__eq__, dict.__eq__):
                return number
        classes.append(ball)
        return len(classes) - 1

    maps = []
    for graph in graphs:
        network = nx.Graph()
        network.add_nodes_from((n, {"label": x}) for n, x in enumerate(graph["node_labels"]))
        network.add_edges_from(
            (u, v, {"label": graph["edge_labels"][e]}) for u, v, e in arcs(graph)
        )
        features, hops = Counter(), dict(nx.all_pairs_shortest_path_length(network))
        for r in range(radius + 1):
            codes = [class_of(network, node, r) for node in network]
            for d in range(distance + 1):
                block = Counter(
                    (codes[u], codes[v]) for u in hops for v in hops[u] if hops[u][v] == d
                )
                length = np.linalg.norm(list(block.values()))
                features.update({(r, d, pair): count / length for pair, count in block.items()})
        maps.append(features)
    return gram_of(maps)


@pytest.mark.parametrize(("labels", "radius", "distance"), [(1, 3, 4), (2, 1, 2)])
def test_nspdk_counts_pairs_of_isomorphic_rooted_balls(labels, radius, distance):
    graphs = random_graphs(0, 12, labels=labels, edge_labels=labels, nodes=(2, 7))
    method = make_method("nspdk", radius=radius, distance=distance)
    np.testing.assert_allclose(
        method.gram(GraphBatch.from_graphs(graphs), normalize=False),
        nspdk_by_isomorphism(graphs, radius, distance),
    )


def test_nspdk_sees_rings_and_direction():
    outwards, inwards = [[0, 1], [0, 2]], [[1, 0], [2, 0]]
    directed = [{"edges": edges, "directed": True} for edges in (outwards, inwards)]
    for pair in ([SIX_CYCLE, TWO_TRIANGLES], directed):
        assert make_method("nspdk").gram(GraphBatch.from_graphs(pair))[0, 1] < 0.5


def hashed_words(graph, count_sensitive):
    def rotated(word, places):
        bits = f"{word:053b}"
        return int(bits[places % 53 :] + bits[: places % 53], 2)

    def updated(node):
        heard = [words[target] for source, target, _ in arcs(graph) if source == node]
        if count_sensitive:
            heard = [rotated(word ^ times, times) for word, times in Counter(heard).items()]
        return reduce(xor, heard, rotated(words[node], 1))

    labels = GraphBatch.from_graphs([graph]).node_labels
    words, features = [int(combine(label, np.uint64(0))) >> 11 for label in labels], Counter()
    for iteration in range(3):
        words = list(map(updated, range(len(words))))
        features.update((iteration, word) for word in words)
    return features


@pytest.mark.parametrize("count_sensitive", [False, True])
def test_neighborhood_hash_rotates_and_xors(count_sensitive):
    star = {"edges": [[0, leaf] for leaf in range(1, 60)]}
    graphs = [*awkward_graphs(0, 20, labels=2), star]
    shared = gram_of([hashed_words(graph, count_sensitive) for graph in graphs], min)
    own = np.diag(shared)
    method = make_method("neighborhood_hash", count_sensitive=count_sensitive)
    np.testing.assert_allclose(
        method.gram(GraphBatch.from_graphs(graphs)), shared / (own[:, None] + own - shared)
    )
