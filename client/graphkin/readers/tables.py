"""Deciding from its header whether a table lists molecules or edges."""

import re
from collections.abc import Iterator
from itertools import chain

from graphkin.convert.fields import Graph
from graphkin.readers import edge_list, smiles
from graphkin.readers.source import Options, Source, is_comment
from graphkin.readers.table import WHITESPACE, Table, first_lines

_TWO_INTEGERS = re.compile(r"\s*\d+\s*([,;\s])\s*\d+\s*")
# Two plain names, and a weight whose comma, if it has one, is then a decimal mark.
_PLAIN_EDGE = re.compile(r"[^\s,;|]+([;|]|\s+)[^\s,;|]+(\1[-+\d.,eE]+)?")


def read_table(source: Source, options: Options) -> Iterator[Graph]:
    if options.edge_columns is None and (table := smiles.find_table(source, options)):
        return smiles.read(table, options)
    if options.smiles_column is None and (table := edge_list.find_table(source, options)):
        return edge_list.read(table, options)
    line = _first_data_line(source)
    if not line:
        raise source.error("is empty")
    if options.smiles_column is not None:
        problem = f"smiles_column names {options.smiles_column!r}, which no header has"
    elif options.edge_columns is not None:
        problem = f"edge_columns names {options.edge_columns!r}, which no header has"
    elif pair := _TWO_INTEGERS.fullmatch(line):
        table = Table(source, pair[1].strip() or WHITESPACE, ["source", "target"], 0)
        return edge_list.read(table, options)
    else:
        problem = (
            "has no column named smiles, nor two named source and target: "
            "add a header, or pass smiles_column or edge_columns"
        )
    raise source.error(f"{problem}; it begins {line[:200]!r}")


def read_smiles_list(source: Source, options: Options) -> Iterator[Graph]:
    """A SMILES and an optional name on each line, unless there is a header."""
    if (table := smiles.find_table(source, options)) and _is_at_top(table):
        return smiles.read(table, options)
    return smiles.read_lines(source, options)


def read_edge_list(source: Source, options: Options) -> Iterator[Graph]:
    """Two nodes and an optional weight on each line, unless there is a header."""
    if (table := edge_list.find_table(source, options)) and _is_at_top(table):
        return edge_list.read(table, options)
    if options.edge_columns is not None:
        raise source.error(f"edge_columns names {options.edge_columns!r}, which no header has")
    _refuse_title(source)
    line = _first_data_line(source)
    if "{" in line:
        from graphkin.readers.markup import read_networkx_edge_list

        return read_networkx_edge_list(source, options)
    delimiter, cells = _split(line)
    header = ["source", "target", "weight"][: max(len(cells), 2)]
    return edge_list.read(Table(source, delimiter, header, 0), options)


def _split(line: str) -> tuple[str, list[str]]:
    """The delimiter of an edge on its own, and its cells."""
    if edge := _PLAIN_EDGE.fullmatch(line):
        delimiter = edge[1].strip() or WHITESPACE
    else:
        delimiter = "," if "," in line else WHITESPACE
    return delimiter, [cell.strip() for cell in line.split(delimiter.strip() or None)]


def _refuse_title(source: Source) -> None:
    """Any words could be nodes, so a first line that is unlike the rest is ambiguous."""
    lines = {n: line.strip() for n, line in enumerate(first_lines(source), 1) if _is_data(line)}
    if len(lines) < 2:
        return
    shapes, ends = [], []
    for line in lines.values():
        delimiter, cells = _split(line.partition("{")[0].strip())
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
            f"{lines[first][:80]!r} could be a title or name nodes: start a title with #, "
            "or put the header source and target above the nodes",
            f"row {first}",
        )


def _is_at_top(table: Table) -> bool:
    """Where headers are optional, a line above the supposed header is data and not a title."""
    return not any(map(_is_data, first_lines(table.source)[: table.header_row - 1]))


def _first_data_line(source: Source) -> str:
    return next(filter(_is_data, first_lines(source)), "").strip()


def _is_data(line: str) -> bool:
    return not (line.isspace() or is_comment(line))
