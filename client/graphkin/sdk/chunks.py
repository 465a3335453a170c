"""Sending any number of graphs, in chunks that the service accepts."""

import json
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from typing import Any

from msgspec import Raw, to_builtins

from graphkin.convert import to_graph
from graphkin.errors import ConversionError
from graphkin.sdk.errors import ServiceError, TooLarge
from graphkin.sdk.session import builtin, encode

Graph = Any
"""A dict in either JSON form or naming a stored graph, or anything that `to_graph` takes."""
Fields = Mapping[str, Any] | None

_CHUNK_GRAPHS = 10_000
_CHUNK_BYTES = 2 * 2**20  # the server decodes larger ones more slowly, as they outgrow its cache


def encode_graph(graph: Graph, fields: Fields, path: str, position: int | None = None) -> Raw:
    try:
        graph = to_graph(graph, fields)
        encoded = encode(graph)
    except (ConversionError, TypeError, UnicodeError) as error:
        where = path if position is None else f"{path}[{position}]"
        raise ConversionError(f"{where}: {error}") from error
    if b"null" in encoded:
        # msgspec writes NaN as null, which would pass for an absent weight or label.
        encoded = json.dumps(to_builtins(graph, enc_hook=builtin), separators=(",", ":")).encode()
    return Raw(encoded)


def encode_graphs(graphs: Any, fields: Fields, path: str = "graphs") -> Iterator[Raw]:
    """A single graph counts as a list of one."""
    signs_of_one = ("is_multigraph", "get_edgelist", "GetNumAtoms", "edge_index", "keys")
    is_one = any(hasattr(type(graphs), sign) for sign in signs_of_one)
    if is_one or getattr(graphs, "ndim", None) == 2 or not isinstance(graphs, Iterable):
        graphs = [graphs]
    return (encode_graph(graph, fields, path, at) for at, graph in enumerate(graphs))


def chunks_of(graphs: Iterable[Raw]) -> Iterator[list[Raw]]:
    """At least one chunk, even if that is empty."""
    chunk: list[Raw] = []
    size = 0
    for graph in graphs:
        if chunk and (len(chunk) == _CHUNK_GRAPHS or size + len(graph) > _CHUNK_BYTES):
            yield chunk
            chunk, size = [], 0
        chunk.append(graph)
        size += len(graph)
    yield chunk


async def send_in_chunks(
    graphs: Iterable[Raw], send: Callable[[list[Raw]], Awaitable[None]]
) -> None:
    """In order. A chunk that the service finds too large is halved, whatever its limits are."""
    start, most = 0, _CHUNK_GRAPHS
    for pending in chunks_of(graphs):
        while True:
            chunk = pending[:most]
            try:
                await send(chunk)
            except ServiceError as error:
                if not isinstance(error, TooLarge) or len(chunk) <= 1:
                    raise error.shifted(graphs=start) from error.__cause__
                most = (len(chunk) + 1) // 2
                continue
            start, pending = start + len(chunk), pending[len(chunk) :]
            if not pending:
                break
