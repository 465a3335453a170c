"""Exact search for the matching of greatest gain.

Nodes of the first graph (rows) are given partners (columns) one at a time. What the rest can
gain is bounded by an assignment problem (Chang et al. 2020), whose cell is the gain of two nodes,
of their edges to matched nodes, and half of what their other edges could gain at best. Values
are doubled to keep those halves whole.

The search is depth first, and repeated for a falling target. Every pass that fails proves a
better bound, so that work cut short is not lost.
"""

import numpy as np

from graphkin_kernels.arrays import Ints
from graphkin_kernels.compiled import borrowing
from graphkin_kernels.match.edits.assignment import assign
from graphkin_kernels.match.edits.costs import NEVER, Gains
from graphkin_kernels.match.edits.gains import (
    Pair,
    as_int,
    matching_gain,
    node_gain,
    size_of,
)
from graphkin_kernels.match.edits.search_state import (
    ORIENTATIONS,
    UNMATCHED,
    Workspace,
    find_twins,
    start_side,
    update_neighbours,
)
from graphkin_kernels.runtime.budget import Meter, spend, steps_spent

_BAN, _TRIED = 2**50, -(2**62)
_FEW_COLUMNS = 64  # a table of no more is filled before its steps are counted


@borrowing
def branch_and_bound(
    meter: Meter, pair: Pair, work: Workspace, best_image: Ints, best: int, bound: int,
    needed: int, steps: int,
) -> tuple[int, int]:  # fmt: skip
    """Improve `best_image`, which gains `best`, and the upper `bound`; return both numbers.

    Stops when they meet, when the bound is below `needed`, or after about `steps`.
    """
    deadline, step = steps_spent(meter) + steps, pair.gains.step
    rows, columns = len(pair.first.nodes), len(pair.second.nodes)
    work.classes[0] = ORIENTATIONS
    start_side(meter, pair.first, work.rows, work.classes, pair.gains)
    start_side(meter, pair.second, work.columns, work.classes, pair.gains)
    for row in range(rows):
        for column in range(columns):
            work.settled[row, column] = 2 * node_gain(pair, row, column)
    spend(meter, 3 * rows * columns)
    root = _bound(meter, work, pair.gains, rows, columns, 2 * needed)
    bound = min(bound, root // (2 * step) * step)
    if bound >= needed and bound > best:
        find_twins(pair.first, work.rows.twins)
        find_twins(pair.second, work.columns.twins)
    fall, last_pass = step, 0
    while bound >= needed and bound > best and not spend(meter, 0):
        target, start = (
            max(bound + step - fall, (needed + step - 1) // step * step),
            steps_spent(meter),
        )
        best, finished = _search(meter, pair, work, best_image, best, target, bound, deadline)
        if not finished:
            break
        bound = max(best, target - step)
        # Unless each pass takes twice as long as the last, repeating them is most of the work.
        if steps_spent(meter) - start < 2 * last_pass:
            fall *= 2
        last_pass = steps_spent(meter) - start
    return best, bound


@borrowing
def _search(
    meter: Meter, pair: Pair, work: Workspace, best_image: Ints, best: int, target: int,
    bound: int, deadline: int,
) -> tuple[int, bool]:  # fmt: skip
    """Find the best matching if it gains `target` or more. Says whether the search finished."""
    levels, settled, bans, bounds = work.levels, work.settled, work.bans, work.bounds
    rows = len(pair.first.nodes)
    levels[0].gain, levels[0].columns = 0, len(pair.second.nodes)
    depth, banned, descending = as_int(0), as_int(0), True
    while depth >= 0:
        level = levels[depth]
        if descending:
            if steps_spent(meter) > deadline or spend(meter, 150):
                return best, False
            level.children, level.bans = 0, banned
            needed = 2 * max(target, best + pair.gains.step) - level.gain
            rest = _bound(meter, work, pair.gains, rows - depth, level.columns, needed)
            if rest >= needed and not spend(meter, 3 * (rows - depth) * level.columns):
                best = _try_assignment(meter, pair, work, rows - depth, best_image, best)
                if best >= bound:
                    return best, True
                if depth < rows:
                    banned = _branch(work, pair.gains, depth, rows - depth, rest, needed, banned)
        else:
            update_neighbours(meter, pair, work, level.row, level.column, as_int(-1))
            if level.column != UNMATCHED:
                banned = _ban_twins(work, depth, rows - depth, banned)
        chosen, highest = -1, 2 * max(target, best + pair.gains.step) - level.gain - 1
        for child in range(level.children):
            if bounds[depth, child] > highest:
                chosen, highest = child, bounds[depth, child]
        descending = chosen >= 0
        if descending:
            bounds[depth, chosen] = _TRIED
            level.column = work.image[level.row] = work.children[depth, chosen]
            below = levels[depth + 1]
            below.gain, below.columns = level.gain, level.columns
            if level.column != UNMATCHED:
                below.gain += settled[level.row, level.column]
                below.columns -= 1
                _move_last(work.columns.free, level.column, level.columns)
            update_neighbours(meter, pair, work, level.row, level.column, as_int(1))
            depth += 1
        else:
            while banned > level.bans:
                banned -= 1
                settled[bans[banned] >> 32, bans[banned] & 0xFFFFFFFF] += _BAN
            depth -= 1
    return best, True


@borrowing
def _bound(
    meter: Meter, work: Workspace, gains: Gains, rows: int, columns: int, needed: int
) -> int:
    """Twice the most that the free nodes can gain, or some such bound that is below `needed`."""
    cells, settled, free_rows, free_columns = (
        work.cells,
        work.settled,
        work.rows.free,
        work.columns.free,
    )
    ours, theirs, passes = work.rows.counts, work.columns.counts, rows
    # With one kind of edge, orientations say nothing more.
    aligned = gains.other_edge if work.classes[0] > ORIENTATIONS + 1 else 0
    alike = gains.same_edge - aligned
    for row in range(rows):
        node = free_rows[row]
        count = ours[ORIENTATIONS, node]
        for column in range(columns):
            partner = np.uint64(free_columns[column])
            edges = min(count, theirs[ORIENTATIONS, partner])
            cells[row, column] = settled[node, partner] + alike * edges
        for group in range(0 if aligned else ORIENTATIONS + 1, work.classes[0]):
            count, gain = ours[group, node], aligned if group < ORIENTATIONS else alike
            if count and group != ORIENTATIONS:
                for column in range(columns):
                    partner = np.uint64(free_columns[column])
                    cells[row, column] += gain * min(count, theirs[group, partner])
                passes += 1
        # Where a matched pair can lose, a row may rather stay unmatched and waste a column.
        if gains.other_node < 0:
            for column in range(columns):
                cells[row, column] = max(cells[row, column], 0)
        if columns > _FEW_COLUMNS:
            spend(meter, passes * (columns + 4))
            passes = 0
    spend(meter, (2 * rows + passes) * (columns + 4))
    return assign(meter, cells, rows, columns, needed, work.assignment)


@borrowing
def _try_assignment(
    meter: Meter, pair: Pair, work: Workspace, rows: int, best_image: Ints, best: int
) -> int:
    """The assignment completes the matching, and often to a good one."""
    image, column_of = work.image, work.assignment.column_of
    for row in range(rows):
        wasted = pair.gains.other_node < 0 and work.cells[row, column_of[row]] == 0
        image[work.rows.free[row]] = UNMATCHED if wasted else work.columns.free[column_of[row]]
    gain = matching_gain(pair, image, work.scratch)
    spend(meter, 4 * (size_of(pair.first) + size_of(pair.second)))
    if gain > best:
        for node in range(len(pair.first.nodes)):
            best_image[node] = image[node]
    return max(gain, best)


@borrowing
def _branch(
    work: Workspace, gains: Gains, depth: int, rows: int, rest: int, needed: int, banned: int
) -> int:
    """Ban the cells that the prices rule out, and list the partners of the row with fewest left."""
    level, settled, cells = work.levels[depth], work.settled, work.cells
    free_rows, free_columns, twins = work.rows.free, work.columns.free, work.columns.twins
    row_prices, column_prices = work.assignment.row_prices, work.assignment.column_prices
    chosen, least = 0, np.inf
    for row in range(rows):
        node, options, degree = free_rows[row], 0, 0
        for column in range(level.columns):
            partner = free_columns[column]
            allowed = settled[node, partner] > NEVER
            hopeless = rest + cells[row, column] - row_prices[row] - column_prices[column] < needed
            if allowed and hopeless:
                banned = _ban(work, node, partner, banned)
            options += allowed and not hopeless
        for group in range(work.classes[0]):
            degree += work.rows.counts[group, node]
        # A row without edges to free rows is one that the assignment already gets right.
        score = options / (degree + 0.01)
        if score < least:
            chosen, least = row, score
    level.row, count = free_rows[chosen], 0
    assigned = work.assignment.column_of[chosen]
    for turn in range(level.columns):
        column = assigned if turn == 0 else turn - (turn <= assigned)
        partner = free_columns[column]
        wanted = settled[level.row, partner] > NEVER
        for child in range(count if wanted else 0):
            wanted &= twins[work.children[depth, child]] != twins[partner]
        if wanted:
            loss = row_prices[chosen] + column_prices[column] - cells[chosen, column]
            work.children[depth, count], work.bounds[depth, count] = partner, rest - loss
            count += 1
    if gains.other_node < 0:
        work.children[depth, count] = UNMATCHED
        work.bounds[depth, count] = rest - row_prices[chosen]
        count += 1
    level.children = count
    _move_last(free_rows, level.row, rows)
    return banned


@borrowing
def _ban(work: Workspace, node: int, partner: int, banned: int) -> int:
    """Rule out a pair until the search leaves this level. Returns the number of bans."""
    if banned == len(work.bans):
        return banned
    work.settled[node, partner] -= _BAN
    work.bans[banned] = node << 32 | partner
    return banned + 1


@borrowing
def _ban_twins(work: Workspace, depth: int, rows: int, banned: int) -> int:
    """All matchings with this level's pair have been seen, so also those with its twins."""
    level, row_twins, column_twins = work.levels[depth], work.rows.twins, work.columns.twins
    for row in range(rows - 1):
        node = work.rows.free[row]
        if row_twins[node] == row_twins[level.row]:
            for column in range(level.columns):
                partner = work.columns.free[column]
                is_twin = column_twins[partner] == column_twins[level.column]
                if is_twin and work.settled[node, partner] > NEVER:
                    banned = _ban(work, node, partner, banned)
    return banned


@borrowing
def _move_last(free: Ints, node: int, count: int) -> None:
    for place in range(count - 1):
        if free[place] == node:
            free[place], free[count - 1] = free[count - 1], node
