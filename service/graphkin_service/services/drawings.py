"""The use cases that lay out graphs, and collections of them, for drawing."""

import heapq

import msgspec
import numpy as np
import xxhash

from graphkin_kernels import GraphBatch
from graphkin_kernels.arrays import Ints
from graphkin_kernels.graphs import DEFAULT_FIELDS, CompactGraph, labels_by_hash
from graphkin_kernels.representations import empty_map_warnings
from graphkin_kernels.runtime import checkpoint, require
from graphkin_service.api.schemas.drawings import (
    Drawing,
    LayoutAnswer,
    LayoutRequest,
    MapAnswer,
    MapRequest,
)
from graphkin_service.engine import Engine
from graphkin_service.services.features import represent
from graphkin_service.services.method_choice import choose, choose_fitting
from graphkin_service.services.placing import place_graphs, place_nodes
from graphkin_service.services.reading import new_reader, read_graphs
from graphkin_service.storage.base import Store
from graphkin_service.storage.records import Collection

_EDGES_PER_NODE = 10


def layout(engine: Engine, request: LayoutRequest) -> LayoutAnswer:
    """A drawing of each of the request's graphs, cut down to `max_nodes`."""
    reader, batch = read_graphs(engine, request.graphs, request.fields)
    drawn = np.minimum(batch.node_counts, request.max_nodes)
    steps = float((1e7 + 2e4 * drawn**2).sum())
    require(steps, 0, work="drawing these graphs", cure="send fewer, or lower max_nodes")
    drawings = [
        _draw(graph, batch.take([at]), request.max_nodes) for at, graph in enumerate(reader.graphs)
    ]
    return {"drawings": drawings, "warnings": reader.warnings()}


def collection_map(engine: Engine, request: MapRequest) -> MapAnswer:
    """A point on a plane for each graph in a sample of the request's collection."""
    collection, sample = _sample(engine.store, request.collection, request.max_graphs)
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
        "count": collection.count,
        "points": [
            {"id": graph.id, "target": graph.target, "x": x, "y": y}
            for graph, (x, y) in zip(reader.graphs, places, strict=True)
        ],
        **chosen.provenance(warnings),
    }


def _sample(store: Store, name: str, size: int) -> tuple[Collection, list[bytes]]:
    """The graphs whose ids hash lowest. Of the others, only the ids are held."""
    live: set[str] = set()
    for page in store.follow(name):
        checkpoint()
        if page.restart:
            live.clear()
        for _, key, graph in page.changes:
            (live.discard if graph is None else live.add)(key)
    keys = heapq.nsmallest(size, live, lambda key: xxhash.xxh3_64_digest(key.encode()))
    return page.collection, [graph for graph in store.graphs(name, keys) if graph is not None]


def _draw(graph: CompactGraph, tidy: GraphBatch, max_nodes: int) -> Drawing:
    checkpoint()
    count = len(tidy.node_labels)
    nodes = np.arange(count) if count <= max_nodes else _around_the_hub(tidy, max_nodes)
    places = np.full(count, -1)
    places[nodes] = np.arange(len(nodes))
    ends = places[tidy.edges]
    edges = np.flatnonzero((ends >= 0).all(axis=1))
    points = place_nodes(len(nodes), ends[edges]).round(3).tolist()
    most = _EDGES_PER_NODE * max_nodes
    if len(edges) > most:
        edges = edges[np.arange(most) * len(edges) // most]
    labels, weighted = labels_by_hash(graph.edge_labels or []), "edge_weights" in tidy.carried
    return {
        "id": graph.id,
        "target": graph.target,
        "directed": graph.directed,
        "num_nodes": count,
        "num_edges": len(tidy.edges),
        "nodes": [
            {
                "id": graph.node_ids[node] if graph.node_ids else node,
                "label": graph.node_labels[node] if graph.node_labels else None,
                "x": x,
                "y": y,
            }
            for node, (x, y) in zip(nodes.tolist(), points, strict=True)
        ],
        "edges": [
            {
                "source": int(ends[edge, 0]),
                "target": int(ends[edge, 1]),
                "label": labels.get(int(tidy.edge_labels[edge])),
                "weight": float(tidy.edge_weights[edge]) if weighted else None,
            }
            for edge in edges
        ],
    }


def _around_the_hub(graph: GraphBatch, count: int) -> Ints:
    """The nodes nearest to the one with most edges; if they run out, any others."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    size = len(graph.node_labels)
    adjacency = csr_array((np.ones(len(graph.edges)), graph.edges.T), (size, size))
    hub = np.bincount(graph.edges.ravel(), minlength=1).argmax()
    near = breadth_first_order(adjacency, hub, directed=False, return_predecessors=False)[:count]
    return np.append(near, np.setdiff1d(np.arange(count), near))[:count]
