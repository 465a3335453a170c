"""The changes that an index takes, and how they are gathered into the rows of new segments."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np

from graphkin_kernels.arrays import Hashes, Ints, offsets_of
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.representations import Representation
from graphkin_kernels.runtime.budget import checkpoint
from graphkin_kernels.search.labels import Labels
from graphkin_kernels.search.pairwise import arrays_of
from graphkin_kernels.search.payload_index import PayloadIndex
from graphkin_kernels.search.sparse.layout import MOST_ROWS
from graphkin_kernels.search.string_array import Bytes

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
    digests: Hashes
    """A hash of each row's graph, by which `Index.unchanged` knows it; 0 if there is none."""
    replaces: bool = True
    """False promises that no earlier row has any of the ids, which spares looking for them."""

    @classmethod
    def of(
        cls,
        ids: Sequence[str],
        rows: Representation,
        fields: Sequence[Mapping[str, Any]] = (),
        payloads: Sequence[Bytes] = (),
        *,
        graphs: GraphBatch | None = None,
        digests: Hashes | None = None,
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
        digests = np.zeros(len(ids), np.uint64) if digests is None else digests
        payloads = payloads or [b""] * len(ids)
        return cls(ids, rows, PayloadIndex.of(fields), payloads, labels, digests)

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


class Pending:
    """Consecutive changes, whose rows wait to become a segment."""

    def __init__(self, *, clears: bool = False) -> None:
        self.clears = clears
        """Whether they remove all earlier rows."""
        self.removed: list[str] = []
        """The ids of the earlier rows that they delete or replace."""
        self.changes_done: int | None = None
        """Unless they end their stream, how many of its changes are complete with them."""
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
        if upserts.replaces:
            self.removed += upserts.ids
        self._latest.update(zip(upserts.ids, count(self._rows)))
        self._rows += len(upserts.ids)
        self._bytes += int(row_bytes * len(upserts.ids))
        return rest

    def discard(self, ids: Sequence[str]) -> None:
        self.removed += ids
        for graph_id in ids:
            self._latest.pop(graph_id, None)

    def sorted(self) -> tuple[Upserts, Ints]:
        """The latest entry of each id, in the order of the ids. The parts are let go.

        The `rows` alone are as they came, and the second result says which of them to take.
        """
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
        digests = np.concatenate([part.digests for part in self._parts])[kept]
        self._parts.clear()
        self._latest.clear()
        checkpoint()
        payloads = [payloads[row] for row in kept.tolist()]
        return Upserts(ids, rows, filters, payloads, labels, digests), kept


def gathered(changes: Iterable[Change]) -> Iterator[Pending]:
    """A stream of changes, cut wherever a segment is full."""
    pending = Pending()
    for number, change in enumerate(changes):
        if isinstance(change, Clear):
            pending = Pending(clears=True)
        elif isinstance(change, Deletes):
            pending.discard(change.ids)
        else:
            rest = pending.add(change)
            while rest is not None:
                pending.changes_done = number
                yield pending
                pending = Pending()
                rest = pending.add(rest)
    yield pending


def _slice(upserts: Upserts, start: int, stop: int) -> Upserts:
    new_rows = np.full(len(upserts.ids), -1)
    new_rows[start:stop] = np.arange(stop - start)
    filters = PayloadIndex.gather([upserts.filters], [new_rows])
    kept = slice(start, stop)
    rows, labels = upserts.rows.take(kept), upserts.labels.take(kept)
    payloads, digests = upserts.payloads[kept], upserts.digests[kept]
    return Upserts(upserts.ids[kept], rows, filters, payloads, labels, digests, upserts.replaces)
