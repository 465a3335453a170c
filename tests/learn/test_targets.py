"""Several targets in one model: classes and values, any of them missing in any graph."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn import metrics

from graphkin_kernels import GraphkinError
from graphkin_kernels.learn import Evaluation, Fit, Model, check_fit, evaluate, fit_model
from graphkin_kernels.learn.metrics import weighted_scores
from graphkin_kernels.learn.target_reading import read_targets
from graphkin_kernels.learn.tasks import probabilities_of
from graphkin_kernels.methods.base import Method
from tests.learn.samples import batch_of, graphs_of, outputs, quick

KEYS = ["kind", "many", "size"]
BATCH, UNSEEN = batch_of(3), batch_of(3, seed=1)


@cache
def metadata_of(seed=0, missing=0.3):
    """Three classes, two classes and a number."""
    rng, rows = np.random.default_rng(seed), []
    for graph in graphs_of(3, seed=seed):
        zeros = graph["node_labels"].count(0) / graph["num_nodes"]
        values = graph["target"], int(zeros > 0.3), 100 + 10.5 * zeros
        rows.append({k: v for k, v in zip(KEYS, values, strict=True) if rng.random() >= missing})
    return rows


@pytest.mark.parametrize(
    "predictor", ["svm", "kernel_ridge", "knn", "linear", "random_forest", "gradient_boosting"]
)
def test_every_predictor_learns_a_mix_with_gaps_and_is_saved_whole(predictor):
    model = fit_model(BATCH, quick(predictor=predictor, targets=KEYS), metadata=metadata_of())
    loaded = Model.from_bytes(model.to_bytes())
    assert (loaded.task, loaded.targets, loaded.classes) == ("mixed", KEYS, ())
    np.testing.assert_equal(loaded.predict_targets(UNSEEN), model.predict_targets(UNSEEN))
    found, truth = loaded.predict_targets(UNSEEN), metadata_of(1, 0)
    for key in ("kind", "many"):
        assert np.mean(np.equal(found[key][0], [each[key] for each in truth])) > 0.7
    assert metrics.r2_score([each["size"] for each in truth], found["size"]) > 0.5
    own = model.report["targets"]
    assert model.report["score"] == pytest.approx((own["kind"]["score"] + own["many"]["score"]) / 2)
    assert model.report["scores"]["rmse"] == own["size"]["score"]
    assert own["size"]["graphs"] == sum("size" in each for each in metadata_of())


def test_one_key_is_learnt_as_the_same_values_in_target_are():
    alone = fit_model(BATCH, quick(targets=["kind"]), metadata=metadata_of())
    sent = replace(BATCH, targets=[each.get("kind") for each in metadata_of()])
    plain = fit_model(sent, quick())
    np.testing.assert_array_equal(alone.predict_targets(UNSEEN)["kind"][1], outputs(plain, UNSEEN))
    assert alone.report["scores"] == plain.report["scores"]
    with pytest.raises(GraphkinError, match="use predict_targets"):
        alone.classify(UNSEEN)


def test_targets_share_features_matrices_and_one_served_machine(monkeypatch):
    compare, sizes = Method.compare, []

    def counted(self, left, *others, **options):
        sizes.append(len(left))
        return compare(self, left, *others, **options)

    monkeypatch.setattr(Method, "compare", counted)
    model = fit_model(BATCH, quick(targets=KEYS), metadata=metadata_of(missing=0))
    assert sizes == [len(BATCH)]
    assert len(model.predictors) == 1


def test_an_evaluation_gives_the_mean_over_keys_and_each_keys_scores():
    settings = quick(Evaluation, targets=KEYS, folds=3, scoring="average_precision")
    result = evaluate(BATCH, settings, metadata=metadata_of())
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    own = [result["targets"][key]["scores"]["average_precision"]["folds"] for key in KEYS[:2]]
    assert result["scores"]["average_precision"]["folds"] == pytest.approx(np.mean(own, axis=0))
    assert result["scores"]["average_precision"]["mean"] > 0.8
    assert result["targets"]["size"]["scoring"] == "rmse"


def test_a_key_with_too_few_graphs_to_hold_out_is_learnt_without_a_score():
    rare = [{"few": "x"}, {"few": "y"}] + [{}] * 88
    metadata = [ours | more for ours, more in zip(metadata_of(missing=0), rare, strict=True)]
    model = fit_model(BATCH, quick(targets=["kind", "few"]), metadata=metadata)
    assert model.predict_targets(BATCH.take([0, 1]))["few"][0] == ["x", "y"]
    assert model.report["targets"]["few"]["score"] is None
    assert model.report["score"] == model.report["targets"]["kind"]["score"]


def test_the_key_target_is_the_graphs_own_unless_the_metadata_has_it():
    fit, both = Fit(targets=["target"]), [{"target": "x"}, {"target": "y"}]
    assert read_targets(["a", "b"], fit)[0].tasks[0].classes == ("a", "b")
    assert read_targets(["a", "b"], fit, both)[0].tasks[0].classes == ("x", "y")


def test_null_nan_and_empty_cells_are_missing():
    cells = [1, 0, None, float("nan"), "", np.float32("nan"), np.int64(1)]
    table, rows, _ = read_targets([None] * 7, Fit(targets=["a"]), [{"a": it} for it in cells])
    assert (rows.tolist(), table.tasks[0].classes) == ([0, 1, 6], (0, 1))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"targets": ["kind", "sizes"]}, r"targets\[1\]: no graph has the key 'sizes'.*size"),
        ({"targets": ["kind", "kind"]}, r"targets\[1\]: 'kind' is repeated"),
        ({"targets": ["kind", "same"]}, r"targets\[1\]: under 'same', every graph has the one"),
        ({"targets": ["count"]}, '"task": {"count": "regression"}'),
        ({"targets": KEYS, "task": "regression"}, r"graphs\[0\].metadata.kind: regression needs"),
        ({"targets": KEYS, "task": {"mass": "regression"}}, "'mass' is not in `targets`"),
        ({"targets": KEYS, "task": {"size": "ranking"}}, "'ranking' is not a task"),
        ({"targets": KEYS, "predictor": "komd"}, "under 'size', this is regression"),
        ({"targets": KEYS, "predictor": "none"}, "targets: it has no effect"),
    ],
)
def test_bad_targets_are_refused_by_key(settings, message):
    metadata = [each | {"same": 1, "count": at % 30} for at, each in enumerate(metadata_of(0, 0))]
    with pytest.raises((GraphkinError, ValueError), match=message):
        check_fit(BATCH, Fit(**settings), metadata=metadata)


@pytest.mark.parametrize(
    ("sent", "positive"), [([1, 1, 0], 1), ([-1, -1, 1], 1), (["active", "in", "in"], "active")]
)
def test_average_precision_finds_the_greater_number_or_the_rarer_name(sent, positive):
    (targets,) = read_targets(sent, Fit())[0].columns
    assert targets.task.classes[targets.positive] == positive


@pytest.mark.parametrize("classes", [2, 3])
def test_weighted_scores_equal_scikit_learns(classes):
    rng = np.random.default_rng(0)
    truth, weights = rng.integers(classes, size=80), rng.poisson(1, (2, 80)).astype(float)
    chances = probabilities_of(rng.normal(size=(80, classes)).round())  # with many ties
    numbers, guesses = rng.normal(size=(2, 80))
    ranked = (truth, chances[:, 1]) if classes == 2 else (np.eye(3)[truth], chances)
    peers = {
        "accuracy": (metrics.accuracy_score, truth, chances.argmax(1)),
        "balanced_accuracy": (metrics.balanced_accuracy_score, truth, chances.argmax(1)),
        "roc_auc": (metrics.roc_auc_score, *ranked),
        "average_precision": (metrics.average_precision_score, *ranked),
        "rmse": (metrics.root_mean_squared_error, numbers, guesses),
        "r2": (metrics.r2_score, numbers, guesses),
    }
    for scoring, (peer, *theirs) in peers.items():
        ours = (numbers, guesses) if scoring in ("rmse", "r2") else (truth, chances)
        expected = [peer(*theirs, sample_weight=row) for row in weights]
        np.testing.assert_allclose(weighted_scores(scoring, *ours, weights), expected)
