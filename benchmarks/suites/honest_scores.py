"""How far the score that a fit reports is from the score of graphs that it never saw.

    python -m benchmarks.suites.honest_scores [--seeds N] [--graphs N] [auto] [grid]

In each fold of a nested cross-validation, the fit's own score is set against that of the fold's
test graphs. Each seed draws another sample of the data set. "Best tried" is the highest score of
the chosen candidates, which is what a plain grid search would report.
"""

import argparse

import numpy as np

from benchmarks.harness import print_header, print_row
from benchmarks.suites.accuracy import load
from graphkin_kernels.learn import Evaluation, evaluate

SETS = ("MUTAG", "PTC_MR", "BZR", "PROTEINS", "IMDB-BINARY", "NCI1", "ESOL")
SEARCHES = {
    "auto": {},
    "grid": {
        "method": [{"name": name, "grid": {"iterations": [1, 2, 4]}} for name in ("wl", "wl_oa")],
        "outer": "rbf",
    },
}


def excesses(batch, search, graphs, seed):
    """Of the reported score and of the best tried, in points of accuracy or percent of RMSE."""
    sample = batch.take(np.random.default_rng(seed).permutation(len(batch))[:graphs])
    result = evaluate(sample, Evaluation(folds=5, seed=seed, **search))
    scoring, folds = result["scoring"], result["folds"]
    best = min if scoring == "rmse" else max
    reported = np.mean([fold["validation_score"] for fold in folds])
    tried = np.mean([best(each["score"] for each in fold["choice"]) for fold in folds])
    nested = result["scores"][scoring]["mean"]
    excess = np.array([reported, tried]) - nested
    return 100 * (-excess / nested if scoring == "rmse" else excess)


def cells(rows):
    errors = np.std(rows, axis=0, ddof=1) / len(rows) ** 0.5
    return [
        f"{mean:+.1f} ± {error:.1f}" for mean, error in zip(np.mean(rows, 0), errors, strict=True)
    ]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("searches", nargs="*", default=list(SEARCHES))
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--graphs", type=int, default=150)
    options = parser.parse_args()
    batches = {name: load(name) for name in SETS}
    for search in options.searches:
        print_header(f"Excess under {search}", "Reported score", "Best tried")
        everything = []
        for name, batch in batches.items():
            seeds = range(options.seeds)
            rows = [excesses(batch, SEARCHES[search], options.graphs, seed) for seed in seeds]
            print_row(name, *cells(rows))
            everything += rows if name != "ESOL" else []
        print_row("Mean of the accuracies", *cells(everything))


if __name__ == "__main__":
    main()
