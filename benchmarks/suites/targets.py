"""What ten targets in one model cost beside one, and whether sharing a model loses accuracy.

    python -m benchmarks.suites.targets [--graphs N] [--missing SHARE] [--singles N] [SETTINGS ...]

The graphs are a sample of the training peptides, and scores are for the official test peptides.
"""

import argparse
import time
from functools import cache

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.harness import datasets, duration, print_header, print_row
from graphkin_kernels import GraphBatch
from graphkin_kernels.learn import Fit, fit_model

KEYS = [f"function_{number}" for number in range(10)]
SETTINGS = {
    "auto": {},
    "svm": {"method": "wl_oa"},
    "forest": {"method": "wl", "predictor": "random_forest"},
}


@cache
def peptides(split, count):
    table = pd.read_csv(datasets() / "peptides_func.csv.gz").query("split == @split")
    table = table.sample(min(count, len(table)), random_state=0)
    return GraphBatch.from_graphs(table["smiles"].tolist()), table[KEYS]


def fitted(batch, metadata, keys, settings):
    """The seconds of a fit, those of all its threads, and each key's score on the test graphs."""
    fit = Fit(targets=keys, scoring="average_precision", **settings)
    started = np.array([time.perf_counter(), time.process_time()])
    model = fit_model(batch.take(np.arange(len(batch))), fit, metadata=metadata)
    seconds = [time.perf_counter(), time.process_time()] - started
    test, truth = peptides("test", min(len(batch), 1500))
    found = model.predict_targets(test)
    scores = [average_precision_score(truth[key], found[key][1][:, 1]) for key in keys]
    return seconds, scores, len(model.report["tried"])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("settings", nargs="*", default=list(SETTINGS))
    parser.add_argument("--graphs", type=int, default=2000)
    parser.add_argument("--missing", type=float, default=0.0, help="the share of values to drop")
    parser.add_argument("--singles", type=int, default=10, help="how many keys to fit alone")
    options = parser.parse_args()
    batch, table = peptides("train", options.graphs)
    table = table.mask(np.random.default_rng(0).random(table.shape) < options.missing)
    metadata, alone = table.to_dict("records"), KEYS[: options.singles]
    columns = "One", "Ten", "Ratio", "In CPU time", "Candidates", "AP alone", "AP together"
    print_header(f"{len(batch):,} peptides", *columns)
    for name in options.settings:
        warm = Fit(targets=[KEYS[2]], **SETTINGS[name])
        fit_model(batch.take(slice(100)), warm, metadata=metadata[:100])  # compiles
        singles = [fitted(batch, metadata, [key], SETTINGS[name]) for key in alone]
        ten, scores, tried = fitted(batch, metadata, KEYS, SETTINGS[name])
        one, own_scores, own_tried = (np.mean(each, axis=0) for each in zip(*singles, strict=True))
        print_row(
            name,
            *(duration(one[0]), duration(ten[0]), *(f"{ratio:.1f}x" for ratio in ten / one)),
            f"{own_tried:.0f} and {tried}",
            *(f"{own_scores[0]:.3f}", f"{np.mean(scores[: len(alone)]):.3f}"),
        )


if __name__ == "__main__":
    main()
