"""The calls that compute: scores, embeddings, neighbours and predictions."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from graphkin.sdk.chunks import Fields, Graph, encode_graph, encode_graphs, send_in_chunks
from graphkin.sdk.errors import InvalidRequest, ServiceError, TooLarge
from graphkin.sdk.results import Answer, Neighbour, Packed, Prediction, unpack
from graphkin.sdk.session import Json, Session, call, exchange, pass_on_warnings

if TYPE_CHECKING:
    from numpy.typing import NDArray

Method = str | Mapping[str, Any] | None


async def similarity(
    session: Session,
    a: Graph,
    b: Graph,
    *,
    method: Method = None,
    model: str | None = None,
    normalize: bool = True,
    fields: Fields = None,
) -> float:
    """How alike two graphs are: 1 for equal graphs, when normalised."""
    body = {"method": method, "model": model, "normalize": normalize}
    answer = await _for_pair(session, "/similarity", a, b, fields, body)
    return float(answer["similarity"])


async def explain(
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
    """The node matching behind a score, and the shared substructures that add up to it."""
    body = {
        "method": method,
        "model": model,
        "normalize": normalize,
        "max_substructures": max_substructures,
        "max_nodes": max_nodes,
    }
    return await _for_pair(session, "/explain", a, b, fields, body)


async def similarity_matrix(
    session: Session,
    graphs: Iterable[Graph],
    others: Iterable[Graph] | None = None,
    *,
    method: Method = None,
    model: str | None = None,
    normalize: bool = True,
    fields: Fields = None,
) -> "NDArray[Any]":
    """A row for each of `graphs`, and a column for each of `others` (default: `graphs`)."""
    import numpy as np

    rows = list(encode_graphs(graphs, fields))
    columns = rows if others is None else list(encode_graphs(others, fields, "others"))
    options = {"method": method, "model": model, "normalize": normalize, "fields": fields}
    options["encoding"] = "base64"
    matrix, answers = np.empty((len(rows), len(columns))), []
    pending = [(0, len(rows), 0, len(columns))]
    while pending:
        top, bottom, left, right = pending.pop()
        square = others is None and (top, bottom) == (left, right)
        body = {"graphs": rows[top:bottom], "others": None if square else columns[left:right]}
        try:
            answer = await _ask(session, "/similarity/matrix", body | options)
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
        answers.append(replace(answer, matrix=Packed()))
    _finish(answers)
    return matrix


async def embed(
    session: Session,
    graphs: Iterable[Graph],
    *,
    method: Method = None,
    model: str | None = None,
    normalize: bool = False,
    dimensions: int | None = None,
    fields: Fields = None,
) -> Any:
    """A row per graph: a NumPy array, or for count maps a SciPy matrix (see FeatureMatrix)."""
    body = {"method": method, "model": model, "normalize": normalize, "dimensions": dimensions}
    body["encoding"] = "base64"
    rows = await _for_each(session, "/embed", graphs, fields, body, "embeddings")
    if rows and rows[0].indices:
        from graphkin.sdk.feature_matrix import FeatureMatrix

        return FeatureMatrix.from_embeddings(rows)
    return unpack(rows).reshape(len(rows), -1 if rows else 0)


async def search(
    session: Session,
    collection: str | None,
    graphs: Iterable[Graph],
    *,
    k: int = 10,
    method: Method = None,
    model: str | None = None,
    min_similarity: float | None = None,
    filter: Mapping[str, Any] | None = None,
    exclude_self: bool | None = None,
    exact: bool | None = None,
    fields: Fields = None,
) -> list[list[Neighbour]]:
    """For each graph, its nearest in the collection (None: the model's), best first."""
    body = {
        "collection": collection,
        "k": k,
        "method": method,
        "model": model,
        "min_similarity": min_similarity,
        "filter": filter,
        "exclude_self": exclude_self,
        "exact": exact,
    }
    return await _for_each(session, "/search", graphs, fields, body, "results")


async def classify(
    session: Session, model: str, graphs: Iterable[Graph], *, fields: Fields = None
) -> list[Prediction]:
    """For each graph, its class and the probability of every class."""
    body = {"model": model}
    found = await _for_each(session, "/classify", graphs, fields, body, "predictions")
    return msgspec.convert(found, list[Prediction])


async def predict(
    session: Session, model: str, graphs: Iterable[Graph], *, fields: Fields = None
) -> "NDArray[Any]":
    """Each graph's value under a regression model."""
    import numpy as np

    body = {"model": model}
    found = await _for_each(session, "/predict", graphs, fields, body, "predictions")
    return np.array([prediction["value"] for prediction in found], np.float64)


async def layout(
    session: Session,
    graphs: Iterable[Graph],
    *,
    max_nodes: int | None = None,
    fields: Fields = None,
) -> list[Json]:
    """For each graph, its `nodes` with a position each and its `edges`, ready to draw."""
    return await _for_each(session, "/layout", graphs, fields, {"max_nodes": max_nodes}, "drawings")


async def collection_map(
    session: Session,
    collection: str,
    *,
    method: Method = None,
    model: str | None = None,
    max_graphs: int | None = None,
) -> Json:
    """A collection, or a sample of it, as `points` on a plane where similar graphs lie close."""
    body = {"collection": collection, "method": method, "model": model, "max_graphs": max_graphs}
    answer = await call(session, "POST", "/map", body)
    pass_on_warnings(answer.get("warnings", ()))
    return answer


async def _for_pair(
    session: Session, path: str, a: Graph, b: Graph, fields: Fields, body: Json
) -> Json:
    pair = {"a": encode_graph(a, fields, "a"), "b": encode_graph(b, fields, "b"), "fields": fields}
    answer = await call(session, "POST", path, body | pair)
    pass_on_warnings(answer.get("warnings", ()))
    return answer


async def _for_each(
    session: Session, path: str, graphs: Iterable[Graph], fields: Fields, body: Json, key: str
) -> list[Any]:
    """Call a route that answers with one item per graph under `key`."""
    answers: list[Answer] = []

    async def send(chunk: list[Raw]) -> None:
        answers.append(await _ask(session, path, body | {"graphs": chunk, "fields": fields}))

    await send_in_chunks(encode_graphs(graphs, fields), send)
    _finish(answers)
    return [item for answer in answers for item in getattr(answer, key)]


async def _ask(session: Session, path: str, body: Json) -> Answer:
    return msgspec.json.decode(await exchange(session, "POST", path, body), type=Answer)


def _finish(answers: list[Answer]) -> None:
    if len({answer.model_version for answer in answers}) > 1:
        problem = "model: it was refitted between two chunks of this call; call again"
        raise InvalidRequest(problem, "model_changed", "model")
    pass_on_warnings(message for answer in answers for message in answer.warnings)


def _halves(start: int, stop: int) -> list[tuple[int, int]]:
    middle = (start + stop) // 2
    return [(start, middle), (middle, stop)] if stop - start > 1 else [(start, stop)]
