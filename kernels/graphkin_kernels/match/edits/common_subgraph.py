"""The most edges that two graphs have in common, for lists of pairs."""

from collections.abc import Callable
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import ArrayLike

from graphkin_kernels.arrays import Array, Flags, Ints
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.match.edits.bounds import batch_ends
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
    min_edges: Ints | int = 0,
) -> CommonSubgraphs:
    """The largest sets of edges that agree in label, direction and the labels of their ends.

    `pairs` and `effort` are as for `edit_distances`. If `connected`, the edges must hang
    together, whatever their direction. Work on a pair may stop once it is proven to have fewer
    than `min_edges`, which is one number or one for each pair.
    """
    steps, positions = steps_for(effort), checked_pairs(pairs, len(left), len(right))
    found = Matchings(bundled(left), bundled(right), positions, SHARED_EDGES)
    needed = np.zeros(len(found), np.int64) + min_edges
    if connected:
        # The first bound of the unconnected search is quick, and holds for this one too.
        found.search_briefly(np.flatnonzero(needed), needed, 0)
        found.forget_matchings()
        found.search_connected(np.flatnonzero(found.bounds >= needed), 0.5 * steps)
        map_threads(
            lambda at: _finish_connected(found, at, 0.5 * steps), found.open_pairs(needed).tolist()
        )
    else:
        found.solve(needed, steps)

    def subgraph(at: int) -> CommonSubgraph:
        return subgraph_of(*found.graphs(at), found.matching(at))

    return CommonSubgraphs(found.best, found.bounds, found.best == found.bounds, subgraph)


def largest_components(batch: GraphBatch) -> Ints:
    """For each graph, the most edges that hang together."""
    components = _edge_components(batch_ends(batch), len(batch.node_labels))[1]
    largest = np.zeros(len(batch), np.int64)
    owners = np.repeat(np.arange(len(batch)), batch.edge_counts)
    np.maximum.at(largest, owners, np.bincount(components)[components])
    return largest


def _edge_components(ends: Array, nodes: int) -> tuple[Ints, Ints]:
    """The number of the connected component of each node, and of each edge."""
    from scipy.sparse import coo_array  # here, as SciPy is slow to import
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(ends)), ends.T), shape=(nodes, nodes))
    components = connected_components(links, directed=False)[1]
    return components, components[ends[:, 0]]


def subgraph_of(first: GraphBatch, second: GraphBatch, matching: Ints) -> CommonSubgraph:
    """What two graphs share under a matching of equally labelled nodes."""
    edges = match_edges(first, second, matching, relabelling=False)
    return CommonSubgraph(matching[np.isin(matching[:, 0], first.edges[edges[:, 0]])], edges)


def _finish_connected(found: Matchings, at: int, steps: float) -> None:
    """On large graphs, the largest component of a good matching beats an unfinished search."""
    loose = Matchings(found.left, found.right, found.pairs[at : at + 1], SHARED_EDGES)
    loose.finish(0, found.best[at] + 1, steps)
    found.bounds[at] = min(found.bounds[at], max(loose.bounds[0], found.best[at]))
    first, second = found.graphs(at)
    nodes, edges = astuple(subgraph_of(first, second, loose.matching(0)))
    components, of_edges = _edge_components(first.edges[edges[:, 0]], len(first.node_labels))
    counts = np.bincount(of_edges, minlength=1)
    if counts.max() > found.best[at]:
        found.replace(at, nodes[components[nodes[:, 0]] == counts.argmax()], counts.max())
