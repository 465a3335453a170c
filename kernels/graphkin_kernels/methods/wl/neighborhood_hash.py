"""The neighbourhood hash kernel (Hido and Kashima, ICDM 2009)."""

from typing import Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.arrays import Hashes, Ints
from graphkin_kernels.compare.metrics import Metric
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.base import Cost, CountMethod, Handling
from graphkin_kernels.numeric.keys import combine_arrays
from graphkin_kernels.numeric.tally import ID_BITS
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import checkpoint

# A word is as wide as a feature id, so that tallying counts a node's equal neighbours.
_WIDTH, _SPARE_BITS = np.uint64(ID_BITS), np.uint64(64 - ID_BITS)


class NeighborhoodHash(CountMethod):
    """Counts of bit patterns that sum up each node's neighbourhood, by rotation and XOR."""

    name: Literal["neighborhood_hash"] = "neighborhood_hash"
    iterations: int = Field(3, ge=1, le=50, strict=True, description="The depth")
    count_sensitive: bool = Field(True, description="Keep equal neighbours from cancelling")
    metric: Metric = "tanimoto"

    reads = ("node_labels", "direction")
    handling = Handling(
        direction="successors count", loops="count once", parallel_edges="each counts"
    )

    def _cost(self, batch: GraphBatch) -> Cost:
        words = float(self.iterations) * batch.node_counts
        steps = 60 * words + 60.0 * self.iterations * batch.edge_counts
        return Cost(steps, 64 * words, 200.0 * len(batch.edges))

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        starts, neighbours, _ = batch.outgoing
        firsts = np.repeat(batch.node_offsets[:-1], np.diff(starts[batch.node_offsets]))
        successors = firsts + neighbours
        words = combine_arrays(batch.node_labels, 0) >> _SPARE_BITS
        keys = np.empty((len(words), self.iterations), np.uint64)
        for iteration in range(self.iterations):
            checkpoint()
            words = _rotated(words, np.uint64(1)) ^ self._received(starts, words[successors])
            keys[:, iteration] = combine_arrays(words, iteration)
        return SparseMaps.tally(batch.node_offsets * self.iterations, keys)

    def _received(self, starts: Ints, words: Hashes) -> Hashes:
        """The XOR of what each node's neighbours send, given their words arc by arc."""
        if self.count_sensitive:
            distinct = SparseMaps.tally(starts, words << _SPARE_BITS)
            times = distinct.values.astype(np.uint64)
            starts, words = distinct.offsets, _rotated(distinct.ids.view(np.uint64) ^ times, times)
        running = np.zeros(len(words) + 1, np.uint64)
        np.bitwise_xor.accumulate(words, out=running[1:])
        return running[starts[1:]] ^ running[starts[:-1]]


def _rotated(words: Hashes, places: Hashes | np.uint64) -> Hashes:
    places = places % _WIDTH
    return np.asarray(words << places << _SPARE_BITS >> _SPARE_BITS | words >> (_WIDTH - places))
