"""Work that was once accepted on too low an estimate."""

import threading

import numpy as np
import pytest

from graphkin_kernels import GraphBatch, limits, make_method
from graphkin_kernels.errors import Cancelled, TooExpensive
from graphkin_kernels.methods.base import Cost
from graphkin_kernels.methods.wasserstein import node_points
from graphkin_kernels.runtime.budget import Account
from graphkin_kernels.runtime.threads import abandonable


def star(nodes):
    return {"edges": [[0, leaf] for leaf in range(1, nodes)], "node_labels": list(range(nodes))}


def test_matching_a_star_of_distinct_labels_is_refused_as_cubic():
    pair = GraphBatch.from_graphs([star(1000)] * 2)
    with limits(seconds=1), pytest.raises(TooExpensive, match="would take"):
        make_method("subgraph_matching", mode="implicit").gram(pair)
    assert make_method("subgraph_matching").plan(pair).has_embedding


@pytest.mark.parametrize("name", ["tck_st", "walk"])
def test_the_features_of_a_star_of_distinct_labels_are_refused_as_quadratic(name):
    with limits(memory=1e8), pytest.raises(TooExpensive, match="would need"):
        make_method(name).embed(GraphBatch.from_graphs([star(3000)]))


@pytest.mark.parametrize(
    ("limit", "message"), [({"seconds": 0.001}, "took more work"), ({"memory": 1e6}, "needs more")]
)
def test_counting_stops_work_whose_estimate_is_wrong(limit, message):
    batch = GraphBatch.from_graphs([star(1000)])
    with limits(**limit), pytest.raises(TooExpensive, match=f"tck_st on these graphs {message}"):
        make_method("tck_st").represent(batch, Cost(np.zeros(1)))


def test_one_large_map_is_not_passed_again_for_each_small_one():
    method = make_method("vertex_histogram")
    large = method.represent(GraphBatch.from_graphs([star(20_000)]))
    small = method.represent(GraphBatch.from_graphs([star(3)] * 2000))
    with Account(work="", cure="") as account:
        np.testing.assert_array_equal(method.compare(large, small, normalize=False), 3)
    assert 0 < account.steps < method.comparator.steps(large, small)


def test_a_fit_does_not_wait_for_its_pca_once_cancelled(monkeypatch):
    started, released = threading.Event(), threading.Event()

    def endless(*_):
        started.set()
        released.wait()

    monkeypatch.setattr(node_points, "_principal_axes", endless)
    try:
        with limits(cancelled=started.is_set), pytest.raises(Cancelled):
            make_method("gap").fit(GraphBatch.from_graphs([star(500)]))
    finally:
        released.set()


def test_abandonable_work_gives_its_result_or_its_error():
    assert abandonable(lambda: 7) == 7
    with pytest.raises(ZeroDivisionError):
        abandonable(lambda: 7 / 0)
