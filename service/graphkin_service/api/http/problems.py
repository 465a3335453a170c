"""Every error leaves as an RFC 9457 problem document."""

from collections.abc import Mapping
from http import HTTPStatus

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from graphkin_kernels.errors import GraphkinError, InvalidParameter
from graphkin_service.api.schemas.common import Problem

MEDIA_TYPE = "application/problem+json"

# Any other code is a fault in the request's content: 422.
_STATUSES = {
    "unauthorized": 401,
    "read_only_key": 403,
    "foreign_request": 403,
    "not_found": 404,
    "body_too_large": 413,
    "overloaded": 429,
    "store_unavailable": 503,
    "cluster_unavailable": 503,
    "worker_died": 503,
    "shutting_down": 503,
    "store_full": 507,
}
_RETRY_AFTER = {"Retry-After": "1"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: _RETRY_AFTER, 503: _RETRY_AFTER}


def problem(
    status: int, code: str, field: str, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    document: Problem = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "code": code,
        "field": field,
        "detail": detail,
    }
    return Response(msgspec.json.encode(document), status, headers, MEDIA_TYPE)


def problem_for(error: GraphkinError) -> Response:
    """The response for one of our errors, with the status that goes with its code."""
    status = _STATUSES.get(error.code, 422)
    return problem(status, error.code, error.field, str(error), _HEADERS.get(status))


def crash_problem() -> Response:
    detail = "the service hit a fault; look for this answer's X-Request-ID in the server's log"
    return problem(500, "internal_error", "", detail)


def answer_with_problems(app: FastAPI) -> None:
    """Handle the framework's own errors. Ours, and crashes, rise to `RequestMiddleware`."""
    app.exception_handler(RequestValidationError)(_bad_parameter)
    app.exception_handler(HTTPException)(_no_route)


async def _bad_parameter(request: Request, error: RequestValidationError) -> Response:
    fault = error.errors()[0]
    cure = fault["msg"].replace("Input should be", "it should be")
    news = ("missing", "add it") if fault["type"] == "missing" else ("not a valid value", cure)
    raise InvalidParameter(str(fault["loc"][-1]), *news)


async def _no_route(request: Request, error: HTTPException) -> Response:
    code = HTTPStatus(error.status_code).name.lower()
    has_extra_slash = error.status_code == 404 and request.scope["path"].endswith("/")
    cure = "no route ends in a slash" if has_extra_slash else "see /docs for the routes"
    detail = f"path: {error.detail} for {request.method}; {cure}"
    return problem(error.status_code, code, "path", detail, error.headers)
