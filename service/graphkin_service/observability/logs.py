"""Logs: a JSON object a line on standard error, holding no secrets and nothing of a body."""

import logging
import os
import sys
import time
import traceback
from collections import deque
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
from pydantic import SecretStr

from graphkin_service.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_encode = msgspec.json.Encoder(enc_hook=str).encode
_MOST_UNWRITTEN_LINES = 20_000
_WHOLE_WRITE_BYTES = 4096  # a pipe keeps writes of this size whole, whoever else writes to it


def configure_logs(settings: Settings) -> None:
    """Send this process's logs and warnings to standard error, as JSON lines."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines(settings))
    logging.basicConfig(handlers=[handler])  # for libraries, unless a host program has its own
    logging.captureWarnings(True)
    for name in ("graphkin_service", "uvicorn"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(settings.log_level.upper())


class RequestLog:
    """A line per request, kept until `flush`, so that a stalled reader never stops the event loop.

    Merely queueing a record through `logging` takes five times as long, 3% of a small request.
    """

    def __init__(self, settings: Settings) -> None:
        wanted = settings.log_level in ("debug", "info")
        self._unwritten: deque[bytes] = deque(maxlen=_MOST_UNWRITTEN_LINES if wanted else 0)

    def add(self, fields: dict[str, Any]) -> None:
        self._unwritten.append(_line(time.time(), "info", "request", fields))

    def flush(self) -> None:
        """Write the waiting lines. Only one thread at a time may call this."""
        lines = self._unwritten
        while lines:
            block = lines.popleft()
            while lines and len(block) + len(lines[0]) <= _WHOLE_WRITE_BYTES:
                block += lines.popleft()
            with suppress(OSError):  # a full disk or a closed pipe is no reason to stop serving
                os.write(sys.stderr.fileno(), block)


class JsonLines(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._secrets = sorted(_secrets_in(settings), key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage().strip().encode(errors="replace").decode()
        for secret in self._secrets:
            message = message.replace(secret, "***")
        fields: dict[str, Any] = {"logger": record.name, "pid": record.process}
        if request_id.get():
            fields["request_id"] = request_id.get()
        if record.exc_info and record.exc_info[1]:
            fields["traceback"] = _trace(record.exc_info[1])
        return _line(record.created, record.levelname.lower(), message, fields).decode().rstrip()


def _line(when: float, level: str, message: str, fields: dict[str, Any]) -> bytes:
    start = {"time": datetime.fromtimestamp(when, UTC), "level": level, "message": message}
    return _encode(start | fields) + b"\n"


def _trace(error: BaseException | None) -> list[str]:
    """Where an error and its causes arose. Their texts may quote a graph, so are left out."""
    lines: list[str] = []
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        frames = traceback.extract_tb(error.__traceback__, limit=-50)
        places = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        lines = [*places, type(error).__name__, *lines]
        error = error.__cause__ or error.__context__
    return lines


def _secrets_in(settings: Settings) -> set[str]:
    secrets = {
        value.get_secret_value().strip() for _, value in settings if type(value) is SecretStr
    }
    for secret in list(secrets):
        with suppress(ValueError):
            password = urlsplit(secret).password or ""
            secrets |= {password, unquote(password)}
    return secrets - {""}
