"""A Dask cluster as the kernels' `Remote`. Dask reruns the pieces of a worker that dies."""

import logging
import pickle
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import copy_context
from importlib.util import find_spec
from typing import Any

from anyio.from_thread import BlockingPortal, start_blocking_portal

from graphkin_kernels.runtime.budget import (
    STEPS_PER_SECOND,
    checkpoint,
    current_budget,
    metered,
    spend,
)
from graphkin_kernels.runtime.threads import map_threads
from graphkin_kernels.runtime.warnings import warn
from graphkin_service.errors import CannotStart, ClusterUnavailable, WorkerDied
from graphkin_service.jobs.tasks import VERSION, SharedPayload, pack, run_piece
from graphkin_service.quick_lane import leave_quick_lane
from graphkin_service.settings import Settings

_log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_REQUEST_WAIT_SECONDS = 3.0
_REST_SECONDS = 10.0
_STRANDED_SECONDS = 3.0  # several heartbeats, by which the scheduler learns what a worker is doing


def open_cluster(settings: Settings) -> "Cluster | None":
    """Connects only when there is work, so the service starts and serves without the cluster."""
    if settings.scheduler is None:
        return None
    if not find_spec("distributed"):
        raise CannotStart("--scheduler", "Dask is not installed", "install the extra `cluster`")
    steps = settings.cluster_work_seconds * STEPS_PER_SECOND
    return Cluster(settings.scheduler, steps, settings.cluster_wait_seconds)


class Cluster:
    """In a serving process: what the cluster cannot do is done here instead."""

    def __init__(self, address: str, least_steps: float, job_wait_seconds: float) -> None:
        self.least_steps = least_steps
        self._address = address
        self._job_wait_seconds = job_wait_seconds
        self._resting_until = 0.0

    def for_jobs(self) -> "JobCluster":
        return JobCluster(self._address, self.least_steps, self._job_wait_seconds)

    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        leave_quick_lane()
        results: list[Any] = []
        if time.monotonic() >= self._resting_until:
            # Dask's calls block for seconds, so they get a thread that the caller can leave behind.
            thread = ThreadPoolExecutor(1, thread_name_prefix="graphkin-cluster")
            fetching = thread.submit(copy_context().run, self._fetch, work, items)
            thread.shutdown(wait=False)
            while not wait([fetching], _POLL_SECONDS).done:
                checkpoint()
            results = fetching.result()
        return results + map_threads(work, items[len(results) :])

    def _fetch(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """The first results, as many as the cluster gives."""
        results: list[Any] = []
        try:
            results.extend(_spread(self._address, _REQUEST_WAIT_SECONDS, work, items))
        except (ClusterUnavailable, WorkerDied) as error:
            self._resting_until = time.monotonic() + _REST_SECONDS
            _log.warning("computing without the cluster: %s", error.problem)
        return results


class JobCluster:
    """In a job's process: what the cluster cannot do fails the job, as it may not fit here."""

    def __init__(self, address: str, least_steps: float, wait_seconds: float) -> None:
        self.least_steps = least_steps
        self._address, self._wait_seconds = address, wait_seconds

    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        return _spread(self._address, self._wait_seconds, work, items)


def _spread(
    address: str, patience: float, work: Callable[[Any], Any], items: Sequence[Any]
) -> Iterator[Any]:
    import distributed

    # The pieces are sent through the scheduler on purpose: only so can it run them again.
    warnings.filterwarnings("ignore", "Sending large graph")
    budget = current_budget()
    terms = {"sender": VERSION, "seconds": budget.seconds, "memory": budget.memory}
    try:
        with _connected(address, patience) as (client, portal):
            finished = 0
            while finished < len(items):
                parcel = client.submit(SharedPayload, pack(work), pure=False)
                packed = list(map(pack, items[finished:]))
                pieces = client.map(run_piece, packed, parcel=parcel, pure=False, **terms)
                for piece in pieces:
                    result = portal.start_task_soon(piece.result)
                    if not _arrives(result, {parcel.key, piece.key}, client, patience):
                        client.cancel([parcel, *pieces])  # sent again, they go to running workers
                        break
                    yield _unpacked(result.result())
                    piece.release()
                    finished += 1
    except distributed.KilledWorker:
        problem = "one piece of the work ended every worker that tried it"
        raise WorkerDied("job", problem, "check the workers' logs and --memory-limit") from None
    except (OSError, CancelledError, distributed.client.ClosedClientError) as error:
        problem = f"the Dask scheduler does not answer ({type(error).__name__})"
        raise ClusterUnavailable("cluster", problem, "start it, then try again") from error


def _unpacked(data: bytes) -> Any:
    """A piece's result. Its steps and warnings count here, as those of a local thread would."""
    result, steps, messages = pickle.loads(data)
    if steps:
        metered(spend, steps)
    warn(*messages)
    return result


@contextmanager
def _connected(address: str, patience: float) -> Iterator[tuple[Any, BlockingPortal]]:
    """A client on a loop of ours: one that fails to connect leaves its own loop running."""
    import distributed
    from tornado.ioloop import IOLoop

    with start_blocking_portal() as portal:
        loop = portal.call(IOLoop.current)
        client = distributed.Client(address, loop=loop, timeout=patience, set_as_default=False)
        try:
            yield client, portal
        finally:
            with suppress(OSError):  # the scheduler drops the pieces of a client that has gone
                client.close(timeout=patience)


def _arrives(result: Future[bytes], keys: set[str], client: Any, patience: float) -> bool:
    """False if the tasks with these keys are stranded on a paused worker while another runs.

    Dask itself waits for ever for those, and without workers, even for a piece that was done.
    """
    staffed = moving = time.monotonic()
    while True:
        checkpoint()
        if wait([result], _POLL_SECONDS).done:
            return True
        workers = client.sync(client.scheduler.identity, callback_timeout=patience)["workers"]
        stalled = [address for address, worker in workers.items() if _is_stalled(worker)]
        held = client.processing(stalled).values() if stalled else ()
        now = time.monotonic()
        if len(stalled) < len(workers):
            staffed = now
        if all(map(keys.isdisjoint, held)):
            moving = now
        if now - staffed > patience:
            problem = f"it has had no workers for {patience:g} s"
            cure = "start some, then try again"
            if stalled:
                problem = f"its workers have been paused for {patience:g} s, short of memory"
                cure = "restart them with a higher --memory-limit, then try again"
            raise ClusterUnavailable("cluster", problem, cure)
        running = any(worker["status"] == "running" for worker in workers.values())
        if running and now - moving > _STRANDED_SECONDS:
            return False


def _is_stalled(worker: dict[str, Any]) -> bool:
    """A paused worker starts nothing, but finishes what it has begun."""
    busy = worker["metrics"].get("task_counts", {}).get("executing")
    return worker["status"] != "running" and not busy
