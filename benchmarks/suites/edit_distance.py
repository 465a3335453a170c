"""Edit distances, search by them, and common subgraphs: against NetworkX, RDKit and known optima.

`python -m benchmarks.suites.edit_distance [PART ...]` runs some of the parts named at the end.
"""

import csv
import gzip
import json
import os
import sys
import time
from contextlib import suppress

os.environ.setdefault("GRAPHKIN_THREADS", "1")  # as the peers have

import networkx as nx
import numpy as np
from rdkit import Chem
from rdkit.Chem import rdFMCS

from benchmarks.harness import datasets, duration, print_header, print_row, timed
from benchmarks.molecules import hiv
from graphkin_kernels import GraphBatch
from graphkin_kernels.errors import TooExpensive
from graphkin_kernels.match.edits import (
    BundledBatch,
    EditCosts,
    EditIndex,
    common_subgraphs,
    edit_distances,
    edit_script,
)
from graphkin_kernels.runtime.budget import Account, limits
from tests.match.edit_definitions import shuffled
from tests.match.edit_samples import function, revised

PEER_SECONDS, SCAN_SECONDS = 2, 10
SEARCH_STEPS = 4e9  # as the service allows a query


def lines(name):
    path = datasets() / name
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        return list(file)


def once(work, *arguments, **options):
    start = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - start, result


def as_networkx(graph):
    network = nx.Graph(graph["edges"])
    network.add_nodes_from((at, {"label": label}) for at, label in enumerate(graph["node_labels"]))
    return network


def small():
    graphs = list(map(json.loads, lines("edit_distance/AIDS700.ndjson.gz")))
    true = np.loadtxt(lines("edit_distance/AIDS700_distances.csv.gz"), delimiter=",")
    tests, training = GraphBatch.from_graphs(graphs[560:]), GraphBatch.from_graphs(graphs[:560])
    ours = timed(lambda: edit_distances(tests, training), repeats=2)
    assert ours.result.exact.all()
    np.testing.assert_array_equal(ours.result.distances, true.ravel())
    each, peer = ours.seconds / true.size, []
    for row, column in np.random.default_rng(0).integers(true.shape, size=(8, 2)):
        pair = as_networkx(graphs[560 + row]), as_networkx(graphs[column])
        seconds, distance = once(nx.graph_edit_distance, *pair, node_match=dict.__eq__)
        assert distance == true[row, column]
        peer.append(seconds)
    print_header("Work", "NetworkX, mean of 8 pairs", "Ours, a pair", "Speed-up")
    ratio = f"{np.mean(peer) / each:,.0f}x"
    print_row("all 78,400 distances of AIDS700", duration(np.mean(peer)), duration(each), ratio)


def large():
    graphs = list(map(json.loads, lines("edit_distance/AIDS_large.ndjson.gz")))
    positions = {graph["id"]: at for at, graph in enumerate(graphs)}
    rows = list(csv.DictReader(lines("edit_distance/AIDS_large_optima.csv")))
    pairs = np.array([(positions[row["a"]], positions[row["b"]]) for row in rows])
    optima = np.array([float(row["distance"]) for row in rows])
    batch = BundledBatch(GraphBatch.from_graphs(graphs))
    costs = EditCosts(node_indel=2.75, node_relabel=5.5, edge_indel=0.825, edge_relabel=0.825)
    edit_distances(batch, batch, pairs[:3], costs=costs)
    runs = [once(edit_distances, batch, batch, [pair], costs=costs) for pair in pairs]
    seconds = np.array([run[0] for run in runs])
    upper, lower = np.array([(r.distances[0], r.lower_bounds[0]) for _, r in runs]).T / optima
    assert (lower <= 1 + 1e-9).all()
    assert (upper >= 1 - 1e-9).all()
    sizes = batch.batch.node_counts[pairs].max(axis=1)
    print_header(
        "AIDS_large",
        "Pairs",
        "Optimum reached",
        "Proven",
        "Mean gap",
        "Mean bound",
        "Worst bound",
        "Mean time",
        "Longest",
    )
    for name, some in (("up to 40 nodes", sizes <= 40), ("larger", sizes > 40), ("all", sizes > 0)):
        shares = upper[some] < 1 + 1e-9, upper[some] == lower[some], upper[some] - 1, lower[some]
        figures = (f"{share:.2%}" for share in (*map(np.mean, shares), lower[some].min()))
        print_row(
            name, some.sum(), *figures, *map(duration, (seconds[some].mean(), seconds[some].max()))
        )


def versions():
    print_header(
        "Blocks", "Cost of the changes made", "Found", "Lower bound", "Time with the script"
    )
    for blocks, changes in ((400, 12), (400, 60), (5000, 60), (50_000, 600)):
        rng = np.random.default_rng(1)
        old = function(blocks, rng)
        new, cost = revised(old, changes, rng)
        first, second = (GraphBatch.from_graphs([graph]) for graph in (old, shuffled(new, rng)))

        def compare(first=first, second=second):
            found = edit_distances(first, second)
            return edit_script(first, second, found.matching(0)).cost, found.lower_bounds[0]

        ours = timed(compare, repeats=1)
        print_row(
            f"{blocks:,}", cost, *(f"{value:g}" for value in ours.result), duration(ours.seconds)
        )


def scan(query, graphs, k=None, max_distance=None):
    """Without the index: every graph in turn, each solved only as far as the hits so far need."""
    distances, start, size = np.full(len(graphs), np.inf), 0, k or len(graphs)
    while start < len(graphs):
        some = np.arange(start, min(start + size, len(graphs)))
        pairs = np.column_stack((0 * some, some))
        distances[some] = edit_distances(query, graphs, pairs, max_distance=max_distance).distances
        start, size = start + size, min(2 * size, 1024)
        max_distance = np.partition(distances, k - 1)[k - 1] if k else max_distance
    order = np.argsort(distances, kind="stable")
    return order[distances[order] <= max_distance][:k]


def search(queries=50):
    """In CPU time. A scan that is stopped counts with the time it had, so ratios are the least."""
    batch = GraphBatch.from_graphs(hiv())
    EditIndex(batch.take([0, 1])).search(batch.take([0]), k=1)
    building, index = once(EditIndex, batch)
    chosen = np.random.default_rng(0).choice(len(batch), 50, replace=False)[:queries]
    print(f"\nThe index of HIV took {duration(building)} to build.")
    print_header(
        *("Search", "Median", "Mean", "Longest", "All proven"),
        *("Scan, median", f"Scans stopped at {SCAN_SECONDS} s", "Median speed-up", "In total"),
    )
    for name, options in (("within 3 edits", {"max_distance": 3}), ("top 5", {"k": 5})):
        runs = []
        for query in (batch.take([at]) for at in chosen):
            start, expected = time.process_time(), None
            hits = index.search(query, most_steps=SEARCH_STEPS, **options)
            middle = time.process_time()
            with suppress(TooExpensive), limits(seconds=SCAN_SECONDS), Account(work="", cure=""):
                expected = scan(query, index.graphs, **options)
            proven = hits.exact.all() and not len(hits.undecided)
            if proven and expected is not None:
                np.testing.assert_array_equal(hits.positions, expected)
            runs.append((middle - start, time.process_time() - middle, proven, expected is None))
        ours, theirs, proven, stopped = np.array(runs).T
        ratios = np.median(theirs / ours), theirs.sum() / ours.sum()
        print_row(
            name,
            *map(duration, (np.median(ours), ours.mean(), ours.max())),
            f"{proven.sum():.0f} of {queries}",
            duration(np.median(theirs)),
            f"{stopped.sum():.0f}",
            *(f"{ratio:.1f}x" for ratio in ratios),
        )


def by_element(molecule):
    bonds = molecule.GetBonds()
    return {
        "node_labels": [atom.GetAtomicNum() for atom in molecule.GetAtoms()],
        "edges": [[bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()] for bond in bonds],
        "edge_labels": [bond.GetBondType().name for bond in bonds],
    }


def common(every=8):
    """Both sides match atoms by element and bonds by exact type, and count bonds."""
    rows = list(csv.reader(lines("substructure/related_pairs.csv.gz")))[1::every]
    molecules = [[Chem.MolFromSmiles(smiles) for smiles in row] for row in rows]
    sides = [GraphBatch.from_graphs(map(by_element, side)) for side in zip(*molecules, strict=True)]
    pairs = np.arange(len(rows)).repeat(2).reshape(-1, 2)
    rules = {"bondCompare": rdFMCS.BondCompare.CompareOrderExact, "timeout": PEER_SECONDS}
    seconds, theirs = once(lambda: [rdFMCS.FindMCS(pair, **rules) for pair in molecules])
    ours = timed(lambda: common_subgraphs(*sides, pairs, connected=True), repeats=1)
    surplus = ours.result.edge_counts - [found.numBonds for found in theirs]
    assert surplus.min() >= 0
    ratio = seconds / ours.seconds
    print_header("Work", "FMCS, a pair", "It timed out", "Ours", "Proven", "Larger", "Speed-up")
    print_row(
        f"connected common subgraphs of {len(rows)} related pairs",
        duration(seconds / len(rows)),
        sum(found.canceled for found in theirs),
        duration(ours.seconds / len(rows)),
        ours.result.exact.sum(),
        (surplus > 0).sum(),
        f"{ratio:.1f}x",
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (small, large, versions, search, common)}
    for name in sys.argv[1:] or parts:
        parts[name]()
