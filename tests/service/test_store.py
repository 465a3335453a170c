"""One suite for every kind of store."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial

import numpy as np
import pytest
from msgspec.structs import replace

from graphkin_kernels import InvalidGraph
from graphkin_service.errors import CannotStart, NotFound
from graphkin_service.storage import base, records
from graphkin_service.storage.base import KeyTaken
from graphkin_service.storage.records import Job, StoredModel
from graphkin_service.storage.redis import RedisStore
from graphkin_service.storage.sqlite import SqliteStore
from tests.service.stores import snapshot


@pytest.fixture(params=["sqlite", "redis"])
def reopen(request, tmp_path):
    """Opens the same store at each call, as another process would."""
    if request.param == "redis":
        return partial(RedisStore, request.getfixturevalue("durable_redis").url)
    return partial(SqliteStore, tmp_path / "store.sqlite")


@pytest.fixture
def store(reopen):
    with closing(reopen()) as opened:
        yield opened


def test_followers_stay_equal_to_the_collection_and_the_log_stays_bounded(store, monkeypatch):
    monkeypatch.setattr(base, "_PAGE", 4)
    monkeypatch.setattr(records, "SPARE_DELETIONS", 2)
    rng, expected = np.random.default_rng(0), {}
    followers = {pace: (None, {}) for pace in (1, 7, 60)}
    for step in range(300):
        keys = [f"k\x00{key}" for key in rng.integers(40, size=3)]
        if step % 100 < 30 or not expected:
            graphs = dict.fromkeys(keys, b"%d" % step)
            store.upsert("c", graphs, {})
            expected |= graphs
        elif step == 150:
            assert store.delete_collection("c")
            expected = {}
            continue
        else:
            for key in keys:
                assert store.delete_graph("c", key) == (expected.pop(key, None) is not None)
        assert store.graphs("c", keys) == list(map(expected.get, keys))
        collection, log, _ = store.changes("c", 0, 1000)
        assert (collection.count, len(log)) == (len(expected), len(expected) + collection.deletions)
        assert len(log) <= 2 * len(expected) + 2
        for pace, (since, seen) in followers.items():
            if step % pace == 0:
                for page in store.follow("c", since):
                    seen = ({} if page.restart else seen) | {k: g for _, k, g in page.changes}
                followers[pace] = page.collection, seen
                assert {key: graph for key, graph in seen.items() if graph} == expected
    assert snapshot(store, "c")[1] == expected


def test_a_snapshot_never_shows_half_an_upsert(store, monkeypatch):
    monkeypatch.setattr(base, "_PAGE", 16)

    def write(versions):
        for version in versions:
            store.upsert("c", dict.fromkeys(map(str, range(40)), b"%d" % version), {})

    write([0])
    writers = [threading.Thread(target=write, args=[range(at, 60, 2)]) for at in (1, 2)]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        graphs = snapshot(store, "c")[1]
        assert (len(graphs), len(set(graphs.values()))) == (40, 1)
    assert store.collection("c").revision == 60 * 40


def test_a_refused_upsert_leaves_nothing(store):
    before = store.upsert("c", {"a": b"1"}, {"node_attributes": 2}).collection
    with pytest.raises(InvalidGraph):
        store.upsert("c", {"b": b"2"}, {"node_attributes": 3})
    assert snapshot(store, "c") == (before, {"a": b"1"})


def test_without_replacing_only_a_different_graph_is_refused(store):
    store.upsert("c", {"é\0": b"1", "b": b"1", "gone": b"1"}, {}, replace=False)
    store.delete_graph("c", "gone")
    graphs = {"é\0": b"1", "b": b"1", "gone": b"2"}
    for _ in range(2):
        before = store.upsert("c", graphs, {}, replace=False).collection
    with pytest.raises(KeyTaken) as refusal:
        store.upsert("c", {"new": b"3", "é\0": b"3", "b": b"3"}, {}, replace=False)
    assert refusal.value.key == "é\0"
    assert snapshot(store, "c") == (before, graphs)


def test_of_simultaneous_writers_that_do_not_replace_one_wins(store, reopen):
    together = threading.Barrier(4, timeout=30)

    def write(graph):
        won = {}
        with closing(reopen()) as own:
            for key in map(str, range(10)):
                together.wait()
                with suppress(KeyTaken):
                    own.upsert("c", {key: graph}, {}, replace=False)
                    won[key] = graph
        return won.items()

    with ThreadPoolExecutor(4) as pool:
        wins = [win for won in pool.map(write, [b"a", b"b", b"c", b"d"]) for win in won]
    assert len(wins) == 10
    assert snapshot(store, "c")[1] == dict(wins)


def test_simultaneous_writers_are_each_told_what_they_overwrote(store):
    store.upsert("c", {"same": b"0", "gone": b"0"}, {})
    store.delete_graph("c", "gone")

    def write(number):
        return store.upsert("c", {"same": b"0", "gone": b"0", "own": b"%d" % number}, {})

    with ThreadPoolExecutor(8) as pool:
        told = [(each.replaced, sorted(each.unchanged)) for each in pool.map(write, range(8))]
    assert sorted(told) == [(0, ["same"]), *[(1, ["gone", "same"])] * 7]


def test_absent_things(store):
    assert store.collection("x") is store.changes("x", 0, 9) is store.job("x") is None
    assert store.model("x") is store.model_data("x") is store.model_version("x") is None
    assert store.graphs("x", ["k"]) == [None]
    assert not store.delete_collection("x")
    assert not store.delete_graph("x", "k")
    assert not store.delete_model("x")
    with pytest.raises(NotFound):
        snapshot(store, "x")


def test_a_model_lands_with_its_job_unless_that_was_cancelled(store):
    model, job = StoredModel("m", "v1", {"task": None}), Job("1", "fit", 0, 0)
    store.add_job(job)
    store.add_job(replace(job, id="2"))
    assert store.save_job(replace(job, status="succeeded"), model=(model, b"one"), attachment=b"x")
    assert store.save_job(replace(job, id="2", status="cancelled"))
    late = (replace(model, version="v2"), b"two")
    assert not store.save_job(replace(job, id="2", status="succeeded"), model=late)
    assert (store.model("m"), store.model_version("m"), store.model_data("m")) == (
        model,
        "v1",
        b"one",
    )
    assert [(each.id, each.status) for each in store.jobs("", 9)] == [
        ("1", "succeeded"),
        ("2", "cancelled"),
    ]
    assert (store.job_attachment("1"), store.job_attachment("2")) == (b"x", None)


def test_the_owner_of_a_deleted_job_cannot_bring_it_back(store):
    store.add_job(job := Job("1", "fit", 0, 0))
    store.delete_job("1")
    assert not store.save_job(replace(job, status="running"))
    assert not store.save_job(
        replace(job, status="succeeded"), model=(StoredModel("m", "v", {}), b"")
    )
    assert (store.job("1"), store.jobs("", 9), store.model("m")) == (None, [], None)


def test_listings_are_in_order(store):
    for name in "cab":
        store.upsert(name, {}, {})
        store.put_model(StoredModel(name, "v", {}), b"data")
    assert store.delete_model("c")
    assert [each.name for each in store.collections("a", 1)] == ["b"]
    assert [each.name for each in store.models("", 9)] == ["a", "b"]


def test_widths_may_change_only_with_every_graph(store):
    store.upsert("c", {"a": b"1", "b": b"1"}, {"node_attributes": 2, "edge_attributes": 0})
    assert store.upsert("c", {"a": b"2"}, {"edge_attributes": 1}).collection.widths == {
        "node_attributes": 2,
        "edge_attributes": 1,
    }
    with pytest.raises(InvalidGraph):
        store.upsert("c", {"a": b"3", "x": b"3"}, {"node_attributes": 3})
    after = store.upsert("c", dict.fromkeys("abx", b"4"), {"node_attributes": 3}).collection
    assert (after.widths, after.count, after.revision) == ({"node_attributes": 3}, 3, 6)


def test_names_and_keys_stay_text(store):
    names = ["*", "a", "a:b", "a\r\nFLUSHALL", "(a", "{a}", "-", "+", "é/😀", "'\"]]--", "format"]
    for name in names:
        store.upsert(name, {name: name.encode(), "": b"empty"}, {})
        store.put_model(StoredModel(name, name, {}), name.encode())
    assert store.delete_collection(names[0])
    assert store.delete_model(names[0])
    rest = sorted(names[1:])
    assert [each.name for each in store.collections("", 99)] == rest
    assert [each.name for each in store.models(rest[0], 99)] == rest[1:]
    for name in rest:
        assert snapshot(store, name)[1] == {name: name.encode(), "": b"empty"}
        assert store.model_data(name) == name.encode()


def test_a_large_batch_keeps_its_order(store):
    graphs = {str(key): b"%d" % key for key in range(20_000, 0, -1)}
    store.upsert("c", graphs, {})
    assert list(snapshot(store, "c")[1].items()) == list(graphs.items())
    assert store.graphs("c", list(graphs)) == list(graphs.values())


def test_large_graphs_come_in_small_pages(store):
    graphs = {str(key): bytes(2**20) for key in range(20)}
    store.upsert("c", graphs, {})
    assert [len(page.changes) for page in store.follow("c")] == [8, 8, 4]
    assert snapshot(store, "c")[1] == graphs


def test_many_threads_of_two_processes_lose_no_write(store, reopen):
    def write(number):
        ours = (store, other)[number % 2]
        ours.upsert("c", {f"kept {number}": b"1", f"gone {number}": b"1"}, {})
        assert ours.delete_graph("c", f"gone {number}")

    with closing(reopen()) as other, ThreadPoolExecutor(16) as pool:
        list(pool.map(write, range(64)))
    collection, graphs = snapshot(store, "c")
    assert (collection.count, collection.revision, len(graphs)) == (64, 192, 64)


def test_a_newer_format_is_refused(store, reopen, monkeypatch):
    monkeypatch.setattr(base, "FORMAT_VERSION", base.FORMAT_VERSION - 1)
    with pytest.raises(CannotStart, match="upgrade Graphkin"):
        reopen()
