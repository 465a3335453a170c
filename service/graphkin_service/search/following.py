"""Bringing an index up to date by following its collection's change log."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

import msgspec
import numpy as np

from graphkin_kernels import GraphkinError, Method, NotFitted, SparseMaps, TooExpensive
from graphkin_kernels.budget import Budget, checkpoint, limits, require
from graphkin_kernels.errors import brief
from graphkin_kernels.graphs.compact import CompactGraph
from graphkin_kernels.graphs.reader import GraphReader
from graphkin_kernels.search import Change, Clear, Deletes, Index, Upserts
from graphkin_service.errors import TooLarge
from graphkin_service.jobs.process import Progress
from graphkin_service.store.base import Collection, Store

# Decoded graphs take ten times the room of their JSON, and are quickest while in the cache.
_BYTES_PER_DECODE = 2**20
_encode = msgspec.json.Encoder().encode


@dataclass(frozen=True)
class Indexed:
    """An index, and the revision of the collection that it shows."""

    collection: Collection
    index: Index
    warnings: tuple[str, ...] = ()
    """What the method left unread in the graphs indexed so far, deleted ones included."""

    def compacted(self, most: float = 1.0) -> "Indexed":
        return replace(self, index=self.index.compacted(most))


class Payload(msgspec.Struct, array_like=True):
    """What an index keeps of a graph for answers, which thus show one revision throughout."""

    id: Any
    target: Any
    metadata: dict[str, Any] | None


read_payload = msgspec.json.Decoder(Payload).decode


class Follower(NamedTuple):
    store: Store
    name: str
    method: Method
    most_bytes: int
    progress: Progress = lambda done: None

    def caught_up(self, known: Indexed | None) -> Indexed:
        reached: list[Collection] = []
        index = known.index if known else Index(self.method.comparator)
        since, warnings = (known.collection, set(known.warnings)) if known else (None, set())
        with limits(nodes=Budget().nodes):  # the limit on requests is not one on collections
            index = index.updated(self._changes(since, reached, warnings))
        self._check_size(index.nbytes)
        return Indexed(reached[0], index, tuple(sorted(warnings)))

    def _changes(
        self, since: Collection | None, reached: list[Collection], warnings: set[str]
    ) -> Iterator[Change]:
        """The log as an index takes it. `reached` is left holding the last revision read."""
        packing = 2 if self.method.representation is SparseMaps else 1  # the best an index does
        done, steps, size = 0, 0.0, 0
        for collection, changes, restart in self.store.follow(self.name, since):
            reached[:] = [collection]
            if restart:
                yield Clear()
                warnings.clear()
                done, steps, size = 0, 0.0, 0
            yield Deletes([key for _, key, graph in changes if graph is None])
            graphs = [(number, key, graph) for number, key, graph in changes if graph is not None]
            parts = np.cumsum([len(graph) for _, _, graph in graphs]) // _BYTES_PER_DECODE
            for _, run in groupby(zip(parts.tolist(), graphs, strict=True), lambda pair: pair[0]):
                checkpoint()
                numbers, keys, documents = zip(*(change for _, change in run), strict=True)
                upserts, its_steps = self._upserts(keys, documents, warnings)
                done, steps, size = done + len(keys), steps + its_steps, size + upserts.nbytes
                total = max(done, min(done + collection.revision - numbers[-1], collection.count))
                self._require(steps * total / done)
                self._check_size(size * total / done / packing)
                self.progress(done / total)
                yield upserts

    def _upserts(
        self, keys: Sequence[str], documents: Sequence[bytes], warnings: set[str]
    ) -> tuple[Upserts, float]:
        reader = GraphReader()
        reader.extend(msgspec.Raw(b"[%b]" % b",".join(documents)), "graphs")
        try:
            batch = reader.batch()
            cost = self.method.cost(batch)
            rows = self.method.represent(batch, cost)
        except TooExpensive:
            raise
        except GraphkinError as error:
            if len(keys) > 1:  # find the graph that is to blame, if a single one is
                for at in range(len(keys)):
                    self._upserts(keys[at : at + 1], documents[at : at + 1], set())
                raise
            unfitted = isinstance(error, NotFitted)
            cure = "fit a model on the collection and search with that" if unfitted else error.cure
            problem = f"its graph {brief(keys[0])} cannot be indexed: {error.problem}"
            raise type(error)("collection", problem, cure) from None
        warnings.update(self.method.warnings(batch))
        fields = list(map(_fields_of, reader.graphs))
        payloads = [_encode((graph.id, graph.target, graph.metadata)) for graph in reader.graphs]
        return Upserts.of(keys, rows, fields, payloads), cost.total_steps

    def _require(self, steps: float) -> None:
        cure = (
            f"build it as a job with POST /collections/{self.name}/indexes, or use another method"
        )
        require(steps, 0, work=f"indexing the collection under {self.method.name}", cure=cure)

    def _check_size(self, size: float) -> None:
        if size > self.most_bytes:
            problem = f"its index would pass the limit of {self.most_bytes} bytes for all indexes"
            cure = "raise GRAPHKIN_INDEX_BYTES, or use a method with smaller representations"
            raise TooLarge("collection", problem, cure)


def _fields_of(graph: CompactGraph) -> dict[str, Any]:
    metadata = graph.metadata or {}
    return metadata if graph.target is None else metadata | {"target": graph.target}
