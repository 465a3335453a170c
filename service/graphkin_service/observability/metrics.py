"""Prometheus metrics. No label takes a caller's text, so the number of series is bounded.

Under several workers, each keeps its values in the folder that PROMETHEUS_MULTIPROC_DIR names,
and whichever is asked adds them up.
"""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import psutil
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
    multiprocess,
)

_registry = CollectorRegistry()
_SECONDS = [step * 10.0**power for power in range(-4, 2) for step in (2.5, 5, 10)]

_requests = Histogram(
    "graphkin_request_duration_seconds",
    "From a request's headers to the last byte of its answer",
    ["route", "verb", "method", "status"],
    buckets=[round(seconds, 6) for seconds in _SECONDS],
    registry=_registry,
)
cache_hits = Counter("graphkin_cache_hits", "Graphs found in the cache", registry=_registry)
cache_misses = Counter("graphkin_cache_misses", "Graphs looked for in vain", registry=_registry)


@cache
def request_durations(route: str, verb: str, method: str, status: int) -> Histogram:
    return _requests.labels(route, verb, method, status)


class Level:
    """A gauge that each worker sets for itself, and that is reported as their sum."""

    def __init__(self, name: str, meaning: str, *label: str) -> None:
        self._gauge = Gauge(name, meaning, label, registry=_registry, multiprocess_mode="livesum")
        self._seen: dict[str, float] = {}

    def set(self, value: float) -> None:
        self._gauge.set(value)

    def set_each(self, by_label: Mapping[str, float]) -> None:
        """Labels that are no longer given fall to zero."""
        self._seen = dict.fromkeys(self._seen, 0.0) | dict(by_label)
        for label, value in self._seen.items():
            self._gauge.labels(label).set(value)


queue_depth = Level("graphkin_queue_depth", "Requests waiting for their lane", "lane")
running = Level("graphkin_requests_running", "Requests on a thread", "lane")
queued_bytes = Level("graphkin_queued_bytes", "Bodies and unsent answers held")
unfinished_jobs = Level("graphkin_jobs_unfinished", "Jobs queued or running")
index_graphs = Level("graphkin_index_graphs", "Graphs in the indexes in memory", "method")
index_bytes = Level("graphkin_index_bytes", "Size of the indexes in memory", "method")
resident_bytes = Level("graphkin_resident_bytes", "Memory of the serving processes")
workers = Level("graphkin_workers", "Serving processes")


def exposition() -> bytes:
    """The metrics of all workers, in Prometheus's text format."""
    folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if not folder:
        return generate_latest(_registry)
    for file in Path(folder).glob("gauge_livesum_*.db"):
        if not psutil.pid_exists(int(file.stem.rpartition("_")[2])):
            file.unlink(missing_ok=True)  # a dead worker's counts stay, but not its levels
    return generate_latest(multiprocess.MultiProcessCollector(None, folder))  # type: ignore[no-untyped-call]
