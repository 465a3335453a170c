"""Graphs whose nodes have coordinates, described by the distances between them."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.algorithms.shortest_paths import search_hops
from graphkin_kernels.arrays import Floats, Hashes, Ints, Nodes
from graphkin_kernels.compare.metrics import Metric
from graphkin_kernels.compiled import compiled
from graphkin_kernels.errors import InvalidGraph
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
from graphkin_kernels.numeric.keys import balance_blocks, combine_arrays, in_block
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import Meter, metered, spend

_NEAR = 3  # hops: in a molecule, the pairs that fix bond lengths, angles and torsions
_Column = Annotated[int, Field(ge=0, strict=True)]


class Geometry(CountMethod):
    """Distances between nodes' coordinates, by labels and hops. Rigid motions change nothing."""

    name: Literal["geometry"] = "geometry"
    columns: tuple[_Column, ...] = Field(
        (), max_length=1000, description="The attributes that are coordinates; by default all"
    )
    resolution: float = Field(
        0.1, ge=0.001, le=10, description="Each bin of distances is this much longer than the last"
    )
    metric: Metric = "tanimoto"

    reads = ("node_labels", "node_attributes")
    handling = Handling(direction="ignored", loops="ignored", parallel_edges="count once")

    def warnings(self, batch: GraphBatch) -> list[str]:
        lacking = np.count_nonzero(~batch.carrying("node_attributes"))
        warning = f"{lacking} of the graphs have no coordinates: give geometry `node_attributes`"
        return super().warnings(batch) + [warning] * bool(lacking)

    def _cost(self, batch: GraphBatch) -> Cost:
        nodes, width = batch.node_counts.astype(float), batch.width("node_attributes")
        labels = SparseMaps.tally(batch.node_offsets, combine_arrays(batch.node_labels, 0)).sizes
        features = np.minimum(nodes**2, labels.astype(float) ** 2 * 10 / self.resolution)
        return Cost(
            nodes**2 * (15 + width / 2) + nodes * (50 + 2 * batch.edge_counts) + 30 * features,
            BYTES_PER_FEATURE * features,
            SCRATCH_PER_FEATURE * features.max(initial=0) + 8 * batch.node_attributes.size,
        )

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        points, width = batch.node_attributes, batch.width("node_attributes")
        if self.columns and width:
            if max(self.columns) >= width:
                problem = f"`columns` names attribute {max(self.columns)}, and there are {width}"
                raise InvalidGraph("node_attributes", problem, "number the columns from 0")
            points = points[:, self.columns]
        # In units of a power of 2 near the largest coordinate, squares cannot overflow.
        extents = np.maximum.reduceat(abs(points).max(axis=1, initial=0), batch.node_offsets[:-1])
        exponents = np.frexp(extents)[1]
        points = np.ldexp(points, -np.repeat(exponents, batch.node_counts)[:, None], order="C")
        graphs = batch.node_offsets, batch.outgoing.starts, batch.outgoing.neighbours
        log_units, bin_width = exponents * np.log(2), np.log1p(self.resolution)
        counts = metered(_count_distances, *graphs, batch.node_labels, points, log_units, bin_width)
        balance_blocks(*counts, False)
        return SparseMaps.tally(*counts)


@compiled
def _count_distances(
    meter: Meter,
    node_offsets: Ints,
    all_starts: Ints,
    neighbours: Nodes,
    labels: Hashes,
    points: Floats,
    log_units: Floats,
    bin_width: float,
) -> Counted:
    """Each pair is shared between the two bins beside its distance, so counts change gradually."""
    counter = new_counter(len(log_units))
    order, hops = np.empty(len(labels), np.int32), np.full(len(labels), np.inf)
    for graph in range(len(log_units)):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        starts = all_starts[first : last + 1]
        for node in range(first, last):
            reached = search_hops(starts, neighbours, node - first, float(_NEAR), order, hops)
            counter, steps = reserve(counter, 2 * (last - node)), 10 * (last - node)
            # A lone node is paired with itself, so that its label counts.
            for other in range(node + (last - first > 1), last):
                block = int(min(hops[other - first], _NEAR + 1.0))
                pair = mix(labels[node]) + mix(labels[other])
                squared = 0.0
                for axis in range(points.shape[1]):
                    squared += (points[node, axis] - points[other, axis]) ** 2
                place = -1e9  # for points that coincide: below the bin of any distance
                if squared > 0:
                    place = (np.log(squared) / 2 + log_units[graph]) / bin_width
                below = np.floor(place)
                for side in range(2):
                    key = in_block(block, combine(pair, np.uint64(below + side + 1e9)))
                    add(counter, key, place - below if side else 1 - (place - below))
            for position in range(reached):
                near = order[position]
                steps += starts[near + 1] - starts[near]
                hops[near] = np.inf
            if spend(meter, steps):
                return counted(counter)
        next_graph(counter, graph)
    return counted(counter)
