"""Files of new targets and metadata for stored graphs: JSON, NDJSON, or a table with their ids."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from graphkin.errors import ReadError, UnusedOption
from graphkin.readers import graph_tables, read_graphs
from graphkin.readers.cells import ColumnType, Unreadable
from graphkin.readers.discovery import on_disk
from graphkin.readers.molecule_columns import distinct_names
from graphkin.readers.source import Source
from graphkin.readers.table import Table, plain_name

Patch = dict[str, Any]


def read_patches(
    path: str | PathLike[str], id_column: str | None, target_column: str | None
) -> Iterator[Patch]:
    file = Path(path).expanduser()
    if not file.is_file():
        raise ReadError(str(path), "there is no such file")
    source = on_disk(file, file.parent, "utf-8-sig")
    suffix = source.unzipped_path.suffix.lower()
    if suffix in (".csv", ".tsv", ".tab", ".txt"):
        if graph_tables.find_header(source):  # a dump, whose cells have their own spelling
            graphs = read_graphs(file, id_column=id_column, target_column=target_column)
            return map(_from_graph, graphs)
        return _from_table(source, id_column or "id", target_column)
    if suffix not in (".json", ".ndjson", ".jsonl"):
        raise source.error("patches are read from CSV, TSV, JSON and NDJSON: save it as one")
    if id_column is not None or target_column is not None:
        raise UnusedOption(source.name, "id_column" if id_column else "target_column")
    return _from_json(source, is_by_line=suffix != ".json")


def _from_graph(graph: Patch) -> Patch:
    metadata = {key: it for key, it in graph.get("metadata", {}).items() if it is not None}
    return {key: graph[key] for key in ("id", "target") if key in graph} | {"metadata": metadata}


def _from_json(source: Source, *, is_by_line: bool) -> Iterator[Patch]:
    with source.text() as file:
        for number, text in enumerate(file if is_by_line else [file.read()], 1):
            try:
                value = msgspec.json.decode(text) if text.strip() else []
            except (msgspec.DecodeError, RecursionError) as error:
                raise source.error(error, f"line {number}" if is_by_line else None) from None
            if isinstance(value, dict):
                value = value["graphs"] if value.keys() == {"graphs"} else value
            yield from value if isinstance(value, list) else [value]


def _from_table(source: Source, id_column: str, target_column: str | None) -> Iterator[Patch]:
    """An empty cell changes nothing."""
    table = Table.find(source, lambda row: plain_name(id_column) in map(plain_name, row))
    if table is None:
        raise source.error(f"has no column named {id_column!r}: name the graphs' with id_column")
    id_at = table.column("id_column", id_column)
    target_at = table.column("target_column", target_column, ("target",))
    assert id_at is not None

    def refuse(error: ReadError) -> None:
        raise error

    types = [ColumnType() for _ in table.header]
    for _, rows in table.chunks(refuse):
        for column, cells in zip(types, zip(*rows, strict=True), strict=False):
            column.add(cells)
    names = enumerate(distinct_names(table.header))
    keys = {at: key for at, key in names if at not in (id_at, target_at)}
    for numbers, rows in table.chunks():
        for number, row in zip(numbers, rows, strict=True):
            if not (name := row[id_at].strip()):
                raise source.error(f"has nothing under {id_column!r}", f"row {number}")
            values = ((key, types[at].metadata(row[at])) for at, key in keys.items())
            patch: Patch = {"id": name, "metadata": {k: v for k, v in values if v is not None}}
            target = None if target_at is None else types[target_at].value(row[target_at])
            if isinstance(target, Unreadable):
                raise source.error(f"as a target, {target.problem}", f"row {number}")
            yield patch if target is None else patch | {"target": target}
