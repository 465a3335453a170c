"""The calls that compute: scores, embeddings, neighbours and predictions."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from graphkin.ids import MadeUpId
from graphkin.sdk.chunks import (
    Encoded,
    Encoder,
    Fields,
    Graph,
    body_of,
    encode_graphs,
    fields_for,
    send_in_chunks,
)
from graphkin.sdk.errors import InvalidRequest, ServiceError, TooLarge, shift_positions
from graphkin.sdk.paths import model_path
from graphkin.sdk.results import (
    Answer,
    FusedNeighbours,
    Neighbours,
    Packed,
    Predictions,
    Results,
    Score,
    unpack,
)
from graphkin.sdk.self_matches import own_id, without_self
from graphkin.sdk.session import Json, Session, call, encode, exchange, pass_on_warnings

if TYPE_CHECKING:
    from graphkin.sdk.arrays import Array, Values

_MOST_NEIGHBOURS = 10_000

Method = str | Mapping[str, Any] | None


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
    answer = _ask(session, "/similarity", body | _pair(a, b, fields))
    score = Score(answer.similarity).described_by(_checked([answer]))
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
            answer = _ask(session, "/similarity/matrix", body | options)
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
    answers[0].inputs = _inputs(rows)
    scores = matrix.view(Array).described_by(_checked(answers))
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
    answers = _for_each(session, "/embed", graphs, fields, body)
    rows = [row for answer in answers for row in answer.embeddings]
    if rows and rows[0].indices:
        from graphkin.sdk.feature_matrix import FeatureMatrix

        return FeatureMatrix.from_embeddings(rows).described_by(answers)
    from graphkin.sdk.arrays import Array

    return unpack(rows).reshape(len(rows), -1 if rows else 0).view(Array).described_by(answers)


def search(
    session: Session,
    collection: str | None,
    graphs: Iterable[Graph],
    *,
    k: int = 10,
    method: Method = None,
    model: str | None = None,
    min_similarity: float | None = None,
    max_distance: float | None = None,
    filter: Mapping[str, Any] | None = None,
    exclude_self: bool | None = None,
    exact: bool | None = None,
    fuse: Literal["max", "mean"] | None = None,
    fields: Fields = None,
) -> Neighbours:
    """For each graph, a list of its nearest stored graphs, best first.

    Args:
        collection: Where to search; None means the collection that `model` was fitted on.
        k: The most neighbours for each graph.
        min_similarity: Leave out lower scores.
        max_distance: Under `edit_distance`, leave out graphs that are further away.
        filter: Values, lists or ranges that a neighbour's `target` or metadata must match.
        exclude_self: Leave out the stored graph that is the query itself.
        exact: Never search approximately, whatever that costs.
        fuse: Give one list for all `graphs`, by the "max" or "mean" of a neighbour's scores.
    """
    body = {
        "collection": collection,
        "k": k,
        "method": method,
        "model": model,
        "min_similarity": min_similarity,
        "max_distance": max_distance,
        "filter": filter,
        "exclude_self": exclude_self,
        "exact": exact,
        "fuse": fuse,
    }
    if fuse is not None:
        answer = _search_fused(session, body, list(encode_graphs(graphs, fields)), fields)
        return FusedNeighbours(answer.results).described_by(_checked([answer]))

    def ask(chunk: list[Encoded]) -> Answer:
        request = body | body_of(chunk, fields)
        if not exclude_self or not any(isinstance(graph.id, MadeUpId) for graph in chunk):
            return _ask(session, "/search", request)
        # The service goes by ids alone, so it is not told the made-up ones.
        request["graphs"] = [Raw(graph.content) for graph in chunk]
        request["k"] = k + 1 if 0 < k < _MOST_NEIGHBOURS else k
        answer = _ask(session, "/search", request)
        name = _searched(session, body)
        answer.results = [
            without_self(session, name, query, hits)[:k]
            for query, hits in zip(chunk, answer.results, strict=True)
        ]
        return answer

    answers = _in_chunks(graphs, fields, ask)
    return Neighbours(hits for answer in answers for hits in answer.results).described_by(answers)


def _search_fused(session: Session, body: Json, queries: list[Encoded], fields: Fields) -> Answer:
    """In one request, since the best by the mean cannot be put together from parts."""
    request, k = body | body_of(queries, fields), body["k"]
    made_up = [at for at, query in enumerate(queries) if isinstance(query.id, MadeUpId)]
    if not (body["exclude_self"] and made_up):
        answer = _ask(session, "/search", request)
        answer.inputs = _inputs(queries)
        return answer
    # The service is told a made-up id only once a hit has shown it to be the query's own.
    for at in made_up:
        request["graphs"][at] = Raw(queries[at].content)
    while True:
        request["k"] = min(k + len(made_up), _MOST_NEIGHBOURS) if 0 < k < _MOST_NEIGHBOURS else k
        answer = _ask(session, "/search", request)
        name, found = _searched(session, body), {hit.id for hit in answer.results[0]}
        own = {at: key for at in made_up if (key := own_id(session, name, queries[at], found))}
        others = found.difference(own.values())
        if len(others) >= k or len(found) < request["k"]:
            answer.results = [[hit for hit in answer.results[0] if hit.id in others][:k]]
            answer.inputs = _inputs(queries)
            return answer
        for at, key in own.items():
            request["graphs"][at] = queries[at].as_json(key)
        made_up = [at for at in made_up if at not in own]


def _searched(session: Session, body: Json) -> str:
    """The name of the collection."""
    name: str = body["collection"] or call(session, "GET", model_path(body["model"]))["collection"]
    return name


def classify(
    session: Session,
    model: str,
    graphs: Iterable[Graph],
    *,
    explain: bool = False,
    fields: Fields = None,
) -> Predictions:
    """For each graph, its class, the probability of every class, and whether it is `in_domain`.

    `explain` adds each node's contribution. A model of several targets gives them in `targets`.
    """
    body = {"model": model, "explain": explain or None}
    return _predictions(_for_each(session, "/classify", graphs, fields, body))


def predict(
    session: Session,
    model: str,
    graphs: Iterable[Graph],
    *,
    coverage: float | None = None,
    explain: bool = False,
    fields: Fields = None,
) -> "Values | Any":
    """Each graph's value under a regression model, with its `interval` at `coverage` (0.9).

    `explain` adds each node's contribution. A model of several targets gives what `classify` does.
    """
    from graphkin.sdk.arrays import Values

    body = {"model": model, "coverage": coverage, "explain": explain or None}
    found = _predictions(_for_each(session, "/predict", graphs, fields, body))
    return found if found and found[0].targets else Values.of(found)


def _predictions(answers: list[Answer]) -> Predictions:
    found = Predictions(each for answer in answers for each in answer.predictions)
    found.contributions_exact = answers[0].contributions_exact
    return found.described_by(answers)


def convert(session: Session, /, path: str | PathLike[str], **options: Any) -> list[Json]:
    """The graphs of a file in the compact form, read by the service with its own parsers.

    `options` are those of `read_graphs`, which does the same here and needs no service.
    """
    if "fields" in options:
        options["fields"] = encode(options["fields"]).decode()
    query = {"filename": Path(path).name, **options}
    return list(call(session, "POST", "/convert", Path(path).read_bytes(), query=query)["graphs"])


def layout(
    session: Session,
    graphs: Iterable[Graph],
    *,
    max_nodes: int | None = None,
    fields: Fields = None,
) -> Results[Json]:
    """For each graph, its `nodes` with a position each and its `edges`, ready to draw."""
    answers = _for_each(session, "/layout", graphs, fields, {"max_nodes": max_nodes})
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


def _pair(a: Graph, b: Graph, fields: Fields) -> Json:
    encoder = Encoder(fields)
    first, second = encoder.one(a, "a"), encoder.one(b, "b")
    encoder.refuse_unused_fields()
    fields = fields_for((first, second), fields)
    return {"a": first.as_json(), "b": second.as_json(), "fields": fields}


def _for_each(
    session: Session, path: str, graphs: Iterable[Graph], fields: Fields, body: Json
) -> list[Answer]:
    """Call a route that answers with one item per graph."""
    return _in_chunks(
        graphs, fields, lambda chunk: _ask(session, path, body | body_of(chunk, fields))
    )


def _in_chunks(
    graphs: Iterable[Graph], fields: Fields, ask: Callable[[list[Encoded]], Answer]
) -> list[Answer]:
    answers: list[Answer] = []
    start = 0

    def send(chunk: list[Encoded]) -> None:
        nonlocal start
        answer = ask(chunk)
        answer.warnings = [shift_positions(text, graphs=start) for text in answer.warnings]
        answer.inputs = _inputs(chunk)
        answers.append(answer)
        start += len(chunk)

    send_in_chunks(encode_graphs(graphs, fields), send)
    return _checked(answers)


def _inputs(graphs: list[Encoded]) -> list[Json]:
    return [g.own_columns if g.id is None else {"id": g.id, **g.own_columns} for g in graphs]


def _ask(session: Session, path: str, body: Json) -> Answer:
    return msgspec.json.decode(exchange(session, "POST", path, body), type=Answer)


def _checked(answers: list[Answer]) -> list[Answer]:
    """The answers of one call, once their warnings are passed on."""
    if len({answer.model_version for answer in answers}) > 1:
        problem = "model: it was refitted between two chunks of this call; call again"
        raise InvalidRequest(problem, "model_changed", "model")
    pass_on_warnings(message for answer in answers for message in answer.warnings)
    return answers


def _halves(start: int, stop: int) -> list[tuple[int, int]]:
    middle = (start + stop) // 2
    return [(start, middle), (middle, stop)] if stop - start > 1 else [(start, stop)]
