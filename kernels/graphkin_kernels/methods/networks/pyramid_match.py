"""The pyramid match kernel (Nikolentzos, Meladianos and Vazirgiannis, AAAI 2017)."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.algorithms.matrices import (
    component_matrices,
    components,
    factorised,
    relative_weights,
    sparse_matrix,
    stack_bytes,
    stacked_matrices,
)
from graphkin_kernels.arrays import Floats, Ints, take_runs
from graphkin_kernels.compare.metrics import Metric
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.base import Cost, CountMethod, Handling
from graphkin_kernels.numeric.keys import combine_arrays
from graphkin_kernels.numeric.random_draws import normals
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.blas import one_blas_thread
from graphkin_kernels.runtime.budget import checkpoint

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_DENSE_NODES = 300  # past it, Lanczos's method finds a few eigenvectors sooner
_RESTARTS = 100
_ROUNDING = 1e-9
_ABSENT = -1.0  # the coordinates beyond a small graph's number of eigenvectors


class PyramidMatch(CountMethod):
    """Nodes placed by the adjacency matrix's eigenvectors, and matched in ever finer cells."""

    name: Literal["pyramid_match"] = "pyramid_match"
    eigenvectors: int = Field(6, ge=1, le=64, strict=True, description="Coordinates for each node")
    levels: int = Field(4, ge=1, le=16, strict=True, description="Level j has 2^j cells, from 0")
    rescale_above: int | None = Field(
        50, ge=1, le=10**9, strict=True, description="Stretch larger graphs to this many nodes"
    )
    metric: Metric = "intersection"

    reads = ("node_labels", "edge_weights")
    handling = Handling(
        direction="ignored",
        loops="count once",
        parallel_edges="their weights add up",
        negative_weights="read as they are",
    )

    def _cost(self, batch: GraphBatch) -> Cost:
        nodes, basis = batch.node_counts.astype(float), 4 * self.eigenvectors + 20
        dense, keys = nodes <= _DENSE_NODES, nodes * self.eigenvectors * self.levels
        lanczos = 400 * (20_000 + 4 * batch.edge_counts + basis * nodes)
        return Cost(
            np.where(dense, _dense_steps(nodes), lanczos) + 25 * keys + 30 * batch.edge_counts,
            48 * keys,
            6 * stack_bytes(batch.node_counts[dense]) + 24 * basis * nodes.max(initial=0),
        )

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        points = self._points(batch)
        present = points != _ABSENT
        if self.rescale_above:  # entries shrink as 1 / sqrt(nodes), and would all share one cell
            stretch = np.sqrt(np.maximum(batch.node_counts / self.rescale_above, 1))
            points *= np.repeat(stretch, batch.node_counts)[:, None]
        # Symmetric graphs put nodes right on the border of two cells.
        points = np.clip(points + _ROUNDING, 0, 1 - _ROUNDING)
        cell_counts = 2 ** np.arange(self.levels)
        cells = (points[:, :, None] * cell_counts).astype(np.int64) + cell_counts
        axes = combine_arrays(batch.node_labels[:, None], np.arange(self.eigenvectors))
        # A match counts half as much for each level by which it is coarser than the finest.
        weights = np.diff(cell_counts, prepend=0) / cell_counts[-1]
        return SparseMaps.tally(
            batch.node_offsets * self.eigenvectors * self.levels,
            combine_arrays(axes[:, :, None], cells),
            present[:, :, None] * weights,
        )

    def _points(self, batch: GraphBatch) -> Floats:
        points = np.full((len(batch.node_labels), self.eigenvectors), _ABSENT)
        weights, dense = relative_weights(batch), batch.node_counts <= _DENSE_NODES
        for graph in np.flatnonzero(~dense).tolist():
            matrix = sparse_matrix(batch, weights, graph)
            found = self._by_lanczos(matrix)
            nodes = slice(*batch.node_offsets[graph : graph + 2])
            points[nodes] = self._by_components(matrix) if found is None else found
        for group, matrices in stacked_matrices(batch, weights, np.flatnonzero(dense)):
            found = _coordinates(*factorised(np.linalg.eigh, matrices), self.eigenvectors)
            rows, width = take_runs(batch.node_offsets, group)[1], found.shape[2]
            points[rows, :width] = found.reshape(-1, width)
        return points

    def _by_lanczos(self, matrix: "csr_array") -> Floats | None:
        """None unless two starts agree, which they do not where an eigenvalue is repeated."""
        from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

        def multiply(vector: Floats) -> Floats:
            checkpoint()
            return np.asarray(matrix @ vector)

        def starting_at(start: Floats) -> Floats:
            operator, count = LinearOperator(matrix.shape, multiply, dtype=float), self.eigenvectors
            values, vectors = eigsh(
                operator, count + 1, v0=start, ncv=4 * count + 20, maxiter=_RESTARTS
            )
            return np.asarray(_coordinates(values[None], vectors[None], count)[0])

        try:
            with one_blas_thread():
                first, second = map(starting_at, normals(0, "lanczos", 2, matrix.shape[0]))
        except ArpackError:
            return None
        return first if abs(first - second).max() < _ROUNDING else None

    def _by_components(self, matrix: "csr_array") -> Floats:
        """Eigenvalues often repeat because components do, and each is factorised on its own."""
        groups = components(matrix)
        sizes = np.concatenate([np.full(len(nodes), float(nodes.shape[1])) for nodes in groups])
        self.require(_dense_steps(sizes).sum(), 6 * 8 * (sizes**2).sum())
        spectra = [factorised(np.linalg.eigh, component_matrices(matrix, each)) for each in groups]
        spectrum = np.concatenate([values.ravel() for values, _ in spectra])
        chosen, tolerance = _chosen(np.sort(spectrum)[None], self.eigenvectors)
        squares = np.empty((len(spectrum), self.eigenvectors))
        for nodes, (values, vectors) in zip(groups, spectra, strict=True):
            squares[nodes] = _eigenspace_squares(values, vectors, chosen, tolerance)
        return _root_mean(squares)


def _dense_steps(nodes: Floats) -> Floats:
    return 5000 + 100 * nodes**2 + 0.2 * nodes**3


def _coordinates(values: Floats, vectors: Floats, count: int) -> Floats:
    """By graph, node and axis: the sizes of entries, for the eigenvalues farthest from 0.

    A repeated eigenvalue has no vectors of its own, so each of its axes takes the root mean square
    over the whole eigenspace, which does not depend on the numbering of the nodes.
    """
    return _root_mean(_eigenspace_squares(values, vectors, *_chosen(values, count)))


def _chosen(values: Floats, count: int) -> tuple[Floats, Floats]:
    """By graph: the eigenvalue of each axis, and within what distance another counts as equal."""
    tolerance = _ROUNDING * abs(values).max(axis=1, keepdims=True)
    farthest: Ints = np.argsort(-abs(values + tolerance), axis=1)[:, :count]  # positive ones first
    return -np.sort(-np.take_along_axis(values, farthest, axis=1), axis=1), tolerance


def _eigenspace_squares(
    values: Floats, vectors: Floats, chosen: Floats, tolerance: Floats
) -> Floats:
    same = abs(values[:, :, None] - chosen[:, None, :]) <= tolerance[:, :, None]
    return np.asarray(np.einsum("gnv,gva->gna", vectors**2, same.astype(float)))


def _root_mean(squares: Floats) -> Floats:
    """Eigenvectors have length 1, so an axis's squares add up to the number of them."""
    return np.asarray(np.sqrt(squares / squares.sum(axis=-2, keepdims=True).round()))
