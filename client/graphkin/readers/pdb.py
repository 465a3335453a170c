"""PDB files. Each model is a graph."""

import re
from collections.abc import Iterator
from functools import partial

from graphkin.convert.blocks import from_pdb_block
from graphkin.convert.fields import Graph
from graphkin.readers.molecule_columns import Columns
from graphkin.readers.molecule_records import Record, pieces, read_records
from graphkin.readers.source import Options, Source

_ENTRY_END = re.compile(r"\nEND *\n")
_MODEL_END = re.compile(r"\nENDMDL.*")
_ATOM = re.compile(r"^(ATOM  |HETATM)", re.MULTILINE)
_BONDS = re.compile(r"\nCONECT.*")
_CODE = re.compile(r"^HEADER.{56}(\w{4})", re.MULTILINE)
# The archive's own entries have a list of "KEY: value;" there, which names nothing.
_NAME = re.compile(r"^COMPND +(?!UNNAMED)([^:\s][^:\n]*)$", re.MULTILINE)


def read(source: Source, options: Options) -> Iterator[Graph]:
    options.use("coordinates")
    records = (
        Record(number, name, block, {}) for number, (name, block) in enumerate(_models(source), 1)
    )
    convert = partial(from_pdb_block, coordinates=options.coordinates)
    return read_records(source, options, records, convert, Columns(None, None, {}), "model")


def _models(source: Source) -> Iterator[tuple[str | None, str]]:
    for entry in pieces(source, _ENTRY_END.split):
        parts = _MODEL_END.split(entry)
        models = list(filter(_ATOM.search, parts))
        # Bonds listed after the last model hold for all of them.
        shared = "" if _ATOM.search(parts[-1]) else "".join(_BONDS.findall(parts[-1]))
        code = _CODE.search(entry)
        for number, model in enumerate(models, 1):
            if code:
                name = f"{code[1]}/{number}" if len(models) > 1 else code[1]
            else:
                name = found[1].strip() if (found := _NAME.search(model)) else None
            yield name, f"{model}{shared}\n"
