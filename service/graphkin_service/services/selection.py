"""Which graphs of a collection match a filter. No method's features are computed for this."""

import heapq
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphkin_kernels.arrays import Flags
from graphkin_kernels.graphs import decode_outline
from graphkin_kernels.search import (
    NO_FEATURES,
    Filter,
    Index,
    PayloadIndex,
    StringArray,
    parse_filter,
)
from graphkin_service.engine import Engine
from graphkin_service.indexing.indexed import Indexed
from graphkin_service.indexing.updater import fields_of
from graphkin_service.jobs.process import Progress
from graphkin_service.services.search import filter_errors
from graphkin_service.storage.records import Collection

_ROWS_PER_STEP = 2048


@dataclass(frozen=True)
class Selection:
    collection: Collection
    """The state of the collection in which these graphs, and no others, match."""
    index: Index
    rows: list[Flags]
    """For each segment of the index, those that match."""

    @cached_property
    def count(self) -> int:
        return sum(int(np.count_nonzero(rows)) for rows in self.rows)

    def keys(self) -> list[str]:
        """The store's keys of the graphs, in order."""
        parts = zip(self.index.segments, self.rows, strict=True)
        return sorted(key for part, rows in parts for key in part.ids.strings(np.flatnonzero(rows)))

    def keys_after(self, last: str | None) -> Iterator[str]:
        """`keys` from a given point on, at the cost of only those that are taken."""
        parts = zip(self.index.segments, self.rows, strict=True)
        return heapq.merge(*(_keys_after(part.ids, rows, last) for part, rows in parts))


def select(
    engine: Engine, name: str, where: Filter | None, progress: Progress | None = None
) -> Selection:
    """The graphs of the collection `name` that match, with every acknowledged write counted.

    A job gives `progress`, and then waits for the index of the metadata as long as it takes.
    """
    indexed = engine.indexes.current(name, NO_FEATURES, progress)
    assert isinstance(indexed, Indexed)  # this one never goes to Dask
    with filter_errors():
        return Selection(indexed.collection, indexed.index, indexed.index.allowed(where))


def still_matching(where: Filter, graphs: Iterable[bytes]) -> Flags:
    """For stored graphs that may have been written since they were selected."""
    fields = [fields_of(decode_outline(graph)) for graph in graphs]
    return parse_filter(where).matching(PayloadIndex.of(fields), len(fields))


def _keys_after(ids: StringArray, rows: Flags, last: str | None) -> Iterator[str]:
    first = 0
    if last is not None:
        first = bisect_right(range(len(rows)), last, key=lambda row: str(ids.view(row), "utf-8"))
    for start in range(first, len(rows), _ROWS_PER_STEP):
        for row in np.flatnonzero(rows[start : start + _ROWS_PER_STEP]).tolist():
            yield str(ids.view(start + row), "utf-8")
