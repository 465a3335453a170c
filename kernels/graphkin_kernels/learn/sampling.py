"""Samples of a training set that is too large, which spare its rare classes."""

import numpy as np

from graphkin_kernels.arrays import Floats, Ints


def chances(strata: Ints, most: int, times_the_rare: float, least: int) -> Floats:
    """For each graph, the chance to be in a sample that cuts the largest strata to one size.

    The sample has up to `most` graphs. Where one stratum outnumbers the rest, more of it teaches
    little, so the sample is then only `times_the_rare` as large as that rest, or `least`.
    """
    sizes = np.bincount(strata)
    rare = len(strata) - sizes.max()
    total = np.clip(times_the_rare * rare, least, most) if rare else most
    rising = np.sort(sizes)
    # Each is what the larger strata would get, were all the smaller ones kept whole.
    caps = (total - (np.cumsum(rising) - rising)) / np.arange(len(rising), 0, -1)
    return np.asarray(np.minimum(caps.max() / sizes[strata], 1.0))


def draw(strata: Ints, chance: Floats, rng: np.random.Generator) -> Ints:
    """Rising places: of each stratum its share by `chance`, and at least one."""
    order = rng.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    ranks = np.arange(len(order)) - strata[order].searchsorted(strata[order])
    quotas = np.maximum(np.round(chance * np.bincount(strata)[strata]), 1)
    return np.sort(order[ranks < quotas[order]])
