"""The state of the branch and bound search: free nodes, their edges by class, and twins."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Ints
from graphkin_kernels.compiled import borrowing
from graphkin_kernels.hashing import combine
from graphkin_kernels.match.edits.assignment import Assignment, new_assignment
from graphkin_kernels.match.edits.bundles import ORIENTATION_SHIFT, Graph
from graphkin_kernels.match.edits.costs import NEVER, Gains
from graphkin_kernels.match.edits.gains import (
    Pair,
    add_edge_gains,
    arc_scratch,
    as_int,
    size_at,
)
from graphkin_kernels.runtime.budget import Meter, spend

ORIENTATIONS, _CLASSES = 3, 35
UNMATCHED = -1

_LEVEL = np.dtype(
    [(name, "i8") for name in ("row", "column", "gain", "columns", "children", "bans")]
)


class Side(NamedTuple):
    """The state of one graph."""

    free: Ints
    """Its nodes, those without a decision first."""
    twins: Ints
    """For each node, the first that an automorphism swaps with it alone."""
    counts: Ints
    """For each class of edge and each node, its edges to free nodes."""


class Workspace(NamedTuple):
    rows: Side
    columns: Side
    classes: Ints
    """The keys of the classes of edge that are in use, with their number in place 0."""
    settled: Ints
    """For each node and partner, their own gain and that of their edges to matched nodes."""
    cells: Ints
    assignment: Assignment
    levels: Array
    children: Ints
    bounds: Ints
    bans: Ints
    image: Ints
    scratch: Ints


def new_workspace(rows: int, columns: int) -> Workspace:
    def ints(*shape: int) -> Ints:
        return np.empty(shape, np.int64)

    return Workspace(
        rows=Side(ints(rows), ints(rows), ints(_CLASSES, rows)),
        columns=Side(ints(columns), ints(columns), ints(_CLASSES, columns)),
        classes=ints(_CLASSES),
        settled=ints(rows, columns),
        cells=ints(rows, columns),
        assignment=new_assignment(columns),
        levels=np.zeros(rows + 1, _LEVEL),
        children=ints(rows + 1, columns + 1),
        bounds=ints(rows + 1, columns + 1),
        bans=ints(rows * columns),
        image=ints(rows),
        scratch=arc_scratch(columns),
    )


@borrowing
def update_neighbours(
    meter: Meter, pair: Pair, work: Workspace, node: int, partner: int, sign: int
) -> None:
    """Decide on a node's partner (`sign` 1), or take the decision back (-1)."""
    _count_edges(pair.first, node, work.rows.counts, work.classes, pair.gains, -sign)
    if partner == UNMATCHED:
        return
    _count_edges(pair.second, partner, work.columns.counts, work.classes, pair.gains, -sign)
    spend(meter, add_edge_gains(pair, work.settled, node, partner, 2 * sign))


@borrowing
def _count_edges(
    graph: Graph, node: int, counts: Ints, classes: Ints, gains: Gains, change: int
) -> None:
    """Change the counts that a node's neighbours keep of their edges to it.

    An edge is in the class of its orientation and in that of its kind. Past the last class, kinds
    share classes, which weakens the bound and keeps it valid.
    """
    record = graph.nodes[node]
    # Nodes that only match their like make edges to differently labelled nodes differ too.
    label = record.label if gains.other_node == NEVER else 0
    for arc in range(record.loops + 1, record.stop):
        bundle = graph.bundles[arc]
        for edge in range(bundle.first, bundle.first + bundle.size):
            if gains.other_edge:
                counts[graph.kinds[edge] >> ORIENTATION_SHIFT, bundle.head] += change
            key, group = graph.kinds[edge] ^ label, ORIENTATIONS
            while group < classes[0] and classes[group] != key:
                group += 1
            if group == _CLASSES:
                group = ORIENTATIONS + key % (_CLASSES - ORIENTATIONS)
            elif group == classes[0]:
                classes[0], classes[group] = group + 1, key
            counts[group, bundle.head] += change


@borrowing
def start_side(meter: Meter, graph: Graph, side: Side, classes: Ints, gains: Gains) -> None:
    for group in range(_CLASSES):
        for node in range(len(graph.nodes)):
            side.counts[group, node] = 0
    for node in range(len(graph.nodes)):
        side.free[node] = node
        _count_edges(graph, node, side.counts, classes, gains, as_int(1))
        spend(meter, 10 * size_at(graph, node))


@borrowing
def find_twins(graph: Graph, twins: Ints) -> None:
    """Twins have equal labels and equal edges to all other nodes, and may be joined."""
    nodes = graph.nodes
    for node in range(len(nodes)):
        ours, twins[node] = nodes[node], node
        for other in range(node):
            if (
                nodes[other].neighbourhood == ours.neighbourhood
                and nodes[other].label == ours.label
            ):
                twins[node] = twins[other]
        for arc in range(ours.loops + 1, ours.stop):
            other, kind = as_int(graph.bundles[arc].head), graph.bundles[arc].kind
            if other < node and nodes[other].label == ours.label:
                rest = ours.neighbourhood - combine(other, kind)
                if rest == nodes[other].neighbourhood - combine(node, kind):
                    twins[node] = twins[other]
