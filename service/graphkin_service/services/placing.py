"""Points on a plane whose distances resemble given ones."""

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.runtime import one_blas_thread, one_openmp_thread

_FEWEST_FOR_TSNE = 20
_MOST_FOR_RETRIES = 30


def place_nodes(count: int, edges: Ints) -> Floats:
    """A point for each of `count` nodes, by Kamada and Kawai's springs along `edges`.

    An edge is about 1 long, and the drawing's long axis is level.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import shortest_path

    if count == 1:
        return np.zeros((1, 2))
    adjacency = csr_array((np.ones(len(edges)), edges.T), (count, count))
    hops = shortest_path(adjacency, directed=False, unweighted=True)
    apart = np.isinf(hops)
    hops[apart] = 0.7 * hops[~apart].max() + 1.5  # so that components lie side by side
    # Symmetric nodes would start, and stay, on top of each other; small cycles can start twisted.
    shakes = (0.1, 0.5, 0.5, 0.5) if count <= min(len(edges), _MOST_FOR_RETRIES) else (0.1,)
    with one_blas_thread():  # after the imports, which load SciPy's own BLAS
        start, rng = _classical_scaling(hops), np.random.default_rng(0)
        tries = [_relax(hops, start + rng.normal(0, shake, start.shape)) for shake in shakes]
        _, points = min(tries, key=lambda each: each[0])
        return np.asarray(points @ np.linalg.svd(points, full_matrices=False).Vh.T)


def _relax(hops: Floats, start: Floats) -> tuple[float, Floats]:
    """The strain that is left in the springs, and the points."""
    import networkx as nx

    lengths = {node: dict(enumerate(row)) for node, row in enumerate(hops.tolist())}
    placed = nx.kamada_kawai_layout(nx.empty_graph(len(hops)), lengths, dict(enumerate(start)))
    points = np.array(list(placed.values()))
    stretches = np.linalg.norm(points[:, None] - points, axis=2)[hops > 0] / hops[hops > 0]
    return float(stretches.std() / stretches.mean()), points / stretches.mean()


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
