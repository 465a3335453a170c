import numpy as np
from scipy.spatial.distance import cdist

from graphkin_kernels.numeric.kmeans import kmeans, nearest_centres


def test_nearest_centres_are_those_of_scipy():
    rng = np.random.default_rng(0)
    points, centres = rng.normal(size=(500, 7)), rng.normal(size=(19, 7))
    assert np.array_equal(nearest_centres(points, centres), cdist(points, centres).argmin(1))


def test_centres_are_the_means_of_separate_clusters_counting_repeats():
    rng = np.random.default_rng(1)
    clusters = [rng.normal(100 * place, 1, (30, 2))[rng.integers(0, 30, 90)] for place in range(5)]
    centres = kmeans(np.concatenate(clusters), 5)
    np.testing.assert_allclose(centres[centres[:, 0].argsort()], np.mean(clusters, axis=1))


def test_the_order_of_the_points_changes_no_bit():
    rng = np.random.default_rng(2)
    points = rng.integers(0, 5, (400, 3)).astype(float)
    assert np.array_equal(kmeans(points, 12), kmeans(rng.permutation(points), 12))


def test_there_are_no_more_centres_than_distinct_points():
    assert sorted(kmeans(np.array([[0.0], [1.0], [-0.0], [1.0]]), 3).ravel()) == [0, 1]
