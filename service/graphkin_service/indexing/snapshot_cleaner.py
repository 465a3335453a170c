"""Takes deleted and replaced graphs out of the snapshots, whichever process changed the store."""

import logging
import math
import threading
import time
from pathlib import Path

from msgspec.structs import replace

from graphkin_kernels import GraphkinError, limits
from graphkin_kernels.runtime import checkpoint
from graphkin_kernels.search import Deletes
from graphkin_service.errors import NotFound, StoreUnavailable
from graphkin_service.indexing.snapshots import About, Snapshots, remove
from graphkin_service.runtime.memory import release_freed_memory
from graphkin_service.storage.base import Store, listed
from graphkin_service.storage.records import Collection, Version

_log = logging.getLogger(__name__)

_PAUSE_SECONDS = 2.0
_PAUSE_PER_WORK = 10  # steady deletions from a large index must leave the processor to searches
_CLOSING_SECONDS = 5.0


class SnapshotCleaner:
    def __init__(self, store: Store, snapshots: Snapshots) -> None:
        self._store, self._snapshots = store, snapshots
        self._clean: dict[tuple[Path, Version, Version], Collection] = {}
        """For each file as it was written, the last state up to which it needs no cleaning."""
        self._deadline = math.inf
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="graphkin-snapshots", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Cleans once more, and removes any snapshot that it has no time to rewrite."""
        self._deadline = time.monotonic() + _CLOSING_SECONDS
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        closing, pause = False, _PAUSE_SECONDS
        while not closing:
            closing, start = self._closing.wait(pause), time.thread_time()
            try:
                with limits(cancelled=lambda: time.monotonic() > self._deadline):
                    self._clean_all()
            except GraphkinError as error:
                _log.debug("the snapshots wait for the store: %s", error)
            except Exception:
                _log.exception("cleaning the snapshots failed")
            pause = max(_PAUSE_SECONDS, _PAUSE_PER_WORK * (time.thread_time() - start))

    def _clean_all(self) -> None:
        self._snapshots.remove_unfinished()
        saved = list(self._snapshots.saved())  # first, or a new one's collection might be missed
        collections = listed(self._store.collections, lambda each: each.name) if saved else ()
        live, clean = {collection.uid: collection for collection in collections}, {}
        for path, about in saved:
            if about is None or about.collection.uid not in live:
                remove(path)
                continue
            key = path, about.collection.version, about.cleaned.version
            since, now = self._clean.get(key, about.cleaned), live[about.collection.uid]
            if reached := since if since == now else self._clean_one(path, about, since, now):
                clean[key] = reached
            else:
                remove(path)
        self._clean = clean

    def _clean_one(
        self, path: Path, about: About, since: Collection, now: Collection
    ) -> Collection | None:
        """The state up to which the file is now clean, or None if it must go."""
        if now.revision - since.revision == now.count - since.count:  # graphs were only added
            return now if self._store.continues(since) else None
        try:
            keys: list[str] = []
            for page in self._store.follow(since.name, since):
                checkpoint()
                if page.restart:
                    return None
                keys += [key for _, key, _ in page.changes]
            return page.collection if self._rewrite(path, about, keys, page.collection) else None
        except StoreUnavailable:
            raise
        except NotFound:
            return None
        except (GraphkinError, OSError, MemoryError) as error:
            _log.warning("%s holds deleted graphs and is removed: %s", path, error)
            return None
        finally:
            release_freed_memory()

    def _rewrite(self, path: Path, about: About, keys: list[str], now: Collection) -> bool:
        found = self._snapshots.read(path)
        if found and found[0] == about:  # if it was saved anew meanwhile, the next round sees it
            _, method, index = found
            rest = index.updated([Deletes(keys)])
            if len(rest) < len(index):
                self._snapshots.write(replace(about, cleaned=now), method, rest)
        return found is not None
