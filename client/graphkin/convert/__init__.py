"""Other libraries' graphs in the compact form. Objects are known by their attributes."""

from collections.abc import Iterable, Mapping
from typing import Any

from graphkin.convert.edge_index import from_edge_index
from graphkin.convert.fields import Fields, Graph, Selection
from graphkin.convert.networks import from_igraph, from_networkx
from graphkin.errors import ConversionError
from graphkin.strings import has_extension

__all__ = ["Fields", "Graph", "as_graphs", "has_keyed_data", "to_graph"]


def as_graphs(obj: Any) -> Iterable[Any]:
    """The graphs in a collection. A single graph, or a path, counts as a collection of one."""
    if _is_data_set(obj):
        return (obj[index] for index in range(len(obj)))
    if getattr(obj, "ndim", None) == 1:  # a pandas Series has keys, as a single graph may
        return list(obj)
    signs_of_one = ("is_multigraph", "get_edgelist", "GetNumAtoms", "edge_index", "keys")
    is_one = isinstance(obj, str) or any(hasattr(type(obj), sign) for sign in signs_of_one)
    if is_one or getattr(obj, "ndim", None) == 2 or not isinstance(obj, Iterable):
        return [obj]
    graphs: Iterable[Any] = obj
    return graphs


def _is_data_set(obj: Any) -> bool:
    """PyTorch's data sets and subsets have `indices`. Some pass for one graph of all their data."""
    kind = type(obj)
    is_sequence = hasattr(kind, "__len__") and hasattr(kind, "__getitem__")
    is_other = hasattr(kind, "keys") or hasattr(kind, "ndim")
    return is_sequence and not is_other and hasattr(obj, "indices")


def has_keyed_data(obj: Any) -> bool:
    """Whether `fields` means anything to `obj`: not to a compact graph, a molecule or a matrix."""
    if hasattr(obj, "nnz"):
        return False
    if isinstance(obj, Mapping):
        return "nodes" in obj or "links" in obj or "edge_index" in obj
    if hasattr(obj, "iloc") and obj.ndim == 2:
        from graphkin.convert.frames import end_columns

        return end_columns(obj) is not None
    return any(hasattr(obj, sign) for sign in ("is_multigraph", "get_edgelist", "edge_index"))


def to_graph(obj: Any, fields: Fields | None = None) -> Graph:
    """Turn `obj` into a dict that the server accepts.

    A dict is returned as it is, unless it is a PyTorch Geometric or OGB record. NetworkX and
    igraph graphs, adjacency matrices, DataFrames, SMILES, RDKit molecules and PyTorch Geometric
    data become compact graphs; `fields` names the keys of their labels, attributes and weights.
    """
    # SciPy's DOK matrix is a dict too.
    is_converted = not isinstance(obj, Mapping) or hasattr(obj, "nnz") or "edge_index" in obj
    if fields and not (is_converted and has_keyed_data(obj)):
        raise ConversionError(
            f"fields does not apply to this {type(obj).__name__}: leave it out here "
            "(for a node-link dict, pass it to the client's call)"
        )
    if not is_converted:
        return obj if isinstance(obj, dict) else dict(obj)
    if _is_data_set(obj) or (hasattr(obj, "iloc") and obj.ndim == 1):
        raise ConversionError(f"this {type(obj).__name__} holds many graphs: pass one of them")
    if hasattr(obj, "iloc"):
        from graphkin.convert.frames import from_frame

        return from_frame(obj, Selection(fields))
    if hasattr(obj, "is_multigraph"):
        return from_networkx(obj, Selection(fields))
    if hasattr(obj, "get_edgelist"):
        return from_igraph(obj, Selection(fields))
    if isinstance(obj, str) and has_extension(obj):
        raise ConversionError(f"{obj[:80]!r} is not SMILES; read files with read_graphs")
    if isinstance(obj, str) or hasattr(obj, "GetNumAtoms"):
        from graphkin.convert.molecules import from_molecule, from_smiles

        return from_smiles(obj) if isinstance(obj, str) else from_molecule(obj)
    if hasattr(type(obj), "shape"):
        from graphkin.convert.matrices import from_adjacency

        return from_adjacency(obj)
    if isinstance(obj, Mapping) or hasattr(obj, "edge_index"):
        return from_edge_index(obj, Selection(fields))
    hint = "; did parsing it fail?" if obj is None else ""
    raise ConversionError(
        f"{type(obj).__name__} is not a graph: pass a dict, a NetworkX or igraph graph, an "
        f"adjacency matrix, SMILES, an RDKit molecule or PyTorch Geometric data{hint}"
    )
