"""What candidates would cost, in steps. No clock is read, so a plan is the same on any machine."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Ints
from graphkin_kernels.errors import GraphkinError
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.learn.predictors.candidates import Candidate
from graphkin_kernels.learn.predictors.kernel_ridge import (
    by_known_rows,
    equivalent_graphs,
    known_values,
    ridge_support,
    tuning_graphs,
)
from graphkin_kernels.learn.predictors.linear import LANDMARKS
from graphkin_kernels.learn.predictors.trees import BOOSTING_FEATURES, forest_pool, tree_chances
from graphkin_kernels.learn.settings import ON_EMBEDDINGS
from graphkin_kernels.learn.training import Training, geometry_of
from graphkin_kernels.methods.base import Method
from graphkin_kernels.representations import DenseVectors, SparseMaps
from graphkin_kernels.runtime.lazy import lazy

_SAMPLE = 16
_MOST_ESTIMATED = 20_000  # graphs; the cost of more is extrapolated
_STEPS_PER_CUBE = 0.008  # for a factorisation, at the speed of BLAS

CostBreakdown = dict[Hashable, float]
"""Steps for each item of work, so that one which several candidates share is counted once."""


class MethodCost(NamedTuple):
    represent: float
    gram: float
    entries: float = 0.0
    """The numbers in one graph's embedding."""
    columns: float = 0.0


class CostModel:
    def __init__(self, training: Training) -> None:
        self.training, self.graphs = training, len(training.batch)
        by_size = training.rows[
            np.argsort(training.batch.edge_counts[training.rows], kind="stable")
        ]
        count = min(_SAMPLE, len(by_size))
        self.sample = training.batch.take(
            by_size[(2 * np.arange(count) + 1) * len(by_size) // (2 * count)]
        )
        self._known: dict[Method, MethodCost] = {}

    @lazy
    def _estimated(self) -> GraphBatch:
        step, batch = -(-self.graphs // _MOST_ESTIMATED), self.training.batch
        return batch if step == 1 else batch.take(np.arange(0, self.graphs, step))

    @lazy
    def _support(self) -> Ints:
        return ridge_support(self.training)

    @lazy
    def _pool(self) -> Ints:
        return forest_pool(self.training)

    @property
    def ridge_graphs(self) -> int:
        return len(self._support)

    @property
    def forest_graphs(self) -> int:
        return len(self._pool)

    def method_cost(self, method: Method) -> MethodCost:
        if method not in self._known:
            self._known[method] = self._method_cost(method)
        return self._known[method]

    def breakdown(self, candidate: Candidate) -> CostBreakdown:
        breakdown: CostBreakdown = {candidate: self._learning_cost(candidate)}
        for method in map(geometry_of, candidate.methods):
            cost = self.method_cost(method)
            read = self._graphs_read(candidate)
            breakdown[method.feature_version, read] = cost.represent * read / self.graphs
            if (
                candidate.predictor not in (*ON_EMBEDDINGS, "kernel_ridge")
                and not candidate.nystroem
            ):
                breakdown[method] = cost.gram
        return breakdown

    def _graphs_read(self, candidate: Candidate) -> int:
        if candidate.predictor == "kernel_ridge":
            return min(self.ridge_graphs + len(self.training.held_out), self.graphs)
        if candidate.sampled:
            return min(self.forest_graphs + len(self.training.held_out), self.graphs)
        return self.graphs

    def total(self, candidates: Sequence[Candidate]) -> float:
        items = {key: steps for each in candidates for key, steps in self.breakdown(each).items()}
        return sum(items.values())

    def _method_cost(self, method: Method) -> MethodCost:
        """Extrapolated from a few graphs of all sizes; infinite if the method refuses them."""
        try:
            trial = method.fit(self.sample).plan(self.sample)
            cost = trial.cost(self._estimated)
            steps = cost.total_steps * (2 if trial.state else 1)
            trial.require(steps, cost.total_bytes)
            steps *= self.graphs / len(self._estimated)
            rows = trial.represent(self.sample)
        except GraphkinError:
            return MethodCost(np.inf, 0)
        once = trial.comparator.steps(rows, None)
        twice = trial.comparator.steps(rows.take(np.tile(np.arange(len(rows)), 2)), None)
        times, quadratic = self.graphs / len(rows), max(twice / 2 - once, 0)
        gram = quadratic * times**2 + max(once - quadratic, 0) * times + 2 * self.graphs**2
        if isinstance(rows, SparseMaps):
            columns = len(np.unique(rows.ids)) * times**0.6
            return MethodCost(steps, gram, len(rows.ids) / len(rows), columns)
        width = rows.values.shape[1] if isinstance(rows, DenseVectors) else 0
        return MethodCost(steps, gram, width, width)

    def _learning_cost(self, candidate: Candidate) -> float:
        """The factors were measured on the public data sets, and are good to about threefold."""
        graphs, tuning = self.graphs, candidate.tuning
        runs = (len(self.training.folds) + 1) * self.training.table.outputs
        costs = [self.method_cost(geometry_of(method)) for method in candidate.methods]
        entries, columns = costs[0].entries, costs[0].columns
        if candidate.nystroem:
            landmarks = min(LANDMARKS, graphs)
            steps = sum(cost.gram for cost in costs) * 2 * landmarks / graphs + 0.3 * landmarks**3
            return steps + 15.0 * runs * len(tuning.C) * graphs * landmarks
        if candidate.predictor == "kernel_ridge":
            return self._ridge_cost(candidate, sum(cost.gram for cost in costs))
        if candidate.predictor == "linear":
            return runs * len(tuning.C) * (5e6 + 60 * graphs * entries + 1000 * columns)
        if candidate.predictor == "random_forest":
            if candidate.sampled:
                graphs = int(tree_chances(self.training, self._pool).sum())
            # A sparse column is quick to split on, but the trees grow deep.
            per_split = 28 * columns**0.5 if columns == entries else 200 + entries
            per_tree = 7e5 + graphs * np.log2(graphs + 1) * per_split
            return float(tuning.trees * len(tuning.min_leaf) * per_tree)
        if candidate.predictor == "gradient_boosting":
            columns = columns if columns == entries else min(columns, BOOSTING_FEATURES)
            per_tree = 1e6 + columns * (2 * graphs + 3000)
            return runs * len(tuning.depth) * max(tuning.rounds) * per_tree
        passes = len(costs) * (runs + 2 if candidate.easymkl else 1)
        settings = len(tuning.C if candidate.predictor == "svm" else tuning.ridge)
        return 2.0 * passes * graphs**2 + settings * (5e6 + runs * graphs**2)

    def _ridge_cost(self, candidate: Candidate, gram_of_all: float) -> float:
        support = self.ridge_graphs
        outside = self._graphs_read(candidate) - support
        steps = (gram_of_all / self.graphs**2 + 4) * support * (support + 2 * outside)
        known = known_values(self.training, self._support)
        for rows, targets in by_known_rows(self.training, self._support):
            own = known[rows][:, targets]
            sizes = [tuning_graphs(own)] * min(len(candidate.tuning.C), 3)
            sizes += [len(rows)] * (len(rows) > sizes[0])
            alone = (equivalent_graphs(own, size) for size in sizes)
            steps += sum(2e6 + 5 * size**2 + _STEPS_PER_CUBE * size**3 for size in alone)
        return steps
