"""Leases, retention, and what a job is given. Two runners on one store stand for two replicas."""

import os
import threading
import time
import weakref
from contextlib import ExitStack, closing, suppress

import pytest

from graphkin_kernels.runtime.warnings import warn
from graphkin_service.errors import Overloaded, StoreUnavailable
from graphkin_service.jobs.process import run_in_process
from graphkin_service.jobs.runner import JobRunner, Outcome
from graphkin_service.settings import Settings
from graphkin_service.storage import open_store
from graphkin_service.storage.backup import back_up, restore
from graphkin_service.storage.records import Contents, Job
from tests.servers import wait_until

LEASE = 2
A_MOMENT = 0.2 / 86_400


@pytest.fixture
def replica(tmp_path):
    """Starts a runner, and gives it with its store."""

    def start(**changes):
        settings = Settings(**{"data_dir": tmp_path, "job_lease_seconds": LEASE} | changes)
        store = stack.enter_context(closing(open_store(settings)))
        return stack.enter_context(closing(JobRunner(store, settings))), store

    with ExitStack() as stack:
        yield start


@pytest.fixture
def release(replica):
    event = threading.Event()
    yield event
    event.set()


def until(event):
    return lambda progress: Outcome({"released": event.wait(120)})


def finished(runner, job):
    wait_until(lambda: runner.get(job.id).status not in ("queued", "running"), 60)
    return runner.get(job.id)


def watch(runner, jobs, seconds):
    """Ask as often as can be, so as to come before the owner when the store is back."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        with suppress(StoreUnavailable):
            assert {runner.get(job.id).status for job in jobs} <= {"queued", "running"}
        time.sleep(0.001)


def check_jobs_outlive(outage, replica, release, **settings):
    (owner, store), (other, _) = replica(**settings), replica(**settings)
    jobs = [owner.submit("fit", until(release)) for _ in range(2)]
    dead = Job("dead", "fit", created=time.time(), seen=time.time(), status="running")
    store.add_job(dead)
    away = threading.Thread(target=outage, args=(store,))
    away.start()
    while away.is_alive():
        watch(other, jobs, 0.1)
    watch(other, jobs, 0.6)
    assert finished(other, dead).error["code"] == "interrupted"
    release.set()
    assert [finished(other, job).status for job in jobs] == ["succeeded"] * 2


@pytest.mark.parametrize("how", ["killed", "frozen"])
def test_live_jobs_outlive_a_redis_outage_longer_than_the_lease(
    replica, release, durable_redis, how
):
    def outage(_):
        if how == "frozen":
            with durable_redis.frozen():
                time.sleep(LEASE + 0.5)
        else:
            durable_redis.kill()
            time.sleep(LEASE + 0.5)
            durable_redis.start()

    check_jobs_outlive(outage, replica, release, store_url=durable_redis.url, store_seconds=1)


def test_live_jobs_outlive_a_restore_longer_than_the_lease(replica, release):
    def slow_entries():
        time.sleep(LEASE + 0.5)
        yield from ()

    def restoring(store):
        store.restore(Contents(), slow_entries(), replace=False)

    check_jobs_outlive(restoring, replica, release)


def test_a_new_process_sees_at_once_that_an_old_job_is_dead(replica):
    replica()[1].add_job(Job("dead", "fit", created=0, seen=0, status="running"))
    runner, _ = replica(job_lease_seconds=1000, store_seconds=1000)
    assert finished(runner, runner.get("dead")).error["code"] == "interrupted"


def test_finished_jobs_expire_but_no_others(replica, release):
    runner, store = replica(job_retention_days=A_MOMENT)
    store.add_job(Job("0", "fit", created=0, seen=0))
    store.save_job(Job("0", "fit", created=0, seen=0, status="succeeded"))  # as first released
    ended = [
        runner.submit("duplicates", lambda progress: Outcome({}, attachment=b"pairs")),
        runner.submit("fit", lambda progress: 1 / 0),
    ]
    running, cancelled = (runner.submit("fit", until(release)) for _ in range(2))
    runner.cancel(cancelled.id)
    wait_until(lambda: [job.id for job in runner.page("", 10)] == ["0", running.id], 30)
    assert store.job_attachment(ended[0].id) is None


@pytest.mark.parametrize(("given", "days"), [({}, 30), ({"job_retention_days": 0}, None)])
def test_jobs_are_kept_for_a_month_or_as_told(replica, given, days):
    runner, _ = replica(**given)
    job = finished(runner, runner.submit("fit", lambda progress: Outcome({})))
    assert (job.expires and round((job.expires - job.created) / 86_400)) == days


def test_the_jobs_of_an_old_backup_are_kept(replica, tmp_path):
    _, store = replica(job_retention_days=0)
    store.add_job(Job("0", "fit", created=0, seen=0))
    store.save_job(Job("0", "fit", created=0, seen=0, status="succeeded", expires=1))
    back_up(store, tmp_path / "backup", replace=False)
    elsewhere = {"data_dir": tmp_path / "elsewhere"}
    restore(lambda: open_store(Settings(**elsewhere)), tmp_path / "backup", replace=False)
    runner, _ = replica(job_retention_days=A_MOMENT, **elsewhere)
    runner.submit("fit", lambda progress: Outcome({}))
    wait_until(lambda: [job.id for job in runner.page("", 10)] == ["0"], 30)


def test_queued_jobs_hold_only_so_much_and_let_go_when_cancelled(replica, release):
    runner, _ = replica(max_queued_bytes=100)
    runner.submit("fit", until(release), 60)
    work = until(release)
    queued, held = runner.submit("fit", work, 40), weakref.ref(work)
    del work
    with pytest.raises(Overloaded, match="100 bytes"):
        runner.submit("fit", until(release), 1)
    runner.cancel(queued.id)
    assert held() is None
    runner.submit("fit", until(release), 40)


def test_a_job_has_the_services_settings_and_its_warnings_reach_the_result(replica, monkeypatch):
    runner, _ = replica(job_niceness=1)
    monkeypatch.setenv("GRAPHKIN_JOB_NICENESS", "7")

    def work(progress):
        warn("on the thread")
        return Outcome(run_in_process(niceness_with_a_warning, progress=progress))

    result = finished(runner, runner.submit("fit", work)).result
    assert result["niceness"] == min(os.nice(0) + 1, 19)
    assert result["warnings"] == ["on the thread", "in the process"]


def niceness_with_a_warning(progress):
    warn("in the process")
    return {"niceness": os.nice(0)}


def test_unfinished_jobs_are_listed_by_any_replica_with_their_subjects(replica, release):
    (runner, _), (other, _) = replica(), replica()
    finished(runner, runner.submit("fit", lambda progress: Outcome({})))
    first = runner.submit("fit", until(release), collection="c", model="m")
    second = runner.submit("fit", until(release), collection=None, model="n")
    subjects = [job.subject for job in other.unfinished("")]
    assert subjects == [{"collection": "c", "model": "m"}, {"model": "n"}]
    assert [job.id for job in other.unfinished(first.id)] == [second.id]
