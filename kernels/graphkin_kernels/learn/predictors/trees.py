"""Random forests and gradient boosting: grown by scikit-learn, kept as plain arrays."""

from collections.abc import Iterator, Sequence
from functools import partial
from threading import Lock
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Flags, Floats, Ints, offsets_of
from graphkin_kernels.learn.predictors.base import LEAF, Trees, forest_scores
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
from graphkin_kernels.learn.sampling import chances, draw
from graphkin_kernels.learn.tasks import output_slices
from graphkin_kernels.learn.training import Training
from graphkin_kernels.methods.base import Method
from graphkin_kernels.runtime.blas import one_openmp_thread
from graphkin_kernels.runtime.budget import checkpoint
from graphkin_kernels.runtime.threads import map_threads

FOREST_FEATURES, BOOSTING_FEATURES = 16_384, 512
_MOST_IN_FOREST = 250_000
_LEAST_IN_TREE, _MOST_IN_TREE, _TIMES_THE_RARE = 4000, 30_000, 3
_TREES_PER_CHUNK = 10
_ROUNDS_PER_CHUNK = 100
# scikit-learn's binning swaps the process's warning filters, and two threads would lose them.
_BOOSTING = Lock()


def join(
    method: Method, features: Ints, trees: Sequence[Tree], bias: Floats, votes: Flags | None = None
) -> Trees:
    sizes = [len(tree.nodes) for tree in trees]
    roots, first_leaves = offsets_of(sizes)[:-1], offsets_of([len(t.leaves) for t in trees])[:-1]
    nodes = np.concatenate([tree.nodes for tree in trees])
    is_leaf = nodes[:, 0] == LEAF
    nodes[:, 1] += np.where(is_leaf, np.repeat(first_leaves, sizes), np.repeat(roots, sizes))
    leaves = np.concatenate([tree.leaves for tree in trees])
    votes = np.array([False]) if votes is None else votes
    return Trees((method,), features, bias, roots.astype(np.int32), nodes, leaves, votes)


def forest_trials(training: Training, candidate: Candidate) -> list[Iterator[Trial]]:
    """One forest for each setting: a graph is scored by the trees that did not draw it.

    Several targets share the forest, whose splits lower the sum of their variances.

    The bagging is ours because RandomForestClassifier takes 1.7 times as long on a few hundred
    graphs, and cannot be cancelled between trees.
    """
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    method, targets, rows = training.fitted(candidate.methods[0]), training.table, training.rows
    pool, held = forest_pool(training) if candidate.sampled else rows, training.held_out
    chance = tree_chances(training, pool) if candidate.sampled else None
    features, table, validating = _forest_tables(training, method, pool)
    in_rows = rows.searchsorted(pool)
    # Every tree is shown each class, if only with no weight, so that their outputs agree.
    examples = np.unique(training.strata[pool], return_index=True)[1]
    count, outputs = candidate.tuning.trees, targets.outputs
    votes = np.array([bool(task.classes) for task in targets.tasks for _ in range(task.outputs)])
    values, prior, unit = _standardised(training)
    centre = prior
    if len(targets.columns) == 1 and votes[0]:
        new_tree = partial(DecisionTreeClassifier, criterion="entropy", max_features="sqrt")
        values, votes = training.targets.values[rows], votes[:1]
        centre, unit = np.zeros(outputs), np.ones(outputs)
    else:
        share = "sqrt" if votes.all() else min(1 / 3, 4 / len(features) ** 0.5)
        new_tree = partial(DecisionTreeRegressor, max_features=share)

    def grow(min_leaf: int, first: int) -> tuple[list[Tree], Floats, Floats]:
        trees = []
        sums, voters = np.zeros((len(held), outputs)), np.zeros((len(held), 1))
        for number in range(first, min(first + _TREES_PER_CHUNK, count)):
            checkpoint()
            rng = np.random.default_rng([training.seed, number])
            draws = training.bootstrap(rng)
            unseen = np.ones((len(targets), 1), np.bool_)
            unseen[rows, 0] = draws == 0
            drawn = np.flatnonzero(draws[in_rows])
            if chance is not None:
                drawn = drawn[draw(training.strata[pool[drawn]], chance[drawn], rng)]
            weights = np.zeros(len(pool))
            weights[drawn] = draws[in_rows[drawn]]
            given = np.append(drawn, examples[weights[examples] == 0])
            own = table[given]
            by_column = np.asfortranarray(own) if isinstance(own, np.ndarray) else own.tocsc()
            state = np.random.RandomState(rng.bit_generator)
            tree = new_tree(min_samples_leaf=min_leaf, random_state=state)
            with config_context(skip_parameter_validation=True, assume_finite=True):
                tree.fit(by_column, values[in_rows[given]], weights[given], check_input=False)
            nodes, leaves = flatten_decision_tree(tree, outputs)
            leaves = centre + unit * leaves
            sums += unseen[held] * leaves[nodes[tree.apply(validating, check_input=False), 1]]
            voters += unseen[held]
            trees.append(Tree(nodes, leaves / count))
        return trees, sums, voters

    def forest(min_leaf: int) -> tuple[dict[str, Any], Floats, Trees]:
        chunks = map_threads(partial(grow, min_leaf), range(0, count, _TREES_PER_CHUNK))
        sums, voters = sum(chunk[1] for chunk in chunks), sum(chunk[2] for chunk in chunks)
        means = np.where(voters, sums / np.maximum(voters, 1), prior)
        trees = [tree for chunk in chunks for tree in chunk[0]]
        predictor = join(method, features, trees, np.zeros(outputs), votes)
        return {"trees": count, "min_leaf": min_leaf}, forest_scores(means, votes), predictor

    def trial(own: slice, settings: dict[str, Any], scores: Floats, predictor: Trees) -> Trial:
        return Trial(settings, scores[:, own], lambda: predictor, joint=True)

    forests = list(map(forest, candidate.tuning.min_leaf))
    return [iter([trial(own, *each) for each in forests]) for own in output_slices(targets.tasks)]


def forest_pool(training: Training) -> Ints:
    """The graphs that the trees of a sampled forest draw from."""
    return training.sample(_MOST_IN_FOREST, _TIMES_THE_RARE, _MOST_IN_FOREST)


def tree_chances(training: Training, pool: Ints) -> Floats:
    """For each graph of the `pool` that a tree's bootstrap draws, the chance that it is kept."""
    return chances(training.strata[pool], _MOST_IN_TREE, _TIMES_THE_RARE, _LEAST_IN_TREE)


def _forest_tables(training: Training, method: Method, pool: Ints) -> tuple[Ints, Any, Any]:
    """The features, and their values in the `pool` and in the held-out graphs."""
    seen = np.union1d(pool, training.held_out)
    embeddings, learning = training.workspace.represent(method, seen), seen.searchsorted(pool)
    features = choose_features(embeddings, learning, FOREST_FEATURES, least=2)
    table = as_table(embeddings, features)
    return features, table[learning], table[seen.searchsorted(training.held_out)]


def _standardised(training: Training) -> tuple[Floats, Floats, Floats]:
    """The outputs of `rows` with equal variance for each target, and their means and units.

    A class's output is its share of votes. A missing value is the mean, so it pulls no way.
    """
    blocks, means, units = [], [], []
    for column in training.table.columns:
        known, encoded = column.known[training.rows], column.encoded[training.rows]
        wanted = encoded > 0 if column.task.classes else encoded
        means.append(wanted[known].mean(axis=0))
        units.append(np.full(column.outputs, np.sqrt(wanted[known].var(axis=0).sum()) or 1.0))
        blocks.append(known[:, None] * (wanted - means[-1]) / units[-1])
    return np.hstack(blocks), np.concatenate(means), np.concatenate(units)


def boosting_trials(training: Training, candidate: Candidate) -> list[Iterator[Trial]]:
    """Each fold is boosted once for each depth; fewer rounds are its first trees."""
    embeddings = training.workspace.represent(training.fitted(candidate.methods[0]))
    features = choose_features(embeddings, training.rows, BOOSTING_FEATURES, least=2)
    table = as_table(embeddings, features)
    table = table if isinstance(table, np.ndarray) else table.toarray()
    held_out = [feature_matrix(embeddings.take(held), features) for _, held in training.folds]
    shared = training.fitted(candidate.methods[0]), features, table, held_out
    return [_boosting_trials(own, candidate, *shared) for own in training.per_target()]


def _boosting_trials(
    training: Training,
    candidate: Candidate,
    method: Method,
    features: Ints,
    table: Floats,
    held_out: list[Any],
) -> Iterator[Trial]:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    targets = training.targets
    classifies = targets.task.name == "classification"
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
                with _BOOSTING:
                    model.fit(table[rows], values[rows], weights)
        return flatten_boosted(model)

    def first(rounds: int, trees: list[Tree], bias: Floats) -> Trees:
        return join(method, features, trees[: rounds * targets.outputs], bias)

    def finish(depth: int, rounds: int) -> Trees:
        return first(rounds, *boost(depth, rounds, training.rows))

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
