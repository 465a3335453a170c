"""The calls on what the service keeps: collections, their graphs and indexes, and models."""

import dataclasses
from collections.abc import Iterable, Sized
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec import Raw

from graphkin.convert.records import identity
from graphkin.errors import GraphkinError
from graphkin.sdk.chunks import Fields, Graph, encode_graphs, send_in_chunks
from graphkin.sdk.errors import ServiceError
from graphkin.sdk.jobs import start
from graphkin.sdk.jobs import wait as wait_for
from graphkin.sdk.queries import Method
from graphkin.sdk.results import Upserted
from graphkin.sdk.session import Json, Session, call, exchange, pass_on_warnings, segment

GraphId = str | int | float


async def upsert(
    session: Session,
    collection: str,
    graphs: Iterable[Graph],
    *,
    fields: Fields = None,
    replace: bool = True,
) -> Upserted:
    """Add graphs to a collection, which is created if need be, and `replace` those with their ids.

    Any iterable is streamed in chunks, each all or nothing; an error says how far it got.
    """
    size = len(graphs) if isinstance(graphs, Sized) else None
    done, sent, warnings = Upserted(ids=None if size is None else []), 0, {}

    async def send(chunk: list[Raw]) -> None:
        nonlocal sent
        body = {"graphs": chunk, "fields": fields, "replace": replace}
        answer = await call(session, "PUT", _graphs(collection), body)
        sent += len(answer["ids"])
        done.upserted, done.revision = done.upserted + answer["upserted"], answer["revision"]
        if done.ids is not None:
            done.ids += answer["ids"]
        warnings.update(dict.fromkeys(answer["warnings"]))
        bar.update(len(answer["ids"]))

    with session.progress_bar(total=size, unit=" graphs", delay=1) as bar:
        try:
            await send_in_chunks(encode_graphs(graphs, fields), send)
        except GraphkinError as error:
            if isinstance(error, ServiceError):
                error.upserted = sent
            error.add_note(f"The first {sent} graphs were stored.")
            raise
    pass_on_warnings(warnings)
    return done


async def collection(session: Session, name: str) -> Json:
    """A collection's `count`, `revision` and `indexes`."""
    return await _get(session, _collection(name))


async def collections(session: Session) -> list[Json]:
    """All collections."""
    return await _listing(session, "collections")


async def delete_collection(session: Session, name: str) -> None:
    """Delete a collection and its graphs. Models fitted on it stay."""
    await _delete(session, _collection(name))


async def graph(session: Session, collection: str, graph_id: GraphId) -> Json:
    """A stored graph, in the compact form."""
    return await _get(session, _graph(collection, graph_id))


async def graph_page(
    session: Session, collection: str, *, cursor: str = "", limit: int = 1000
) -> Json:
    """Some `graphs` of a collection, and the `next_cursor`. `graphs()` goes through them all."""
    return await _get(session, _graphs(collection), cursor=cursor, limit=limit)


async def delete_graph(session: Session, collection: str, graph_id: GraphId) -> None:
    """Delete one graph."""
    await _delete(session, _graph(collection, graph_id))


async def build_index(
    session: Session,
    collection: str,
    *,
    method: Method = None,
    model: str | None = None,
    wait: bool = True,
) -> Json:
    """Build a search index now, which spares the first search that time."""
    path = f"{_collection(collection)}/indexes"
    return await start(session, "POST", path, {"method": method, "model": model}, then_wait=wait)


async def duplicates(
    session: Session,
    collection: str,
    min_similarity: float,
    *,
    method: Method = None,
    model: str | None = None,
    exact: bool | None = None,
) -> Json:
    """All `pairs` of stored graphs that are at least this alike, and the `clusters` they form."""
    path = f"{_collection(collection)}/duplicates"
    body = {"min_similarity": min_similarity, "method": method, "model": model, "exact": exact}
    job = await start(session, "POST", path, body, then_wait=False)
    found = await wait_for(session, job["id"])
    for kind in ("pairs", "clusters"):
        found[kind] = await _listing(session, kind, f"{path}/{job['id']}")
    return found


async def fit(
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
    return await start(session, "PUT", _model(name), body, then_wait=wait)


async def evaluate(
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
    return await start(session, "POST", "/evaluate", body, then_wait=wait)


async def model(session: Session, name: str) -> Json:
    """A model's `version`, `classes` and `report`."""
    return await _get(session, _model(name))


async def models(session: Session) -> list[Json]:
    """All models."""
    return await _listing(session, "models")


async def delete_model(session: Session, name: str) -> None:
    """Delete a model."""
    await _delete(session, _model(name))


async def export_model(session: Session, name: str, path: str | PathLike[str]) -> None:
    """Write a model to one file."""
    Path(path).write_bytes(await exchange(session, "GET", f"{_model(name)}/export"))


async def import_model(session: Session, name: str, path: str | PathLike[str]) -> Json:
    """Store an exported model under this name."""
    return await call(session, "PUT", f"{_model(name)}/import", Path(path).read_bytes())


async def jobs(session: Session) -> list[Json]:
    """All jobs, oldest first."""
    return await _listing(session, "jobs")


async def methods(session: Session) -> list[Json]:
    """Each method's parameters, and what it reads."""
    return list((await _get(session, "/methods"))["methods"])


async def info(session: Session) -> Json:
    """The service's version and limits."""
    return await _get(session, "/info")


async def ready(session: Session) -> bool:
    """Whether the service can serve requests now."""
    try:
        await _get(dataclasses.replace(session, retries=0), "/readyz")
    except ServiceError:
        return False
    return True


def _training_data(collection: str | None, graphs: Iterable[Graph] | None, fields: Fields) -> Json:
    encoded = None if graphs is None else list(encode_graphs(graphs, fields))
    return {"collection": collection, "graphs": encoded, "fields": fields}


async def _get(session: Session, path: str, **query: Any) -> Json:
    return await call(session, "GET", path, query=query)


async def _delete(session: Session, path: str) -> None:
    # A second try after a lost answer would report that there was nothing to delete.
    await exchange(session, "DELETE", path, repeatable=False)


async def _listing(session: Session, kind: str, parent: str = "") -> list[Json]:
    items, cursor = [], ""
    while cursor is not None:
        page = await _get(session, f"{parent}/{kind}", cursor=cursor, limit=1000)
        items += page[kind]
        cursor = page["next_cursor"]
    return items


def _collection(name: str) -> str:
    return f"/collections/{segment(name)}"


def _graphs(collection: str) -> str:
    return f"{_collection(collection)}/graphs"


def _graph(collection: str, graph_id: GraphId) -> str:
    # To the service, a number stands for its decimal text.
    text = identity(float(graph_id)) if isinstance(graph_id, float) else graph_id
    return f"{_graphs(collection)}/{segment(text)}"


def _model(name: str) -> str:
    return f"/models/{segment(name)}"
