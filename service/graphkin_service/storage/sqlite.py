"""The embedded store: one SQLite file, with a write-ahead log that is synced at every commit."""

import sqlite3
import stat
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from msgspec import json

from graphkin_kernels.runtime.budget import checkpoint
from graphkin_service.errors import StoreFull, StoreUnavailable
from graphkin_service.storage.base import (
    FINISHED,
    FORMAT_VERSION,
    PAGE_BYTES,
    REMEMBERED_WRITES,
    Change,
    Collection,
    Contents,
    Graphs,
    Job,
    KeyTaken,
    Saved,
    SavedModel,
    Store,
    StoredModel,
    Upserted,
    check_format,
)

# A log entry's row id is its collection's number followed by these bits of the change's number,
# so the table itself is in log order and needs no second index.
_CHANGE_BITS = 40
_LAST_CHANGE = (1 << _CHANGE_BITS) - 1
_KEYS_PER_QUERY = 500
_WAIT_SECONDS, _POLL_SECONDS = 60.0, 0.1
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
_PRAGMAS = f"""
    PRAGMA schema_version;  -- opens the log, so that a lack of room shows here
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;  -- macOS does not reach the disk otherwise
    PRAGMA journal_size_limit = {16 * 2**20};  -- or the log stays as large as the largest write
"""

# Large values come last in their rows, so reading the others never touches overflow pages.
_SCHEMA = (
    "CREATE TABLE collections (number INTEGER PRIMARY KEY, name TEXT UNIQUE, record BLOB)",
    "CREATE TABLE log (position INTEGER PRIMARY KEY, collection INTEGER, key TEXT, graph BLOB)",
    "CREATE UNIQUE INDEX log_keys ON log (collection, key)",
    "CREATE TABLE models (name TEXT PRIMARY KEY, version TEXT, record BLOB, data BLOB)",
    "CREATE TABLE jobs (id TEXT PRIMARY KEY, finished INTEGER, record BLOB, attachment BLOB)",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
# Made by the first write that misses it, so that a store of release 0.1.0 opens without a write.
_STAMPS = "CREATE TABLE IF NOT EXISTS stamps (position INTEGER PRIMARY KEY, stamp TEXT)"


class SqliteStore(Store):
    kind = "sqlite"

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        self._writer, self._opening = threading.Lock(), threading.Lock()
        _make_private(path)
        check_format(version := self._value("PRAGMA user_version"))
        if self._value("PRAGMA journal_mode") != "wal":
            self._rows("PRAGMA journal_mode = WAL")
        if not version:
            with self._writing() as db:
                if not db.execute("PRAGMA user_version").fetchone()[0]:  # nobody else was first
                    for statement in _SCHEMA:
                        db.execute(statement)

    def ping(self) -> None:
        self._rows("SELECT 1 FROM collections LIMIT 1")

    def close(self) -> None:
        with suppress(Empty):
            while True:
                self._idle.get_nowait().close()

    def collection(self, name: str) -> Collection | None:
        with self._connection() as db:
            return _find(db, name)[1]

    def collections(self, after: str, limit: int) -> list[Collection]:
        query = "SELECT record FROM collections WHERE name > ? ORDER BY name LIMIT ?"
        return [json.decode(row[0], type=Collection) for row in self._rows(query, after, limit)]

    def upsert(
        self,
        name: str,
        graphs: Mapping[str, bytes],
        widths: Mapping[str, int],
        *,
        replace: bool = True,
    ) -> Upserted:
        with self._writing() as db:
            db.execute("INSERT OR IGNORE INTO collections (name) VALUES (?)", (name,))
            number, before = _find(db, name)
            before = before or Collection(name, uuid.uuid4().hex)
            replaced, unchanged, revived = set(), [], 0
            for key, stored in _look_up(db, number, list(graphs)):
                if stored is None:
                    revived += 1
                elif stored == graphs[key]:
                    unchanged.append(key)
                else:
                    replaced.add(key)
            if replaced and not replace:
                raise KeyTaken(next(key for key in graphs if key in replaced))
            after = before.after_upsert(
                len(graphs), len(replaced) + len(unchanged), revived, widths
            )
            positions = count((number << _CHANGE_BITS) + before.revision + 1)
            db.executemany(
                f"INSERT OR REPLACE INTO log VALUES (?, {number}, ?, ?)",
                zip(positions, graphs, graphs.values(), strict=False),
            )
            _remember(db, number, before)
            _record(db, after)
            return Upserted(after, len(replaced), unchanged)

    def delete_graph(self, name: str, key: str) -> bool:
        with self._writing() as db:
            number, before = _find(db, name)
            if before is None:
                return False
            after = before.after_delete()
            if not db.execute(
                "UPDATE log SET position = ?, graph = NULL "
                "WHERE collection = ? AND key = ? AND graph IS NOT NULL",
                ((number << _CHANGE_BITS) + after.revision, number, key),
            ).rowcount:
                return False
            if not after.deletions:
                db.execute("DELETE FROM log WHERE collection = ? AND graph IS NULL", (number,))
            _remember(db, number, before)
            _record(db, after)
            return True

    def delete_collection(self, name: str) -> bool:
        with self._writing() as db:
            number, collection = _find(db, name)
            _clear(db, number)
            db.execute("DELETE FROM collections WHERE number = ?", (number,))
            return collection is not None

    def graphs(self, name: str, keys: Sequence[str]) -> list[bytes | None]:
        with self._reading() as db:
            found = dict(_look_up(db, _find(db, name)[0], keys))
        return [found.get(key) for key in keys]

    def _read_log(
        self, name: str, after: int, limit: int, writes: int
    ) -> tuple[Collection, list[Change], str | None] | None:
        with self._reading() as db:
            number, collection = _find(db, name)
            if collection is None:
                return None
            query = (
                f"SELECT position & {_LAST_CHANGE}, key, graph FROM log "
                "WHERE position BETWEEN ? AND ? ORDER BY position LIMIT ?"
            )
            changes, size = [], 0
            with closing(db.execute(query, (*_span(number, after), limit))) as rows:
                for change in rows:
                    changes.append(change)
                    if (size := size + len(change[2] or b"")) >= PAGE_BYTES:
                        break
            if writes >= collection.writes:
                return collection, changes, None
            query = "SELECT stamp FROM stamps WHERE position = ?"
            (stamp,) = db.execute(query, (_stamp_position(number, writes),)).fetchone() or (None,)
            return collection, changes, stamp

    def put_model(self, model: StoredModel, data: bytes) -> None:
        with self._writing() as db:
            _put_model(db, model, data)

    def model_version(self, name: str) -> str | None:
        version: str | None = self._value("SELECT version FROM models WHERE name = ?", name)
        return version

    def model(self, name: str) -> StoredModel | None:
        record = self._value("SELECT record FROM models WHERE name = ?", name)
        return json.decode(record, type=StoredModel) if record else None

    def model_data(self, name: str) -> bytes | None:
        data: bytes | None = self._value("SELECT data FROM models WHERE name = ?", name)
        return data

    def models(self, after: str, limit: int) -> list[StoredModel]:
        query = "SELECT record FROM models WHERE name > ? ORDER BY name LIMIT ?"
        return [json.decode(row[0], type=StoredModel) for row in self._rows(query, after, limit)]

    def delete_model(self, name: str) -> bool:
        with self._writing() as db:
            return db.execute("DELETE FROM models WHERE name = ?", (name,)).rowcount > 0

    def add_job(self, job: Job) -> None:
        with self._writing() as db:
            db.execute("INSERT INTO jobs VALUES (?, 0, ?, NULL)", (job.id, json.encode(job)))

    def save_job(
        self,
        job: Job,
        *,
        model: tuple[StoredModel, bytes] | None = None,
        attachment: bytes | None = None,
    ) -> bool:
        with self._writing() as db:
            if not db.execute(
                "UPDATE jobs SET finished = ?, record = ?, attachment = ? "
                "WHERE id = ? AND NOT finished",
                (job.status in FINISHED, json.encode(job), attachment, job.id),
            ).rowcount:
                return False
            if model:
                _put_model(db, *model)
            return True

    def job(self, job_id: str) -> Job | None:
        record = self._value("SELECT record FROM jobs WHERE id = ?", job_id)
        return json.decode(record, type=Job) if record else None

    def job_attachment(self, job_id: str) -> bytes | None:
        data: bytes | None = self._value("SELECT attachment FROM jobs WHERE id = ?", job_id)
        return data

    def jobs(self, after: str, limit: int) -> list[Job]:
        query = "SELECT record FROM jobs WHERE id > ? ORDER BY id LIMIT ?"
        return [json.decode(row[0], type=Job) for row in self._rows(query, after, limit)]

    def delete_job(self, job_id: str) -> None:
        with self._writing() as db:
            db.execute("DELETE FROM jobs WHERE id = ?", (job_id,))

    def restore(self, contents: Contents, entries: Iterable[Saved], *, replace: bool) -> None:
        with self._writing() as db:
            if not replace:
                self.refuse_overwriting(contents)
            for entry in entries:
                if isinstance(entry, Graphs):
                    _restore_page(db, entry)
                elif isinstance(entry, SavedModel):
                    _put_model(db, entry.model, entry.data)
                else:
                    row = (entry.job.id, json.encode(entry.job), entry.attachment)
                    db.execute("INSERT OR IGNORE INTO jobs VALUES (?, 1, ?, ?)", row)

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with self._connection() as db:
            return db.execute(query, values).fetchall()

    def _value(self, query: str, *values: Any) -> Any:
        rows = self._rows(query, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connection(writing=True) as db, self._turn(), db:
            db.execute("BEGIN IMMEDIATE")
            db.execute(_STAMPS)
            yield db

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        """For queries that must all see one moment."""
        with self._connection() as db, db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def _turn(self) -> Iterator[None]:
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
    def _connection(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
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
        with self._opening:
            try:
                db = _connect(self._path, "")
                stack.callback(self._idle.put, db)
                return db
            except sqlite3.OperationalError as error:
                if writing or error.sqlite_errorcode not in _NO_ROOM:
                    raise
        # The log's index is a file, for which a full disk has no room. This reader keeps its own
        # in memory. Any connection opened beside it would be read-only for good, so none may be.
        stack.enter_context(self._opening)
        return stack.enter_context(closing(_connect(self._path, "?mode=ro&readonly_shm=1")))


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


def _find(db: sqlite3.Connection, name: str) -> tuple[int, Collection | None]:
    """A collection's number and record. Numbers start at 1, so 0 matches no entry."""
    query = "SELECT number, record FROM collections WHERE name = ?"
    number, record = db.execute(query, (name,)).fetchone() or (0, None)
    return number, json.decode(record, type=Collection) if record else None


def _record(db: sqlite3.Connection, collection: Collection) -> None:
    query = "UPDATE collections SET record = ? WHERE name = ?"
    db.execute(query, (json.encode(collection), collection.name))


def _remember(db: sqlite3.Connection, number: int, before: Collection) -> None:
    row = (_stamp_position(number, before.writes), before.version.stamp)
    db.execute("INSERT OR REPLACE INTO stamps VALUES (?, ?)", row)


def _stamp_position(number: int, writes: int) -> int:
    return (number << _CHANGE_BITS) + 1 + writes % REMEMBERED_WRITES


def _clear(db: sqlite3.Connection, number: int) -> None:
    for table in ("log", "stamps"):
        db.execute(f"DELETE FROM {table} WHERE position BETWEEN ? AND ?", _span(number, 0))


def _span(number: int, after: int) -> tuple[int, int]:
    first = number << _CHANGE_BITS
    return first + min(after, _LAST_CHANGE) + 1, first + _LAST_CHANGE


def _look_up(db: sqlite3.Connection, number: int, keys: Sequence[str]) -> Iterator[tuple[str, Any]]:
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        some = keys[start : start + _KEYS_PER_QUERY]
        marks = ",".join("?" * len(some))
        query = f"SELECT key, graph FROM log WHERE collection = ? AND key IN ({marks})"
        yield from db.execute(query, (number, *some)).fetchall()


def _put_model(db: sqlite3.Connection, model: StoredModel, data: bytes) -> None:
    row = (model.name, model.version, json.encode(model), data)
    db.execute("INSERT OR REPLACE INTO models VALUES (?, ?, ?, ?)", row)


def _restore_page(db: sqlite3.Connection, page: Graphs) -> None:
    db.execute("INSERT OR IGNORE INTO collections (name) VALUES (?)", (page.collection.name,))
    number, _ = _find(db, page.collection.name)
    if page.restart:
        _clear(db, number)
    first = number << _CHANGE_BITS
    db.executemany(
        f"INSERT OR REPLACE INTO log VALUES ({first} + ?, {number}, ?, ?)",
        (change for change in page.changes if change[2] is not None),
    )
    db.executemany(
        f"DELETE FROM log WHERE collection = {number} AND key = ?",
        ((key,) for _, key, graph in page.changes if graph is None),
    )
    _record(db, page.collection)
