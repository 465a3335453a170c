"""What an index's snapshot holds, who may read it, and what damage to it does."""

import os
from contextlib import closing

import numpy as np
import pytest

from graphkin_kernels import GraphBatch, make_method
from graphkin_service.api.schemas.collections import UpsertRequest
from graphkin_service.engine import Engine
from graphkin_service.indexing import snapshots
from graphkin_service.services import collections
from graphkin_service.settings import Settings
from graphkin_service.storage import open_store
from tests.graphs import PATH_ABA, random_graphs
from tests.servers import wait_until

WL = make_method("wl")
GRAPHS = [
    graph | {"id": f"patient-{n}.", "metadata": {f"key-{n}.": f"secret-{n}."}}
    for n, graph in enumerate(random_graphs(0, 20))
]


@pytest.fixture(params=["sqlite", "redis"])
def settings(request, tmp_path):
    url = request.getfixturevalue("durable_redis").url if request.param == "redis" else None
    return Settings(data_dir=tmp_path / "data", store_url=url)


def save(engine, method=WL, name="c", graphs=GRAPHS):
    collections.upsert(engine, name, UpsertRequest(graphs=graphs))
    return engine.indexes.build(name, method, lambda done: None)


def on_disk(settings):
    return b"".join(path.read_bytes() for path in settings.data_dir.glob("indexes/*.npz"))


def traces(settings, number):
    held = on_disk(settings)
    return [word for word in (b"patient", b"key", b"secret") if b"%b-%d." % (word, number) in held]


def test_only_the_owner_may_read_what_is_written(settings):
    before = os.umask(0)
    try:
        with closing(Engine(settings)) as engine:
            save(engine)
            written = [settings.data_dir, *settings.data_dir.rglob("*")]
            assert any(path.suffix == ".npz" for path in written)
            assert [path for path in written if path.stat().st_mode & 0o077] == []
    finally:
        os.umask(before)


def test_graphs_leave_a_snapshot_whoever_removes_them_and_without_a_search(settings):
    with closing(Engine(settings)) as engine:
        save(engine)
    with closing(Engine(settings)), closing(open_store(settings)) as other:
        assert len(traces(settings, 3)) == 3
        other.delete_graph("c", "patient-3.")
        other.upsert("c", {"patient-4.": b'{"id":"patient-4.","edges":[[0,1]]}'}, {})
        wait_until(lambda: not traces(settings, 3) + traces(settings, 4), 30)
        assert len(traces(settings, 5)) == 3
        other.delete_collection("c")
        wait_until(lambda: not list(settings.data_dir.glob("indexes/*")), 30)


@pytest.mark.parametrize("name", ["wl", "wegl", "geometric_walk"])
def test_a_cleaned_snapshot_still_serves_and_a_new_one_holds_no_deleted_graph(tmp_path, name):
    settings, batch = Settings(data_dir=tmp_path), GraphBatch.from_graphs(GRAPHS)
    method = make_method(name).fit(batch)
    with closing(Engine(settings)) as engine:
        save(engine, method)
        collections.delete_graph(engine, "c", "patient-3.")
    assert (traces(settings, 3), len(traces(settings, 4))) == ([], 3)
    with closing(Engine(settings)) as engine:
        assert [each["status"] for each in collections.get(engine, "c")["indexes"]] == ["saved"]
        index = engine.indexes.current("c", method).index
        (hits,) = index.search(method.represent(batch.take([3])), 20, exact=True).neighbours
        expected = dict(zip(batch.ids, method.gram(batch.take([3]), batch)[0], strict=True))
        del expected["patient-3."]
        assert {hit.id: hit.similarity for hit in hits} == pytest.approx(expected)
        collections.delete_graph(engine, "c", "patient-4.")
        engine.indexes.build("c", method, lambda done: None)
        assert (traces(settings, 4), len(traces(settings, 5))) == ([], 3)


def test_no_flipped_bit_gets_past_loading_or_breaks_a_listing(tmp_path):
    with closing(Engine(Settings(data_dir=tmp_path))) as engine:
        collection = save(engine).collection
    (path,) = tmp_path.glob("indexes/*.npz")
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    with closing(open_store(Settings(data_dir=tmp_path))) as store:
        assert snapshots.Snapshots(store, path.parent, 2**30).load(collection, WL)
        places = [*rng.integers(len(whole), size=700), *range(len(whole) - 300, len(whole))]
        for place in places:
            damaged = bytearray(whole)
            damaged[place] ^= 1 << rng.integers(8)
            path.write_bytes(damaged)
            saved = snapshots.Snapshots(store, path.parent, 2**30)
            ((_, about),) = saved.saved()
            assert about is None or about.collection == collection
            assert saved.load(collection, WL) is None


def test_a_listing_reads_the_folder_once_and_no_snapshot_twice(tmp_path, monkeypatch):
    with closing(Engine(Settings(data_dir=tmp_path))) as engine:
        for name in "abcde":
            save(engine, name=name, graphs=[PATH_ABA])
    calls = []
    with closing(Engine(Settings(data_dir=tmp_path))) as engine:
        engine.indexes.close()  # so that only the listings read
        every = engine.store.collections("", 9)
        collections.describe_all(engine, every)
        monkeypatch.setattr(snapshots, "ZipFile", lambda *_: calls.append("file"))
        monkeypatch.setattr(os, "scandir", lambda p, f=os.scandir: calls.append("folder") or f(p))
        described = collections.describe_all(engine, every)
    assert [[index["status"] for index in each["indexes"]] for each in described] == [["saved"]] * 5
    assert calls == ["folder"]
