import networkx as nx
import numpy as np
import pytest

from graphkin_kernels.match.edits import common_subgraphs
from graphkin_kernels.match.edits.solver import STEPS_PER_PAIR
from graphkin_kernels.runtime.budget import Account
from tests.match.edit_definitions import batch_of, brute_common, shuffled
from tests.match.edit_samples import (
    KINDS,
    ROOK,
    SHRIKHANDE,
    clique,
    function,
    paley,
    revised,
    samples,
)

both_ways = pytest.mark.parametrize("connected", [False, True])


def check_subgraphs(left, right, found, connected):
    for at, (ours, theirs) in enumerate(np.ndindex(len(left), len(right))):
        first, second, shared = left.take([ours]), right.take([theirs]), found.subgraph(at)
        for rows in (shared.nodes, shared.edges):
            assert len({*rows[:, 0]}) == len({*rows[:, 1]}) == len(rows)
        assert len(shared.edges) == found.edge_counts[at]
        image, in_order = dict(shared.nodes.tolist()), list if first.directed[0] else sorted
        assert all(first.node_labels[a] == second.node_labels[b] for a, b in image.items())
        for edge, partner in shared.edges:
            assert in_order(map(image.get, first.edges[edge])) == second.edges[partner].tolist()
            assert first.edge_labels[edge] == second.edge_labels[partner]
        graph = nx.Graph(first.edges[shared.edges[:, 0]].tolist())
        assert {*graph} == {*image}
        assert not connected or nx.number_connected_components(graph) <= 1


@both_ways
@pytest.mark.parametrize("kind", KINDS)
def test_equals_brute_force(kind, connected):
    lefts, rights = samples(kind, 4, (3, 5)), samples(kind, 3, (4, 5), seed=1)
    left, right = batch_of(*lefts), batch_of(*rights)
    found = common_subgraphs(left, right, connected=connected)
    expected = [brute_common(first, second, connected) for first in lefts for second in rights]
    assert found.edge_counts.tolist() == found.upper_bounds.tolist() == expected
    check_subgraphs(left, right, found, connected)


@pytest.mark.parametrize("kind", KINDS)
def test_connected_lies_between_the_unconnected_answer_and_its_largest_part(kind):
    """Larger than brute force can go: the two searches share no bound, and so check each other."""
    batch = batch_of(*samples(kind, 12, (6, 9), seed=2))
    loose, joined = (common_subgraphs(batch, batch, connected=flag) for flag in (False, True))
    assert joined.exact.all()
    check_subgraphs(batch, batch, joined, True)
    assert (joined.edge_counts <= loose.edge_counts).all()
    counts = joined.edge_counts.reshape(12, 12)
    assert (counts == counts.T).all()
    for at in range(144):
        graph = nx.MultiGraph(batch.take([at // 12]).edges[loose.subgraph(at).edges[:, 0]].tolist())
        for part in nx.connected_components(graph):
            assert graph.subgraph(part).number_of_edges() <= joined.edge_counts[at]


@both_ways
@pytest.mark.parametrize("kind", KINDS)
def test_little_effort_brackets_the_answer(kind, connected):
    batch = batch_of(*samples(kind, 4, (6, 9), seed=3))
    true = common_subgraphs(batch, batch, connected=connected).edge_counts
    for effort in (1e-6, 1e-4):
        found = common_subgraphs(batch, batch, connected=connected, effort=effort)
        assert ((found.edge_counts <= true) & (true <= found.upper_bounds)).all()
        check_subgraphs(batch, batch, found, connected)


@both_ways
@pytest.mark.parametrize(
    ("first", "second", "least"),
    [(ROOK, SHRIKHANDE, 30), (paley(29), paley(37), 120), (clique(60), clique(70), 1770)],
)
def test_symmetric_graphs_end_within_their_effort(first, second, least, connected):
    left, right = batch_of(first), batch_of(second)
    with Account(work="", cure="") as account:
        found = common_subgraphs(left, right, connected=connected, effort=0.25)
    assert account.steps < 1.2 * 0.25 * STEPS_PER_PAIR
    assert found.edge_counts[0] >= least
    check_subgraphs(left, right, found, connected)


@both_ways
def test_hubs_end_within_their_effort(connected):
    stars = [{"edges": [[0, leaf] for leaf in range(1, size)]} for size in (30_000, 30_005)]
    with Account(work="", cure="") as account:
        found = common_subgraphs(*map(batch_of, stars), connected=connected, effort=0.25)
    assert found.edge_counts[0] == found.upper_bounds[0] == 29_999
    assert account.steps < 1.2 * 0.25 * STEPS_PER_PAIR


@both_ways
def test_two_shuffled_versions_of_a_function(connected):
    rng = np.random.default_rng(0)
    old = function(400, rng)
    left, right = batch_of(old), batch_of(shuffled(revised(old, 3, rng)[0], rng))
    found = common_subgraphs(left, right, connected=connected)
    assert found.edge_counts[0] >= len(old["edges"]) - 8
    check_subgraphs(left, right, found, connected)
