"""Edit distance and common subgraphs by their definitions, on graphs as dicts."""

from collections import Counter, defaultdict
from itertools import combinations, permutations

import networkx as nx
import numpy as np

from graphkin_kernels import GraphBatch


def batch_of(*graphs):
    return GraphBatch.from_graphs(graphs)


def labels_of(graph):
    return graph.get("node_labels") or [None] * graph["num_nodes"]


def edges_of(graph):
    labels = graph.get("edge_labels") or [None] * len(graph["edges"])
    return [(*ends, label) for ends, label in zip(graph["edges"], labels, strict=True)]


def shuffled(graph, rng):
    place = rng.permutation(graph["num_nodes"])
    labels = [labels_of(graph)[node] for node in np.argsort(place)]
    edges = [[int(place[source]), int(place[target])] for source, target in graph["edges"]]
    return graph | {"node_labels": labels, "edges": edges}


def every_matching(first, second):
    ours, theirs = range(first["num_nodes"]), range(second["num_nodes"])
    for size in range(min(len(ours), len(theirs)) + 1):
        for nodes in combinations(ours, size):
            for partners in permutations(theirs, size):
                yield dict(zip(nodes, partners, strict=True))


def _bundles(graph, rename):
    """The labels of the edges at each place."""
    bundles, directed = defaultdict(Counter), graph.get("directed", False)
    for source, target, label in edges_of(graph):
        ends = rename(source), rename(target)
        bundles[directed, *(ends if directed else sorted(ends))][label] += 1
    return bundles


def _side_by_side(first, second, image):
    ours, theirs = _bundles(first, lambda node: image.get(node, -1 - node)), _bundles(second, int)
    return [(place[1:], ours[place], theirs[place]) for place in {*ours, *theirs}]


def cost_of(first, second, image, costs):
    cost = costs.node_indel * (first["num_nodes"] + second["num_nodes"] - 2 * len(image))
    ours, theirs = labels_of(first), labels_of(second)
    cost += costs.node_relabel * sum(ours[node] != theirs[image[node]] for node in image)
    for _, here, there in _side_by_side(first, second, image):
        gone, new = (here - there).total(), (there - here).total()
        cost += min(gone, new) * min(costs.edge_relabel, 2 * costs.edge_indel)
        cost += abs(gone - new) * costs.edge_indel
    return cost


def brute_distance(first, second, costs):
    return min(cost_of(first, second, image, costs) for image in every_matching(first, second))


def shared_edges(first, second, image, connected):
    shared = nx.MultiGraph()
    for ends, here, there in _side_by_side(first, second, image):
        shared.add_edges_from([ends] * (here & there).total())
    parts = nx.connected_components(shared) if connected else [shared.nodes]
    return max((shared.subgraph(part).number_of_edges() for part in parts), default=0)


def brute_common(first, second, connected):
    ours, theirs = labels_of(first), labels_of(second)
    return max(
        shared_edges(first, second, image, connected)
        for image in every_matching(first, second)
        if all(ours[node] == theirs[partner] for node, partner in image.items())
    )


def apply_script(first, second, script, costs):
    """Make the edits to one batch's graph, check that the other results, and return their cost."""
    nodes, edges = script.nodes, script.edges
    labels = dict(enumerate(first.node_labels.tolist()))
    links = dict(enumerate(zip(*first.edges.T.tolist(), first.edge_labels.tolist(), strict=True)))
    for edge in edges.deleted:
        del links[edge]
    for node in nodes.deleted:
        del labels[node]
    for node, partner in nodes.relabelled:
        labels[node] = second.node_labels[partner]
    for edge, partner in edges.relabelled:
        links[edge] = (*links[edge][:2], second.edge_labels[partner])
    names = dict(np.vstack((nodes.kept, nodes.relabelled)).tolist())
    labels = [(names[node], label) for node, label in labels.items()]
    labels += [(node, second.node_labels[node]) for node in nodes.inserted]
    assert sorted(labels) == list(enumerate(second.node_labels))

    def written(directed, source, target, label):
        return bool(directed), *((source, target) if directed else sorted((source, target))), label

    wanted = [
        written(second.directed[0], *ends, label)
        for ends, label in zip(second.edges.tolist(), second.edge_labels.tolist(), strict=True)
    ]
    result = [written(first.directed[0], names[a], names[b], int(c)) for a, b, c in links.values()]
    assert sorted(result + [wanted[edge] for edge in edges.inserted]) == sorted(wanted)
    return (
        costs.node_indel * (len(nodes.deleted) + len(nodes.inserted))
        + costs.node_relabel * len(nodes.relabelled)
        + costs.edge_indel * (len(edges.deleted) + len(edges.inserted))
        + costs.edge_relabel * len(edges.relabelled)
    )
