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
_MOST_WAITING = 20


def map_batches(
    work: Callable[[Any], Any], batches: Iterator[tuple[Kept, Any]]
) -> Iterator[tuple[Kept, Any]]:
    """For each (kept, task), yield (kept, work(task)). Results are made of JSON's types."""
    waiting: deque[tuple[Kept, Any]] = deque()
    # The first is done at once, for callers who only peek.
    yield from ((kept, work(task)) for kept, task in islice(batches, 1))
    head = list(islice(batches, _FEWEST_BATCHES))
    workers = _spare_cores() if len(head) == _FEWEST_BATCHES else 0
    batches = chain(head, batches)
    if not (pool := _pool(workers)):
        yield from ((kept, work(task)) for kept, task in batches)
        return
    try:
        for kept, task in batches:
            # This process takes its share whenever the workers have enough to do.
            running = sum(_is_running(result) for _, result in waiting)
            has_room = running < _BATCHES_PER_WORKER * workers
            waiting.append((kept, pool.submit(_packed, work, task) if has_room else work(task)))
            while waiting and (len(waiting) > _MOST_WAITING or not _is_running(waiting[0][1])):
                yield _finished(*waiting.popleft())
        while waiting:
            yield _finished(*waiting.popleft())
    finally:
        pool.shutdown(wait=False)


def _spare_cores() -> int:
    # A daemon may have no children, and a frozen program would start itself again.
    if multiprocessing.current_process().daemon or getattr(sys, "frozen", False):
        return 0
    return min(int(loky.cpu_count()) - 1, _MOST_WORKERS)


def _pool(workers: int) -> Any:
    try:
        # With a timeout, the workers of a reader that is left half read go away by themselves.
        return loky.ProcessPoolExecutor(workers, timeout=30) if workers else None
    except (OSError, NotImplementedError):  # a sandbox without semaphores
        return None


def _packed(work: Callable[[Any], Any], task: Any) -> bytes:
    """MessagePack is several times quicker than the pickling that it replaces."""
    return msgspec.msgpack.encode(work(task))


def _is_running(result: Any) -> bool:
    return isinstance(result, Future) and not result.done()


def _finished(kept: Kept, result: Any) -> tuple[Kept, Any]:
    return kept, msgspec.msgpack.decode(result.result()) if isinstance(result, Future) else result
