"""Aligning two graphs that differ, by growing a match outwards from its likeliest pair.

The next pair is the one that keeps the most edges to pairs already made, and among those the one
that shares the most colours. Each choice looks at a bounded number of candidates, so the whole
takes about linear time. It is a heuristic: keeping the most edges is NP-hard.
"""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from graphkin_kernels.algorithms.simple_graph import SimpleGraph, find_link
from graphkin_kernels.arrays import Ints
from graphkin_kernels.compiled import compiled
from graphkin_kernels.runtime.budget import Meter, metered, spend

_MOST_WITNESSES, _MOST_ANCHORS, _MOST_CANDIDATES = 16, 3, 32
_MOST_ATTEMPTS, _ENTRIES_FOR_ATTEMPTS = 16, 100_000
_STEPS_PER_LOOKUP = 20


class _Growth(NamedTuple):
    colours: Ints
    """By node and level, finest first. No two levels share a number."""
    members: Ints
    """The second graph's nodes, by colour."""
    member_cursors: Ints
    """For each colour, where its members that may be free start."""
    member_ends: Ints
    ranks: Ints
    """Break the last ties."""
    partners: Ints
    neighbour_cursors: Ints
    """For each node, where its neighbours that may be free start."""
    witness_counts: Ints
    """A witness of a node is a neighbour that has been paired."""
    witnesses: Ints
    """Their arcs to the node, in the node's own range of arcs."""
    witness_partners: Ints


def grow_alignment(pair: SimpleGraph, levels: list[Ints]) -> Ints:
    """Each first node's counterpart, or -1. `levels` numbers the nodes' colours, finest first.

    Small graphs get several attempts, from other first pairs, and the best is kept.
    """
    starts, nodes, split = pair.starts, pair.neighbours, pair.node_offsets[1]
    firsts = np.cumsum([0] + [level.max() + 1 for level in levels])
    colours, total = np.column_stack(levels) + firsts[:-1], firsts[-1]
    count, depth = colours.shape
    ours, theirs = (np.bincount(side.ravel(), None, total) for side in np.split(colours, [split]))
    # A node is a good start if the other graph has its colour at a fine level, and few have it.
    crowds = np.where(theirs, np.maximum(ours, theirs), 0)[colours[:split]]
    likelihoods = np.where(crowds, np.arange(depth) * count + crowds, depth * count).min(axis=1)
    shared_levels, ends = np.count_nonzero(crowds, axis=1), np.cumsum(theirs)

    rng, ranks = np.random.default_rng(0), np.arange(count)
    best, best_worth = np.empty(0, np.int64), -1
    for attempt in range(min(1 + _ENTRIES_FOR_ATTEMPTS // (count + len(nodes)), _MOST_ATTEMPTS)):
        seeds = np.lexsort((ranks[:split], likelihoods))
        if attempt % 2:  # the likeliest start can be a coincidence
            seeds = np.append(rng.integers(split), seeds)
        # A start whose equals have all been taken waits for a second round, with no demands.
        demands = np.append(shared_levels[seeds], np.zeros_like(seeds))
        growth = _Growth(
            colours,
            _by_colour(colours, np.argsort(ranks[split:]) + split, ends - theirs),
            ends - theirs,
            ends,
            ranks,
            np.full(count, -1),
            starts[:-1].copy(),
            np.zeros(count, np.int64),
            np.empty(starts[split], np.int64),
            np.empty(starts[split], np.int64),
        )
        if (worth := metered(_grow, pair, growth, np.tile(seeds, 2), demands)) > best_worth:
            best, best_worth = growth.partners[:split], worth
        ranks = rng.permutation(count)
    return best


@compiled
def _by_colour(colours: Ints, nodes: Ints, cursors: Ints) -> Ints:
    members = np.empty(len(nodes) * colours.shape[1], np.int64)
    for node in nodes:
        for level in range(colours.shape[1]):
            members[cursors[colours[node, level]]] = node
            cursors[colours[node, level]] += 1
    return members


@compiled
def _grow(meter: Meter, pair: SimpleGraph, growth: _Growth, seeds: Ints, demands: Ints) -> int:
    """Fills in the partners, and returns the sum of the pairs' worth."""
    starts, nodes = pair.starts, pair.neighbours
    partners, counts = growth.partners, growth.witness_counts
    total = turn = 0
    for at, seed in enumerate(seeds):
        if partners[seed] >= 0 or _best_partner(meter, pair, growth, seed)[1] < demands[at]:
            continue
        heap = [(0, 0, seed)]  # minus the worth, the turn so that ties spread evenly, the node
        while heap:
            hoped, _, node = heappop(heap)
            if partners[node] >= 0:
                continue
            partner, worth = _best_partner(meter, pair, growth, node)
            if spend(meter, 10 * _STEPS_PER_LOOKUP):
                return total
            if partner < 0:
                continue
            if worth < -hoped:  # its first choice was taken
                heappush(heap, (-worth, turn, node))
                continue
            partners[node], partners[partner] = partner, node
            total += worth
            for arc in range(starts[partner], starts[partner + 1]):
                counts[nodes[arc]] += 1
            for arc in range(starts[node], starts[node + 1]):
                other = nodes[arc]
                slot = starts[other] + counts[other]
                growth.witnesses[slot], growth.witness_partners[slot] = arc, partner
                counts[other] += 1
                if partners[other] < 0 and counts[other] <= _MOST_WITNESSES:
                    worth = _best_partner(meter, pair, growth, other)[1]
                    if spend(meter, 0):
                        return total
                    turn += 1
                    heappush(heap, (-worth, turn, other))
    return total


@compiled
def _best_partner(meter: Meter, pair: SimpleGraph, growth: _Growth, node: int) -> tuple[int, int]:
    """Among the first free node of its finest colour, and those beside its witnesses' partners."""
    starts, nodes, kinds = pair.starts, pair.neighbours, pair.relations
    colours, partners, counts = growth.colours, growth.partners, growth.witness_counts
    depth, first, known = colours.shape[1], starts[node], min(counts[node], _MOST_WITNESSES)
    candidates = [0][:0]
    for level in range(depth):
        colour = colours[node, level]
        cursor, end = growth.member_cursors[colour], growth.member_ends[colour]
        cursor = growth.member_cursors[colour] = _skip_paired(growth.members, cursor, end, partners)
        if cursor < end:
            candidates.append(growth.members[cursor])
            break
    for slot in range(first, first + min(known, _MOST_ANCHORS)):
        anchor = growth.witness_partners[slot]
        cursor, end = growth.neighbour_cursors[anchor], starts[anchor + 1]
        cursor = growth.neighbour_cursors[anchor] = _skip_paired(nodes, cursor, end, partners)
        for arc in range(cursor, min(end, cursor + _MOST_CANDIDATES)):
            if partners[nodes[arc]] < 0:
                candidates.append(nodes[arc])
    spend(meter, len(candidates) * (known + 1) * _STEPS_PER_LOOKUP)

    best, best_key = -1, (-1, 0, 0)
    for candidate in candidates:
        kept = worth = 0
        for slot in range(first, first + known):
            arc = find_link(starts, nodes, growth.witness_partners[slot], candidate)
            if arc >= 0:
                kept += 1
                worth += depth * (2 if kinds[arc] == kinds[growth.witnesses[slot]] else 1)
        for level in range(depth):
            worth += colours[node, level] == colours[candidate, level]
        key = (worth, kept - counts[candidate], -growth.ranks[candidate])
        if key > best_key:
            best, best_key = candidate, key
    return best, best_key[0]


@compiled
def _skip_paired(nodes: Ints, cursor: int, end: int, partners: Ints) -> int:
    while cursor < end and partners[nodes[cursor]] >= 0:
        cursor += 1
    return cursor
