from collections import Counter
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from scipy.stats import ortho_group

from graphkin_kernels import GraphBatch, InvalidGraph, make_method
from tests.graphs import awkward_graphs, gram_of


def chain(points):
    edges = [[node, node + 1] for node in range(len(points) - 1)]
    return {"edges": edges, "node_attributes": points.tolist()}


def scores(graphs, **parameters):
    return make_method("geometry", **parameters).gram(GraphBatch.from_graphs(graphs))[0, 1:]


def test_distances_are_counted_by_labels_and_hops():
    def features(graph):
        points, labels = np.array(graph["node_attributes"]), graph["node_labels"]
        hops = dict(nx.all_pairs_shortest_path_length(nx.Graph(map(tuple, graph["edges"]))))
        pairs = {
            (u, v): min(hops.get(u, {}).get(v, 4), 4)
            for u, v in combinations(range(len(points)), 2)
        }
        sizes, counts = Counter(pairs.values()), Counter()
        for (u, v), apart in pairs.items():
            place = np.emath.logn(1.1, np.linalg.norm(points[u] - points[v]))
            for edge in (np.floor(place), np.floor(place) + 1):
                key = apart, frozenset((labels[u], labels[v])), edge
                counts[key] += (1 - abs(place - edge)) / sizes[apart]
        return counts

    graphs = awkward_graphs(0, labels=2, attributes=3, nodes=(2, 12), density=0.2)
    method = make_method("geometry", metric="intersection", use=["node_labels", "node_attributes"])
    rows = method.represent(GraphBatch.from_graphs(graphs))
    expected = gram_of(list(map(features, graphs)), min)
    np.testing.assert_allclose(method.compare(rows, None, normalize=False), expected)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_rigid_motions_change_nothing_and_noise_acts_gradually(unit):
    rng = np.random.default_rng(0)
    points, unrelated = rng.normal(size=(2, 30, 3)).cumsum(axis=1)
    moved = points @ ortho_group.rvs(3, random_state=0) + 100
    noisy = [points + rng.normal(0, spread, points.shape) for spread in (0.001, 0.01, 0.1)]
    same, *falling = scores([chain(unit * each) for each in (points, moved, *noisy, unrelated)])
    assert same == pytest.approx(1)
    assert falling == sorted(falling, reverse=True)
    assert falling[1] > 0.9
    assert falling[-1] < 0.6


def test_columns_choose_the_coordinates():
    points = np.random.default_rng(0).normal(size=(9, 3))
    pair = [chain(points), chain(points * [9, 1, 1])]
    assert scores(pair, columns=[1, 2]) == pytest.approx(1)
    assert scores(pair) < 0.5
    with pytest.raises(InvalidGraph, match="names attribute 3"):
        scores(pair, columns=[3])


def test_graphs_without_coordinates_get_a_warning():
    bare = GraphBatch.from_graphs([{"edges": [[0, 1]]}])
    assert "no coordinates" in make_method("geometry").warnings(bare)[0]
