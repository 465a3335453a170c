"""Kinds of graph and of costs that the tests of edits run through."""

from itertools import combinations, product

import numpy as np

from graphkin_kernels.match.edits import EditCosts
from tests.graphs import random_graph

KINDS = {
    "plain": {"labels": 0},
    "dense": {"labels": 0, "density": 0.8},
    "labelled": {"labels": 2, "edge_labels": 2, "density": 0.5},
    "loops": {"labels": 2, "edge_labels": 2, "loops": True},
    "directed": {"labels": 0, "directed": True},
    "parallel": {"labels": 2, "edge_labels": 2, "multigraph": True, "density": 0.5},
    "all": {"labels": 2, "edge_labels": 2, "directed": True, "loops": True, "multigraph": True},
}
COSTS = {
    "unit": EditCosts(),
    "uneven": EditCosts(node_indel=2.75, node_relabel=1.3, edge_indel=0.825, edge_relabel=0.5),
    "dear labels": EditCosts(node_indel=0.5, node_relabel=2.5, edge_indel=1, edge_relabel=7),
    "free nodes": EditCosts(node_indel=0, node_relabel=1, edge_relabel=0),
    "free edges": EditCosts(edge_indel=0),
    "irrational": EditCosts(node_indel=np.pi, node_relabel=1 / 3, edge_indel=np.sqrt(2)),
}


def samples(kind, count, nodes, seed=0):
    rng = np.random.default_rng(seed)
    return [random_graph(rng, nodes=nodes, **KINDS[kind]) for _ in range(count)]


def clique(nodes, missing=0):
    """Without the first `missing` edges of a path through it."""
    pairs = combinations(range(nodes), 2)
    return {
        "num_nodes": nodes,
        "edges": [[a, b] for a, b in pairs if b > min(a + 1, missing) or b != a + 1],
    }


def _on_torus(steps):
    places = list(product(range(4), repeat=2))
    edges = [[4 * a + b, 4 * ((a + c) % 4) + (b + d) % 4] for a, b in places for c, d in steps]
    return {"num_nodes": 16, "edges": [list(ends) for ends in {tuple(sorted(e)) for e in edges}]}


# Strongly regular with equal parameters, and not isomorphic.
ROOK = _on_torus([(0, 1), (0, 2), (1, 0), (2, 0)])
SHRIKHANDE = _on_torus([(0, 1), (1, 0), (1, 1)])


def paley(prime):
    squares = {number**2 % prime for number in range(1, prime)}
    edges = [[a, b] for a, b in combinations(range(prime), 2) if b - a in squares]
    return {"num_nodes": prime, "edges": edges}


def function(blocks, rng, labels=12):
    """Like a control-flow graph: a chain of blocks with branches."""
    jumps = [(at, at + int(rng.integers(-8, 16))) for at in range(blocks) if rng.random() < 0.4]
    edges = {(at, at + 1): "next" for at in range(blocks - 1)}
    edges = {ends: "jump" for ends in jumps if 0 <= ends[1] < blocks} | edges
    return {
        "num_nodes": blocks,
        "directed": True,
        "edges": list(map(list, edges)),
        "edge_labels": list(edges.values()),
        "node_labels": rng.zipf(1.7, blocks).clip(max=labels).tolist(),
    }


def revised(graph, changes, rng):
    """A later version, with a block relabelled, an edge deleted or an edge split in turn.

    Also returns the unit cost of those changes, which no distance exceeds.
    """
    labels, edges, kinds = (list(graph[key]) for key in ("node_labels", "edges", "edge_labels"))
    cost = 0
    for change in range(changes):
        edge = int(rng.integers(len(edges)))
        if change % 3 == 0:
            labels[rng.integers(len(labels))] = 99
        elif change % 3 == 1:
            del edges[edge], kinds[edge]
        else:
            edges += [[len(labels), edges[edge][1]]]
            edges[edge] = [edges[edge][0], len(labels)]
            labels, kinds = [*labels, labels[0]], [*kinds, kinds[0]]
        cost += 4 if change % 3 == 2 else 1
    later = {"num_nodes": len(labels), "node_labels": labels, "edges": edges, "edge_labels": kinds}
    return graph | later, cost
