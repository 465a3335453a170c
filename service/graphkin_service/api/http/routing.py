"""How routes are declared and called.

FastAPI reads each route's signature for the OpenAPI document, but `Route` calls it: FastAPI's own
decoding and encoding would cost several times what the kernels do.
"""

import inspect
from functools import partial
from typing import Annotated, Any, get_type_hints

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic import ConfigDict, create_model
from starlette.types import Receive, Scope, Send

from graphkin_kernels.runtime.validation import validated
from graphkin_kernels.runtime.warnings import collect_warnings
from graphkin_service.api.http.answers import JSON, PiecewiseResponse, encode
from graphkin_service.api.http.bodies import Body
from graphkin_service.api.http.inputs import query_parameters, refuse_body
from graphkin_service.api.http.lanes import Call, Lanes
from graphkin_service.api.http.memory_limiter import Reservation
from graphkin_service.api.http.middleware import RequestContext
from graphkin_service.engine import Engine
from graphkin_service.errors import ReadOnlyKey, TooLarge

QUERY = {"x-graphkin-query": True}
"""As a route's `openapi_extra`, marks a POST that changes nothing."""

_USUAL_COMPRESSION = 10


def _engine_of(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


TheEngine = Annotated[Engine, Depends(_engine_of)]


def new_router(tag: str) -> APIRouter:
    return APIRouter(route_class=Route, tags=[tag], generate_unique_id_function=lambda r: r.name)


class Route(APIRoute):
    """Calls a plain function with `engine`, `body` and its path and query parameters."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        hints = get_type_hints(self.endpoint, include_extras=True)
        in_url: dict[str, Any] = {
            name: (hints[name], ... if parameter.default is parameter.empty else parameter.default)
            for name, parameter in inspect.signature(self.endpoint).parameters.items()
            if name not in ("engine", "body")
        }
        lazily = ConfigDict(defer_build=True)
        self._url_type = create_model("Url", __config__=lazily, **in_url) if in_url else None
        self._body_type = get_type_hints(self.endpoint).get("body")
        self._query_names = in_url.keys() - self.param_convertors.keys()
        self._body_keys = getattr(self._body_type, "model_fields", {}).keys()
        self._is_query = bool((self.openapi_extra or {}).keys() & QUERY.keys())
        self._writes = not self._is_query and self.methods != {"GET"}
        self.app = self._serve

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        """On the event loop: receive the body, have a lane answer it, and send that."""
        visit: RequestContext = scope["visit"]
        visit.route = self.path_format
        if self._writes and not visit.may_write:
            problem = "this key can query, but not write or start jobs"
            raise ReadOnlyKey("Authorization", problem, "send the key in GRAPHKIN_API_KEY")
        state = scope["app"].state
        engine: Engine = state.engine
        lanes: Lanes = state.lanes
        share = visit.share = Reservation(lanes.room)
        body = Body(visit.headers, engine.settings)
        known = self._query_names | body.keys_in_query(self._body_keys)
        query = query_parameters(scope["query_string"], known, self._body_keys)
        if self._body_type:
            share.expect(declared := body.declared_size())
            lanes.expect(declared)
            await body.receive(receive, share)
        else:
            await refuse_body(receive)
        response = await lanes.run(
            Call(partial(self._answer, scope, query, body), visit, partial(_until_gone, receive)),
            share.size * (_USUAL_COMPRESSION if body.is_compressed else 1),
            writes=self._writes,
            quick=self._is_query and not body.is_compressed,
        )
        del body
        share.hold(response.size if type(response) is PiecewiseResponse else len(response.body))
        await response(scope, receive, send)

    def _answer(self, scope: Scope, query: dict[str, str], body: Body) -> Response:
        """In a lane: decode, call the route's function, and encode."""
        arguments: dict[str, Any] = {"engine": scope["app"].state.engine}
        try:
            if self._url_type:
                arguments |= validated(self._url_type, query | scope["path_params"])
            if self._body_type is bytes:
                arguments["body"] = body.content()
            elif self._body_type:
                arguments["body"] = body.parsed(self._body_type, query)
            with collect_warnings():
                return self._encoded(self.endpoint(**arguments), scope["visit"])
        except RecursionError:
            raise TooLarge("body", "it is nested too deeply", "flatten it") from None

    def _encoded(self, answer: Any, visit: RequestContext) -> Response:
        if isinstance(answer, Response):
            return answer
        if answer is None:
            return Response(status_code=204)
        if type(answer) is dict and "method" in answer:
            visit.method = answer["method"]["name"]
        if visit.lane == "quick":
            return Response(encode(answer), self.status_code or 200, None, JSON)
        return PiecewiseResponse(answer, self.status_code or 200)


async def _until_gone(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
