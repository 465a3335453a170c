"""Adjacency matrices: Matrix Market, NumPy's and SciPy's files, and squares of numbers as text."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from tokenize import TokenError
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import mminfo, mmread

from graphkin.convert.edge_index import from_edge_index
from graphkin.convert.fields import Graph, listed, warn
from graphkin.convert.matrices import from_adjacency, from_named_adjacency
from graphkin.errors import ReadError
from graphkin.readers.arrays import Array
from graphkin.readers.cells import Unreadable, column_values
from graphkin.readers.source import Options, Source, is_comment
from graphkin.readers.table import Row, Table, data_lines, guess_delimiter, split_rows

_BYTES_OF_AN_ENTRY = 16
_NUMBER = re.compile(r"[+\-\N{MINUS SIGN}]?(\d[\d.,]*|\.\d+)([eE][+-]?\d+)?")
_BANNER = re.compile(r"\s*%+\s*MatrixMarket(.*(?:\s*+%.*)*+)", re.IGNORECASE)


def read_matrix_market(source: Source, options: Options) -> Iterator[Graph]:
    options.use("directed")
    with source.text() as file:
        text = file.read()
    if not (banner := _BANNER.match(text)):
        raise source.error("is not valid Matrix Market: it should start with %%MatrixMarket")
    # SciPy stops at the first character that it does not expect, so it would read 1,5 as 1.
    head, body = banner[1].replace("integer", "real"), text[banner.end() :].rstrip().encode()
    if odd := body.translate(None, b"0123456789+-.eE \t\n"):
        problem = f"its entries hold {odd.decode()[0]!r}: write plain numbers, with decimal points"
        raise source.error(f"is not valid Matrix Market: {problem}")
    data = b"%%%%MatrixMarket%b%b\n" % (head.encode(), body)
    with _parsing(source, "Matrix Market"):
        rows, columns, entries, _, field, symmetry = mminfo(io.BytesIO(data))
        source.reserve((rows + entries) * _BYTES_OF_AN_ENTRY)
        if rows != columns:
            raise source.error(f"an adjacency matrix must be square, not {rows} by {columns}")
        if not 0 < rows < 2**31 or entries > len(data) or b"\0" in data:
            raise ValueError("its size line does not fit its entries")
        matrix = mmread(io.BytesIO(data), spmatrix=False)
        if field == "pattern":
            matrix = matrix.astype(bool)  # or an entry that is listed twice would weigh 2
        yield from_adjacency(matrix, options.directed and symmetry == "general")


def read_npy(source: Source, options: Options) -> Iterator[Graph]:
    options.use("directed")
    with _parsing(source, ".npy"):
        with source.binary() as file:
            array = np.load(io.BytesIO(file.read()), allow_pickle=False)
        yield from _graphs(np.asarray(array), source, options)


def read_npz(source: Source, options: Options) -> Iterator[Graph]:
    """A SciPy matrix, an `edge_index` record, or matrices by name."""
    options.use("directed")
    with _parsing(source, ".npz"), source.binary() as file:
        with np.load(file, allow_pickle=False) as archive:
            if prefix := next(
                (k for k in ("indptr", "adj_indptr", "row", "offsets") if k in archive), ""
            ):
                yield from_adjacency(_sparse(archive, prefix, source), options.directed)
                return
            arrays = {key: np.asarray(archive[key]) for key in archive}
        if "edge_index" in arrays:
            source.reserve(sum(np.maximum(a.shape, 1).prod(dtype=float) for a in arrays.values()))
            yield from_edge_index(arrays, options.selection, options.directed)
            return
        square = {k: a for k, a in arrays.items() if a.ndim > 1 and a.shape[-1] == a.shape[-2]}
        if square and len(square) < len(arrays):
            warn(
                f"arrays that are not square were not read: {listed(arrays.keys() - square.keys())}"
            )
        for key, array in (square or arrays).items():
            for number, graph in enumerate(_graphs(array, source, options)):
                is_named = len(square) > 1 and not key.startswith("arr_")
                name = f"{key}/{number}" if array.ndim == 3 else key
                yield graph | ({"id": name} if is_named else {})


def _sparse(archive: Any, sign: str, source: Source) -> Any:
    if sign == "adj_indptr":  # as the citation networks for graph learning are saved
        parts = [archive[f"adj_{part}"] for part in ("data", "indices", "indptr")]
        matrix = sparse.csr_array(tuple(parts), shape=tuple(archive["adj_shape"]))
        if unread := [key for key in archive if not key.startswith("adj_")]:
            warn(f"arrays beside the adjacency matrix were not read: {listed(unread)}")
    else:
        with source.binary() as file:
            matrix = sparse.load_npz(file)
    source.reserve((matrix.shape[0] + matrix.nnz) * _BYTES_OF_AN_ENTRY)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)  # SciPy's compiled code trusts the indices
    return matrix


def _graphs(array: Array, source: Source, options: Options) -> Iterator[Graph]:
    """A matrix, or a stack of them."""
    if array.size == 0 or array.itemsize == 0:
        return
    if source.limits:
        source.reserve(int(np.count_nonzero(array)) * _BYTES_OF_AN_ENTRY)
    for matrix in array if array.ndim == 3 else [array]:
        yield from_adjacency(matrix, options.directed)


@contextmanager
def _parsing(source: Source, kind: str) -> Iterator[None]:
    try:
        yield
    except ReadError:
        raise
    except (
        ValueError,
        TypeError,
        LookupError,
        EOFError,
        ArithmeticError,
        MemoryError,
        SyntaxError,
        TokenError,
        NotImplementedError,
        zipfile.BadZipFile,
    ) as error:
        is_pickle = "pickle" in str(error)
        problem = (
            "it is not an array of numbers, and pickles are never read" if is_pickle else error
        )
        raise source.error(f"cannot be read as {kind}: {str(problem)[:300]}") from error


def is_matrix(source: Source) -> bool:
    """Whether a table is square, with numbers alone or with the same names down and across."""
    return (found := _find(source)) is not None and _looks_square(found)


def _find(source: Source) -> Table | None:
    """The table, with a header if its first row cannot be a row of the matrix."""
    lines = data_lines(source)
    if not lines:
        return None
    number = min(lines)
    delimiter = guess_delimiter(list(lines.values()))
    head = [
        [cell.strip() for cell in row]
        for row in split_rows(
            [line.rstrip(delimiter) for line in list(lines.values())[:2]], delimiter, strict=False
        )
    ]
    top, below = head[0], head[min(1, len(head) - 1)]
    if len(top) == len(below) - 1 and below[0] in top:  # R leaves out the corner
        return Table(source, delimiter, ["", *top], number)
    is_header = (
        not any(map(_NUMBER.fullmatch, top))
        or (
            below[:1]
            and below[0] in top[1:]
            and len(set(top)) == len(top)
            and not _NUMBER.fullmatch(top[0])
        )
        or (
            len(lines) != len(top) > 2 and top == list(map(str, range(len(top))))
        )  # as pandas numbers its columns
    )
    if is_header:
        return Table(source, delimiter, top, number)
    return Table(source, delimiter, [""] * max(map(len, head)), 0)


def _looks_square(table: Table) -> bool:
    width = len(table.header)
    lines = list(data_lines(table.source).values())[bool(table.header_row) :][:5]
    rows = [row[:width] for row in split_rows(lines, table.delimiter, strict=False) if any(row)]
    if width < 2 or not rows or not all(rows):
        return False
    if table.header_row and rows[0][0].strip() in table.header[1:]:
        names = {row[0].strip() for row in rows}
        return width > 2 and names <= set(table.header[1:]) and len(names) == min(width - 1, 5)
    if width < 3 or not all(_NUMBER.fullmatch(cell.strip()) for cell in rows[-1]):
        return False
    if width > 4:
        with table.source.text() as text:
            filled = (x for x in text if x.strip(f"{table.delimiter} \n") and not is_comment(x))
            return sum(1 for _ in islice(filled, width + 2)) == width + bool(table.header_row)
    # Three or four edges with their weights make a square too.
    if set(map(len, rows)) != {width}:
        return False
    cells = np.char.strip(np.array(rows))
    return len(rows) == width and (
        np.array_equal(cells, cells.T)
        or not any(cell.strip("0.,e+") for cell in cells.diagonal())
        or set(cells.flat) <= {"0", "1"}
    )


def read_text(source: Source, options: Options) -> Iterator[Graph]:
    options.use("directed")
    if (table := _find(source)) is None:
        return

    names, matrix = _plain_numbers(table) or _any_numbers(table)
    with _parsing(source, "a matrix"):
        if table.header_row:
            columns = table.header[bool(names) :]
            yield from_named_adjacency(matrix, names or columns, columns, options.directed)
        else:
            yield from_adjacency(matrix, options.directed)


def _plain_numbers(table: Table) -> tuple[list[str], Array] | None:
    """The names of the rows, if they have any, and the matrix. Ten times as quick as the rest."""
    names: list[str] = []
    width = len(table.header)

    def keep_name(cell: str) -> float:
        names.append(cell.strip())
        return 0

    with table.source.text() as text, suppress(ValueError):
        lines = list(islice(text, table.header_row, None))
        has_names = len(lines) == width - 1 and bool(table.header_row)
        matrix = np.loadtxt(
            lines or [","],
            delimiter=table.delimiter.strip(" ") or None,
            comments=None,
            quotechar='"',
            ndmin=2,
            converters={0: keep_name} if has_names else None,
        )[:, int(has_names) :]
        if matrix.shape == (width - has_names,) * 2 and np.isfinite(matrix).all():
            return names, matrix
    return None


def _any_numbers(table: Table) -> tuple[list[str], Array]:
    """As `_plain_numbers`, with decimal commas, empty cells and notes between the rows."""

    def refuse(error: ReadError) -> None:
        raise error

    source, width = table.source, len(table.header)
    rows: dict[int, Row] = {}
    for numbers, chunk in table.chunks(refuse):
        rows.update(zip(numbers, chunk, strict=True))
    has_names = len(rows) == width - 1 and bool(table.header_row)
    if len(rows) != width and not has_names:
        raise source.error(f"an adjacency matrix must be square, not {len(rows)} by {width}")
    names = [row.pop(0).strip() for row in rows.values()] if has_names else []
    cells = list(set().union(*rows.values()))
    value_of = dict(zip(cells, column_values(cells, numeric=True), strict=True))
    for cell, value in value_of.items():
        if isinstance(value, Unreadable):
            number = next(number for number, row in rows.items() if cell in row)
            raise source.error(value.problem, f"row {number}")
        value_of[cell] = value or 0
    return names, np.array([list(map(value_of.__getitem__, row)) for row in rows.values()], float)
