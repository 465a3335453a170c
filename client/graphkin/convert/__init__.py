"""Other libraries' graphs in the compact form. Objects are known by their attributes."""

from collections.abc import Mapping
from typing import Any

from graphkin.convert.edge_index import from_edge_index
from graphkin.convert.fields import Fields, Graph, Selection
from graphkin.convert.networks import from_igraph, from_networkx
from graphkin.errors import ConversionError

__all__ = ["Fields", "Graph", "has_keyed_data", "to_graph"]


def has_keyed_data(obj: Any) -> bool:
    """Whether `fields` means anything to `obj`: not to a compact graph, a molecule or a matrix."""
    if isinstance(obj, Mapping):
        return "nodes" in obj or "links" in obj or "edge_index" in obj
    return any(hasattr(obj, sign) for sign in ("is_multigraph", "get_edgelist", "edge_index"))


def to_graph(obj: Any, fields: Fields | None = None) -> Graph:
    """Turn `obj` into a dict that the server accepts.

    A dict is returned as it is, unless it is a PyTorch Geometric or OGB record. NetworkX and
    igraph graphs, adjacency matrices, RDKit molecules and PyTorch Geometric data become compact
    graphs; `fields` names the keys that hold their labels, attributes and weights.
    """
    is_converted = not isinstance(obj, Mapping) or "edge_index" in obj
    if fields and not (is_converted and has_keyed_data(obj)):
        raise ConversionError(
            f"fields does not apply to this {type(obj).__name__}: leave it out here "
            "(for a node-link dict, pass it to the client's call)"
        )
    if isinstance(obj, dict) and "edge_index" not in obj:
        return obj
    if hasattr(obj, "is_multigraph"):
        return from_networkx(obj, Selection(fields))
    if hasattr(obj, "get_edgelist"):
        return from_igraph(obj, Selection(fields))
    if hasattr(obj, "GetNumAtoms"):
        from graphkin.convert.molecules import from_molecule

        return from_molecule(obj)
    if isinstance(obj, Mapping) and "edge_index" not in obj:
        return dict(obj)
    if isinstance(obj, Mapping) or hasattr(obj, "edge_index"):
        return from_edge_index(obj, Selection(fields))
    if hasattr(obj, "shape"):
        from graphkin.convert.matrices import from_adjacency

        return from_adjacency(obj)
    hints = {str: "; read files with read_graphs", type(None): "; did parsing it fail?"}
    raise ConversionError(
        f"{type(obj).__name__} is not a graph: pass a dict, a NetworkX or igraph graph, an "
        f"adjacency matrix, an RDKit molecule or PyTorch Geometric data{hints.get(type(obj), '')}"
    )
