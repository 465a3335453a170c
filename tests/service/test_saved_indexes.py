"""The indexes on disk: what they hold, who shares them, and what crashes and damage do."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec
import pytest

from graphkin_kernels import GraphBatch, make_method
from graphkin_kernels.search import Found, IndexFolder
from graphkin_service.api.schemas.collections import UpsertRequest
from graphkin_service.engine import Engine
from graphkin_service.indexing.updater import IndexUpdater
from graphkin_service.services import collections
from graphkin_service.settings import Settings
from graphkin_service.storage import open_store
from tests.graphs import PATH_ABA, random_graphs
from tests.servers import wait_until
from tests.service.stores import saved_bytes

WL = make_method("wl")
GRAPHS = [
    graph | {"id": f"patient-{n}.", "metadata": {f"key-{n}.": f"secret-{n}."}}
    for n, graph in enumerate(random_graphs(0, 20))
]


@pytest.fixture(params=["sqlite", "redis"])
def settings(request, tmp_path):
    url = request.getfixturevalue("durable_redis").url if request.param == "redis" else None
    return Settings(data_dir=tmp_path / "data", store_url=url)


@pytest.fixture(autouse=True)
def _prompt_upkeep(monkeypatch):
    monkeypatch.setattr("graphkin_service.indexing.indexes._UPKEEP_SECONDS", 0.05)


def save(engine, method=WL, name="c", graphs=GRAPHS):
    collections.upsert(engine, name, UpsertRequest(graphs=graphs))
    return engine.indexes.build(name, method, lambda done: None)


def traces(settings, number):
    held = saved_bytes(settings)
    return [word for word in (b"patient", b"key", b"secret") if b"%b-%d." % (word, number) in held]


def test_only_the_owner_may_read_what_is_written(settings):
    before = os.umask(0)
    try:
        with closing(Engine(settings)) as engine:
            save(engine)
            written = [settings.data_dir, *settings.data_dir.rglob("*")]
            assert any(path.suffix == ".segment" for path in written)
            assert [path for path in written if path.stat().st_mode & 0o077] == []
    finally:
        os.umask(before)


def test_graphs_leave_the_files_whoever_removes_them_and_without_a_search(settings):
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
def test_a_cleaned_index_still_serves(tmp_path, name):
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


def test_a_listing_reads_the_folder_once_and_no_manifest_twice(tmp_path, monkeypatch):
    with closing(Engine(Settings(data_dir=tmp_path))) as engine:
        for name in "abcde":
            save(engine, name=name, graphs=[PATH_ABA])
    calls = []
    with closing(Engine(Settings(data_dir=tmp_path))) as engine:
        engine.indexes.close()  # so that only the listings read
        every = engine.store.collections("", 9)
        collections.describe_all(engine, every)
        monkeypatch.setattr(IndexFolder, "manifest", lambda *_: calls.append("file"))
        monkeypatch.setattr(os, "scandir", lambda p, f=os.scandir: calls.append("folder") or f(p))
        described = collections.describe_all(engine, every)
    assert [[index["status"] for index in each["indexes"]] for each in described] == [["saved"]] * 5
    assert calls == ["folder"]


def test_files_of_the_first_release_go_and_others_stay(tmp_path):
    (folder := tmp_path / "indexes").mkdir()
    for name in (f"{'a' * 32}-{'b' * 32}.npz", "notes.txt"):
        (folder / name).write_text("text")
    Engine(Settings(data_dir=tmp_path)).close()
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_the_least_used_index_makes_room_on_the_disk(tmp_path):
    with closing(Engine(Settings(data_dir=tmp_path))) as engine:
        save(engine, name="a")
        size = len(saved_bytes(engine.settings))
    with closing(Engine(Settings(data_dir=tmp_path, index_disk_bytes=int(2.5 * size)))) as engine:
        uids = [save(engine, name=name).collection.uid for name in "bc"]
    assert sorted(path.name[:32] for path in tmp_path.glob("indexes/*")) == sorted(uids)


def test_an_index_serves_where_nothing_can_be_written(tmp_path):
    (tmp_path / "indexes").write_text("in the way")
    with closing(Engine(Settings(data_dir=tmp_path))) as engine:
        assert len(save(engine).index) == 20


MANY = [graph | {"id": f"g{n:04}"} for n, graph in enumerate(random_graphs(1, 1200, nodes=(3, 8)))]
QUERIES = WL.represent(GraphBatch.from_graphs(MANY[::100]))
DIES_IN_A_BUILD = """
import os, sys
from graphkin_kernels import make_method
from graphkin_kernels.search import IndexFolder, changes
from graphkin_service.engine import Engine
from graphkin_service.indexing import backend
from graphkin_service.settings import Settings
from graphkin_service.storage import base

changes.SEGMENT_ROWS, base._PAGE, backend._SECONDS_BETWEEN_SAVES = 250, 100, 0
write, written = IndexFolder.write, []

def write_and_die(folder, segment):
    written.append(write(folder, segment))
    return os._exit(9) if len(written) == 4 else written[-1]

IndexFolder.write = write_and_die
Engine(Settings(data_dir=sys.argv[1])).indexes.current("c", make_method("wl"))
"""


class TestManySegments:
    @pytest.fixture(autouse=True)
    def _small_mapped_segments(self, monkeypatch, tmp_path):
        monkeypatch.setattr("graphkin_kernels.search.changes.SEGMENT_ROWS", 250)
        monkeypatch.setattr("graphkin_kernels.search.segments._SMALLEST_MAPPED", 0)
        self.folder, self.computed, represent = tmp_path, [], type(WL).represent
        self.expected = WL.compare(QUERIES, WL.represent(GraphBatch.from_graphs(MANY)))
        monkeypatch.setattr(
            type(WL),
            "represent",
            lambda m, b, *c: self.computed.append(len(b)) or represent(m, b, *c),
        )
        with self.engine() as engine:
            collections.upsert(engine, "c", UpsertRequest(graphs=MANY))

    def engine(self, **settings):
        return closing(Engine(Settings(data_dir=self.folder, **settings)))

    def files(self):
        return set(self.folder.glob("indexes/*/*.segment"))

    def graphs_computed_for_right_answers(self, engine):
        index = engine.indexes.current("c", WL).index
        for scores, hits in zip(self.expected, index.search(QUERIES, 5).neighbours, strict=True):
            best = sorted(range(len(MANY)), key=lambda n: -scores[n])[:5]
            assert [(hit.id, hit.similarity) for hit in hits] == [
                (MANY[n]["id"], scores[n]) for n in best
            ]
        assert len(index) == engine.store.collection("c").count
        return sum(self.computed.pop() for _ in range(len(self.computed)))

    def built(self):
        with self.engine() as engine:
            assert self.graphs_computed_for_right_answers(engine) == 1200
        return self.files()

    def test_two_processes_build_once_and_map_the_same_files(self):
        with self.engine(index_bytes=1) as one, self.engine() as other:
            with ThreadPoolExecutor(2) as pool:
                both = list(pool.map(lambda e: e.indexes.current("c", WL).index, (one, other)))
            assert self.graphs_computed_for_right_answers(other) == 1200
        names = [{each.file.name for each in index.segments if each.mapped_bytes} for index in both]
        assert names[0] == names[1] == {path.name for path in self.files()}

    def test_slices_of_the_log_are_built_and_searched_apart(self):
        with self.engine() as engine:
            engine.store.delete_graph("c", "g0001")
            collections.upsert(engine, "c", UpsertRequest(graphs=[MANY[0] | {"id": "g0700"}]))
            whole, updater = engine.indexes.current("c", WL), IndexUpdater(engine.store, "c", WL)
            parts = [updater.of_slice(whole.collection, at, at + 500) for at in (0, 500, 1000)]
        assert [len(part.index) for part in parts] == [499, 499, 201]
        found = [part.index.search(QUERIES, 5) for part in parts]
        assert Found.merged(found, 5) == whole.index.search(QUERIES, 5)

    def test_a_change_writes_only_new_segments(self):
        before = {path: path.stat().st_mtime_ns for path in self.built()}
        more = [{"id": n, "edges": [], "node_labels": ["other"]} for n in range(1000)]
        with self.engine() as engine:
            collections.upsert(engine, "c", UpsertRequest(graphs=more))
            assert self.graphs_computed_for_right_answers(engine) == 1000
        kept = {path: path.stat().st_mtime_ns for path in self.files() & before.keys()}
        assert (len(kept), len(self.files())) == (5, 9)
        assert kept == before

    @pytest.mark.parametrize("while_open", [False, True])
    def test_new_metadata_needs_no_features_and_the_old_leaves_the_disk(self, while_open):
        def patch(engine, colour):
            stored = map(msgspec.json.decode, engine.store.graphs("c", ["g0000", "g1100"]))
            graphs = [graph | {"metadata": {"colour": colour}} for graph in stored]
            collections.upsert(engine, "c", UpsertRequest(graphs=graphs))

        self.built()
        for colour in ("magenta", "turquoise"):
            with self.engine() as engine:
                if while_open:
                    engine.indexes.current("c", WL)
                patch(engine, colour)
                if while_open:
                    assert self.graphs_computed_for_right_answers(engine) == 0
        with self.engine() as engine:
            assert b"magenta" not in saved_bytes(engine.settings)
            assert self.graphs_computed_for_right_answers(engine) == 0
            index = engine.indexes.current("c", WL).index
            (hits,) = index.search(QUERIES.take([0]), where={"colour": "turquoise"}).neighbours
            assert {hit.id for hit in hits} == {"g0000", "g1100"}

    def test_a_process_takes_up_what_another_cleaned_and_keeps_its_own_work(self):
        self.built()
        with self.engine() as one, self.engine() as other:
            one.indexes.current("c", WL)
            late = {"id": "late", "edges": [], "node_labels": ["other"]}
            collections.upsert(one, "c", UpsertRequest(graphs=[late]))
            assert self.graphs_computed_for_right_answers(one) == 1
            other.store.delete_graph("c", "g1199")

            def maps_the_cleaned_files():
                segments = one.indexes.current("c", WL).index.segments
                return not any(segment.has_deleted for segment in segments)

            wait_until(maps_the_cleaned_files, 30)
            assert self.graphs_computed_for_right_answers(one) == 0

    def test_only_a_missing_segment_is_computed_again(self):
        max(self.built(), key=lambda path: path.stat().st_size).unlink()
        for computed in (250, 0):
            with self.engine() as engine:
                assert self.graphs_computed_for_right_answers(engine) == computed

    def test_a_file_that_is_cut_while_mapped_is_not_read(self, monkeypatch):
        monkeypatch.setattr("graphkin_service.indexing.backend._SECONDS_BETWEEN_CHECKS", -1)
        path = max(self.built(), key=lambda path: path.stat().st_size)
        with self.engine() as engine:
            engine.indexes.current("c", WL)
            os.truncate(path, 0)
            assert self.graphs_computed_for_right_answers(engine) == 250

    def test_damage_that_leaves_size_and_time_is_found_in_the_background(self, monkeypatch):
        monkeypatch.setattr("graphkin_kernels.search.folders.CHECKED_AT_ONCE", 0)
        path = max(self.built(), key=lambda path: path.stat().st_size)
        status = path.stat()
        path.write_bytes(path.read_bytes().replace(b'["g', b'["x', 1))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        with self.engine() as engine:
            engine.indexes.current("c", WL)
            wait_until(lambda: engine.indexes.current("c", WL) and self.computed, 30)
            assert self.graphs_computed_for_right_answers(engine) == 250
        assert b'["x' not in saved_bytes(engine.settings)

    def test_a_copy_of_the_folder_serves(self, tmp_path_factory):
        self.built()
        copy = tmp_path_factory.mktemp("copy") / "data"
        self.folder = shutil.copytree(self.folder, copy, copy_function=shutil.copy)
        with self.engine() as engine:
            assert self.graphs_computed_for_right_answers(engine) == 0

    def test_a_build_that_was_killed_goes_on_and_leaves_no_stray_file(self):
        command = [sys.executable, "-c", DIES_IN_A_BUILD, str(self.folder)]
        assert subprocess.run(command, env=os.environ | {"GRAPHKIN_THREADS": "1"}).returncode == 9
        with self.engine() as engine:
            assert self.graphs_computed_for_right_answers(engine) == 450
        with self.engine() as engine:
            segments = engine.indexes.current("c", WL).index.segments
            assert {each.file.name for each in segments} == {path.name for path in self.files()}
