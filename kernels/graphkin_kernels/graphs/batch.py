"""GraphBatch: many validated graphs as a few flat arrays."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from typing import Any, Self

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
    sizes_of,
    take_runs,
)
from graphkin_kernels.errors import InvalidGraph
from graphkin_kernels.graphs.carried import (
    ATTRIBUTE_KINDS,
    BIT,
    AttributeKind,
    Data,
    from_bits,
    to_bits,
)
from graphkin_kernels.graphs.digests import digest_runs, lay_out
from graphkin_kernels.graphs.edges import Adjacency, coalesce_edges, list_neighbours
from graphkin_kernels.graphs.io.flatten import Flattener
from graphkin_kernels.graphs.io.node_link import DEFAULT_FIELDS, Fields
from graphkin_kernels.graphs.io.objects import with_file_text
from graphkin_kernels.graphs.io.reader import DEFAULT_PLACES, CompactReader, Places
from graphkin_kernels.graphs.io.scanned import SCAN_FAULTS, ScannedFlattener
from graphkin_kernels.graphs.labels import LabelParts, hash_labels
from graphkin_kernels.graphs.stereo import Stereo
from graphkin_kernels.runtime.lazy import lazy
from graphkin_kernels.runtime.validation import validated
from graphkin_kernels.runtime.warnings import warn

_EDGE_DATA: tuple[Data, ...] = ("edge_labels", "edge_weights", "edge_attributes")


@dataclass(eq=False, repr=False)
class GraphBatch:
    """Graphs laid end to end. Nothing changes a batch once it is made.

    Graph `g` owns the rows `node_offsets[g]:node_offsets[g + 1]` of the node arrays, and likewise
    for edges. Data that a graph lacks is filled in: label 0, weight 1, attributes 0.
    """

    node_offsets: Ints
    node_labels: Hashes
    node_attributes: Floats
    edge_offsets: Ints
    edges: Nodes
    """Pairs of nodes, numbered within their graph and sorted; an undirected edge appears once."""
    edge_labels: Hashes
    edge_weights: Floats
    edge_attributes: Floats
    carries: Array
    """For each graph, one byte with a `BIT` for each kind of data that it has."""
    multigraph: Flags
    label_parts: LabelParts
    ids: list[Any]
    targets: list[Any]
    node_ids: Sequence[list[Any] | None] = ()
    """For each graph, its nodes' ids if it has any. Empty if no graph has."""
    stereo: Sequence[Stereo | None] = ()
    """For each graph, what tells it from its stereoisomers. Empty if no graph has any."""
    places: Places = DEFAULT_PLACES
    """Where the caller put each graph, for messages."""
    first_entries: dict[int, int] = field(default_factory=dict)
    """For the hash of each label that is a list, the hash of its first entry as a label.

    It is not saved with a batch: only methods that keep graphs save them, and none reads it.
    """

    @staticmethod
    def from_graphs(graphs: Iterable[Any], fields: Mapping[str, Any] | None = None) -> "GraphBatch":
        """Check `graphs` and return them as a batch. A bad graph raises `InvalidGraph`.

        Each is a dict in the compact or the node-link form, or any object that the SDK takes, such
        as a NetworkX graph. `fields` names the keys that hold labels, attributes and weights.
        """
        keys = validated(Fields, fields, "fields") if fields else DEFAULT_FIELDS
        graphs = with_file_text(graphs)
        first = graphs[0] if isinstance(graphs, list) and graphs else graphs
        if isinstance(first, msgspec.Raw) and not fields:
            with suppress(*SCAN_FAULTS):
                return flattened(ScannedFlattener(graphs))
        reader = GraphReader(keys, converts=True)
        reader.extend(graphs, "graphs")
        batch = reader.batch()
        warn(*reader.warnings())
        return batch

    def arrays(self) -> dict[str, Array]:
        """The batch's arrays by field name, shared and not copied."""
        held = ((name, getattr(self, name)) for name in self.__dataclass_fields__)
        return {name: value for name, value in held if isinstance(value, np.ndarray)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any], label_parts: LabelParts) -> Self:
        """The batch that gave these `arrays`, without its ids and targets. Nothing is checked."""
        nothing = [None] * len(arrays["carries"])
        return cls(**arrays, label_parts=label_parts, ids=nothing, targets=nothing)

    def __len__(self) -> int:
        return len(self.carries)

    def __repr__(self) -> str:
        return f"<GraphBatch of {len(self)} graphs carrying {sorted(self.carried)}>"

    @lazy
    def node_counts(self) -> Ints:
        return sizes_of(self.node_offsets)

    @lazy
    def edge_counts(self) -> Ints:
        return sizes_of(self.edge_offsets)

    @lazy
    def carried(self) -> frozenset[Data]:
        """The kinds of data that at least one graph has."""
        return from_bits(reduce(or_, set(self.carries.tobytes()), 0))

    def carrying(self, kind: Data) -> Flags:
        """Which graphs have this kind of data."""
        return (self.carries & BIT[kind]).astype(np.bool_)

    @lazy
    def directed(self) -> Flags:
        return self.carrying("direction")

    @lazy
    def outgoing(self) -> Adjacency:
        """Each node's successors; in an undirected graph, its neighbours."""
        return self._adjacency(np.ones(len(self), np.bool_), ~self.directed)

    @lazy
    def incoming(self) -> Adjacency:
        """Each node's predecessors; in an undirected graph, its neighbours."""
        if "direction" not in self.carried:
            return self.outgoing
        return self._adjacency(~self.directed, np.ones(len(self), np.bool_))

    def _adjacency(self, forwards: Flags, backwards: Flags) -> Adjacency:
        return Adjacency(
            *list_neighbours(self.node_offsets, self.edge_offsets, self.edges, forwards, backwards)
        )

    def width(self, kind: AttributeKind) -> int:
        """The length of these attribute vectors, or 0 if no graph has any."""
        return int(getattr(self, kind).shape[1]) if kind in self.carried else 0

    def attributes(self, kind: AttributeKind, width: int) -> Floats:
        """The attributes for a method that expects `width` of them on every node or edge."""
        values: Floats = getattr(self, kind)
        if width == 0 or len(values) == 0:
            return np.zeros((len(values), width))
        counts = self.node_counts if kind == "node_attributes" else self.edge_counts
        found = self.width(kind) if (self.carrying(kind) | (counts == 0)).all() else 0
        if found != width:
            raise InvalidGraph(
                kind,
                f"a graph has {found or 'no'} attributes where {width} are expected",
                f"give every graph {width}, or leave {kind} out of the method's `use`",
            )
        return values

    def check_widths(self, expected: Mapping[str, int], source: str) -> None:
        """Refuse attributes whose width differs from that of other graphs, named by `source`."""
        for kind in ATTRIBUTE_KINDS:
            ours, theirs = self.width(kind), expected.get(kind, 0)
            if ours and theirs and ours != theirs:
                raise InvalidGraph(
                    kind,
                    f"these graphs have {ours} attributes and {source} {theirs}",
                    "give all graphs attributes of one width",
                )

    @property
    def widths(self) -> dict[str, int]:
        return {kind: self.width(kind) for kind in ATTRIBUTE_KINDS}

    def take(self, rows: slice | ArrayLike) -> Self:
        """The graphs at these positions, in this order."""
        if isinstance(rows, slice):
            if rows.indices(len(self)) == (0, len(self), 1):
                return self
            picked: slice | Ints = rows
            ids, targets, node_ids = self.ids[rows], self.targets[rows], self.node_ids[rows]
            stereo = self.stereo[rows]
        else:
            picked = np.asarray(rows, np.int64)
            ids = [self.ids[row] for row in picked.tolist()]
            targets = [self.targets[row] for row in picked.tolist()]
            node_ids = [self.node_ids[row] for row in picked.tolist()] if self.node_ids else ()
            stereo = [self.stereo[row] for row in picked.tolist()] if self.stereo else ()
        node_offsets, nodes = take_runs(self.node_offsets, picked)
        edge_offsets, edges = take_runs(self.edge_offsets, picked)
        return type(self)(
            node_offsets,
            self.node_labels[nodes],
            self.node_attributes[nodes],
            edge_offsets,
            self.edges[edges],
            self.edge_labels[edges],
            self.edge_weights[edges],
            self.edge_attributes[edges],
            np.ascontiguousarray(self.carries[picked]),
            np.ascontiguousarray(self.multigraph[picked]),
            self.label_parts,
            ids,
            targets,
            node_ids,
            stereo,
            first_entries=self.first_entries,
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """One batch with the graphs of all `parts`, whose attributes must have one width."""
        if len(parts) == 1:
            return parts[0]
        widths = {kind: max(part.width(kind) for part in parts) for kind in ATTRIBUTE_KINDS}
        for part in parts:
            part.check_widths({str(kind): width for kind, width in widths.items()}, "others")

        def joined(name: str) -> Array:
            return np.concatenate([getattr(part, name) for part in parts])

        def padded(kind: AttributeKind) -> Floats:
            blocks = [(getattr(part, kind), part.width(kind)) for part in parts]
            return np.concatenate(
                [rows if width else np.zeros((len(rows), widths[kind])) for rows, width in blocks]
            )

        return cls(
            join_offsets([part.node_offsets for part in parts]),
            joined("node_labels"),
            padded("node_attributes"),
            join_offsets([part.edge_offsets for part in parts]),
            joined("edges"),
            joined("edge_labels"),
            joined("edge_weights"),
            padded("edge_attributes"),
            joined("carries"),
            joined("multigraph"),
            {label: entries for part in parts for label, entries in part.label_parts.items()},
            [graph_id for part in parts for graph_id in part.ids],
            [target for part in parts for target in part.targets],
            [ids for part in parts for ids in part.node_ids or [None] * len(part)],
            [each for part in parts for each in part.stereo or [None] * len(part)],
            first_entries={k: v for part in parts for k, v in part.first_entries.items()},
        )

    def restricted(self, use: Collection[Data]) -> Self:
        """These graphs without any data that `use` does not name.

        Without direction, two opposite edges with the same data become one, except in a multigraph.
        """
        dropped = self.carried.difference(use)
        if not dropped:
            return self
        blanks: dict[str, Any] = {"carries": self.carries & np.uint8(to_bits(use))}
        for kind in dropped - {"direction"}:
            count = len(getattr(self, kind))
            if kind in ATTRIBUTE_KINDS:
                blanks[kind] = np.zeros((count, 0))
            else:
                blanks[kind] = np.ones(count) if kind == "edge_weights" else np.zeros(count, "u8")
        batch = replace(self, **blanks)
        return batch.coalesced()[0] if "direction" in dropped else batch

    def node_id_hashes(self) -> Hashes:
        """A hash of each node's id, or of its number where its graph has no `node_ids`."""
        graphs = zip(self.node_ids or [None] * len(self), self.node_counts.tolist(), strict=True)
        return hash_labels([each for ids, count in graphs for each in ids or range(count)], {})

    def coalesced(self) -> tuple[Self, int]:
        """The batch with edges sorted and repeats merged, and a conflicting repeat, or -1."""
        offsets, edges, origins, conflict = coalesce_edges(
            self.node_offsets,
            self.edge_offsets,
            self.edges,
            self.directed,
            self.multigraph,
            self.edge_labels,
            self.edge_weights,
            self.edge_attributes,
        )

        def reordered(kind: Data) -> Array:
            values: Array = getattr(self, kind)
            return values[origins] if kind in self.carried else values[: len(origins)]

        data: dict[str, Any] = {kind: reordered(kind) for kind in _EDGE_DATA}
        tidy = replace(self, edge_offsets=offsets, edges=edges, **data)
        vars(tidy).update(carried=self.carried, directed=self.directed)
        return tidy, conflict

    def digests(self) -> list[bytes]:
        """16 bytes for each graph's exact content; its id, target and metadata play no part."""
        return digest_runs(
            *lay_out(
                self.node_offsets,
                self.edge_offsets,
                self.carries,
                self.multigraph,
                self.node_labels,
                self.node_attributes.view(np.uint64),
                self.edges.reshape(-1).view(np.uint64),
                self.edge_labels,
                self.edge_weights.view(np.uint64),
                self.edge_attributes.view(np.uint64),
            )
        )


class GraphReader(CompactReader):
    """Gathers graphs from anywhere in a request into one batch."""

    def batch(self) -> GraphBatch:
        """All the graphs added so far, checked."""
        return flattened(Flattener(self.graphs, self.locate), self.places)


def flattened(flattener: Flattener, places: Places = DEFAULT_PLACES) -> GraphBatch:
    batch, conflict = GraphBatch(**flattener.columns(), places=places).coalesced()
    if conflict >= 0:
        raise flattener.conflict(conflict)
    return batch
