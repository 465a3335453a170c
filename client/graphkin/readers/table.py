"""Delimited text as people save it: finding the header, and reading the rows beneath it."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from operator import itemgetter

import numpy as np

from graphkin.convert.fields import listed
from graphkin.errors import ReadError
from graphkin.readers.arrays import Array
from graphkin.readers.source import Source, is_comment

Row = list[str]
Reject = Callable[[ReadError], object]

WHITESPACE = " "
_DELIMITERS = (",", ";", "\t", "|", WHITESPACE)
_HEADER_SEARCH_ROWS = 50
_CHUNK_ROWS = 256


def plain_name(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def split_rows(lines: Iterable[str], delimiter: str, *, strict: bool = True) -> Iterator[Row]:
    if delimiter == WHITESPACE:
        return map(str.split, lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def first_lines(source: Source) -> list[str]:
    with source.text() as text:
        return list(islice(text, _HEADER_SEARCH_ROWS))


@dataclass(frozen=True)
class Coded:
    """A column as its distinct cells and, for each row, a position among them."""

    cells: list[str]
    codes: Array


@dataclass(frozen=True)
class Table:
    """Rows are numbered from 1 as a spreadsheet shows them; data follows row `header_row`."""

    source: Source
    delimiter: str
    header: Row
    header_row: int

    @staticmethod
    def find(source: Source, is_header: Callable[[Row], bool]) -> "Table | None":
        """The first row that `is_header` accepts under some delimiter, below any titles."""
        lines = first_lines(source)
        found: dict[object, tuple[object, str, Row, int]] = {}
        for delimiter in _DELIMITERS:
            try:
                rows = list(split_rows(lines, delimiter, strict=False))
            except csv.Error as error:
                raise source.error(f"is not a table: {error}") from None
            for number, row in enumerate(rows, 1):
                header = [name.strip() for name in row]
                if not is_header(header):
                    continue
                if delimiter == WHITESPACE and header[0] in "#%":
                    del header[0]
                # A title can mention a column's name, but rows do not line up under it.
                below = [len(row) for row in rows[number:] if any(row) and not is_comment(row[0])]
                misfits = sum(width != len(header) for width in below)
                is_doubtful = 2 * misfits > len(below)
                if is_doubtful and delimiter == WHITESPACE:
                    continue
                rank = (is_doubtful, len(header) == 1, misfits)
                found.setdefault((delimiter, len(header) == 1), (rank, delimiter, header, number))
        return Table(source, *min(found.values(), key=itemgetter(0))[1:]) if found else None

    def column(self, option: str, name: object, usual: Sequence[str] = ()) -> int | None:
        """The column that the caller named, or else the first with one of the `usual` names."""
        plain_names = list(map(plain_name, self.header))
        for wanted in usual if name is None else [str(name)]:
            matches = [index for index, cell in enumerate(self.header) if cell == wanted] or [
                index for index, cell in enumerate(plain_names) if cell == plain_name(wanted)
            ]
            if len(matches) > 1 and self._differ(matches):
                raise self.source.error(
                    f"{len(matches)} different columns are named {self.header[matches[0]]!r}: "
                    "rename all but one"
                )
            if matches:
                return matches[0]
        if name is not None:
            raise self.source.error(
                f"{option} names {name!r}, but the columns are {listed(self.header, 30)}"
            )
        return None

    def _differ(self, columns: list[int]) -> bool:
        cells = itemgetter(*columns)
        return any(len(set(cells(row))) > 1 for _, rows in self.chunks() for row in rows)

    def chunks(self, reject: Reject = id) -> Iterator[tuple[Sequence[int], list[Row]]]:
        """Data rows, as wide as the header, with their numbers. `reject` is told of wider ones."""
        width = len(self.header)
        with self.source.text() as text:
            reader = split_rows(text, self.delimiter)
            number = self.header_row + 1
            rows: list[Row] = []
            try:
                list(islice(reader, self.header_row))
                while True:
                    rows = []
                    rows += islice(reader, _CHUNK_ROWS)
                    if not rows:
                        return
                    numbers = range(number, number + len(rows))
                    number = numbers.stop
                    # Tidy rows, which are nearly all, pass without a loop in Python.
                    if (
                        set(map(len, rows)) == {width}
                        and min(map(itemgetter(0), rows)) >= "&"
                        and not is_comment(rows[0][0])
                        and self.header not in rows
                    ):
                        yield numbers, rows
                    else:
                        yield self._tidied(numbers, rows, reject)
            except csv.Error as error:
                place = f"row {number + len(rows)}"
                raise self.source.error(f"{error}: check its quotation marks", place) from None

    def _tidied(
        self, numbers: range, rows: list[Row], reject: Reject
    ) -> tuple[list[int], list[Row]]:
        width = len(self.header)
        kept = {}
        for number, row in zip(numbers, rows, strict=True):
            row = [cell.strip() for cell in row]
            # Under a header, a full row is data even if it starts like a comment, as "#1" does.
            is_full = len(row) == width and any(row[1:])
            is_data = is_full and self.header_row and self.delimiter != WHITESPACE
            is_note = any(row) and is_comment(row[0]) and not is_data
            if not any(row) or is_note or (self.header_row and row == self.header):
                continue
            if any(row[width:]):
                problem = (
                    f"has {len(row)} cells under {width} columns: "
                    f"quote any cell that holds {self.delimiter!r}"
                )
                reject(self.source.error(problem, f"row {number}"))
                row = []
            kept[number] = row[:width] + [""] * (width - len(row))
        return list(kept), list(kept.values())

    def coded(
        self, groups: Sequence[Sequence[int]], reject: Reject = id
    ) -> tuple[Array, list[Coded]]:
        """The rows' numbers, and each group of columns coded together, a row of codes per row."""
        coders = [defaultdict[str, int](count().__next__) for _ in groups]
        codes: list[list[list[int]]] = [[[] for _ in group] for group in groups]
        all_numbers = [np.empty(0, np.int64)]
        for numbers, rows in self.chunks(reject):
            is_run = isinstance(numbers, range)
            all_numbers.append(
                np.arange(numbers[0], numbers[-1] + 1) if is_run else np.array(numbers, np.int64)
            )
            columns = list(zip(*rows, strict=True)) or [()] * len(self.header)
            for group, coder, lists in zip(groups, coders, codes, strict=True):
                for column, found in zip(group, lists, strict=True):
                    found += map(coder.__getitem__, columns[column])
        return np.concatenate(all_numbers), [
            Coded(list(coder), np.array(lists, np.int32).T)
            for coder, lists in zip(coders, codes, strict=True)
        ]
