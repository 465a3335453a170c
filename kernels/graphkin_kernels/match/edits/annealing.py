"""Simulated annealing of a matching.

A move gives a node another partner, and that partner's node the one set free. Most moves propose
a neighbour of a neighbour's partner, which matches at least one edge.
"""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compiled import borrowing, compiled
from graphkin_kernels.hashing import mix
from graphkin_kernels.match.edits.gains import (
    Pair,
    add_edge_gains,
    arc_gain,
    arc_scratch,
    as_int,
    find_arc,
    matching_gain,
    node_gains,
    placement_gain,
    size_at,
)
from graphkin_kernels.runtime.budget import Meter, metered, spend, steps_spent

NO_GUIDE = np.zeros((0, 0))
_MOVES_PER_TEMPERATURE, _CACHED_CELLS, _MOST_CELLS = 64, 10_000, 250_000
# Quantiles of the exponential distribution: a lookup is quicker than a logarithm.
_TOLERANCES = -np.log((np.arange(4096) + 0.5) / 4096)


class _State(NamedTuple):
    image: Ints
    owners: Ints
    """The inverse of `image`, with a spare last place where writes to -1 land."""
    table: Ints
    """The placement gain of every node and partner; empty for large graphs."""
    scratch: Ints


def anneal(
    pair: Pair,
    image: Ints,
    bound: int,
    temperatures: tuple[float, float],
    steps: float,
    seed: int = 0,
    guide: Floats = NO_GUIDE,
) -> int:
    """Improve `image` for about `steps`, or until it gains `bound`. Returns its gain.

    The temperature falls from the first to the second. `guide` is a bonus for each node and
    partner, with a last row and column for none. It steers the moves and is no part of the gain.
    Both are measured in edges.
    """
    rows, columns = len(pair.first.nodes), len(pair.second.nodes)
    filling = 5 * rows * columns + 3 * len(pair.first.bundles) * len(pair.second.bundles) // columns
    tabulate = rows * columns <= _MOST_CELLS and 10 * filling < steps
    table = node_gains(pair) if tabulate else np.zeros((0, 0), np.int64)
    state = _State(image.copy(), np.full(columns + 1, -1), table, arc_scratch(columns))
    return metered(_anneal, pair, state, image, bound, *temperatures, int(steps), seed, guide)


@borrowing
def _anneal(
    meter: Meter, pair: Pair, state: _State, best_image: Ints, bound: int, hot: float, cold: float,
    steps: int, seed: int, guide: Floats,
) -> int:  # fmt: skip
    (image, owners, table, scratch), edge = state, pair.gains.same_edge
    for node in range(len(image)):
        partner, image[node] = image[node], -1
        _move(meter, pair, state, node, partner)
    gain = best = saved = matching_gain(pair, image, scratch)
    move_steps = 30 if table.size < _CACHED_CELLS and len(table) else 55
    start, counter, temperature = steps_spent(meter), mix(seed), 0.0
    while best < bound and steps_spent(meter) - start < steps:
        if spend(meter, move_steps * _MOVES_PER_TEMPERATURE):
            break
        temperature = edge * (hot + (cold - hot) * (steps_spent(meter) - start) / steps)
        for _ in range(_MOVES_PER_TEMPERATURE):
            counter += np.uint64(2)
            choice, luck = mix(counter), mix(counter + np.uint64(1))
            node = _below(choice >> np.uint64(32), len(image))
            partner = _propose(pair, image, node, choice, luck >> np.uint64(32))
            former, rival = image[node], owners[partner]
            if partner == former:
                continue
            if len(table):
                ours = table[node, partner]
                lost = (table[node, former] if former >= 0 else 0) + (
                    table[rival, partner] if rival >= 0 else 0
                )
                theirs = table[rival, former] if min(rival, former) >= 0 else -1
            else:
                ours = _computed(meter, pair, state, node, partner)
                lost = _computed(meter, pair, state, node, former)
                lost += _computed(meter, pair, state, rival, partner)
                theirs = _computed(meter, pair, state, rival, former)
            if min(rival, former) >= 0:
                before, after = _link_gains(meter, pair, node, rival, former, partner)
                lost -= before
                theirs += after if ours >= 0 else 0
            new_partner = partner if ours >= 0 else -1
            rivals_partner = former if theirs >= 0 else -1
            change, bonus = max(ours, 0) + max(theirs, 0) - lost, 0.0
            if len(guide):
                bonus = guide[node, new_partner] - guide[node, former]
                bonus += guide[rival, rivals_partner] - guide[rival, partner]
            if change + edge * bonus < -temperature * _TOLERANCES[luck & np.uint64(4095)]:
                continue
            if change < 0 and gain > saved:
                saved = gain
                _copy(meter, image, best_image)
            if rival >= 0:
                _move(meter, pair, state, rival, rivals_partner)
            _move(meter, pair, state, node, new_partner)
            gain += change
            best = max(best, gain)
    if gain > saved:
        _copy(meter, image, best_image)
    return best


@borrowing
def _propose(pair: Pair, image: Ints, node: int, bits: np.uint64, more_bits: np.uint64) -> int:
    ours = pair.first.nodes[node]
    if bits & np.uint64(15) and ours.stop > ours.loops + 1:
        arc = ours.loops + 1 + _below(bits, ours.stop - ours.loops - 1)
        anchor = image[pair.first.bundles[arc].head]
        around = pair.second.nodes[anchor]
        if anchor >= 0 and around.stop > around.loops + 1:
            arc = around.loops + 1 + _below(more_bits, around.stop - around.loops - 1)
            return as_int(pair.second.bundles[arc].head)
    return _below(more_bits, len(pair.second.nodes))


@borrowing
def _computed(meter: Meter, pair: Pair, state: _State, node: int, partner: int) -> int:
    if min(node, partner) < 0:
        return 0
    spend(meter, 10 + 2 * (size_at(pair.first, node) + size_at(pair.second, partner)))
    return placement_gain(pair, node, partner, state.image, state.scratch)


@borrowing
def _link_gains(
    meter: Meter, pair: Pair, node: int, rival: int, former: int, partner: int
) -> tuple[int, int]:
    """What the edges between two nodes gain, before and after they swap partners."""
    arc = find_arc(pair.first.nodes[node], pair.first.bundles, rival)
    if arc < 0:
        return 0, 0
    before = find_arc(pair.second.nodes[former], pair.second.bundles, partner)
    if before < 0:
        return 0, 0
    after = find_arc(pair.second.nodes[partner], pair.second.bundles, former)
    spend(meter, 4 * (pair.first.bundles[arc].size + pair.second.bundles[before].size))
    return arc_gain(pair, arc, before), arc_gain(pair, arc, after)


@borrowing
def _move(meter: Meter, pair: Pair, state: _State, node: int, partner: int) -> None:
    former = state.image[node]
    if len(state.table):
        spend(meter, add_edge_gains(pair, state.table, node, former, as_int(-1)))
        spend(meter, add_edge_gains(pair, state.table, node, partner, as_int(1)))
    if state.owners[former] == node:
        state.owners[former] = -1
    state.image[node], state.owners[partner] = partner, node


@compiled
def _below(bits: np.uint64, count: int) -> int:
    """A number below `count`, from the lower 32 bits."""
    return int(np.int64(bits & np.uint64(0xFFFFFFFF)) * count >> 32)


@borrowing
def _copy(meter: Meter, image: Ints, best_image: Ints) -> None:
    for node in range(len(image)):
        best_image[node] = image[node]
    spend(meter, len(image) // 4)
