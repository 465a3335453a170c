"""Indexes saved in the data directory, so that no process need compute a large one twice.

A snapshot is derived data: one that is missing, damaged or of another format is built again.
"""

import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import msgspec
import numpy as np
import xxhash

from graphkin_kernels import Method
from graphkin_kernels.search import Index
from graphkin_service.search.following import Indexed
from graphkin_service.store.base import Collection, Store, listed

_log = logging.getLogger(__name__)

_UNREADABLE = (OSError, BadZipFile, EOFError, KeyError, TypeError, ValueError, RuntimeError)
_ABANDONED_SECONDS = 3600


class About(msgspec.Struct):
    collection: Collection
    method: dict[str, Any]
    mark: str | None
    """Tells the log from another with the same numbers, as after restoring a backup."""
    warnings: tuple[str, ...]


class Snapshots:
    def __init__(self, store: Store, folder: Path, most_bytes: int) -> None:
        self._store, self._folder, self._most_bytes = store, folder, most_bytes

    def save(self, method: Method, indexed: Indexed) -> None:
        collection, mark = indexed.collection, self._mark(indexed.collection)
        about = msgspec.json.encode(About(collection, method.parameters, mark, indexed.warnings))
        arrays: dict[str, Any] = indexed.index.to_arrays() | {"about": np.frombuffer(about, "u1")}
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
                np.savez(unfinished := Path(scratch, "index.npz"), **arrays)
                unfinished.replace(self._path(collection, method))
        except OSError as error:
            _log.warning("the index of %s could not be saved: %s", collection.name, error)
        self.prune()

    def load(self, collection: Collection, method: Method) -> Indexed | None:
        path = self._path(collection, method)
        try:
            with path.open("rb") as file, np.load(file) as archive:  # zip checks every array's CRC
                about = _about(archive)
                if self._mark(about.collection) not in (None, about.mark):
                    return None
                index = Index.from_arrays(method.comparator, dict(archive))
        except FileNotFoundError:
            return None
        except _UNREADABLE as error:
            _log.warning("%s is unreadable, so the index is built again: %s", path, error)
            return None
        with suppress(OSError):
            os.utime(path)  # `prune` goes by this
        return Indexed(about.collection, index, about.warnings)

    def saved(self, collection: Collection) -> Iterator[About]:
        for path in sorted(self._folder.glob(f"{collection.uid}-*.npz")):
            with suppress(*_UNREADABLE), path.open("rb") as file, np.load(file) as archive:
                yield _about(archive)

    def prune(self) -> None:
        """Remove those of deleted collections, then the least used until the rest fit."""
        with suppress(OSError):  # another process is at it too
            for path in self._folder.glob("*/index.npz"):  # left by a crash
                if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    path.unlink()
                    path.parent.rmdir()
            paths = sorted(self._folder.glob("*.npz"), key=lambda path: -path.stat().st_mtime)
            collections = listed(self._store.collections, lambda each: each.name) if paths else ()
            live, size = {collection.uid for collection in collections}, 0
            for path in paths:
                wanted = path.name.rpartition("-")[0] in live
                size += path.stat().st_size if wanted else 0
                if not wanted or size > self._most_bytes:
                    path.unlink()

    def _path(self, collection: Collection, method: Method) -> Path:
        identity = msgspec.json.encode((method.feature_version, method.parameters))
        return self._folder / f"{collection.uid}-{xxhash.xxh3_128_hexdigest(identity)}.npz"

    def _mark(self, collection: Collection) -> str | None:
        """A digest of the change that made this revision, while the log still holds it."""
        found = self._store.changes(collection.name, max(collection.revision - 1, 0), 1)
        if not (found and found[1] and found[1][0][0] == collection.revision):
            return None
        return xxhash.xxh3_128_hexdigest(msgspec.msgpack.encode(found[1][0]))


def _about(archive: Any) -> About:
    return msgspec.json.decode(archive["about"].tobytes(), type=About)
