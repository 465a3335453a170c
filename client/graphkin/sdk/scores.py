"""The calls that compare graphs, or embed them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace

from graphkin.sdk.answers import Method, ask, ask_for_each, checked, inputs_of
from graphkin.sdk.chunks import Encoder, Fields, Graph, fields_for
from graphkin.sdk.errors import ServiceError, TooLarge, shift_positions
from graphkin.sdk.results import Packed, Score, unpack
from graphkin.sdk.session import Json, Session, call

if TYPE_CHECKING:
    from graphkin.sdk.arrays import Array


def similarity(
    session: Session,
    a: Graph,
    b: Graph,
    *,
    method: Method = None,
    model: str | None = None,
    normalize: bool = True,
    fields: Fields = None,
) -> Score:
    """The score of graphs `a` and `b`. With `normalize`, equal graphs score 1."""
    body = {"method": method, "model": model, "normalize": normalize}
    answer = ask(session, "/similarity", body | _pair(a, b, fields))
    score = Score(answer.similarity).described_by(checked([answer]))
    score.distance, score.lower_bound = answer.distance, answer.lower_bound
    score.common_edges, score.upper_bound = answer.common_edges, answer.upper_bound
    return score


def explain(
    session: Session,
    a: Graph,
    b: Graph,
    *,
    method: Method = None,
    model: str | None = None,
    normalize: bool = True,
    max_substructures: int | None = None,
    max_nodes: int | None = None,
    fields: Fields = None,
) -> Json:
    """Why `a` and `b` score as they do: a dict of matching nodes and shared substructures.

    `max_substructures` and `max_nodes` limit the lengths of its lists.
    """
    body = {
        "method": method,
        "model": model,
        "normalize": normalize,
        "max_substructures": max_substructures,
        "max_nodes": max_nodes,
    }
    return call(session, "POST", "/explain", body | _pair(a, b, fields))


def similarity_matrix(
    session: Session,
    graphs: Iterable[Graph],
    others: Iterable[Graph] | None = None,
    *,
    method: Method = None,
    model: str | None = None,
    normalize: bool = True,
    output: Literal["similarity", "distance"] | None = None,
    fields: Fields = None,
) -> "Array":
    """Scores, with a row for each of `graphs` and a column for each of `others` (or `graphs`).

    `output="distance"` gives distances instead: the method's own, or ones derived from its score.
    """
    import numpy as np

    from graphkin.sdk.arrays import Array

    encoder = Encoder(fields)
    rows = list(encoder.many(graphs))
    columns = rows if others is None else list(encoder.many(others, "others"))
    encoder.refuse_unused_fields()
    options = {"method": method, "model": model, "normalize": normalize, "encoding": "base64"}
    matrix, answers = np.empty((len(rows), len(columns))), []
    pending = [(0, len(rows), 0, len(columns))]
    while pending:
        top, bottom, left, right = pending.pop()
        square = others is None and (top, bottom) == (left, right)
        down, across = rows[top:bottom], columns[left:right]
        body = {
            "graphs": [graph.as_json() for graph in down],
            "others": None if square else [graph.as_json() for graph in across],
            "output": output,
            "fields": fields_for(down + across, fields),
        }
        try:
            answer = ask(session, "/similarity/matrix", body | options)
        except ServiceError as error:
            if not isinstance(error, TooLarge) or max(bottom - top, right - left) <= 1:
                raise error.shifted(graphs=top, others=left) from error.__cause__
            blocks = [
                (*tall, *wide) for tall in _halves(top, bottom) for wide in _halves(left, right)
            ]
            pending += reversed(blocks)
            continue
        if pending and answer.fitted_on_request:
            raise TooLarge(
                "graphs: too many for one request, and parts fitted apart cannot be compared; "
                "fit a model with predictor='none' and pass it as `model`",
                "too_large",
                "graphs",
            )
        block = matrix[top:bottom, left:right]
        block[:] = unpack([answer.matrix]).reshape(block.shape)
        warnings = [shift_positions(text, graphs=top, others=left) for text in answer.warnings]
        answers.append(replace(answer, matrix=Packed(), warnings=warnings))
    if output == "distance" and others is None and len(answers) > 1:
        np.minimum(matrix, matrix.T, out=matrix)  # mirrored blocks can differ by their rounding
    answers[0].inputs = inputs_of(rows)
    scores = matrix.view(Array).described_by(checked(answers))
    scores.other_ids = [at if graph.id is None else graph.id for at, graph in enumerate(columns)]
    return scores


def embed(
    session: Session,
    graphs: Iterable[Graph],
    *,
    method: Method = None,
    model: str | None = None,
    normalize: bool = False,
    dimensions: int | None = None,
    fields: Fields = None,
) -> Any:
    """A row for each graph: a NumPy array, or for count maps a sparse `FeatureMatrix`.

    `normalize` scales each row to length 1. `dimensions` folds count maps into dense rows.
    """
    body = {"method": method, "model": model, "normalize": normalize, "dimensions": dimensions}
    body["encoding"] = "base64"
    answers = ask_for_each(session, "/embed", graphs, fields, body)
    rows = [row for answer in answers for row in answer.embeddings]
    if rows and rows[0].indices:
        from graphkin.sdk.feature_matrix import FeatureMatrix

        return FeatureMatrix.from_embeddings(rows).described_by(answers)
    from graphkin.sdk.arrays import Array

    return unpack(rows).reshape(len(rows), -1 if rows else 0).view(Array).described_by(answers)


def _pair(a: Graph, b: Graph, fields: Fields) -> Json:
    encoder = Encoder(fields)
    first, second = encoder.one(a, "a"), encoder.one(b, "b")
    encoder.refuse_unused_fields()
    fields = fields_for((first, second), fields)
    return {"a": first.as_json(), "b": second.as_json(), "fields": fields}


def _halves(start: int, stop: int) -> list[tuple[int, int]]:
    middle = (start + stop) // 2
    return [(start, middle), (middle, stop)] if stop - start > 1 else [(start, stop)]
