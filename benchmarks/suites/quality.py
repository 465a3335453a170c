"""Whether scores are useful with nothing set: the default, our other methods and RDKit.

`python -m benchmarks.suites.quality METHOD ...` measures other methods, and `costs` in
place of a method only times the default. Rows marked "held out"
use generators, seeds or targets that played no part in choosing multiscale's constants.
"""

import csv
import gzip
import sys
import time
from collections import defaultdict
from functools import cache, partial
from itertools import islice, product

import numpy as np
from rdkit import Chem, DataStructs, rdBase
from rdkit.Chem import rdFingerprintGenerator
from scipy.stats import spearmanr
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from benchmarks import molecules, synthetic
from benchmarks.harness import datasets, print_header, print_row
from graphkin import read_graphs
from graphkin_kernels import GraphBatch, make_method
from graphkin_kernels.methods.base import CountMethod
from graphkin_kernels.search import Index, Upserts

METHODS = ("multiscale", "wl_attributed", "wl", "shortest_path")
TU_SETS = (
    *("MUTAG", "PTC_MR", "ENZYMES", "PROTEINS", "NCI1", "AIDS", "BZR", "SYNTHETICnew", "Synthie"),
    *("IMDB-BINARY", "IMDB-MULTI", "DD", "REDDIT-BINARY", "COLLAB"),
)
FINGERPRINTS = {
    "RDKit torsions": rdFingerprintGenerator.GetTopologicalTorsionGenerator(),
    "RDKit Morgan": rdFingerprintGenerator.GetMorganGenerator(radius=2),
}
SEEDS, FUSED, DRAWS = (60, 61), 5, 3
CLUSTERED = ("random", "preferential", "small world", "geometric")
SAMPLED = {"COLLAB.zip": 5}  # every so many graphs
SEARCHED = 100_000


@cache
def batch_of(name):
    return GraphBatch.from_graphs(
        islice(read_graphs(datasets() / name), 0, None, SAMPLED.get(name))
    )


@cache
def column_of(name, column):
    with gzip.open(datasets() / name, "rt") as file:
        return np.array([row[column] for row in csv.DictReader(file)])


def contrast(method, trials):
    """How much of the gap between an unrelated graph's score and 1 a changed copy keeps."""
    scores = np.array([method.fit(trial).gram(trial)[0] for trial in trials])
    return np.mean((scores[:, 1] - scores[:, 2]) / np.maximum(1 - scores[:, 2], 1e-12))


def contrast_trials():
    sizes, scales = ((200, 4), (500, 10), (2000, 6)), (1e-6, 1, 1e6)
    for family in synthetic.NETWORKS | synthetic.HELD_OUT_NETWORKS:
        cases = product(sizes, SEEDS)
        trials = [synthetic.rewiring_trial(family, *size, seed) for size, seed in cases]
        yield "1% rewired", family, trials
    for numbers in synthetic.NUMBERS | synthetic.HELD_OUT_NUMBERS:
        cases = product((20, 100), scales, SEEDS)
        yield "1% weight noise", numbers, [synthetic.weight_trial(numbers, *c) for c in cases]
        cases = product((3, 64), scales, SEEDS)
        yield "5% attribute noise", numbers, [synthetic.attribute_trial(numbers, *c) for c in cases]


def rand_index(method, batch):
    clustering = AgglomerativeClustering(
        len(set(batch.targets)), metric="precomputed", linkage="average"
    )
    return adjusted_rand_score(
        batch.targets, clustering.fit_predict(1 - method.fit(batch).gram(batch))
    )


def precision_at_5(method, batch):
    """Ties are broken at random, since data sets list their graphs class by class."""
    batch = batch.take(np.random.default_rng(0).permutation(len(batch)))
    scores, classes = method.fit(batch).gram(batch), np.array(batch.targets)
    np.fill_diagonal(scores, -1)
    nearest = np.argsort(-scores, axis=1, kind="stable")[:, :5]
    return 100 * np.mean(classes[nearest] == classes[:, None])


def screening(score):
    """Mean ROC-AUC over all targets, and over the held-out half. `score` takes two sets of rows."""
    targets, rng = column_of("screening_chembl.csv.gz", "target"), np.random.default_rng(1)
    names, decoys = sorted(set(targets) - {"decoy"}), np.flatnonzero(targets == "decoy")
    draws = [rng.permutation(np.flatnonzero(targets == n)) for n in names for _ in range(DRAWS)]
    scores = score(np.concatenate([actives[:FUSED] for actives in draws]))
    areas = []
    for actives, fused in zip(draws, scores.reshape(len(draws), FUSED, -1).max(1), strict=True):
        rows = np.append(actives[FUSED:], decoys)
        areas.append(roc_auc_score(targets[rows] != "decoy", fused[rows]))
    by_target = np.reshape(areas, (-1, DRAWS))
    return f"{by_target.mean():.3f} ({by_target[1::2].mean():.3f})"


def method_screening(method, weighting):
    if weighting != "none":
        if not isinstance(method, CountMethod):
            return "-"
        method = method.changed(weighting=weighting)
    batch = batch_of("screening_chembl.csv.gz")
    method = method.fit(batch)
    maps = method.represent(batch)
    return screening(lambda queries: method.compare(maps.take(queries), maps))


def rdkit_screening(generator):
    molecules = map(Chem.MolFromSmiles, column_of("screening_chembl.csv.gz", "smiles"))
    prints = list(map(generator.GetSparseCountFingerprint, molecules))
    return screening(
        lambda rows: np.array([DataStructs.BulkTanimotoSimilarity(prints[r], prints) for r in rows])
    )


def edit_correlation(method):
    """The mean over test graphs of Spearman's correlation with their distances to the others."""
    batch = batch_of("edit_distance/AIDS700.ndjson.gz")
    distances = np.loadtxt(datasets() / "edit_distance/AIDS700_distances.csv.gz", delimiter=",")
    scores = method.fit(batch).gram(batch.take(slice(560, None)), batch.take(slice(560)))
    return np.mean([spearmanr(-a, b).statistic for a, b in zip(scores, distances, strict=True)])


def confused_pairs(method):
    """Pairs of different molecules of HIV, stereochemistry aside, with the same representation."""
    batch, groups = batch_of("HIV.csv.gz"), defaultdict(list)
    rows = method.fit(batch).represent(batch).to_bytes()
    for row, smiles in zip(rows, column_of("HIV.csv.gz", "smiles"), strict=True):
        groups[row].append(smiles)
    pairs = 0
    for group in (group for group in groups.values() if len(group) > 1):
        molecules = (Chem.MolFromSmiles(smiles, sanitize=False) for smiles in group)
        texts = [Chem.MolToSmiles(molecule, isomericSmiles=False) for molecule in molecules]
        pairs += sum(a != b for a, b in product(texts, texts)) // 2
    return pairs


def cpu_seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def costs(method, batches, networks):
    queries = GraphBatch.from_graphs(molecules.split()[0][:100])
    parts, rows = list(map(method.represent, batches)), method.represent(queries)
    changes = [
        Upserts.of([f"{at}-{n}" for n in range(len(part))], part) for at, part in enumerate(parts)
    ]
    index, singles = Index(method.comparator).updated(changes), [rows.take([n]) for n in range(100)]
    embedding = cpu_seconds(lambda: [len(method.embed(batch)) for batch in batches], 5)
    return {
        "Embedding a molecule, µs": 1e6 * embedding / SEARCHED,
        "Embedding a pair, µs": 1e6 * cpu_seconds(lambda: method.embed(queries.take([0, 1])), 300),
        "Building the index, s": cpu_seconds(lambda: Index(method.comparator).updated(changes), 2),
        "Size of the index, MB": index.nbytes / 1e6,
        "A search, ms": 10 * cpu_seconds(lambda: list(map(index.search, singles))),
    } | {
        f"Embedding {name}, ms": 1e3 * cpu_seconds(partial(method.embed, network))
        for name, network in networks.items()
    }


def print_costs():
    batches = list(molecules.edited_batches(SEARCHED))
    networks = {
        f"{nodes:,} nodes, {family}": GraphBatch.from_graphs(
            [synthetic.network(family, nodes, 6, 0)]
        )
        for family, nodes in product(("preferential", "small world"), (10_000, 100_000))
    }
    ours, plain = (costs(make_method(name), batches, networks) for name in ("multiscale", "wl"))
    print_header("CPU time or size", "multiscale", "wl", "Ratio")
    for title, cost in ours.items():
        print_row(title, f"{cost:.4g}", f"{plain[title]:.4g}", f"{cost / plain[title]:.2f}")


def main(names):
    rdBase.DisableLog("rdApp.*")
    methods = list(map(make_method, names))
    print_header("Measure", *names)
    held_out = synthetic.HELD_OUT_NETWORKS | synthetic.HELD_OUT_NUMBERS
    for change, family, trials in contrast_trials():
        batches = list(map(GraphBatch.from_graphs, trials))
        title = f"Contrast, {change}, {family}" + " (held out)" * (family in held_out)
        print_row(title, *(f"{contrast(method, batches):.2f}" for method in methods))
    for title, families in (
        ("", CLUSTERED),
        (" (held out)", synthetic.HELD_OUT_NETWORKS),
    ):
        batch = GraphBatch.from_graphs(synthetic.mixed_sizes(families, 8, SEEDS[0]))
        indexes = (f"{rand_index(method, batch):.2f}" for method in methods)
        print_row("Adjusted Rand index at mixed sizes" + title, *indexes)
    print_row("Spearman with edit distance", *(f"{edit_correlation(m):.3f}" for m in methods))
    for title, weighting in (("", "none"), (", by rarity", "rarity")):
        areas = (method_screening(method, weighting) for method in methods)
        print_row(f"Screening ROC-AUC{title} (held out)", *areas)
    print_row("Different molecules that score 1", *map(confused_pairs, methods))
    precisions = []
    for name in TU_SETS:
        precisions.append([precision_at_5(method, batch_of(f"{name}.zip")) for method in methods])
        print_row(f"Precision at 5, {name}", *(f"{value:.1f}" for value in precisions[-1]))
    print_row("Precision at 5, mean", *(f"{value:.1f}" for value in np.mean(precisions, axis=0)))
    print_header("Peer", "Screening ROC-AUC (held out)")
    for name, generator in FINGERPRINTS.items():
        print_row(name, rdkit_screening(generator))


if __name__ == "__main__":
    if sys.argv[1:] != ["costs"]:
        main(sys.argv[1:] or METHODS)
    if sys.argv[1:] in ([], ["costs"]):
        print_costs()
