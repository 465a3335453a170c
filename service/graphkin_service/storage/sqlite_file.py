"""Connections to one SQLite file: pooled, one writer at a time, and with its errors as ours."""

import sqlite3
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from graphkin_kernels.runtime import checkpoint
from graphkin_service.errors import StoreFull, StoreUnavailable

_WAIT_SECONDS, _POLL_SECONDS = 60.0, 0.1
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
_PRAGMAS = f"""
    PRAGMA schema_version;  -- opens the log, so that a lack of room shows here
    PRAGMA page_size = 16384;  -- of a new file: a bulk write takes half as long as with 4096
    PRAGMA cache_spill = 2048;  -- pages, or a bulk write puts some in the log many times
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;  -- macOS does not reach the disk otherwise
    PRAGMA journal_size_limit = {16 * 2**20};  -- or the log stays as large as the largest write
"""


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        self._writer, self._opening = threading.Lock(), threading.Lock()
        _make_private(path)

    def close(self) -> None:
        with suppress(Empty):
            while True:
                self._idle.get_nowait().close()

    def rows(self, query: str, *values: Any) -> list[Any]:
        with self.connection() as db:
            return db.execute(query, values).fetchall()

    def value(self, query: str, *values: Any) -> Any:
        rows = self.rows(query, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self.connection(writing=True) as db, self._write_lock(), db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """For queries that must all see one moment."""
        with self.connection() as db, db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def _write_lock(self) -> Iterator[None]:
        """Keeps other writers out until a commit has made its checkpoint, as SQLite does not.

        Before SQLite 3.51.3, a write beside a checkpoint can corrupt the file. An empty database
        is the lock between processes; threads queue first, as polling for it can starve one.
        """
        deadline = time.monotonic() + _WAIT_SECONDS

        def keep_waiting() -> None:
            checkpoint()
            if time.monotonic() > deadline:
                raise sqlite3.OperationalError("database is locked")

        while not self._writer.acquire(timeout=_POLL_SECONDS):
            keep_waiting()
        try:
            lock = sqlite3.connect(f"{self._path}-lock", timeout=_POLL_SECONDS)
            with closing(lock), lock:
                while not _begin(lock):
                    keep_waiting()
                yield
        finally:
            self._writer.release()

    @contextmanager
    def connection(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with ExitStack() as stack:
                try:
                    db = self._idle.get_nowait()
                    stack.callback(self._idle.put, db)
                except Empty:
                    db = self._open(stack, writing=writing)
                yield db
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) in _NO_ROOM:
                raise StoreFull("store", "the disk is full", "free some space") from error
            cure = "check the data directory and its disk, then try again"
            raise StoreUnavailable("store", f"SQLite says: {error}", cure) from error

    def _open(self, stack: ExitStack, *, writing: bool) -> sqlite3.Connection:
        """A new connection, which `stack` will put away."""
        with ExitStack() as opening:
            opening.enter_context(self._opening)
            try:
                return self._open_for_pool(stack)
            except sqlite3.OperationalError as error:
                if writing or error.sqlite_errorcode not in _NO_ROOM:
                    raise
            # The log's index is a file, for which a full disk has no room. This reader keeps its
            # own in memory.
            try:
                db = _connect(self._path, "?mode=ro&readonly_shm=1")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_CANTOPEN:
                    raise
                # Room has returned, and a connection that closed since has removed the log.
                return self._open_for_pool(stack)
            # Any connection opened beside it would be read-only for good, so none may be.
            stack.enter_context(opening.pop_all())
            return stack.enter_context(closing(db))

    def _open_for_pool(self, stack: ExitStack) -> sqlite3.Connection:
        db = _connect(self._path, "")
        stack.callback(self._idle.put, db)
        return db


def _connect(path: Path, options: str) -> sqlite3.Connection:
    uri = path.absolute().as_uri() + options
    db = sqlite3.connect(
        uri, uri=True, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        db.executescript(_PRAGMAS)
    except sqlite3.DatabaseError:
        db.close()
        raise
    return db


def _begin(db: sqlite3.Connection) -> bool:
    """False while another connection writes."""
    try:
        db.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
    return db.in_transaction


def _make_private(path: Path) -> None:
    """SQLite would let everyone read the files that it creates. Its logs take the file's mode."""
    for suffix in ("", "-lock"):
        with suppress(OSError):  # it exists, or SQLite will say what is wrong
            Path(f"{path}{suffix}").touch(0o600, exist_ok=False)
    for suffix in ("", "-lock", "-wal", "-shm"):
        with suppress(OSError):
            if (file := Path(f"{path}{suffix}")).stat().st_mode & stat.S_IROTH:
                file.chmod(0o600)
