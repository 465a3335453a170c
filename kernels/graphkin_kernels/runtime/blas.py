"""Keeping BLAS and OpenMP to one thread while Graphkin works.

Our own threads fill the cores. BLAS's wait for each other by spinning, so on a busy machine a
small product takes a hundred times as long with them; they also make sums round differently.
"""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = Lock()
_users = 0
_usual_threads: dict[str, tuple[Any, int]] = {}


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS within a block. The setting is the process's: the last to leave puts it back."""
    global _users
    libraries, per_thread = _blas(len(sys.modules))
    with _lock:
        for library in libraries:
            if library.filepath not in _usual_threads:
                _usual_threads[library.filepath] = library, library.num_threads
                _set_threads(library, 1)
        _users += 1
    try:
        with _one_in_this_thread(per_thread):
            yield
    finally:
        with _lock:
            _users -= 1
            while _usual_threads and not _users:
                _set_threads(*_usual_threads.popitem()[1])


def one_openmp_thread() -> AbstractContextManager[Any]:
    """For scikit-learn, once it is imported. OpenMP keeps this setting for each thread."""
    return _one_in_this_thread(_openmp(len(sys.modules)))


@contextmanager
def _one_in_this_thread(libraries: list[Any]) -> Iterator[None]:
    """threadpoolctl's own `limit` would make it ignore other threads' settings meanwhile."""
    usual = [library.num_threads for library in libraries]
    for library in libraries:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, threads in zip(libraries, usual, strict=True):
            library.set_num_threads(threads)


def _set_threads(library: Any, threads: int) -> None:
    library.set_num_threads(threads)
    # Or threadpoolctl would ignore every other thread's setting of OpenBLAS while this one lives.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


# Finding the libraries takes milliseconds, so it is redone only after an import, which may add one.
@lru_cache(1)
def _blas(imported_modules: int) -> tuple[list[Any], list[Any]]:
    """Those with a setting for the process, and those that, like FAISS's, keep one per thread."""
    loaded = ThreadpoolController().select(user_api="blas")
    per_thread = loaded.select(threading_layer="openmp").lib_controllers
    shared = [each for each in loaded.lib_controllers if each not in per_thread]
    return shared, per_thread


@lru_cache(1)
def _openmp(imported_modules: int) -> list[Any]:
    return list(ThreadpoolController().select(user_api="openmp").lib_controllers)
