"""The use cases that list and count a collection's graphs, and report the keys of its metadata."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress, islice

import msgspec

from graphkin_kernels import InvalidParameter
from graphkin_kernels.runtime import checkpoint
from graphkin_kernels.search import Filter
from graphkin_service.api.schemas.listing import GraphPage, KeyPage
from graphkin_service.engine import Engine
from graphkin_service.services.cursors import cursor_after, last_before
from graphkin_service.services.selection import select, still_matching
from graphkin_service.storage.base import no_collection
from graphkin_service.storage.records import Version

_LARGEST_PAGE_BYTES = 32 * 2**20
_GRAPHS_PER_READ = 256


def all_graphs(engine: Engine, name: str, cursor: str, limit: int) -> GraphPage:
    """Up to `limit` graphs after `cursor`, by last change: a replaced one may come twice."""
    graphs: list[msgspec.Raw] = []
    size, (position, since) = 0, _read_cursor(cursor)
    while True:
        page = engine.store.changes(
            name, position, limit and min(limit + 1, _GRAPHS_PER_READ), since
        )
        if page is None:
            raise no_collection(name)
        if page.restart and since:
            problem = "the collection was replaced, restored or long written to since it was given"
            raise InvalidParameter("cursor", problem, "list the graphs again from the start")
        count, revision = page.collection.count, page.collection.revision
        answer = GraphPage(graphs=graphs, count=count, revision=revision, next_cursor=None)
        if not page.changes:
            return answer
        since = page.collection.version
        for number, _, graph in page.changes:
            if graph is not None:
                if len(graphs) == limit or size > _LARGEST_PAGE_BYTES:
                    answer["next_cursor"] = f"{position}-{since.writes}-{since.stamp}"
                    return answer
                graphs.append(msgspec.Raw(graph))
                size += len(graph)
            position = number


def _read_cursor(cursor: str) -> tuple[int, Version | None]:
    """A position in the log, and the state of the collection in which it has its meaning."""
    if not cursor:
        return 0, None
    if parts := re.fullmatch("([0-9]{1,15})-([0-9]{1,15})-([0-9a-z]+)", cursor):
        return int(parts[1]), Version(int(parts[2]), parts[3])
    raise InvalidParameter(
        "cursor", "not one of this listing", "send the last `next_cursor` as it is"
    )


def matching_graphs(engine: Engine, name: str, where: Filter, cursor: str, limit: int) -> GraphPage:
    """Up to `limit` of the graphs that match, after `cursor` in the order of their ids."""
    last = last_before(cursor)
    selection = select(engine, name, where)
    wanted = list(islice(selection.keys_after(last), limit + 1)) if limit else []
    read = _read_page(engine, name, wanted[:limit])
    graphs = [graph for graph in read if graph is not None]
    if graphs and engine.store.collection(name) != selection.collection:
        graphs = list(compress(graphs, still_matching(where, graphs)))
    return {
        "graphs": list(map(msgspec.Raw, graphs)),
        "count": selection.count,
        "revision": selection.collection.revision,
        "next_cursor": cursor_after(wanted[len(read) - 1]) if len(read) < len(wanted) else None,
    }


def _read_page(engine: Engine, name: str, keys: Sequence[str]) -> list[bytes | None]:
    """The graphs under the first of `keys`, as many as fit a page.

    Their sizes are unknown beforehand, so the reads start small and grow while there is room.
    """
    graphs: list[bytes | None] = []
    size, largest = 0, 1
    while len(graphs) < len(keys) and size <= _LARGEST_PAGE_BYTES:
        step = 1 + min(3 * len(graphs), (_LARGEST_PAGE_BYTES - size) // largest, _GRAPHS_PER_READ)
        graphs += (read := engine.store.graphs(name, keys[len(graphs) : len(graphs) + step]))
        sizes = [len(graph or b"") for graph in read]
        size, largest = size + sum(sizes), max(largest, *sizes)
    return graphs


def keys(engine: Engine, name: str, where: Filter | None, cursor: str, limit: int) -> KeyPage:
    """Up to `limit` of the keys that the matching graphs have, after `cursor` in their order."""
    last = last_before(cursor)
    selection = select(engine, name, where)
    counts = Counter[str]()
    types = defaultdict[str, Counter[str]](Counter)
    for segment, rows in zip(selection.index.segments, selection.rows, strict=True):
        checkpoint()
        for key, count, by_kind in segment.filters.key_counts(rows, last, limit + 1):
            counts[key] += count
            types[key].update({kind.name.lower(): some for kind, some in by_kind.items()})
    page = heapq.nsmallest(limit + 1, counts)
    return {
        "keys": [
            {"key": key, "count": counts[key], "types": dict(types[key].most_common())}
            for key in page[:limit]
        ],
        "count": selection.count,
        "revision": selection.collection.revision,
        "next_cursor": cursor_after(page[limit - 1]) if len(page) > limit else None,
    }
