"""The graphlet kernel (Shervashidze et al. 2009)."""

from functools import cache
from math import ceil, log
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from graphkin_kernels.algorithms.simple_graph import simple_graph
from graphkin_kernels.arrays import Floats, Hashes
from graphkin_kernels.errors import InvalidParameter
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.hashing import hash_text
from graphkin_kernels.methods.base import Cost, CountMethod, Handling
from graphkin_kernels.methods.parameters import Seed
from graphkin_kernels.methods.subgraphs.graphlet_classes import shapes, with_disconnected
from graphkin_kernels.methods.subgraphs.graphlet_counts import connected_counts, counting_steps
from graphkin_kernels.methods.subgraphs.graphlet_samples import sampled_counts, sampling_steps
from graphkin_kernels.representations import SparseMaps

Chance = Annotated[float, Field(ge=1e-100, lt=1)]
_MOST_NODES_FOR_INT64 = 2000  # products of counts stay below this to the fifth power


class Graphlet(CountMethod):
    """How often each unlabelled shape of `size` nodes is induced by a set of the graph's nodes.

    Exact unless `samples` or `epsilon` is given. A graph with fewer nodes has an empty map.
    """

    name: Literal["graphlet"] = "graphlet"
    size: int = Field(4, ge=3, le=5, strict=True, description="The nodes in a graphlet")
    connected: bool = Field(True, description="Count only the connected shapes")
    frequencies: bool = Field(True, description="Divide the counts by their sum")
    samples: Annotated[int, Field(ge=1, le=10**12, strict=True)] | None = Field(
        None, description="Estimate from this many uniform samples per graph"
    )
    epsilon: Annotated[float, Field(ge=1e-4, le=2)] | None = Field(
        None, description="Sample until the frequencies are off by less than this in sum"
    )
    delta: Chance | None = Field(
        None, description="The chance that epsilon is missed; by default 0.05"
    )
    seed: Seed = 0

    reads = ()
    handling = Handling(direction="ignored", loops="ignored", parallel_edges="count as one")
    cheaper = "use size 4 or 3, or estimate with a modest number of samples, such as 10000"

    @model_validator(mode="after")
    def _check_sampling(self) -> Self:
        if self.samples and self.epsilon:
            raise InvalidParameter("samples", "epsilon sets it too", "give one of the two")
        if self.delta and not self.epsilon:
            raise InvalidParameter("delta", "it means nothing alone", "give epsilon too")
        return self

    def _unused_parameters(self) -> dict[str, str]:
        return {} if self.is_sampled else {"seed": "give samples or epsilon"}

    @property
    def sample_count(self) -> int:
        """0 if exact. With `epsilon`, by the bound of Weissman et al. (2003)."""
        if self.epsilon is None:
            return self.samples or 0
        classes = len(shapes(self.size, self.connected))
        return ceil(2 * (classes * log(2) - log(self.delta or 0.05)) / self.epsilon**2)

    @property
    def is_sampled(self) -> bool:
        return self.sample_count > 0

    def _cost(self, batch: GraphBatch) -> Cost:
        if self.is_sampled:
            simple, samples = simple_graph(batch), float(self.sample_count)
            return Cost(sampling_steps(simple, self.size, self.connected, samples))
        return Cost(counting_steps(batch, self.size))

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        counts = self._counts(batch)
        if self.frequencies:
            totals = counts.sum(axis=1, keepdims=True)
            counts = counts / np.where(totals > 0, totals, 1)
        keys = np.tile(_keys(self.size, self.connected), len(batch))
        return SparseMaps.tally(np.arange(len(batch) + 1) * counts.shape[1], keys, counts)

    def _counts(self, batch: GraphBatch) -> Floats:
        """A row per graph and a column per shape."""
        simple = simple_graph(batch)
        if self.is_sampled:
            return sampled_counts(simple, self.size, self.connected, self.sample_count, self.seed)
        counts = connected_counts(simple, self.size)
        if not self.connected:
            if batch.node_counts.max(initial=0) > _MOST_NODES_FOR_INT64:
                counts = {shape: count.astype(object) for shape, count in counts.items()}
            counts = with_disconnected(counts, self.size)
        columns = [counts[shape] for shape in shapes(self.size, self.connected)]
        return np.column_stack(columns).astype(np.float64)


@cache
def _keys(size: int, connected: bool) -> Hashes:
    names = [f"graphlet {size} {shape.code}" for shape in shapes(size, connected)]
    return np.array([hash_text(name) for name in names])
