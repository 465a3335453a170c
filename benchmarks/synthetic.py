"""Seeded random graphs for the quality suite, and slightly changed copies of them."""

import math

import networkx as nx
import numpy as np


def _blocks(nodes, degree, seed):
    inside, between = 3.4 * degree / nodes, 0.2 * degree / nodes
    chances = np.where(np.eye(4), inside, between).tolist()
    return nx.stochastic_block_model([nodes // 4] * 4, chances, seed=seed)


def _geometric(nodes, degree, seed):
    return nx.random_geometric_graph(nodes, math.sqrt(degree / (math.pi * nodes)), seed=seed)


def _heavy_tailed(nodes, degree, seed):
    expected = np.random.default_rng(seed).lognormal(size=nodes)
    return nx.expected_degree_graph(expected * degree / expected.mean(), seed, selfloops=False)


def _thinned_lattice(nodes, degree, seed):
    side = round(math.sqrt(nodes))
    graph = (
        nx.grid_2d_graph(side, side) if degree < 6 else nx.triangular_lattice_graph(side, 2 * side)
    )
    graph, rng = nx.convert_node_labels_to_integers(graph), np.random.default_rng(seed)
    graph.remove_edges_from([edge for edge in graph.edges if rng.random() < 0.1])
    return graph


# The default method's constants were chosen on the first table of each pair, never the second.
NETWORKS = {
    "random": lambda n, degree, seed: nx.gnm_random_graph(n, n * degree // 2, seed),
    "preferential": lambda n, degree, seed: nx.barabasi_albert_graph(n, degree // 2, seed),
    "small world": lambda n, degree, seed: nx.watts_strogatz_graph(n, degree, 0.1, seed),
    "geometric": _geometric,
    "shortcuts": lambda n, degree, seed: nx.newman_watts_strogatz_graph(n, degree - 2, 0.3, seed),
}
HELD_OUT_NETWORKS = {
    "blocks": _blocks,
    "clustered": lambda n, degree, seed: nx.powerlaw_cluster_graph(n, degree // 2, 0.6, seed),
    "heavy-tailed": _heavy_tailed,
    "tree": lambda n, _, seed: nx.random_labeled_tree(n, seed=seed),
    "caves": lambda n, degree, seed: nx.relaxed_caveman_graph(
        n // (degree + 1), degree + 1, 0.2, seed
    ),
    "thinned lattice": _thinned_lattice,
}
NUMBERS = {
    "uniform": lambda rng, shape: rng.random(shape),
    "normal": lambda rng, shape: rng.normal(size=shape),
    "offset": lambda rng, shape: rng.normal(20, 1, shape),
    "mostly zero": lambda rng, shape: (rng.random(shape) < 0.2) * rng.integers(1, 4, shape),
}
HELD_OUT_NUMBERS = {
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "counts": lambda rng, shape: rng.poisson(2, shape),
    "Pareto": lambda rng, shape: rng.pareto(2, shape),
}


def network(family, nodes, degree, seed):
    graph = (NETWORKS | HELD_OUT_NETWORKS)[family](nodes, degree, seed)
    return {"num_nodes": len(graph), "edges": list(map(list, graph.edges))}


def rewired(graph, share, rng):
    """With this share of the edges removed, and as many added between random nodes."""
    edges = [tuple(sorted(edge)) for edge in graph["edges"]]
    taken = set(edges)
    for position in rng.choice(len(edges), max(1, round(share * len(edges))), replace=False):
        while edges[position] in taken:
            ends = rng.choice(graph["num_nodes"], 2, replace=False)
            edges[position] = tuple(sorted(ends.tolist()))
        taken.add(edges[position])
    return graph | {"edges": list(map(list, edges))}


def rewiring_trial(family, nodes, degree, seed):
    """A network, a copy with 1% of its edges rewired, and another of the same family."""
    graph = network(family, nodes, degree, 2 * seed)
    copy = rewired(graph, 0.01, np.random.default_rng(seed))
    return [graph, copy, network(family, nodes, degree, 2 * seed + 1)]


def weight_trial(numbers, nodes, scale, seed):
    """A full matrix, a copy with each weight off by about 1%, and another matrix."""
    rng, edges = np.random.default_rng(seed), np.transpose(np.triu_indices(nodes, 1)).tolist()
    first, other = scale * (NUMBERS | HELD_OUT_NUMBERS)[numbers](rng, (2, len(edges)))
    copy = first * rng.normal(1, 0.01, len(edges))
    return [{"edges": edges, "edge_weights": each.tolist()} for each in (first, copy, other)]


def attribute_trial(numbers, width, scale, seed):
    """Attributes, the same with noise of 5% of their spread, and others, all on one network."""
    rng, graph = np.random.default_rng(seed), network("random", 60, 4, seed)
    first, other = scale * (NUMBERS | HELD_OUT_NUMBERS)[numbers](rng, (2, 60, width))
    copy = first + rng.normal(0, 0.05 * first.std(), first.shape)
    return [graph | {"node_attributes": each.tolist()} for each in (first, copy, other)]


def mixed_sizes(families, degree, seed):
    """Networks of 200 to 2,400 nodes, each with its family as its target."""
    return [
        network(family, nodes, degree, 100 * seed + number) | {"target": family}
        for family in families
        for number, nodes in enumerate(np.geomspace(200, 2400, 6).astype(int).tolist())
    ]
