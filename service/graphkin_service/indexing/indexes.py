"""The indexes of a process: derived data, one per collection and method.

A search takes the latest index and needs no lock unless the collection has changed. Long builds and
the upkeep of the saved indexes are left to threads of their own.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial

from graphkin_kernels import GraphkinError, Method, limits
from graphkin_kernels.errors import Cancelled
from graphkin_kernels.runtime import Remote, checkpoint
from graphkin_service.indexing.backend import IndexBackend, LocalBackend
from graphkin_service.indexing.cleaner import Cleaner
from graphkin_service.indexing.cluster_backend import ClusterBackend
from graphkin_service.indexing.entries import POLL_SECONDS, IndexEntry, IndexStatus
from graphkin_service.indexing.remote import AnyIndexed
from graphkin_service.indexing.saved import SavedIndexes
from graphkin_service.indexing.updater import IndexUpdater
from graphkin_service.jobs.process import Progress
from graphkin_service.jobs.workers import Workers
from graphkin_service.runtime.memory import release_freed_memory
from graphkin_service.settings import Settings
from graphkin_service.storage.base import Store, no_collection
from graphkin_service.storage.records import Collection

_log = logging.getLogger(__name__)

_CHANGES_IN_A_SEARCH = 500
_BUILDERS = 2
_UPKEEP_SECONDS = 2.0
_PAUSE_PER_CLEANING = 10  # steady deletions from a large index must leave the processor to searches
_CLEANING_SECONDS, _CLOSING_SECONDS = 2.0, 5.0


class Indexes:
    def __init__(self, store: Store, settings: Settings, cluster: Remote | None = None) -> None:
        self._cluster = cluster
        self._store, self._settings, self._most_bytes = store, settings, settings.index_bytes
        self._saved = SavedIndexes(store, settings.data_dir / "indexes", settings.index_disk_bytes)
        local = LocalBackend(store, self._saved, settings.index_bytes)
        self._backend: IndexBackend = local
        self._workers: Workers | None = None
        if settings.scheduler:
            self._workers = Workers(settings.scheduler, settings.cluster_wait_seconds)
            self._backend = ClusterBackend(store, settings, local, self._workers)
        self._cleaner = Cleaner(store, self._saved)
        self._entries: dict[tuple[str, Method], IndexEntry] = {}
        self._entries_lock = threading.Lock()
        self._builders = ThreadPoolExecutor(_BUILDERS, thread_name_prefix="graphkin-builder")
        self._closing, self._deadline = threading.Event(), math.inf
        self._keeper = threading.Thread(target=self._keep_up, name="graphkin-indexes", daemon=True)
        self._keeper.start()

    def close(self) -> None:
        """Saves and cleans once more, for a few seconds at most."""
        self._deadline = time.monotonic() + _CLOSING_SECONDS
        self._closing.set()
        self._builders.shutdown(cancel_futures=True)
        self._keeper.join()
        if self._workers:
            self._workers.close()

    def current(self, name: str, method: Method, progress: Progress | None = None) -> AnyIndexed:
        """The index of the collection `name` under `method`, with every acknowledged change.

        A job gives `progress`, which is told the fraction done, and waits as long as it takes.
        """
        entry = self._entries.get((name, method))
        indexed = self._backend.usable(entry) if entry else None
        collection = self._store.collection(name)
        if entry and indexed and indexed.shows(collection):
            entry.used_at = time.monotonic()
            return indexed
        entry, collection = self._entry(name, method, collection)
        if progress is None and entry.backlog(collection) > _CHANGES_IN_A_SEARCH:
            self._await_builder(entry, collection)
        elif progress is None:
            # Costly work can pause for its permit now, but not once it holds the entry's lock.
            with limits(seconds=math.inf):  # a saved index may yet spare it the work
                known = remote.tail if (remote := entry.remote) else entry.indexed
                IndexUpdater(self._store, name, method).survey(known)
        return self._update(entry, collection, progress)

    def build(self, name: str, method: Method, progress: Progress) -> AnyIndexed:
        """As `current`, and also save the index to disk, however small it is."""
        if entry := self._entries.get((name, method)):
            self._backend.usable(entry)
        entry, collection = self._entry(name, method, self._store.collection(name))
        return self._update(entry, collection, progress, save=True)

    def statuses(self, collections: list[Collection]) -> list[list[IndexStatus]]:
        """For each of the collections, the indexes that this process has open or on its disk."""
        by_name = {collection.name: collection for collection in collections}
        found: dict[str, list[IndexStatus]] = {collection.uid: [] for collection in collections}

        def valid(known: Collection) -> bool:
            return known == by_name.get(known.name) or self._store.continues(known)

        for entry in list(self._entries.values()):
            if entry.name not in by_name:
                continue
            indexed, building = entry.current, entry.is_building
            if indexed and not valid(indexed.latest):
                indexed = None
            if indexed or building:
                status: IndexStatus = {
                    "method": entry.method.parameters,
                    "status": "building" if building else "ready",
                    "revision": indexed.collection.revision if indexed else 0,
                    "progress": entry.progress if building else 1.0,
                    "bytes": indexed.index.nbytes if indexed else 0,
                }
                found[by_name[entry.name].uid].append(status)
        for saved in self._saved.all(found):
            if (about := saved.about()) and (
                statuses := found.get(about.collection.uid)
            ) is not None:
                held = any(status["method"] == about.method for status in statuses)
                if not held and valid(about.latest):
                    revision = about.collection.revision
                    statuses.append(
                        IndexStatus(
                            method=about.method,
                            status="saved",
                            revision=revision,
                            progress=1.0,
                            bytes=0,
                        )
                    )
        return list(found.values())

    def sizes(self) -> list[tuple[str, int, int]]:
        """For each open index: its method's name, its graphs and its bytes."""
        held = [(entry.method.name, entry.current) for entry in list(self._entries.values())]
        return [(name, len(one.index), one.index.nbytes) for name, one in held if one]

    def forget(self, name: str) -> None:
        """Drop the indexes of a deleted collection, from memory and from disk."""
        with self._entries_lock:
            self._entries = {
                key: entry for key, entry in self._entries.items() if entry.name != name
            }
        self._cleaner.remove_orphans()

    def _entry(
        self, name: str, method: Method, collection: Collection | None
    ) -> tuple[IndexEntry, Collection]:
        """A new one if the store has lost a write that the last one shows."""
        entry = self._entries.get((name, method))
        if collection is None:
            if entry:
                self.forget(name)
            raise no_collection(name)
        indexed = entry.current if entry else None
        lost = indexed is not None and not self._store.continues(indexed.latest)
        with self._entries_lock:
            if lost and self._entries.get((name, method)) is entry:
                del self._entries[name, method]
            return self._entries.setdefault((name, method), IndexEntry(name, method)), collection

    def _await_builder(self, entry: IndexEntry, collection: Collection) -> None:
        """Long work outlives the search that began it, or each retry would start it afresh."""

        def build() -> None:
            seconds, memory = self._settings.max_request_seconds, self._settings.max_memory_bytes
            closing = self._closing.is_set
            with limits(seconds=seconds, memory=memory, cancelled=closing, remote=self._cluster):
                self._update(entry, collection, lambda done: None)

        with self._entries_lock:
            if entry.builder is None or entry.builder.done():
                entry.builder = self._builders.submit(build)
            builder = entry.builder
        finished = False
        while not finished:
            checkpoint()
            entry.check_patience()
            finished = builder in wait([builder], POLL_SECONDS).done
        builder.result()

    def _update(
        self,
        entry: IndexEntry,
        collection: Collection,
        progress: Progress | None,
        *,
        save: bool = False,
    ) -> AnyIndexed:
        def report(done: float) -> None:
            entry.progress = done
            if progress:
                progress(done)

        large = entry.backlog(collection) > _CHANGES_IN_A_SEARCH
        try:
            with entry.held(patient=progress is not None):
                indexed = self._backend.usable(entry)
                if save or not (indexed and indexed.shows(collection)):
                    indexed = self._backend.caught_up(entry, collection, report, save=save)
                entry.take(indexed)
                return indexed
        finally:
            self._evict(sparing=entry)
            if large:
                release_freed_memory()

    def _evict(self, sparing: IndexEntry) -> None:
        """Drop the least recently used until the rest fit. `sparing` stays unless it failed."""
        with self._entries_lock:
            kept, size = {}, 0
            by_use = sorted(self._entries.values(), key=lambda e: (e is not sparing, -e.used_at))
            for entry in by_use:
                size += entry.charge(self._most_bytes)
                wanted = entry.current if entry is sparing else size <= self._most_bytes
                if wanted or entry.lock.locked():
                    kept[entry.name, entry.method] = entry
            self._entries = kept

    def _keep_up(self) -> None:
        closing, cleaning_at = False, 0.0
        with limits(cancelled=lambda: time.monotonic() > self._deadline):
            while not closing:
                closing = self._closing.wait(_UPKEEP_SECONDS)
                self._for_each_entry(self._backend.save)
                if closing or time.monotonic() >= cleaning_at:
                    start = time.thread_time()
                    _attempt("cleaning indexes", partial(self._cleaner.clean, _CLEANING_SECONDS))
                    pause = _PAUSE_PER_CLEANING * (time.thread_time() - start)
                    cleaning_at = time.monotonic() + pause - _UPKEEP_SECONDS
                if not closing:
                    self._for_each_entry(self._backend.refresh)

    def _for_each_entry(self, work: Callable[[IndexEntry], None]) -> None:
        for entry in list(self._entries.values()):
            _attempt(f"the upkeep of an index of {entry.name}", partial(work, entry))


def _attempt(name: str, work: Callable[[], None]) -> None:
    try:
        with suppress(Cancelled):
            work()
    except GraphkinError as error:  # the next search meets the same fault, and reports it
        _log.debug("%s is put off: %s", name, error)
    except Exception:
        _log.exception("%s failed", name)
