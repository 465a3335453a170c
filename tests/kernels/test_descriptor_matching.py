"""descriptor_matching and optimal assignment under a hierarchy, against a general solver."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from graphkin_kernels import (
    GraphBatch,
    InvalidModel,
    InvalidParameter,
    TooExpensive,
    make_method,
    optimal_assignment,
)
from graphkin_kernels.methods.attributes.pyramid import build_pyramid
from tests.graphs import arcs, awkward_graphs, renumbered

GRAPHS = awkward_graphs(1, 15, attributes=1)
BATCH = GraphBatch.from_graphs(GRAPHS)
HALOGENS = {"F": "halogen", "Cl": "halogen", "halogen": "atom", "C": "atom"}


def ancestors(node, parents):
    return set() if node < 0 else {node} | ancestors(parents[node], parents)


def best_matchings(sets, parents, weights):
    lines = [ancestors(node, parents) for node in range(len(parents))]
    base = np.array([[max(weights[list(a & b)], default=0) for b in lines] for a in lines])
    tables = [[base[np.ix_(a, b)] for b in sets] for a in sets]
    return np.array(
        [[table[linear_sum_assignment(-table)].sum() for table in row] for row in tables]
    )


def test_a_hierarchy_gives_the_best_matching():
    rng = np.random.default_rng(0)
    parents = [-1] + [int(rng.integers(-1, node)) for node in range(1, 20)]
    weights = np.zeros(21)
    for node, parent in enumerate(parents):
        weights[node] = weights[parent] + rng.integers(3) / 3
    sets = [rng.integers(20, size=size).tolist() for size in (0, 1, 3, 5, 9, 9)]
    tree = {
        "parents": {node: None if parent < 0 else parent for node, parent in enumerate(parents)},
        "weights": dict(enumerate(weights)),
        "normalize": False,
    }
    expected = best_matchings(sets, parents, weights)
    np.testing.assert_allclose(optimal_assignment(sets, **tree), expected)
    np.testing.assert_allclose(optimal_assignment(sets[2:4], sets, **tree), expected[2:4])
    by_depth = optimal_assignment([["F", "C"], ["Cl", "C"]], parents=HALOGENS)
    np.testing.assert_allclose(by_depth, [[1, 2 / 3], [2 / 3, 1]])


@pytest.mark.parametrize(
    ("elements", "tree", "message"),
    [
        (["Br"], {}, "sets: 'Br' is not in"),
        (["F"], {"parents": HALOGENS | {"atom": "F"}}, "its own ancestor"),
        (["F"], {"weights": {"atom": 0}}, "has none"),
        (["F"], {"weights": {"atom": 0, "C": 1, "halogen": 2, "F": 1, "Cl": 2}}, "weights: 'F'"),
    ],
)
def test_a_faulty_hierarchy_is_refused(elements, tree, message):
    with pytest.raises(InvalidParameter, match=message):
        optimal_assignment([elements], **{"parents": HALOGENS} | tree)


def test_descriptors_follow_their_recurrence():
    method = make_method("descriptor_matching", decay=0.4, iterations=4).fit(BATCH)
    edges = [
        (first + source, first + target)
        for graph, first in zip(GRAPHS, BATCH.node_offsets, strict=False)
        for source, target, _ in arcs(graph)
    ]
    values = BATCH.node_attributes
    expected = (BATCH.node_labels[:, None] == method.state["alphabet"]).astype(float)
    rounds = list(method.descriptors(BATCH))
    assert len(rounds) == 5
    for points in rounds:
        scaled = (values - values.min()) / np.ptp(values)
        np.testing.assert_allclose(points, np.hstack((expected, scaled)))
        missed = np.ones_like(expected)
        for source, target in edges:
            missed[source] *= 1 - 0.4 * expected[target]
        expected = np.where(expected == 1, 1, 1 - missed)


def test_the_kernel_is_the_best_matching_under_each_round_s_pyramid():
    method = make_method("descriptor_matching", iterations=2, branches=3).fit(BATCH)
    expected = 0
    for depth, points in enumerate(method.descriptors(BATCH)):
        pyramid = method.pyramid(depth)
        sets = np.split(pyramid.leaves(points), BATCH.node_offsets[1:-1])
        expected += best_matchings(sets, pyramid.parents, pyramid.weights)
    np.testing.assert_allclose(method.gram(BATCH, normalize=False), expected)


def test_bins_hold_the_nearest_points_and_weigh_by_their_diameter():
    rng = np.random.default_rng(1)
    points = np.vstack((rng.random((60, 3)), np.full((30, 3), 9.0)))
    centres, parents, weights = pyramid = build_pyramid(points, 4, 3, 0)
    leaves = pyramid.leaves(points)
    inside = np.array(
        [[b in ancestors(leaf, parents) for leaf in leaves] for b in range(len(parents))]
    )
    assert max(len(ancestors(leaf, parents)) for leaf in leaves) == 4
    assert len(ancestors(leaves[-1], parents)) == 2  # equal points are not split further
    for number, members in enumerate(inside):
        own, parent = points[members], parents[number]
        diameter = 2 * np.linalg.norm(own - own.mean(axis=0), axis=1).max()
        assert weights[number] == pytest.approx(max(1 / (1 + diameter), np.r_[weights, 0][parent]))
        siblings = np.flatnonzero(parents == parent)
        nearest = np.linalg.norm(own[:, None] - centres[siblings], axis=2).argmin(axis=1)
        assert (siblings[nearest] == number).all()


def test_descriptors_keep_every_bit_under_renumbering():
    graph = awkward_graphs(2, 1, nodes=(40, 40), density=0.15, labels=6)[0]
    batch = GraphBatch.from_graphs([graph, renumbered(graph, np.random.default_rng(0))])
    *_, points = make_method("descriptor_matching").fit(batch).descriptors(batch)
    assert sorted(points[:40].tolist()) == sorted(points[40:].tolist())


def test_a_sample_bounds_the_pyramid_and_unseen_labels_start_from_zeros():
    method = make_method("descriptor_matching", fit_nodes=1, use=["node_labels"]).fit(BATCH)
    assert len(method.pyramid(5).parents) <= 1 + BATCH.node_counts.max()
    unseen = GraphBatch.from_graphs([{"edges": [[0, 1]], "node_labels": ["x", "y"]}])
    assert not any(points.any() for points in method.descriptors(unseen))


def test_a_saved_pyramid_with_a_cycle_is_refused():
    method = make_method("descriptor_matching").fit(BATCH)
    looped = np.r_[-1, np.arange(1, len(method.pyramid(0).parents))]
    with pytest.raises(InvalidModel, match="not a tree"):
        method.with_state(method.state | {"parents_0": looped})


def test_a_label_for_every_node_is_refused():
    graph = {"edges": [], "num_nodes": 50_000, "node_labels": list(range(50_000))}
    with pytest.raises(TooExpensive, match="fewer distinct labels"):
        make_method("descriptor_matching").fit(GraphBatch.from_graphs([graph]))
