"""The calls that lay out graphs, and collections of them, for drawing."""

from collections.abc import Iterable, Mapping
from typing import Any

from graphkin.sdk.answers import Method, ask_for_each
from graphkin.sdk.chunks import Fields, Graph
from graphkin.sdk.results import Results
from graphkin.sdk.session import Json, Session, call


def layout(
    session: Session,
    graphs: Iterable[Graph],
    *,
    max_nodes: int | None = None,
    fields: Fields = None,
) -> Results[Json]:
    """For each graph, its `nodes` with a position each and its `edges`, ready to draw."""
    answers = ask_for_each(session, "/layout", graphs, fields, {"max_nodes": max_nodes})
    return Results(each for answer in answers for each in answer.drawings).described_by(answers)


def collection_map(
    session: Session,
    collection: str,
    *,
    method: Method = None,
    model: str | None = None,
    filter: Mapping[str, Any] | None = None,
    max_graphs: int | None = None,
) -> Json:
    """A collection, or a sample of it, as `points` on a plane where similar graphs lie close."""
    body = {"collection": collection, "method": method, "model": model, "max_graphs": max_graphs}
    return call(session, "POST", "/map", body | {"filter": filter})
