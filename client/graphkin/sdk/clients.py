"""Client and AsyncClient: the same calls, carried out by httpx with and without `await`."""

import os
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import suppress
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

import httpx

from graphkin.sdk import jobs as job_calls
from graphkin.sdk import queries, resources, upserts
from graphkin.sdk.errors import InvalidRequest
from graphkin.sdk.session import Json, Session

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Call = Callable[Concatenate[Session, Arguments], Coroutine[Any, Any, Result]]
Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)

DEFAULT_URL = "http://127.0.0.1:8000"


class _Connection(Generic[Http]):
    _http_class: type[Http]

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        timeout: float | None = 300.0,
        retries: int = 3,
        progress: bool | None = None,
        transport: Any = None,
    ) -> None:
        """`url` and `api_key` default to GRAPHKIN_URL and GRAPHKIN_API_KEY.

        `timeout` is in seconds per request. By default, progress bars show only at a terminal.
        """
        url = url or os.environ.get("GRAPHKIN_URL") or DEFAULT_URL
        api_key = os.environ.get("GRAPHKIN_API_KEY") if api_key is None else api_key
        if retries < 0:
            raise InvalidRequest("retries: it is negative; use 0 for none", field="retries")
        self._http: Http = self._http_class(
            base_url=_base_url(url),
            headers={"Authorization": f"Bearer {api_key}"} if api_key else None,
            timeout=httpx.Timeout(timeout, connect=min(timeout or 10.0, 10.0)),
            transport=transport,
        )
        self._session = Session(self._http, retries, progress)


def _base_url(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text if "://" in text else f"http://{text}")
        if url.scheme in ("http", "https") and url.host:
            return url
    raise InvalidRequest(f"url: not an HTTP URL; write one like {DEFAULT_URL}", field="url")


def _blocking(call: Call[Arguments, Result]) -> Callable[Concatenate["Client", Arguments], Result]:
    @wraps(call)
    def method(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            call(self._session, *args, **kwargs).send(None)
        except StopIteration as finished:
            result: Result = finished.value
            return result
        raise AssertionError("a call may await only its session")

    return method


def _awaitable(
    call: Call[Arguments, Result],
) -> Callable[Concatenate["AsyncClient", Arguments], Coroutine[Any, Any, Result]]:
    @wraps(call)
    async def method(
        self: "AsyncClient", /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        return await call(self._session, *args, **kwargs)

    return method


class Client(_Connection[httpx.Client]):
    """A connection to a Graphkin service. It can be shared between threads."""

    _http_class = httpx.Client

    similarity = _blocking(queries.similarity)
    similarity_matrix = _blocking(queries.similarity_matrix)
    explain = _blocking(queries.explain)
    embed = _blocking(queries.embed)
    search = _blocking(queries.search)
    classify = _blocking(queries.classify)
    predict = _blocking(queries.predict)
    layout = _blocking(queries.layout)
    collection_map = _blocking(queries.collection_map)
    upsert = _blocking(upserts.upsert)
    collection = _blocking(resources.collection)
    collections = _blocking(resources.collections)
    delete_collection = _blocking(resources.delete_collection)
    graph = _blocking(resources.graph)
    graph_page = _blocking(resources.graph_page)
    delete_graph = _blocking(resources.delete_graph)
    build_index = _blocking(resources.build_index)
    duplicates = _blocking(resources.duplicates)
    fit = _blocking(resources.fit)
    evaluate = _blocking(resources.evaluate)
    model = _blocking(resources.model)
    models = _blocking(resources.models)
    delete_model = _blocking(resources.delete_model)
    export_model = _blocking(resources.export_model)
    import_model = _blocking(resources.import_model)
    jobs = _blocking(resources.jobs)
    job = _blocking(job_calls.job)
    wait = _blocking(job_calls.wait)
    cancel = _blocking(job_calls.cancel)
    delete_job = _blocking(job_calls.delete_job)
    page = _blocking(resources.page)
    methods = _blocking(resources.methods)
    info = _blocking(resources.info)
    ready = _blocking(resources.ready)

    def graphs(self, collection: str) -> Iterator[Json]:
        """All graphs of a collection, a page at a time."""
        cursor = ""
        while cursor is not None:
            page = self.graph_page(collection, cursor=cursor)
            yield from page["graphs"]
            cursor = page["next_cursor"]

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Connection[httpx.AsyncClient]):
    """Client for asyncio."""

    _http_class = httpx.AsyncClient

    similarity = _awaitable(queries.similarity)
    similarity_matrix = _awaitable(queries.similarity_matrix)
    explain = _awaitable(queries.explain)
    embed = _awaitable(queries.embed)
    search = _awaitable(queries.search)
    classify = _awaitable(queries.classify)
    predict = _awaitable(queries.predict)
    layout = _awaitable(queries.layout)
    collection_map = _awaitable(queries.collection_map)
    upsert = _awaitable(upserts.upsert)
    collection = _awaitable(resources.collection)
    collections = _awaitable(resources.collections)
    delete_collection = _awaitable(resources.delete_collection)
    graph = _awaitable(resources.graph)
    graph_page = _awaitable(resources.graph_page)
    delete_graph = _awaitable(resources.delete_graph)
    build_index = _awaitable(resources.build_index)
    duplicates = _awaitable(resources.duplicates)
    fit = _awaitable(resources.fit)
    evaluate = _awaitable(resources.evaluate)
    model = _awaitable(resources.model)
    models = _awaitable(resources.models)
    delete_model = _awaitable(resources.delete_model)
    export_model = _awaitable(resources.export_model)
    import_model = _awaitable(resources.import_model)
    jobs = _awaitable(resources.jobs)
    job = _awaitable(job_calls.job)
    wait = _awaitable(job_calls.wait)
    cancel = _awaitable(job_calls.cancel)
    delete_job = _awaitable(job_calls.delete_job)
    page = _awaitable(resources.page)
    methods = _awaitable(resources.methods)
    info = _awaitable(resources.info)
    ready = _awaitable(resources.ready)

    async def graphs(self, collection: str) -> AsyncIterator[Json]:
        """All graphs of a collection, a page at a time."""
        cursor = ""
        while cursor is not None:
            page = await self.graph_page(collection, cursor=cursor)
            for graph in page["graphs"]:
                yield graph
            cursor = page["next_cursor"]

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
