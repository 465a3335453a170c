"""POST /similarity, the one route that may be answered on the event loop.

Two molecules are scored in less time than a trip to a thread takes. So a pair stays on the loop
if nothing in it can make the loop wait: its graphs are small and inline, its method was compiled
by `warm_up` and needs no fitting, and its estimate is too low for the cache to be asked.
"""

import json
from functools import partial
from itertools import combinations, product
from typing import Any

import msgspec
from fastapi import Response

from graphkin_kernels import GraphBatch, make_method
from graphkin_kernels.graphs import CompactGraph
from graphkin_kernels.graphs.json_text import depth_of, split_object
from graphkin_kernels.runtime import collect_warnings
from graphkin_service.api.http.answers import JSON, encode
from graphkin_service.api.http.memory_limiter import SMALL_BYTES
from graphkin_service.api.http.middleware import request_context
from graphkin_service.api.http.routing import EngineDep, answer_on_thread, current_execution
from graphkin_service.api.schemas.compute import SimilarityRequest
from graphkin_service.services import compute

QUICK_METHODS = ("multiscale", "wl", "wl_attributed")
_MOST_NODES = 1000
# Turns each digit into 0, the rest of a list of whole numbers into commas, and all else into x.
_OUTLINE = bytes(
    ord("0" if chr(code) in "0123456789" else "," if chr(code) in "[], \t\r\n" else "x")
    for code in range(256)
)
_decode = msgspec.json.Decoder(CompactGraph).decode


async def similarity(engine: EngineDep, body: SimilarityRequest) -> Response:
    """How alike two graphs are. Higher always means more alike."""
    execution = current_execution.get()
    graphs = _quick_graphs(body) if execution.body_size <= SMALL_BYTES else None
    if graphs is None:
        return await answer_on_thread(
            lambda: compute.score_pair(engine, compute.read_pair(engine, body, body.a, body.b))
        )

    def answer_if_cheap() -> Response | compute.Pair:
        pair = compute.read_pair(engine, body, *graphs)
        if pair.costly:
            return pair
        answer = compute.score_pair(engine, pair)
        request_context.get().method = pair.method.name
        return Response(encode(answer), 200, None, JSON)

    outcome = await execution.on_loop(answer_if_cheap)
    if isinstance(outcome, Response):
        return outcome
    return await answer_on_thread(partial(compute.score_pair, engine, outcome))


def warm_up() -> None:
    """Compile, or load from disk, all that runs on the event loop and what most requests need."""
    path: dict[str, Any] = {"edges": [[0, 1], [1, 2]], "node_labels": [0, 1, 0]}
    depth_of(text := json.dumps(path).encode())
    split_object(memoryview(text))
    numbers = {"edge_weights": [2, 3], "node_attributes": [1, 2, 3], "edge_attributes": [1, 2]}
    dense = {"edges": list(combinations(range(8), 2)), "node_labels": [[0, 1]] * 8}
    batch = GraphBatch.from_graphs([path] * 4 + [path | numbers, path | {"directed": True}, dense])
    batch.digests()
    for name, metric in product(QUICK_METHODS, ("dot", "tanimoto")):
        method = make_method(name, metric=metric)
        for graphs in (batch.take(slice(1)), batch.take(slice(2)), batch.take(slice(4)), batch):
            with collect_warnings():
                method.gram(graphs)
                method.gram(graphs, graphs)
        row = method.represent(batch).take(slice(1))
        method.score_pair(row, row)


def _quick_graphs(body: SimilarityRequest) -> tuple[CompactGraph, CompactGraph] | None:
    """The two graphs, if they are sure to be read and costed in next to no time."""
    if body.model is not None or (body.method and body.method.name not in QUICK_METHODS):
        return None
    try:
        a, b = _decode(body.a), _decode(body.b)
    except (TypeError, ValueError, msgspec.DecodeError):  # stored, in another form, or faulty
        return None
    # A few bytes can claim any number of nodes: by `num_nodes`, or by a node number past 999.
    edges = b"".join((a.edges, b.edges)).translate(_OUTLINE)
    if b"0000" in edges or b"x" in edges or max(a.num_nodes or 0, b.num_nodes or 0) > _MOST_NODES:
        return None
    # A graph without attributes is given zeros as wide as the other's.
    if bool(a.node_attributes) != bool(b.node_attributes):
        return None
    return (a, b) if bool(a.edge_attributes) == bool(b.edge_attributes) else None
