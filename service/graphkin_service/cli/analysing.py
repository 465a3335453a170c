"""The commands that look at a whole collection."""

from itertools import count
from typing import Annotated, Any

import typer
from typer import BadParameter, Option

from graphkin_service.cli.comparing import CollectionName, Effort, Exact
from graphkin_service.cli.connection import Connection
from graphkin_service.cli.filtering import Filters, filter_from
from graphkin_service.cli.options import Choice, command
from graphkin_service.cli.output import Output, note
from graphkin_service.cli.reading import Reading
from graphkin_service.cli.waiting import result_of

commands = typer.Typer()


@commands.command()
@command
def duplicates(
    collection: CollectionName,
    min_similarity: Annotated[float, Option(help="The least score of a pair")] = 0.9,
    identical: Annotated[bool, Option("--identical", help="Find only identical graphs")] = False,
    where: Filters = None,
    exact: Exact = False,
    effort: Effort = None,
    *,
    choice: Choice,
    output: Output,
    connection: Connection,
) -> None:
    """List the pairs of stored graphs that are nearly alike, and the clusters they form."""
    arguments: dict[str, Any] = choice.arguments() | {"identical": identical, "effort": effort}
    arguments["filter"] = filter_from(where)
    with connection.client() as client:
        found = client.duplicates(collection, min_similarity, exact=exact, **arguments)
    note(f"{len(found['pairs'])} pairs in {len(found['clusters'])} clusters")
    columns = ("a", "b", "similarity", "cluster", "identical")
    output.show(columns, ([pair[key] for key in columns] for pair in found["pairs"]), found)


@commands.command()
@command
def clusters(
    collection: CollectionName,
    min_similarity: Annotated[
        float | None, Option(help="The least score with a cluster's representative [default: 0.5]")
    ] = None,
    write_to: Annotated[
        str | None, Option(metavar="KEY", help="Store each graph's cluster in this metadata key")
    ] = None,
    where: Filters = None,
    exact: Exact = False,
    *,
    choice: Choice,
    output: Output,
    connection: Connection,
) -> None:
    """Group the stored graphs around representatives, and print each graph's cluster."""
    arguments = {"filter": filter_from(where), "write_to": write_to, **choice.arguments()}
    with connection.client() as client:
        job = client.clusters(collection, min_similarity, exact=exact, wait=False, **arguments)
        found = result_of(client, job) | {"clusters": client.job_clusters(collection, job["id"])}
    note(
        f"{found['graphs']} graphs in {len(found['clusters'])} clusters; the largest has "
        f"{found['largest']}, and {found['singletons']} have one"
    )
    rows = (
        (name, cluster["cluster"], cluster["size"], cluster["representative"], similarity)
        for cluster in found["clusters"]
        for name, similarity in zip(cluster["ids"], cluster["similarities"], strict=True)
    )
    output.show(("id", "cluster", "size", "representative", "similarity"), rows, found)


@commands.command()
@command
def diverse(
    collection: CollectionName,
    k: Annotated[int, Option("-k", help="How many to pick")] = 10,
    where: Filters = None,
    away_from: Annotated[
        str | None,
        Option(metavar="FILE", help="Graphs that you have already: a file, a folder or a SMILES"),
    ] = None,
    away_from_id: Annotated[
        list[str] | None, Option(metavar="ID", help="A stored graph that you have already")
    ] = None,
    away_from_filter: Annotated[
        list[str] | None, Option(metavar="CONDITION", help="The same, written as for --filter")
    ] = None,
    *,
    choice: Choice,
    output: Output,
    connection: Connection,
    reading: Reading,
) -> None:
    """Pick stored graphs that are unlike each other, and unlike any that you have already."""
    if away_from is None:
        reading.refuse("it is for reading the file of --away-from")
    reading.refuse("picking does not use it", "target_column", "metadata_column")
    arguments = {
        "filter": filter_from(where),
        "away_from": None if away_from is None else reading.graphs(away_from),
        "away_from_ids": away_from_id,
        "away_from_filter": _filter_of_owned(away_from_filter),
        **choice.arguments(),
    }
    with connection.client() as client:
        found = result_of(client, client.diverse(collection, k, wait=False, **arguments))
    rows = zip(count(1), found["ids"], found["similarities"])
    output.show(("rank", "id", "similarity"), rows, found)


def _filter_of_owned(conditions: list[str] | None) -> dict[str, Any] | None:
    try:
        return filter_from(conditions)
    except BadParameter as error:
        raise BadParameter(error.message, param_hint="--away-from-filter") from None


@commands.command()
@command
def outliers(
    collection: CollectionName,
    k: Annotated[int, Option("-k", help="How many to list")] = 10,
    neighbours: Annotated[int, Option(help="How many of its nearest a graph is scored by")] = 5,
    where: Filters = None,
    exact: Exact = False,
    *,
    choice: Choice,
    output: Output,
    connection: Connection,
) -> None:
    """List the stored graphs that are furthest from their nearest neighbours."""
    arguments = {"neighbours": neighbours, "filter": filter_from(where), **choice.arguments()}
    with connection.client() as client:
        job = client.outliers(collection, k, exact=exact, wait=False, **arguments)
        found = result_of(client, job)
    note(f"a typical one of the {found['graphs']} graphs scores {found['median_score']:.3g}")
    columns = (found[key] for key in ("ids", "scores", "nearest", "nearest_similarities"))
    output.show(("rank", "id", "score", "nearest", "similarity"), zip(count(1), *columns), found)
