"""Search through real servers, with the Gram matrix as the brute force."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from graphkin_kernels import GraphBatch, limits, make_method
from graphkin_kernels.errors import Cancelled
from graphkin_service.api.schemas.collections import UpsertRequest
from graphkin_service.engine import Engine
from graphkin_service.services import collections
from graphkin_service.settings import Settings
from tests.graphs import PATH_ABA, TRIANGLE_ABA, random_graph, random_graphs
from tests.servers import Graphkin, wait_until

METRICS = ["dot", "intersection", "tanimoto", "containment"]
WL = make_method("wl")


def with_ids(graphs, start=0):
    return [graph | {"id": f"g{number}"} for number, graph in enumerate(graphs, start)]


def ids_found(server, name, graph, **options):
    answer = server.post("/search", collection=name, graphs=[graph], **options)
    return [hit["id"] for hit in answer["results"][0]]


def indexes_of(server, name):
    return server.call("GET", f"/collections/{name}")["indexes"]


def run(server, name, what, **body):
    job = server.finished(server.post(f"/collections/{name}/{what}", status=202, **body))
    assert job["status"] == "succeeded", job
    return job


def check_search(server, name, stored, query, metric, *, where=None, k=7):
    method = {"name": "wl", "iterations": 1, "metric": metric}
    graphs = [g for g in stored.values() if where is None or g["target"] == where["target"]]
    batches = map(GraphBatch.from_graphs, ([query], graphs))
    scored = zip(make_method(**method).gram(*batches)[0].tolist(), graphs, strict=True)
    expected = [
        {"id": g["id"], "similarity": s, "target": g.get("target"), "metadata": g.get("metadata")}
        for s, g in sorted(scored, key=lambda pair: (-pair[0], pair[1]["id"]))[:k]
    ]
    body = {"collection": name, "graphs": [query], "method": method, "k": k, "filter": where}
    answer = server.post("/search", **body)
    assert (answer["results"], answer["exact"]) == ([expected], True)


@pytest.mark.slow
def test_two_processes_stay_right_through_changes_and_restarts(tmp_path):
    rng, stored = np.random.default_rng(0), {}

    def draw(number):
        # Some have more equal nodes than a byte can count.
        graph = random_graph(rng, nodes=(1, 5), labels=2) if rng.random() < 0.95 else None
        graph = graph or {"edges": [[0, 1]], "node_labels": [0] * int(rng.integers(250, 270))}
        extras = {"target": int(rng.integers(3)), "metadata": {"drawn": rng.random()}}
        return graph | extras | {"id": f"g{number}"}

    with Graphkin(tmp_path) as first, Graphkin(tmp_path) as second:
        for step in range(12):
            numbers = rng.choice(1500, rng.choice([1, 30, 1100]), replace=False)
            graphs = [draw(number) for number in numbers]
            [first, second][step % 2].upsert("c", graphs)
            stored |= {graph["id"]: graph for graph in graphs}
            for gone in rng.permutation(list(stored))[: min(3, len(stored) - 1)]:
                first.call("DELETE", f"/collections/c/graphs/{stored.pop(gone)['id']}")
            if step == 7:
                second.kill()
                second.start()
            for metric in METRICS:
                where = {"target": stored[min(stored)]["target"]} if rng.random() < 0.5 else None
                check_search(
                    [first, second][rng.integers(2)], "c", stored, draw(0), metric, where=where
                )
        first.call("DELETE", "/collections/c")
        stored = {"g1": draw(1)}
        first.upsert("c", list(stored.values()))
        check_search(second, "c", stored, draw(0), "dot")


def test_searches_beside_writes_see_whole_requests(server, name):
    """Each request replaces all the graphs, so a mixed answer would be half a write."""
    graphs, done = with_ids(random_graphs(0, 400)), threading.Event()
    server.upsert(name, [graph | {"target": 0} for graph in graphs])

    def keep_searching():
        while not done.is_set():
            answer = server.post("/search", collection=name, graphs=[PATH_ABA], k=400)
            targets = [hit["target"] for hit in answer["results"][0]]
            assert targets == [answer["revision"] // 400 - 1] * 400

    with ThreadPoolExecutor(2) as pool:
        searchers = [pool.submit(keep_searching) for _ in range(2)]
        try:
            for version in range(1, 9):
                server.upsert(name, [graph | {"target": version} for graph in graphs])
                assert ids_found(server, name, PATH_ABA, filter={"target": version})
        finally:
            done.set()
    for searcher in searchers:
        searcher.result()


def test_filters_thresholds_and_leaving_out_the_query(server, name):
    near = [PATH_ABA | {"id": n, "target": "near", "metadata": {"mass": n}} for n in range(20)]
    far = TRIANGLE_ABA | {"id": "far", "target": "far", "metadata": {"tags": ["x", "y"]}}
    server.upsert(name, [*near, far])
    server.upsert(f"{name}-other", near[:1])

    def found(graph=PATH_ABA, k=3, **options):
        return ids_found(server, name, graph, k=k, **options)

    assert found() == [0, 1, 10]
    assert found(filter={"target": "far"}) == found(filter={"tags": "y"}) == ["far"]
    assert found(filter={"mass": {"gte": 8, "lte": 9}}) == [8, 9]
    assert found(filter={"mass": [5, "6", None], "target": ["near", "far"]}) == [5, 6, "far"]
    assert found(TRIANGLE_ABA, min_similarity=0.99) == ["far"]
    assert found({"collection": name, "id": "1"}, exclude_self=True) == [0, 10, 11]
    assert found(near[0], exclude_self=True) == [1, 10, 11]
    assert found({"collection": f"{name}-other", "id": 0}, exclude_self=True) == [0, 1, 10]
    unnamed = {"edges": [[0, 1]]}
    own = server.upsert(name, [unnamed])["ids"]
    assert found(unnamed, k=1) == own != found(unnamed, k=1, exclude_self=True)


@pytest.mark.parametrize(
    ("wanted", "complaint"),
    [
        ([1], "filter: not an object"),
        ({"mass": {"ge": 1}}, "filter.mass.ge: unknown key; did you mean 'gte'?"),
        ({"mass": {}}, "filter.mass: an empty range"),
        ({"day": {"lte": "2020"}}, "filter.day.lte: '2020' is not a finite number"),
        ({"mass": {"lte": True}}, "filter.mass.lte: True is not a finite number"),
        ({"mass": [[1]]}, "filter.mass: [1] cannot be matched"),
    ],
)
def test_a_bad_filter_is_named(server, wanted, complaint):
    problem = server.post("/search", collection="c", graphs=[PATH_ABA], filter=wanted, status=422)
    assert problem["detail"].startswith(complaint)


def test_faults_name_their_cause(server, name):
    server.post("/search", collection=name, graphs=[PATH_ABA], status=404)
    server.post(f"/collections/{name}/indexes", status=404)
    server.upsert(name, [PATH_ABA, {"id": "odd", "edges": [], "node_attributes": [[1.0]]}])
    problem = server.post(f"/collections/{name}/indexes", method="wegl", status=422)
    assert "PUT /models" in problem["detail"]
    problem = server.post("/search", collection=name, graphs=[PATH_ABA], method="wwl", status=422)
    assert problem["detail"].startswith("collection: its graph 'odd' cannot be indexed")
    assert indexes_of(server, name) == []


def test_duplicates_come_in_pages_with_their_clusters(server, name):
    paths = [PATH_ABA | {"id": number} for number in (3, 1, 2)]
    triangles = [TRIANGLE_ABA | {"id": text} for text in ("t/1", "t/2")]
    server.upsert(name, [*triangles, *paths, {"id": "alone", "edges": [[0, 1]]}])
    job = run(server, name, "duplicates", min_similarity=0.9)
    counts = {"pairs": 4, "graphs": 5, "clusters": 2, "exact": True}
    assert counts.items() <= job["result"].items()

    def listing(what, limit):
        items, cursor = [], ""
        while cursor is not None:
            path = f"/collections/{name}/duplicates/{job['id']}/{what}"
            page = server.call("GET", path, params={"cursor": cursor, "limit": limit})
            assert 0 < len(page[what]) <= limit
            items, cursor = items + page[what], page["next_cursor"]
        return [tuple(item.values()) for item in items]

    pairs = [(1, 2, 1, 0), (1, 3, 1, 0), (2, 3, 1, 0), ("t/1", "t/2", 1, 1)]
    assert listing("pairs", 2) == [(*pair, True) for pair in pairs]
    assert listing("clusters", 1) == [(0, [1, 2, 3]), (1, ["t/1", "t/2"])]
    server.call("GET", f"/collections/other/duplicates/{job['id']}/pairs", status=404)

    server.upsert(f"{name}-distinct", [PATH_ABA])
    job = run(server, f"{name}-distinct", "duplicates", min_similarity=1)
    page = server.call("GET", f"/collections/{name}-distinct/duplicates/{job['id']}/pairs")
    assert page == {"pairs": [], "next_cursor": None}


def test_what_goes_unread_in_the_stored_graphs_is_named(server, name):
    server.upsert(name, [PATH_ABA])
    search = {"collection": name, "graphs": [PATH_ABA], "method": "wl"}
    assert server.post("/search", **search)["warnings"] == []
    for change in ({"edge_weights": [2, 9]}, {"id": "later"}):
        server.upsert(name, [PATH_ABA | change])
        assert server.post("/search", **search)["warnings"] == ["wl did not read edge_weights"]
    for what, body in (("duplicates", {"min_similarity": 1}), ("indexes", {})):
        result = run(server, name, what, method="wl", **body)["result"]
        assert result["warnings"] == ["wl did not read edge_weights"]
    lone = {"graphs": [{"edges": [], "num_nodes": 1}], "method": "edge_histogram"}
    assert "reserved feature" in server.post("/search", **search | lone)["warnings"][0]


def test_the_least_used_index_is_dropped_and_one_too_large_is_searched_from_disk(tmp_path):
    with Graphkin(tmp_path, index_bytes=220_000) as server:
        for name in "abc":
            server.upsert(name, with_ids(random_graphs(0, 50)))
        answers = [ids_found(server, name, PATH_ABA) for name in "abac"]
        assert [len(indexes_of(server, name)) for name in "abc"] == [1, 0, 1]
        assert answers == [ids_found(server, "b", PATH_ABA)] * 4
        server.upsert("large", with_ids(random_graphs(0, 2000)))
        server.upsert("large", [PATH_ABA | {"id": "a copy"}])
        assert ids_found(server, "large", PATH_ABA)[0] == "a copy"
        assert indexes_of(server, "large")[0]["bytes"] > 2 * 220_000
        job = run(server, "a", "indexes")
        assert (job["progress"], job["result"]["count"]) == (1, 50)
        assert [index["status"] for index in indexes_of(server, "a")] == ["ready"]


class TestKeepingIndexes:
    """On an engine in this process, where what gets represented can be counted."""

    @pytest.fixture
    def service(self, tmp_path):
        return Restartable(tmp_path)

    def test_a_restart_represents_only_what_changed_since(self, service):
        stored = with_ids(random_graphs(0, 1200))
        service.upsert(stored)
        assert service.index_after_restart() == (1200, 1200)
        service.upsert(with_ids([PATH_ABA] * 5, 1198))
        assert service.index_after_restart() == (1203, 5)

    def test_a_restart_remembers_what_went_unread(self, service):
        service.upsert(with_ids([PATH_ABA | {"edge_weights": [2, 9]}] * 1000))
        service.index_after_restart()
        with service.engine() as engine:
            assert engine.indexes.current("c", WL).warnings == ("wl did not read edge_weights",)

    @pytest.mark.parametrize("file", ["*.segment", "manifest"])
    @pytest.mark.parametrize("damage", ["cut", "flipped", "empty"])
    def test_a_damaged_one_is_built_again(self, service, file, damage):
        service.upsert(with_ids(random_graphs(0, 1000)))
        service.index_after_restart()
        (path,) = service.folder.glob(f"indexes/*/{file}")
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes({"cut": data[: len(data) // 3], "flipped": data, "empty": b""}[damage])
        assert service.index_after_restart() == (1000, 1000)
        assert service.index_after_restart() == (1000, 0)

    def test_one_from_before_a_backup_was_restored_is_not_used(self, service, tmp_path_factory):
        service.upsert(with_ids([PATH_ABA]))
        backup = shutil.copytree(service.folder, tmp_path_factory.mktemp("backup") / "data")
        service.upsert(with_ids([PATH_ABA] * 1000))
        service.index_after_restart()
        shutil.copytree(backup, service.folder, dirs_exist_ok=True)
        service.upsert(with_ids([TRIANGLE_ABA] * 1000))
        assert service.index_after_restart() == (1000, 1000)

    def test_it_goes_with_its_collection(self, server, name):
        server.upsert(name, [PATH_ABA])
        before = set(server.folder.glob("*/indexes/*"))
        run(server, name, "indexes")
        (path,) = set(server.folder.glob("*/indexes/*")) - before
        server.call("DELETE", f"/collections/{name}")
        assert not path.exists()

    def test_one_that_another_process_saved_is_listed(self, service):
        service.upsert(with_ids([PATH_ABA] * 1000))
        service.index_after_restart()
        with service.engine() as engine:
            (status,) = collections.get(engine, "c")["indexes"]
        assert (status["status"], status["revision"]) == ("saved", 1000)

    def test_a_long_build_outlives_the_search_that_began_it(self, service):
        service.upsert(with_ids([PATH_ABA] * 1000))
        with service.engine() as engine:
            with limits(cancelled=lambda: True), pytest.raises(Cancelled):
                engine.indexes.current("c", WL)
            wait_until(lambda: list(service.folder.glob("indexes/*/manifest")), 60)
        assert service.index_after_restart() == (1000, 0)

    def test_segments_are_merged_behind_the_searches(self, service):
        with service.engine() as engine:
            for start in range(0, 4800, 600):
                request = UpsertRequest(graphs=with_ids([PATH_ABA] * 600, start))
                collections.upsert(engine, "c", request)
                assert len(engine.indexes.current("c", WL).index) == start + 600
            wait_until(lambda: len(engine.indexes.current("c", WL).index.segments) <= 3, 20)


class Restartable:
    def __init__(self, folder):
        self.folder = folder

    def engine(self):
        return closing(Engine(Settings(data_dir=self.folder)))

    def upsert(self, graphs):
        with self.engine() as engine:
            collections.upsert(engine, "c", UpsertRequest(graphs=graphs))

    def index_after_restart(self):
        """The size of the index, and how many graphs were represented to get it."""
        counts, represent = [], type(WL).represent
        with pytest.MonkeyPatch.context() as patch, self.engine() as engine:
            patch.setattr(
                type(WL),
                "represent",
                lambda m, b, *cost: counts.append(len(b)) or represent(m, b, *cost),
            )
            return len(engine.indexes.current("c", WL).index), sum(counts)
