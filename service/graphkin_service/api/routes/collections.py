import re
from typing import Annotated, Any

from fastapi import Body, FastAPI, Query
from msgspec import Raw

from graphkin_kernels import InvalidParameter
from graphkin_service.api.http.bodies import NDJSON
from graphkin_service.api.http.routing import QUERY, EngineDep, ReadingDep, add_route, new_router
from graphkin_service.api.routes.paging import Cursor, Limit, next_cursor
from graphkin_service.api.schemas.collections import (
    CollectionAnswer,
    CollectionPage,
    UpsertAnswer,
    UpsertRequest,
)
from graphkin_service.api.schemas.common import Graph, Name
from graphkin_service.api.schemas.edits import DeleteAnswer, PatchAnswer, PatchRequest
from graphkin_service.api.schemas.files import ConvertAnswer, query_schema
from graphkin_service.api.schemas.filters import FilterText, read_filter
from graphkin_service.services import collections, edits, files
from graphkin_service.services.reading import stored_graph

router = new_router("collections")

_AtMost = Annotated[int | None, Query(ge=0, description="If more match, none is deleted")]
_FirstGraphs = Annotated[
    int | None, Query(ge=1, le=10**9, description="Read only this many graphs, for a preview")
]
_FILE = "application/octet-stream"
_LINES_OR_A_FILE = {
    "requestBody": {
        "content": {NDJSON: {"schema": {"type": "string"}, "example": '{"edges": [[0, 1]]}\n'}}
    },
    "parameters": [
        *query_schema(required=False),
        {
            "name": "replace",
            "in": "query",
            "schema": {"type": "boolean"},
            "description": "With NDJSON or a file: as `replace` in a JSON body",
        },
    ],
}


@router.post("/convert", openapi_extra=QUERY | {"parameters": query_schema(required=True)})
def convert(
    engine: EngineDep,
    reading: ReadingDep,
    body: Annotated[bytes, Body(media_type=_FILE)],
    limit: _FirstGraphs = None,
) -> ConvertAnswer:
    """Read a file, or a zip archive of files, into graphs in the compact form."""
    if reading is None:
        raise InvalidParameter("filename", "missing", "add it to the query: ?filename=graphs.csv")
    return files.convert(engine, body, reading, limit)


@router.get("/collections")
def list_collections(engine: EngineDep, cursor: Cursor = "", limit: Limit = 100) -> CollectionPage:
    """Collections in the order of their names."""
    found = engine.store.collections(cursor, limit + 1)
    return {
        "collections": collections.describe_all(engine, found[:limit]),
        "next_cursor": next_cursor([each.name for each in found], limit),
    }


@router.get("/collections/{name}")
def get_collection(engine: EngineDep, name: Name) -> CollectionAnswer:
    """A collection's size and revision, and the indexes that this process holds for it."""
    return collections.get(engine, name)


@router.delete("/collections/{name}", status_code=204)
def delete_collection(engine: EngineDep, name: Name) -> None:
    """Delete a collection and its graphs. Models fitted on it stay."""
    collections.delete(engine, name)


@router.put("/collections/{name}/graphs", openapi_extra=_LINES_OR_A_FILE)
def upsert_graphs(
    engine: EngineDep, name: Name, reading: ReadingDep, body: UpsertRequest
) -> UpsertAnswer:
    """Add graphs, or replace those with the same ids: all or nothing, and durable once answered.

    This creates the collection. With NDJSON, `fields` and `replace` are query parameters. With
    `filename`, the body is a file, which is read as by /convert.
    """
    if reading:
        return files.upload(engine, name, body.graphs, reading, replace=body.replace)
    return collections.upsert(engine, name, body)


@router.patch("/collections/{name}/graphs")
def patch_graphs(engine: EngineDep, name: Name, body: PatchRequest) -> PatchAnswer:
    """Set the targets and metadata keys of stored graphs: all or nothing, and durable."""
    return edits.patch(engine, name, edits.read_patches(engine, body.graphs))


@router.delete("/collections/{name}/graphs")
def delete_graphs(
    engine: EngineDep, name: Name, filter: FilterText = None, at_most: _AtMost = None
) -> DeleteAnswer:
    """Delete the graphs that match a filter, which may not be empty: all or nothing."""
    return edits.delete_matching(engine, name, read_filter(filter), at_most)


def get_graph(engine: EngineDep, name: Name, id: str) -> Any:
    """One graph, in the compact form."""
    return Raw(stored_graph(engine.store, name, id))


def delete_graph(engine: EngineDep, name: Name, id: str) -> None:
    """Delete one graph."""
    collections.delete_graph(engine, name, id)


def add_graph_routes(app: FastAPI) -> None:
    """Add the routes of one graph, whose id may hold line breaks as well as slashes."""
    path = "/collections/{name}/graphs/{id:path}"
    for route in (
        add_route(app, "GET", path, get_graph, tags=router.tags, response_model=Graph),
        add_route(app, "DELETE", path, delete_graph, tags=router.tags, status_code=204),
    ):
        # A convertor of our own would have to be registered for the whole process.
        route.path_regex = re.compile(route.path_regex.pattern, re.DOTALL)
