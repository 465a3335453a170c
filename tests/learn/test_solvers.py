"""Our solvers and tree walks against scikit-learn, and against their definitions."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier

from graphkin_kernels import DenseVectors, make_method
from graphkin_kernels.learn import Fit
from graphkin_kernels.learn.blending import blend
from graphkin_kernels.learn.outer_kernel import kernel_of
from graphkin_kernels.learn.predictors.base import NewGraphs, neighbours_vote
from graphkin_kernels.learn.predictors.candidates import Candidate
from graphkin_kernels.learn.predictors.features import feature_matrix
from graphkin_kernels.learn.predictors.kernel_machines import Kernels, komd, svm
from graphkin_kernels.learn.predictors.linear import linear_trials
from graphkin_kernels.learn.predictors.sklearn_trees import flatten_boosted, flatten_decision_tree
from graphkin_kernels.learn.predictors.smo import SMOSolver
from graphkin_kernels.learn.predictors.trees import join
from graphkin_kernels.learn.settings import Tuning
from graphkin_kernels.learn.target_reading import read_targets
from graphkin_kernels.learn.targets import Targets
from graphkin_kernels.learn.tasks import Classification, probabilities_of
from graphkin_kernels.learn.training import Training, Workspace
from tests.learn.samples import batch_of

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(120, 5)).astype(np.float32)
VALUES = POINTS[:, 0] + POINTS[:, 1] ** 2 - 1 + 0.5 * RNG.normal(size=120)
SIGNS = np.where(VALUES > 0, 1.0, -1.0)
CLASSES = np.digitize(VALUES, [-0.7, 0.5])
GRAM = metrics.pairwise.rbf_kernel(POINTS, gamma=0.2)
ROWS, HELD = np.arange(30, 120), np.arange(30)
SEEN = np.ix_(ROWS, ROWS)


def training_of(classes):
    batch = batch_of(classes)
    targets = read_targets(batch.targets, Fit())[0]
    return Training(Workspace(batch), targets, np.arange(len(batch)), targets.folds(3, 0), 0)


@pytest.mark.parametrize(
    ("targets", "epsilon", "peer"), [(SIGNS, 0.0, SVC()), (VALUES, 0.1, SVR(epsilon=0.1))]
)
def test_the_svm_equals_libsvm_along_a_path_of_costs(targets, epsilon, peer):
    solver = SMOSolver(GRAM, targets, ROWS, epsilon)
    for cost in (0.1, 1, 30):
        # Squared slacks are a hard margin on a kernel with a ridge.
        peer.set_params(kernel="precomputed", C=1e9, tol=1e-6)
        peer.fit(GRAM[SEEN] + np.eye(len(ROWS)) / (2 * cost), targets[ROWS])
        theirs = getattr(peer, "decision_function", peer.predict)(GRAM[np.ix_(HELD, ROWS)])
        ours = svm(solver, cost, tolerance=1e-6)
        np.testing.assert_allclose(ours.scores[HELD], theirs, atol=1e-3)
        assert not ours.coefficients[HELD].any()


def test_komd_finds_the_minimum_over_the_two_simplices():
    rows, ridge = ROWS[:30], 0.2
    signs = SIGNS[rows]
    form = (1 - ridge) * np.outer(signs, signs) * GRAM[np.ix_(rows, rows)] + ridge * np.eye(30)
    sums = {"type": "eq", "fun": lambda g: [g[signs > 0].sum() - 1, g[signs < 0].sum() - 1]}
    best = minimize(
        lambda g: g @ form @ g, np.ones(30), bounds=[(0, 1)] * 30, constraints=sums, tol=1e-12
    ).x
    ours = komd(SMOSolver(GRAM, SIGNS, rows), ridge)
    scale = abs(ours.coefficients).sum() / 2
    np.testing.assert_allclose(ours.coefficients[rows] / scale, best * signs, atol=1e-3)
    products = GRAM[:, rows] @ (best * signs)
    np.testing.assert_allclose(ours.scores / scale, products - best @ products[rows] / 2, atol=1e-3)


def test_komd_runs_from_the_class_means_to_the_hard_margin():
    means = komd(SMOSolver(GRAM, SIGNS, ROWS), 1.0).coefficients[ROWS]
    sizes = np.where(SIGNS[ROWS] > 0, (SIGNS[ROWS] > 0).sum(), (SIGNS[ROWS] < 0).sum())
    np.testing.assert_allclose(2 * means / abs(means).sum(), SIGNS[ROWS] / sizes, rtol=5e-3)
    hard = SVC(kernel="precomputed", C=1e9).fit(GRAM[SEEN], SIGNS[ROWS])
    ours = komd(SMOSolver(GRAM, SIGNS, ROWS), 0.0).scores
    assert np.corrcoef(ours, hard.decision_function(GRAM[:, ROWS]))[0, 1] > 0.9999


def test_easymkl_weights_each_kernel_by_its_margin():
    training, ridge = training_of(3), Tuning().mkl_ridge
    methods = tuple(make_method("wl", iterations=2).blocks())
    kernels = Kernels(training, Candidate(methods, "svm", Tuning(), easymkl=True))
    (weights,) = kernels.easymkl(training.targets.encoded, [training.rows])
    grams = [method.gram(training.batch) for method in methods]
    for targets, ours in zip(training.targets.encoded.T, weights, strict=True):
        direction = komd(
            SMOSolver(sum(grams).astype("f4"), targets, training.rows), ridge
        ).coefficients
        margins = np.array([direction @ gram @ direction for gram in grams])
        np.testing.assert_allclose(ours, margins / margins.sum(), atol=2e-3)
    assert (weights >= 0).all()
    np.testing.assert_allclose(weights.sum(axis=1), 1)


def test_easymkl_gives_equal_kernels_equal_weights():
    training = training_of(2)
    twins = make_method("vertex_histogram"), make_method("wl", iterations=0)
    kernels = Kernels(training, Candidate(twins, "svm", Tuning()))
    weights = kernels.easymkl(training.targets.encoded, [training.rows])
    np.testing.assert_allclose(weights, 0.5)


def test_the_outer_gaussian_is_that_of_the_normalised_maps():
    method, batch = make_method("wl"), batch_of(2)
    maps = method.embed(batch, normalize=True).to_scipy().toarray()
    theirs = metrics.pairwise.rbf_kernel(maps, gamma=0.7)
    np.testing.assert_allclose(kernel_of(method, method.gram(batch), 0.7), theirs, atol=1e-9)


def test_neighbours_vote_as_in_scikit_learn():
    theirs = KNeighborsRegressor(5).fit(POINTS[ROWS], VALUES[ROWS]).predict(POINTS[HELD])
    ours = neighbours_vote(GRAM[np.ix_(HELD, ROWS)], VALUES[ROWS, None], 5)
    np.testing.assert_allclose(ours[:, 0], theirs)


def test_a_served_linear_model_equals_scikit_learn():
    training, method = training_of(3), make_method("wl", iterations=1)
    ((trial,),) = linear_trials(training, Candidate((method,), "linear", Tuning(C=[10])))
    ours = trial.finish().scorer(None)(NewGraphs(training.batch))
    table = method.embed(training.batch, normalize=True).to_scipy()
    theirs = LogisticRegression(C=10).fit(table, training.targets.values).decision_function(table)
    np.testing.assert_allclose(ours, theirs, atol=0.02)


def walked(trees, bias, points):
    features = np.arange(points.shape[1])
    predictor = join(make_method("wl"), features, trees, bias)
    predictor.check(len(bias))
    return predictor.scores(feature_matrix(DenseVectors(points.astype(float)), features))


def test_decision_trees_are_walked_as_in_scikit_learn_even_on_a_threshold():
    tree = DecisionTreeClassifier(min_samples_leaf=3, random_state=0).fit(POINTS, CLASSES)
    on_thresholds = RNG.choice(tree.tree_.threshold, (500, 5)).astype(np.float32)
    points = np.vstack([POINTS, on_thresholds])
    ours = walked([flatten_decision_tree(tree, 3)] * 2, np.zeros(3), points)
    np.testing.assert_allclose(ours, 2 * tree.predict_proba(points))


@pytest.mark.parametrize("targets", [SIGNS.astype(int), CLASSES, VALUES])
def test_boosted_trees_are_walked_as_in_scikit_learn(targets):
    kind = HistGradientBoostingRegressor if targets is VALUES else HistGradientBoostingClassifier
    model = kind(max_iter=4, min_samples_leaf=3, max_leaf_nodes=6).fit(POINTS, targets)
    theirs = getattr(model, "decision_function", model.predict)(POINTS)
    np.testing.assert_allclose(walked(*flatten_boosted(model), POINTS), theirs.reshape(120, -1))


@pytest.mark.parametrize("classes", [2, 3])
def test_blending_recovers_true_probabilities_and_ignores_noise(classes):
    rng = np.random.default_rng(1)
    logits = rng.normal(-1, 2, size=(5000, 3 if classes == 3 else 1))
    truth = probabilities_of(logits)
    drawn = (rng.random((5000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    scores = np.array([7 * logits + 3, rng.normal(size=logits.shape)])
    targets = Targets(Classification(None, tuple(range(classes))), "accuracy", drawn, drawn >= 0)
    found = blend(scores, targets)
    assert abs(found.predictions(scores, targets) - truth).mean() < 0.015
    assert found.shares[1] < 0.05


@pytest.mark.parametrize(("targets", "epsilon"), [(SIGNS, 0.0), (VALUES, 0.1)])
def test_an_indefinite_kernel_still_gives_a_machine_that_has_learnt(targets, epsilon):
    noise = np.random.default_rng(1).normal(scale=0.03, size=GRAM.shape)
    gram = (GRAM + noise + noise.T).astype(np.float32)
    assert np.linalg.eigvalsh(gram[SEEN]).min() < -0.5
    solution = svm(SMOSolver(gram, targets, ROWS, epsilon), 1000.0)
    np.testing.assert_allclose(
        solution.scores, gram @ solution.coefficients + solution.bias, atol=1e-6
    )
    assert abs(solution.scores).max() < 20
    assert np.corrcoef(solution.scores[HELD], targets[HELD])[0, 1] > 0.3
