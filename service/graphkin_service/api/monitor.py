"""The thread that writes the request log, samples the gauges, and frees memory when idle."""

import threading
from collections import Counter

import psutil

from graphkin_service.api.http.lanes import Lanes
from graphkin_service.engine import Engine
from graphkin_service.observability import metrics
from graphkin_service.observability.logs import RequestLog
from graphkin_service.runtime.memory import release_freed_memory

_PERIOD_SECONDS = 0.25
_IDLE_PERCENT, _IDLE_PERIODS = 10, 4


class Monitor:
    def __init__(self, engine: Engine, lanes: Lanes, log: RequestLog) -> None:
        self._engine, self._lanes, self._log = engine, lanes, log
        self._process = psutil.Process()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="graphkin-monitor", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(2)  # no longer, in case nobody reads the log

    def sample(self) -> None:
        """Set the gauges to what this process holds now."""
        lanes = self._lanes.threaded
        metrics.queue_depth.set_each({lane.name: lane.waiting for lane in lanes})
        metrics.running.set_each({lane.name: lane.running for lane in lanes})
        metrics.queued_bytes.set(self._lanes.memory.taken)
        metrics.unfinished_jobs.set(len(self._engine.jobs))
        graphs, sizes = Counter[str](), Counter[str]()
        for method, count, size in self._engine.indexes.sizes():
            graphs[method] += count
            sizes[method] += size
        metrics.index_graphs.set_each(graphs)
        metrics.index_bytes.set_each(sizes)
        metrics.resident_bytes.set(self._process.memory_info().rss)
        metrics.workers.set(1)

    def _run(self) -> None:
        idle_periods = 0
        while not self._closing.wait(_PERIOD_SECONDS):
            self.sample()
            self._log.flush()
            idle_periods = 0 if self._process.cpu_percent() > _IDLE_PERCENT else idle_periods + 1
            if idle_periods == _IDLE_PERIODS:
                release_freed_memory()
        self._log.flush()
