"""The kernel on nodes that implicit methods share: [equal labels] * exp(-|x - x'|²).

`VertexKernelMethod.with_scaled_attributes` has by then folded gamma into the attributes.
"""

import numpy as np

from graphkin_kernels.arrays import Floats, Hashes
from graphkin_kernels.compiled import compiled, inlined
from graphkin_kernels.runtime.budget import Meter, spend


@inlined
def vertex_kernel(
    left_labels: Hashes,
    left_attributes: Floats,
    left: int,
    right_labels: Hashes,
    right_attributes: Floats,
    right: int,
) -> float:
    """`left` and `right` are nodes numbered within their batches."""
    # No array is read inside a branch: numba would then count references on every call.
    same, squared = left_labels[left] == right_labels[right], 0.0
    for axis in range(left_attributes.shape[1] * same):
        difference = left_attributes[left, axis] - right_attributes[right, axis]
        squared += difference * difference
    return float(np.exp(-squared) if squared else np.float64(same))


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
