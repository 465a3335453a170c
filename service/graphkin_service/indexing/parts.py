"""On a Dask worker: the parts of an index, each built from a slice of its collection's log.

The log has one entry for a graph, so a graph that is changed or deleted leaves its slice for good.
A part therefore only ever loses rows, and dropping them gives what building it again would. That
is why a part may be brought up to date in place, though Dask takes a task's result for constant.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from threading import Lock
from typing import NamedTuple, TypeVar

from graphkin_kernels import GraphkinError, Method
from graphkin_kernels.search import Deletes, Index, Work
from graphkin_service.errors import CannotStart, ClusterUnavailable, Outdated
from graphkin_service.indexing.indexed import Indexed, only_added
from graphkin_service.indexing.updater import IndexUpdater
from graphkin_service.settings import Settings
from graphkin_service.storage import open_store
from graphkin_service.storage.base import Store
from graphkin_service.storage.records import Collection

Result = TypeVar("Result")

UNREADABLE = (
    "cluster",
    "a worker cannot read the service's store",
    "give the service a --store-url by which the workers reach that Redis too",
)
_updating = Lock()


class Source(NamedTuple):
    """Where a worker reads the graphs, and what it makes of them."""

    settings: Settings
    name: str
    uid: str
    method: Method

    @contextmanager
    def opened(self) -> Iterator[Store]:
        try:
            store = open_store(self.settings, create=False)
        except CannotStart:
            raise ClusterUnavailable(*UNREADABLE) from None
        with closing(store):
            yield store

    def state(self, store: Store) -> Collection:
        collection = store.collection(self.name)
        if collection is None or collection.uid != self.uid:
            raise Outdated("cluster", "a worker does not find the collection", UNREADABLE[2])
        return collection

    def is_readable(self) -> bool:
        try:
            with self.opened() as store:
                self.state(store)
        except GraphkinError:
            return False
        return True


class Part:
    """The graphs whose last change is numbered past `after`, up to `through`."""

    def __init__(self, source: Source, after: int, through: int) -> None:
        self.source, self._numbers = source, (after, through)
        with source.opened() as store:
            self.indexed = self._built(store)
            """Its `collection` is a state up to which the graphs that changed are out."""

    @property
    def nbytes(self) -> int:
        return self.indexed.index.nbytes

    def update(self, store: Store, changes: "_Changes | None") -> None:
        # Built after the store had lost writes, it may not have reached the end of its slice.
        if changes is None or self.indexed.collection.revision < self._numbers[1]:
            self.indexed = self._built(store)
        else:
            index = self.indexed.index.updated([Deletes(changes.keys)]).compacted()
            self.indexed = replace(self.indexed, collection=changes.state, index=index)

    def _built(self, store: Store) -> Indexed:
        updater = IndexUpdater(store, self.source.name, self.source.method)
        while True:
            state = self.source.state(store)
            if built := updater.of_slice(state, *self._numbers):
                return replace(built, collection=state)


class _Changes(NamedTuple):
    keys: list[str]
    state: Collection


def _changes_since(store: Store, source: Source, known: Collection) -> _Changes | None:
    """The keys of the graphs that may have left their slices; None if the log cannot say."""
    state, keys = source.state(store), list[str]()
    if only_added(known, state) and store.continues(known):
        return _Changes(keys, state)
    for state, entries, restarted in store.follow(source.name, known):  # noqa: B007 - the last
        if restarted:
            return None
        keys += [key for _, key, _ in entries]
    return _Changes(keys, state)


def _update(parts: Sequence[Part], revision: int) -> None:
    """Bring up to date those that are behind `revision`, or show writes that the store has lost."""
    source = parts[0].source
    with _updating, source.opened() as store:
        changes: dict[object, _Changes | None] = {}
        for part in parts:
            known = part.indexed.collection
            if known.revision < revision or not store.continues(known):
                if known.version not in changes:
                    changes[known.version] = _changes_since(store, source, known)
                part.update(store, changes[known.version])


def settle(revision: int, *parts: Part) -> tuple[int, set[str]]:
    """Update the parts as far as needed, and give their bytes and the method's warnings."""
    _update(parts, revision)
    warnings = {warning for part in parts for warning in part.indexed.warnings}
    return sum(part.nbytes for part in parts), warnings


class View(NamedTuple):
    """What one state of the collection has of the parts, which cover the log up to `revision`."""

    revision: int
    changed: Sequence[str]
    """The keys in the log after that."""

    def of(self, *parts: Part) -> Index:
        if any(part.indexed.collection.revision < self.revision for part in parts):
            _update(parts, self.revision)  # a copy that Dask made, or read back from its disk
        return joined(*(part.indexed.index for part in parts)).updated([Deletes(self.changed)])

    def run(self, work: Work[Result], *parts: Part) -> tuple[int, Result]:
        return counted(work, self.of(*parts))


def counted(work: Work[Result], *indexes: Index) -> tuple[int, Result]:
    """`work` on the indexes joined, with their number of rows, which shows if any is missing."""
    index = joined(*indexes)
    return len(index), work(index)


def joined(*indexes: Index) -> Index:
    segments = tuple(segment for index in indexes for segment in index.segments)
    return Index(indexes[0].comparator, segments)
