"""The command that changes the targets and metadata of stored graphs."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, BadParameter, Option

from graphkin_service.cli.comparing import CollectionName
from graphkin_service.cli.connection import Connection
from graphkin_service.cli.filtering import Filters, filter_from
from graphkin_service.cli.options import command, settings_from
from graphkin_service.cli.output import Output

commands = typer.Typer()


@commands.command()
@command
def patch(
    collection: CollectionName,
    file: Annotated[
        Path | None, Argument(help="A table with a column of ids, or JSON or NDJSON patches")
    ] = None,
    id_column: Annotated[str | None, Option(help="The column of ids [default: id]")] = None,
    target_column: Annotated[
        str | None, Option(help="The column of targets [default: target]")
    ] = None,
    ids: Annotated[list[str] | None, Option("--id", help="Without FILE: a graph to change")] = None,
    where: Filters = None,
    values: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="`target` or a metadata key; null removes it"),
    ] = None,
    *,
    output: Output,
    connection: Connection,
) -> None:
    """Change the targets and metadata of stored graphs: from FILE, or by --id or --filter."""
    if sum(map(bool, (file, ids, where))) != 1:
        raise BadParameter("choose the graphs with one of FILE, --id and --filter")
    if bool(file) == bool(values):
        raise BadParameter("give the new values either in FILE or with --set")
    metadata = settings_from(values, "--set")
    change = {"target": metadata.pop("target")} if "target" in metadata else {}
    with connection.client() as client:
        names: list[Any] = list(dict.fromkeys(ids or ()))
        if where:  # all are listed first, as a patch may change what matches
            names = [graph["id"] for graph in client.graphs(collection, filter=filter_from(where))]
        patches = file or ({"id": name, "metadata": metadata, **change} for name in names)
        done = client.patch(collection, patches, id_column=id_column, target_column=target_column)
    output.show(
        ("collection", "patched", "unchanged"), [(collection, done["patched"], done["unchanged"])]
    )
