"""Points on a plane whose distances resemble given ones."""

import numpy as np

from graphkin_kernels.arrays import Floats
from graphkin_kernels.runtime import one_blas_thread, one_openmp_thread

_FEWEST_FOR_TSNE = 20


def place_graphs(similarities: Floats) -> Floats:
    """A point from -1 to 1 for each row of a normalised similarity matrix, by t-SNE."""
    distances = np.sqrt(np.maximum(2 - similarities - similarities.T, 0))
    with one_blas_thread():
        points = _classical_scaling(distances)
    if len(points) >= _FEWEST_FOR_TSNE and points.any():
        from sklearn.manifold import TSNE

        perplexity, start = min(30, len(points) / 4), points * 1e-4 / points.std()
        tsne = TSNE(perplexity=perplexity, metric="precomputed", init=start, max_iter=500)
        with one_openmp_thread():
            points = tsne.fit_transform(distances).astype(np.float64)
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    return np.asarray(points / (np.abs(points).max() or 1))


def _classical_scaling(distances: Floats) -> Floats:
    products = -0.5 * distances**2
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(products)
    points = np.zeros((len(distances), 2))
    points[:, : len(values)] = vectors[:, :-3:-1] * np.sqrt(np.maximum(values[:-3:-1], 0))
    return points
