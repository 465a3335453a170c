"""The cells of a table with a graph in each row, for its writer and its reader.

A row shows a graph's id, target and metadata in columns. The column `graph_json` holds the rest of
the graph, and also any value that its cell cannot give exactly, such as a null.
"""

import re
from contextlib import suppress
from typing import Any

import msgspec

GRAPH_COLUMN = "graph_json"
OWN_COLUMNS = ("id", "target")
METADATA_PREFIX = "metadata."
"""Starts the name of a column whose key could be taken for something else."""

FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
"""Matches the start of a text that a spreadsheet would run."""
NUMBER_IN_A_SPREADSHEET = re.compile(r"\s*[.,]?[0-9][0-9.,\xa0\u202f]*+([eE][+-]?[0-9]+|%)?\s*")

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f]")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_BOOLEANS = {"true": True, "false": False}
_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder().decode


def text_of(value: Any) -> str:
    """How a value looks in a cell. Control characters would not survive in one."""
    if isinstance(value, str):
        return _CONTROLS.sub(" ", value)
    return "" if value is None else _encode(value).decode()


def shows(cell: Any, value: Any) -> bool:
    """Whether the value read from a cell is how `value` was written, and so was not edited."""
    are_numbers = {type(cell), type(value)} <= {int, float}
    return bool(cell == value) if are_numbers else text_of(cell) == text_of(value)


def column_name(key: str) -> str:
    is_taken = key in (*OWN_COLUMNS, GRAPH_COLUMN, "") or key.startswith(METADATA_PREFIX)
    return METADATA_PREFIX + key if is_taken or FORMULA.match(key) else key


def csv_text(text: str) -> str:
    """With a leading apostrophe if a spreadsheet, or `csv_value`, would take it for other data."""
    is_doubtful = FORMULA.match(text) or NUMBER_IN_A_SPREADSHEET.fullmatch(text)
    return "'" + text if is_doubtful or (text and csv_value(text) is not text) else text


def csv_value(cell: str) -> Any:
    """A number, boolean, list or object if the cell spells one; None if it is empty; else text."""
    if not cell:
        return None
    if cell[0] == "'":
        return cell[1:]
    if cell[0] in "[{" or _NUMBER.fullmatch(cell):
        with suppress(msgspec.DecodeError, RecursionError):
            return _decode(cell)
    return _BOOLEANS.get(cell.lower(), cell)
