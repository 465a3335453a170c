"""Each node's contribution to a model's prediction."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphkin_kernels.arrays import Floats
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.learn.predictors.base import KernelPredictor
from graphkin_kernels.learn.storage import ModelData
from graphkin_kernels.learn.trust.by_colours import Terms, among_nodes, is_additive, terms_of
from graphkin_kernels.learn.trust.by_removal import removal_effects
from graphkin_kernels.methods.base import Method
from graphkin_kernels.representations import Representation
from graphkin_kernels.runtime.budget import Account, checkpoint, require
from graphkin_kernels.runtime.lazy import lazy

_STEPS_PER_GRAPH = 2e9
_FEWEST_COPIES, _MOST_COPIES = 16, 2048
_CALL_STEPS = 2e5  # of the Python around one method
_WORK, _CURE = "explaining these predictions", "explain fewer graphs at a time"


@dataclass(frozen=True, eq=False)
class Explainer:
    model: ModelData
    sums: Callable[[GraphBatch], Floats]
    """The model's outputs for some graphs."""

    @lazy
    def is_exact(self) -> bool:
        return all(map(is_additive, self.model.predictors))

    def contributions(self, batch: GraphBatch, readouts: Callable[[int], Floats]) -> list[Floats]:
        """For each graph, a row per node and a column per explained score.

        `readouts(graph)` is the matrix that turns the model's outputs into those scores.
        """
        steps = self._steps(batch)
        copies = (_STEPS_PER_GRAPH // steps).clip(_FEWEST_COPIES, _MOST_COPIES).astype(np.int64)
        repeats = 5 if self.is_exact else np.minimum(copies, batch.node_counts) + 1
        calls = _CALL_STEPS * len(self.model.predictors) * len(batch)
        require(float((steps * repeats).sum()) + calls, 0, work=_WORK, cure=_CURE)
        found = []
        with Account(work=_WORK, cure=_CURE):
            for at in range(len(batch)):
                checkpoint()
                graph, readout = batch.take(slice(at, at + 1)), readouts(at)
                if self.is_exact:
                    found.append(self._split(graph, readout))
                else:
                    found.append(self._remove(graph, readout, int(copies[at])))
        return found

    def _split(self, graph: GraphBatch, readout: Floats) -> Floats:
        model, found = self.model, np.zeros((len(graph.node_labels), readout.shape[1]))
        members = zip(model.predictors, self._terms, model.weights, model.columns, strict=True)
        for predictor, own_terms, weights, columns in members:
            weighted = weights[columns, None] * readout[columns]
            for method, terms in zip(predictor.methods, own_terms, strict=True):
                found += among_nodes(method, graph, terms, weighted)
        return found

    def _remove(self, graph: GraphBatch, readout: Floats, copies: int) -> Floats:
        if len(graph.node_labels) == 1:  # without it there is no graph, and so only the bias
            return np.asarray((self.sums(graph) - self.model.bias) @ readout)
        return removal_effects(graph, lambda graphs: self.sums(graphs) @ readout, copies)

    def _steps(self, batch: GraphBatch) -> Floats:
        """About what predicting each graph takes."""
        methods = {m.feature_version: m for p in self.model.predictors for m in p.methods}
        steps = 100.0 * (batch.node_counts + batch.edge_counts)
        steps += sum(method.cost(batch).steps for method in methods.values())
        for method, support in self._supports:
            # The largest graph stands for all, scaled down by size.
            largest = int(batch.node_counts.argmax())
            row, comparator = method.represent(batch.take([largest])), method.comparator
            each = comparator.steps(row, support) - comparator.steps(row.take(slice(0)), support)
            steps += each * batch.node_counts / batch.node_counts[largest]
        return np.asarray(steps)

    @lazy
    def _terms(self) -> list[list[Terms]]:
        return [terms_of(each, self.model.support.represent) for each in self.model.predictors]

    @lazy
    def _supports(self) -> list[tuple[Method, Representation]]:
        """Of the methods without an embedding, in which comparing takes nearly all the time."""
        return [
            (method, self.model.support.represent(method, predictor.support_indices))
            for predictor in self.model.predictors
            if isinstance(predictor, KernelPredictor)
            for method in predictor.methods
            if not method.has_embedding
        ]
