"""Edge lists without the usual header: what their comments declare, and what their lines show."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, takewhile

from graphkin.convert.columns import matching_pairs
from graphkin.convert.fields import Graph, warn
from graphkin.readers import edge_list
from graphkin.readers.source import Options, Source, is_comment, is_hash_name
from graphkin.readers.table import (
    WHITESPACE,
    Row,
    Table,
    data_lines,
    first_lines,
    guess_delimiter,
    split_rows,
)

_SNAP = re.compile(r"#\s*(un)?directed\b", re.IGNORECASE)
_KONECT = re.compile(r"%\s*(sym|asym|bip)\b\s*(\w*)")
_REPEATS_COUNT = re.compile("positive|dynamic|multi.*")
# Seconds or milliseconds since 1970, or a date.
_TIME = re.compile(r"[1-9]\d{8,12}(\.\d+)?|1\.?\d*[eE]\+?(0?9|12)|\d{4}-\d\d-\d\d.*")
_WHOLE = re.compile(r"\d+(\.0*)?|\d(\.\d*)?[eE]\+\d+")  # as numpy.savetxt writes them too
_NUMBER = re.compile(r"[-+\d.,eE]*")
_BYTES_OF_A_NODE = 16
_TITLE_CURE = "start a title with '# ', or put the header source and target above the nodes"


def read_table(table: Table, options: Options) -> Iterator[Graph]:
    """Read a table of edges, obeying the comments that SNAP and KONECT put above theirs."""
    is_bipartite = False
    for line in takewhile(
        lambda line: line.isspace() or is_comment(line), first_lines(table.source)
    ):
        if snap := _SNAP.match(line):
            options = replace(options, directed=not snap[1])
        elif konect := _KONECT.match(line):
            is_bipartite = konect[1] == "bip"
            multigraph = options.multigraph or bool(_REPEATS_COUNT.fullmatch(konect[2]))
            options = replace(options, directed=konect[1] == "asym", multigraph=multigraph)
    rows = _rows(data_lines(table.source), table.delimiter)[bool(table.header_row) :]
    # Among numbered nodes, #5 6 is an edge that was commented out.
    has_words = not rows or not all(cell.isdecimal() for row in rows for cell in row[:2])
    return edge_list.read(replace(table, has_hash_names=has_words), options, is_bipartite)


def read_named_pair(source: Source, options: Options) -> Iterator[Graph] | None:
    """Read a table whose ends are headed as protein1 and protein2 are, if this is one."""
    table = Table.find(source, lambda row: bool(matching_pairs(row)))
    if table is None or not table.is_at_top():
        return None
    if not is_header(table, pairs := matching_pairs(table.header)):
        return None
    if len(pairs) > 1:
        choices = " or ".join(map(repr, pairs[:6]))
        raise source.error(
            f"several pairs of columns could be the ends: pass edge_columns, {choices}"
        )
    return read_table(table, replace(options, edge_columns=pairs[0]))


def is_header(table: Table, pairs: list[tuple[str, str]]) -> bool:
    """Not if the nodes below are named in the same way, as node3 is below node1 and node2."""
    stems = {pair[0][:-1] for pair in pairs if pair[0][:-1] == pair[1][:-1]}
    cells = chain.from_iterable(next(table.chunks(), ((), []))[1])
    if len(table.header) > 3 or (stems == {"node"} and table.delimiter != WHITESPACE):
        return True
    return not any(cell.rstrip("0123456789") in stems or cell[:-1] in stems for cell in cells)


def is_plainly_edges(source: Source) -> bool:
    """Whether the first line of a .csv or .txt is an edge, and no header of unknown names."""
    lines = data_lines(source)
    first, *others = _rows(lines, guess_delimiter(list(lines.values())))
    if not 2 <= len(first) <= 4 or not all(
        _NUMBER.fullmatch(c) or _TIME.fullmatch(c) for c in first[2:]
    ):
        return False
    ends = set(first[:2])
    return all(map(_WHOLE.fullmatch, ends)) or any(
        not ends.isdisjoint(row[:2]) for row in others if row != first
    )


def read_headless(source: Source, options: Options) -> Iterator[Graph]:
    """Two nodes on each line, then perhaps a weight, a time and more."""
    lines = data_lines(source)
    if not lines:  # unless every line starts with a name such as #graphs
        numbered = enumerate(map(str.strip, first_lines(source)), 1)
        lines = {number: line for number, line in numbered if is_hash_name(line)}
    bare = [line.partition("{")[0].strip() for line in lines.values()]
    delimiter = guess_delimiter(bare)
    rows = _rows(dict(enumerate(bare)), delimiter)
    counts = _counts(source, rows, delimiter, min(lines, default=0))
    if not counts:
        _refuse_unlike_first_line(source, dict(zip(lines, bare, strict=True)))
    if any(
        " {" in line.replace("\t", " ") and line.rstrip().endswith("}") for line in lines.values()
    ):
        from graphkin.readers.gml import read_edges_with_dicts

        with source.text() as text:
            edges = (x for x in text if not is_comment(x) or (is_hash_name(x) and "{" in x))
            yield from read_edges_with_dicts(edges, source, options)
        return
    first_row = min(lines) + 1 if counts else _first_edge(source, delimiter)
    table = Table(
        source,
        delimiter,
        _header(rows[bool(counts) :]),
        0,
        first_row=first_row,
    )
    for graph in read_table(table, options):
        if counts:
            _add_lone_nodes(graph, counts)
        else:
            _refuse_lone_words(graph, source)
        yield graph


def _first_edge(source: Source, delimiter: str) -> int:
    """Lines at the top such as "#user friend" are comments, unless their names or # recur."""
    first = min(data_lines(source), default=1)
    rows = _rows(dict(enumerate(first_lines(source))), delimiter)
    above = {cell for row in rows[: first - 1] if row and is_hash_name(row[0]) for cell in row[:2]}
    below = {cell for row in rows[first - 1 :] for cell in row[:2]}
    return 1 if above & below or any(map(is_hash_name, below)) else first


def _rows(lines: dict[int, str], delimiter: str) -> list[Row]:
    rows = split_rows(
        (line.rstrip(delimiter) or line for line in lines.values()), delimiter, strict=False
    )
    return [[cell.strip() for cell in row] for row in rows]


def _header(rows: list[Row]) -> Row:
    names = ["source", "target"]
    for column in range(2, max(map(len, rows), default=0)):
        cells = [row[column] for row in rows if row[column:] and row[column]]
        name = (
            "time"
            if cells and all(map(_TIME.fullmatch, cells))
            else "weight"
            if column == 2
            else ""
        )
        names.append(name if name and name not in names else f"column {column + 1}")
    return names


def _counts(source: Source, rows: list[Row], delimiter: str, place: int) -> int:
    """The number of nodes, if the first line counts the nodes and the edges below it."""
    if (
        len(rows) < 3
        or not rows[0]
        or not all(cell.isdecimal() and len(cell) < 10 for cell in rows[0])
    ):
        return 0
    *sides, edges = map(int, rows[0])
    if len(set(sides)) != 1 or len(sides) > 2 or edges < len(rows) - 1:
        return 0
    names: set[str] = set()
    for numbers, chunk in Table(source, delimiter, _header(rows), 0, first_row=place + 1).chunks():
        names.update(cell for row in chunk for cell in row[:2])
        edges -= len(numbers)
        if edges < 0 or not all(
            x.isdecimal() and len(x) < 10 and int(x) <= sides[0]
            for row in chunk[:50]
            for x in row[:2]
        ):
            return 0
    if edges or not all(
        name.isdecimal() and len(name) < 10 and int(name) <= sides[0] for name in names
    ):
        return 0
    line = " ".join(rows[0])
    # Three counts, as in Matrix Market, would be a loop whose weight is the number of edges.
    if len(sides) == 1 and (rows[0][0] in names or max(map(int, names)) < sides[0] - 1):
        raise source.error(
            f"{line!r} could count the nodes and edges, or be an edge: {_TITLE_CURE}",
            f"row {place}",
        )
    source.reserve(sides[0] * _BYTES_OF_A_NODE)
    warn(f"{line!r} was read as the numbers of nodes and edges; if it is an edge, add a header")
    return sides[0]


def _add_lone_nodes(graph: Graph, count: int) -> None:
    listed = set(map(int, graph["node_ids"]))
    start = int(0 not in listed)
    graph["node_ids"] += [str(node) for node in range(start, start + count) if node not in listed]
    graph["num_nodes"] = len(graph["node_ids"])


def _refuse_unlike_first_line(source: Source, lines: dict[int, str]) -> None:
    """Any words could be nodes, so a first line that is unlike the rest is ambiguous."""
    if len(lines) < 2:
        return
    shapes, ends = [], []
    for line in lines.values():
        delimiter = guess_delimiter([line])
        cells = _rows({0: line}, delimiter)[0] if line else []
        ends.append([cell for cell in cells[:2] if cell])
        shapes.append((delimiter, "\t" in line, len(cells), [end.isdecimal() for end in ends[-1]]))
    words = {end for end in ends[0] if not end.isdecimal()}
    recurs = not (words or set(ends[0])).isdisjoint(chain(*ends[1:]))
    if recurs or (len(ends[0]) == 2 and not words):
        return
    first, second, *_ = lines
    stands_apart = second > first + 1 and max(lines) - second == len(lines) - 2
    # Only the lower half is compared, as a title may take several lines.
    if stands_apart or shapes[0] not in shapes[len(shapes) // 2 :]:
        raise source.error(
            f"{lines[first][:80]!r} could be a title or name nodes: {_TITLE_CURE}", f"row {first}"
        )


def _refuse_lone_words(graph: Graph, source: Source) -> None:
    """Two words at the top that make the only edge apart from all others may well be a title."""
    words = graph["node_ids"][:2]
    if len(graph["edges"]) < 2 or not all(
        re.sub(r"[#%_:-]", "", word).isalpha() and len(word) > 1 for word in words
    ):
        return
    degree = Counter(chain.from_iterable(graph["edges"]))
    if degree[0] == degree[1] == 1 and [
        edge for edge in graph["edges"] if degree[edge[0]] == degree[edge[1]] == 1
    ] == [[0, 1]]:
        raise source.error(
            f"{' '.join(words)[:80]!r} could be a title or name nodes: {_TITLE_CURE}", "row 1"
        )
