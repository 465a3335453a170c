"""Kernels that sum the vertex kernel over all pairs of nodes, weighted by their likeness of place.

k(G, H) = the sum over v in G and v' in H of <W(v), W(v')> * kV(v, v'). Given z(x) with
E<z(x), z(x')> = the kernel on attributes, the sum over v of W(v) ⊗ label(v) ⊗ z(x(v)) is an
explicit map (Kriege, Neumann, Morris, Kersting and Mutzel 2019).
"""

from abc import abstractmethod
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from graphkin_kernels.algorithms.binning import BinWidth, join_cells, project
from graphkin_kernels.arrays import Floats, Hashes, Ints, sizes_of
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.compare.blocks import changed_in_place
from graphkin_kernels.compare.runs import sort_into_runs
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.compiled import compiled
from graphkin_kernels.errors import InvalidParameter
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.hashing import combine
from graphkin_kernels.methods.base import Cost
from graphkin_kernels.methods.parameters import Seed
from graphkin_kernels.methods.scaling import VertexKernelMethod, spanning, standardising
from graphkin_kernels.numeric.random_draws import normals, uniforms
from graphkin_kernels.representations import Representation, SparseMaps
from graphkin_kernels.runtime.budget import Meter, checkpoint, metered, spend

_FOURIER_FEATURES, _GRIDS = 256, 32


class NodeWeights(NamedTuple):
    """W(v) ⊗ label(v) as entries, graph after graph; nodes are numbered within the batch."""

    offsets: Ints
    nodes: Ints
    keys: Hashes
    values: Floats


class WeightsCost(NamedTuple):
    """Estimates for each graph."""

    steps: Floats
    entries: Floats
    keys: Floats


class WeightedNodesMethod(VertexKernelMethod):
    """Without attributes the explicit form is exact, and `auto` takes it. With them `auto` takes
    the implicit form, as the explicit one is then an approximation."""

    mode: Literal["auto", "explicit", "implicit"] = Field(
        "auto", description="On attributes, explicit is an approximate map and the others are exact"
    )
    approximation: Literal["fourier", "binning"] | None = Field(
        None,
        description="Asks for the explicit form: Fourier features of the Gaussian (its default), "
        "or random binning, which gives the hat kernel on attributes scaled to [0, 1]",
    )
    features: int | None = Field(
        None, ge=1, le=65_536, strict=True, description="By default 256 Fourier ones or 32 grids"
    )
    bin_width: BinWidth = Field(1.0, description="In random binning, the hat kernel's reach")
    seed: Seed = 0

    @model_validator(mode="after")
    def _check_approximation(self) -> Self:
        if self.mode == "implicit" and self.approximation:
            raise InvalidParameter("approximation", "the implicit form is exact", "leave mode out")
        return self

    def _unused_parameters(self) -> dict[str, str]:
        if self.approximation == "binning":
            return {"gamma": 'use approximation "fourier"'}
        unused = {"bin_width": 'use approximation "binning"'}
        if not self._approximates:
            unused |= dict.fromkeys(("features", "seed"), "choose an approximation")
        return unused

    @abstractmethod
    def node_weights(self, batch: GraphBatch) -> NodeWeights: ...

    @abstractmethod
    def weights_cost(self, batch: GraphBatch) -> WeightsCost: ...

    @property
    @abstractmethod
    def _pairwise(self) -> Comparator[GraphBatch]: ...

    @property
    def _explicit(self) -> bool:
        return self._approximates or (self.mode == "auto" and not self.attribute_width)

    @property
    def _approximates(self) -> bool:
        """Whether attributes, if there are any, are compared through random features."""
        return self.mode == "explicit" or self.approximation is not None

    def is_exact(self, batch: GraphBatch) -> bool:
        return not (self._approximates and (self.attribute_width or self.needs_fit(batch)))

    @property
    def _features(self) -> int:
        default = _GRIDS if self.approximation == "binning" else _FOURIER_FEATURES
        return (self.features or default) if self.attribute_width else 1

    @property
    def representation(self) -> type[Representation]:
        return SparseMaps if self._explicit else GraphBatch

    @property
    def comparator(self) -> Comparator[Any]:
        return Overlap("dot") if self._explicit else self._pairwise

    def _scaling(self, values: Floats) -> tuple[Floats, Floats]:
        return (spanning if self.approximation == "binning" else standardising)(values)

    def _cost(self, batch: GraphBatch) -> Cost:
        nodes, width, features = batch.node_counts, self.attribute_width, self._features
        if not self._explicit:
            return Cost((1.0 + 3 * width) * nodes)
        steps, entries, keys = self.weights_cost(batch)
        if not width:
            steps, listed, kept = steps + 10 * entries, entries, keys
        elif self.approximation == "binning":
            listed = features * entries
            steps, kept = steps + 15 * listed + 3 * features * width * nodes, listed / 2
        else:
            listed = kept = features * keys
            steps = steps + (80 + 0.3 * features) * entries + 25 * (listed + features * nodes)
        scratch = 64 * listed + 40 * entries + 16 * features * nodes
        return Cost(steps, 32 * kept, scratch.max(initial=0))

    def _represent(self, batch: GraphBatch) -> Representation:
        if not self._explicit:
            return self.with_scaled_attributes(batch)
        weights = self.node_weights(batch)
        if not self.attribute_width:
            return SparseMaps.tally(weights.offsets, weights.keys, weights.values)
        if self.approximation == "binning":
            return self._binned(weights, self.scaled_attributes(batch))
        return self._fourier(weights, self.with_scaled_attributes(batch).node_attributes)

    def _binned(self, weights: NodeWeights, points: Floats) -> SparseMaps:
        grids = self._features
        cells = np.empty((len(points), grids), np.uint64)
        for grid, shifts in enumerate(uniforms(self.seed, "shifts", grids, points.shape[1])):
            checkpoint()
            start = np.full(len(points), grid, np.uint64)
            cells[:, grid] = join_cells(start, points, self.bin_width, shifts)
        keys = cells[weights.nodes]
        keys += weights.keys[:, None]  # two unrelated hashes, so their sum hashes the pair
        values = np.repeat(weights.values * grids**-0.5, grids)
        return SparseMaps.tally(weights.offsets * grids, keys, values)

    def _fourier(self, weights: NodeWeights, points: Floats) -> SparseMaps:
        count = self._features
        phases = project(points, 2**0.5 * normals(self.seed, "waves", points.shape[1], count))
        self._check_finite(phases)
        phases += 2 * np.pi * uniforms(self.seed, "phases", 1, count)
        order, runs = sort_into_runs(weights.offsets, weights.keys)
        values = weights.values[order] * (2 / count) ** 0.5
        waves = changed_in_place(phases, np.cos)
        keys, sums = metered(
            _sum_waves, runs.starts, runs.keys, weights.nodes[order], values, waves
        )
        return SparseMaps.tally(runs.runs * count, keys, sums)


def node_weights_of(batch: GraphBatch, offsets: Ints, keys: Hashes, values: Floats) -> NodeWeights:
    """From a run of entries per node, whose keys are well mixed and do not yet hold its label."""
    nodes = np.repeat(np.arange(len(batch.node_labels)), sizes_of(offsets))
    return NodeWeights(offsets[batch.node_offsets], nodes, keys + batch.node_labels[nodes], values)


@compiled
def _sum_waves(
    meter: Meter, starts: Ints, run_keys: Ints, nodes: Ints, values: Floats, waves: Floats
) -> tuple[Hashes, Floats]:
    keys = np.empty((len(run_keys), waves.shape[1]), np.uint64)
    sums = np.zeros(keys.shape)
    for run in range(len(run_keys)):
        for wave in range(waves.shape[1]):
            keys[run, wave] = combine(run_keys[run], wave)
        for entry in range(starts[run], starts[run + 1]):
            node, value = nodes[entry], values[entry]
            for wave in range(waves.shape[1]):
                sums[run, wave] += value * waves[node, wave]
            if spend(meter, 1 + waves.shape[1] // 4):
                return keys, sums
    return keys, sums
