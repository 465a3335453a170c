"""Graphs as adjacency matrices, for methods that call on linear algebra.

Direction is ignored, parallel edges add up, and a loop's weight stands once on the diagonal.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from graphkin_kernels.arrays import Floats, Ints, take_runs
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.runtime.blas import one_blas_thread
from graphkin_kernels.runtime.budget import checkpoint
from graphkin_kernels.runtime.threads import abandonable

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Result = TypeVar("Result")
_NODES_PER_STACK = 2048
_CELLS_PER_STACK = 2**18


def relative_weights(batch: GraphBatch) -> Floats:
    """Each weight over the largest in its graph, so that sums of them cannot overflow."""
    if "edge_weights" not in batch.carried:
        return batch.edge_weights
    owners = np.repeat(np.arange(len(batch)), batch.edge_counts)
    largest = np.full(len(batch), np.finfo(float).tiny)
    np.maximum.at(largest, owners, abs(batch.edge_weights))
    return np.asarray(batch.edge_weights / largest[owners])


def stacked_matrices(
    batch: GraphBatch, weights: Floats, graphs: Ints
) -> Iterator[tuple[Ints, Floats]]:
    """These `graphs` in groups of one size, each with its dense matrices.

    NumPy then factorises a whole group in one call, which costs small graphs far less.
    """
    sizes = batch.node_counts[graphs]
    for size in np.unique(sizes).tolist():
        alike = graphs[sizes == size]
        most = max(1, min(_NODES_PER_STACK // size, _CELLS_PER_STACK // size**2))
        for start in range(0, len(alike), most):
            checkpoint()
            group = alike[start : start + most]
            offsets, edges = take_runs(batch.edge_offsets, group)
            layers = np.repeat(np.arange(len(group)), np.diff(offsets))
            sources, targets = batch.edges[edges].T
            matrices = np.zeros((len(group), size, size))
            np.add.at(matrices, (layers, sources, targets), weights[edges])
            np.add.at(matrices, (layers, targets, sources), weights[edges] * (sources != targets))
            yield group, matrices


def stack_bytes(nodes: Ints) -> float:
    """The most that one stack of matrices takes, for graphs of these sizes."""
    cells = nodes.astype(float) ** 2
    return 8 * float(max(cells.max(initial=0), min(cells.sum(), _CELLS_PER_STACK)))


def factorised(factorise: Callable[[Floats], Result], matrices: Floats) -> Result:
    """A call into LAPACK on one thread, which a caller who has gone does not wait for."""

    def call(values: Floats) -> Result:
        with one_blas_thread():
            return factorise(values)

    brief = matrices.size <= _CELLS_PER_STACK
    return call(matrices) if brief else abandonable(partial(call, matrices))


def sparse_matrix(batch: GraphBatch, weights: Floats, graph: int) -> "csr_array":
    from scipy.sparse import csr_array, triu

    edges, size = slice(*batch.edge_offsets[graph : graph + 2]), batch.node_counts[graph]
    upper = csr_array((weights[edges], tuple(batch.edges[edges].T)), (size, size))
    return csr_array(upper + triu(upper, 1).T)


def components(matrix: "csr_array") -> list[Ints]:
    """The connected components, in a table for each size that has a line of nodes for each."""
    from scipy.sparse.csgraph import connected_components

    owners = connected_components(matrix, directed=False)[1]
    sizes = np.bincount(owners)[owners]
    distinct, starts = np.unique(np.sort(sizes), return_index=True)
    runs = np.split(np.lexsort((owners, sizes)), starts[1:])
    return [nodes.reshape(-1, size) for nodes, size in zip(runs, distinct, strict=True)]


def component_matrices(matrix: "csr_array", nodes: Ints) -> Floats:
    """The dense matrices of one table of `components`."""
    count, size = nodes.shape
    cells = matrix[nodes.ravel()][:, nodes.ravel()].tocoo()
    matrices = np.zeros((count * size, size))
    np.add.at(matrices, (cells.row, cells.col % size), cells.data)
    return matrices.reshape(count, size, size)
