"""The outer folds of an evaluation: drawn, or read from the splits that it was given."""

from typing import Any, NamedTuple

import numpy as np

from graphkin_kernels.arrays import Ints
from graphkin_kernels.errors import InvalidGraph, InvalidParameter, brief
from graphkin_kernels.graphs.labels import canonical
from graphkin_kernels.learn.settings import OUTER_FOLDS, Evaluation, Split
from graphkin_kernels.learn.targets import TargetTable

_NO_ROWS = np.zeros(0, np.int64)


class Fold(NamedTuple):
    """Rows among the graphs that have a target."""

    train: Ints
    validation: Ints
    test: Ints
    seed: int

    @property
    def seen(self) -> Ints:
        return np.concatenate([self.train, self.validation])


def outer_folds(ids: list[Any], rows: Ints, table: TargetTable, settings: Evaluation) -> list[Fold]:
    seeds = [(settings.seed + repeat) % 2**32 for repeat in range(settings.repeats)]
    if settings.splits is None:
        folds = [
            Fold(kept, _NO_ROWS, held, seed)
            for seed in seeds
            for kept, held in table.folds(settings.folds or OUTER_FOLDS, seed)
        ]
        if not folds:
            problem = "every class has a single graph, so none can be held out"
            raise InvalidGraph("target", problem, "add graphs")
        _check_inner_groups(folds, table)
        return folds
    position = np.full(len(ids), -1)
    position[rows] = np.arange(len(rows))
    by_id: dict[str, list[int]] = {}
    for row, graph_id in enumerate(ids):
        key = canonical(row if graph_id is None else graph_id)
        by_id.setdefault(key, []).append(int(position[row]))
    given = []
    for at, split in enumerate(settings.splits):
        try:
            given.append(_read_split(split, by_id, table))
        except InvalidParameter as error:
            raise error.under(f"splits[{at}]") from None
    folds = [
        Fold(train, validation, test, seed) for seed in seeds for train, validation, test in given
    ]
    _check_inner_groups(folds, table)
    return folds


def divided_groups(folds: list[Fold], table: TargetTable) -> list[str]:
    """Warnings of groups that given splits have put on both sides."""
    if (groups := table.groups) is None:
        return []
    sides = [(each.test, each.seen) for each in folds] + [(f.validation, f.train) for f in folds]
    most = max(len(np.intersect1d(groups[ours], groups[theirs])) for ours, theirs in sides)
    return [f"`splits` divides {most} of the groups, so it may score too well"] if most else []


def _check_inner_groups(folds: list[Fold], table: TargetTable) -> None:
    if (groups := table.groups) is None:
        return
    if any(np.ptp(groups[each.seen]) == 0 for each in folds):
        problem = "a training fold has a single group, so none can be held out to choose settings"
        raise InvalidParameter("group_by", problem, "use more folds, or a key with more values")


def _read_split(split: Split, by_id: dict[str, list[int]], table: TargetTable) -> list[Ints]:
    """Graphs without a target, whose row is -1, are left out."""
    listed: dict[str, str] = {}
    sets = []
    for name in ("train", "validation", "test"):
        rows = []
        for at, graph_id in enumerate(getattr(split, name)):
            key = canonical(graph_id)
            found = by_id.get(key, [])
            if len(found) != 1:
                problem = f"{len(found) or 'no'} graphs have the id {brief(graph_id)}"
                raise InvalidParameter(f"{name}[{at}]", problem, "list ids that name one graph")
            if key in listed:
                problem = f"{brief(graph_id)} is already in {listed[key]}"
                raise InvalidParameter(f"{name}[{at}]", problem, "list each graph once")
            listed[key] = name
            rows += [row for row in found if row >= 0]
        if not rows and name != "validation":
            raise InvalidParameter(name, "none of these graphs has a target", "list some that do")
        sets.append(np.array(rows, np.int64))
    for column in table.columns:
        task, strata = column.task, column.strata
        under = "" if task.key is None else f" under {brief(task.key)}"
        for absent in np.setdiff1d(strata[column.known], strata[sets[0]]):
            what = f"the class {brief(task.classes[absent])}" if task.classes else "a value"
            cure = "add one, or leave such graphs out of the data"
            raise InvalidParameter("train", f"no graph has {what}{under}", cure)
    return sets
