"""The command that prints what changed between two graphs."""

from typing import Annotated

import typer
from typer import Option

from graphkin_service.cli.connection import Connection
from graphkin_service.cli.options import command, settings_from
from graphkin_service.cli.output import Record, print_json, printable
from graphkin_service.cli.reading import GraphFile, Reading

commands = typer.Typer()

_MOST_LISTED = 1_000_000


@commands.command()
@command
def diff(
    a: GraphFile,
    b: GraphFile,
    cost: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="node_indel, node_relabel, edge_indel or edge_relabel"),
    ] = None,
    effort: Annotated[float, Option(help="Multiplies the work allowed, about 0.2 s at 1")] = 1.0,
    elements: Annotated[
        bool, Option("--elements", help="Compare atoms by their element alone")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print the answer of /explain")] = False,
    *,
    connection: Connection,
    reading: Reading,
) -> None:
    """Print the cheapest edits that turn graph A into graph B."""
    reading.refuse("edits do not use it", "target_column", "metadata_column")
    method = {
        "name": "edit_distance",
        "costs": settings_from(cost, "--cost"),
        "effort": effort,
        "atoms": "element" if elements else "label",
    }
    graphs = reading.pair(a, b)
    with connection.client() as client:
        answer = client.explain(*graphs, method=method, max_nodes=_MOST_LISTED)
    if as_json:
        print_json(answer)
        return
    for edit in answer["edits"]:
        print(printable(edit["description"]))
    print(_summary(answer))


def _summary(answer: Record) -> str:
    count, distance = answer["edit_count"], answer["distance"]
    edits = f"{count} edit{'s' * (count != 1)}"
    if answer["exact"]:
        return f"{edits}, distance {distance:.12g}"
    bounds = f"between {answer['lower_bound']:.12g} and {distance:.12g}"
    return f"{edits}, perhaps not the cheapest: the distance is {bounds}"
