"""The one middleware: it lets a request in or not, names it, times it and records it."""

import asyncio
import logging
import re
import secrets
from contextvars import ContextVar
from dataclasses import dataclass
from http import HTTPMethod
from itertools import count
from time import perf_counter

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphkin_kernels.errors import GraphkinError
from graphkin_service.api.http.access import Access
from graphkin_service.api.http.memory_limiter import Reservation
from graphkin_service.api.http.problems import crash_problem, problem_for
from graphkin_service.errors import ShuttingDown
from graphkin_service.observability import logs, metrics

_log = logging.getLogger(__name__)

PROBES = frozenset({"/healthz", "/readyz"})
_PUBLIC = PROBES | {"/", "/docs", "/openapi.json", "/favicon.ico"}
_PUBLIC_FOLDERS = ("/static/", "/static-offline-docs/")
_POLLED = PROBES | {"/metrics"}
_VERBS = frozenset(HTTPMethod.__members__)
_is_plain_id = re.compile(rb"[\w.:=-]{1,64}").fullmatch
_CALLER_GONE = 499


@dataclass(slots=True)
class RequestContext:
    """What the middleware and a route tell each other about one request."""

    headers: dict[bytes, bytes]
    may_write: bool = False
    route: str = "other"
    method: str = ""
    lane: str = ""
    queued: float = 0.0
    worked: float = 0.0
    code: str = ""
    reservation: Reservation | None = None


request_context: ContextVar[RequestContext] = ContextVar("request_context")


class RequestMiddleware:
    def __init__(self, app: ASGIApp, access: Access, log: logs.RequestLog) -> None:
        self._app, self._access, self._log = app, access, log
        self._id_start, self._numbers = secrets.token_hex(6).encode(), count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        start, status, answering = perf_counter(), _CALLER_GONE, False
        headers: dict[bytes, bytes] = dict(scope["headers"])
        name = headers.get(b"x-request-id")
        if not (name and _is_plain_id(name)):
            name = b"%b-%x" % (self._id_start, next(self._numbers))
        logs.request_id.set(name.decode())
        context = RequestContext(headers)
        request_context.set(context)

        async def stamped(message: Message) -> None:
            nonlocal status, answering
            if not answering:
                status, answering = message["status"], True
                timing = b"queue;dur=%.2f, work;dur=%.2f, total;dur=%.2f" % (
                    1000 * context.queued,
                    1000 * context.worked,
                    1000 * (perf_counter() - start),
                )
                stamps = (b"x-request-id", name), (b"server-timing", timing)
                message["headers"] = [*message.get("headers", ()), *stamps]
            await send(message)

        try:
            self._admit(scope, context)
            await self._app(scope, receive, stamped)
        except GraphkinError as error:
            context.code = error.code
            await problem_for(error)(scope, receive, stamped)
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:  # by the server, once the time for draining is up
            if answering:
                raise
            stopped = ShuttingDown("service", "it is shutting down", "send the request again")
            await problem_for(stopped)(scope, receive, stamped)
        except Exception:
            _log.exception("the request hit a fault")
            if not answering:
                await crash_problem()(scope, receive, stamped)
        finally:
            if context.reservation:
                context.reservation.hold(0)
            self._record(scope["method"], context, status, perf_counter() - start)
        return None

    def _admit(self, scope: Scope, context: RequestContext) -> None:
        path, headers = scope["path"].removeprefix(scope.get("root_path", "")), context.headers
        if path in _POLLED:
            context.route = path
        if not self._access.needs_key:
            address, port = scope.get("server") or (None, None)  # a Unix socket has no port
            host, origin = headers.get(b"host"), headers.get(b"origin")
            self._access.require_local(
                None if port is None else address,
                None if host is None else host.decode("latin-1"),
                None if origin is None else origin.decode("latin-1"),
            )
            context.may_write = True
        elif not (path in _PUBLIC or path.startswith(_PUBLIC_FOLDERS)):
            context.may_write = self._access.may_write(headers.get(b"authorization", b""))

    def _record(self, verb: str, context: RequestContext, status: int, seconds: float) -> None:
        verb = verb if verb in _VERBS else "other"
        metrics.request_durations(context.route, verb, context.method, status).observe(seconds)
        if status != 200 or context.route not in _POLLED:
            self._log.add(
                {
                    "request_id": logs.request_id.get(),
                    "verb": verb,
                    "route": context.route,
                    "status": status,
                    "code": context.code,
                    "method": context.method,
                    "lane": context.lane,
                    "ms": int(seconds * 1e5) / 100,
                }
            )
