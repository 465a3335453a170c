"""The command that finds the graphs which contain a pattern."""

from itertools import islice
from typing import Annotated, Any

import typer
from typer import Argument, BadParameter, Option

from graphkin_service.cli.comparing import Effort
from graphkin_service.cli.connection import Connection
from graphkin_service.cli.filtering import Filters, filter_from
from graphkin_service.cli.options import command
from graphkin_service.cli.output import Output, note, print_json
from graphkin_service.cli.reading import Reading

commands = typer.Typer()


@commands.command()
@command
def match(
    where_to_look: Annotated[
        str, Argument(metavar="COLLECTION", help="A collection's name, or with --file a file")
    ],
    pattern: Annotated[str, Argument(help="A SMILES, a file with one graph, or a SMARTS")],
    smarts: Annotated[bool, Option("--smarts", help="PATTERN is a SMARTS")] = False,
    in_file: Annotated[bool, Option("--file", help="COLLECTION is a file of graphs")] = False,
    relation: Annotated[str, Option(help="contains or identical")] = "contains",
    induced: Annotated[
        bool, Option("--induced", help="Matched nodes have no edges but the pattern's")
    ] = False,
    where: Filters = None,
    limit: Annotated[int | None, Option(help="The most matches to print [default: all]")] = None,
    effort: Effort = None,
    *,
    output: Output,
    connection: Connection,
    reading: Reading,
) -> None:
    """List the graphs that contain PATTERN, or are identical to it, and the nodes that match."""
    if not in_file:
        reading.refuse("a pattern does not use it", "target_column", "metadata_column")
    wanted: Any = {"smarts": pattern}
    if not smarts:
        found = list(islice(reading.graphs(pattern, where_to_look if in_file else None), 2))
        if len(found) != 1:
            raise BadParameter("the file must hold exactly one graph", param_hint="PATTERN")
        wanted = found[0]
    elif not in_file:
        reading.refuse("it is for reading graphs, and PATTERN is a SMARTS")
    options: dict[str, Any] = {"relation": relation, "induced": induced, "effort": effort}
    with connection.client() as client:
        answer = client.match(
            None if in_file else where_to_look,
            wanted,
            graphs=reading.graphs(where_to_look) if in_file else None,
            filter=filter_from(where),
            limit=limit,
            **options,
        )
    note(f"{answer['count']} graphs match")
    if answer["undecided"]:
        note(f"undecided: {', '.join(map(repr, answer['undecided']))}")
    if output.as_json:
        print_json(answer)
    else:
        output.show_records(("id", "nodes", "target"), answer["matches"], has_metadata=True)
