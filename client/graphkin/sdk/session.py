"""Requests with retries. Every call is written once, as a coroutine over a `Session`."""

import asyncio
import inspect
import math
import random
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import msgspec

from graphkin.sdk.errors import (
    InvalidRequest,
    ServiceError,
    ServiceWarning,
    Unavailable,
    error_from,
)

Json = dict[str, Any]

_NEVER_ARRIVED = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_LONGEST_PAUSE = 30.0
_PIECE_BYTES = 2 * 2**20


class _InPieces(httpx.ByteStream):
    """httpx copies the rest of a piece after each partial write, so one large piece is slow."""

    def __iter__(self) -> Iterator[bytes]:
        for body in super().__iter__():
            for start in range(0, len(body), _PIECE_BYTES):
                yield body[start : start + _PIECE_BYTES]


@dataclass(frozen=True)
class Session:
    """Over httpx's blocking client nothing here suspends, so a call needs no event loop."""

    http: httpx.Client | httpx.AsyncClient
    retries: int
    progress: bool | None
    """None shows progress bars only at a terminal."""

    async def send(self, request: httpx.Request) -> httpx.Response:
        request.stream = _InPieces(request.content)
        sent = self.http.send(request)
        response = sent if isinstance(sent, httpx.Response) else await sent
        # httpx's own stream refers back to the response: that cycle would keep every chunk
        # of a long upload in memory until the next garbage collection.
        response.stream = httpx.ByteStream(b"")
        return response

    async def sleep(self, seconds: float) -> None:
        if isinstance(self.http, httpx.Client):
            time.sleep(seconds)
        else:
            await asyncio.sleep(seconds)

    def progress_bar(self, **layout: Any) -> Any:
        from tqdm import tqdm

        hidden = None if self.progress is None else not self.progress
        return tqdm(disable=hidden, leave=False, **layout)


def builtin(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


encode = msgspec.json.Encoder(enc_hook=builtin).encode


async def exchange(
    session: Session,
    verb: str,
    path: str,
    body: Json | bytes | None = None,
    *,
    repeatable: bool = True,
    query: Mapping[str, Any] | None = None,
) -> bytes:
    """Send a request, with retries. Unless `repeatable`, only if it surely had no effect.

    Members of a JSON body that are None are left to the service's defaults.
    """
    headers = {}
    if isinstance(body, bytes):
        headers["Content-Type"] = "application/octet-stream"
    elif body is not None:
        headers["Content-Type"] = "application/json"
        for key, value in body.items():
            if key not in ("graphs", "others"):
                _refuse_non_finite(value, key)
        body = encode({key: value for key, value in body.items() if value is not None})
    request = session.http.build_request(verb, path, content=body, headers=headers, params=query)
    error: ServiceError
    for attempt in range(session.retries + 1):
        pause = 0.25 * 2**attempt * random.uniform(0.5, 1.5)
        try:
            reply = await session.send(request)
        except httpx.TransportError as failure:
            problem = f"no answer from {request.url.netloc.decode()} ({failure!r})"
            error = Unavailable(f"{problem}; is `graphkin serve` running there?", "unreachable")
            # After a read timeout the server may still be working, and a retry would add to that.
            slow = isinstance(failure, httpx.ReadTimeout)
            if not (isinstance(failure, _NEVER_ARRIVED) or (repeatable and not slow)):
                raise error from failure
        else:
            if reply.is_success:
                return reply.content
            is_problem = "problem+json" in reply.headers.get("content-type", "")
            error = error_from(reply.status_code, reply.json() if is_problem else {})
            if not (error.status == 429 or (repeatable and error.status in (502, 503))):
                raise error
            asked = reply.headers.get("retry-after", "")
            pause += int(asked) if asked.isdecimal() else 0
        if attempt < session.retries:
            await session.sleep(min(pause, _LONGEST_PAUSE))
    raise error


async def call(
    session: Session, verb: str, path: str, body: Json | bytes | None = None, **options: Any
) -> Json:
    """An `exchange` whose answer is a JSON object. Its warnings are passed on."""
    answer = msgspec.json.decode(await exchange(session, verb, path, body, **options), type=Json)
    pass_on_warnings(answer.get("warnings", ()))
    return answer


def _refuse_non_finite(value: Any, field: str) -> None:
    """JSON would carry it as null, which asks for the default."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        problem = f"{field}: {value} is not a finite number; give one, or leave it out"
        raise InvalidRequest(problem, "invalid_parameter", field)
    if isinstance(value, Mapping):
        for key, item in value.items():
            _refuse_non_finite(item, f"{field}.{key}")
    elif isinstance(value, list | tuple):
        for item in value:
            _refuse_non_finite(item, field)


def pass_on_warnings(messages: Iterable[str]) -> None:
    for message in dict.fromkeys(messages):
        warnings.warn(message, ServiceWarning, stacklevel=_depth_of_caller())


def _depth_of_caller() -> int:
    frame, depth = inspect.currentframe(), 0
    while frame and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        frame, depth = frame.f_back, depth + 1
    return depth
