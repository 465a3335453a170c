"""The trained predictors that a model adds up: plain arrays, served without scikit-learn."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Hashable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Floats, Ints, Nodes
from graphkin_kernels.compare.dense import Euclidean
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.learn.outer_kernel import by_distance, kernel_of
from graphkin_kernels.learn.predictors.features import feature_entries, feature_matrix, linearised
from graphkin_kernels.methods.base import Cost, Method
from graphkin_kernels.methods.parameters import expect
from graphkin_kernels.representations import Representation


class NewGraphs:
    """The graphs to be scored, and the work on them that a model's predictors share."""

    def __init__(self, batch: GraphBatch, brief: Container[str] = ()) -> None:
        """`brief` has the `feature_version` of each method whose cost here need not be checked."""
        self._batch, self._brief = batch, brief
        self._rows: dict[str, Representation] = {}
        self._matrices: dict[Hashable, Floats] = {}

    def represented(self, method: Method) -> Representation:
        """Methods that differ only in their metric share one representation."""
        version = method.feature_version
        if version not in self._rows:
            cost = _NO_COST if version in self._brief else None
            self._rows[version] = method.represent(self._batch, cost)
        return self._rows[version]

    def compared(
        self, method: Method, compare: Callable[[Representation], Floats], key: Hashable
    ) -> Floats:
        """`compare` these graphs, unless that was done under this `key`. Do not change it."""
        if key in self._matrices:
            return self._matrices[key]
        matrix = compare(self.represented(method))
        if len(self._matrices) < _MOST_SHARED_MATRICES:
            self._matrices[key] = matrix
        return matrix


RepresentSupport = Callable[[Method, Ints], Representation]
"""Gives the training graphs at the given positions, as the given method represents them."""
Scorer = Callable[[NewGraphs], Floats]
"""Gives scores: a row per graph and a column per output."""

LEAF = -1
_VOTE_FLOOR = 0.02
_NO_COST = Cost(np.zeros(1))
_MOST_SHARED_MATRICES = 8


@dataclass(frozen=True, eq=False)
class Predictor(ABC):
    """Every field after `methods` is an array."""

    methods: tuple[Method, ...]

    @property
    def arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    @abstractmethod
    def check(self, outputs: int) -> None:
        """Raise ValueError unless these loaded arrays are safe to use."""

    @abstractmethod
    def scorer(self, kept: RepresentSupport) -> Scorer:
        """A function that scores new graphs. `kept` reads the model's support."""


@dataclass(frozen=True, eq=False)
class KernelPredictor(Predictor):
    """A predictor that compares a graph with some of the training graphs, its support."""

    gammas: Floats
    """Each method's outer Gaussian, or 0."""
    support_indices: Ints
    """The positions of those graphs among the training graphs."""

    def _check_kernels(self) -> int:
        expect(self.arrays, "gammas", np.float64, len(self.methods))
        (count,) = expect(self.arrays, "support_indices", np.int64, None)
        ensure(within(self.support_indices, 0, np.inf) and count, "the support is out of range")
        ensure(within(self.gammas, 0, np.inf), "a gamma is negative")
        return count

    def _kernels(self, kept: RepresentSupport) -> list[Callable[[NewGraphs], Floats]]:
        return [
            _kernel_against(method, kept(method, self.support_indices), gamma)
            for method, gamma in zip(self.methods, self.gammas.tolist(), strict=True)
        ]


def _kernel_against(
    method: Method, support: Representation, gamma: float
) -> Callable[[NewGraphs], Floats]:
    comparator = method.comparator
    if gamma and isinstance(comparator, Euclidean):
        comparator, gamma = Euclidean(gamma), 0.0
    if gamma and by_distance(method):
        return lambda new: kernel_of(
            method, method.distances(new.represented(method), support), gamma
        )
    compare = comparator.against(support, normalize=True)
    paid_once = comparator.steps(support.take(slice(0)), support)

    # Kernels that differ only in their outer Gaussian share a comparison, and so its postings.
    key = method.feature_version, repr(comparator), id(support)

    def similarities_of(rows: Representation) -> Floats:
        method.require(
            comparator.steps(rows, support) - paid_once, comparator.scratch(rows, support)
        )
        return compare(rows)

    def kernel(new: NewGraphs) -> Floats:
        similarities = new.compared(method, similarities_of, key)
        return kernel_of(method, similarities, gamma) if gamma else similarities

    return kernel


@dataclass(frozen=True, eq=False)
class KernelMachine(KernelPredictor):
    """A weighted sum of kernel values: svm, komd, and linear models on Nystroem features."""

    kernel_weights: Floats
    """A row per method and a column per output."""
    coefficients: Floats
    bias: Floats

    @classmethod
    def side_by_side(cls, machines: Sequence[Self]) -> Self:
        """One machine with the outputs of several on the same kernels, which it computes once."""
        support = np.unique(np.concatenate([each.support_indices for each in machines]))
        blocks = [np.zeros((len(support), len(each.bias))) for each in machines]
        for block, each in zip(blocks, machines, strict=True):
            block[support.searchsorted(each.support_indices)] = each.coefficients
        weights = np.hstack([each.kernel_weights for each in machines])
        bias = np.concatenate([each.bias for each in machines])
        first = machines[0]
        return cls(first.methods, first.gammas, support, weights, np.hstack(blocks), bias)

    def check(self, outputs: int) -> None:
        expect(self.arrays, "coefficients", np.float64, self._check_kernels(), outputs)
        expect(self.arrays, "kernel_weights", np.float64, len(self.methods), outputs)
        expect(self.arrays, "bias", np.float64, outputs)

    def scorer(self, kept: RepresentSupport) -> Scorer:
        terms = list(zip(self._kernels(kept), self.kernel_weights, strict=True))
        return lambda new: sum(
            ((kernel(new) @ self.coefficients) * weights for kernel, weights in terms), self.bias
        )


@dataclass(frozen=True, eq=False)
class Neighbours(KernelPredictor):
    """The mean encoded target of the most similar training graphs."""

    encoded_targets: Floats
    count: Ints

    def check(self, outputs: int) -> None:
        expect(self.arrays, "encoded_targets", np.float64, self._check_kernels(), outputs)
        expect(self.arrays, "count", np.int64, 1)
        ensure(self.count[0] > 0, "no neighbours vote")

    def scorer(self, kept: RepresentSupport) -> Scorer:
        kernels = self._kernels(kept)

        def scores(new: NewGraphs) -> Floats:
            similarities = np.add.reduce([kernel(new) for kernel in kernels]) / len(kernels)
            return neighbours_vote(
                similarities.astype(np.float32), self.encoded_targets, int(self.count[0])
            )

        return scores


def neighbours_vote(similarities: Floats, encoded_targets: Floats, count: int) -> Floats:
    """All that tie for the last place vote, so the order of the graphs does not matter."""
    last = max(similarities.shape[1] - count, 0)
    voters = similarities >= np.partition(similarities, last, axis=1)[:, last, None]
    return np.asarray((voters @ encoded_targets) / voters.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class FeaturePredictor(Predictor):
    """A predictor that reads one method's embedding."""

    features: Ints
    """The rising ids, or positions in a vector, that are its columns."""
    bias: Floats

    def _check_features(self, outputs: int) -> int:
        (columns,) = expect(self.arrays, "features", np.int64, None)
        expect(self.arrays, "bias", np.float64, outputs)
        ensure(len(self.methods) == 1 and self.methods[0].has_embedding, "there is no embedding")
        ensure(columns and (np.diff(self.features, prepend=-1) > 0).all(), "features do not rise")
        return columns


@dataclass(frozen=True, eq=False)
class Linear(FeaturePredictor):
    coefficients: Floats

    def check(self, outputs: int) -> None:
        expect(self.arrays, "coefficients", np.float64, self._check_features(outputs), outputs)

    def scorer(self, kept: RepresentSupport) -> Scorer:
        (method,) = self.methods
        return lambda new: (
            feature_matrix(linearised(method, new.represented(method)), self.features)
            @ self.coefficients
            + self.bias
        )


@dataclass(frozen=True, eq=False)
class Trees(FeaturePredictor):
    """The sum of one leaf from each tree. Nodes are in preorder: a left child comes next."""

    roots: Nodes
    nodes: Nodes
    """Rows of (column, right child, the bits of a float32 threshold), or (LEAF, leaf, 0)."""
    leaves: Floats
    are_votes: Flags
    """Whether the sum is a share of votes, to be turned into log odds.

    There is one flag, or one for each output where those belong to several targets.
    """

    def check(self, outputs: int) -> None:
        columns = self._check_features(outputs)
        expect(self.arrays, "roots", np.int32, None)
        (flags,) = expect(self.arrays, "are_votes", np.bool_, None)
        ensure(flags in (1, outputs), "the flags and the outputs differ in number")
        count, _ = expect(self.arrays, "nodes", np.int32, None, 3)
        leaves, _ = expect(self.arrays, "leaves", np.float64, None, outputs)
        column, link = self.nodes[:, 0], self.nodes[:, 1]
        inner = np.flatnonzero(column != LEAF)
        ensure(within(self.roots, 0, count) and within(column, LEAF, columns), "a tree is broken")
        ensure(within(link[column == LEAF], 0, leaves), "a leaf is missing")
        # Links only lead forwards, so every walk ends.
        ensure(within(link[inner], inner + 1, count), "a branch leads nowhere")

    def scorer(self, kept: RepresentSupport) -> Scorer:
        (method,) = self.methods
        return lambda new: self._walk(*feature_entries(new.represented(method), self.features))

    def scores(self, matrix: Any) -> Floats:
        """For the rows of a `feature_matrix`."""
        columns, offsets = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
        return self._walk(matrix.data, columns, offsets)

    def _walk(self, values: Floats, columns: Ints, offsets: Ints) -> Floats:
        trees = self.roots, self.nodes, self.nodes.view(np.float32), self.leaves
        sums = self.bias + _walk_trees(offsets, columns, values, len(self.features), *trees)
        return forest_scores(sums, self.are_votes)


def forest_scores(sums: Floats, are_votes: Flags) -> Floats:
    """Sums of leaves, with shares of votes put on the scale of the other predictors' scores."""
    if not are_votes.any():
        return sums
    logs = np.log(np.maximum(sums, 0) + _VOTE_FLOOR)
    if sums.shape[1] == len(are_votes):  # each is a class against the rest
        logs -= np.log(np.maximum(1 - sums, 0) + _VOTE_FLOOR)
    return np.where(are_votes, logs, sums)


KINDS: dict[str, type[Predictor]] = {
    "expansion": KernelMachine,
    "neighbours": Neighbours,
    "linear": Linear,
    "trees": Trees,
}


def ensure(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def within(values: Array, start: Array | float, stop: Array | float) -> bool:
    return bool(((values >= start) & (values < stop)).all())


@compiled
def _walk_trees(
    offsets: Ints,
    columns: Ints,
    values: Floats,
    width: int,
    roots: Nodes,
    nodes: Nodes,
    thresholds: Floats,
    leaves: Floats,
) -> Floats:
    sums = np.zeros((len(offsets) - 1, leaves.shape[1]))
    dense = np.zeros(width, np.float32)
    for row in range(len(sums)):
        for entry in range(offsets[row], offsets[row + 1]):
            dense[columns[entry]] = values[entry]
        for root in roots:
            node = np.uint32(root)
            while nodes[node, 0] != LEAF:
                goes_left = dense[np.uint32(nodes[node, 0])] <= thresholds[node, 2]
                node = np.uint32(node + 1 if goes_left else nodes[node, 1])
            for output in range(leaves.shape[1]):
                sums[row, output] += leaves[nodes[node, 1], output]
        for entry in range(offsets[row], offsets[row + 1]):
            dense[columns[entry]] = 0
    return sums
