"""The marginalised kernel (Kashima, Tsuda and Inokuchi 2003)."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.arrays import Floats, sizes_of
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.compare.product_walks import ProductWalks, converging_lengths
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.walks.product_method import ProductMethod


class Marginalized(ProductMethod):
    """The chance that a random walk in each graph reads the same labels.

    A walk starts anywhere, and then stops or moves along any edge. It must stop at a dead end.
    """

    name: Literal["marginalized"] = "marginalized"
    stop: float = Field(0.1, ge=0.001, le=1, description="The chance of stopping at each node")

    cheaper = "raise stop, use walk, or send fewer or smaller graphs"

    @property
    def comparator(self) -> Comparator[Any]:
        return _RandomWalks(self.stop)


@dataclass(frozen=True)
class _RandomWalks(ProductWalks):
    stop: float

    def weights(self, batch: GraphBatch) -> tuple[Floats, Floats]:
        degrees = sizes_of(batch.outgoing.starts)
        sizes = np.repeat(batch.node_counts, batch.node_counts)
        return np.where(degrees, self.stop, 1) / sizes, (1 - self.stop) / np.maximum(degrees, 1)

    def lengths(self, batch: GraphBatch) -> Floats:
        return converging_lengths(np.full(len(batch), (1 - self.stop) ** 2))
