"""PyTorch Geometric data and OGB records, whose edges are the two rows of `edge_index`.

These are nearly always small, so lists are quicker than arrays would be.
"""

import operator
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain, compress
from typing import Any

from graphkin.convert.fields import DEFAULT_KEYS, Graph, Selection, compact_key
from graphkin.convert.records import GRAPH_KEYS, add_targets, plain
from graphkin.errors import ConversionError

_FEATURE_OWNERS = {"x": "node", "node_feat": "node", "edge_attr": "edge", "edge_feat": "edge"}
_UNREAD_OWNERS = {"pos": "node", "z": "node", "node_type": "node", "edge_type": "edge"}
_STRUCTURE_KEYS = frozenset({"edge_index", "num_nodes", "y", "ptr", "batch", *GRAPH_KEYS})
_OTHER_EDGES = ("adj_t", "adj", "face")


def from_edge_index(data: Any, selection: Selection, directed: bool | None = None) -> Graph:
    """The graph is undirected if every edge has a reverse that carries the same data."""
    selection.was_applied = True
    record = _record(data)
    sources, targets = _ends(record.get("edge_index") or [[], []])
    size = record.get("num_nodes") or next(
        (len(rows) for key in ("x", "node_feat", "pos") if type(rows := record.get(key)) is list), 0
    )
    columns = _columns(
        record, selection, size or max(sources + targets, default=-1) + 1, len(sources)
    )
    node_data = {key: column for key, column in columns.items() if key.startswith("node")}
    edge_data = {key: column for key, column in columns.items() if key.startswith("edge")}

    size = size or max(map(len, node_data.values()), default=0)
    graph: Graph = {"num_nodes": size or max(sources + targets, default=-1) + 1, **node_data}
    if directed is None and _is_mirrored(sources, targets, list(edge_data.values())):
        is_kept = list(map(operator.le, sources, targets))
    elif directed is False:
        listed = set(zip(targets, sources, strict=True))
        is_kept = [a <= b or (a, b) not in listed for a, b in zip(sources, targets, strict=True)]
    else:
        graph["directed"] = True
        is_kept = [True] * len(sources)
    graph["edges"] = [[a, b] for a, b in compress(zip(sources, targets, strict=True), is_kept)]
    for key, column in edge_data.items():
        graph[key] = list(compress(column, is_kept))
    for key in GRAPH_KEYS:
        if key in record:
            graph[key] = plain(record[key])
    if "y" in record:
        add_targets(graph, _flat(record["y"]))
    return graph


def _record(data: Any) -> Graph:
    """The data's keys, with lists in place of arrays."""
    if not isinstance(data, Mapping):
        if getattr(data, "num_graphs", 1) > 1:
            raise ConversionError("this is a batch of graphs: pass its to_data_list()")
        for key in _OTHER_EDGES if data.edge_index is None else ():
            if getattr(data, key, None) is not None:
                raise ConversionError(f"the edges are in {key}: give them as edge_index")
        keys = data.keys() if hasattr(data, "keys") else vars(data)
        data = {key: getattr(data, key, None) for key in (*keys, "num_nodes")}
    return {
        key: value.tolist() if hasattr(value, "tolist") else value
        for key, value in data.items()
        if value is not None
    }


def _ends(rows: Any) -> tuple[list[int], list[int]]:
    try:
        sources, targets = (list(map(operator.index, row)) for row in rows)
        if len(sources) == len(targets):
            return sources, targets
    except (TypeError, ValueError):
        pass
    raise ConversionError("edge_index must be two rows of whole numbers: sources and targets")


def _is_mirrored(sources: list[int], targets: list[int], columns: list[list[Any]]) -> bool:
    if not columns:
        pairs = set(zip(sources, targets, strict=True))
        if len(pairs) == len(sources):
            return pairs.issuperset(zip(targets, sources, strict=True))
    rows = list(zip(*columns, strict=True)) or [()] * len(sources)
    row_of = dict(zip(zip(sources, targets, strict=True), rows, strict=True))
    if len(row_of) == len(rows):
        return list(map(row_of.get, zip(targets, sources, strict=True))) == rows
    edges = Counter(zip(sources, targets, map(repr, rows), strict=True))
    return all(edges[b, a, row] == count for (a, b, row), count in edges.items())


def _columns(record: Graph, selection: Selection, nodes: int, edges: int) -> dict[str, list[Any]]:
    """Whole-number and one-hot features are labels and others attributes, unless `fields` says."""
    keys_of = {field: list(selection.keys(field)) for field in selection.chosen}
    chosen = set(chain.from_iterable(keys_of.values()))
    if missing := chosen - record.keys():
        raise ConversionError(f"fields names {min(missing)!r}, which this record does not have")
    columns = {field: _column(record, keys, field) for field, keys in keys_of.items()}
    others = record.keys() - _STRUCTURE_KEYS - chosen
    for key, owner in _FEATURE_OWNERS.items():
        if key not in others or record[key] == []:
            continue
        field, column = f"{owner}_label", None
        if float in set(map(type, _flat(record[key]))) and not (
            column := _hot_positions(record[key])
        ):
            field = f"{owner}_attributes"
        if field not in selection.chosen:
            columns[field], keys_of[field] = column or _column(record, [key], field), [key]
        others.remove(key)
    for key in sorted(others):
        if type(record[key]) is not list:
            continue
        count = len(record[key])
        # from_networkx keeps NetworkX's keys, and puts edge_ before one that nodes have too.
        is_edge = key.startswith("edge_") or count != nodes or (key == "weight" and count == edges)
        owner = _UNREAD_OWNERS.get(key, "edge" if is_edge else "node")
        field = f"{owner}_{key.removeprefix('edge_')}"
        # For link prediction, edge_label belongs to the pairs in edge_label_index.
        fits = (
            key == "edge_weight" or count == edges or not is_edge
        ) and f"{key}_index" not in record
        if fits and field in DEFAULT_KEYS and field not in columns:
            columns[field], keys_of[field] = _column(record, [key], field), [key]
        elif key in _UNREAD_OWNERS or count in (nodes, edges):
            selection.report_unread(owner, [key])
    for field, column in columns.items():
        if field.startswith("edge") and len(column) != edges:
            raise ConversionError(f"{keys_of[field][0]} has {len(column)} rows for {edges} edges")
    return {compact_key(field): column for field, column in columns.items()}


def _hot_positions(rows: Any) -> list[int] | None:
    """Where the 1 is in each row, if all else is 0."""
    is_hot = type(rows) is list and all(
        type(row) is list and row.count(0) == len(row) - 1 > 0 and 1 in row for row in rows
    )
    return [row.index(1) for row in rows] if is_hot else None


def _column(record: Graph, keys: list[str], field: str) -> list[Any]:
    """The features under `keys`, side by side. A label or weight that is one number is bare."""
    if len(keys) == 1 and not field.endswith("attributes"):
        with suppress(TypeError, ValueError):
            if set(map(type, record[keys[0]])) == {list}:
                return [value for (value,) in record[keys[0]]]
    try:
        tables = [[row if type(row) is list else _flat(row) for row in record[key]] for key in keys]
        rows = tables[0] if len(keys) == 1 else list(map(_flat, zip(*tables, strict=True)))
    except (TypeError, ValueError):
        raise ConversionError(f"{' and '.join(keys)} must have a row per node or edge") from None
    is_bare = not field.endswith("attributes") and set(map(len, rows)) == {1}
    return [row[0] for row in rows] if is_bare else rows


def _flat(value: Any) -> list[Any]:
    """The numbers in a number, a row or a table."""
    if not isinstance(value, list | tuple):
        return _flat(value.tolist()) if hasattr(value, "tolist") else [value]
    if set(map(type, value)) == {list}:
        return list(chain.from_iterable(value))
    return list(plain(value))
