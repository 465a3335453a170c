"""Our numba decorators, which hold the compile options."""

from graphkin_kernels.runtime.jit_cache import NO_REFERENCE_COUNTS, Function, cached_jit


def compiled(function: Function) -> Function:
    """Compile on first call, releasing the GIL. Indexes are not checked: validate first."""
    return cached_jit(function)


def inlined(function: Function) -> Function:
    """For helpers of inner loops: a call would count references to every array passed."""
    return cached_jit(function, inline="always")


def borrowing(function: Function) -> Function:
    """For loops that neither make nor return arrays, and so need not count references to any.

    Where tuples of arrays pass from call to call, counting and copying them takes longer than
    the work itself, so these functions are also inlined into their compiled callers.
    """
    return cached_jit(function, **NO_REFERENCE_COUNTS, forceinline=True)


def reassociating(function: Function) -> Function:
    """For floating-point reductions, which vectorise only if sums may be reordered."""
    return cached_jit(function, fastmath={"reassoc", "contract", "nsz"})
