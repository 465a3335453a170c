"""Indexes saved in the data directory, so that no process need compute a large one twice.

A snapshot is derived data: one that is missing, damaged or of another format is built again.
The file is a zip of NumPy arrays and `about.json`, followed by a digest of all that.
"""

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import msgspec
import numpy as np
import xxhash

from graphkin_kernels import Method, parse_method
from graphkin_kernels.search import MATCH, Arrays, Index, prefixed, under
from graphkin_service.indexing.updater import Indexed
from graphkin_service.storage.base import Store, listed
from graphkin_service.storage.records import Collection

_log = logging.getLogger(__name__)

_ABOUT = "about.json"
_ABANDONED_SECONDS = 60
_DIGEST_BYTES, _BLOCK_BYTES = 16, 2**20


class About(msgspec.Struct, frozen=True):
    collection: Collection
    """The state that the index shows, from which its reader follows the log."""
    cleaned: Collection
    """The graphs deleted or replaced up to this state are left out."""
    method: dict[str, Any]
    warnings: tuple[str, ...]


class Snapshots:
    def __init__(self, store: Store, folder: Path, most_bytes: int) -> None:
        self._store, self._folder, self._most_bytes = store, folder, most_bytes
        self._abouts: dict[str, tuple[tuple[int, int], About | None]] = {}

    def save(self, method: Method, indexed: Indexed) -> None:
        """Write an index to disk. A failure is only logged."""
        collection = indexed.collection
        about = About(collection, collection, method.parameters, indexed.warnings)
        try:
            self.write(about, method, indexed.index)
        except OSError as error:
            _log.warning("the index of %s could not be saved: %s", collection.name, error)
        self.prune()

    def load(self, collection: Collection, method: Method) -> Indexed | None:
        """The saved index of this collection and method, if it can be brought up to date."""
        path = self._path(collection, method)
        found = self.read(path)
        if found is None or not self._store.continues(found[0].cleaned):
            return None
        with suppress(OSError):
            os.utime(path)  # `prune` goes by this
        about, _, index = found
        return Indexed(about.collection, index, about.warnings)

    def write(self, about: About, method: Method, index: Index) -> None:
        """Write a snapshot's file, replacing any earlier one in a single step."""
        arrays: dict[str, Any] = _without_deleted(index).to_arrays()
        arrays |= prefixed("state", method.state)
        self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._folder.mkdir(0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            (unfinished := Path(scratch, "index.npz")).touch(0o600)
            np.savez(unfinished, **arrays)
            with ZipFile(unfinished, "a") as archive:
                archive.writestr(_ABOUT, msgspec.json.encode(about))
            with unfinished.open("r+b") as file:
                file.write(_digest(file, unfinished.stat().st_size))
            unfinished.replace(self._path(about.collection, method))

    def read(self, path: Path) -> tuple[About, Method, Index] | None:
        """A snapshot's contents, or None if it is missing. A damaged file is removed."""
        try:
            with path.open("rb") as file:
                if _digest(file, os.fstat(file.fileno()).st_size - _DIGEST_BYTES) != file.read():
                    raise ValueError("it is damaged, or from another release")
                about = _about(file)
                file.seek(0)
                with np.load(file) as archive:
                    arrays: Arrays = {name: archive[name] for name in archive if name != _ABOUT}
            method = MATCH if about.method == MATCH.parameters else parse_method(about.method)
            method = method.with_state(under("state", arrays))
            if self._path(about.collection, method) != path:
                raise ValueError("its method has changed")
            return about, method, Index.from_arrays(method.comparator, arrays)
        except FileNotFoundError:
            return None
        except Exception as error:  # whatever is wrong with it, the cure is the same
            _log.warning("%s is unreadable, so the index is built again: %s", path, error)
            remove(path)
            return None

    def saved(self, uids: Container[str] | None = None) -> Iterator[tuple[Path, About | None]]:
        """The snapshots of these collections, or of all. An unreadable one has no `About`."""
        try:
            names = sorted(
                file.name for file in os.scandir(self._folder) if file.name.endswith(".npz")
            )
        except OSError:
            return
        known = self._abouts = {n: seen for n in names if (seen := self._abouts.get(n))}
        for name in names:
            if uids is None or name.rpartition("-")[0] in uids:
                path = self._folder / name
                with suppress(OSError):  # removed meanwhile
                    status = path.stat()
                    identity = status.st_ino, status.st_mtime_ns
                    if name not in known or known[name][0] != identity:
                        known[name] = identity, _about_if_readable(path)
                    yield path, known[name][1]

    def prune(self) -> None:
        """Remove those of deleted collections, then the least used until the rest fit."""
        with suppress(OSError):  # another process is at it too
            paths = sorted(self._folder.glob("*.npz"), key=lambda path: -path.stat().st_mtime)
            collections = listed(self._store.collections, lambda each: each.name) if paths else ()
            live, size = {collection.uid for collection in collections}, 0
            for path in paths:
                wanted = path.name.rpartition("-")[0] in live
                size += path.stat().st_size if wanted else 0
                if not wanted or size > self._most_bytes:
                    remove(path)

    def remove_unfinished(self) -> None:
        """Remove the files that a crash left half written."""
        with suppress(OSError):
            for path in self._folder.glob("*/index.npz"):
                if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    shutil.rmtree(path.parent)

    def _path(self, collection: Collection, method: Method) -> Path:
        identity = msgspec.json.encode((method.feature_version, method.parameters))
        return self._folder / f"{collection.uid}-{xxhash.xxh3_128_hexdigest(identity)}.npz"


def remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _without_deleted(index: Index) -> Index:
    """An index only marks a deleted row, so the segments that have any are built again."""
    whole = [segment for segment in index.segments if segment.alive.all()]
    thinned = (segment.contents() for segment in index.segments if segment not in whole)
    return replace(index, segments=(*whole, *replace(index, segments=()).updated(thinned).segments))


def _digest(file: IO[bytes], size: int) -> bytes:
    digest = xxhash.xxh3_128()
    for start in range(0, size, _BLOCK_BYTES):
        digest.update(file.read(min(_BLOCK_BYTES, size - start)))
    return digest.digest()


def _about(file: Path | IO[bytes]) -> About:
    with ZipFile(file) as archive:
        return msgspec.json.decode(archive.read(_ABOUT), type=About)


def _about_if_readable(path: Path) -> About | None:
    try:
        return _about(path)
    except Exception:  # a damaged zip raises errors of many kinds
        return None
