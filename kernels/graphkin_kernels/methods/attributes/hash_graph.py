"""Hash graph kernels (Morris, Kriege, Kersting and Mutzel 2016), over any discrete method."""

from abc import abstractmethod

import numpy as np
from pydantic import Field

from graphkin_kernels.algorithms.binning import BinWidth, join_cells, project
from graphkin_kernels.arrays import Hashes
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.base import Cost, CountMethod
from graphkin_kernels.methods.parameters import Seed
from graphkin_kernels.methods.scaling import ScaledMethod
from graphkin_kernels.numeric.random_draws import normals, uniforms
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import checkpoint


class HashGraphMethod(ScaledMethod, CountMethod):
    """The mean of a discrete kernel over random ways to turn attributes into labels.

    A subclass supplies that kernel. Without attributes, this is that kernel.
    """

    hashes: int = Field(20, ge=1, le=1000, strict=True, description="How many ways to average")
    bin_width: BinWidth = Field(
        1.0, description="Of the bins on a random projection of the standardised attributes"
    )
    seed: Seed = 0

    @abstractmethod
    def _count(self, batch: GraphBatch, labellings: Hashes) -> SparseMaps:
        """The sum of the discrete maps under each row of `labellings`; no two share a label."""

    @abstractmethod
    def _count_cost(self, batch: GraphBatch) -> Cost:
        """The cost of `_count`, for each labelling."""

    def labellings(self, batch: GraphBatch, count: int) -> Hashes:
        """The first `count` hashings of the attributes: a row each, and a column per node."""
        directions = normals(self.seed, "directions", self.attribute_width, count)
        projected = project(self.scaled_attributes(batch), directions).T.copy()
        self._check_finite(projected)
        shifts = uniforms(self.seed, "shifts", count, 1)
        labellings = np.empty(projected.shape, np.uint64)
        for row, positions in enumerate(projected):
            checkpoint()
            labellings[row] = row
            points = positions.reshape(-1, 1)
            labellings[row] = join_cells(labellings[row], points, self.bin_width, shifts[row])
        return labellings

    @property
    def _repeats(self) -> int:
        return self.hashes if self.attribute_width else 1

    def _cost(self, batch: GraphBatch) -> Cost:
        once = self._count_cost(batch)
        steps = once.steps + (10 + 0.3 * self.attribute_width) * batch.node_counts
        repeats = self._repeats
        return Cost(repeats * steps, repeats * once.memory, repeats * once.scratch)

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        counts = self._count(batch, self.labellings(batch, self._repeats))
        return SparseMaps(counts.offsets, counts.ids, counts.values * self._repeats**-0.5)
