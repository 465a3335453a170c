"""Explaining the methods that count Weisfeiler-Lehman colours, in near-linear time."""

from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from graphkin_kernels.algorithms.alignment import Alignment, align
from graphkin_kernels.arrays import Flags, Floats, Hashes, Ints
from graphkin_kernels.compare.base import DistanceComparator
from graphkin_kernels.explain.coupling import couple_in_turn
from graphkin_kernels.explain.findings import Findings, Part
from graphkin_kernels.explain.wording import Wording
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.base import CountMethod, Method, NodeColours
from graphkin_kernels.numeric.tally import ID_BITS
from graphkin_kernels.representations import Representation
from graphkin_kernels.runtime.budget import checkpoint, require

_MOST_SOLVED_PAIRS = 1_000_000  # the general solver is cubic
_CURE = "use fewer iterations, or ask for the similarity alone"


class _Shared(NamedTuple):
    """The substructures that both graphs have, each named by one of its colours."""

    colours: Hashes
    depths: Ints
    overlaps: Floats
    plain: Flags


def by_colours(
    method: Method, batch: GraphBatch, rows: Representation, wording: Wording
) -> Findings:
    """The parts are the colours that both graphs have. A distance is the mass left unshared."""
    read = batch.restricted(method.use)
    cost = method.cost(read)
    memory = 4 * cost.held_bytes + 100 * len(batch.node_labels)
    require(30 * cost.total_steps, memory, work="explaining this score", cure=_CURE)
    counted = method.node_colours(read)
    comparator, sizes = method.comparator, batch.node_counts
    split = int(sizes[0])
    transports = comparator.has_distance
    units = 1 / (sizes * len(counted.depths)) if transports else np.full(2, counted.weight)
    overlap = np.multiply if comparator.name == "dot" else np.minimum
    by_depth = [
        _shared_at(depth, method, counted, split, units, overlap)
        for depth in sorted(set(counted.depths), reverse=True)
    ]
    shared = _Shared(*map(np.concatenate, zip(*by_depth, strict=True)))
    total = shared.overlaps.sum()
    # exp(-gamma * (1 - total)) is exp(-gamma) even when nothing is shared.
    baseline = 0.0
    if transports:
        baseline = cast(DistanceComparator[Any], comparator).similarities(np.array([total])).item()

    def part(number: int) -> Part:
        depth = int(shared.depths[number])
        nodes = np.flatnonzero((counted.colours[:, :, depth] == shared.colours[number]).any(axis=1))
        text = wording.neighbourhood(int(nodes[0]), depth)
        text += "" if shared.plain[number] else ", with similar numbers"
        return Part(depth, nodes[nodes < split], nodes[nodes >= split] - split, text)

    one_hierarchy = counted.colours.shape[1] == 1
    solvable = sizes.prod() <= _MOST_SOLVED_PAIRS
    aligned = align(batch, method.use, counted.colours[:, :, max(counted.depths)].sum(axis=1))
    if solvable and not (one_hierarchy or aligned.is_isomorphism):
        first, second, measures = _solve(counted, split, aligned)
    else:
        first, second, measures = _deepest_first(counted, sizes, aligned, transports=transports)
    return Findings(
        "transport" if transports else "assignment",
        bool(one_hierarchy or solvable or aligned.is_isomorphism),
        first,
        second - split,
        measures,
        shared.overlaps / (total or 1) * (1 - baseline),
        part,
        float(baseline),
    )


def _shared_at(
    depth: int, method: Method, counted: NodeColours, split: int, units: Floats, overlap: np.ufunc
) -> _Shared:
    checkpoint()
    keys = counted.colours[:, :, depth]
    colours, numbers = np.unique(keys, return_inverse=True)
    numbers = numbers.reshape(keys.shape)
    ours, theirs = (np.bincount(s.ravel(), None, len(colours)) for s in np.split(numbers, [split]))
    overlaps = np.zeros(len(colours))
    for weights in _feature_weights(depth, method, counted, colours):
        overlaps += overlap(ours * units[0] * weights, theirs * units[1] * weights)
    plain = np.bincount(numbers[:, : counted.plain_maps].ravel(), None, len(colours))
    found = np.flatnonzero(overlaps)
    # Colours of different maps on the very same nodes are one substructure.
    signatures = _node_set_hashes(numbers, len(colours))[found]
    _, firsts, groups = np.unique(signatures, return_index=True, return_inverse=True)
    order = np.argsort(firsts)  # that of the colours, so that ties ignore the nodes' numbers
    return _Shared(
        colours[found[firsts[order]]],
        np.full(len(order), depth),
        np.bincount(groups, overlaps[found])[order].astype(np.float64),
        np.bincount(groups, plain[found])[order] > 0,
    )


def _feature_weights(
    depth: int, method: Method, counted: NodeColours, colours: Hashes
) -> Iterator[Floats | float]:
    """For each time that these colours are counted, the weights of the features they make."""
    factors = counted.key_factors or [np.uint64(1)] * len(counted.depths)
    for listed, factor in zip(counted.depths, factors, strict=True):
        if listed == depth:
            ids = (colours * factor >> np.uint64(64 - ID_BITS)).view(np.int64)
            yield method.feature_weights(ids) if isinstance(method, CountMethod) else 1.0


def _node_set_hashes(numbers: Ints, count: int) -> Hashes:
    """For each colour, a hash of the set of nodes that have it in any map."""
    numbers = np.sort(numbers, axis=1)
    nodes, maps = np.nonzero(np.diff(numbers, axis=1, prepend=-1))
    hashes = np.zeros(count, np.uint64)
    np.add.at(hashes, numbers[nodes, maps], np.random.PCG64(0).random_raw(len(numbers))[nodes])
    return hashes


_Pairs = tuple[Ints, Ints, dict[str, Floats]]


def _deepest_first(
    counted: NodeColours, sizes: Ints, aligned: Alignment, *, transports: bool
) -> _Pairs:
    colours = counted.colours
    keys: list[Hashes] = []
    for depth in sorted(set(counted.depths), reverse=True):
        by_map = list(colours[:, ::-1, depth].T)
        # Nodes that are alike in every map go before those alike in some.
        keys += [colours[:, :, depth].sum(axis=1), *by_map] if len(by_map) > 1 else by_map
    masses = np.ones(len(colours))
    if transports:  # all the mass moves, in the end between nodes with nothing in common
        keys.append(np.zeros(len(colours), np.uint64))
        masses = np.repeat(sizes[::-1], sizes).astype(np.float64)
    first, second, moved = couple_in_turn(keys, masses, int(sizes[0]), aligned[:2])
    mass = {"mass": moved / sizes.prod()} if transports else {}
    return first, second, {"similarity": _agreement(counted, first, second), **mass}


def _solve(counted: NodeColours, split: int, aligned: Alignment) -> _Pairs:
    """The colours of several maps form no hierarchy, so pairing greedily could lose."""
    from scipy.optimize import linear_sum_assignment

    nodes = np.arange(len(counted.colours))
    pairs, keys = split * (len(nodes) - split), counted.colours[0].size
    require(pairs * (2 * keys + 0.2 * len(nodes)), 40 * pairs, work="this matching", cure=_CURE)
    table = _agreement(counted, nodes[:split, None], nodes[None, split:])
    # All the bonuses together are worth less than one colour.
    bonus = np.zeros(table.shape)
    bonus[aligned.first, aligned.second - split] = 1 / (len(nodes) * 2 * keys)
    first, second = linear_sum_assignment(table + bonus, maximize=True)
    alike = table[first, second] > 0
    return first[alike], second[alike] + split, {"similarity": table[first, second][alike]}


def _agreement(counted: NodeColours, first: Ints, second: Ints) -> Floats:
    """The fraction of the counted colours that two nodes have in common."""
    maps = counted.colours.shape[1]
    equal = np.zeros(np.broadcast_shapes(first.shape, second.shape))
    for depth in counted.depths:
        for keys in counted.colours[:, :, depth].T:
            equal += keys[first] == keys[second]
    return np.asarray(equal / (maps * len(counted.depths)))
