"""What methods turn graphs into. Caches, comparators, indexes and predictors know only these."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from graphkin_kernels.arrays import (
    Array,
    Floats,
    Hashes,
    Ints,
    join_offsets,
    offsets_of,
    sizes_of,
    sum_runs,
    take_runs,
)
from graphkin_kernels.numeric.tally import ID_BITS, tally_keys
from graphkin_kernels.runtime.threads import join_arrays

if TYPE_CHECKING:
    from scipy.sparse import csr_array

EMPTY_FEATURE = 0
"""The id that stands for a map with no features, once it is normalised."""


class Representation(Protocol):
    """One row per graph. A GraphBatch is one too, for methods that compare graphs directly."""

    def __len__(self) -> int: ...

    def take(self, rows: slice | ArrayLike) -> Self:
        """The rows at these positions, in this order."""

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The rows of all `parts`, in order."""


@dataclass(frozen=True, eq=False)
class _Ragged:
    """Rows of varying length: `offsets` cuts each of a subclass's arrays into rows."""

    offsets: Ints

    def _arrays(self) -> list[Array]:
        return [getattr(self, name) for name in self.__dataclass_fields__ if name != "offsets"]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Ints:
        return sizes_of(self.offsets)

    def take(self, rows: slice | ArrayLike) -> Self:
        offsets, items = take_runs(self.offsets, rows)
        return type(self)(offsets, *[array[items] for array in self._arrays()])

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = zip(*[part._arrays() for part in parts], strict=True)
        return cls(join_offsets([part.offsets for part in parts]), *map(join_arrays, columns))


@dataclass(frozen=True, eq=False)
class SparseMaps(_Ragged):
    """Graph `g` has the features `ids[offsets[g]:offsets[g + 1]]`, rising, with non-zero values."""

    ids: Ints
    values: Floats

    @classmethod
    def tally(cls, offsets: Ints, keys: Hashes, weights: Floats | float = 1.0) -> Self:
        """Maps that add up the `weights` of equal keys within each graph.

        Graph `g` has `keys[offsets[g]:offsets[g + 1]]`, which come from `mix` or `combine`.
        """
        return cls(*tally_keys(offsets, keys.reshape(-1), np.asarray(weights, np.float64).ravel()))

    @classmethod
    def add(cls, parts: Sequence[Self]) -> Self:
        """The sum of several maps of the same graphs."""
        joined, graphs = cls.concatenate(parts), len(parts[0])
        by_graph = joined.take(np.arange(len(joined)).reshape(len(parts), graphs).T.ravel())
        keys = by_graph.ids.view(np.uint64) << np.uint64(64 - ID_BITS)
        return cls.tally(by_graph.offsets[:: len(parts)].copy(), keys, by_graph.values)

    def scaled(self, factors: Floats) -> Self:
        """Each graph's map times its own factor."""
        return type(self)(self.offsets, self.ids, self.values * np.repeat(factors, self.sizes))

    def filled(self) -> Self:
        """These maps, with the reserved feature in each empty one."""
        sizes = self.sizes
        empty = self.offsets[:-1][sizes == 0]
        return type(self)(
            offsets_of(np.maximum(sizes, 1)),
            np.insert(self.ids, empty, EMPTY_FEATURE),
            np.insert(self.values, empty, 1.0),
        )

    def normalized(self) -> Self:
        """Maps of Euclidean length 1; an empty one becomes the reserved feature."""
        filled = self.filled()
        if len(filled):  # so that the squares neither overflow nor vanish
            filled = filled.scaled(1 / np.maximum.reduceat(abs(filled.values), filled.offsets[:-1]))
        return filled.scaled(sum_runs(filled.values**2, filled.offsets) ** -0.5)

    def folded(self, dimensions: int) -> "DenseVectors":
        """Signed feature hashing, under which dot products keep their expected value."""
        signs = 1 - 2 * (self.ids >> (ID_BITS - 1))
        rows = np.repeat(np.arange(len(self)) * dimensions, self.sizes)
        cells = rows + self.ids % dimensions
        folded = np.bincount(cells, signs * self.values, len(self) * dimensions)
        return DenseVectors(folded.astype(np.float64, copy=False).reshape(len(self), dimensions))

    def to_scipy(self, features: Ints | None = None) -> "csr_array":
        """A matrix with a column for each of the sorted ids in `features` (default: all here)."""
        from scipy.sparse import csr_array

        features = np.unique(self.ids) if features is None else features
        return csr_array(self.in_columns(features), (len(self), len(features)))

    def in_columns(self, features: Ints) -> tuple[Floats, Ints, Ints]:
        """The values, columns and offsets of `to_scipy`."""
        columns = features.searchsorted(self.ids)
        known = columns < len(features)
        known[known] = features[columns[known]] == self.ids[known]
        return self.values[known], columns[known], offsets_of(known)[self.offsets]

    def to_bytes(self) -> list[bytes]:
        """One string of bytes for each graph, which `from_bytes` reads back."""
        entries = np.column_stack((self.ids, self.values.view(np.int64)))
        return _split(entries.tobytes(), self.offsets * 16)

    @classmethod
    def from_bytes(cls, rows: Sequence[bytes]) -> Self:
        entries = np.frombuffer(b"".join(rows), np.int64).reshape(-1, 2)
        offsets = offsets_of(list(map(len, rows))) // 16
        return cls(offsets, entries[:, 0].copy(), entries[:, 1].copy().view(np.float64))


@dataclass(frozen=True, eq=False)
class DenseVectors:
    """One row of `values` per graph."""

    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype, copy=copy)

    def take(self, rows: slice | ArrayLike) -> Self:
        picked = rows if isinstance(rows, slice) else np.asarray(rows, np.int64)
        return type(self)(np.ascontiguousarray(self.values[picked]))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return parts[0] if len(parts) == 1 else cls(join_arrays([part.values for part in parts]))

    def normalized(self) -> Self:
        """Vectors of Euclidean length 1; a zero vector stays as it is."""
        lengths = np.linalg.norm(self.values, axis=1, keepdims=True)
        return type(self)(self.values / np.where(lengths > 0, lengths, 1))

    def to_bytes(self) -> list[bytes]:
        return [row.tobytes() for row in self.values]

    @classmethod
    def from_bytes(cls, rows: Sequence[bytes]) -> Self:
        return cls(np.frombuffer(bytearray().join(rows)).reshape(len(rows), -1))


@dataclass(frozen=True, eq=False)
class PointSets(_Ragged):
    """Graph `g` is the rows `offsets[g]:offsets[g + 1]` of `values`: at least one point."""

    values: Floats

    def to_bytes(self) -> list[bytes]:
        width = self.values.shape[1]
        rows = _split(self.values.tobytes(), self.offsets * 8 * width)
        return [width.to_bytes(8, "little") + row for row in rows]

    @classmethod
    def from_bytes(cls, rows: Sequence[bytes]) -> Self:
        width = int.from_bytes(rows[0][:8], "little")
        values = np.frombuffer(bytearray().join([row[8:] for row in rows])).reshape(-1, width)
        return cls(offsets_of([len(row) - 8 for row in rows]) // (8 * width), values)


Embeddings = SparseMaps | DenseVectors
Cacheable = SparseMaps | DenseVectors | PointSets


def empty_map_warnings(rows: Representation) -> list[str]:
    """A warning if any of these rows is an empty map, to give when they are normalised."""
    empty = len(rows) - np.count_nonzero(rows.sizes) if isinstance(rows, SparseMaps) else 0
    warning = f"{empty} of the graphs had no features, and so got one reserved feature"
    return [warning] if empty else []


def _split(data: bytes, offsets: Ints) -> list[bytes]:
    return [data[start:stop] for start, stop in pairwise(offsets.tolist())]
