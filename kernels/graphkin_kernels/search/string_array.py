"""A segment's ids and payloads as a few arrays, since a million Python objects take much room."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import xxhash

from graphkin_kernels.arrays import Array, Hashes, Ints, Nodes, offsets_of

Bytes = bytes | memoryview


class StringArray(NamedTuple):
    joined: Array
    offsets: Ints

    @classmethod
    def of(cls, texts: Sequence[Bytes]) -> Self:
        return cls(np.frombuffer(b"".join(texts), np.uint8), offsets_of(list(map(len, texts))))

    def view(self, row: int) -> memoryview:
        return self.joined.data[self.offsets[row] : self.offsets[row + 1]]

    def views(self, rows: Array) -> list[memoryview]:
        joined, starts, stops = self.joined.data, self.offsets[rows], self.offsets[1:][rows]
        return [joined[a:b] for a, b in zip(starts.tolist(), stops.tolist(), strict=True)]

    def strings(self, rows: Array) -> list[str]:
        return [str(view, "utf-8") for view in self.views(rows)]


def hash_ids(ids: Sequence[str]) -> Hashes:
    hashes = map(xxhash.xxh3_64_intdigest, map(str.encode, ids))
    return np.fromiter(hashes, np.uint64, len(ids))


class Directory(NamedTuple):
    """The hashes of a segment's ids, rising, and the row of each."""

    hashes: Hashes
    rows: Nodes

    @classmethod
    def of(cls, ids: Sequence[str]) -> Self:
        hashes = hash_ids(ids)
        order = np.argsort(hashes).astype(np.int32)
        return cls(hashes[order], order)

    def find(self, ids: Sequence[str], hashes: Hashes, held: StringArray) -> list[int]:
        """The rows of `held` that are among `ids`. `hashes` is `hash_ids(ids)`."""
        starts = np.searchsorted(self.hashes, hashes)
        found = []
        for asked in np.flatnonzero(self.hashes.take(starts, mode="clip") == hashes).tolist():
            rows = self.rows[starts[asked] : self.hashes.searchsorted(hashes[asked], "right")]
            found += [row for row in rows.tolist() if held.view(row) == ids[asked].encode()]
        return found
