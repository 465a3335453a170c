"""The indexes of a process: derived data, one per collection and method.

A search takes the latest index and needs no lock unless the collection has changed. Long builds,
merging segments and saving snapshots are left to threads of their own.
"""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from graphkin_kernels import GraphkinError, Method, limits
from graphkin_kernels.errors import Cancelled
from graphkin_kernels.runtime.budget import checkpoint
from graphkin_service.api.schemas.search import IndexStatus
from graphkin_service.indexing.entries import POLL_SECONDS, IndexEntry
from graphkin_service.indexing.snapshot_cleaner import SnapshotCleaner
from graphkin_service.indexing.snapshots import Snapshots
from graphkin_service.indexing.updater import Indexed, IndexUpdater
from graphkin_service.jobs.process import Progress
from graphkin_service.quick_lane import leave_quick_lane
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
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings, self._most_bytes = store, settings, settings.index_bytes
        disk_bytes = _DISK_PER_MEMORY * settings.index_bytes
        self._snapshots = Snapshots(store, settings.data_dir / "indexes", disk_bytes)
        self._cleaner = SnapshotCleaner(store, self._snapshots)
        self._slots: dict[tuple[str, Method], IndexEntry] = {}
        self._slots_lock = threading.Lock()
        self._tender = ThreadPoolExecutor(1, thread_name_prefix="graphkin-indexes")
        self._builders = ThreadPoolExecutor(_BUILDERS, thread_name_prefix="graphkin-builder")
        self._closing = threading.Event()

    def close(self) -> None:
        """Waits for the snapshots that are due."""
        self._closing.set()
        self._builders.shutdown(cancel_futures=True)
        self._tender.shutdown()
        self._cleaner.close()

    def current(self, name: str, method: Method, progress: Progress | None = None) -> Indexed:
        """An index with every change acknowledged so far. A job gives `progress`."""
        slot = self._slots.get((name, method))
        indexed = slot.indexed if slot else None
        collection = self._store.collection(name)
        if slot and indexed and indexed.collection == collection:
            slot.used_at = time.monotonic()
            return indexed
        leave_quick_lane()
        if collection is None:
            if slot:
                self.forget(name)
            raise no_collection(name)
        lost = indexed is not None and not self._store.continues(indexed.collection)
        with self._slots_lock:
            if lost and self._slots.get((name, method)) is slot:
                del self._slots[name, method]
            slot = self._slots.setdefault((name, method), IndexEntry(name, method))
        if progress is None and slot.backlog(collection) > _CHANGES_IN_A_SEARCH:
            self._await_builder(slot, collection)
        return self._update(slot, collection, progress)

    def build(self, name: str, method: Method, progress: Progress) -> Indexed:
        """`current`, and saved whatever its size."""
        indexed = self.current(name, method, progress)
        slot = self._slots.get((name, method)) or IndexEntry(name, method, indexed)
        saving = self._tender.submit(self._tend, slot, always_save=True)
        while not wait([saving], POLL_SECONDS).done:
            checkpoint()
        return slot.indexed or indexed

    def statuses(self, collections: list[Collection]) -> list[list[IndexStatus]]:
        """For each of the collections, its indexes in this process's memory and on its disk."""
        leave_quick_lane()
        by_name = {collection.name: collection for collection in collections}
        found: dict[str, list[IndexStatus]] = {collection.uid: [] for collection in collections}

        def valid(known: Collection) -> bool:
            return known == by_name.get(known.name) or self._store.continues(known)

        for slot in list(self._slots.values()):
            if slot.name not in by_name:
                continue
            indexed, building = slot.indexed, slot.lock.locked()
            if indexed and not valid(indexed.collection):
                indexed = None
            if indexed or building:
                status: IndexStatus = {
                    "method": slot.method.parameters,
                    "status": "building" if building else "ready",
                    "revision": indexed.collection.revision if indexed else 0,
                    "progress": slot.progress if building else 1.0,
                    "bytes": indexed.index.nbytes if indexed else 0,
                }
                found[by_name[slot.name].uid].append(status)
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
        held = [(slot.method.name, slot.indexed) for slot in list(self._slots.values())]
        return [(name, len(one.index), one.index.nbytes) for name, one in held if one]

    def forget(self, name: str) -> None:
        with self._slots_lock:
            self._slots = {key: slot for key, slot in self._slots.items() if slot.name != name}
        self._snapshots.prune()

    def _await_builder(self, slot: IndexEntry, collection: Collection) -> None:
        """Long work outlives the search that began it, or each retry would start it afresh."""

        def build() -> None:
            seconds, memory = self._settings.max_request_seconds, self._settings.max_memory_bytes
            with limits(seconds=seconds, memory=memory, cancelled=self._closing.is_set):
                self._update(slot, collection, lambda done: None)

        with self._slots_lock:
            if slot.builder is None or slot.builder.done():
                slot.builder = self._builders.submit(build)
            builder = slot.builder
        finished = False
        while not finished:
            checkpoint()
            slot.check_patience()
            finished = builder in wait([builder], POLL_SECONDS).done
        builder.result()

    def _update(
        self, slot: IndexEntry, collection: Collection, progress: Progress | None
    ) -> Indexed:
        large = slot.backlog(collection) > _CHANGES_IN_A_SEARCH
        try:
            with slot.held(patient=progress is not None):
                indexed = self._catch_up(slot, collection, progress)
        finally:
            self._evict(sparing=slot)
            if large:
                release_freed_memory()
        due = slot.worth_saving(indexed.collection) or indexed.index.to_compact()
        if due and not slot.awaits_tending:
            slot.awaits_tending = True
            self._tender.submit(self._tend, slot)
        return indexed

    def _catch_up(
        self, slot: IndexEntry, collection: Collection, progress: Progress | None
    ) -> Indexed:
        def report(done: float) -> None:
            slot.progress = done
            if progress:
                progress(done)

        known = slot.indexed
        if known is None or known.collection.uid != collection.uid:
            known = self._snapshots.load(collection, slot.method)
            slot.saved = known.collection if known else None
        follower = IndexUpdater(self._store, slot.name, slot.method, self._most_bytes, report)
        indexed = follower.caught_up(known)
        if len(indexed.index) != indexed.collection.count:  # deletions lost since it was loaded
            slot.indexed = slot.saved = None
            indexed = follower.caught_up(None)
        slot.indexed = indexed.compacted(_MERGED_IN_A_SEARCH)
        slot.used_at = time.monotonic()
        return slot.indexed

    def _evict(self, sparing: IndexEntry) -> None:
        """Drop the least recently used until the rest fit. `sparing` stays unless it failed."""
        with self._slots_lock:
            kept, size = {}, 0
            by_use = sorted(self._slots.values(), key=lambda s: (s is not sparing, -s.used_at))
            for slot in by_use:
                size += slot.nbytes
                wanted = slot.indexed if slot is sparing else size <= self._most_bytes
                if wanted or slot.lock.locked():
                    kept[slot.name, slot.method] = slot
            self._slots = kept

    def _tend(self, slot: IndexEntry, always_save: bool = False) -> None:
        slot.awaits_tending = False
        try:
            self._compact(slot)
            if indexed := slot.indexed:
                unsaved = slot.saved != indexed.collection
                if slot.worth_saving(indexed.collection) or (always_save and unsaved):
                    self._snapshots.save(slot.method, indexed)
                    slot.saved = indexed.collection
            release_freed_memory()
        except GraphkinError as error:  # the next search meets the same fault, and reports it
            _log.info("the index of %s was left as it is: %s", slot.name, error)
        except Exception:
            _log.exception("tending the index of %s failed", slot.name)

    def _compact(self, slot: IndexEntry) -> None:
        """Searches carry on meanwhile; what they have applied is then read again from the log."""
        known = slot.indexed
        if not (known and known.index.to_compact()):
            return
        follower = IndexUpdater(self._store, slot.name, slot.method, self._most_bytes)
        with suppress(Cancelled), limits(cancelled=self._closing.is_set):
            compacted = follower.caught_up(known.compacted())
            with slot.held(patient=True):
                slot.indexed = follower.caught_up(compacted)
