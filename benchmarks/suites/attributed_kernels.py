"""Gram matrices of the walk kernels and of the kernels on attributes, against GraKeL.

Each side starts from its own ready input and does its own fitting.
"""

import time
from dataclasses import replace

import numpy as np
from grakel import GraphHopper, Propagation, RandomWalk, RandomWalkLabeled, WeisfeilerLehman

from benchmarks.harness import Timing, speedup_header, speedup_row, timed, tu_graphs
from graphkin_kernels import GraphBatch, make_method
from tests.graphs import to_grakel


def once(work):
    """For a slow peer, which compiles nothing."""
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    return Timing(seconds, seconds, result)


def sample(name, count):
    """Evenly spaced graphs, without those that have isolated nodes, which GraKeL mishandles."""
    whole = [g for g in tu_graphs(name) if len(np.unique(g["edges"])) == g["num_nodes"]]
    return whole[:: len(whole) // count][:count]


def ours(graphs, name, **parameters):
    batch, method = GraphBatch.from_graphs(graphs), make_method(name, **parameters)

    def work():
        fresh = replace(batch)  # without the neighbour lists that an earlier run built
        return method.fit(fresh).gram(fresh, normalize=False)

    return timed(work, patience=1.0)


def theirs(graphs, kernel):
    inputs = [to_grakel(graph)[:2] for graph in graphs]
    return once(lambda: kernel.fit_transform(inputs))


def walks():
    graphs, decay = sample("MUTAG", 30), 0.01
    peer = theirs(graphs, RandomWalkLabeled(lamda=decay, p=3))
    # It counts all pairs of nodes at length 0, where the definition counts those with equal labels.
    sizes = np.array([graph["num_nodes"] for graph in graphs])
    surplus = np.outer(sizes, sizes) - ours(graphs, "vertex_histogram").result
    for mode in ("auto", "implicit"):
        own = ours(graphs, "walk", cumulative=True, decay=decay, mode=mode, use=["node_labels"])
        np.testing.assert_allclose(own.result, peer.result - surplus)
        work = f"walk ({mode}) up to length 3, 30 of MUTAG"
        speedup_row(work, "GraKeL RandomWalkLabeled (equal past length 0)", peer, own)


def geometric_walks():
    graphs = sample("NCI1", 150)
    peer = theirs(graphs, RandomWalk(lamda=0.05))
    own = ours(graphs, "geometric_walk", decay=0.05, use=[])
    np.testing.assert_allclose(own.result, peer.result)
    speedup_row("geometric_walk, 150 of NCI1, no labels", "GraKeL RandomWalk", peer, own)


def graphhopper():
    graphs = sample("ENZYMES", 15)
    own = ours(graphs, "graphhopper", use=["node_attributes"])
    pooled = np.vstack([graph["node_attributes"] for graph in graphs])
    mean, deviation = pooled.mean(axis=0), pooled.std(axis=0)
    scaled = [g | {"node_labels": (g["node_attributes"] - mean) / deviation} for g in graphs]
    peer = theirs(scaled, GraphHopper(kernel_type=("gaussian", 1 / len(mean))))
    np.testing.assert_allclose(own.result, peer.result)
    speedup_row("graphhopper (exact), 15 of ENZYMES", "GraKeL GraphHopper", peer, own)


def propagation():
    graphs = sample("NCI1", 1000)
    # The two make different random draws, which hardly matter when the bins are this fine.
    own = ours(graphs, "propagation", iterations=5, bin_width=1e-10)
    peer = theirs(graphs, Propagation(t_max=6, w=1e-10, random_state=0))
    assert np.mean(own.result == peer.result) > 0.999
    speedup_row(
        "propagation, 1,000 of NCI1",
        "GraKeL Propagation (other random bins; over 99.9% of entries equal)",
        peer,
        own,
    )


def hash_graph_wl():
    graphs, use = tu_graphs("ENZYMES"), ["node_attributes"]
    own = ours(graphs, "hgk_wl", use=use)
    batch = GraphBatch.from_graphs(graphs)
    matrices = [to_grakel(graph)[0] for graph in graphs]
    relabelled = []
    for labels in make_method("hgk_wl", use=use).fit(batch).labellings(batch, 20):
        numbers = np.split(np.unique(labels, return_inverse=True)[1], batch.node_offsets[1:-1])
        pairs = zip(matrices, numbers, strict=True)
        relabelled.append([[matrix, dict(enumerate(row.tolist()))] for matrix, row in pairs])
    peer = once(lambda: sum(WeisfeilerLehman(n_iter=3).fit_transform(one) for one in relabelled))
    np.testing.assert_allclose(own.result, peer.result / 20)
    speedup_row("hgk_wl, ENZYMES", "GraKeL WL on 20 ready hashed relabellings", peer, own)


def main():
    speedup_header()
    for comparison in (walks, geometric_walks, graphhopper, propagation, hash_graph_wl):
        comparison()


if __name__ == "__main__":
    main()
