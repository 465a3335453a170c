"""Reading a request's graphs, inline or stored, within the service's limits."""

from functools import partial
from typing import Any

import msgspec

from graphkin_kernels import GraphBatch
from graphkin_kernels.errors import brief
from graphkin_kernels.graphs import (
    CompactGraph,
    Documents,
    Fields,
    GraphReader,
    StoredGraph,
    canonical,
    read_if_compact,
)
from graphkin_kernels.runtime import require
from graphkin_service.engine import Engine
from graphkin_service.errors import NotFound, TooLarge
from graphkin_service.storage.base import Store, no_collection

_STEPS_PER_BYTE = 100  # to fetch and decode


def new_reader(engine: Engine, fields: Fields) -> GraphReader:
    """A reader that fetches the stored graphs that a request names, and refuses too many."""
    settings, fetched = engine.settings, 0

    def fetch(reference: StoredGraph) -> CompactGraph:
        """A few bytes can name a large graph many times, so these count as a body would."""
        nonlocal fetched
        graph = stored_graph(engine.store, reference.collection, reference.id)
        fetched += len(graph)
        if fetched > settings.max_body_bytes:
            problem = f"the stored graphs pass the limit of {settings.max_body_bytes} bytes"
            raise TooLarge("id", problem, "name fewer in one request")
        require(_STEPS_PER_BYTE * fetched, 0, work="reading stored graphs", cure="name fewer")
        return msgspec.json.decode(graph, type=CompactGraph)

    return GraphReader(fields, fetch, partial(check_count, engine))


def check_count(engine: Engine, count: int) -> None:
    """Refuse more graphs than a request may have."""
    if count > engine.settings.max_graphs:
        problem = f"there are more than the limit of {engine.settings.max_graphs}"
        raise TooLarge("graphs", problem, "send them in several requests")


def read_graphs(engine: Engine, graphs: Any, fields: Fields) -> tuple[GraphReader, GraphBatch]:
    """A request's `graphs` as a batch, and the reader, which has their warnings and paths."""
    reader = new_reader(engine, fields)
    reader.extend(graphs, "graphs")
    return reader, reader.batch()


def read_for_storing(engine: Engine, graphs: Any, fields: Fields) -> tuple[GraphReader, Documents]:
    """As `read_graphs`, but quicker for compact graphs, which the reader then does not hold."""
    is_json = isinstance(graphs, msgspec.Raw | list)
    found = read_if_compact(graphs, partial(check_count, engine)) if is_json else None
    reader = new_reader(engine, fields)
    reader.extend([] if found else graphs, "graphs")
    return reader, found or Documents(reader.graphs, reader.batch())


def stored_graph(store: Store, collection: str, graph_id: Any) -> bytes:
    """The JSON of one stored graph."""
    (graph,) = store.graphs(collection, [canonical(graph_id)])
    if graph is None:
        raise no_graph(store, collection, graph_id)
    return graph


def no_graph(store: Store, collection: str, graph_id: Any) -> NotFound:
    """The error for a missing graph, which says if its collection is missing too."""
    if store.collection(collection) is None:
        return no_collection(collection)
    problem = f"{brief(collection)} has no graph with the id {brief(graph_id)}"
    return NotFound("id", problem, "see GET /collections/{name}/graphs")
