"""The life of a job, from queued to finished.

A job belongs to the process that accepted it, which keeps renewing its record. Any process may
cancel or remove it, or mark it failed once the renewals stop. A finished record never changes.
"""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import replace

from graphkin_kernels.budget import checkpoint, limits
from graphkin_kernels.errors import Cancelled, GraphkinError, brief
from graphkin_service.errors import NotFound, Overloaded, StoreFull, StoreUnavailable
from graphkin_service.jobs.process import Progress
from graphkin_service.settings import Settings
from graphkin_service.store.base import FINISHED, Job, Store, StoredModel

_log = logging.getLogger(__name__)

_RENEW_SECONDS = 0.5
_FINISH_SECONDS = 60.0
_INTERRUPTED = {
    "code": "interrupted",
    "detail": "job: the service stopped before it finished; submit it again",
}
_CRASHED = {"code": "internal_error", "detail": "job: it hit a fault; see the server's log"}


class Outcome(NamedTuple):
    """What a job made. All of it is stored in one step with the job's success."""

    result: Any
    model: tuple[StoredModel, bytes] | None = None
    attachment: bytes | None = None


Work = Callable[[Progress], Outcome]


def interrupted(job: Job) -> Job:
    return replace(job, status="failed", error=_INTERRUPTED)


@dataclass
class _Owned:
    job: Job
    stopped: threading.Event = field(default_factory=threading.Event)


class JobRunner:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._lease = settings.job_lease_seconds
        self._owned: dict[str, _Owned] = {}
        self._closing = threading.Event()
        self._pool = ThreadPoolExecutor(settings.job_workers, thread_name_prefix="graphkin-job")
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)
        self._renewer.start()

    def __len__(self) -> int:
        return len(self._owned)

    def submit(self, kind: str, work: Work) -> Job:
        """Queue `work` for a thread. It stops at a `checkpoint()` once the job is cancelled."""
        if len(self) >= self._settings.max_queued_jobs:
            raise Overloaded("jobs", f"{len(self)} are unfinished", "wait for some, or cancel some")
        now = time.time()
        job = Job(f"{int(now * 1e6):014x}{secrets.token_hex(6)}", kind, created=now, seen=now)
        self._store.add_job(job)
        owned = self._owned[job.id] = _Owned(job)
        self._pool.submit(self._run, owned, work)
        return job

    def get(self, job_id: str) -> Job:
        job = self._store.job(job_id)
        if job is None:
            raise NotFound("id", f"no job has the id {brief(job_id)}", "see GET /jobs")
        return self._unless_abandoned(job)

    def page(self, after: str, limit: int) -> list[Job]:
        return [self._unless_abandoned(job) for job in self._store.jobs(after, limit)]

    def cancel(self, job_id: str, *, remove: bool = False) -> Job:
        """A job that has already finished stays as it is, unless it is removed."""
        self._store.save_job(replace(self.get(job_id), status="cancelled"))
        if owned := self._owned.pop(job_id, None):
            owned.stopped.set()
        job = self.get(job_id)
        if remove:
            self._store.delete_job(job_id)
        return job

    def close(self) -> None:
        self._closing.set()
        self._renewer.join()
        for owned in list(self._owned.values()):
            with suppress(GraphkinError):
                self._store.save_job(interrupted(owned.job))
            owned.stopped.set()
        self._pool.shutdown(cancel_futures=True)

    def _unless_abandoned(self, job: Job) -> Job:
        alive = job.id in self._owned or time.time() - job.seen < self._lease
        if job.status in FINISHED or alive:
            return job
        try:
            self._store.save_job(interrupted(job))
        except StoreFull:
            return interrupted(job)
        return self._store.job(job.id) or job

    def _run(self, owned: _Owned, work: Work) -> None:
        def progress(done: float) -> None:
            owned.job = replace(owned.job, progress=max(owned.job.progress, min(float(done), 1.0)))

        try:
            with limits(
                seconds=self._settings.max_job_seconds,
                memory=self._settings.max_memory_bytes,
                cancelled=owned.stopped.is_set,
            ):
                checkpoint()
                owned.job = replace(owned.job, status="running")
                self._renew(owned)
                result, model, attachment = work(progress)
            done = replace(owned.job, status="succeeded", progress=1.0, result=result)
            self._finish(done, model=model, attachment=attachment)
        except Cancelled:
            pass
        except GraphkinError as error:
            self._fail(owned, {"code": error.code, "detail": str(error)})
        except Exception:
            _log.exception("job %s crashed", owned.job.id)
            self._fail(owned, _CRASHED)
        finally:
            self._owned.pop(owned.job.id, None)

    def _fail(self, owned: _Owned, error: dict[str, str]) -> None:
        with suppress(GraphkinError):  # with the store down, the lease running out fails it
            self._finish(replace(owned.job, status="failed", error=error))

    def _finish(self, job: Job, **made: Any) -> None:
        """Hours of work should outlast a restart of the store. Saving twice does no harm."""
        deadline = time.monotonic() + _FINISH_SECONDS
        while True:
            try:
                self._store.save_job(job, **made)
                return
            except StoreUnavailable:
                if time.monotonic() > deadline or self._closing.wait(_RENEW_SECONDS):
                    raise

    def _keep_renewing(self) -> None:
        renewed: dict[str, float] = {}
        while not self._closing.wait(_RENEW_SECONDS):
            now, earlier, renewed = time.time(), renewed, {}
            for job_id, owned in list(self._owned.items()):
                renewed[job_id] = earlier.get(job_id, owned.job.seen)
                # A queued job has no progress to show, so it is spared most of the writes.
                if owned.job.status == "running" or now - renewed[job_id] > self._lease / 4:
                    self._renew(owned)
                    renewed[job_id] = now

    def _renew(self, owned: _Owned) -> None:
        with suppress(GraphkinError):  # the store may be back in time
            if not self._store.save_job(replace(owned.job, seen=time.time())):
                owned.stopped.set()
