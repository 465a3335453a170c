"""DOT, through Graphviz's own parser. Nothing is laid out, so no image or font is opened."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from graphkin.convert.fields import Graph
from graphkin.readers.assembly import Data, Network, graphs_of
from graphkin.readers.source import Options, Source

# Strings, HTML labels and comments. Each runs to the end if it is not closed.
_TEXT = r'"(?:[^"\\]|\\.)*+"?|<(?:[^<>]|<[^<>]*+>?)*+>?'
_COMMENT = r"/\*.*?(?:\*/|\Z)|(?://|#)[^\n]*"
_TOKEN = re.compile(rf"{_COMMENT}|({_TEXT}|->|--|[\w.\x80-\U0010ffff]+|[][{{}},;=:])", re.DOTALL)
_BRACE = re.compile(rf"{_COMMENT}|{_TEXT}|([{{}}])", re.DOTALL)
_LATIN_1 = re.compile(rb'\bcharset\s*=\s*"?(latin-?1|l1|iso[-_]?8859-1)\b', re.IGNORECASE)
_GCC_BLOCK = re.compile(r"fn_\d+_basic_block_\d+")
_BYTES_OF_AN_EDGE = 32

# These only say how to draw, so nobody needs a warning that they were not read.
_DRAWING = re.compile(
    r"(font|label|head|tail|arrow|pen|bg|fill|rank|same|_).+|.*(color|size|sep|width|height|url)"
    r"|style|shape|pos|l?p|xlp|bb|rects|dir|constraint|minlen|len|margin|tooltip|href|group"
    r"|l(head|tail)|peripheries|regular|sides|skew|distortion|orientation|image|overlap|splines"
    r"|ratio|rank|layout|compound|concentrate|center|charset|ordering|page|pad|dpi|decorate",
    re.IGNORECASE,
)


def read(source: Source, options: Options) -> Iterator[Graph]:
    try:
        import pygraphviz
    except ImportError:
        raise source.error("DOT needs pip install pygraphviz, or the extra formats") from None
    with source.binary() as data:
        if _LATIN_1.search(data.read()):
            source = replace(source, encoding="latin-1")
    with source.text() as file:
        text = file.read()
    # The text is decoded already, so a declared character set no longer holds.
    text = re.sub(r'\bcharset\s*=\s*("[^"]*"|[\w-]+)', 'charset="UTF-8"', text)
    if source.limits:
        source.reserve(_expanded_size(text))
    networks = []
    for line, part in _graph_texts(text):
        try:
            drawing = pygraphviz.AGraph(string=part)
            networks += _networks(drawing, options)
        except (ValueError, LookupError):
            problem = (
                f"the graph that starts on line {line} has a syntax error, which dot will show"
            )
            raise source.error(f"is not valid DOT: {problem}") from None
    return graphs_of(networks, lambda network: network, source, options)


def _graph_texts(text: str) -> Iterator[tuple[int, str]]:
    """Each graph of a file and the line that it starts on, as the parser reads only the first."""
    start = depth = 0
    line = 1
    for match in _BRACE.finditer(text):
        if match[1]:
            depth += 1 if match[1] == "{" else -1
            if depth == 0:
                part = text[start : match.end()]
                yield line + part.count("\n", 0, len(part) - len(part.lstrip())), part.lstrip(";")
                start, line = match.end(), line + part.count("\n")
    if set(_TOKEN.findall(text, start)) - {"", ";"}:
        yield line, text[start:]


def _expanded_size(text: str) -> int:
    """An upper bound: {a b} -> {c d} is four edges, and every element has every attribute."""
    tokens = list(filter(None, _TOKEN.findall(text)))
    names = len(set(tokens))
    keys = {key for key, sign in pairwise(tokens) if sign == "="}
    groups: list[tuple[int, int, bool]] = []  # for each open brace: its state outside, and if named
    left = size = edges = members = 0
    is_in_attributes = False
    for at, token in enumerate(tokens):
        if token in "[]" or is_in_attributes:
            is_in_attributes = token != "]"
        elif token == "{":
            is_named = at > 1 and tokens[at - 2].lower() == "subgraph"
            groups.append((left, members, is_named))
            left = size = 0
        elif token == "}" and groups:
            left, before, is_named = groups.pop()
            size = names if is_named else members - before  # a name may add to an earlier subgraph
            edges += left * size
        elif token in ("->", "--"):
            left, size = size, 0
        elif token not in ",;=:" and tokens[at - 1] != ":" and token.lower() != "subgraph":
            is_joined = tokens[at - 1] in ("->", "--", ",") or tokens[at - 1].lower() == "subgraph"
            left, size = (left, size + 1) if is_joined else (0, 1)
            edges, members = edges + left, members + 1
            edges += len(groups) // 8  # a node is a member of every subgraph around it
    return (edges + names) * (_BYTES_OF_AN_EDGE + len(keys))


def _networks(drawing: Any, options: Options) -> list[Network]:
    selection = options.selection
    chosen = {key for field in selection.chosen for key in selection.keys(field)}
    names = drawing.nodes()
    is_gcc = bool(names) and all(map(_GCC_BLOCK.fullmatch, names))

    def keys_of(declared: Any) -> list[str]:
        # GCC's labels are source code, and its weights steer the layout.
        return [key for key in declared if key in chosen or not (is_gcc or _DRAWING.fullmatch(key))]

    def data_of(attributes: Any, keys: list[str]) -> Data:
        data = {key: value for key in keys if (value := attributes[key]) not in (None, "", r"\N")}
        return data | {"pos": data["pos"].replace(",", " ")} if "pos" in data else data

    def is_visible(element: Any) -> bool:
        return "invis" not in (element.attr["style"] or "")

    node_keys, edge_keys = keys_of(drawing.node_attr), keys_of(drawing.edge_attr)
    is_directed = drawing.is_directed()
    networks = []
    for part in (is_gcc and drawing.subgraphs()) or [drawing]:
        network = Network(is_directed, data_of(drawing.graph_attr, keys_of(drawing.graph_attr)))
        if name := (part.name or "").removeprefix("cluster_" * is_gcc):
            network.about["id" if is_gcc else "name"] = name
        network.edges = [
            (str(edge[0]), str(edge[1]), is_directed, data_of(edge.attr, edge_keys))
            for edge in filter(is_visible, part.edges_iter())
        ]
        joined = {end for edge in network.edges for end in edge[:2]}
        network.nodes = {
            str(node): data_of(node.attr, node_keys)
            for node in (names if part is drawing else part.nodes())
            if node in joined or is_visible(node)
        }
        networks.append(network)
    return networks
