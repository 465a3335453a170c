"""Two threads against one, for each method's batches of over 50 ms, or for those named."""

import gc
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from multiprocessing import get_context

import numpy as np

from benchmarks.harness import (
    duration,
    print_header,
    print_row,
    timed,
    tu_graphs,
)
from graphkin_kernels import METHOD_NAMES, GraphBatch, NoEmbedding
from graphkin_kernels.learn import Fit, fit_model
from graphkin_kernels.search import Index, Upserts

OPERATIONS = ("embed", "matrix", "search", "classify")
LEAST_SECONDS, KNOWN_GRAPHS = 0.07, 200
# The edit distances would take an hour to compare the known graphs.
METHODS = [name for name in METHOD_NAMES if name not in ("edit_distance", "common_subgraph")]


@cache
def molecules():
    graphs = GraphBatch.from_graphs(tu_graphs("NCI1"))
    return graphs.take(np.random.default_rng(0).permutation(len(graphs)))


@cache
def operations_of(name):
    known = molecules().take(slice(-KNOWN_GRAPHS, None))
    model = fit_model(known, Fit(method=name, predictor="svm", tuning={"C": [1]}, inner_folds=2))
    method, ids = model.method, list(map(str, range(len(known))))
    index = Index(method.comparator).updated([Upserts.of(ids, method.represent(known))])

    def search(batch):
        return [hits[-1].similarity for hits in index.search(method.represent(batch)).neighbours]

    return {
        "embed": lambda batch: method.embed(batch).values,
        "matrix": method.gram,
        "search": search,
        "classify": lambda batch: model.classify(batch)[1],
    }


def measure(name, operation, count, repeats):
    """The time on so many molecules, which repeat once they run out, and the result's sum."""
    batch, work = molecules().take(np.arange(count) % 4110), operations_of(name)[operation]
    gc.freeze()  # or the collection before each run would take longer than it
    timing = timed(lambda: work(replace(batch)), repeats=repeats, patience=1.0)
    return timing.seconds, np.sum(np.abs(timing.result))


def worker(threads):
    os.environ["GRAPHKIN_THREADS"] = str(threads)
    pool = ProcessPoolExecutor(1, get_context("spawn"))
    pool.submit(molecules).result()
    return lambda *task: pool.submit(measure, *task).result()


def speedup(one, two, name, operation):
    count, power = 4, 0.5 if operation == "matrix" else 1
    while (seconds := one(name, operation, count, 1)[0]) < LEAST_SECONDS:
        count = int(count * min(1.3 * LEAST_SECONDS / seconds, 16) ** power) + 1
    (alone, expected), (shared, found) = (side(name, operation, count, 5) for side in (one, two))
    np.testing.assert_allclose(found, expected, rtol=1e-9)
    return alone / shared, f"{duration(alone)} for {count:,}"


def main():
    one, two, ratios = worker(1), worker(2), {operation: {} for operation in OPERATIONS}
    print_header("Method", *OPERATIONS)
    for name in sys.argv[1:] or METHODS:
        cells = []
        for operation in OPERATIONS:
            try:
                ratios[operation][name], size = speedup(one, two, name, operation)
                cells.append(f"{ratios[operation][name]:.2f}x ({size})")
            except NoEmbedding:
                cells.append("")
        print_row(name, *cells)
    print_header("Operation", "Methods", "Median", "Least")
    for operation, by_name in ratios.items():
        values, worst = list(by_name.values()), min(by_name, key=by_name.get)
        least = f"{by_name[worst]:.2f}x ({worst})"
        print_row(operation, len(values), f"{np.median(values):.2f}x", least)


if __name__ == "__main__":
    main()
