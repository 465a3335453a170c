"""GraphML, GEXF and GML, through NetworkX."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from xml.etree import ElementTree

import networkx as nx
from networkx.readwrite.gexf import GEXFReader
from networkx.readwrite.graphml import GraphMLReader

from graphkin.convert.fields import Graph
from graphkin.convert.networks import from_networkx
from graphkin.convert.records import plain
from graphkin.errors import ConversionError, ReadError
from graphkin.readers.display_names import doubt_labels
from graphkin.readers.source import Options, Source, is_comment

# NetworkX lets whatever a malformed file causes escape from its parsers.
_PARSER_ERRORS = (
    nx.NetworkXError,
    ElementTree.ParseError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RuntimeError,
)

# The numbers of GEXF 1.3 that NetworkX lacks. Any other type that it lacks is read as text.
_GEXF_NUMBERS = {"byte": int, "short": int, "biginteger": int, "bigdecimal": float}
_GEXF_LISTS = {
    f"list{kind}": json.loads for kind in ("integer", "long", "float", "double", *_GEXF_NUMBERS)
}

# igraph writes 1e-05, which NetworkX would read as 1 followed by a key named e.
_GML_TEXT_OR_BARE_MANTISSA = re.compile(r'("[^"]*"|#.*)|(?<=\s)[+-]?\d+(?=[eE][+-]?\d)')


def read_graphml(source: Source, options: Options) -> Iterator[Graph]:
    def parse() -> Iterator[Any]:
        root, namespace = _xml(source, "graphml")
        for key in root.iterfind("{*}key"):
            key.attrib = {"attr.name": key.get("id", ""), "attr.type": "string"} | key.attrib
            key[:] = [child for child in key if child.text]  # or an empty default reads "None"
        groups = root.findall(".//{*}node[@yfiles.foldertype][{*}graph]")
        for group in groups:
            group.set("yfiles.foldertype", "group")  # NetworkX would skip a closed group's nodes
        graphs = root.findall("{*}graph")
        if len(root.findall(".//{*}graph")) > len(graphs) + len(groups):
            raise ValueError("nested graphs are not supported")
        reader = GraphMLReader()
        reader.NS_GRAPHML = namespace
        keys, defaults = reader.find_graphml_keys(root)
        for graph in graphs:
            _settle_direction(graph, "edgedefault", "directed", options)
            reader.multigraph, reader.edge_ids = False, {}
            network = reader.make_graph(graph, keys, {})
            for owner in ("graph", "node", "edge"):
                network.graph[f"{owner}_default"] = {
                    keys[key]["name"]: value
                    for key, value in defaults.items()
                    if keys[key]["for"] in (owner, "all", None)
                }
            yield network

    return _graphs(parse, "GraphML", source, options)


def read_gexf(source: Source, options: Options) -> Iterator[Graph]:
    def parse() -> Iterator[Any]:
        root, namespace = _xml(source, "gexf")
        reader = GEXFReader()
        reader.NS_GEXF = namespace
        known = reader.python_type | _GEXF_NUMBERS | _GEXF_LISTS
        reader.python_type = defaultdict(lambda: str, known)
        for graph in root.iterfind("{*}graph"):
            graph.attrib.pop("timeformat", None)  # times stay text, so that one may be absent
            _settle_direction(graph, "defaultedgetype", "type", options)
            # A node that holds nodes may hold their edges, but NetworkX reads only one list.
            edges = ElementTree.Element(graph.tag.removesuffix("graph") + "edges")
            edges.extend(graph.findall(".//{*}edge"))
            graph.insert(0, edges)
            yield reader.make_graph(graph)

    return _graphs(parse, "GEXF", source, options)


def read_gml(source: Source, options: Options) -> Iterator[Graph]:
    def declaring(flag: str, text: str) -> str:
        return re.sub(r"\bgraph\s*\[", rf"\g<0> {flag} 1 ", text, count=1)

    def parse() -> Iterator[Any]:
        with source.text() as file:
            text = _GML_TEXT_OR_BARE_MANTISSA.sub(lambda m: m[1] or f"{m[0]}.0", file.read())
        if options.directed and not re.search(r"\bdirected\s+\d", text):
            text = declaring("directed", text)
        try:
            yield nx.parse_gml(text, label=None)
        except nx.NetworkXError as error:
            if "is duplicated" not in str(error):
                raise
            # GML allows parallel edges, but NetworkX wants them announced.
            yield nx.parse_gml(declaring("multigraph", text), label=None)

    return _graphs(parse, "GML", source, options)


def read_networkx_edge_list(source: Source, options: Options) -> Iterator[Graph]:
    """Lines such as `a b {'weight': 2}`, which NetworkX writes by default."""

    def parse() -> Iterator[Any]:
        kind = nx.MultiDiGraph if options.directed else nx.MultiGraph
        with source.text() as text:
            # NetworkX would also take the # of a name or a colour for the start of a comment.
            lines = (line for line in text if not is_comment(line))
            yield nx.parse_edgelist(lines, comments=None, create_using=kind)

    for graph in _graphs(parse, "edge list", source, options):
        if not options.multigraph:
            del graph["multigraph"]
        yield graph


def _xml(source: Source, name: str) -> tuple[ElementTree.Element, str]:
    """The root and its namespace, which writers spell in many ways or leave out."""
    with source.binary() as file:
        root = ElementTree.parse(file).getroot()
    namespace, _, tag = root.tag.lstrip("{").rpartition("}")
    if tag != name:
        raise ValueError(f"its root element is <{tag}>, not <{name}>")
    return root, namespace


def _settle_direction(
    graph: ElementTree.Element, graph_key: str, edge_key: str, options: Options
) -> None:
    """Any edge may override the graph's direction, whereas NetworkX goes by the graph's alone."""
    default = graph.get(graph_key, "directed" if options.directed else "undirected")
    edges = graph.findall(".//{*}edge")
    # A mutual edge fits either kind of graph: where edges are directed, it is two.
    kinds = {edge.get(edge_key, default) for edge in edges} - {"mutual"} or {default}
    is_directed, *others = {kind in ("directed", "true", "1") for kind in kinds}
    if others:
        raise ValueError("it mixes directed and undirected edges: make them all one kind")
    graph.set(graph_key, "directed" if is_directed else "undirected")
    for edge in edges:
        edge.set(edge_key, edge.get(edge_key, default) if is_directed else "undirected")


def _graphs(
    parse: Callable[[], Iterable[Any]], kind: str, source: Source, options: Options
) -> Iterator[Graph]:
    options.use_graph_keys()
    try:
        networks = list(parse())
    except ReadError:
        raise
    except _PARSER_ERRORS as error:
        raise source.error(f"is not valid {kind}: {str(error)[:300]}") from error
    for number, network in enumerate(networks, 1):
        _apply_defaults(network)
        try:
            graph = from_networkx(network, options.selection)
        except ConversionError as error:
            options.reject(source.error(error, f"graph {number}" if len(networks) > 1 else None))
            continue
        if options.multigraph:
            graph["multigraph"] = True
        options.describe(graph, plain(network.graph), source)
        doubt_labels(graph, options.selection)
        yield graph


def _apply_defaults(network: Any) -> None:
    """NetworkX sets aside the default values that a file declares."""
    owners = {
        "graph": [network.graph],
        "node": network.nodes.values(),
        "edge": network.edges.values(),
    }
    for owner, records in owners.items():
        defaults = network.graph.pop(f"{owner}_default", None)
        if defaults and isinstance(defaults, dict):
            for data in records:
                data.update(defaults | data)
