"""Running the units of a fit, which are candidates or folds, here or on other machines."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from threading import Lock
from typing import Any, TypeVar

from graphkin_kernels.runtime.blas import one_blas_thread
from graphkin_kernels.runtime.budget import checkpoint, current_budget, remote_for
from graphkin_kernels.runtime.threads import THREADS, map_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like the built-in `map`. The function, the items and the results can all be pickled."""
Progress = Callable[[float], None]


def spread(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    map: Map | None,
    progress: Progress,
    memory: float,
) -> list[Result]:
    """`work` on each item, through `map` or else on threads: as many as `memory` each allows."""
    finished, lock = 0, Lock()

    def counted(result: Result) -> Result:
        nonlocal finished
        with lock:
            finished += 1
            progress(finished / len(items))
        checkpoint()
        return result

    # A single unit stays here, from where its matrices can be spread in blocks.
    if map is None and len(items) > 1 and (remote := remote_for()):
        map = remote.map
    if map is not None:
        return [counted(result) for result in map(partial(_run_unit, work), items)]
    room = max(int(current_budget().memory / (memory + 1)), 1)
    at_once, results = room if room < THREADS else len(items), []
    with one_blas_thread():
        for start in range(0, len(items), at_once):
            results += map_threads(lambda item: counted(work(item)), items[start : start + at_once])
    return results


def _run_unit(work: Callable[[Item], Result], item: Item) -> Result:
    with one_blas_thread():
        return work(item)
