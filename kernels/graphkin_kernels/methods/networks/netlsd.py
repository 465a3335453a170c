"""NetLSD's heat trace signature (Tsitsulin, Mottin, Karras, Bronstein and Müller, KDD 2018)."""

from typing import Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.algorithms.matrices import (
    factorised,
    relative_weights,
    sparse_matrix,
    stack_bytes,
    stacked_matrices,
)
from graphkin_kernels.algorithms.refinement import refine
from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.base import Cost, EuclideanMethod, Handling
from graphkin_kernels.methods.parameters import Positive
from graphkin_kernels.numeric.random_draws import uniforms
from graphkin_kernels.representations import DenseVectors
from graphkin_kernels.runtime.budget import checkpoint

TIMES = np.logspace(-2, 2, 250)
_PRODUCTS = 28  # each gives two Chebyshev moments; at the last time the rest weigh under 1e-7
_ORDERING_ROUNDS = 8


class NetLSD(EuclideanMethod):
    """How heat spreads through a network, at 250 time scales. Sizes may differ freely."""

    name: Literal["netlsd"] = "netlsd"
    gamma: Positive = 30.0
    exact_nodes: int = Field(
        1000, ge=0, le=10**6, strict=True, description="The trace of a larger graph is estimated"
    )

    reads = ("edge_weights",)
    handling = Handling(
        direction="ignored",
        loops="count once",
        parallel_edges="their weights add up",
        negative_weights="their size counts",
    )
    cheaper = "lower `exact_nodes`, or send fewer graphs"

    def is_exact(self, batch: GraphBatch) -> bool:
        return bool((batch.node_counts <= self.exact_nodes).all())

    def _cost(self, batch: GraphBatch) -> Cost:
        nodes, edges = batch.node_counts.astype(float), batch.edge_counts
        exact, probes = nodes <= self.exact_nodes, _probe_count(batch.node_counts)
        factorising = 5000 + 1500 * nodes + 40 * nodes**2 + 0.06 * nodes**3 + 30 * edges
        probing = 1e6 + _PRODUCTS * probes * (5 * nodes + 2 * edges)
        stacks = 3 * stack_bytes(batch.node_counts[exact]) + 4000 * min(nodes.sum(), 2048)
        return Cost(
            np.where(exact, factorising, probing),
            np.full(len(batch), 16.0 * len(TIMES)),
            stacks + (40 * probes * nodes + 150 * edges)[~exact].max(initial=0),
        )

    def _represent(self, batch: GraphBatch) -> DenseVectors:
        traces = np.empty((len(batch), len(TIMES)))
        weights, exact = abs(relative_weights(batch)), batch.node_counts <= self.exact_nodes
        for group, matrices in stacked_matrices(batch, weights, np.flatnonzero(exact)):
            traces[group] = _exact_traces(matrices)
        for graph in np.flatnonzero(~exact).tolist():
            traces[graph] = _estimated_trace(batch, weights, graph)
        return DenseVectors(traces)


def _exact_traces(matrices: Floats) -> Floats:
    """The mean of exp(-time * eigenvalue) over each normalised Laplacian's eigenvalues."""
    layers, isolated = np.nonzero(~matrices.any(axis=2))
    matrices[layers, isolated, isolated] = 1  # such a node keeps its heat
    scales = matrices.sum(axis=2) ** -0.5
    matrices *= scales[:, :, None]
    matrices *= scales[:, None, :]
    exponents = (factorised(np.linalg.eigvalsh, matrices) - 1)[:, :, None] * TIMES
    return np.asarray(np.exp(exponents, out=exponents).mean(axis=1))


def _probe_count(nodes: Ints) -> Ints:
    """The error falls with the root of nodes times probes, so large graphs need few."""
    return np.clip(100_000 // nodes, 8, 100)


def _estimated_trace(batch: GraphBatch, weights: Floats, graph: int) -> Floats:
    """Hutchinson's estimate, from Chebyshev moments of the normalised adjacency matrix."""
    from scipy.sparse import diags_array
    from scipy.special import ive

    matrix = sparse_matrix(batch, weights, graph)
    matrix = matrix + diags_array((matrix.sum(axis=1) == 0).astype(float))
    degrees = matrix.sum(axis=1)
    scales = diags_array(degrees**-0.5)
    matrix = (scales @ matrix @ scales).tocsr()
    probes = _probes(batch.take([graph]), degrees)
    moments = np.empty(2 * _PRODUCTS)
    previous, current = probes, matrix @ probes
    for power in range(_PRODUCTS):
        checkpoint()
        moments[2 * power] = np.einsum("ij,ij", previous, previous) / probes.size
        moments[2 * power + 1] = np.einsum("ij,ij", previous, current) / probes.size
        previous, current = current, 2 * (matrix @ current) - previous
    moments = 2 * moments - np.tile(moments[:2], _PRODUCTS)
    # The first moments carry most of the noise, and are known exactly.
    moments[1] = matrix.diagonal().mean()
    moments[2] = 2 * np.square(matrix.data).sum() / len(degrees) - 1
    moments[1:] *= 2
    return np.asarray((ive(np.arange(len(moments)), TIMES[:, None]) * moments).sum(axis=1))


def _probes(graph: GraphBatch, degrees: Floats) -> Floats:
    """Random signs, dealt out by colour so that the numbering decides only among like nodes."""
    colours = refine(graph, _ORDERING_ROUNDS)[:, -1]
    ranks = np.empty(len(colours), np.uint64)
    ranks[np.lexsort((degrees.astype(np.float32), colours))] = np.arange(len(colours))
    draws = uniforms(0, "netlsd", ranks, _probe_count(graph.node_counts).item())
    return np.where(draws < 0.5, -1.0, 1.0)
