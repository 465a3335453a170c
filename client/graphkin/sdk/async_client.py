"""AsyncClient. Each call runs on a thread, so that reading and encoding graphs never blocks the
event loop, and hands its requests back to the loop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial, wraps
from typing import Any, Concatenate, Self

import httpx

from graphkin.sdk import (
    analyses,
    conversion,
    drawings,
    dumping,
    edits,
    matches,
    predictions,
    resources,
    scores,
    upserts,
)
from graphkin.sdk import collections as collection_calls
from graphkin.sdk import jobs as job_calls
from graphkin.sdk import models as model_calls
from graphkin.sdk import search as search_calls
from graphkin.sdk.clients import Arguments, Call, Connection, Result, in_parts
from graphkin.sdk.filters import Filter
from graphkin.sdk.session import Json, Session

_threads = ThreadPoolExecutor(100, "graphkin-sdk")  # as many as httpx has connections


def _method(
    call: Call[Arguments, Result],
) -> Callable[Concatenate["AsyncClient", Arguments], Coroutine[Any, Any, Result]]:
    @wraps(call)
    async def method(
        self: "AsyncClient", /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        loop = asyncio.get_running_loop()
        running: Future[Any] = Future()
        has_ended = False

        def on_loop(step: Callable[..., Coroutine[Any, Any, Any]], *arguments: Any) -> Any:
            nonlocal running
            running = asyncio.run_coroutine_threadsafe(step(*arguments), loop)
            if has_ended:
                running.cancel()
            return running.result()

        send, sleep = partial(on_loop, self._send), partial(on_loop, asyncio.sleep)
        session = Session(self._http.base_url, send, sleep, self._retries, self._progress)
        work = partial(call, session, *args, **kwargs)
        try:
            return await loop.run_in_executor(_threads, copy_context().run, work)
        finally:
            has_ended = True
            running.cancel()  # so that cancelling the task stops the call too

    return method


class AsyncClient(Connection[httpx.AsyncClient]):
    """`Client` for asyncio: the same calls, awaited."""

    _http_class = httpx.AsyncClient

    similarity = _method(scores.similarity)
    similarity_matrix = _method(scores.similarity_matrix)
    explain = _method(scores.explain)
    embed = _method(scores.embed)
    search = _method(search_calls.search)
    match = _method(matches.match)
    classify = _method(predictions.classify)
    predict = _method(predictions.predict)
    convert = _method(conversion.convert)
    layout = _method(drawings.layout)
    collection_map = _method(drawings.collection_map)
    upsert = _method(upserts.upsert)
    collection = _method(collection_calls.collection)
    collections = _method(collection_calls.collections)
    delete_collection = _method(collection_calls.delete_collection)
    graph = _method(collection_calls.graph)
    graph_page = _method(collection_calls.graph_page)
    count = _method(collection_calls.count)
    keys = _method(collection_calls.keys)
    dump = _method(dumping.dump)
    delete_graph = _method(collection_calls.delete_graph)
    delete_graphs = _method(edits.delete_graphs)
    patch = _method(edits.patch)
    build_index = _method(collection_calls.build_index)
    duplicates = _method(analyses.duplicates)
    clusters = _method(analyses.clusters)
    job_clusters = _method(analyses.job_clusters)
    diverse = _method(analyses.diverse)
    outliers = _method(analyses.outliers)
    fit = _method(model_calls.fit)
    evaluate = _method(model_calls.evaluate)
    model = _method(model_calls.model)
    models = _method(model_calls.models)
    delete_model = _method(model_calls.delete_model)
    export_model = _method(model_calls.export_model)
    import_model = _method(model_calls.import_model)
    jobs = _method(resources.jobs)
    job = _method(job_calls.job)
    wait = _method(job_calls.wait)
    cancel = _method(job_calls.cancel)
    delete_job = _method(job_calls.delete_job)
    page = _method(resources.page)
    methods = _method(resources.methods)
    info = _method(resources.info)
    ready = _method(resources.ready)

    async def graphs(self, collection: str, *, filter: Filter = None) -> AsyncIterator[Json]:
        """All graphs of a collection, or those that match a filter, a page at a time."""
        cursor = ""
        while cursor is not None:
            page = await self.graph_page(collection, filter=filter, cursor=cursor)
            for graph in page["graphs"]:
                yield graph
            cursor = page["next_cursor"]

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _send(
        self, verb: str, path: str, options: Json, body: bytes | None
    ) -> tuple[httpx.Response, bytes]:
        async def parts(body: bytes) -> AsyncIterator[bytes]:
            for part in in_parts(body):
                yield part

        async with self._http.stream(verb, path, content=body and parts(body), **options) as reply:
            return reply, b"".join([part async for part in reply.aiter_bytes()])
