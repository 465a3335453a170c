"""A table of nodes beside a table of edges, as Gephi, Cytoscape and igraph's users save them."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any
from unicodedata import normalize

from graphkin.convert.columns import GRAPH_NAMES, plain_name
from graphkin.convert.fields import DEFAULT_KEYS, Graph
from graphkin.convert.records import from_records
from graphkin.errors import ConversionError
from graphkin.readers.cells import metadata_values
from graphkin.readers.display_names import doubt_labels
from graphkin.readers.source import Options, Source
from graphkin.readers.table import Row, Table, data_lines, guess_delimiter, split_rows
from graphkin.readers.tables import read_table

_ID_NAMES = ("id", "nodeid", "node", "key", "name", "label")


def read(parts: dict[str, Source], options: Options) -> Iterator[Graph]:
    of_edges = copy(options.selection)
    of_edges.chosen = {k: keys for k, keys in of_edges.chosen.items() if k.startswith("edge")}
    graphs = {g["id"]: g for g in read_table(parts["edges"], replace(options, selection=of_edges))}
    table = _node_table(parts["nodes"])
    rows = [
        (number, [normalize("NFC", cell.strip()) for cell in row])
        for numbers, chunk in table.chunks(options.reject)
        for number, row in zip(numbers, chunk, strict=True)
        if row
    ]
    owner = None if None in graphs else table.column("id_column", options.id_column, GRAPH_NAMES)
    if owner is None and len(graphs) > 1:
        raise table.source.error("needs a graph column, as the table of edges has")
    ends = {node for graph in graphs.values() for node in graph["node_ids"]}
    name = _id_column(table, rows, ends)
    if rows and (last := rows[-1][1][name]).lower() == "total" and last not in ends:
        problem = f"{last!r} could be a node or a row of sums: move a node up, or delete the sums"
        options.reject(table.source.error(problem, f"row {rows.pop()[0]}"))
    columns = _data(table, rows, options, {name, owner})

    nodes: dict[Any, dict[str, dict[str, Any]]] = {key: {} for key in graphs}
    for index, (number, row) in enumerate(rows):
        listed = nodes.setdefault(next(iter(graphs), None) if owner is None else row[owner], {})
        data = {key: values[index] for key, values in columns.items() if values[index] is not None}
        if not row[name] or listed.setdefault(row[name], data) != data:
            problem = (
                f"repeats the node {row[name]!r} with other data" if row[name] else "has no id"
            )
            options.reject(table.source.error(problem, f"row {number}"))
    for key, listed in nodes.items():
        graph = graphs.get(key) or {"id": key, "edges": [], "node_ids": []}
        ids = list(dict.fromkeys([*listed, *graph["node_ids"]]))
        position = {node: index for index, node in enumerate(ids)}
        moved = [position[node] for node in graph["node_ids"]]
        edges = [[moved[a], moved[b]] for a, b in graph["edges"]]
        records = [listed.get(node, {}) for node in ids]
        if "node_labels" in graph:
            for node, label in zip(moved, graph.pop("node_labels"), strict=True):
                records[node].setdefault("label", label)
        try:
            graph |= from_records(
                ids, records, edges, [], options.selection, directed=False, multigraph=False
            )
        except ConversionError as error:
            options.reject(table.source.error(error))
            continue
        doubt_labels(graph, options.selection)
        yield graph


def _node_table(source: Source) -> Table:
    if table := Table.find(source, lambda row: not set(_ID_NAMES).isdisjoint(map(plain_name, row))):
        return table
    if not (lines := data_lines(source)):
        raise source.error("is empty")
    delimiter = guess_delimiter(list(lines.values()))
    header = next(split_rows(lines.values(), delimiter, strict=False))
    return Table(source, delimiter, [name.strip() for name in header], min(lines))


def _id_column(table: Table, rows: list[tuple[int, Row]], ends: set[str]) -> int:
    """Of the columns that may name nodes, the one that holds most of the names that edges use."""
    names = list(map(plain_name, table.header))
    columns = [names.index(name) for name in _ID_NAMES if name in names] + [0]
    shared = {column: len(ends.intersection(row[column] for _, row in rows)) for column in columns}
    best = max(shared, key=shared.__getitem__)
    if ends and (not shared[best] or table.header[best] in ends):
        raise table.source.error(
            f"has no column with the names that the edges use, such as {min(ends)!r}: "
            "head that column id"
        )
    return best


def _data(
    table: Table, rows: list[tuple[int, Row]], options: Options, taken: set[int | None]
) -> dict[str, list[Any]]:
    """Each column's values, under the name that `fields` knows it by."""
    selection = options.selection
    wanted = {
        plain_name(key): key
        for field in DEFAULT_KEYS
        if field.startswith("node")
        for key in selection.keys(field)
    }
    labels = selection.keys("node_label")
    columns = {}
    for index, heading in enumerate(table.header):
        key = wanted.get(plain_name(heading), heading)
        if heading and (index not in taken or (selection.chosen and key in wanted.values())):
            cells = [row[index] for _, row in rows]
            columns[key] = (
                [cell or None for cell in cells] if key in labels else metadata_values(cells)
            )
    return columns
