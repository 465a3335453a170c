"""Simulated annealing of a matching, in memory linear in the graphs.

A move gives a node another partner, and that partner's node the one set free. Most moves propose
a neighbour of a neighbour's partner, which matches at least one edge.
"""

import numpy as np

from graphkin_kernels.arrays import Ints
from graphkin_kernels.budget import Meter, spend
from graphkin_kernels.compiled import compiled
from graphkin_kernels.hashing import mix
from graphkin_kernels.match.edits.gains import Pair, matching_gain, placement_gain

_COLD = 0.1
_MOVES_PER_TEMPERATURE = 64


@compiled
def anneal(
    meter: Meter, pair: Pair, best_image: Ints, bound: int, heat: float, steps: int, seed: int
) -> int:
    """Improve `best_image` for about `steps`, or until it gains `bound`. Returns its gain.

    `heat` is the first temperature, as a share of the gain of one edge.
    """
    first, second = pair.first, pair.second
    rows, columns = len(first.nodes), len(second.nodes)
    image, owners = np.empty(rows, np.int64), np.empty(columns + 1, np.int64)
    scratch = np.empty(columns + 1, np.int64)
    for column in range(columns + 1):
        owners[column], scratch[column] = -1, 0
    for node in range(rows):
        image[node] = best_image[node]
        owners[image[node]] = node
    gain = best = saved = matching_gain(pair, image, scratch)
    start, state, moves, temperature = meter.steps, mix(seed), 0, 0.0
    while best < bound and meter.steps - start < steps and not spend(meter, 20):
        if moves % _MOVES_PER_TEMPERATURE == 0:
            temperature = heat + (_COLD - heat) * (meter.steps - start) / steps
            temperature *= pair.gains.same_edge
        moves += 1
        choice, luck = mix(state), mix(state + np.uint64(1))
        state += np.uint64(2)
        node = _below(choice, 32, rows)
        partner, ours = _below(luck, 32, columns), first.nodes[node]
        if choice & np.uint64(15) and ours.stop > ours.loops + 1:
            arc = ours.loops + 1 + _below(choice, 0, ours.stop - ours.loops - 1)
            anchor = image[first.bundles[arc].head]
            around = second.nodes[anchor]
            if anchor >= 0 and around.stop > around.loops + 1:
                arc = around.loops + 1 + _below(luck, 32, around.stop - around.loops - 1)
                partner = np.int64(second.bundles[arc].head)
        former, rival = image[node], owners[partner]
        if partner == former:
            continue
        theirs = second.nodes[partner]
        spend(meter, 40 + 6 * (ours.stop - ours.loops + theirs.stop - theirs.loops))
        change, rivals_partner = 0, -1
        if former >= 0:
            change -= placement_gain(pair, node, former, image, scratch)
            image[node] = -1
        if rival >= 0:
            change -= placement_gain(pair, rival, partner, image, scratch)
            image[rival] = -1
        gained = placement_gain(pair, node, partner, image, scratch)
        new_partner = image[node] = partner if gained >= 0 else -1
        change += max(gained, 0)
        if rival >= 0 and former >= 0:
            gained = placement_gain(pair, rival, former, image, scratch)
            rivals_partner = former if gained >= 0 else -1
            change += max(gained, 0)
            ours, theirs = first.nodes[rival], second.nodes[former]
            spend(meter, 4 * (ours.stop - ours.loops + theirs.stop - theirs.loops))
        image[node] = former
        if rival >= 0:
            image[rival] = partner
        if change < 0:
            if change < -12 * temperature:
                continue
            if _below(luck, 0, 2**30) >= 2**30 * np.exp(change / temperature):
                continue
            if gain > saved:
                saved = gain
                _copy(meter, image, best_image)
        # An index of -1 lands in the spare last place of `owners`.
        owners[former], owners[partner] = -1, -1
        image[node], owners[new_partner] = new_partner, node
        if rival >= 0:
            image[rival], owners[rivals_partner] = rivals_partner, rival
        gain += change
        best = max(best, gain)
    if gain > saved:
        _copy(meter, image, best_image)
    return best


@compiled
def _below(bits: np.uint64, shift: int, count: int) -> int:
    """A number below `count`, from 32 of the bits."""
    return int(np.int64(bits >> np.uint64(shift) & np.uint64(0xFFFFFFFF)) * count >> 32)


@compiled
def _copy(meter: Meter, image: Ints, best_image: Ints) -> None:
    for node in range(len(image)):
        best_image[node] = image[node]
    spend(meter, len(image) // 4)
