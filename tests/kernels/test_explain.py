"""Explanations, against SciPy's assignment solver, POT, and the scores themselves."""

import networkx as nx
import numpy as np
import ot
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from graphkin_kernels import GraphBatch, NoExplanation, make_method
from graphkin_kernels.explain import colours, explain, explainable_methods
from tests.graphs import PATH_ABA, TRIANGLE_ABA, arcs, awkward_graphs, renumbered

LABELLED = awkward_graphs(3, 8)
_rng = np.random.default_rng(0)
NUMBERED = [
    graph | {"node_attributes": _rng.choice([0, 0.1, 0.13, 2], (graph["num_nodes"], 1)).tolist()}
    for graph in LABELLED
]
COUNTING = [
    {"name": "vertex_histogram"},
    {"name": "wl"},
    {"name": "wl", "block": 1},
    {"name": "wl_oa", "iterations": 1},
    {"name": "wl_context"},
    {"name": "wl_context", "iterations": 1, "with_plain": True},
    {"name": "wl_context", "block": 0},
    {"name": "wl_attributed"},
    {"name": "hgk_wl", "hashes": 3},
]


def pairs_of(graphs):
    return zip(graphs, graphs[1:] + graphs[-1:], strict=True)


def plan_of(answer, rows, columns):
    plan = np.zeros((rows, columns))
    for pair in answer["matching"]["pairs"]:
        plan[tuple(-1 if pair[side] is None else pair[side] for side in "ab")] += pair["mass"]
    np.testing.assert_allclose(plan.sum(axis=1), 1 / rows)
    np.testing.assert_allclose(plan.sum(axis=0), 1 / columns)
    return plan


def agreement(a, b, iterations):
    """For each pair of nodes, the fraction of depths at which their unfolded trees are equal."""

    def trees(graph):
        edge_labels = graph.get("edge_labels") or [None] * len(graph["edges"])
        rounds = [list(map(repr, graph["node_labels"]))]
        for _ in range(iterations):
            seen = [[] for _ in rounds[-1]]
            for source, target, edge in arcs(graph):
                seen[source].append(f">{edge_labels[edge]}{rounds[-1][target]}")
                seen[target].append(f"<{edge_labels[edge]}{rounds[-1][source]}")
            rounds.append([f"{own}{sorted(s)}" for own, s in zip(rounds[-1], seen, strict=True)])
        return np.array(rounds, object).T

    return (trees(a)[:, None] == trees(b)[None]).mean(axis=2)


def test_a_case_small_enough_to_check_by_hand():
    answer = explain(PATH_ABA, TRIANGLE_ABA, {"name": "wl", "iterations": 1}, normalize=False)
    assert answer["similarity"] == 6
    found = [(s["description"], s["depth"], s["contribution"]) for s in answer["substructures"]]
    assert found == [("a", 0, 4), ("b(2\N{MULTIPLICATION SIGN}a)", 1, 1), ("b", 0, 1)]
    assert answer["substructures"][0]["a"] == {"count": 2, "nodes": [0, 2]}
    assert answer["matching"]["pairs"][0] == {"a": 1, "b": 1, "similarity": 1}


@pytest.mark.parametrize("metric", ["dot", "intersection", "tanimoto", "containment"])
@pytest.mark.parametrize("parameters", COUNTING, ids=str)
def test_each_contribution_is_what_its_features_add_to_the_score(parameters, metric):
    for a, b in [*pairs_of(LABELLED[:4]), *pairs_of(NUMBERED[4:])]:
        batch = GraphBatch.from_graphs([a, b])
        method = make_method(**parameters, metric=metric).fit(batch)
        answer = explain(a, b, method, max_substructures=1000)
        score, parts = method.gram(batch)[0, 1], answer["substructures"]
        assert answer["similarity"] == pytest.approx(score)
        assert sum(part["contribution"] for part in parts) == pytest.approx(score)
        terms = (np.prod if metric == "dot" else np.min)(
            method.embed(batch).to_scipy().toarray(), 0
        )
        counted = method.node_colours(batch.restricted(method.use))
        # Any substructure may be several features, so this holds only where each is one.
        if len(set(counted.depths)) == len(counted.depths) and counted.colours.shape[1] == 1:
            expected = np.sort(terms[terms > 0])[::-1] / (terms.sum() or 1)
            np.testing.assert_allclose([part["share"] for part in parts], expected)
        by_depth = np.zeros(4)
        for depth in counted.depths:
            ours, theirs = np.split(counted.colours[:, :, depth], [a["num_nodes"]])
            for colour in np.unique(ours):
                counts = [(side == colour).sum() * counted.weight for side in (ours, theirs)]
                by_depth[depth] += np.prod(counts) if metric == "dot" else min(counts)
        assert by_depth.sum() == pytest.approx(terms.sum())
        shares = np.bincount([p["depth"] for p in parts], [p["share"] for p in parts], 4)
        np.testing.assert_allclose(shares * terms.sum(), by_depth)


@pytest.mark.parametrize("iterations", [0, 1, 2])
def test_the_assignment_is_optimal_and_is_the_score_of_wl_oa(iterations):
    for a, b in pairs_of(LABELLED):
        answer = explain(a, b, {"name": "wl_oa", "iterations": iterations}, normalize=False)
        table, pairs = agreement(a, b, iterations), answer["matching"]["pairs"]
        assert (
            len({pair["a"] for pair in pairs}) == len({pair["b"] for pair in pairs}) == len(pairs)
        )
        assert all(pair["similarity"] == table[pair["a"], pair["b"]] > 0 for pair in pairs)
        best = table[linear_sum_assignment(table, maximize=True)].sum()
        assert sum(pair["similarity"] for pair in pairs) == pytest.approx(best)
        assert answer["similarity"] == pytest.approx(best * (iterations + 1))


@pytest.mark.parametrize("name", ["wl_attributed", "hgk_wl"])
def test_numbers_decide_between_equal_labels_even_past_the_exact_solver(name, monkeypatch):
    a = {"edges": [], "node_labels": ["x"] * 3, "node_attributes": [1, 30, 900]}
    b = {"edges": [], "node_labels": ["x"] * 4, "node_attributes": [900, 1, 30, 7000]}
    for optimal in (True, False):
        matching = explain(a, b, name)["matching"]
        assert [(pair["a"], pair["b"]) for pair in matching["pairs"]] == [(0, 1), (1, 2), (2, 0)]
        assert matching["optimal"] == optimal
        monkeypatch.setattr(colours, "_MOST_SOLVED_PAIRS", 0)


def test_the_categorical_plan_costs_what_pot_finds():
    for a, b in pairs_of(LABELLED):
        answer, costs = explain(a, b, {"name": "wwl", "iterations": 2}), 1 - agreement(a, b, 2)
        assert (plan_of(answer, *costs.shape) * costs).sum() == pytest.approx(
            ot.emd2([], [], costs)
        )
        assert answer["distance"] == pytest.approx(ot.emd2([], [], costs))
        parts = [part["contribution"] for part in answer["substructures"]]
        assert sum(parts) == pytest.approx(answer["similarity"])
        assert parts[-1] == pytest.approx(np.exp(-1))


def test_the_continuous_plan_costs_what_pot_finds():
    method = make_method("wwl").fit(GraphBatch.from_graphs(NUMBERED))
    for a, b in pairs_of(NUMBERED):
        costs = cdist(*(method.represent(GraphBatch.from_graphs([g])).values for g in (a, b)))
        answer, best = explain(a, b, method, max_substructures=3), ot.emd2([], [], costs)
        assert (plan_of(answer, *costs.shape) * costs).sum() == pytest.approx(best, abs=1e-7)
        pairs = answer["matching"]["pairs"]
        assert sum(p["mass"] * p["distance"] for p in pairs) == pytest.approx(answer["distance"])
        total = sum(part["contribution"] for part in answer["substructures"])
        assert total == pytest.approx(answer["similarity"])


def test_wegl_pairs_nodes_that_pot_sends_to_the_same_reference():
    rng = np.random.default_rng(1)
    graphs = [g | {"node_attributes": rng.normal(size=(g["num_nodes"], 2))} for g in LABELLED]
    method = make_method("wegl").fit(GraphBatch.from_graphs(graphs))
    for a, b in pairs_of(graphs):
        points = [method.points(GraphBatch.from_graphs([g])).values for g in (a, b)]
        ours, theirs = (ot.emd([], [], ot.dist(method.state["references"], p)) for p in points)
        answer = explain(a, b, method)
        plan = plan_of(answer, *map(len, points))
        assert (ours.T @ theirs)[plan > 0].min() > 1e-9
        total = sum(part["contribution"] for part in answer["substructures"])
        assert total == pytest.approx(answer["similarity"])


def test_it_speaks_in_the_callers_ids_and_labels():
    graph = nx.DiGraph([("start", (1, 2), {"label": "then"}), ("start", "end")])
    nx.set_node_attributes(graph, {"start": "if", (1, 2): 7, "end": None}, "op")
    answer = explain(graph, graph, {"name": "wl", "block": 1}, fields={"node_label": "op"})
    assert {s["description"]: s["b"]["nodes"] for s in answer["substructures"]}.items() >= {
        "if(→[then] 7, →•)": ["start"],
        "•(←if)": ["end"],
    }.items()
    assert all(pair["a"] == pair["b"] for pair in answer["matching"]["pairs"])


def test_node_numbers_change_no_substructure():
    def parts(a, b):
        found = explain(a, b, "wl", max_substructures=4)["substructures"]
        return [(part["description"], part["depth"], part["contribution"]) for part in found]

    rng = np.random.default_rng(0)
    for a, b in pairs_of(LABELLED):
        assert parts(renumbered(a, rng), renumbered(b, rng)) == parts(a, b)


def test_the_answer_for_large_graphs_is_small_and_still_adds_up():
    edges = np.random.default_rng(0).integers(0, 50_000, (100_000, 2))
    edges[:5000, 0] = 0
    a, b = {"edges": edges.tolist()}, {"edges": edges[500:].tolist()}
    answer = explain(a, b, max_substructures=5, max_nodes=10)
    *parts, rest = answer["substructures"]
    assert (len(parts), rest["depth"], len(answer["matching"]["pairs"])) == (5, None, 10)
    assert parts[0]["a"]["count"] == answer["matching"]["count"] == 50_000
    assert len(str(answer)) < 4000
    assert sum(p["contribution"] for p in [*parts, rest]) == pytest.approx(answer["similarity"])


@pytest.mark.parametrize("name", explainable_methods())
def test_single_nodes_with_nothing_in_common(name):
    a, b = ({"edges": [], "node_labels": [label]} for label in "xy")
    answer = explain(a, b, name)
    total = sum(part["contribution"] for part in answer["substructures"])
    assert total == pytest.approx(answer["similarity"])


def test_other_methods_are_refused_with_those_that_work():
    with pytest.raises(NoExplanation, match=r"graphlet .* wl_oa, .*wwl, wegl"):
        explain(PATH_ABA, PATH_ABA, "graphlet")
