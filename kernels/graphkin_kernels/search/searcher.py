"""The interface of a searcher: an immutable structure over the rows of one segment."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Floats, Ints
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.representations import Representation
from graphkin_kernels.runtime.lazy import lazy
from graphkin_kernels.search.top_k import TopKHeap

Rows = TypeVar("Rows", bound=Representation)
Arrays = Mapping[str, Array]


class Terms(NamedTuple):
    """The terms on which one segment is searched."""

    allowed: Flags
    """Which rows may be found."""
    k: int
    exact: bool = False
    one_way: bool = False
    """The rows are themselves being used as queries, so a pair need be found only once."""


class Searcher(ABC, Generic[Rows]):
    """Everything it holds is in `arrays`, from which the constructor makes it again."""

    prunes_by_threshold = False
    """Whether a higher threshold makes a search for its own rows much cheaper."""
    needs_floor = False
    """Whether `find` is far slower without the hits of larger segments, so must wait for them."""

    def __init__(self, comparator: Comparator[Any], arrays: Arrays) -> None:
        self.comparator, self.arrays = comparator, arrays

    def __reduce__(self) -> tuple[Any, ...]:
        """What it derives from its arrays, their addresses included, holds in one process only."""
        return type(self), (self.comparator, dict(self.arrays))

    @classmethod
    @abstractmethod
    def build(cls, comparator: Comparator[Any], rows: Rows) -> Self:
        """A searcher over `rows`, which it scores by `comparator`."""

    @classmethod
    def build_in_order(cls, comparator: Comparator[Any], rows: Rows, order: Ints) -> Self:
        """`build` over `rows.take(order)`, where no row is taken twice."""
        return cls.build(comparator, rows.take(order))

    @abstractmethod
    def take(self, rows: Ints) -> Rows:
        """These rows as they were given."""

    @abstractmethod
    def find(self, queries: Rows, terms: Terms, heap: TopKHeap) -> bool:
        """Put into `heap` each allowed row that belongs there. False if some may be missed."""

    @abstractmethod
    def steps(self, queries: Rows, terms: Terms) -> float:
        """The estimated cost of `find`, which itself refuses what would need too much memory."""

    def scores(self, queries: Rows, rows: Ints) -> Floats:
        """The scores of these rows, a line for each query. Equal rows must score equally."""
        return self.comparator.matrix(queries, self.take(rows), normalize=True)

    def ceilings(self, query: Rows, count: int) -> Floats:
        """For one query and each of the `count` rows, a quick bound that no score passes."""
        return np.ones(count)

    def steps_for_mean(self, queries: Rows, terms: Terms) -> float:
        """The estimated cost of `find_by_mean`."""
        return self.steps(queries, terms._replace(exact=True))

    def steps_for_own(self, source: Self, rows: Flags, terms: Terms, floor: float) -> float:
        """`steps` where the queries are these rows of `source`, and seek scores from `floor` up."""
        return self.steps(source.take(np.flatnonzero(rows)), terms)

    def obstacle(self, queries: Rows, terms: Terms) -> int | None:
        """An allowed row that is past the budget on its own account, if there is one."""
        return None

    @property
    def approximation(self) -> str | None:
        """What `find` does in place of a scan when it may miss rows; None if it never does."""
        return None

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())

    @lazy
    def scanned_bytes(self) -> int:
        """Of the first of its arrays, which queries read throughout, not just for a few rows."""
        return sum(array.nbytes for array in self.arrays.values())


def prefixed(prefix: str, arrays: Arrays) -> dict[str, Array]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> dict[str, Array]:
    """Undo `prefixed`."""
    start = prefix + "."
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


def searcher_class(comparator: Comparator[Any]) -> type[Searcher[Any]]:
    found: type[Searcher[Any]] = resolve_name(comparator.searcher)
    return found
