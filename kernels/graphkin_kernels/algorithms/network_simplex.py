"""Exact optimal transport: the network simplex method on a dense matrix of costs.

A basis is a spanning tree over the columns (nodes 0 to m-1) and the rows (nodes m to m+n-1).
Costs and flows are integers, so no tolerance is needed. Three choices give the speed:

- The tree is kept as each node's span in an Euler tour. Moving a subtree shifts a few ranges of
  positions, which is one vectorised pass rather than a walk along pointers. Rows that are leaves
  stay out of the tour, so a pivot's cost depends on the number of columns alone.
- Only columns carry a price. A row's dual value follows from the arc to its parent.
- A price holds its column's number in its low bits, so one vectorised minimum finds the best
  arc of a row.

Masses are perturbed so that no arc of a tree is ever empty (Orden's method). Every pivot then
lowers the cost, and the method cannot cycle.

Indexes are cast to unsigned types in the hot loops, which spares the test for a negative index.
"""

from typing import NamedTuple

import numpy as np
from numpy import int32, uint32, uint64
from numpy.typing import NDArray

from graphkin_kernels.arrays import Floats, Ints, Nodes
from graphkin_kernels.compiled import compiled, inlined
from graphkin_kernels.numeric.points import padded
from graphkin_kernels.numeric.sorting import sort_keys
from graphkin_kernels.runtime.budget import Meter, spend

_CLOSED = 1 << 61
"""A price that no row will pay: for padding, and for full columns while the first tree grows."""
_ROWS_PER_PIVOT = 3
"""Pricing more rows finds better pivots, but past this the pricing costs more than it saves."""


class Plan(NamedTuple):
    """A sparse plan: arc k carries `shares[k]` of all the mass from `rows[k]` to `columns[k]`."""

    cost: float
    rows: Ints
    columns: Ints
    shares: Floats


class _Tree(NamedTuple):
    parents: NDArray[uint32]
    flows: Ints
    """On the arc to the parent."""
    degrees: Ints
    slots: NDArray[uint32]
    """A node's place in `enters` and `exits`. Leaf rows share the last, whose span is empty."""
    slots_used: int
    enters: Nodes
    exits: Nodes
    """Where the tour goes down the arc from the parent and comes back up. It may have gaps."""
    prices: Ints


def solving_steps(rows: Ints, columns: Ints | int) -> Floats:
    """The usual work for one problem: so many pivots a point, each linear in the smaller side."""
    fewer = np.minimum(rows, columns)
    return np.asarray(np.add(rows, columns) * fewer**0.35 * (110 + 2.2 * fewer))


@compiled
def solve(
    meter: Meter, costs: Floats, row_masses: Ints, column_masses: Ints, workspace: Ints
) -> Plan:
    """The cheapest plan that moves one distribution onto the other.

    Each distribution is its positive integer masses over their sum. `costs` is finite and not
    negative, and may have spare rows and columns. It is fastest with no more columns than rows.
    Costs are rounded to 59 - 2 log2(columns) bits of the largest while the plan is sought.
    """
    rows, columns = row_masses.size, column_masses.size
    width = padded(columns)
    bits = 4
    while 1 << bits < width:
        bits += 1
    scaled = workspace[: rows * width].reshape(rows, width)
    _scale_costs(meter, costs, columns, bits, scaled)

    # Each row gains one crumb and the last column takes them all; a unit outweighs all crumbs.
    row_total, column_total, unit = 0, 0, 2 * rows + 1
    for mass in row_masses:
        row_total += mass
    for mass in column_masses:
        column_total += mass
    masses = np.empty(rows + columns, np.int64)
    for column in range(columns):
        masses[column] = column_masses[column] * row_total * unit
    for row in range(rows):
        masses[columns + row] = row_masses[row] * column_total * unit + 1
    masses[columns - 1] += rows

    tree = _first_tree(meter, scaled, masses, bits)
    if not spend(meter, 0):
        _improve(meter, tree, scaled, bits)

    plan_rows, plan_columns = np.empty(masses.size, np.int64), np.empty(masses.size, np.int64)
    shares = np.empty(masses.size, np.float64)
    cost, arcs = 0.0, 0
    for node in range(0 if spend(meter, 0) else masses.size):
        units = (tree.flows[node] + rows) // unit
        if units:
            parent: int = tree.parents[node]
            row, column = max(node, parent) - columns, min(node, parent)
            plan_rows[arcs], plan_columns[arcs] = row, column
            shares[arcs] = units / (row_total * column_total)
            cost += shares[arcs] * costs[row, column]
            arcs += 1
    return Plan(cost, plan_rows[:arcs], plan_columns[:arcs], shares[:arcs])


@inlined
def _scale_costs(meter: Meter, costs: Floats, columns: int, bits: int, scaled: Ints) -> None:
    """Leave `bits` below a cost for a column's number, and as many above for sums along paths."""
    rows, width = scaled.shape
    patterns = costs.view(np.int64)  # non-negative floats sort as their bits do, and faster
    largest = 0
    for row in range(rows):
        for column in range(columns):
            largest = max(largest, patterns[row, column])
    factor = 2.0 ** (59 - 2 * bits) / max(np.int64(largest).view(np.float64), 1e-280)
    for row in range(rows):
        for column in range(columns):
            scaled[row, column] = np.int64(costs[row, column] * factor) << bits
        for spare in range(uint64(columns), uint64(width)):
            scaled[row, spare] = 0
        if spend(meter, width):
            break


@inlined
def _best_offer(scaled: Ints, row: int, prices: Ints) -> int:
    best = 3 * _CLOSED
    for column in range(prices.size):
        best = min(best, scaled[uint64(row), column] + prices[column])
    return best


@compiled
def _first_tree(meter: Meter, scaled: Ints, masses: Ints, bits: int) -> _Tree:
    """Fill the cheapest open columns row by row; whichever node runs out becomes a child.

    Costs count from their column's mean, and the rows that gain most by a free choice go first:
    together these halve the number of pivots.
    """
    rows, width = scaled.shape
    nodes, columns, low_bits = masses.size, masses.size - rows, (1 << bits) - 1
    prices, queue = np.empty(width, np.int64), np.empty(rows, np.int64)
    for column in range(width):
        prices[column] = 0
    for row in range(rows):
        total = 0
        for column in range(width):
            coarse = scaled[row, column] >> 32  # rough means will do, and cannot overflow
            prices[column] -= coarse
            total += coarse
        queue[row] = total // columns << 32
        if spend(meter, width // 4):
            break
    for column in range(width):
        prices[column] = (prices[column] // rows << 32 if column < columns else _CLOSED) + column
    for row in range(0 if spend(meter, 0) else rows):
        queue[row] = _best_offer(scaled, row, prices) - queue[row]

    parents, flows = np.empty(nodes, uint32), np.empty(nodes, np.int64)
    sizes, children = np.empty(nodes, np.int64), np.empty(nodes, np.int64)
    degrees = np.empty(nodes, np.int64)
    for node in range(nodes):
        sizes[node] = degrees[node] = 1
    placed = root = 0
    for row in sort_keys(meter, queue):
        if spend(meter, width):
            nowhere = np.empty(0, int32)
            return _Tree(parents, flows, degrees, parents, 0, nowhere, nowhere, prices)
        while masses[columns + row]:
            child, root = _best_offer(scaled, row, prices) & low_bits, columns + row
            if masses[child] < masses[root]:
                prices[child] = _CLOSED + child
            else:
                child, root = root, child
            parents[child], flows[child] = root, masses[child]
            masses[root] -= masses[child]
            masses[child] = 0
            sizes[root] += sizes[child]
            degrees[root] += 1
            children[placed] = child
            placed += 1

    # Fewer rows than columns have children, and a pivot may add one before it takes one away.
    capacity = padded(2 * columns + 1)
    enters, exits, slots = (
        np.empty(capacity, int32),
        np.empty(capacity, int32),
        np.empty(nodes, uint32),
    )
    enters[-1] = exits[-1] = 0
    free = masses  # all spent, so reused: the next place in the tour under each node
    slots[root], enters[root], exits[root], free[root] = root, 0, 2 * nodes - 1, 1
    parents[root], flows[root], prices[root] = root, 0, root
    slots_used = columns
    for turn in range(placed - 1, -1, -1):
        child = slot = children[turn]
        parent = parents[child]
        if child < columns:
            row, above = parent - columns, parents[parent]
            prices[child] = prices[above] - above + scaled[row, above] - scaled[row, child] + child
        elif degrees[child] == 1:
            slots[child] = capacity - 1
            continue
        else:
            slot, slots_used = slots_used, slots_used + 1
        slots[child], enters[slot], free[child] = slot, free[parent], free[parent] + 1
        free[parent] += 2 * sizes[child]
        exits[slot] = free[parent] - 1
    return _Tree(parents, flows, degrees, slots, slots_used, enters, exits, prices)


@compiled
def _improve(meter: Meter, tree: _Tree, scaled: Ints, bits: int) -> None:
    """Pivot until a whole round of the rows finds no arc cheaper than the tree's own."""
    parents, flows, degrees, slots, slots_used, enters, exits, prices = tree
    nodes, rows, low_bits = parents.size, scaled.shape[0], (1 << bits) - 1
    columns, leaf_slot = nodes - rows, enters.size - 1
    paths, spare_slots = np.empty(2 * nodes, uint32), np.empty(enters.size, uint32)
    for slot in range(enters.size):
        spare_slots[slot] = slot
    row = 0
    while True:
        gain = tail = head = 0
        for scanned in range(1, rows + 1):
            offer, parent = _best_offer(scaled, row, prices), parents[uint64(columns + row)]
            saving = (scaled[uint64(row), parent] + prices[parent] - parent) - (offer & ~low_bits)
            if saving > gain:
                gain, tail, head = saving, columns + row, offer & low_bits
            row = row + 1 if row + 1 < rows else 0
            if gain and scanned >= _ROWS_PER_PIVOT:
                break
        if not gain or spend(meter, 30 + (2 + scanned) * prices.size // 8):
            return

        # The new arc closes a cycle. The way up from its tail is listed from 0, and the way up
        # from its head from `nodes`; on each, arcs lose and gain flow by turns.
        apex, target, tail_end = uint32(tail), enters[head], 0
        while not (enters[slots[apex]] <= target) & (target < exits[slots[apex]]):
            paths[uint64(tail_end)] = apex
            apex, tail_end = parents[apex], tail_end + 1
        node, head_end = uint32(head), nodes
        while node != apex:
            paths[uint64(head_end)] = node
            node, head_end = parents[node], head_end + 1
        flow, emptied = _tightest_arc(flows, paths, 0, tail_end, _CLOSED, tail_end)
        flow, emptied = _tightest_arc(flows, paths, nodes, head_end, flow, emptied)
        _send(flows, paths, 0, tail_end, flow)
        _send(flows, paths, nodes, head_end, flow)

        if degrees[tail] == 1:
            if emptied == 0:
                parents[tail], flows[tail] = head, flow
                continue
            slots[tail], slots_used = spare_slots[slots_used], slots_used + 1
            _open_span(enters, exits, slots[tail], enters[parents[tail]])
        top = paths[emptied]
        cut_row = max(top, parents[top])

        # The subtree under the emptied arc now hangs from the new arc, so its stem turns over.
        first, outer, change = (0, head, -gain) if emptied < nodes else (nodes, tail, gain)
        low, high = enters[slots[top]], exits[slots[top]]
        for column in range(prices.size):
            moved = (enters[column] >= low) & (enters[column] < high) & (column < columns)
            prices[column] += change if moved else 0
        cut, after = enters[slots[paths[first]]], enters[slots[outer]]
        start = int32(after + 1 if after < low else after + low - high)
        _move_span(enters, low, high, cut, start)
        _move_span(exits, low, high, cut, start)
        stop, parent = int32(start + high - low), uint32(outer)
        for step in range(first, emptied + 1):
            node = paths[uint64(step)]
            parents[node], parent = parent, node
            flows[node], flow = flow, flows[node]
            place = slots[node]
            enters[place], exits[place], start, stop = start, stop, exits[place], enters[place]

        degrees[tail] += 1
        degrees[cut_row] -= 1
        if degrees[cut_row] == 1:
            slots_used -= 1
            spare_slots[slots_used], slots[cut_row] = slots[cut_row], leaf_slot


@inlined
def _tightest_arc(
    flows: Ints, paths: NDArray[uint32], start: int, stop: int, least: int, where: int
) -> tuple[int, int]:
    for step in range(start, stop, 2):
        flow = flows[paths[uint64(step)]]
        least, where = min(flow, least), step if flow < least else where
    return least, where


@inlined
def _send(flows: Ints, paths: NDArray[uint32], start: int, stop: int, flow: int) -> None:
    for step in range(start, stop):
        flows[paths[uint64(step)]] -= flow
        flow = -flow


@compiled
def _open_span(enters: Nodes, exits: Nodes, slot: int, after: int32) -> None:
    for other in range(enters.size):
        enters[other] += int32(2 if enters[other] > after else 0)
        exits[other] += int32(2 if exits[other] > after else 0)
    enters[slot], exits[slot] = after + 1, after + 2


@compiled
def _move_span(places: Nodes, low: int32, high: int32, cut: int32, start: int32) -> None:
    """Move the tour's span from `low` to `high` so that it begins at `start`.

    The span is also rotated to begin behind `cut`, which gives its subtree a new root.
    """
    length = high - low + 1
    passed = int32(length if start <= low else -length)
    first, last = int32(min(start, low)), int32(max(start, low) + length)
    late, early = int32(start - cut), int32(start - cut + length - 2)
    for slot in range(places.size):
        place = places[slot]
        inside = int32(place + late) if place > cut else int32(place + early)
        outside = int32(place + passed) if (place >= first) & (place < last) else place
        places[slot] = inside if (place > low) & (place < high) else outside
