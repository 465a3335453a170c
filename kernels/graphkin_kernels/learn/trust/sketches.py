"""A graph's set of neighbourhoods in 128 bytes, from which Jaccard distances are estimated.

This is one-permutation MinHash. Each WL colour of depth 1 or 2 falls into a bin, and a bin keeps a
byte of its least colour, or 0. Unlike a folded fingerprint, it does not fill up in a large graph.
"""

import numpy as np

from graphkin_kernels.algorithms.refinement import refine
from graphkin_kernels.arrays import Array, Floats, Hashes, Ints
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.runtime.threads import map_threads

BINS = 128
_DEPTH = 2
_ROWS_PER_TASK = 512
_EMPTY = np.uint64(2**64 - 1)


def sketch(batch: GraphBatch) -> Array:
    """A row of bytes for each graph."""
    return _sketch(batch.node_offsets, refine(batch, _DEPTH))


def distances_to_nearest(sketches: Array, others: Array, enough: float = 0.0) -> Floats:
    """For each of `sketches`, the least Jaccard distance to any of `others`.

    The search stops at the first that is within `enough`.
    """
    groups = np.full(len(sketches), -1), np.zeros(len(others), np.int64)
    return _search(sketches, others, *groups, enough)


def distances_to_other_groups(sketches: Array, groups: Ints) -> Floats:
    """For each of `sketches`, the least distance to one in another group, or 1 if there is none."""
    return _search(sketches, sketches, groups, groups, 0.0)


def _search(
    sketches: Array, others: Array, groups: Ints, other_groups: Ints, enough: float
) -> Floats:
    if len(sketches) <= _ROWS_PER_TASK:
        return _nearest(sketches, others, groups, other_groups, enough)

    def nearest(start: int) -> Floats:
        rows = slice(start, start + _ROWS_PER_TASK)
        return _nearest(sketches[rows], others, groups[rows], other_groups, enough)

    return np.concatenate(map_threads(nearest, range(0, len(sketches), _ROWS_PER_TASK)))


@compiled
def _sketch(node_offsets: Ints, colours: Hashes) -> Array:
    sketches = np.zeros((len(node_offsets) - 1, BINS), np.uint8)
    least = np.empty(BINS, np.uint64)
    for graph in range(len(sketches)):
        least[:] = _EMPTY
        for node in range(node_offsets[graph], node_offsets[graph + 1]):
            for depth in range(1, _DEPTH + 1):
                colour = colours[node, depth]
                place = colour % np.uint64(BINS)
                if colour <= least[place]:
                    least[place] = colour
                    sketches[graph, place] = colour % np.uint64(255) + np.uint64(1)
    return sketches


@compiled
def _nearest(
    sketches: Array, others: Array, groups: Ints, other_groups: Ints, enough: float
) -> Floats:
    distances = np.empty(len(sketches))
    for row in range(len(sketches)):
        best_differing = best_filled = np.int64(1)
        for other in range(len(others)):
            differing = filled = np.uint8(0)  # sums of bytes, so that many bins go at once
            for place in range(BINS):
                ours, theirs = sketches[row, place], others[other, place]
                differing = np.uint8(differing + (ours != theirs))
                filled = np.uint8(filled + ((ours | theirs) != 0))
            is_nearer = np.int64(differing) * best_filled < best_differing * np.int64(filled)
            if is_nearer and groups[row] != other_groups[other]:
                best_differing, best_filled = np.int64(differing), np.int64(filled)
                if best_differing / best_filled <= enough:
                    break
        distances[row] = best_differing / best_filled
    return distances
