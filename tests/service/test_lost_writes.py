"""A store that goes back to an earlier state, and then reaches the same revision and count."""

import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest

from graphkin_kernels import GraphBatch, make_method
from graphkin_kernels.learn import Fit, fit_model
from graphkin_service.api.schemas.collections import UpsertRequest
from graphkin_service.engine import Engine
from graphkin_service.errors import StoreUnavailable
from graphkin_service.services import collections, models
from graphkin_service.settings import Settings
from graphkin_service.storage import base, open_store, sqlite
from graphkin_service.storage import redis as redis_store
from graphkin_service.storage.backup import back_up, restore
from tests.graphs import PATH_ABA, TRIANGLE_ABA
from tests.servers import DURABLE, Graphkin, Redis, wait_until
from tests.service.stores import saved_bytes, snapshot

WL = make_method("wl")


@contextmanager
def failover(primary):
    """A replica misses the writes of the block, is promoted, and takes over the address."""
    primary.client.config_set("repl-diskless-sync-delay", 0)
    password = DURABLE["requirepass"]
    with Redis(primary.folder / "replica", **DURABLE, masterauth=password) as replica:
        replica.client.replicaof("127.0.0.1", primary.port)
        wait_until(lambda: replica.client.info().get("master_link_status") == "up", 30)
        replica.client.config_set("masterauth", "cut off")
        primary.client.client_kill_filter(_type="slave")
        yield
        primary.kill()
        replica.client.replicaof("NO", "ONE")
        replica.client.config_set("port", primary.port)
        primary.process = replica.process
        replica.stop = lambda: None  # it is stopped as the primary


@contextmanager
def older_file(redis):
    folder = redis.folder / "appendonlydir"
    older = shutil.copytree(folder, redis.folder / "older")
    yield
    redis.kill()
    shutil.rmtree(folder)
    older.rename(folder)
    redis.start()


def named(graph, *ids):
    return [graph | {"id": each} for each in ids]


def found(server):
    answer = server.post("/search", collection="c", graphs=[PATH_ABA], method="wl", k=9)
    return sorted(hit["id"] for hit in answer["results"][0])


@pytest.mark.parametrize("loss", [failover, older_file])
def test_a_service_forgets_what_redis_lost(tmp_path, durable_redis, loss):
    with Graphkin(tmp_path, store_url=durable_redis.url) as server:
        server.upsert("c", named(PATH_ABA, "kept"))
        with loss(durable_redis):
            before = server.upsert("c", named(PATH_ABA, "lost", "last"))
            server.finished(server.post("/collections/c/indexes", method="wl"))
            assert found(server) == ["kept", "last", "lost"]
            cursor = server.call("GET", "/collections/c/graphs?limit=2")["next_cursor"]
            (saved,) = tmp_path.glob("*/indexes")
            stale = shutil.copytree(saved, tmp_path / "stale")
        wait_until(server.answers)
        after = server.upsert("c", named(TRIANGLE_ABA, "later") + named(PATH_ABA, "last"))
        assert after["revision"] == before["revision"]
        assert found(server) == ["kept", "last", "later"]
        refusal = server.call("GET", "/collections/c/graphs", params={"cursor": cursor}, status=422)
        assert refusal["field"] == "cursor"
        server.kill()
        shutil.rmtree(saved)
        stale.rename(saved)  # as a replica that was down all along would have it
        server.start()
        assert found(server) == ["kept", "last", "later"]


@pytest.fixture(params=["sqlite", "redis"])
def place(request, tmp_path):
    """Settings for a store, and a block whose writes it loses while it is open."""
    if request.param == "redis":
        redis = request.getfixturevalue("durable_redis")
        return Settings(data_dir=tmp_path, store_url=redis.url), lambda: older_file(redis)

    @contextmanager
    def older_copy():
        connect = sqlite3.connect
        with closing(connect(tmp_path / "graphkin.sqlite")) as db, closing(connect("")) as copy:
            db.backup(copy)
            yield
            copy.backup(db)

    return Settings(data_dir=tmp_path), older_copy


def upsert(engine, *ids):
    collections.upsert(engine, "c", UpsertRequest(graphs=named(PATH_ABA, *ids)))


def indexed_ids(engine):
    segments = engine.indexes.current("c", WL).index.segments
    return sorted(each for segment in segments for each in segment.contents().ids)


@pytest.mark.parametrize("later", ["", "x", "xy", "xyz"])
def test_an_index_is_right_however_far_the_new_history_has_come(place, later):
    settings, losing = place
    with closing(Engine(settings)) as engine:
        upsert(engine, "a", "b")
        with losing():
            upsert(engine, "l")
            upsert(engine, "m")
            engine.indexes.build("c", WL, lambda done: None)
        for each in later:
            upsert(engine, each)
        assert collections.get(engine, "c")["indexes"] == []
        with closing(Engine(settings)) as restarted:
            assert indexed_ids(restarted) == indexed_ids(engine) == ["a", "b", *later]


def test_a_graph_whose_deletion_was_lost_is_found_again(place):
    settings, losing = place
    with closing(Engine(settings)) as engine:
        upsert(engine, "a", "undeleted")
        engine.indexes.build("c", WL, lambda done: None)
        with losing():
            engine.store.delete_graph("c", "undeleted")
            wait_until(lambda: b"undeleted" not in saved_bytes(settings), 30)
        engine.store.delete_graph("c", "a")
        assert indexed_ids(engine) == ["undeleted"]
        with closing(Engine(settings)) as restarted:
            assert indexed_ids(restarted) == ["undeleted"]


def test_a_backup_holds_one_history(place, tmp_path, monkeypatch):
    settings, losing = place
    monkeypatch.setattr(base, "_PAGE", 2)
    elsewhere = Settings(data_dir=tmp_path / "restored")
    with closing(open_store(settings)) as store:
        store.upsert("c", {"kept": b"1"}, {})
        loss, read = losing(), store.changes
        loss.__enter__()
        store.upsert("c", {"lost": b"1", "last": b"1"}, {})

        def lose_after_the_first_page(*page):
            monkeypatch.setattr(store, "changes", read)
            first = read(*page)
            loss.__exit__(None, None, None)
            store.upsert("c", {"later": b"1", "last": b"1"}, {})
            return first

        monkeypatch.setattr(store, "changes", lose_after_the_first_page)
        back_up(store, tmp_path / "backup")
    restore(lambda: open_store(elsewhere), tmp_path / "backup")
    with closing(open_store(elsewhere)) as restored:
        assert list(snapshot(restored, "c")[1]) == ["kept", "later", "last"]


def test_a_job_can_tell_a_loss_from_a_later_change(place):
    settings, losing = place
    with closing(open_store(settings)) as store:
        kept = store.upsert("c", {"a": b"1"}, {}).collection
        with losing():
            lost = store.upsert("c", {"b": b"1"}, {}).collection
        store.upsert("c", {"c": b"1"}, {})
        store.require_not_lost(kept)
        with pytest.raises(StoreUnavailable, match="lost writes"):
            store.require_not_lost(lost)
        store.delete_collection("c")
        store.upsert("c", {}, {})
        store.require_not_lost(kept)


def test_only_the_latest_states_are_remembered(place, monkeypatch):
    for module in (sqlite, redis_store):
        monkeypatch.setattr(module, "REMEMBERED_WRITES", 3)
    with closing(open_store(place[0])) as store:
        states = []
        for key in "abcd":
            states.append(store.upsert("c", {key: b"1"}, {}).collection)
            store.delete_graph("c", key)
            states.append(store.collection("c"))
        assert list(map(store.continues, states)) == [False] * 4 + [True] * 4


def test_a_model_is_the_one_that_the_store_holds_now(place):
    settings, losing = place
    batch = GraphBatch.from_graphs([PATH_ABA, TRIANGLE_ABA])
    first, second = (
        fit_model(batch, Fit(method={"name": "wl", "iterations": rounds}, predictor="none"))
        for rounds in (1, 2)
    )
    with closing(Engine(settings)) as engine:
        models.import_file(engine, "m", first.to_bytes())
        with losing():
            models.import_file(engine, "m", second.to_bytes())
            assert engine.models.get("m").version == second.version
        assert engine.models.get("m").version == first.version
