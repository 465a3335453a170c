"""A quicker way through node-link records that have only the usual keys.

Decoding into structs costs a third of decoding into dicts. Whatever does not fit them, every
mistake included, is left to `json_files`, against which this is tested.
"""

from typing import Any

import msgspec

from graphkin.convert.fields import Graph


class _Node(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    id: str | int
    label: str | int | None = None


class _Edge(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    source: str | int
    target: str | int
    label: str | int | None = None
    weight: int | float | None = None


class _Record(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    nodes: list[_Node] | None = None
    edges: list[_Edge] | None = None
    links: list[_Edge] | None = None
    directed: bool | None = None
    multigraph: bool = False
    id: Any = None
    target: Any = None
    metadata: dict[str, Any] | None = None
    graph: "_Record | None" = None


_decode = msgspec.json.Decoder(_Record).decode
_EMPTY = _Record()


def plain_node_link(text: Any) -> tuple[Graph, bool] | None:
    """The graph and whether it is in JSON Graph Format, if the record is that plain."""
    if type(text) is str and '"nodes"' not in text:
        return None
    try:
        record = _decode(text)
    except (msgspec.DecodeError, RecursionError):
        return None
    inner = record.graph or _EMPTY
    if is_jgf := record == _Record(graph=inner):
        record, inner = inner, _EMPTY
    if not record.nodes or inner != _EMPTY or (record.edges and record.links):
        return None
    if is_jgf and (record.links or record.multigraph or record.metadata or record.graph):
        return None
    edges = record.edges or record.links or []
    ids = [node.id for node in record.nodes]
    position = dict(zip(ids, range(len(ids)), strict=True))
    if len(position) < len(ids) or len(set(map(type, ids))) > 1:
        return None
    try:
        ends = [[position[edge.source], position[edge.target]] for edge in edges]
    except KeyError:
        return None

    graph: Graph = {"num_nodes": len(ids), "edges": ends}
    if record.directed or (is_jgf and record.directed is None):
        graph["directed"] = True
    if record.multigraph:
        graph["multigraph"] = True
    if ids[0] != 0 or ids != list(range(len(ids))):
        graph["node_ids"] = ids
    for key, values in (
        ("node_labels", [node.label for node in record.nodes]),
        ("edge_labels", [edge.label for edge in edges]),
        ("edge_weights", [edge.weight for edge in edges]),
    ):
        if values.count(None) < len(values):
            graph[key] = values
    if None in graph.get("edge_weights", ()):
        return None
    for key in ("id", "target", "metadata"):
        if (value := getattr(record, key)) is not None:
            graph[key] = value
    return graph, is_jgf
