"""What ten targets in one model cost beside one, and whether sharing a model loses accuracy.

    python -m benchmarks.suites.targets [--scale X] [--singles N] [CASE ...]

The peptides have ten real targets and no gaps. The molecules are made to resemble a screening
table: ten noisy thresholds on RDKit's descriptors of HIV, with a fifth of the values missing.
"""

import argparse
import time
from functools import cache

import numpy as np
import pandas as pd
from rdkit import Chem
from rdkit.Chem import Descriptors
from sklearn.metrics import average_precision_score

from benchmarks.harness import datasets, duration, print_header, print_row
from graphkin_kernels import GraphBatch
from graphkin_kernels.learn import Fit, fit_model

TEST_GRAPHS = 500
DESCRIPTORS = [
    *("MolLogP", "TPSA", "MolWt", "FractionCSP3", "NumHDonors", "NumRotatableBonds"),
    *("RingCount", "MolMR", "NumHeteroatoms", "NHOHCount"),
]


@cache
def peptides(count):
    """Graphs, their values, and the share of those to hide."""
    table = pd.read_csv(datasets() / "peptides_func.csv.gz").query("split == 'train'")
    table = table.sample(count, random_state=0)
    return GraphBatch.from_graphs(table["smiles"].tolist()), table.filter(like="function"), 0.0


@cache
def molecules(count):
    smiles = pd.read_csv(datasets() / "HIV.csv.gz")["smiles"].sample(frac=1, random_state=0)
    parsed = {text: it for text in smiles[: count + 10] if (it := Chem.MolFromSmiles(text))}
    kept = list(parsed)[:count]
    values = {key: [getattr(Descriptors, key)(parsed[it]) for it in kept] for key in DESCRIPTORS}
    ranks = pd.DataFrame(values).rank(pct=True)
    table = (ranks + np.random.default_rng(0).normal(0, 0.2, ranks.shape) > 0.85).astype(float)
    return GraphBatch.from_graphs(kept), table, 0.2


CASES = {
    "peptides": (peptides, 1000, {}),
    "molecules": (molecules, 2500, {}),
    "kernel_ridge": (molecules, 2500, {"method": "wl_oa", "predictor": "kernel_ridge"}),
    "random_forest": (molecules, 2500, {"method": "wl", "predictor": "random_forest"}),
    "svm": (molecules, 2500, {"method": "wl_oa", "predictor": "svm"}),
}


def compare(source, count, settings, singles):
    batch, table, missing = source(count + TEST_GRAPHS)
    test, truth = batch.take(slice(count, None)), table[count:]
    hidden = np.random.default_rng(0).random(table.shape) < missing
    metadata = table.mask(hidden).to_dict("records")

    def fitted(keys, count=count):
        """The seconds of a fit, its keys' scores on the test graphs, and its candidates."""
        fit = Fit(targets=keys, scoring="average_precision", **settings)
        started = time.perf_counter()
        model = fit_model(batch.take(np.arange(count)), fit, metadata=metadata[:count])
        seconds, found = time.perf_counter() - started, model.predict_targets(test)
        scores = [average_precision_score(truth[key], found[key][1][:, 1]) for key in keys]
        return seconds, np.mean(scores[:singles]), len(model.report["tried"])

    fitted([table.columns[2]], 100)  # compiles
    one, alone, tried = np.mean([fitted([key]) for key in table.columns[:singles]], axis=0)
    ten, together, all_tried = fitted(list(table))
    times = duration(one), duration(ten), f"{ten / one:.1f}x"
    return *times, f"{tried:.0f} and {all_tried}", f"{alone:.3f}", f"{together:.3f}"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--scale", type=float, default=1.0, help="times the usual graphs")
    parser.add_argument("--singles", type=int, default=2, help="how many keys to fit alone")
    options = parser.parse_args()
    print_header("Graphs", "Fit", "One", "Ten", "Ratio", "Candidates", "AP alone", "AP together")
    for name in options.cases:
        source, count, settings = CASES[name]
        count, fit = int(count * options.scale), ", ".join(settings.values()) or "auto"
        cells = compare(source, count, settings, options.singles)
        print_row(f"{count:,} {source.__name__}", fit, *cells)


if __name__ == "__main__":
    main()
