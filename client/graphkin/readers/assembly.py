"""What the readers of network formats share: from a file's nodes and edges to a finished graph."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from graphkin.convert.fields import Graph
from graphkin.convert.records import from_records, has_parallel_edges, set_directions
from graphkin.errors import ConversionError
from graphkin.readers.display_names import doubt_labels
from graphkin.readers.source import Options, Source

Data = dict[str, Any]


@dataclass
class Network:
    """A graph as a file lists it. An edge may name a node that is not listed."""

    is_directed: bool
    about: Data = field(default_factory=dict)
    nodes: dict[Any, Data] = field(default_factory=dict)
    edges: list[tuple[Any, Any, bool, Data]] = field(default_factory=list)
    """Each edge's source and target, whether it is directed, and its data."""

    def to_graph(self, options: Options) -> Graph:
        position = {node: index for index, node in enumerate(self.nodes)}
        number = position.setdefault
        ends = [[number(a, len(position)), number(b, len(position))] for a, b, _, _ in self.edges]
        graph = from_records(
            list(position),
            [*self.nodes.values(), *[{}] * (len(position) - len(self.nodes))],
            ends,
            [edge[3] for edge in self.edges],
            options.selection,
            directed=self.is_directed,
            multigraph=options.multigraph,
        )
        set_directions(graph, [edge[2] for edge in self.edges])
        if has_parallel_edges(graph):
            graph["multigraph"] = True
        doubt_labels(graph, options.selection)
        return graph


def finished(
    records: Iterable[Any],
    convert: Callable[[Any], tuple[Graph, Mapping[str, Any]]],
    source: Source,
    options: Options,
) -> Iterator[Graph]:
    """The graph of each record. `convert` gives it, and the data about it as a whole."""
    options.use_graph_keys()
    records = list(records)
    for number, record in enumerate(records, 1):
        try:
            graph, about = convert(record)
        except ConversionError as error:
            options.reject(source.error(error, f"graph {number}" if len(records) > 1 else None))
            continue
        for key in ("id", "target"):
            if about.get(key) is not None:
                graph.setdefault(key, about[key])
        options.describe(graph, about, source)
        yield graph


def graphs_of(
    records: Iterable[Any], parse: Callable[[Any], Network], source: Source, options: Options
) -> Iterator[Graph]:
    def convert(record: Any) -> tuple[Graph, Data]:
        network = parse(record)
        return network.to_graph(options), network.about

    return finished(records, convert, source, options)
