"""Weighting by rarity, against counting in plain Python."""

from collections import Counter
from typing import ClassVar

import numpy as np
import pytest

from graphkin_kernels import (
    METHOD_NAMES,
    GraphBatch,
    InvalidGraph,
    InvalidModel,
    InvalidParameter,
    NotFitted,
    TooExpensive,
    limits,
    make_method,
    method_class,
)
from graphkin_kernels.estimators import GraphEmbedding, GraphKernel
from graphkin_kernels.explain import explain
from graphkin_kernels.learn import Evaluation, Fit, Model, evaluate, fit_model
from graphkin_kernels.methods import rarity
from graphkin_kernels.methods.base import CountMethod
from graphkin_kernels.methods.registry import stored_method
from graphkin_kernels.methods.wl.subtree import WL
from tests.graphs import random_graphs

pytestmark = pytest.mark.filterwarnings("ignore::graphkin_kernels.GraphkinWarning")

COUNT_METHODS = [name for name in METHOD_NAMES if issubclass(method_class(name), CountMethod)]
GRAPHS = random_graphs(1, 40, attributes=1)
BATCH = GraphBatch.from_graphs(GRAPHS)
UNSEEN = GraphBatch.from_graphs(random_graphs(2, 6, labels=5, attributes=1))


def as_dicts(maps):
    rows = (maps.take([row]) for row in range(len(maps)))
    return [dict(zip(row.ids.tolist(), row.values.tolist(), strict=True)) for row in rows]


def weighted(maps, training):
    counts, half = Counter(key for each in training for key in each), 5 + len(training) / 50

    def weight(count):
        return 1 / (1 + (count / half) ** 3) if count / half >= 0.1 else 1

    return [{key: value * weight(counts[key]) for key, value in each.items()} for each in maps]


@pytest.mark.parametrize("name", COUNT_METHODS)
def test_every_count_method_weighs_seen_and_unseen_features(name):
    method = make_method(name, weighting="rarity").fit(BATCH)
    plain = make_method(name, use=method.use).fit(BATCH)
    expected = weighted(as_dicts(plain.embed(UNSEEN)), as_dicts(plain.embed(BATCH)))
    restored = stored_method(method.parameters).with_state(method.state)
    assert as_dicts(restored.plan(UNSEEN).embed(UNSEEN)) == list(map(pytest.approx, expected))


def test_many_graphs_are_counted_in_parts_and_only_common_features_are_kept(monkeypatch):
    monkeypatch.setattr(rarity, "_ITEMS_AT_ONCE", 500)
    batch = GraphBatch.from_graphs(random_graphs(3, 800))
    method, maps = make_method("wl", weighting="rarity").fit(batch), as_dicts(WL().embed(batch))
    assert as_dicts(method.embed(batch)) == list(map(pytest.approx, weighted(maps, maps)))
    assert len(method.state["rarity_ids"]) < len(set().union(*maps)) / 4


def test_a_sample_of_sorted_graphs_has_them_all_in_proportion(monkeypatch):
    monkeypatch.setattr(rarity, "MOST_GRAPHS", 1000)
    graphs = [{"edges": [], "node_labels": [label]} for label in "a" * 2000 + "b" * 2000]
    method = make_method("vertex_histogram", weighting="rarity").fit(GraphBatch.from_graphs(graphs))
    np.testing.assert_allclose(method.state["rarity_weights"], [1 / (1 + 20**3)] * 2, rtol=0.3)


def test_a_rare_shared_label_outweighs_several_common_ones():
    labels = ["aaax", "aaay", "x", *["aaa"] * 50]
    batch = GraphBatch.from_graphs([{"edges": [], "node_labels": list(each)} for each in labels])
    for weighting, nearest in (("none", 1), ("rarity", 2)):
        method = make_method("vertex_histogram", weighting=weighting).fit(batch)
        assert 1 + method.gram(batch)[0, 1:3].argmax() == nearest


@pytest.mark.parametrize("metric", ["dot", "intersection", "tanimoto", "containment"])
def test_scores_folded_vectors_and_transformers_are_those_of_the_weighted_maps(metric):
    maps = as_dicts(WL().embed(BATCH))
    maps, combine = weighted(maps, maps), (np.multiply if metric == "dot" else min)
    shared = np.array([[sum(combine(a[k], b[k]) for k in a if k in b) for b in maps] for a in maps])
    own = shared.diagonal()[:, None]
    whole = {"tanimoto": own + own.T - shared, "containment": own}.get(metric, (own * own.T) ** 0.5)
    settings = {"metric": metric, "weighting": "rarity"}
    kernel = GraphKernel("wl", **settings).fit(GRAPHS)
    np.testing.assert_allclose(kernel.transform(GRAPHS), shared / whole)
    if metric != "containment":
        folded = kernel.method_.embed(BATCH, normalize=True, dimensions=4096).values
        assert abs(folded @ folded.T - shared / whole).mean() < 4096**-0.5
    if metric in ("dot", "intersection"):
        rows = GraphEmbedding("wl", **settings).fit_transform(GRAPHS)
        np.testing.assert_allclose((rows @ rows.T).toarray(), shared / whole, atol=1e-9)


@pytest.mark.parametrize(
    "setting",
    [
        {"name": "wl"},
        {"name": "wl_oa"},
        {"name": "vertex_histogram"},
        {"name": "wl_context", "iterations": 1},
        {"name": "wl_context", "with_plain": True, "block": 0},
    ],
    ids=str,
)
def test_the_parts_of_an_explanation_are_the_weighted_overlaps(setting):
    method = make_method(**setting, weighting="rarity").fit(BATCH)
    graph = GRAPHS[int(BATCH.node_counts.argmax())]
    (counts,) = as_dicts(method.embed(GraphBatch.from_graphs([graph])))
    answer = explain(graph, graph, method, normalize=False, max_substructures=1000)
    overlaps = [value**2 if method.metric == "dot" else value for value in counts.values()]
    overlaps = np.sort(overlaps)
    if setting.get("iterations") == 1:  # each colour is counted twice
        overlaps = 2 * overlaps[::2]
    parts = sorted(part["contribution"] for part in answer["substructures"])
    np.testing.assert_allclose(parts, overlaps)


def test_each_fold_learns_from_its_training_graphs_alone(monkeypatch):
    graphs = [graph | {"id": at, "target": at % 2} for at, graph in enumerate(GRAPHS)]
    batch, seen, learn = GraphBatch.from_graphs(graphs), [], rarity.learn_weights
    monkeypatch.setattr(rarity, "learn_weights", lambda b, r: seen.extend(b.ids) or learn(b, r))
    method = {"name": "wl", "weighting": "rarity"}
    splits = [{"train": list(range(30)), "test": list(range(30, 40))}]
    evaluate(batch, Evaluation(method=method, splits=splits))
    assert set(seen) == set(range(30))
    model = fit_model(batch, Fit(method=method))
    restored = Model.from_bytes(model.to_bytes())
    np.testing.assert_array_equal(restored.classify(UNSEEN)[1], model.classify(UNSEEN)[1])


def test_unweighted_methods_keep_their_versions_whatever_else_they_gained():
    class Grown(WL):
        smooth: bool = True
        added_parameters: ClassVar = {"smooth": False}

    assert Grown.added_parameters == {"weighting": "none", "smooth": False}
    assert (
        Grown(smooth=False).feature_version
        == WL().feature_version
        == "wl-1-70704af719e318ae64ec528b403b64fd"
    )


def test_what_cannot_be_weighed_is_refused():
    method = make_method("wl", weighting="rarity")
    with pytest.raises(NotFitted):
        method.embed(BATCH)
    with pytest.raises(InvalidGraph, match="nothing to fit on"):
        method.fit(BATCH.take([]))
    with pytest.raises(InvalidParameter, match=r"weighting.*leave mode out"):
        make_method("walk", weighting="rarity", mode="implicit")
    with limits(seconds=1e-6), pytest.raises(TooExpensive):
        method.fit(BATCH)
    state = method.fit(BATCH).state
    ids, weights = state["rarity_ids"], state["rarity_weights"]
    for damage in ({"rarity_ids": ids[::-1]}, {"rarity_ids": ids + 2**53}, {"other": ids}):
        with pytest.raises(InvalidModel):
            method.with_state(state | damage)
    with pytest.raises(InvalidModel):
        method.with_state(state | {"rarity_weights": -weights})
