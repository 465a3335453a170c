"""Kernel ridge regression's shortcuts against refitting, and the samples of large fits."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from graphkin_kernels import make_method
from graphkin_kernels.learn import Fit, fit_model
from graphkin_kernels.learn.predictors import kernel_ridge
from graphkin_kernels.learn.predictors.candidates import Candidate
from graphkin_kernels.learn.sampling import chances, draw
from graphkin_kernels.learn.settings import Tuning
from graphkin_kernels.learn.target_reading import read_targets
from graphkin_kernels.learn.training import Training, Workspace
from graphkin_kernels.runtime.budget import limits
from tests.learn.samples import batch_of, quick

METHOD = make_method("wl", iterations=1, metric="tanimoto")


def refitted(gram, wanted, rows, new, cost):
    model = KernelRidge(alpha=1 / (2 * cost), kernel="precomputed")
    return model.fit(gram[np.ix_(rows, rows)] + 1, wanted[rows]).predict(
        gram[np.ix_(new, rows)] + 1
    )


@pytest.mark.parametrize("by_folds", [False, True])
@pytest.mark.parametrize("memory", [8e9, 6e6], ids=["all", "a sample"])
def test_held_out_scores_are_those_of_refitting_without_the_graphs(by_folds, memory, monkeypatch):
    monkeypatch.setattr(kernel_ridge, "_ROWS_PER_CHUNK", 50)
    batch = batch_of(3, 700)
    table, everyone = read_targets(batch.targets, Fit())[0], np.arange(700)
    training = Training(Workspace(batch), table, everyone, table.folds(3, 0), 0)
    candidate = Candidate((METHOD,), "kernel_ridge", Tuning(C=[4]), by_folds=by_folds)
    with limits(memory=memory):
        ((trial,),) = kernel_ridge.ridge_trials(training, candidate)
    machine, gram, wanted = trial.finish(), METHOD.gram(batch), training.targets.encoded
    support, scores = machine.support_indices, trial.scores[np.argsort(training.held_out)]
    assert len(support) == (700 if memory > 1e9 else 612)
    served = gram[:, support] @ machine.coefficients + machine.bias
    np.testing.assert_allclose(served, refitted(gram, wanted, support, everyone, 4), atol=2e-3)
    alone = [[row] for row in (support[0], support[-1], *np.setdiff1d(everyone, support)[:2])]
    for held in [held for _, held in training.folds] if by_folds else alone:
        expected = refitted(gram, wanted, np.setdiff1d(support, held), held, 4)
        np.testing.assert_allclose(scores[held], expected, atol=2e-3)


def test_an_indefinite_kernel_gets_a_ridge_that_keeps_its_solution_small():
    noise = np.random.default_rng(0).uniform(size=(40, 40))
    gram, wanted = np.float32(noise + noise.T) / 2, np.sign(noise[:, :1] - 0.5)
    assert np.linalg.eigvalsh(gram)[0] < -1
    solution = kernel_ridge.solve(gram, np.arange(40), wanted, wanted != 0, 100, [])
    assert abs(solution.coefficients).max() < 2


@pytest.mark.parametrize("folds", [[], [np.arange(0, 900, 3), np.arange(1, 900, 3)]])
def test_targets_with_gaps_share_a_factorisation_and_get_their_own_solutions(monkeypatch, folds):
    rng = np.random.default_rng(0)
    points, wanted = rng.normal(size=(900, 4)), rng.normal(size=(900, 8))
    gram, rows = rbf_kernel(points).astype(np.float32), np.arange(900)
    known = rng.random(wanted.shape) >= [0, 0.3, *[0.1] * 6]
    alone = [
        kernel_ridge.solve(gram, rows, wanted[:, [at]], known[:, [at]], 64, folds) for at in (0, 1)
    ]
    factor, sizes = kernel_ridge._factor, []
    monkeypatch.setattr(
        kernel_ridge, "_factor", lambda *it: sizes.append(len(it[1])) or factor(*it)
    )
    together = kernel_ridge.solve(gram, rows, wanted, known, 64, folds)
    assert sizes == [900]
    for at, own in enumerate(alone):
        np.testing.assert_allclose(together.scores[:, [at]], own.scores, atol=0.02)
        scale = abs(own.coefficients).max()
        np.testing.assert_allclose(
            together.coefficients[..., [at]], own.coefficients, atol=scale / 200
        )


@pytest.mark.parametrize(("tuned_on", "most"), [(200, 0.1), (150, 1)])
def test_each_target_gets_the_cost_that_suits_its_noise(tuned_on, most, monkeypatch):
    monkeypatch.setattr(kernel_ridge, "TUNING_GRAPHS", tuned_on)
    batch, rng = batch_of(0, 200), np.random.default_rng(0)
    metadata = [{"clean": value, "noise": rng.normal()} for value in batch.targets]
    fit = Fit(method="wl", predictor="kernel_ridge", targets=["clean", "noise"])
    report = fit_model(batch, fit, metadata=metadata).report["targets"]
    clean, noise = (report[key]["choice"][0]["settings"]["C"] for key in ("clean", "noise"))
    assert noise <= most < 10 <= clean


@pytest.mark.parametrize(
    ("sizes", "kept"),
    [
        ([1000], [300]),
        ([500, 500], [150, 150]),
        ([900, 40], [120, 40]),
        ([990, 1, 9], [90, 1, 9]),
        ([600, 380, 20], [140, 140, 20]),
        ([30, 20], [30, 20]),
    ],
)
def test_a_sample_spares_rare_classes(sizes, kept):
    rng = np.random.default_rng(0)
    strata = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    sample = draw(strata, chances(strata, most=300, times_the_rare=4, least=100), rng)
    assert np.bincount(strata[sample]).tolist() == kept


def test_a_fit_that_validates_on_a_sample_still_learns(monkeypatch):
    monkeypatch.setattr("graphkin_kernels.learn.selection.choice._MOST_VALIDATED", 100)
    monkeypatch.setattr("graphkin_kernels.learn.predictors.trees._MOST_IN_FOREST", 150)
    with limits(memory=1.5e6):
        report = fit_model(batch_of(3, 700), quick(method="auto", trials=5)).report
    assert {each["predictor"] for each in report["tried"]} == {"kernel_ridge", "random_forest"}
    assert min(each["score"] for each in report["tried"]) > 0.7
