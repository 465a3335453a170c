"""`exclude_self` for a query whose id was made up, which any stored graph might have by chance."""

import json
from collections.abc import Set

from graphkin.ids import MadeUpId
from graphkin.sdk.chunks import Encoded
from graphkin.sdk.errors import NotFound
from graphkin.sdk.paths import graph_path
from graphkin.sdk.results import Neighbour
from graphkin.sdk.session import Session, call

_NOT_STRUCTURE = frozenset({"id", "target", "metadata"})


def without_self(
    session: Session, collection: str, query: Encoded, hits: list[Neighbour]
) -> list[Neighbour]:
    """Leave out the hit that is the query itself."""
    own = own_id(session, collection, query, {hit.id for hit in hits})
    return [hit for hit in hits if hit.id != own]


def own_id(session: Session, collection: str, query: Encoded, found: Set[object]) -> str | None:
    """The id among `found` that an upsert could give the query, and that has its content."""
    if not isinstance(query.id, MadeUpId):
        return None
    for name in reversed(dict.fromkeys(query.id.spellings(query.content))):
        if name in found and _is_stored(session, collection, name, query):
            return name
    return None


def _is_stored(session: Session, collection: str, name: str, query: Encoded) -> bool:
    try:
        stored = call(session, "GET", graph_path(collection, name))
    except NotFound:  # it was deleted since the search
        return False
    graph = json.loads(query.content)
    keys = (graph.keys() | stored.keys()) - _NOT_STRUCTURE
    return all((graph.get(key) or None) == (stored.get(key) or None) for key in keys)
