"""Copying a whole store to a file and back, a page at a time, while it is in use.

The file is gzip, whose checksum shows damage. Inside are a line naming the format and its version,
then MessagePack records, each after its length in four bytes. The last record is the `Contents`.
"""

import gzip
import os
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import replace as changed

from graphkin_service.errors import AlreadyExists, InvalidBackup, NotFound
from graphkin_service.storage.base import Store, listed
from graphkin_service.storage.records import (
    FINISHED,
    Contents,
    Graphs,
    Saved,
    SavedJob,
    SavedModel,
    interrupted,
)

BACKUP_VERSION = 1

_MAGIC = b"graphkin backup "
_decode = msgspec.msgpack.Decoder(Saved | Contents).decode


def back_up(store: Store, path: Path, *, replace: bool = False) -> Contents:
    """Each collection is saved as of one revision. `path` appears only once it is complete."""
    if path.exists() and not (replace and path.is_file()):
        raise AlreadyExists(str(path), "it exists", "name a new file, or add --replace")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
        draft = Path(folder) / path.name
        draft.touch(0o600)
        with draft.open("wb") as file:
            contents = write_backup(store, file)
            os.fsync(file.fileno())
        draft.replace(path)
    return contents


def write_backup(store: Store, file: IO[bytes]) -> Contents:
    """If this breaks off, what was written lacks its last record and no restore takes it."""
    contents = Contents()
    with gzip.open(file, "wb", compresslevel=1) as packed:
        packed.write(b"%b%d\n" % (_MAGIC, BACKUP_VERSION))
        for record in map(msgspec.msgpack.encode, _everything(store, contents)):
            packed.write(len(record).to_bytes(4, "little"))
            packed.write(record)
    file.flush()
    return contents


def restore(open_store: Callable[[], Store], path: Path, *, replace: bool = False) -> Contents:
    try:
        file = path.open("rb")
    except PermissionError:
        cure = "have its owner pipe it to `graphkin restore -`"
        raise InvalidBackup(str(path), "this user may not read it", cure) from None
    with file:
        return restore_from(open_store, file, str(path), replace=replace)


def restore_from(
    open_store: Callable[[], Store], file: IO[bytes], name: str, *, replace: bool = False
) -> Contents:
    """The whole file is checked before the store is opened, so a pipe is first copied to disk."""
    if not file.seekable():
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            return restore_from(open_store, copy, name, replace=replace)
    for record in _read(file, name):
        contents = record
    assert isinstance(contents, Contents)
    store = open_store()
    try:
        store.restore(contents, _to_restore(file, name, contents), replace=replace)
    finally:
        store.close()
    return contents


def _everything(store: Store, contents: Contents) -> Iterator[Saved | Contents]:
    # Jobs, models, graphs: whatever a saved thing made or was made from is then no older than it.
    for job in listed(store.jobs, lambda job: job.id):
        contents.jobs += 1
        if job.status in FINISHED:
            yield SavedJob(job, store.job_attachment(job.id))
        else:
            yield SavedJob(interrupted(job), None)
    for model in listed(store.models, lambda model: model.name):
        if saved := _whole_model(store, model.name):
            contents.models.append(model.name)
            yield saved
    for collection in listed(store.collections, lambda collection: collection.name):
        with suppress(NotFound):  # deleted meanwhile: the contents leave it out
            for page in store.follow(collection.name):
                yield Graphs(page.collection, page.changes, page.restart)
            contents.collections[collection.name] = page.collection.count
    yield contents


def _whole_model(store: Store, name: str) -> SavedModel | None:
    """A refit may land between reading the record and reading the data."""
    while model := store.model(name):
        data = store.model_data(name)
        if data is not None and store.model(name) == model:
            return SavedModel(model, data)
    return None


def _to_restore(file: IO[bytes], name: str, contents: Contents) -> Iterator[Saved]:
    # New identities, so that every process drops its indexes of the collections replaced.
    uids = {each: uuid.uuid4().hex for each in contents.collections}
    for record in _read(file, name):
        if isinstance(record, Graphs):
            saved = record.collection
            if saved.name in uids:
                uid = uids[saved.name]
                fresh = changed(saved, uid=uid, stamp=uid, deletions=0, horizon=saved.revision)
                yield changed(record, collection=fresh)
        elif isinstance(record, SavedJob):  # or those of an old backup would be deleted at once
            yield changed(record, job=changed(record.job, expires=None))
        elif isinstance(record, SavedModel):
            yield record
        elif record != contents:
            raise InvalidBackup(name, "it changed while it was read", "try again")


def _read(file: IO[bytes], name: str) -> Iterator[Saved | Contents]:
    cure = "use a complete file written by `graphkin backup`"
    record = None
    try:
        file.seek(0)
        with gzip.open(file) as packed:
            heading = packed.readline(64)
            if not heading.startswith(_MAGIC):
                raise InvalidBackup(name, "not a Graphkin backup", cure)
            if (version := int(heading.removeprefix(_MAGIC))) > BACKUP_VERSION:
                problem = f"its format is version {version}, and this Graphkin reads up to "
                raise InvalidBackup(name, f"{problem}{BACKUP_VERSION}", "upgrade Graphkin")
            while length := packed.read(4):
                if isinstance(record, Contents):
                    raise ValueError("records after the last")
                yield (record := _decode(packed.read(int.from_bytes(length, "little"))))
        if not isinstance(record, Contents):
            raise EOFError
    except (gzip.BadGzipFile, zlib.error, EOFError, ValueError, MemoryError):
        raise InvalidBackup(name, "damaged, cut short or not a backup", cure) from None
