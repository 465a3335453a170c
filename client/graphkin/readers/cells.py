"""What the text in a table's cells stands for. A column is judged as a whole."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

# "007" is a code and "1_000" is not a spreadsheet's number, whatever Python's parsers accept.
_INTEGER = re.compile(r"[+-]?(0|[1-9][0-9]{0,99})")
_REAL = re.compile(r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_COMMA_OR_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_COMMA_GROUPS = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")
_POINT_GROUPS = re.compile(r"[+-]?[1-9][0-9]{0,2}(\.[0-9]{3})+,[0-9]+")
# Only the spaces that spreadsheets put there: "12 345" may be two numbers.
_SPACED_GROUPS = re.compile(r"[+-]?[1-9][0-9]{0,2}([\xa0\u202f][0-9]{3})+([.,][0-9]+)?")
_BOUND = re.compile(r"([<>]=?|[~≤≥])\s*[+-]?\.?[0-9][0-9.,eE+-]*")
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"})
# Among words, "none", "-" and sodium's "Na" are classes.
_MISSING_WORDS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?"})
_BOOLEANS = {"true": True, "false": False}
_LARGEST_EXACT = 2**53


@dataclass(frozen=True)
class Unreadable:
    problem: str


def scalar(cell: str) -> int | float | str:
    """The number that `cell` spells, or else its text."""
    digits = cell.replace("\N{MINUS SIGN}", "-")
    if _INTEGER.fullmatch(digits):
        return int(digits)
    if _REAL.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return cell


class ColumnType:
    """Learns a column's type from its cells, in constant memory, and then gives their values.

    Numbers are integers unless the column has a fraction. Text among mostly real numbers,
    such as ">10", is unreadable rather than a class of its own.
    """

    def __init__(self, cells: Iterable[str] = ()) -> None:
        self._numbers = self._words = self._bounds = self._booleans = 0
        self._decimal_marks: set[str] = set()
        """The marks that some cell shows beyond doubt to stand before decimals."""
        self._has_fraction = self._has_huge_integer = self._has_doubtful_fraction = False
        self.add(cells)

    def add(self, cells: Iterable[str]) -> None:
        for cell in set(map(str.strip, cells)):
            number, mark = _number(cell)
            if number is None:
                word = cell.casefold()
                self._words += word not in MISSING
                self._booleans += word in _BOOLEANS
                self._bounds += bool(_BOUND.fullmatch(cell))
                continue
            self._numbers += 1
            if mark == "?":
                self._has_doubtful_fraction = True
            elif isinstance(number, int):
                self._has_huge_integer |= abs(number) > _LARGEST_EXACT
            else:
                self._decimal_marks.add(mark)
                # A program that pads a column of classes with NaN writes them as 0.0 and 1.0.
                self._has_fraction |= not number.is_integer() or abs(number) >= _LARGEST_EXACT

    @property
    def _is_numeric(self) -> bool:
        return not self._words or (bool(self._decimal_marks) and self._words < self._numbers)

    def value(self, cell: str, *, numeric: bool = False) -> Any:
        """None if missing, or `Unreadable`, which with `numeric` any text is."""
        cell = cell.strip()
        if not (numeric or self._is_numeric):
            return None if cell in _MISSING_WORDS else cell
        number, mark = _number(cell)
        if number is None:
            is_missing = cell.casefold() in MISSING
            return None if is_missing else Unreadable(f"{cell[:80]!r} is not a plain number")
        marks = self._decimal_marks
        if mark == "?" and "grouped" in marks and "," not in marks:
            number = int(cell.replace(",", "").replace("\N{MINUS SIGN}", "-"))
        elif mark in ("?", ",") and marks != {","}:
            return Unreadable(
                f"the comma in {cell!r} could mark decimals or thousands: "
                "write the column with decimal points and no other marks"
            )
        is_real = self._has_fraction or (self._has_doubtful_fraction and marks == {","})
        return float(number) if is_real else int(number)

    def metadata(self, cell: str) -> Any:
        """As `value`, but whatever a number would damage stays text."""
        cell = cell.strip()
        if self._booleans == self._words > 0 == self._numbers:
            return _BOOLEANS.get(cell.casefold())
        is_numeric = self._is_numeric or self._bounds == self._words
        if not (self._numbers and is_numeric) or self._has_huge_integer:
            return cell or None
        value = self.value(cell, numeric=True)
        return cell if isinstance(value, Unreadable) else value


def _number(cell: str) -> tuple[int | float | None, str]:
    """The number in a cell, if any, and its decimal mark: "?" for the comma of 1,234.

    The mark is "grouped" where commas can only part thousands, as in 1,200.5.
    """
    if not isinstance(number := scalar(cell), str):
        return number, "."
    if _SPACED_GROUPS.fullmatch(cell):
        return _number("".join(cell.split()))
    if "," not in cell:
        return None, ""
    digits = cell.replace("\N{MINUS SIGN}", "-")
    if _COMMA_OR_THOUSANDS.fullmatch(digits):
        return float(digits.replace(",", ".")), "?"
    if _COMMA_GROUPS.fullmatch(digits):
        digits, mark = digits.replace(",", ""), "grouped"
    else:
        digits, mark = digits.replace(".", "") if _POINT_GROUPS.fullmatch(digits) else digits, ","
    number = scalar(digits.replace(",", "."))
    return (None, "") if isinstance(number, str) else (float(number), mark)


def column_values(cells: Sequence[str], *, numeric: bool = False) -> list[Any]:
    column = ColumnType(cells)
    return [column.value(cell, numeric=numeric) for cell in cells]


def metadata_values(cells: Sequence[str]) -> list[Any]:
    return list(map(ColumnType(cells).metadata, cells))
