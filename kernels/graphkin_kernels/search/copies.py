"""The groups of identical graphs in an index."""

from collections import defaultdict
from functools import partial
from itertools import combinations
from math import comb

import numpy as np

from graphkin_kernels.arrays import Hashes, Ints
from graphkin_kernels.errors import InvalidParameter, brief
from graphkin_kernels.match.coded_graphs import CodedGraphs
from graphkin_kernels.match.identity import are_shared, identity_classes
from graphkin_kernels.runtime.warnings import warn
from graphkin_kernels.search.duplicates import Duplicates
from graphkin_kernels.search.filter_language import Filter
from graphkin_kernels.search.index import Index
from graphkin_kernels.search.match_searcher import MatchSearcher
from graphkin_kernels.search.split import SplitIndex, on_each_part

MOST_COMPLETE_PAIRS = 100_000


def find_identical(
    index: Index | SplitIndex, *, where: Filter | None = None, effort: float = 1.0
) -> Duplicates:
    """The identical graphs of an index under `MATCH`, with a cluster for each group.

    Only graphs that match the filter `where` count.
    Past `MOST_COMPLETE_PAIRS` pairs, each graph is paired only with the first of its group.
    `exact` is false if some pair ran out of effort, and a warning names it.
    """
    invariants = np.concatenate(on_each_part(index, _invariants, where))
    shared = np.unique(invariants[are_shared(invariants)])
    ids, payloads, graphs = list[str](), list[memoryview](), list[CodedGraphs]()
    for its_ids, its_payloads, its_graphs in on_each_part(index, partial(_suspects, shared), where):
        ids += its_ids
        payloads += its_payloads
        graphs += its_graphs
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


def _invariants(index: Index) -> Hashes:
    if not all(isinstance(segment.searcher, MatchSearcher) for segment in index.segments):
        raise InvalidParameter("index", "it is for another method", "make it with match_index")
    invariants = [each.searcher.arrays["invariants"][each.alive] for each in index.segments]
    return np.concatenate([np.zeros(0, np.uint64), *invariants])


def _suspects(
    shared: Hashes, index: Index
) -> tuple[list[str], list[memoryview], list[CodedGraphs]]:
    """The graphs whose invariant is among the `shared` ones, which rise."""
    ids, payloads, graphs = [], [], []
    for segment in index.segments if len(shared) else ():
        invariants = segment.searcher.arrays["invariants"]
        is_shared = shared.take(shared.searchsorted(invariants), mode="clip") == invariants
        rows = np.flatnonzero(is_shared & segment.alive)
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
