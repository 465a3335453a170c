"""Optimal assignment under a hierarchy (Kriege, Giscard and Wilson 2016).

If two elements score the weight of their lowest common ancestor, the best one-to-one matching of
two sets is a histogram intersection: each tree node gives its gain in weight over its parent, times
the smaller of the two sets' counts beneath it.
"""

from collections.abc import Hashable, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Floats, Hashes, Ints, offsets_of
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.compiled import compiled
from graphkin_kernels.errors import InvalidParameter, brief
from graphkin_kernels.hashing import combine
from graphkin_kernels.representations import SparseMaps
from graphkin_kernels.runtime.budget import require


def optimal_assignment(
    sets: Iterable[Iterable[Hashable]],
    others: Iterable[Iterable[Hashable]] | None = None,
    *,
    parents: Mapping[Any, Any],
    weights: Mapping[Any, float] | None = None,
    normalize: bool = True,
) -> Floats:
    """The score of the best matching of each of `sets` with each of `others` (default: `sets`).

    Elements, which may repeat, are nodes of a tree or forest. `parents` gives the parent of each
    node that has one. Two elements score the weight of their lowest common ancestor; weights must
    not fall going down, and by default are depths. With parents {"F": "halogen", "Cl": "halogen",
    "halogen": "atom", "C": "atom"}, the sets F, C and Cl, C score 1 + 1 = 2.
    """
    above = {node: [] if parent is None else [parent] for node, parent in parents.items()}
    try:
        nodes = list(TopologicalSorter(above).static_order())
    except CycleError as error:
        problem = f"{brief(error.args[1][0])} is its own ancestor"
        raise InvalidParameter("parents", problem, "give a tree") from None
    numbers = {node: number for number, node in enumerate(nodes)}
    uppers = np.array([numbers.get(parents.get(node), -1) for node in nodes], np.int64)
    depths = np.zeros(len(nodes))
    for number in np.flatnonzero(uppers >= 0):
        depths[number] = depths[uppers[number]] + 1
    values = depths if weights is None else np.array([weights.get(n, np.nan) for n in nodes], float)
    faulty = np.flatnonzero(~(np.isfinite(values) & (gains_of(uppers, values) >= 0)))
    if len(faulty):
        problem = f"{brief(nodes[faulty[0]])} has none, or one below 0 or below its parent's"
        raise InvalidParameter("weights", problem, "give every node one, never falling going down")

    def maps(field: str, groups: Iterable[Iterable[Hashable]]) -> SparseMaps:
        try:
            rows = [[numbers[element] for element in group] for group in groups]
        except KeyError as error:
            problem = f"{brief(error.args[0])} is not in the hierarchy"
            raise InvalidParameter(field, problem, "add it to parents") from None
        elements = np.array([number for row in rows for number in row], np.int64)
        climbed = (depths[elements] + 1).sum()
        require(30 * climbed, 80 * climbed, work="this assignment", cure="use a shallower tree")
        return ancestor_maps(offsets_of(list(map(len, rows))), elements, uppers, values)

    right = None if others is None else maps("others", others)
    return Overlap("intersection").matrix(maps("sets", sets), right, normalize=normalize)


def gains_of(parents: Ints, weights: Floats) -> Floats:
    """Each node's weight less its parent's; a root has the parent -1."""
    return np.asarray(weights - np.append(weights, 0.0)[parents])


def ancestor_maps(
    offsets: Ints, elements: Ints, parents: Ints, weights: Floats, tree: int = 0
) -> SparseMaps:
    """For runs of elements, maps whose intersection is their optimal assignment kernel.

    Maps made with different numbers as `tree` share no feature.
    """
    return SparseMaps.tally(*_climb(offsets, elements, parents, gains_of(parents, weights), tree))


@compiled
def _climb(
    offsets: Ints, elements: Ints, parents: Ints, gains: Floats, tree: int
) -> tuple[Ints, Hashes, Floats]:
    counts, met = np.zeros(len(parents)), np.empty(len(parents), np.int64)
    room = 0
    for node in elements:
        while node >= 0:
            room, node = room + 1, parents[node]
    keys, values = np.empty(room, np.uint64), np.empty(room)
    key_offsets = np.zeros(len(offsets), np.int64)
    for run in range(len(offsets) - 1):
        distinct = 0
        for node in elements[offsets[run] : offsets[run + 1]]:
            while node >= 0:
                if not counts[node]:
                    met[distinct], distinct = node, distinct + 1
                counts[node] += 1
                node = parents[node]
        for place, node in enumerate(met[:distinct]):
            keys[key_offsets[run] + place] = combine(tree, node)
            values[key_offsets[run] + place], counts[node] = counts[node] * gains[node], 0
        key_offsets[run + 1] = key_offsets[run] + distinct
    return key_offsets, keys[: key_offsets[-1]], values[: key_offsets[-1]]
