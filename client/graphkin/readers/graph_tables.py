"""Tables with a whole graph in each row, as `dump` writes them."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any

import msgspec
import numpy as np

from graphkin.convert.fields import Graph
from graphkin.dumps.cells import (
    GRAPH_COLUMN,
    METADATA_PREFIX,
    NUMBER_IN_A_SPREADSHEET,
    OWN_COLUMNS,
    csv_value,
    shows,
)
from graphkin.readers.cells import ColumnType, Unreadable
from graphkin.readers.source import Options, Source
from graphkin.readers.table import first_lines

_HEADER = re.compile(rf'(?:^|([,;\t])) *"?{GRAPH_COLUMN}"? *(?:([,;\t])|$)')
_decode = msgspec.json.Decoder(dict[str, Any]).decode


def find_header(source: Source) -> tuple[int, str] | None:
    """The lines above the header, and the delimiter; None if it is another kind of table."""
    for titles, line in enumerate(first_lines(source)):
        if GRAPH_COLUMN in line and (found := _HEADER.search(line)):
            return titles, found[1] or found[2] or ","
    return None


def read_csv(source: Source, options: Options, titles: int, delimiter: str) -> Iterator[Graph]:
    return read_rows(_csv_rows(source, delimiter, titles), source, options, header_row=titles + 1)


def _csv_rows(source: Source, delimiter: str, titles: int) -> Iterator[list[Any]]:
    """The header, then the values. The csv module would refuse the cell of a large graph."""
    layout: dict[str, Any] = {"delimiter": delimiter, "quotechar": '"', "comments": None}
    header: list[str] = []
    with source.text() as text:
        for line in islice(text, titles, None):
            if line.isspace():
                yield []
                continue
            cells = np.loadtxt(chain([line], text), object, max_rows=1, ndmin=1, **layout).tolist()
            if header:
                yield [
                    cell if name == GRAPH_COLUMN else _value(cell, delimiter)
                    for cell, name in zip(cells, chain(header, repeat("")), strict=False)
                ]
            else:
                yield (header := [name.strip() for name in cells])


def _value(cell: str, delimiter: str) -> Any:
    """A spreadsheet saves numbers as it shows them, with a semicolon between decimal commas."""
    value = csv_value(cell)
    if value is cell and NUMBER_IN_A_SPREADSHEET.fullmatch(cell.removeprefix("-")):
        like = ["0,5"] if delimiter == ";" and "," in cell else []
        return ColumnType([cell, *like]).value(cell)
    return value


def read_rows(
    rows: Iterable[Sequence[Any]], source: Source, options: Options, header_row: int = 1
) -> Iterator[Graph]:
    """The first of the `rows` is the header."""
    options.use("id_column", "target_column")
    options.unused.discard("metadata_columns")
    rows = iter(rows)
    header = [name.strip() for name in next(rows)]
    if repeated := [name for name, times in Counter(header).items() if name and times > 1]:
        raise source.error(f"two columns are named {repeated[0]!r}: rename one")
    size = 0
    for number, row in enumerate(rows, header_row + 1):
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
    if not (text := cells.pop(GRAPH_COLUMN, None)):
        raise ValueError(f"has no graph under {GRAPH_COLUMN}: remove the row")
    try:
        graph = _decode(text)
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
        if isinstance(cell, Unreadable):
            raise ValueError(cell.problem)
        if isinstance(cell, float) and not math.isfinite(cell):
            cell = None
        if key in given and shows(cell, value := given.pop(key)):
            taken[key] = value
        elif cell is not None:
            taken[key] = cell
    if metadata or has_metadata:
        graph["metadata"] = metadata | exact
    return graph
