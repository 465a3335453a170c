"""Where the segments of an index are built and held."""

import math
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from graphkin_kernels import GraphkinError, limits
from graphkin_kernels.runtime import checkpoint
from graphkin_kernels.search import Segment
from graphkin_service.errors import TooLarge
from graphkin_service.indexing.entries import FEWEST_SAVED, POLL_SECONDS, IndexEntry
from graphkin_service.indexing.indexed import Indexed, changes_between
from graphkin_service.indexing.remote import AnyIndexed
from graphkin_service.indexing.saved import SavedIndex, SavedIndexes, give_way
from graphkin_service.indexing.updater import IndexUpdater
from graphkin_service.jobs.process import Progress
from graphkin_service.runtime.memory import release_freed_memory
from graphkin_service.storage.base import Store
from graphkin_service.storage.records import Collection

_MERGED_IN_A_SEARCH = 1 / 128  # of a full segment: a few milliseconds' work
_MOST_UNSAVED_BYTES = 2**26
_SECONDS_BETWEEN_SAVES = 10.0  # of a long build, which a crash then need not start again
_SECONDS_BETWEEN_CHECKS = 0.05  # of the mapped files, so that busy searches rarely wait for one


class IndexBackend(Protocol):
    """`Indexes` decides when an index is updated or dropped, and a backend does the work."""

    def usable(self, entry: IndexEntry) -> AnyIndexed | None:
        """The entry's index, unless it must no longer be searched. Every search asks this."""

    def caught_up(
        self, entry: IndexEntry, collection: Collection, progress: Progress, *, save: bool
    ) -> AnyIndexed:
        """The entry's index at `collection` or a later state. The caller holds the entry's lock."""

    def save(self, entry: IndexEntry) -> None:
        """In the background: merge and save what searches have added, if it is worth it."""

    def refresh(self, entry: IndexEntry) -> None:
        """In the background: take up what has been saved or cleaned since, by any process."""


class LocalBackend:
    """Segments in the data folder. Only those of the latest few changes are in memory alone."""

    def __init__(self, store: Store, saved: SavedIndexes, memory_bytes: int) -> None:
        self._store, self._saved, self._memory_bytes = store, saved, memory_bytes

    def usable(self, entry: IndexEntry) -> Indexed | None:
        indexed, now = entry.indexed, time.monotonic()
        if indexed and entry.saved and now - entry.checked_at > _SECONDS_BETWEEN_CHECKS:
            if entry.saved.folder.overwritten(indexed.index):
                indexed = entry.indexed = None
            entry.checked_at = time.monotonic()
        if indexed and entry.saved and indexed.index.nbytes > self._memory_bytes:
            # Before each search, as the system maps tens of megabytes around the rows of one.
            entry.saved.folder.release(indexed.index)
        return indexed

    def caught_up(
        self, entry: IndexEntry, collection: Collection, progress: Progress, *, save: bool
    ) -> Indexed:
        saved = entry.saved = self._saved.of(collection, entry.method)
        known = entry.indexed
        if known is None or known.collection.uid != collection.uid:
            known = saved.latest(entry.method, None)
        updater = IndexUpdater(self._store, entry.name, entry.method, progress=progress)
        if not save and (indexed := self._in_memory(updater, known, collection)):
            return indexed

        def waiting() -> None:
            checkpoint()
            if about := saved.about():
                progress(min(about.collection.revision / max(collection.revision, 1), 1.0))
            time.sleep(POLL_SECONDS)

        with saved.locked(waiting):
            return self._on_disk(updater, saved, known, merge=save)

    def save(self, entry: IndexEntry) -> None:
        known, saved = entry.indexed, entry.saved
        if not (known and saved and entry.worth_saving()):
            return
        with saved.locked(give_way):
            about = saved.about()
            if about and about.generation != known.generation:
                return  # `refresh` comes first
            if saved.folder.damaged(known.index):
                return
            entry.failed_to_save_at = time.monotonic()
            merged = known.index.compacted(keep=_Keeper(saved, self._memory_bytes))
            written = saved.save(entry.method, replace(known, index=merged))
        if written.generation != known.generation:
            entry.failed_to_save_at = -math.inf
        self._take_up(entry, written)
        release_freed_memory()

    def refresh(self, entry: IndexEntry) -> None:
        known, saved = entry.indexed, entry.saved
        if not (known and saved) or entry.is_building:
            return
        if damaged := saved.folder.damaged(known.index):
            saved.discard(damaged)
        if damaged or (known.generation and not saved.about()):
            entry.indexed = None
        elif (latest := saved.latest(entry.method, known)) and latest is not known:
            self._take_up(entry, latest)
        elif time.monotonic() - entry.used_at < _SECONDS_BETWEEN_SAVES:
            saved.note_use()

    def _take_up(self, entry: IndexEntry, saved: Indexed) -> None:
        """What searches have applied meanwhile is read again from the log, but not computed."""
        if not entry.lock.acquire(timeout=1):
            return
        try:
            if old := entry.indexed:
                updater = IndexUpdater(self._store, entry.name, entry.method, spare=old.index)
                now = self._store.collection(entry.name)
                indexed = None
                with suppress(GraphkinError), limits(seconds=1):  # more is left to a search
                    indexed = self._in_memory(updater, saved, now) if now else None
                entry.indexed = indexed or (saved if saved.is_whole else None)
        finally:
            entry.lock.release()

    def _in_memory(
        self, updater: IndexUpdater, known: Indexed | None, collection: Collection
    ) -> Indexed | None:
        """None if the changes are too many or too large for that, or a repair is needed."""
        if known and known.shows(collection):
            return known
        if known and not (known.is_whole or known.cleaned):  # damaged, or its build was cut short
            return None
        if changes_between(known.collection if known else None, collection) >= FEWEST_SAVED:
            return None
        held = sum(s.nbytes for s in known.index.segments if not s.file) if known else 0
        keeper = _Keeper(None, min(_MOST_UNSAVED_BYTES, self._memory_bytes - held))
        try:
            indexed = updater._replace(keep=keeper).caught_up(known)
        except TooLarge:
            return None
        index = indexed.index.compacted(_MERGED_IN_A_SEARCH)
        return replace(indexed, index=index) if indexed.is_whole else None

    def _on_disk(
        self, updater: IndexUpdater, saved: SavedIndex, held: Indexed | None, *, merge: bool
    ) -> Indexed:
        method, saved_at = updater.method, time.monotonic()

        def reached(part: Indexed) -> None:
            nonlocal saved_at
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                saved.save(method, part, final=False)
                saved_at = time.monotonic()

        known = saved.latest(method, held)  # another process may just have done the work
        keeper = _Keeper(saved, self._memory_bytes)
        updater = updater._replace(
            keep=keeper, spare=held.index if held and held is not known else None
        )
        indexed = updater.caught_up(known, reached)
        if not indexed.is_whole:
            indexed = updater.refilled(indexed)
        if not indexed.is_whole:
            indexed = updater.caught_up(None, reached)
        index = indexed.index.compacted(1.0 if merge else _MERGED_IN_A_SEARCH, keeper)
        if known and known is not held and index.segments == known.index.segments:
            return indexed
        return saved.save(method, replace(indexed, index=index))


class _Keeper:
    """Moves new segments to disk, or failing that lets so many bytes of them stay in memory."""

    def __init__(self, saved: SavedIndex | None, memory_bytes: int) -> None:
        self._saved, self._memory_bytes = saved, memory_bytes
        self._held, self._lock = 0, threading.Lock()

    def __call__(self, segment: Segment) -> Segment:
        reason = ""
        try:
            if self._saved:
                return self._saved.write(segment)
        except OSError as error:
            reason = error.strerror or type(error).__name__
        with self._lock:
            self._held += segment.nbytes
            if self._held <= self._memory_bytes:
                return segment
        problem = (
            f"its index cannot be written to the data folder ({reason}), "
            f"and passes the {self._memory_bytes} bytes of memory for indexes"
        )
        cure = "make room on that disk, or raise GRAPHKIN_INDEX_DISK_BYTES or GRAPHKIN_INDEX_BYTES"
        raise TooLarge("collection", problem, cure)
