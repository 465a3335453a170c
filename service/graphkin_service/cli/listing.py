"""The commands that count a collection's graphs, report its keys and write it to a file."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, BadParameter, Option

from graphkin_service.cli.comparing import CollectionName
from graphkin_service.cli.connection import Connection
from graphkin_service.cli.filtering import Filters, filter_from
from graphkin_service.cli.options import command
from graphkin_service.cli.output import Output, note

commands = typer.Typer()


class DumpFormat(StrEnum):
    ndjson = "ndjson"
    csv = "csv"
    parquet = "parquet"


@commands.command()
@command
def count(collection: CollectionName, where: Filters = None, *, connection: Connection) -> None:
    """Print how many graphs a collection has, or how many match a filter."""
    with connection.client() as client:
        print(client.count(collection, filter=filter_from(where)))


@commands.command()
@command
def keys(
    collection: CollectionName, where: Filters = None, *, output: Output, connection: Connection
) -> None:
    """List the keys that filters can name, with the types and counts of their values."""
    with connection.client() as client:
        found = client.keys(collection, filter=filter_from(where))
    rows = (
        (key["key"], key["count"], ", ".join(f"{kind}: {n}" for kind, n in key["types"].items()))
        for key in found
    )
    output.show(("key", "count", "types"), rows, found)


@commands.command()
@command
def dump(
    collection: CollectionName,
    file: Annotated[
        Path | None,
        Argument(help="A .ndjson, .csv or .parquet file, perhaps with .gz [default: print]"),
    ] = None,
    where: Filters = None,
    format: Annotated[
        DumpFormat | None, Option(help="[default: as FILE's name says, or else ndjson]")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Overwrite FILE if it exists")] = False,
    *,
    connection: Connection,
) -> None:
    """Write a collection, or the graphs that match a filter, to a file that `load` reads."""
    file = None if file == Path("-") else file
    if file is None and replace:
        raise BadParameter("there is no file to overwrite", param_hint="--replace")
    if file is None and format == DumpFormat.parquet and sys.stdout.isatty():
        raise BadParameter("Parquet is not text; name a file", param_hint="--format")
    if file is not None and file.expanduser().is_file() and not replace:
        raise BadParameter(f"{file} exists; pass --replace to overwrite it", param_hint="FILE")
    with connection.client() as client:
        written = client.dump(
            collection,
            file or sys.stdout.buffer,
            filter=filter_from(where),
            format=None if format is None else format.value,
        )
    if file is not None:
        note(f"wrote {written} graph{'s' * (written != 1)} to {file}")
