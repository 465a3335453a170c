"""The call that finds the graphs which contain a pattern."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from msgspec import Raw

from graphkin.sdk.chunks import Encoded, Encoder, Fields, Graph, fields_for, send_in_chunks
from graphkin.sdk.errors import InvalidRequest
from graphkin.sdk.session import Json, Session, call

_PAGE = 10_000


def match(
    session: Session,
    collection: str | None,
    pattern: Graph,
    *,
    graphs: Iterable[Graph] | None = None,
    relation: Literal["contains", "identical"] = "contains",
    induced: bool = False,
    filter: Mapping[str, Any] | None = None,
    limit: int | None = None,
    cursor: str | None = None,
    effort: float | None = None,
    fields: Fields = None,
) -> Json:
    """The `matches` of a pattern, each with its `id` and `nodes`, their `count`, and `undecided`.

    Args:
        collection: Where to look; None to look in `graphs`.
        pattern: A graph, a SMILES, or `{"smarts": text}`.
        relation: Whether a match contains the pattern, or is identical to it.
        induced: The matched nodes may have no edges among them but the pattern's.
        filter: As for `search`.
        limit: The most matches to fetch; by default all. Pass `next_cursor` as `cursor` to go on.
        effort: Multiplies the steps allowed for a graph before it is listed as `undecided`.
    """
    if (collection is None) == (graphs is None):
        raise InvalidRequest("collection: give it or `graphs`", "invalid_parameter", "collection")
    encoder = Encoder(fields)
    is_smarts = isinstance(pattern, Mapping) and "smarts" in pattern
    own = [] if is_smarts else [encoder.one(pattern, "pattern")]
    body = {
        "pattern": own[0].as_json() if own else pattern,
        "relation": relation,
        "induced": induced,
        "filter": filter,
        "effort": effort,
    }
    if graphs is None:
        encoder.refuse_unused_fields()
        body |= {"collection": collection, "fields": fields_for(own, fields)}
        return _pages(session, body, limit, cursor)
    if cursor:
        problem = "cursor: it is for collections; with `graphs`, raise `limit`"
        raise InvalidRequest(problem, "invalid_parameter", "cursor")
    whole: Json = {"matches": [], "count": 0, "undecided": [], "next_cursor": None, "warnings": []}
    start = 0

    def send(chunk: list[Encoded]) -> None:
        nonlocal start
        sent = [_with_id(graph, position) for position, graph in enumerate(chunk, start)]
        request = body | {"graphs": sent, "fields": fields_for(own + chunk, fields)}
        part = _pages(session, request, limit and limit - len(whole["matches"]), None)
        for key in ("matches", "count", "undecided", "warnings"):
            whole[key] += part[key]
        start += len(chunk)

    send_in_chunks(encoder.many(graphs), send)
    encoder.refuse_unused_fields()
    return whole | {"warnings": list(dict.fromkeys(whole["warnings"]))}


def _with_id(graph: Encoded, position: int) -> Any:
    """The service would give the position in the chunk. Of a repeated key it reads the last."""
    if graph.id is not None or len(graph.content) <= len(b"{}"):
        return graph.as_json()
    return Raw(b'%b,"id":%d}' % (graph.content[:-1], position))


def _pages(session: Session, body: Json, limit: int | None, cursor: str | None) -> Json:
    matches: list[Json] = []
    while True:
        size = _PAGE if limit is None else min(limit - len(matches), _PAGE)
        page = call(session, "POST", "/match", body | {"limit": size, "cursor": cursor})
        matches += page["matches"]
        cursor = page["next_cursor"]
        if cursor is None or len(matches) == limit:
            return page | {"matches": matches}
