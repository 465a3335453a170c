"""A Dask cluster as the kernels' `Remote`. Dask reruns the pieces of a worker that dies."""

import logging
import pickle
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

from anyio.from_thread import BlockingPortal, start_blocking_portal

from graphkin_kernels.budget import STEPS_PER_SECOND, checkpoint, current_budget
from graphkin_kernels.threads import map_threads
from graphkin_service.errors import CannotStart, ClusterUnavailable, WorkerDied
from graphkin_service.jobs.pieces import VERSION, Parcel, pack, run_piece
from graphkin_service.quick_lane import leave_quick_lane
from graphkin_service.settings import Settings

_log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_REQUEST_WAIT_SECONDS = 3.0
_REST_SECONDS = 10.0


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
            try:
                results.extend(_spread(self._address, _REQUEST_WAIT_SECONDS, work, items))
            except (ClusterUnavailable, WorkerDied) as error:
                self._resting_until = time.monotonic() + _REST_SECONDS
                _log.warning("computing without the cluster: %s", error.problem)
        return results + map_threads(work, items[len(results) :])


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
    try:
        with _connected(address, patience) as (client, portal):
            parcel = client.submit(Parcel, pack(work), pure=False)
            terms = {"sender": VERSION, "seconds": budget.seconds, "memory": budget.memory}
            pieces = client.map(
                run_piece, list(map(pack, items)), parcel=parcel, pure=False, **terms
            )
            for piece in pieces:
                yield pickle.loads(_awaited(portal.start_task_soon(piece.result), client, patience))
                piece.release()
    except distributed.KilledWorker:
        problem = "one piece of the work ended every worker that tried it"
        raise WorkerDied("job", problem, "check the workers' memory and logs") from None
    except (OSError, CancelledError, distributed.client.ClosedClientError) as error:
        problem = f"the Dask scheduler does not answer ({type(error).__name__})"
        raise ClusterUnavailable("cluster", problem, "start it, then try again") from error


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


def _awaited(result: Future[bytes], client: Any, patience: float) -> bytes:
    """Without workers Dask waits for ever, even for a piece that was done before they died."""
    staffed = time.monotonic()
    while True:
        checkpoint()
        if wait([result], _POLL_SECONDS).done:
            return result.result()
        if client.nthreads(callback_timeout=patience):
            staffed = time.monotonic()
        elif time.monotonic() - staffed > patience:
            problem = f"it has had no workers for {patience:g} s"
            raise ClusterUnavailable("cluster", problem, "start some, then try again")
