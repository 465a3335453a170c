"""Methods that can either list each graph's features or compare graphs pair by pair."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.compare.pairwise import Pairwise
from graphkin_kernels.errors import InvalidParameter
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import Data
from graphkin_kernels.methods.base import Cost, CountMethod
from graphkin_kernels.methods.cost import estimated
from graphkin_kernels.methods.scaling import VertexKernelMethod
from graphkin_kernels.representations import Representation, SparseMaps
from graphkin_kernels.runtime.budget import current_budget

Mode = Annotated[
    Literal["auto", "explicit", "implicit"],
    Field(description="List each graph's features, or compare pairs, which can read attributes"),
]
_IMPLICIT_OVERHEAD = 3e5


class ExplicitImplicitKernel(CountMethod):
    """Only the explicit form has an embedding, other metrics than dot, and weighting."""

    mode: Mode = "auto"

    @model_validator(mode="after")
    def _check_metric(self) -> Self:
        if self.mode == "implicit" and self.metric != "dot":
            raise InvalidParameter("metric", "the implicit form is a dot product", "leave mode out")
        if self.mode == "implicit" and self.weighting != "none":
            problem = "the implicit form lists no features to weigh"
            raise InvalidParameter("weighting", problem, "leave mode out")
        return self

    @abstractmethod
    def _explicit_cost(self, batch: GraphBatch) -> Cost: ...

    @abstractmethod
    def _explicit_maps(self, batch: GraphBatch) -> SparseMaps: ...

    @property
    @abstractmethod
    def _pairwise(self) -> Pairwise[Any]: ...

    def _implicit_graphs(self, batch: GraphBatch) -> GraphBatch:
        return batch

    @property
    def _must_list(self) -> bool:
        return self.mode == "explicit" or self.metric != "dot" or self.weighting != "none"

    @property
    def _explicit(self) -> bool:
        return self.mode != "implicit"

    @property
    def representation(self) -> type[Representation]:
        return SparseMaps if self._explicit else GraphBatch

    @property
    def comparator(self) -> Comparator[Any]:
        return super().comparator if self._explicit else self._pairwise

    def _cost(self, batch: GraphBatch) -> Cost:
        return self._explicit_cost(batch) if self._explicit else Cost(5.0 * batch.node_counts)

    def _represent(self, batch: GraphBatch) -> Representation:
        return self._explicit_maps(batch) if self._explicit else self._implicit_graphs(batch)

    def _plan(self, batch: GraphBatch, others: GraphBatch | None) -> Self:
        if self._must_list or not self._explicit:
            return self
        costs = [estimated(self._explicit_cost, side) for side in (batch, others) if side]
        fits = sum(cost.total_bytes for cost in costs) <= current_budget().memory
        if fits and self._lists_faster(costs, batch, others):
            return self
        return self.changed(mode="implicit")

    def _lists_faster(
        self, costs: list[Cost], batch: GraphBatch, others: GraphBatch | None
    ) -> bool:
        listing = sum(cost.total_steps for cost in costs) - _IMPLICIT_OVERHEAD
        return listing < 0 or listing <= self._pairwise.steps(batch, others)


class AttributedForms(ExplicitImplicitKernel, VertexKernelMethod):
    """The implicit form compares node attributes too, so `auto` takes it where there are any."""

    @property
    def _explicit(self) -> bool:
        return self._must_list or (self.mode == "auto" and not self.attribute_width)

    def _unused_parameters(self) -> dict[str, str]:
        unused = super()._unused_parameters()
        cure = 'compare attributes, with mode "implicit", the metric "dot" and no weighting'
        return unused | {"gamma": cure} if self._must_list else unused

    def _readable(self) -> Sequence[Data]:
        unread = ("node_attributes",) if self._must_list else ()
        return [kind for kind in super()._readable() if kind not in unread]

    def _implicit_graphs(self, batch: GraphBatch) -> GraphBatch:
        return self.with_scaled_attributes(batch)
