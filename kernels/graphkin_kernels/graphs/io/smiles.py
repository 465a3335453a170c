"""The SMILES form, which the SDK's converter turns into the compact form."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import msgspec

from graphkin_kernels.errors import InvalidGraph, suggest
from graphkin_kernels.graphs.io.compact import GraphId, Label

_TYPES: dict[str, tuple[Any, str]] = {
    "smiles": (str, 'give one molecule as text, such as "CCO"'),
    "standardize": (bool, "use true or false"),
    "metadata": (dict | None, "use an object with text keys"),
}


class SmilesGraph(msgspec.Struct, forbid_unknown_fields=True):
    """A molecule. `standardize` strips counter-ions and uses RDKit's standard forms."""

    smiles: str
    standardize: bool = False
    id: GraphId | None = None
    target: Label = None
    metadata: dict[str, Any] | None = None


def from_smiles_form(graph: Mapping[str, Any]) -> dict[str, Any]:
    """The compact form, with the SMILES added to its metadata."""
    from graphkin import ConversionError, GraphkinError  # here, as the SDK is slow to import

    for key in graph.keys() - SmilesGraph.__struct_fields__:
        cure = suggest(str(key), SmilesGraph.__struct_fields__)
        raise InvalidGraph(str(key)[:60], "unknown key beside `smiles`", cure)
    for key, (kinds, cure) in _TYPES.items():
        if key in graph and not isinstance(graph[key], kinds):
            raise InvalidGraph(key, "not a valid value", cure)
    try:
        from graphkin.convert.molecules import from_smiles

        molecule = from_smiles(graph["smiles"], graph.get("standardize", False))
    except ConversionError as error:
        raise InvalidGraph("smiles", str(error), "correct it, or leave the molecule out") from None
    except GraphkinError:
        cure = "install it where Graphkin runs: pip install rdkit"
        raise InvalidGraph("smiles", "reading SMILES needs RDKit", cure) from None
    own = {key: graph[key] for key in ("id", "target") if key in graph}
    return molecule | own | {"metadata": molecule["metadata"] | (graph.get("metadata") or {})}


def parse_smarts(text: str) -> Any:
    """RDKit's query, with plain hydrogens as counts on their neighbours, since none is a node."""
    from graphkin import ConversionError
    from graphkin.convert.molecules import query_from_smarts

    try:
        return query_from_smarts(text)
    except ConversionError as error:
        raise InvalidGraph("pattern.smarts", str(error), "correct it") from None


def rdkit_silenced() -> AbstractContextManager[None]:
    """RDKit's logs belong to the process, so the converter's lock guards them here too."""
    from graphkin.convert.molecules import quietly

    return quietly()
