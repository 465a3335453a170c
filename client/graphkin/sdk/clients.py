"""Client, and what it shares with AsyncClient."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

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
from graphkin.sdk.errors import InvalidRequest
from graphkin.sdk.filters import Filter
from graphkin.sdk.session import Json, Session, on_body_sent

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Call = Callable[Concatenate[Session, Arguments], Result]
Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)

DEFAULT_URL = "http://127.0.0.1:8000"
_WRITE_BYTES = 2 * 2**20


class Connection(Generic[Http]):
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
        """Connect lazily: nothing is sent until the first call.

        Args:
            url: The service; by default GRAPHKIN_URL, or else port 8000 of this machine.
            api_key: By default GRAPHKIN_API_KEY.
            timeout: Seconds to wait for each answer, or None for no limit.
            retries: How often to send a request again where that is safe.
            progress: Whether to show progress bars; by default only at a terminal.
            transport: An httpx transport, for tests and proxies.
        """
        base_url = _base_url(url or os.environ.get("GRAPHKIN_URL") or DEFAULT_URL)
        api_key = os.environ.get("GRAPHKIN_API_KEY") if api_key is None else api_key
        if retries < 0:
            raise InvalidRequest("retries: it is negative; use 0 for none", field="retries")
        self._http: Http = self._http_class(
            base_url=base_url,
            # Loading the certificates takes 20 ms. Plain HTTP needs none: no redirect is followed.
            verify=base_url.scheme == "https",
            headers={"Authorization": f"Bearer {api_key}"} if api_key else None,
            timeout=httpx.Timeout(timeout, connect=min(timeout or 10.0, 10.0)),
            transport=transport,
        )
        self._retries, self._progress = retries, progress


def _base_url(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text if "://" in text else f"http://{text}")
        if url.scheme in ("http", "https") and url.host:
            return url
    raise InvalidRequest(f"url: not an HTTP URL; write one like {DEFAULT_URL}", field="url")


def in_parts(body: bytes) -> Iterator[bytes]:
    """httpx copies the rest of a part after each partial write, so one large part is slow.

    It also keeps each request until the next garbage collection, but not a spent iterator's bytes.
    """
    for start in range(0, len(body), _WRITE_BYTES):
        yield body[start : start + _WRITE_BYTES]
    on_body_sent.get()()


def _method(call: Call[Arguments, Result]) -> Callable[Concatenate["Client", Arguments], Result]:
    @wraps(call)
    def method(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        url = self._http.base_url
        return call(
            Session(url, self._send, time.sleep, self._retries, self._progress), *args, **kwargs
        )

    return method


class Client(Connection[httpx.Client]):
    """A connection to a Graphkin service. It can be shared between threads.

    Arguments that several calls share:
        graphs: Dicts in a JSON form, references to stored graphs, SMILES, or objects that
            `to_graph` takes. Any iterable will do, and is sent in chunks.
        method: A method's name, or a dict of its `name` and parameters.
        model: The name of a fitted model, in place of `method`.
        fields: The keys that hold the labels, attributes and weights of node-link graphs.
        wait: If false, return the job at once instead of its result.
    """

    _http_class = httpx.Client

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

    def graphs(self, collection: str, *, filter: Filter = None) -> Iterator[Json]:
        """All graphs of a collection, or those that match a filter, a page at a time."""
        cursor = ""
        while cursor is not None:
            page = self.graph_page(collection, filter=filter, cursor=cursor)
            yield from page["graphs"]
            cursor = page["next_cursor"]

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(
        self, verb: str, path: str, options: Json, body: bytes | None
    ) -> tuple[httpx.Response, bytes]:
        with self._http.stream(verb, path, content=body and in_parts(body), **options) as reply:
            return reply, b"".join(reply.iter_bytes())
