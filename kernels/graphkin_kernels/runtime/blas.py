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
    """The setting is the whole process's, so the last thread to leave puts it back."""
    global _users
    libraries = _loaded("blas", len(sys.modules)).lib_controllers
    with _lock:
        for library in libraries:
            if library.filepath not in _usual_threads:
                _usual_threads[library.filepath] = library, library.num_threads
                _set_threads(library, 1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            while _usual_threads and not _users:
                _set_threads(*_usual_threads.popitem()[1])


def one_openmp_thread() -> AbstractContextManager[Any]:
    """For scikit-learn, once it is imported. OpenMP keeps this setting for each thread."""
    limit: AbstractContextManager[Any] = _loaded("openmp", len(sys.modules)).limit(limits=1)
    return limit


def _set_threads(library: Any, threads: int) -> None:
    library.set_num_threads(threads)
    # Or threadpoolctl would ignore every other thread's setting of OpenBLAS while this one lives.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


@lru_cache(4)
def _loaded(user_api: str, imported_modules: int) -> Any:
    """The search takes milliseconds, so it is redone only after an import, which may load more."""
    return ThreadpoolController().select(user_api=user_api)
