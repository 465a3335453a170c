"""A fitted model: immutable, self-contained, and served by our own compiled code."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from graphkin_kernels.arrays import Flags, Floats, Hashes, Ints, all_finite
from graphkin_kernels.errors import (
    GraphkinError,
    InvalidModel,
    InvalidParameter,
    TooExpensive,
    brief,
)
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.vocabulary import (
    label_vocabulary,
    shares_a_label,
    warn_of_unknown_labels,
    with_first_entries,
)
from graphkin_kernels.learn import storage
from graphkin_kernels.learn.assessment import Assessment, Outputs
from graphkin_kernels.learn.contributions import Explainer
from graphkin_kernels.learn.predictors.base import NewGraphs, Scorer, ensure
from graphkin_kernels.learn.settings import TaskName
from graphkin_kernels.learn.support import support_needed
from graphkin_kernels.learn.tasks import joint_name, output_slices
from graphkin_kernels.learn.trust.intervals import COVERAGE
from graphkin_kernels.methods.base import Method
from graphkin_kernels.representations import DenseVectors
from graphkin_kernels.runtime.lazy import lazy
from graphkin_kernels.runtime.threads import map_threads
from graphkin_kernels.runtime.warnings import collect_warnings, warn

_CELLS_PER_CHUNK = 1_500_000  # of each matrix of new graphs against kept ones
_MOST_PER_CHUNK = 2048
_SMALL_NODES, _SMALL_EDGES, _BRIEF_STEPS = 64, 256, 1e7


@dataclass(frozen=True, eq=False, repr=False)
class Model(storage.ModelData):
    """A fitted model, made by `fit_model` or `from_bytes`. Threads can share it.

    Its fields, such as `method`, `tasks` and `report`, are described in `ModelData`.
    """

    def __repr__(self) -> str:
        return f"<Model for {self.task or 'embedding'} with {len(self.predictors)} predictors>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_bytes, (self.to_bytes(),)

    @lazy
    def version(self) -> str:
        """A checksum of the whole model in hexadecimal: the `model_version` of answers."""
        return storage.checksum_in(self.to_bytes())

    @property
    def task(self) -> str | None:
        """`classification`, `regression`, `mixed` for targets of both kinds, or None."""
        return joint_name(self.tasks)

    @property
    def targets(self) -> list[str]:
        """The metadata keys that it predicts, if it was fitted with `targets`."""
        return [task.key for task in self.tasks if task.key is not None]

    @property
    def classes(self) -> tuple[Any, ...]:
        """The classes of `target`, as they were sent. Those of `targets` are in `tasks`."""
        return next((task.classes for task in self.tasks if task.key is None), ())

    @property
    def holds_graphs(self) -> bool:
        """Whether it keeps training graphs, as it must for a method without an embedding."""
        return bool(len(self.support.graphs))

    def to_bytes(self) -> bytes:
        """The model as a safetensors file, for `from_bytes`."""
        return storage.write(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The model that `to_bytes` saved as `data`. Raises InvalidModel if that is unsound."""
        model = cls(**storage.read(data))
        vars(model)["version"] = storage.checksum_in(data)
        try:
            if model.predictors:
                model._check_on_probe()
        except TooExpensive:
            raise
        except (GraphkinError, ValueError, IndexError) as error:
            problem = f"its parts do not fit together ({error})"
            raise InvalidModel("model", problem, storage.CURE) from error
        return model

    def classify(self, batch: GraphBatch) -> tuple[list[Any], Floats]:
        """Classify the graphs of `batch`.

        Returns each one's likeliest class, and an array of probabilities with a row for each
        graph and a column for each of `classes`.
        """
        self._require_task("classification")
        labels, probabilities = self.tasks[0].answers(self.predictions(batch)[0])
        return labels, probabilities

    def predict(self, batch: GraphBatch) -> Floats:
        """The predicted number for each graph of `batch`, from a regression model."""
        self._require_task("regression")
        return self.predictions(batch)[0]

    def predict_targets(self, batch: GraphBatch) -> dict[str, Any]:
        """For each of `targets`, what `classify` or `predict` would give for that key alone."""
        if not self.targets:
            problem = "it was not fitted with `targets`"
            raise InvalidParameter("model", problem, "use classify or predict")
        found = zip(self.targets, self.tasks, self.predictions(batch), strict=True)
        return {key: task.answers(predictions) for key, task, predictions in found}

    def predictions(self, batch: GraphBatch) -> list[Floats]:
        """For each of `tasks`, the class probabilities or the numbers of the graphs of `batch`."""
        sums, slices = self._sums(batch), output_slices(self.tasks)
        warn(*self.warnings(batch))
        return [
            task.predictions(sums[:, own]) for task, own in zip(self.tasks, slices, strict=True)
        ]

    def assess(
        self, batch: GraphBatch, *, coverage: float = COVERAGE, explain: bool = False
    ) -> list[dict[str, Any]]:
        """Each graph's prediction with how far to trust it, as the HTTP API gives them.

        A prediction has `label` and `probabilities`, or `value` and an `interval` that holds the
        truth for about the share `coverage` of graphs. `in_domain` says if the graph is like the
        training graphs, and `domain_reason` why not. `explain` adds `contributions`, one for each
        node, and the `baseline` that they are added to. Under several targets, each key's
        prediction is in `targets`.
        """
        self._require_predictor()
        if not (isinstance(coverage, float) and 0 < coverage < 1):
            cure = "give a share between 0 and 1, such as 0.9"
            raise InvalidParameter("coverage", f"{brief(coverage)} is not a valid value", cure)
        if not len(batch):
            return []
        outputs, read = self._outputs(batch), batch.restricted(self.carried)
        warn(*self.warnings(batch))
        assessment = Assessment(self, read, outputs)
        if self.safeguards:
            assessment.add_safeguards(self.safeguards, coverage)
        else:
            assessment.add_known_labels(self._shares_a_label(batch))
        if explain:
            assessment.add_contributions(self._explainer)
        return assessment.records()

    @property
    def explains_exactly(self) -> bool:
        """Whether it is additive, so that `contributions` are exact and `baseline` is constant."""
        return self._explainer.is_exact

    def is_exact(self, batch: GraphBatch) -> bool:
        """Whether all its methods give exact scores, not estimates, for the graphs of `batch`."""
        return all(method.is_exact(batch) for method in self.methods)

    def warnings(self, batch: GraphBatch) -> list[str]:
        """Messages about `batch`: data unread or missing, estimated scores, unknown labels."""
        with collect_warnings() as unknown:
            if "node_labels" in batch.carried and "node_labels" in self.reads:
                matched = _with_matched_labels(self.methods, batch)
                warn_of_unknown_labels(matched, self.vocabulary, "the model's training graphs")
        if not self.predictors:
            return self.method.warnings(batch) + unknown
        unread, lacking = batch.carried - self.reads, self.reads - batch.carried
        inexact = sorted({method.name for method in self.methods if not method.is_exact(batch)})
        if not len(batch.edges):
            lacking &= {"node_labels", "node_attributes"}
        return [
            *(f"the model did not read {kind}" for kind in sorted(unread)),
            *(f"the model learnt from {kind}, which these graphs lack" for kind in sorted(lacking)),
            *(f"the scores of {name} are estimates here, not exact values" for name in inexact),
            *unknown,
        ]

    def _shares_a_label(self, batch: GraphBatch) -> Flags:
        if "node_labels" not in self.reads:
            return np.ones(len(batch), np.bool_)
        return shares_a_label(_with_matched_labels(self.methods, batch), self.vocabulary)

    @lazy
    def _explainer(self) -> Explainer:
        return Explainer(self, self._sums)

    @lazy
    def _members(self) -> list[tuple[Scorer, Ints | slice, Floats]]:
        """Each predictor's scorer, the outputs that it adds to, and its weights in them."""
        every = np.arange(len(self.bias))
        return [
            (
                predictor.scorer(self.support.represent),
                slice(None) if np.array_equal(columns, every) else columns,
                weights[columns],
            )
            for predictor, columns, weights in zip(
                self.predictors, self.columns, self.weights, strict=True
            )
        ]

    @lazy
    def _brief_methods(self) -> frozenset[str]:
        """The versions of those that take no time on even a complete small graph.

        For a single molecule, estimating their cost would take as long as their work.
        """
        if max(self.widths.values()) > _SMALL_NODES:  # the probe itself would be large
            return frozenset()
        worst, brief = _probe(self.widths, _SMALL_NODES).restricted(self.carried), set()
        for method in self.methods:
            with suppress(GraphkinError):
                if method.cost(worst).total_steps < _BRIEF_STEPS:
                    brief.add(method.feature_version)
        return frozenset(brief)

    def _check_on_probe(self) -> None:
        probe = _probe(self.widths, 2)
        for method, _ in support_needed(self.predictors)[0]:
            kept = self.support.embeddings[method.feature_version].rows
            if isinstance(kept, DenseVectors):
                width = np.asarray(method.represent(probe)).shape[1]
                ensure(kept.values.shape[1] == width, "its vectors have the wrong width")
        self._sums(probe)

    def _require_predictor(self) -> None:
        if self.task is None:
            problem = "it was fitted without a predictor"
            raise InvalidParameter("model", problem, "fit one on graphs that have targets")

    def _require_task(self, task: TaskName) -> None:
        self._require_predictor()
        if self.targets:
            raise InvalidParameter("model", "it was fitted with `targets`", "use predict_targets")
        if self.task != task:
            cure = "use predict" if self.task == "regression" else "use classify"
            raise InvalidParameter("model", f"it was fitted for {self.task}", cure)

    def _sums(self, batch: GraphBatch) -> Floats:
        return self._outputs(batch).sums

    def _outputs(self, batch: GraphBatch) -> Outputs:
        # Data that no training graph had would only turn known features into unknown ones.
        batch = batch.restricted(self.carried)
        batch.check_widths(self.widths, "the model's")
        sums, squares = np.zeros((2, len(batch), len(self.bias)))
        sums += self.bias
        members = self._members
        is_small = len(batch.node_labels) <= _SMALL_NODES and len(batch.edges) <= _SMALL_EDGES
        brief = self._brief_methods if len(batch) == 1 and is_small else frozenset()
        size = min(_CELLS_PER_CHUNK // (len(self.support) + 1) + 1, _MOST_PER_CHUNK)

        def add_up(start: int) -> None:
            new = NewGraphs(batch.take(slice(start, start + size)), brief)
            own_sums, own_squares = sums[start : start + size], squares[start : start + size]
            for scorer, columns, weights in members:
                weighted = weights * (scores := scorer(new))
                own_sums[:, columns] += weighted
                own_squares[:, columns] += weighted * scores

        map_threads(add_up, range(0, len(batch), size))
        if not all_finite(sums):
            problem = "its scores for these graphs overflow"
            raise InvalidParameter("model", problem, "send graphs like those it was fitted on")
        return Outputs(sums, squares)


def vocabulary_for(methods: Sequence[Method], batch: GraphBatch) -> Hashes:
    """The node labels that these methods learn from, if any of them reads labels."""
    reads_labels = any("node_labels" in method.use for method in methods)
    if not reads_labels:
        return np.zeros(0, np.uint64)
    return label_vocabulary(_with_matched_labels(methods, batch))


def _with_matched_labels(methods: Iterable[Method], batch: GraphBatch) -> GraphBatch:
    """First entries are enough only if no method needs whole labels."""
    enough = all(method.reads_first_entries for method in methods if "node_labels" in method.use)
    return with_first_entries(batch) if enough else batch


def _probe(widths: Mapping[str, int], nodes: int) -> GraphBatch:
    """A complete graph with distinct labels, which any model with these widths can read."""
    edges = np.transpose(np.triu_indices(nodes, 1))
    counts = {"node_attributes": nodes, "edge_attributes": len(edges)}
    numbers = {kind: [[0.0] * widths[kind]] * counts[kind] for kind in counts if widths[kind]}
    graph = {"edges": edges.tolist(), "node_labels": list(range(nodes)), **numbers}
    return GraphBatch.from_graphs([graph])
