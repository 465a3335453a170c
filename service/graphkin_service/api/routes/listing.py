from typing import Annotated

from fastapi import Query

from graphkin_service.api.http.routing import EngineDep, new_router
from graphkin_service.api.routes.paging import Limit
from graphkin_service.api.schemas.common import Name
from graphkin_service.api.schemas.filters import FilterText, read_filter
from graphkin_service.api.schemas.listing import GraphPage, KeyPage
from graphkin_service.services import listing

router = new_router("collections")

_Cursor = Annotated[str, Query(description="The previous page's `next_cursor`")]
_GraphLimit = Annotated[
    int, Query(ge=0, le=1000, description="The most graphs in a page; 0 only counts them")
]


@router.get("/collections/{name}/graphs")
def list_graphs(
    engine: EngineDep,
    name: Name,
    filter: FilterText = None,
    cursor: _Cursor = "",
    limit: _GraphLimit = 100,
) -> GraphPage:
    """Graphs in the compact form: all by their last change, or those of a filter by their ids."""
    if where := read_filter(filter):
        return listing.matching_graphs(engine, name, where, cursor, limit)
    return listing.all_graphs(engine, name, cursor, limit)


@router.get("/collections/{name}/keys")
def list_keys(
    engine: EngineDep,
    name: Name,
    filter: FilterText = None,
    cursor: _Cursor = "",
    limit: Limit = 100,
) -> KeyPage:
    """The keys that filters can name, in order, with the types and counts of their values."""
    return listing.keys(engine, name, read_filter(filter), cursor, limit)
