"""The command that applies a model to graphs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any

import typer

from graphkin_service.cli.batches import Graph, answered
from graphkin_service.cli.connection import Connection
from graphkin_service.cli.learning import ModelName
from graphkin_service.cli.options import command
from graphkin_service.cli.output import Output, Record
from graphkin_service.cli.reading import GraphFile, Reading

commands = typer.Typer()


@commands.command()
@command
def classify(
    model: ModelName,
    file: GraphFile,
    *,
    coverage: Annotated[
        float | None,
        typer.Option(help="The share of true values that intervals should hold; 0.9 by default"),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each node's contribution")
    ] = False,
    output: Output,
    connection: Connection,
    reading: Reading,
) -> None:
    """Print each graph's class or value, and how far to trust it, beside its own columns."""
    graphs = reading.graphs(file)

    def records(ask: Callable[[list[Graph]], Any]) -> Iterator[Record]:
        for answer in answered(graphs, ask):
            results = getattr(answer, "predictions", answer)
            yield from (record | {"exact": results.exact} for record in results.records())

    with connection.client() as client:
        described = client.model(model)
        ask: Callable[..., Any]
        if described["task"] in ("regression", "mixed"):
            ask, columns = partial(client.predict, model, coverage=coverage), ["id", "value"]
        elif coverage is None:
            ask, columns = partial(client.classify, model), ["id", "label", "probability"]
        else:
            raise typer.BadParameter("it has no effect on classes", param_hint="--coverage")
        first = ["id"] if described.get("targets") else columns
        output.show_records(first, records(partial(ask, explain=explain)), has_metadata=True)
