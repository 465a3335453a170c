"""Tables with an edge on each row: one graph, or many by a graph column."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any
from unicodedata import normalize

import numpy as np

from graphkin.convert.columns import GRAPH_NAMES, plain_name, usual_ends
from graphkin.convert.fields import DEFAULT_KEYS, Graph, compact_key
from graphkin.convert.records import set_directions
from graphkin.readers.arrays import Array
from graphkin.readers.cells import Unreadable, column_values, metadata_values
from graphkin.readers.source import Options, Source
from graphkin.readers.table import SPREADSHEET_ERRORS, Coded, Row, Table

_TARGET_NAMES = ("class", "graphlabel", "graphclass", "y")
_EXPONENT = re.compile(r"\d(\.\d*)?[eE]\+\d\d")
_IS_DIRECTED = {"directed": True, "undirected": False, "mutual": False}


def find_table(source: Source, options: Options) -> Table | None:
    return Table.find(source, lambda row: _end_names(row, options) is not None)


def _end_names(header: Row, options: Options) -> tuple[str, str] | None:
    if (pair := options.edge_columns) is None:
        return usual_ends(header)
    return pair if set(map(plain_name, header)).issuperset(map(plain_name, pair)) else None


@dataclass(frozen=True)
class _Column:
    """A column's distinct values, and each row's code; for node data, a code for each end."""

    role: str
    name: str
    values: Array
    codes: Array

    def matches(self, test: Callable[[Any], bool]) -> Array:
        """Whether the value of each cell passes `test`."""
        passes: Array = np.array(list(map(test, self.values)), bool)[self.codes]
        return passes


def read(table: Table, options: Options, is_bipartite: bool = False) -> Iterator[Graph]:
    """Rows may come in any order, so the table is held whole, as one small code per cell."""
    options.use("edge_columns", "id_column", "target_column", "metadata_columns")
    options.use("directed", "multigraph")
    options.selection.was_applied = True
    groups = _choose_columns(table, options)
    numbers, coded = table.coded(list(groups.values()), options.reject)
    columns = [_column(*key, cells) for key, cells in zip(groups, coded, strict=True)]
    if is_bipartite:
        columns[0] = _with_sides_apart(columns[0])
    if ("id", "") not in groups:
        columns.insert(1, _Column("id", "", np.array([None]), np.zeros((len(numbers), 1), int)))

    rows = _good_rows(
        columns,
        lambda row, problem: options.reject(table.source.error(problem, f"row {numbers[row]}")),
    )
    rows = rows[np.argsort(columns[1].codes[rows, 0], kind="stable")]
    ends, ids, *data = [replace(column, codes=column.codes[rows]) for column in columns]
    graph_of_row = ids.codes[:, 0]
    nodes, first_cells = _number_nodes(ends, graph_of_row)
    is_edge = nodes[:, 1] >= 0
    graphs = np.arange(len(ids.values) + 1)
    node_starts = np.searchsorted(graph_of_row[first_cells // 2], graphs)
    edge_starts = np.searchsorted(graph_of_row[is_edge], graphs)

    parts: dict[str, list[Array]] = {}
    about, unread = [], []
    for column in data:
        if column.role == "other":
            if (values := _shared_by_graph(column, graph_of_row, len(graphs))) is None:
                unread.append(column.name)
            else:
                about.append((replace(column, role="metadata"), values))
        elif column.role.startswith("edge"):
            parts.setdefault(column.role, []).append(column.values[column.codes[is_edge, 0]])
        elif column.role.startswith("node"):
            values = _one_each(column, nodes, len(first_cells), table, numbers[rows])
            parts.setdefault(column.role, []).append(values)
        else:
            about.append((column, _one_each(column, ids.codes, len(graphs), table, numbers[rows])))
    options.selection.report_unread("edge", unread)
    arrays = {
        "edges": (nodes - node_starts[ids.codes])[is_edge],
        "node_ids": ends.values[ends.codes.ravel()[first_cells]],
    } | {compact_key(role): _joined(role, values) for role, values in parts.items()}

    bounds = zip(pairwise(node_starts.tolist()), pairwise(edge_starts.tolist()), strict=True)
    for index, ((first, last), (start, stop)) in enumerate(bounds):
        if first == last:
            continue
        graph: Graph = {"id": ids.values[index], "num_nodes": last - first}
        for key, values in arrays.items():
            part = values[first:last] if key.startswith("node") else values[start:stop]
            graph[key] = part.tolist()
        if options.directed:
            graph["directed"] = True
        if kinds := graph.pop("edge_directions", None):
            set_directions(graph, [bool(options.directed) if x is None else x for x in kinds])
        if options.multigraph:
            graph["multigraph"] = True
        for column, values in about:
            if values[index] is not None and column.role == "metadata":
                graph.setdefault("metadata", {})[column.name] = values[index]
            elif values[index] is not None:
                graph[column.role] = values[index]
        yield graph


def _with_sides_apart(ends: _Column) -> _Column:
    """Each side of a bipartite graph numbers its nodes from 1."""
    names = [name and f"{side} {name}" for side in ("left", "right") for name in ends.values]
    return replace(
        ends, values=np.array(names, object), codes=ends.codes + np.array([0, len(ends.values)])
    )


def _shared_by_graph(column: _Column, graph_of_row: Array, count: int) -> Array | None:
    """Each graph's value, if no two rows of a graph differ."""
    is_given = column.matches(lambda value: value is not None)[:, 0]
    graphs, codes = graph_of_row[is_given], column.codes[is_given, 0]
    if ((graphs[1:] == graphs[:-1]) & (codes[1:] != codes[:-1])).any():
        return None
    values = np.full(count, None, object)
    values[graphs] = column.values[codes]
    return values


def _good_rows(columns: list[_Column], report: Callable[[int, str], None]) -> Array:
    """A row is an edge, or a node alone if it has no target."""
    ends, ids, *data = columns
    has_source, has_target = ends.matches(bool).T
    is_good = has_source | has_target

    def reject(is_bad: Array, problem: str) -> None:
        for row in np.flatnonzero(is_bad & is_good).tolist():
            report(row, problem)
        is_good[is_bad] = False

    reject(~has_source, "has no source node")
    if not set(SPREADSHEET_ERRORS).isdisjoint(ends.values):
        is_error = np.logical_or(*ends.matches(SPREADSHEET_ERRORS.__contains__).T)
        reject(is_error, "has a spreadsheet's error, such as #N/A, for a node: name the node")
    reject(ids.matches(lambda name: name == "")[:, 0], "names no graph: fill in its graph column")
    for column in data:
        is_unreadable = column.matches(lambda value: isinstance(value, Unreadable))
        for row, side in np.argwhere(is_unreadable & is_good[:, None]).tolist():
            report(row, f"under {column.name!r}, {column.values[column.codes[row, side]].problem}")
            is_good[row] = False
        is_empty = column.matches(lambda value: value is None)[:, 0]
        if column.role.startswith("edge") and column.role != "edge_direction":
            reject(~is_empty & ~has_target, f"has {column.name!r} but no target node")
        if column.role == "edge_attributes":
            reject(is_empty & has_target, f"has no {column.name!r}")
    return np.flatnonzero(is_good)


def _number_nodes(ends: _Column, graph_of_row: Array) -> tuple[Array, Array]:
    """Each end's node (-1 if empty), numbered by first appearance, and each node's first cell."""
    cells = np.flatnonzero(ends.matches(bool))
    keys = graph_of_row.astype(np.int64)[:, None] * len(ends.values) + ends.codes
    _, firsts, node_of_cell = np.unique(keys.ravel()[cells], return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    nodes = np.full(keys.size, -1)
    nodes[cells] = rank[node_of_cell]
    return nodes.reshape(-1, 2), cells[firsts[order]]


def _one_each(column: _Column, owners: Array, count: int, table: Table, numbers: Array) -> Array:
    """The one value that the rows give each node or graph; empty cells say nothing."""
    cells = np.nonzero(column.matches(lambda value: value is not None) & (owners >= 0))
    owners, given = owners[cells], column.values[column.codes[cells]]
    result = np.full(count, None, object)
    result[owners[::-1]] = given[::-1]
    for clash in np.flatnonzero(result[owners] != given)[:1]:
        raise table.source.error(
            f"{column.name!r} is {given[clash]!r} here, but {result[owners[clash]]!r} on an "
            f"earlier row of the same {'node' if column.role.startswith('node') else 'graph'}",
            f"row {numbers[cells[0][clash]]}",
        )
    return result


def _choose_columns(table: Table, options: Options) -> dict[tuple[str, str], list[int]]:
    """The columns to read, by their role and name. Node data takes a column for each end."""
    groups: dict[tuple[str, str], list[int]] = {}
    selection = options.selection

    def add(role: str, option: str, names: Sequence[object], usual: Sequence[str] = ()) -> None:
        found = [table.column(option, name, usual) for name in names]
        if columns := [column for column in found if column is not None]:
            name = "" if role in ("ends", "id") else table.header[columns[0]]
            groups[role, name] = columns

    end_names = _end_names(table.header, options) or ()
    plain_names = set(map(plain_name, table.header))
    add("ends", "edge_columns", end_names)
    add("id", "id_column", [options.id_column], GRAPH_NAMES)
    add("target", "target_column", [options.target_column], _TARGET_NAMES)
    for key in options.metadata_columns:
        add("metadata", "metadata_columns", [key])
    for field in DEFAULT_KEYS:
        for key in selection.keys(field):
            names = [f"{end}_{key}" for end in end_names] if field.startswith("node") else [key]
            if field in selection.chosen or plain_names.issuperset(map(plain_name, names)):
                add(field, f"fields.{field}", names)
    if (column := table.column("type", None, ["type"])) is not None:
        kinds = {row[column].strip().lower() for row in next(table.chunks(), ((), []))[1]}
        if kinds <= {*_IS_DIRECTED, ""}:
            groups["edge_direction", table.header[column]] = [column]
    used = {table.header[column] for group in groups.values() for column in group}
    unread = [name for name in table.header if name not in used]
    unread = [name for name in unread if plain_name(name) not in ("", "id")]
    if ("id", "") in groups and not options.metadata_columns:
        groups |= {("other", name): [table.header.index(name)] for name in unread}
    else:
        selection.report_unread("edge", unread)
    return groups


def _column(role: str, name: str, coded: Coded) -> _Column:
    cells = [cell.strip() for cell in coded.cells]
    values: list[Any]
    if role in ("ends", "id"):
        return _names(role, cells, coded.codes)
    if role == "edge_direction":
        values = [_IS_DIRECTED.get(cell.lower()) for cell in cells]
    elif role.endswith("label"):
        values = [cell or None for cell in cells]
    elif role in ("metadata", "other"):
        values = metadata_values(cells)
    else:
        values = column_values(cells, numeric=role != "target")
    if role == "edge_weight":  # an empty cell is the weight 1, which an unknown weight is not
        values = [
            Unreadable(f"{cell!r} is no weight: give a number, or leave it empty for 1")
            if cell and value is None
            else value
            for cell, value in zip(cells, values, strict=True)
        ]
    return _Column(role, name, np.array(values, object), coded.codes)


def _names(role: str, cells: list[str], codes: Array) -> _Column:
    """Names of nodes or graphs, with one code for all the spellings of each."""
    names = [normalize("NFC", cell) for cell in cells]
    names = [
        name if name.isascii() or not name.isdecimal() else normalize("NFKC", name)
        for name in names
    ]
    # pandas writes 7 as 7.0 in a column that has an empty cell, and a spreadsheet may as 7E+00.
    whole = set(filter(str.isdecimal, names))
    for index, name in enumerate(names if len(whole) < len(names) else ()):
        plain = f"{float(name):.15g}" if _EXPONENT.fullmatch(name) else name.removesuffix(".0")
        names[index] = plain if plain in whole else name
    code_of: dict[str, int] = {}
    recoded = [code_of.setdefault(name, len(code_of)) for name in names]
    return _Column(role, "", np.array(list(code_of), object), np.array(recoded, np.int32)[codes])


def _joined(role: str, parts: list[Array]) -> Array:
    if role == "edge_weight":
        return np.array([1 if weight is None else weight for weight in parts[0]], object)
    return parts[0] if len(parts) == 1 and not role.endswith("attributes") else np.stack(parts, 1)
