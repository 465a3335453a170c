"""Tripos mol2 files."""

import re
from collections.abc import Iterator
from functools import partial

from graphkin.convert.blocks import from_mol2_block
from graphkin.convert.fields import Graph
from graphkin.readers.molecule_columns import Columns
from graphkin.readers.molecule_records import Record, pieces, read_records
from graphkin.readers.source import Numbered, Options, Source

_START = "@<TRIPOS>MOLECULE"
_BEFORE_START = re.compile(f"\n(?={_START})")


def read(source: Source, options: Options) -> Iterator[Graph]:
    options.use("coordinates")
    blocks = (text for text in pieces(source, _BEFORE_START.split) if "@<TRIPOS>" in text)
    records = (_record(position, block) for position, block in enumerate(blocks))
    convert = partial(from_mol2_block, coordinates=options.coordinates)
    return read_records(source, options, records, convert, Columns(None, None, {}), "molecule")


def _record(position: int, block: str) -> Record:
    # Asterisks stand for an empty text.
    name = block.partition("\n")[2].partition("\n")[0].strip().strip("*")
    return Record(position + 1, name or Numbered(position), block + "\n", {})
