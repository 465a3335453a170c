"""Bringing an index up to date by following its collection's change log."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

import msgspec
import numpy as np

from graphkin_kernels import Cost, GraphBatch, GraphkinError, Method, NotFitted, TooExpensive
from graphkin_kernels.errors import brief
from graphkin_kernels.graphs import CompactGraph, GraphReader
from graphkin_kernels.runtime import (
    STEPS_PER_SECOND,
    Account,
    Budget,
    checkpoint,
    current_budget,
    limits,
    require,
)
from graphkin_kernels.search import Change, Clear, Deletes, Index, Upserts
from graphkin_service.errors import TooLarge
from graphkin_service.jobs.process import Progress
from graphkin_service.storage.base import Store
from graphkin_service.storage.records import Change as LogEntry
from graphkin_service.storage.records import Collection

# Decoded graphs take ten times the room of their JSON, and are quickest while in the cache.
_BYTES_PER_DECODE = 2**20
# A few bytes of JSON can stand for many nodes, and a few nodes for many features.
_NODES_PER_PIECE, _BYTES_PER_PIECE = 2**20, 2**28
_encode = msgspec.json.Encoder().encode

ESTIMATED = "the method estimates its scores, so `exact` is false even if the request sets it"
_CHEAPER = "use a cheaper method or setting"


class BuildTooLong(TooExpensive):
    """The work would fit a larger limit on seconds, such as a job's."""


@dataclass(frozen=True)
class Indexed:
    """An index, and the revision of the collection that it shows."""

    collection: Collection
    index: Index
    warnings: tuple[str, ...] = ()
    """The method's warnings about the graphs indexed so far, deleted ones included."""

    def compacted(self, most: float = 1.0) -> "Indexed":
        return replace(self, index=self.index.compacted(most))


class Payload(msgspec.Struct, array_like=True):
    """What an index keeps of a graph for answers, which thus show one revision throughout."""

    id: Any
    target: Any
    metadata: dict[str, Any] | None


read_payload = msgspec.json.Decoder(Payload).decode


class _Piece(NamedTuple):
    """Consecutive graphs of the log, few enough to be represented at once."""

    entries: Sequence[LogEntry]
    graphs: list[CompactGraph]
    batch: GraphBatch
    cost: Cost


class IndexUpdater(NamedTuple):
    store: Store
    name: str
    method: Method
    most_bytes: int
    progress: Progress = lambda done: None

    def caught_up(self, known: Indexed | None) -> Indexed:
        """`known` with the changes made since, or without it a new index of the collection."""
        reached: list[Collection] = []
        index = known.index if known else Index(self.method.comparator)
        since, warnings = (known.collection, set(known.warnings)) if known else (None, set())
        with Account(work=f"indexing the collection under {self.method.name}", cure=_CHEAPER):
            index = index.updated(self._changes(since, reached, warnings), self._check_size)
        self._check_size(index.live_bytes)
        return Indexed(reached[0], index, tuple(sorted(warnings)))

    def _changes(
        self, since: Collection | None, reached: list[Collection], warnings: set[str]
    ) -> Iterator[Change]:
        """The log as an index takes it. `reached` is left holding the last revision read."""
        done, steps, surveyed = 0, 0.0, False
        for collection, changes, restart in self.store.follow(self.name, since):
            reached[:] = [collection]
            if restart:
                yield Clear()
                warnings.clear()
                done, steps = 0, 0.0
            yield Deletes([key for _, key, graph in changes if graph is None])
            for piece in self._pieces(changes):
                done, steps = done + len(piece.entries), steps + piece.cost.total_steps
                self._require(steps, done)
                later = collection.revision - piece.entries[-1][0]
                total = max(done, min(done + later, collection.count))
                # The graphs so far prove nothing of the rest: they only say whether to look ahead.
                likely_seconds = steps * total / done / STEPS_PER_SECOND
                if not surveyed and likely_seconds > current_budget().seconds:
                    self.survey(since)
                    surveyed = True
                self.progress(done / total)
                yield self._upserts(piece, warnings)

    def survey(self, since: Collection | None) -> None:
        """Put the estimates of all graphs changed `since` to the budget, representing none."""
        done, steps = 0, 0.0
        for _, changes, restart in self.store.follow(self.name, since):
            if restart:
                done, steps = 0, 0.0
            for piece in self._pieces(changes):
                done, steps = done + len(piece.entries), steps + piece.cost.total_steps
                self._require(steps, done)

    def _pieces(self, changes: Sequence[LogEntry]) -> Iterator[_Piece]:
        entries = [entry for entry in changes if entry[2] is not None]
        parts = np.cumsum([len(graph or b"") for _, _, graph in entries]) // _BYTES_PER_DECODE
        for _, run in groupby(zip(parts.tolist(), entries, strict=True), lambda pair: pair[0]):
            yield from self._halved([entry for _, entry in run])

    def _halved(self, entries: Sequence[LogEntry]) -> Iterator[_Piece]:
        """Split until the pieces are small, so that no graph is refused for the size of others."""
        checkpoint()
        if piece := self._piece(entries):
            yield piece
        else:
            yield from self._halved(entries[: len(entries) // 2])
            yield from self._halved(entries[len(entries) // 2 :])

    def _piece(self, entries: Sequence[LogEntry]) -> _Piece | None:
        """None if several graphs are too large together, or one of them is at fault."""
        reader, alone = GraphReader(), len(entries) == 1
        documents = b",".join(graph or b"" for _, _, graph in entries)
        try:
            # The limit on a request's nodes is not one on collections.
            with limits(nodes=Budget().nodes if alone else _NODES_PER_PIECE):
                reader.extend(msgspec.Raw(b"[%b]" % documents), "graphs")
                batch = reader.batch()
            cost = self.method.cost(batch)
        except GraphkinError as error:
            if alone:
                raise _blamed(entries[0][1], error) from None
            return None
        small = cost.total_bytes <= min(_BYTES_PER_PIECE, current_budget().memory)
        return _Piece(entries, reader.graphs, batch, cost) if alone or small else None

    def _upserts(self, piece: _Piece, warnings: set[str]) -> Upserts:
        method, (entries, graphs, batch, cost) = self.method, piece
        keys = [key for _, key, _ in entries]
        try:
            rows = method.represent(batch, cost)
        except GraphkinError as error:
            if len(keys) == 1 and error.cure != _CHEAPER:  # which the whole build's account gives
                raise _blamed(keys[0], error) from None
            if isinstance(error, TooExpensive):  # counted steps, which trying again would double
                raise BuildTooLong(error.field, error.problem, _CHEAPER) from None
            for entry in entries:  # find the graph that is to blame, if a single one is
                self._upserts(next(self._halved([entry])), set())
            raise
        warnings.update(method.warnings(batch), () if method.is_exact(batch) else [ESTIMATED])
        payloads = [_encode((graph.id, graph.target, graph.metadata)) for graph in graphs]
        fields = list(map(fields_of, graphs))
        return Upserts.of(keys, rows, fields, payloads, graphs=method.with_matched_labels(batch))

    def _require(self, steps: float, graphs: int) -> None:
        work = f"indexing {graphs} of the collection's graphs under {self.method.name}"
        try:
            require(steps, 0, work=work, cure=_CHEAPER)
        except TooExpensive as error:
            raise BuildTooLong(*error.args) from None

    def _check_size(self, size: float) -> None:
        if size > self.most_bytes:
            problem = f"its index would pass the limit of {self.most_bytes} bytes for all indexes"
            cure = "raise GRAPHKIN_INDEX_BYTES, or use a method with smaller representations"
            raise TooLarge("collection", problem, cure)


def _blamed(key: str, error: GraphkinError) -> GraphkinError:
    cure = error.cure
    if isinstance(error, NotFitted):
        cure = "fit a model on the collection and search with that"
    elif isinstance(error, TooExpensive):
        cure = f"delete that graph, or {_CHEAPER}"
    problem = f"its graph {brief(key)} cannot be indexed: {error.problem}"
    return type(error)("collection", problem, cure)


def fields_of(graph: CompactGraph) -> dict[str, Any]:
    """What filters may ask about."""
    metadata = graph.metadata or {}
    return metadata if graph.target is None else metadata | {"target": graph.target}
