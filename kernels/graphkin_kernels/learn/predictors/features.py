"""Embeddings as the columns that linear and tree models read."""

from typing import Any

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compiled import compiled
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


def as_columns(embeddings: Representation, features: Ints) -> tuple[Ints, Ints, Floats]:
    """The offsets, columns and values of a CSR matrix with a column for each of `features`."""
    if isinstance(embeddings, SparseMaps):
        return _look_up(embeddings.offsets, embeddings.ids, embeddings.values, features)
    assert isinstance(embeddings, DenseVectors)
    count = len(embeddings)
    columns = np.arange(len(features))[None].repeat(count, 0).ravel()
    values = embeddings.values.take(features, 1).ravel()
    return np.arange(count + 1) * len(features), columns, values


def as_table(embeddings: Representation, features: Ints) -> Any:
    """The same in float32 for scikit-learn: an array, or a SciPy CSR matrix for sparse maps."""
    from scipy.sparse import csr_array

    offsets, columns, values = as_columns(embeddings, features)
    narrow = as_float32(values)
    if isinstance(embeddings, DenseVectors):
        return narrow.reshape(len(embeddings), -1)
    positions = columns.astype(np.int32), offsets.astype(np.int32)
    return csr_array((narrow, *positions), (len(embeddings), len(features)))


def as_float32(values: Floats) -> Floats:
    return np.clip(values, -_LARGEST_FLOAT32, _LARGEST_FLOAT32).astype(np.float32)


def linearised(method: Method, embeddings: Representation) -> Representation:
    """Embeddings whose dot product stands for the method's normalised similarity.

    For sums of minima these are the counts' roots, which is exact where counts are 0 or 1.
    """
    if isinstance(embeddings, SparseMaps):
        if method.comparator.name != "dot":
            roots = np.sqrt(abs(embeddings.values))
            embeddings = SparseMaps(embeddings.offsets, embeddings.ids, roots)
        return embeddings.normalized()
    assert isinstance(embeddings, DenseVectors)
    return embeddings if method.comparator.has_distance else embeddings.normalized()


@compiled
def _look_up(offsets: Ints, ids: Ints, values: Floats, features: Ints) -> tuple[Ints, Ints, Floats]:
    kept_offsets = np.zeros(len(offsets), np.int64)
    columns, kept_values = np.empty(len(ids), np.int64), np.empty(len(ids))
    kept = 0
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            column, span = 0, len(features)
            while span > 1:
                half = span // 2
                column += half if features[column + half] <= ids[entry] else 0
                span -= half
            if features[column] == ids[entry]:
                columns[kept], kept_values[kept] = column, values[entry]
                kept += 1
        kept_offsets[row + 1] = kept
    return kept_offsets, columns[:kept], kept_values[:kept]
