"""Tables and lists of SMILES."""

import re
from collections.abc import Iterator
from typing import Any

from graphkin.convert.fields import Graph, listed
from graphkin.errors import ConversionError
from graphkin.readers.cells import Unreadable, column_values
from graphkin.readers.source import Numbered, Options, Source
from graphkin.readers.table import Row, Table, plain_name

_SMILES_NAMES = ("smiles", "canonicalsmiles", "isomericsmiles", "smile", "smi")
_ID_NAMES = ("id", "name", "compoundid", "moleculeid", "molid")
_TARGET_NAMES = ("target", "class", "label", "y")
# An extended SMILES goes on after a space, between bars.
_SMILES_AND_NAME = re.compile(r"\s*([^#\s]\S*(?:\s\|[^|]*\|(?!\S))?)(.*)")


def find_table(source: Source, options: Options) -> Table | None:
    wanted = _SMILES_NAMES if options.smiles_column is None else [plain_name(options.smiles_column)]
    return Table.find(source, lambda row: any(plain_name(name) in wanted for name in row))


def read(table: Table, options: Options) -> Iterator[Graph]:
    from graphkin.convert.molecules import from_smiles

    options.use("smiles_column", "id_column", "target_column", "metadata_columns")
    smiles = table.column("smiles_column", options.smiles_column, _SMILES_NAMES)
    assert smiles is not None
    name = table.column("id_column", options.id_column, _ID_NAMES)
    target = table.column("target_column", options.target_column, _TARGET_NAMES)
    metadata = {key: table.column("metadata_columns", key) for key in options.metadata_columns}
    values = _values(table, {target, *metadata.values()})

    def graph_of(row: Row, position: int) -> Graph:
        if not (text := row[smiles].strip()):
            raise ConversionError("has no SMILES")
        given_name = row[name].strip() if name is not None else ""
        graph = {"id": given_name or Numbered(position), **from_smiles(text)}
        if target is not None and (value := values[target][row[target]]) is not None:
            if isinstance(value, Unreadable):
                raise ConversionError(f"under {table.header[target]!r}, {value.problem}")
            graph["target"] = value
        for key, column in metadata.items():
            if column is not None and (value := values[column][row[column]]) is not None:
                is_text = isinstance(value, Unreadable)
                graph.setdefault("metadata", {})[key] = row[column].strip() if is_text else value
        return graph

    position = 0
    for numbers, rows in table.chunks(options.reject):
        for number, row in zip(numbers, rows, strict=True):
            try:
                # An empty row is one already rejected; it keeps its place in the numbering.
                if any(row):
                    yield graph_of(row, position)
            except ConversionError as error:
                options.reject(table.source.error(error, f"row {number}"))
            position += 1


def _values(table: Table, columns: set[int | None]) -> dict[int, dict[str, Any]]:
    """The value of each cell of `columns`, from a first pass that is brief beside RDKit's work."""
    cells: dict[int, set[str]] = {column: set() for column in columns if column is not None}
    for _, rows in table.chunks() if cells else ():
        for column, seen in cells.items():
            seen.update([row[column] for row in rows])
    return {
        column: dict(zip(seen, column_values(list(seen)), strict=True))
        for column, seen in cells.items()
    }


def read_lines(source: Source, options: Options) -> Iterator[Graph]:
    from graphkin.convert.molecules import from_smiles

    named = (options.smiles_column, options.id_column, options.target_column)
    if wanted := {*named, *options.metadata_columns} - {None}:
        raise source.error(f"has no header with smiles and {listed(wanted)}")
    with source.text() as text:
        lines = enumerate(map(_SMILES_AND_NAME.match, text), 1)
        molecules = ((number, match[1], match[2]) for number, match in lines if match)
        for position, (number, smiles, name) in enumerate(molecules):
            try:
                yield {"id": name.strip() or Numbered(position), **from_smiles(smiles)}
            except ConversionError as error:
                options.reject(source.error(error, f"line {number}"))
