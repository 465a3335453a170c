"""Other libraries' graphs, such as NetworkX's, which the SDK turns into the compact form."""

from collections.abc import Mapping
from itertools import chain, islice
from typing import Any

from msgspec import Raw, json

from graphkin_kernels.errors import InvalidGraph
from graphkin_kernels.graphs.io.node_link import Fields

_encode = json.Encoder().encode


def is_object(graph: Any) -> bool:
    """Whether this needs converting: it is no dict, or is a PyTorch Geometric or OGB record."""
    # SciPy's DOK matrix is a dict too.
    return not isinstance(graph, Mapping) or hasattr(graph, "nnz") or "edge_index" in graph


def as_many(graphs: Any) -> Any:
    """The graphs of a data set, a Series or any other iterable; None for a single graph."""
    from graphkin.convert import as_graphs

    many = as_graphs(graphs)
    return None if isinstance(many, list) and many and many[0] is graphs else many


def with_file_text(graphs: Any) -> Any:
    """What `read_graphs` gives, as JSON where it has that at hand. All else stays as it is."""
    if not hasattr(graphs, "as_text"):
        return graphs
    items = (
        Raw(_encode(graph)) if type(graph.get("edges")) is Raw else graph
        for graph in graphs.as_text()
    )
    first = list(islice(items, 1))
    # Dicts are converted as they come, which takes less memory than holding them all.
    return [*first, *items] if first and type(first[0]) is Raw else chain(first, items)


def from_object(graph: Any, fields: Fields) -> tuple[dict[str, Any], bool, list[str]]:
    """The compact form, whether `fields` applied to the object, and the warnings to give."""
    from graphkin import GraphkinError, to_graph  # here, as the SDK is slow to import
    from graphkin.convert import has_keyed_data
    from graphkin.convert.fields import collect_read_warnings

    keyed = has_keyed_data(graph)
    with collect_read_warnings() as warnings:
        try:
            compact = to_graph(graph, fields.model_dump(exclude_unset=True) if keyed else None)
        except GraphkinError as error:
            problem, _, cure = str(error).partition(": ")
            raise InvalidGraph("", problem, cure or "correct the graph") from None
    return compact, keyed, warnings
