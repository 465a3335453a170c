"""Running a job's function in a process of its own.

There it cannot hold the server's GIL or memory, and it can be stopped inside a compiled loop.
"""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextvars import ContextVar
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from graphkin_kernels.errors import GraphkinError
from graphkin_kernels.runtime import checkpoint, collect_warnings, current_budget, limits, warn
from graphkin_service.errors import WorkerDied
from graphkin_service.jobs.cluster import open_cluster
from graphkin_service.observability.logs import configure_logs
from graphkin_service.runtime.tuning import tune_allocator
from graphkin_service.settings import Settings

Result = TypeVar("Result")
Progress = Callable[[float], None]

job_settings: ContextVar[Settings] = ContextVar("job_settings")
"""Those of the service that runs the job, which need not be the environment's."""

# A forked child dies or hangs once its parent has used OpenMP.
_spawn = multiprocessing.get_context("spawn")
_POLL_SECONDS = 0.1


def run_in_process(function: Callable[..., Result], *arguments: Any, progress: Progress) -> Result:
    """`function(*arguments, progress)` under the caller's budget. Cancelling kills the process."""
    budget = current_budget()
    ours, theirs = _spawn.Pipe()
    terms = (job_settings.get(), budget.seconds, budget.memory)
    process = _spawn.Process(target=_serve, args=(theirs, *terms))
    process.start()
    theirs.close()
    try:
        ours.send((function, arguments))
        while True:
            checkpoint()
            if not ours.poll(_POLL_SECONDS):
                continue
            kind, value = ours.recv()
            if kind == "progress":
                progress(value)
            elif kind == "warnings":
                warn(*value)
            elif kind == "error":
                raise value
            else:
                result: Result = value
                return result
    except (EOFError, ConnectionError):
        process.join()
        problem = f"its process ended with status {process.exitcode}"
        raise WorkerDied("job", problem, "check the server's memory and log, then retry") from None
    finally:
        process.kill()
        process.join()
        ours.close()


def start_process(function: Callable[[], None], niceness: int) -> BaseProcess:
    """Start `function` in a process that ends when this one does."""
    process = _spawn.Process(target=_run, args=(function, niceness), daemon=True)
    process.start()
    return process


def _run(function: Callable[[], None], niceness: int) -> None:
    _defer_to_parent(niceness)
    function()


def _defer_to_parent(niceness: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server to handle
    if hasattr(os, "nice"):
        os.nice(niceness)  # requests come first
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _serve(parent: Connection, settings: Settings, seconds: float, memory: float) -> None:
    _defer_to_parent(settings.job_niceness)
    tune_allocator()
    remote = open_cluster(settings, in_job=True)
    sending = threading.Lock()

    def send(kind: str, value: Any) -> None:
        with sending:
            parent.send((kind, value))

    function, arguments = parent.recv()
    try:
        with limits(seconds=seconds, memory=memory, remote=remote), collect_warnings() as warnings:
            result = function(*arguments, lambda done: send("progress", done))
        send("warnings", warnings)
        send("result", result)
    except GraphkinError as error:
        send("error", error)
    except Exception:  # left to Python, it would be printed with a text that may quote a graph
        configure_logs(settings)
        logging.getLogger(__name__).exception("a job's process hit a fault")
        raise SystemExit(1) from None


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
