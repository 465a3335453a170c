"""The calls that fit, evaluate and keep models."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from graphkin.sdk.chunks import Fields, Graph, body_of, encode_graphs
from graphkin.sdk.errors import InvalidRequest, ServiceError
from graphkin.sdk.jobs import start
from graphkin.sdk.paths import model_path
from graphkin.sdk.session import Json, Session, call, delete, exchange, get, listing


def fit(
    session: Session,
    /,
    name: str,
    collection: str | None = None,
    *,
    graphs: Iterable[Graph] | None = None,
    fields: Fields = None,
    wait: bool = True,
    **options: Any,
) -> Json:
    """Fit a model on a collection or on `graphs`, and describe it; without `wait`, give the job.

    `options` are those of PUT /models/{name}, such as `method`, `predictor` and `time_budget`.
    """
    body = _training_data(collection, graphs, fields) | options
    return start(session, "PUT", model_path(name), body, then_wait=wait)


def evaluate(
    session: Session,
    /,
    collection: str | None = None,
    *,
    graphs: Iterable[Graph] | None = None,
    fields: Fields = None,
    wait: bool = True,
    **options: Any,
) -> Json:
    """Cross-validate a fit. `options` are those of `fit`, plus `folds`, `splits` and so on."""
    body = _training_data(collection, graphs, fields) | options
    return start(session, "POST", "/evaluate", body, then_wait=wait)


def model(session: Session, name: str) -> Json:
    """A model's `version`, `classes` and `report`."""
    return get(session, model_path(name))


def models(session: Session) -> list[Json]:
    """All models."""
    return listing(session, "models")


def delete_model(session: Session, name: str) -> None:
    """Delete a model."""
    delete(session, model_path(name))


def export_model(
    session: Session, name: str, path: str | PathLike[str], *, include_graphs: bool = False
) -> None:
    """Write a model to one file. One that holds training graphs needs `include_graphs`."""
    query = {"include_graphs": True} if include_graphs else None
    try:
        data = exchange(session, "GET", f"{model_path(name)}/export", query=query)
    except ServiceError as error:
        if error.field == "include_graphs":
            error.add_note("Pass include_graphs=True to export it with its graphs.")
        raise
    Path(path).write_bytes(data)


def import_model(session: Session, name: str, path: str | PathLike[str]) -> Json:
    """Store an exported model under this name."""
    return call(session, "PUT", f"{model_path(name)}/import", Path(path).read_bytes())


def _training_data(collection: str | None, graphs: Iterable[Graph] | None, fields: Fields) -> Json:
    if graphs is not None:
        return {"collection": collection, **body_of(list(encode_graphs(graphs, fields)), fields)}
    if fields:
        problem = "fields: a collection's graphs have been read already; pass it to upsert"
        raise InvalidRequest(problem, "invalid_parameter", "fields")
    return {"collection": collection}
