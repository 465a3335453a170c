"""Each node's part in a prediction: exact in additive models, and by removal in the rest."""

from dataclasses import replace

import numpy as np
import pytest

from graphkin_kernels import GraphBatch, TooExpensive, limits
from graphkin_kernels.learn import fit_model
from graphkin_kernels.learn.trust.by_removal import removal_effects, without
from tests.graphs import random_graph
from tests.learn.motifs import planted, share_ranked_first, training_graphs
from tests.learn.samples import batch_of, graphs_of, model_of, quick

EVERYTHING = {"attributes": 2, "edge_attributes": 1, "weights": True, "edge_labels": 2}


def lacking(graph, gone):
    """The graph without some nodes, made the obvious way."""
    nodes = [node for node in range(graph["num_nodes"]) if node not in gone]
    kept = [at for at, ends in enumerate(graph["edges"]) if set(ends).isdisjoint(gone)]
    edges = [[nodes.index(end) for end in graph["edges"][at]] for at in kept]
    rest = graph | {"num_nodes": len(nodes), "edges": edges}
    for key in graph:
        if key.startswith(("node_", "edge_")):
            rest[key] = [graph[key][at] for at in (nodes if key.startswith("node_") else kept)]
    return rest


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("labelled", {"method": "auto"}),
        ("house", {"method": "auto"}),
        ("labelled", {"predictor": "random_forest"}),
        ("labelled", {"predictor": "linear"}),
        ("house", {"method": "wl_oa"}),
    ],
    ids=str,
)
def test_the_nodes_of_a_planted_motif_rank_first(kind, settings):
    model = fit_model(GraphBatch.from_graphs(training_graphs(kind, 80)), quick(**settings))
    rng = np.random.default_rng(1)
    graphs, motifs = zip(*(planted(kind, rng) for _ in range(8)), strict=True)
    found = model.assess(GraphBatch.from_graphs(graphs), explain=True)
    shares = map(share_ranked_first, [each["contributions"] for each in found], motifs)
    assert np.mean(list(shares)) >= 0.9


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "wl"},
        {"method": {"name": "wl_context", "with_plain": True}, "predictor": "linear"},
        {"method": {"name": "wl_oa", "weighting": "rarity", "iterations": 1}},
        {"method": {"name": "wl", "metric": "containment", "block": 0}, "predictor": "linear"},
        {"method": ["wl_attributed", "hgk_wl", "vertex_histogram"], "combine": "mean"},
        {"method": ["wl", "wl_attributed"], "combine": "stack"},
    ],
    ids=str,
)
def test_in_an_additive_model_they_add_up_to_the_value_over_one_baseline(settings):
    options = {"attributes": 1, "loops": True}
    model = fit_model(batch_of(0, 60, **options), quick(**settings))
    unseen = batch_of(0, 6, seed=1, **options)
    found = model.assess(unseen, explain=True)
    assert model.explains_exactly
    assert [len(each["contributions"]) for each in found] == unseen.node_counts.tolist()
    totals = [found[0]["baseline"] + sum(each["contributions"]) for each in found]
    np.testing.assert_allclose(totals, model.predict(unseen), rtol=1e-6)
    assert np.ptp(totals) > 0.01


def test_in_a_linear_model_of_labels_a_node_gives_its_label_s_coefficient():
    model = fit_model(batch_of(0), quick(method="vertex_histogram", predictor="linear"))
    lone = GraphBatch.from_graphs([{"edges": [], "node_labels": [label]} for label in (0, 1)])
    graph = GraphBatch.from_graphs([{"edges": [[0, 1], [1, 2]], "node_labels": [1, 0, 1]}])
    (found,) = model.assess(graph, explain=True)
    # The counts 1 and 2 are scaled to length 1.
    expected = (model.predict(lone) - found["baseline"])[[1, 0, 1]] / 5**0.5
    np.testing.assert_allclose(found["contributions"], expected)


@pytest.mark.parametrize("predictor", ["knn", "gradient_boosting", "pairwise", "dense"])
def test_elsewhere_a_node_gives_what_the_value_loses_without_it(predictor):
    model, (graph,) = model_of(predictor, 0), graphs_of(0, 1, seed=1)
    others = [lacking(graph, {node}) for node in range(graph["num_nodes"])]
    (found,) = model.assess(GraphBatch.from_graphs([graph]), explain=True)
    assert not model.explains_exactly
    expected = found["value"] - model.predict(GraphBatch.from_graphs(others))
    np.testing.assert_allclose(found["contributions"], expected, atol=1e-6)
    (lone,) = model.assess(
        GraphBatch.from_graphs([{"edges": [], "node_labels": [0]}]), explain=True
    )
    assert lone["contributions"][0] + lone["baseline"] == pytest.approx(lone["value"])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("predictor", ["svm", "random_forest"])
def test_for_classes_they_explain_the_log_odds_of_the_predicted_one(predictor, classes):
    found = model_of(predictor, classes).assess(batch_of(classes, 6, seed=1), explain=True)
    assert len({each["label"] for each in found}) > 1
    for each in found:
        logs = {label: np.log(chance) for label, chance in each["probabilities"].items()}
        odds = logs.pop(each["label"]) - np.mean(list(logs.values()))
        assert each["baseline"] + sum(each["contributions"]) == pytest.approx(odds)


def test_removing_nodes_keeps_all_else_that_a_graph_has():
    rng = np.random.default_rng(0)
    graph = random_graph(rng, nodes=(9, 9), labels=3, directed=True, loops=True, **EVERYTHING)
    groups = [[0], [8, 2], [4, 5, 1]]
    copies = without(GraphBatch.from_graphs([graph]), list(map(np.array, groups)))
    assert copies.digests() == GraphBatch.from_graphs([lacking(graph, g) for g in groups]).digests()
    assert copies.node_ids[1] == [0, 1, 3, 4, 5, 6, 7]


def test_a_large_graph_takes_few_copies_and_its_telling_nodes_are_still_found():
    graph, motif = planted("labelled", np.random.default_rng(0), nodes=(2000, 2001))
    batch, scored = GraphBatch.from_graphs([graph]), []
    telling = np.isin(np.arange(2003), list(motif))[:, None] * 1.0

    def score(copies):
        scored.append(len(copies))
        return np.add.reduceat(copies.node_attributes, copies.node_offsets[:-1])

    effects = removal_effects(replace(batch, node_attributes=telling), score, 128)
    np.testing.assert_array_equal(effects, telling)
    assert sum(scored) <= 128 + 4


def test_work_past_the_budget_is_refused_before_it_starts():
    model, batch = model_of("random_forest", 2), batch_of(2)
    with limits(seconds=0.005):
        model.assess(batch)
        with pytest.raises(TooExpensive, match="explain fewer graphs"):
            model.assess(batch, explain=True)
