"""Deciding whether a table lists whole graphs, molecules or edges, or is an adjacency matrix."""

import re
from collections.abc import Iterator

from graphkin.convert.columns import usual_ends
from graphkin.convert.fields import Graph
from graphkin.readers import edge_layout, edge_list, graph_tables, smiles
from graphkin.readers.source import Options, Source
from graphkin.readers.table import Table, data_lines, first_lines

_LETTER = re.compile("[A-DF-Za-df-z]")  # but the e of an exponent


def read_table(source: Source, options: Options) -> Iterator[Graph]:
    is_named = options.smiles_column is not None or options.edge_columns is not None
    if not is_named and (header := graph_tables.find_header(source)):
        return graph_tables.read_csv(source, options, *header)
    is_numeric = not is_named and not _LETTER.search("".join(first_lines(source)))
    # Searching the rows of a wide matrix for a header would take longer than reading them.
    if (
        is_numeric
        and data_lines(source)
        and (graphs := _read_without_usual_header(source, options))
    ):
        return graphs
    if options.edge_columns is None and (table := smiles.find_table(source, options)):
        return smiles.read(table, options)
    if options.smiles_column is None and (table := _edge_table(source, options)):
        return edge_layout.read_table(table, options)
    line = next(iter(data_lines(source).values()), "")
    if not line:
        raise source.error("is empty")
    if options.smiles_column is not None:
        problem = f"smiles_column names {options.smiles_column!r}, which no header has"
    elif options.edge_columns is not None:
        problem = f"edge_columns names {options.edge_columns!r}, which no header has"
    elif graphs := _read_without_usual_header(source, options):
        return graphs
    else:
        problem = (
            "has no column named smiles, nor two named source and target: add a header, "
            'or pass smiles_column, edge_columns, or format="edgelist" or "matrix"'
        )
    raise source.error(f"{problem}; it begins {line[:200]!r}")


def _read_without_usual_header(source: Source, options: Options) -> Iterator[Graph] | None:
    from graphkin.readers import matrices

    if matrices.is_matrix(source):
        return matrices.read_text(source, options)
    if smiles.is_bare_list(source):
        return smiles.read_lines(source, options)
    if graphs := edge_layout.read_named_pair(source, options):
        return graphs
    if edge_layout.is_plainly_edges(source):
        return edge_layout.read_headless(source, options)
    return None


def read_smiles_list(source: Source, options: Options) -> Iterator[Graph]:
    """A SMILES and an optional name on each line, unless there is a header."""
    if (table := smiles.find_table(source, options)) and table.is_at_top():
        return smiles.read(table, options)
    return smiles.read_lines(source, options)


def read_edge_list(source: Source, options: Options) -> Iterator[Graph]:
    if (table := _edge_table(source, options)) and table.is_at_top():
        return edge_layout.read_table(table, options)
    if options.edge_columns is not None:
        raise source.error(f"edge_columns names {options.edge_columns!r}, which no header has")
    named = edge_layout.read_named_pair(source, options)
    return named or edge_layout.read_headless(source, options)


def _edge_table(source: Source, options: Options) -> Table | None:
    table = edge_list.find_table(source, options)
    ends = table and options.edge_columns is None and usual_ends(table.header)
    return None if table and ends and not edge_layout.is_header(table, [ends]) else table
