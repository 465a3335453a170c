"""The graphs that one fit may see, and the work on them that candidates and folds share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any, TypeVar, cast

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.learn.folds import rarest_classes
from graphkin_kernels.learn.outer_kernel import matrix_of
from graphkin_kernels.learn.sampling import chances, draw
from graphkin_kernels.learn.targets import Targets, TargetTable
from graphkin_kernels.methods.base import Method
from graphkin_kernels.representations import Representation
from graphkin_kernels.runtime.budget import current_budget
from graphkin_kernels.runtime.lazy import lazy

Value = TypeVar("Value")

_MEMO_SHARE = 1 / 8  # of the memory budget
_FARTHEST = 1e18  # its square still fits in float32


def geometry_of(method: Method) -> Method:
    """The method without the `gamma` that only turns its distances into similarities."""
    scales = "gamma" in method.parameters and method.comparator.has_distance
    return method.changed(gamma=1.0) if scales else method


class Memo:
    """A cache that stops adding when full. Results are read in cycles, so eviction cannot help."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, Lock] = {}
        self._used = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()

    def can_hold(self, size: float) -> bool:
        return self._used + size <= _MEMO_SHARE * current_budget().memory

    def __contains__(self, key: Hashable) -> bool:
        return key in self._kept

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._locks.setdefault(key, Lock()):
            if key in self._kept:
                return cast(Value, self._kept[key])
            value = make()
            arrays = [value, *getattr(value, "__dict__", {}).values()]
            size = sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))
            if self.can_hold(size):
                self._kept[key], self._used = value, self._used + size
            return value


@dataclass(frozen=True, eq=False)
class Workspace:
    """Representations and matrices of some graphs. Methods that come here are already fitted."""

    batch: GraphBatch
    within: "tuple[Workspace, Ints] | None" = None
    """A larger workspace and our rows in it. Only methods that learn nothing are taken from it."""
    memo: Memo = field(default_factory=Memo)

    def subset(self, rows: Ints) -> "Workspace":
        return Workspace(self.batch.take(rows), (self, rows))

    def _shared(self, method: Method) -> "tuple[Workspace, Ints] | None":
        if self.within is None or method.state or method.needs_fit(self.within[0].batch):
            return None
        return self.within

    def represent(self, method: Method, rows: Ints | None = None) -> Representation:
        """All the graphs, or those at these rising `rows`."""
        method = geometry_of(method)
        if rows is not None and len(rows) < len(self.batch):
            # Where most of the graphs are wanted, the rest soon will be.
            if 2 * len(rows) > len(self.batch) or method.feature_version in self.memo:
                return self.represent(method).take(rows)
            return method.represent(self.batch.take(rows))

        def make() -> Representation:
            if shared := self._shared(method):
                return shared[0].represent(method).take(shared[1])
            return method.represent(self.batch)

        return self.memo.get(method.feature_version, make)

    def matrix(self, method: Method) -> Floats:
        """`matrix_of` all the graphs, in float32."""
        method = geometry_of(method)

        def make() -> Floats:
            if shared := self._shared(method):
                whole, rows = shared
                if method in whole.memo or whole.memo.can_hold(4 * len(whole.batch) ** 2):
                    return whole.matrix(method).take(rows, 0).take(rows, 1)
            planned = method.plan(self.batch)
            matrix = matrix_of(planned, self.represent(planned), None)
            return np.minimum(matrix, _FARTHEST, out=matrix).astype(np.float32)

        return self.memo.get(method, make)


@dataclass(frozen=True, eq=False)
class Training:
    """All that a fit sees. Test graphs and their targets are not here."""

    workspace: Workspace
    table: TargetTable
    rows: Ints
    """The graphs to learn from: all but a given validation set."""
    folds: list[tuple[Ints, Ints]]
    """Pairs of rows to learn from and rows to validate on."""
    seed: int

    @property
    def batch(self) -> GraphBatch:
        return self.workspace.batch

    @property
    def targets(self) -> Targets:
        """The only target of one of `per_target`."""
        (column,) = self.table.columns
        return column

    @property
    def groups(self) -> Ints | None:
        return self.table.groups

    def per_target(self) -> list["Training"]:
        """For each target, a fit that learns only from the graphs that have a value for it.

        All of them hold out the same graphs.
        """
        return [
            replace(
                self,
                table=replace(self.table, columns=(column,)),
                rows=self.rows[column.known[self.rows]],
                folds=[(rows[column.known[rows]], held) for rows, held in self.folds],
            )
            for column in self.table.columns
        ]

    def bootstrap(self, rng: np.random.Generator) -> Ints:
        """How often each of `rows` is drawn with replacement. Groups are drawn whole."""
        count = int(self._units.max()) + 1
        return np.bincount(rng.integers(count, size=count), minlength=count)[self._units]

    @lazy
    def _units(self) -> Ints:
        if self.groups is None:
            return np.arange(len(self.rows))
        return np.unique(self.groups[self.rows], return_inverse=True)[1]

    @property
    def held_out(self) -> Ints:
        """The rows that validation scores are for, in their order."""
        return np.concatenate([held for _, held in self.folds])

    @property
    def holds_out(self) -> bool:
        """False where the graphs are so few that the same ones teach and validate."""
        return not len(self.rows) == len(self.folds[0][0]) == len(self.batch)

    def validating_on(self, most: int) -> "Training":
        """This fit with about `most` graphs of its folds scored, if they hold more."""
        step = -(-len(self.held_out) // most)
        if step == 1 or len(self.folds) == 1:
            return self
        rng = np.random.default_rng(self.seed)
        folds = [(rows, np.sort(rng.permutation(held)[::step])) for rows, held in self.folds]
        return replace(self, folds=folds)

    @lazy
    def strata(self) -> Ints:
        """For each graph, a number for its rarest class under any target."""
        return rarest_classes([column.strata for column in self.table.columns])

    def sample(self, most: int, times_the_rare: float, least: int) -> Ints:
        """Some of `rows`, rising, with the arguments of `chances`."""
        strata, rng = self.strata[self.rows], np.random.default_rng(self.seed)
        return self.rows[draw(strata, chances(strata, most, times_the_rare, least), rng)]

    def planned(self, method: Method) -> Method:
        """The fitted method, in the form that compares these graphs fastest."""
        return self.fitted(method).plan(self.batch)

    def fitted(self, method: Method) -> Method:
        geometry = geometry_of(method)

        def make() -> Method:
            everything = len(self.rows) == len(self.batch)
            return geometry.fit(self.batch if everything else self.batch.take(self.rows))

        fitted = self.workspace.memo.get(("fitted", geometry), make)
        return fitted if geometry is method else fitted.changed(gamma=method.parameters["gamma"])
