"""SIF, with a node's interactions on each line, and graph6, with a graph on each."""

from collections.abc import Iterator
from typing import Any

from graphkin.convert.fields import Graph
from graphkin.readers.source import Options, Source, is_comment, is_hash_name

_GRAPH6_LETTERS = bytes(range(63, 127))
_BYTES_OF_A_NODE = _BYTES_OF_A_LETTER = 32  # a letter is up to six edges


def read_sif(source: Source, options: Options) -> Iterator[Graph]:
    options.use("directed", "multigraph")
    with source.text() as file:
        text = file.read()
    lines = text.split("\n")
    # The format's rule: one tab anywhere makes tabs the delimiter, so that names may hold spaces.
    delimiter = "\t" if "\t" in text and any("\t" in line.strip() for line in lines) else None
    position: dict[str, int] = {}
    number = position.setdefault
    edges, labels = [], []
    for place, line in enumerate(lines, 1):
        cells = line.split(delimiter)
        if delimiter:
            cells = list(filter(None, map(str.strip, cells)))
        if not cells or (cells[0][0] in "#%`~" and is_comment(line) and not is_hash_name(cells[0])):
            continue
        if len(cells) == 2:
            problem = "needs a node, an interaction and one or more other nodes, or a node alone"
            options.reject(source.error(problem, f"line {place}"))
            continue
        first = number(cells[0], len(position))
        for name in cells[2:]:
            edges.append([first, number(name, len(position))])
            labels.append(cells[1])
    if not position:
        return
    graph: Graph = {"num_nodes": len(position), "edges": edges, "node_ids": list(position)}
    if labels:
        graph["edge_labels"] = labels
    if options.directed:
        graph["directed"] = True
    if options.multigraph:
        graph["multigraph"] = True
    elif len(set(labels)) > 1:
        _keep_distinct_interactions(graph)
    yield graph


def _keep_distinct_interactions(graph: Graph) -> None:
    """Two kinds of interaction between a pair are parallel edges, but a repeated one is not."""
    pairs = [(a, b) if a < b or "directed" in graph else (b, a) for a, b in graph["edges"]]
    distinct = dict.fromkeys(zip(pairs, graph["edge_labels"], strict=True))
    if len(distinct) > len(set(pairs)):
        graph["edges"] = [list(pair) for pair, _ in distinct]
        graph["edge_labels"] = [label for _, label in distinct]
        graph["multigraph"] = True


def read_graph6(source: Source, options: Options) -> Iterator[Graph]:
    """And sparse6, whose lines start with a colon."""
    import networkx as nx

    expanded = 0
    with source.text() as text:
        for place, line in enumerate(text, 1):
            code = line.strip().removeprefix(">>graph6<<").removeprefix(">>sparse6<<").encode()
            if not code:
                continue
            try:
                if (letters := code.removeprefix(b":")).translate(None, _GRAPH6_LETTERS):
                    raise ValueError("it has other characters than ? to ~")
                if (size := _declared_nodes(letters)) >= 2**31:
                    raise ValueError(f"it declares {size:,} nodes")
                expanded += size * _BYTES_OF_A_NODE + len(code) * _BYTES_OF_A_LETTER
                source.reserve(expanded)
                network: Any = (nx.from_graph6_bytes if letters == code else nx.from_sparse6_bytes)(
                    code
                )
            except (nx.NetworkXError, ValueError, IndexError) as error:
                problem = f"is not graph6 or sparse6: {error}"
                options.reject(source.error(problem, f"line {place}"))
                continue
            edges = (
                [[a, b] for a, b in network.edges()]
                if network.is_multigraph()
                else [[a, b] for a, near in network.adjacency() for b in near if a <= b]
            )
            yield {"num_nodes": size, "edges": edges} | (
                {"multigraph": True} if network.is_multigraph() else {}
            )


def _declared_nodes(code: bytes) -> int:
    digits = code[2:8] if code[:2] == b"~~" else code[1:4] if code[:1] == b"~" else code[:1]
    return sum(digit - 63 << 6 * place for place, digit in enumerate(reversed(digits)))
