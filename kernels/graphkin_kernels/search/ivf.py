"""Approximate nearest neighbours by FAISS: k-means cells of points held in a byte per number."""

from types import ModuleType
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Floats, Ints
from graphkin_kernels.runtime.budget import checkpoint
from graphkin_kernels.search.searcher import Arrays

_RECALL = 0.985
_TRIAL_QUERIES, _TRIAL_K = 200, 10
_SAMPLES_PER_CELL, _ROUNDS = 40, 6
_PRODUCTS_AT_ONCE, _TRIAL_PARTS = 2**32, 10  # FAISS can be cancelled only between calls


def _faiss() -> ModuleType:
    """On one thread, as callers bring their own. OpenMP keeps that setting for each thread."""
    import faiss

    faiss.omp_set_num_threads(1)
    module: ModuleType = faiss
    return module


class IVFIndex:
    def __init__(self, arrays: Arrays) -> None:
        self._index = _faiss().deserialize_index(arrays["index"])
        self._centre, self._spread = arrays["centre"], arrays["spread"]

    @staticmethod
    def train(points: Floats) -> Arrays:
        """The arrays of an index that passed a trial of its recall; none if no setting does."""
        faiss, rng = _faiss(), np.random.default_rng(0)
        centre = points.mean(0)
        spread = np.array([max(points.max() - points.min(), 1e-300)])
        narrow = _narrowed(points, centre, spread)
        cells = int(2 * np.sqrt(len(points)))
        index = faiss.index_factory(points.shape[1], f"IVF{cells},SQ8")
        index.by_residual = False
        index.quantizer.add(_centroids(narrow, cells))
        index.train(narrow)
        at_once = _PRODUCTS_AT_ONCE // (cells * narrow.shape[1]) + 1
        for start in range(0, len(narrow), at_once):
            checkpoint()
            index.add(narrow[start : start + at_once])
        trial = narrow[rng.choice(len(narrow), _TRIAL_QUERIES, replace=False)]
        true_rows = faiss.knn(trial, narrow, _TRIAL_K + 1)[1]
        reach = _gaps(trial, narrow, true_rows).max(1, keepdims=True) * (1 + 1e-5)
        probes = 4
        while probes <= cells // 2:
            index.nprobe = probes
            found = np.vstack([_search(index, some) for some in np.split(trial, _TRIAL_PARTS)])
            # By distance, since equal points are interchangeable; less one for the query itself.
            near = ((_gaps(trial, narrow, found) <= reach) & (found >= 0)).sum(1)
            if np.minimum(near - 1, _TRIAL_K).mean() >= _RECALL * _TRIAL_K:
                return {"index": faiss.serialize_index(index), "centre": centre, "spread": spread}
            probes += probes // 3
        return {}

    def nearest(self, points: Floats, k: int, allowed: Flags) -> Ints:
        """For each point, several times k allowed rows; -1 where the cells searched run out."""
        faiss, index = _faiss(), self._index
        wanted, share = _candidates(k), np.count_nonzero(allowed) / len(allowed)
        # The more rows are wanted and the fewer allowed, the farther away the last one lies.
        probes = index.nprobe * np.sqrt(max(k / _TRIAL_K, 1)) / share
        settings: dict[str, Any] = {"nprobe": min(round(probes), index.nlist)}
        if share < 1:
            bits = np.packbits(allowed, bitorder="little")
            settings["sel"] = faiss.IDSelectorBitmap(bits)
        narrow = _narrowed(points, self._centre, self._spread)
        rows: Ints = index.search(narrow, wanted, params=faiss.SearchParametersIVF(**settings))[1]
        return rows


def _centroids(points: Array, cells: int) -> Array:
    settings = {"min_points_per_centroid": 1, "max_points_per_centroid": _SAMPLES_PER_CELL}
    kmeans = _faiss().Kmeans(points.shape[1], cells, niter=1, **settings)
    for _ in range(_ROUNDS):
        checkpoint()
        kmeans.train(points, init_centroids=kmeans.centroids)
    return np.asarray(kmeans.centroids)


def _search(index: Any, queries: Array) -> Array:
    checkpoint()
    return np.asarray(index.search(queries, _candidates(_TRIAL_K))[1])


def _candidates(k: int) -> int:
    return 2 * k + 12


def _narrowed(points: Floats, centre: Floats, spread: Floats) -> Array:
    """In float32, whose range and precision the points themselves may exceed."""
    narrow = np.empty(points.shape, np.float32)
    for start in range(0, len(points), 1024):
        moved = (points[start : start + 1024] - centre) / spread
        narrow[start : start + 1024] = moved.clip(-1e6, 1e6)
    return narrow


def _gaps(queries: Array, points: Array, rows: Ints) -> Array:
    return np.asarray(np.square(points[rows] - queries[:, None]).sum(2))
