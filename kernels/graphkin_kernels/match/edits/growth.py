"""A first matching for graphs of any size, in near-linear time.

Nodes whose Weisfeiler-Lehman colour is unique in both graphs are the seeds. Each matched pair
votes for pairs of its neighbours, and the pair with most votes is matched next. A pair also has
a vote for each round in which its colours agree.
"""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Hashes, Ints
from graphkin_kernels.compiled import borrowing, compiled
from graphkin_kernels.hashing import combine
from graphkin_kernels.match.edits.bundles import Graph, tails_of
from graphkin_kernels.match.edits.costs import NEVER
from graphkin_kernels.match.edits.gains import Pair, arc_gain, arc_scratch, as_int, placement_gain
from graphkin_kernels.runtime.budget import Meter, metered, spend

ROUNDS = 8
_EDGE_VOTES, _CAUTIOUS_EDGE_VOTES, _SEED_VOTES = 4, 16, 2
_WIDEST_WINDOW, _STEPS_PER_VOTE = 24, 150


class _Side(NamedTuple):
    classes: Ints
    """For each node, the rank of its colour in each round. A round sorts as the one before does."""
    nodes: Ints
    """Sorted by class."""
    arcs: Ints
    """Each node's bundles, sorted by the class of their heads."""


def grow_matching(pair: Pair, colours: Hashes, steps: float, *, cautious: bool) -> Ints:
    """`colours` has a row for each node of the first graph and then of the second.

    `cautious` growth has one seed and trusts edges over colours, which suits lattices: there,
    seeds that each look right may not fit together.
    """
    rows, columns = len(pair.first.nodes), len(pair.second.nodes)
    classes = np.zeros((rows + columns, colours.shape[1] + 1), np.int64)
    for level, hashes in enumerate(colours.T):
        keys = classes[:, level] << 32 | (hashes >> np.uint64(32)).astype(np.int64)
        classes[:, level + 1] = np.unique(keys, return_inverse=True)[1]
    ours, theirs = _side(pair.first, classes[:rows]), _side(pair.second, classes[rows:])
    seeds = _seeds(ours.classes, theirs.classes, cautious)
    edge_votes = _CAUTIOUS_EDGE_VOTES if cautious else _EDGE_VOTES
    arcs = len(pair.first.bundles)
    window = int(np.clip(steps / (_STEPS_PER_VOTE * arcs), 1, _WIDEST_WINDOW))
    # Pairs share a count where their hashes collide, which only makes the guess a little worse.
    votes = np.zeros(1 << min(4 * arcs * window, 8 * rows * columns).bit_length(), np.int32)
    image, taken = np.full(rows, -1), np.zeros(columns, np.int64)
    scratch = arc_scratch(columns)
    metered(_grow, pair, ours, theirs, seeds, window, edge_votes, votes, image, taken, scratch)
    return image


def _seeds(ours: Ints, theirs: Ints, only_one: bool) -> Ints:
    """For each node, a partner from its rarest class if no other is in it, or else -1."""
    size = len(ours) + len(theirs)
    partners, choices, levels = np.full(len(ours), -1), np.full(len(ours), size**2), 0 * ours[:, 0]
    for level, (here, there) in enumerate(zip(ours.T, theirs.T, strict=True)):
        pairs = (np.bincount(here, minlength=size) * np.bincount(there, minlength=size))[here]
        holders = np.zeros(size, np.int64)
        holders[there] = np.arange(len(there))
        better = (pairs > 0) & (pairs <= choices)
        partners[better], choices[better], levels[better] = (
            holders[here[better]],
            pairs[better],
            level,
        )
    if only_one:
        # A rare colour that lasts few rounds is more often a coincidence than a landmark.
        return np.where(np.arange(len(ours)) == np.argmin(choices / 3.0**levels), partners, -1)
    return np.where(choices == 1, partners, -1)


def _side(graph: Graph, classes: Ints) -> _Side:
    heads = graph.bundles["head"]
    arcs = np.lexsort((np.where(heads < 0, -1, classes[heads, -1]), tails_of(graph)))
    return _Side(classes, np.argsort(classes[:, -1], kind="stable"), arcs)


@compiled
def _grow(
    meter: Meter, pair: Pair, ours: _Side, theirs: _Side, seeds: Ints, window: int,
    edge_votes: int, votes: Array, image: Ints, taken: Ints, scratch: Ints,
) -> None:  # fmt: skip
    first, second = pair.first, pair.second
    heap = [(0, 0)]  # minus the votes, and the two nodes
    heap.pop()
    for node in range(len(image)):
        if seeds[node] >= 0:
            slot = _slot(node, seeds[node], len(votes))
            votes[slot] += _SEED_VOTES
            score = _SEED_VOTES + _agreement(ours.classes, node, theirs.classes, seeds[node])
            heappush(heap, (-score, node << 32 | seeds[node]))
    level, here, there = ours.classes.shape[1] - 1, 0, 0
    while level >= 0 and not spend(meter, 20):
        if heap:
            code = heappop(heap)[1]
            node, partner = code >> 32, code & 0xFFFFFFFF
            if image[node] >= 0 or taken[partner]:
                continue
        elif here == len(image) or there == len(taken):
            level, here, there = level - 1, 0, 0
            continue
        else:  # with no votes left, pair free nodes of one class, from the finest classes down
            node, partner = ours.nodes[here], theirs.nodes[there]
            order = ours.classes[node, level] - theirs.classes[partner, level]
            if taken[partner] or (image[node] < 0 and order > 0):
                there += 1
                continue
            here += 1
            if image[node] >= 0 or order < 0:
                continue
        differ = first.nodes[node].label != second.nodes[partner].label
        if differ and pair.gains.other_node == NEVER:
            continue  # before a hub's edges are read for every leaf
        start, stop = second.nodes[partner].loops + 1, as_int(second.nodes[partner].stop)
        spend(meter, 2 * (stop - start + first.nodes[node].stop - first.nodes[node].loops))
        if placement_gain(pair, node, partner, image, scratch) < 0:
            continue
        image[node], taken[partner], cursor = partner, 1, start
        for place in range(first.nodes[node].loops + 1, first.nodes[node].stop):
            arc = ours.arcs[place]
            head = as_int(first.bundles[arc].head)
            if image[head] >= 0:
                continue
            # At a hub, only the neighbours that are nearest in the order of classes get votes.
            while cursor < stop:
                other = second.bundles[theirs.arcs[cursor]].head
                if not taken[other] and theirs.classes[other, -1] >= ours.classes[head, -1]:
                    break
                cursor += 1
            low = max(start, min(cursor - window // 2, stop - window))
            cursor += 1
            for near in range(low, min(low + window, stop)):
                other = as_int(second.bundles[theirs.arcs[near]].head)
                gain = 0 if taken[other] else arc_gain(pair, arc, theirs.arcs[near])
                if gain:
                    slot = _slot(head, other, len(votes))
                    votes[slot] += edge_votes if gain >= pair.gains.same_edge else edge_votes // 2
                    score = votes[slot] + _agreement(ours.classes, head, theirs.classes, other)
                    heappush(heap, (-score, head << 32 | other))
                    spend(meter, _STEPS_PER_VOTE)


@compiled
def _slot(node: int, partner: int, slots: int) -> int:
    return int(np.int64(combine(node, partner)) & (slots - 1))


@borrowing
def _agreement(ours: Ints, node: int, theirs: Ints, partner: int) -> int:
    """The votes for equal colours: most for the labels, and one for each further round."""
    level = 1
    while level < ours.shape[1] and ours[node, level] == theirs[partner, level]:
        level += 1
    return level + 1 if level > 1 else 0
