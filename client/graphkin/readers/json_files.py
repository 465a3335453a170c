"""JSON and NDJSON: compact, node-link, Cytoscape, JSON Graph Format and `edge_index` records."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from graphkin.convert.edge_index import from_edge_index
from graphkin.convert.fields import DEFAULT_KEYS, Graph, compact_key, listed
from graphkin.convert.records import GRAPH_KEYS, from_node_link, set_directions
from graphkin.errors import ConversionError
from graphkin.readers.display_names import doubt_labels
from graphkin.readers.source import Options, Source
from graphkin.readers.typed_json import plain_node_link

_decode = msgspec.json.Decoder().decode
# The items of a top-level array are decoded one at a time, as objects outweigh their text tenfold.
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_starts_as_pairs = re.compile(rb"\[\s*[\[\]]").match

_DATA_KEYS = frozenset({"edges", "num_nodes", "node_ids", *map(compact_key, DEFAULT_KEYS)})
_COMPACT_KEYS = _DATA_KEYS | {"directed", "multigraph", "stereo", *GRAPH_KEYS}
_STRUCTURE_KEYS = frozenset({"edges", "links", "nodes", "graph", "elements", "edge_index"})
_LAYOUT_KEYS = _STRUCTURE_KEYS | {"directed", "multigraph", "adjacency", "hyperedges", "options"}
_END_KEYS = (("source", "target"), ("from", "to"))


def read_document(source: Source, options: Options) -> Iterator[Graph]:
    options.use_graph_keys()
    with source.text() as file:
        text = file.read()
    try:
        items = _split(text) if re.match(r"\s*\[", text) else None
        if items is not None and not (items and _is_element(_decode(items[0]))):
            for index, item in enumerate(items):
                yield from _graphs(item, source, f"item {index}", options)
        else:
            yield from _graphs(text, source, None, options)
    except (msgspec.DecodeError, RecursionError) as error:
        if "trailing characters" in str(error) and re.match(r"\s*\{.*\}\s*\n", text):
            yield from read_lines(source, options)
            return
        offset = re.search(r"\(byte (\d+)\)", str(error))
        line = offset and text.encode().count(b"\n", 0, int(offset[1])) + 1
        raise source.error(_explained(error, text), f"line {line}" if line else None) from None


def read_lines(source: Source, options: Options) -> Iterator[Graph]:
    options.use_graph_keys()
    with source.text() as file:
        for number, line in enumerate(file, 1):
            if number == 1 and line.lstrip().startswith("["):
                yield from read_document(source, options)
                return
            if line.isspace():
                continue
            if '"nodes"' not in line and (graph := _as_text(line, options)):
                yield graph
                continue
            try:
                yield from _graphs(line, source, f"line {number}", options)
            except (msgspec.DecodeError, RecursionError) as error:
                options.reject(source.error(_explained(error, line), f"line {number}"))


def _explained(error: Exception, text: str) -> str:
    if isinstance(error, RecursionError):
        return "is nested too deeply"
    if not text.strip():
        return "is empty"
    if re.search(r"[:,\[]\s*-?(NaN|Infinity)\b", text):
        return f"{error}; JSON has no NaN or Infinity, so replace or remove them"
    return str(error)


def _graphs(text: Any, source: Source, place: str | None, options: Options) -> Iterator[Graph]:
    is_default = not options.selection.chosen and options.directed is None
    if is_default and options.leaves_compact_graphs and (found := plain_node_link(text)):
        graph, is_jgf = found
        if is_jgf:
            doubt_labels(graph, options.selection)
        yield graph
        return
    if kept := _as_text(text, options):
        yield kept
        return
    value = _decode(text)
    if _is_ready(value) and options.leaves_compact_graphs:
        yield value
        return
    is_wrapped = isinstance(value, dict) and isinstance(value.get("graphs"), list)
    for index, record in enumerate(value["graphs"] if is_wrapped else [value]):
        try:
            graph, about = _translated(record, options, is_wrapped)
        except ConversionError as error:
            within = ", ".join(filter(None, (place, f"graphs[{index}]" * is_wrapped)))
            options.reject(source.error(error, within or None))
            continue
        options.describe(graph, about, source)
        yield graph


def _as_text(text: Any, options: Options) -> Graph | None:
    """If text is wanted and it is plainly a compact graph, its members as JSON, but for the id."""
    # A record that is to be skipped must be found faulty here, and not by the service.
    if not (options.text.is_on and options.leaves_compact_graphs and options.on_error == "raise"):
        return None
    try:
        graph: Graph = _members(text)
        if not (graph.keys() <= _COMPACT_KEYS and _starts_as_pairs(graph.get("edges", b""))):
            return None
        if "id" in graph:
            graph["id"] = _decode(graph["id"])
    except (msgspec.DecodeError, RecursionError):
        return None
    return graph


def _is_ready(value: Any) -> bool:
    """Whether `value` is plainly a compact graph, which most records are."""
    return (
        type(value) is dict
        and type(edges := value.get("edges")) is list
        and value.keys() <= _COMPACT_KEYS
        and (not edges or type(edges[0]) is list)
    )


def _translated(record: Any, options: Options, is_wrapped: bool) -> tuple[Graph, dict[str, Any]]:
    """A record's graph, and the data that it gives about the graph as a whole."""
    if isinstance(record, list) and record and all(map(_is_element, record)):
        record = {"elements": record}
    if not isinstance(record, dict):
        raise ConversionError('a graph must be an object, such as {"edges": [[0, 1]]}')
    inner = _object(record, "graph")
    if "elements" in record:
        about = _pairs(record, "data")
        graph = _cytoscape(record, options)
    elif "edge_index" in record or "edge_index" in inner:
        about = inner | record
        graph = from_edge_index(about, options.selection, options.directed)
        graph |= {"multigraph": True} if options.multigraph else {}
        named = (options.id_column, options.target_column, *options.metadata_columns)
        about = {
            key: value
            for key, value in about.items()
            if key in named or not (type(value) is list or key in ("y", "num_nodes"))
        }
    elif _is_jgf(record, is_wrapped):
        about = record if "nodes" in record else inner
        graph = _json_graph_format(about, options)
        about = _object(about, "metadata") | about
    elif "nodes" in record or "links" in record or _has_edge_objects(record):
        record = _with_edges(record)
        about = _object(record, "attributes") | _object(record, "graph") | record
        if type(about.get("attributes")) is dict:
            del about["attributes"]
        graph = _node_link(record, options)
    elif "smiles" in record and _DATA_KEYS.isdisjoint(record):
        graph, about = _molecule(record, options)
    elif not _DATA_KEYS.isdisjoint(record):
        for flag, value in (("directed", options.directed), ("multigraph", options.multigraph)):
            if value:
                record.setdefault(flag, True)
        if isinstance(record.get("features"), dict) and "node_labels" not in record:
            _label_as_graph2vec(record)
        about = _object(record, "metadata") | record
        named = (options.id_column, options.target_column, *options.metadata_columns)
        return record, {key: about[key] for key in named if key in about}
    else:
        raise ConversionError(
            f"has {listed(record) or 'no keys'}, but not edges, nodes, edge_index or smiles"
        )
    own = {key: about[key] for key in GRAPH_KEYS if about.get(key) is not None}
    about = {key: value for key, value in about.items() if key not in _LAYOUT_KEYS}
    return own | graph, _object(about, "metadata") | about


def _molecule(record: dict[str, Any], options: Options) -> tuple[Graph, dict[str, Any]]:
    from graphkin.convert.molecules import from_smiles

    about = dict(record)
    text, standardize = about.pop("smiles"), about.pop("standardize", False)
    if not isinstance(text, str):
        raise ConversionError("smiles must be text")
    options.use("standardize")
    graph = from_smiles(text, options.standardize or standardize is True)
    graph["metadata"] |= _object(about, "metadata")
    return graph, about


def _label_as_graph2vec(record: dict[str, Any]) -> None:
    """graph2vec and Karate Club give each node's label by its number, under `features`."""
    features = record.pop("features")
    try:
        labels = {int(node): label for node, label in features.items()}
        nodes = sorted({*labels, *chain.from_iterable(record.get("edges", ()))})
        position = {node: index for index, node in enumerate(nodes)}
        record["edges"] = [[position[a], position[b]] for a, b in record.get("edges", ())]
    except (TypeError, ValueError):
        raise ConversionError("features and edges must name nodes by whole numbers") from None
    record["node_labels"] = list(map(labels.get, nodes))
    if nodes != list(range(len(nodes))):
        record["node_ids"] = nodes


def _object(record: dict[str, Any], key: str) -> dict[str, Any]:
    value = record.get(key)
    return value if isinstance(value, dict) else {}


def _objects(record: dict[str, Any], key: str) -> list[dict[str, Any]]:
    values = record.get(key) or []
    if not isinstance(values, list) or set(map(type, values)) - {dict}:
        example = '{"id": "a"}' if key == "nodes" else '{"source": "a", "target": "b"}'
        raise ConversionError(f"{key} must be a list of objects, such as {example}")
    return values


def _has_edge_objects(record: dict[str, Any]) -> bool:
    edges = record.get("edges")
    return isinstance(edges, list) and bool(edges) and isinstance(edges[0], dict)


def _with_edges(record: dict[str, Any]) -> dict[str, Any]:
    """The record with its edges under `edges` or `links`, whatever key they came under."""
    if "edges" in record or "links" in record:
        return record
    if (rows := record.get("adjacency")) is not None:
        nodes = _objects(record, "nodes")
        if not isinstance(rows, list) or len(rows) != len(nodes):
            raise ConversionError("adjacency must have a list of neighbours for each node")
        edges, done = [], set()
        for node, row in zip(nodes, rows, strict=True):
            for link in _objects({"adjacency": row}, "adjacency"):
                # An undirected edge is listed at both its ends.
                if record.get("directed") or repr(link.get("id")) not in done:
                    edges.append(link | {"source": node.get("id"), "target": link.get("id")})
            done.add(repr(node.get("id")))
        return record | {"edges": edges, "graph": _pairs(record, "graph")}
    keys = [
        key
        for key, value in record.items()
        if key != "nodes" and type(value) is list and value and type(value[0]) in (dict, list)
    ]
    if len(keys) > 1 or (keys and not _end_keys(record[keys[0]][0])):
        raise ConversionError(
            f"has no edges or links: if {listed(keys)} holds them, name it edges and give each "
            'a source and a target; if there are none, add "edges": []'
        )
    return {("edges" if key in keys else key): value for key, value in record.items()}


def _end_keys(edge: Any) -> tuple[str, str] | None:
    return next((keys for keys in _END_KEYS if type(edge) is dict and keys[0] in edge), None)


def _node_link(record: dict[str, Any], options: Options) -> Graph:
    if record.get("edges") and record.get("links"):
        raise ConversionError("has both edges and links: keep one")
    nodes = _objects(record, "nodes")
    edges = _objects(record, "links" if record.get("links") else "edges")
    directed = record.get("directed", options.directed)
    multigraph = record.get("multigraph", options.multigraph)
    if is_visjs := bool(edges) and "source" not in edges[0] and "from" in edges[0]:
        for edge in edges:
            edge |= {new: edge.pop(old) for new, old in zip(*_END_KEYS, strict=True) if old in edge}
    if is_graphology := bool(nodes) and "key" in nodes[0] and "id" not in nodes[0]:
        declared = _object(record, "options")
        if "type" in declared or any("undirected" in edge for edge in edges):
            directed = declared.get("type") != "undirected"
        multigraph = declared.get("multi", multigraph)
        for item in (*nodes, *edges):
            if type(item.get("attributes")) is dict:
                item.update(item.pop("attributes") | item)
        for node in nodes:
            node["id"] = node.get("key")
    elif nodes and edges and "id" not in nodes[0] and "name" in nodes[0]:
        names = [node.get("name") for node in nodes]
        if isinstance(edges[0].get("source"), str) and edges[0]["source"] in names:
            for node, name in zip(nodes, names, strict=True):  # D3 may link nodes by name
                node["id"] = name
    directions = []
    if is_graphology:
        directions = [not edge.pop("undirected", False) and bool(directed) for edge in edges]
    elif is_visjs and any("arrows" in edge for edge in edges):
        directions = [bool(edge.pop("arrows", directed)) for edge in edges]
    graph = from_node_link(
        nodes, edges, options.selection, directed=directed, multigraph=multigraph
    )
    set_directions(graph, directions)
    if is_visjs or is_graphology:
        doubt_labels(graph, options.selection)
    return graph


def _is_element(value: Any) -> bool:
    """Whether `value` is one of Cytoscape's nodes or edges, rather than a graph with `data`."""
    has_data = isinstance(value, dict) and isinstance(value.get("data"), dict)
    return has_data and _STRUCTURE_KEYS.isdisjoint(value)


def _pairs(record: dict[str, Any], key: str) -> dict[str, Any]:
    """NetworkX writes a graph's own data as a list of pairs."""
    try:
        return dict(record.get(key, ()))
    except (TypeError, ValueError):
        return {}


def _cytoscape(record: dict[str, Any], options: Options) -> Graph:
    groups = record["elements"]
    if not isinstance(groups, dict):
        groups = {"nodes": [], "edges": []}
        for element in _objects(record, "elements"):
            has_ends = _object(element, "data").keys() >= {"source", "target"}
            is_edge = element["group"] == "edges" if element.get("group") else has_ends
            groups["edges" if is_edge else "nodes"].append(element)
    nodes, edges = ([_object(x, "data") for x in _objects(groups, k)] for k in ("nodes", "edges"))
    # NetworkX, which adds `multigraph`, keeps the id that edges use under `value`.
    for node in nodes if "multigraph" in record else ():
        if "value" in node:
            node["id"] = node.pop("value")
    graph = _node_link(record | {"nodes": nodes, "edges": edges}, options)
    doubt_labels(graph, options.selection)
    return graph


def _is_jgf(record: dict[str, Any], is_wrapped: bool) -> bool:
    if "nodes" not in record:
        return "nodes" in _object(record, "graph")
    if isinstance(record["nodes"], dict):
        return True
    # In a list of graphs, only its own keys tell the first JSON Graph Format from node-link.
    if not is_wrapped or {"links", "graph"} & record.keys():
        return False
    return (
        not {"type", "label"}.isdisjoint(record)
        or any("metadata" in node for node in _objects(record, "nodes"))
        or any("relation" in edge for edge in _objects(record, "edges"))
    )


def _json_graph_format(record: dict[str, Any], options: Options) -> Graph:
    if record.get("hyperedges"):
        raise ConversionError("has hyperedges, which are not supported")
    keyed = _object(record, "nodes")
    nodes = (
        [_object(keyed, name) | {"id": name} for name in keyed]
        if isinstance(record["nodes"], dict)
        else _objects(record, "nodes")
    )
    edges = _objects(record, "edges")
    for item in nodes + edges:
        if "metadata" in item:
            item.update(_object(item, "metadata") | item)
            del item["metadata"]
    directed = record.get("directed")
    if directed is None:
        directed = options.directed is not False
    edge_keys: set[str] = set().union(*edges)
    flags = [edge.pop("directed", None) for edge in edges] if "directed" in edge_keys else []
    if "relation" in edge_keys and "edge_label" not in options.selection.chosen:
        for edge in edges:
            edge["label"] = edge.pop("relation", None)
    graph = from_node_link(
        nodes, edges, options.selection, directed=directed, multigraph=options.multigraph
    )
    set_directions(graph, [(directed if flag is None else flag) is True for flag in flags])
    doubt_labels(graph, options.selection)
    return graph
