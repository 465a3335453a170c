"""Requests with retries. Every call is written once, as a plain function of a `Session`."""

import inspect
import math
import random
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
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

on_body_sent: ContextVar[Callable[[], None]] = ContextVar("on_body_sent", default=lambda: None)
"""Called once a request's body has gone out, and the wait for the answer begins."""


Send = Callable[[str, str, dict[str, Any], bytes | None], tuple[httpx.Response, bytes]]
"""From a verb, a path, httpx's options and a body, to the response and its body."""


@dataclass(frozen=True)
class Session:
    """How a call reaches the service, and how it waits."""

    url: httpx.URL
    send: Send
    sleep: Callable[[float], None]
    retries: int
    progress: bool | None
    """None shows progress bars only at a terminal."""

    def progress_bar(self, **layout: Any) -> Any:
        from tqdm import tqdm

        hidden = None if self.progress is None else not self.progress
        return tqdm(disable=hidden, leave=False, **layout)


def builtin(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


encode = msgspec.json.Encoder(enc_hook=builtin).encode


def exchange(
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
                refuse_non_finite(value, key)
        body = encode({key: value for key, value in body.items() if value is not None})
    if body is not None:
        headers["Content-Length"] = str(len(body))
    error: ServiceError
    for attempt in range(session.retries + 1):
        pause = 0.25 * 2**attempt * random.uniform(0.5, 1.5)
        try:
            reply, content = session.send(verb, path, {"headers": headers, "params": query}, body)
        except httpx.TransportError as failure:
            problem = f"no answer from {session.url.netloc.decode()} ({failure!r})"
            error = Unavailable(f"{problem}; is `graphkin serve` running there?", "unreachable")
            # After a read timeout the server may still be working, and a retry would add to that.
            slow = isinstance(failure, httpx.ReadTimeout)
            if not (isinstance(failure, _NEVER_ARRIVED) or (repeatable and not slow)):
                raise error from failure
        else:
            if reply.is_success:
                return content
            is_problem = "problem+json" in reply.headers.get("content-type", "")
            error = error_from(
                reply.status_code, msgspec.json.decode(content) if is_problem else {}
            )
            if not (error.status == 429 or (repeatable and error.status in (502, 503))):
                raise error
            asked = reply.headers.get("retry-after", "")
            pause += int(asked) if asked.isdecimal() else 0
        if attempt < session.retries:
            session.sleep(min(pause, _LONGEST_PAUSE))
    raise error


def call(
    session: Session, verb: str, path: str, body: Json | bytes | None = None, **options: Any
) -> Json:
    """An `exchange` whose answer is a JSON object. Its warnings are passed on."""
    answer = msgspec.json.decode(exchange(session, verb, path, body, **options), type=Json)
    pass_on_warnings(answer.get("warnings", ()))
    return answer


def refuse_non_finite(value: Any, field: str) -> None:
    """JSON would carry it as null, which asks for the default."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        problem = f"{field}: {value} is not a finite number; give one, or leave it out"
        raise InvalidRequest(problem, "invalid_parameter", field)
    if isinstance(value, Mapping):
        for key, item in value.items():
            refuse_non_finite(item, f"{field}.{key}")
    elif isinstance(value, list | tuple):
        for item in value:
            refuse_non_finite(item, field)


def pass_on_warnings(messages: Iterable[str]) -> None:
    for message in dict.fromkeys(messages):
        warnings.warn(message, ServiceWarning, stacklevel=_depth_of_caller())


def _depth_of_caller() -> int:
    frame, depth = inspect.currentframe(), 0
    while frame and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        frame, depth = frame.f_back, depth + 1
    return depth


def get(session: Session, path: str, **query: Any) -> Json:
    return call(session, "GET", path, query=query)


def delete(session: Session, path: str) -> None:
    # A second try after a lost answer would report that there was nothing to delete.
    exchange(session, "DELETE", path, repeatable=False)


def listing(session: Session, kind: str, parent: str = "", **query: Any) -> list[Json]:
    """All pages of the list at `parent`/`kind`."""
    items, cursor = [], ""
    while cursor is not None:
        found = get(session, f"{parent}/{kind}", cursor=cursor, limit=1000, **query)
        items += found[kind]
        cursor = found["next_cursor"]
    return items
