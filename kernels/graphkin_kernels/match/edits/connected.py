"""Exact search for the connected common subgraph with most edges.

A matching grows from a seed pair. At each step one edge that leaves the matched nodes is either
given a partner or ruled out. The bound counts, type by type, the edges that growth could still
reach in each graph. Once a node has been tried with every partner, it leaves the graph.
"""

from graphkin_kernels.arrays import Ints
from graphkin_kernels.compiled import borrowing
from graphkin_kernels.match.edits.bundles import Graph
from graphkin_kernels.match.edits.connected_state import (
    FREE,
    REMOVED,
    ConnectedWorkspace,
    Side,
    number_types,
)
from graphkin_kernels.match.edits.gains import (
    Pair,
    Record,
    arc_gain,
    as_int,
    find_arc,
    node_gain,
    size_at,
)
from graphkin_kernels.runtime.budget import Meter, spend, steps_spent

_RULED_OUT = 2**40


@borrowing
def search_connected(
    meter: Meter,
    pair: Pair,
    work: ConnectedWorkspace,
    best_image: Ints,
    best: int,
    bound: int,
    steps: int,
) -> tuple[int, int]:
    """Improve `best_image`, which has `best` edges in common, and the `bound`; return both."""
    deadline, ours, theirs = steps_spent(meter) + steps, work.ours, work.theirs
    rows, columns = len(pair.first.nodes), len(pair.second.nodes)
    number_types(meter, pair, work)
    for _ in range(rows):
        node, left = _next_seed(meter, pair, work)
        bound = min(bound, max(best, left))
        if best >= bound or steps_spent(meter) > deadline or spend(meter, 2 * columns):
            return best, bound
        # Partners with like surroundings first, since a large find prunes all that follows.
        for alike in range(2):
            for partner in range(columns):
                there, here = pair.second.nodes[partner], pair.first.nodes[node]
                same_degree = there.stop - there.loops == here.stop - here.loops
                if there.label == here.label and same_degree != alike and best < bound:
                    ours.partners[node], theirs.partners[partner] = partner, node
                    work.matched[0], work.levels[0].gain = node, node_gain(pair, node, partner)
                    best, finished = _grow(meter, pair, work, best_image, best, bound, deadline)
                    if not finished:
                        return best, bound
                    theirs.partners[partner] = FREE
        ours.partners[node] = REMOVED
    return best, best


@borrowing
def _grow(
    meter: Meter, pair: Pair, work: ConnectedWorkspace, best_image: Ints, best: int, bound: int,
    deadline: int,
) -> tuple[int, bool]:  # fmt: skip
    """Search all matchings that grow from the one pair matched. Says whether it finished."""
    first, second, ours, theirs = pair.first, pair.second, work.ours, work.theirs
    depth, size, descending = 0, as_int(1), True
    while depth >= 0:
        level = work.levels[depth]
        if descending:
            if level.gain > best:
                best = level.gain
                for node in range(len(first.nodes)):
                    best_image[node] = max(ours.partners[node], -1)
                spend(meter, len(first.nodes) // 2)
            if best >= bound:
                return best, True
            reach = _reach(meter, pair, work, size, level, deadline)
            if steps_spent(meter) > deadline or spend(meter, 30):
                return best, False
            if level.gain + reach <= best or level.arc < 0:
                depth, descending = depth - 1, False
                continue
        elif level.next == _RULED_OUT:
            work.ruled_out[level.arc] = 0
            depth -= 1
            continue
        else:
            size -= 1
            theirs.partners[ours.partners[work.matched[size]]] = FREE
            ours.partners[work.matched[size]] = FREE
            if level.only:
                depth -= 1
                continue
        node, gain = as_int(first.bundles[level.arc].head), -1
        while gain < 0 and level.next < second.nodes[ours.partners[level.tail]].stop:
            partner = as_int(second.bundles[level.next].head)
            if theirs.partners[partner] == FREE and _can_match(pair, work, level.arc, level.next):
                gain = _new_edges(meter, pair, work, node, partner)
            level.next += 1
        if gain >= 0:
            ours.partners[node], theirs.partners[partner], work.matched[size] = partner, node, node
            size += 1
        else:
            work.ruled_out[level.arc], level.next = 1, _RULED_OUT
        depth, descending = depth + 1, True
        work.levels[depth].gain = level.gain + max(gain, 0)
    return best, True


@borrowing
def _can_match(pair: Pair, work: ConnectedWorkspace, ours: int, theirs: int) -> bool:
    if work.ours.keys[ours] != work.theirs.keys[theirs]:
        return False
    return bool(not work.summary[0].parallel or arc_gain(pair, ours, theirs) > 0)


@borrowing
def _new_edges(meter: Meter, pair: Pair, work: ConnectedWorkspace, node: int, partner: int) -> int:
    """The edges that a new pair adds, or -1 if it would match one that was ruled out."""
    here, there = pair.first.nodes[node], pair.second.nodes[partner]
    spend(meter, 4 * (size_at(pair.first, node) + size_at(pair.second, partner)))
    for arc in range(there.loops + 1, there.stop):
        work.scratch[pair.second.bundles[arc].head] = arc
    gain = node_gain(pair, node, partner)
    for arc in range(here.loops + 1, here.stop):
        head = pair.first.bundles[arc].head
        target = work.ours.partners[head]
        found = work.scratch[max(target, 0)]
        if there.loops < found < there.stop and pair.second.bundles[found].head == target:
            shared = arc_gain(pair, arc, found)
            if (
                shared
                and work.ruled_out[find_arc(pair.first.nodes[head], pair.first.bundles, node)]
            ):
                return -1
            gain += shared
    return gain


@borrowing
def _reach(
    meter: Meter, pair: Pair, work: ConnectedWorkspace, size: int, level: Record, deadline: int
) -> int:
    """A bound on the edges that growth can add. Also chooses the level's arc to branch on."""
    first, second, ours, theirs = pair.first, pair.second, work.ours, work.theirs
    spend(meter, 1)  # the count of steps serves as a time stamp
    now, our_count, their_count = steps_spent(meter), as_int(0), as_int(0)
    types, fewest, level.arc, level.only, leaving, steps = work.summary[0].types, 2**62, -1, 0, 0, 0
    for kind in range(types):
        ours.reachable[kind] = theirs.reachable[kind] = 0
    for place in range(size):
        node = work.matched[place]
        here, there = first.nodes[node], second.nodes[ours.partners[node]]
        our_edges, their_edges = 0, 0
        for arc in range(here.loops + 1, here.stop):
            head = first.bundles[arc].head
            if ours.partners[head] != FREE or work.ruled_out[arc]:
                continue
            options, twin = 0, -1
            if spend(meter, 2 * first.bundles[arc].size * size_at(second, ours.partners[node])):
                return 0
            if steps_spent(meter) > deadline:  # at a hub, this loop alone is quadratic
                return 0
            for other in range(there.loops + 1, there.stop):
                target = second.bundles[other].head
                if theirs.partners[target] == FREE and _can_match(pair, work, arc, other):
                    options += 1
                    if _is_leaf(first, head) and _is_leaf(second, target):
                        twin = other
                    if work.counted[other] != now:
                        work.counted[other] = now
                        their_edges += second.bundles[other].size
                        theirs.reachable[theirs.types[other]] += second.bundles[other].size
                        their_count = _enqueue(theirs, target, now, their_count)
            if options:
                our_edges += first.bundles[arc].size
                ours.reachable[ours.types[arc]] += first.bundles[arc].size
                our_count = _enqueue(ours, head, now, our_count)
                # Two leaves can do no better than each other, unless edges are parallel.
                sure = twin >= 0 and not work.summary[0].parallel
                rank = 0 if sure else options * 2**20 + place
                if rank < fewest:
                    fewest, level.tail, level.arc, level.only = rank, node, arc, sure
                    level.next = twin if sure else there.loops + 1
        leaving += min(our_edges, their_edges)
        steps += here.stop - here.loops
    inside = min(
        _flood(meter, first, ours, now, our_count), _flood(meter, second, theirs, now, their_count)
    )
    by_type = 0
    for kind in range(types):
        by_type += min(ours.reachable[kind], theirs.reachable[kind])
    spend(meter, 2 * steps + types)
    return min(by_type, leaving + inside)


@borrowing
def _is_leaf(graph: Graph, node: int) -> bool:
    record = graph.nodes[node]
    return bool(record.stop - record.loops == 2 and graph.bundles[record.loops].size == 0)


@borrowing
def _enqueue(side: Side, node: int, now: int, count: int) -> int:
    if side.seen[node] == now:
        return count
    side.seen[node], side.queue[count] = now, node
    return count + 1


@borrowing
def _flood(meter: Meter, graph: Graph, side: Side, now: int, count: int) -> int:
    """Count the edges among the free nodes that those in the queue lead to."""
    place, total, steps = 0, 0, 0
    while place < count:
        node = side.queue[place]
        place += 1
        record = graph.nodes[node]
        steps += record.stop - record.loops
        for arc in range(record.loops, record.stop):
            kind, head = side.types[arc], graph.bundles[arc].head
            if kind >= 0 and (head < 0 or side.partners[head] == FREE):
                if head < node:
                    side.reachable[kind] += graph.bundles[arc].size
                    total += graph.bundles[arc].size
                if head >= 0:
                    count = _enqueue(side, head, now, count)
    spend(meter, 3 * steps)
    return total


@borrowing
def _next_seed(meter: Meter, pair: Pair, work: ConnectedWorkspace) -> tuple[int, int]:
    """A node in the middle of the component that could share most edges, and that number."""
    first, second, ours, theirs = pair.first, pair.second, work.ours, work.theirs
    types = work.summary[0].types
    for kind in range(types):
        theirs.reachable[kind] = 0
    for node in range(len(second.nodes)):
        for arc in range(second.nodes[node].loops, second.nodes[node].stop):
            if theirs.types[arc] >= 0 and second.bundles[arc].head < node:
                theirs.reachable[theirs.types[arc]] += second.bundles[arc].size
    spend(meter, 2 * len(second.bundles) + len(first.nodes))
    now, most, start = steps_spent(meter), 0, -1
    for node in range(len(first.nodes)):
        if ours.partners[node] == FREE and ours.seen[node] != now:
            for kind in range(types):
                ours.reachable[kind] = 0
            _flood(meter, first, ours, now, _enqueue(ours, node, now, as_int(0)))
            shared = 0
            for kind in range(types):
                shared += min(ours.reachable[kind], theirs.reachable[kind])
            spend(meter, types)
            if shared > most:
                most, start = shared, node
    return (_middle(meter, first, work, start) if start >= 0 else start), most


@borrowing
def _middle(meter: Meter, graph: Graph, work: ConnectedWorkspace, start: int) -> int:
    """The node that a breadth-first tree of this component splits most evenly at."""
    side, parents, sizes = work.ours, work.matched, work.theirs.queue
    spend(meter, 3 * len(graph.bundles))
    now, place = steps_spent(meter), 0
    count = _enqueue(side, start, now, as_int(0))
    while place < count:
        record, sizes[place] = graph.nodes[side.queue[place]], 1
        for arc in range(record.loops + 1, record.stop):
            head = graph.bundles[arc].head
            if side.types[arc] >= 0 and side.partners[head] == FREE and side.seen[head] != now:
                parents[count] = place
                count = _enqueue(side, head, now, count)
        place += 1
    place = count - 1
    while 2 * sizes[place] <= count:
        sizes[parents[place]] += sizes[place]
        place -= 1
    return int(side.queue[place])
