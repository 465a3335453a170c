"""WL Gram matrices against GraKeL. Each side starts from its own ready-made input."""

import numpy as np
from grakel import WeisfeilerLehman, WeisfeilerLehmanOptimalAssignment

from benchmarks.harness import speedup_header, speedup_row, timed, tu_graphs
from graphkin_kernels import GraphBatch, make_method
from tests.graphs import arcs, to_grakel


def as_neighbour_lists(graph):
    """The input on which GraKeL's WL is fastest."""
    neighbours = {node: {} for node in range(graph["num_nodes"])}
    for source, target, _ in arcs(graph):
        neighbours[source][target] = 1.0
    return [neighbours, dict(enumerate(graph.get("node_labels", [0] * len(neighbours))))]


def compare(work, graphs, name, peer, to_peer):
    batch, their_input = GraphBatch.from_graphs(graphs), list(map(to_peer, graphs))
    method = make_method(name, iterations=5)
    ours = timed(lambda: method.gram(batch, normalize=False), repeats=15)
    theirs = timed(lambda: peer(n_iter=5).fit_transform(their_input))
    np.testing.assert_array_equal(ours.result, theirs.result)
    speedup_row(work, "GraKeL", theirs, ours)


if __name__ == "__main__":
    nci1 = tu_graphs("NCI1")
    speedup_header()
    compare("wl Gram, NCI1, 5 iterations", nci1, "wl", WeisfeilerLehman, as_neighbour_lists)
    assignment = WeisfeilerLehmanOptimalAssignment
    compare("wl_oa Gram, 500 of NCI1, 5 iterations", nci1[:500], "wl_oa", assignment, to_grakel)
