"""Tables and lists of SMILES."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, zip_longest

from graphkin.convert.fields import Graph, listed
from graphkin.errors import GraphkinError
from graphkin.readers.cells import MISSING, ColumnType, scalar
from graphkin.readers.molecule_columns import (
    ID_NAMES,
    SAMPLE_ROWS,
    SMILES_NAMES,
    Columns,
    Typed,
    distinct_names,
    id_column,
)
from graphkin.readers.molecule_records import Record, read_records
from graphkin.readers.source import Numbered, Options, Source, is_comment
from graphkin.readers.table import Row, Table, TypedSource, plain_name

_TARGET_NAMES = ("target", "class", "label", "y")
_WORD_SMILES = re.compile(r"(?i:(^|[\W_])smiles($|[\W_]))|[a-z](SMILES|Smiles)$")
# An extended SMILES goes on after a space, between bars.
_SMILES_AND_REST = re.compile(r"\s*([^\s,;]*(?:\s\|[^|]*\|(?![^\s,;]))?)(.*)")
_CACHED_CELLS = 256


def find_table(source: Source, options: Options) -> Table | None:
    wanted = SMILES_NAMES if options.smiles_column is None else [plain_name(options.smiles_column)]
    table = Table.find(source, lambda row: any(plain_name(name) in wanted for name in row))
    if table is None and options.smiles_column is None:
        table = Table.find(source, lambda row: len(_unusual_columns(row)) == 1)
        # Such a column may be any text, or belong to a list of edges.
        rows = next(table.chunks(), ((), []))[1] if table else []
        if not (table and _are_smiles([row[_unusual_columns(table.header)[0]] for row in rows])):
            return None
    return table


def _unusual_columns(header: Row) -> list[int]:
    """Those with names such as "Drug SMILES"."""
    return [index for index, name in enumerate(header) if _WORD_SMILES.search(name)]


def _are_smiles(cells: Sequence[str]) -> bool:
    """Whether most of the first cells are."""
    cells = [cell for cell in cells if cell.strip().casefold() not in MISSING][:20]
    valid = 0
    for cell in cells:
        try:
            from graphkin.convert.molecules import from_smiles

            valid += bool(from_smiles(cell))
        except GraphkinError:
            continue
    return 2 * valid > len(cells)


def read(table: Table, options: Options) -> Iterator[Graph]:
    from graphkin.convert.molecules import from_smiles

    options.use("smiles_column", "id_column", "target_column", "metadata_columns")
    smiles = table.column("smiles_column", options.smiles_column, SMILES_NAMES)
    if smiles is None:
        smiles = _unusual_columns(table.header)[0]
    usual_id = table.column("id_column", options.id_column, ID_NAMES)
    target = table.column("target_column", options.target_column, _TARGET_NAMES)
    named = {key: table.column("metadata_columns", key) for key in options.metadata_columns}
    keys = distinct_names(table.header[:smiles] + table.header[smiles + 1 :], taken=["smiles"])
    keys.insert(smiles, "smiles")

    # A first pass, which is brief beside RDKit's work, types each column.
    types = {key: ColumnType() for key in keys}
    sample: list[dict[str, str]] = []
    for _, rows in table.chunks():
        for key, cells in zip(keys, zip(*rows, strict=True), strict=False):
            types[key].add(cells if key != "smiles" else ())
        sample += [_cells(keys, row) for row in rows[: SAMPLE_ROWS - len(sample)] if any(row)]
    typed = {key: _cached(column.metadata) for key, column in types.items() if key != "smiles"}
    if isinstance(table.source, TypedSource):
        declared = table.source.declared
        typed |= {k: declared[n] for k, n in zip(keys, table.header, strict=True) if n in declared}
    kept = {key: keys[at] for key, at in named.items() if at is not None} or {k: k for k in typed}
    name = None if usual_id is None else keys[usual_id]
    columns = Columns(
        name if options.id_column is not None else id_column(keys, name, sample),
        None if target is None else (keys[target], _cached(types[keys[target]].value)),
        {key: (column, typed.get(column, str.strip)) for key, column in kept.items()},
        keeps_smiles=not named,
    )

    def records() -> Iterator[Record]:
        chunks = table.chunks(options.reject)
        numbered = (pair for chunk in chunks for pair in zip(*chunk, strict=True))
        for position, (number, row) in enumerate(numbered):
            # An empty row is one already rejected; it keeps its place in the numbering.
            if any(row):
                yield _record(number, position, _cells(keys, row), columns.id)

    return read_records(table.source, options, records(), from_smiles, columns, "row")


def _cells(keys: Sequence[str], row: Row) -> dict[str, str]:
    return dict(zip(keys, row, strict=False))


def _cached(typed: Typed) -> Typed:
    return lru_cache(_CACHED_CELLS)(typed)


def _record(number: int, position: int, cells: dict[str, str], id_key: str | None) -> Record:
    name = cells.get(id_key, "").strip() if id_key else ""
    smiles = cells["smiles"].strip()
    structure = "" if smiles.casefold() in MISSING else smiles
    return Record(number, name or Numbered(position), structure, cells)


def is_bare_list(source: Source) -> bool:
    """Whether lines start with SMILES, and do not go on with more, as edges between atoms would."""
    split = _splitter(source)
    rows = [split(line) for _, line in islice(_lines(source), 20)]
    seconds = [row[1] for row in rows if len(row) > 1]
    return _are_smiles([row[0] for row in rows]) and not _are_smiles(seconds)


def read_lines(source: Source, options: Options) -> Iterator[Graph]:
    """A SMILES on each line, then perhaps a name and further columns."""
    from graphkin.convert.molecules import from_smiles

    named = (options.smiles_column, options.id_column, options.target_column)
    if wanted := {*named, *options.metadata_columns} - {None}:
        raise source.error(f"has no header with smiles and {listed(wanted)}")
    split = _splitter(source)
    types: list[ColumnType] = []
    lines = _lines(source)
    while extras := [split(line)[2:] for _, line in islice(lines, SAMPLE_ROWS)]:
        types += [ColumnType() for _ in range(max(map(len, extras)) - len(types))]
        for column, cells in zip(types, zip_longest(*extras, fillvalue=""), strict=False):
            column.add(cells)
    keys = distinct_names(["smiles", "name"] + [""] * len(types))
    metadata = {k: (k, _cached(column.metadata)) for k, column in zip(keys[2:], types, strict=True)}
    records = (
        _record(number, position, _cells(keys, split(line)), "name")
        for position, (number, line) in enumerate(_lines(source))
    )
    columns = Columns("name", None, metadata)
    return read_records(source, options, records, from_smiles, columns, "line")


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    with source.text() as text:
        for number, line in enumerate(text, 1):
            if line.strip(" \t\n,;") and not (is_comment(line) or line.startswith("//")):
                yield number, line


def _splitter(source: Source) -> Callable[[str], Row]:
    """A line's cells. Spaces are part of a name unless all the first lines show columns."""
    sample = [_split_line(line) for _, line in islice(_lines(source), SAMPLE_ROWS)]
    words = [row[1].split() if len(row) == 2 else [] for row in sample]
    if len(set(map(len, words))) != 1 or len(words[0]) < 2:
        return _split_line
    names, *others = zip(*words, strict=True)
    has_numbers = any(str not in {type(scalar(cell)) for cell in column} for column in others)
    has_codes = all(re.fullmatch(r"[^\W\d]*[-_]?\d+", name) for name in names)
    # "compound 1" and "compound 2" are names, and one line shows little.
    is_telling = (has_numbers or has_codes) if len(names) > 1 else (has_numbers and has_codes)
    if is_telling and ((has_codes and has_numbers) or len(set(names)) == len(names)):
        return lambda line: _split_line(line, " ")
    return _split_line


def _split_line(line: str, delimiter: str = "\t") -> Row:
    line = line.strip()
    if line.startswith('"'):
        after = line.partition('"')[2].partition('"')[2][:1]
        return _split_quoted(line, after or ",")
    match = _SMILES_AND_REST.match(line)
    assert match
    smiles, rest = match.groups()
    if (mark := rest.lstrip(" ")[:1]) in (",", ";"):
        return [smiles, *_split_quoted(rest.lstrip(" ")[1:], mark)]
    if delimiter == " ":
        return [smiles, *rest.split()]
    return [smiles, *rest.lstrip(" ").removeprefix("\t").split("\t")] if rest else [smiles]


def _split_quoted(line: str, delimiter: str) -> Row:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except (csv.Error, ValueError):  # a huge cell, or a stray quotation mark
        return line.split(delimiter)
