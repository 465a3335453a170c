"""The application: its routes, and what it opens and closes."""

import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import cache, partial

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from graphkin_service.api.http.access import Access
from graphkin_service.api.http.cors import AllowedOrigins
from graphkin_service.api.http.lanes import Lanes
from graphkin_service.api.http.middleware import RequestMiddleware
from graphkin_service.api.http.problems import answer_with_problems
from graphkin_service.api.openapi import openapi_document
from graphkin_service.api.routes import about, collections, compute, explain, jobs, models, search
from graphkin_service.api.routes import drawings as page
from graphkin_service.engine import Engine
from graphkin_service.observability.logs import RequestLog, configure_logs
from graphkin_service.observability.monitor import Monitor
from graphkin_service.runtime.warm_up import warm_up
from graphkin_service.services.about import VERSION
from graphkin_service.settings import Settings

_IN_PROCESS = {"api_key": None, "read_key": None, "host": "127.0.0.1", "log_level": "error"}


def create_app(settings: Settings | None = None, *, serving: bool = True) -> FastAPI:
    """An app that is not `serving` has no socket, and so no keys, logs or warming up."""
    chosen = settings or Settings()
    if not serving:
        chosen = chosen.model_copy(update=_IN_PROCESS)
    log = RequestLog(chosen)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, float]]:
        if serving:
            configure_logs(chosen)
        with (
            closing(Engine(chosen)) as app.state.engine,
            closing(Lanes(chosen)) as app.state.lanes,
            closing(Monitor(app.state.engine, app.state.lanes, log)) as app.state.monitor,
        ):
            if serving:
                warm_up()
                # An answer takes the GIL back a dozen times, and each time waits this long for
                # a busy thread: by default, 5 ms.
                sys.setswitchinterval(0.0002)
            _calm_the_collector()
            yield {"stall_seconds": chosen.max_stall_seconds}  # for `Connection`

    app: FastAPI = FastAPIOffline(
        title="Graphkin",
        version=VERSION,
        description="Similarity scores, embeddings, nearest neighbours and classes for graphs.",
        lifespan=lifespan,
        docs_url=None,  # `serve_page` adds one that also works behind a path prefix
        redoc_url=None,
        # Browsers shorten DELETE /collections/c/graphs/.. to /collections/c/, and a redirect
        # from there would delete the collection.
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # the gate keeps our own
    )
    # Routes are tried in order, so the busiest come first. `include_router` would add a layer
    # that every request must pass.
    modules = (compute, search, explain, collections, models, jobs, page, about)
    app.router.routes[:0] = [route for module in modules for route in module.router.routes]
    app.include_router(about.probes)
    page.serve_page(app)
    answer_with_problems(app)
    access = Access(chosen)
    app.add_middleware(RequestMiddleware, access, log)
    if chosen.allowed_hosts:
        # Outside the gate: a preflight carries no key, and an app must be able to read refusals.
        app.add_middleware(AllowedOrigins, access)
    app.openapi = cache(partial(openapi_document, app))  # type: ignore[method-assign]
    return app


def _calm_the_collector() -> None:
    """Decoding makes many lists and dicts and no cycles: collecting among them triples its time."""
    gc.freeze()
    gc.set_threshold(500_000)
