"""A parameter is used or refused, and scores that are estimates say so."""

import numpy as np
import pytest

from graphkin_kernels import METHOD_NAMES, GraphBatch, InvalidParameter, make_method
from graphkin_kernels.methods.registry import stored_method
from tests.graphs import random_graphs

RICH = GraphBatch.from_graphs(random_graphs(1, 8, attributes=2))
PLAIN = GraphBatch.from_graphs(random_graphs(1, 8))

# A method, a parameter, and the others with which it has no effect and with which it has one.
CASES = [
    ("graphlet", {"seed": 1}, {}, {"samples": 20}),
    ("walk", {"decay": 0.5}, {}, {"cumulative": True}),
    ("walk", {"gamma": 3.0}, {"mode": "explicit"}, {}),
    ("subgraph_matching", {"gamma": 3.0}, {"metric": "tanimoto"}, {}),
    ("shortest_path", {"gamma": 3.0}, {}, {"mode": "implicit"}),
    ("graphhopper", {"features": 8}, {}, {"mode": "explicit"}),
    ("graphhopper", {"seed": 1}, {"mode": "implicit"}, {"approximation": "fourier"}),
    ("graphhopper", {"bin_width": 0.2}, {"mode": "explicit"}, {"approximation": "binning"}),
    ("graph_invariant", {"gamma": 3.0}, {"approximation": "binning"}, {}),
    ("graph_invariant", {"colours": "local"}, {}, {"radius": 1}),
    ("descriptor_matching", {"decay": 0.1}, {"iterations": 0}, {}),
    ("descriptor_matching", {"branches": 2}, {"levels": 1}, {}),
]


@pytest.mark.filterwarnings("ignore::graphkin_kernels.GraphkinWarning")
@pytest.mark.parametrize(("name", "given", "idle", "working"), CASES)
def test_a_parameter_is_refused_just_where_it_changes_nothing(name, given, idle, working):
    def scores(parameters):
        return stored_method({"name": name} | parameters).fit(RICH).gram(RICH, normalize=False)

    with pytest.raises(InvalidParameter, match=f"method.{next(iter(given))}: it has no effect"):
        make_method(name, **given, **idle)
    np.testing.assert_array_equal(scores(given | idle), scores(idle))
    make_method(name, **given, **working)
    assert not np.array_equal(scores(given | working), scores(working))


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_the_parameters_in_an_answer_are_accepted(name):
    for batch in (PLAIN, RICH):
        echoed = make_method(name).fit(batch).plan(batch).parameters
        assert make_method(**echoed).parameters == echoed


@pytest.mark.parametrize("name", ["graphhopper", "graph_invariant"])
@pytest.mark.parametrize("form", [{"mode": "explicit"}, {"approximation": "binning"}])
def test_random_features_of_attributes_are_not_exact(name, form):
    method = make_method(name, **form)
    assert not method.is_exact(RICH)
    assert not method.fit(RICH).is_exact(RICH)
    assert method.fit(PLAIN).is_exact(PLAIN)
    assert make_method(name).fit(RICH).is_exact(RICH)
