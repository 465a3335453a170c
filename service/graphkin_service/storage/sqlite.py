"""The embedded store: one SQLite file, with a write-ahead log that is synced at every commit."""

import sqlite3
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any

from msgspec import json

from graphkin_service.storage.base import (
    FORMAT_VERSION,
    PAGE_BYTES,
    REMEMBERED_WRITES,
    KeyTaken,
    Store,
    Table,
    check_format,
)
from graphkin_service.storage.records import (
    FINISHED,
    Change,
    Collection,
    Contents,
    Edit,
    Edited,
    Graphs,
    Job,
    Saved,
    SavedModel,
    StoredModel,
    Upserted,
)
from graphkin_service.storage.sqlite_file import SqliteFile

# A log entry's row id is its collection's number followed by these bits of the change's number,
# so the table itself is in log order and needs no second index.
_CHANGE_BITS = 40
_LAST_CHANGE = (1 << _CHANGE_BITS) - 1
_KEYS_PER_QUERY, _ROWS_PER_INSERT = 500, 256

# Large values come last in their rows, so reading the others never touches overflow pages.
_SCHEMA = (
    "CREATE TABLE collections (number INTEGER PRIMARY KEY, name TEXT UNIQUE, record BLOB)",
    "CREATE TABLE log (position INTEGER PRIMARY KEY, collection INTEGER, key TEXT, graph BLOB)",
    "CREATE UNIQUE INDEX log_keys ON log (collection, key)",
    "CREATE TABLE models (name TEXT PRIMARY KEY, version TEXT, record BLOB, data BLOB)",
    "CREATE TABLE jobs (id TEXT PRIMARY KEY, finished INTEGER, record BLOB, attachment BLOB)",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_KEYS = {"collections": "name", "models": "name", "jobs": "id"}
# Made by the first write that misses it, so that a store of release 0.1.0 opens without a write.
_STAMPS = "CREATE TABLE IF NOT EXISTS stamps (position INTEGER PRIMARY KEY, stamp TEXT)"


class SqliteStore(Store):
    kind = "sqlite"

    def __init__(self, path: Path) -> None:
        self._db = SqliteFile(path)
        check_format(version := self._db.value("PRAGMA user_version"))
        if self._db.value("PRAGMA journal_mode") != "wal":
            self._db.rows("PRAGMA journal_mode = WAL")
        if not version:
            with self._writing() as db:
                if not db.execute("PRAGMA user_version").fetchone()[0]:  # nobody else was first
                    for statement in _SCHEMA:
                        db.execute(statement)

    def ping(self) -> None:
        self._db.rows("SELECT 1 FROM collections LIMIT 1")

    def close(self) -> None:
        self._db.close()

    def collection(self, name: str) -> Collection | None:
        with self._db.connection() as db:
            return _find(db, name)[1]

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
            changed, replaced, unchanged, revived = dict(graphs), set(), [], 0
            for key, stored in _look_up(db, number, list(graphs)):
                if stored is None:
                    revived += 1
                elif stored == graphs[key]:
                    unchanged.append(key)
                    del changed[key]
                else:
                    replaced.add(key)
            if replaced and not replace:
                raise KeyTaken(next(key for key in graphs if key in replaced))
            added = len(changed) - len(replaced)
            after = before.after_upsert(added, len(replaced), len(unchanged), revived, widths)
            _append(db, number, before.revision, changed)
            _save_stamp(db, number, before)
            _save_collection(db, after)
            return Upserted(after, len(replaced), unchanged)

    def edit(self, plan: Callable[[], Edit]) -> Edited:
        edit = plan()  # which may take long, so other writers are not kept waiting for it
        if not (edit.replacements or edit.deletions):
            return Edited(edit.collection, 0)
        with self._writing() as db:
            if self._is_outdated(edit):
                edit = plan()
            number, before = _find(db, edit.collection.name)
            assert before
            after = before.after_edit(len(edit.replacements), len(edit.deletions))
            changes = {**dict.fromkeys(edit.deletions), **edit.replacements}
            _append(db, number, before.revision, changes)
            if after.horizon > before.horizon:
                query = "DELETE FROM log WHERE position BETWEEN ? AND ? AND graph IS NULL"
                db.execute(query, _span(number, before.horizon))
            _save_stamp(db, number, before)
            _save_collection(db, after)
            return Edited(after, len(changes))

    def _is_outdated(self, edit: Edit) -> bool:
        keys = {*edit.replacements, *edit.deletions}
        return any(
            page.restart or not keys.isdisjoint(key for _, key, _ in page.changes)
            for page in self.follow(edit.collection.name, edit.collection)
        )

    def delete_collection(self, name: str) -> bool:
        with self._writing() as db:
            number, collection = _find(db, name)
            _clear(db, number)
            db.execute("DELETE FROM collections WHERE number = ?", (number,))
            return collection is not None

    def graphs(self, name: str, keys: Sequence[str]) -> list[bytes | None]:
        with self._db.reading() as db:
            found = dict(_look_up(db, _find(db, name)[0], keys))
        return [found.get(key) for key in keys]

    def _read_log(
        self, name: str, after: int, limit: int, writes: int
    ) -> tuple[Collection, list[Change], str | None] | None:
        with self._db.reading() as db:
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

    def _field(self, table: Table, name: str, field: str) -> bytes | None:
        value = self._db.value(f"SELECT {field} FROM {table} WHERE {_KEYS[table]} = ?", name)
        return value.encode() if isinstance(value, str) else value

    def _records(self, table: Table, after: str, limit: int) -> list[bytes]:
        key = _KEYS[table]
        query = f"SELECT record FROM {table} WHERE {key} > ? ORDER BY {key} LIMIT ?"
        return [record for (record,) in self._db.rows(query, after, limit)]

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._db.writing() as db:
            db.execute(_STAMPS)
            yield db


def _find(db: sqlite3.Connection, name: str) -> tuple[int, Collection | None]:
    """A collection's number and record. Numbers start at 1, so 0 matches no entry."""
    query = "SELECT number, record FROM collections WHERE name = ?"
    number, record = db.execute(query, (name,)).fetchone() or (0, None)
    return number, json.decode(record, type=Collection) if record else None


def _save_collection(db: sqlite3.Connection, collection: Collection) -> None:
    query = "UPDATE collections SET record = ? WHERE name = ?"
    db.execute(query, (json.encode(collection), collection.name))


def _save_stamp(db: sqlite3.Connection, number: int, before: Collection) -> None:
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


def _append(
    db: sqlite3.Connection, number: int, revision: int, changes: Mapping[str, bytes | None]
) -> None:
    """Many rows in a statement, since each statement waits for the GIL again."""
    first = (number << _CHANGE_BITS) + revision + 1
    values = list(chain.from_iterable(zip(count(first), changes, changes.values())))
    for start in range(0, len(values), 3 * _ROWS_PER_INSERT):
        some = values[start : start + 3 * _ROWS_PER_INSERT]
        rows = ",".join([f"(?, {number}, ?, ?)"] * (len(some) // 3))
        db.execute(f"INSERT OR REPLACE INTO log VALUES {rows}", some)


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
    _save_collection(db, page.collection)
