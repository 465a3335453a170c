"""Two replicas on one Redis store. The first hands long work to a real Dask cluster."""

import os
import subprocess
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import distributed
import psutil
import pytest

from graphkin_service.errors import ClusterUnavailable
from graphkin_service.jobs.cluster import JobCluster
from tests.graphs import PATH_ABA, TRIANGLE_ABA, random_graphs, two_classes
from tests.servers import DURABLE, DaskScheduler, DaskWorker, Graphkin, Redis, free_port, wait_until

GRAPHS = two_classes(3, 60)
GRID = {"method": {"name": "wl", "grid": {"iterations": [1, 2, 3]}}, "predictor": "svm"}
ENDLESS = {"graphs": GRAPHS, "folds": 30, "repeats": 20, **GRID}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with ExitStack() as stack:
        start = stack.enter_context
        store = start(Redis(folder, **DURABLE))
        scheduler = start(DaskScheduler(folder))
        workers = [start(DaskWorker(folder, scheduler)) for _ in range(2)]
        shared = {"store_url": store.url}
        eager = {"cluster_work_seconds": 0.001, "cluster_wait_seconds": 4}
        one = start(Graphkin(folder, "--scheduler", scheduler.address, **shared, **eager))
        two = start(Graphkin(folder, **shared))
        dask = start(distributed.Client(scheduler.address, set_as_default=False))
        yield SimpleNamespace(
            one=one, two=two, store=store, scheduler=scheduler, workers=workers, dask=dask
        )


def pieces_run(site, workers=None):
    counts = site.dask.run(lambda dask_worker: dask_worker.state.executed_count, workers=workers)
    return sum(counts.values())


def pieces_held(site):
    return site.dask.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


def test_a_write_to_one_is_seen_by_the_next_request_to_the_other(site, name):
    def nearest(server):
        found = server.post("/search", collection=name, graphs=[PATH_ABA], k=1)
        return found["results"][0][0]["id"]

    site.one.upsert(name, [TRIANGLE_ABA | {"id": "far"}])
    for number in range(6):
        writer, reader = (site.one, site.two)[:: (-1) ** number]
        writer.upsert(name, [PATH_ABA | {"id": number}])
        assert nearest(reader) == number
        reader.call("DELETE", f"/collections/{name}/graphs/{number}")
        assert nearest(writer) == "far"


def test_candidates_run_on_the_cluster_and_give_the_same_model(site, name):
    before = pieces_run(site)
    jobs = [
        server.call("PUT", f"/models/{name}-{server.port}", {"graphs": GRAPHS, **GRID})
        for server in (site.one, site.two)
    ]
    spread, local = site.two.finished(jobs[0]), site.one.finished(jobs[1])
    assert (spread["status"], spread["error"]) == ("succeeded", None)
    assert spread["result"]["version"] == local["result"]["version"]
    assert pieces_run(site) > before + 3
    answer = site.two.post("/classify", model=spread["result"]["name"], graphs=GRAPHS[:1])
    assert answer["predictions"][0]["label"] == GRAPHS[0]["target"]


LARGER = random_graphs(4, 50, nodes=(30, 40), attributes=2)
HEAVY = [
    (
        "/embed",
        {
            "graphs": LARGER,
            "method": {"name": "wl_attributed", "iterations": 50},
            "encoding": "base64",
        },
    ),
    ("/similarity/matrix", {"graphs": LARGER, "method": "wwl"}),
    ("/similarity/matrix", {"graphs": LARGER[:20], "others": LARGER[20:], "method": "graphhopper"}),
]


@pytest.mark.parametrize(("path", "body"), HEAVY, ids=["embed", "square", "oblong"])
def test_embeddings_and_matrices_run_on_the_cluster_and_are_the_same(site, path, body):
    before = pieces_run(site)
    assert site.two.post(path, **body) == site.one.post(path, **body)
    assert pieces_run(site) > before + 2


def test_cancelling_on_the_other_replica_frees_the_cluster(site):
    job = site.one.post("/evaluate", **ENDLESS)
    wait_until(lambda: pieces_held(site) > 100)
    assert site.two.call("DELETE", f"/jobs/{job['id']}")["status"] == "cancelled"
    wait_until(lambda: not pieces_held(site), seconds=20)


def test_a_job_whose_process_dies_fails_with_the_reason(site):
    def job_processes():
        family = psutil.Process(site.two.process.pid).children()
        return [child for child in family if "spawn_main" in " ".join(child.cmdline())]

    job = site.two.post("/evaluate", **ENDLESS)
    wait_until(job_processes)[0].kill()
    error = site.one.finished(job)["error"]
    assert error["code"] == "worker_died"
    assert "status -9" in error["detail"]


def test_the_commands_move_a_served_store_to_a_served_file_and_back(site, server, name, tmp_path):
    def graphkin(*words):
        subprocess.run([server.program, *words], check=True, cwd=tmp_path)

    site.one.upsert(name, [PATH_ABA | {"id": "a"}])
    graphkin("backup", "file", "--store-url", site.store.url)
    graphkin("restore", "file", "--data-dir", server.folder / "graphkin-data")
    assert server.post("/search", collection=name, graphs=[PATH_ABA])["results"][0][0]["id"] == "a"
    site.one.upsert(name, [PATH_ABA | {"id": "0"}])
    site.two.post("/search", collection=name, graphs=[PATH_ABA])
    graphkin("restore", "file", "--store-url", site.store.url, "--replace")
    (found,) = site.two.post("/search", collection=name, graphs=[PATH_ABA])["results"]
    assert [hit["id"] for hit in found] == ["a"]


def test_a_scheduler_that_is_down_costs_no_threads():
    cluster = JobCluster(f"tcp://127.0.0.1:{free_port()}", 0, wait_seconds=0.05)
    before = threading.active_count()
    for _ in range(4):
        with pytest.raises(ClusterUnavailable):
            list(cluster.map(abs, [1]))
    assert threading.active_count() < before + 4


def test_a_job_outlives_one_worker_but_fails_without_any(site):
    """Last, as it takes the cluster apart."""
    body = {"graphs": GRAPHS, "folds": 10, "repeats": 3, **GRID}
    first, second = site.workers
    before = pieces_run(site, [first.address])
    job = site.one.post("/evaluate", **body)
    wait_until(lambda: pieces_run(site, [first.address]) > before + 2)
    first.kill()
    assert site.two.call("GET", f"/jobs/{job['id']}")["status"] == "running"
    local = site.two.post("/evaluate", **body)
    assert site.one.finished(job)["result"] == site.two.finished(local)["result"] is not None

    def die_when_asked_for_a_result(dask_worker):
        dask_worker.handlers["get_data"] = lambda *_, **__: os._exit(1)

    site.dask.run(die_when_asked_for_a_result, workers=[second.address])
    error = site.two.finished(site.one.post("/evaluate", **ENDLESS))["error"]
    assert error["code"] == "cluster_unavailable"
    assert "no workers" in error["detail"]

    job = site.one.post("/evaluate", **ENDLESS)
    wait_until(lambda: pieces_held(site) > 100)
    site.dask.close()
    site.scheduler.kill()
    assert site.two.finished(job)["error"]["code"] == "cluster_unavailable"
    path, body = HEAVY[1]
    assert site.one.post(path, **body) == site.two.post(path, **body)
