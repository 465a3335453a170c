"""Counts of node pairs by their labels and distance, which the shortest-path methods share."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.algorithms.binning import log_bin, log_bins_between
from graphkin_kernels.algorithms.shortest_paths import reach_of, search_lengths
from graphkin_kernels.arrays import Floats, Hashes, Ints, Nodes, sum_runs
from graphkin_kernels.compiled import compiled
from graphkin_kernels.errors import InvalidGraph
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import Data
from graphkin_kernels.hashing import combine, mix
from graphkin_kernels.methods.base import Cost, CountMethod, Handling
from graphkin_kernels.methods.parameters import Positive
from graphkin_kernels.numeric.bits import ONE, count_bits, lowest_bit
from graphkin_kernels.numeric.counter import (
    BYTES_PER_FEATURE,
    SCRATCH_PER_FEATURE,
    Counted,
    Counter,
    add,
    counted,
    new_counter,
    next_graph,
    reserve,
)
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import Meter, metered_if_long, spend

_WORD = 64
_SUM_ERROR = 1e-9  # relative; more than a sum of weights is rounded by
_RESOLUTION_IN_HOP_VERSIONS = 1e-6
_CACHED_FEATURES = 100_000  # past this many in a graph, the counter leaves the processor's cache


class PathMethod(CountMethod):
    """A method that counts ordered pairs of distinct nodes joined by a path.

    Its helpers take `labellings`: a row per node and a column per labelling, as `refine` gives.
    Distances are found once for all columns. Columns that share no label share no feature.
    """

    lengths: Literal["hops", "weights"] = Field(
        "hops", description="Measure a path by its number of edges, or by the sum of their weights"
    )
    resolution: Positive | None = Field(
        None,
        description="Round sums of weights to a multiple of this, and match only equal ones. "
        "By default they match by their ratio, and less the further apart they are",
    )
    max_distance: Positive | None = Field(None, description="Leave out pairs further apart")

    reads: ClassVar[tuple[Data, ...]] = ("node_labels", "edge_weights", "direction")
    handling = Handling(
        direction="paths follow it",
        loops="on no shortest path",
        parallel_edges="the shortest is taken",
        negative_weights="refused where weights are lengths, and otherwise not read",
    )
    cheaper = "set a small max_distance, or use wl"

    def _readable(self) -> Sequence[Data]:
        return [kind for kind in self.reads if kind != "edge_weights" or self.lengths == "weights"]

    def _feature_parameters(self) -> list[tuple[str, Any]]:
        """Hops have no resolution, but their published `feature_version` hashes one."""
        parameters = dict(super()._feature_parameters())
        if self.lengths == "hops" and self.resolution is None:
            parameters["resolution"] = _RESOLUTION_IN_HOP_VERSIONS
        return list(parameters.items())

    def _unused_parameters(self) -> dict[str, str]:
        unused = super()._unused_parameters()
        if self.lengths == "weights" or self.resolution == _RESOLUTION_IN_HOP_VERSIONS:
            return unused
        return unused | {"resolution": 'set lengths to "weights"'}

    def _pair_cost(self, batch: GraphBatch, labellings: Hashes) -> Cost:
        hops, weighted = self._limit, self.lengths == "weights"
        if weighted:
            shortest = float(batch.edge_weights.min(initial=np.inf))
            hops = self._limit / shortest if 0 < shortest < np.inf else np.inf
        reach = reach_of(batch, hops)
        distinct = self._distinct_lengths(batch, reach.hops)
        entries = reach.pairs if self._unit else 2 * reach.pairs
        # The share of the work that is left when a word of sources is searched at once.
        share = 1.0 if weighted else np.minimum((1 + reach.hops / 2) / _WORD, 1)
        features, additions = np.zeros((2, len(batch)))
        for labels in labellings.T:
            keys = labels * np.uint64(0x9E3779B97F4A7C15)
            kinds = SparseMaps.tally(batch.node_offsets, keys).sizes
            features += np.fmin(entries, kinds**2.0 * distinct)
            additions += entries * np.minimum(share * kinds, 1) + 8 * batch.node_counts
        searching = share * ((60 if weighted else 6) * reach.pairs + 2 * reach.arcs)
        searching += 100 * batch.node_counts
        uncached = features > _CACHED_FEATURES
        counting = np.where(uncached, 10, 4) * additions + np.where(uncached, 120, 30) * features
        # The counter makes room for a whole level's pairs, before it knows how many differ.
        room = (1 if weighted else _WORD / 2) * reach.pairs / batch.node_counts
        return Cost(
            searching + counting,
            BYTES_PER_FEATURE * features,
            SCRATCH_PER_FEATURE * np.maximum(features, room).max(initial=0),
        )

    def _distinct_lengths(self, batch: GraphBatch, hops: Floats) -> Floats:
        if "edge_weights" not in batch.carried or not len(batch.edges):
            return hops if self._unit else 2 * hops
        weights = abs(batch.edge_weights)
        with np.errstate(all="ignore"):
            if self._unit:
                return np.asarray(hops * (1 + weights.max() / self._unit))
            shortest = weights.min(initial=np.inf, where=weights > 0)
            return log_bins_between(shortest, np.minimum(hops * weights.max(), self._limit))

    def _count_pairs(self, batch: GraphBatch, labellings: Hashes) -> SparseMaps:
        starts, neighbours, _ = batch.outgoing
        counts = metered_if_long(
            len(labellings) * (50.0 * labellings.size + len(neighbours)),
            _count_pairs,
            *(batch.node_offsets, starts, neighbours, self._arc_lengths(batch)),
            *(self._unit, self._limit, np.ascontiguousarray(labellings.T)),
        )
        return SparseMaps.tally(*counts)

    @property
    def _unit(self) -> float:
        """What distances are rounded to, or 0 where they go into logarithmic bins."""
        return (self.resolution or 0.0) if self.lengths == "weights" else 1.0

    @property
    def _limit(self) -> float:
        """The longest distance kept. Sums of weights are compared once rounded."""
        if self.max_distance is None:
            return np.inf
        if self.lengths == "hops":
            return self.max_distance
        return self.max_distance + (self._unit / 2 or self.max_distance * _SUM_ERROR)

    def _arc_lengths(self, batch: GraphBatch) -> Floats:
        """Empty where every edge has length 1."""
        if self.lengths == "hops":
            return np.zeros(0)
        if (batch.edge_weights < 0).any():
            cure = 'make the weights 0 or more, or set lengths to "hops"'
            raise InvalidGraph("edge_weights", "a negative weight is no length", cure)
        with np.errstate(over="ignore"):
            self._check_finite(sum_runs(batch.edge_weights, batch.edge_offsets) / (self._unit or 1))
        return batch.edge_weights[batch.outgoing.edge_numbers]


@compiled
def _count_pairs(
    meter: Meter,
    node_offsets: Ints,
    all_starts: Ints,
    neighbours: Nodes,
    lengths: Floats,
    unit: float,
    limit: float,
    labellings: Hashes,
) -> Counted:
    """Hops are searched from a word of sources at once: a bit for each, in one mask per node."""
    total, width = node_offsets[-1], 1 if len(lengths) else _WORD
    order, masks = np.empty(total + 1, np.int32), np.empty(total + 1, np.uint64)
    heap, places = np.empty(total + 1, np.int32), np.empty(total, np.int32)
    distances, distance_keys = np.full(total, np.inf), np.empty(total, np.uint64)
    arriving, seen = np.zeros(total, np.uint64), np.zeros(total, np.uint64)
    next_keys, next_shares = np.empty(total, np.uint64), np.empty(total)
    seen_by = np.full(total, -1, np.int64)
    source_keys = np.empty((len(labellings), width), np.uint64)
    peers = np.empty((len(labellings), width), np.uint64)
    counter, features = new_counter(len(node_offsets) - 1), 0
    for graph in range(len(node_offsets) - 1):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        starts = all_starts[first : last + 1]
        for block in range(first, last, width):
            size = min(width, last - block)
            if spend(meter, len(labellings) * size * size // 8):
                return counted(counter)
            for labelling in range(len(labellings)):
                labels = labellings[labelling, block : block + size]
                for bit in range(size):
                    alike = np.uint64(0)
                    for other in range(size):
                        alike |= np.uint64(labels[other] == labels[bit]) << np.uint64(other)
                    source_keys[labelling, bit], peers[labelling, bit] = (
                        combine(labels[bit], 1),
                        alike,
                    )
            for bit in range(size):
                node = order[bit] = block - first + bit
                masks[bit] = seen[node] = ONE << np.uint64(bit)
                seen_by[node] = block
            hops = 0.0
            while size and (hops < 1 if len(lengths) else hops + 1 <= limit):
                hops += 1
                if len(lengths):
                    size = search_lengths(
                        *(starts, neighbours, lengths, block - first, limit),
                        *(order, distances, heap, places),
                    )
                    for rank in range(size):
                        if unit:
                            distance_keys[rank] = _key_of(np.rint(distances[order[rank]] / unit))
                        else:
                            below, next_shares[rank] = log_bin(distances[order[rank]])
                            distance_keys[rank], next_keys[rank] = (
                                _key_of(below),
                                _key_of(below + 1),
                            )
                        masks[rank], distances[order[rank]] = rank > 0, np.inf
                else:
                    size = _spread(
                        starts, neighbours, block, size, order, masks, heap, arriving, seen, seen_by
                    )
                    for rank in range(size):
                        distance_keys[rank] = _key_of(hops)
                pairs, steps = 0, size * (50 if len(lengths) else 8)
                for rank in range(size):
                    pairs += count_bits(masks[rank])
                    steps += starts[order[rank] + 1] - starts[order[rank]]
                steps += 20 * (counter.span[-1] - features)  # a new one costs far more than a count
                features = counter.span[-1]
                if spend(meter, steps + pairs * len(labellings) // 8):
                    return counted(counter)
                for labelling in range(len(labellings)):
                    labels, keys = labellings[labelling, first:], source_keys[labelling]
                    counter = reserve(counter, pairs if unit else 2 * pairs)
                    if unit:
                        _count_arrivals(
                            counter,
                            size,
                            order,
                            masks,
                            distance_keys,
                            labels,
                            keys,
                            peers[labelling],
                        )
                    else:
                        _share_arrivals(
                            counter,
                            size,
                            order,
                            distance_keys,
                            next_keys,
                            next_shares,
                            labels,
                            keys[0],
                        )
        next_graph(counter, graph)
    return counted(counter)


@compiled
def _key_of(distance: float) -> np.uint64:
    return mix(np.float64(distance).view(np.uint64))


@compiled
def _spread(
    starts: Ints,
    neighbours: Nodes,
    block: int,
    size: int,
    order: Nodes,
    masks: Hashes,
    touched: Nodes,
    arriving: Hashes,
    seen: Hashes,
    seen_by: Ints,
) -> int:
    """Replace a level's nodes and masks by the next level's, and return their number.

    `seen` holds only where `seen_by` names this block, so that it is never cleared.
    """
    count = 0
    for rank in range(size):
        node, mask = np.uint32(order[rank]), masks[rank]
        for arc in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            neighbour = np.uint32(neighbours[arc])
            touched[np.uint64(count)] = neighbour
            count += arriving[neighbour] == 0
            arriving[neighbour] |= mask
    kept = 0
    for rank in range(count):
        node = np.uint32(touched[rank])
        earlier = seen[node] * np.uint64(seen_by[node] == block)
        fresh = arriving[node] & ~earlier
        seen[node], seen_by[node], arriving[node] = earlier | fresh, block, 0
        order[np.uint64(kept)], masks[np.uint64(kept)] = node, fresh
        kept += fresh != 0
    return kept


@compiled
def _count_arrivals(
    counter: Counter,
    size: int,
    order: Nodes,
    masks: Hashes,
    distance_keys: Hashes,
    labels: Hashes,
    source_keys: Hashes,
    peers: Hashes,
) -> None:
    """`peers` holds, for each source, the mask of those with its label: they count in one go."""
    for rank in range(size):
        mask, target_key = masks[rank], labels[np.uint32(order[rank])] + distance_keys[rank]
        while mask:
            bit = np.uint64(lowest_bit(mask))
            add(counter, mix(source_keys[bit] ^ target_key), float(count_bits(mask & peers[bit])))
            mask &= ~peers[bit]


@compiled
def _share_arrivals(
    counter: Counter,
    size: int,
    order: Nodes,
    distance_keys: Hashes,
    next_keys: Hashes,
    next_shares: Floats,
    labels: Hashes,
    source_key: np.uint64,
) -> None:
    """For one source, which `order` starts with: each pair is shared between two bins."""
    for rank in range(1, size):
        label, share = labels[np.uint32(order[rank])], next_shares[rank]
        add(counter, mix(source_key ^ (label + distance_keys[rank])), 1 - share)
        if share:
            add(counter, mix(source_key ^ (label + next_keys[rank])), share)
