"""The class of our routes. FastAPI resolves their parameters and dependencies as usual.

It differs from `APIRoute` in three ways. The parameter `body` is received within the service's
limits, and its graphs are left as text for the kernels' parser. A `def` route runs on a thread of
a lane, not of Starlette's pool. What it returns is encoded there, by msgspec, without validation.
"""

import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextvars import ContextVar
from functools import partial, wraps
from typing import Annotated, Any, cast, get_type_hints

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import QueryParams
from starlette.types import Receive, Scope

from graphkin_kernels.runtime import collect_warnings, validated
from graphkin_service.api.http.answers import PiecewiseResponse
from graphkin_service.api.http.bodies import Body
from graphkin_service.api.http.inputs import query_parameters, refuse_body
from graphkin_service.api.http.lanes import Execution, Lanes
from graphkin_service.api.http.memory_limiter import SMALL_BYTES, Reservation
from graphkin_service.api.http.middleware import RequestContext, request_context
from graphkin_service.api.schemas.files import ReadingOptions
from graphkin_service.engine import Engine
from graphkin_service.errors import ReadOnlyKey, TooLarge

QUERY = {"x-graphkin-query": True}
"""As a route's `openapi_extra`, marks a POST that changes nothing."""

_USUAL_COMPRESSION = 10
_ROUTES_OWN = {"replace", "limit"}  # a route has already refused the one that it does not take

current_execution: ContextVar[Execution] = ContextVar("execution")


async def get_engine(request: Request) -> Engine:
    """The dependency for the app's engine."""
    engine: Engine = request.app.state.engine
    return engine


EngineDep = Annotated[Engine, Depends(get_engine)]


async def get_reading_options(request: Request) -> ReadingOptions | None:
    """The dependency of routes whose body may be a file. Without `filename`, it is not one."""
    if "filename" not in request.query_params:
        return None
    known = ReadingOptions.model_fields.keys() | _ROUTES_OWN
    query = query_parameters(request.scope["query_string"], known)
    return validated(ReadingOptions, {key: query[key] for key in query.keys() - _ROUTES_OWN})


ReadingDep = Annotated[ReadingOptions | None, Depends(get_reading_options)]


def new_router(tag: str) -> APIRouter:
    """A router of `Route`s, which the API's reference lists under `tag`."""
    return APIRouter(route_class=Route, tags=[tag])


async def answer_on_thread(work: Callable[[], Any], status: int = 200) -> Response:
    """Run `work` in the request's lane, and encode what it returns. None gives a 204."""

    def respond() -> Response:
        answer = work()
        if isinstance(answer, Response):
            return answer
        if answer is None:
            return Response(status_code=204)
        if type(answer) is dict and "method" in answer:
            request_context.get().method = answer["method"]["name"]
        return PiecewiseResponse(answer, status)

    return await current_execution.get().on_thread(respond)


class Route(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        @wraps(endpoint)
        async def threaded(**arguments: Any) -> Response:
            return await answer_on_thread(partial(endpoint, **arguments), self.status_code or 200)

        is_async = inspect.iscoroutinefunction(endpoint)
        super().__init__(path, endpoint if is_async else threaded, **options)
        self._body_type = get_type_hints(endpoint).get("body")
        self._body_keys = getattr(self._body_type, "model_fields", {}).keys()
        self._query_names = set(_query_names(self.dependant))
        is_query = QUERY.items() <= (self.openapi_extra or {}).items()
        self._takes_files = get_reading_options in (
            each.call for each in self.dependant.dependencies
        )
        self._writes = not is_query and self.methods != {"GET"}

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            return await self.respond(
                request.scope, request.receive, lambda body: handler(_DecodedRequest(request, body))
            )

        return handle

    async def respond(
        self, scope: Scope, receive: Receive, handler: Callable[[Any], Awaitable[Response]]
    ) -> Response:
        """Check the key and the query, receive and decode the body, and give that to `handler`."""
        context: RequestContext = request_context.get()
        context.route = self.path_format
        if self._writes and not context.may_write:
            problem = "this key can query, but not write or start jobs"
            raise ReadOnlyKey("Authorization", problem, "send the key in GRAPHKIN_API_KEY")
        lanes: Lanes = scope["app"].state.lanes
        held = context.reservation = Reservation(lanes.memory)
        is_file = self._takes_files and (
            self._body_type is bytes or "filename" in QueryParams(scope["query_string"])
        )
        body = Body(context.headers, lanes.settings, is_file=is_file)
        known = self._query_names | body.keys_in_query(self._body_keys)
        query = query_parameters(scope["query_string"], known, self._body_keys)
        if self._body_type:
            held.expect(declared := body.declared_size())
            lanes.expect(declared)
            await body.receive(receive, held)
        else:
            await refuse_body(receive)
        size = held.size * (_USUAL_COMPRESSION if body.is_compressed else 1)
        size = lanes.settings.max_body_bytes if is_file else size  # what it may expand to
        execution = Execution(lanes, context, receive, size, writes=self._writes)
        token = current_execution.set(execution)
        try:
            with collect_warnings():
                if not self._body_type:
                    decoded = None
                elif size > SMALL_BYTES or body.is_compressed or self._writes:
                    decoded = await execution.on_thread(partial(body.read, self._body_type, query))
                else:
                    decoded = body.read(self._body_type, query)
                response = await handler(decoded)
        except RecursionError:
            raise TooLarge("body", "it is nested too deeply", "flatten it") from None
        finally:
            current_execution.reset(token)
            execution.close()
        held.hold(response.size if type(response) is PiecewiseResponse else len(response.body))
        return response


class _DecodedRequest(Request):
    """Gives FastAPI the decoded body, whichever of the two the Content-Type makes it ask for."""

    def __init__(self, request: Request, decoded: Any) -> None:
        super().__init__(request.scope, request.receive)
        self._decoded = decoded

    async def body(self) -> Any:
        return self._decoded

    json = body


def add_route(app: FastAPI, verb: str, path: str, endpoint: Any, **options: Any) -> Route:
    """Add a route to the app itself, and return it. An included router would match a copy."""
    app.router.add_api_route(path, endpoint, methods=[verb], route_class_override=Route, **options)
    return cast(Route, app.routes[-1])


def _query_names(dependant: Any) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
    for dependency in dependant.dependencies:
        yield from _query_names(dependency)
