"""Predictions as JSON values, with all that says how far to trust them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from graphkin_kernels.arrays import Flags, Floats
from graphkin_kernels.errors import brief
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.learn.contributions import Explainer
from graphkin_kernels.learn.storage import ModelData
from graphkin_kernels.learn.tasks import Regression, Task, output_slices
from graphkin_kernels.learn.trust.domain import UNKNOWN_LABELS
from graphkin_kernels.learn.trust.intervals import signals_of
from graphkin_kernels.learn.trust.measures import measure
from graphkin_kernels.learn.trust.safeguards import Safeguards
from graphkin_kernels.runtime.warnings import warn

Record = dict[str, Any]

_INSIDE = {"in_domain": True}


class Outputs(NamedTuple):
    """A row for each graph and a column for each of a model's outputs."""

    sums: Floats
    squares: Floats
    """The weighted sums of the squares of the predictors' scores."""


class Assessment:
    """A record for each task and graph, to which the methods add."""

    def __init__(self, model: ModelData, batch: GraphBatch, outputs: Outputs) -> None:
        self._model, self._batch, self._outputs = model, batch, outputs
        self._tasks = list(zip(model.tasks, output_slices(model.tasks), strict=True))
        self._by_task = [_answers(task, outputs.sums[:, own]) for task, own in self._tasks]

    def records(self) -> list[Record]:
        """One for each graph."""
        keys = [task.key for task in self._model.tasks]
        if keys == [None]:
            return self._by_task[0]
        return [
            _in_any_domain(records) | {"targets": dict(zip(keys, records, strict=True))}
            for records in zip(*self._by_task, strict=True)
        ]

    def add_safeguards(self, safeguards: Safeguards, coverage: float) -> None:
        model, (sums, squares) = self._model, self._outputs
        measured = measure(self._batch, model.reads, model.widths)
        roughly = not safeguards.calibrations
        judged = [domain.judge(measured, roughly=roughly) for domain in safeguards.domains]
        for at, (task, own) in enumerate(self._tasks):
            verdicts, records = judged[safeguards.domain_numbers[at]], self._by_task[at]
            for record, reason in zip(records, verdicts.reasons, strict=True):
                record |= _outside(reason) if reason else _INSIDE
            calibration, output = safeguards.calibrations.get(at), own.start
            if calibration and calibration.can_promise(coverage):
                scores = sums[:, output] - model.bias[output], squares[:, output]
                weight = model.weights[:, output].sum()
                signals = signals_of(verdicts.novelty, measured.log_sizes, *scores, weight)
                halves = calibration.half_widths(signals, verdicts.excess, coverage)
                for record, half in zip(records, halves.tolist(), strict=True):
                    record["interval"] = [record["value"] - half, record["value"] + half]
            elif isinstance(task, Regression):
                whose = "the model" if task.key is None else f"the target {brief(task.key)}"
                warn(f"{whose} had too few training graphs for intervals of coverage {coverage}")

    def add_known_labels(self, shares_a_label: Flags) -> None:
        """A model without safeguards can tell only that a graph has none of its labels."""
        for records in self._by_task:
            for record, shares in zip(records, shares_a_label.tolist(), strict=True):
                record |= {"in_domain": None} if shares else _outside(UNKNOWN_LABELS)

    def add_contributions(self, explainer: Explainer) -> None:
        for graph, found in enumerate(explainer.contributions(self._batch, self._readouts)):
            baselines = self._outputs.sums[graph] @ self._readouts(graph) - found.sum(axis=0)
            for records, own, rest in zip(self._by_task, found.T, baselines.tolist(), strict=True):
                records[graph] |= {"contributions": own.tolist(), "baseline": rest}

    def _readouts(self, graph: int) -> Floats:
        sums = self._outputs.sums[graph]
        matrix = np.zeros((len(sums), len(self._tasks)))
        for at, (task, own) in enumerate(self._tasks):
            matrix[own, at] = _readout(task, sums[own])
        return matrix


def _answers(task: Task, sums: Floats) -> list[Record]:
    predictions = task.predictions(sums)
    if isinstance(task, Regression):
        return [{"value": value, "interval": None} for value in predictions.tolist()]
    names, labels = _class_names(task.classes), task.answers(predictions)[0]
    return [
        {"label": label, "probabilities": dict(zip(names, row, strict=True))}
        for label, row in zip(labels, predictions.tolist(), strict=True)
    ]


def _class_names(classes: Sequence[Any]) -> list[str]:
    """JSON keys are text: a string stands for itself, and any other label is its JSON."""
    as_json = [msgspec.json.encode(label).decode() for label in classes]
    names = [
        label if isinstance(label, str) else text
        for label, text in zip(classes, as_json, strict=True)
    ]
    return names if len(set(names)) == len(names) else as_json  # true beside "true"


def _outside(reason: str) -> Record:
    return {"in_domain": False, "domain_reason": reason}


def _in_any_domain(records: Sequence[Record]) -> Record:
    inside = next((record for record in records if record["in_domain"]), records[0])
    return {key: inside[key] for key in ("in_domain", "domain_reason") if key in inside}


def _readout(task: Task, sums: Floats) -> Floats:
    """What is explained: a value, or the log odds of the likeliest class against the others."""
    if isinstance(task, Regression):
        return np.ones(1)
    if len(sums) == 1:
        return np.where(sums > 0, 1.0, -1.0)
    return np.where(np.arange(len(sums)) == sums.argmax(), 1.0, -1 / (len(sums) - 1))
