"""Path, subgraph and subtree kernels against GraKeL and igraph.

Each side starts from its own ready-made input. GraKeL takes seconds, so it is run once.
"""

import time
from dataclasses import replace

import grakel
import igraph
import numpy as np

from benchmarks.harness import Timing, speedup_header, speedup_row, timed, tu_graphs
from graphkin_kernels import GraphBatch, make_method
from tests.graphs import to_grakel


def against_grakel(data, count, method, peer, *, note=""):
    """With a `note`, the peer computes something else, and the results are not compared."""
    graphs = tu_graphs(data)[:count]
    batch, their_input = GraphBatch.from_graphs(graphs), list(map(to_grakel, graphs))
    # A copy, so that no run inherits the neighbour lists of the one before.
    ours = timed(lambda: method.gram(replace(batch), normalize=False))
    start = time.perf_counter()
    result = peer.fit_transform(their_input)
    seconds = time.perf_counter() - start
    if not note:
        np.testing.assert_allclose(ours.result, result, rtol=1e-9)
    work = f"{method.name} Gram, {len(graphs)} of {data}"
    name = f"GraKeL ({note}; results not compared)" if note else "GraKeL"
    speedup_row(work, name, Timing(seconds, seconds, result), ours)


def against_igraph(data):
    graphs = tu_graphs(data)
    batch = GraphBatch.from_graphs(graphs)
    their_input = [igraph.Graph(graph["num_nodes"], graph["edges"]).simplify() for graph in graphs]
    method = make_method("graphlet", size=4, frequencies=False)
    ours = timed(lambda: method.embed(replace(batch)))
    theirs = timed(lambda: [graph.motifs_randesu(4) for graph in their_input])
    counts = np.nan_to_num(theirs.result)
    columns = counts[:, counts.any(axis=0)].T.tolist()
    assert sorted(ours.result.to_scipy().toarray().T.tolist()) == sorted(columns)
    speedup_row(f"exact 4-graphlets, {data}", "igraph", theirs, ours)


if __name__ == "__main__":
    speedup_header()
    against_grakel("NCI1", None, make_method("shortest_path"), grakel.ShortestPath())
    against_grakel(
        *("NCI1", 200, make_method("wl_shortest_path", iterations=2)),
        grakel.WeisfeilerLehman(n_iter=2, base_graph_kernel=grakel.ShortestPath),
    )
    against_grakel(
        "MUTAG", 50, make_method("subgraph_matching", size=3), grakel.SubgraphMatching(k=3)
    )
    against_grakel(
        *("NCI1", 500, make_method("odd_st", iterations=3), grakel.OddSth(h=3)),
        note="OddSth, which weighs subtrees otherwise",
    )
    against_grakel(
        *("PROTEINS", 60, make_method("graphlet", size=5, connected=False, samples=500)),
        grakel.GraphletSampling(k=5, sampling={"n_samples": 500}, random_state=0),
        note="as many samples, of sizes 3 to 5",
    )
    against_igraph("PROTEINS")
    against_igraph("IMDB-BINARY")
