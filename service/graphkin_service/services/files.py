"""The use cases that read an uploaded file, with the SDK's readers under the service's limits."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, cast

import msgspec

from graphkin_kernels import Cancelled, InvalidParameter
from graphkin_kernels.graphs import DEFAULT_FIELDS
from graphkin_kernels.runtime import checkpoint, current_budget
from graphkin_service.api.schemas.collections import UpsertAnswer, UpsertRequest
from graphkin_service.api.schemas.files import ConvertAnswer, ReadingOptions
from graphkin_service.engine import Engine
from graphkin_service.errors import IdTaken, InvalidFile, TooLarge
from graphkin_service.services import collections
from graphkin_service.services.reading import read_graphs

_MOST_WARNINGS = 100
_encode = msgspec.json.Encoder().encode


def convert(
    engine: Engine, content: bytes, options: ReadingOptions, limit: int | None = None
) -> ConvertAnswer:
    """The graphs of a file, or the first `limit`, each checked as any request's would be."""
    graphs, _, warnings = _read(engine, content, options, limit)
    read_graphs(engine, graphs, DEFAULT_FIELDS)
    return {"graphs": cast(Any, graphs), "warnings": warnings}


def upload(
    engine: Engine, name: str, content: bytes, options: ReadingOptions, *, replace: bool
) -> UpsertAnswer:
    """Store the graphs of a file. Ids that the reader made up change until they replace nothing."""
    from graphkin.ids import SPELLINGS

    graphs, made_up, warnings = _read(engine, content, options)
    unnamed = {at: msgspec.json.decode(graphs[at]) for at in made_up}
    for spelling in range(SPELLINGS):
        for at, graph in unnamed.items() if spelling else ():
            graph.pop("id")
            graph["id"] = made_up[at].spellings(_encode(graph))[spelling]
            graphs[at] = msgspec.Raw(_encode(graph))
        request = UpsertRequest(graphs=graphs, replace=replace and len(made_up) < len(graphs))
        try:
            answer = collections.upsert(engine, name, request, never_replacing=made_up.keys())
            break
        except IdTaken:
            if not made_up or spelling == SPELLINGS - 1:
                raise
    if spelling:
        warnings.append(
            f"{len(made_up)} graphs that the file does not name got new ids, since other graphs "
            "have the usual ones; see `ids`, and to replace graphs, give them ids"
        )
    answer["warnings"][:0] = warnings
    return answer


def _read(
    engine: Engine, content: bytes, options: ReadingOptions, limit: int | None = None
) -> tuple[list[msgspec.Raw], dict[int, Any], list[str]]:
    """Each graph's JSON, the made-up ids by position, and the warnings."""
    from graphkin.convert.fields import collect_read_warnings
    from graphkin.ids import MadeUpId

    settings, size = engine.settings, 0
    graphs: list[msgspec.Raw] = []
    made_up = {}
    with collect_read_warnings() as warnings:
        for graph in islice(_graphs_in(content, options, settings.max_body_bytes), limit):
            checkpoint()
            if isinstance(graph.get("id"), MadeUpId):
                made_up[len(graphs)] = graph["id"]
            graphs.append(msgspec.Raw(_encode(graph)))
            size += len(graphs[-1])
            if len(graphs) > settings.max_graphs or size > settings.max_body_bytes:
                most = f"{settings.max_graphs} graphs or {settings.max_body_bytes} bytes of JSON"
                cure = "split it, or load it with the SDK or the command line"
                raise TooLarge("body", f"the file passes the limit of {most}", cure)
    if len(warnings) > _MOST_WARNINGS:
        warnings[_MOST_WARNINGS:] = [f"and {len(warnings) - _MOST_WARNINGS} more warnings"]
    return graphs, made_up, warnings


def _graphs_in(content: bytes, options: ReadingOptions, max_bytes: int) -> Iterator[dict[str, Any]]:
    from graphkin import GraphkinError, UnusedOption
    from graphkin.readers import ReadCancelled, ReadLimitExceeded, read_bytes

    given = options.model_dump(exclude_unset=True)
    try:
        cancelled = current_budget().cancelled
        yield from read_bytes(content, max_bytes=max_bytes, is_cancelled=cancelled, **given)
    except ReadCancelled:
        raise Cancelled from None
    except UnusedOption as error:
        raise InvalidParameter(
            error.option, "this format has no use for it", "leave it out"
        ) from None
    except GraphkinError as error:
        kind = TooLarge if isinstance(error, ReadLimitExceeded) else InvalidFile
        raise kind("body", str(error), "nothing of the file was used") from None
