"""A pairwise comparator's estimate for each stored graph, kept so that a query need not redo it."""

from typing import Any

import numpy as np

from graphkin_kernels.arrays import Floats
from graphkin_kernels.compare.pairwise import Pairwise
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.runtime.budget import checkpoint
from graphkin_kernels.runtime.threads import cut_ranges

_ITEMS_AT_ONCE = 100_000


class PairCosts:
    """The terms of `Pairwise.steps`, row by row."""

    def __init__(self, comparator: Pairwise[Any], rows: GraphBatch) -> None:
        from scipy.sparse import csr_array, vstack

        self._comparator, self._rows = comparator, rows
        works, owns, self.preparing_steps = [], [], 0.0
        for block in blocks_of(rows):
            checkpoint()
            work, preparing = comparator.work(block), comparator.preparing_steps(block)
            self.preparing_steps += preparing
            selves = np.square(work).sum(1) + 1
            # Preparing is estimated for a whole block; the costliest graphs take the most of it.
            owns.append(selves * (1 + preparing / selves.sum()))
            works.append(csr_array(work.astype(np.float32)))
        self._work, self._own = vstack(works, format="csr"), np.concatenate(owns)

    @property
    def nbytes(self) -> int:
        work = self._work
        return sum(array.nbytes for array in (work.data, work.indices, work.indptr, self._own))

    def against(self, queries: GraphBatch, preparations: int) -> tuple[float, Floats]:
        """The steps for the queries alone, and what each row adds if it is prepared so often."""
        comparator, rows = self._comparator, self._rows
        if comparator.separates(queries) and comparator.separates(rows):
            sizes = rows.node_counts + rows.edge_counts
            return 0.0, comparator.steps(queries, rows) / sizes.sum() * sizes
        work = comparator.work(queries)
        own = comparator.preparing_steps(queries) + float(np.square(work).sum())
        return own, self._work @ work.sum(0) + preparations * self._own


def blocks_of(graphs: GraphBatch) -> list[GraphBatch]:
    ranges = cut_ranges(graphs.node_counts + graphs.edge_counts, _ITEMS_AT_ONCE)
    return [graphs.take(slice(*rows)) for rows in ranges]
