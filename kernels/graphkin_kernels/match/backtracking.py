"""Placing a pattern in graphs, one node at a time, each beside a node that is already placed."""

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Ints, Nodes
from graphkin_kernels.compiled import compiled
from graphkin_kernels.match.coded_graphs import Arcs
from graphkin_kernels.match.outcomes import ABSENT, FOUND, UNDECIDED
from graphkin_kernels.match.search_order import Plan
from graphkin_kernels.runtime.budget import Meter, spend

_STEPS_PER_TRY = 4
_TRIES_FOR_ANY_GRAPH, _TRIES_PER_ITEM = 20_000_000, 200
_TRIES_BETWEEN_CHECKS = 1_000_000


@compiled
def place_pattern(
    meter: Meter,
    plan: Plan,
    node_accepts: Flags,
    edge_accepts: Flags,
    graphs: Arcs,
    rows: Ints,
    induced: bool,
    effort: float,
    placements: Nodes,
) -> Array:
    """An outcome for each of `rows`. As many as `placements` has room for get their nodes there.

    The two tables say whether a label of the pattern accepts a label of the graphs.
    """
    (
        nodes,
        labels,
        degrees,
        twins,
        back_starts,
        back_turns,
        back_labels,
        back_directions,
        anchors,
    ) = plan
    node_offsets, node_codes, starts, neighbours, arc_codes, directions = graphs
    size, largest = len(nodes), 0
    for row in rows:
        largest = max(largest, node_offsets[row + 1] - node_offsets[row])
    outcomes, used = np.full(len(rows), ABSENT, np.uint8), np.zeros(largest, np.bool_)
    images, cursors, stops = (
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
    )
    for number in range(len(rows)):
        base = node_offsets[rows[number]]
        count = node_offsets[rows[number] + 1] - base
        if count < size:
            continue
        items = count + starts[base + count] - starts[base]
        allowed = int(effort * (_TRIES_FOR_ANY_GRAPH + _TRIES_PER_ITEM * items))
        tries, charged, due = 0, 0, min(allowed, _TRIES_BETWEEN_CHECKS)
        turn, cursors[0], stops[0], images[0] = 0, 0, count, -1
        while 0 <= turn < size:
            if tries > due:
                if tries > allowed or spend(meter, _STEPS_PER_TRY * (tries - charged)):
                    outcomes[number] = UNDECIDED
                    break
                charged, due = tries, min(allowed, tries + _TRIES_BETWEEN_CHECKS)
            anchor, label, cursor, stop = anchors[turn], labels[turn], cursors[turn], stops[turn]
            # Candidates rise, so this passes over a parallel arc to the one just tried.
            floor = max(images[turn], images[twins[turn]] if twins[turn] >= 0 else -1)
            node = -1
            while cursor < stop:
                each = int(np.int64(neighbours[cursor])) if anchor >= 0 else cursor
                cursor += 1
                if (
                    node_accepts[label, node_codes[base + each]]
                    and not used[each]
                    and each > floor
                    and starts[base + each + 1] - starts[base + each] >= degrees[turn]
                    and (
                        anchor < 0
                        or (
                            edge_accepts[back_labels[anchor], arc_codes[cursor - 1]]
                            and back_directions[anchor] * directions[cursor - 1] <= 0
                        )
                    )
                ):
                    node = each
                    break
            tries += 1 + cursor - cursors[turn]
            if node < 0:
                turn -= 1
                if turn >= 0:
                    used[images[turn]] = False
                continue
            cursors[turn], images[turn] = cursor, node
            back, last_back = back_starts[turn], back_starts[turn + 1]
            first_arc, last_arc = starts[base + node], starts[base + node + 1]
            fits = True
            if induced:
                arcs_back = 0
                for arc in range(first_arc, last_arc):
                    arcs_back += used[neighbours[arc]] or neighbours[arc] == node
                fits, tries = arcs_back == last_back - back, tries + last_arc - first_arc
            if last_back - back == 1 and anchor >= 0:
                back = last_back
            while fits and back < last_back:
                other, next_back = images[back_turns[back]], back + 1
                while next_back < last_back and back_turns[next_back] == back_turns[back]:
                    next_back += 1
                arc, high = first_arc, last_arc
                while arc < high:
                    middle = (arc + high) >> 1
                    arc, high = (middle + 1, high) if neighbours[middle] < other else (arc, middle)
                    tries += 1
                fits, high = False, arc
                while high < last_arc and neighbours[high] == other:
                    fits |= (
                        edge_accepts[back_labels[back], arc_codes[high]]
                        and back_directions[back] * directions[high] >= 0
                    )
                    high += 1
                tries += high - arc
                if fits and next_back - back > 1:
                    fits, work = _share_out(
                        plan, edge_accepts, graphs, back, next_back, arc, high, allowed - tries
                    )
                    tries += work
                    if tries > allowed:
                        outcomes[number] = UNDECIDED
                back = next_back
            if fits:
                used[node] = True
                turn += 1
                if turn < size:
                    images[turn], cursors[turn], stops[turn] = -1, 0, count
                    if anchors[turn] >= 0:
                        beside = base + images[back_turns[anchors[turn]]]
                        cursors[turn], stops[turn] = starts[beside], starts[beside + 1]
                    if twins[turn] >= 0 and stops[twins[turn]] == stops[turn]:
                        twin = twins[turn]  # which has passed over the earlier candidates
                        if (anchors[twin] >= 0) == (anchors[turn] >= 0) and cursors[twin] > cursors[
                            turn
                        ]:
                            cursors[turn] = cursors[twin]
        if turn == size:
            outcomes[number] = FOUND
        for placed in range(turn):
            used[images[placed]] = False
            if number < len(placements):
                placements[number, nodes[placed]] = images[placed]
        if spend(meter, _STEPS_PER_TRY * (tries - charged)):
            break
    return outcomes


@compiled
def _share_out(
    plan: Plan,
    edge_accepts: Flags,
    graphs: Arcs,
    first_back: int,
    last_back: int,
    first_arc: int,
    last_arc: int,
    allowed: int,
) -> tuple[bool, int]:
    """Whether each of some parallel edges of the pattern can have an arc to itself, and the work.

    This is a bipartite matching, grown along shortest augmenting paths.
    """
    wanted, offered = last_back - first_back, last_arc - first_arc
    owners, held = np.full(offered, -1), np.full(wanted, -1)
    reached_from, queue, work = np.empty(offered, np.int64), np.empty(wanted, np.int64), 50
    for edge in range(wanted):
        reached_from.fill(-1)
        queue[0], done, queued, free = edge, 0, 1, -1
        while free < 0:
            if done == queued or work > allowed:
                return False, work
            asking, back = queue[done], first_back + queue[done]
            done, work = done + 1, work + offered
            for arc in range(offered):
                if (
                    reached_from[arc] < 0
                    and edge_accepts[plan.back_labels[back], graphs.arc_codes[first_arc + arc]]
                    and plan.back_directions[back] * graphs.directions[first_arc + arc] >= 0
                ):
                    reached_from[arc] = asking
                    if owners[arc] < 0:
                        free = arc
                        break
                    queue[queued] = owners[arc]
                    queued += 1
        while free >= 0:
            taker = reached_from[free]
            owners[free], vacated = taker, held[taker]
            held[taker], free = free, vacated
    return True, work
