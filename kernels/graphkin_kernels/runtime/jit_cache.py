"""Compiled functions on disk, in place of numba's `cache=True`.

That misses changes in the files that a function imports, and fails on a full disk or a torn file.
It also numbers its files without a lock, so that two processes compiling at once can leave one
signature with the code of another. Here each file is named by all that its code depends on.

This is the only module that uses private parts of numba.
"""

import os
import pickle
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast
from uuid import uuid4

import numba
import numpy as np
import platformdirs
import xxhash
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.serialize import dumps

from graphkin_kernels.runtime.fingerprint import Opaque, fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

CACHE_ROOT = Path(os.environ.get("GRAPHKIN_KERNEL_DIR") or platformdirs.user_cache_dir("graphkin"))

# An option that numba does not document. With `forceinline`, it takes the edit distance of two
# molecules of ten atoms from 95 to 37 microseconds.
NO_REFERENCE_COUNTS = {"_nrt": False}

_CHECKSUM_BYTES = 8
_UNUSED_SECONDS = 30 * 24 * 3600
_is_ours = re.compile(r"([\w<>]+-)?[0-9a-f]{16,48}\.(code|part)|complete-[0-9a-f]{16}").fullmatch


def cached_jit(function: Function, **options: Any) -> Function:
    """`numba.njit` with these options, keeping the code on disk. Kernels use `compiled` instead."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if Path(function.__code__.co_filename).is_file():  # not one typed at a prompt
        dispatcher._cache = _DiskCache(dispatcher)
    return cast(Function, dispatcher)


def remove_unused_code() -> None:
    """Delete the files that no process has loaded for a month, such as those of old releases."""
    for path in [*CACHE_ROOT.glob("*/*"), *CACHE_ROOT.glob("complete-*")]:
        with suppress(OSError):
            if _is_ours(path.name) and path.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                path.unlink()
                path.parent.rmdir()  # which fails until it is empty


@cache
def toolchain() -> str:
    """All besides the source that decides what is compiled, the processor included."""
    target = cpu_target.target_context.codegen().magic_tuple()
    settings = numba.config.BOUNDSCHECK, int(numba.config.OPT)
    return repr((sys.version, numba.__version__, np.__version__, settings, target))


class _DiskCache(NullCache):  # type: ignore[misc]
    """Whatever goes wrong with a file, the function is just compiled again."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            sealed = (path := self._path(signature)).read_bytes()
        except (OSError, Opaque):
            return None
        checksum, content = sealed[:_CHECKSUM_BYTES], sealed[_CHECKSUM_BYTES:]
        if checksum != xxhash.xxh3_64_digest(content):
            return None
        with suppress(OSError):
            os.utime(path)  # `remove_unused_code` goes by this
        return CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        with suppress(OSError, Opaque):
            path, content = self._path(signature), dumps(result._reduce())
            draft = path.with_name(f"{uuid4().hex}.part")
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(xxhash.xxh3_64_digest(content) + content)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, signature: Any) -> Path:
        folder = CACHE_ROOT / xxhash.xxh3_64_hexdigest(toolchain().encode())
        name = self._dispatcher.py_func.__name__
        return folder / f"{name}-{fingerprint(self._dispatcher, signature)}.code"
