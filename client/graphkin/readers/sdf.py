"""SDF and MOL files. RDKit reads the structures; records and fields are cut here."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice, pairwise

from graphkin.convert.blocks import from_mol_block
from graphkin.convert.fields import Graph, listed
from graphkin.readers.cells import ColumnType
from graphkin.readers.molecule_columns import (
    ID_NAMES,
    SAMPLE_ROWS,
    SMILES_NAMES,
    Columns,
    distinct_names,
    id_column,
)
from graphkin.readers.molecule_records import Record, pieces, read_records
from graphkin.readers.source import Numbered, Options, Source
from graphkin.readers.table import plain_name

_RECORD_END = re.compile(r"\n\$\$\$\$.*\n")
_BLOCK_END = "\nM  END"
_COUNTS = re.compile(r"^[ \d]{2}\d[ \d]{2}\d.{0,40}V[23]000", re.MULTILINE)
_FIELD = re.compile(r"\n>(?:[^<\n]*<(.*)>| +(DT\d+)).*")
_NO_ATOMS = re.compile(r"(.*\n){3}  0  0(?!.*V3000)|(.*\n){5}M  V30 COUNTS 0 ")
_HEADER_LINES = 3


def read(source: Source, options: Options) -> Iterator[Graph]:
    options.use("id_column", "target_column", "metadata_columns", "coordinates")
    columns = _columns(source, options)

    def records() -> Iterator[Record]:
        for position, text in enumerate(pieces(source, _split)):
            block, cells = _aligned(text), _fields(text)
            title = block.partition("\n")[0].strip() if options.id_column is None else ""
            name = title or cells.get(columns.id or "") or Numbered(position)
            yield Record(position + 1, name, "" if _NO_ATOMS.match(block) else block, cells)

    convert = partial(from_mol_block, coordinates=options.coordinates)
    return read_records(source, options, records(), convert, columns, "record")


def _columns(source: Source, options: Options) -> Columns:
    """A first pass types each field over all the records."""
    types = defaultdict[str, ColumnType](ColumnType)
    sample: list[dict[str, str]] = []
    records = map(_fields, pieces(source, _split))
    while batch := list(islice(records, SAMPLE_ROWS)):
        sample = sample or batch
        cells = defaultdict[str, list[str]](list)
        for record in batch:
            for name, cell in record.items():
                cells[name].append(cell)
        for name, column in cells.items():
            types[name].add(column)

    def field(wanted: Iterable[object]) -> str | None:
        for name in map(str, wanted):
            similar = (other for other in types if plain_name(other) == plain_name(name))
            if found := name if name in types else next(similar, None):
                return found
        return None

    smiles = field(SMILES_NAMES)
    wanted = [key for key in options.metadata_columns if key != "smiles"]
    named = (options.id_column, options.target_column, *wanted)
    if unseen := {key for key in named if key is not None and not field([key])}:
        raise source.error(
            f"no record has the field {listed(unseen)}; the fields are {listed(types) or 'none'}"
        )
    others = [name for name in types if name != smiles]
    kept = dict(zip(distinct_names(others, taken=["smiles"]), others, strict=True))
    if options.metadata_columns:
        kept = {key: str(field([key])) for key in wanted}
    keeps_smiles = "smiles" in options.metadata_columns or not options.metadata_columns
    kept |= {"smiles": smiles} if smiles and keeps_smiles else {}
    target = field(["target" if options.target_column is None else options.target_column])
    chosen_id = field([options.id_column]) if options.id_column is not None else None
    return Columns(
        chosen_id or id_column(types, field(ID_NAMES), sample),
        (target, types[target].value) if target else None,
        {key: (name, types[name].metadata) for key, name in kept.items()},
        keeps_smiles,
    )


def _split(text: str) -> list[str]:
    """Splitting here keeps a damaged record from taking its neighbours with it."""
    return [part for record in _RECORD_END.split(text) for part in _unjoined(record)]


def _unjoined(record: str) -> list[str]:
    """MOL blocks that follow one another without $$$$, each with its fields."""
    if record.count(_BLOCK_END) < 2:
        return [record]
    starts = [0]
    ends = [end.end() for end in re.finditer(_BLOCK_END + ".*\n?", record)]
    for previous, end in pairwise(ends):
        between = record[previous:end]
        counts = _COUNTS.search(between)
        before = between[: counts.start() if counts else 0].splitlines(keepends=True)
        before = before[:-_HEADER_LINES]
        # A block directly under a field's name is that field's value.
        if not (before and _FIELD.match("\n" + before[-1])):
            starts.append(previous + sum(map(len, before)))
    return [record[start:stop] for start, stop in pairwise([*starts, len(record)])]


def _aligned(record: str) -> str:
    """The MOL block, with three lines above its counts though blank ones were added or trimmed."""
    block = record.partition(_BLOCK_END)[0] + _BLOCK_END + "\n"
    if not (counts := _COUNTS.search(block)):
        return block
    lines = block[: counts.start()].split("\n")[:-1]
    extra = len(lines) - _HEADER_LINES
    if extra > 0 and not "".join(lines[:extra]).strip():
        return block.split("\n", extra)[-1]
    return "\n" * -extra + block


def _fields(record: str) -> dict[str, str]:
    """A value runs to the next field, whatever blank lines follow or interrupt it."""
    parts = _FIELD.split(record.partition(_BLOCK_END)[2])
    fields: dict[str, str] = {}
    for name, number, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        key, value = (name or number or "").strip(), text.strip()
        fields[key] = value if fields.get(key, value) == value else f"{fields[key]}\n{value}"
    return fields
