"""Count maps as matrices whose dot products are sums of minima."""

from typing import TYPE_CHECKING

import numpy as np

from graphkin_kernels.arrays import Ints, offsets_of
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import require

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_STEPS_PER_CELL, _BYTES_PER_CELL = 50, 64


class UnaryCodes:
    """A column for each feature and each value that it has in the training maps.

    A map fills a feature's columns up to its own value, each with the root of the column's height.
    Its dot product with a training map is then exactly Σ min(a, b).
    """

    def __init__(self, training: SparseMaps) -> None:
        self._features, self._values = np.unique(training.ids), np.unique(training.values)
        self._keys = np.unique(self._keys_of(training))
        features, ranks = np.divmod(self._keys, len(self._values) + 1)
        self._starts = features.searchsorted(np.arange(len(self._features) + 1))
        tops = self._values[ranks]
        self._bottoms = np.roll(tops, 1)
        self._bottoms[self._starts[:-1]] = 0
        self._heights = tops - self._bottoms

    def matrix(self, maps: SparseMaps) -> "csr_array":
        from scipy.sparse import csr_array

        features = self._features.searchsorted(maps.ids)
        known = np.append(self._features, -1)[features] == maps.ids
        starts, ends = self._starts[features], self._starts.take(features + 1, mode="clip")
        reached = self._keys.searchsorted(self._keys_of(maps)) + 1
        counts = (np.minimum(reached, ends) - starts) * known
        offsets = offsets_of(counts)
        cure = 'pass metric="dot", or use GraphKernel'
        cells = int(offsets[-1])
        require(_STEPS_PER_CELL * cells, _BYTES_PER_CELL * cells, work="this matrix", cure=cure)
        columns = np.arange(cells) + np.repeat(starts - offsets[:-1], counts)
        heights = self._heights[columns]
        filled = np.minimum(np.repeat(maps.values, counts) - self._bottoms[columns], heights)
        shape = len(maps), len(self._keys)
        return csr_array((filled / np.sqrt(heights), columns, offsets[maps.offsets]), shape)

    def _keys_of(self, maps: SparseMaps) -> Ints:
        """Numbers that rise with the feature, and then with the value."""
        features = self._features.searchsorted(maps.ids)
        return features * (len(self._values) + 1) + self._values.searchsorted(maps.values)
