"""Our numba decorators, which hold the compile options."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from graphkin_kernels.runtime.jit_cache import keep_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first call, releasing the GIL. Indexes are not checked: validate first."""
    return _compile(function)


def inlined(function: Function) -> Function:
    """For helpers of inner loops: a call would count references to every array passed."""
    return _compile(function, inline="always")


def reassociating(function: Function) -> Function:
    """For floating-point reductions, which vectorise only if sums may be reordered."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def _compile(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if Path(function.__code__.co_filename).is_file():  # not one typed at a prompt
        keep_on_disk(dispatcher)
    return cast(Function, dispatcher)
