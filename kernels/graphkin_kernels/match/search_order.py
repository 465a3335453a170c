"""The order in which a pattern's nodes are placed: connected, and the most constrained first."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Ints
from graphkin_kernels.compiled import compiled
from graphkin_kernels.hashing import mix
from graphkin_kernels.match.coded_graphs import Arcs
from graphkin_kernels.runtime.budget import Meter, spend

_MOST_CHOICES = 256  # for one turn, which keeps a huge pattern from costing its square


class Plan(NamedTuple):
    """Each array has an entry for each turn of the search, or for each of the turns' back arcs."""

    nodes: Ints
    labels: Ints
    degrees: Ints
    twins: Ints
    """An earlier turn whose node can change places with this one, or -1."""
    back_starts: Ints
    """The arcs to the nodes of earlier turns, and loops. Parallel ones stand together."""
    back_turns: Ints
    back_labels: Ints
    back_directions: Ints
    anchors: Ints
    """The back arc along which candidates are found, or -1 if every node is one."""


@compiled
def plan_search(meter: Meter, pattern: Arcs, frequencies: Ints) -> Plan:
    """`frequencies` says, for each node label, how many of the searched nodes it accepts."""
    _, node_codes, starts, neighbours, arc_codes, directions = pattern
    size, arcs = len(node_codes), len(neighbours)
    by_turn, by_arc = np.zeros((6, size + 1), np.int64), np.zeros((3, arcs), np.int64)
    nodes, labels, degrees = by_turn[0, :size], by_turn[1], by_turn[2]
    twins, back_starts, anchors = by_turn[3], by_turn[4], by_turn[5]
    turns, links = np.full(size, -1), np.zeros(size, np.int64)
    # Those not yet placed, of which the first `bordering` have a neighbour that is.
    waiting, places, bordering = np.arange(size), np.arange(size), 0
    signatures, filled = np.zeros(size, np.uint64), 0
    for turn in range(size):
        node, best = waiting[turn], (-1, 0, 0)
        choices = min(bordering or size - turn, _MOST_CHOICES) if turn else size
        for place in range(turn, turn + choices):
            each = waiting[place]
            merit = (links[each], -frequencies[node_codes[each]], starts[each + 1] - starts[each])
            if merit > best:
                node, best = each, merit
        if spend(meter, 4 * choices + _MOST_CHOICES):
            break
        _move(waiting, places, node, turn)
        bordering = max(bordering - 1, 0)
        nodes[turn], turns[node], labels[turn] = node, turn, node_codes[node]
        degrees[turn], anchors[turn], twins[turn] = starts[node + 1] - starts[node], -1, -1
        signatures[turn] = mix(np.int64(-1 - node_codes[node]))
        for arc in range(starts[node], starts[node + 1]):
            other = int(np.int64(neighbours[arc]))
            signatures[turn] += _term(-1 if other == node else other, pattern, arc)
            if turns[other] >= 0:
                if other != node and anchors[turn] < 0:
                    anchors[turn] = filled
                by_arc[0, filled], by_arc[1, filled] = turns[other], arc_codes[arc]
                by_arc[2, filled] = directions[arc]
                filled += 1
                continue
            if not links[other]:
                bordering += 1
                _move(waiting, places, other, turn + bordering)
            links[other] += 1
        back_starts[turn + 1] = filled
        # Twins have the same arcs, apart from one undirected edge between them. Trying them in
        # one order only spares a clique or a star the factorial of its size.
        for earlier in range(max(turn - _MOST_CHOICES, 0), turn):
            if signatures[earlier] == signatures[turn]:
                twins[turn] = earlier
        for arc in range(starts[node], starts[node + 1]):
            other = int(np.int64(neighbours[arc]))
            if twins[turn] < turns[other] < turn and directions[arc] == 0:
                ours = signatures[turn] - _term(other, pattern, arc)
                if ours == signatures[turns[other]] - _term(node, pattern, arc):
                    twins[turn] = turns[other]
    return Plan(
        nodes, labels, degrees, twins, back_starts, by_arc[0], by_arc[1], by_arc[2], anchors
    )


@compiled
def _term(other: int, pattern: Arcs, arc: int) -> np.uint64:
    return mix(
        ((other + 1) << 32) + 4 * np.int64(pattern.arc_codes[arc]) + pattern.directions[arc] + 1
    )


@compiled
def _move(waiting: Ints, places: Ints, node: int, place: int) -> None:
    displaced, vacated = waiting[place], places[node]
    waiting[vacated], places[displaced] = displaced, vacated
    waiting[place], places[node] = node, place
