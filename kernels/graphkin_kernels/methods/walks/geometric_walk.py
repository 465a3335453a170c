"""The geometric random walk kernel (Gärtner, Flach and Wrobel 2003)."""

from dataclasses import dataclass
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field

from graphkin_kernels.algorithms.walks import radius_steps, spectral_radii
from graphkin_kernels.arrays import Floats
from graphkin_kernels.compare.product_walks import ProductWalks, converging_lengths
from graphkin_kernels.errors import InvalidParameter
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.base import Cost
from graphkin_kernels.methods.parameters import State, expect
from graphkin_kernels.methods.walks.product_method import ProductMethod
from graphkin_kernels.representations import Representation

_SLOWEST_RATIO = 0.999  # nearer to 1, the sum takes over 25,000 steps
_GROWTHS: WeakKeyDictionary[GraphBatch, Floats] = WeakKeyDictionary()


class GeometricWalk(ProductMethod):
    """Common walks of every length, one of length j weighing decay to the power j.

    The sum is finite if decay is below 1 / rho², for each graph's largest eigenvalue rho.
    """

    name: Literal["geometric_walk"] = "geometric_walk"
    decay: float | None = Field(
        None, gt=0, le=1, description="By default fitted, as half the limit of the training graphs"
    )

    cheaper = "lower decay, use walk, or send fewer or smaller graphs"

    def _needs_fit(self, batch: GraphBatch) -> bool:
        return self.decay is None or super()._needs_fit(batch)

    def _fit(self, batch: GraphBatch) -> State:
        self.require(float(radius_steps(batch).sum()))
        return {**super()._fit(batch), "growth": np.array([_growths(batch).max(initial=1)])}

    def _check_state(self, state: State) -> None:
        super()._check_state(state)
        expect(state, "growth", np.float64, 1)
        if state["growth"][0] < 1:
            raise ValueError("growth is below 1")

    def _cost(self, batch: GraphBatch) -> Cost:
        return Cost(super()._cost(batch).steps + radius_steps(batch))

    def _represent(self, batch: GraphBatch) -> Representation:
        self.comparator.ratios(batch)  # so that a graph is refused before it is stored
        return super()._represent(batch)

    @property
    def comparator(self) -> "_GeometricWalks":
        return _GeometricWalks(self.decay or 0.5 / float(self.state.get("growth", [1])[0]))


def _growths(batch: GraphBatch) -> Floats:
    """rho² for each graph. Remembered, as the cost, the check and the sum all need it."""
    if batch not in _GROWTHS:
        _GROWTHS[batch] = spectral_radii(batch) ** 2
    return _GROWTHS[batch]


@dataclass(frozen=True)
class _GeometricWalks(ProductWalks):
    decay: float

    def weights(self, batch: GraphBatch) -> tuple[Floats, Floats]:
        return np.ones(len(batch.node_labels)), np.full(len(batch.node_labels), self.decay**0.5)

    def ratios(self, batch: GraphBatch) -> Floats:
        growths = _growths(batch)
        limit = _SLOWEST_RATIO / growths.max(initial=1e-9)
        if self.decay > limit:
            raise InvalidParameter(
                "method.decay",
                f"{self.decay:.4g} is too large for a graph here: its sum over walks may diverge",
                f"set decay below {0.99 * limit:.3g}, fit on graphs as dense as it, or use walk",
            )
        return self.decay * growths

    def lengths(self, batch: GraphBatch) -> Floats:
        return converging_lengths(self.ratios(batch))
