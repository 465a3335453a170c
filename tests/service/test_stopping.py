"""Requests and processes end on time, whatever their threads are doing."""

import asyncio
import signal
import sys
import threading
from contextlib import closing

import pytest

from graphkin_service.api.http.lanes import Execution, Lanes
from graphkin_service.api.http.middleware import RequestContext
from graphkin_service.errors import TimedOut
from graphkin_service.settings import Settings
from graphkin_service.storage import open_store
from tests.graphs import two_classes
from tests.guards.calls import Guarded, answer_on
from tests.servers import has_ended, wait_until

ENDLESS = {"graphs": two_classes(3, 60), "method": "wl", "folds": 30, "repeats": 20}

# The product's own loops stop when asked, so this server is given one that never does.
STUCK_SERVER = """#!{python}
import pathlib, numba, numpy
from graphkin_service.api.http import lanes
from graphkin_service.api.http import bodies
from graphkin_service.cli import app

@numba.njit("void(int64[:])", nogil=True)
def spin(state):
    while state[0] >= 0:
        state[0] = (state[0] + 1) % 7

def stuck_once_armed(*arguments):
    if pathlib.Path("armed").exists():
        pathlib.Path("stuck").touch()
        spin(numpy.zeros(1, numpy.int64))
    return usual(*arguments)

if __name__ == "__main__":
    usual, {function} = {function}, stuck_once_armed
    app()
"""


def stored_job(server, job):
    with closing(open_store(Settings(data_dir=server.folder / "graphkin-data"))) as store:
        return store.job(job["id"])


def running_job(server):
    job = server.post("/evaluate", **ENDLESS)
    wait_until(lambda: stored_job(server, job).status == "running")
    return job


@pytest.mark.parametrize(
    ("function", "stop"),
    [("bodies.Body.read", signal.SIGINT), ("lanes.Lanes.expect", signal.SIGTERM)],
    ids=["thread", "event-loop"],
)
def test_the_drain_ends_though_a_compiled_loop_does_not(tmp_path, function, stop):
    program = tmp_path / "stuck-server"
    program.write_text(STUCK_SERVER.format(python=sys.executable, function=function))
    program.chmod(0o755)
    with Guarded(tmp_path, program=program, drain_seconds=1) as server:
        job = running_job(server)
        (job_process,) = wait_until(server.spawned)
        (tmp_path / "armed").touch()
        with server.begin("/similarity", b" " * 100_000) as stuck:
            wait_until((tmp_path / "stuck").exists)
            server.process.send_signal(stop)
            if "Body" in function:
                assert answer_on(stuck)[1]["code"] == "shutting_down"
            server.process.wait(30)
    assert stored_job(server, job).error["code"] == "interrupted"
    wait_until(lambda: has_ended(job_process), 30)


def test_workers_end_with_their_supervisor(tmp_path):
    with Guarded(tmp_path, "--workers", "2") as server:
        wait_until(lambda: server.log.read_text().count("startup complete") == 2)
        job, workers = running_job(server), server.spawned()
        assert len(workers) == 2
        server.kill()
        wait_until(lambda: all(map(has_ended, workers)), 60)
    assert stored_job(server, job).error["code"] == "interrupted"


def test_a_query_is_answered_at_its_deadline_and_keeps_its_place_while_it_runs():
    async def scenario():
        release = threading.Event()
        with closing(Lanes(Settings(max_wait_seconds=0.5))) as lanes:
            execution = Execution(lanes, RequestContext({}), asyncio.Event().wait, 0, writes=False)
            with closing(execution), pytest.raises(TimedOut):
                await execution.on_thread(lambda: release.wait(30))
            assert sum(lane.running for lane in lanes.threaded) == 1
            release.set()
            async with asyncio.timeout(30):
                while any(lane.running for lane in lanes.threaded):
                    await asyncio.sleep(0.01)

    asyncio.run(scenario())
