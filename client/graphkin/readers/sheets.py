"""Excel workbooks and Parquet files. Each is parsed once, into CSV that is read as any table."""

import csv
import json
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime, time
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from graphkin.convert.fields import Graph, warn
from graphkin.dumps.cells import GRAPH_COLUMN
from graphkin.errors import GraphkinError, ReadError
from graphkin.readers import graph_tables
from graphkin.readers.limits import ReadStopped
from graphkin.readers.molecule_columns import Typed
from graphkin.readers.source import Numbered, Options, Source
from graphkin.readers.table import TypedSource
from graphkin.readers.tables import read_table

_BATCH_ROWS = 1024
_BATCH_BYTES = 1 << 27


def read_xlsx(source: Source, options: Options) -> Iterator[Graph]:
    """Every visible sheet that holds molecules or edges."""
    openpyxl = _library("openpyxl", "xlsx")
    # It warns of the styles and extensions that it would not write back, which hold no data.
    warnings.filterwarnings("ignore", ".*(will be removed|no default style)", module="openpyxl")
    with source.binary() as file:
        with _parsing(source, "an xlsx workbook"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            problems: dict[str, ReadError] = {}
            tables_read = 0
            for sheet in sheets:
                sheet.reset_dimensions()  # programs often declare a wrong size
                name = f"{source.name}[{sheet.title}]" if len(sheets) > 1 else source.name
                with _as_csv(source, name, _sheet_rows(sheet), "an xlsx workbook", {}) as table:
                    try:
                        graphs = read_table(table, options)
                        head = list(islice(graphs, 1))
                    except ReadError as error:
                        if error.place:
                            raise
                        problems[sheet.title] = error
                        continue
                    for graph in chain(head, graphs):
                        if tables_read and isinstance(graph.get("id"), Numbered):
                            graph["id"] = Numbered(f"{sheet.title}/{graph['id']}")
                        yield graph
                    tables_read += 1
    unread = [error for error in problems.values() if error.problem != "is empty"]
    if unread and not tables_read:
        raise unread[0]
    for problem in unread:
        warn(f"a sheet was not read: {problem}")


def _sheet_rows(sheet: Any) -> Iterator[Sequence[Any]]:
    """A row ends at its last cell, but a table's rows line up."""
    width = 0
    for row in sheet.iter_rows(values_only=True):
        width = max(width, len(row))
        yield [*map(_plain, row), *[None] * (width - len(row))] if row else ()


def read_parquet(source: Source, options: Options) -> Iterator[Graph]:
    parquet = _library("pyarrow.parquet", "Parquet")
    with source.binary() as file:
        with _parsing(source, "a Parquet file"):
            data = parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16)
            groups = list(map(data.metadata.row_group, range(data.num_row_groups)))
            chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
            # pandas saves an index that has no name under one of its own making.
            columns = [c for c in data.schema_arrow if not c.name.startswith("__index_level_")]
        source.reserve(
            sum(chunk.total_uncompressed_size + 8 * chunk.num_values for chunk in chunks)
        )
        # One value of a dictionary may stand in every row, so a row may be as large as its group.
        largest = max((group.total_byte_size for group in groups), default=0)
        fitting = _BATCH_BYTES // max(largest, 1) if source.limits else _BATCH_ROWS
        rows = _parquet_rows(data, columns, max(1, min(fitting, _BATCH_ROWS)))
        if GRAPH_COLUMN in data.schema_arrow.names:
            with _parsing(source, "a Parquet file"):
                yield from graph_tables.read_rows(rows, source, options)
            return
        declared = {c.name.strip(): typed for c in columns if (typed := _declared(c.type))}
        with _as_csv(source, source.name, rows, "a Parquet file", declared) as table:
            yield from read_table(table, options)


def _parquet_rows(data: Any, columns: list[Any], batch_rows: int) -> Iterator[Sequence[Any]]:
    names = [column.name for column in columns]
    yield names
    for batch in data.iter_batches(batch_rows, columns=names, use_threads=False):
        yield from zip(*(map(_plain, column.to_pylist()) for column in batch.columns), strict=True)


def _declared(kind: Any) -> Typed | None:
    """How to read the cells of a column whose text could pass for something else."""
    from pyarrow import types

    if types.is_nested(kind):
        return json.loads
    kind = kind.value_type if types.is_dictionary(kind) else kind
    return str if "string" in str(kind) or "binary" in str(kind) else None


def _plain(value: Any) -> Any:
    """A value whose text in a CSV file says all."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list | dict):
        return msgspec.json.encode(value, enc_hook=str).decode()
    if isinstance(value, datetime):
        return value.date() if value.timetz() == time() else value.isoformat()
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


@contextmanager
def _as_csv(
    source: Source,
    name: str,
    rows: Iterable[Sequence[Any]],
    what: str,
    declared: Mapping[str, Typed],
) -> Iterator[Source]:
    with TemporaryDirectory(prefix="graphkin-") as folder:
        path = Path(folder, "table.csv")
        with path.open("w", encoding="utf-8", newline="") as file, _parsing(source, what):
            writer, size = csv.writer(file), 0
            for row in rows:
                size += writer.writerow(row)
                source.reserve(size)
        as_csv = source.unzipped_path.with_suffix(".csv")
        yield TypedSource(name, as_csv, lambda: path.open("rb"), "utf-8", source.limits, declared)


@contextmanager
def _parsing(source: Source, what: str) -> Iterator[None]:
    """On a damaged file these parsers raise errors of any type."""
    try:
        yield
    except (GraphkinError, ReadStopped):
        raise
    except Exception as error:
        raise source.error(f"cannot be read as {what}: {str(error)[:200]}") from error


def _library(module: str, format: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise GraphkinError(f"reading {format} needs {package}: pip install {package}") from error
