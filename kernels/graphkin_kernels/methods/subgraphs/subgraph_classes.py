"""Counting connected sets of nodes by the isomorphism class of the subgraph that they induce."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.algorithms.connected_subsets import (
    MOST_NODES,
    list_more,
    new_listing,
    new_search,
)
from graphkin_kernels.algorithms.simple_graph import SimpleGraph, find_link
from graphkin_kernels.arrays import Floats, Hashes, Ints
from graphkin_kernels.compiled import compiled
from graphkin_kernels.hashing import combine, mix
from graphkin_kernels.numeric.counter import Counted, add, counted, new_counter, next_graph, reserve
from graphkin_kernels.runtime.budget import Meter, spend

_BUFFERED_SETS = 1024
MOST_REMEMBERED = 1 << 15


class Workspace(NamedTuple):
    relations: Hashes
    colours: Hashes
    order: Ints


@compiled
def new_workspace() -> Workspace:
    relations = np.zeros((MOST_NODES, MOST_NODES), np.uint64)
    return Workspace(relations, np.zeros(MOST_NODES, np.uint64), np.zeros(MOST_NODES, np.int64))


@compiled
def classify(
    simple: SimpleGraph, members: Ints, size: int, workspace: Workspace
) -> tuple[np.uint64, int]:
    """The key of the class of `members[:size]`, and its number of automorphisms.

    The key is the least hash over the orders of the members, and the automorphisms are the orders
    that reach it. Only orders that sort the members by an invariant colour need be tried.
    """
    _, labels, starts, neighbours, link_relations = simple
    relations, colours, order = workspace
    for row in range(size):
        colour = labels[members[row]]
        for column in range(size):
            link = find_link(starts, neighbours, members[row], members[column])
            relations[row, column] = link_relations[link] if link >= 0 else np.uint64(0)
            colour += mix(relations[row, column] + labels[members[column]] * np.uint64(3))
        colours[row], place = colour, row
        while place and colours[order[place - 1]] > colour:
            order[place] = order[place - 1]
            place -= 1
        order[place] = row
    least, automorphisms, end = np.uint64(0), 0, size
    while end:
        key = np.uint64(size)
        for row in range(size):
            key = mix(key ^ labels[members[order[row]]])
            for column in range(row):
                key = mix(key + relations[order[row], order[column]])
        if automorphisms == 0 or key < least:
            least, automorphisms = key, 0
        automorphisms += key == least
        # An odometer whose wheels are the runs of equal colour, each turning through its orders.
        end = size
        while end:
            start = end - 1
            while start and colours[order[start - 1]] == colours[order[start]]:
                start -= 1
            if end - start > 1 and _next_order(order, start, end):
                break
            end = start
    return mix(least), automorphisms


@compiled
def _next_order(order: Ints, start: int, end: int) -> bool:
    """Step a run to its next permutation, or from its last back to its first with False."""
    falling = end - 1
    while falling > start and order[falling - 1] > order[falling]:
        falling -= 1
    for step in range((end - falling) // 2):
        order[falling + step], order[end - 1 - step] = order[end - 1 - step], order[falling + step]
    if falling == start:
        return False
    larger = falling
    while order[larger] < order[falling - 1]:
        larger += 1
    order[falling - 1], order[larger] = order[larger], order[falling - 1]
    return True


@compiled
def count_classes(
    meter: Meter, simple: SimpleGraph, weights: Floats, symmetry_power: float
) -> Counted:
    """A set of s nodes adds `weights[s - 1]` times its automorphisms to the given power."""
    node_offsets, labels = simple.node_offsets, simple.labels
    search, listing, workspace = (
        new_search(len(labels)),
        new_listing(_BUFFERED_SETS),
        new_workspace(),
    )
    depths, nodes, ties = listing
    members, prefixes = np.zeros(MOST_NODES, np.int64), np.zeros(MOST_NODES + 1, np.uint64)
    # Sets that were listed alike are of one class, so a cache spares most of them `classify`.
    capacity = 256
    while capacity < min(16 * len(labels), MOST_REMEMBERED):
        capacity *= 2
    known, keys, values = (
        np.zeros(capacity, np.uint64),
        np.empty(capacity, np.uint64),
        np.empty(capacity),
    )
    counter = new_counter(len(node_offsets) - 1)
    for graph in range(len(node_offsets) - 1):
        listed = _BUFFERED_SETS
        while listed == _BUFFERED_SETS:
            listed = list_more(simple, len(weights), node_offsets[graph + 1], search, listing)
            counter, steps = reserve(counter, listed), 3 * listed
            for position in range(listed):
                depth, node = np.uint64(depths[position]), nodes[position]
                as_listed = combine(prefixes[depth] + ties[position], labels[np.uint64(node)])
                members[depth], prefixes[depth + np.uint64(1)] = node, as_listed
                slot = as_listed & np.uint64(capacity - 1)
                if known[slot] != as_listed:
                    key, automorphisms = classify(simple, members, depths[position] + 1, workspace)
                    known[slot], keys[slot] = as_listed, key
                    values[slot] = weights[depth] * automorphisms**symmetry_power
                    steps += 50
                add(counter, keys[slot], values[slot])
            if spend(meter, steps):
                return counted(counter)
        next_graph(counter, graph)
    return counted(counter)
