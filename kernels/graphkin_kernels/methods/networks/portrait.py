"""Network portraits, and their divergence (Bagrow and Bollt, Applied Network Science 2019)."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.algorithms.shortest_paths import reach_of, search_hops
from graphkin_kernels.arrays import Ints, Nodes
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.compare.sparse_distances import JensenShannon
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.hashing import mix
from graphkin_kernels.methods.base import Cost, Handling, Method
from graphkin_kernels.numeric.counter import (
    BYTES_PER_FEATURE,
    SCRATCH_PER_FEATURE,
    Counted,
    add,
    counted,
    new_counter,
    next_graph,
    reserve,
)
from graphkin_kernels.representations import Representation, SparseMaps
from graphkin_kernels.runtime.budget import Meter, metered, spend

_BINS_PER_DOUBLING = 4
_HALF, _LOW_HALF, _ODD = np.uint64(32), np.uint64(0xFFFFFFFF), np.uint64(0x9E3779B1)


class Portrait(Method):
    """How many nodes have how many others at each distance. Sizes may differ freely."""

    name: Literal["portrait"] = "portrait"
    form: Literal["local", "divergence"] = Field(
        "local", description="Near distances in soft bins, or the published portrait divergence"
    )
    max_distance: int = Field(2, ge=1, le=50, strict=True, description="Of the local form")

    reads = ("direction",)
    handling = Handling(direction="paths follow it", loops="ignored", parallel_edges="count once")
    cheaper = "use the local `form` with a lower `max_distance`, or netlsd"

    @property
    def representation(self) -> type[Representation]:
        return SparseMaps

    @property
    def comparator(self) -> Comparator[Any]:
        return Overlap("dot") if self.form == "local" else JensenShannon()

    def _unused_parameters(self) -> dict[str, str]:
        return {} if self.form == "local" else {"max_distance": 'set `form` to "local"'}

    @property
    def _limit(self) -> float:
        return float(self.max_distance) if self.form == "local" else np.inf

    def _cost(self, batch: GraphBatch) -> Cost:
        reach = reach_of(batch, self._limit)
        rows = 1 + (self.max_distance if self.form == "local" else reach.hops)
        # A distance with k different counts has at least k² / 2 pairs.
        cells = 2 * rows + np.sqrt(2 * rows * reach.pairs)
        return Cost(
            6 * reach.pairs + reach.arcs + 25.0 * batch.node_counts * np.minimum(rows, 50),
            BYTES_PER_FEATURE * cells,
            SCRATCH_PER_FEATURE * cells.max(initial=0),
        )

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        starts, neighbours, _ = batch.outgoing
        shares = metered(_portraits, batch.node_offsets, starts, neighbours, self._limit)
        maps = SparseMaps.tally(*shares)
        # Dot products of the roots are Bhattacharyya coefficients.
        return SparseMaps(maps.offsets, maps.ids, np.sqrt(maps.values))


@compiled
def _cell(distance: int, column: int) -> np.uint64:
    """A key from which the distance can be read back. A `Counter` needs only its low half mixed."""
    scattered = np.uint64(column) * _ODD + mix(np.uint64(distance))
    return np.uint64(distance) << _HALF | scattered & _LOW_HALF


@compiled
def _portraits(
    meter: Meter, node_offsets: Ints, all_starts: Ints, neighbours: Nodes, limit: float
) -> Counted:
    """The chance of each distance and count of nodes at it. A finite limit gives the local form."""
    counter, local, nodes = new_counter(len(node_offsets) - 1), limit < np.inf, node_offsets[-1]
    order, distances = np.empty(nodes, np.int32), np.full(nodes, np.inf)
    rows = int(limit) + 1 if local else nodes
    shells, reaching, weights = np.zeros(rows, np.int64), np.zeros(rows, np.int64), np.zeros(rows)
    for graph in range(len(node_offsets) - 1):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        starts, deepest = all_starts[first : last + 1], rows - 1 if local else 0
        for source in range(last - first):
            reached = search_hops(starts, neighbours, source, limit, order, distances)
            farthest, steps = int(distances[order[reached - 1]]), 2 * reached
            for place in range(reached):
                node = order[place]
                shells[int(distances[node])] += 1
                if distances[node] < farthest:
                    steps += starts[node + 1] - starts[node]
                distances[node] = np.inf
            deepest = max(deepest, farthest)
            counter = reserve(counter, 2 * farthest + deepest + 3)
            for distance in range(farthest + 1):
                count, shells[distance] = shells[distance], 0
                reaching[distance] += 1
                weights[distance] += count
                column = _BINS_PER_DOUBLING * np.log2(1.0 + count) if local else float(count)
                for side in range(1 + local):
                    share = column % 1 if side else 1 - column % 1
                    add(counter, _cell(distance, int(column) + side), share)
            if spend(meter, steps):
                return counted(counter)
        total = 0.0
        for distance in range(deepest + 1):
            add(counter, _cell(distance, 0), float(last - first - reaching[distance]))
            if local:  # far distances say more of a network's size than of its kind
                weights[distance] = 0.5**distance if distance else 0.0
            total += weights[distance] * (last - first)
        next_graph(counter, graph)
        for entry in range(counter.offsets[graph], counter.offsets[graph + 1]):
            counter.sums[entry] *= weights[counter.keys[entry] >> _HALF] / total
            counter.keys[entry] = mix(counter.keys[entry])
        for distance in range(deepest + 1):
            reaching[distance], weights[distance] = 0, 0.0
    return counted(counter)
