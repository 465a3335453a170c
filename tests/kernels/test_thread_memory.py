"""Nested calls on a busy pool must not keep their arrays."""

import weakref
from threading import Barrier

import numpy as np

from graphkin_kernels.runtime.threads import THREADS, map_threads


def test_results_are_freed_while_every_thread_is_busy():
    everyone = Barrier(THREADS, timeout=30)

    def is_freed(_):
        everyone.wait()
        result = weakref.ref(map_threads(np.zeros, [1, 2])[0])
        freed = result() is None
        everyone.wait()
        return freed

    assert all(map_threads(is_freed, range(THREADS)))
