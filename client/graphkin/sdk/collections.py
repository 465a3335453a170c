"""The calls on collections, their graphs and their indexes."""

from graphkin.sdk.answers import Method
from graphkin.sdk.filters import Filter, filter_query
from graphkin.sdk.jobs import start
from graphkin.sdk.paths import GraphId, collection_path, graph_path, graphs_path
from graphkin.sdk.session import Json, Session, delete, get, listing


def collection(session: Session, name: str) -> Json:
    """A collection's `count`, `revision` and `indexes`."""
    return get(session, collection_path(name))


def collections(session: Session) -> list[Json]:
    """All collections."""
    return listing(session, "collections")


def delete_collection(session: Session, name: str) -> None:
    """Delete a collection and its graphs. Models fitted on it stay."""
    delete(session, collection_path(name))


def graph(session: Session, collection: str, graph_id: GraphId) -> Json:
    """A stored graph, in the compact form."""
    return get(session, graph_path(collection, graph_id))


def graph_page(
    session: Session, collection: str, *, filter: Filter = None, cursor: str = "", limit: int = 1000
) -> Json:
    """Some `graphs`, the `count` of all, and the `next_cursor`. `graphs()` goes through them."""
    return get(session, graphs_path(collection), cursor=cursor, limit=limit, **filter_query(filter))


def count(session: Session, collection: str, *, filter: Filter = None) -> int:
    """How many graphs a collection has, or how many of them match a filter."""
    return int(graph_page(session, collection, filter=filter, limit=0)["count"])


def keys(session: Session, collection: str, *, filter: Filter = None) -> list[Json]:
    """Each `key` that filters can name, the `count` of graphs with it, and counts by `types`."""
    return listing(session, "keys", collection_path(collection), **filter_query(filter))


def delete_graph(session: Session, collection: str, graph_id: GraphId) -> None:
    """Delete one graph."""
    delete(session, graph_path(collection, graph_id))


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
