"""An index whose segments are held in several processes, each of which searches its own.

A part cannot tell whether a filter's key or a query's label is unknown to the whole index. So the
parts report what they have, and those checks are made once, on the reports.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from graphkin_kernels.arrays import Flags, Hashes
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.representations import Representation
from graphkin_kernels.search.filter_checks import check_condition
from graphkin_kernels.search.filter_language import Filter, parse_filter
from graphkin_kernels.search.index import Found, Index
from graphkin_kernels.search.labels import warn_of_labels_outside
from graphkin_kernels.search.payload_values import Kind

Result = TypeVar("Result")
Work = Callable[[Index], Result]
"""It can be pickled, and so can its result, but for memoryviews."""


class Parts(Protocol):
    """Indexes that hold each row once between them. A call covers all of them, or raises."""

    def each(self, work: Work[Result]) -> list[Result]:
        """The results of `work` on each part, or on several parts joined."""

    def pairs(self, work: Work[Result], progress: Callable[[float], None]) -> Iterator[Result]:
        """The results of `work` on every two parts joined, or on the only one."""


@dataclass(frozen=True, eq=False)
class SplitIndex:
    """Gives the answers of one `Index` that has the rows of all its `parts`."""

    comparator: Comparator[Any]
    parts: Parts
    count: int
    nbytes: int

    def __len__(self) -> int:
        return self.count

    def search(
        self,
        queries: Representation,
        k: int | None,
        *,
        graphs: GraphBatch,
        where: Filter | None = None,
        **options: Any,
    ) -> Found:
        """As `Index.search`."""
        work = partial(_search, queries, k, np.unique(graphs.node_labels), options)
        found, labels = zip(*self.each(work, where), strict=True)
        if len(vocabulary := np.unique(np.concatenate(labels))):
            warn_of_labels_outside([vocabulary], graphs)
        return Found.merged(found, k)

    def each(self, work: Work[Result], where: Filter | None) -> list[Result]:
        """The results of `work` on the rows of each part that match the filter."""
        conditions = list(parse_filter(where).conditions()) if where else []
        keys = {condition.key for condition in conditions}
        answers = self.parts.each(partial(_with_kinds, keys, partial(_on_matching, where, work)))
        fields = _Fields(self.parts, set().union(*(kinds for kinds, _ in answers)))
        for condition in conditions if self.count else ():
            check_condition(condition, [(fields, np.zeros(0, np.bool_))])
        return [result for _, result in answers]

    def pairs(
        self, work: Work[Result], where: Filter | None, progress: Callable[[float], None]
    ) -> Iterator[Result]:
        """The results of `work` on the rows of every two parts that match the filter."""
        if not sum(self.each(len, where)):
            return iter(())
        return self.parts.pairs(partial(_on_matching, where, work), progress)


def on_each_part(
    index: Index | SplitIndex, work: Work[Result], where: Filter | None
) -> list[Result]:
    """`SplitIndex.each`, for which an ordinary index is a single part."""
    if isinstance(index, SplitIndex):
        return index.each(work, where)
    return [work(_narrowed(index, index.allowed(where)) if where else index)]


class _Fields(NamedTuple):
    """The fields of all parts' live rows, as far as the check of a filter asks about them."""

    parts: Parts
    kinds: set[tuple[str, Kind]]

    def holds(self, key: str, kind: Kind, among: Flags) -> bool:
        return (key, kind) in self.kinds

    def keys(self, among: Flags, most: int) -> list[str]:
        return [key for keys in self.parts.each(partial(_keys, most)) for key in keys]


def _keys(most: int, index: Index) -> set[str]:
    return {key for each in index.segments for key in each.filters.keys(each.alive, most)}


def _with_kinds(
    keys: set[str], work: Work[Result], index: Index
) -> tuple[set[tuple[str, Kind]], Result]:
    def held(key: str, kind: Kind) -> bool:
        return any(each.filters.holds(key, kind, each.alive) for each in index.segments)

    return {(key, kind) for key in keys for kind in Kind if held(key, kind)}, work(index)


def _on_matching(where: Filter | None, work: Work[Result], index: Index) -> Result:
    if not where:
        return work(index)
    matching = parse_filter(where).matching
    rows = [each.alive & matching(each.filters, len(each.alive)) for each in index.segments]
    return work(_narrowed(index, rows))


def _narrowed(index: Index, rows: Sequence[Flags]) -> Index:
    pairs = zip(index.segments, rows, strict=True)
    return replace(index, segments=tuple(replace(each, alive=its) for each, its in pairs))


def _search(
    queries: Representation, k: int | None, labels: Hashes, options: dict[str, Any], index: Index
) -> tuple[Found, Hashes]:
    """The hits, and some of the part's node labels: at least those that are among `labels`."""
    vocabularies = [each.labels.vocabulary for each in index.segments if each.knows_labels]
    nearest = [known.take(known.searchsorted(labels), mode="clip") for known in vocabularies]
    found = index.search(queries, k, check_labels=False, **options)
    return found, np.unique(np.concatenate([labels[:0], *nearest]))
