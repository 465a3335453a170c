"""The vertex kernel between all nodes of two graphs."""

import numpy as np

from graphkin_kernels.arrays import Floats, Hashes
from graphkin_kernels.compare.vertex_kernel import vertex_kernel
from graphkin_kernels.compiled import compiled
from graphkin_kernels.runtime.budget import Meter, spend


@compiled
def vertex_kernel_table(
    meter: Meter,
    labels: Hashes,
    attributes: Floats,
    first: int,
    last: int,
    their_labels: Hashes,
    their_attributes: Floats,
    their_first: int,
    their_last: int,
) -> Floats:
    """A row for each of our nodes `first:last`, and a column for each of theirs."""
    table = np.empty((last - first, their_last - their_first))
    for row in range(last - first):
        for column in range(their_last - their_first):
            table[row, column] = vertex_kernel(
                labels,
                attributes,
                first + row,
                their_labels,
                their_attributes,
                their_first + column,
            )
        if spend(meter, table.shape[1] * (1 + attributes.shape[1] // 4)):
            break
    return table
