"""Work that is shared among threads, against the same done in one go."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Thread

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from graphkin_kernels import GraphBatch, TooExpensive, limits, make_method
from graphkin_kernels.runtime.blas import one_blas_thread
from graphkin_kernels.runtime.threads import join_arrays, map_threads
from tests.graphs import random_graphs


@pytest.fixture
def blas_threads():
    """Gives the thread counts of the loaded libraries, which start at 2."""
    import faiss  # noqa: F401 - whose BLAS keeps a setting for each thread
    import scipy.linalg  # noqa: F401 - which brings a BLAS of its own

    blas = ThreadpoolController().select(user_api="blas")
    if not blas.lib_controllers:
        pytest.skip("this BLAS has no thread count to set")
    with blas.limit(limits=2):
        yield lambda: {library["num_threads"] for library in blas.info()}


def test_blas_gets_its_threads_back_even_after_a_failure(blas_threads):
    assert map_threads(lambda _: blas_threads(), range(3)) == [{1}] * 3
    assert blas_threads() == {2}
    with pytest.raises(ZeroDivisionError):
        map_threads(lambda divisor: 1 / divisor, [1, 0, 2])
    assert blas_threads() == {2}


def test_blas_gets_its_threads_back_from_the_last_to_leave(blas_threads):
    entered, may_leave, meanwhile = Event(), Event(), []

    def stay():
        with one_blas_thread():
            entered.set()
            may_leave.wait(10)
            meanwhile.append(blas_threads())

    second = Thread(target=stay)
    with one_blas_thread():
        second.start()
        entered.wait(10)
    may_leave.set()
    second.join()
    assert (meanwhile, blas_threads()) == ([{1}], {2})


def test_blas_is_limited_whichever_thread_came_first(blas_threads):
    def inside():
        with one_blas_thread():
            return blas_threads()

    with ThreadPoolExecutor(1) as pool:
        assert [inside(), pool.submit(inside).result(), inside()] == [{1}] * 3
    assert blas_threads() == {2}


def test_large_parts_are_joined_in_order():
    whole = np.arange(1_500_000.0).reshape(-1, 3)
    np.testing.assert_array_equal(join_arrays(np.split(whole, [0, 7, 7, 200_000, 499_999])), whole)


def test_an_estimate_made_in_chunks_counts_every_graph():
    few = GraphBatch.from_graphs(random_graphs(0, 20, nodes=(10, 20)))
    many, method = GraphBatch.concatenate([few] * 300), make_method("wl")
    each, cost = method.cost(few), method.cost(many)
    np.testing.assert_array_equal(cost.steps, np.tile(each.steps, 300))
    assert cost.held_bytes == pytest.approx(300 * each.held_bytes)
    with limits(memory=250 * each.held_bytes), pytest.raises(TooExpensive):
        method.represent(many)


def test_a_blas_that_is_loaded_after_the_first_use_is_limited_too():
    program = """
from threadpoolctl import ThreadpoolController
from graphkin_kernels.runtime import one_blas_thread

with one_blas_thread():
    import scipy.linalg
with one_blas_thread():
    import faiss
blas = ThreadpoolController().select(user_api="blas")
with blas.limit(limits=2), one_blas_thread():
    assert all(library["num_threads"] == 1 for library in blas.info()), blas.info()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
