"""The groups of identical graphs in an index."""

from collections import defaultdict
from itertools import combinations
from math import comb

import numpy as np

from graphkin_kernels.arrays import Flags, Ints, offsets_of
from graphkin_kernels.errors import InvalidParameter, brief
from graphkin_kernels.match.coded_graphs import CodedGraphs
from graphkin_kernels.match.identity import are_shared, identity_classes
from graphkin_kernels.runtime.warnings import warn
from graphkin_kernels.search.duplicates import Duplicates
from graphkin_kernels.search.filter_language import Filter
from graphkin_kernels.search.index import Index
from graphkin_kernels.search.match_searcher import MatchSearcher

MOST_COMPLETE_PAIRS = 100_000


def find_identical(index: Index, *, where: Filter | None = None, effort: float = 1.0) -> Duplicates:
    """The identical graphs of an index under `MATCH`, with a cluster for each group.

    Only graphs that match the filter `where` count.
    Past `MOST_COMPLETE_PAIRS` pairs, each graph is paired only with the first of its group.
    `exact` is false if some pair ran out of effort, and a warning names it.
    """
    if not all(isinstance(segment.searcher, MatchSearcher) for segment in index.segments):
        raise InvalidParameter("index", "it is for another method", "make it with match_index")
    ids, payloads, graphs = _suspects(index, index.allowed(where))
    groups, undecided = defaultdict[int, list[int]](list), set[tuple[int, int]]()
    if graphs:
        firsts, undecided = identity_classes(CodedGraphs.concatenate(graphs), effort)
        copies = np.flatnonzero(np.bincount(firsts)[firsts] > 1).tolist()
        members = sorted(copies, key=ids.__getitem__)
        for place, first in enumerate(firsts[members].tolist()):
            groups[first].append(place)
    else:
        members = []
    if undecided:
        example = " and ".join(brief(ids[row]) for row in min(undecided))
        warn(f"{len(undecided)} pairs, such as {example}, are undecided; raise `effort` to go on")
    ordered, clusters = sorted(groups.values(), key=len, reverse=True), np.zeros(len(members), int)
    for number, group in enumerate(ordered):
        clusters[group] = number
    lows, highs = _pairs(ordered)
    ids, payloads = [ids[row] for row in members], [payloads[row] for row in members]
    return Duplicates(ids, payloads, lows, highs, np.ones(len(lows)), clusters, not undecided)


def _suspects(
    index: Index, allowed: list[Flags]
) -> tuple[list[str], list[memoryview], list[CodedGraphs]]:
    """The graphs that share their invariant with another."""
    segments = list(zip(index.segments, allowed, strict=True))
    invariants = [each.searcher.arrays["invariants"][flags] for each, flags in segments]
    shared = are_shared(np.concatenate([np.zeros(0, np.uint64), *invariants]))
    parts = np.split(shared, offsets_of(list(map(len, invariants)))[1:])
    ids, payloads, graphs = [], [], []
    for (segment, flags), its in zip(segments, parts, strict=False):
        rows = np.flatnonzero(flags)[its]
        ids += segment.ids.strings(rows)
        payloads += segment.payloads.views(rows)
        graphs.append(segment.searcher.take(rows))
    return ids, payloads, graphs


def _pairs(groups: list[list[int]]) -> tuple[Ints, Ints]:
    if sum(comb(len(group), 2) for group in groups) <= MOST_COMPLETE_PAIRS:
        pairs = [pair for group in groups for pair in combinations(group, 2)]
    else:
        pairs = [(group[0], other) for group in groups for other in group[1:]]
        if len(groups[0]) > 2:
            warn("each graph is paired only with the first of its cluster, as there are so many")
    lows, highs = np.array(sorted(pairs), np.int64).reshape(-1, 2).T
    return lows, highs
