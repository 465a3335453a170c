"""The use cases that write and read collections."""

import math
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec
import xxhash

from graphkin_kernels import GraphBatch, GraphkinError, InvalidGraph, InvalidParameter
from graphkin_kernels.errors import brief
from graphkin_kernels.graphs import CompactGraph, GraphReader, canonical, read_documents
from graphkin_kernels.runtime import checkpoint
from graphkin_service.api.schemas.collections import (
    CollectionAnswer,
    UpsertAnswer,
    UpsertRequest,
)
from graphkin_service.engine import Engine
from graphkin_service.errors import IdTaken, TooLarge
from graphkin_service.services.reading import no_graph, read_for_storing
from graphkin_service.storage.base import KeyTaken, no_collection
from graphkin_service.storage.records import Collection

_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode
_LONGEST_ID = 2048
_CHECKED_TOGETHER = 256


def upsert(
    engine: Engine, name: str, request: UpsertRequest, never_replacing: Iterable[int] = ()
) -> UpsertAnswer:
    """Store the request's graphs in the collection `name`, and say what changed.

    The graphs at the positions `never_replacing` overwrite no others, whatever the request says.
    """
    reader, read = read_for_storing(engine, request.graphs, request.fields)
    check_free_form(engine, read.metadata, lambda at: reader.locate(at, "metadata"))
    check_free_form(engine, read.batch.node_ids, lambda at: reader.locate(at, "node_ids"))
    derived = derive_missing_ids(read.graphs, read.batch)
    ids: list[Any] = [graph.id for graph in read.graphs]
    keys = list(map(canonical, ids))
    for position, key in enumerate(keys):
        if (key == "." or ".." in key) and _leaves_its_path(key):
            problem = f"in a URL, {brief(key)} leads away from the graph, as to its collection"
            raise InvalidGraph(reader.locate(position, "id"), problem, "use another id")
    documents = dict(zip(keys, read.encoded(), strict=True))
    warnings = reader.warnings()
    if len(documents) < len(keys) or max(map(len, keys), default=0) > _LONGEST_ID:
        _check_ids(keys, derived, reader)
        warnings.append(
            f"{len(keys) - len(documents)} graphs without ids equal others and were stored once; "
            "give them ids to keep each"
        )
    unnamed = {keys[position] for position in derived}
    documents |= _stored_equals(engine, name, {key: documents[key] for key in unnamed})
    guarded = [keys[position] for position in never_replacing] if request.replace else []
    try:
        for key, stored in zip(
            guarded, guarded and engine.store.graphs(name, guarded), strict=True
        ):
            if stored not in (None, documents[key]):
                raise KeyTaken(key)
        written = engine.store.upsert(name, documents, read.batch.widths, replace=request.replace)
    except KeyTaken as taken:
        position = keys.index(taken.key)
        problem = f"another stored graph has the id {brief(ids[position])}"
        cure = "use another, or replace it"
        raise IdTaken(reader.locate(position, "id"), problem, cure) from None
    if repeated := len(unnamed.intersection(written.unchanged)):
        warnings.append(
            f"{repeated} graphs without ids equal ones already stored and were not added again; "
            "give them ids to keep each"
        )
    return {
        "upserted": len(documents),
        "replaced": written.replaced,
        "unchanged": len(written.unchanged),
        "ids": ids,
        "revision": written.collection.revision,
        "warnings": warnings,
    }


def describe_all(engine: Engine, collections: list[Collection]) -> list[CollectionAnswer]:
    """Each collection's size, revision and indexes."""
    return [
        {"name": each.name, "count": each.count, "revision": each.revision, "indexes": indexes}
        for each, indexes in zip(collections, engine.indexes.statuses(collections), strict=True)
    ]


def get(engine: Engine, name: str) -> CollectionAnswer:
    """The size, revision and indexes of the collection `name`."""
    return describe_all(engine, [engine.store.existing(name)])[0]


def delete(engine: Engine, name: str) -> None:
    """Delete the collection `name` and its indexes."""
    if engine.store.graphs(name, [".."]) != [None]:  # which release 0.1.0 could store
        problem = 'it has a graph with the id "..", whose path some clients shorten to this one'
        cure = "delete that graph first, with the SDK, the command line or the id %2E%2E"
        raise InvalidParameter("name", problem, cure)
    if not engine.store.delete_collection(name):
        raise no_collection(name)
    engine.indexes.forget(name)


def delete_graph(engine: Engine, name: str, graph_id: str) -> None:
    """Delete one graph of the collection `name`."""
    if not engine.store.delete_graph(name, canonical(graph_id)):
        raise no_graph(engine.store, name, graph_id)


def derive_missing_ids(graphs: list[CompactGraph], batch: GraphBatch) -> set[int]:
    """Give each graph without an id a hash of its content, and return their positions.

    The hash covers the target, metadata and stereo, so graphs that differ in those are both kept.
    """
    positions = {position for position, graph in enumerate(graphs) if graph.id is None}
    digests = batch.digests() if positions else []
    for position in positions:
        graph = graphs[position]
        rest = _encode_sorted((canonical(graph.target), graph.metadata or None, graph.node_ids))
        stereo = _encode(graph.stereo) if graph.stereo else b""
        graph.id = xxhash.xxh3_128_hexdigest(digests[position] + rest + stereo)
    return positions


def _stored_equals(engine: Engine, name: str, unnamed: dict[str, bytes]) -> dict[str, bytes]:
    """The stored graphs that differ from these only in writing, such as the order of the edges."""
    if not unnamed:
        return {}
    stored = zip(unnamed, engine.store.graphs(name, list(unnamed)), strict=True)
    others = {key: graph for key, graph in stored if graph and graph != unnamed[key]}
    if not others:
        return {}
    read = read_documents(list(others.values()))
    for graph in read.graphs:
        graph.id = None
    derive_missing_ids(read.graphs, read.batch)
    return {key: others[key] for key, g in zip(others, read.graphs, strict=True) if g.id == key}


def _check_ids(keys: list[str], derived: set[int], reader: GraphReader) -> None:
    first_with: dict[str, int] = {}
    for position, key in enumerate(keys):
        if len(key) > _LONGEST_ID:
            problem = f"it is longer than {_LONGEST_ID} characters"
            raise TooLarge(reader.locate(position, "id"), problem, "put long text in `metadata`")
        first = first_with.setdefault(key, position)
        if first != position and not {first, position} <= derived:
            raise InvalidGraph(
                reader.locate(position, "id"),
                f"{brief(key)} is already the id of {reader.locate(first)}",
                "give each graph of a request its own id",
            )


def _leaves_its_path(key: str) -> bool:
    """Whether a client or proxy that resolves dots would make a graph's path another's."""
    resolved = posixpath.normpath(f"/collections/name/graphs/{key}")
    return key == "." or bool(re.fullmatch("/(collections|models|jobs)/[^/]+", resolved))


def check_free_form(engine: Engine, values: Sequence[Any], locate: Callable[[int], str]) -> None:
    """Refuse the first of `values` that could be stored but not given back as it came."""
    depth = engine.settings.max_nesting
    for start in range(0, len(values), _CHECKED_TOGETHER):
        checkpoint()
        some = values[start : start + _CHECKED_TOGETHER]
        for position, value in enumerate(some if _free_form_fault(some, depth) else (), start):
            if fault := _free_form_fault([value], depth):
                raise type(fault)(locate(position), fault.problem, fault.cure)


def _free_form_fault(level: Sequence[Any], depth: int) -> GraphkinError | None:
    for _ in range(depth + 1):
        kinds = set(map(type, level))
        if float in kinds and not all(math.isfinite(x) for x in level if type(x) is float):
            return InvalidGraph("", "holds NaN or infinity", "use null")
        if kinds.isdisjoint((dict, list)):
            return None
        nested = [item for item in level if type(item) is dict or type(item) is list]
        level = [x for item in nested for x in (item.values() if type(item) is dict else item)]
    return TooLarge("", f"nested more than {depth} deep", "flatten it")
