"""Tables with a whole graph in each row, as `dump` writes them."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from graphkin.convert.fields import Graph
from graphkin.dumps.cells import GRAPH_COLUMN, METADATA_PREFIX, OWN_COLUMNS, csv_value, shows
from graphkin.readers.source import Options, Source

_HEADER = re.compile(rf'(?:^|([,;\t]))"?{GRAPH_COLUMN}"?(?:([,;\t])|$)')
_DECIMAL_COMMA = re.compile(r"-?[0-9]+,[0-9]+([eE][+-]?[0-9]+)?")
_LONGEST_HEADER = 2**18
_decode = msgspec.json.Decoder(dict[str, Any]).decode


def read_csv(source: Source, options: Options) -> Iterator[Graph] | None:
    """None if it is another kind of table."""
    with source.text() as text:
        found = _HEADER.search(text.readline(_LONGEST_HEADER))
    return found and read_rows(_csv_rows(source, found[1] or found[2] or ","), source, options)


def _csv_rows(source: Source, delimiter: str) -> Iterator[list[Any]]:
    """The header, then the values. The csv module would refuse the cell of a large graph."""
    with source.text() as text:
        layout: dict[str, Any] = {"delimiter": delimiter, "quotechar": '"', "comments": None}
        for number, line in enumerate(text):
            if line.isspace():
                yield []
                continue
            cells = np.loadtxt(chain([line], text), object, max_rows=1, ndmin=1, **layout).tolist()
            if delimiter == ";":  # as spreadsheets save it where a comma marks decimals
                cells = [c.replace(",", ".") if _DECIMAL_COMMA.fullmatch(c) else c for c in cells]
            if number == 0:
                yield cells
                graph_at = cells.index(GRAPH_COLUMN) if GRAPH_COLUMN in cells else None
            else:
                yield [c if at == graph_at else csv_value(c) for at, c in enumerate(cells)]


def read_rows(rows: Iterable[Sequence[Any]], source: Source, options: Options) -> Iterator[Graph]:
    """The first of the `rows` is the header."""
    options.use("id_column", "target_column")
    options.unused.discard("metadata_columns")
    rows = iter(rows)
    header = [name.strip() for name in next(rows)]
    if repeated := [name for at, name in enumerate(header) if name and name in header[:at]]:
        raise source.error(f"two columns are named {repeated[0]!r}: rename one")
    size = 0
    for number, row in enumerate(rows, 2):
        if all(cell in (None, "") for cell in row):
            continue
        if source.limits:  # one stored value may stand in every row
            size += sum(len(cell) if isinstance(cell, str) else 8 for cell in (*header, *row))
            source.reserve(size)
        try:
            graph = _graph(header, row)
        except (ValueError, RecursionError) as error:
            options.reject(source.error(error, f"row {number}"))
            continue
        if not options.leaves_compact_graphs:
            own = {key: graph[key] for key in OWN_COLUMNS if key in graph}
            named = dict.fromkeys(name.removeprefix(METADATA_PREFIX) for name in header)
            options.describe(graph, named | graph.pop("metadata", {}) | own, source)
        yield graph


def _graph(header: Sequence[str], row: Sequence[Any]) -> Graph:
    if len(row) != len(header):
        raise ValueError(f"has {len(row)} cells under {len(header)} columns: check its quotes")
    cells = dict(zip(header, row, strict=True))
    cells.pop("", None)  # the row numbers that pandas writes
    try:
        graph = _decode(cells.pop(GRAPH_COLUMN, None) or "")
    except (msgspec.DecodeError, TypeError) as error:
        raise ValueError(
            f"{GRAPH_COLUMN} is not a graph in JSON ({error}); a spreadsheet may have cut it short"
        ) from None
    exact = graph.get("metadata") or {}
    if not isinstance(exact, dict):
        raise ValueError(f"the metadata in {GRAPH_COLUMN} is not an object")
    has_metadata, metadata = bool(exact), dict[str, Any]()
    for name, cell in cells.items():
        given, taken = (graph, graph) if name in OWN_COLUMNS else (exact, metadata)
        key = name.removeprefix(METADATA_PREFIX)
        if isinstance(cell, float) and not math.isfinite(cell):
            cell = None
        if key in given and shows(cell, value := given.pop(key)):
            taken[key] = value
        elif cell is not None:
            taken[key] = cell
    if metadata or has_metadata:
        graph["metadata"] = metadata | exact
    return graph
