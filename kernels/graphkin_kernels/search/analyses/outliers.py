"""The rows that are furthest from their nearest neighbours.

Few rows need a search of their own (Bay and Schwabacher 2003): a row's nearest among a random few
are no nearer than its nearest among all, and usually near enough to rule it out.
"""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.errors import InvalidParameter, TooExpensive
from graphkin_kernels.representations import Embeddings
from graphkin_kernels.runtime.budget import Account
from graphkin_kernels.search.analyses.members import (
    Members,
    Progress,
    Scorer,
    check_count,
    no_progress,
)
from graphkin_kernels.search.filter_language import Filter
from graphkin_kernels.search.index import Index

_WORK = "finding the outliers"
_MEDIAN_SAMPLE = 101
_FEWEST_SEARCHED, _MOST_HITS = 16, 2**16
_FIRST_REFERENCES, _FIRST_EMBEDDED_REFERENCES, _MOST_REFERENCES = 8, 64, 4096
_ROUNDING = 1e-12


class Outliers(NamedTuple):
    """The most unusual row first, and equal ones in the order of their ids."""

    ids: list[str]
    payloads: list[memoryview]
    scores: Floats
    """1 minus the mean similarity to the nearest neighbours."""
    nearest_ids: list[str]
    nearest_payloads: list[memoryview]
    nearest_similarities: Floats
    median_score: float
    """Of a sample of all the rows, to judge the scores by."""
    exact: bool


def find_outliers(
    index: Index,
    k: int = 10,
    *,
    neighbours: int = 5,
    where: Filter | None = None,
    exact: bool = False,
    progress: Progress = no_progress,
) -> Outliers:
    """The `k` rows that are least like their nearest `neighbours`.

    Only rows that match the filter `where` count, on either side. `exact` rules out approximate
    search. `progress` is called with the fraction done.
    """
    check_count("k", k)
    check_count("neighbours", neighbours)
    members = Members(index, index.allowed(where))
    if len(members) < 2:
        problem = f"a graph needs others to stand out from, and this leaves {len(members)} in all"
        field, cure = ("where", "widen it") if where else ("collection", "add more graphs")
        raise InvalidParameter(field, problem, cure)
    search = _OutlierSearch(members, min(neighbours, len(members) - 1), exact)
    try:
        with Account(work=_WORK, cure=""):
            # Drawn by the order of the ids, so that it is the same however the rows are split.
            sample = np.sort(np.argsort(members.id_ranks)[members.sample(_MEDIAN_SAMPLE)])
            median = 1 - float(np.median(search.measure(sample)))
            found = search.furthest(min(k, len(members)), progress)
    except TooExpensive as error:
        raise members.cured(error, exact) from None
    nearest = search.nearest[found]
    return Outliers(
        members.ids(found),
        members.payloads(found),
        1 - search.means[found],
        members.ids(nearest),
        members.payloads(nearest),
        search.nearest_similarities[found],
        median,
        search.complete,
    )


class _OutlierSearch:
    def __init__(self, members: Members, neighbours: int, exact: bool) -> None:
        self._members, self._neighbours = members, neighbours
        self._sweep, self._score = members.sweep(-np.inf, exact), Scorer(members.comparator, _WORK)
        self.means = np.full(len(members), np.inf)
        """Of the similarities to the nearest neighbours, for the members searched so far."""
        self.nearest = np.zeros(len(members), np.int64)
        self.nearest_similarities = np.zeros(len(members))
        self.complete = True

    def furthest(self, k: int, progress: Progress) -> Ints:
        members, ranks = self._members, self._members.id_ranks
        waiting, floors = np.flatnonzero(self.means == np.inf), np.full(len(members), -np.inf)
        references = np.random.default_rng(0).permutation(len(members))[: len(members) // 4]
        cheap = isinstance(members.take(np.arange(1)), Embeddings)
        size = max(_FIRST_EMBEDDED_REFERENCES if cheap else _FIRST_REFERENCES, 2 * self._neighbours)
        batch = max(k, _FEWEST_SEARCHED)
        while True:
            if len(waiting) > 2 * batch and len(references) >= size:
                self._raise_floors(floors, waiting, np.sort(references[:size]), progress)
                references, size = references[size:], max(size, min(4 * size, _MOST_REFERENCES))
            waiting = waiting[np.lexsort((ranks[waiting], floors[waiting]))]
            self.measure(waiting[:batch])
            measured = np.flatnonzero(self.means < np.inf)
            best = measured[np.lexsort((ranks[measured], self.means[measured]))[:k]]
            waiting, last = waiting[batch:], best[-1]
            slack = np.where(ranks[waiting] < ranks[last], _ROUNDING, -_ROUNDING)
            waiting = waiting[floors[waiting] < self.means[last] + slack]
            if not len(waiting):
                break
            batch = max(batch, len(measured) // 4)
            progress(1 - len(waiting) / len(members) / 2)
        if not self.complete:
            self._sweep.warn_of_misses("nearer graphs")
        return best

    def _raise_floors(
        self, floors: Floats, waiting: Ints, references: Ints, progress: Progress
    ) -> None:
        members, theirs = self._members, self._members.take(references)
        chunks = members.chunks(np.sort(waiting))
        for number, chunk in enumerate(chunks):
            ours = members.take(chunk)
            if not number:
                self._score.expect(ours, theirs, len(chunks))
            scores = self._score(ours, theirs)
            scores[chunk[:, None] == references] = -np.inf
            scores.partition(-self._neighbours)
            floors[chunk] = np.maximum(floors[chunk], scores[:, -self._neighbours :].mean(1))
            progress(number / len(chunks) / 2)

    def measure(self, queries: Ints) -> Floats:
        """Search for these members' nearest neighbours. Returns their `means`."""
        members, wanted = self._members, self._neighbours
        size = min(members.rows_at_once, max(_MOST_HITS // wanted, 1))
        for start in range(0, len(queries), size):
            some = queries[start : start + size]
            hits = self._sweep.best(members.take(some), wanted + 1)
            self.complete &= hits.exact
            hits = hits.where(members.found_in(hits) != some[hits.queries])
            found = members.found_in(hits)
            order = np.lexsort((members.id_ranks[found], -hits.similarities, hits.queries))
            firsts = hits.queries[order].searchsorted(np.arange(len(some)))
            nearest = order[firsts[:, None] + np.arange(wanted)]
            self.means[some] = hits.similarities[nearest].mean(1)
            self.nearest[some] = found[nearest[:, 0]]
            self.nearest_similarities[some] = hits.similarities[nearest[:, 0]]
        return self.means[queries]
