"""Takes deleted and replaced graphs out of the saved indexes, whichever process changed the store.

It also removes the indexes of deleted collections, and the files that a crash left.
"""

import logging
import time
from contextlib import suppress
from dataclasses import replace

from graphkin_kernels import GraphkinError
from graphkin_kernels.errors import Cancelled
from graphkin_service.errors import StoreUnavailable
from graphkin_service.indexing.indexed import only_added
from graphkin_service.indexing.saved import About, SavedIndex, SavedIndexes, give_way
from graphkin_service.indexing.updater import IndexUpdater
from graphkin_service.runtime.memory import release_freed_memory
from graphkin_service.storage.base import REMEMBERED_WRITES, Store, listed
from graphkin_service.storage.records import Collection

_log = logging.getLogger(__name__)

_MERGED_IN_CLEANING = 1 / 8  # of a full segment; patched graphs would otherwise add one each time


class Cleaner:
    def __init__(self, store: Store, saved: SavedIndexes) -> None:
        self._store, self._saved = store, saved
        self._clean: dict[str, Collection] = {}
        """By generation, the last state up to which a saved index needs no cleaning."""

    def clean(self, seconds: float) -> None:
        """After `seconds`, each index has only one more segment rebuilt. The rest wait."""
        deadline, clean = time.monotonic() + seconds, {}
        self._saved.remove_old_formats()
        for saved, now in self._of_live_collections():
            with suppress(Cancelled, FileNotFoundError):  # another is writing, or has removed it
                about = saved.about()
                since = self._clean.get(about.generation, about.latest) if about else now
                if about and not self._needs_work(saved, about, since, now):
                    clean[about.generation] = now
                else:
                    with saved.locked(give_way):
                        self._clean_one(saved, deadline)
        self._clean = clean

    def remove_orphans(self) -> None:
        """Remove the indexes of deleted collections."""
        self._of_live_collections()

    def _of_live_collections(self) -> list[tuple[SavedIndex, Collection]]:
        every = self._saved.all()  # first, or a new one's collection might be missed
        collections = listed(self._store.collections, lambda each: each.name) if every else ()
        live = {collection.uid: collection for collection in collections}
        for saved in every:
            if saved.uid not in live:
                saved.remove()
        return [(saved, live[saved.uid]) for saved in every if saved.uid in live]

    def _needs_work(
        self, saved: SavedIndex, about: About, since: Collection, now: Collection
    ) -> bool:
        if about.has_deleted or len(saved.folder.files()) > about.files:
            return True
        if now.writes - about.latest.writes > REMEMBERED_WRITES // 2:
            return True  # before the store forgets the state that the index goes on from
        return since != now and not (only_added(since, now) and self._store.continues(since))

    def _clean_one(self, saved: SavedIndex, deadline: float) -> None:
        try:
            if not (saved.about() and self._rewrite(saved, deadline)):
                saved.remove()
        except StoreUnavailable:
            raise
        except (GraphkinError, OSError, MemoryError) as error:
            _log.warning("%s cannot be cleaned, and is removed: %s", saved.path, error)
            saved.remove()
        finally:
            release_freed_memory()

    def _rewrite(self, saved: SavedIndex, deadline: float) -> bool:
        """False if the index must go."""
        saved.folder.remove_unused()
        method = saved.method()
        if (known := saved.latest(method, None)) is None:
            return False
        damaged = saved.folder.damaged(known.index)  # or a rebuild would give it a new checksum
        sound = tuple(segment for segment in known.index.segments if segment not in damaged)
        known = replace(known, index=replace(known.index, segments=sound))
        since = self._clean.get(known.generation, known.latest)
        updater = IndexUpdater(self._store, since.name, method, saved.write)
        if (cleaned := updater.cleaned(known, since)) is None:
            return False
        index = cleaned.index
        for segment in [segment for segment in index.segments if segment.has_deleted]:
            index = index.rebuilt([segment], saved.write)
            if time.monotonic() > deadline:
                break
        index = index.compacted(_MERGED_IN_CLEANING, saved.write)
        return saved.save(method, replace(cleaned, index=index)).generation != known.generation
