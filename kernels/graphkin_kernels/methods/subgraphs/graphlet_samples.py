"""Independent, uniform samples of a graph's node sets, or of its connected ones."""

from functools import cache

import numpy as np

from graphkin_kernels.algorithms.connected_subsets import choose, onward_links
from graphkin_kernels.algorithms.simple_graph import SimpleGraph, component_sizes, find_link
from graphkin_kernels.arrays import Flags, Floats, Ints, sum_runs
from graphkin_kernels.compiled import compiled, inlined
from graphkin_kernels.hashing import combine
from graphkin_kernels.methods.subgraphs.graphlet_classes import Shape, least_codes, shapes
from graphkin_kernels.runtime.budget import Meter, metered, spend

_TRIAL_SAMPLES = 6
_ARM_CHOICES = 3  # a tree of up to five nodes has 0, 1 or 2 arms of two links around its centre


def sampling_steps(simple: SimpleGraph, size: int, connected: bool, samples: float) -> Floats:
    draws = np.full(len(simple.node_offsets) - 1, samples)
    if connected:
        populations = _populations(simple, size, connected)[0]
        # A short trial tells how many draws are thrown away: most of them, among cliques.
        sets = sampled_counts(simple, size, connected, _TRIAL_SAMPLES, 0).sum(axis=1)
        draws *= populations / np.maximum(sets, 1)
    items = np.diff(simple.starts[simple.node_offsets]) + np.diff(simple.node_offsets)
    steps: Floats = 7.0 * size**2 * draws + 100 * items
    return steps


def sampled_counts(
    simple: SimpleGraph, size: int, connected: bool, samples: int, seed: int
) -> Floats:
    """Each graph's estimated count of each shape. Every graph gets the same random numbers."""
    populations, by_trees, trees = _populations(simple, size, connected)
    arm_ends = np.cumsum(onward_links(simple), dtype=np.int64)
    return metered(
        _sample,
        *(simple, populations, by_trees, trees, arm_ends),
        *(size, samples, seed, *_tables(size, connected)),
    )


def _populations(simple: SimpleGraph, size: int, connected: bool) -> tuple[Floats, Flags, Floats]:
    """How many things each graph draws from, whether they are trees or sets, and `_trees`.

    Connected sets are sifted from whichever are fewer: the trees, unless the graph is dense.
    """
    sets = choose(np.diff(simple.node_offsets), size)
    if not connected:
        return sets, np.zeros(len(sets), np.bool_), np.zeros(0)
    trees = _trees(simple, size).ravel()
    totals = sum_runs(trees, simple.node_offsets * _ARM_CHOICES)
    return np.minimum(sets, totals), totals < sets, trees


@cache
def _tables(size: int, connected: bool) -> tuple[Ints, Ints]:
    """Each code's column or -1, and the number of spanning trees of each column's shape."""
    kept = shapes(size, connected)
    column_of = {shape: column for column, shape in enumerate(kept)}
    columns = [column_of.get(Shape(size, code), -1) for code in least_codes(size).tolist()]
    return np.array(columns, np.int64), np.array([shape.spanning_trees for shape in kept], np.int64)


def _trees(simple: SimpleGraph, size: int) -> Floats:
    """The ways to grow a tree from each centre (a row) with 0, 1 or 2 long arms (the columns).

    Ways that visit a node twice are included here, and thrown away when drawn.
    """
    degrees, arms = np.diff(simple.starts), sum_runs(onward_links(simple), simple.starts)
    trees = np.zeros((len(degrees), _ARM_CHOICES))
    trees[:, 0] = choose(degrees, size - 1)
    if size > 3:  # a path of four nodes has two centres
        trees[:, 1] = arms * choose(degrees - 1, size - 3) / (2 if size == 4 else 1)
    if size > 4:
        trees[:, 2] = arms**2 / 2 * (degrees > 1)
    # In a component that is too small, no draw would ever succeed.
    trees[component_sizes(simple.starts, simple.neighbours) < size] = 0
    return trees


@compiled
def _uniform(seed: int, draw: int, use: int) -> float:
    return float((combine(seed, 16 * draw + use) >> np.uint64(11)) * 2.0**-53)


@inlined
def _first_above(rising: Floats | Ints, position: int, span: int, value: float) -> int:
    while span > 1:
        half = span >> 1
        position += half * (rising[np.uint64(position + half - 1)] <= value)
        span -= half
    return position


@inlined
def _pick_new(picked: Ints, count: int, choices: int, uniform: float) -> int:
    """A number below `choices` that is not among the rising `picked[:count]`, which it joins."""
    number, place = int(uniform * (choices - count)), 0
    while place < count and picked[place] <= number:
        number, place = number + 1, place + 1
    for later in range(count, place, -1):
        picked[later] = picked[later - 1]
    picked[place] = number
    return number


@compiled
def _sample(
    meter: Meter,
    simple: SimpleGraph,
    populations: Floats,
    by_trees: Flags,
    trees: Floats,
    arm_ends: Ints,
    size: int,
    samples: int,
    seed: int,
    columns: Ints,
    spanning_trees: Ints,
) -> Floats:
    node_offsets, _, starts, neighbours, _ = simple
    counts = np.zeros((len(node_offsets) - 1, len(spanning_trees)))
    members, picked = np.empty(size, np.int64), np.empty(size, np.int64)
    tree_ends = np.empty(len(trees))
    for graph in range(len(counts)):
        first, nodes = node_offsets[graph], node_offsets[graph + 1] - node_offsets[graph]
        total = 0.0
        for way in range(_ARM_CHOICES * first, min(_ARM_CHOICES * (first + nodes), len(trees))):
            total += trees[way]
            tree_ends[way] = total
        kept, draw = 0, 0
        while populations[graph] and kept < samples:
            if spend(meter, 2 * size * size):
                return counts
            draw += 1
            if by_trees[graph]:
                target = _uniform(seed, draw, 0) * total
                way = _first_above(tree_ends, _ARM_CHOICES * first, _ARM_CHOICES * nodes, target)
                centre, arms = way // _ARM_CHOICES, way % _ARM_CHOICES
                base, degree = starts[centre], starts[centre + 1] - starts[centre]
                members[0], passed = centre, arm_ends[base - 1] if base else 0
                for arm in range(arms):
                    choices = arm_ends[base + degree - 1] - passed
                    tip = passed + int(_uniform(seed, draw, 1 + arm) * choices)
                    link = _first_above(arm_ends, base, degree, tip)
                    elbow = neighbours[link]
                    onward = starts[elbow] + arm_ends[link] - 1 - tip
                    onward += neighbours[onward] >= centre
                    members[1 + 2 * arm], members[2 + 2 * arm] = elbow, neighbours[onward]
                    picked[arm] = link - base
                for count in range(arms, size - 1 - arms):
                    leaf = _pick_new(picked, count, degree, _uniform(seed, draw, 1 + count))
                    members[1 + arms + count] = neighbours[base + leaf]
            else:
                for count in range(size):
                    node = _pick_new(picked, count, nodes, _uniform(seed, draw, count))
                    members[count] = first + node
            code, bit, distinct = 0, 0, True
            for high in range(1, size):
                for low in range(high):
                    distinct &= members[low] != members[high]
                    code |= (find_link(starts, neighbours, members[high], members[low]) >= 0) << bit
                    bit += 1
            column = columns[code]
            if not distinct or column < 0:
                continue
            # A set is drawn once per spanning tree, so keeping one draw in that many is uniform.
            if not by_trees[graph] or _uniform(seed, draw, 15) * spanning_trees[column] < 1:
                counts[graph, column] += 1
                kept += 1
        for column in range(len(spanning_trees)):
            counts[graph, column] *= populations[graph] / max(draw, 1)
    return counts
