"""Graphs as the matchers read them: numbered labels, and each edge listed from both its ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from graphkin_kernels.arrays import (
    Array,
    Flags,
    Floats,
    Hashes,
    Ints,
    Nodes,
    join_offsets,
    offsets_of,
    sizes_of,
    take_runs,
)
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.edges import list_neighbours
from graphkin_kernels.graphs.labels import LabelParts
from graphkin_kernels.graphs.stereo import Stereo
from graphkin_kernels.hashing import combine
from graphkin_kernels.runtime.lazy import lazy

_encode, _decode_stereo = msgspec.json.Encoder().encode, msgspec.json.Decoder(Stereo).decode


class Arcs(NamedTuple):
    """What compiled loops take. A node's arcs rise by neighbour, and a loop is listed once."""

    node_offsets: Ints
    node_codes: Nodes
    starts: Ints
    neighbours: Nodes
    """Numbered within their graph."""
    arc_codes: Nodes
    directions: Array
    """1 leaves the node and -1 enters it. 0 is a loop or an undirected edge."""


class CodedLabels(NamedTuple):
    """The labels of nodes or of arcs, as places in a vocabulary."""

    codes: Nodes
    vocabulary: Hashes
    entry_offsets: Ints
    entries: Hashes
    """Of each label in the vocabulary: its `LabelParts` if it is a list, and otherwise itself."""

    @classmethod
    def of(cls, labels: Hashes, parts: LabelParts) -> Self:
        vocabulary = np.unique(labels)
        entries = [parts.get(label) or (label,) for label in vocabulary.tolist()]
        return cls(
            vocabulary.searchsorted(labels).astype(np.int32),
            vocabulary,
            offsets_of(list(map(len, entries))),
            np.fromiter(chain.from_iterable(entries), np.uint64),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        joined = np.concatenate([part.vocabulary for part in parts])
        vocabulary, firsts = np.unique(joined, return_index=True)
        codes = [vocabulary.searchsorted(p.vocabulary).astype(np.int32)[p.codes] for p in parts]
        offsets, kept = take_runs(join_offsets([part.entry_offsets for part in parts]), firsts)
        entries = np.concatenate([part.entries for part in parts])[kept]
        return cls(np.concatenate(codes), vocabulary, offsets, entries)

    def take(self, items: slice | Ints) -> Self:
        """A label leaves the vocabulary with the last item that has it."""
        codes, used = self.codes[items], np.zeros(len(self.vocabulary), np.bool_)
        used[codes] = True
        offsets, kept = take_runs(self.entry_offsets, np.flatnonzero(used))
        renumbered = (np.cumsum(used) - 1).astype(np.int32)[codes]
        return type(self)(renumbered, self.vocabulary[used], offsets, self.entries[kept])

    @property
    def heads(self) -> Hashes:
        """The first entry of each label in the vocabulary."""
        return self.entries[self.entry_offsets[:-1]]


@dataclass(frozen=True, eq=False)
class CodedGraphs:
    """A representation with all that makes two graphs identical, or one a part of another."""

    node_offsets: Ints
    starts: Ints
    neighbours: Nodes
    directions: Array
    directed: Flags
    node_labels: CodedLabels
    arc_labels: CodedLabels
    node_numbers: Hashes
    """A hash of each node's attributes, 0 for none. Empty if no graph has any."""
    arc_numbers: Hashes
    """Likewise for weights and attributes."""
    stereo_offsets: Ints
    stereo_text: Array
    """The JSON of each graph's `Stereo`, or nothing."""

    @classmethod
    def of(cls, batch: GraphBatch) -> Self:
        starts, neighbours, edges, directions = arcs_of(batch)
        edge_labels = CodedLabels.of(batch.edge_labels, batch.label_parts)
        node_numbers = arc_numbers = np.zeros(0, np.uint64)
        if "node_attributes" in batch.carried:
            node_numbers = _hash_rows(np.ascontiguousarray(batch.node_attributes), 0.0)
        if batch.carried & {"edge_weights", "edge_attributes"}:
            weights = _hash_rows(np.ascontiguousarray(batch.edge_weights).reshape(-1, 1), 1.0)
            attributes = _hash_rows(np.ascontiguousarray(batch.edge_attributes), 0.0)
            arc_numbers = (weights + attributes)[edges]
        stereo = [_encode(each) if each and each != Stereo() else b"" for each in batch.stereo]
        return cls(
            batch.node_offsets,
            starts,
            neighbours,
            directions,
            batch.directed,
            CodedLabels.of(batch.node_labels, batch.label_parts),
            edge_labels._replace(codes=edge_labels.codes[edges]),
            node_numbers,
            arc_numbers,
            offsets_of(list(map(len, stereo)) or np.zeros(len(batch))),
            np.frombuffer(b"".join(stereo), np.uint8),
        )

    def __len__(self) -> int:
        return len(self.directed)

    @lazy
    def arcs(self) -> Arcs:
        return Arcs(
            self.node_offsets,
            self.node_labels.codes,
            self.starts,
            self.neighbours,
            self.arc_labels.codes,
            self.directions,
        )

    @lazy
    def sizes(self) -> Ints:
        """Each graph's nodes and arcs together."""
        return sizes_of(self.node_offsets) + sizes_of(self.starts[self.node_offsets])

    @lazy
    def label_counts(self) -> Ints:
        """How many nodes have each label of the vocabulary."""
        return np.bincount(self.node_labels.codes, minlength=len(self.node_labels.vocabulary))

    def stereo(self, row: int) -> Stereo | None:
        text = self.stereo_text[self.stereo_offsets[row] : self.stereo_offsets[row + 1]]
        return _decode_stereo(text.data) if len(text) else None

    def neighbour_lists(self, row: int) -> list[list[int]]:
        starts = self.starts[self.node_offsets[row] : self.node_offsets[row + 1] + 1]
        neighbours = self.neighbours[starts[0] : starts[-1]].tolist()
        bounds = (starts - starts[0]).tolist()
        return list(map(neighbours.__getitem__, map(slice, bounds, bounds[1:])))

    def take(self, rows: slice | ArrayLike) -> Self:
        rows = np.arange(len(self))[rows] if isinstance(rows, slice) else np.asarray(rows, np.int64)
        node_offsets, nodes = take_runs(self.node_offsets, rows)
        starts, arcs = take_runs(self.starts, nodes)
        stereo_offsets, stereo = take_runs(self.stereo_offsets, rows)
        return type(self)(
            node_offsets,
            starts,
            self.neighbours[arcs],
            self.directions[arcs],
            self.directed[rows],
            self.node_labels.take(nodes),
            self.arc_labels.take(arcs),
            self.node_numbers[nodes] if len(self.node_numbers) else self.node_numbers,
            self.arc_numbers[arcs] if len(self.arc_numbers) else self.arc_numbers,
            stereo_offsets,
            self.stereo_text[stereo],
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]

        def column(name: str) -> list[Array]:
            return [getattr(part, name) for part in parts]

        def padded(numbers: list[Hashes], counts: list[int]) -> Hashes:
            if any(map(len, numbers)):
                pairs = zip(numbers, counts, strict=True)
                numbers = [some if len(some) else np.zeros(n, np.uint64) for some, n in pairs]
            return np.concatenate(numbers)

        return cls(
            join_offsets(column("node_offsets")),
            join_offsets(column("starts")),
            np.concatenate(column("neighbours")),
            np.concatenate(column("directions")),
            np.concatenate(column("directed")),
            CodedLabels.concatenate([part.node_labels for part in parts]),
            CodedLabels.concatenate([part.arc_labels for part in parts]),
            padded(column("node_numbers"), [part.node_offsets[-1] for part in parts]),
            padded(column("arc_numbers"), [part.starts[-1] for part in parts]),
            join_offsets(column("stereo_offsets")),
            np.concatenate(column("stereo_text")),
        )

    def arrays(self) -> dict[str, Array]:
        """By name, shared and not copied."""
        arrays = {name: getattr(self, name) for name in self.__dataclass_fields__}
        for kind in ("node_labels", "arc_labels"):
            arrays |= {f"{kind}.{name}": a for name, a in arrays.pop(kind)._asdict().items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        """Undo `arrays`, which this empties of the labels."""
        nodes, arcs = (
            CodedLabels(*(arrays.pop(f"{kind}.{name}") for name in CodedLabels._fields))
            for kind in ("node_labels", "arc_labels")
        )
        return cls(node_labels=nodes, arc_labels=arcs, **arrays)


def arcs_of(batch: GraphBatch) -> tuple[Ints, Nodes, Ints, Array]:
    """The `starts` and `neighbours` of `Arcs`, each arc's edge in the batch, and `directions`."""
    both = np.ones(len(batch), np.bool_)
    starts, neighbours, edges = list_neighbours(
        batch.node_offsets, batch.edge_offsets, batch.edges, both, both
    )
    if "direction" not in batch.carried:
        return starts, neighbours, edges, np.zeros(len(edges), np.int8)
    order = np.lexsort((neighbours, np.repeat(np.arange(len(starts) - 1), sizes_of(starts))))
    neighbours, edges = neighbours[order], edges[order]
    sources, targets = batch.edges[edges].T
    directions = (targets == neighbours).astype(np.int8) - (sources == neighbours)
    return starts, neighbours, edges, directions * batch.directed.repeat(batch.edge_counts)[edges]


@compiled
def _hash_rows(values: Floats, filler: float) -> Hashes:
    """The `filler`, which a batch gives to a graph that lacks this data, adds nothing."""
    hashes, bits = np.zeros(len(values), np.uint64), values.view(np.uint64)
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = values[row, column]
            if value != filler:
                number = bits[row, column] if value else np.uint64(0)  # -0.0 is 0
                hashes[row] += combine(np.uint64(2 * column + int(filler)), number)
    return hashes
