"""The command that applies a model to graphs."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import typer

from graphkin_service.cli.batches import answered
from graphkin_service.cli.connection import Connection
from graphkin_service.cli.learning import ModelName
from graphkin_service.cli.options import command
from graphkin_service.cli.output import Output, Record
from graphkin_service.cli.reading import GraphFile, Reading

if TYPE_CHECKING:
    from graphkin import Client

commands = typer.Typer()


@commands.command()
@command
def classify(
    model: ModelName, file: GraphFile, *, output: Output, connection: Connection, reading: Reading
) -> None:
    """Print each graph's class and the probabilities, or its value, beside its own columns."""
    graphs = reading.graphs(file)

    def classes(client: "Client") -> Iterator[Record]:
        for results in answered(graphs, partial(client.classify, model)):
            yield from (record | {"exact": results.exact} for record in results.records())

    def values(client: "Client") -> Iterator[Record]:
        for results in answered(graphs, partial(client.predict, model)):
            for graph, value in zip(results.inputs, results.tolist(), strict=True):
                yield {"id": graph["id"], "value": value, **graph, "exact": results.exact}

    with connection.client() as client:
        if client.model(model)["task"] == "regression":
            output.show_records(("id", "value"), values(client), has_metadata=True)
        else:
            output.show_records(("id", "label", "probability"), classes(client), has_metadata=True)
