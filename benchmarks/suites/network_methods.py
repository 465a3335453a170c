"""Neighbourhood, spectral and aligned methods against GraKeL, netrd and Karate Club.

Each side starts from its own ready-made input and gives a whole matrix, or all embeddings. Times
are CPU times. Peers take seconds, so they are run once, and skipped where not installed.
Karate Club pins old libraries, so install it and netrd apart, with `pip install --no-deps`.
"""

import time
from dataclasses import replace
from importlib.util import find_spec
from itertools import combinations

import grakel
import networkx as nx
import numpy as np
from scipy.spatial.distance import squareform

from benchmarks.harness import duration, print_header, print_row, tu_graphs
from benchmarks.workloads import random_graph
from graphkin_kernels import GraphBatch, make_method
from tests.graphs import to_grakel


def cpu_time(work, runs=1):
    times = []
    for _ in range(runs):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def race(work, graphs, ours, peer, theirs, check):
    """`check` takes both results, raises if they disagree, and says what it compared."""
    batch = GraphBatch.from_graphs(graphs)
    # A copy, so that no run inherits the neighbour lists of the one before.
    our_time, our_result = cpu_time(lambda: ours(replace(batch)), runs=4)
    their_time, their_result = cpu_time(theirs)
    times, checked = map(duration, (their_time, our_time)), check(our_result, their_result)
    print_row(work, peer, *times, f"{their_time / our_time:.0f}x", checked)


def equal(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)
    return "equal"


def correlated(ours, theirs):
    pairs = np.triu_indices(len(ours), 1)
    return f"correlation {np.corrcoef(ours[pairs], theirs[pairs])[0, 1]:.3f}"


def against_grakel():
    def row(name, count, peer, check=correlated):
        graphs = tu_graphs("NCI1")[:count]
        inputs, work = list(map(to_grakel, graphs)), f"`{name}` Gram, {count} of NCI1"
        ours = make_method(name).gram
        race(work, graphs, ours, "GraKeL", lambda: peer.fit_transform(inputs), check)

    row("nspdk", 100, grakel.NeighborhoodSubgraphPairwiseDistance(normalize=True))
    hashing = {"nh_type": "count_sensitive", "bits": 16, "random_state": 0}
    row("neighborhood_hash", 300, grakel.NeighborhoodHash(**hashing))
    row("pyramid_match", 1000, grakel.PyramidMatch(normalize=True))
    check_grakel_where_definitions_agree()


def check_grakel_where_definitions_agree():
    """One round of hashing, and the published sum over GraKeL's own pyramid histograms."""
    graphs = tu_graphs("MUTAG")[:40]
    peer = grakel.NeighborhoodHash(R=1, bits=16, random_state=0)
    method = make_method("neighborhood_hash", iterations=1, count_sensitive=False)
    equal(method.gram(GraphBatch.from_graphs(graphs)), peer.fit_transform(map(to_grakel, graphs)))

    networks = [nx.gnp_random_graph(30, 0.3, seed) for seed in range(20)]  # no repeated eigenvalue
    peer = grakel.PyramidMatch(with_labels=False).fit([[nx.to_numpy_array(g)] for g in networks])
    weights = [1 / 8, 1 / 8, 1 / 4, 1 / 2]
    theirs = [
        [np.dot(weights, [cells.sum() for cells in map(np.minimum, a, b)]) for b in peer.X]
        for a in peer.X
    ]
    batch = GraphBatch.from_graphs(networks)
    equal(make_method("pyramid_match").gram(batch, normalize=False), theirs)


def distances(name, **parameters):
    method = make_method(name, **parameters)
    return lambda batch: method.distances(method.represent(batch), None)


def plain(graph):
    network = nx.empty_graph(graph["num_nodes"])
    network.add_edges_from(graph["edges"])
    return network


def against_netrd():
    from netrd import distance

    def row(work, networks, ours, peer, check=equal, **options):
        def theirs():
            return squareform([peer.dist(a, b, **options) for a, b in combinations(networks, 2)])

        race(work, networks, ours, "netrd", theirs, check)

    def jaccard(batch):
        return 1 - make_method("aligned").gram(batch)

    networks = [nx.gnm_random_graph(200, 1600, seed) for seed in range(20)]
    heat = {"normalization": "empty", "timescales": np.logspace(-2, 2, 250)}
    divergence = distances("portrait", form="divergence")
    for count in (2, 20):
        some, size = networks[:count], f"{count} networks of 200 nodes"
        row(f"`netlsd`, {size}", some, distances("netlsd"), distance.NetLSD(), **heat)
        row(f"`aligned` Jaccard, {size}", some, jaccard, distance.JaccardDistance())
        for peer in (distance.Frobenius(), distance.DeltaCon()):
            measure = type(peer).__name__
            ours = distances("aligned", measure=measure.lower())
            row(f"`aligned` {measure}, {size}", some, ours, peer)
    work = "`portrait` divergence, 2 networks of 200 nodes"
    row(work, networks[:2], divergence, distance.PortraitDivergence())


def against_karate_club():
    from karateclub import NetLSD

    def row(work, networks):
        def theirs():
            peer = NetLSD()
            peer.fit(networks)
            return peer.get_embedding()

        def near(ours, theirs):  # it leaves out two eigenvalues, or interpolates the middle ones
            return f"differ by {abs(ours.values - theirs).mean():.3f} on average"

        race(work, networks, make_method("netlsd").embed, "Karate Club", theirs, near)

    row("`netlsd` embeddings, 1000 of NCI1", list(map(plain, tu_graphs("NCI1")[:1000])))
    row("`netlsd` embedding, 2,000 nodes", [nx.barabasi_albert_graph(2000, 4, 0)])


def large_network():
    batch = GraphBatch.from_graphs([random_graph(100_000)])
    print_header("Embedding of 100,000 nodes and 200,000 edges", "Time")
    for name in ("netlsd", "portrait", "aligned", "neighborhood_hash"):
        method = make_method(name)
        seconds, _ = cpu_time(lambda method=method: method.represent(replace(batch)), runs=2)
        print_row(f"`{name}`", duration(seconds))


if __name__ == "__main__":
    print_header("Work", "Peer", "Peer's time", "Ours", "Speed-up", "Results")
    against_grakel()
    for package, suite in (("netrd", against_netrd), ("karateclub", against_karate_club)):
        if find_spec(package):
            suite()
        else:
            print_row("skipped", f"{package} is not installed", "", "", "", "")
    large_network()
