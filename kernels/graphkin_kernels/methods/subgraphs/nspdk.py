"""The neighbourhood subgraph pairwise distance kernel (Costa and De Grave, ICML 2010)."""

from typing import Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.algorithms.shortest_paths import reach_of, search_hops
from graphkin_kernels.algorithms.simple_graph import simple_graph
from graphkin_kernels.arrays import Hashes, Ints, Nodes
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.hashing import combine, mix
from graphkin_kernels.methods.base import Cost, CountMethod, Handling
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
from graphkin_kernels.numeric.keys import balance_blocks, in_block
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import Meter, metered, spend

_RADII = 11  # with 21 distances, as many blocks as a key has room for


class NSPDK(CountMethod):
    """Counts of pairs of rooted neighbourhoods, by their radius and the distance between them."""

    name: Literal["nspdk"] = "nspdk"
    radius: int = Field(3, ge=0, lt=_RADII, strict=True, description="Of the largest neighbourhood")
    distance: int = Field(4, ge=0, le=20, strict=True, description="The most hops between roots")

    reads = ("node_labels", "edge_labels", "direction")
    handling = Handling(
        direction="part of an edge's label; distances ignore it",
        loops="part of a node's label",
        parallel_edges="one edge, labelled by them all",
    )
    cheaper = "lower `radius` or `distance`, or send smaller graphs"

    def _cost(self, batch: GraphBatch) -> Cost:
        balls, pairs = reach_of(batch, self.radius), reach_of(batch, self.distance)
        features = (self.radius + 1) * pairs.pairs
        # Refinement takes a round more than the radius, and the smaller balls add as much again.
        coding = 2 * (self.radius + 2) * (balls.arcs + 2 * balls.pairs)
        return Cost(
            coding + 2 * pairs.arcs + 60 * features,
            BYTES_PER_FEATURE * features,
            SCRATCH_PER_FEATURE * features.max(initial=0),
        )

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        offsets, labels, starts, linked, relations = simple_graph(batch)
        neighbours = (linked - np.repeat(offsets[:-1], np.diff(starts[offsets]))).astype(np.int32)
        codes = metered(_ball_codes, offsets, starts, neighbours, labels, relations, self.radius)
        counts = metered(_count_pairs, offsets, starts, neighbours, codes, self.distance)
        balance_blocks(*counts, True)
        return SparseMaps.tally(*counts)


@compiled
def _ball_codes(
    meter: Meter,
    node_offsets: Ints,
    all_starts: Ints,
    neighbours: Nodes,
    labels: Hashes,
    relations: Hashes,
    largest: int,
) -> Hashes:
    """By node and radius, a hash of the subgraph that the ball around the node induces.

    Its nodes are coloured by label and distance from the root, and the colours are refined within
    the ball. That is linear in the ball's size, where the paper's code is quadratic.
    """
    codes = np.zeros((len(labels), largest + 1), np.uint64)
    order, depths = np.empty(len(labels), np.int32), np.full(len(labels), np.inf)
    colours, refined = np.empty(len(labels), np.uint64), np.empty(len(labels), np.uint64)
    for graph in range(len(node_offsets) - 1):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        starts = all_starts[first : last + 1]
        for root in range(last - first):
            reached = search_hops(starts, neighbours, root, float(largest), order, depths)
            size = 0
            for radius in range(largest + 1):
                while size < reached and depths[order[size]] <= radius:
                    size += 1
                for place in range(size):
                    node = order[place]
                    colours[node] = combine(labels[first + node], np.uint64(depths[node]))
                code = np.uint64(0)
                for _ in range(radius + 1):
                    steps = size
                    for place in range(size):
                        node = order[place]
                        received = mix(colours[node])
                        for arc in range(starts[node], starts[node + 1]):
                            if depths[neighbours[arc]] <= radius:
                                received += mix(colours[neighbours[arc]] ^ relations[arc])
                        refined[place] = mix(received)
                        steps += starts[node + 1] - starts[node]
                    for place in range(size):
                        colours[order[place]] = refined[place]
                        code += refined[place]
                    if spend(meter, steps):
                        return codes
                codes[first + root, radius] = code
            for place in range(reached):
                depths[order[place]] = np.inf
    return codes


@compiled
def _count_pairs(
    meter: Meter,
    node_offsets: Ints,
    all_starts: Ints,
    neighbours: Nodes,
    codes: Hashes,
    farthest: int,
) -> Counted:
    """Ordered pairs of codes, in a block for each radius and distance."""
    counter, radii = new_counter(len(node_offsets) - 1), codes.shape[1]
    order, distances = np.empty(len(codes), np.int32), np.full(len(codes), np.inf)
    for graph in range(len(node_offsets) - 1):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        starts = all_starts[first : last + 1]
        for root in range(last - first):
            reached = search_hops(starts, neighbours, root, float(farthest), order, distances)
            counter, steps = reserve(counter, reached * radii), 10 * reached * radii
            for place in range(reached):
                other = order[place]
                for radius in range(radii):
                    pair = combine(codes[first + root, radius], codes[first + other, radius])
                    add(counter, in_block(_RADII * int(distances[other]) + radius, pair), 1.0)
                steps += starts[other + 1] - starts[other]
                distances[other] = np.inf
            if spend(meter, steps):
                return counted(counter)
        next_graph(counter, graph)
    return counted(counter)
