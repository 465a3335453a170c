"""Stratified folds for any number of targets, which keep groups whole.

scikit-learn's splitters take one target without gaps, refuse small sets, and may leave a training
fold without some class.
"""

from collections.abc import Sequence

import numpy as np

from graphkin_kernels.arrays import Ints

_NEVER_HELD_OUT = -1


def stratified_folds(
    strata: Sequence[Ints], groups: Ints | None, count: int, seed: int
) -> list[tuple[Ints, Ints]]:
    """(training, held-out) rows, for up to `count` folds.

    `strata` has, for each target, each graph's class or -1. Every training fold has every class,
    so a class's only graph, or only group, is never held out.
    """
    rng, rarest = np.random.default_rng(seed), rarest_classes(strata)
    units = np.arange(len(rarest)) if groups is None else np.unique(groups, return_inverse=True)[1]
    fold_of = np.full(len(units), _NEVER_HELD_OUT)
    free = ~np.isin(units, _units_to_keep(strata, units, units))
    if groups is None:
        order = rng.permutation(len(units))
        order = order[free[order]]
        order = order[np.argsort(rarest[order], kind="stable")]
        fold_of[order] = np.arange(len(order)) % count
    elif free.any():
        fold_of[free] = _deal_groups(units[free], rarest[free], count, rng)
    fold_of[np.isin(units, _units_to_keep(strata, fold_of, units))] = _NEVER_HELD_OUT
    return [
        (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        for fold in np.unique(fold_of[fold_of != _NEVER_HELD_OUT])
    ]


def rarest_classes(strata: Sequence[Ints]) -> Ints:
    """For each graph, a number for the rarest class that it has under any target."""
    rarest, least, first = np.zeros(len(strata[0]), np.int64), np.full(len(strata[0]), np.inf), 0
    for classes in strata:
        sizes = np.bincount(classes + 1)
        rarer = (classes >= 0) & (sizes[classes + 1] < least)
        rarest[rarer], least[rarer] = first + classes[rarer], sizes[classes[rarer] + 1]
        first += len(sizes)
    return rarest


def _units_to_keep(strata: Sequence[Ints], places: Ints, units: Ints) -> list[int]:
    """One unit, a graph or a group, of each class whose graphs are all in one of the `places`."""
    sizes, kept = np.bincount(units), []
    for classes in strata:
        for label in np.unique(classes[classes >= 0]):
            rows = np.flatnonzero(classes == label)
            if places[rows[0]] != _NEVER_HELD_OUT and np.ptp(places[rows]) == 0:
                kept.append(int(units[rows[sizes[units[rows]].argmin()]]))
    return kept


def _deal_groups(groups: Ints, classes: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Each graph's fold. Large groups go first, each to the fold with the least of its classes."""
    groups, width = np.unique(groups, return_inverse=True)[1], classes.max() + 1
    cells, members = np.unique(groups * width + classes, return_counts=True)
    cell_classes, sizes = cells % width, np.bincount(groups)
    shares = members / np.bincount(classes)[cell_classes]
    starts = np.searchsorted(cells // width, np.arange(len(sizes) + 1))
    filled, totals = np.zeros((width, count)), np.zeros(count)
    fold_of = np.empty(len(sizes), np.int64)
    # The order is loosened, or every seed would give the same folds.
    for group in np.argsort(-sizes * rng.uniform(1, 3, len(sizes))).tolist():
        own = slice(starts[group], starts[group + 1])
        fold = (shares[own] @ filled[cell_classes[own]] + 1e-9 * totals).argmin()
        filled[cell_classes[own], fold] += shares[own]
        totals[fold] += sizes[group] / len(groups)
        fold_of[group] = fold
    return fold_of[groups]
