"""Bounds on reading a file that cannot be trusted: how far it may expand, and when to give up."""

import io
from collections.abc import Callable
from typing import IO, Any

from graphkin.errors import GraphkinError


class ReadStopped(GraphkinError):
    """Reading ended early. This is no `ReadError`, so `on_error` never skips it."""


class ReadLimitExceeded(ReadStopped):
    """A file expands, or says that it will expand, past `max_bytes`."""


class ReadCancelled(ReadStopped):
    """The caller no longer wants the graphs."""


class Limits:
    """Counts the bytes of one upload. Readers pass over a file many times, but it counts once."""

    def __init__(self, max_bytes: int, is_cancelled: Callable[[], bool]) -> None:
        self._max_bytes, self._is_cancelled = max_bytes, is_cancelled
        self._sizes: dict[str, int] = {}
        self._total = 0

    def check_cancelled(self) -> None:
        if self._is_cancelled():
            raise ReadCancelled("reading was cancelled")

    def reserve(self, file: str, size: int) -> None:
        """Note that `file` expands to at least `size` bytes."""
        self.check_cancelled()
        if (growth := size - self._sizes.get(file, 0)) > 0:
            self._sizes[file] = size
            self._total += growth
        if self._total > self._max_bytes:
            raise ReadLimitExceeded(
                f"{file}: expands to more than {self._max_bytes:,} bytes: split it, "
                "or read it with the SDK"
            )


class MeteredFile(io.RawIOBase):
    """Tells `reserve` how far into a file the reading has come."""

    def __init__(self, file: IO[bytes], reserve: Callable[[int], None]) -> None:
        self._file, self._reserve = file, reserve

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(min(len(buffer), 2**20))
        self._reserve(self._file.tell())
        buffer[: len(data)] = data
        return len(data)

    def tell(self) -> int:
        return self._file.tell()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        # Seeking forward in a compressed file expands all that it passes.
        while whence == io.SEEK_END and self.read(2**20):
            pass
        if whence == io.SEEK_SET:
            while offset > self.tell() and self.read(min(offset - self.tell(), 2**20)):
                pass
        return self._file.seek(offset, whence)
