"""A method that represents nothing, for an index that serves filters alone."""

from typing import Any, Literal

import numpy as np

from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.compare.dense import DenseDot
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.base import Cost, Handling, Method
from graphkin_kernels.representations import DenseVectors


class NoFeatures(Method):
    """Gives each graph a vector of no length. Requests cannot name it."""

    name: Literal["metadata"] = "metadata"

    reads = ()
    handling = Handling(direction="not read", loops="not read", parallel_edges="not read")

    def _cost(self, batch: GraphBatch) -> Cost:
        return Cost(np.ones(len(batch)), np.zeros(len(batch)))

    def _represent(self, batch: GraphBatch) -> DenseVectors:
        return DenseVectors(np.zeros((len(batch), 0)))

    @property
    def representation(self) -> type[DenseVectors]:
        return DenseVectors

    @property
    def comparator(self) -> Comparator[Any]:
        return DenseDot()


NO_FEATURES = NoFeatures()
