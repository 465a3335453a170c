"""The calls on what the service keeps: collections, their graphs and indexes, and models."""

import dataclasses
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from graphkin.sdk.chunks import Fields, Graph, body_of, encode_graphs
from graphkin.sdk.errors import InvalidRequest, ServiceError
from graphkin.sdk.jobs import start
from graphkin.sdk.jobs import wait as wait_for
from graphkin.sdk.paths import GraphId, collection_path, graph_path, graphs_path, model_path
from graphkin.sdk.queries import Method
from graphkin.sdk.session import Json, Session, call, exchange


def collection(session: Session, name: str) -> Json:
    """A collection's `count`, `revision` and `indexes`."""
    return _get(session, collection_path(name))


def collections(session: Session) -> list[Json]:
    """All collections."""
    return _listing(session, "collections")


def delete_collection(session: Session, name: str) -> None:
    """Delete a collection and its graphs. Models fitted on it stay."""
    _delete(session, collection_path(name))


def graph(session: Session, collection: str, graph_id: GraphId) -> Json:
    """A stored graph, in the compact form."""
    return _get(session, graph_path(collection, graph_id))


def graph_page(session: Session, collection: str, *, cursor: str = "", limit: int = 1000) -> Json:
    """Some `graphs` of a collection, and the `next_cursor`. `graphs()` goes through them all."""
    return _get(session, graphs_path(collection), cursor=cursor, limit=limit)


def delete_graph(session: Session, collection: str, graph_id: GraphId) -> None:
    """Delete one graph."""
    _delete(session, graph_path(collection, graph_id))


def build_index(
    session: Session,
    collection: str,
    *,
    method: Method = None,
    model: str | None = None,
    wait: bool = True,
) -> Json:
    """Build a search index now, which spares the first search that time."""
    path = f"{collection_path(collection)}/indexes"
    return start(session, "POST", path, {"method": method, "model": model}, then_wait=wait)


def duplicates(
    session: Session,
    collection: str,
    min_similarity: float | None = None,
    *,
    identical: bool | None = None,
    method: Method = None,
    model: str | None = None,
    exact: bool | None = None,
    effort: float | None = None,
) -> Json:
    """All `pairs` of stored graphs that are at least this alike, and the `clusters` they form.

    Each pair says whether it is `identical`. With `identical=True` only those are found.
    """
    path = f"{collection_path(collection)}/duplicates"
    body = {"min_similarity": min_similarity, "method": method, "model": model, "exact": exact}
    body |= {"identical": identical, "effort": effort}
    job = start(session, "POST", path, body, then_wait=False)
    found = wait_for(session, job["id"])
    for kind in ("pairs", "clusters"):
        found[kind] = _listing(session, kind, f"{path}/{job['id']}")
    return found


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
    return _get(session, model_path(name))


def models(session: Session) -> list[Json]:
    """All models."""
    return _listing(session, "models")


def delete_model(session: Session, name: str) -> None:
    """Delete a model."""
    _delete(session, model_path(name))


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


def jobs(session: Session) -> list[Json]:
    """All jobs, oldest first."""
    return _listing(session, "jobs")


def page(
    session: Session,
    kind: Literal["collections", "models", "jobs"],
    *,
    cursor: str = "",
    limit: int = 1000,
) -> Json:
    """Some collections, models or jobs, under that key, and the `next_cursor`."""
    if kind not in ("collections", "models", "jobs"):
        raise InvalidRequest("kind: use collections, models or jobs", "invalid_parameter", "kind")
    return _get(session, f"/{kind}", cursor=cursor, limit=limit)


def methods(session: Session) -> list[Json]:
    """Each method's parameters, and what it reads."""
    return list(_get(session, "/methods")["methods"])


def info(session: Session) -> Json:
    """The service's version and limits."""
    return _get(session, "/info")


def ready(session: Session) -> bool:
    """Whether the service can serve requests now."""
    try:
        _get(dataclasses.replace(session, retries=0), "/readyz")
    except ServiceError:
        return False
    return True


def _training_data(collection: str | None, graphs: Iterable[Graph] | None, fields: Fields) -> Json:
    if graphs is not None:
        return {"collection": collection, **body_of(list(encode_graphs(graphs, fields)), fields)}
    if fields:
        problem = "fields: a collection's graphs have been read already; pass it to upsert"
        raise InvalidRequest(problem, "invalid_parameter", "fields")
    return {"collection": collection}


def _get(session: Session, path: str, **query: Any) -> Json:
    return call(session, "GET", path, query=query)


def _delete(session: Session, path: str) -> None:
    # A second try after a lost answer would report that there was nothing to delete.
    exchange(session, "DELETE", path, repeatable=False)


def _listing(session: Session, kind: str, parent: str = "") -> list[Json]:
    items, cursor = [], ""
    while cursor is not None:
        found = _get(session, f"{parent}/{kind}", cursor=cursor, limit=1000)
        items += found[kind]
        cursor = found["next_cursor"]
    return items
