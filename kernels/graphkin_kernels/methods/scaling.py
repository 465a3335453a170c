"""Putting attributes on a common scale, learnt from the training graphs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import Field

from graphkin_kernels.arrays import Floats
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import Data
from graphkin_kernels.methods.base import Method
from graphkin_kernels.methods.parameters import Positive, State, expect


def standardising(values: Floats) -> tuple[Floats, Floats]:
    """The shift and factor that give each column mean 0 and variance 1, or 0 if it is constant."""
    lowest, factors = spanning(values)
    # From the unit interval, where no square overflows or vanishes.
    unit = (values - lowest) * factors
    spans = values.max(axis=0) - lowest
    return lowest + unit.mean(axis=0) * spans, factors / np.where(spans > 0, unit.std(axis=0), 1)


def spanning(values: Floats) -> tuple[Floats, Floats]:
    """The shift and factor that take each column to [0, 1], or to 0 if it is constant."""
    lowest = values.min(axis=0)
    spans = values.max(axis=0) - lowest
    return lowest, 1 / np.where(spans > 0, spans, np.inf)


class ScaledMethod(Method):
    """A method that standardises node attributes, and needs fitting only if there are any.

    A subclass with more state extends `_needs_fit`, `_fit` and `_check_state`.
    """

    def _needs_fit(self, batch: GraphBatch) -> bool:
        return "node_attributes" in batch.carried

    def fit(self, batch: GraphBatch) -> Self:
        fitted = super().fit(batch)
        if fitted.state or "node_attributes" not in self.use:
            return fitted
        # With no scale learnt, the attributes of later graphs stay unread.
        return fitted.changed(use=[kind for kind in self.use if kind != "node_attributes"])

    def _scaling(self, values: Floats) -> tuple[Floats, Floats]:
        return standardising(values)

    def _fit(self, batch: GraphBatch) -> State:
        values = batch.attributes("node_attributes", batch.width("node_attributes"))
        shift, factor = self._scaling(values)
        return {"attribute_shift": shift, "attribute_factor": factor}

    def _check_state(self, state: State) -> None:
        (width,) = expect(state, "attribute_shift", np.float64, None)
        expect(state, "attribute_factor", np.float64, width)

    def read_when_fitted(self) -> Sequence[Data]:
        unread = ("node_attributes",) if self.state and not self.attribute_width else ()
        return [kind for kind in self.use if kind not in unread]

    @property
    def attribute_width(self) -> int:
        return len(self.state.get("attribute_shift", ()))

    def scaled_attributes(self, batch: GraphBatch) -> Floats:
        """A finite row of `attribute_width` numbers per node."""
        values = batch.attributes("node_attributes", self.attribute_width)
        if self.attribute_width:
            with np.errstate(all="ignore"):
                values = (values - self.state["attribute_shift"]) * self.state["attribute_factor"]
            self._check_finite(values)
        return values


class VertexKernelMethod(ScaledMethod):
    """A method that compares nodes by [equal labels] * exp(-gamma * |x - x'|²)."""

    gamma: Positive | None = Field(
        None, description="Of the Gaussian on standardised attributes; by default 1 / their number"
    )

    def with_scaled_attributes(self, batch: GraphBatch) -> GraphBatch:
        """The batch that `vertex_kernel` reads: attributes standardised, times √gamma."""
        gamma = self.gamma or 1 / max(self.attribute_width, 1)
        with np.errstate(over="ignore"):
            values = self.scaled_attributes(batch) * gamma**0.5
        self._check_finite(values)
        return replace(batch.restricted(self.read_when_fitted()), node_attributes=values)
