"""Pairing the items of two sides that have the same key."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Floats, Ints


class Coupling(NamedTuple):
    first: Ints
    second: Ints
    masses: Floats


def couple(keys: Array, masses: Floats, split: int) -> Coupling:
    """Move as much mass as equal keys allow from the items before `split` to those after.

    Masses are whole numbers, so the sums are exact. Each key's shared mass is laid on one line,
    and the two sides cut that line where their items end: every stretch is a pair.
    """
    distinct, classes = np.unique(keys, return_inverse=True)
    sides = np.arange(split), np.arange(split, len(keys))
    totals = [np.bincount(classes[side], masses[side], len(distinct)) for side in sides]
    shared = np.minimum(*totals)
    orders, ends = [], []
    for side, total in zip(sides, totals, strict=True):
        order = side[np.argsort(classes[side], kind="stable")]
        own = classes[order]
        within = np.cumsum(masses[order]) - (np.cumsum(total) - total)[own]
        orders.append(order)
        ends.append((np.cumsum(shared) - shared)[own] + np.minimum(within, shared[own]))
    cuts = np.sort(np.concatenate(ends))
    lengths = np.diff(cuts, prepend=0)
    cuts = cuts[lengths > 0]
    first, second = (o[np.searchsorted(e, cuts)] for o, e in zip(orders, ends, strict=True))
    return Coupling(first, second, lengths[lengths > 0])


def couple_in_turn(
    keys: list[Array], masses: Floats, split: int, preferred: tuple[Ints, Ints]
) -> Coupling:
    """`couple` by each of `keys`, passing on the mass that is left.

    This is optimal when each key is coarser than the one before (Kriege et al. 2016), however
    the items of one key are paired. So the `preferred` pairs, which share no item, go first.
    """
    left, found = masses.copy(), []
    for key in keys:
        ours, theirs = preferred
        moved = np.minimum(left[ours], left[theirs]) * (key[ours] == key[theirs])
        left[ours] -= moved
        left[theirs] -= moved
        found.append((ours[moved > 0], theirs[moved > 0], moved[moved > 0]))
        items = np.flatnonzero(left)
        first, second, moved = couple(key[items], left[items], int(np.searchsorted(items, split)))
        found.append((items[first], items[second], moved))
        for side in (first, second):
            left[items] -= np.bincount(side, moved, len(items))
    return Coupling(*map(np.concatenate, zip(*found, strict=True)))
