"""The indexes of a process: derived data, one per collection and method.

A search takes the latest index and needs no lock unless the collection has changed. Long builds,
merging segments and saving snapshots are left to threads of their own.
"""

import logging
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from graphkin_kernels import GraphkinError, Method, limits
from graphkin_kernels.errors import Cancelled
from graphkin_kernels.runtime import Remote, checkpoint
from graphkin_service.indexing.entries import POLL_SECONDS, IndexEntry, IndexStatus
from graphkin_service.indexing.snapshot_cleaner import SnapshotCleaner
from graphkin_service.indexing.snapshots import Snapshots
from graphkin_service.indexing.updater import Indexed, IndexUpdater
from graphkin_service.jobs.process import Progress
from graphkin_service.runtime.memory import release_freed_memory
from graphkin_service.settings import Settings
from graphkin_service.storage.base import Store, no_collection
from graphkin_service.storage.records import Collection

_log = logging.getLogger(__name__)

_MERGED_IN_A_SEARCH = 1 / 128  # of a full segment: a few milliseconds' work
_CHANGES_IN_A_SEARCH = 500
_BUILDERS = 2
_DISK_PER_MEMORY = 4


class Indexes:
    def __init__(self, store: Store, settings: Settings, cluster: Remote | None = None) -> None:
        self._cluster = cluster
        self._store, self._settings, self._most_bytes = store, settings, settings.index_bytes
        disk_bytes = _DISK_PER_MEMORY * settings.index_bytes
        self._snapshots = Snapshots(store, settings.data_dir / "indexes", disk_bytes)
        self._cleaner = SnapshotCleaner(store, self._snapshots)
        self._entries: dict[tuple[str, Method], IndexEntry] = {}
        self._entries_lock = threading.Lock()
        self._maintainer = ThreadPoolExecutor(1, thread_name_prefix="graphkin-indexes")
        self._builders = ThreadPoolExecutor(_BUILDERS, thread_name_prefix="graphkin-builder")
        self._closing = threading.Event()

    def close(self) -> None:
        """Waits for the snapshots that are due."""
        self._closing.set()
        self._builders.shutdown(cancel_futures=True)
        self._maintainer.shutdown()
        self._cleaner.close()

    def current(self, name: str, method: Method, progress: Progress | None = None) -> Indexed:
        """The index of the collection `name` under `method`, with every acknowledged change.

        A job gives `progress`, which is told the fraction done, and waits as long as it takes.
        """
        entry = self._entries.get((name, method))
        indexed = entry.indexed if entry else None
        collection = self._store.collection(name)
        if entry and indexed and indexed.collection == collection:
            entry.used_at = time.monotonic()
            return indexed
        if collection is None:
            if entry:
                self.forget(name)
            raise no_collection(name)
        lost = indexed is not None and not self._store.continues(indexed.collection)
        with self._entries_lock:
            if lost and self._entries.get((name, method)) is entry:
                del self._entries[name, method]
            entry = self._entries.setdefault((name, method), IndexEntry(name, method))
        if progress is None and entry.backlog(collection) > _CHANGES_IN_A_SEARCH:
            self._await_builder(entry, collection)
        elif progress is None:
            # Costly work can pause for its permit now, but not once it holds the entry's lock.
            with limits(seconds=math.inf):  # a snapshot may yet spare it the work
                since = entry.indexed.collection if entry.indexed else None
                IndexUpdater(self._store, name, method, self._most_bytes).survey(since)
        return self._update(entry, collection, progress)

    def build(self, name: str, method: Method, progress: Progress) -> Indexed:
        """As `current`, and also save the index to disk, however small it is."""
        indexed = self.current(name, method, progress)
        entry = self._entries.get((name, method)) or IndexEntry(name, method, indexed)
        saving = self._maintainer.submit(self._maintain, entry, always_save=True)
        while not wait([saving], POLL_SECONDS).done:
            checkpoint()
        return entry.indexed or indexed

    def statuses(self, collections: list[Collection]) -> list[list[IndexStatus]]:
        """For each of the collections, its indexes in this process's memory and on its disk."""
        by_name = {collection.name: collection for collection in collections}
        found: dict[str, list[IndexStatus]] = {collection.uid: [] for collection in collections}

        def valid(known: Collection) -> bool:
            return known == by_name.get(known.name) or self._store.continues(known)

        for entry in list(self._entries.values()):
            if entry.name not in by_name:
                continue
            indexed, building = entry.indexed, entry.lock.locked()
            if indexed and not valid(indexed.collection):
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
        for _, about in self._snapshots.saved(found):
            if about and (statuses := found.get(about.collection.uid)) is not None:
                held = any(status["method"] == about.method for status in statuses)
                if not held and valid(about.cleaned):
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
        """For each index in memory: its method's name, its graphs and its bytes."""
        held = [(entry.method.name, entry.indexed) for entry in list(self._entries.values())]
        return [(name, len(one.index), one.index.nbytes) for name, one in held if one]

    def forget(self, name: str) -> None:
        """Drop the indexes of a deleted collection, from memory and from disk."""
        with self._entries_lock:
            self._entries = {
                key: entry for key, entry in self._entries.items() if entry.name != name
            }
        self._snapshots.prune()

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
        self, entry: IndexEntry, collection: Collection, progress: Progress | None
    ) -> Indexed:
        large = entry.backlog(collection) > _CHANGES_IN_A_SEARCH
        try:
            with entry.held(patient=progress is not None):
                indexed = self._catch_up(entry, collection, progress)
        finally:
            self._evict(sparing=entry)
            if large:
                release_freed_memory()
        due = entry.worth_saving(indexed.collection) or indexed.index.to_compact()
        if due and not entry.awaits_maintenance:
            entry.awaits_maintenance = True
            self._maintainer.submit(self._maintain, entry)
        return indexed

    def _catch_up(
        self, entry: IndexEntry, collection: Collection, progress: Progress | None
    ) -> Indexed:
        def report(done: float) -> None:
            entry.progress = done
            if progress:
                progress(done)

        known = entry.indexed
        if known is None or known.collection.uid != collection.uid:
            known = self._snapshots.load(collection, entry.method)
            entry.saved = known.collection if known else None
        updater = IndexUpdater(self._store, entry.name, entry.method, self._most_bytes, report)
        indexed = updater.caught_up(known)
        if len(indexed.index) != indexed.collection.count:  # deletions lost since it was loaded
            entry.indexed = entry.saved = None
            indexed = updater.caught_up(None)
        entry.indexed = indexed.compacted(_MERGED_IN_A_SEARCH)
        entry.used_at = time.monotonic()
        return entry.indexed

    def _evict(self, sparing: IndexEntry) -> None:
        """Drop the least recently used until the rest fit. `sparing` stays unless it failed."""
        with self._entries_lock:
            kept, size = {}, 0
            by_use = sorted(self._entries.values(), key=lambda e: (e is not sparing, -e.used_at))
            for entry in by_use:
                size += entry.nbytes
                wanted = entry.indexed if entry is sparing else size <= self._most_bytes
                if wanted or entry.lock.locked():
                    kept[entry.name, entry.method] = entry
            self._entries = kept

    def _maintain(self, entry: IndexEntry, always_save: bool = False) -> None:
        entry.awaits_maintenance = False
        try:
            self._compact(entry)
            if indexed := entry.indexed:
                unsaved = entry.saved != indexed.collection
                if entry.worth_saving(indexed.collection) or (always_save and unsaved):
                    self._snapshots.save(entry.method, indexed)
                    entry.saved = indexed.collection
            release_freed_memory()
        except GraphkinError as error:  # the next search meets the same fault, and reports it
            _log.info("the index of %s was left as it is: %s", entry.name, error)
        except Exception:
            _log.exception("maintaining the index of %s failed", entry.name)

    def _compact(self, entry: IndexEntry) -> None:
        """Searches carry on meanwhile; what they have applied is then read again from the log."""
        known = entry.indexed
        if not (known and known.index.to_compact()):
            return
        updater = IndexUpdater(self._store, entry.name, entry.method, self._most_bytes)
        with suppress(Cancelled), limits(cancelled=self._closing.is_set):
            compacted = updater.caught_up(known.compacted())
            with entry.held(patient=True):
                entry.indexed = updater.caught_up(compacted)
