"""Listing each connected set of a few nodes once (Wernicke 2006), and estimating how many."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.algorithms.simple_graph import SimpleGraph
from graphkin_kernels.arrays import Floats, Hashes, Ints, sum_runs
from graphkin_kernels.compiled import compiled
from graphkin_kernels.hashing import mix

MOST_NODES = 5


class Listing(NamedTuple):
    """Sets in depth-first order: each is the latest set of `depths` nodes, plus one of `nodes`."""

    depths: Ints
    nodes: Ints
    ties: Hashes
    """The sum of `tie` over the links from the earlier members to the new one."""


class Search(NamedTuple):
    """Where a listing has got to, so that billions of sets can pass through a small buffer."""

    depth: Ints
    members: Ints
    next_candidates: Ints
    candidate_ends: Ints
    candidates: Ints
    linked_members: Ints
    ties: Hashes


@compiled
def tie(position: int, relation: np.uint64) -> np.uint64:
    return relation * (mix(position) | np.uint64(1))


@compiled
def new_listing(capacity: int) -> Listing:
    return Listing(
        np.empty(capacity, np.int64), np.empty(capacity, np.int64), np.empty(capacity, np.uint64)
    )


@compiled
def new_search(nodes: int) -> Search:
    return Search(
        np.zeros(1, np.int64),
        np.zeros(MOST_NODES + 1, np.int64),
        np.zeros(MOST_NODES + 1, np.int64),
        np.zeros(MOST_NODES + 1, np.int64),
        np.zeros(nodes, np.int64),
        np.zeros(nodes, np.int64),
        np.zeros(nodes, np.uint64),
    )


@compiled
def list_more(simple: SimpleGraph, size: int, last: int, search: Search, listing: Listing) -> int:
    """Go on listing the sets of up to `size` nodes whose lowest is below `last`.

    Returns how many were listed, which falls short of the room only at the end.
    """
    _, _, starts, neighbours, relations = simple
    saved_depth, members, nexts, ends, candidates, linked, ties = search
    depths_out, nodes_out, ties_out = listing
    depth, filled = saved_depth[0], 0
    ends[0] = last
    while filled < len(nodes_out):
        if nexts[depth] == ends[depth]:
            if depth == 0:
                break
            depth -= 1
            for link in range(starts[members[depth]], starts[members[depth] + 1]):
                linked[neighbours[link]] -= 1
                ties[neighbours[link]] -= tie(depth, relations[link])
        elif 0 < depth == size - 1:
            count = min(ends[depth] - nexts[depth], len(nodes_out) - filled)
            for candidate in range(nexts[depth], nexts[depth] + count):
                node, place = candidates[np.uint64(candidate)], np.uint64(filled)
                depths_out[place], nodes_out[place] = depth, node
                ties_out[place] = ties[np.uint64(node)]
                filled += 1
            nexts[depth] += count
        else:
            node = members[depth] = candidates[nexts[depth]] if depth else nexts[0]
            nexts[depth] += 1
            depths_out[filled], nodes_out[filled], ties_out[filled] = depth, node, ties[node]
            filled += 1
            if size == 1:
                continue
            # Candidates not yet tried stay on, joined by the nodes that only this member reaches.
            nexts[depth + 1], end = (nexts[depth], ends[depth]) if depth else (0, 0)
            for link in range(starts[node], starts[node + 1]):
                neighbour = neighbours[link]
                candidates[end] = neighbour
                end += (linked[neighbour] == 0) & (neighbour > members[0])
                linked[neighbour] += 1
                ties[neighbour] += tie(depth, relations[link])
            depth += 1
            ends[depth] = end
    saved_depth[0] = depth
    return filled


def choose(count: Floats | Ints, chosen: int) -> Floats:
    ways = np.ones(len(count))
    for taken in range(chosen):
        ways *= np.maximum(count - taken, 0) / (taken + 1)
    return ways


def onward_links(simple: SimpleGraph) -> Floats:
    """For each link, the number of ways to go on from its far end."""
    return np.diff(simple.starts)[simple.neighbours] - 1.0


def estimate_sets(simple: SimpleGraph, size: int) -> Floats:
    """At most how many connected sets of 1 to `size` nodes (the columns) each graph has.

    Each has a spanning tree, and the degrees bound the number of trees of each shape.
    """
    degrees, onward = np.diff(simple.starts), onward_links(simple)
    arms = sum_runs(onward, simple.starts)
    trees = [np.ones(len(degrees)), degrees / 2, choose(degrees, 2)]
    if size > 3:
        trees.append(choose(degrees, 3) + arms * (degrees - 1) / 2)
    if size > 4:
        paths = (arms**2 - sum_runs(onward**2, simple.starts)) / 2
        trees.append(choose(degrees, 4) + arms * choose(degrees - 1, 2) + paths)
    bounds = sum_runs(np.column_stack(trees[:size]), simple.node_offsets)
    return np.minimum(bounds, all_sets(np.diff(simple.node_offsets), size))


def listing_steps(sets: Floats) -> Floats:
    """The cost of listing and counting: the largest sets come cheaply, as nothing extends them."""
    steps: Floats = 7 * sets[:, -1] + 50 * sets[:, :-1].sum(axis=1)
    return steps


def all_sets(node_counts: Ints, size: int) -> Floats:
    return np.column_stack([choose(node_counts, chosen + 1) for chosen in range(size)])
