"""Finding an isomorphism by individualisation and refinement (McKay and Piperno 2014).

Both graphs share one partition into cells. Refining it splits each cell by its nodes' edges into
another, and fails as soon as the two graphs split differently. Where that settles nothing more,
one pair of a cell is matched on trial. The splits that follow a trial cost only what they touch.
"""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.algorithms.simple_graph import SimpleGraph
from graphkin_kernels.arrays import Flags, Hashes, Ints
from graphkin_kernels.compiled import compiled
from graphkin_kernels.hashing import combine
from graphkin_kernels.numeric.sorting import sort_keys
from graphkin_kernels.runtime.budget import Meter, metered, spend, steps_spent

_STEPS_PER_VISIT = 30
# Some regular graphs need exponential time, so the search gives up after this many visits.
_VISITS_FOR_ANY_PAIR, _VISITS_PER_ENTRY = 5_000_000, 60
_BALL_ARCS = 200


class _Partition(NamedTuple):
    """A cell is a range of places, the same in both graphs, and is named by its first place."""

    order: Ints
    """The first graph's node at each place, then the second's."""
    places: Ints
    """Of each node, in `order`."""
    cells: Ints
    ends: Ints
    waiting: Flags
    """Whether a cell's neighbours have yet to be split by it."""
    signatures: Hashes
    touched: Ints


class Isomorphism(NamedTuple):
    partners: Ints | None
    decided: bool = True
    """False if the search ran out of effort, so that the graphs may yet be isomorphic."""


def find_isomorphism(pair: SimpleGraph, classes: Ints) -> Ints | None:
    """Each first node's counterpart of the same class, or None if none were found in time."""
    return search_isomorphism(pair, classes, 1.0).partners


def search_isomorphism(pair: SimpleGraph, classes: Ints, effort: float) -> Isomorphism:
    """`find_isomorphism` with its steps multiplied by `effort`, and whether they were enough."""
    starts, nodes, size = pair.starts, pair.neighbours, pair.node_offsets[1]
    if len(classes) != 2 * size or 2 * starts[size] != len(nodes):
        return Isomorphism(None)
    # Refinement is blind to cycles, so in a regular graph every node would have to be tried.
    keys = classes * (_BALL_ARCS + 2) + metered(_ball_sizes, pair)
    ours, theirs = np.argsort(keys[:size], kind="stable"), np.argsort(keys[size:], kind="stable")
    order, sorted_keys = np.append(ours, theirs + size), keys[ours]
    if not np.array_equal(sorted_keys, keys[size:][theirs]):
        return Isomorphism(None)
    partition = _Partition(
        order,
        np.argsort(order),
        np.searchsorted(sorted_keys, keys),
        np.searchsorted(sorted_keys, sorted_keys, "right"),
        np.zeros(size, np.bool_),
        np.zeros(2 * size, np.uint64),
        np.empty(2 * size, np.int64),
    )
    visits = _VISITS_FOR_ANY_PAIR + _VISITS_PER_ENTRY * (len(nodes) + len(classes))
    found, decided = metered(_search, pair, partition, int(effort * visits * _STEPS_PER_VISIT))
    return Isomorphism(order[partition.places[:size] + size] if found else None, decided)


@compiled
def _ball_sizes(meter: Meter, pair: SimpleGraph) -> Ints:
    """How many nodes lie within as many whole steps of each as `_BALL_ARCS` arcs allow."""
    starts, nodes = pair.starts, pair.neighbours
    count = len(starts) - 1
    sizes, seen_from = np.zeros(count, np.int64), np.full(count, -1)
    ball = np.empty(_BALL_ARCS + 1, np.int64)
    for centre in range(count):
        ball[0] = seen_from[centre] = centre
        done, size, arcs = 0, 1, starts[centre + 1] - starts[centre]
        while done < size and arcs <= _BALL_ARCS:
            rim, done = done, size
            for at in range(rim, done):
                for arc in range(starts[ball[at]], starts[ball[at] + 1]):
                    node = nodes[arc]
                    if seen_from[node] != centre:
                        seen_from[node], ball[size] = centre, node
                        size += 1
                        arcs += starts[node + 1] - starts[node]
        sizes[centre] = size
        if spend(meter, 5 * _BALL_ARCS):
            break
    return sizes


@compiled
def _search(
    meter: Meter, pair: SimpleGraph, partition: _Partition, most_steps: int
) -> tuple[bool, bool]:
    """Whether it found an isomorphism, and whether it finished."""
    size, order, ends = pair.node_offsets[1], partition.order, partition.ends
    queue = [cell for cell in range(size) if partition.cells[order[cell]] == cell]
    for cell in queue:
        partition.waiting[cell] = True
    made = [0][:0]  # the cells split off so far, in turn
    # A trial: its cell, its node, how many cells were made before it, and where its candidates
    # start in `untried`. They are listed only after the first fails, and until then it has -1.
    trials, untried = [(0, 0, 0, 0)][:0], [0][:0]
    cell = 0
    while True:
        if _refine(meter, pair, partition, queue, made):
            while cell < size and ends[cell] == cell + 1:
                cell += 1
            if cell == size:
                return True, True
            node, candidate = order[ends[cell] - 1], order[size + ends[cell] - 1]
            trials.append((cell, node, len(made), -1))
        else:
            while True:
                if not trials or spend(meter, 0) or steps_spent(meter) > most_steps:
                    return False, len(trials) == 0
                cell, node, before, first = trials.pop()
                _merge_back(partition, made, before)
                if first < 0:
                    first = len(untried)
                    # The failed candidate was split off at the cell's end, and is still there.
                    for place in range(size + cell, size + ends[cell] - 1):
                        untried.append(order[place])
                    spend(meter, ends[cell] - cell)
                if len(untried) > first:
                    break
            candidate = untried.pop()
            trials.append((cell, node, before, first))
        _move(partition, node, ends[cell] - 1)
        _move(partition, candidate, size + ends[cell] - 1)
        _split_off(partition, cell, ends[cell] - 1, queue, made)


@compiled
def _refine(
    meter: Meter, pair: SimpleGraph, partition: _Partition, queue: list[int], made: list[int]
) -> bool:
    """Split by every waiting cell, and say whether the graphs still agree. Empties the queue."""
    agree = True
    turn = 0
    while turn < len(queue):  # which grows meanwhile
        partition.waiting[queue[turn]] = False
        agree = agree and _split_by(meter, pair, partition, queue[turn], queue, made)
        turn += 1
    queue.clear()
    return agree


@compiled
def _split_by(
    meter: Meter,
    pair: SimpleGraph,
    partition: _Partition,
    splitter: int,
    queue: list[int],
    made: list[int],
) -> bool:
    starts, nodes, kinds, size = pair.starts, pair.neighbours, pair.relations, pair.node_offsets[1]
    order, _, cells, ends, _, signatures, touched = partition
    count = half = 0
    visits = 10
    for side in (0, size):
        half = count
        for place in range(side + splitter, side + ends[splitter]):
            visits += 1 + starts[order[place] + 1] - starts[order[place]]
            for arc in range(starts[order[place]], starts[order[place] + 1]):
                if not signatures[nodes[arc]]:
                    touched[count] = nodes[arc]
                    count += 1
                    signatures[nodes[arc]] = 1  # marks it: all that is added is even
                signatures[nodes[arc]] += kinds[arc] << np.uint64(1)
    keys = np.empty(count, np.int64)
    for at in range(count):
        keys[at] = combine(np.uint64(cells[touched[at]]), signatures[touched[at]])
        signatures[touched[at]] = 0
    if spend(meter, visits * _STEPS_PER_VISIT) or 2 * half != count:
        return False
    ours, theirs = sort_keys(meter, keys[:half]), sort_keys(meter, keys[half:])
    if spend(meter, 0):
        return False
    moved = 0
    for at in range(half):
        node, other = touched[ours[at]], touched[half + theirs[at]]
        cell = cells[node]
        if keys[ours[at]] != keys[half + theirs[at]] or cell != cells[other]:
            return False
        moved += 1
        start = ends[cell] - moved
        _move(partition, node, start)
        _move(partition, other, size + start)
        if at + 1 == half or keys[ours[at + 1]] != keys[ours[at]]:
            moved = 0
            if start > cell:
                _split_off(partition, cell, start, queue, made)
    return True


@compiled
def _move(partition: _Partition, node: int, place: int) -> None:
    order, places = partition.order, partition.places
    displaced, vacated = order[place], places[node]
    order[vacated], places[displaced] = displaced, vacated
    order[place], places[node] = node, place


@compiled
def _split_off(
    partition: _Partition, cell: int, start: int, queue: list[int], made: list[int]
) -> None:
    end = partition.ends[start] = partition.ends[cell]
    partition.ends[cell] = start
    _assign(partition, start, end, start)
    made.append(start)
    # Of a cell that has been split by, the smaller part tells all (Hopcroft 1971).
    due = start if partition.waiting[cell] or end - start <= start - cell else cell
    partition.waiting[due] = True
    queue.append(due)


@compiled
def _merge_back(partition: _Partition, made: list[int], kept: int) -> None:
    while len(made) > kept:
        start = made.pop()
        cell = partition.cells[partition.order[start - 1]]
        partition.ends[cell] = partition.ends[start]
        _assign(partition, start, partition.ends[start], cell)


@compiled
def _assign(partition: _Partition, start: int, end: int, cell: int) -> None:
    size = len(partition.ends)
    for place in range(start, end):
        partition.cells[partition.order[place]] = cell
        partition.cells[partition.order[size + place]] = cell
