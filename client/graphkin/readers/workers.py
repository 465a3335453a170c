"""Running a function over batches in order, with worker processes where there is enough work.

RDKit holds the GIL, so threads would not help. loky starts fresh interpreters that do not import
the caller's script, which therefore needs no `__main__` guard.
"""

import multiprocessing
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from itertools import chain, islice
from typing import Any, TypeVar

import loky
import msgspec

Kept = TypeVar("Kept")

_FEWEST_BATCHES = 16  # fewer are done before a worker has started
_MOST_WORKERS = 5  # more would wait for this process to take their results
_BATCHES_PER_WORKER = 3


def map_batches(
    work: Callable[[Any], Any], batches: Iterator[tuple[Kept, Any]]
) -> Iterator[tuple[Kept, Any]]:
    """For each (kept, task), yield (kept, work(task)). `work` yields values of JSON's types."""
    waiting: deque[tuple[Kept, Future[list[bytes]]]] = deque()
    # The first is done at once, for callers who only peek.
    yield from ((kept, work(task)) for kept, task in islice(batches, 1))
    head = list(islice(batches, _FEWEST_BATCHES))
    workers = _worker_count() if len(head) == _FEWEST_BATCHES else 0
    batches = chain(iter(head), batches)
    del head  # so that its batches are freed once done
    if not (pool := _pool(workers)):
        yield from ((kept, work(task)) for kept, task in batches)
        return
    try:
        # This process does no share: holding the GIL, it would keep the workers waiting on it.
        for kept, task in batches:
            waiting.append((kept, pool.submit(_packed, work, task)))
            if len(waiting) > _BATCHES_PER_WORKER * workers:
                yield _finished(*waiting.popleft())
        while waiting:
            yield _finished(*waiting.popleft())
    finally:
        pool.shutdown(wait=False)


def _worker_count() -> int:
    # A daemon may have no children, and a frozen program would start itself again.
    if multiprocessing.current_process().daemon or getattr(sys, "frozen", False):
        return 0
    cores = int(loky.cpu_count())
    return min(cores, _MOST_WORKERS) if cores > 1 else 0


def _pool(workers: int) -> Any:
    try:
        # With a timeout, the workers of a reader that is left half read go away by themselves.
        return loky.ProcessPoolExecutor(workers, timeout=30) if workers else None
    except (OSError, NotImplementedError):  # a sandbox without semaphores
        return None


def _packed(work: Callable[[Any], Any], task: Any) -> list[bytes]:
    """One by one, since a batch of live graphs would keep the garbage collector busy."""
    return list(map(msgspec.msgpack.encode, work(task)))


def _finished(kept: Kept, result: Future[list[bytes]]) -> tuple[Kept, Any]:
    return kept, map(msgspec.msgpack.decode, result.result())
