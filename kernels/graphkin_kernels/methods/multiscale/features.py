"""The kinds of feature, what one node adds to each, and how nodes' features become a graph's."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Floats, Hashes, Ints
from graphkin_kernels.compiled import compiled, inlined
from graphkin_kernels.numeric.tally import ID_BITS
from graphkin_kernels.representations import SparseMaps


class Kind(IntEnum):
    NODE = 0
    LABEL = 1
    DETAILS = 2
    WHOLE = 3
    DEGREE = 4
    RADIUS_1 = 5
    RADIUS_2 = 6
    RADIUS_3 = 7
    CYCLE = 8
    PATH = 9
    MIXED_PATH = 10
    ROLE = 11
    FINE_ROLE = 12
    EDGE = 13
    VALUE = 14
    DIFFERENCE = 15
    SHORT_CHAIN = 16
    LONG_CHAIN = 17
    EDGE_DEGREES = 18
    EDGE_TRIANGLES = 19


# Powers of two, so that sums are exact in any order and a search index sees few distinct values.
_WEIGHT_OF = {
    Kind.NODE: 1,
    Kind.LABEL: 1 / 4,
    Kind.DETAILS: 1 / 4,
    Kind.WHOLE: 1 / 32,
    Kind.DEGREE: 1 / 8,
    Kind.RADIUS_1: 1 / 4,
    Kind.RADIUS_2: 1 / 4,
    Kind.RADIUS_3: 1 / 2,
    Kind.CYCLE: 1 / 8,
    Kind.PATH: 1 / 4,
    Kind.MIXED_PATH: 4,
    Kind.ROLE: 2,
    Kind.FINE_ROLE: 1,
    Kind.EDGE: 1 / 4,
    Kind.VALUE: 4,
    Kind.DIFFERENCE: 8,
    Kind.SHORT_CHAIN: 1,
    Kind.LONG_CHAIN: 8,
    Kind.EDGE_DEGREES: 1,
    Kind.EDGE_TRIANGLES: 1,
}
WEIGHTS = np.array([_WEIGHT_OF[kind] for kind in Kind])
# Mixed paths weigh much because they tend to be rare. With rarity learnt, that counts twice.
_BY_RARITY = {Kind.MIXED_PATH: 1 / 4, Kind.PATH: 4, Kind.DETAILS: 8}
RARITY_FACTORS = np.array([_BY_RARITY.get(kind, 1.0) for kind in Kind])

FULL_SIZE = 64
"""Past this many nodes, a map's total grows only as the size to the power `GROWTH`."""
GROWTH = 0.15
_GRID = 2.0**20
# Five bits of an id hold its kind, clear of the top bits that sort it and the low that fold it.
_KIND_IN_ID, _KIND_MASK = 32, 31
_KIND_IN_KEY = np.uint64(_KIND_IN_ID + 64 - ID_BITS)
_CONTENT_BITS = ~(np.uint64(_KIND_MASK) << _KIND_IN_KEY)


Listed = tuple[Ints, Hashes, Floats]
"""The fields of `Features`."""


class Features(NamedTuple):
    """Node `v` adds `weights[starts[v]:starts[v + 1]]` to the features with those `keys`."""

    starts: Ints
    keys: Hashes
    weights: Floats

    @property
    def ids(self) -> Ints:
        return (self.keys >> np.uint64(64 - ID_BITS)).view(np.int64)


def kinds_of(ids: Ints) -> Ints:
    return ids >> _KIND_IN_ID & _KIND_MASK


@inlined
def on_grid(value: float) -> float:
    """Rounded to a multiple of 2⁻²⁰. Sums of these are exact, so node order cannot change them."""
    return float(np.rint(value * _GRID) / _GRID)


@inlined
def put(
    keys: Hashes, weights: Floats, at: int, kind: Kind, content: np.uint64, share: float
) -> int:
    """Write a feature with this share of its kind's weight, and return the next position.

    `content` comes from `mix` or `combine`.
    """
    keys[np.uint64(at)] = content & _CONTENT_BITS | np.uint64(kind.value) << _KIND_IN_KEY
    weights[np.uint64(at)] = share * WEIGHTS[kind.value]
    return at + 1


def count(parts: Sequence[Features], groups: Ints) -> SparseMaps:
    """A map for each group of consecutive nodes: usually, for each graph."""
    starts, keys, weights = parts[0]
    offsets = starts[groups]
    if len(parts) > 1:
        offsets = np.sum([part.starts[groups] for part in parts], axis=0)
        keys, weights, cursors = (
            np.empty(offsets[-1], np.uint64),
            np.empty(offsets[-1]),
            offsets.copy(),
        )
        for part in parts:
            _append(part.starts[groups], part.keys, part.weights, cursors, keys, weights)
    maps = SparseMaps.tally(offsets, keys, weights)
    _discount(groups, maps.offsets, maps.ids, maps.values)
    return maps


@compiled
def _append(
    offsets: Ints,
    keys: Hashes,
    weights: Floats,
    cursors: Ints,
    all_keys: Hashes,
    all_weights: Floats,
) -> None:
    for group in range(len(offsets) - 1):
        first, cursor = np.uint64(offsets[group]), np.uint64(cursors[group])
        for entry in range(np.uint64(offsets[group + 1] - offsets[group])):
            all_keys[cursor + entry] = keys[first + entry]
            all_weights[cursor + entry] = weights[first + entry]
        cursors[group] += offsets[group + 1] - offsets[group]


@compiled
def _discount(groups: Ints, offsets: Ints, ids: Ints, values: Floats) -> None:
    """Scale down large graphs' maps, and count a mixed path's repeats at a quarter."""
    once = WEIGHTS[Kind.MIXED_PATH.value]
    for group in range(len(groups) - 1):
        nodes = groups[group + 1] - groups[group]
        factor = (nodes / FULL_SIZE) ** (GROWTH - 1) if nodes > FULL_SIZE else 1.0
        for entry in range(np.uint64(offsets[group]), np.uint64(offsets[group + 1])):
            value = values[entry] * factor
            mixed = ids[entry] >> _KIND_IN_ID & _KIND_MASK == Kind.MIXED_PATH.value
            discounted = mixed & (value > once)
            values[entry] = once + (value - once) / 4 if discounted else value
