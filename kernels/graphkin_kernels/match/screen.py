"""Fingerprints of what a graph keeps when it grows: labelled paths, cycles and degrees.

A graph can contain a pattern only if it has every bit of the pattern's fingerprint. Only the first
entry of a label is read, and direction is not. The bits are stored by column, so a search reads
only those that its pattern has, for 64 graphs at a time.
"""

import numpy as np

from graphkin_kernels.arrays import Flags, Hashes, Ints
from graphkin_kernels.compiled import compiled, inlined
from graphkin_kernels.hashing import mix
from graphkin_kernels.match.coded_graphs import Arcs, CodedGraphs
from graphkin_kernels.numeric.bits import ONE, lowest_bit
from graphkin_kernels.runtime.threads import map_ranges

ANY = np.uint64(2**64 - 1)
"""In place of the first entry of a pattern's label that accepts several."""

# Nodes, edges and degrees are counted in the first bits; longer paths and cycles set the rest.
_BITS, _COUNTED_BITS, _COUNTERS = 2048, 256, 1024
_LONGEST_PATH, _HIGHEST_DEGREE = 6, 8
# A graph with more paths than this gets all their bits, as it nearly would anyway.
_PATHS_PER_ITEM, _MOST_PATHS = 100, 50_000
_STEPS_PER_ITEM = 150.0
_FACTOR, _CYCLE = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)


def fingerprint_columns(graphs: CodedGraphs) -> Hashes:
    """A row of words for each bit, in which graph `g` has bit `g % 64` of word `g // 64`."""
    blocks = np.arange(0, len(graphs), 64)
    columns = np.zeros((_BITS, len(blocks)), np.uint64)
    arcs, node_heads, edge_heads = graphs.arcs, graphs.node_labels.heads, graphs.arc_labels.heads
    map_ranges(
        lambda first, last: _fill_columns(arcs, node_heads, edge_heads, first, last, columns),
        _STEPS_PER_ITEM * np.add.reduceat(graphs.sizes, blocks),
    )
    return columns


@compiled
def _fill_columns(
    arcs: Arcs, node_heads: Hashes, edge_heads: Hashes, first: int, last: int, columns: Hashes
) -> None:
    words = np.empty(_BITS, np.uint64)
    for block in range(first, last):
        words.fill(0)
        for graph in range(64 * block, min(64 * block + 64, len(arcs.node_offsets) - 1)):
            mask = ONE << np.uint64(graph % 64)
            if not _mark_features(arcs, node_heads, edge_heads, graph, mask, words):
                for bit in range(_COUNTED_BITS, _BITS):
                    words[bit] |= mask
        for bit in range(_BITS):
            columns[bit, block] = words[bit]


@compiled
def candidates(
    pattern: Arcs, node_heads: Hashes, edge_heads: Hashes, columns: Hashes, allowed: Flags
) -> Ints:
    """The allowed graphs that have every bit of the pattern."""
    wanted = np.zeros(_BITS, np.uint64)
    _mark_features(pattern, node_heads, edge_heads, int(np.int64(0)), ONE, wanted)
    passed = np.full(columns.shape[1], ANY)
    for bit in range(_BITS):
        if wanted[bit]:
            column = columns[bit]
            for block in range(len(passed)):
                passed[block] &= column[block]
    rows, count = np.empty(len(allowed), np.int64), 0
    for block in range(len(passed)):
        word = passed[block]
        while word:
            row = 64 * block + lowest_bit(word)
            word &= word - ONE
            if row < len(allowed) and allowed[row]:
                rows[count] = row
                count += 1
    return rows[:count]


@inlined
def _place(feature: np.uint64, places: int) -> int:
    return int(np.int64((mix(feature) >> np.uint64(32)) * np.uint64(places) >> np.uint64(32)))


@inlined
def _count(feature: np.uint64, counters: Ints, mask: np.uint64, words: Hashes) -> None:
    """The bit goes by the counter, not the feature, so that sharing a counter loses no bit."""
    counter = _place(feature, _COUNTERS)
    counters[counter] += 1
    count = counters[counter]
    if count < 4 or count & (count - 1) == 0:
        words[_place(np.uint64(count * _COUNTERS + counter), _COUNTED_BITS)] |= mask


@compiled
def _mark_features(
    arcs: Arcs, node_heads: Hashes, edge_heads: Hashes, graph: int, mask: np.uint64, words: Hashes
) -> bool:
    """Add `mask` to the word of each of the graph's bits. False if some paths were left out."""
    node_offsets, node_codes, starts, neighbours, arc_codes, _ = arcs
    base, end = node_offsets[graph], node_offsets[graph + 1]
    counters = np.zeros(_COUNTERS, np.int64)
    for node in range(base, end):
        head = node_heads[node_codes[node]]
        if head == ANY:
            continue
        for degree in range(min(starts[node + 1] - starts[node], _HIGHEST_DEGREE) + 1):
            if degree != 1:
                _count(head + np.uint64(degree), counters, mask, words)
        for arc in range(starts[node], starts[node + 1]):
            edge, other = edge_heads[arc_codes[arc]], node_heads[node_codes[base + neighbours[arc]]]
            if edge != ANY and other != ANY and head <= other:
                _count((mix(head) + edge) * _FACTOR + other, counters, mask, words)

    left = min(_PATHS_PER_ITEM * (end - base + starts[end] - starts[base]), _MOST_PATHS)
    path, cursors = np.empty(_LONGEST_PATH, np.int64), np.empty(_LONGEST_PATH, np.int64)
    # A path is hashed as a polynomial from each end, and counts from the end with the lower hash.
    forwards, backwards = np.empty(_LONGEST_PATH, np.uint64), np.empty(_LONGEST_PATH, np.uint64)
    powers, on_path = np.empty(_LONGEST_PATH, np.uint64), np.zeros(end - base, np.bool_)
    for root in range(base, end):
        if node_heads[node_codes[root]] == ANY:
            continue
        depth, path[0], cursors[0], on_path[root - base] = 0, root, starts[root], True
        forwards[0] = backwards[0] = node_heads[node_codes[root]] + ONE
        powers[0] = _FACTOR
        while depth >= 0:
            arc = cursors[depth]
            if arc == starts[path[depth] + 1]:
                on_path[path[depth] - base] = False
                depth -= 1
                continue
            cursors[depth], left = arc + 1, left - 1
            if left < 0:
                return False
            node = base + neighbours[arc]
            if on_path[node - base] and (node != root or depth < 2):
                continue
            edge, head = edge_heads[arc_codes[arc]], node_heads[node_codes[node]]
            if edge == ANY or head == ANY:
                continue
            power = powers[depth] * _FACTOR
            forward = (forwards[depth] * _FACTOR + edge) * _FACTOR + head + ONE
            backward = backwards[depth] + edge * powers[depth] + (head + ONE) * power
            if depth and forward <= backward:
                feature = forward ^ _CYCLE if node == root else forward
                words[_COUNTED_BITS + _place(feature, _BITS - _COUNTED_BITS)] |= mask
            if node != root and depth + 1 < _LONGEST_PATH:
                depth += 1
                path[depth], cursors[depth], on_path[node - base] = node, starts[node], True
                forwards[depth], backwards[depth] = forward, backward
                powers[depth] = power * _FACTOR
    return True
