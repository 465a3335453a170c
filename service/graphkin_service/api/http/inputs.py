"""Refusing the parts of a request that its route would otherwise ignore."""

from collections.abc import Collection
from typing import Any

from fastapi import Request
from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from graphkin_kernels.errors import InvalidParameter, suggest
from graphkin_service.api.schemas.files import REPEATABLE


def query_parameters(
    query: bytes, known: Collection[str], body_keys: Collection[str] = ()
) -> dict[str, Any]:
    """The query's parameters, which must be `known` and, unless they are lists, given once."""
    parameters: dict[str, Any] = {}
    for name, value in QueryParams(query).multi_items() if query else ():
        if name in parameters and name not in REPEATABLE:
            raise InvalidParameter(name, "it is in the query twice", "give it once")
        if name not in known:
            cure = suggest(name, known) if known else "leave it out, as this route takes none"
            if name in body_keys:
                cure = "send a JSON body, and put it there"
            raise InvalidParameter(name[:60] or "query", "unknown query parameter", cure)
        parameters[name] = [*parameters.get(name, ()), value] if name in REPEATABLE else value
    return parameters


async def refuse_body(receive: Receive) -> None:
    """Reads rather than trusting the headers, since some clients send an empty chunked body."""
    more = True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        if message.get("body"):
            cure = "send the request without one; /docs says what it does"
            raise InvalidParameter("body", "this route takes no body", cure)
        more = message.get("more_body", False)


async def refuse_any_input(request: Request) -> None:
    """A dependency for routes that take neither parameters nor a body."""
    query_parameters(request.scope["query_string"], ())
    await refuse_body(request.receive)
