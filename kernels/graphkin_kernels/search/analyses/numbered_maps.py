"""The sparse maps of all members in one table, with their features numbered by frequency."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Floats, Ints, Nodes, offsets_of, take_runs
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.compiled import compiled
from graphkin_kernels.numeric.counter import Counter, add, new_counter, reserve
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import checkpoint, current_budget

UNSHARED = 0
"""The column of every feature that only one map has."""
_BYTES_PER_ENTRY, _BYTES_PER_FEATURE = 20, 100  # with what the table's users build from it
_MEMORY_SHARE = 0.75


class NumberedMaps(NamedTuple):
    """Entries keep the order of their feature ids, so sums round as a comparison's do."""

    offsets: Ints
    columns: Nodes
    """1 is the feature that most maps have."""
    values: Floats
    selves: Floats
    column_count: int

    def take(self, rows: Ints) -> "NumberedMaps":
        offsets, entries = take_runs(self.offsets, rows)
        columns, values = self.columns[entries], self.values[entries]
        return NumberedMaps(offsets, columns, values, self.selves[rows], self.column_count)


def numbered_maps(comparator: Overlap, parts: Iterable[SparseMaps]) -> NumberedMaps | None:
    """The table of all the `parts`, or None if it would not fit in the budget's memory."""
    counter, room = new_counter(1), _MEMORY_SHARE * current_budget().memory
    columns, values = np.zeros(0, np.int32), np.zeros(0)
    sizes, selves, filled = [], [], 0
    for part in parts:
        checkpoint()
        maps = part if part.sizes.all() else part.filled()  # empty maps are alike
        start, filled = filled, filled + len(maps.ids)
        if _BYTES_PER_ENTRY * filled + _BYTES_PER_FEATURE * counter.span[1] > room:
            return None
        # In place, as joining the parts at the end would take twice the memory.
        columns.resize(filled, refcheck=False)
        values.resize(filled, refcheck=False)
        values[start:] = maps.values
        counter = _number(counter, maps.offsets, maps.ids, columns[start:])
        sizes.append(maps.sizes)
        selves.append(comparator.selves(maps))
    frequencies = counter.sums[: counter.span[1]]
    shared = np.flatnonzero(frequencies > 1)
    by_frequency = np.full(len(frequencies), UNSHARED, np.int32)
    by_frequency[shared[np.argsort(-frequencies[shared])]] = np.arange(1, len(shared) + 1)
    _renumber(columns, by_frequency)
    offsets = offsets_of(np.concatenate(sizes))
    return NumberedMaps(offsets, columns, values, np.concatenate(selves), len(shared) + 1)


@compiled
def _number(counter: Counter, offsets: Ints, ids: Ints, numbers: Nodes) -> Counter:
    for row in range(len(offsets) - 1):
        counter = reserve(counter, offsets[row + 1] - offsets[row])
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            numbers[entry] = add(counter, np.uint64(ids[entry]), 1.0)
    return counter


@compiled
def _renumber(numbers: Nodes, new_numbers: Nodes) -> None:
    for entry in range(len(numbers)):
        numbers[entry] = new_numbers[np.uint32(numbers[entry])]
