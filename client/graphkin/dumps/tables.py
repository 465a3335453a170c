"""Writing graphs as a table, in CSV or Parquet."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any

import msgspec

from graphkin.dumps.cells import GRAPH_COLUMN, OWN_COLUMNS, column_name, csv_text, text_of
from graphkin.errors import GraphkinError

MOST_METADATA_COLUMNS = 256

_ROW_GROUP_BYTES = 2**24
_LONGEST_KEY = 256
_WHOLE_NUMBER = re.compile("0|[1-9][0-9]{0,14}")  # a spreadsheet keeps 15 digits

Cell = Callable[[Any], tuple[Any, bool]]
"""From a value to its cell, and whether the cell gives it exactly."""


class _About(msgspec.Struct):
    id: Any = None
    target: Any = None
    metadata: dict[str, Any] | None = None


_read_about = msgspec.json.Decoder(_About).decode
_read_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_encode = msgspec.json.Encoder().encode


@dataclass
class _Column:
    key: str
    is_metadata: bool
    types: set[type] = field(default_factory=set)
    largest_integer: int = 0

    @property
    def name(self) -> str:
        return column_name(self.key) if self.is_metadata else self.key

    def add(self, value: Any) -> None:
        if value is not None:
            self.types.add(type(value))
        if type(value) is int:
            self.largest_integer = max(self.largest_integer, abs(value))

    @property
    def common_type(self) -> type:
        """The type that can hold all its values, which text always can."""
        if self.types == {int} and self.largest_integer < 2**63:
            return int
        if self.types in ({float}, {int, float}) and self.largest_integer <= 2**53:
            return float
        return bool if self.types == {bool} else str


def write_csv(graphs: Iterable[bytes], file: IO[bytes], spool: IO[bytes]) -> None:
    columns = _spooled(graphs, spool)
    # Excel needs a byte-order mark to read more than ASCII, but some programs stumble over one.
    encoding = "utf-8" if all(map(bytes.isascii, spool)) else "utf-8-sig"
    spool.seek(0)
    text = io.TextIOWrapper(file, encoding, newline="")
    try:
        writer = csv.writer(text)
        writer.writerow([*(column.name for column in columns), GRAPH_COLUMN])
        writer.writerows(_rows(spool, columns, [_csv_id, *[_csv_cell] * (len(columns) - 1)]))
    finally:
        text.detach()


def write_parquet(graphs: Iterable[bytes], file: IO[bytes], spool: IO[bytes]) -> None:
    try:
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter
    except ImportError as error:
        raise GraphkinError("writing Parquet needs pyarrow: pip install pyarrow") from error

    columns = _spooled(graphs, spool)
    types = {int: pa.int64(), float: pa.float64(), bool: pa.bool_(), str: pa.string()}
    named = [(column.name, types[column.common_type]) for column in columns]
    schema = pa.schema([*named, (GRAPH_COLUMN, pa.string())])
    cells = [_typed_cell(column.common_type) for column in columns]
    most_rows = _ROW_GROUP_BYTES // (16 * len(columns))  # empty cells take room too
    with ParquetWriter(file, schema, compression="zstd") as writer:
        while lines := spool.readlines(_ROW_GROUP_BYTES):
            for start in range(0, len(lines), most_rows):
                rows = _rows(lines[start : start + most_rows], columns, cells)
                writer.write_table(pa.table(list(zip(*rows, strict=True)), schema=schema))


def _spooled(graphs: Iterable[bytes], spool: IO[bytes]) -> list[_Column]:
    """The columns, which only the last graph settles. The graphs wait in `spool` until then."""
    ids, targets = (_Column(key, is_metadata=False) for key in OWN_COLUMNS)
    by_key: dict[str, _Column] = {}
    for line in graphs:
        spool.write(line)
        about = _read_about(line)
        ids.add(about.id)
        targets.add(about.target)
        for key, value in (about.metadata or {}).items():
            if key not in by_key:
                if len(by_key) == MOST_METADATA_COLUMNS or not _can_head_a_column(key):
                    continue
                by_key[key] = _Column(key, is_metadata=True)
            by_key[key].add(value)
    spool.seek(0)
    return [ids, targets, *by_key.values()]


def _can_head_a_column(key: str) -> bool:
    is_hidden = key.startswith("__index_level_") or GRAPH_COLUMN in key  # to the reader
    return key.isprintable() and key == key.strip() and len(key) <= _LONGEST_KEY and not is_hidden


def _rows(lines: Iterable[bytes], columns: list[_Column], cells: list[Cell]) -> Iterator[list[Any]]:
    for line in lines:
        graph: dict[str, Any] = _read_members(line)
        about = _read_about(line)
        metadata = about.metadata or {}
        has_metadata = bool(metadata)
        graph |= {key: getattr(about, key) for key in OWN_COLUMNS if key in graph}
        row = []
        for column, cell_of in zip(columns, cells, strict=True):
            held, cell = metadata if column.is_metadata else graph, None
            if (value := held.get(column.key)) is not None:
                cell, is_exact = cell_of(value)
                if is_exact:
                    del held[column.key]
            row.append(cell)
        if metadata:
            graph["metadata"] = metadata
        elif has_metadata:
            del graph["metadata"]
        yield [*row, _encode(graph).decode()]


def _csv_cell(value: Any) -> tuple[str, bool]:
    text = text_of(value)
    return (csv_text(text), text == value != "") if type(value) is str else (text, True)


def _csv_id(value: Any) -> tuple[str, bool]:
    """The id "7" is the id 7, so it needs no apostrophe, which would hinder joins."""
    is_number = type(value) is str and _WHOLE_NUMBER.fullmatch(value)
    return (value, False) if is_number else _csv_cell(value)


def _typed_cell(wanted: type) -> Cell:
    convert = text_of if wanted is str else wanted
    return lambda value: (value, True) if type(value) is wanted else (convert(value), False)
