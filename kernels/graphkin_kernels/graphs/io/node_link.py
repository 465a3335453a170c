"""The node-link form, as NetworkX and D3 write it, translated to the compact form."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from graphkin_kernels.errors import InvalidGraph, brief
from graphkin_kernels.graphs.labels import canonical

_OWN_KEYS = ("id", "target", "metadata")
_GRAPH_KEYS = {"nodes", "edges", "links", "graph", "directed", "multigraph", *_OWN_KEYS}


class Fields(BaseModel):
    """The keys that the nodes and edges of node-link graphs are read from."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    node_label: str | list[str] = Field("label", description="Several keys make one list label")
    node_attributes: str | list[str] = "attributes"
    edge_label: str | list[str] = "label"
    edge_weight: str = "weight"
    edge_attributes: str | list[str] = "attributes"


DEFAULT_FIELDS = Fields()


@dataclass(frozen=True)
class NodeLinkPaths:
    """Turns a path in the compact form back into the path that the caller wrote."""

    fields: Fields
    edge_list: str

    def __call__(self, path: str) -> str:
        match = re.fullmatch(r"(\w+)(\[\d+\])?(.*)", path)
        assert match
        key, position = match[1], match[2] or "[0]"
        if key == "edges":
            return self.edge_list + (match[2] or "")
        if key == "node_ids":
            return f"nodes{match[2]}.id" if match[2] else "nodes"
        if not key.startswith(("node_", "edge_")):
            return path
        items = "nodes" if key.startswith("node") else self.edge_list
        keys = getattr(self.fields, key if key.endswith("attributes") else key[:-1])
        return f"{items}{position}.{'|'.join(_listed(keys))}"


def translate(
    graph: Mapping[str, Any], fields: Fields, seen: dict[str, set[str]]
) -> tuple[dict[str, Any], NodeLinkPaths]:
    """The compact form of `graph`. The keys met on graphs, nodes and edges are added to `seen`."""
    if "edges" in graph and "links" in graph:
        raise InvalidGraph("links", "the graph has `edges` too", "keep one of the two lists")
    edge_list = "links" if "links" in graph else "edges"
    nodes, edges = _objects(graph, "nodes"), _objects(graph, edge_list)
    if not nodes:
        raise InvalidGraph("nodes", "the graph has no nodes", "give at least one")
    node_ids = [node.get("id", position) for position, node in enumerate(nodes)]
    numbers = _number_nodes(node_ids)
    inner = graph.get("graph")
    inner = inner if isinstance(inner, Mapping) else {}

    seen["graph"].update(graph, inner)
    seen["node"].update(*nodes)
    seen["edge"].update(*edges)
    compact = {
        "num_nodes": len(nodes),
        "node_ids": node_ids if node_ids != list(range(len(nodes))) else None,
        "edges": [
            (
                _end(edge, "source", numbers, edge_list, i),
                _end(edge, "target", numbers, edge_list, i),
            )
            for i, edge in enumerate(edges)
        ],
        "node_labels": _column(nodes, fields.node_label),
        "node_attributes": _attributes(nodes, fields.node_attributes, "nodes"),
        "edge_labels": _column(edges, fields.edge_label),
        "edge_weights": _column(edges, fields.edge_weight),
        "edge_attributes": _attributes(edges, fields.edge_attributes, edge_list),
        "directed": graph.get("directed", False),
        "multigraph": graph.get("multigraph", False),
    } | {key: graph.get(key, inner.get(key)) for key in _OWN_KEYS}
    return compact, NodeLinkPaths(fields, edge_list)


def key_warnings(fields: Fields, seen: dict[str, set[str]]) -> list[str]:
    """Name the keys that were left unread, and the keys that `fields` asks for in vain."""
    warnings = []
    structure = {"graph": _GRAPH_KEYS, "node": {"id"}, "edge": {"source", "target", "key"}}
    for kind, keys in seen.items():
        read = set(structure[kind])
        for name, chosen in fields:
            if name.startswith(kind):
                read.update(_listed(chosen))
                absent = set(_listed(chosen)) - keys
                if keys and absent and name in fields.model_fields_set:
                    warnings.append(f"fields.{name}: no {kind} has {_quoted(absent)}")
        if keys - read:
            cure = "put them in `metadata` to keep them" if kind == "graph" else "see `fields`"
            warnings.append(f"these {kind} keys were not read: {_quoted(keys - read)} ({cure})")
    return warnings


def _quoted(keys: set[str]) -> str:
    return ", ".join(sorted(map(brief, keys))[:20])


def _listed(keys: str | list[str]) -> list[str]:
    return [keys] if isinstance(keys, str) else keys


def _objects(graph: Mapping[str, Any], key: str) -> Sequence[Mapping[str, Any]]:
    items = graph.get(key, [])
    example = '{"id": "a"}' if key == "nodes" else '{"source": "a", "target": "b"}'
    cure = f"write each like {example}, or leave out `nodes` to use the compact form"
    if not isinstance(items, list | tuple):
        raise InvalidGraph(key, "not a list", cure)
    for position, item in enumerate(items):
        if not isinstance(item, dict):
            raise InvalidGraph(f"{key}[{position}]", "not an object", cure)
    return items


def _number_nodes(node_ids: list[Any]) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for position, node_id in enumerate(node_ids):
        try:
            first = numbers.setdefault(canonical(node_id), position)
        except TypeError:
            raise InvalidGraph(
                f"nodes[{position}].id", "not an id", "use a string, a number or an array"
            ) from None
        if first != position:
            raise InvalidGraph(
                f"nodes[{position}].id",
                f"{brief(node_id)} is already the id of nodes[{first}]",
                "give each node its own id",
            )
    return numbers


def _end(edge: Mapping[str, Any], end: str, numbers: dict[str, int], key: str, at: int) -> int:
    try:
        node = edge[end]
        # D3's force layout replaces each end with the node itself.
        return numbers[canonical(node.get("id", node.get("index")) if type(node) is dict else node)]
    except (KeyError, TypeError):
        problem = f"no node has the id {brief(edge[end])}" if end in edge else "missing"
        raise InvalidGraph(f"{key}[{at}].{end}", problem, "use the id of one of `nodes`") from None


def _column(items: Sequence[Mapping[str, Any]], keys: str | list[str]) -> list[Any] | None:
    if not any(key in item for key in _listed(keys) for item in items):
        return None
    if isinstance(keys, str):
        return [item.get(keys) for item in items]
    return [[item.get(key) for key in keys] for item in items]


def _attributes(
    items: Sequence[Mapping[str, Any]], keys: str | list[str], path: str
) -> list[list[Any]] | None:
    keys = _listed(keys)
    if all(item.get(key) is None for item in items for key in keys):
        return None
    rows: list[list[Any]] = [[] for _ in items]
    for position, item in enumerate(items):
        for key in keys:
            value = item.get(key)
            if value is None:
                raise InvalidGraph(
                    f"{path}[{position}].{key}", "missing", f"give it on all of `{path}` or on none"
                )
            value = value.tolist() if hasattr(value, "tolist") else value
            rows[position] += value if isinstance(value, list | tuple) else [value]
    return rows
