"""Compiled functions on disk, in place of numba's `cache=True`.

That misses changes in the files that a function imports, and fails on a full disk or a torn file.
It also numbers its files without a lock, so that two processes compiling at once can leave one
signature with the code of another. Here each file is named by all that its code depends on.
"""

import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
import platformdirs
import xxhash
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.serialize import dumps

CACHE_ROOT = Path(os.environ.get("GRAPHKIN_KERNEL_DIR") or platformdirs.user_cache_dir("graphkin"))

_PACKAGE = Path(__file__).parent
_OWN_IMPORT = re.compile(r"^from graphkin_kernels\.([\w.]+) import", re.MULTILINE)
_CHECKSUM_BYTES = 8


class KeptCode(NullCache):  # type: ignore[misc]
    """Whatever goes wrong with a file, the function is just compiled again."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._folder = _folder_of(Path(function.__code__.co_filename))

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            sealed = self._path(signature).read_bytes()
        except OSError:
            return None
        checksum, content = sealed[:_CHECKSUM_BYTES], sealed[_CHECKSUM_BYTES:]
        if checksum != xxhash.xxh3_64_digest(content):
            return None
        return CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        content, draft = dumps(result._reduce()), self._folder / f"{uuid4().hex}.part"
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(xxhash.xxh3_64_digest(content) + content)
                draft.replace(self._path(signature))
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, signature: Any) -> Path:
        function = self._function
        terms = function.__module__, function.__code__.co_firstlineno, signature, toolchain()
        return self._folder / f"{function.__name__}-{_digest(repr(terms))}.code"


@cache
def toolchain() -> str:
    """All besides the source that decides what is compiled, the processor included."""
    target = cpu_target.target_context.codegen().magic_tuple()
    return repr((sys.version, numba.__version__, numba.config.BOUNDSCHECK, target))


@cache
def _folder_of(module: Path) -> Path:
    """Named by all the source that the module imports from this package."""
    sources, pending = {}, [module]
    while pending:
        path = pending.pop()
        if path not in sources and path.is_file():
            sources[path] = _read(path)
            names = _OWN_IMPORT.findall(sources[path])
            pending += [_PACKAGE / f"{name.replace('.', '/')}.py" for name in names]
    return CACHE_ROOT / f"{module.stem}-{_digest(''.join(sources.values()))}"


@cache
def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode())
