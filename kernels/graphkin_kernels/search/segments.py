"""Segments, the immutable parts of an index, and how changes are gathered into new ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Hashes, offsets_of
from graphkin_kernels.compare.base import Ranking
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.representations import Representation
from graphkin_kernels.runtime.budget import checkpoint
from graphkin_kernels.search.labels import Labels
from graphkin_kernels.search.pairwise import arrays_of
from graphkin_kernels.search.payload_index import PayloadIndex
from graphkin_kernels.search.searcher import Arrays, Searcher, prefixed, searcher_class, under
from graphkin_kernels.search.sparse_layout import MOST_ROWS
from graphkin_kernels.search.string_array import Bytes, Directory, StringArray

SEGMENT_ROWS = MOST_ROWS
SEGMENT_BYTES = 2**28
"""Of the rows as given. With `SEGMENT_ROWS` it bounds the time and memory of one build."""


class Upserts(NamedTuple):
    """Rows to add, each replacing any earlier one with its id."""

    ids: Sequence[str]
    rows: Representation
    filters: PayloadIndex
    payloads: Sequence[Bytes]
    labels: Labels

    @classmethod
    def of(
        cls,
        ids: Sequence[str],
        rows: Representation,
        fields: Sequence[Mapping[str, Any]] = (),
        payloads: Sequence[Bytes] = (),
        *,
        graphs: GraphBatch | None = None,
    ) -> Self:
        """The change that adds `rows`, from `Method.represent`, under these `ids`.

        `fields` holds, for each row, what filters may ask about; `payloads` come back with hits.
        Given the `graphs` that the rows stand for, an index can warn of queries with other labels.
        """
        graphs = rows if isinstance(rows, GraphBatch) else graphs
        labels = Labels.unknown(len(rows)) if graphs is None else Labels.of(graphs)
        uneven = {len(fields), len(payloads)} - {0, len(rows)}
        if uneven or not len(ids) == len(labels.counts) == len(rows):
            raise ValueError("give ids, and any fields, payloads and graphs, one for each row")
        return cls(ids, rows, PayloadIndex.of(fields), payloads or [b""] * len(ids), labels)

    @property
    def nbytes(self) -> int:
        arrays = (*arrays_of(self.rows).values(), *self.filters, *self.labels)
        return sum(array.nbytes for array in arrays) + sum(map(len, self.payloads))


class Deletes(NamedTuple):
    """Removes the rows with these ids."""

    ids: Sequence[str]


class Clear:
    """Deletes every row."""


Change = Upserts | Deletes | Clear


@dataclass(frozen=True, eq=False)
class Segment:
    """Rows stand in the order of their ids, so the lower row wins a tie."""

    ids: StringArray
    directory: Directory
    payloads: StringArray
    filters: PayloadIndex
    labels: Labels
    searcher: Searcher[Any]
    alive: Flags
    fullness: float
    """The share of a segment's capacity that it was built with."""

    @classmethod
    def build(cls, ranking: Ranking, pending: "Pending") -> Self:
        ids, rows, filters, payloads, labels = pending.sorted()
        checkpoint()
        return cls(
            StringArray.of(list(map(str.encode, ids))),
            Directory.of(ids),
            StringArray.of(payloads),
            filters,
            labels,
            searcher_class(ranking).build(ranking.comparator, rows),
            np.ones(len(ids), np.bool_),
            pending.fullness,
        )

    @classmethod
    def from_arrays(cls, ranking: Ranking, arrays: Arrays) -> Self:
        return cls(
            StringArray(**under("ids", arrays)),
            Directory(**under("directory", arrays)),
            StringArray(**under("payloads", arrays)),
            PayloadIndex(**under("facets", arrays)),
            Labels(**under("labels", arrays)),
            searcher_class(ranking)(ranking.comparator, under("searcher", arrays)),
            arrays["alive"],
            arrays["fullness"].item(),
        )

    def to_arrays(self) -> dict[str, Array]:
        arrays = {"alive": self.alive, "fullness": np.array([self.fullness])}
        arrays |= prefixed("facets", self.filters._asdict())
        for part in ("ids", "directory", "payloads", "labels"):
            arrays |= prefixed(part, getattr(self, part)._asdict())
        return arrays | prefixed("searcher", self.searcher.arrays)

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.alive))

    @property
    def load(self) -> float:
        """The share of a segment's capacity that its live rows take."""
        return self.fullness * self.count / len(self.alive)

    @cached_property
    def nbytes(self) -> int:
        own = (*self.ids, *self.directory, *self.payloads, *self.filters, *self.labels, self.alive)
        return sum(array.nbytes for array in own) + self.searcher.nbytes

    @cached_property
    def knows_labels(self) -> bool:
        return bool(self.labels.counts.all())

    def without(self, ids: Sequence[str], hashes: Hashes) -> Self:
        rows = self.directory.find(ids, hashes, self.ids)
        if not self.alive[rows].any():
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
        return Upserts(ids, self.searcher.take(rows), filters, payloads, self.labels.take(rows))


class Pending:
    """Upserts that wait to become a segment."""

    def __init__(self) -> None:
        self._parts: list[Upserts] = []
        self._latest: dict[str, int] = {}
        self._rows = self._bytes = 0

    @property
    def fullness(self) -> float:
        return max(self._rows / SEGMENT_ROWS, self._bytes / SEGMENT_BYTES)

    def __len__(self) -> int:
        return len(self._latest)

    def add(self, upserts: Upserts) -> Upserts | None:
        """Take as many rows as there is room for, and give back any others."""
        given, rest = len(upserts.ids), None
        row_bytes = upserts.nbytes / max(given, 1)
        room = min(SEGMENT_ROWS - self._rows, int((SEGMENT_BYTES - self._bytes) / (row_bytes + 1)))
        if given > (room := max(room, not self._rows)):
            upserts, rest = _slice(upserts, 0, room), _slice(upserts, room, given)
        self._parts.append(upserts)
        self._latest.update(zip(upserts.ids, count(self._rows)))
        self._rows += len(upserts.ids)
        self._bytes += int(row_bytes * len(upserts.ids))
        return rest

    def discard(self, ids: Sequence[str]) -> None:
        for graph_id in ids:
            self._latest.pop(graph_id, None)

    def sorted(self) -> Upserts:
        """The latest row of each id, in the order of the ids. The parts are let go."""
        ids = sorted(self._latest)
        kept = np.fromiter(map(self._latest.__getitem__, ids), np.int64, len(ids))
        new_rows = np.full(self._rows, -1)
        new_rows[kept] = np.arange(len(kept))
        starts = offsets_of([len(part.ids) for part in self._parts])[1:-1]
        filters = PayloadIndex.gather(
            [part.filters for part in self._parts], np.split(new_rows, starts)
        )
        rows = type(self._parts[0].rows).concatenate([p.rows for p in self._parts if p.ids])
        payloads = [payload for part in self._parts for payload in part.payloads]
        labels = Labels.concatenate([part.labels for part in self._parts]).take(kept)
        self._parts.clear()
        checkpoint()
        payloads = [payloads[row] for row in kept.tolist()]
        return Upserts(ids, rows.take(kept), filters, payloads, labels)


def _slice(upserts: Upserts, start: int, stop: int) -> Upserts:
    new_rows = np.full(len(upserts.ids), -1)
    new_rows[start:stop] = np.arange(stop - start)
    filters = PayloadIndex.gather([upserts.filters], [new_rows])
    kept = slice(start, stop)
    rows, labels = upserts.rows.take(kept), upserts.labels.take(kept)
    return Upserts(upserts.ids[kept], rows, filters, upserts.payloads[kept], labels)
