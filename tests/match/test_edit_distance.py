import networkx as nx
import numpy as np
import pytest
from pydantic import ValidationError
from scipy.optimize import linear_sum_assignment

from graphkin_kernels.errors import Cancelled, InvalidParameter, TooExpensive
from graphkin_kernels.match.edits import EditCosts, EditIndex, edit_distances, edit_script
from graphkin_kernels.match.edits.annealing import anneal
from graphkin_kernels.match.edits.assignment import LOWEST, assign, new_assignment
from graphkin_kernels.match.edits.bundles import BundledBatch
from graphkin_kernels.match.edits.costs import WholeCosts
from graphkin_kernels.match.edits.gains import arc_scratch, matching_gain
from graphkin_kernels.match.edits.relaxation import Relaxation
from graphkin_kernels.match.edits.solver import STEPS_PER_PAIR, Matchings, checked_pairs
from graphkin_kernels.runtime.budget import Account, limits, metered
from tests.graphs import random_graphs
from tests.match.edit_definitions import (
    apply_script,
    batch_of,
    brute_distance,
    edges_of,
    labels_of,
    shuffled,
)
from tests.match.edit_samples import (
    COSTS,
    KINDS,
    ROOK,
    SHRIKHANDE,
    clique,
    function,
    paley,
    revised,
    samples,
)

UNIT = COSTS["unit"]


def check_scripts(left, right, found, costs):
    for at, (ours, theirs) in enumerate(np.ndindex(len(left), len(right))):
        first, second = left.take([ours]), right.take([theirs])
        script = edit_script(first, second, found.matching(at), costs)
        assert script.cost == found.distances[at]
        assert apply_script(first, second, script, costs) == pytest.approx(script.cost)


def distance_of(first, second, costs=UNIT, **options):
    first, second = batch_of(first), batch_of(second)
    found = edit_distances(first, second, costs=costs, **options)
    check_scripts(first, second, found, costs)
    return found.distances[0], found.lower_bounds[0], found.exact[0]


@pytest.mark.parametrize("costs", COSTS.values(), ids=COSTS)
@pytest.mark.parametrize("kind", KINDS)
def test_equals_brute_force(kind, costs):
    lefts, rights = samples(kind, 4, (2, 5)), samples(kind, 3, (3, 5), seed=1)
    left, right = batch_of(*lefts), batch_of(*rights)
    found = edit_distances(left, right, costs=costs)
    expected = [brute_distance(first, second, costs) for first in lefts for second in rights]
    assert found.distances == pytest.approx(expected)
    assert found.exact.all()
    assert (found.lower_bounds == found.distances).all()
    check_scripts(left, right, found, costs)


def as_networkx(graph):
    classes = (nx.Graph, nx.DiGraph), (nx.MultiGraph, nx.MultiDiGraph)
    network = classes[graph["multigraph"]][graph["directed"]]()
    network.add_nodes_from((node, {"label": label}) for node, label in enumerate(labels_of(graph)))
    network.add_edges_from((a, b, {"label": label}) for a, b, label in edges_of(graph))
    return network


# Not with loops, which NetworkX can match with edges that are none.
@pytest.mark.parametrize("costs", ["unit", "uneven"])
@pytest.mark.parametrize("kind", ["plain", "labelled", "directed", "parallel"])
def test_equals_networkx(kind, costs):
    costs, graphs = COSTS[costs], samples(kind, 6, (4, 6), seed=2)
    for first, second in zip(graphs[::2], graphs[1::2], strict=True):
        expected = nx.graph_edit_distance(
            as_networkx(first),
            as_networkx(second),
            node_subst_cost=lambda ours, theirs: costs.node_relabel * (ours != theirs),
            node_del_cost=lambda _: costs.node_indel,
            node_ins_cost=lambda _: costs.node_indel,
            edge_subst_cost=lambda ours, theirs: costs.edge_relabel * (ours != theirs),
            edge_del_cost=lambda _: costs.edge_indel,
            edge_ins_cost=lambda _: costs.edge_indel,
        )
        assert distance_of(first, second, costs)[0] == pytest.approx(expected)


@pytest.mark.parametrize("costs", COSTS.values(), ids=COSTS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_stage_brackets_the_true_distance(kind, costs):
    batch = batch_of(*samples(kind, 4, (5, 9), seed=3))
    true = edit_distances(batch, batch, costs=costs)
    assert true.exact.all()
    for effort in (1e-6, 1e-3):
        found = edit_distances(batch, batch, costs=costs, effort=effort)
        assert (found.lower_bounds <= true.distances).all()
        assert (true.distances <= found.distances).all()
        check_scripts(batch, batch, found, costs)
    counted = [EditIndex(batch).lower_bounds(batch.take([at]), costs) for at in range(4)]
    assert (np.concatenate(counted) <= true.distances).all()

    graphs = BundledBatch(batch)
    solved = Matchings(graphs, graphs, checked_pairs(None, 4, 4), WholeCosts(costs).gains)
    solved.solve(np.zeros(16, np.int64), STEPS_PER_PAIR)
    for at in range(16):
        pair = solved.pair(at)
        for steps in (2e3, 1e5):  # without a table of gains and with one
            image = np.arange(len(pair.first.nodes))
            gain = anneal(pair, image, 2**60, (0.5, 0.2), steps)
            assert gain == matching_gain(pair, image, arc_scratch(9)) <= solved.best[at]
        if pair.gains.same_edge:
            relaxation = Relaxation(pair)
            for temperature in (0.1, 0.01):
                relaxation.cool(temperature, 20)
                assert relaxation.bound()[0] >= solved.best[at]


def test_assignment_equals_scipy():
    rng = np.random.default_rng(0)
    for rows, extra in rng.integers(1, 9, (100, 2)).tolist():
        values = rng.integers(-5, 6, (rows, rows + extra - 1))
        found = new_assignment(values.shape[1])
        total = metered(assign, values, *values.shape, LOWEST, found)
        assert total == values[linear_sum_assignment(values, maximize=True)].sum()
        assert total == values[np.arange(rows), found.column_of[:rows]].sum()
        assert (found.row_prices[:rows, None] + found.column_prices >= values).all()


def test_more_labels_than_the_bound_has_classes():
    first, second = random_graphs(
        0, 2, nodes=(5, 5), density=1, multigraph=True, directed=True, loops=True, edge_labels=60
    )
    assert len({*first["edge_labels"], *second["edge_labels"]}) > 35
    assert distance_of(first, second)[0] == brute_distance(first, second, UNIT)


def test_odd_pairs():
    point, edge = {"num_nodes": 1, "edges": []}, {"num_nodes": 2, "edges": [[0, 1]]}
    assert distance_of(point, point) == (0, 0, True)
    assert distance_of(point, edge) == distance_of(edge, point) == (2, 2, True)
    assert distance_of(edge, edge | {"directed": True}) == (2, 2, True)
    assert distance_of(edge, edge | {"edge_weights": [5], "node_attributes": [[1], [2]]})[0] == 0
    many = [edge | {"edges": [[0, 1]] * count, "multigraph": True} for count in (20_000, 19_000)]
    assert distance_of(*many) == (1000, 1000, True)
    assert len(edit_distances(batch_of(edge), batch_of(edge), []).distances) == 0


def test_decimal_costs_add_up_without_rounding_errors():
    four, one = {"num_nodes": 4, "edges": []}, {"num_nodes": 1, "edges": []}
    assert distance_of(four, one, EditCosts(node_indel=0.1), max_distance=0.3)[0] == 0.3


def test_a_threshold_decides_every_pair_in_fewer_steps():
    batch, spent = batch_of(*samples("labelled", 12, (7, 10))), []
    results = []
    for limit in (None, 12):
        with Account(work="", cure="") as account:
            results.append(edit_distances(batch, batch, max_distance=limit))
        spent.append(account.steps)
    true, found = results
    near = true.distances <= 12
    assert 12 < near.sum() < 100
    assert (found.distances[near] == true.distances[near]).all()
    assert found.exact[near].all()
    assert (found.lower_bounds[~near] > 12).all()
    assert (found.lower_bounds <= true.distances).all()
    assert spent[1] < spent[0] / 2


@pytest.mark.parametrize(
    ("first", "second", "true"),
    [
        (ROOK, SHRIKHANDE, None),
        (paley(29), paley(37), None),
        (clique(60), clique(70), 10 + 2415 - 1770),
        (clique(300), clique(300, missing=40), 40),
    ],
)
def test_symmetric_graphs_end_within_their_effort(first, second, true):
    with Account(work="", cure="") as account:
        distance, bound, exact = distance_of(first, second, effort=0.25)
    assert account.steps < 1.2 * 0.25 * STEPS_PER_PAIR
    assert exact == (bound == distance)
    assert distance > 0
    assert true is None or (exact and distance == true)


@pytest.mark.parametrize("graph", [ROOK, SHRIKHANDE, paley(29), paley(101)])
def test_a_strongly_regular_graph_is_no_distance_from_itself_shuffled(graph):
    assert distance_of(graph, shuffled(graph, np.random.default_rng(0))) == (0, 0, True)


@pytest.mark.parametrize(("blocks", "changes"), [(400, 0), (400, 12), (5000, 60)])
def test_two_shuffled_versions_of_a_function(blocks, changes):
    rng = np.random.default_rng(blocks)
    old = function(blocks, rng)
    new, cost = revised(old, changes, rng)
    with Account(work="", cure="") as account:
        distance, bound, _ = distance_of(old, shuffled(new, rng))
    assert cost / 3 <= bound <= distance <= cost
    assert account.steps < 1.2 * STEPS_PER_PAIR


@pytest.mark.parametrize(
    ("network", "deleted"),
    [
        (nx.random_regular_graph(3, 200, seed=1), 0),
        (nx.gnp_random_graph(150, 0.3, seed=1), 70),
        (nx.convert_node_labels_to_integers(nx.grid_2d_graph(20, 20)), 3),
    ],
    ids=["regular", "dense", "grid"],
)
def test_large_graphs_whose_colours_tell_little(network, deleted):
    rng = np.random.default_rng(0)
    old = {"num_nodes": len(network), "edges": rng.permutation(list(network.edges)).tolist()}
    new = shuffled(old | {"edges": old["edges"][deleted:]}, rng)
    assert distance_of(old, new) == (deleted, deleted, True)


def test_hubs_take_linear_work():
    stars = [{"edges": [[0, leaf] for leaf in range(1, size)]} for size in (30_000, 30_005)]
    with Account(work="", cure="") as account:
        assert edit_distances(*map(batch_of, stars)).distances[0] == 10
    assert account.steps < STEPS_PER_PAIR


def test_an_unproven_answer_depends_on_neither_order_nor_company():
    batch = batch_of(*samples("plain", 3, (22, 22)))
    found = edit_distances(batch, batch, effort=0.02)
    assert not found.exact.all()
    matrix = found.distances.reshape(3, 3)
    assert (matrix == matrix.T).all()
    alone = edit_distances(batch.take([1]), batch.take([2]), effort=0.02)
    assert np.array_equal(alone.matching(0), found.matching(5))


def test_a_long_pair_can_be_cancelled_and_is_charged():
    first, second, checks = batch_of(paley(29)), batch_of(paley(37)), iter(range(10**9))
    with limits(cancelled=lambda: next(checks) > 10), pytest.raises(Cancelled):
        edit_distances(first, second, effort=1e5)
    with limits(seconds=0.05), pytest.raises(TooExpensive):
        edit_distances(first, second, effort=1e5)


@pytest.mark.parametrize(
    "options",
    [{"effort": 0}, {"effort": np.nan}, {"max_distance": -1}, {"pairs": [[0, 1]]}, {"pairs": [0]}],
)
def test_bad_options_are_named(options):
    with pytest.raises(InvalidParameter) as refusal:
        edit_distances(batch_of(ROOK), batch_of(ROOK), **options)
    assert [refusal.value.field] == [*options]


@pytest.mark.parametrize("cost", [-1, np.inf, np.nan, 1e-30, 1e30])
def test_bad_costs_are_refused(cost):
    with pytest.raises(ValidationError):
        EditCosts(node_indel=cost)
