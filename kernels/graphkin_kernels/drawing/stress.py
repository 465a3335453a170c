"""Node positions whose distances resemble the distances in the graph.

The stress is the sum over pairs of (length - hops)² / hops². It is lowered by stochastic gradient
descent (Zheng, Pawar and Goodman, 2018), with one node held still at a time while all the others
move, so that the inner loop vectorises.
"""

import numpy as np

from graphkin_kernels.algorithms.shortest_paths import search_hops
from graphkin_kernels.arrays import Array, Floats, Ints, Nodes
from graphkin_kernels.compiled import compiled, reassociating
from graphkin_kernels.runtime.budget import checkpoint

_FEWEST_EPOCHS, _MOST_EPOCHS, _MOVES = 30, 300, 3e7
_LAST_RATE = 0.01
_SHAKE = 0.003  # nodes with the same neighbours land on one spot, and need a direction to part in
_MOST_FOR_RETRIES, _TRIES = 100, 4


def stress_layout(count: int, edges: Nodes) -> Floats:
    """A point for each of `count` nodes. An edge is about 1 long, and the long axis is level."""
    if count == 1:
        return np.zeros((1, 2))
    tails, heads = np.concatenate([edges, edges[:, ::-1]]).T
    order = np.argsort(tails)
    hops = _all_hops(np.searchsorted(tails[order], np.arange(count + 1)), heads[order])
    apart = np.isinf(hops)
    hops[apart] = 0.7 * hops.max(where=~apart, initial=0) + 1.5  # so components lie side by side
    rng = np.random.default_rng(0)
    if count <= _MOST_FOR_RETRIES:  # where a twisted cycle would show
        points = min((_descend(hops, rng) for _ in range(_TRIES)), key=lambda p: _stress(p, hops))
    else:
        points = _descend(hops, rng)
    points -= points.mean(axis=0)
    return np.asarray(points @ np.linalg.svd(points, full_matrices=False).Vh.T)


def _descend(hops: Array, rng: np.random.Generator) -> Floats:
    count = len(hops)
    epochs = int(np.clip(_MOVES / count**2, _FEWEST_EPOCHS, _MOST_EPOCHS))
    xs, ys = rng.random((2, count), np.float32)
    for rate in np.geomspace(hops.max() ** 2, _LAST_RATE, epochs, dtype=np.float32):
        checkpoint()
        xs += _SHAKE * rng.standard_normal(count, np.float32)
        ys += _SHAKE * rng.standard_normal(count, np.float32)
        _epoch(hops, rng.permutation(count), rate, xs, ys)
    return np.column_stack([xs, ys]).astype(np.float64)


def _stress(points: Floats, hops: Array) -> float:
    lengths = np.linalg.norm(points[:, None] - points, axis=2)
    return float(((lengths[hops > 0] / hops[hops > 0] - 1) ** 2).sum())


@compiled
def _all_hops(starts: Ints, neighbours: Nodes) -> Array:
    count = len(starts) - 1
    hops = np.empty((count, count), np.float32)
    order, distances = np.empty(count, neighbours.dtype), np.empty(count)
    for source in range(count):
        distances.fill(np.inf)
        search_hops(starts, neighbours, source, np.inf, order, distances)
        for node in range(count):
            hops[source, node] = distances[node]
    return hops


@reassociating
def _epoch(hops: Array, pivots: Ints, rate: float, xs: Array, ys: Array) -> None:
    one, tiny = np.float32(1), np.float32(1e-6)
    for pivot in pivots:
        wanted, x, y = hops[pivot], xs[pivot], ys[pivot]
        for node in range(len(xs)):
            across, down = xs[node] - x, ys[node] - y
            length = np.sqrt(across * across + down * down + tiny)
            step = min(one, np.divide(rate, wanted[node] * wanted[node] + tiny))
            growth = step * (np.divide(wanted[node], length) - one)
            xs[node] += growth * across
            ys[node] += growth * down
