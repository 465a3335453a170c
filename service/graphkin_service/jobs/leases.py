"""Telling a job whose process has died from one whose process could not reach the store."""

import math
import threading
import time

from graphkin_kernels.errors import GraphkinError
from graphkin_service.settings import Settings
from graphkin_service.storage.base import Store
from graphkin_service.storage.records import Job

_AT_ONCE_SECONDS = 0.25


class Leases:
    """Nobody renews a lease while the store is down or locked by a restore, so one counts as
    lapsed only once the store has been taking writes for long enough to renew it."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._lease = store, settings.job_lease_seconds
        # A renewal that an outage swallowed has to time out before the next is sent.
        self._grace = min(self._lease, settings.store_seconds + 1)
        self._period, self._longest_gap = min(1, self._lease / 8), self._lease / 3
        self._writable_since: float | None = None
        self._last_write = -math.inf

    def has_lapsed(self, job: Job) -> bool:
        return time.time() - job.seen >= self._lease and self.writable_seconds() >= self._grace

    def writable_seconds(self) -> float:
        """How long the store has been taking writes without a break."""
        since, last = self._writable_since, self._last_write
        return 0 if since is None or time.monotonic() - last > self._longest_gap else last - since

    def note_refused_write(self) -> None:
        self._writable_since = None

    def watch_store(self, closing: threading.Event) -> None:
        # A file that takes the first write at once was not locked, so a command need not wait.
        trusted_until = time.monotonic() + _AT_ONCE_SECONDS if self._store.kind == "sqlite" else 0
        while not closing.is_set():
            try:
                self._store.delete_job("")  # waits and fails as any write does, but changes nothing
            except GraphkinError:
                self.note_refused_write()
            else:
                now = time.monotonic()
                if self._writable_since is None or now - self._last_write > self._longest_gap:
                    self._writable_since = -math.inf if now < trusted_until else now
                self._last_write = now
            closing.wait(self._period)
