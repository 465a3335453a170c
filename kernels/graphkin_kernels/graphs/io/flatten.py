"""From compact graphs to a GraphBatch's arrays, checking all that their types cannot."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Floats, Hashes, offsets_of, sizes_of
from graphkin_kernels.errors import InvalidGraph, TooExpensive, brief
from graphkin_kernels.graphs.batching import gradually
from graphkin_kernels.graphs.carried import BIT, AttributeKind, Data
from graphkin_kernels.graphs.io.compact import CompactGraph, tidy_text
from graphkin_kernels.graphs.io.edge_text import ListedEdges, parse_edges
from graphkin_kernels.graphs.labels import LabelParts, canonical, hash_labels
from graphkin_kernels.runtime.budget import checkpoint, current_budget, require

Locate = Callable[[int, str], str]
"""Gives the caller's path to a field of the graph at a position."""

_SECONDS_PER_NODE = 5e-7  # a few bytes can claim millions of nodes
_flat = chain.from_iterable


class Flattener:
    """Works a column at a time, so that Python loops over graphs and never over nodes."""

    def __init__(
        self, graphs: Sequence[CompactGraph], locate: Locate, listed: ListedEdges | None = None
    ) -> None:
        self.graphs, self.locate = graphs, locate
        self.carries = [BIT["direction"] if graph.directed else 0 for graph in graphs]
        self.label_parts: LabelParts = {}
        self.first_entries: dict[int, int] = {}
        listed = listed or parse_edges([graph.edges for graph in graphs])
        self.edge_offsets, self.edges, implied_nodes = listed or self._edges_one_by_one()
        self.edge_counts: list[int] = sizes_of(self.edge_offsets).tolist()
        self.node_counts = self._count_nodes(implied_nodes.tolist())
        self._admit_nodes(self.node_counts)

    def columns(self) -> dict[str, Any]:
        """The fields of a GraphBatch, with the edges still in the order given."""
        node_ids = self._checked_node_ids()
        stereo = [graph.stereo for graph in self.graphs]
        if has_stereo := any(stereo):
            self._check_stereo()
        return {
            "node_offsets": offsets_of(self.node_counts),
            "node_labels": self._labels("node_labels", self.node_counts),
            "node_attributes": self._attributes("node_attributes", self.node_counts),
            "edge_offsets": self.edge_offsets,
            "edges": self.edges,
            "edge_labels": self._labels("edge_labels", self.edge_counts),
            "edge_weights": self._weights(),
            "edge_attributes": self._attributes("edge_attributes", self.edge_counts),
            "carries": np.array(self.carries, np.uint8),
            "multigraph": np.array([graph.multigraph for graph in self.graphs], np.bool_),
            "label_parts": self.label_parts,
            "ids": [graph.id for graph in self.graphs],
            "targets": [graph.target for graph in self.graphs],
            "node_ids": node_ids,
            "stereo": stereo if has_stereo else (),
            "first_entries": self.first_entries,
        }

    def conflict(self, edge: int) -> InvalidGraph:
        """The error for an edge, numbered among all, that repeats another with different data."""
        position = int(np.searchsorted(self.edge_offsets, edge, side="right")) - 1
        return InvalidGraph(
            self.locate(position, f"edges[{edge - self.edge_offsets[position]}]"),
            "this edge is already listed with another label, weight or attributes",
            'set "multigraph": true to keep both (or "directed": true if they are opposite)',
        )

    def _edges_one_by_one(self) -> ListedEdges:
        for position, graph in enumerate(self.graphs):
            checkpoint()
            if parse_edges([graph.edges]):
                continue
            try:
                graph.edges = tidy_text(graph.edges)
            except InvalidGraph as error:
                path = self.locate(position, error.field)
                raise InvalidGraph(path, error.problem, error.cure) from None
        listed = parse_edges([graph.edges for graph in self.graphs])
        assert listed
        return listed

    def _count_nodes(self, counts: list[int]) -> list[int]:
        """From the counts that the edges imply, where nothing else gives one."""
        for position, graph in enumerate(self.graphs):
            per_node = graph.node_labels or graph.node_attributes or graph.node_ids or ()
            count = graph.num_nodes or len(per_node) or counts[position]
            if count == 0:
                raise InvalidGraph(
                    self.locate(position, "edges"),
                    "the graph has no nodes",
                    "give an edge, `num_nodes` or `node_labels`",
                )
            if count < counts[position]:
                highest = self.edges[self.edge_offsets[position] :].max(axis=1)
                edge = int(np.argmax(highest >= count))
                given = ("num_nodes", "node_labels", "node_attributes", "node_ids")
                source = next(key for key in given if getattr(graph, key))
                raise InvalidGraph(
                    self.locate(position, f"edges[{edge}]"),
                    f"node {highest[edge]} is not in the graph, as `{source}` gives it "
                    f"{count} nodes",
                    f"use node numbers 0 to {count - 1}, or add the missing nodes",
                )
            counts[position] = count
        return counts

    def _admit_nodes(self, counts: list[int]) -> None:
        if sum(counts) > current_budget().nodes:
            raise TooExpensive(
                self.locate(counts.index(max(counts)), "num_nodes"),
                f"the graphs have {sum(counts)} nodes, past the limit of {current_budget().nodes}",
                "send fewer or smaller graphs, with nodes numbered from 0 without gaps",
            )
        current_budget().admit(_SECONDS_PER_NODE * sum(counts), 0.0)

    def _column(self, key: str, counts: list[int]) -> list[Any]:
        """Each graph's list under `key`, or None; the lengths are checked."""
        column = list(map(attrgetter(key), self.graphs))
        if column.count(None) == len(column):
            return []
        for position, values in enumerate(column):
            if values is not None and len(values) != counts[position]:
                item = key[:4]
                raise InvalidGraph(
                    self.locate(position, key),
                    f"{len(values)} entries for {counts[position]} {item}s",
                    f"give one entry per {item}",
                )
        return column

    def _filled(self, key: Data, counts: list[int], blanks: tuple[Any, ...]) -> list[Any]:
        """The column end to end, with None where a graph has none. Notes who carries it."""
        column, bit = self._column(key, counts), BIT[key]
        if not column:
            return column
        for position, values in enumerate(column):
            if not values:
                column[position] = repeat(None, counts[position])
            elif values[0] not in blanks or sum(map(values.count, blanks)) < len(values):
                self.carries[position] |= bit
        return list(_flat(values for values in column))  # a generator lets other threads run

    def _checked_node_ids(self) -> list[Any]:
        column = self._column("node_ids", self.node_counts)
        for position, node_ids in enumerate(column):
            seen = set()
            for node, node_id in enumerate(node_ids or ()):
                with suppress(TypeError):  # refused below, as the set has not grown
                    seen.add(canonical(node_id))
                if len(seen) <= node:
                    raise InvalidGraph(
                        self.locate(position, f"node_ids[{node}]"),
                        f"{brief(node_id)} is repeated or is not an id",
                        "give each node its own string, number or array",
                    )
        return column

    def _check_stereo(self) -> None:
        for position, graph in enumerate(self.graphs):
            count = self.node_counts[position]
            if graph.stereo and (node := graph.stereo.highest_node()) >= count:
                raise InvalidGraph(
                    self.locate(position, "stereo"),
                    f"node {node} is not in this {count}-node graph",
                    f"use node numbers 0 to {count - 1}",
                )

    def _labels(self, key: Data, counts: list[int]) -> Hashes:
        labels = self._filled(key, counts, (None,))
        if not labels:
            return np.zeros(sum(counts), np.uint64)
        return hash_labels(labels, self.label_parts, self.first_entries)

    def _weights(self) -> Floats:
        given = self._filled("edge_weights", self.edge_counts, (None, 1.0))
        if not given:
            return np.ones(len(self.edges))
        # None turns into NaN, which the types have ruled out otherwise. Adding 0 turns -0 into 0.
        return np.nan_to_num(np.array(given, np.float64), nan=1.0) + 0.0

    def _attributes(self, key: AttributeKind, counts: list[int]) -> Floats:
        column = self._column(key, counts)
        width, first = None, 0
        for position, rows in enumerate(column):
            if not rows:
                continue
            if float in map(type, rows):
                rows = column[position] = [[row] if type(row) is float else row for row in rows]
            if width is None:
                width, first = len(rows[0]), position
            if set(map(len, rows)) != {width}:
                odd = next(at for at, row in enumerate(rows) if len(row) != width)
                raise InvalidGraph(
                    self.locate(position, f"{key}[{odd}]"),
                    f"{len(rows[odd])} numbers, but {self.locate(first, f'{key}[0]')} has {width}",
                    "give all attributes one width",
                )
            self.carries[position] |= BIT[key] if width else 0
        if not width:
            return np.zeros((sum(counts), 0))
        require(0, 8 * sum(counts) * width, work=f"holding {key}", cure="send fewer graphs")
        blank = [0.0] * width
        filled = zip(column, counts, strict=True)
        all_rows = _flat(gradually(rows) if rows else repeat(blank, n) for rows, n in filled)
        numbers = np.fromiter(_flat(all_rows), np.float64, sum(counts) * width)
        numbers += 0.0  # which turns -0 into 0
        return numbers.reshape(-1, width)
