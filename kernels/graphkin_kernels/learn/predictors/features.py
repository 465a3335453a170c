"""Embeddings as the columns that linear and tree models read."""

from typing import Any

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.methods.base import Method
from graphkin_kernels.representations import DenseVectors, Representation, SparseMaps

_LARGEST_FLOAT32 = 3e38


def choose_features(embeddings: Representation, rows: Ints, most: int, least: int = 1) -> Ints:
    """The rising ids of the commonest features among those that `least` of these rows have."""
    if isinstance(embeddings, DenseVectors):
        return np.arange(embeddings.values.shape[1])
    assert isinstance(embeddings, SparseMaps)
    ids, counts = np.unique(embeddings.take(rows).ids, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:most]
    kept = commonest[counts[commonest] >= min(least, counts.max(initial=0))]
    return np.sort(ids[kept]) if len(kept) else np.zeros(1, np.int64)


def feature_matrix(embeddings: Representation, features: Ints) -> Any:
    """A SciPy CSR matrix with a row for each graph and a column for each of `features`."""
    from scipy.sparse import csr_array

    if isinstance(embeddings, SparseMaps):
        return embeddings.to_scipy(features)
    assert isinstance(embeddings, DenseVectors)
    return csr_array(embeddings.values.take(features, 1))


def feature_entries(embeddings: Representation, features: Ints) -> tuple[Floats, Ints, Ints]:
    """Its values, columns and offsets. For one graph, SciPy's checks take longer than a forest."""
    if isinstance(embeddings, SparseMaps):
        return embeddings.in_columns(features)
    assert isinstance(embeddings, DenseVectors)
    rows, width = len(embeddings), len(features)
    values = embeddings.values.take(features, 1).ravel()
    return values, np.arange(rows * width) % width, np.arange(rows + 1) * width


def as_table(embeddings: Representation, features: Ints) -> Any:
    """The same as scikit-learn takes it: float32, with 32-bit indices, and dense for vectors."""
    if isinstance(embeddings, DenseVectors):
        return as_float32(embeddings.values.take(features, 1))
    table = feature_matrix(embeddings, features)
    table.data = as_float32(table.data)
    table.indices, table.indptr = table.indices.astype(np.int32), table.indptr.astype(np.int32)
    return table


def as_float32(values: Floats) -> Floats:
    return np.clip(values, -_LARGEST_FLOAT32, _LARGEST_FLOAT32).astype(np.float32)


def linearised(method: Method, embeddings: Representation) -> Representation:
    """Embeddings whose dot product stands for the method's normalised similarity.

    For sums of minima these are the counts' roots, which is exact where counts are 0 or 1.
    """
    if isinstance(embeddings, SparseMaps):
        if getattr(method, "metric", "dot") != "dot":
            roots = np.sqrt(abs(embeddings.values))
            embeddings = SparseMaps(embeddings.offsets, embeddings.ids, roots)
        return embeddings.normalized()
    assert isinstance(embeddings, DenseVectors)
    return embeddings if method.comparator.has_distance else embeddings.normalized()
