"""The GraphHopper kernel (Feragen, Kasenburg, Petersen, de Bruijne and Borgwardt 2013)."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from graphkin_kernels.algorithms.shortest_paths import reach_of
from graphkin_kernels.arrays import (
    Array,
    Floats,
    Hashes,
    Ints,
    Nodes,
    join_offsets,
    offsets_of,
    take_runs,
)
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.compare.pairwise import Pairwise, key_histograms
from graphkin_kernels.compare.runs import Runs, match_runs, match_table, sort_into_runs
from graphkin_kernels.compare.vertex_kernel import vertex_kernel
from graphkin_kernels.compiled import compiled, inlined, reassociating
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.hashing import mix
from graphkin_kernels.methods.attributes.weighted_nodes import (
    NodeWeights,
    WeightedNodesMethod,
    WeightsCost,
    node_weights_of,
)
from graphkin_kernels.methods.base import Handling
from graphkin_kernels.runtime.budget import Meter, metered, require, spend
from graphkin_kernels.runtime.threads import map_ranges

_CHEAPER = "use hgk_wl or propagation, which are linear in the number of edges"


class GraphHopper(WeightedNodesMethod):
    """Hops along all pairs of equally long shortest paths, adding up the likeness of their nodes.

    All shortest paths count, in both directions, and so do those of a single node. The path a-b-a
    and the triangle a, b, a score 29.
    """

    name: Literal["graphhopper"] = "graphhopper"

    reads = ("node_labels", "node_attributes", "direction")
    handling = Handling(
        direction="paths follow it",
        loops="on no shortest path",
        parallel_edges="each gives other paths",
    )
    cheaper = _CHEAPER

    @property
    def _pairwise(self) -> Comparator[GraphBatch]:
        return _Hopping()

    def weights_cost(self, batch: GraphBatch) -> WeightsCost:
        steps, places = _estimate(batch)
        labels = np.count_nonzero(key_histograms(batch.node_offsets, batch.node_labels), axis=1)
        entries = places * batch.node_counts / 2
        return WeightsCost(steps + 20 * entries, entries, np.minimum(entries, places * labels))

    def node_weights(self, batch: GraphBatch) -> NodeWeights:
        offsets, counts = _path_counts(batch)
        return node_weights_of(batch, *metered(_nonzero_places, offsets, counts))


def _estimate(batch: GraphBatch) -> tuple[Floats, Floats]:
    """For each graph, the steps of `_path_counts` and the length of a typical node's row."""
    reach = reach_of(batch.restricted(batch.carried - {"direction"}))
    hops = 0.6 * reach.hops  # the bound is up to twice the truth
    # Following directions, paths can be longer.
    hops = np.maximum(
        hops, batch.directed * np.minimum(4 * batch.node_counts**0.5, batch.node_counts - 1)
    )
    return reach.pairs * (25 + 1.5 * hops) + 5 * reach.arcs, (hops + 1) * (hops + 2) / 2


def _path_counts(batch: GraphBatch) -> tuple[Ints, Floats]:
    """A run per node: at j(j + 1)/2 + i, how many shortest paths of j edges reach it after i."""
    graphs = (batch.node_offsets, *batch.outgoing[:2])
    longest = np.zeros(len(batch.node_labels), np.int64)
    metered(_follow_paths, *graphs, longest, np.zeros(0, np.int64), np.zeros(0))
    offsets = offsets_of((longest + 1) * (longest + 2) // 2)
    require(0, 40.0 * offsets[-1], work="graphhopper on these graphs", cure=_CHEAPER)
    counts = np.zeros(offsets[-1])
    metered(_follow_paths, *graphs, longest, offsets, counts)
    return offsets, counts


@compiled
def _follow_paths(
    meter: Meter,
    node_offsets: Ints,
    all_starts: Ints,
    neighbours: Nodes,
    longest: Ints,
    offsets: Ints,
    counts: Floats,
) -> None:
    """Find the `longest` shortest path through each node, and if given `offsets` fill `counts`."""
    total = node_offsets[-1]
    order, all_hops = np.empty(total + 1, np.uint32), np.full(total, -1, np.int32)
    heights, arrivals = np.zeros(total, np.int64), np.zeros(total)
    onward_starts, arcs = np.empty(total, np.int64), np.empty((len(neighbours) + 1, 2), np.uint32)
    for graph in range(len(node_offsets) - 1):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        starts = all_starts[first : last + 1]
        room = 0
        for node in range(first, last):
            onward_starts[node - first] = room
            room += longest[node] + 1
        # For each node, the number of ways to go on from it for 1, 2... edges, after a spare place.
        onward = np.zeros(room)
        for source in range(last - first):
            reached, used = _shortest_arcs(starts, neighbours, source, order, all_hops, arcs)
            steps = 10 * reached + 2 * used
            arrivals[source] = 1.0
            for arc in range(used if len(offsets) else 0):
                arrivals[arcs[arc, 1]] += arrivals[arcs[arc, 0]]
            for arc in range(used - 1, -1, -1):
                node, child = arcs[np.uint64(arc), 0], arcs[np.uint64(arc), 1]
                heights[node] = max(heights[node], heights[child] + 1)
                if len(offsets):
                    own, theirs = onward_starts[node] + 1, onward_starts[child]
                    onward[np.uint64(own)] += 1.0
                    for more in range(1, heights[child] + 1):
                        onward[np.uint64(own + more)] += onward[np.uint64(theirs + more)]
                    steps += heights[child] // 2
            for node in order[:reached]:
                hops, height = all_hops[node], heights[node]
                longest[first + node] = max(longest[first + node], hops + height)
                if len(offsets):
                    own, place = onward_starts[node], offsets[first + node] + hops * (hops + 3) // 2
                    onward[np.uint64(own)] = 1.0
                    for more in range(height + 1):
                        counts[np.uint64(place)] += arrivals[node] * onward[np.uint64(own + more)]
                        onward[np.uint64(own + more)] = 0.0
                        place += hops + more + 1
                all_hops[node], heights[node], arrivals[node] = -1, 0, 0.0
                steps += (starts[node + 1] - starts[node]) // 4
            if spend(meter, steps):
                return


@inlined
def _shortest_arcs(
    starts: Ints, neighbours: Nodes, source: int, order: Array, hops: Nodes, arcs: Array
) -> tuple[int, int]:
    """Breadth first over nodes whose `hops` are -1, listing the nodes and the arcs that lead on.

    Returns how many of each. No branch depends on an arc, as none could be predicted.
    """
    order[0], hops[source] = source, 0
    done, reached, used = 0, 1, 0
    while done < reached:
        node = order[done]
        further = hops[node] + 1
        if reached == len(starts) - 1 and further > hops[order[reached - 1]]:
            break
        for arc in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            neighbour = np.uint32(neighbours[arc])
            is_new = hops[neighbour] < 0
            hops[neighbour] += is_new * (further + 1)
            order[np.uint64(reached)] = neighbour
            arcs[np.uint64(used), 0], arcs[np.uint64(used), 1] = node, neighbour
            reached, used = reached + is_new, used + (hops[neighbour] == further)
        done += 1
    return reached, used


@compiled
def _nonzero_places(meter: Meter, offsets: Ints, counts: Floats) -> tuple[Ints, Hashes, Floats]:
    kept = np.zeros(len(offsets), np.int64)
    keys, values = np.empty(len(counts), np.uint64), np.empty(len(counts))
    filled = 0
    for node in range(len(offsets) - 1):
        for place in range(offsets[node + 1] - offsets[node]):
            keys[filled], values[filled] = mix(place), counts[offsets[node] + place]
            filled += values[filled] != 0
        kept[node + 1] = filled
        if spend(meter, offsets[node + 1] - offsets[node]):
            break
    return kept, keys[:filled], values[:filled]


class _Nodes(NamedTuple):
    """Sorted by label within each graph, each with its run of `_path_counts`."""

    runs: Runs
    labels: Hashes
    attributes: Floats
    offsets: Ints
    counts: Floats


@dataclass(frozen=True)
class _Hopping(Pairwise[_Nodes]):
    def prepare(self, batch: GraphBatch) -> _Nodes:
        parts = map_ranges(
            lambda start, stop: _path_counts(batch.take(slice(start, stop))), _estimate(batch)[0]
        )
        order, runs = sort_into_runs(batch.node_offsets, batch.node_labels)
        offsets, entries = take_runs(join_offsets([offsets for offsets, _ in parts]), order)
        counts = np.concatenate([counts for _, counts in parts])[entries]
        return _Nodes(runs, batch.node_labels[order], batch.node_attributes[order], offsets, counts)

    def preparing_steps(self, batch: GraphBatch) -> float:
        return float(_estimate(batch)[0].sum())

    def scratch(self, left: GraphBatch, right: GraphBatch | None) -> float:
        sides = [left] if right is None else [left, right]
        return sum(40 * float(_estimate(side)[1] @ side.node_counts) for side in sides)

    def work(self, batch: GraphBatch) -> Floats:
        per_pair = 12 + 0.5 * batch.node_attributes.shape[1] + 0.15 * _estimate(batch)[1]
        labels = key_histograms(batch.node_offsets, batch.node_labels)
        return np.asarray(labels * np.sqrt(per_pair)[:, None])

    def score(self, left: _Nodes, right: _Nodes, rows: Ints, columns: Ints) -> Floats:
        return metered(_hop, left, right, rows, columns)


@reassociating
def _hop(meter: Meter, left: _Nodes, right: _Nodes, rows: Ints, columns: Ints) -> Floats:
    scores = np.zeros(len(rows))
    matches = match_table(left.runs, rows)
    _, labels, attributes, offsets, counts = left
    _, their_labels, their_attributes, their_offsets, their_counts = right
    for pair in range(len(rows)):
        total = 0.0
        for match in range(match_runs(left.runs, rows[pair], right.runs, columns[pair], matches)):
            for node in range(matches[match, 0], matches[match, 1]):
                ours, size = np.uint64(offsets[node]), offsets[node + 1] - offsets[node]
                steps = 0
                for other in range(matches[match, 2], matches[match, 3]):
                    theirs, weight = np.uint64(their_offsets[other]), 0.0
                    shared = min(size, their_offsets[other + 1] - their_offsets[other])
                    for place in range(np.uint64(shared)):
                        weight += counts[ours + place] * their_counts[theirs + place]
                    total += weight * vertex_kernel(
                        labels, attributes, node, their_labels, their_attributes, other
                    )
                    steps += 3 + (shared + attributes.shape[1]) // 8
                if spend(meter, steps):
                    return scores
        scores[pair] = total
    return scores
