"""Nodes and edges given as one record each, turned into the compact form's columns.

Only structure is checked here. Values are left for the server to validate.
"""

import math
import re
import unicodedata
from collections.abc import Collection, Hashable, Mapping, Sequence
from decimal import Decimal
from itertools import compress
from typing import Any

from graphkin.convert.fields import DEFAULT_KEYS, Graph, Selection, compact_key
from graphkin.errors import ConversionError

Record = Mapping[str, Any]

GRAPH_KEYS = ("id", "target", "metadata")

_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")  # or two numbers

_FIELDS_OF = {
    owner: [field for field in DEFAULT_KEYS if field.startswith(owner)]
    for owner in ("node", "edge")
}

# Keys that name or draw a node or an edge; nobody needs a warning that they were not read.
_NOT_DATA = frozenset(
    {"id", "source", "target", "key", "networkx_key", "name", "graphics", "LabelGraphics", "viz"}
)


def from_records(
    ids: list[Any],
    nodes: Collection[Record],
    ends: list[list[int]],
    edges: Collection[Record],
    selection: Selection,
    *,
    directed: Any,
    multigraph: Any,
) -> Graph:
    selection.was_applied = True
    graph: Graph = {"num_nodes": len(ids), "edges": ends}
    if directed:
        graph["directed"] = directed
    if multigraph:
        graph["multigraph"] = multigraph
    if ids != list(range(len(ids))):
        graph["node_ids"] = ids
    for owner, records in (("node", nodes), ("edge", edges)):
        present: set[Any] = set().union(*records)
        unread = present - _NOT_DATA
        if not records or not (unread or selection.chosen):
            continue
        for field in _FIELDS_OF[owner]:
            if keys := selection.available(field, present):
                if field not in selection.chosen and _is_other_data(field, records):
                    continue
                unread.difference_update(keys)
                if values := _column(field, keys, records, selection):
                    graph[compact_key(field)] = values
        if unread:
            selection.report_unread(owner, unread)
    return graph


def _is_other_data(field: str, records: Collection[Record]) -> bool:
    """Whether the usual key for numbers holds none, as a `weight` of "heavy" or "light" does."""
    key = DEFAULT_KEYS[field]
    return (
        key != "label"
        and all(
            type(value) in (bool, dict) or (type(value) is str and not any(map(str.isdigit, value)))
            for record in records
            if (value := record.get(key)) is not None
        )
        and any(record.get(key) is not None for record in records)
    )


def _column(
    field: str, keys: Sequence[str], records: Collection[Record], selection: Selection
) -> list[Any]:
    columns = {key: [record.get(key) for record in records] for key in keys}
    if not field.endswith("label"):
        columns = {key: _numbers(field[:4], key, column) for key, column in columns.items()}
    if field.endswith("attributes"):
        return _attributes(field.removesuffix("_attributes"), columns)
    if field == "edge_weight":
        if list in set(map(type, weights := columns[keys[0]])):
            raise ConversionError(f"{keys[0]!r} holds several numbers: give each edge one weight")
        return [1 if weight is None else weight for weight in weights]
    if isinstance(selection.chosen.get(field, ""), str):
        return columns[keys[0]]
    return list(map(list, zip(*columns.values(), strict=True)))


def _numbers(owner: str, key: str, column: list[Any]) -> list[Any]:
    """Many programs save numbers as text, and some save a list as "1.5 2" or "[1.5, 2]"."""
    if str not in set(map(type, column)):
        return column
    for index, value in enumerate(column):
        if type(value) is not str:
            continue
        try:
            numbers = list(map(float, value.strip("[]()! ").replace(",", " ").split()))
        except ValueError:
            numbers = [math.nan]
        if not all(map(math.isfinite, numbers)) or _DECIMAL_COMMA.fullmatch(value):
            raise ConversionError(f"{owner}s[{index}] has {value[:80]!r} as {key!r}: give a number")
        column[index] = numbers if len(numbers) > 1 else next(iter(numbers), None)
    return column


def set_directions(graph: Graph, is_directed: Sequence[bool]) -> None:
    """Obey each edge's own direction. Among directed edges, an undirected one is two arcs."""
    if not any(is_directed):
        if is_directed:
            graph.pop("directed", None)
        return
    graph["directed"] = True
    if all(is_directed):
        return
    is_doubled = [
        not one_way and a != b for one_way, (a, b) in zip(is_directed, graph["edges"], strict=True)
    ]
    graph["edges"] += [[b, a] for a, b in compress(graph["edges"], is_doubled)]
    for key in graph.keys() & {"edge_labels", "edge_weights", "edge_attributes"}:
        graph[key] += list(compress(graph[key], is_doubled))


def has_parallel_edges(graph: Graph) -> bool:
    edges, is_directed = graph["edges"], graph.get("directed")
    return len({a << 32 | b if is_directed or a < b else b << 32 | a for a, b in edges}) < len(
        edges
    )


def _attributes(owner: str, columns: dict[str, list[Any]]) -> list[list[Any]]:
    """The columns side by side, each a number or a list of them; empty if they hold nothing."""
    if all(value is None for column in columns.values() for value in column):
        return []
    rows: list[list[Any]] = [[] for _ in next(iter(columns.values()))]
    for key, column in columns.items():
        for index, (row, value) in enumerate(zip(rows, plain(column), strict=True)):
            if value is None:
                raise ConversionError(
                    f"{owner}s[{index}] has no {key!r}: give it on all {owner}s or on none"
                )
            row += value if isinstance(value, list) else (value,)
    return rows


def from_node_link(
    nodes: Sequence[Record],
    edges: Sequence[Record],
    selection: Selection,
    *,
    directed: Any,
    multigraph: Any,
) -> Graph:
    """Nodes with an optional `id`, and edges whose `source` and `target` name them."""
    ids = [node.get("id", position) for position, node in enumerate(nodes)]
    ends = _ends_by_equality(ids, edges)
    if ends is None:
        ends = _ends_by_text(ids, edges)
    return from_records(
        ids, nodes, ends, edges, selection, directed=directed, multigraph=multigraph
    )


def _ends_by_equality(ids: list[Any], edges: Sequence[Record]) -> list[list[int]] | None:
    """The usual case, in which edges spell ids just as the nodes do."""
    try:
        position = {node: index for index, node in enumerate(ids)}
        ends = [[position[edge["source"]], position[edge["target"]]] for edge in edges]
    except (KeyError, TypeError):
        return None
    return ends if len(position) == len(ids) and len(set(map(type, ids))) == 1 else None


def _ends_by_text(ids: list[Any], edges: Sequence[Record]) -> list[list[int]]:
    position: dict[Hashable, int] = {}
    for index, node in enumerate(ids):
        if position.setdefault(identity(node), index) != index:
            raise ConversionError(f"nodes[{index}] repeats the id {node!r}: give each node its own")

    def end(index: int, edge: Any, side: str) -> int:
        if side not in edge:
            raise ConversionError(f"edges[{index}] has no {side}: give it a node's id")
        node = edge[side]
        if isinstance(node, dict):  # D3's force layout replaces each end with the node itself
            node = node.get("id", node.get("index"))
        if (key := identity(node)) not in position:
            raise ConversionError(
                f"edges[{index}].{side} is {node!r}, which is no node's id: add the node"
            )
        return position[key]

    return [[end(i, edge, "source"), end(i, edge, "target")] for i, edge in enumerate(edges)]


def add_targets(graph: Graph, values: list[Any]) -> None:
    """One value is the target; several go to `metadata.targets`. NaN is a missing value."""
    if len(values) > 1:
        values = [value if value == value else None for value in values]
        graph["metadata"] = {**graph.get("metadata", {}), "targets": values}
    elif values and values[0] is not None and values[0] == values[0]:
        graph.setdefault("target", values[0])


def identity(value: Any) -> Hashable:
    """What an id is compared by: 1, 1.0 and "1" are the same id."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if isinstance(value, list):
        return tuple(map(identity, value))
    if type(value) is int:
        return str(value)
    if type(value) is float:
        return f"{Decimal(repr(value + 0)):f}".removesuffix(".0")
    return (None, repr(value))


def plain(value: Any) -> Any:
    """`value` in JSON's types: arrays and tuples become lists, and unknown objects text."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, list | tuple):
        if set(map(type, value)) <= {str, int, float, bool}:
            return list(value)
        return list(map(plain, value))
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=repr)
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    for kind in (int, float):
        if isinstance(value, kind):
            return kind(value)
    return str(value)
