"""Reading the targets that graphs were sent with, and telling which task they call for."""

from collections import Counter
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.errors import InvalidGraph, InvalidParameter, brief
from graphkin_kernels.graphs.labels import canonical
from graphkin_kernels.learn.settings import SCORINGS, Fit, Task
from graphkin_kernels.learn.tasks import Targets

_FEW_CLASSES = 20
_LARGEST_TARGET = 1e100


def read_targets(sent: list[Any], fit: Fit) -> tuple[Targets, Ints, list[str]]:
    """The targets of the graphs that have one, those graphs' rows, and warnings."""
    rows = np.flatnonzero([target is not None for target in sent])
    if len(rows) < 2:
        problem = f"{len(rows)} of the {len(sent)} graphs have a target, too few to learn from"
        cure = 'give the graphs a `target`, or set "predictor": "none" to embed and search only'
        raise InvalidGraph("target", problem, cure)
    warnings = []
    if len(rows) < len(sent):
        warnings.append(f"{len(sent) - len(rows)} graphs have no target and were left out")
    given = [sent[row] for row in rows.tolist()]
    given = [target.tolist() if hasattr(target, "tolist") else target for target in given]
    task = _task_of(given, fit)
    scoring = fit.scoring or SCORINGS[task][0]
    if task == "regression":
        if fit.predictor == "komd" or fit.combine == "easymkl":
            field = "predictor" if fit.predictor == "komd" else "combine"
            problem = "komd and easymkl separate classes, and this is regression"
            raise InvalidParameter(field, problem, "use svm, with `combine` as mean or stack")
        return Targets(task, scoring, (), _numbers(given, rows)), rows, warnings
    classes, values = _classes(given)
    lone = [brief(classes[at]) for at in np.flatnonzero(np.bincount(values) == 1)]
    if len(classes) > _FEW_CLASSES and len(lone) > len(classes) / 2:
        problem = f"{len(lone)} of the {len(classes)} classes have a single graph"
        cure = "check that the targets are classes, or send numbers and ask for regression"
        raise InvalidGraph("target", problem, cure)
    if lone:
        names = ", ".join(lone[:5]) + (", ..." if len(lone) > 5 else "")
        warnings.append(f"a class with one graph is trained on but never scored: {names}")
    return Targets(task, scoring, classes, values), rows, warnings


def _is_number(target: Any) -> bool:
    return isinstance(target, int | float) and not isinstance(target, bool)


def _task_of(given: list[Any], fit: Fit) -> Task:
    if fit.task != "auto":
        return fit.task
    for target in given:
        if isinstance(target, list | tuple | dict):
            problem = f"the target {brief(target)} could be one class, or several things to predict"
            cure = (
                'give each graph one value, or set "task": "classification" '
                "to make each distinct list a class"
            )
            raise InvalidParameter("task", problem, cure)
    if fit.scoring is not None:
        return "regression" if fit.scoring in SCORINGS["regression"] else "classification"
    # A stray "n/a" among measurements should be refused by name, not make each number a class.
    counts = Counter(target for target in given if _is_number(target))
    if len(counts) <= 2:
        return "classification"
    many, mostly_lone = len(counts) > _FEW_CLASSES, 2 * [*counts.values()].count(1) > len(counts)
    if any(number % 1 for number in counts) or (many and mostly_lone):
        return "regression"
    if many or mostly_lone:
        problem = (
            f"the targets are {len(counts)} distinct whole numbers among {len(given)} graphs, "
            "which could be classes or measurements"
        )
        raise InvalidParameter("task", problem, 'set "task" to "classification" or "regression"')
    return "classification"


def _numbers(given: list[Any], rows: Ints) -> Floats:
    for row, target in zip(rows.tolist(), given, strict=True):
        if not _is_number(target) or not abs(target) <= _LARGEST_TARGET:
            problem = f"regression needs a number up to {_LARGEST_TARGET:g}, not {brief(target)}"
            cure = 'send a number or null, or set "task": "classification"'
            raise InvalidGraph(f"graphs[{row}].target", problem, cure)
    if len(set(given)) == 1:
        problem = f"every graph has the target {brief(given[0])}"
        raise InvalidGraph("target", problem, "add graphs with other values")
    return np.array(given, np.float64)


def _classes(given: list[Any]) -> tuple[tuple[Any, ...], Ints]:
    keys = [canonical(target) for target in given]
    first_sent = dict(zip(reversed(keys), reversed(given), strict=True))
    if len(first_sent) == 1:
        problem = f"every graph has the one class {brief(given[0])}"
        raise InvalidGraph("target", problem, "add graphs of another class")
    # Shorter first, so that whole numbers come in their own order.
    ordered = sorted(first_sent, key=lambda key: (len(key) if key.isdigit() else 0, key))
    position = {key: at for at, key in enumerate(ordered)}
    return tuple(first_sent[key] for key in ordered), np.array([position[key] for key in keys])
