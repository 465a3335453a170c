"""The iterator of a file's graphs, which can skip decoding what would only be encoded again."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

Graph = dict[str, Any]


@dataclass
class TextMode:
    is_on: bool = False
    """Whether a reader may give a graph's edges, and with them any value but the id, as JSON."""


class GraphStream(Iterator[Graph]):
    def __init__(self, graphs: Generator[Graph, None, None], text: TextMode) -> None:
        self._graphs, self._text = graphs, text

    def __next__(self) -> Graph:
        return next(self._graphs)

    def close(self) -> None:
        self._graphs.close()

    def as_text(self) -> Iterator[Graph]:
        """The graphs, with their values as `msgspec.Raw` where that is quicker."""
        while True:
            self._text.is_on = True
            try:
                graph = next(self._graphs, None)
            finally:
                self._text.is_on = False
            if graph is None:
                return
            yield graph


def as_text(graphs: Iterable[Any]) -> Iterable[Any]:
    """For whoever will encode the graphs. Any iterable but a file's stays as it is."""
    return graphs.as_text() if isinstance(graphs, GraphStream) else graphs
