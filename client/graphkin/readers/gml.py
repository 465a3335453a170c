"""GML, and edge lists with a dict on each line, through NetworkX."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import networkx as nx

from graphkin.convert.fields import Graph
from graphkin.convert.networks import from_networkx
from graphkin.readers.assembly import finished
from graphkin.readers.display_names import doubt_labels
from graphkin.readers.source import Options, Source

# NetworkX lets whatever a malformed file causes escape from its parsers.
_PARSER_ERRORS = (
    nx.NetworkXError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RuntimeError,
    MemoryError,
)
_MISREAD = re.compile(
    r'(?P<text>"[^"]*"|#.*)'
    r"|(?<=\s)(?P<mantissa>[+-]?\d++(?=[eE][+-]?\d))"
    r"|(?<=\s)(?P<special>[+-]?(?i:inf|nan))\b(?=\s*[]A-Za-z])"
)


def read(source: Source, options: Options) -> Iterator[Graph]:
    def declaring(flag: str, text: str) -> str:
        return re.sub(r"\bgraph\s*\[", rf"\g<0> {flag} 1 ", text, count=1)

    with source.text() as file:
        text = _MISREAD.sub(_respelled, file.read())
    if options.directed and not re.search(r"\bdirected\s+\d", text):
        text = declaring("directed", text)
    with _parsing(source, "GML"):
        try:
            network = nx.parse_gml(text, label=None)
        except nx.NetworkXError as error:
            if "is duplicated" not in str(error):
                raise
            # GML allows parallel edges, but NetworkX wants them announced.
            network = nx.parse_gml(declaring("multigraph", text), label=None)
    if "NAN" in text:
        for data in (*network.nodes.values(), *network.edges.values()):
            for key in [
                k for k, value in data.items() if type(value) is float and math.isnan(value)
            ]:
                del data[key]
    return _graphs(network, source, options)


def _respelled(match: re.Match[str]) -> str:
    """What igraph and others write, as NetworkX wants it: it reads 1e-05 as 1 and a key e."""
    if match["mantissa"]:
        return f"{match[0]}.0"
    if match["special"]:
        return "NAN" if "a" in match[0].lower() else match[0].upper()
    return match[0].replace("\n", "&#10;")


def read_edges_with_dicts(
    lines: Iterator[str], source: Source, options: Options
) -> Iterator[Graph]:
    """Lines such as `a b {'weight': 2}`, which NetworkX writes by default."""
    kind = nx.MultiDiGraph if options.directed else nx.MultiGraph
    listed = list(lines)
    with _parsing(source, "edge list"):
        # NetworkX would take the # of a name or a colour for the start of a comment.
        network = nx.parse_edgelist(listed, comments=None, create_using=kind)
    for graph in _graphs(network, source, options):
        if not options.multigraph:
            del graph["multigraph"]
        yield graph


@contextmanager
def _parsing(source: Source, kind: str) -> Iterator[None]:
    try:
        yield
    except _PARSER_ERRORS as error:
        raise source.error(f"is not valid {kind}: {str(error)[:300]}") from error


def _graphs(network: Any, source: Source, options: Options) -> Iterator[Graph]:
    def convert(network: Any) -> tuple[Graph, dict[str, Any]]:
        graph = from_networkx(network, options.selection)
        if options.multigraph:
            graph["multigraph"] = True
        doubt_labels(graph, options.selection)
        return graph, network.graph

    return finished([network], convert, source, options)
