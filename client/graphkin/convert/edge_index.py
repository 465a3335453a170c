"""PyTorch Geometric data and OGB records, whose edges are the two rows of `edge_index`.

These are nearly always small, so lists are quicker than arrays would be.
"""

import operator
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain, compress
from typing import Any

from graphkin.convert.fields import Graph, Selection, compact_key
from graphkin.convert.records import GRAPH_KEYS, add_targets, plain
from graphkin.errors import ConversionError

_FEATURE_OWNERS = {"x": "node", "node_feat": "node", "edge_attr": "edge", "edge_feat": "edge"}
_UNREAD_OWNERS = {"pos": "node", "z": "node", "node_type": "node", "edge_type": "edge"}
_KEYS = (
    "edge_index",
    "edge_weight",
    "num_nodes",
    "y",
    *_FEATURE_OWNERS,
    *_UNREAD_OWNERS,
    *GRAPH_KEYS,
)
_OTHER_EDGES = ("adj_t", "adj", "face")


def from_edge_index(data: Any, selection: Selection, directed: bool | None = None) -> Graph:
    """The graph is undirected if every edge has a reverse that carries the same data."""
    selection.was_applied = True
    chosen = {key for field in selection.chosen for key in selection.keys(field)}
    if not isinstance(data, Mapping):
        if getattr(data, "num_graphs", 1) > 1:
            raise ConversionError("this is a batch of graphs: pass its to_data_list()")
        for key in _OTHER_EDGES if data.edge_index is None else ():
            if getattr(data, key, None) is not None:
                raise ConversionError(f"the edges are in {key}: give them as edge_index")
        data = {key: getattr(data, key, None) for key in (*_KEYS, *chosen)}
    record = {
        key: value.tolist() if hasattr(value, "tolist") else value
        for key, value in data.items()
        if value is not None
    }
    sources, targets = _ends(record.get("edge_index") or [[], []])
    node_data, edge_data = {}, {}
    for field, keys in _field_keys(record, selection, chosen).items():
        column = _column(record, keys, is_vector=field.endswith("attributes"))
        if field.startswith("node"):
            node_data[compact_key(field)] = column
        elif len(column) == len(sources):
            edge_data[compact_key(field)] = column
        else:
            raise ConversionError(f"{keys[0]} has {len(column)} rows for {len(sources)} edges")

    size = record.get("num_nodes") or max(map(len, node_data.values()), default=0)
    if not size and "pos" in record:
        size = len(_column(record, ["pos"], is_vector=True))
    graph: Graph = {"num_nodes": size or max(sources + targets, default=-1) + 1, **node_data}
    if directed is None and _is_mirrored(sources, targets, edge_data.values()):
        is_kept = list(map(operator.le, sources, targets))
    elif directed is False:
        listed = set(zip(targets, sources, strict=True))
        is_kept = [a <= b or (a, b) not in listed for a, b in zip(sources, targets, strict=True)]
    else:
        graph["directed"] = True
        is_kept = [True] * len(sources)
    graph["edges"] = [[a, b] for a, b in compress(zip(sources, targets, strict=True), is_kept)]
    graph |= {key: list(compress(column, is_kept)) for key, column in edge_data.items()}
    graph |= {key: plain(record[key]) for key in GRAPH_KEYS if key in record}
    if "y" in record:
        add_targets(graph, _flat(record["y"]))
    return graph


def _ends(rows: Any) -> tuple[list[int], list[int]]:
    try:
        sources, targets = (list(map(operator.index, row)) for row in rows)
        if len(sources) == len(targets):
            return sources, targets
    except (TypeError, ValueError):
        pass
    raise ConversionError("edge_index must be two rows of whole numbers: sources and targets")


def _is_mirrored(sources: list[int], targets: list[int], columns: Iterable[list[Any]]) -> bool:
    rows = list(zip(*columns, strict=True)) or [()] * len(sources)
    pairs, reverses = zip(sources, targets, strict=True), zip(targets, sources, strict=True)
    row_of = dict(zip(pairs, rows, strict=True))
    if len(row_of) == len(rows):
        return list(map(row_of.get, reverses)) == rows
    edges = Counter(zip(sources, targets, map(repr, rows), strict=True))
    return all(edges[b, a, row] == count for (a, b, row), count in edges.items())


def _field_keys(record: Graph, selection: Selection, chosen: set[str]) -> dict[str, list[str]]:
    """Integer features are labels and real ones attributes, unless `fields` says otherwise."""
    if missing := chosen - record.keys():
        raise ConversionError(f"fields names {min(missing)!r}, which this record does not have")
    keys_of = {"edge_weight": ["edge_weight"]} if "edge_weight" in record else {}
    for key, owner in _FEATURE_OWNERS.items():
        if key in record and key not in chosen and record[key] != []:
            is_real = float in set(map(type, _flat(record[key])))
            keys_of[f"{owner}_attributes" if is_real else f"{owner}_label"] = [key]
    for key in sorted(record.keys() & _UNREAD_OWNERS.keys()):
        selection.report_unread(_UNREAD_OWNERS[key], [key])
    return keys_of | {field: list(selection.keys(field)) for field in selection.chosen}


def _column(record: Graph, keys: list[str], *, is_vector: bool) -> list[Any]:
    """The features under `keys`, side by side. A label or weight that is one number is bare."""
    try:
        tables = [[row if type(row) is list else _flat(row) for row in record[key]] for key in keys]
        rows = tables[0] if len(keys) == 1 else list(map(_flat, zip(*tables, strict=True)))
    except (TypeError, ValueError):
        raise ConversionError(f"{' and '.join(keys)} must have a row per node or edge") from None
    is_bare = not is_vector and set(map(len, rows)) == {1}
    return [row[0] for row in rows] if is_bare else rows


def _flat(value: Any) -> list[Any]:
    """The numbers in a number, a row or a table."""
    if not isinstance(value, list | tuple):
        return _flat(value.tolist()) if hasattr(value, "tolist") else [value]
    if set(map(type, value)) == {list}:
        return list(chain.from_iterable(value))
    return list(plain(value))
