"""Clusters and diverse picks against RDKit; outliers; growth to a million; thresholds.

    python -m benchmarks.suites.clusters [butina] [maxmin] [jobs] [growth] [thresholds]

`--peer-graphs` sets how many molecules RDKit clusters, which takes it 8 bytes for each cell of,
the matrix. `--graphs` sets the size that `growth` reaches.
"""

import argparse
import csv
import gzip
import re
import tempfile
import time
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from rdkit import Chem, DataStructs, rdBase
from rdkit.Chem import rdFingerprintGenerator
from rdkit.ML.Cluster import Butina
from rdkit.SimDivFilters import MaxMinPicker

from benchmarks import molecules
from benchmarks.harness import (
    Timing,
    datasets,
    duration,
    peak_bytes,
    print_header,
    print_row,
    speedup_header,
    speedup_row,
    timed,
)
from graphkin import Client, to_graph
from graphkin_kernels import GraphBatch, make_method
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.hashing import mix
from graphkin_kernels.numeric.tally import ID_BITS
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime import limits
from graphkin_kernels.search import Index, Upserts, find_clusters, pick_diverse
from graphkin_service.settings import Limits
from tests.servers import Graphkin

DEFAULT, SIMILARITY, PICKS, BITS = make_method(), 0.6, 1000, 2048


def column(file_name, *keys):
    with gzip.open(datasets() / file_name, "rt") as file:
        return [[row[key] for key in keys] for row in csv.DictReader(file)]


@cache
def hiv():
    """Morgan fingerprints, and graphs, of the molecules that RDKit accepts."""
    rdBase.DisableLog("rdApp.*")
    parsed = [Chem.MolFromSmiles(smiles) for (smiles,) in column("HIV.csv.gz", "smiles")]
    graphs = [graph for graph, each in zip(molecules.hiv(), parsed, strict=True) if each]
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=BITS)
    batch = GraphBatch.from_graphs(graphs)
    molecules.hiv.cache_clear()  # or the garbage collector walks over it
    return morgan.GetFingerprints(list(filter(None, parsed))), batch


def index_of(comparator, parts):
    def changes():
        start = 0
        for rows in parts:
            yield Upserts.of([f"{start + at:07}" for at in range(len(rows))], rows)
            start += len(rows)

    return Index(comparator).updated(changes())


def indexes(count):
    """Of RDKit's own bits, so that answers can be checked equal, and under our default method."""
    fingerprints, batch = hiv()
    ids = np.array([mix(bit) >> (64 - ID_BITS) for bit in range(BITS)])
    rows = [np.sort(ids[list(each.GetOnBits())]) for each in fingerprints[:count]]
    offsets = np.cumsum([0, *map(len, rows)])
    bits = SparseMaps(offsets, np.concatenate(rows), np.ones(offsets[-1]))
    own = DEFAULT.represent(batch.take(slice(count)))
    return index_of(Overlap("tanimoto"), [bits]), index_of(DEFAULT.comparator, [own])


def once(work):
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    return Timing(seconds, seconds, result)


def butina(arguments):
    count = min(arguments.peer_graphs, len(hiv()[0]))
    backward = hiv()[0][:count][::-1]  # RDKit gives a tie to the last, and we to the first

    def with_rdkit():
        """A square array is the form that its Butina takes quickest and in the least memory."""
        distances = np.zeros((count, count))
        for row, each in enumerate(backward):
            line = DataStructs.BulkTanimotoSimilarity(each, backward[: row + 1], True)
            distances[row, : row + 1] = line
        for start in range(0, count, 256):  # in strips, which fit the cache
            strip = slice(start, start + 256)
            distances[:start, strip] = distances[strip, :start].T
            distances[strip, strip] += np.tril(distances[strip, strip], -1).T
        return Butina.ClusterData(distances, count, 1 - SIMILARITY, isDistData=True)

    theirs, (by_bits, by_default) = once(with_rdkit), indexes(count)
    ours = timed(lambda: find_clusters(by_bits, SIMILARITY), patience=1)
    expected = {count - 1 - each[0]: {count - 1 - at for at in each} for each in theirs.result}
    assert {int(each[0]): set(map(int, each)) for each in ours.result.groups()} == expected
    speedup_header()
    work, peer = f"clusters of {count:,} at {SIMILARITY}", "RDKit bulk Tanimoto, Butina"
    speedup_row(f"{work}, the same Morgan bits", peer, theirs, ours)
    ours = timed(lambda: find_clusters(by_default, SIMILARITY), patience=1)
    speedup_row(f"{work}, default method", peer, theirs, ours)


def maxmin(_):
    fingerprints = hiv()[0]
    by_bits, by_default = indexes(len(fingerprints))
    pick = MaxMinPicker().LazyBitVectorPick
    theirs = timed(lambda: list(pick(fingerprints, len(fingerprints), PICKS, [0])))
    ours = timed(lambda: pick_diverse(by_bits, PICKS))
    assert list(map(int, ours.result.ids)) == theirs.result
    speedup_header()
    work, peer = f"{PICKS:,} diverse of HIV", "RDKit MaxMinPicker"
    speedup_row(f"{work}, the same Morgan bits", peer, theirs, ours)
    speedup_row(
        f"{work}, default method", peer, theirs, timed(lambda: pick_diverse(by_default, PICKS))
    )


def jobs(_):
    """All of HIV through the SDK, with the memory of the whole server."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Graphkin(folder) as server,
        Client(server.url) as client,
    ):
        client.upsert("hiv", molecules.hiv())
        molecules.hiv.cache_clear()
        client.build_index("hiv")
        print_header("All of HIV, through the SDK", "Time", "Server's peak memory so far")
        for work, call in {
            "clusters at 0.6": lambda: client.clusters("hiv", 0.6),
            "1,000 diverse": lambda: client.diverse("hiv", PICKS),
            "10 outliers": lambda: client.outliers("hiv"),
            "clusters at 0.5, written": lambda: client.clusters("hiv", write_to="cluster"),
            "clusters at 0.3": lambda: client.clusters("hiv", 0.3),
            "clusters at 0.05": lambda: client.clusters("hiv", 0.05),
        }.items():
            seconds = once(call).seconds
            status = Path(f"/proc/{server.process.pid}/status").read_text()
            peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1])
            print_row(work, duration(seconds), f"{peak * 1024 / 1e9:.2f} GB")


def growth(arguments):
    """Under the limits that a job has by default."""
    rows, allowed = molecules.edited_rows(DEFAULT, molecules.MILLION), Limits()
    print_header("Graphs", "Clusters", "Time", "Core-seconds", "Memory besides the index")
    for count in (arguments.graphs // 10, arguments.graphs):
        parts = (rows.take(slice(at, min(at + 8192, count))) for at in range(0, count, 8192))
        index, timings = index_of(DEFAULT.comparator, parts), []

        def cluster(index=index, timings=timings):
            start = time.process_time()
            timings += [once(lambda: find_clusters(index, SIMILARITY)), time.process_time() - start]

        with limits(seconds=allowed.max_job_seconds, memory=allowed.max_memory_bytes):
            peak = peak_bytes(cluster)
        timing, core_seconds = timings
        found, spent = f"{len(timing.result.offsets) - 1:,}", duration(timing.seconds)
        print_row(f"{count:,}", found, spent, f"{core_seconds:.3g}", f"{peak / 1e9:.2f} GB")


def thresholds(_):
    targets = defaultdict(set)
    for smiles, target in column("screening_chembl.csv.gz", "smiles", "target"):
        if target != "decoy":
            targets[smiles].add(target)
    batch = GraphBatch.from_graphs([to_graph(Chem.MolFromSmiles(each)) for each in targets])
    index, acts_on = index_of(DEFAULT.comparator, [DEFAULT.represent(batch)]), [*targets.values()]
    print_header("min_similarity", "Clusters", "Largest", "Singletons", "Same target")
    for least in (0.35, 0.4, 0.5, 0.6, 0.7):
        groups = [[acts_on[int(at)] for at in ids] for ids in find_clusters(index, least).groups()]
        same = np.mean([bool(group[0] & other) for group in groups for other in group[1:]])
        sizes = list(map(len, groups))
        print_row(least, f"{len(sizes):,}", sizes[0], f"{sizes.count(1):,}", f"{same:.0%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (butina, maxmin, jobs, growth, thresholds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--peer-graphs", type=int, default=12_000)
    parser.add_argument("--graphs", type=int, default=molecules.MILLION)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments)
