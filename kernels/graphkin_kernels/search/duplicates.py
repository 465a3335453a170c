"""All pairs of an index's rows that are near enough, and the groups that they join."""

from collections.abc import Iterable
from functools import partial
from math import comb
from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Floats, Ints
from graphkin_kernels.errors import TooExpensive, brief
from graphkin_kernels.runtime.budget import Account, checkpoint
from graphkin_kernels.search.analyses.joins import PrefixJoin, SearchJoin, run_join
from graphkin_kernels.search.analyses.members import Members, Progress, no_progress
from graphkin_kernels.search.filter_language import Filter
from graphkin_kernels.search.index import Index, check_threshold
from graphkin_kernels.search.split import SplitIndex

MOST_PAIRS = 5_000_000
_ONE = 1 - 1e-9  # but for rounding
_WORK = "finding the duplicates"
_COPIES_CURE = "delete the copies, or use a method that tells these graphs apart"


class Duplicates(NamedTuple):
    ids: list[str]
    """Those that are in a pair, rising. The other fields give places in this list."""
    payloads: list[memoryview]
    firsts: Ints
    seconds: Ints
    similarities: Floats
    """Falling. The first of a pair has the lower id, unless the score depends on the order."""
    clusters: Ints
    """For each id, the number of the group that pairs join it to; the largest group is 0."""
    exact: bool


def find_duplicates(
    index: Index | SplitIndex,
    min_similarity: float,
    *,
    where: Filter | None = None,
    exact: bool = False,
    most_pairs: int = MOST_PAIRS,
    progress: Progress = no_progress,
) -> Duplicates:
    """All pairs of the index's rows that score at least `min_similarity`, and their clusters.

    Only rows that match the filter `where` count. `exact` rules out approximate search. More than
    `most_pairs` pairs raise an error. `progress` is called with the fraction done.
    """
    check_threshold(min_similarity)
    symmetric = index.comparator.symmetric
    if isinstance(index, SplitIndex):
        work = partial(
            find_duplicates, min_similarity=min_similarity, exact=exact, most_pairs=most_pairs
        )
        with Account(work=_WORK, cure="raise min_similarity, or take fewer graphs with a filter"):
            return _merged(index.pairs(work, where, progress), symmetric, most_pairs)
    members = Members(index, index.allowed(where))
    pairs, complete = _Pairs(members, most_pairs), True
    try:
        with Account(work=_WORK, cure=""):
            if len(members):
                join = PrefixJoin.of(members, min_similarity)
                search = SearchJoin(members, min_similarity, exact, repeats=True)
                complete = run_join(join or search, _WORK, pairs.add, progress)
    except TooExpensive as error:
        raise members.too_many_pairs(error, min_similarity, exact) from None
    ends, scores = pairs.distinct()
    paired, ends = np.unique(ends, return_inverse=True)
    return _sorted(members.ids(paired), members.payloads(paired), ends, scores, symmetric, complete)


def _merged(parts: Iterable[Duplicates], symmetric: bool, most_pairs: int) -> Duplicates:
    """The pairs of all the `parts`, which may have some in common."""
    numbers: dict[str, int] = {}
    payloads: dict[str, memoryview] = {}
    codes, scores = list[Ints]([np.zeros(0, np.int64)]), list[Floats]([np.zeros(0)])
    complete = True

    def drop_repeats() -> None:
        distinct, chosen = np.unique(np.concatenate(codes), return_index=True)
        codes[:], scores[:] = [distinct], [np.concatenate(scores)[chosen]]
        if len(distinct) > most_pairs:
            problem = f"more than {most_pairs} pairs are this alike"
            raise TooExpensive("min_similarity", problem, "raise it")

    for part in parts:
        payloads.update(zip(part.ids, part.payloads, strict=True))
        its = np.array([numbers.setdefault(name, len(numbers)) for name in part.ids], np.int64)
        codes.append(its[part.firsts] << 32 | its[part.seconds])
        scores.append(part.similarities)
        complete &= part.exact
        if sum(map(len, codes)) > 2 * most_pairs:
            drop_repeats()
    drop_repeats()
    ends = np.array(np.divmod(codes[0], 2**32))
    return _sorted(list(numbers), list(payloads.values()), ends, scores[0], symmetric, complete)


def _sorted(
    ids: list[str],
    payloads: list[memoryview],
    ends: Ints,
    scores: Floats,
    symmetric: bool,
    complete: bool,
) -> Duplicates:
    """`ends` has places in `ids`: those of the pairs' first members, then those of the second."""
    checkpoint()
    by_id = sorted(range(len(ids)), key=ids.__getitem__)
    ids, payloads = [ids[place] for place in by_id], [payloads[place] for place in by_id]
    ends = np.argsort(by_id)[ends.reshape(2, -1)]
    firsts, seconds = np.sort(ends, 0) if symmetric else ends
    checkpoint()
    order = np.argsort(firsts * len(ids) + seconds)
    checkpoint()
    order = order[np.argsort(-scores[order], kind="stable")]
    checkpoint()
    clusters = _clusters(firsts, seconds, len(ids))
    return Duplicates(
        ids, payloads, firsts[order], seconds[order], scores[order], clusters, complete
    )


class _Pairs:
    """Gathers a join's pairs, and refuses them as soon as they are too many."""

    def __init__(self, members: Members, most: int) -> None:
        self._members, self._most, self._held = members, most, 0
        self._codes = [np.zeros(0, np.int64)]
        self._scores: list[Floats] = [np.zeros(0)]

    def add(self, firsts: Array, seconds: Array, similarities: Floats) -> None:
        if self._members.comparator.symmetric:
            firsts, seconds = np.minimum(firsts, seconds), np.maximum(firsts, seconds)
        self._codes.append(firsts.astype(np.int64) * len(self._members) + seconds)
        self._scores.append(similarities)
        self._held += len(similarities)
        if self._held > 2 * self._most:  # though each may have come twice
            self.distinct()

    def distinct(self) -> tuple[Ints, Floats]:
        """A line for the first members of the pairs and one for the second, and the scores."""
        codes, chosen = np.unique(np.concatenate(self._codes), return_index=True)
        checkpoint()
        ends = np.array(np.divmod(codes, max(len(self._members), 1)))
        scores = np.concatenate(self._scores)[chosen]
        if len(codes) > self._most:
            raise self._refusal(ends, scores >= _ONE)
        return ends, scores

    def _refusal(self, ends: Ints, score_one: Array) -> TooExpensive:
        """A higher threshold is no cure for pairs that score 1."""
        # Rows that score 1 with one row do so with each other too.
        others = np.bincount(ends[:, score_one].ravel(), minlength=1)
        copies, most = int(others.max()) + 1, self._most
        if self._members.comparator.symmetric and comb(copies, 2) > most:
            name = brief(self._members.ids(np.array([others.argmax()]))[0])
            problem = (
                f"at least {copies} graphs, such as {name}, score 1 with each other, which makes "
                f"more than {most} pairs at any threshold"
            )
            return TooExpensive("collection", problem, _COPIES_CURE)
        problem, cure = f"more than {most} pairs are this alike", "raise it"
        if score_one.all():
            problem, cure = f"{problem}, and all found so far score 1", _COPIES_CURE
        elif score_one.mean() > 0.5:
            problem, cure = f"{problem}, and most found so far score 1", f"raise it, {_COPIES_CURE}"
        return TooExpensive("min_similarity", problem, cure)


def _clusters(firsts: Ints, seconds: Ints, count: int) -> Ints:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(firsts), np.bool_), (firsts, seconds)), (count, count))
    groups = connected_components(links, directed=False)[1]
    numbers: Ints = np.argsort(np.argsort(-np.bincount(groups), kind="stable"))[groups]
    return numbers
