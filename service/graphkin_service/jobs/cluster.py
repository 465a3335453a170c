"""A Dask cluster as the kernels' `Remote`. Dask reruns the tasks of a worker that dies."""

import logging
import pickle
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from importlib.util import find_spec
from threading import Lock
from typing import Any

from anyio.from_thread import BlockingPortal, start_blocking_portal

from graphkin_kernels.runtime import (
    STEPS_PER_SECOND,
    checkpoint,
    current_budget,
    map_threads,
    metered,
    spend,
    warn,
)
from graphkin_service.errors import CannotStart, ClusterUnavailable, WorkerDied
from graphkin_service.jobs.dask_internals import workers_of
from graphkin_service.jobs.tasks import VERSION, SharedPayload, pack, run_task
from graphkin_service.settings import Settings

_log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
REQUEST_WAIT_SECONDS = 3.0
_RETRY_SECONDS = 10.0
_STRANDED_SECONDS = 3.0  # several heartbeats, by which the scheduler learns what a worker is doing
_filtering_warnings = Lock()  # `catch_warnings` must not overlap between threads


def open_cluster(settings: Settings, *, in_job: bool = False) -> "Cluster | None":
    """Connects only when there is work, so the service starts and serves without the cluster."""
    if settings.scheduler is None:
        return None
    if not find_spec("distributed"):
        raise CannotStart("--scheduler", "Dask is not installed", "install the extra `cluster`")
    steps = settings.cluster_work_seconds * STEPS_PER_SECOND
    kind = JobCluster if in_job else Cluster
    return kind(settings.scheduler, steps, settings.cluster_wait_seconds)


@dataclass
class Cluster:
    """In a serving process: what the cluster cannot do is done here instead."""

    address: str
    least_steps: float
    job_wait_seconds: float
    _retry_at = 0.0

    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterable[Any]:
        results: list[Any] = []
        if time.monotonic() >= self._retry_at:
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
            results.extend(_map_on_cluster(self.address, REQUEST_WAIT_SECONDS, work, items))
        except (ClusterUnavailable, WorkerDied) as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            _log.warning("computing without the cluster: %s", error.problem)
        return results


class JobCluster(Cluster):
    """In a job's process: what the cluster cannot do fails the job, as it may not fit here."""

    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterable[Any]:
        return _map_on_cluster(self.address, self.job_wait_seconds, work, items)


def _map_on_cluster(
    address: str, timeout: float, work: Callable[[Any], Any], items: Sequence[Any]
) -> Iterator[Any]:
    with dask_errors(), _connected(address, timeout) as (client, portal):
        finished = 0
        while finished < len(items):
            payload, tasks = _submit(client, work, items[finished:])
            for task in tasks:
                result = portal.start_task_soon(task.result)
                if not arrives(result, {payload.key, task.key}, client, timeout):
                    client.cancel([payload, *tasks])  # sent again, they go to running workers
                    break
                yield unpacked(result.result())
                task.release()
                finished += 1


@contextmanager
def dask_errors() -> Iterator[None]:
    import distributed

    try:
        yield
    except distributed.KilledWorker:
        problem = "one piece of the work ended every worker that tried it"
        raise WorkerDied("job", problem, "check the workers' logs and --memory-limit") from None
    except (OSError, CancelledError, distributed.client.ClosedClientError) as error:
        problem = f"the Dask scheduler does not answer ({type(error).__name__})"
        raise ClusterUnavailable("cluster", problem, "start it, then try again") from error


def _submit(client: Any, work: Callable[[Any], Any], items: Sequence[Any]) -> tuple[Any, Any]:
    """The future of the shared function, and a future for each item."""
    function, packed = pack(work), list(map(pack, items))
    with _filtering_warnings, warnings.catch_warnings():
        # The data goes through the scheduler on purpose: only so can it run a task again.
        warnings.filterwarnings("ignore", "Sending large graph")
        payload = client.submit(SharedPayload, function, pure=False)
        return payload, client.map(run_task, packed, payload=payload, pure=False, **task_terms())


def task_terms() -> dict[str, Any]:
    """What a worker must know of the caller's release and budget."""
    budget = current_budget()
    return {"sender": VERSION, "seconds": budget.seconds, "memory": budget.memory}


def unpacked(data: bytes) -> Any:
    """A task's result. Its steps and warnings count here, as those of a local thread would."""
    result, steps, messages = pickle.loads(data)
    if steps:
        metered(spend, steps)
    warn(*messages)
    return result


def connect(address: str, portal: BlockingPortal, timeout: float) -> Any:
    """A client on a loop of ours: one that fails to connect leaves its own loop running."""
    import distributed
    from tornado.ioloop import IOLoop

    loop = portal.call(IOLoop.current)
    return distributed.Client(address, loop=loop, timeout=timeout, set_as_default=False)


@contextmanager
def _connected(address: str, timeout: float) -> Iterator[tuple[Any, BlockingPortal]]:
    with start_blocking_portal() as portal:
        client = connect(address, portal, timeout)
        try:
            yield client, portal
        finally:
            with suppress(OSError):  # the scheduler drops the tasks of a client that has gone
                client.close(timeout=timeout)


def arrives(result: Future[Any], keys: set[str], client: Any, timeout: float) -> bool:
    """False if the tasks with these keys are stranded on a paused worker while another runs.

    Dask itself waits for ever for those, and without workers, even for a task that was done.
    """
    had_workers = had_progress = time.monotonic()
    while True:
        checkpoint()
        if wait([result], _POLL_SECONDS).done:
            return True
        workers = workers_of(client, timeout)
        stalled = [address for address, worker in workers.items() if _is_stalled(worker)]
        held = client.processing(stalled).values() if stalled else ()
        now = time.monotonic()
        if len(stalled) < len(workers):
            had_workers = now
        if all(map(keys.isdisjoint, held)):
            had_progress = now
        if now - had_workers > timeout:
            problem = f"it has had no workers for {timeout:g} s"
            cure = "start some, then try again"
            if stalled:
                problem = f"its workers have been paused for {timeout:g} s, short of memory"
                cure = "restart them with a higher --memory-limit, then try again"
            raise ClusterUnavailable("cluster", problem, cure)
        running = any(worker["status"] == "running" for worker in workers.values())
        if running and now - had_progress > _STRANDED_SECONDS:
            return False


def _is_stalled(worker: dict[str, Any]) -> bool:
    """A paused worker starts nothing, but finishes what it has begun."""
    busy = worker["metrics"].get("task_counts", {}).get("executing")
    return worker["status"] != "running" and not busy
