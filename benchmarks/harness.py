"""Timing and reporting shared by the suites."""

import gc
import os
import sys
import time
import tracemalloc
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from graphkin import ReadWarning, ServiceWarning, read_graphs
from graphkin_kernels import GraphkinWarning

WORK_DIR = Path(__file__).parent / ".work"
PICTURES = Path(__file__).parents[1] / "docs" / "images"
_TOO_LONG_TO_REPEAT = 30.0  # seconds

# Notes such as "this method did not read the labels" would break up the printed tables.
for category in (ReadWarning, ServiceWarning, GraphkinWarning):
    warnings.simplefilter("ignore", category)


def datasets():
    if "GRAPHKIN_DATASETS" not in os.environ:
        sys.exit("Set GRAPHKIN_DATASETS to the folder of data sets: see docs/benchmarks.md.")
    return Path(os.environ["GRAPHKIN_DATASETS"])


@cache
def tu_graphs(name):
    return list(read_graphs(datasets() / f"{name}.zip"))


@dataclass
class Timing:
    seconds: float
    first_call: float
    result: object


def timed(work, *, repeats=7, patience=3.0, prepare=lambda: None):
    """The best of several runs, for us and for peers alike.

    The first run, which may compile, is reported apart. Runs stop after `patience` seconds.
    `prepare` is called before each, and is not timed.
    """
    times = []
    while len(times) < 2 or (len(times) <= repeats and sum(times[1:]) < patience):
        result = None
        prepare()
        gc.collect()
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        if times[0] > _TOO_LONG_TO_REPEAT:
            break
    return Timing(min(times), times[0], result)


def peak_bytes(work):
    """tracemalloc sees the arrays of NumPy and of compiled code alike."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def speedup_header():
    print_header("Work", "Peer", "Peer's time", "Ours", "Speed-up", "Our first call")


def speedup_row(work, peer, theirs, ours):
    """One row of a table opened by `speedup_header`; `theirs` and `ours` come from `timed`."""
    ratio = theirs.seconds / ours.seconds
    times = map(duration, (theirs.seconds, ours.seconds))
    print_row(work, peer, *times, f"{ratio:.1f}x", duration(ours.first_call))
