"""Sparse embeddings as a SciPy matrix."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from graphkin.sdk.results import Packed, Provenance, unpack
from graphkin.sdk.tables import data_frame

if TYPE_CHECKING:
    from pandas import DataFrame

ALL_FEATURES = 2**53


class FeatureMatrix(Provenance, csr_array):  # type: ignore[misc]
    """A row per graph, whose column numbers are the feature ids, so all calls' matrices line up.

    `a @ b.T` works as it is. For scikit-learn, or to make it dense, use `compact`.
    """

    @classmethod
    def from_embeddings(cls, rows: list[Packed]) -> "FeatureMatrix":
        ids = [row.indices for row in rows if row.indices]
        indices, values = unpack(ids), unpack([row.values for row in rows if row.values])
        offsets = np.cumsum([0, *(len(row.data) for row in ids)]) // indices.itemsize
        return cls((values, indices, offsets), shape=(len(rows), ALL_FEATURES))

    @property
    def features(self) -> NDArray[np.int64]:
        """The ids that occur, in rising order."""
        return np.unique(self.indices)

    def compact(self, features: NDArray[np.int64] | None = None) -> csr_array:
        """An ordinary matrix with a column for each of the sorted `features` (default: its own).

        Line new graphs up with training graphs by `test.compact(train.features)`.
        """
        features = self.features if features is None else features
        columns = np.searchsorted(features, np.asarray(self.indices))
        known = np.append(features, -1)[columns] == self.indices
        offsets = np.append(0, np.cumsum(known))[self.indptr]
        # 32-bit indices, since libsvm and scikit-learn's trees take no others.
        parts = self.data[known], columns[known].astype(np.int32), offsets.astype(np.int32)
        return csr_array(parts, shape=(self.shape[0], len(features)))

    def to_pandas(self) -> "DataFrame":
        """A row for each feature of each graph: its `id`, the `feature` and its `value`."""
        ids = np.repeat(np.array(self.ids, object), np.diff(self.indptr))
        return data_frame({"id": ids, "feature": self.indices, "value": self.data})

    def __matmul__(self, other: Any) -> Any:
        if self.shape[-1] != ALL_FEATURES or not issparse(other):
            return super().__matmul__(other)
        features = self.features  # SciPy would allocate an entry for each of the 2**53 columns
        return self.compact(features) @ FeatureMatrix(other.T).compact(features).T
