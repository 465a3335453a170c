"""Asking a route that computes, in chunks if need be, and checking its answers."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec

from graphkin.sdk.chunks import Encoded, Fields, Graph, body_of, encode_graphs, send_in_chunks
from graphkin.sdk.errors import InvalidRequest, shift_positions
from graphkin.sdk.results import Answer
from graphkin.sdk.session import Json, Session, exchange, pass_on_warnings

Method = str | Mapping[str, Any] | None


def ask(session: Session, path: str, body: Json) -> Answer:
    return msgspec.json.decode(exchange(session, "POST", path, body), type=Answer)


def ask_for_each(
    session: Session, path: str, graphs: Iterable[Graph], fields: Fields, body: Json
) -> list[Answer]:
    """Call a route that answers with one item per graph."""
    return in_chunks(
        graphs, fields, lambda chunk: ask(session, path, body | body_of(chunk, fields))
    )


def in_chunks(
    graphs: Iterable[Graph], fields: Fields, ask_for: Callable[[list[Encoded]], Answer]
) -> list[Answer]:
    answers: list[Answer] = []
    start = 0

    def send(chunk: list[Encoded]) -> None:
        nonlocal start
        answer = ask_for(chunk)
        answer.warnings = [shift_positions(text, graphs=start) for text in answer.warnings]
        answer.inputs = inputs_of(chunk)
        answers.append(answer)
        start += len(chunk)

    send_in_chunks(encode_graphs(graphs, fields), send)
    return checked(answers)


def inputs_of(graphs: list[Encoded]) -> list[Json]:
    return [g.own_columns if g.id is None else {"id": g.id, **g.own_columns} for g in graphs]


def checked(answers: list[Answer]) -> list[Answer]:
    """The answers of one call, once their warnings are passed on."""
    if len({answer.model_version for answer in answers}) > 1:
        problem = "model: it was refitted between two chunks of this call; call again"
        raise InvalidRequest(problem, "model_changed", "model")
    pass_on_warnings(message for answer in answers for message in answer.warnings)
    return answers
