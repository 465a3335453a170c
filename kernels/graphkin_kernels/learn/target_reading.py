"""Reading the targets that graphs were sent with, and telling which task each calls for."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.errors import InvalidGraph, InvalidParameter, brief, suggest
from graphkin_kernels.graphs.labels import canonical
from graphkin_kernels.learn.settings import SCORINGS, Fit, TaskName
from graphkin_kernels.learn.targets import Targets, TargetTable
from graphkin_kernels.learn.tasks import Classification, Regression
from graphkin_kernels.search.payload_paths import values_at

Metadata = Sequence[Mapping[str, Any] | None]
"""Each graph's metadata."""

_FEW_CLASSES = 20
_LARGEST_TARGET = 1e100


class _Column(NamedTuple):
    """The values that one target was sent with, and how messages name it."""

    key: str | None
    field: str
    rows: Ints
    given: list[Any]

    @property
    def under(self) -> str:
        return "" if self.key is None else f"under {brief(self.key)}, "

    def refusal(self, problem: str, cure: str) -> InvalidGraph:
        return InvalidGraph(self.field, self.under + problem, cure)

    def naming(self, task: TaskName) -> str:
        """The setting that names this target's task."""
        return f'"task": "{task}"' if self.key is None else f'"task": {{"{self.key}": "{task}"}}'


def read_targets(
    sent: list[Any], fit: Fit, metadata: Metadata | None = None
) -> tuple[TargetTable, Ints, list[str]]:
    """The targets of the graphs that have any, those graphs' rows, and warnings.

    They are those that the graphs were `sent` with, or else the `fit.targets` of their metadata.
    """
    if fit.targets is None:
        columns = [_column(None, "target", sent)]
    else:
        columns = []
        for at, key in enumerate(fit.targets):
            field = f"targets[{at}]"
            is_own = key == "target" and not has_key(key, metadata)
            columns.append(
                _column(key, field, sent if is_own else values_under(key, metadata, field))
            )
    rows = np.unique(np.concatenate([column.rows for column in columns]))
    warnings = []
    if len(rows) < len(sent):
        warnings.append(f"{len(sent) - len(rows)} graphs have no target and were left out")
    read = tuple(
        _read(column, name, fit, len(sent), warnings).take(rows)
        for column, name in zip(columns, _task_names(columns, fit), strict=True)
    )
    return TargetTable(read, fit.scoring or read[0].scoring), rows, warnings


def values_under(key: str, metadata: Metadata | None, field: str) -> list[Any]:
    """Each graph's value at a key or dotted path; None for null, NaN, empty text or no value."""
    if metadata is None:
        cure = "pass `metadata`, with a dict for each graph"
        raise InvalidParameter(field, "a GraphBatch holds no metadata", cure)
    columns, keys = values_at([each or {} for each in metadata], [key])
    if key not in columns:
        raise no_key(key, keys, field)
    values = map(_plain, columns[key])
    return [None if value == "" or value != value else value for value in values]


def has_key(key: str, metadata: Metadata | None) -> bool:
    return any(each and key in each for each in metadata or ())


def no_key(key: str, keys: Collection[str], field: str) -> InvalidParameter:
    """The error for a setting `field` whose `key` is not among the `keys` of the metadata."""
    cure = suggest(key, keys) if keys else "give the graphs metadata, or leave it out"
    return InvalidParameter(field, f"no graph has the key {brief(key)}", cure)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _column(key: str | None, field: str, sent: list[Any]) -> _Column:
    rows = np.flatnonzero([target is not None for target in sent])
    column = _Column(key, field, rows, [_plain(sent[row]) for row in rows.tolist()])
    if len(rows) < 2:
        problem = f"{len(rows)} of the {len(sent)} graphs have a target, too few to learn from"
        cure = 'give the graphs a `target`, or set "predictor": "none" to embed and search only'
        raise column.refusal(problem, cure if key is None else "leave that key out")
    return column


def _task_names(columns: list[_Column], fit: Fit) -> list[TaskName]:
    """A scoring settles what the values leave open, and all if it would otherwise suit none."""
    implied = next((name for name in SCORINGS if fit.scoring in SCORINGS[name]), None)
    named = [fit.task_of(column.key) for column in columns]
    names = [name or _infer(column, implied) for name, column in zip(named, columns, strict=True)]
    if implied is None or implied in names:
        return names
    if all(named):
        raise InvalidParameter("scoring", "it suits none of the targets", "leave it out")
    return [name or implied for name in named]


def _read(column: _Column, name: TaskName, fit: Fit, count: int, warnings: list[str]) -> Targets:
    scoring = fit.scoring if fit.scoring and fit.scoring in SCORINGS[name] else SCORINGS[name][0]
    known = np.zeros(count, np.bool_)
    known[column.rows] = True
    if name == "regression":
        if fit.predictor == "komd" or fit.combine == "easymkl":
            field = "predictor" if fit.predictor == "komd" else "combine"
            problem = f"komd and easymkl separate classes, and {column.under}this is regression"
            raise InvalidParameter(field, problem, "use svm, with `combine` as mean or stack")
        numbers = np.zeros(count)
        numbers[known] = _numbers(column)
        return Targets(Regression(column.key), scoring, numbers, known)
    values = np.zeros(count, np.int64)
    classes, values[known] = _classes(column)
    sizes = np.bincount(values[known])
    lone = [brief(classes[at]) for at in np.flatnonzero(sizes == 1)]
    if len(classes) > _FEW_CLASSES and len(lone) > len(classes) / 2:
        problem = f"{len(lone)} of the {len(classes)} classes have a single graph"
        cure = "check that the targets are classes, or send numbers and ask for regression"
        raise column.refusal(problem, cure)
    if lone:
        names = ", ".join(lone[:5]) + (", ..." if len(lone) > 5 else "")
        warnings.append(
            f"{column.under}a class with one graph is trained on but never scored: {names}"
        )
    # Of 0 and 1, or false and true, the greater is the positive one. Names do not tell.
    are_ordered = all(isinstance(label, int | float) for label in classes)
    positive = classes.index(max(classes)) if are_ordered else int(sizes[1] <= sizes[0])
    return Targets(Classification(column.key, classes), scoring, values, known, positive)


def _is_number(target: Any) -> bool:
    return isinstance(target, int | float) and not isinstance(target, bool)


def _infer(column: _Column, in_doubt: TaskName | None) -> TaskName:
    for target in column.given:
        if isinstance(target, list | tuple | dict):
            problem = f"the target {brief(target)} could be one class, or several things to predict"
            cure = (
                "put each thing under a metadata key and list those in `targets`, "
                f"or set {column.naming('classification')} to make each distinct list a class"
            )
            raise InvalidParameter("task", column.under + problem, cure)
    # A stray "n/a" among measurements should be refused by name, not make each number a class.
    counts = Counter(target for target in column.given if _is_number(target))
    if len(counts) <= 2:
        return "classification"
    many, mostly_lone = len(counts) > _FEW_CLASSES, 2 * [*counts.values()].count(1) > len(counts)
    if any(number % 1 for number in counts) or (many and mostly_lone):
        return "regression"
    if not many and not mostly_lone:
        return "classification"
    if in_doubt:
        return in_doubt
    problem = (
        f"{column.under}the targets are {len(counts)} distinct whole numbers among "
        f"{len(column.given)} graphs, which could be classes or measurements"
    )
    cure = f"set {column.naming('classification')} or {column.naming('regression')}"
    raise InvalidParameter("task", problem, cure)


def _numbers(column: _Column) -> Floats:
    where = "target" if column.key is None else f"metadata.{column.key}"
    for row, target in zip(column.rows.tolist(), column.given, strict=True):
        if not _is_number(target) or not abs(target) <= _LARGEST_TARGET:
            problem = f"regression needs a number up to {_LARGEST_TARGET:g}, not {brief(target)}"
            cure = f"send a number or null, or set {column.naming('classification')}"
            raise InvalidGraph(f"graphs[{row}].{where}", problem, cure)
    if len(set(column.given)) == 1:
        problem = f"every graph has the target {brief(column.given[0])}"
        raise column.refusal(problem, "add graphs with other values")
    return np.array(column.given, np.float64)


def _classes(column: _Column) -> tuple[tuple[Any, ...], Ints]:
    given = column.given
    if any(isinstance(target, dict) for target in given):
        raise column.refusal("a graph has an object as its class", "give classes or numbers")
    keys = [canonical(target) for target in given]
    first_sent = dict(zip(reversed(keys), reversed(given), strict=True))
    if len(first_sent) == 1:
        problem = f"every graph has the one class {brief(given[0])}"
        raise column.refusal(problem, "add graphs of another class")
    # Shorter first, so that whole numbers come in their own order.
    ordered = sorted(first_sent, key=lambda key: (len(key) if key.isdigit() else 0, key))
    position = {key: at for at, key in enumerate(ordered)}
    return tuple(first_sent[key] for key in ordered), np.array([position[key] for key in keys])
