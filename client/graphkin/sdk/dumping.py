"""Writing a collection to a file."""

from array import array
from collections.abc import Iterator
from typing import Any

import msgspec

from graphkin.convert.records import identity
from graphkin.dumps.files import Destination, Format, write_graphs
from graphkin.sdk.filters import Filter, filter_query
from graphkin.sdk.paths import graphs_path
from graphkin.sdk.session import Session, exchange, pass_on_warnings


class _Page(msgspec.Struct):
    graphs: list[msgspec.Raw]
    count: int
    revision: int
    next_cursor: str | None


class _Named(msgspec.Struct):
    id: Any


_read_page = msgspec.json.Decoder(_Page).decode
_read_named = msgspec.json.Decoder(_Named).decode


def dump(
    session: Session,
    collection: str,
    path: Destination,
    *,
    filter: Filter = None,
    format: Format | None = None,
) -> int:
    """Write a collection's graphs to a file that `upsert` can load, and return their number.

    Args:
        path: A file to write or replace, or an open binary file. A name may end in `.gz`.
        filter: Write only the graphs that match.
        format: "ndjson", "csv" or "parquet"; by default as the name says, or else NDJSON.
    """
    written = 0

    def lines() -> Iterator[bytes]:
        nonlocal written
        for page in _without_repeats(_pages(session, collection, filter)):
            bar.total = page.count
            bar.update(len(page.graphs))
            written += len(page.graphs)
            for graph in page.graphs:
                yield bytes(graph).translate(None, b"\r\n") + b"\n"

    with session.progress_bar(unit=" graphs", delay=1) as bar:
        write_graphs(lines(), path, format)
    return written


def _pages(session: Session, collection: str, filter: Filter) -> Iterator[_Page]:
    query: dict[str, Any] = {"cursor": "", "limit": 1000, **filter_query(filter)}
    while query["cursor"] is not None:
        page = _read_page(exchange(session, "GET", graphs_path(collection), query=query))
        query["cursor"] = page.next_cursor
        yield page


def _without_repeats(pages: Iterator[_Page]) -> Iterator[_Page]:
    """A graph that is replaced meanwhile is listed again, and would load as two graphs."""
    first_revision = None
    hashes = array("q")  # an eighth of the size of a set, which is needed only after a write
    seen: set[int] | None = None
    for page in pages:
        first_revision = page.revision if first_revision is None else first_revision
        its = [hash(str(identity(_read_named(graph).id))) for graph in page.graphs]
        if seen is None and page.revision != first_revision:
            seen = set(hashes)
        if seen is None:
            hashes.extend(its)
        else:
            by_hash = dict(zip(its, page.graphs, strict=True))
            page.graphs = [graph for key, graph in by_hash.items() if key not in seen]
            seen.update(its)
        yield page
    if seen is not None:
        advice = "each graph is as it was at some time during it; a backup shows one moment"
        pass_on_warnings([f"the collection was written to during the dump, so {advice}"])
