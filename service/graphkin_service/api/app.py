"""The application: its routes, and what it opens and closes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import cache, partial

from fastapi import FastAPI

from graphkin_service.api.http.access import Access
from graphkin_service.api.http.cors import AllowedOrigins
from graphkin_service.api.http.lanes import Lanes
from graphkin_service.api.http.middleware import RequestMiddleware
from graphkin_service.api.http.problems import answer_with_problems
from graphkin_service.api.http.routing import QUERY, add_route
from graphkin_service.api.http.shortcut import Shortcut
from graphkin_service.api.monitor import Monitor
from graphkin_service.api.openapi import openapi_document
from graphkin_service.api.quick_pairs import similarity, warm_up
from graphkin_service.api.routes import (
    about,
    analyses,
    collections,
    compute,
    explain,
    jobs,
    listing,
    models,
    search,
)
from graphkin_service.api.routes import drawings as page
from graphkin_service.api.schemas.compute import SimilarityAnswer
from graphkin_service.engine import Engine
from graphkin_service.observability.logs import RequestLog
from graphkin_service.services.about import VERSION
from graphkin_service.settings import Settings

_IN_PROCESS = {"api_key": None, "read_key": None, "host": "127.0.0.1", "log_level": "error"}


def create_app(settings: Settings | None = None, *, serving: bool = True) -> FastAPI:
    """The service as an ASGI app, with `settings` or else those of the environment.

    An app that is not `serving` has no socket, and so no keys, request log or warming up.
    """
    chosen = settings or Settings()
    if not serving:
        chosen = chosen.model_copy(update=_IN_PROCESS)
    log = RequestLog(chosen)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, float]]:
        with (
            closing(Engine(chosen)) as app.state.engine,
            closing(Lanes(chosen, app.state.engine.cluster)) as app.state.lanes,
            closing(Monitor(app.state.engine, app.state.lanes, log)) as app.state.monitor,
        ):
            if serving:
                warm_up()
            yield {"stall_seconds": chosen.max_stall_seconds}  # for `Connection`

    app = FastAPI(
        title="Graphkin",
        version=VERSION,
        description="Similarity scores, embeddings, nearest neighbours and classes for graphs.",
        lifespan=lifespan,
        docs_url=None,  # `serve_page` adds one that also works behind a path prefix
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        # Browsers shorten DELETE /collections/c/graphs/.. to /collections/c/, and a redirect
        # from there would delete the collection.
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # we keep our own
    )
    described = {"tags": ["compute"], "openapi_extra": QUERY}
    small_and_many = [
        add_route(
            app, "POST", "/similarity", similarity, response_model=SimilarityAnswer, **described
        ),
        add_route(app, "POST", "/classify", compute.classify, **described),
        add_route(app, "POST", "/predict", compute.predict, **described),
        add_route(app, "POST", "/search", search.search, tags=["search"], openapi_extra=QUERY),
    ]
    app.add_middleware(Shortcut, small_and_many)
    for module in (compute, search, analyses, explain, collections, listing):
        app.include_router(module.router)
    collections.add_graph_routes(app)
    for router in (models.router, jobs.router, page.router, about.router, about.probes):
        app.include_router(router)
    page.serve_page(app)
    answer_with_problems(app)
    access = Access(chosen)
    app.add_middleware(RequestMiddleware, access, log)
    if chosen.allowed_hosts:
        # Outermost: a preflight carries no key, and an app must be able to read refusals.
        app.add_middleware(AllowedOrigins, access)
    app.openapi = cache(partial(openapi_document, app))  # type: ignore[method-assign]
    return app
