"""The accuracy of `auto`, with the same settings everywhere, under nested cross-validation.

    python -m benchmarks.suites.accuracy [DATA SET ...]    run what is missing, and print the table
    python -m benchmarks.suites.accuracy --table           only print it

Each run is saved when it ends. Delete benchmarks/.work/accuracy to start again.
"""

import json
import sys
import time
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from benchmarks.harness import WORK_DIR, datasets, print_header, print_row
from graphkin import read_graphs
from graphkin_kernels import GraphBatch
from graphkin_kernels.learn import Evaluation, evaluate

RESULTS = WORK_DIR / "accuracy"
# The number of fold seeds: three for sets of up to 1,000 graphs.
SEEDS = {
    "MUTAG": 3,
    "PTC_MR": 3,
    "NCI1": 1,
    "PROTEINS": 1,
    "ENZYMES": 3,
    "DD": 1,
    "IMDB-BINARY": 3,
    "IMDB-MULTI": 1,
    "REDDIT-BINARY": 1,
    "COLLAB": 1,
    "Synthie": 3,
    "HIV": 1,
    "ESOL": 1,
    "activity_cliffs": 1,
    "peptides_func": 1,
}
TU_SETS = list(SEEDS)[:11]
PEPTIDES = {"targets": [f"function_{at}" for at in range(10)], "scoring": "average_precision"}
TABLES = {
    "HIV": ("HIV.csv.gz", "HIV_active"),
    "ESOL": ("delaney-processed.csv", "measured log solubility in mols per litre"),
}


def load(name):
    """A few hundred graphs at a time, since COLLAB as Python lists takes gigabytes."""
    file_name, target = TABLES.get(name, (f"{name}.zip", None))
    graphs = read_graphs(datasets() / file_name, target_column=target)
    chunks = iter(lambda: list(islice(graphs, 500)), [])
    return GraphBatch.concatenate([GraphBatch.from_graphs(chunk) for chunk in chunks])


def split_table(file_name):
    return pd.read_csv(datasets() / file_name)


def molecules(table, targets=None):
    smiles = table["smiles"].tolist()
    chunks = [smiles[start : start + 500] for start in range(0, len(smiles), 500)]
    batch = GraphBatch.concatenate(list(map(GraphBatch.from_graphs, chunks)))
    return batch if targets is None else replace(batch, targets=table[targets].tolist())


def given_split(table):
    """By position. All that is not for testing is learnt from."""
    is_test = (table["split"] == "test").to_numpy()
    return {"train": np.flatnonzero(~is_test).tolist(), "test": np.flatnonzero(is_test).tolist()}


def scaffold_split(batch):
    files = {"train": "train", "validation": "valid", "test": "test"}
    folder = datasets() / "HIV_scaffold_split"
    return {
        part: [batch.ids[row] for row in np.loadtxt(folder / f"{stem}.csv", dtype=int)]
        for part, stem in files.items()
    }


def evaluations(name, seed):
    """The result of each set that goes by this name."""
    if name == "activity_cliffs":
        for _, table in split_table("activity_cliffs.csv.gz").groupby("set"):
            settings = Evaluation(seed=seed, splits=given_split(table), task="regression")
            yield evaluate(molecules(table, "activity"), settings)
    elif name == "peptides_func":
        table = split_table("peptides_func.csv.gz")
        settings = Evaluation(seed=seed, splits=given_split(table), **PEPTIDES)
        yield evaluate(molecules(table), settings, metadata=table.to_dict("records"))
    else:
        batch = load(name)
        protocol = {"splits": scaffold_split(batch), "scoring": "roc_auc"} if name == "HIV" else {}
        yield evaluate(batch, Evaluation(seed=seed, **protocol))


def paths(name):
    return [RESULTS / f"{name}-{seed}.json" for seed in range(SEEDS[name])]


def run(name):
    for seed, path in enumerate(paths(name)):
        if path.exists():
            continue
        start, results = time.process_time(), list(evaluations(name, seed))
        result = {
            "scoring": results[0]["scoring"],
            "folds": [fold for each in results for fold in each["folds"]],
            "core_seconds": time.process_time() - start,
        }
        RESULTS.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(result))
        path.with_suffix(".part").replace(path)
        mean = np.mean([fold["scores"][result["scoring"]] for fold in result["folds"]])
        print(f"{name}, seed {seed}: {mean:.4f}", file=sys.stderr, flush=True)


def print_table(names):
    print_header("Data", "Measure", "Score", "Spread over folds", "Seeds", "Models' own estimate")
    means = {}
    for name in names:
        results = [json.loads(path.read_text()) for path in paths(name) if path.exists()]
        if not results:
            continue
        scoring = results[0]["scoring"]
        scale, digits = (1, 3) if scoring == "rmse" else (100, 1)
        folds = [fold for result in results for fold in result["folds"]]
        scores = scale * np.array([fold["scores"][scoring] for fold in folds])
        expected = scale * np.mean([fold["validation_score"] for fold in folds])
        mean = means[name] = scores.mean()
        spread = f"{scores.std():.{digits}f}" if len(scores) > 1 else None
        cells = f"{mean:.{digits}f}", spread, len(results), f"{expected:.{digits}f}"
        print_row(name, scoring, *(cell or "-" for cell in cells))
    if means.keys() >= set(TU_SETS):
        mean = np.mean([means[name] for name in TU_SETS])
        print_row("Mean of the eleven TU sets", "accuracy", f"{mean:.1f}", "-", "-", "-")


if __name__ == "__main__":
    names = [name for name in sys.argv[1:] if name != "--table"] or list(SEEDS)
    if unknown := set(names) - set(SEEDS):
        sys.exit(f"No data set is called {min(unknown)}: choose from {', '.join(SEEDS)}.")
    for name in () if "--table" in sys.argv else names:
        run(name)
    print_table(names)
