"""The sparse maps of all members in one table, with their features numbered by frequency."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Floats, Ints, Nodes, offsets_of, take_runs
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.compiled import compiled
from graphkin_kernels.numeric.counter import Counter, add, new_counter, reserve
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import current_budget
from graphkin_kernels.runtime.threads import map_threads

UNSHARED = 0
"""The column of every feature that only one map has."""
_BYTES_PER_ENTRY, _BYTES_PER_FEATURE = 20, 100  # with what the table's users build from it
_MEMORY_SHARE, _HEADROOM = 0.75, 2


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


def numbered_maps(
    comparator: Overlap, parts: Iterable[SparseMaps], count: int
) -> NumberedMaps | None:
    """The table of the `count` maps in `parts`, or None if it would pass the budget's memory."""
    counter, memory = new_counter(1), _MEMORY_SHARE * current_budget().memory
    columns, values = np.zeros(0, np.int32), np.zeros(0)
    sizes, selves, rows, filled = [], [], 0, 0
    waiting = (part if part.sizes.all() else part.filled() for part in parts)  # empties are alike

    def read_on(maps: SparseMaps, into: Floats) -> SparseMaps | None:
        into[:] = maps.values
        sizes.append(maps.sizes)
        selves.append(comparator.selves(maps))
        return next(waiting, None)

    maps = next(waiting, None)
    while maps is not None:
        start, filled, rows = filled, filled + len(maps.ids), rows + len(maps)
        if _BYTES_PER_ENTRY * filled + _BYTES_PER_FEATURE * counter.span[1] > memory:
            return None
        # Joining the parts at the end would take twice the memory. Room never written takes none.
        if filled > len(values):
            room = int(min(_HEADROOM * filled / rows * count, memory / _BYTES_PER_ENTRY))
            columns, values = _grown(columns[:start], room), _grown(values[:start], room)
        side_by_side: list[Callable[[], Any]] = [
            partial(_number, counter, maps.offsets, maps.ids, columns[start:]),
            partial(read_on, maps, values[start:filled]),
        ]
        counter, maps = map_threads(lambda step: step(), side_by_side)
    columns, values = columns[:filled], values[:filled]
    frequencies = counter.sums[: counter.span[1]]
    shared = np.flatnonzero(frequencies > 1)
    by_frequency = np.full(len(frequencies), UNSHARED, np.int32)
    by_frequency[shared[np.argsort(-frequencies[shared])]] = np.arange(1, len(shared) + 1)
    _renumber(columns, by_frequency)
    offsets = offsets_of(np.concatenate(sizes))
    return NumberedMaps(offsets, columns, values, np.concatenate(selves), len(shared) + 1)


def _grown(array: Array, size: int) -> Array:
    grown = np.empty(size, array.dtype)
    grown[: len(array)] = array
    return grown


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
