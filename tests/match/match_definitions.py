"""Containment and identity by brute force, and small graphs of every kind."""

from collections import Counter
from itertools import permutations

NODE_LABELS = ["a", "b", ["a", 1], ["a", 2], ["b", 1, 0], None]
PATTERN_LABELS = [None, None, None, "a", "a", "b", ["a"], [None, 1], ["a", 2, None]]


def small_graph(rng, nodes, edges, labels=NODE_LABELS, **kind):
    directed = kind.get("directed", bool(rng.integers(2)))
    multigraph = kind.get("multigraph", bool(rng.integers(2)))
    ends = [tuple(pair) for pair in rng.integers(nodes, size=(edges, 2)).tolist()]
    if not multigraph:
        ends = sorted({pair if directed else tuple(sorted(pair)) for pair in ends})
    graph = {
        "num_nodes": nodes,
        "edges": list(map(list, ends)),
        "directed": directed,
        "multigraph": multigraph,
    }
    for key, count in (("node_labels", nodes), ("edge_labels", len(ends))):
        if rng.integers(3):
            graph[key] = [labels[at] for at in rng.integers(len(labels), size=count)]
    return graph


def column(graph, key, filler=None):
    size = graph["num_nodes"] if key.startswith("node") else len(graph["edges"])
    return graph.get(key) or [filler] * size


def accepts(wanted, label):
    wanted, label = (each if isinstance(each, list) else [each] for each in (wanted, label))
    return all(w is None or label[at : at + 1] == [w] for at, w in enumerate(wanted))


def is_placement(pattern, graph, nodes, induced=False):
    labels = column(graph, "node_labels")
    if len(set(nodes)) != pattern["num_nodes"] or not all(
        map(accepts, column(pattern, "node_labels"), (labels[node] for node in nodes))
    ):
        return False
    if induced and sum({*edge} <= {*nodes} for edge in graph["edges"]) != len(pattern["edges"]):
        return False
    either_way = not (pattern["directed"] and graph["directed"])
    choices = [
        [
            number
            for number, label in enumerate(column(graph, "edge_labels"))
            if tuple(graph["edges"][number])
            in [(nodes[a], nodes[b]), *[(nodes[b], nodes[a])] * either_way]
            and accepts(wanted, label)
        ]
        for (a, b), wanted in zip(pattern["edges"], column(pattern, "edge_labels"), strict=True)
    ]

    def can_share(taken):
        rest = choices[len(taken) :]
        return not rest or any(can_share([*taken, e]) for e in rest[0] if e not in taken)

    return can_share([])


def contains(pattern, graph, induced=False):
    tried = permutations(range(graph["num_nodes"]), pattern["num_nodes"])
    return any(is_placement(pattern, graph, nodes, induced) for nodes in tried)


def under(graph, numbers):
    """All of a graph's data once node i is called `numbers[i]`, as text that can be compared."""
    own = zip(column(graph, "node_labels"), column(graph, "node_attributes"), strict=True)
    data = zip(column(graph, "edge_labels"), column(graph, "edge_weights", 1), strict=True)
    order = list if graph["directed"] else sorted
    ends = (order([numbers[a], numbers[b]]) for a, b in graph["edges"])
    edges = Counter(map(repr, zip(ends, data, strict=True)))
    return repr((graph["directed"], sorted(zip(numbers, own, strict=True)), sorted(edges.items())))


def canonical_form(graph):
    return min(under(graph, numbers) for numbers in permutations(range(graph["num_nodes"])))


def plain(network):
    """The compact form of a NetworkX graph."""
    numbers = {node: number for number, node in enumerate(network)}
    edges = [[numbers[a], numbers[b]] for a, b in network.edges]
    return {"num_nodes": len(numbers), "edges": edges, "directed": network.is_directed()}
