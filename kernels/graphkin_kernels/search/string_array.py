"""A segment's ids and payloads as a few arrays, since a million Python objects take much room."""

from collections.abc import Sequence
from operator import eq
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


class Directory(NamedTuple):
    """The hashes of some ids, rising, and the row of each."""

    hashes: Hashes
    rows: Nodes

    @classmethod
    def of(cls, ids: Sequence[bytes]) -> Self:
        hashes = np.fromiter(map(xxhash.xxh3_64_intdigest, ids), np.uint64, len(ids))
        order = np.argsort(hashes).astype(np.int32)
        return cls(hashes[order], order)

    def find(self, asked: "Lookup", held: StringArray) -> tuple[Ints, Ints]:
        """The places in `asked` of the ids that are among `held`, and their rows there."""
        hashes, places = asked.directory
        starts = self.hashes.searchsorted(hashes)
        equal = np.flatnonzero(self.hashes.take(starts, mode="clip") == hashes)
        if not len(equal):
            return equal, equal
        sizes = self.hashes.searchsorted(hashes[equal], "right") - starts[equal]
        offsets = offsets_of(sizes)
        rows = self.rows[np.repeat(starts[equal] - offsets[:-1], sizes) + np.arange(offsets[-1])]
        places = np.repeat(places[equal], sizes)
        theirs = map(asked.ids.__getitem__, places.tolist())
        same = np.fromiter(map(eq, held.views(rows), theirs), np.bool_, len(rows))
        return places[same].astype(np.int64), rows[same].astype(np.int64)


class Lookup(NamedTuple):
    """Ids to look for in many segments, hashed and sorted once."""

    ids: Sequence[bytes]
    directory: Directory

    @classmethod
    def of(cls, ids: Sequence[str]) -> Self:
        encoded = list(map(str.encode, ids))
        return cls(encoded, Directory.of(encoded))
