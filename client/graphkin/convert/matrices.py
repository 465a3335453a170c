"""Adjacency matrices, dense or sparse."""

from typing import Any

import numpy as np
from scipy import sparse

from graphkin.convert.fields import Graph, listed
from graphkin.convert.records import identity
from graphkin.errors import ConversionError


def from_adjacency(matrix: Any, directed: bool | None = None) -> Graph:
    """A symmetric matrix is an undirected graph; entries other than 0 and 1 are weights."""
    shape = tuple(matrix.shape)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ConversionError(
            f"an adjacency matrix must be square, not of shape {shape}; "
            'for a list of edges pass {"edges": ...}'
        )
    if hasattr(matrix, "detach"):
        matrix = matrix.detach().cpu().to_dense()
    if not sparse.issparse(matrix):
        matrix = np.asarray(matrix.filled(0) if np.ma.isMaskedArray(matrix) else matrix)
    if matrix.dtype.kind not in "biuf":
        raise ConversionError(f"an adjacency matrix must hold real numbers, not {matrix.dtype}")
    rounding = 8 * np.finfo(matrix.dtype).eps if matrix.dtype.kind == "f" else 0
    rows, columns, values = _entries(matrix)
    if not np.isfinite(values).all():
        at = np.argmin(np.isfinite(values))
        raise ConversionError(
            f"row {rows[at]}, column {columns[at]} (from 0) is {values[at]}: write 0 for no edge"
        )
    graph: Graph = {"num_nodes": shape[0]}
    if not directed and _is_symmetric(rows, columns, values, shape[0], rounding):
        is_upper = rows <= columns
        rows, columns, values = rows[is_upper], columns[is_upper], values[is_upper]
    else:
        graph["directed"] = True
    graph["edges"] = np.column_stack([rows, columns]).tolist()
    if (values != 1).any():
        graph["edge_weights"] = values.tolist()
    return graph


def from_named_adjacency(
    matrix: Any, rows: list[Any], columns: list[Any], directed: bool | None = None
) -> Graph:
    """The names of the rows and of the columns may come in different orders."""
    row_keys, column_keys = list(map(identity, rows)), list(map(identity, columns))
    if row_keys != column_keys:
        position = {name: index for index, name in enumerate(column_keys)}
        if position.keys() != set(row_keys) or len(position) < len(rows):
            raise ConversionError(
                "an adjacency matrix needs the same names on its rows as on its columns, each "
                f"once, but these differ: {listed(position.keys() ^ set(row_keys), 6) or 'repeats'}"
            )
        matrix = matrix[:, [position[name] for name in row_keys]]
    names = {"node_ids": rows} if len(set(row_keys)) == len(rows) else {}
    return from_adjacency(matrix, directed) | names


def _entries(matrix: Any) -> tuple[Any, Any, Any]:
    """The rows, columns and values of the entries that are not zero, row by row."""
    if not sparse.issparse(matrix):
        rows, columns = np.divmod(np.flatnonzero(matrix != 0), max(len(matrix), 1))
        return rows, columns, matrix[rows, columns].astype(np.float64)
    matrix = sparse.csr_array(matrix.tocsr(), dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return *matrix.tocoo().coords, matrix.data


def _is_symmetric(rows: Any, columns: Any, values: Any, size: int, rounding: float) -> bool:
    mirror = sparse.csr_array((values, (columns, rows)), shape=(size, size)).tocoo()
    if not (np.array_equal(rows, mirror.row) and np.array_equal(columns, mirror.col)):
        return False
    # Computed matrices, such as correlations, are symmetric only up to rounding.
    return bool(np.allclose(values, mirror.data, rtol=rounding and max(rounding, 1e-9), atol=0))
