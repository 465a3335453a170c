"""Each graph's items grouped by a key, so that two graphs' equal keys can be paired quickly."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Hashes, Ints
from graphkin_kernels.compiled import compiled, inlined
from graphkin_kernels.numeric.sorting import sort_keys
from graphkin_kernels.runtime.budget import Meter, metered, spend


class Runs(NamedTuple):
    """Graph `g` has the sorted items `items[g]:items[g + 1]`, and the runs `runs[g]:runs[g + 1]`.

    Run `r` is the items `starts[r]:starts[r + 1]`, which share `keys[r]`.
    """

    items: Ints
    runs: Ints
    starts: Ints
    keys: Ints


def sort_into_runs(offsets: Ints, keys: Hashes) -> tuple[Ints, Runs]:
    """The order that sorts each graph's keys, and the runs in that order."""
    order, *runs = metered(_sort_into_runs, offsets, keys.view(np.int64))
    return order, Runs(offsets, *runs)


@compiled
def _sort_into_runs(meter: Meter, offsets: Ints, keys: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    order, runs = np.empty(len(keys), np.int64), np.zeros(len(offsets), np.int64)
    starts, run_keys = np.empty(len(keys) + 1, np.int64), np.empty(len(keys), np.int64)
    found = 0
    for graph in range(len(offsets) - 1):
        first = offsets[graph]
        rising = sort_keys(meter, keys[first : offsets[graph + 1]])
        if spend(meter, len(rising)):
            break
        for rank, item in enumerate(rising):
            order[first + rank] = first + item
            if rank == 0 or keys[first + item] != run_keys[found - 1]:
                starts[found], run_keys[found] = first + rank, keys[first + item]
                found += 1
        runs[graph + 1] = found
    starts[found] = len(keys)
    return order, runs, starts[: found + 1], run_keys[:found]


@compiled
def match_table(left: Runs, rows: Ints) -> Ints:
    """Room for `match_runs` on any of these graphs: a row for each item of the largest."""
    most = 0
    for row in rows:
        most = max(most, left.items[row + 1] - left.items[row])
    return np.empty((most, 4), np.int64)


@inlined
def match_runs(left: Runs, row: int, right: Runs, column: int, matches: Ints) -> int:
    """Fill a row of `matches` per shared key with its left run's two bounds and its right run's.

    Returns how many there are.
    """
    _, runs, starts, keys = left
    _, their_runs, their_starts, their_keys = right
    ours, end, theirs, their_end = (
        runs[row],
        runs[row + 1],
        their_runs[column],
        their_runs[column + 1],
    )
    found = 0
    while (ours < end) & (theirs < their_end):
        # Written whether or not the keys match, as a branch on them could not be predicted.
        key, their_key = keys[ours], their_keys[theirs]
        matches[found, 0], matches[found, 1] = starts[ours], starts[ours + 1]
        matches[found, 2], matches[found, 3] = their_starts[theirs], their_starts[theirs + 1]
        found += key == their_key
        ours += key <= their_key
        theirs += their_key <= key
    return found
