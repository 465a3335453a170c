"""A molecule's id, target and metadata, from a table's columns or an SDF's fields."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphkin.convert.fields import Graph
from graphkin.errors import ConversionError
from graphkin.readers.cells import Unreadable
from graphkin.readers.table import plain_name

Cells = Mapping[str, str]
Typed = Callable[[str], Any]

SMILES_NAMES = (
    *("smiles", "canonicalsmiles", "isomericsmiles", "smile", "smi", "isosmiles", "cxsmiles"),
    *("ligandsmiles", "pubchemsmiles", "pubchemextdatasourcesmiles", "connectivitysmiles"),
)
ID_NAMES = ("id", "name", "compoundid", "moleculeid", "molid")
_REGISTRY_NAMES = (
    *("moleculechemblid", "chemblid", "compoundchemblid", "zincid", "cid", "pubchemcid"),
    *(
        "pubchemcompoundcid",
        "compoundcid",
        "bindingdbreactantsetid",
        "drugbankid",
        "chebiid",
        "molchemblid",
    ),
)
_ENDS_AS_ID = re.compile(r"(?i:(^|[\W_])(id|identifier|idnumber)$)|[a-z]I[Dd]$")
_ENDS_AS_NAME = re.compile(r"(?i)(^|[\W_]|mol|molecule|cmpd|compound|drug)(name|title)$")
_OF_SOMETHING_ELSE = re.compile(r"(?i)target|assay|protein|document|plate|batch")
SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Columns:
    """The columns that have a role, and how to type their cells."""

    id: str | None
    target: tuple[str, Typed] | None
    metadata: Mapping[str, tuple[str, Typed]]
    """By the key under which each is kept."""
    keeps_smiles: bool = True

    def describe(self, graph: Graph, cells: Cells) -> None:
        if self.target:
            column, typed = self.target
            if isinstance(target := typed(cells.get(column, "")), Unreadable):
                raise ConversionError(f"under {column!r}, {target.problem}")
            if target is not None:
                graph["target"] = target
        metadata = graph.pop("metadata", {})
        if not self.keeps_smiles:
            metadata.clear()
        for key, (column, typed) in self.metadata.items():
            if (cell := cells.get(column)) and (value := typed(cell)) is not None:
                metadata[key] = value
        if metadata:
            graph["metadata"] = metadata


def id_column(names: Iterable[str], usual: str | None, sample: Sequence[Cells]) -> str | None:
    """The file's own ids. `usual` is the column with one of `ID_NAMES`, if there is one.

    A database's accession outranks a name, which is often absent or shared.
    """
    if usual is not None and plain_name(usual) != "name":
        return usual
    cells = {name: [row.get(name, "").strip() for row in sample] for name in names}
    filled = {plain_name(name): name for name, column in cells.items() if all(column)}
    if registry := next((filled[name] for name in _REGISTRY_NAMES if name in filled), usual):
        return registry
    distinct = [
        name
        for name in filled.values()
        if len(set(cells[name])) == len(sample) and not _OF_SOMETHING_ELSE.search(name)
    ]
    ids = [name for sign in (_ENDS_AS_ID, _ENDS_AS_NAME) for name in distinct if sign.search(name)]
    return ids[0] if ids else None


def distinct_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """A key for each column, even if its name is empty or repeated."""
    seen = set(taken)
    keys = []
    for number, name in enumerate(names, 1):
        key = name or f"column_{number}"
        while key in seen:
            key = f"{key}_{number}"
        seen.add(key)
        keys.append(key)
    return keys
