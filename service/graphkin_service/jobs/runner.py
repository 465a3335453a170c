"""The life of a job, from queued to finished.

A job belongs to the process that accepted it, which keeps renewing its record. Any process may
cancel or remove it, or mark it failed once the renewals stop. A finished record never changes,
and is deleted when it expires.
"""

import logging
import math
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import replace

from graphkin_kernels.errors import Cancelled, GraphkinError, brief
from graphkin_kernels.runtime import checkpoint, collect_warnings, limits
from graphkin_service.errors import NotFound, Overloaded, ShuttingDown, StoreFull, StoreUnavailable
from graphkin_service.jobs.cluster import open_cluster
from graphkin_service.jobs.leases import Leases
from graphkin_service.jobs.process import Progress, job_settings
from graphkin_service.settings import Settings
from graphkin_service.storage.base import Store, listed
from graphkin_service.storage.records import FINISHED, Job, StoredModel, interrupted

_log = logging.getLogger(__name__)

_RENEW_SECONDS = 0.5
_FINISH_SECONDS = 60.0
_SWEEP_SECONDS = 3600.0
_SECONDS_PER_DAY = 86_400
_WAIT_FOR_SOME = "wait for some, or cancel some"
_CRASHED = {"code": "internal_error", "detail": "job: it hit a fault; see the server's log"}


class Outcome(NamedTuple):
    """What a job made. All of it is stored in one step with the job's success."""

    result: Any
    model: tuple[StoredModel, bytes] | None = None
    attachment: bytes | None = None


Work = Callable[[Progress], Outcome]


@dataclass
class _Owned:
    job: Job
    work: Work | None
    held_bytes: int
    renewed: float = math.inf
    stopped: threading.Event = field(default_factory=threading.Event)


class JobRunner:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._leases, self._cluster = Leases(store, settings), open_cluster(settings)
        self._retention = settings.job_retention_days * _SECONDS_PER_DAY
        self._owned: dict[str, _Owned] = {}
        self._admitting = threading.Lock()
        self._closing = threading.Event()
        self._pool = ThreadPoolExecutor(settings.job_workers, thread_name_prefix="graphkin-job")
        chores = (self._keep_renewing, self._keep_sweeping, self._leases.watch_store)
        self._chores = [
            threading.Thread(target=self._until_closed, args=(chore,), daemon=True)
            for chore in chores
        ]
        for thread in self._chores:
            thread.start()

    def __len__(self) -> int:
        return len(self._owned)

    def require_capacity(self, held_bytes: int = 0) -> None:
        """Refuse one more job, that would hold this much data. One alone may hold any amount."""
        if self._closing.is_set():
            raise ShuttingDown("service", "it is shutting down", "send the request again")
        if len(self) >= self._settings.max_queued_jobs:
            raise Overloaded("jobs", f"{len(self)} are unfinished", _WAIT_FOR_SOME)
        held = sum(owned.held_bytes for owned in list(self._owned.values()))
        limit = self._settings.max_queued_bytes
        if held and held_bytes and held + held_bytes > limit:
            problem = f"with this one their graphs would pass the limit of {limit} bytes"
            raise Overloaded("jobs", problem, _WAIT_FOR_SOME)

    def submit(self, kind: str, work: Work, held_bytes: int = 0, **subject: str | None) -> Job:
        """Queue `work` for a thread. It stops at a `checkpoint()` once the job is cancelled.

        `subject` may name the job's `collection` and `model`.
        """
        now = time.time()
        job_id = f"{int(now * 1e6):014x}{secrets.token_hex(6)}"
        names = {role: name for role, name in subject.items() if name}
        job = Job(job_id, kind, created=now, seen=now, subject=names)
        with self._admitting:
            self.require_capacity(held_bytes)
            owned = self._owned[job.id] = _Owned(job, work, held_bytes)
        try:
            self._store.add_job(job)
            owned.renewed = now
            self._pool.submit(self._run, owned)
        except BaseException:
            self._drop(job.id)
            raise
        return job

    def get(self, job_id: str) -> Job:
        job = self._store.job(job_id)
        if job is None:
            raise NotFound("id", f"no job has the id {brief(job_id)}", "see GET /jobs")
        return self._unless_abandoned(job)

    def page(self, after: str, limit: int) -> list[Job]:
        return [self._unless_abandoned(job) for job in self._store.jobs(after, limit)]

    def unfinished(self, after: str) -> Iterator[Job]:
        """The queued and running jobs of all processes, oldest first."""
        jobs = listed(lambda last, limit: self.page(last or after, limit), lambda job: job.id)
        return (job for job in jobs if job.status not in FINISHED)

    def cancel(self, job_id: str, *, remove: bool = False) -> Job:
        """A job that has already finished stays as it is, unless it is removed."""
        self._store.save_job(self._expiring(replace(self.get(job_id), status="cancelled")))
        self._drop(job_id)
        job = self.get(job_id)
        if remove:
            self._store.delete_job(job_id)
        return job

    def interrupt_all(self) -> None:
        """Stop this process's jobs and record that, without waiting for their threads."""
        with self._admitting:
            self._closing.set()
        unfinished = list(self._owned.values())
        for owned in unfinished:
            owned.stopped.set()
        with suppress(GraphkinError):  # with the store down, their leases lapse
            for owned in unfinished:
                self._store.save_job(self._expiring(interrupted(owned.job)))

    def close(self) -> None:
        self.interrupt_all()
        self._pool.shutdown(cancel_futures=True)
        for thread in self._chores:
            thread.join(_RENEW_SECONDS)  # no longer, as it may be waiting for the store

    def _expiring(self, finished: Job) -> Job:
        return replace(finished, expires=time.time() + self._retention if self._retention else None)

    def _drop(self, job_id: str) -> None:
        """The pool keeps a queued job until its turn, so its data is let go of here."""
        if owned := self._owned.pop(job_id, None):
            owned.stopped.set()
            owned.work = None

    def _unless_abandoned(self, job: Job) -> Job:
        if job.status in FINISHED or job.id in self._owned or not self._leases.has_lapsed(job):
            return job
        try:
            self._store.save_job(self._expiring(interrupted(job)))
        except (StoreFull, StoreUnavailable):  # then its renewals may have been refused too
            self._leases.note_refused_write()
            return job
        return self._store.job(job.id) or job

    def _run(self, owned: _Owned) -> None:
        def progress(done: float) -> None:
            owned.job = replace(owned.job, progress=max(owned.job.progress, min(float(done), 1.0)))

        work = owned.work
        if work is None:
            return
        job_settings.set(self._settings)
        try:
            with (
                limits(
                    seconds=self._settings.max_job_seconds,
                    memory=self._settings.max_memory_bytes,
                    cancelled=owned.stopped.is_set,
                    remote=self._cluster,
                ),
                collect_warnings() as warnings,
            ):
                checkpoint()
                owned.job = replace(owned.job, status="running")
                with suppress(GraphkinError):
                    self._renew(owned)
                result, model, attachment = work(progress)
            if warnings:
                result["warnings"] = list(dict.fromkeys([*result.get("warnings", ()), *warnings]))
            done = replace(owned.job, status="succeeded", progress=1.0, result=result)
            self._finish(owned, done, model=model, attachment=attachment)
        except Cancelled:
            pass
        except GraphkinError as error:
            self._fail(owned, {"code": error.code, "detail": str(error)})
        except Exception:
            _log.exception("job %s crashed", owned.job.id)
            self._fail(owned, _CRASHED)
        finally:
            self._drop(owned.job.id)

    def _fail(self, owned: _Owned, error: dict[str, str]) -> None:
        with suppress(GraphkinError):  # with the store down, the lease running out fails it
            self._finish(owned, replace(owned.job, status="failed", error=error))

    def _finish(self, owned: _Owned, job: Job, **made: Any) -> None:
        """Hours of work should outlast any outage of the store. Saving twice does no harm."""
        start = time.monotonic()
        while True:
            try:
                self._store.save_job(self._expiring(job), **made)
                return
            except StoreUnavailable:
                refused_alone = min(time.monotonic() - start, self._leases.writable_seconds())
                if refused_alone > _FINISH_SECONDS or owned.stopped.wait(_RENEW_SECONDS):
                    raise

    def _until_closed(self, chore: Callable[[threading.Event], None]) -> None:
        with suppress(Cancelled), limits(cancelled=self._closing.is_set):
            chore(self._closing)

    def _keep_renewing(self, closing: threading.Event) -> None:
        while not closing.wait(_RENEW_SECONDS):
            with suppress(GraphkinError):  # the store may be back for the next round
                for owned in list(self._owned.values()):
                    # A queued job has no progress to show, so it is spared most of the writes.
                    due = time.time() - owned.renewed > self._settings.job_lease_seconds / 4
                    if due or owned.job.status == "running":
                        self._renew(owned)

    def _renew(self, owned: _Owned) -> None:
        now = time.time()
        if not self._store.save_job(replace(owned.job, seen=now)):
            self._drop(owned.job.id)
        owned.renewed = now

    def _keep_sweeping(self, closing: threading.Event) -> None:
        """Delete expired jobs. Those from a backup or an earlier release have no expiry."""
        while self._retention and not closing.is_set():
            now = time.time()
            with suppress(GraphkinError):
                for job in listed(self._store.jobs, lambda job: job.id):
                    checkpoint()
                    if job.created > now - self._retention:  # as are all that follow
                        break
                    if job.expires is not None and job.expires < now:
                        self._store.delete_job(job.id)
            closing.wait(min(self._retention, _SWEEP_SECONDS))
