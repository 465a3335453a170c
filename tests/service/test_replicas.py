"""Two replicas on one Redis store. The first hands long work to a real Dask cluster."""

import os
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import distributed
import pytest

from graphkin_kernels import TooExpensive, limits
from graphkin_kernels.errors import Cancelled
from graphkin_kernels.runtime.budget import Account, metered, spend
from graphkin_kernels.runtime.threads import abandonable
from graphkin_kernels.runtime.warnings import collect_warnings, warn
from graphkin_service.errors import ClusterUnavailable
from graphkin_service.jobs.cluster import Cluster, JobCluster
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


def tasks_run(site, workers=None):
    counts = site.dask.run(lambda dask_worker: dask_worker.state.executed_count, workers=workers)
    return sum(counts.values())


def tasks_held(site):
    return site.dask.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


def tasks_running(site):
    return sum(site.dask.run(lambda dask_worker: len(dask_worker.state.executing)).values())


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
    before = tasks_run(site)
    jobs = [
        server.call("PUT", f"/models/{name}-{server.port}", {"graphs": GRAPHS, **GRID})
        for server in (site.one, site.two)
    ]
    spread, local = site.two.finished(jobs[0]), site.one.finished(jobs[1])
    assert (spread["status"], spread["error"]) == ("succeeded", None)
    assert spread["result"]["version"] == local["result"]["version"]
    assert tasks_run(site) > before + 3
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
    before = tasks_run(site)
    assert site.two.post(path, **body) == site.one.post(path, **body)
    assert tasks_run(site) > before + 2


def test_cancelling_on_the_other_replica_frees_the_cluster(site):
    job = site.one.post("/evaluate", **ENDLESS)
    wait_until(lambda: tasks_held(site) > 100)
    assert site.two.call("DELETE", f"/jobs/{job['id']}")["status"] == "cancelled"
    wait_until(lambda: not tasks_held(site), seconds=20)


def test_a_cancelled_task_stops_on_its_worker(site):
    wait_until(lambda: not tasks_running(site))
    cluster, sleep = JobCluster(site.scheduler.address, 0, 60), partial(time.sleep, 600)
    with limits(cancelled=lambda: tasks_running(site) > 0), pytest.raises(Cancelled):
        list(cluster.map(abandonable, [sleep]))
    wait_until(lambda: not tasks_running(site), seconds=20)


def test_a_job_whose_process_dies_fails_with_the_reason(site):
    job = site.two.post("/evaluate", **ENDLESS)
    wait_until(site.two.spawned)[0].kill()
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
    cluster = JobCluster(f"tcp://127.0.0.1:{free_port()}", 0, job_wait_seconds=0.05)
    before = threading.active_count()
    for _ in range(4):
        with pytest.raises(ClusterUnavailable):
            list(cluster.map(abs, [1]))
    assert threading.active_count() < before + 4


def test_the_steps_and_warnings_of_tasks_reach_the_caller(site):
    cluster = JobCluster(site.scheduler.address, 0, 60)
    with collect_warnings() as warnings:
        list(cluster.map(warn, ["one", "two", "one"]))
    assert warnings == ["one", "two"]
    with limits(seconds=1), Account(work="counting", cure="count less") as account:
        list(cluster.map(partial(metered, spend), [300, 400]))
        assert account.steps == 700
        with pytest.raises(TooExpensive, match="counting"):
            Cluster(site.scheduler.address, 0, 60).map(partial(metered, spend), [6 * 10**8] * 2)


def test_workers_started_as_documented_may_use_all_the_memory(site):
    workers = site.dask.scheduler_info(n_workers=-1)["workers"].values()
    assert [bool(worker["nanny"]) for worker in workers] == [True, True]
    assert {worker["memory_limit"] for worker in workers} == {distributed.system.MEMORY_LIMIT}
    root, options = Path(__file__).parents[2], " ".join(DaskWorker.OPTIONS)
    assert options in (root / "docs/dask.md").read_text()
    compose = (root / "docker-compose.yml").read_text()
    assert options in compose.replace("${GRAPHKIN_WORKER_MEMORY:-1.0}", "1.0")


def test_a_worker_that_dies_is_replaced_by_its_nanny(site):
    first = site.workers[0]
    (worker,) = first.spawned()
    worker.kill()
    wait_until(lambda: first.log.read_text().count("Registered to") == 2)
    before = tasks_run(site, [first.address])
    path, body = HEAVY[1]
    assert site.one.post(path, **body) == site.two.post(path, **body)
    assert tasks_run(site, [first.address]) > before


@contextmanager
def short_of_memory(site, workers):
    """Dask's own monitor pauses the workers."""

    def pause_at(fraction, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = fraction

    def paused():
        found = site.dask.scheduler_info(n_workers=-1)["workers"].values()
        return sum(worker["status"] == "paused" for worker in found)

    addresses = [worker.address for worker in workers]
    site.dask.run(pause_at, 1e-9, workers=addresses)
    try:
        wait_until(lambda: paused() == len(workers))
        yield
    finally:
        site.dask.run(pause_at, 0.8, workers=addresses)
        wait_until(lambda: not paused())


def test_a_job_fails_when_every_worker_is_paused(site):
    with short_of_memory(site, site.workers):
        error = site.two.finished(site.one.post("/evaluate", **ENDLESS))["error"]
    assert error["code"] == "cluster_unavailable"
    assert "--memory-limit" in error["detail"]


def test_a_task_left_on_a_paused_worker_is_sent_to_another(site):
    # Each worker is busy, so that a task waits on it. Dask moves no worker's last task.
    release = distributed.Event(client=site.dask)
    blockers = [
        site.dask.submit(release.wait, workers=[worker.address], pure=False)
        for worker in site.workers
    ]
    wait_until(lambda: tasks_running(site) == 2)
    results, cluster = [], JobCluster(site.scheduler.address, 0, job_wait_seconds=60)
    caller = threading.Thread(target=lambda: results.extend(cluster.map(abs, [-7])), daemon=True)
    caller.start()
    (holder,) = wait_until(
        lambda: [w for w in site.workers if len(site.dask.processing()[w.address]) == 2]
    )
    with short_of_memory(site, [holder]):
        release.set()
        site.dask.gather(blockers)
        caller.join(60)
        assert results == [7]


def test_a_frozen_scheduler_does_not_hold_a_request_whose_caller_has_gone(site):
    cluster, start = Cluster(site.scheduler.address, 0, 60), time.monotonic()
    before = set(threading.enumerate())
    with site.scheduler.frozen():
        with limits(cancelled=lambda: time.monotonic() > start + 0.2), pytest.raises(Cancelled):
            cluster.map(abs, [1, 2])
        (left,) = [t for t in set(threading.enumerate()) - before if "graphkin-cluster" in t.name]
    left.join(60)
    assert not left.is_alive()


def test_a_job_outlives_one_worker_but_fails_without_any(site):
    """Last, as it takes the cluster apart."""
    body = {"graphs": GRAPHS, "folds": 8, **GRID}
    first, second = site.workers
    before = tasks_run(site, [first.address])
    # The second worker is kept busy, or it could finish the job before the first has had its share.
    release = distributed.Event(client=site.dask)
    blocker = site.dask.submit(release.wait, workers=[second.address], pure=False)
    wait_until(lambda: tasks_running(site))
    job = site.one.post("/evaluate", **body)
    wait_until(lambda: tasks_run(site, [first.address]) > before + 2)
    first.kill()
    assert site.two.call("GET", f"/jobs/{job['id']}")["status"] == "running"
    release.set()
    blocker.result()
    local = site.two.post("/evaluate", **body)
    assert site.one.finished(job)["result"] == site.two.finished(local)["result"] is not None

    def die_when_asked_for_a_result(dask_worker):
        dask_worker.handlers["get_data"] = lambda *_, **__: os._exit(1)
        os.kill(os.getppid(), signal.SIGSTOP)  # or its nanny would replace it

    site.dask.run(die_when_asked_for_a_result, workers=[second.address])
    error = site.two.finished(site.one.post("/evaluate", **ENDLESS))["error"]
    assert error["code"] == "cluster_unavailable"
    assert "no workers" in error["detail"]
    second.kill()

    job = site.one.post("/evaluate", **ENDLESS)
    wait_until(lambda: tasks_held(site) > 100)
    site.dask.close()
    site.scheduler.kill()
    assert site.two.finished(job)["error"]["code"] == "cluster_unavailable"
    path, body = HEAVY[1]
    assert site.one.post(path, **body) == site.two.post(path, **body)
