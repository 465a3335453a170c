"""Random forests and gradient boosting: grown by scikit-learn, kept as plain arrays."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from graphkin_kernels.arrays import Floats, Ints, offsets_of
from graphkin_kernels.learn.predictors.base import LEAF, Trees, log_votes
from graphkin_kernels.learn.predictors.candidates import Candidate, Trial
from graphkin_kernels.learn.predictors.features import (
    as_table,
    choose_features,
    feature_matrix,
)
from graphkin_kernels.learn.predictors.sklearn_trees import (
    Tree,
    flatten_boosted,
    flatten_decision_tree,
)
from graphkin_kernels.learn.training import Training
from graphkin_kernels.methods.base import Method
from graphkin_kernels.runtime.blas import one_openmp_thread
from graphkin_kernels.runtime.budget import checkpoint
from graphkin_kernels.runtime.threads import map_threads

FOREST_FEATURES, BOOSTING_FEATURES = 16_384, 512
_TREES_PER_CHUNK = 10
_ROUNDS_PER_CHUNK = 100


def join(
    method: Method, features: Ints, trees: Sequence[Tree], bias: Floats, *, votes: bool = False
) -> Trees:
    sizes = [len(tree.nodes) for tree in trees]
    roots, first_leaves = offsets_of(sizes)[:-1], offsets_of([len(t.leaves) for t in trees])[:-1]
    nodes = np.concatenate([tree.nodes for tree in trees])
    is_leaf = nodes[:, 0] == LEAF
    nodes[:, 1] += np.where(is_leaf, np.repeat(first_leaves, sizes), np.repeat(roots, sizes))
    leaves = np.concatenate([tree.leaves for tree in trees])
    return Trees(
        (method,), features, bias, roots.astype(np.int32), nodes, leaves, np.array([votes])
    )


def forest_trials(training: Training, candidate: Candidate) -> Iterator[Trial]:
    """One forest for each setting: a graph is scored by the trees that did not draw it.

    The bagging is ours because RandomForestClassifier takes 1.7 times as long on a few hundred
    graphs, and cannot be cancelled between trees.
    """
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    method, targets, rows = training.fitted(candidate.methods[0]), training.targets, training.rows
    embeddings = training.workspace.represent(method)
    features = choose_features(embeddings, rows, FOREST_FEATURES, least=2)
    table = as_table(embeddings, features)
    is_dense = isinstance(table, np.ndarray)
    by_column = np.asfortranarray(table[rows]) if is_dense else table[rows].tocsc()
    classifies, count = targets.task == "classification", candidate.tuning.trees
    if classifies:
        new_tree = partial(DecisionTreeClassifier, criterion="entropy", max_features="sqrt")
    else:
        new_tree = partial(DecisionTreeRegressor, max_features=min(1 / 3, 4 / len(features) ** 0.5))
    values = targets.values[rows] if classifies else targets.encoded[rows, 0]

    def grow(min_leaf: int, first: int) -> tuple[list[Tree], Floats, Floats]:
        trees = []
        sums, voters = np.zeros((len(targets), targets.outputs)), np.zeros((len(targets), 1))
        for number in range(first, min(first + _TREES_PER_CHUNK, count)):
            checkpoint()
            rng = np.random.default_rng([training.seed, number])
            draws = np.bincount(rng.integers(len(rows), size=len(rows)), minlength=len(rows))
            state = np.random.RandomState(rng.bit_generator)
            tree = new_tree(min_samples_leaf=min_leaf, random_state=state)
            with config_context(skip_parameter_validation=True, assume_finite=True):
                tree.fit(by_column, values, draws.astype(np.float64), check_input=False)
            flat = flatten_decision_tree(tree, targets.outputs)
            unseen = np.ones((len(targets), 1))
            unseen[rows, 0] = draws == 0
            sums += unseen * flat.leaves[flat.nodes[tree.apply(table, check_input=False), 1]]
            voters += unseen
            trees.append(Tree(flat.nodes, flat.leaves / count))
        return trees, sums, voters

    prior = (targets.encoded[rows] > 0).mean(axis=0) if classifies else 0.0
    for min_leaf in candidate.tuning.min_leaf:
        chunks = map_threads(partial(grow, min_leaf), range(0, count, _TREES_PER_CHUNK))
        sums, voters = sum(chunk[1] for chunk in chunks), sum(chunk[2] for chunk in chunks)
        means = np.where(voters, sums / np.maximum(voters, 1), prior)[training.held_out]
        trees = [tree for chunk in chunks for tree in chunk[0]]
        scores = log_votes(means) if classifies else means
        finish = partial(join, method, features, trees, np.zeros(targets.outputs), votes=classifies)
        yield Trial({"trees": count, "min_leaf": min_leaf}, scores, finish)


def boosting_trials(training: Training, candidate: Candidate) -> Iterator[Trial]:
    """Each fold is boosted once for each depth; fewer rounds are its first trees."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    method, targets = training.fitted(candidate.methods[0]), training.targets
    embeddings = training.workspace.represent(method)
    features = choose_features(embeddings, training.rows, BOOSTING_FEATURES, least=2)
    table = as_table(embeddings, features)
    table = table if isinstance(table, np.ndarray) else table.toarray()
    classifies = targets.task == "classification"
    values = targets.values if classifies else targets.encoded[:, 0]

    def boost(depth: int, rounds: int, rows: Ints) -> tuple[list[Tree], Floats]:
        model = (HistGradientBoostingClassifier if classifies else HistGradientBoostingRegressor)(
            max_depth=depth,
            max_bins=63,
            max_features=0.3,
            min_samples_leaf=min(max(len(rows) // 50, 1), 20),
            l2_regularization=1.0,
            early_stopping=False,
            warm_start=True,
            random_state=training.seed,
        )
        weights = targets.take(rows).weights(balanced=True) if targets.balanced else None
        with one_openmp_thread():
            for done in range(0, rounds, _ROUNDS_PER_CHUNK):
                checkpoint()
                model.set_params(max_iter=min(done + _ROUNDS_PER_CHUNK, rounds))
                model.fit(table[rows], values[rows], weights)
        return flatten_boosted(model)

    def first(rounds: int, trees: list[Tree], bias: Floats) -> Trees:
        return join(method, features, trees[: rounds * targets.outputs], bias)

    def finish(depth: int, rounds: int) -> Trees:
        return first(rounds, *boost(depth, rounds, training.rows))

    held_out = [feature_matrix(embeddings.take(held), features) for _, held in training.folds]
    for depth in candidate.tuning.depth:
        longest = partial(boost, depth, max(candidate.tuning.rounds))
        boosted = map_threads(longest, [rows for rows, _ in training.folds])
        for rounds in sorted(candidate.tuning.rounds):
            folds = [first(rounds, *fold) for fold in boosted]
            scores = [fold.scores(held) for fold, held in zip(folds, held_out, strict=True)]
            last = partial(finish, depth, rounds)
            if len(training.folds) == 1:  # its rows are all there is to learn from
                last = partial(first, rounds, *boosted[0])
            yield Trial({"depth": depth, "rounds": rounds}, np.vstack(scores), last)
