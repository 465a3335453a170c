"""The indexes in the data folder, which all the processes that serve it map and keep up.

They are derived data: what is missing, damaged or of another format is built again.
"""

import errno
import logging
import os
import re
import secrets
import shutil
import threading
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import xxhash
from filelock import FileLock, Timeout
from safetensors import numpy as safetensors

from graphkin_kernels import Method, parse_method
from graphkin_kernels.errors import Cancelled, InvalidIndex
from graphkin_kernels.search import (
    MANIFEST,
    MATCH,
    NO_FEATURES,
    Arrays,
    IndexFolder,
    Manifest,
    Segment,
)
from graphkin_service.indexing.indexed import Indexed
from graphkin_service.storage.base import Store
from graphkin_service.storage.records import Collection

_log = logging.getLogger(__name__)

_UNNAMED = (MATCH, NO_FEATURES)  # which `parse_method` does not know
_folder_name = re.compile(r"(.+)-[0-9a-f]{32}").fullmatch
_is_from_release_1 = re.compile(r".+-[0-9a-f]{32}\.npz|tmp\w{8}").fullmatch


class About(msgspec.Struct, frozen=True):
    """The fields of `Indexed`, and what can be said of the index without mapping it."""

    collection: Collection
    cleaned: Collection | None
    warnings: tuple[str, ...]
    generation: str
    method: dict[str, Any]
    has_deleted: bool
    files: int

    @property
    def latest(self) -> Collection:
        return self.cleaned or self.collection


class _Note(msgspec.Struct):
    about: About
    state: bytes
    """The method's, so that a process can clean an index that it was never asked for."""


class SavedIndex:
    """The folder of one collection's index under one method. Writing needs the lock."""

    def __init__(self, path: Path, store: Store, make_room: Callable[[Path, int], None]) -> None:
        self.path, self.folder = path, IndexFolder(path)
        self._store, self._make_room = store, make_room
        self._seen: tuple[object, About | None] = None, None

    @property
    def uid(self) -> str:
        return self.path.name.rpartition("-")[0]

    def about(self) -> About | None:
        """None unless the folder has a sound manifest."""
        try:
            status = (self.path / MANIFEST).stat()
            seen, identity = self._seen, (status.st_ino, status.st_size, status.st_mtime_ns)
            if seen[0] != identity:
                seen = self._seen = identity, self._read()[1].about
        except (OSError, InvalidIndex):
            return None
        return seen[1]

    def method(self) -> Method:
        note = self._read()[1]
        named = note.about.method
        unnamed = next((each for each in _UNNAMED if each.parameters == named), None)
        method = (unnamed or parse_method(named)).with_state(safetensors.load(note.state))
        if not self.path.name.endswith(_hash_of(method)):
            raise InvalidIndex(str(self.path), "its method has changed", "build it again")
        return method

    def latest(self, method: Method, known: Indexed | None) -> Indexed | None:
        """The saved index; or `known`, if that comes from it or nothing of use is saved."""
        while (about := self.about()) and not (known and known.generation == about.generation):
            try:
                manifest, note = self._read()
                about = note.about
                if not self._store.continues(about.latest):
                    break
                held = known.index.segments if known else ()
                index, damaged = self.folder.salvage(method.comparator, manifest, held)
            except (OSError, InvalidIndex) as error:
                _log.warning("%s is unreadable, so the index is built again: %s", self.path, error)
                break
            if damaged and self.about() != about:  # a writer has just replaced those files
                continue
            for name in damaged:
                _log.warning("%s is missing or damaged, and is built again", self.path / name)
            self.note_use()
            return Indexed(about.collection, index, about.warnings, about.cleaned, about.generation)
        return known

    @contextmanager
    def locked(self, waiting: Callable[[], None]) -> Iterator[None]:
        """Keep other writers out. While one is in, `waiting` is called, and may raise.

        The system frees the lock of a process that dies. Where it cannot be made, nor can any file.
        """
        lock = FileLock(self.path / "lock", mode=0o600)
        with suppress(OSError):
            self.path.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
            self.path.parent.mkdir(0o700, exist_ok=True)
        while not lock.is_locked:
            try:
                self.path.mkdir(0o700, exist_ok=True)
                lock.acquire(blocking=False)
            except Timeout:
                waiting()
            except OSError:
                break
        try:
            yield
        finally:
            lock.release()

    def write(self, segment: Segment) -> Segment:
        self._make_room(self.path, segment.nbytes)
        return self.folder.write(segment)

    def save(self, method: Method, indexed: Indexed, *, final: bool = True) -> Indexed:
        """Write the segments that are new, and then a manifest. A failure is only logged.

        Unless it is `final`, other segments are being written meanwhile, and no file is removed.
        """
        index = indexed.index
        try:
            # Deleted graphs that have not reached the disk need never do so.
            index = index.rebuilt([s for s in index.segments if s.has_deleted and not s.file])
            self._make_room(self.path, sum(s.nbytes for s in index.segments if not s.file))
            about = About(
                *(indexed.collection, indexed.cleaned, indexed.warnings, secrets.token_hex(8)),
                method.parameters,
                any(segment.has_deleted for segment in index.segments),
                len(index.segments),
            )
            note = msgspec.msgpack.encode(_Note(about, _packed(method.state)))
            index = self.folder.save(index, note, tidy=final)
            return replace(indexed, index=index, generation=about.generation)
        except (OSError, InvalidIndex) as error:
            _log.warning("the index of %s could not be saved: %s", indexed.collection.name, error)
            return indexed

    def note_use(self) -> None:
        """The least recently used are the first to go when the disk is short."""
        with suppress(OSError):
            os.utime(self.path)

    def discard(self, damaged: Iterable[Segment]) -> None:
        """So that no process takes their files for sound by their size and time."""
        for path in [self.path / segment.file.name for segment in damaged if segment.file]:
            _log.warning("%s is damaged, and is built again", path)
            with suppress(OSError):
                path.unlink()

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def _read(self) -> tuple[Manifest, _Note]:
        manifest = self.folder.manifest()
        try:
            return manifest, msgspec.msgpack.decode(manifest.note, type=_Note)
        except msgspec.DecodeError:
            raise InvalidIndex(str(self.path), "it has another format", "build it again") from None


class SavedIndexes:
    """All the saved indexes, which together may take `most_bytes`."""

    def __init__(self, store: Store, path: Path, most_bytes: int | None) -> None:
        self._store, self._path, self._most_bytes = store, path, most_bytes
        self._known: dict[str, SavedIndex] = {}
        self._lock = threading.Lock()

    def of(self, collection: Collection, method: Method) -> SavedIndex:
        return self._named(f"{collection.uid}-{_hash_of(method)}")

    def all(self, uids: Container[str] | None = None) -> list[SavedIndex]:
        """Those of these collections, or of all."""
        names = list(filter(_folder_name, self._names()))
        with self._lock:
            self._known = {name: self._known[name] for name in names if name in self._known}
        every = map(self._named, names)
        return [saved for saved in every if uids is None or saved.uid in uids]

    def remove_old_formats(self) -> None:
        """Nothing else would take deleted graphs out of the single files of earlier releases."""
        for path in [self._path / name for name in self._names() if _is_from_release_1(name)]:
            with suppress(OSError):
                (path / "index.npz" if path.is_dir() else path).unlink()
                path.rmdir()

    def _names(self) -> list[str]:
        try:
            return sorted(entry.name for entry in os.scandir(self._path))
        except OSError:
            return []

    def _named(self, name: str) -> SavedIndex:
        with self._lock:
            if name not in self._known:
                self._known[name] = SavedIndex(self._path / name, self._store, self._make_room)
            return self._known[name]

    def _make_room(self, needy: Path, wanted: int) -> None:
        """Remove the least used of the other indexes until so many more bytes fit."""
        uses = {saved: use for saved in self.all() if (use := _time_and_size(saved.path))}
        used = sum(size for _, size in uses.values())
        # The store is on this disk too, and must not be the one to find it full.
        most = self._most_bytes or (used + shutil.disk_usage(self._path).free) // 2
        others = sorted((saved for saved in uses if saved.path != needy), key=uses.__getitem__)
        if used - sum(uses[saved][1] for saved in others) + wanted > most:
            raise OSError(errno.EDQUOT, f"it would pass the {most} bytes that indexes may take")
        for saved in others:
            if used + wanted > most:
                saved.remove()
                used -= uses[saved][1]


def give_way() -> None:
    """For `SavedIndex.locked`, where the work can wait until the other writer has done."""
    raise Cancelled


def _packed(state: Arrays) -> bytes:
    return safetensors.save({name: np.asarray(array, order="C") for name, array in state.items()})


def _hash_of(method: Method) -> str:
    return xxhash.xxh3_128_hexdigest(
        msgspec.json.encode((method.feature_version, method.parameters))
    )


def _time_and_size(path: Path) -> tuple[float, int] | None:
    size = 0
    try:
        for file in list(os.scandir(path)):
            with suppress(FileNotFoundError):
                size += file.stat().st_size
        return path.stat().st_mtime, size
    except OSError:  # removed meanwhile
        return None
