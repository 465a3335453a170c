"""The one thread pool, over which serial `nogil` loops run in chunks.

numba's own `parallel=True` aborts the process when two threads use it without OpenMP.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from contextvars import copy_context
from itertools import pairwise
from threading import Thread
from typing import TypeVar

import numpy as np

from graphkin_kernels.arrays import Array, Floats, offsets_of
from graphkin_kernels.errors import InvalidParameter, brief
from graphkin_kernels.runtime.blas import one_blas_thread
from graphkin_kernels.runtime.budget import checkpoint

Item = TypeVar("Item")
Result = TypeVar("Result")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _thread_count() -> int:
    given = os.environ.get("GRAPHKIN_THREADS", "").strip() or str(_CORES)
    if not given.isdecimal() or int(given) < 1:
        problem = f"{brief(given)} is not a number of threads"
        raise InvalidParameter("GRAPHKIN_THREADS", problem, "set it to 1 or more, or unset it")
    return int(given)


THREADS = _thread_count()

# In steps: under a millisecond the hand-over costs too much; over 50, cancelling is slow.
_SMALLEST_CHUNK, _LARGEST_CHUNK = 1e6, 5e7
_WORTH_SHARING_BYTES = 2**23
_SECONDS_BETWEEN_CHECKS = 0.05
_CHUNKS_PER_THREAD = 6  # more would even the load, but each one queues for the GIL many times

_pool = ThreadPoolExecutor(max(THREADS - 1, 1), thread_name_prefix="graphkin-kernels")


def map_threads(
    work: Callable[[Item], Result], items: Sequence[Item], *, uses_blas: bool = True
) -> list[Result]:
    """`[work(item) for item in items]` on all threads.

    The caller works too and never waits for a free thread, so calls may nest. Unless the work
    `uses_blas`, the tens of microseconds that it takes to limit BLAS's threads are saved.
    """
    if len(items) == 1:
        checkpoint()
        return [work(items[0])]
    results: dict[int, Result] = {}
    pending = iter(range(len(items)))

    def drain() -> None:
        try:
            for position in pending:
                checkpoint()
                results[position] = work(items[position])
        finally:
            for _ in pending:  # after a failure, leave the other threads nothing to start
                pass

    with one_blas_thread() if uses_blas else nullcontext():
        others = range(min(THREADS, len(items)) - 1)
        helping = [one_blas_thread()(drain) if uses_blas else drain]
        helpers = [_pool.submit(copy_context().run, lambda: helping[0]()) for _ in others]
        try:
            drain()
        finally:
            failures = [helper.exception() for helper in helpers if not helper.cancel()]
            # A cancelled task stays queued while the pool is busy, and must not keep our arrays.
            helping.clear()
    for failure in failures:
        if failure is not None:
            raise failure
    return [results[position] for position in range(len(items))]


def stream_threads(
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int = THREADS
) -> Iterator[Result]:
    """`map(work, items)` for a stream: other threads work while the caller makes further items.

    No more than `ahead` items wait, which bounds the memory. Then the caller works too.
    """
    if THREADS == 1:
        yield from map(work, items)
        return
    waiting: deque[tuple[Item, Future[Result]]] = deque()

    def first_result() -> Result:
        for place in range(len(waiting)):
            item, future = waiting[place]
            if not waiting[0][1].done() and future.cancel():
                checkpoint()
                waiting[place] = item, (future := Future())
                future.set_running_or_notify_cancel()
                try:
                    future.set_result(one_blas_thread()(work)(item))
                except BaseException as failure:  # raised in its turn, as another thread's would be
                    future.set_exception(failure)
                    break
        return waiting.popleft()[1].result()

    try:
        for item in items:
            waiting.append((item, _pool.submit(copy_context().run, one_blas_thread()(work), item)))
            while waiting and (len(waiting) > ahead or waiting[0][1].done()):
                yield first_result()
        while waiting:
            yield first_result()
    finally:
        wait([future for _, future in waiting if not future.cancel()])


def map_ranges(work: Callable[[int, int], Result], steps: Floats) -> list[Result]:
    """Call `work(start, stop)` over consecutive ranges of rows, given each row's cost in steps."""
    return map_threads(lambda rows: work(*rows), split_ranges(steps, float(steps.sum())))


def abandonable(work: Callable[[], Result]) -> Result:
    """For a library's call that nothing can interrupt: if cancelled, it finishes unattended."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as failure:
            future.set_exception(failure)

    Thread(target=copy_context().run, args=(run,), daemon=True).start()
    while not wait([future], _SECONDS_BETWEEN_CHECKS).done:
        checkpoint()
    return future.result()


def join_arrays(parts: Sequence[Array]) -> Array:
    """`np.concatenate` for parts of one type, on threads where they are large."""
    if sum(part.nbytes for part in parts) < _WORTH_SHARING_BYTES:
        return np.concatenate(parts)
    starts = offsets_of(list(map(len, parts)))
    joined = np.empty((starts[-1], *parts[0].shape[1:]), parts[0].dtype)

    def copy(first: int, last: int) -> None:
        np.concatenate(parts[first:last], out=joined[starts[first] : starts[last]])

    map_ranges(copy, np.array([part.nbytes / 2 for part in parts]))
    return joined


def split_ranges(steps: Floats, total: float) -> list[tuple[int, int]]:
    if total < 2 * _SMALLEST_CHUNK:
        return [(0, steps.size)]
    even = total / (THREADS * _CHUNKS_PER_THREAD)
    return cut_ranges(steps, min(max(even, _SMALLEST_CHUNK), _LARGEST_CHUNK))


def cut_ranges(sizes: Array, each: float) -> list[tuple[int, int]]:
    """Consecutive ranges of rows, whose sizes add up to about `each`."""
    cuts = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes / 2) // each)) + 1
    return list(pairwise([0, *cuts.tolist(), sizes.size]))
