"""How work is run: budgets, threads, other machines, warnings and the cache of compiled code."""

from graphkin_kernels.runtime.blas import one_blas_thread, one_openmp_thread
from graphkin_kernels.runtime.budget import (
    STEPS_PER_SECOND,
    Account,
    Budget,
    Remote,
    checkpoint,
    current_budget,
    limits,
    metered,
    require,
    set_budget,
    spend,
)
from graphkin_kernels.runtime.jit_cache import CACHE_ROOT, remove_unused_code, toolchain
from graphkin_kernels.runtime.threads import THREADS, map_threads, stream_threads
from graphkin_kernels.runtime.validation import validated
from graphkin_kernels.runtime.warnings import UNPROVEN, collect_warnings, collected_warnings, warn

__all__ = [
    "CACHE_ROOT",
    "STEPS_PER_SECOND",
    "THREADS",
    "UNPROVEN",
    "Account",
    "Budget",
    "Remote",
    "checkpoint",
    "collect_warnings",
    "collected_warnings",
    "current_budget",
    "limits",
    "map_threads",
    "metered",
    "one_blas_thread",
    "one_openmp_thread",
    "remove_unused_code",
    "require",
    "set_budget",
    "spend",
    "stream_threads",
    "toolchain",
    "validated",
    "warn",
]
