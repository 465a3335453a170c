"""Delimited text as people save it: finding the header, and reading the rows beneath it."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from operator import itemgetter
from typing import Any

import numpy as np

from graphkin.convert.columns import plain_name as plain_name
from graphkin.convert.fields import listed
from graphkin.errors import ReadError
from graphkin.readers.arrays import Array
from graphkin.readers.source import Source, is_comment, is_hash_name

Row = list[str]
Reject = Callable[[ReadError], object]

WHITESPACE = " "
SPREADSHEET_ERRORS = ("#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!")
_DELIMITERS = (",", ";", "\t", "|", WHITESPACE)
_HEADER_SEARCH_ROWS = 50
_CHUNK_ROWS = 256
_SPACED_NAME = re.compile(r"[^\d\s] +\S|\S +[^\d\s]")
_SPACED_THEN_NUMBER = re.compile(r"[^\s,]+\s+[^\s,]+\s+[-+\d.,eE\s]+")
_WORD = re.compile(r'"((?:[^"]|"")*+)"(?!\S)|(\S+)')


def split_rows(lines: Iterable[str], delimiter: str, *, strict: bool = True) -> Iterator[Row]:
    if delimiter == WHITESPACE:
        return (_quoted_words(line) if '"' in line else line.split() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _quoted_words(line: str) -> Row:
    return [word or quoted.replace('""', '"') for quoted, word in _WORD.findall(line)]


def first_lines(source: Source) -> list[str]:
    with source.text() as text:
        return list(islice(text, _HEADER_SEARCH_ROWS))


def data_lines(source: Source) -> dict[int, str]:
    """Of the first lines, those that are neither blank nor comments, by their numbers."""
    lines = enumerate(first_lines(source), 1)
    return {n: line.strip(" \n") for n, line in lines if line.strip() and not is_comment(line)}


def guess_delimiter(lines: Sequence[str]) -> str:
    """A tab, semicolon, bar or comma that most lines have, or else white space."""
    bare = [re.sub(r'"[^"]*"', "x", line[:1000].strip(" \n")) for line in lines]
    if bare and all("\t" in line for line in bare):
        # Tabs differ from other white space only where a name has a space or a cell is empty.
        has_spaced_name = any(_SPACED_NAME.search(line) for line in bare)
        widths = {line.count("\t") for line in bare}
        has_gaps = len(widths) == 1 and len({"\t\t" in line for line in bare}) == 2
        return "\t" if has_spaced_name or has_gaps else WHITESPACE
    for delimiter in ";|,":
        found = [line for line in bare if delimiter in line]
        # In "5 7 0,5" the comma marks decimals.
        is_decimal = delimiter == "," and all(map(_SPACED_THEN_NUMBER.fullmatch, found))
        if 2 * len(found) > len(bare) and not is_decimal:
            return delimiter
    return WHITESPACE


@dataclass(frozen=True)
class TypedSource(Source):
    """CSV made from a format that declares types: how to read the cells of the columns named."""

    declared: Mapping[str, Callable[[str], Any]] = field(default_factory=dict)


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
    first_row: int = 1
    """Without a header, where the data starts."""
    has_hash_names: bool = False
    """Whether a row that starts as #graphs does is data, if it has no more cells than others."""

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

    def is_at_top(self) -> bool:
        """Where headers are optional, a line above the supposed header is data and not a title."""
        return min(data_lines(self.source), default=self.header_row) >= self.header_row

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
            number = max(self.header_row + 1, self.first_row)
            rows: list[Row] = []
            try:
                list(islice(reader, number - 1))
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
            if self.has_hash_names and 2 <= len(row) <= width and is_hash_name(row[0]):
                is_data = any(row[1:])
            is_data = is_data or (is_full and row[0].startswith(SPREADSHEET_ERRORS))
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
            if len(row) < width:
                self.source.reserve(number * width)  # since it is filled out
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
