"""The XML formats: GraphML, GEXF and GXL."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from graphkin.convert.fields import Graph
from graphkin.errors import ConversionError, ReadError
from graphkin.readers.assembly import Data, Network, graphs_of
from graphkin.readers.source import Options, Source

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_INTEGERS = ("int", "integer", "long", "short", "byte", "biginteger")
_REALS = ("float", "double", "bigdecimal")
_PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(_INTEGERS, int),
    **dict.fromkeys(_REALS, float),
    **dict.fromkeys(("bool", "boolean"), lambda text: _BOOLEANS[text.lower()]),
    **{f"list{kind}": json.loads for kind in (*_INTEGERS, *_REALS)},
}


def read_graphml(source: Source, options: Options) -> Iterator[Graph]:
    root = _root(source, "GraphML")
    keys, defaults = {}, {owner: Data() for owner in ("graphml", "graph", "node", "edge")}
    for key in root.iterfind("key"):
        name, kind = key.get("attr.name", key.get("id", "")), key.get("attr.type")
        keys[key.get("id")] = name, kind
        for owner, data in defaults.items():
            if key.get("for", "all") in (owner, "all"):
                _put(data, name, kind, key.findtext("default"))
    _reserve_defaults(source, root, defaults)

    def data_of(element: Element) -> Data:
        data = defaults[element.tag].copy()
        for child in element:
            if child.tag != "data":
                continue
            if len(child):
                data |= _drawn_by_yed(child)
            else:
                name, kind = keys.get(child.get("key")) or (child.get("key", ""), None)
                _put(data, name, kind, child.text)
        return data

    def parse(graph: Element) -> Network:
        if graph.find(".//hyperedge") is not None:
            raise ConversionError("has hyperedges, which are not supported")
        groups = graph.findall(".//node[@yfiles.foldertype]/graph")
        if len(graph.findall(".//graph")) > len(groups):
            raise ConversionError("nested graphs are not supported")
        default = graph.get("edgedefault", "directed" if options.directed else "") == "directed"
        network = Network(default, about_file | data_of(graph))
        network.nodes = {_required(node, "id"): data_of(node) for node in graph.iter("node")}
        for edge in graph.iter("edge"):
            is_directed = _BOOLEANS.get(edge.get("directed", "").lower(), default)
            ends = _required(edge, "source"), _required(edge, "target")
            network.edges.append((*ends, is_directed, data_of(edge)))
        return network

    about_file = data_of(root)
    return graphs_of(root.iterfind("graph"), parse, source, options)


def _drawn_by_yed(drawing: Element) -> Data:
    data: Data = {}
    for element in drawing.iter():
        if element.tag in ("NodeLabel", "EdgeLabel") and "label" not in data:
            _put(data, "label", None, element.text)
        elif element.tag == "Geometry":
            for axis in "xy":
                _put(data, axis, "double", element.get(axis))
        elif element.tag == "Shape":
            _put(data, "shape_type", None, element.get("type"))
    return data


def read_gexf(source: Source, options: Options) -> Iterator[Graph]:
    root = _root(source, "GEXF")

    def parse(graph: Element) -> Network:
        keys, defaults = {}, {"node": Data(), "edge": Data()}
        for attributes in graph.iterfind("attributes"):
            owner = attributes.get("class", "node")
            for key in attributes:
                name, kind = key.get("title", key.get("id", "")), key.get("type")
                keys[owner, key.get("id")] = name, kind
                _put(defaults.setdefault(owner, {}), name, kind, key.findtext("default"))
        _reserve_defaults(source, graph, defaults)

        def data_of(element: Element) -> Data:
            data = defaults[element.tag].copy()
            for name, text in element.items():
                if name not in ("id", "source", "target", "type"):
                    _put(data, name, "double" if name == "weight" else None, text)
            for child in element:
                if child.tag in ("spells", "slices", "parents"):
                    data[child.tag] = None
                for value in child if child.tag == "attvalues" else ():
                    key = value.get("for", value.get("id", ""))  # GEXF 1.0 has id
                    name, kind = keys.get((element.tag, key)) or (key, None)
                    _put(data, name, kind, value.get("value"))
            return data

        default = graph.get("defaultedgetype", "directed" if options.directed else "undirected")
        network = Network(default == "directed", about_file.copy())
        _put(network.about, "name", None, graph.get("name"))
        network.nodes = {_required(node, "id"): data_of(node) for node in graph.iter("node")}
        edges = list(graph.iter("edge"))
        kinds = [edge.get("type", default) for edge in edges]
        # A mutual edge fits either kind of graph: where edges are directed, it is two.
        is_paired = default == "directed" and "undirected" not in kinds
        for edge, kind in zip(edges, kinds, strict=True):
            ends, data = (_required(edge, "source"), _required(edge, "target")), data_of(edge)
            network.edges.append((*ends, kind == "directed" or is_paired, data))
            if kind == "mutual" and is_paired and ends[0] != ends[1]:
                network.edges.append((ends[1], ends[0], True, data))
        return network

    about_file: Data = {}
    for item in root.iterfind("meta/*"):
        _put(about_file, item.tag, None, item.text)
    return graphs_of(root.iterfind("graph"), parse, source, options)


def read_gxl(source: Source, options: Options) -> Iterator[Graph]:
    def data_of(element: Element) -> Data:
        data: Data = {}
        for child in element:
            if child.tag == "type":
                link = next((text for name, text in child.items() if name.endswith("href")), "")
                _put(data, "type", None, link.rpartition("#")[2])
            for value in child if child.tag == "attr" else ():
                name = child.get("name", "")
                if value.tag in ("seq", "tup", "set", "bag"):
                    data[name] = [_typed(x.tag.lower(), (x.text or "").strip()) for x in value]
                elif value.tag not in ("attr", "type"):
                    _put(data, name, value.tag.lower(), value.text)
        return data

    def parse(graph: Element) -> Network:
        if graph.find(".//graph") is not None or graph.find("rel") is not None:
            raise ConversionError("nested graphs and hyperedges are not supported")
        mode = graph.get("edgemode", "undirected" if options.directed is False else "directed")
        network = Network("undirected" not in mode, data_of(graph))
        if name := graph.get("id"):
            network.about.setdefault("name", name)
        network.nodes = {_required(node, "id"): data_of(node) for node in graph.iter("node")}
        network.edges = [
            (
                _required(edge, "from"),
                _required(edge, "to"),
                _BOOLEANS.get(edge.get("isdirected", ""), network.is_directed),
                data_of(edge) if len(edge) else {},
            )
            for edge in graph.iter("edge")
        ]
        return network

    return graphs_of(_root(source, "GXL").iterfind("graph"), parse, source, options)


def _put(data: Data, name: str, kind: str | None, text: str | None) -> None:
    """Blank text is no value, and nor is NaN, which igraph writes for a missing number."""
    if text and (text := text.strip()):
        value = _typed(kind, text) if kind else text
        if not (type(value) is float and math.isnan(value)):
            data[name] = value


def _typed(kind: str | None, text: str) -> Any:
    """A value that is not of its declared type stays text, since nobody may ask for it."""
    try:
        return _PARSERS[kind](text) if kind in _PARSERS else text
    except (ValueError, KeyError, RecursionError):
        return text


def _required(element: Element, name: str) -> str:
    if (value := element.get(name)) is None:
        raise ConversionError(f"one <{element.tag}> has no {name}")
    return value


def _reserve_defaults(source: Source, root: Element, defaults: dict[str, Data]) -> None:
    """A default is written once, but every element has it."""
    if source.limits:
        sizes = {owner: len(str(data)) for owner, data in defaults.items() if data}
        source.reserve(sum(sizes.get(element.tag, 0) for element in root.iter()))


def _root(source: Source, kind: str) -> Element:
    """The document without namespaces, which writers spell in many ways or leave out."""
    try:
        if source.limits:
            with source.binary() as file:
                _refuse_declarations(file)
        with source.binary() as file:
            root = ElementTree.parse(file).getroot()
    except (ElementTree.ParseError, expat.ExpatError, ValueError, LookupError) as error:
        if isinstance(error, ReadError):
            raise
        raise source.error(f"is not valid {kind}: {error}") from None
    for element in root.iter() if root.tag.startswith("{") else ():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag != kind.lower():
        problem = f"its root element is <{root.tag[:60]}>, not <{kind.lower()}>"
        raise source.error(f"is not valid {kind}: {problem}")
    return root


def _refuse_declarations(file: IO[bytes]) -> None:
    """Entities and default attributes can expand a small file. External ones are never fetched."""

    def on_doctype(name: str, system: str | None, public: str | None, has_own: bool) -> None:
        if has_own:
            raise ValueError("its DOCTYPE declares entities or attributes: write them out")

    def on_element(name: str, attributes: dict[str, str]) -> None:
        raise StopIteration

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler, parser.StartElementHandler = on_doctype, on_element
    with suppress(StopIteration):
        parser.Parse(file.read(), True)
