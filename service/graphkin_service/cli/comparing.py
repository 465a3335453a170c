"""The commands that compare graphs."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, tee
from typing import Annotated, Any, Literal

import typer
from typer import Argument, BadParameter, Option

from graphkin_service.cli.batches import answered
from graphkin_service.cli.connection import Connection
from graphkin_service.cli.filtering import Filters, filter_from
from graphkin_service.cli.options import Choice, command
from graphkin_service.cli.output import (
    NumberRows,
    Output,
    Record,
    peek,
    print_json,
    tabulated,
)
from graphkin_service.cli.reading import GraphFile, OptionalFile, Reading

commands = typer.Typer()

CollectionName = Annotated[str, Argument(help="A collection's name")]
Exact = Annotated[bool, Option("--exact", help="Never search approximately")]
Effort = Annotated[float | None, Option(help="Multiplies the steps allowed for an exact match")]

_NUMBERS_PER_NEIGHBOUR = 10


@commands.command()
@command
def similarity(
    a: GraphFile,
    b: OptionalFile = None,
    normalize: Annotated[bool, Option(help="Scale so that equal graphs score 1")] = True,
    square: Annotated[
        bool, Option("--matrix", help="Print a row for each of A and a column for each of B")
    ] = False,
    distance: Annotated[bool, Option("--distance", help="Print distances, not scores")] = False,
    *,
    choice: Choice,
    output: Output,
    connection: Connection,
    reading: Reading,
) -> None:
    """Score each graph of A against each of B, or against the others of A."""
    reading.refuse("scores do not use it", "target_column", "metadata_column")
    measure = "distance" if distance else "similarity"
    arguments = {"output": measure, **choice.arguments()}
    graphs, others = reading.graphs(a, b), reading.graphs(b, a) if b else None
    with connection.client() as client:
        matrix = client.similarity_matrix(graphs, others, normalize=normalize, **arguments)
    ids, other_ids = matrix.ids, matrix.other_ids or []
    if square:
        rows = (NumberRows([name], [row.tolist()]) for name, row in zip(ids, matrix, strict=True))
        whole = {"rows": ids, "columns": other_ids, "exact": matrix.exact}
        as_json = whole | {"matrix": matrix.tolist()} if output.as_json else None
        output.show(("id", *map(str, other_ids)), rows, as_json)
        return
    pairs = (
        (name, other, score)
        for row, name in enumerate(ids)
        for column, (other, score) in enumerate(zip(other_ids, matrix[row].tolist(), strict=True))
        if b or row != column
    )
    if output.as_json:
        output.show(("a", "b", measure, "exact"), ((*pair, matrix.exact) for pair in pairs))
    else:
        output.show(("a", "b", measure), pairs)


@commands.command()
@command
def embed(
    file: GraphFile,
    normalize: Annotated[bool, Option(help="Scale each to length 1")] = False,
    dimensions: Annotated[int | None, Option(help="Fold count maps into dense vectors")] = None,
    *,
    choice: Choice,
    output: Output,
    connection: Connection,
    reading: Reading,
) -> None:
    """Print a vector for each graph. A count map has a row for each of its features."""
    arguments = {"normalize": normalize, "dimensions": dimensions, **choice.arguments()}
    graphs, kept = reading.graphs(file), reading.kept()

    def records(ask: Any) -> Iterator[Record]:
        for matrix in answered(graphs, ask, dimensions or 0):
            for graph, vector in zip(matrix.inputs, _vectors(matrix), strict=True):
                about = {key: graph.get(key) for key in kept}
                yield {"id": graph["id"], **about, **vector, "exact": matrix.exact}

    with connection.client() as client:
        found = records(lambda batch: client.embed(batch, **arguments))
        if output.as_json:
            output.show_records((), found)
        else:
            output.show(*_vector_table(found, ("id", *kept)))


def _vector_table(
    records: Iterator[Record], about: Sequence[str]
) -> tuple[list[str], Iterator[NumberRows]]:
    """The columns that are `about` each graph, then its vector's."""
    first, records = peek(records)
    described, records = tee(records)
    own = ({key: record[key] for key in about} for record in described)
    columns, starts = tabulated(("id",), own, has_metadata="metadata" in about)
    if first and "embedding" in first:
        names = list(map(str, range(len(first["embedding"]))))
        numbers = ([record["embedding"]] for record in records)
    else:
        names = ["feature", "value"]
        numbers = (list(zip(each["indices"], each["values"], strict=True)) for each in records)
    columns = [f"metadata.{name}" if name in names else name for name in columns]
    return columns + names, map(NumberRows, starts, numbers)


def _vectors(matrix: Any) -> Iterator[Record]:
    if not hasattr(matrix, "indptr"):
        return ({"embedding": row.tolist()} for row in matrix)
    return (
        {"indices": matrix.indices[a:b].tolist(), "values": matrix.data[a:b].tolist()}
        for a, b in pairwise(matrix.indptr)
    )


@commands.command()
@command
def search(
    collection: CollectionName,
    file: OptionalFile = None,
    stored: Annotated[
        list[str] | None, Option("--id", help="Find the neighbours of this stored graph")
    ] = None,
    k: Annotated[int, Option("-k", help="Neighbours for each query")] = 10,
    min_similarity: Annotated[float | None, Option(help="Leave out lower scores")] = None,
    max_distance: Annotated[float | None, Option(help="The same, under edit_distance")] = None,
    where: Filters = None,
    exact: Exact = False,
    fuse: Annotated[
        Literal["max", "mean"] | None,
        Option(help="One list for all queries, by the max or mean of a graph's scores"),
    ] = None,
    *,
    choice: Choice,
    output: Output,
    connection: Connection,
    reading: Reading,
) -> None:
    """Find the stored graphs most like each graph of FILE, or like a stored one."""
    if bool(file) == bool(stored):
        raise BadParameter("give either FILE or --id")
    if file is None:
        reading.refuse("it is for reading FILE, and --id names a stored graph")
    references = [{"collection": collection, "id": name} for name in stored or ()]
    queries = reading.graphs(file) if file else references
    arguments = {
        "k": k,
        "min_similarity": min_similarity,
        "max_distance": max_distance,
        "filter": filter_from(where),
        "exclude_self": bool(stored),
        "exact": exact,
        **choice.arguments(),
    }
    if fuse:
        reading.refuse("fused hits belong to no one query", "target_column", "metadata_column")
        with connection.client() as client:
            fused = client.search(collection, queries, fuse=fuse, **arguments)
        hits = (record | {"exact": fused.exact} for record in fused.records())
        output.show_records(("rank", "id", "similarity", "target"), hits, has_metadata=True)
        return
    kept = {f"query_{key}": key for key in reading.kept()}

    def records(ask: Any) -> Iterator[Record]:
        for results in answered(queries, ask, k * _NUMBERS_PER_NEIGHBOUR):
            each_hit = (q for q, hits in zip(results.inputs, results, strict=True) for _ in hits)
            for query, record in zip(each_hit, results.records(), strict=True):
                own = {column: query.get(key) for column, key in kept.items()}
                yield record | own | {"exact": results.exact}

    with connection.client() as client:
        output.show_records(
            ("query", "rank", "id", "similarity", "target"),
            records(lambda batch: client.search(collection, batch, **arguments)),
            has_metadata=True,
        )


@commands.command()
@command
def explain(
    a: GraphFile, b: GraphFile, *, choice: Choice, connection: Connection, reading: Reading
) -> None:
    """Print, as JSON, which nodes of two graphs match and which substructures they share."""
    reading.refuse("an explanation does not use it", "target_column", "metadata_column")
    arguments = choice.arguments()
    pair = reading.pair(a, b)
    with connection.client() as client:
        print_json(client.explain(*pair, **arguments))


@commands.command()
@command
def methods(
    name: Annotated[str | None, Argument(help="Show this method's parameters")] = None,
    *,
    output: Output,
    connection: Connection,
) -> None:
    """List the methods, or the parameters of one."""
    with connection.client() as client:
        known = {method["name"]: method for method in client.methods()}
    if name is None:
        rows = (
            (key, " ".join(method["reads"]), method["description"].split("\n\n")[0])
            for key, method in known.items()
        )
        output.show(("name", "reads", "description"), rows, list(known.values()))
        return
    if name not in known:
        raise BadParameter(f"choose from {', '.join(known)}", param_hint="NAME")
    method = known[name]
    parameters = (
        (key, method["defaults"].get(key), schema.get("description") or schema.get("enum"))
        for key, schema in method["parameters"].items()
        if key != "name"
    )
    output.show(("parameter", "default", "meaning"), parameters, method)
