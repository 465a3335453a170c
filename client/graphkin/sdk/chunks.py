"""Sending any number of graphs, in chunks that the service accepts."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from threading import Event
from typing import Any

from msgspec import Raw, Struct, to_builtins

from graphkin.convert import as_graphs, has_keyed_data, to_graph
from graphkin.errors import ConversionError
from graphkin.ids import MadeUpId
from graphkin.sdk.errors import InvalidRequest, ServiceError, TooLarge
from graphkin.sdk.session import Json, builtin, encode, on_body_sent
from graphkin.strings import has_extension

Graph = Any
"""A dict in any JSON form or naming a stored graph, SMILES, or anything that `to_graph` takes."""
Fields = Mapping[str, Any] | None

_CHUNK_GRAPHS = 10_000
_CHUNK_BYTES = 2 * 2**20  # the server decodes larger ones more slowly, as they outgrow its cache
_UPSERT_BYTES = 4 * 2**20  # each upsert also waits for the disk


class Encoded(Struct, gc=False):
    """A graph as JSON. A made-up id is kept out of `content`, since it may have to change."""

    content: bytes
    id: Any
    is_node_link: bool
    own_columns: Json
    """Its target and metadata, to stand beside its result."""

    def as_json(self, made_up_id: str | None = None) -> Raw:
        if not isinstance(self.id, MadeUpId):
            return Raw(self.content)
        return Raw(b'{"id":%b,%b' % (encode(made_up_id or self.id), self.content[1:]))


class Encoder:
    """Encodes the graphs of one call, and notes whether any had a use for its `fields`."""

    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._has_graphs = self._has_used_fields = False

    def one(self, graph: Graph, path: str, position: int | None = None) -> Encoded:
        try:
            return self._encode(graph)
        except (ConversionError, TypeError, UnicodeError) as error:
            where = path if position is None else f"{path}[{position}]"
            raise ConversionError(f"{where}: {error}") from error

    def many(self, graphs: Any, path: str = "graphs") -> Iterator[Encoded]:
        return (self.one(graph, path, at) for at, graph in enumerate(as_graphs(graphs)))

    def refuse_unused_fields(self) -> None:
        if self._fields and self._has_graphs and not self._has_used_fields:
            raise InvalidRequest(
                "fields: none of these graphs keeps its data under keys, as node-link JSON and "
                "NetworkX do; leave it out, or for a file pass it to read_graphs",
                "invalid_parameter",
                "fields",
            )

    def _encode(self, graph: Graph) -> Encoded:
        if type(graph) is dict and type(graph.get("edges")) is Raw:  # from `as_text`
            name, self._has_graphs = graph.get("id"), True
            if type(name) is MadeUpId:
                del graph["id"]
            return Encoded(encode(graph), name, False, {})
        if isinstance(graph, str) and not has_extension(graph):
            graph = {"smiles": graph}  # the service has RDKit
        is_keyed = bool(self._fields) and has_keyed_data(graph)
        is_left_to_service = isinstance(graph, Mapping) and "edge_index" not in graph
        graph = to_graph(graph, self._fields if is_keyed and not is_left_to_service else None)
        self._has_graphs = True
        self._has_used_fields |= is_keyed
        name = graph.get("id")
        if isinstance(name, MadeUpId):
            if "collection" in graph or len(graph) == 1:
                name = str(name)  # it names a stored graph
            else:
                graph = {key: value for key, value in graph.items() if key != "id"}
        content = encode_exactly(graph)
        own = {key: graph[key] for key in ("target", "metadata") if graph.get(key) is not None}
        if "smiles" in graph:
            own["metadata"] = {"smiles": graph["smiles"], **own.get("metadata", {})}
        return Encoded(content, name, "nodes" in graph or "links" in graph, own)


def encode_exactly(value: Any) -> bytes:
    """JSON that keeps NaN, for the service to refuse. As null, it would pass for no value."""
    content = encode(value)
    if b"null" not in content:
        return content
    return json.dumps(to_builtins(value, enc_hook=builtin), separators=(",", ":")).encode()


def encode_graphs(graphs: Any, fields: Fields) -> Iterator[Encoded]:
    encoder = Encoder(fields)
    yield from encoder.many(graphs)
    encoder.refuse_unused_fields()


def fields_for(graphs: Iterable[Encoded], fields: Fields) -> Fields:
    """The service reads node-link dicts itself. All else has been converted by then."""
    return fields if fields and any(graph.is_node_link for graph in graphs) else None


def body_of(graphs: Sequence[Encoded], fields: Fields) -> Json:
    return {"graphs": [graph.as_json() for graph in graphs], "fields": fields_for(graphs, fields)}


def chunks_of(graphs: Iterable[Encoded], most_bytes: int = _CHUNK_BYTES) -> Iterator[list[Encoded]]:
    """At least one chunk, even if that is empty."""
    chunk: list[Encoded] = []
    size = 0
    for graph in graphs:
        if chunk and (len(chunk) == _CHUNK_GRAPHS or size + len(graph.content) > most_bytes):
            yield chunk
            chunk, size = [], 0
        chunk.append(graph)
        size += len(graph.content)
    yield chunk


def send_in_chunks(graphs: Iterable[Encoded], send: Callable[[list[Encoded]], None]) -> None:
    """In order. A chunk that the service finds too large is halved, whatever its limits are."""
    send_whole = _halving(send)
    for chunk in chunks_of(graphs):
        send_whole(chunk)


def send_while_reading(graphs: Iterable[Encoded], send: Callable[[list[Encoded]], None]) -> None:
    """As `send_in_chunks`, but while this thread makes a chunk, another sends the one before."""
    send_whole, has_left, is_last = _halving(send), Event(), False
    sending: Future[None] | None = None

    def all_graphs() -> Iterator[Encoded]:
        nonlocal is_last
        yield from graphs
        is_last = True

    def send_and_tell(chunk: list[Encoded]) -> None:
        on_body_sent.set(has_left.set)
        try:
            send_whole(chunk)
        finally:
            has_left.set()

    with ThreadPoolExecutor(1, "graphkin-upload") as thread:
        try:
            for chunk in chunks_of(all_graphs(), _UPSERT_BYTES):
                if sending:
                    sending.result()
                if is_last:  # so a small upsert needs no thread
                    return send_whole(chunk)
                has_left.clear()
                sending = thread.submit(copy_context().run, send_and_tell, chunk)
                has_left.wait()  # or each write to the socket would wait for the GIL
        except Exception:
            if sending:
                sending.result()  # its failure, if any, came first
            raise


def _halving(send: Callable[[list[Encoded]], None]) -> Callable[[list[Encoded]], None]:
    start, most = 0, _CHUNK_GRAPHS

    def send_whole(pending: list[Encoded]) -> None:
        nonlocal start, most
        while True:
            chunk = pending[:most]
            try:
                send(chunk)
            except ServiceError as error:
                if not isinstance(error, TooLarge) or len(chunk) <= 1:
                    raise error.shifted(graphs=start) from error.__cause__
                most = (len(chunk) + 1) // 2
                continue
            start, pending = start + len(chunk), pending[len(chunk) :]
            if not pending:
                return

    return send_whole
