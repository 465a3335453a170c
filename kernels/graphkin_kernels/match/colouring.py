"""Hashes of whole graphs, from colour refinement.

Identical graphs have equal invariants. Graphs with equal certificates are identical, unless two
64-bit hashes collide, as is assumed of labels too.
"""

from typing import NamedTuple, Self

import numpy as np

from graphkin_kernels.arrays import Array, Hashes, Ints, Nodes, offsets_of, sizes_of
from graphkin_kernels.compiled import compiled
from graphkin_kernels.hashing import mix
from graphkin_kernels.match.coded_graphs import CodedGraphs
from graphkin_kernels.match.stereo_gadgets import Gadgets
from graphkin_kernels.runtime.budget import Meter, checkpoint, metered, spend
from graphkin_kernels.runtime.threads import map_ranges

QUICK, STABLE, CERTIFICATE, THOROUGH = range(4)
"""Invariants after a few rounds and after all; a certificate; and an invariant for regular graphs,
which singles out each node in turn."""

_QUICK_ROUNDS = 3
_ROUNDS_FOR_ANY_GRAPH, _VISITS_FOR_ANY_GRAPH = 20, 2_000_000
_STEPS_PER_VISIT = 3
_FACTOR = np.uint64(0x9E3779B97F4A7C15)


class ColouredGraphs(NamedTuple):
    """All of a node's data is in its colour, and all of an arc's in its kind."""

    node_offsets: Ints
    colours: Hashes
    starts: Ints
    neighbours: Nodes
    kinds: Hashes

    @classmethod
    def of(cls, graphs: CodedGraphs) -> Self:
        """Without their stereochemistry."""
        colours = graphs.node_labels.vocabulary[graphs.node_labels.codes]
        kinds = graphs.arc_labels.vocabulary[graphs.arc_labels.codes]
        if len(graphs.node_numbers):
            colours += graphs.node_numbers
        if len(graphs.arc_numbers):
            kinds += graphs.arc_numbers
        if graphs.directed.any():
            colours += graphs.directed.repeat(sizes_of(graphs.node_offsets))
            kinds += graphs.directions.astype(np.uint64)
        return cls(graphs.node_offsets, colours, graphs.starts, graphs.neighbours, kinds)

    @classmethod
    def with_stereo(cls, graphs: CodedGraphs) -> Self:
        """With each graph's `Gadgets` after its own nodes."""
        plain = cls.of(graphs)
        if not len(graphs.stereo_text):
            return plain
        counts = sizes_of(plain.node_offsets)
        extra = np.zeros_like(counts)
        new_colours: list[int] = []
        new_edges: list[Array] = [np.zeros((0, 4), np.int64)]
        for row in np.flatnonzero(sizes_of(graphs.stereo_offsets)).tolist():
            checkpoint()
            if stereo := graphs.stereo(row):
                gadgets = Gadgets(stereo, graphs.neighbour_lists(row))
                extra[row] = len(gadgets.colours)
                new_colours += gadgets.colours
                edges = [(row, *edge) for edge in gadgets.edges]
                new_edges.append(np.array(edges, np.int64).reshape(-1, 4))
        offsets = offsets_of(counts + extra)
        own = np.arange(len(plain.colours)) + (offsets - plain.node_offsets)[:-1].repeat(counts)
        colours, is_extra = np.empty(offsets[-1], np.uint64), np.ones(offsets[-1], np.bool_)
        colours[own], is_extra[own] = plain.colours, False
        colours[is_extra] = (np.array(new_colours, np.uint64) + np.uint64(2)) * _FACTOR
        rows, tails, heads, roles = np.concatenate(new_edges).T
        bases = offsets[rows]
        sources = np.concatenate([own.repeat(sizes_of(plain.starts)), bases + tails, bases + heads])
        new_kinds = np.append(2 * roles + 2, 2 * roles + 3).astype(np.uint64) * _FACTOR
        order = np.argsort(sources, kind="stable")
        return cls(
            offsets,
            colours,
            offsets_of(np.bincount(sources, minlength=len(colours))),
            np.concatenate([plain.neighbours, heads, tails]).astype(np.int32)[order],
            np.append(plain.kinds, new_kinds)[order],
        )

    def hashes(self, kind: int, rows: Ints | None = None, final: Hashes | None = None) -> Hashes:
        """One of the four kinds, for these graphs or for all.

        For certificates, `final` takes each node's colour, which only its counterparts share.
        """
        final = np.zeros(0, np.uint64) if final is None else final
        rows = np.arange(len(self.node_offsets) - 1) if rows is None else rows
        first, last = self.node_offsets[rows], self.node_offsets[rows + 1]
        items = last - first + self.starts[last] - self.starts[first]
        parts = map_ranges(
            lambda start, stop: metered(_hash_graphs, self, rows[start:stop], kind, final),
            _STEPS_PER_VISIT * _QUICK_ROUNDS * 3.0**kind * items,
        )
        return np.concatenate(parts)


@compiled
def _hash_graphs(
    meter: Meter, graphs: ColouredGraphs, rows: Ints, kind: int, final: Hashes
) -> Hashes:
    hashes = np.zeros(len(rows), np.uint64)
    for number in range(len(rows)):
        base, end = graphs.node_offsets[rows[number]], graphs.node_offsets[rows[number] + 1]
        size, items = end - base, end - base + graphs.starts[end] - graphs.starts[base]
        # It depends on the size alone, so identical graphs are cut short alike.
        rounds = _ROUNDS_FOR_ANY_GRAPH + _VISITS_FOR_ANY_GRAPH // items
        colours, spare = graphs.colours[base:end].copy(), np.empty(size, np.uint64)
        if kind == QUICK:
            for _ in range(_QUICK_ROUNDS):
                hashes[number] = _recolour(graphs, base, colours, spare)
            if spend(meter, _STEPS_PER_VISIT * _QUICK_ROUNDS * items):
                break
            continue
        table = np.empty(3 * size, np.int64)
        hashes[number], tied, used = _refine(graphs, base, colours, spare, table, rounds)
        if kind == THOROUGH and tied >= 0:
            for node in range(size if size <= rounds else 0):
                trial = colours.copy()
                trial[node] = ~trial[node]
                total, _, more = _refine(graphs, base, trial, spare, table, 8 + rounds // size)
                hashes[number] += mix(total)
                used += more
        if kind == CERTIFICATE:
            while tied >= 0 and used < rounds:
                colours[tied] = ~colours[tied]
                _, tied, more = _refine(graphs, base, colours, spare, table, rounds - used)
                used += more
            for node in range(size):  # any distinct colours make a certificate
                colours[node] += mix(node) if tied >= 0 else np.uint64(0)
            hashes[number] = _recolour(graphs, base, colours, spare)
            for node in range(size if len(final) else 0):
                final[base + node] = colours[node]
        if spend(meter, _STEPS_PER_VISIT * used * items):
            break
    return hashes


@compiled
def _recolour(graphs: ColouredGraphs, base: int, colours: Hashes, spare: Hashes) -> np.uint64:
    """One round. Returns a hash of the multiset of new colours."""
    _, own, starts, neighbours, kinds = graphs
    for node in range(len(colours)):
        spare[node] = mix(colours[node])
    total = np.uint64(0)
    for node in range(len(colours)):
        colour = spare[node] * _FACTOR + own[base + node]
        for arc in range(starts[base + node], starts[base + node + 1]):
            other = neighbours[arc]
            colour += mix((_FACTOR if other == node else spare[other]) + kinds[arc])
        colours[node] = colour
        total += mix(colour)
    return total


@compiled
def _refine(
    graphs: ColouredGraphs, base: int, colours: Hashes, spare: Hashes, table: Ints, rounds: int
) -> tuple[np.uint64, int, int]:
    """Until no colour splits: the hash, a node with the lowest shared colour or -1, and rounds."""
    size, before, used = len(colours), 0, 0
    while True:
        total, distinct, tied = _recolour(graphs, base, colours, spare), 0, -1
        used += 1
        table.fill(-1)
        for node in range(size):
            # Probing never wraps round: it spills into the room after the last home slot.
            slot = np.int64(colours[node] >> np.uint64(33)) * 2 * size >> 31
            while table[slot] >= 0 and colours[table[slot]] != colours[node]:
                slot += 1
            if table[slot] < 0:
                table[slot], distinct = node, distinct + 1
            elif tied < 0 or colours[node] < colours[tied]:
                tied = node
        if distinct in (before, size) or used >= rounds:
            return total, tied, used
        before = distinct
