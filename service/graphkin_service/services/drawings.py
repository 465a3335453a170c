"""The use cases that lay out graphs, and collections of them, for drawing."""

import heapq

import msgspec
import xxhash

from graphkin_kernels.drawing import draw, drawing_cost
from graphkin_kernels.graphs import DEFAULT_FIELDS
from graphkin_kernels.representations import empty_map_warnings
from graphkin_kernels.runtime import require
from graphkin_service.api.schemas.drawings import (
    LayoutAnswer,
    LayoutRequest,
    MapAnswer,
    MapRequest,
)
from graphkin_service.engine import Engine
from graphkin_service.services.features import represent
from graphkin_service.services.method_choice import choose, choose_fitting
from graphkin_service.services.placing import place_graphs
from graphkin_service.services.reading import new_reader, read_graphs
from graphkin_service.services.selection import select

_GRAPHS_PER_READ = 32


def layout(engine: Engine, request: LayoutRequest) -> LayoutAnswer:
    """A drawing of each of the request's graphs, cut down to `max_nodes`."""
    reader, batch = read_graphs(engine, request.graphs, request.fields)
    cost = drawing_cost(batch, request.max_nodes)
    require(*cost, work="drawing these graphs", cure="send fewer, or lower max_nodes")
    drawings = [
        draw(graph, batch.take([at]), request.max_nodes) for at, graph in enumerate(reader.graphs)
    ]
    return {"drawings": drawings, "warnings": reader.warnings()}


def collection_map(engine: Engine, request: MapRequest) -> MapAnswer:
    """A point on a plane for each graph in a sample of the request's collection."""
    count, sample = _sample(engine, request)
    reader = new_reader(engine, DEFAULT_FIELDS)
    reader.extend(list(map(msgspec.Raw, sample)), "collection")
    batch, warnings = reader.batch(), reader.warnings()
    chosen, places = choose(engine, request), []
    if sample:
        chosen = choose_fitting(engine, request, batch, warnings)
        method = chosen.method.plan(batch)
        rows = represent(engine.cache, method, batch)
        warnings += empty_map_warnings(rows)
        similarities = method.compare(rows, None)
        require(5e6 * len(sample), 0, work="placing these graphs", cure="lower max_graphs")
        places = place_graphs(similarities).round(4).tolist()
    return {
        "count": count,
        "points": [
            {"id": graph.id, "target": graph.target, "metadata": graph.metadata, "x": x, "y": y}
            for graph, (x, y) in zip(reader.graphs, places, strict=True)
        ],
        **chosen.provenance(warnings),
    }


def _sample(engine: Engine, request: MapRequest) -> tuple[int, list[bytes]]:
    """How many graphs match, and those of them whose ids hash lowest."""
    selection = select(engine, request.collection, request.filter)
    keys = heapq.nsmallest(
        request.max_graphs, selection.keys(), lambda key: xxhash.xxh3_64_digest(key.encode())
    )
    graphs: list[bytes] = []
    for start in range(0, len(keys), _GRAPHS_PER_READ):  # their sizes are unknown beforehand
        read = engine.store.graphs(request.collection, keys[start : start + _GRAPHS_PER_READ])
        graphs += filter(None, read)
        require(0, sum(map(len, graphs)), work="reading these graphs", cure="lower max_graphs")
    return selection.count, graphs
