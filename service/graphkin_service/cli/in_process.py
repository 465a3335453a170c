"""The service without a socket, so that local commands take exactly the path of a request."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
from anyio.from_thread import BlockingPortal, start_blocking_portal
from fastapi import FastAPI

from graphkin import Client
from graphkin_kernels.runtime import validated
from graphkin_service.api.app import create_app
from graphkin_service.cli.compile_notice import showing_compilation
from graphkin_service.runtime.tuning import tune_for_requests
from graphkin_service.settings import Settings

# These limits shield a server from its callers. Here the caller owns the machine.
_UNLIMITED = {
    "max_body_bytes": 2**40,
    "max_graphs": 10**9,
    "max_nodes": 200_000_000,
    "max_answer_numbers": 10**9,
    "max_request_seconds": 3600,
    "max_wait_seconds": 10**6,
}


class _Transport(httpx.BaseTransport):
    def __init__(self, app: FastAPI, portal: BlockingPortal) -> None:
        self._app, self._portal = httpx.ASGITransport(app), portal

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.read()
        response = self._portal.call(self._app.handle_async_request, request)
        # A response stays until a garbage collection, but a spent iterator's bytes do not.
        content = iter([self._portal.call(_body_of, response)])
        return httpx.Response(response.status_code, headers=response.headers, content=content)


async def _body_of(response: httpx.Response) -> bytes:
    return b"".join([part async for part in response.aiter_raw()])


@contextmanager
def local_client(data_dir: Path, **settings: Any) -> Iterator[Client]:
    """A client of the store in `data_dir`, for a command: it tunes the process as a server does.

    `settings` outweigh the environment.
    """
    lifted = {k: v for k, v in _UNLIMITED.items() if f"GRAPHKIN_{k.upper()}" not in os.environ}
    app = create_app(validated(Settings, lifted | settings | {"data_dir": data_dir}), serving=False)
    tune_for_requests()
    with (
        showing_compilation(),
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(app.router.lifespan_context(app)),
        Client("http://127.0.0.1", transport=_Transport(app, portal), timeout=None) as client,
    ):
        yield client
