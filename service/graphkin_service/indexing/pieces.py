"""Decoding the graphs of a log in pieces that are small enough to be represented at once."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from graphkin_kernels import Cost, GraphBatch, GraphkinError, Method, NotFitted, TooExpensive
from graphkin_kernels.arrays import Hashes, Ints
from graphkin_kernels.errors import brief
from graphkin_kernels.graphs import read_documents
from graphkin_kernels.runtime import (
    THREADS,
    Budget,
    checkpoint,
    current_budget,
    limits,
    map_threads,
)

CHEAPER = "use a cheaper method or setting"
# Decoded graphs take several times the room of their JSON, and are quickest while in the cache.
_FEWEST_BYTES_DECODED, _MOST_BYTES_DECODED = 2**19, 2_200_000
# A few bytes of JSON can stand for many nodes, and a few nodes for many features.
_NODES_PER_PIECE, _BYTES_PER_PIECE = 2**20, 2**28


class Piece(NamedTuple):
    keys: Sequence[str]
    headers: Sequence[tuple[Any, Any, dict[str, Any] | None]]
    """Each graph's id, target and metadata."""
    digests: Hashes
    """Of all else."""
    batch: GraphBatch
    cost: Cost

    def take(self, places: Ints, method: Method) -> "Piece":
        if len(places) == len(self.keys) and (np.diff(places) > 0).all():
            return self
        listed, batch = places.tolist(), self.batch.take(places)
        keys, headers = [self.keys[at] for at in listed], [self.headers[at] for at in listed]
        return Piece(keys, headers, self.digests[places], batch, method.cost(batch))


def pieces_of(method: Method, keys: Sequence[str], graphs: Sequence[bytes]) -> Iterator[Piece]:
    """Stored graphs, in their order. One that cannot be indexed is named in the error."""
    ends = np.cumsum(list(map(len, graphs)))
    total = int(ends[-1]) + 1 if graphs else 1
    wanted = THREADS * math.ceil(total / (THREADS * _MOST_BYTES_DECODED))  # alike for each thread
    parts = ends * min(wanted, math.ceil(total / _FEWEST_BYTES_DECODED)) // total
    cuts = [*np.flatnonzero(np.diff(parts, prepend=-1)).tolist(), len(graphs)]
    runs = [(keys[start:stop], graphs[start:stop]) for start, stop in pairwise(cuts)]
    decoded = map_threads(lambda run: _piece(method, *run), runs) if runs else []
    for run, piece in zip(runs, decoded, strict=True):
        yield from [piece] if piece else _halves(method, *run)


def _halves(method: Method, keys: Sequence[str], graphs: Sequence[bytes]) -> Iterator[Piece]:
    """Split until the pieces are small, so that no graph is refused for the size of others."""
    for half in (slice(len(keys) // 2), slice(len(keys) // 2, None)):
        checkpoint()
        piece = _piece(method, keys[half], graphs[half])
        yield from [piece] if piece else _halves(method, keys[half], graphs[half])


def _piece(method: Method, keys: Sequence[str], graphs: Sequence[bytes]) -> Piece | None:
    """None if several graphs are too large together, or one of them is at fault."""
    alone = len(keys) == 1
    try:
        # The limit on a request's nodes is not one on collections.
        with limits(nodes=Budget().nodes if alone else _NODES_PER_PIECE):
            documents = read_documents(graphs)
        batch = documents.batch
        cost = method.cost(batch)
    except GraphkinError as error:
        if alone:
            raise blamed(keys[0], error) from None
        return None
    if not alone and cost.total_bytes > min(_BYTES_PER_PIECE, current_budget().memory):
        return None
    headers = list(zip(batch.ids, batch.targets, documents.metadata, strict=True))
    return Piece(keys, headers, documents.structure_hashes(), batch, cost)


def blamed(key: str, error: GraphkinError) -> GraphkinError:
    cure = error.cure
    if isinstance(error, NotFitted):
        cure = "fit a model on the collection and search with that"
    elif isinstance(error, TooExpensive):
        cure = f"delete that graph, or {CHEAPER}"
    problem = f"its graph {brief(key)} cannot be indexed: {error.problem}"
    return type(error)("collection", problem, cure)
