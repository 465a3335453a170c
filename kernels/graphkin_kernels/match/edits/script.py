"""The edits that a matching of nodes stands for."""

from dataclasses import dataclass

import numpy as np

from graphkin_kernels.arrays import Array, Hashes, Ints
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.match.edits.costs import UNIT_COSTS, EditCosts, WholeCosts


@dataclass(frozen=True)
class Changes:
    """To nodes or to edges, by their positions in the two graphs."""

    kept: Ints
    """Rows of a position in the first graph and one in the second."""
    relabelled: Ints
    """Likewise."""
    deleted: Ints
    """Positions in the first graph."""
    inserted: Ints
    """Positions in the second graph."""


@dataclass(frozen=True)
class EditScript:
    """Every node and edge of both graphs is listed once, so the edges of a deleted node are too."""

    nodes: Changes
    edges: Changes
    cost: float


def edit_script(
    first: GraphBatch, second: GraphBatch, matching: Ints, costs: EditCosts = UNIT_COSTS
) -> EditScript:
    """The cheapest edits from one graph to another that turn each matched node into its partner.

    Each batch holds one graph, and `matching` has rows of a node of each.
    """
    whole = WholeCosts(costs)
    relabelling = costs.edge_relabel <= 2 * costs.edge_indel
    matched_edges = match_edges(first, second, matching, relabelling=relabelling)
    nodes = _changes(first.node_labels, second.node_labels, matching)
    edges = _changes(first.edge_labels, second.edge_labels, matched_edges)
    units = (
        whole.node_indel * (len(nodes.deleted) + len(nodes.inserted))
        + whole.node_relabel * len(nodes.relabelled)
        + whole.edge_indel * (len(edges.deleted) + len(edges.inserted))
        + whole.edge_relabel * len(edges.relabelled)
    )
    return EditScript(nodes, edges, float(whole.as_distances(np.array(units))))


def match_edges(
    first: GraphBatch, second: GraphBatch, matching: Ints, *, relabelling: bool
) -> Ints:
    """Rows of two edges between matched nodes: equally labelled ones, then perhaps any others."""
    if first.directed[0] != second.directed[0]:
        return np.zeros((0, 2), np.int64)
    image = np.full(len(first.node_labels), -1)
    image[matching[:, 0]] = matching[:, 1]
    ends = np.vstack((image[first.edges], second.edges))
    if not first.directed[0]:
        ends.sort(axis=1)
    places = np.unique(ends[:, 0] * 2**32 + ends[:, 1], return_inverse=True)[1]
    labels = np.concatenate((first.edge_labels, second.edge_labels))
    labelled = places << 32 | np.unique(labels, return_inverse=True)[1]
    split, free = len(first.edges), np.ones(len(ends), np.bool_)
    found = []
    for keys in (labelled, places) if relabelling else (labelled,):
        ours, theirs = np.flatnonzero(free[:split]), split + np.flatnonzero(free[split:])
        here, there = pair_equal_keys(keys[ours], keys[theirs])
        free[ours[here]] = free[theirs[there]] = False
        found.append(np.column_stack((ours[here], theirs[there] - split)))
    edges = np.vstack(found)
    return edges[np.argsort(edges[:, 0])]


def pair_equal_keys(ours: Array, theirs: Array) -> tuple[Ints, Ints]:
    """The positions of the first of a key on both sides, of the second, and so on."""
    here, there = np.argsort(ours, kind="stable"), np.argsort(theirs, kind="stable")
    ours, theirs = ours[here], theirs[there]
    places = np.searchsorted(theirs, ours) + np.arange(len(ours)) - np.searchsorted(ours, ours)
    paired = places < np.searchsorted(theirs, ours, "right")
    return here[paired], there[places[paired]]


def _changes(ours: Hashes, theirs: Hashes, matched: Ints) -> Changes:
    same = ours[matched[:, 0]] == theirs[matched[:, 1]]
    deleted = np.delete(np.arange(len(ours)), matched[:, 0])
    inserted = np.delete(np.arange(len(theirs)), matched[:, 1])
    return Changes(matched[same], matched[~same], deleted, inserted)
