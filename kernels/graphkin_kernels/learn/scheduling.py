"""Running the candidates or the folds of a fit, on threads or on other machines."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from threading import Lock
from typing import TypeVar

from graphkin_kernels.runtime.blas import one_blas_thread
from graphkin_kernels.runtime.budget import checkpoint, current_budget, remote_for
from graphkin_kernels.runtime.threads import THREADS, map_threads

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[float], None]


def run_all(
    work: Callable[[Item], Result], items: Sequence[Item], progress: Progress, memory: float
) -> list[Result]:
    """`work` on each item. Fewer threads run if each one's `memory` would pass the budget."""
    finished, lock = 0, Lock()

    def counted(result: Result) -> Result:
        nonlocal finished
        with lock:
            finished += 1
            progress(finished / len(items))
        checkpoint()
        return result

    # A single item stays here, so that blocks of its matrices can be sent out instead.
    if len(items) > 1 and (remote := remote_for()):
        return [counted(result) for result in remote.map(partial(_run_remotely, work), items)]
    affordable = max(int(current_budget().memory / (memory + 1)), 1)
    at_once, results = affordable if affordable < THREADS else len(items), []
    with _training_settings():
        for start in range(0, len(items), at_once):
            results += map_threads(lambda item: counted(work(item)), items[start : start + at_once])
    return results


def _run_remotely(work: Callable[[Item], Result], item: Item) -> Result:
    with _training_settings():
        return work(item)


@contextmanager
def _training_settings() -> Iterator[None]:
    # Threads that import parts of scikit-learn at once can deadlock, so it is done before them.
    for module in ("decomposition", "ensemble", "linear_model"):
        import_module(f"sklearn.{module}")
    with one_blas_thread(), warnings.catch_warnings():
        # Stopping a linear model early only regularises it, and validation judges the result.
        warnings.filterwarnings("ignore", "lbfgs failed to converge", module="sklearn")
        yield
