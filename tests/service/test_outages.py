"""One service, while its Redis cache and its Redis store fail in every way."""

import resource
import sqlite3
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import pytest

from graphkin_kernels import GraphkinError
from graphkin_service.errors import CannotStart, StoreFull, StoreUnavailable
from graphkin_service.storage import sqlite_file
from graphkin_service.storage.records import Contents, Job
from graphkin_service.storage.redis import RedisStore
from graphkin_service.storage.sqlite import SqliteStore
from tests.graphs import PATH_ABA, awkward_graphs
from tests.servers import DURABLE, Graphkin, Redis, free_port, wait_until
from tests.service.stores import snapshot

GRAPHS = awkward_graphs(9, 20, nodes=(5, 9))
PASSWORD = DURABLE["requirepass"]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outages")
    with (
        Redis(folder / "store", **DURABLE) as store,
        Redis(folder / "cache", requirepass=PASSWORD) as cache,
        Graphkin(folder, store_url=store.url, cache_url=cache.url, store_seconds=1) as server,
    ):
        server.store, server.cache = store, cache
        yield server
    assert PASSWORD not in server.log.read_text()


@contextmanager
def down(redis):
    redis.kill()
    yield
    redis.start()


def frozen(redis):
    return redis.frozen()


@contextmanager
def flushed(redis):
    redis.client.flushall()
    yield


@contextmanager
def full(redis):
    redis.client.config_set("maxmemory", 1)
    yield
    redis.client.config_set("maxmemory", 0)


@contextmanager
def flushed_and_full(redis):
    with flushed(redis), full(redis):
        yield


@contextmanager
def garbled(redis):
    client = redis.client
    keys = client.keys()
    values = client.mget(keys)
    spoilt = [values[1], b"", b"junk", values[3][:-8], values[4][:-1] + b"\x01"]
    client.mset(dict(zip(keys, spoilt, strict=False)))
    client.delete(keys[-1])
    client.rpush(keys[-1], "another type")
    yield


@contextmanager
def unable_to_save(redis):
    blocker = redis.folder / "dump.rdb"
    blocker.mkdir()
    redis.client.config_set("save", "3600 1")
    redis.client.bgsave()
    wait_until(lambda: redis.client.info()["rdb_last_bgsave_status"] == "err")
    yield
    blocker.rmdir()
    redis.client.config_set("save", "")


def timed(call):
    start = time.monotonic()
    return call(), time.monotonic() - start


@pytest.mark.parametrize("fault", [down, frozen, flushed, flushed_and_full, garbled])
def test_answers_stay_right_and_prompt_without_the_cache(service, server, fault):
    embed = partial(service.post, "/embed", graphs=GRAPHS)
    expected = server.post("/embed", graphs=GRAPHS)["embeddings"]

    def cached():
        return embed()["cache"]["hits"] == 20 == service.cache.client.dbsize()

    wait_until(cached, seconds=10)
    with fault(service.cache):
        answers, seconds = zip(*(timed(embed) for _ in range(5)), strict=True)
        assert service.answers()
    assert all(answer["embeddings"] == expected for answer in answers)
    assert answers[0]["cache"]["misses"] == (6 if fault is garbled else 20)
    assert max(seconds) < 0.5
    wait_until(cached, seconds=10)


def batch(*ids):
    return [PATH_ABA | {"id": each} for each in ids]


@pytest.mark.parametrize("fault", [down, frozen])
def test_an_unreachable_store_gives_503_and_spares_the_rest(service, name, fault):
    service.upsert(name, batch("kept"))
    with fault(service.store):
        refusal = service.upsert(name, batch("a", "b"), status=503)
        assert refusal["code"] == "store_unavailable"
        assert PASSWORD not in str(refusal)
        with ThreadPoolExecutor(20) as pool:
            get = partial(service.call, "GET", status=503)
            reads = pool.map(get, ["/readyz", *[f"/collections/{name}"] * 19])
            assert service.post("/similarity", a=PATH_ABA, b=PATH_ABA)["similarity"] == 1
            assert service.call("GET", "/healthz")
            assert timed(lambda: list(reads))[1] < 2.5  # about one timeout, not one each
    wait_until(service.answers, seconds=10)
    # A write that timed out may have landed, but only whole and only once.
    collection = service.call("GET", f"/collections/{name}")
    assert (collection["count"], collection["revision"]) in [(1, 1), (3, 3)]


@pytest.mark.parametrize("fault", [full, unable_to_save])
def test_a_full_store_gives_507_and_can_still_be_read(service, name, fault):
    service.upsert(name, batch("kept"))
    with fault(service.store):
        assert service.upsert(name, batch("a", "b"), status=507)["code"] == "store_full"
        service.call(
            "PUT", f"/models/{name}", {"collection": name, "predictor": "none"}, status=507
        )
        assert service.call("GET", f"/collections/{name}/graphs")["graphs"][0]["id"] == "kept"
        assert service.answers()
    assert service.upsert(name, batch("a", "b"))["revision"] == 3


def test_redis_running_out_of_disk_in_mid_write_loses_nothing(service, name):
    service.upsert(name, batch("kept"))
    redis = service.store
    size = max(path.stat().st_size for path in redis.folder.glob("appendonlydir/*.incr.aof"))
    resource.prlimit(redis.process.pid, resource.RLIMIT_CORE, (0, 0))
    resource.prlimit(redis.process.pid, resource.RLIMIT_FSIZE, (size + 100_000,) * 2)
    service.upsert(name, batch(*range(5000)), status=503)
    redis.kill()
    redis.start()
    assert service.call("GET", f"/collections/{name}")["count"] == 1


def test_no_batch_is_cut_off_at_maxmemory_and_deleting_makes_room(durable_redis):
    client, written = durable_redis.client, []
    client.config_set("maxmemory", client.info()["used_memory"] + 3_000_000)

    def write_until_refused():
        for number in range(100):
            store.upsert("c", {f"{number}-{at}": bytes(200) for at in range(2500)}, {})
            written.append(number)

    with closing(RedisStore(durable_redis.url)) as store:
        store.add_job(Job("1", "fit", 0, 0))
        with pytest.raises(StoreFull):
            write_until_refused()
        collection, graphs = snapshot(store, "c")
        assert collection.count == len(graphs) == 2500 * len(written) > 0
        with full(durable_redis):
            assert store.save_job(Job("1", "fit", 0, 0, "failed"))
            store.delete_job("1")
            assert store.delete_graph("c", "0-0")
            assert store.delete_collection("c")


def test_a_full_sqlite_file_refuses_the_whole_batch(tmp_path, monkeypatch):
    def connect_to_a_small_disk(*arguments, connect=sqlite3.connect, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA max_page_count = 50")
        return db

    monkeypatch.setattr(sqlite3, "connect", connect_to_a_small_disk)
    with closing(SqliteStore(tmp_path / "store")) as store:
        before = store.upsert("c", {"kept": b"1"}, {}).collection
        with pytest.raises(StoreFull):
            store.upsert("c", dict.fromkeys(map(str, range(1000)), bytes(1000)), {})
        assert snapshot(store, "c") == (before, {"kept": b"1"})
        assert store.upsert("c", {"small": b"1"}, {}).collection.count == 2


def test_a_long_sqlite_write_keeps_no_reader_out_and_no_writer_past_the_wait(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_file, "_WAIT_SECONDS", 0.3)

    def refused(store):
        with pytest.raises(StoreUnavailable, match="locked"):
            store.upsert("c", {}, {})

    def meanwhile():
        with closing(SqliteStore(tmp_path / "store")) as other, ThreadPoolExecutor(12) as pool:
            assert other.collections("", 9) == []
            assert timed(lambda: list(pool.map(refused, [store, *[other] * 11])))[1] < 2
        yield from ()

    with closing(SqliteStore(tmp_path / "store")) as store:
        store.restore(Contents(), meanwhile(), replace=False)
        assert store.upsert("c", {"a": b"1"}, {}).collection.count == 1


def test_no_sqlite_write_starts_before_the_last_has_had_its_checkpoint(tmp_path, monkeypatch):
    class Lingering(sqlite3.Connection):
        def __exit__(self, *error):
            """A checkpoint runs here: after SQLite has let go of its lock, and before we return."""
            wrote = self.total_changes
            super().__exit__(*error)
            if wrote and waiting:
                with pytest.raises(StoreUnavailable, match="locked"):
                    waiting.pop().upsert("c", {}, {})

    monkeypatch.setattr(sqlite_file, "_WAIT_SECONDS", 0.05)
    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Lingering))
    with closing(SqliteStore(tmp_path / "s")) as one, closing(SqliteStore(tmp_path / "s")) as two:
        waiting = [two]
        one.upsert("c", {"a": b"1"}, {})
    assert not waiting


def test_sqlites_log_shrinks_again_after_a_large_write(tmp_path):
    with closing(SqliteStore(tmp_path / "store")) as store:
        store.upsert("c", {"large": bytes(24 * 2**20)}, {})
        store.upsert("c", {"small": b"1"}, {})
        assert (tmp_path / "store-wal").stat().st_size <= 16 * 2**20


def test_connections_that_redis_closed_or_that_lead_to_a_former_primary_are_replaced(
    durable_redis, redis_server
):
    client = durable_redis.client
    with closing(RedisStore(durable_redis.url)) as store:
        client.client_kill_filter(_type="normal", skipme=True)
        assert store.upsert("c", {"a": b"1"}, {}).collection.revision == 1
        client.replicaof("127.0.0.1", redis_server.port)
        with pytest.raises(StoreUnavailable, match="replica"):
            store.upsert("c", {"a": b"1"}, {})
        wait_until(lambda: len(client.client_list("normal")) == 1, seconds=5)


def test_a_url_names_its_database_or_is_refused(durable_redis):
    server = durable_redis.url.removesuffix("/0")
    for database in ("/staging", "/1/2", "/99"):
        with pytest.raises(GraphkinError, match="database number"):
            RedisStore(server + database)
    for ending in ("", "/", "/0?decode_responses=true"):
        with closing(RedisStore(server + ending)) as store:
            store.upsert("c", {"a": b"\xff"}, {})
            assert snapshot(store, "c")[1] == {"a": b"\xff"}


@pytest.mark.parametrize("lax", [("appendfsync", "everysec"), ("no-appendfsync-on-rewrite", "yes")])
def test_a_redis_that_syncs_late_gets_a_warning(durable_redis, caplog, lax):
    RedisStore(durable_redis.url).close()
    assert not caplog.text
    durable_redis.client.config_set(*lax)
    RedisStore(durable_redis.url).close()
    assert f"set {lax[0]} to" in caplog.text


@pytest.mark.parametrize(
    ("options", "cure"),
    [({}, "--appendonly yes"), (DURABLE | {"maxmemory_policy": "allkeys-lru"}, "noeviction")],
)
def test_a_redis_that_could_lose_data_is_refused(tmp_path, options, cure):
    with Redis(tmp_path, **options) as redis:
        with pytest.raises(CannotStart, match=cure):
            RedisStore(redis.url)
        assert redis.client.dbsize() == 0


def test_no_error_quotes_the_password(durable_redis):
    here, closed = f"127.0.0.1:{durable_redis.port}", f"127.0.0.1:{free_port()}"
    for url in [
        f"redis://:hunter2@{here}",
        f"redis://:hunter2@{closed}",
        f"redis://:hunter2/x@{here}",
        f"redis://:hunter2#x@{here}",
        f"http://:hunter2@{here}",
        f"redis://{here}?hunter2=1",
    ]:
        with pytest.raises(GraphkinError) as refusal:
            RedisStore(url)
        assert "hunter" not in "".join(traceback.format_exception(refusal.value))
