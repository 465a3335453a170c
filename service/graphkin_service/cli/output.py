"""Results as a table at a terminal, as CSV in a pipe, or as JSON. All else goes to stderr."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import StringIO
from itertools import chain, islice
from typing import Annotated, Any, NamedTuple, TypeVar

from typer import BadParameter, Option

Item = TypeVar("Item")
Record = dict[str, Any]

_TABLE_ROWS = 1000
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


class NumberRows(NamedTuple):
    """Rows that start with the same cells and go on with numbers, which print faster together."""

    start: Sequence[Any]
    numbers: Sequence[Sequence[float]]


@dataclass
class Output:
    as_json: Annotated[bool, Option("--json", help="Print JSON")] = False
    as_csv: Annotated[bool, Option("--csv", help="Print CSV, as is done into a pipe")] = False

    def __post_init__(self) -> None:
        if self.as_json and self.as_csv:
            raise BadParameter("--json and --csv are two formats; give one of them")

    def show(
        self, columns: Sequence[str], rows: Iterable[Sequence[Any]], whole: Any = None
    ) -> None:
        """Print rows as they come. As JSON, print `whole` if there is more to say than the rows."""
        if self.as_json and whole is not None:
            print_json(whole)
            return
        _, rows = peek(rows)  # so that a command which fails at once prints nothing
        if self.as_json:
            _print_json_list(dict(zip(columns, row, strict=True)) for row in rows)
        elif self.as_csv or not sys.stdout.isatty():
            _print_csv(chain([columns], rows))
        else:
            rows = chain.from_iterable(map(_spelled_out, rows))
            # A table needs all its rows to choose its widths, so a long one comes in parts.
            _print_table(columns, list(islice(rows, _TABLE_ROWS)))
            while part := list(islice(rows, _TABLE_ROWS)):
                _print_table(columns, part)

    def show_records(
        self,
        columns: Sequence[str],
        records: Iterable[Record],
        *,
        has_metadata: bool = False,
    ) -> None:
        """Print records as they come: whole as JSON, or else in a table."""
        if self.as_json:
            _print_json_list(peek(records)[1])
        else:
            self.show(*tabulated(columns, records, has_metadata))


def tabulated(
    columns: Sequence[str], records: Iterable[Record], has_metadata: bool
) -> tuple[list[str], Iterator[list[Any]]]:
    """The column names, and a row for each record.

    The table has `columns`, then the others of its first rows. A long one that `has_metadata` ends
    with a column for any keys that only later rows have.
    """
    from graphkin.sdk.tables import flattened

    rows = map(flattened, records)
    head = list(islice(rows, _TABLE_ROWS if has_metadata else 1))
    known = dict.fromkeys(chain(columns, *head, ["exact"]))
    names = [name for name in known if name != "exact"]  # a warning tells of an estimate

    def with_others(row: Record) -> list[Any]:
        others = {key: value for key, value in row.items() if key not in known}
        return [*map(row.get, names), others or None]

    if len(head) == _TABLE_ROWS:
        return [*names, "other_metadata"], map(with_others, chain(head, rows))
    return names, (list(map(row.get, names)) for row in chain(head, rows))


def peek(items: Iterable[Item]) -> tuple[Item | None, Iterator[Item]]:
    """The first item, if there is one, and all the items."""
    rest = iter(items)
    head = list(islice(rest, 1))
    return head[0] if head else None, chain(head, rest)


def print_json(value: Any) -> None:
    _write_json(value, indent=2)
    print()


def _print_json_list(records: Iterable[Record]) -> None:
    separator = ",\n " if sys.stdout.isatty() else ","
    sys.stdout.write("[")
    for position, record in enumerate(records):
        sys.stdout.write(separator * bool(position))
        _write_json(record)
    print("]")


def _write_json(value: Any, indent: int | None = None) -> None:
    """In ASCII, so that it means the same under any encoding, and cannot steer a terminal."""
    from graphkin.sdk.session import encode

    if sys.stdout.isatty():
        sys.stdout.write(json.dumps(value, indent=indent))
    else:  # msgspec writes numbers ten times as fast, but escapes nothing
        text = encode(value)
        sys.stdout.write(text.decode() if text.isascii() else json.dumps(json.loads(text)))


def _print_csv(rows: Iterable[Sequence[Any]]) -> None:
    from graphkin.dumps.cells import FORMULA
    from graphkin.sdk.session import encode

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return "'" + value if FORMULA.match(value) else value
        return json.dumps(value) if isinstance(value, list | dict | bool) else value

    # Ending lines with CR LF is what makes the writer quote a CR inside a cell.
    writer = csv.writer(sys.stdout)
    for row in rows:
        if not isinstance(row, NumberRows):
            writer.writerow(map(cell, row))
        elif row.numbers:
            csv.writer(line := StringIO()).writerow([*map(cell, row.start), ""])
            start = line.getvalue().removesuffix("\r\n")
            numbers = encode(row.numbers)[2:-2].decode().replace("],[", "\r\n" + start)
            sys.stdout.write(f"{start}{numbers}\r\n")


def _spelled_out(row: Sequence[Any]) -> list[Sequence[Any]]:
    return [[*row.start, *each] for each in row.numbers] if isinstance(row, NumberRows) else [row]


def _print_table(columns: Sequence[str], rows: list[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, name in enumerate(columns):
        numeric = all(type(row[position]) in (int, float) for row in rows)
        table.add_column(
            Text(printable(name)), justify="right" if numeric else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(_terminal_cell(value))) for value in row))
    Console().print(table)


def _terminal_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e9 else f"{value:.3e}"
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)
