"""The graphs of a fit or an evaluation: what the request sets aside, and what the job decodes."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress, islice
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from graphkin_kernels import GraphBatch, InvalidGraph, InvalidParameter, limits
from graphkin_kernels.arrays import Ints
from graphkin_kernels.errors import TooExpensive, brief
from graphkin_kernels.learn import SCAFFOLD, Fit, no_key
from graphkin_kernels.runtime import checkpoint, current_budget, require
from graphkin_kernels.search import Filter, filter_records, values_at
from graphkin_service.engine import Engine
from graphkin_service.indexing.updater import fields_of
from graphkin_service.services.search import filter_errors
from graphkin_service.services.selection import select, still_matching
from graphkin_service.storage.records import Collection, LogPage

_GRAPHS_PER_DECODE = 2048
_BYTES_PER_OBJECT = 100
_BYTES_PER_NODE = 8
_STEPS_PER_BYTE = 30
_CURE = "fit on a smaller collection, or raise the service's limits"


class _Heading(msgspec.Struct, gc=False):
    """Decoding this skips over the rest of a graph."""

    id: Any = None
    target: Any = None
    metadata: dict[str, Any] | None = None


_decode_heading: Callable[[bytes], Any] = msgspec.json.Decoder(_Heading).decode


class Annotations(NamedTuple):
    """What a fit reads of each graph besides its nodes and edges."""

    ids: list[Any]
    targets: list[Any]
    metadata: list[dict[str, Any]] | None
    """Only the keys and paths that the fit names, each as a key; None if it names none."""

    @classmethod
    def of(cls, graphs: Iterable[Any], plan: Fit, column: str | None) -> Self:
        """With a `column`, a graph's target is what its metadata holds under that key."""
        ids, targets, keys, held = [], [], set[str](), set[str]()
        columns: dict[str, list[Any]] = {key: [] for key in plan.metadata_keys}
        if column is not None:
            columns[column] = []
        remaining = iter(graphs)
        while part := list(islice(remaining, _GRAPHS_PER_DECODE)):
            ids += [graph.id for graph in part]
            targets += [graph.target for graph in part]
            found, seen = values_at([graph.metadata or {} for graph in part], columns)
            keys.update(seen)
            held.update(found)
            for key, values in columns.items():
                values += found.get(key, [None] * len(part))
        if column is not None:
            if column not in held:
                raise no_key(column, keys, "target_column")
            targets = columns[column]
            _refuse_objects(ids, targets)
        for at, key in enumerate(plan.targets or ()):
            if key not in held and key != "target":
                raise no_key(key, keys | {"target"}, f"targets[{at}]")
        if plan.group_by is not None and plan.group_by not in held | {SCAFFOLD}:
            raise no_key(plan.group_by, keys, "group_by")
        if not plan.metadata_keys:
            return cls(ids, targets, None)
        kept = [key for key in plan.metadata_keys if key in held]
        return cls(
            ids, targets, [{key: columns[key][at] for key in kept} for at in range(len(ids))]
        )


def _refuse_objects(ids: list[Any], targets: list[Any]) -> None:
    for name, target in zip(ids, targets, strict=True):
        if isinstance(target, dict):
            problem = f"the graph {brief(name)} has an object there"
            cure = "name a key with classes or numbers, or a path into the object, as in a.b"
            raise InvalidParameter("target_column", problem, cure)


class _Matching:
    """Which changes in a collection's log are graphs that match a filter."""

    def __init__(self, engine: Engine, name: str, where: Filter) -> None:
        selection = select(engine, name, where)
        self._selected, self._keys = selection.collection, set(selection.keys())
        self._where = where

    def keys(self, page: LogPage) -> set[str]:
        """Graphs that were written since the selection are judged as they are now."""
        since = self._selected.revision if page.collection.uid == self._selected.uid else 0
        later = {key: graph for at, key, graph in page.changes if at > since and graph is not None}
        keys = {key for at, key, _ in page.changes if at <= since and key in self._keys}
        if later:
            keys.update(compress(later, still_matching(self._where, later.values())))
        return keys


@dataclass(frozen=True)
class Snapshot:
    """A collection's graphs as of one revision, as the store holds them.

    The store keeps no earlier revisions, so a job that waits its turn needs this copy.
    """

    collection: Collection
    graphs: list[bytes]
    size: int
    target_column: str | None

    @classmethod
    def take(
        cls, engine: Engine, name: str, target_column: str | None, where: Filter | None
    ) -> Self:
        """Copy the graphs of `name` that match, giving up as soon as the copy passes a limit."""
        matching = _Matching(engine, name, where) if where else None
        by_key: dict[str, bytes] = {}
        size, most = 0, engine.settings.max_memory_bytes
        for page in engine.store.follow(name):
            checkpoint()
            if page.restart:
                by_key, size = {}, 0
            wanted = matching.keys(page) if matching else None
            for _, key, graph in page.changes:
                if key in by_key:
                    size -= len(by_key.pop(key)) + _BYTES_PER_OBJECT
                if graph is not None and (wanted is None or key in wanted):
                    by_key[key] = graph
                    size += len(graph) + _BYTES_PER_OBJECT
            if size > most:
                raise TooExpensive("collection", f"it passes the limit of {most} bytes", _CURE)
            engine.jobs.require_capacity(size)
        if where and not by_key:
            raise _no_match()
        # By id, so that folds depend on the contents alone; shorter first puts numbers in order.
        graphs = [by_key[key] for key in sorted(sorted(by_key), key=len)]
        return cls(page.collection, graphs, size, target_column)

    def annotations(self, plan: Fit) -> Annotations:
        headings = map(_decode_heading, self.graphs)
        return Annotations.of(headings, plan, self.target_column)

    def decode(self) -> GraphBatch:
        """The graphs as a batch. It goes in parts, as Python objects take ten times the memory."""
        parts: list[GraphBatch] = []
        size, most_nodes = 0, int(current_budget().memory / _BYTES_PER_NODE)
        for start in range(0, max(len(self.graphs), 1), _GRAPHS_PER_DECODE):
            graphs = map(msgspec.Raw, self.graphs[start : start + _GRAPHS_PER_DECODE])
            with limits(nodes=most_nodes):
                parts.append(GraphBatch.from_graphs(graphs))
            size += bytes_of(parts[-1])
            # Twice, since joining the parts copies them.
            require(_STEPS_PER_BYTE * self.size, 2 * size, work="reading the graphs", cure=_CURE)
        return GraphBatch.concatenate(parts)


def matching_rows(graphs: Sequence[Any], where: Filter | None) -> Ints:
    """The positions of those of a request's graphs that match."""
    if not where:
        return np.arange(len(graphs))
    with filter_errors():
        rows = np.flatnonzero(filter_records(where, list(map(fields_of, graphs))))
    if not len(rows):
        raise _no_match()
    return rows


def _no_match() -> InvalidParameter:
    return InvalidParameter("filter", "no graph matches it", "loosen it, or leave it out")


def bytes_of(batch: GraphBatch) -> int:
    """About how much memory a batch holds."""
    arrays = sum(value.nbytes for value in vars(batch).values() if isinstance(value, np.ndarray))
    texts = sum(len(str(value)) for value in (*batch.ids, *batch.targets))
    return arrays + texts + _BYTES_PER_OBJECT * (len(batch) + len(batch.label_parts))


@contextmanager
def named_by_position(rows: Ints) -> Iterator[None]:
    """Reword faults in the graphs that a filter kept, which were at these `rows` when sent."""
    try:
        yield
    except InvalidGraph as error:
        field = re.sub(r"(?<=^graphs\[)\d+", lambda found: str(rows[int(found[0])]), error.field)
        raise InvalidGraph(field, error.problem, error.cure) from None


@contextmanager
def named_by_id(ids: list[Any]) -> Iterator[None]:
    """Reword faults in a collection's graphs: the caller sent no `graphs`, and knows only ids."""
    try:
        yield
    except InvalidGraph as error:
        match = re.fullmatch(r"graphs(?:\[(\d+)\]\.(.+))?", error.field)
        if not match:
            raise
        where = f"in the {match[2]} of its graph {brief(ids[int(match[1])])}, " if match[1] else ""
        raise InvalidGraph("collection", where + error.problem, error.cure) from None
