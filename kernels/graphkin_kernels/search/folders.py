"""An index on disk: a file for each segment, which never changes, and a manifest that names them.

Files are synced before a manifest names them, and a manifest replaces the last in one step, so a
crash leaves the earlier index whole. Any number of processes may read, but only one may write.
"""

import mmap
import os
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import msgspec
import numpy as np
import xxhash

from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.errors import InvalidIndex
from graphkin_kernels.search.array_files import arrays_in, checksum_of, write_arrays
from graphkin_kernels.search.index import FORMAT_VERSION, Index
from graphkin_kernels.search.segments import Segment, SegmentFile

MANIFEST = "manifest"
CHECKED_AT_ONCE = 2**27
"""So many bytes are read against their checksums when an index is salvaged."""
_CHECKSUM_BYTES = 16
_is_ours = re.compile(r"[0-9a-f]{24}\.(segment|part)").fullmatch


class SavedSegment(msgspec.Struct, frozen=True):
    file: SegmentFile
    alive: bytes
    """A bit for each row; empty if none is deleted."""


class Manifest(msgspec.Struct, frozen=True):
    version: int
    comparator: str
    segments: list[SavedSegment]
    note: bytes
    """Whatever its writer keeps with the index."""


class IndexFolder:
    """Saves an index in the folder `path`, and maps it from there."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._sound: set[SegmentFile] = set()
        self._mappings = WeakValueDictionary[str, mmap.mmap]()

    def write(self, segment: Segment) -> Segment:
        """The segment, moved from memory to a file. As `keep`, this bounds a build's memory."""
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        path, arrays = self._new_path("segment"), segment.to_arrays()
        del arrays["alive"]
        try:
            checksum = write_arrays(path, arrays)
            status = path.stat()
            file = SegmentFile(path.name, status.st_size, status.st_mtime_ns, checksum)
            self._sound.add(file)
            if not file.is_mapped:
                return replace(segment, file=file)
            return replace(self._read(segment.searcher.comparator, file), alive=segment.alive)
        except BaseException:
            _remove(path)
            raise

    def save(self, index: Index, note: bytes = b"", *, tidy: bool = True) -> Index:
        """Make `index` the folder's, writing only its new segments. Returns it as mapped.

        `note` is kept in the manifest. With `tidy`, the files of other segments are removed.
        The bytes of deleted rows stay in their files until `Index.purged` rebuilds those.
        """
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        segments = [each if self._has(each.file) else self.write(each) for each in index.segments]
        saved, synced = [], self._named()
        for segment in segments:
            assert segment.file
            if segment.file.name not in synced:
                _sync(self.path / segment.file.name)
            alive = np.packbits(segment.alive).tobytes() if segment.has_deleted else b""
            saved.append(SavedSegment(segment.file, alive))
        content = msgspec.msgpack.encode(
            Manifest(FORMAT_VERSION, _name_of(index.comparator), saved, note)
        )
        draft = self._new_path("part")
        try:
            draft.touch(0o600)
            draft.write_bytes(xxhash.xxh3_128_digest(content) + content)
            _sync(draft)
            draft.replace(self.path / MANIFEST)
        finally:
            _remove(draft)
        if tidy:
            self._sound &= {each.file for each in saved}
            self.remove_unused()
        return replace(index, segments=tuple(segments))

    def load(self, comparator: Comparator[Any]) -> Index:
        """The saved index. `InvalidIndex` is raised if there is none, or it is damaged.

        All of its files are read against their checksums. `salvage` opens a large one sooner.
        """
        index, damaged = self.salvage(comparator, self.manifest())
        damaged += [segment.file.name for segment in self.damaged(index) if segment.file]
        if damaged:
            raise self._invalid(f"its file {damaged[0]} is missing or damaged")
        return index

    def manifest(self) -> Manifest:
        try:
            sealed = (self.path / MANIFEST).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            raise self._invalid("no index is saved there") from None
        checksum, content = sealed[:_CHECKSUM_BYTES], sealed[_CHECKSUM_BYTES:]
        if checksum != xxhash.xxh3_128_digest(content):
            raise self._invalid("its manifest is damaged")
        with suppress(msgspec.DecodeError):
            manifest = msgspec.msgpack.decode(content, type=Manifest)
            if manifest.version == FORMAT_VERSION:
                return manifest
        raise self._invalid("another release saved it")

    def salvage(
        self, comparator: Comparator[Any], manifest: Manifest, held: Iterable[Segment] = ()
    ) -> tuple[Index, list[str]]:
        """An index of a manifest's sound segments, and the names of the other files.

        Segments that are `held` already are not mapped again.
        Past `CHECKED_AT_ONCE`, a file with the size and time that it was written with is taken as
        sound, so that a large index opens at once. `damaged` reads those too.
        """
        if manifest.comparator != _name_of(comparator):
            problem = f"its index is for {manifest.comparator}, not {_name_of(comparator)}"
            raise InvalidIndex(str(self.path), problem, "give the comparator that it was built for")
        mapped = {segment.file.name: segment for segment in held if segment.file}
        segments, damaged, unchecked = [], [], CHECKED_AT_ONCE
        for saved in sorted(manifest.segments, key=lambda each: each.file.size):
            try:
                file = self._as_it_is(saved.file)
                if file not in self._sound:
                    unchecked -= file.size
                    if unchecked >= 0 or file != saved.file:
                        self._check(file)
                segment = mapped.get(file.name)
                if segment is None or segment.file != file:
                    segment = self._read(comparator.ranking.comparator, file)
            except (FileNotFoundError, ValueError, KeyError, TypeError, msgspec.DecodeError):
                damaged.append(saved.file.name)
                continue
            alive = np.ones(len(segment.alive), np.bool_)
            if saved.alive:
                bits = np.frombuffer(saved.alive, np.uint8)
                alive = np.unpackbits(bits, count=len(alive)).view(np.bool_)
            segments.append(replace(segment, alive=alive))
        return Index(comparator, tuple(segments)), damaged

    def damaged(self, index: Index) -> list[Segment]:
        """The segments whose files fail their checksums. Each file is read only once for this."""
        found = []
        for segment in index.segments:
            if segment.file and segment.file not in self._sound:
                try:
                    self._check(segment.file)
                except FileNotFoundError:  # a later manifest has done with it
                    pass
                except ValueError:
                    found.append(segment)
        return found

    def overwritten(self, index: Index) -> bool:
        """Whether a mapped file has been written to, which makes it unsafe to search."""
        for segment in index.segments:
            if segment.file and segment.file.is_mapped:
                with suppress(FileNotFoundError):  # a mapping outlives its file's name
                    if self._as_it_is(segment.file) != segment.file:
                        return True
        return False

    def release(self, index: Index) -> None:
        """Let go of the mapped pages that were read for single rows, but not of those scanned.

        They stay in the system's cache, which then gives them up first when memory is short.
        """
        for segment in index.segments if hasattr(mmap, "MADV_DONTNEED") else ():
            if segment.file and (mapping := self._mappings.get(segment.file.name)):
                start = (segment.searcher.scanned_bytes // mmap.PAGESIZE + 2) * mmap.PAGESIZE
                if start < len(mapping):
                    mapping.madvise(mmap.MADV_DONTNEED, start)

    def remove_unused(self) -> None:
        """Remove the files that the manifest does not name, such as those a crash left."""
        named = self._named()
        for name in self.files():
            if name not in named:
                _remove(self.path / name)

    def files(self) -> list[str]:
        """The names of the segments' files, finished or not."""
        return [path.name for path in self.path.iterdir() if _is_ours(path.name)]

    def _named(self) -> set[str]:
        try:
            return {saved.file.name for saved in self.manifest().segments}
        except InvalidIndex:
            return set()

    def _has(self, file: SegmentFile | None) -> bool:
        if file is None or not (self.path / file.name).exists():
            return False
        is_intact = self._as_it_is(file) == file
        if file.is_mapped and not is_intact:  # writing it anew would give the damage a checksum
            raise self._invalid(f"its file {file.name} has been written to")
        return is_intact

    def _as_it_is(self, file: SegmentFile) -> SegmentFile:
        status = os.stat(f"{self.path}/{file.name}")  # noqa: PTH116 - searches wait for this
        return SegmentFile(file.name, status.st_size, status.st_mtime_ns, file.checksum)

    def _check(self, file: SegmentFile) -> None:
        if checksum_of(self.path / file.name) != file.checksum:
            raise ValueError("the checksum differs")
        self._sound.add(file)

    def _read(self, comparator: Comparator[Any], file: SegmentFile) -> Segment:
        path = self.path / file.name
        if not file.is_mapped:
            return Segment.from_arrays(comparator, arrays_in(np.fromfile(path, np.uint8)), file)
        with path.open("rb") as opened:
            # Copy-on-write, though nothing writes: numba would compile anew for read-only arrays.
            mapping = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_COPY)
        self._mappings.setdefault(file.name, mapping)
        return Segment.from_arrays(comparator, arrays_in(np.frombuffer(mapping, np.uint8)), file)

    def _new_path(self, suffix: str) -> Path:
        return self.path / f"{secrets.token_hex(12)}.{suffix}"

    def _invalid(self, problem: str) -> InvalidIndex:
        return InvalidIndex(str(self.path), problem, "build the index and save it")


def _name_of(comparator: Comparator[Any]) -> str:
    return f"{type(comparator).__name__}({comparator.name})"


def _sync(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows refuses while it is mapped, so a later call removes it
        path.unlink()
