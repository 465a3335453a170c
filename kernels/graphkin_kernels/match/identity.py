"""Which graphs are identical: isomorphic with equal data, stereochemistry and isotopes.

Invariants of rising cost part most graphs, and certificates join most copies, each in about linear
time. Only what is left, such as strongly regular graphs, is searched pair by pair.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from graphkin_kernels.algorithms.isomorphism import Isomorphism, search_isomorphism
from graphkin_kernels.algorithms.simple_graph import SimpleGraph
from graphkin_kernels.arrays import Array, Flags, Hashes, Ints, sizes_of, take_runs
from graphkin_kernels.match.coded_graphs import CodedGraphs
from graphkin_kernels.match.colouring import CERTIFICATE, QUICK, STABLE, THOROUGH, ColouredGraphs
from graphkin_kernels.match.outcomes import ABSENT, FOUND, UNDECIDED
from graphkin_kernels.runtime.budget import Account

_STEPS_PER_PAIR = 100_000  # around the search, which counts its own
_UNLIMITED_EFFORT = 1e6  # for a pair known to be identical: only the budget ends the search


class Classes(NamedTuple):
    firsts: Ints
    """For each graph, the first that is proved identical to it: itself, if no earlier one is."""
    undecided: set[tuple[int, int]]
    """Pairs of firsts, the lower one first, that ran out of effort."""

    def outcomes(self, ours: Ints, theirs: Ints) -> Array:
        """For each of these pairs of graphs."""
        low, high = np.sort([self.firsts[ours], self.firsts[theirs]], axis=0)
        size = len(self.firsts)
        in_doubt = np.isin(low * size + high, [a * size + b for a, b in self.undecided])
        return np.select([low == high, in_doubt], [FOUND, UNDECIDED], ABSENT).astype(np.uint8)


def quick_invariants(graphs: CodedGraphs) -> Hashes:
    """Equal for identical graphs, and for few others but stereoisomers and regular graphs."""
    return ColouredGraphs.of(graphs).hashes(QUICK)


def identity_classes(graphs: CodedGraphs, effort: float = 1.0) -> Classes:
    """Sort the graphs into classes of identical ones."""
    firsts, undecided = np.arange(len(graphs)), set()
    rows = np.flatnonzero(are_shared(quick_invariants(graphs)))
    coloured = ColouredGraphs.with_stereo(graphs.take(rows))
    distinct, copied = _first_equals(coloured.hashes(CERTIFICATE))
    joined = np.arange(len(rows))
    with Account(work="comparing these graphs", cure="send fewer, or lower `effort`") as account:
        for group in _alike(coloured, distinct):
            leaders: list[int] = []
            for member in group:
                doubts = []
                for leader in leaders:
                    account.charge(_STEPS_PER_PAIR)
                    partners, decided = _isomorphism(coloured, leader, member, effort)
                    if partners is not None:
                        joined[member] = leader
                        break
                    doubts += [] if decided else [(int(rows[leader]), int(rows[member]))]
                else:
                    leaders.append(member)
                    undecided.update(doubts)
    firsts[rows] = rows[joined[copied]]
    return Classes(firsts, undecided)


class Identity:
    """The search for the copies of one graph among others, whose `invariants` are known."""

    def __init__(
        self, graph: CodedGraphs, graphs: CodedGraphs, invariants: Hashes, effort: float
    ) -> None:
        self._graph, self._graphs, self._invariants = graph, graphs, invariants
        self._effort = effort

    def outcomes(self, allowed: Flags) -> tuple[Ints, Array]:
        """Rising rows and their outcomes. No other allowed row is a copy."""
        rows = np.flatnonzero(allowed & (self._invariants == quick_invariants(self._graph)[0]))
        coloured = self._beside(rows)
        distinct, copied = _first_equals(coloured.hashes(CERTIFICATE))
        outcomes = np.full(len(rows) + 1, ABSENT, np.uint8)
        outcomes[0] = FOUND
        for group in _alike(coloured, distinct):
            for member in group[1:] if group[0] == 0 else ():
                partners, decided = _isomorphism(coloured, 0, member, self._effort)
                outcomes[member] = (
                    FOUND if partners is not None else ABSENT if decided else UNDECIDED
                )
        return rows, outcomes[copied[1:]]

    def nodes(self, rows: Ints) -> list[list[int]]:
        """For rows that are copies, the counterpart of each of the graph's nodes."""
        coloured, size = self._beside(rows), int(self._graph.node_offsets[1])
        final, offsets, found = np.empty_like(coloured.colours), coloured.node_offsets, []
        certificates = coloured.hashes(CERTIFICATE, final=final)
        ranks = final[: offsets[1]].argsort().argsort()[:size]
        for member in range(1, len(rows) + 1):
            if certificates[member] == certificates[0]:
                found.append(final[offsets[member] : offsets[member + 1]].argsort()[ranks].tolist())
                continue
            partners = _isomorphism(coloured, 0, member, _UNLIMITED_EFFORT).partners
            assert partners is not None
            found.append((partners[:size] - len(partners)).tolist())
        return found

    def _beside(self, rows: Ints) -> ColouredGraphs:
        both = CodedGraphs.concatenate([self._graph, self._graphs.take(rows)])
        return ColouredGraphs.with_stereo(both)


def are_shared(hashes: Hashes) -> Flags:
    """Which of these occur more than once."""
    _, places, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return counts[places] > 1


def _first_equals(hashes: Hashes) -> tuple[Ints, Ints]:
    """Where each distinct hash first occurs, rising, and that place for every hash."""
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    return np.sort(firsts), firsts[places]


def _alike(graphs: ColouredGraphs, rows: Ints) -> list[list[int]]:
    """The groups of these rows that no invariant parts, each rising."""
    rows = rows[are_shared(graphs.hashes(STABLE, rows))]
    groups = defaultdict[int, list[int]](list)
    for row, invariant in zip(rows.tolist(), graphs.hashes(THOROUGH, rows).tolist(), strict=True):
        groups[invariant].append(row)
    return list(groups.values())


def _isomorphism(graphs: ColouredGraphs, ours: int, theirs: int, effort: float) -> Isomorphism:
    offsets, nodes = take_runs(graphs.node_offsets, [ours, theirs])
    starts, arcs = take_runs(graphs.starts, nodes)
    _, split, count = offsets
    sources = np.repeat(np.arange(count), sizes_of(starts))
    targets = graphs.neighbours[arcs] + split * (sources >= split)
    cells, places = np.unique(sources * count + targets, return_inverse=True)
    # Parallel arcs are summed into one relation, so their kinds must first be scattered.
    distinct, kinds = np.unique(graphs.kinds[arcs], return_inverse=True)
    scattered = np.random.default_rng(0).integers(2**64, size=len(distinct), dtype=np.uint64)
    relations, colours = np.zeros(len(cells), np.uint64), graphs.colours[nodes]
    np.add.at(relations, places, scattered[kinds])
    starts = np.searchsorted(cells, np.arange(count + 1) * count)
    pair = SimpleGraph(offsets, colours, starts, cells % count, relations)
    return search_isomorphism(pair, np.unique(colours, return_inverse=True)[1], effort)
