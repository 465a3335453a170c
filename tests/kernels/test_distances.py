"""Distances under every method, against their formulas and the axioms of a metric."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, squareform

from graphkin_kernels import METHOD_NAMES, GraphBatch, make_method
from tests.graphs import random_graphs

pytestmark = pytest.mark.filterwarnings("ignore::graphkin_kernels.GraphkinWarning")

GRAPHS = random_graphs(1, 9, attributes=1)
BATCH = GraphBatch.from_graphs([*GRAPHS, GRAPHS[0]])
COUNTS = make_method("wl").embed(BATCH).to_scipy().toarray()


def unit(vector):
    return vector / np.linalg.norm(vector)


@pytest.mark.parametrize(
    ("metric", "normalize", "formula"),
    [
        ("dot", False, lambda a, b: np.linalg.norm(a - b)),
        ("dot", True, lambda a, b: np.linalg.norm(unit(a) - unit(b))),
        ("intersection", False, lambda a, b: abs(a - b).sum() ** 0.5),
        (
            "intersection",
            True,
            lambda a, b: (2 - 2 * np.minimum(a, b).sum() / (a.sum() * b.sum()) ** 0.5) ** 0.5,
        ),
        ("tanimoto", True, lambda a, b: abs(a - b).sum() / np.maximum(a, b).sum()),
        ("tanimoto", False, lambda a, b: abs(a - b).sum() / np.maximum(a, b).sum()),
        ("containment", True, lambda a, b: 1 - np.minimum(a, b).sum() / max(a.sum(), b.sum())),
    ],
)
def test_distances_between_maps(metric, normalize, formula):
    method, expected = make_method("wl", metric=metric), cdist(COUNTS, COUNTS, formula)
    np.testing.assert_allclose(method.distance_matrix(BATCH, normalize=normalize), expected)
    block = method.distance_matrix(BATCH.take([0, 4]), BATCH, normalize=normalize)
    np.testing.assert_allclose(block, expected[[0, 4]])


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_every_method_gives_what_clustering_takes(name):
    method = make_method(name).fit(BATCH)
    for normalize in (True, False):
        distances = method.distance_matrix(BATCH, normalize=normalize)
        slack = 1e-7 * distances.max()
        assert (squareform(distances) >= 0).all()  # which checks symmetry and the diagonal
        assert distances[0, -1] <= slack < distances.max()
        block = method.distance_matrix(BATCH.take([0, 4]), BATCH, normalize=normalize)
        np.testing.assert_allclose(block, distances[[0, 4]], atol=slack)
        if not method.comparator.has_distance:
            assert (distances <= (distances[:, :, None] + distances).min(1) + slack).all()


def test_a_method_with_a_distance_gives_its_own():
    method = make_method("wwl").fit(BATCH)
    rows = method.represent(BATCH)
    own = method.score_pair(rows.take([0]), rows.take([1]))["distance"]
    assert method.distance_matrix(BATCH)[0, 1] == pytest.approx(own)


@pytest.mark.parametrize("metric", ["tanimoto", "containment"])
def test_empty_maps_are_at_no_distance_from_each_other_alone(metric):
    batch = GraphBatch.from_graphs([{"edges": [], "num_nodes": 1}] * 2 + [{"edges": [[0, 1]]}])
    distances = make_method("edge_histogram", metric=metric).distance_matrix(batch)
    assert squareform(distances).tolist() == [0, 1, 1]
