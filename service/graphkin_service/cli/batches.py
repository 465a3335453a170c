"""Working through a file a batch at a time, so that memory does not grow with the file."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

Graph = dict[str, Any]

_BATCH_GRAPHS = 1000
_BATCH_NUMBERS = 250_000


def answered(
    graphs: Iterable[Graph], ask: Callable[[list[Graph]], Any], numbers_each: int = 0
) -> Iterator[Any]:
    """The SDK's result for each batch, with positions counted from the start of the file.

    `numbers_each` is about how many numbers the result holds for a graph.
    """
    from graphkin import InvalidRequest, ServiceError, ServiceWarning
    from graphkin.sdk.errors import shift_positions

    start, versions = 0, set()
    for batch in _batches(graphs, numbers_each):
        try:
            with warnings.catch_warnings(action="ignore", category=ServiceWarning):
                result = ask(batch)
        except ServiceError as error:
            raise error.shifted(graphs=start) from error.__cause__
        for message in result.warnings:
            warnings.warn(shift_positions(message, graphs=start), ServiceWarning, stacklevel=1)
        versions.add(result.model_version)
        if len(versions) > 1:
            raise InvalidRequest("model: it was refitted while this command ran; run it again")
        for graph, name in zip(result.inputs, ids_of(batch, start), strict=True):
            graph["id"] = name
        yield result
        start += len(batch)


def ids_of(graphs: list[Graph], start: int = 0) -> list[Any]:
    return [at if g.get("id") is None else g["id"] for at, g in enumerate(graphs, start)]


def _batches(graphs: Iterable[Graph], numbers_each: int) -> Iterator[list[Graph]]:
    """At least one, so that the service checks the options even if every record was skipped."""
    batch: list[Graph] = []
    numbers = 0
    for graph in graphs:
        if len(batch) == _BATCH_GRAPHS or numbers > _BATCH_NUMBERS:
            yield batch
            batch, numbers = [], 0
        batch.append(graph)
        numbers += numbers_each + sum(len(part) for part in graph.values() if type(part) is list)
    yield batch
