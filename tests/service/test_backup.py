"""Backups, from each kind of store to each."""

import gzip
import sqlite3
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import pytest
from msgspec import msgpack
from msgspec.structs import replace

from graphkin_service.errors import AlreadyExists, InvalidBackup, StoreFull, StoreUnavailable
from graphkin_service.storage import backup, base
from graphkin_service.storage.backup import back_up, restore
from graphkin_service.storage.records import Contents, Job, SavedModel, StoredModel
from graphkin_service.storage.redis import RedisStore
from graphkin_service.storage.redis_connection import RedisConnection
from graphkin_service.storage.redis_restore import Staging
from graphkin_service.storage.sqlite import SqliteStore
from tests.servers import fill as fill_disk
from tests.servers import small_disk
from tests.service.stores import snapshot

KINDS = ["sqlite", "redis"]
MODEL = StoredModel("m", "v1", {"task": None})


@pytest.fixture
def make(tmp_path, durable_redis, monkeypatch):
    """Gives a new store of a kind, with `again` to open it once more."""
    monkeypatch.setattr(base, "_PAGE", 4)
    monkeypatch.setattr(base, "_LISTING_PAGE", 2)
    numbers = iter(range(16))

    def new(kind):
        if kind == "redis":
            again = partial(RedisStore, f"{durable_redis.url[:-1]}{next(numbers)}")
        else:
            again = partial(SqliteStore, tmp_path / f"{next(numbers)}.sqlite")
        store = stores.enter_context(closing(again()))
        store.again = again
        return store

    with ExitStack() as stores:
        yield new


def fill(store):
    store.upsert("big", {f"g\0{n}": b"%d" % n for n in range(10)}, {"node_attributes": 2})
    store.upsert("big", {"g\0001": b"newer"}, {})
    store.delete_graph("big", "g\0002")
    store.upsert("empty", {}, {})
    store.upsert("é*", {"a": b"1"}, {})
    done = Job("1", "fit", 5.0, 6.0, "succeeded", 1.0, {"score": 0.5})
    store.add_job(Job("1", "fit", 5.0, 5.0))
    store.save_job(done, model=(MODEL, bytes(range(256))), attachment=b"\xff")
    return store


def records(path):
    with path.open("rb") as file:
        return list(backup._read(file, "file"))


def everything(store):
    collections = [
        (c.name, c.count, c.revision, c.widths, list(snapshot(store, c.name)[1].items()))
        for c in store.collections("", 99)
    ]
    models = [(m, store.model_data(m.name)) for m in store.models("", 99)]
    return collections, models, [(j, store.job_attachment(j.id)) for j in store.jobs("", 99)]


@pytest.fixture
def file(make, tmp_path):
    back_up(fill(make("sqlite")), tmp_path / "file")
    return tmp_path / "file"


@pytest.mark.parametrize("first", KINDS)
@pytest.mark.parametrize("second", KINDS)
def test_everything_moves(make, tmp_path, first, second):
    source, target = fill(make(first)), make(second)
    saved = back_up(source, tmp_path / "file")
    assert saved == Contents({"big": 9, "empty": 0, "é*": 1}, ["m"], 1)
    assert restore(target.again, tmp_path / "file") == saved
    assert everything(target) == everything(source)
    for store in (source, target):
        store.upsert("big", {"g\0002": b"back", "g\0003": b"other"}, {})
        assert not store.save_job(Job("1", "fit", 0, 0))
    assert everything(target) == everything(source)


@pytest.mark.parametrize("kind", KINDS)
def test_writes_during_a_backup_leave_it_at_one_revision(make, tmp_path, kind, monkeypatch):
    source, target = fill(make(kind)), make(kind)
    source.upsert("doomed", dict.fromkeys("abcdef", b"1"), {})
    source.add_job(Job("2", "fit", 0, 0, "running"))
    read = source.changes
    meanwhile = {
        "big": lambda: (
            source.upsert("big", {"g\0000": b"late", "g\0009": b"late"}, {}),
            source.delete_graph("big", "g\0003"),
        ),
        "doomed": lambda: source.delete_collection("doomed"),
    }

    def changes(name, after, *rest):
        if after and name in meanwhile:
            meanwhile.pop(name)()
        return read(name, after, *rest)

    monkeypatch.setattr(source, "changes", changes)
    back_up(source, tmp_path / "file")
    restore(target.again, tmp_path / "file")
    assert not meanwhile
    assert everything(target)[:2] == everything(source)[:2]
    assert (target.job("2").status, target.job("2").error["code"]) == ("failed", "interrupted")


@pytest.mark.parametrize("kind", KINDS)
def test_only_replace_overwrites_and_only_what_the_backup_names(make, file, kind):
    target = make(kind)
    target.upsert("big", {"old": b"1", "older": b"1"}, {})
    target.delete_graph("big", "older")
    target.upsert("other", {"a": b"1"}, {})
    target.add_job(Job("1", "evaluate", 0, 0))
    before, followed = everything(target), target.collection("big")
    with pytest.raises(AlreadyExists, match=r"collection 'big'.*--replace"):
        restore(target.again, file)
    assert everything(target) == before
    restore(target.again, file, replace=True)
    assert snapshot(target, "big")[1] == snapshot(fill(make("sqlite")), "big")[1]
    assert next(target.follow("big", followed)).restart
    assert target.upsert("big", {"older": b"2"}, {}).collection.deletions == 0
    assert (target.collection("other").count, target.job("1").kind) == (1, "evaluate")


@pytest.mark.parametrize("kind", KINDS)
def test_a_restore_that_breaks_off_changes_nothing(make, file, kind, durable_redis):
    target = make(kind)
    target.upsert("big", {"old": b"1"}, {})
    before, keys = everything(target), durable_redis.client.info("keyspace")
    *entries, contents = records(file)

    def breaking():
        yield from entries
        assert everything(target) == before
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        target.restore(contents, breaking(), replace=True)
    assert (everything(target), durable_redis.client.info("keyspace")) == (before, keys)


def test_redis_keeps_what_is_written_during_a_restore(make, file):
    target = make("redis")
    *entries, contents = records(file)

    def overtaken():
        yield from entries
        target.put_model(replace(MODEL, version="newer"), b"2")

    with pytest.raises(AlreadyExists):
        target.restore(contents, overtaken(), replace=False)
    assert (target.model_version("m"), target.collections("", 9)) == ("newer", [])


def test_a_restore_clears_what_a_killed_one_left_and_needs_room(file, durable_redis):
    again, client = partial(RedisStore, durable_redis.url), durable_redis.client
    killed = Staging(RedisConnection(durable_redis.url, 5)).__enter__()
    killed.add(SavedModel(replace(MODEL, name="left"), b"1"))
    client.config_set("maxmemory", 1)

    with pytest.raises(StoreFull):
        restore(again, file)
    client.config_set("maxmemory", 0)
    restore(again, file)
    with pytest.raises(StoreUnavailable, match="another restore"):
        killed.publish(replace=True)
    assert (client.keys("graphkin:restore:*"), again().model("left")) == ([], None)


def test_a_damaged_file_is_refused_before_the_store_is_opened(file):
    whole = file.read_bytes()
    plain = gzip.decompress(whole)
    damaged = [whole[:length] for length in range(0, len(whole), 7)]
    for at in range(20, len(whole) - 9, 7):
        flipped = whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :]
        with suppress(OSError, EOFError, zlib.error):
            if gzip.decompress(flipped) == plain:  # a flip can point at an equal run of bytes
                continue
        damaged.append(flipped)
    damaged += [gzip.compress(plain[:length]) for length in range(0, len(plain), 7)]
    last = len(msgpack.encode(records(file)[-1])) + 4
    damaged += [whole[:-1], gzip.compress(plain[:-last])]
    for content in [*damaged, whole + whole, b"SQLite format 3\0"]:
        file.write_bytes(content)
        with pytest.raises(InvalidBackup):
            restore(pytest.fail, file)
    file.write_bytes(gzip.compress(plain.replace(b"backup 1", b"backup 2")))
    with pytest.raises(InvalidBackup, match="upgrade Graphkin"):
        restore(pytest.fail, file)


def test_a_failed_backup_leaves_the_last_one(make, file, tmp_path):
    before, store = file.read_bytes(), make("sqlite")
    with pytest.raises(AlreadyExists):
        back_up(store, file)
    with closing(sqlite3.connect(tmp_path / "1.sqlite")) as db:
        db.execute("DROP TABLE models")
    with pytest.raises(StoreUnavailable):
        back_up(store, file, replace=True)
    assert (file.read_bytes(), list(tmp_path.glob(".file*"))) == (before, [])
    assert file.stat().st_mode & 0o077 == 0


def test_the_command_does_not_back_up_a_store_that_is_not_there(tmp_path):
    command = [Path(sys.executable).parent / "graphkin", "backup", "file", "--data-dir", "typo"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, list(tmp_path.iterdir())) == (1, [])
    assert run.stderr.startswith("graphkin: --data-dir: there is no store in typo")


def graphkin(*words, **options):
    command = [Path(sys.executable).parent / "graphkin", *words]
    return subprocess.run(command, capture_output=True, check=True, **options)


def test_a_store_on_a_full_disk_is_piped_to_another(tmp_path):
    with small_disk(tmp_path / "disk", 2) as disk:
        path = disk / "graphkin.sqlite"
        with closing(fill(SqliteStore(path))) as store:
            before = everything(store)
        filler = fill_disk(disk)
        saved = graphkin("backup", "-", "--data-dir", disk)
        with closing(SqliteStore(path)) as store:
            assert everything(store) == before
            with pytest.raises(StoreFull):
                store.upsert("c", {"a": b"1"}, {})
            with ThreadPoolExecutor(4) as pool:
                reads = pool.map(store.collection, ["big"] * 2000)
                next(reads)
                filler.unlink()
                store.upsert("c", {"a": b"1"}, {})
                assert all(reads)
            assert snapshot(store, "c")[1] == {"a": b"1"}
    assert saved.stderr.startswith(b"Saved 3 collections")
    graphkin("restore", "-", "--data-dir", tmp_path / "new", input=saved.stdout)
    with closing(SqliteStore(tmp_path / "new" / "graphkin.sqlite")) as store:
        assert everything(store) == before


def test_a_read_succeeds_when_room_returns_just_after_it_found_none(tmp_path, monkeypatch):
    with small_disk(tmp_path / "disk", 2) as disk:
        path = disk / "graphkin.sqlite"
        with closing(fill(SqliteStore(path))) as store:
            before = everything(store)
        filler = fill_disk(disk)

        class FreesRoomOnClosing(sqlite3.Connection):
            def close(self):
                filler.unlink(missing_ok=True)
                super().close()

        monkeypatch.setattr(
            sqlite3, "connect", partial(sqlite3.connect, factory=FreesRoomOnClosing)
        )
        with closing(SqliteStore(path)) as store:
            assert not filler.exists()
            assert everything(store) == before
            store.upsert("c", {"a": b"1"}, {})
            assert snapshot(store, "c")[1] == {"a": b"1"}
