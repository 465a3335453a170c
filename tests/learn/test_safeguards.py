"""A prediction says whether its graph is like the training graphs, and gives a fair interval."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from graphkin_kernels import GraphBatch, InvalidParameter
from graphkin_kernels.algorithms.refinement import refine
from graphkin_kernels.learn import Model, fit_model
from graphkin_kernels.learn.trust.measures import measure
from graphkin_kernels.learn.trust.sketches import distances_to_nearest, sketch
from graphkin_kernels.runtime.warnings import GraphkinWarning
from tests.learn.samples import PREDICTORS, batch_of, graphs_of, model_of, quick

pytestmark = pytest.mark.filterwarnings("ignore::graphkin_kernels.runtime.warnings.GraphkinWarning")

TRIANGLE = {"edges": [[0, 1], [1, 2], [2, 0]], "node_labels": ["foo", "bar", "baz"]}


def assessed(model, graphs, **options):
    return model.assess(GraphBatch.from_graphs(graphs), **options)


def inside(found):
    return np.mean([each["in_domain"] for each in found])


def covered(found, truth):
    low, high = np.array([each["interval"] for each in found]).T
    return np.mean((low <= truth) & (truth <= high))


def width(found):
    return np.mean([np.ptp(each["interval"]) for each in found])


@pytest.mark.parametrize("predictor", [*PREDICTORS, "pairwise", "dense"])
def test_every_recipe_takes_in_graphs_of_its_kind_and_not_a_foreign_one(predictor):
    model = model_of(predictor, 3)
    found = model.assess(batch_of(3, seed=1))
    assert inside(found) >= 0.94
    assert Model.from_bytes(model.to_bytes()).assess(batch_of(3, seed=1)) == found
    (foreign,) = assessed(model, [TRIANGLE])
    assert foreign["in_domain"] is False
    assert "node labels" in foreign["domain_reason"]


@pytest.mark.parametrize("count", [2, 4, 10])
def test_a_tiny_training_set_has_a_useful_domain(count):
    model = fit_model(batch_of(2, count), quick())
    assert inside(model.assess(batch_of(2, seed=1))) >= 0.85
    assert inside(assessed(model, [TRIANGLE])) == 0


def test_an_unlabelled_network_is_judged_by_its_shape_and_not_by_labels_that_go_unread():
    def family(make, seeds):
        return [{"edges": list(map(list, make(seed).edges)), "target": seed % 2} for seed in seeds]

    def random(seed):
        return nx.gnm_random_graph(40, 80 + seed % 9, seed)

    model, unseen = fit_model(GraphBatch.from_graphs(family(random, range(60))), quick()), [60, 61]
    assert inside(assessed(model, family(random, range(60, 100)))) >= 0.95
    labelled = [each | {"node_labels": ["x"] * 40} for each in family(random, unseen)]
    assert inside(assessed(model, labelled)) == 1
    for make in (
        lambda seed: nx.gnm_random_graph(400, 800, seed),
        lambda seed: nx.random_labeled_tree(40, seed=seed),
        lambda seed: nx.wheel_graph(40),
        lambda seed: nx.ring_of_cliques(8, 5),
    ):
        assert all(not each["in_domain"] for each in assessed(model, family(make, unseen)))


def test_attributes_in_other_units_or_missing_are_outside():
    model = fit_model(batch_of(2, 40, attributes=2), quick(method="wl_attributed"))
    unseen = batch_of(2, 40, seed=1, attributes=2)
    assert inside(model.assess(unseen)) >= 0.9
    rescaled = replace(unseen, node_attributes=unseen.node_attributes * [1, 100])
    for batch, reason in (rescaled, "far from"), (unseen.restricted(["node_labels"]), "lacks"):
        assert all(reason in each["domain_reason"] for each in model.assess(batch))


def test_stopping_at_a_near_enough_graph_changes_no_verdict():
    model = model_of("svm", 2)
    batch = batch_of(2, seed=1)
    (domain,), measured = model.safeguards.domains, measure(batch, batch.carried, batch.widths)
    tight = replace(domain, limits=domain.limits.copy())
    tight.limits[1, -1] = np.quantile(domain.judge(measured).novelty, 0.8)
    exact, rough = (tight.judge(measured, roughly=roughly) for roughly in (False, True))
    assert exact.reasons == rough.reasons
    assert (rough.novelty > exact.novelty).any()


def test_shapes_are_those_of_networkx():
    graph = nx.disjoint_union(nx.gnm_random_graph(12, 20, seed=0), nx.path_graph(3))
    batch = GraphBatch.from_graphs([graph])
    degrees = np.array([degree for _, degree in graph.degree])
    reach = sum(len(part) ** 2 for part in nx.connected_components(graph)) / 15**2
    logs = np.log1p([14, degrees.mean(), degrees.max(), degrees.std() / (1 + degrees.mean())])
    expected = [*logs, nx.transitivity(graph), reach, np.mean(degrees == 1)]
    np.testing.assert_allclose(measure(batch, frozenset(), batch.widths).shapes, [expected])


def test_sketches_estimate_the_jaccard_distance_to_the_nearest_graph():
    chain = np.random.default_rng(0).integers(30, size=1500).tolist()
    pieces = [(0, 20), (0, 1000), (0, 20), (5, 25), (100, 1100), (500, 1500)]
    batch = GraphBatch.from_graphs(
        {
            "edges": [[at, at + 1] for at in range(stop - start - 1)],
            "node_labels": chain[start:stop],
        }
        for start, stop in pieces
    )
    sets = [set(refine(batch.take([at]), 2)[:, 1:].ravel()) for at in range(len(batch))]
    expected = [min(1 - len(a & b) / len(a | b) for b in sets[:2]) for a in sets[2:]]
    sketches = sketch(batch)
    np.testing.assert_allclose(distances_to_nearest(sketches[2:], sketches[:2]), expected, atol=0.1)


@pytest.mark.parametrize("predictor", ["svm", "random_forest"])
def test_intervals_hold_about_the_share_that_was_asked_for(predictor):
    """On average over training sets, and rather more: folds learn from fewer graphs."""
    fit = quick(predictor=predictor, tuning={"trees": 80, "C": [30]})
    models = [fit_model(batch_of(0, 150, seed), fit) for seed in range(2, 8)]
    model, unseen = models[0], batch_of(0, 400, seed=1)
    for share, most in (0.5, 0.6), (0.9, 0.95):
        shares = [covered(each.assess(unseen, coverage=share), unseen.targets) for each in models]
        assert share - 0.03 <= np.mean(shares) <= most
    assert [each["value"] for each in model.assess(unseen)] == model.predict(unseen).tolist()


def test_intervals_are_wider_where_the_model_knows_less():
    """A graph's value can be learnt only from its twins, which half the graphs have."""
    rng, graphs = np.random.default_rng(0), graphs_of(2, 500)
    graphs = [graph | {"target": rng.normal()} for graph in graphs]
    twins = [
        g | {"target": g["target"] + rng.normal(0, 0.05)} for g in graphs[:30] for _ in range(6)
    ]
    model = fit_model(GraphBatch.from_graphs(twins + graphs[30:200]), quick(method="wl_oa"))
    familiar, new = assessed(model, graphs[:30]), assessed(model, graphs[200:])
    assert width(new) > 3 * width(familiar)
    assert covered(new, np.array([graph["target"] for graph in graphs[200:]])) >= 0.8


def test_a_foreign_graph_gets_the_interval_of_a_blind_guess():
    model, values = model_of("svm", 0), np.array(batch_of(0).targets)
    blind = 2 * np.quantile(abs(values - values.mean()), 0.9)
    assert width(model.assess(batch_of(0, seed=1))) < 0.7 * blind
    assert width(assessed(model, [TRIANGLE])) >= 0.95 * blind


def test_too_few_graphs_give_no_interval_and_say_so():
    model, batch = fit_model(batch_of(0, 9), quick()), batch_of(0, 1)
    assert model.assess(batch)[0]["interval"]
    with pytest.warns(GraphkinWarning, match="too few training graphs for intervals"):
        assert model.assess(batch, coverage=0.95)[0]["interval"] is None
    for wrong in 0.0, 90, np.nan, "0.9":
        with pytest.raises(InvalidParameter, match="coverage"):
            model.assess(batch, coverage=wrong)


def test_a_model_saved_without_safeguards_says_only_what_it_can_tell():
    old = Model.from_bytes(replace(model_of("svm", 0), safeguards=None).to_bytes())
    usual, foreign = assessed(old, [*graphs_of(0, 1), TRIANGLE], explain=True)
    assert (usual["in_domain"], usual["interval"], foreign["in_domain"]) == (None, None, False)
    assert len(foreign["contributions"]) == 3


@pytest.mark.parametrize("predictor", ["svm", "random_forest"])
def test_each_target_has_its_own_domain_interval_and_contributions(predictor):
    graphs = graphs_of(3, 120)
    for graph in graphs[60:]:
        graph["node_labels"] = [label or "new" for label in graph["node_labels"]]
    metadata = [
        {"class": graph["target"], "ones": 1.5 * graph["node_labels"].count(1)}
        | ({"zeros": 100.5 * graph["node_labels"].count(0)} if at < 60 else {})
        for at, graph in enumerate(graphs)
    ]
    fit = quick(predictor=predictor, targets=["class", "zeros", "ones"])
    model = fit_model(GraphBatch.from_graphs(graphs), fit, metadata=metadata)
    model = Model.from_bytes(model.to_bytes())
    usual, late, foreign = assessed(model, [graphs[0], graphs[60], TRIANGLE], explain=True)
    assert [each["in_domain"] for each in (usual, late, foreign)] == [True, True, False]
    assert [each["in_domain"] for each in late["targets"].values()] == [True, False, True]
    zeros, ones = usual["targets"]["zeros"], usual["targets"]["ones"]
    assert width([zeros]) > 10 * width([ones])
    found = assessed(model, graphs[:10], explain=True)
    labels = np.concatenate([graph["node_labels"] for graph in graphs[:10]])
    for label, key in enumerate(["zeros", "ones"]):
        parts = np.concatenate([each["targets"][key]["contributions"] for each in found])
        assert np.argmax([parts[labels == other].mean() for other in range(4)]) == label
    assert usual["targets"]["class"]["label"] == "a"
