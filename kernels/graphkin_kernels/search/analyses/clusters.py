"""Taylor-Butina clustering (Taylor 1995, Butina 1999) in bounded memory."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Floats, Ints, Nodes, offsets_of
from graphkin_kernels.compiled import compiled
from graphkin_kernels.errors import TooExpensive
from graphkin_kernels.runtime.budget import Account, checkpoint, current_budget
from graphkin_kernels.search.analyses.joins import cheapest_join, run_join
from graphkin_kernels.search.analyses.members import Members, Progress, no_progress
from graphkin_kernels.search.filter_language import Filter
from graphkin_kernels.search.index import Index, check_threshold

CLUSTER_SIMILARITY = 0.5
"""Under the default method, this parts chemical series, and families of networks."""
_WORK = "clustering these graphs"
_UNASSIGNED = -1
_FEWEST_PAIRS_HELD, _PAIRS_HELD_PER_GRAPH = 4_000_000, 32
_BYTES_PER_PAIR, _MEMORY_SHARE = 48, 0.25
_JOIN_SHARE = 0.9  # of the progress


class Clusters(NamedTuple):
    """Cluster `c` is `offsets[c]:offsets[c + 1]` of the other fields. The largest is cluster 0."""

    offsets: Ints
    ids: list[str]
    """A cluster's representative comes first, and then the others, most like it first."""
    payloads: list[memoryview]
    similarities: Floats
    """To the representative."""
    exact: bool

    def groups(self) -> list[list[str]]:
        """The ids of each cluster."""
        ends = self.offsets.tolist()
        return [self.ids[ends[number] : ends[number + 1]] for number in range(len(ends) - 1)]


def find_clusters(
    index: Index,
    min_similarity: float = CLUSTER_SIMILARITY,
    *,
    where: Filter | None = None,
    exact: bool = False,
    progress: Progress = no_progress,
) -> Clusters:
    """Clusters of the rows that match the filter `where`, each around a representative.

    Rows that score at least `min_similarity` are neighbours. Taken by falling number of neighbours,
    and then by id, each row that is in no cluster yet starts one with its neighbours that are in
    none. `exact` rules out approximate search. `progress` is called with the fraction done.
    """
    check_threshold(min_similarity)
    members = Members(index, index.allowed(where))
    if not len(members):
        return Clusters(offsets_of([]), [], [], np.zeros(0), True)
    butina = _Butina(members)
    try:
        with Account(work=_WORK, cure=""):
            complete = run_join(
                cheapest_join(members, min_similarity, exact),
                _WORK,
                butina.count,
                lambda done: progress(_JOIN_SHARE * done),
            )
            butina.assign(
                min_similarity, exact, lambda done: progress(_JOIN_SHARE + (1 - _JOIN_SHARE) * done)
            )
    except TooExpensive as error:
        raise members.too_many_pairs(error, min_similarity, exact) from None
    representatives, similarities, ranks = butina.representatives, butina.scores, members.id_ranks
    sizes = np.bincount(representatives)[representatives]
    follows = representatives != np.arange(len(members))
    checkpoint()
    order = np.lexsort((ranks, -similarities, follows, ranks[representatives], -sizes))
    offsets = np.append(np.flatnonzero(~follows[order]), len(members))
    return Clusters(
        offsets, members.ids(order), members.payloads(order), similarities[order], complete
    )


class _Butina:
    """Counts every pair, but holds only those among members with few neighbours.

    The crowded members have their turns first. Those of them that start a cluster take many others
    with them, so they are few, and each can search the index for its neighbours again.
    """

    def __init__(self, members: Members) -> None:
        self._members, self._symmetric = members, members.comparator.symmetric
        self._degrees, self._most_neighbours = np.zeros(len(members), np.int64), len(members)
        self._pairs: list[tuple[Nodes, Nodes, Floats]] = []
        wanted = max(_FEWEST_PAIRS_HELD, _PAIRS_HELD_PER_GRAPH * len(members))
        self._room = min(wanted, _MEMORY_SHARE * current_budget().memory / _BYTES_PER_PAIR)
        self._held = 0
        self.representatives = np.full(len(members), _UNASSIGNED)
        self.scores = np.ones(len(members))

    def count(self, firsts: Array, seconds: Array, similarities: Floats) -> None:
        firsts, seconds = firsts.astype(np.int32, copy=False), seconds.astype(np.int32, copy=False)
        _add_degrees(self._degrees, firsts, seconds, self._symmetric)
        self._hold(firsts, seconds, similarities)
        if self._held > self._room:
            self._drop_crowded()
            if self._held > 0.75 * self._room:
                degrees = self._degrees
                higher = [np.maximum(degrees[a[::7]], degrees[b[::7]]) for a, b, _ in self._pairs]
                self._most_neighbours = int(np.median(np.concatenate(higher))) - 1
                self._drop_crowded()

    def _hold(self, firsts: Nodes, seconds: Nodes, similarities: Floats) -> None:
        kept = _uncrowded(self._degrees, firsts, seconds, self._most_neighbours)
        if count := np.count_nonzero(kept):
            self._pairs.append((firsts[kept], seconds[kept], similarities[kept]))
            self._held += int(count)

    def _drop_crowded(self) -> None:
        parts, self._pairs, self._held = self._pairs, [], 0
        while parts:
            self._hold(*parts.pop())

    def assign(self, min_similarity: float, exact: bool, progress: Progress) -> None:
        members, representatives = self._members, self.representatives
        in_turn = np.lexsort((members.id_ranks, -self._degrees))
        crowded = in_turn[: np.count_nonzero(self._degrees > self._most_neighbours)]
        free = np.ones(len(members), np.bool_)
        for turn, member in enumerate(crowded.tolist()):
            if free[member]:
                free[member], representatives[member] = False, member
                sweep = members.sweep(min_similarity, exact, free)
                hits = sweep.best(members.take(np.array([member])), int(self._degrees[member]))
                found = members.found_in(hits)
                free[found], representatives[found] = False, member
                self.scores[found] = hits.similarities
                progress(turn / len(crowded))
        self._drop_crowded()
        if self._pairs:
            firsts, seconds, similarities = map(np.concatenate, zip(*self._pairs, strict=True))
            self._pairs.clear()
            turns = np.argsort(in_turn).astype(np.int32)
            checkpoint()
            order = np.argsort(np.minimum(turns[firsts], turns[seconds]))
            checkpoint()
            pairs = firsts, seconds, similarities, order
            _assign(*pairs, turns, self._symmetric, representatives, self.scores)
        alone = np.flatnonzero(representatives == _UNASSIGNED)
        representatives[alone] = alone


@compiled
def _add_degrees(degrees: Ints, firsts: Nodes, seconds: Nodes, symmetric: bool) -> None:
    for pair in range(len(firsts)):
        degrees[np.uint32(firsts[pair])] += 1
        degrees[np.uint32(seconds[pair])] += symmetric


@compiled
def _uncrowded(degrees: Ints, firsts: Nodes, seconds: Nodes, most: int) -> Flags:
    flags = np.empty(len(firsts), np.bool_)
    for pair in range(len(firsts)):
        first, second = np.uint32(firsts[pair]), np.uint32(seconds[pair])
        flags[pair] = max(degrees[first], degrees[second]) <= most
    return flags


@compiled
def _assign(
    firsts: Nodes,
    seconds: Nodes,
    similarities: Floats,
    order: Ints,
    turns: Nodes,
    symmetric: bool,
    representatives: Ints,
    scores: Floats,
) -> None:
    """`order` lists the pairs by the turn of their earlier member, which may take the later."""
    for pair in order:
        earlier, later = firsts[pair], seconds[pair]
        if turns[earlier] > turns[later]:
            if not symmetric:
                continue
            earlier, later = later, earlier
        leads = representatives[earlier] == _UNASSIGNED or representatives[earlier] == earlier
        if leads and representatives[later] == _UNASSIGNED:
            representatives[earlier] = representatives[later] = earlier
            scores[later] = similarities[pair]
