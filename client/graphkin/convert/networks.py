"""NetworkX and igraph graphs."""

from collections.abc import Mapping
from typing import Any

from graphkin.convert.fields import Graph, Selection
from graphkin.convert.records import GRAPH_KEYS, from_records, plain


def from_networkx(network: Any, selection: Selection) -> Graph:
    position = {node: index for index, node in enumerate(network)}
    is_directed, is_multigraph = network.is_directed(), network.is_multigraph()
    ends, edges = [], []
    # NetworkX's edge views give the same edges in the same order, but more slowly.
    for node, neighbours in network.adjacency():
        source = position[node]
        for neighbour, link in neighbours.items():
            if source <= (target := position[neighbour]) or is_directed:
                for data in link.values() if is_multigraph else (link,):
                    ends.append([source, target])
                    edges.append(data)
    graph = from_records(
        list(position),
        [data for _, data in network.nodes(data=True)],
        ends,
        edges,
        selection,
        directed=is_directed,
        multigraph=is_multigraph,
    )
    return _finished(graph, network.graph)


def from_igraph(network: Any, selection: Selection) -> Graph:
    is_named = "name" in network.vs.attributes()
    graph = from_records(
        network.vs["name"] if is_named else list(range(network.vcount())),
        [node.attributes() for node in network.vs],
        list(map(list, network.get_edgelist())),
        [edge.attributes() for edge in network.es],
        selection,
        directed=network.is_directed(),
        multigraph=network.has_multiple(),
    )
    if is_named and len(set(map(repr, network.vs["name"]))) < network.vcount():
        del graph["node_ids"]  # igraph lets names repeat
    return _finished(graph, {key: network[key] for key in network.attributes()})


def _finished(graph: Graph, about: Mapping[str, Any]) -> Graph:
    graph.update({key: plain(about[key]) for key in GRAPH_KEYS if key in about})
    for key in graph.keys() & {"node_ids", "node_labels", "edge_labels", "edge_weights"}:
        graph[key] = plain(graph[key])
    return graph
