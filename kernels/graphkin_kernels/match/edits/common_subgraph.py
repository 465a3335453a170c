"""The most edges that two graphs have in common, for lists of pairs."""

from collections.abc import Callable
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from graphkin_kernels.arrays import Flags, Ints
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.match.edits.bundles import BundledBatch, bundled
from graphkin_kernels.match.edits.costs import SHARED_EDGES
from graphkin_kernels.match.edits.script import match_edges
from graphkin_kernels.match.edits.solver import Matchings, checked_pairs, steps_for
from graphkin_kernels.runtime.threads import map_threads


@dataclass(frozen=True)
class CommonSubgraph:
    """Each row has a position in the left graph and the matching one in the right."""

    nodes: Ints
    edges: Ints


@dataclass(frozen=True)
class CommonSubgraphs:
    """One entry for each pair."""

    edge_counts: Ints
    """Of the largest common subgraph found."""
    upper_bounds: Ints
    """Proven: none has more edges."""
    exact: Flags
    subgraph: Callable[[int], CommonSubgraph]
    """For a pair's position, what its graphs share."""


def common_subgraphs(
    left: GraphBatch | BundledBatch,
    right: GraphBatch | BundledBatch,
    pairs: ArrayLike | None = None,
    *,
    connected: bool = False,
    effort: float = 1.0,
) -> CommonSubgraphs:
    """The largest sets of edges that agree in label, direction and the labels of their ends.

    `pairs` and `effort` are as for `edit_distances`. If `connected`, the edges must hang
    together, whatever their direction.
    """
    steps, positions = steps_for(effort), checked_pairs(pairs, len(left), len(right))
    found = Matchings(bundled(left), bundled(right), positions, SHARED_EDGES)
    if connected:
        found.search_connected(np.arange(len(found)), 0.5 * steps)
        map_threads(
            lambda at: _finish_connected(found, at, 0.5 * steps), found.open_pairs(0).tolist()
        )
    else:
        found.solve(np.zeros(len(found), np.int64), steps)

    def subgraph(at: int) -> CommonSubgraph:
        return _subgraph(*found.graphs(at), found.matching(at))

    return CommonSubgraphs(found.best, found.bounds, found.best == found.bounds, subgraph)


def _subgraph(first: GraphBatch, second: GraphBatch, matching: Ints) -> CommonSubgraph:
    edges = match_edges(first, second, matching, relabelling=False)
    return CommonSubgraph(matching[np.isin(matching[:, 0], first.edges[edges[:, 0]])], edges)


def _finish_connected(found: Matchings, at: int, steps: float) -> None:
    """On large graphs, the largest component of a good matching beats an unfinished search."""
    loose = Matchings(found.left, found.right, found.pairs[at : at + 1], SHARED_EDGES)
    loose.finish(0, found.best[at] + 1, steps)
    found.bounds[at] = min(found.bounds[at], max(loose.bounds[0], found.best[at]))
    first, second = found.graphs(at)
    nodes, edges = astuple(_subgraph(first, second, loose.matching(0)))
    ends, size = first.edges[edges[:, 0]].T, len(first.node_labels)
    links = sparse.coo_array((np.ones(len(edges)), ends), shape=(size, size))
    components = connected_components(links, directed=False)[1]
    counts = np.bincount(components[ends[0]], minlength=1)
    if counts.max() > found.best[at]:
        found.replace(at, nodes[components[nodes[:, 0]] == counts.argmax()], counts.max())
