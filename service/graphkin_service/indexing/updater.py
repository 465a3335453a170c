"""Bringing an index up to date by following its collection's change log."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import msgspec
import numpy as np

from graphkin_kernels import DenseVectors, GraphkinError, Method, TooExpensive
from graphkin_kernels.graphs import CompactGraph, read_headers
from graphkin_kernels.representations import Representation
from graphkin_kernels.runtime import (
    STEPS_PER_SECOND,
    Account,
    checkpoint,
    current_budget,
    require,
    stream_threads,
)
from graphkin_kernels.search import NO_FEATURES, Change, Clear, Deletes, Index, Keep, Upserts
from graphkin_service.indexing.indexed import Indexed, only_added, rewound
from graphkin_service.indexing.pieces import CHEAPER, Piece, blamed, pieces_of
from graphkin_service.jobs.process import Progress
from graphkin_service.storage.base import Store
from graphkin_service.storage.records import Change as LogEntry
from graphkin_service.storage.records import Collection, LogPage

ESTIMATED = "the method estimates its scores, so `exact` is false even if the request sets it"
_encode = msgspec.json.Encoder().encode


class BuildTooLong(TooExpensive):
    """The work would fit a larger limit on seconds, such as a job's."""


class Payload(msgspec.Struct, array_like=True):
    """What an index keeps of a graph for answers, which thus show one revision throughout."""

    id: Any
    target: Any
    metadata: dict[str, Any] | None


read_payload = msgspec.json.Decoder(Payload).decode


def fields_of(graph: CompactGraph) -> dict[str, Any]:
    """What filters may ask about."""
    return _fields(graph.target, graph.metadata)


def _fields(target: Any, metadata: dict[str, Any] | None) -> dict[str, Any]:
    return (metadata or {}) if target is None else (metadata or {}) | {"target": target}


class IndexUpdater(NamedTuple):
    """Reads the collection `name` into indexes under `method`."""

    store: Store
    name: str
    method: Method
    keep: Keep = lambda segment: segment
    progress: Progress = lambda done: None
    spare: Index | None = None
    """Another index of the collection, whose rows need not be computed again."""
    on_page: Callable[[LogPage], None] = lambda page: None
    """Is shown each page that `caught_up` is about to apply."""

    def caught_up(
        self, known: Indexed | None, reached: Callable[[Indexed], None] = lambda part: None
    ) -> Indexed:
        """`known` with the changes made since, or without it a new index of the collection.

        Now and then `reached` is given a partial index, from which another call could go on.
        """
        index = known.index if known else Index(self.method.comparator)
        since, generation = (known.collection, known.generation) if known else (None, "")
        reading = _Reading(self, known, set(known.warnings if known else ()))
        pages_done: list[tuple[int, LogPage]] = []  # with the number of changes up to there
        latest = since

        def changes() -> Iterator[Change]:
            nonlocal latest, generation
            count, added_through = 0, 0
            for page in self.store.follow(self.name, since):
                self.on_page(page)
                if page.restart:
                    # The log has one entry for a key, so none up to here replaces another.
                    added_through, generation = page.collection.revision, ""
                    pages_done.clear()
                elif since and latest is since and only_added(since, page.collection):
                    added_through = page.collection.revision
                latest = page.collection
                for change in reading.changes(page, added_through):
                    count += 1
                    yield change
                pages_done.append((count, page._replace(changes=page.changes[-1:])))

        def report(part: Index, count: int) -> None:
            pages = [page for done, page in pages_done if done <= count and page.changes]
            if pages and latest:
                state = rewound(latest, pages[-1].changes[-1][0], pages[-1].collection.horizon)
                reached(Indexed(state, part, tuple(sorted(reading.warnings))))

        with self._account():
            index = index.updated(changes(), self.keep, report)
        assert latest
        return Indexed(latest, index, tuple(sorted(reading.warnings)), None, generation)

    def of_slice(self, state: Collection, after: int, through: int) -> Indexed | None:
        """An index of the graphs whose last change is numbered past `after`, up to `through`.

        Slices that cover the log hold each graph once, and can be built and searched apart. A graph
        that has changed since `state` has left its slice. None if `state` is no longer in the log.
        """
        reading, restarted = _Reading(self, None, set(), surveyed=True), False

        def changes() -> Iterator[Change]:
            nonlocal restarted
            start = rewound(state, after, state.horizon)
            for collection, entries, restarted in self.store.follow(self.name, start):
                if restarted:
                    return
                inside = [entry for entry in entries if entry[0] <= through]
                yield from reading.changes(LogPage(collection, inside, False), through)
                if len(inside) < len(entries):
                    return

        with self._account():
            index = Index(self.method.comparator).updated(changes(), self.keep)
        place = rewound(state, through, state.horizon)
        return None if restarted else Indexed(place, index, tuple(sorted(reading.warnings)))

    def of_page(self, page: LogPage) -> tuple[Index, float]:
        """An index of the page's graphs alone, and the steps that they were estimated at."""
        reading = _Reading(self, None, set(), surveyed=True)
        with self._account():
            index = Index(self.method.comparator).updated(reading.changes(page, 0))
        return index, reading.steps

    def refilled(self, known: Indexed) -> Indexed:
        """`known` with the graphs that it has lost, as to a damaged file, and then caught up."""
        reading = _Reading(self, None, set(known.warnings), surveyed=True)

        def changes() -> Iterator[Change]:
            for collection, entries, _ in self.store.follow(self.name):
                checkpoint()
                lacking = compress(entries, ~known.index.holds([entry[1] for entry in entries]))
                early = [entry for entry in lacking if entry[0] <= known.collection.revision]
                yield from reading.changes(LogPage(collection, early, False), 0)

        with self._account():
            index = known.index.updated(changes(), self.keep)
        return self.caught_up(replace(known, index=index, warnings=tuple(reading.warnings)))

    def cleaned(self, known: Indexed, since: Collection) -> Indexed | None:
        """`known` less the graphs deleted or replaced after `since`; None if the log can't say.

        Nothing is computed: a graph stays, with its new metadata, only if it is otherwise the same.
        """
        reading = _Reading(self, known, set(), computes=False)
        latest, restarted = since, False

        def changes() -> Iterator[Change]:
            nonlocal latest, restarted
            for latest, entries, restarted in self.store.follow(self.name, since):
                checkpoint()
                if restarted:
                    return
                held = list(compress(entries, known.index.holds([entry[1] for entry in entries])))
                yield Deletes([key for _, key, _ in held])
                yield from reading.changes(LogPage(latest, held, False), 0)

        index = known.index.updated(changes(), self.keep)
        if restarted:
            return None
        if len(index) == latest.count:  # so it lacks none
            return replace(known, index=index, collection=latest, cleaned=None)
        place = rewound(latest, known.collection.revision, known.collection.horizon)
        return replace(known, index=index, collection=place, cleaned=latest)

    def survey(self, known: Indexed | None) -> None:
        """Put the estimates of all graphs that `known` lacks to the budget, representing none."""
        reading = _Reading(self._replace(progress=lambda done: None), known, set(), surveyed=True)
        for page in self.store.follow(self.name, known.collection if known else None):
            if page.restart:
                reading.start_again()
            for _ in reading.admitted(page, 0):
                pass

    def _account(self) -> Account:
        return Account(work=f"indexing the collection under {self.method.name}", cure=CHEAPER)


@dataclass
class _Reading:
    """Turns the pages of one pass over the log into changes, within the budget."""

    updater: IndexUpdater
    known: Indexed | None
    """It has the rows of the graphs whose target or metadata alone has changed since."""
    warnings: set[str]
    computes: bool = True
    surveyed: bool = False
    done: int = 0
    steps: float = 0.0

    def start_again(self) -> None:
        self.warnings.clear()
        self.done, self.steps = 0, 0.0

    def changes(self, page: LogPage, added_through: int) -> Iterator[Change]:
        """Entries up to the number `added_through` replace no row."""
        if page.restart:
            yield Clear()
            self.start_again()
        if not page.changes:
            return
        replaces = page.changes[-1][0] > added_through
        if replaces:
            yield Deletes([key for _, key, graph in page.changes if graph is None])
        if self.updater.method == NO_FEATURES:
            yield _metadata(page.changes)._replace(replaces=replaces)
            self._advance(page, len(page.changes), 0)
            return
        for upserts, warnings in stream_threads(self._upserts, self.admitted(page, added_through)):
            self.warnings.update(warnings)
            yield upserts._replace(replaces=replaces)

    def admitted(
        self, page: LogPage, added_through: int
    ) -> Iterator[tuple[Piece, Representation | None]]:
        """The page's graphs, with their rows if those are known, or else with leave to compute."""
        method, spare = self.updater.method, self.updater.spare
        if method == NO_FEATURES or not page.changes:
            return
        sources = [self.known.index] if self.known and page.changes[-1][0] > added_through else []
        sources += [spare] if spare else []
        keys, graphs = _keys_and_graphs(page.changes)
        left = len(keys)
        for piece in pieces_of(method, keys, graphs):
            left -= len(piece.keys)
            is_new = np.ones(len(piece.keys), np.bool_)
            for source in sources:
                for places, rows in source.unchanged(piece.keys, piece.digests):
                    if len(fresh := np.flatnonzero(is_new[places])):
                        yield piece.take(places[fresh], method), rows.take(fresh)
                        is_new[places] = False
            new = piece.take(np.flatnonzero(is_new), method) if is_new.any() else None
            self.steps += new.cost.total_steps if new and self.computes else 0
            self._advance(page, len(piece.keys), left)
            if new and self.computes:
                yield new, None

    def _advance(self, page: LogPage, graphs: int, left: int) -> None:
        """Count some of the page's `graphs` as done, after which it has so many `left`."""
        self.done += graphs
        work = f"indexing {self.done} of the collection's graphs under {self.updater.method.name}"
        try:
            require(self.steps, 0, work=work, cure=CHEAPER)
        except TooExpensive as error:
            raise BuildTooLong(*error.args) from None
        collection = page.collection
        later = collection.revision - page.changes[-1][0] + left
        total = max(self.done, min(self.done + later, collection.count))
        # The graphs so far prove nothing of the rest: they only say whether to look ahead.
        likely_seconds = self.steps * total / self.done / STEPS_PER_SECOND
        if not self.surveyed and likely_seconds > current_budget().seconds:
            self.updater.survey(self.known)
            self.surveyed = True
        self.updater.progress(self.done / total)

    def _upserts(self, task: tuple[Piece, Representation | None]) -> tuple[Upserts, list[str]]:
        method, (piece, rows) = self.updater.method, task
        rows = _represent(method, piece) if rows is None else rows
        batch = piece.batch
        upserts = Upserts.of(
            piece.keys,
            rows,
            [_fields(target, metadata) for _, target, metadata in piece.headers],
            list(map(_encode, piece.headers)),
            graphs=method.with_matched_labels(batch),
            digests=piece.digests,
        )
        return upserts, method.warnings(batch) + [ESTIMATED] * (not method.is_exact(batch))


def _represent(method: Method, piece: Piece) -> Representation:
    try:
        return method.represent(piece.batch, piece.cost)
    except GraphkinError as error:
        if len(piece.keys) == 1 and error.cure != CHEAPER:  # which the whole build's account gives
            raise blamed(piece.keys[0], error) from None
        if isinstance(error, TooExpensive):  # counted steps, which trying again would double
            raise BuildTooLong(error.field, error.problem, CHEAPER) from None
        for place in range(len(piece.keys) if len(piece.keys) > 1 else 0):  # which is to blame?
            _represent(method, piece.take(np.array([place]), method))
        raise


def _metadata(entries: Sequence[LogEntry]) -> Upserts:
    """For the index that serves filters alone, the graphs themselves are not decoded."""
    keys, graphs = _keys_and_graphs(entries)
    fields = [_fields(header.target, header.metadata) for header in read_headers(graphs)]
    return Upserts.of(keys, DenseVectors(np.zeros((len(keys), 0))), fields)


def _keys_and_graphs(entries: Sequence[LogEntry]) -> tuple[list[str], list[bytes]]:
    keys = [key for _, key, graph in entries if graph is not None]
    return keys, [graph for _, _, graph in entries if graph is not None]
