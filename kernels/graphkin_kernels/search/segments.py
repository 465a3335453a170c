"""Segments, the immutable parts of an index. Each holds all that is needed to search its rows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Hashes, Ints
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.runtime.budget import checkpoint
from graphkin_kernels.runtime.lazy import lazy
from graphkin_kernels.search.changes import Pending, Upserts
from graphkin_kernels.search.labels import Labels
from graphkin_kernels.search.payload_index import PayloadIndex
from graphkin_kernels.search.searcher import Arrays, Searcher, prefixed, searcher_class, under
from graphkin_kernels.search.string_array import Directory, Lookup, StringArray

_SMALLEST_MAPPED = 2**20  # a mapping holds a file open, which so little memory is not worth


class SegmentFile(NamedTuple):
    name: str
    size: int
    modified_ns: int
    checksum: bytes

    @property
    def is_mapped(self) -> bool:
        return self.size >= _SMALLEST_MAPPED


@dataclass(frozen=True, eq=False)
class Segment:
    """Rows stand in the order of their ids, so the lower row wins a tie."""

    searcher: Searcher[Any]
    ids: StringArray
    directory: Directory
    payloads: StringArray
    filters: PayloadIndex
    labels: Labels
    digests: Hashes
    alive: Flags
    """Deleting a row makes a new segment that shares all but this."""
    fullness: float
    """The share of a segment's capacity that it was built with."""
    file: SegmentFile | None = None

    @classmethod
    def build(cls, comparator: Comparator[Any], pending: Pending) -> Self:
        upserts, order = pending.sorted()
        checkpoint()
        ids = list(map(str.encode, upserts.ids))
        return cls(
            searcher_class(comparator).build_in_order(comparator, upserts.rows, order),
            StringArray.of(ids),
            Directory.of(ids),
            StringArray.of(upserts.payloads),
            upserts.filters,
            upserts.labels,
            upserts.digests,
            np.ones(len(ids), np.bool_),
            pending.fullness,
        )

    @classmethod
    def from_arrays(
        cls, comparator: Comparator[Any], arrays: Arrays, file: SegmentFile | None = None
    ) -> Self:
        return cls(
            searcher_class(comparator)(comparator, under("searcher", arrays)),
            StringArray(**under("ids", arrays)),
            Directory(**under("directory", arrays)),
            StringArray(**under("payloads", arrays)),
            PayloadIndex(**under("filters", arrays)),
            Labels(**under("labels", arrays)),
            arrays["digests"],
            arrays["alive"] if "alive" in arrays else np.ones(len(arrays["digests"]), np.bool_),
            arrays["fullness"].item(),
            file,
        )

    def to_arrays(self) -> dict[str, Array]:
        """What queries scan comes first."""
        arrays = prefixed("searcher", self.searcher.arrays)
        for part in ("ids", "payloads", "labels", "filters", "directory"):
            arrays |= prefixed(part, getattr(self, part)._asdict())
        fullness = np.array([self.fullness])
        return arrays | {"digests": self.digests, "fullness": fullness, "alive": self.alive}

    @lazy
    def count(self) -> int:
        return int(np.count_nonzero(self.alive))

    @property
    def has_deleted(self) -> bool:
        return self.count < len(self.alive)

    @property
    def load(self) -> float:
        """The share of a segment's capacity that its live rows take."""
        return self.fullness * self.count / len(self.alive)

    @lazy
    def nbytes(self) -> int:
        """In memory or mapped."""
        own = (*self.ids, *self.directory, *self.payloads, *self.filters, *self.labels)
        return sum(a.nbytes for a in (*own, self.digests, self.alive)) + self.searcher.nbytes

    @property
    def mapped_bytes(self) -> int:
        return self.file.size if self.file and self.file.is_mapped else 0

    @lazy
    def knows_labels(self) -> bool:
        return bool(self.labels.counts.all())

    def find(self, ids: Lookup) -> tuple[Ints, Ints]:
        """The places in `ids` of those that it holds alive, and their rows."""
        places, rows = self.directory.find(ids, self.ids)
        return places[self.alive[rows]], rows[self.alive[rows]]

    def without(self, ids: Lookup) -> Self:
        rows = self.find(ids)[1]
        if not len(rows):
            return self
        alive = self.alive.copy()
        alive[rows] = False
        return replace(self, alive=alive)

    def contents(self) -> Upserts:
        rows = np.flatnonzero(self.alive)
        filters = PayloadIndex.gather(
            [self.filters], [np.where(self.alive, np.cumsum(self.alive) - 1, -1)]
        )
        ids, payloads = self.ids.strings(rows), self.payloads.views(rows)
        labels, digests = self.labels.take(rows), self.digests[rows]
        return Upserts(ids, self.searcher.take(rows), filters, payloads, labels, digests, False)
