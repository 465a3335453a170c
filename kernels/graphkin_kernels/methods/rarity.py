"""Weighting features by their rarity among some graphs.

A feature that n of N graphs have weighs 1 / (1 + (n / h)³), where h = 5 + N / 50. Unlike inverse
document frequency this levels off, so the features that a graph alone has do not drown those that
it shares with its few relatives. Only the common features then need storing, whatever N is.
"""

from collections.abc import Callable

import numpy as np

from graphkin_kernels.arrays import Floats, Ints, offsets_of
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.parameters import State, expect
from graphkin_kernels.numeric.random_draws import uniforms
from graphkin_kernels.numeric.tally import ID_BITS
from graphkin_kernels.representations import Representation, SparseMaps
from graphkin_kernels.runtime.budget import require
from graphkin_kernels.runtime.threads import cut_ranges

STATE_KEYS = _IDS, _WEIGHTS = "rarity_ids", "rarity_weights"
STEPS_PER_BYTE = 0.25
"""To weigh a map, by its estimated size."""
MOST_GRAPHS = 100_000
"""So many give the share of graphs with a common feature to about 2% of itself."""
_HALF_SHARE = 0.02
_HALF_COUNT = 5  # a handful of graphs cannot show that a feature is common
_LEAST_RATIO = 0.1  # below which a weight is within 0.001 of 1, and is taken as 1
_ITEMS_AT_ONCE = 200_000  # nodes and edges
_BYTES_PER_ENTRY = 90  # while the tallies are merged


def sample_of(batch: GraphBatch) -> GraphBatch:
    """The graphs among which features are counted."""
    if len(batch) <= MOST_GRAPHS:
        return batch
    order = np.argsort(uniforms(0, "rarity", len(batch), 1).ravel())
    return batch.take(np.sort(order[:MOST_GRAPHS]))


def learn_weights(batch: GraphBatch, represent: Callable[[GraphBatch], Representation]) -> State:
    """The ids and weights of the features that are common in `batch`."""
    tallies, entries = [], 0
    for rows in cut_ranges(batch.node_counts + batch.edge_counts, _ITEMS_AT_ONCE):
        maps = represent(batch.take(slice(*rows)))
        assert isinstance(maps, SparseMaps)
        tallies.append(_tallied(maps.ids, 1.0))
        entries += len(tallies[-1].ids)
        require(0, _BYTES_PER_ENTRY * entries, work="counting features", cure="fit on fewer graphs")
    joined = SparseMaps.concatenate(tallies)
    total = _tallied(joined.ids, joined.values)
    ratios = total.values / (_HALF_COUNT + _HALF_SHARE * len(batch))
    kept = ratios >= _LEAST_RATIO
    return {_IDS: total.ids[kept], _WEIGHTS: 1 / (1 + ratios[kept] ** 3)}


def _tallied(ids: Ints, counts: Floats | float) -> SparseMaps:
    keys = ids.view(np.uint64) << np.uint64(64 - ID_BITS)
    return SparseMaps.tally(np.array([0, len(ids)]), keys, counts)


def other_state(state: State) -> State:
    """What the method learnt besides rarity."""
    return {key: array for key, array in state.items() if key not in STATE_KEYS}


def check_weights(state: State) -> None:
    """Raise ValueError unless `WeightTable` can use this state."""
    (features,) = expect(state, _IDS, np.int64, None)
    expect(state, _WEIGHTS, np.float64, features)
    if (state[_IDS] >> ID_BITS).any() or (np.diff(state[_IDS]) <= 0).any():
        raise ValueError("the features are not rising ids")
    if not ((state[_WEIGHTS] > 0) & (state[_WEIGHTS] <= 1)).all():
        raise ValueError("a feature's weight is out of range")


class WeightTable:
    """The learnt weights by feature id, and 1 for any other feature."""

    def __init__(self, state: State) -> None:
        self._ids, self._weights = state[_IDS], np.append(state[_WEIGHTS], 1.0)
        # Ids are hashes, so their top bits lead to within a few entries of each.
        bits = len(self._ids).bit_length()
        self._shift = ID_BITS - bits
        self._starts = offsets_of(np.bincount(self._ids >> self._shift, minlength=1 << bits))

    def weights(self, ids: Ints) -> Floats:
        return _look_up(ids, self._ids, self._weights, self._starts, self._shift)


@compiled
def _look_up(wanted: Ints, ids: Ints, weights: Floats, starts: Ints, shift: int) -> Floats:
    """The last of `weights` is for ids that are not found."""
    found = np.empty(len(wanted))
    for entry, feature in enumerate(wanted):
        bucket = (feature >> shift) & (len(starts) - 2)
        low, high = starts[bucket], starts[bucket + 1]
        while high - low > 1:
            middle = (low + high) >> 1
            low, high = (middle, high) if ids[middle] <= feature else (low, middle)
        found[entry] = weights[low if low < high and ids[low] == feature else len(ids)]
    return found
