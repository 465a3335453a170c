"""Edits and shared edges as an answer lists them: in the caller's ids and labels, and in words."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from graphkin_kernels.arrays import Array, Ints
from graphkin_kernels.explain.explanation import Edit, SharedEdge
from graphkin_kernels.explain.findings import NodeNames
from graphkin_kernels.explain.wording import Wording, as_atom
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.match.edits import EditCosts, EditScript


class _Item(NamedTuple):
    """A node or an edge of one graph."""

    id: Any = None
    label: Any = None
    place: str = ""
    """In the first graph's ids, as far as it has them."""


class Listing:
    """`matching` has rows of a node of each graph. Each kind of entry stops at `max_nodes`."""

    def __init__(
        self,
        first: GraphBatch,
        second: GraphBatch,
        matching: Ints,
        names: NodeNames,
        wording: Wording,
    ) -> None:
        self._graphs, self._names, self._wording = (first, second), names, wording
        self._partners = [np.full(len(graph.node_labels), -1) for graph in self._graphs]
        self._partners[0][matching[:, 0]] = matching[:, 1]
        self._partners[1][matching[:, 1]] = matching[:, 0]
        are_atoms = all(as_atom(wording.node_label(graph, 0)) for graph in (0, 1))
        self._nouns = {"node": "atom", "edge": "bond"} if are_atoms else {}

    def edits(self, script: EditScript, costs: EditCosts) -> Iterator[Edit]:
        """In an order in which they can be applied."""
        nodes, edges = script.nodes, script.edges
        for verb, kind, cost, (ours, theirs) in (
            ("delete", "edge", costs.edge_indel, (self._edges(0, edges.deleted), [])),
            ("delete", "node", costs.node_indel, (self._nodes(0, nodes.deleted), [])),
            ("relabel", "node", costs.node_relabel, self._node_pairs(nodes.relabelled)),
            ("relabel", "edge", costs.edge_relabel, self._edge_pairs(edges.relabelled)),
            ("insert", "node", costs.node_indel, ([], self._nodes(1, nodes.inserted))),
            ("insert", "edge", costs.edge_indel, ([], self._edges(1, edges.inserted))),
        ):
            absent = [_Item()] * len(ours or theirs)
            for a, b in zip(ours or absent, theirs or absent, strict=True):
                labels = _labels_text([a.label] * bool(ours) + [b.label] * bool(theirs))
                text = f"{verb} {self._nouns.get(kind, kind)} {a.place or b.place}{labels}"
                edit = {"operation": f"{verb}_{kind}", "a": a.id, "b": b.id}
                edit |= {"a_label": a.label, "b_label": b.label, "cost": cost, "description": text}
                yield cast(Edit, edit)

    def shared(self, edges: Ints) -> list[SharedEdge]:
        pairs = zip(*self._edge_pairs(edges), strict=True)
        return [{"a": a.id, "b": b.id, "label": a.label} for a, b in pairs]

    def _nodes(self, graph: int, nodes: Array) -> list[_Item]:
        ids = self._names(graph, nodes)
        places = list(map(_text, ids))
        if graph:
            partners = self._partners[1][nodes[: len(ids)]]
            known = map(_text, self._names(0, partners[partners >= 0]))
            pairs = zip(places, partners.tolist(), strict=True)
            places = [f"b:{own}" if partner < 0 else next(known) for own, partner in pairs]
        labels = [self._wording.node_label(graph, node) for node in nodes[: len(ids)].tolist()]
        return list(map(_Item, ids, labels, places))

    def _node_pairs(self, nodes: Ints) -> tuple[list[_Item], list[_Item]]:
        return self._nodes(0, nodes[:, 0]), self._nodes(1, nodes[:, 1])

    def _edges(self, graph: int, edges: Ints, ends: Array | None = None) -> list[_Item]:
        batch = self._graphs[graph]
        ends = batch.edges[edges] if ends is None else ends
        tails, heads = (self._nodes(graph, column) for column in ends.T)
        link = " -> " if batch.directed[0] else " -- "
        labels = map(self._wording.edge_label, batch.edge_labels[edges[: len(tails)]].tolist())
        return [
            _Item([tail.id, head.id], label, tail.place + link + head.place)
            for tail, head, label in zip(tails, heads, labels, strict=True)
        ]

    def _edge_pairs(self, edges: Ints) -> tuple[list[_Item], list[_Item]]:
        """The ends in the second graph are given in the order of their partners in the first."""
        ends = self._partners[0][self._graphs[0].edges[edges[:, 0]]]
        return self._edges(0, edges[:, 0]), self._edges(1, edges[:, 1], ends)


def _labels_text(labels: list[Any]) -> str:
    """An item's label, or its old and its new one."""
    if labels == [None]:
        return ""
    texts = [as_atom(label) or _text(label) for label in labels]
    if len(set(texts)) < len(texts) and all(map(as_atom, labels)):  # which leaves out the degree
        texts = [f"{as_atom(label)} of degree {label[1]}" for label in labels]
    return ": " + " => ".join(texts)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
