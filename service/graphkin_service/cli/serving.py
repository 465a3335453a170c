"""The life of a process started by `graphkin serve`: it ends on time, and with its supervisor."""

import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
from multiprocessing.connection import wait

from fastapi import FastAPI

from graphkin_service.api.app import create_app
from graphkin_service.api.quick_pairs import warm_up
from graphkin_service.observability.logs import configure_logs
from graphkin_service.runtime.tuning import tune_for_requests
from graphkin_service.settings import Settings

_log = logging.getLogger(__name__)

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGBREAK", signal.SIGTERM)}
_ANSWERING_SECONDS = 1.0  # after the drain, for the requests that it cut off to get their 503
_CLOSING_SECONDS = 2.0  # after the drain, until the process ends whatever it is doing


def create_served_app() -> FastAPI:
    """Set this process up for serving, and return the app. For uvicorn's main thread to call."""
    settings = Settings()
    configure_logs(settings)
    app = create_app(settings)
    warm_up()  # first, so that the collector is spared what it loads
    tune_for_requests()
    # Python's handlers wait for the main thread, which may be in a compiled loop. This does not.
    signals, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach(), warn_on_full_buffer=False)
    arguments = (app, signals, settings.drain_seconds)
    threading.Thread(target=_end_after_drain, args=arguments, daemon=True).start()
    return app


def _end_after_drain(app: FastAPI, signals: socket.socket, drain_seconds: float) -> None:
    """A process that stops in good order is gone before this does anything."""
    _await_stop(signals)
    # On a thread of its own, since the store or the log's reader may hold this one up.
    end = threading.Timer(drain_seconds + _CLOSING_SECONDS, os._exit, [1])
    end.daemon = True
    end.start()
    time.sleep(drain_seconds + _ANSWERING_SECONDS)
    if engine := getattr(app.state, "engine", None):
        engine.jobs.interrupt_all()
    _log.warning("the drain is over, so the process ends without waiting for its threads")


def _await_stop(signals: socket.socket) -> None:
    supervisor = multiprocessing.parent_process()
    while signals in wait([signals, supervisor.sentinel] if supervisor else [signals]):
        if _STOP_SIGNALS.intersection(signals.recv(64)):
            return
    _log.warning("the supervisor has died, so this worker stops too")
    signal.raise_signal(signal.SIGTERM)
