"""Methods that are linear in the edges, on one large graph and on one ten times as large."""

from dataclasses import replace

import numpy as np

from benchmarks.harness import duration, peak_bytes, print_header, print_row, timed
from benchmarks.workloads import random_graph
from graphkin_kernels import GraphBatch, make_method

METHODS = ("wl", "wl_oa", "hgk_wl", "propagation", "descriptor_matching")
SIZES = (10_000, 100_000)


def measure(method, batch):
    """The seconds and the peak bytes of fitting, embedding, and scoring the graph with itself."""

    def work():
        fresh = replace(batch)  # without the neighbour lists that an earlier run built
        return method.fit(fresh).gram(fresh)

    timing = timed(work, repeats=9, patience=1.0)
    np.testing.assert_allclose(timing.result, 1)
    return timing.seconds, peak_bytes(work)


def main():
    batches = [GraphBatch.from_graphs([random_graph(size)]) for size in SIZES]
    sizes = [f"{size:,} nodes" for size in SIZES]
    print_header("Method", *sizes, "Time ratio", "Memory ratio")
    for name in METHODS:
        small, large = figures = np.array([measure(make_method(name), one) for one in batches])
        ratios = large / small
        print_row(
            name,
            *(f"{duration(seconds)}, {peak / 1e6:.3g} MB" for seconds, peak in figures),
            *(f"{ratio:.1f}x" for ratio in ratios),
        )


if __name__ == "__main__":
    main()
