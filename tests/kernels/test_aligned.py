from itertools import product

import numpy as np
import pytest

from graphkin_kernels import GraphBatch, InvalidGraph, make_method
from graphkin_kernels.learn import Fit, fit_model
from tests.graphs import arcs, awkward_graphs

MEASURES = ["jaccard", "frobenius", "deltacon"]


def matrix_of(graph):
    matrix = np.zeros((8, 8))
    for source, target, edge in arcs(graph):
        matrix[source, target] += graph["edge_weights"][edge]
    return matrix


def connectome(matrix):
    rows, columns = np.triu_indices(len(matrix), 1)
    edges = np.column_stack((rows, columns)).tolist()
    return {"edges": edges, "edge_weights": matrix[rows, columns].tolist()}


def scores(measure, graphs):
    return make_method("aligned", measure=measure).gram(GraphBatch.from_graphs(graphs))[0, 1:]


def distances(measure, graphs):
    method = make_method("aligned", measure=measure)
    return method.distances(method.represent(GraphBatch.from_graphs(graphs)), None)


def test_jaccard_and_frobenius_compare_matrices_entry_by_entry():
    graphs = awkward_graphs(0, labels=0, weights=True, nodes=(5, 8))
    first, *others = matrices = list(map(matrix_of, graphs))
    jaccard = [np.minimum(first, b).sum() / np.maximum(first, b).sum() for b in others]
    np.testing.assert_allclose(scores("jaccard", graphs), jaccard)
    norms = np.array([[np.linalg.norm(a - b) for b in matrices] for a in matrices])
    np.testing.assert_allclose(distances("frobenius", graphs), norms)
    products = np.array([(first * b).sum() for b in others])
    np.testing.assert_allclose(
        scores("frobenius", graphs), products / (products + norms[0, 1:] ** 2)
    )


def test_deltacon_is_the_root_distance_between_affinities():
    def roots(graph):
        matrix = matrix_of(graph)
        degrees = np.diag(matrix.sum(axis=1))
        e = 1 / (1 + degrees.max())
        return np.sqrt(np.linalg.inv(np.eye(8) + e * e * degrees - e * matrix))

    graphs = awkward_graphs(0, labels=0, weights=True, directed=False)
    expected = [[np.linalg.norm(roots(a) - roots(b)) for b in graphs] for a in graphs]
    np.testing.assert_allclose(distances("deltacon", graphs), expected)
    np.testing.assert_allclose(scores("deltacon", graphs), 1 / (1 + np.array(expected[0][1:])))


@pytest.mark.parametrize(
    ("measure", "unit"), [*product(MEASURES, [1, 1e6]), ("jaccard", 1e-6), ("frobenius", 1e-6)]
)
def test_noise_hardly_lowers_a_connectomes_score_and_shuffling_does(measure, unit):
    rng = np.random.default_rng(0)
    matrix = unit * rng.lognormal(0, 2, (40, 40))
    original = connectome(matrix)
    noisy = connectome(matrix * rng.normal(1, 0.01, matrix.shape))
    shuffled = original | {"node_ids": rng.permutation(40).tolist()}
    near, far = scores(measure, [original, noisy, shuffled])
    assert near > 0.95
    assert far < 0.5


@pytest.mark.parametrize("measure", MEASURES)
def test_nodes_are_matched_by_id_and_cached_by_it(measure):
    path = {"edges": [[0, 1], [1, 2]]}
    reordered = {"edges": [[0, 1], [0, 2]], "node_ids": ["1", "2", "0", "newcomer"]}
    renamed = path | {"node_ids": [1, 0, 2]}
    same, other = scores(measure, [path, reordered, renamed])
    assert same == pytest.approx(1)
    assert other < 0.9
    assert len(set(make_method("aligned").digests(GraphBatch.from_graphs([path, renamed])))) == 2


def test_signs_count():
    pair = [{"edges": [[0, 1], [1, 2]], "edge_weights": [3, weight]} for weight in (1, -1)]
    assert scores("jaccard", pair) == pytest.approx(3 / 5)
    assert distances("frobenius", pair)[0, 1] == pytest.approx(8**0.5)
    with pytest.raises(InvalidGraph, match="negative"):
        scores("deltacon", pair)


def test_folded_embeddings_estimate_the_weighted_jaccard():
    pair = [{"edges": [[0, 1]], "edge_weights": [weight]} for weight in (2, 8)]
    method = make_method("aligned")
    a, b = method.embed(GraphBatch.from_graphs(pair), normalize=True, dimensions=4096).values
    assert a @ b == pytest.approx(2 / 8, abs=0.05)


@pytest.mark.parametrize("measure", ["jaccard", "frobenius"])
@pytest.mark.parametrize("predictor", ["svm", "linear"])
def test_a_model_learns_from_the_sign_of_one_connection(measure, predictor):
    rng = np.random.default_rng(0)
    graphs = []
    for target in [0, 1] * 15:
        matrix = rng.normal(1, 0.1, (4, 4))
        matrix[0, 1] *= 2 * target - 1
        graphs.append(connectome(matrix) | {"target": target})
    fit = Fit(method={"name": "aligned", "measure": measure}, predictor=predictor)
    model = fit_model(GraphBatch.from_graphs(graphs[:20]), fit)
    assert model.classify(GraphBatch.from_graphs(graphs[20:]))[0] == [0, 1] * 5
