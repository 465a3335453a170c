"""The compact form. These definitions check requests, describe the API and are what is stored."""

import json
import re
import sys
from collections.abc import Callable, Mapping
from operator import methodcaller
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from graphkin_kernels.errors import InvalidGraph, brief, suggest
from graphkin_kernels.graphs.io.edge_text import MOST_NODES
from graphkin_kernels.graphs.stereo import Stereo

Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Scalar = str | int | Finite | bool | None
Label = Scalar | tuple[Scalar, ...]
GraphId = str | int | Finite
NodeNumber = Annotated[int, Meta(ge=0, lt=MOST_NODES)]
Attributes = list[Finite] | Finite
Edges = list[tuple[NodeNumber, NodeNumber]]
EdgesText = Annotated[msgspec.Raw, Meta(extra_json_schema=msgspec.json.schema(Edges))]
"""The JSON of `Edges`, not yet checked: `parse_edges` reads it, or `tidy_text` says why not."""

_encode = msgspec.json.Encoder(enc_hook=methodcaller("tolist")).encode


class CompactGraph(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A graph whose nodes are numbered from 0.

    Each node_* array has one entry per node, and each edge_* array one per edge.
    """

    edges: EdgesText
    id: GraphId | None = None
    num_nodes: Annotated[int, Meta(ge=1, le=MOST_NODES)] | None = None
    directed: bool = False
    multigraph: bool = False
    node_ids: list[Any] | None = None
    node_labels: list[Label] | None = None
    node_attributes: list[Attributes] | None = None
    edge_labels: list[Label] | None = None
    edge_weights: list[Finite | None] | None = None
    edge_attributes: list[Attributes] | None = None
    target: Label = None
    metadata: dict[str, Any] | None = None
    stereo: Stereo | None = None


class _CheckedGraph(CompactGraph):
    edges: Edges  # type: ignore[assignment]


class StoredGraph(msgspec.Struct, forbid_unknown_fields=True):
    """A reference to a graph in a collection."""

    collection: str
    id: GraphId


_LABELS = "use a string, a finite number, a boolean, null or a flat list of these"
_ATTRIBUTES = "give each one a list of finite numbers, all of one length"
_CURES = {
    "edges": "give a list of pairs of node numbers from 0, such as [[0, 1], [1, 2]], "
    "or name the nodes in the node-link form",
    "id": "use a string or a number",
    "num_nodes": "give a whole number, 1 or more",
    "directed": "use true or false",
    "multigraph": "use true or false",
    "node_ids": "give a list with one id per node",
    "node_labels": _LABELS,
    "node_attributes": _ATTRIBUTES,
    "edge_labels": _LABELS,
    "edge_weights": "give a list with one finite number per edge",
    "edge_attributes": _ATTRIBUTES,
    "target": _LABELS,
    "metadata": "use an object with text keys",
    "stereo": "give lists under centers ([node, 1 or -1]), double_bonds ([node, node, 1 or -1]), "
    "isotopes and hydrogen_isotopes ([node, mass number]), racemic and relative (lists of nodes)",
}


def if_plain(graph: Mapping[str, Any]) -> CompactGraph | None:
    """The graph, if it is in the compact form and has the usual types."""
    if not graph.keys() <= _CURES.keys():
        return None
    try:
        edges = graph["edges"]
        compact = msgspec.convert({**graph, "edges": msgspec.Raw(_encode(edges))}, CompactGraph)
    except (ValueError, KeyError, AttributeError, RecursionError, msgspec.MsgspecError):
        return None
    return None if compact.directed and _holds_sets(edges) else compact


def to_compact(graph: Mapping[str, Any]) -> CompactGraph:
    """Check the keys and types of a graph in the compact form."""
    if compact := if_plain(graph):
        return compact
    checked = _check(graph)
    members = msgspec.structs.asdict(checked)
    members["edges"] = msgspec.Raw(_encode(checked.edges))
    return CompactGraph(**members)


def _holds_sets(edges: Any) -> bool:
    """As JSON, the ends of such an edge would come in any order."""
    is_plain = isinstance(edges, list | tuple | set | frozenset)
    return is_plain and not {set, frozenset}.isdisjoint(map(type, edges))


def tidy_text(edges: msgspec.Raw) -> msgspec.Raw:
    """Edges that `parse_edges` would not take, such as [[0.0, 1.0]], as it will; or the fault."""
    return msgspec.Raw(_encode(_check({"edges": parse_fallback(edges, "edges")}).edges))


def parse_fallback(
    text: msgspec.Raw | bytes, path: str = "", object_pairs_hook: Callable[[Any], Any] | None = None
) -> Any:
    """Decode JSON that msgspec refuses: with a byte-order mark, or NaN to be refused later.

    A fault raises `InvalidGraph` at `path`. `object_pairs_hook` is as for `json.loads`.
    """
    try:
        value = json.loads(bytes(text), object_pairs_hook=object_pairs_hook)
        msgspec.json.encode(value)  # which refuses half of a surrogate pair
    except ValueError as error:
        problem = "not valid Unicode" if isinstance(error, UnicodeError) else f"not JSON ({error})"
        raise InvalidGraph(path, problem, "send JSON in UTF-8") from None
    return value


def _check(graph: Mapping[str, Any]) -> _CheckedGraph:
    """The slow way, which takes NumPy's types too, and names the field at fault."""
    for key in graph:
        if key not in _CURES:
            raise InvalidGraph(str(key)[:60], "unknown key", suggest(str(key), _CURES))
    if "edges" not in graph:
        raise InvalidGraph("edges", "missing", "list the edges, or give [] if there are none")
    members = {key: plain(value) for key, value in graph.items()}
    members |= {key: _whole(members[key]) for key in ("edges", "num_nodes") if key in members}
    try:
        return msgspec.convert(members, _CheckedGraph)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).rpartition(" - at `")
        path = path.rpartition("$.")[2].rstrip("`")
        problem = re.sub(r"Expected `float` [<>]= .*", "not a finite number", problem)
        problem = problem[0].lower() + problem[1:]
        raise InvalidGraph(path, problem, _CURES[re.split(r"[.\[]", path)[0]]) from None


def plain(value: Any) -> Any:
    """NumPy's arrays and numbers, at any depth, as Python's."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _whole(value: Any) -> Any:
    """Node numbers that have passed through an array of floats, such as 1.0, as integers."""
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def to_reference(graph: Mapping[str, Any]) -> StoredGraph:
    try:
        return msgspec.convert(graph, StoredGraph)
    except msgspec.ValidationError as error:
        raise InvalidGraph(
            "",
            f"not a reference to a stored graph ({brief(str(error))})",
            'write {"collection": "name", "id": "graph"} and nothing else',
        ) from None
