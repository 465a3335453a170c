"""wegl and gap against their definitions in dense NumPy, with POT for the plans."""

import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist, pdist

from graphkin_kernels import GraphBatch, TooExpensive, make_method
from graphkin_kernels.methods.wasserstein.wegl import _displacements, plan_workspace
from graphkin_kernels.runtime.budget import limits, metered
from tests.graphs import SIX_CYCLE, arcs, awkward_graphs, random_graphs, renumbered

EVERYTHING = {"edge_labels": 2, "attributes": 2, "edge_attributes": 1, "weights": True}


def fit(name, graphs, **parameters):
    batch = GraphBatch.from_graphs(graphs)
    return make_method(name, **parameters).fit(batch), batch


def one_hot(labels, alphabet):
    def entries(label):
        return set(enumerate(label)) if isinstance(label, list) else {label}

    symbols = list(set().union(*map(entries, alphabet)))
    rows = [[symbol in entries(label) for symbol in symbols] for label in labels]
    return np.array(rows, float).reshape(len(labels), len(symbols))


def degrees_of(graph):
    return [sum(arc[0] == node for arc in arcs(graph)) for node in range(graph["num_nodes"])]


def pooled_rows(graph, graphs, method):
    def gathered(key):
        return [value for other in graphs for value in other[key]]

    blocks, channels = [], np.ones((len(graph["edges"]), 1))
    if "node_labels" in graph:
        blocks.append(one_hot(graph["node_labels"], gathered("node_labels")))
    if "node_attributes" in graph:
        values = np.array(gathered("node_attributes"))
        blocks.append((graph["node_attributes"] - values.mean(0)) / values.std(0))
    if method.degrees or not blocks:
        assert max(degrees_of(graph)) <= 8, "larger degrees share columns"
        blocks.append(one_hot(degrees_of(graph), [d for g in graphs for d in degrees_of(g)]))
    if "edge_labels" in graph:
        channels = one_hot(graph["edge_labels"], gathered("edge_labels"))
    if "edge_attributes" in graph:
        channels = np.hstack((channels, np.reshape(graph["edge_attributes"], (-1, 1))))
        channels *= np.reshape(graph["edge_weights"], (-1, 1))

    nodes = graph["num_nodes"]
    size = nodes + method.virtual_node
    diffusion = np.zeros((size, size))
    for channel in channels.T:
        weights, magnitudes = np.eye(size), np.eye(size)
        for source, target, edge in arcs(graph):
            weights[source, target] += channel[edge]
            magnitudes[source, target] += abs(channel[edge])
        for matrix in (weights, magnitudes):
            matrix[nodes:, :nodes] = matrix[:nodes, nodes:] = 1 / nodes
        diffusion += weights / np.sqrt(np.outer(magnitudes.sum(1), magnitudes.sum(1)))
    depths = [np.pad(np.hstack(blocks), ((0, size - nodes), (0, 0)))]
    for _ in range(method.iterations):
        depths.append(diffusion @ depths[-1])
    return {"concat": depths, "avg": [np.mean(depths, 0)], "final": depths[-1:]}[method.pooling]


def slow_points(graphs, method):
    per_graph = [pooled_rows(graph, graphs, method) for graph in graphs]
    blocks = [np.vstack(block) for block in zip(*per_graph, strict=True)]
    points = np.hstack([block / np.sqrt(block.var(0).sum()) for block in blocks])
    points -= points.mean(0)
    if method.standardize:
        points /= points.std(0)
    if method.components:
        points = points @ np.linalg.svd(points)[2][: method.components].T
    return points / np.sqrt(points.var(0).sum())


def with_list_labels(graphs):
    return [
        graph
        | {key: [[x % 2, x // 2] for x in graph[key]] for key in ("node_labels", "edge_labels")}
        for graph in graphs
    ]


SMALL = {"nodes": (1, 5)}
GRAPHS = {
    "bare": awkward_graphs(1, labels=0, **SMALL),
    "lists": with_list_labels(awkward_graphs(2, labels=4, edge_labels=4, **SMALL)),
    "everything": [
        graph | {"edge_weights": [weight - 0.8 for weight in graph["edge_weights"]]}
        for graph in awkward_graphs(3, **EVERYTHING, **SMALL)
    ],
}


@pytest.mark.parametrize("kind", GRAPHS)
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"standardize": True, "components": 3, "degrees": False},
        {"pooling": "avg", "components": None, "virtual_node": False},
        {"pooling": "final", "iterations": 2, "components": 2},
        {"iterations": 0},
    ],
)
def test_points_and_gap_follow_the_definition(kind, parameters):
    method, batch = fit("gap", GRAPHS[kind], **parameters)
    expected, points = slow_points(GRAPHS[kind], method), method.points(batch)
    # The order of columns and the signs of axes are arbitrary, so compare distances.
    np.testing.assert_allclose(pdist(points.values), pdist(expected), atol=1e-7)
    means = [part.mean(0) for part in np.split(expected, points.offsets[1:-1])]
    np.testing.assert_allclose(pdist(method.embed(batch).values), pdist(means), atol=1e-7)


def test_wegl_is_the_barycentric_projection_of_pots_plan():
    graphs = awkward_graphs(4, nodes=(1, 20), **EVERYTHING)
    method, batch = fit("wegl", graphs)
    references, points = method.state["references"], method.points(batch)
    assert len(references) == round(points.sizes.mean())
    means = make_method("gap").fit(batch).embed(batch).values
    for row, vector in enumerate(method.embed(batch).values):
        own = points.take([row]).values
        costs = cdist(references, own, "sqeuclidean")
        plan = ot.emd([], [], costs)
        moved = references + vector.reshape(references.shape) * np.sqrt(len(references))
        np.testing.assert_allclose(moved, len(references) * plan @ own, atol=1e-9)
        np.testing.assert_allclose(moved.mean(0), means[row], atol=1e-9)
        assert vector @ vector <= (plan * costs).sum() + 1e-12


def test_the_reference_itself_its_translations_and_its_distance():
    rng = np.random.default_rng(5)
    references, other, shift = rng.normal(size=(9, 3)), rng.normal(size=(9, 3)), rng.normal(size=3)
    points = np.vstack((rng.permutation(references), other, other + shift))
    same, plain, shifted = metered(
        _displacements, np.arange(4) * 9, points, references, plan_workspace(9, 9)
    )
    assert not same.any()
    assert np.square(plain).sum() == pytest.approx(ot.emd2([], [], ot.dist(references, other)))
    np.testing.assert_allclose((shifted - plain) * 3, np.tile(shift, (9, 1)))


@pytest.mark.parametrize(
    "graphs",
    [
        awkward_graphs(6, 30, nodes=(5, 30), density=0.15, labels=2, edge_labels=2, weights=True),
        random_graphs(7, 120, nodes=(70, 80), density=0.02, labels=2),  # enough to be sampled
        random_graphs(8, 20, nodes=(5, 30), **EVERYTHING),
    ],
    ids=["ties", "sampled", "attributes"],
)
def test_renumbering_changes_no_bit_of_the_state_or_the_embedding(graphs):
    rng = np.random.default_rng(0)
    method, batch = fit("wegl", graphs)
    again, shuffled = fit("wegl", [renumbered(graph, rng) for graph in graphs])
    assert again.feature_version == method.feature_version
    vectors = method.embed(batch).values
    np.testing.assert_array_equal(method.embed(shuffled).values, vectors)
    np.testing.assert_array_equal(method.embed(batch.take([3])).values[0], vectors[3])


@pytest.mark.parametrize("name", ["wegl", "gap"])
def test_fitted_on_a_pair_the_score_falls_as_more_labels_differ(name):
    path = {"edges": [[node, node + 1] for node in range(19)]}
    scores = []
    for changed in (0, 1, 6, 20):
        labels = [*"NNON" * 5][:changed] + [*"CCOC" * 5][changed:]
        pair = [path | {"node_labels": [*"CCOC" * 5]}, path | {"node_labels": labels}]
        method, batch = fit(name, pair)
        scores.append(method.gram(batch)[0, 1])
    assert scores[0] == 1
    assert 1 > scores[1] > scores[2] > scores[3] > 0.1
    assert scores[1] > 0.6 > scores[3]


def test_unseen_labels_are_all_alike_and_unlike_the_known_ones():
    method, _ = fit("wegl", random_graphs(9, 20, edge_labels=2))
    cycles = [SIX_CYCLE | {"node_labels": [label] * 6} for label in ("new", "newer", 0)]
    gram = method.gram(GraphBatch.from_graphs(cycles))
    assert gram[0, 1] == 1
    assert gram[0, 2] < 0.99


def test_labels_past_the_alphabets_limit_share_columns():
    graphs = [{"edges": [], "node_labels": list(range(start, start + 9))} for start in range(600)]
    method, batch = fit("gap", graphs, iterations=0, components=None)
    assert len(method.state["node_alphabet"]) == 256
    assert pdist(method.embed(batch).values[::9]).min() > 0


def test_data_absent_from_training_is_named_and_unread():
    method, _ = fit("wegl", random_graphs(10, 10, labels=0))
    rich = GraphBatch.from_graphs(random_graphs(11, 5, **EVERYTHING))
    kinds = ["node_labels", "edge_labels", "node_attributes", "edge_attributes"]
    assert sorted(method.warnings(rich)) == sorted(f"wegl did not read {kind}" for kind in kinds)
    bare = rich.restricted(["edge_weights"])
    np.testing.assert_array_equal(method.embed(rich).values, method.embed(bare).values)


def test_too_many_references_are_refused_with_the_cure():
    rng = np.random.default_rng(12)
    graph = {"edges": [], "node_attributes": rng.normal(size=(50_000, 1)).tolist()}
    method, batch = fit("wegl", [graph], max_references=50_000, iterations=0)
    with limits(seconds=10), pytest.raises(TooExpensive, match="max_references"):
        method.embed(batch)
