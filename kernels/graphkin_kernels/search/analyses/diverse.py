"""MaxMin picking (Ashton et al. 2002): each pick is the row least like its nearest earlier pick.

A row's highest similarity to the picks only rises. So it is compared with later picks only once
the figure that it has would make it the next, which for most rows is seldom.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from graphkin_kernels.arrays import Flags, Floats, Ints
from graphkin_kernels.compare.sparse import Overlap
from graphkin_kernels.errors import InvalidParameter, TooExpensive, brief
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.representations import Representation
from graphkin_kernels.runtime.budget import Account, checkpoint
from graphkin_kernels.runtime.warnings import warn
from graphkin_kernels.search.analyses.members import (
    Members,
    Progress,
    Scorer,
    check_count,
    no_progress,
)
from graphkin_kernels.search.analyses.numbered_maps import numbered_maps
from graphkin_kernels.search.analyses.sparse_maxmin import sparse_picks
from graphkin_kernels.search.filter_language import Filter
from graphkin_kernels.search.index import Index
from graphkin_kernels.search.labels import warn_of_labels_outside

_WORK = "picking diverse graphs"
_CONTENDERS, _FIRST_TILE = 128, 16
_MOST_OWNED_AT_ONCE = 4096
_COMPARED_SHARE = 0.1  # of the pairs of a row and a pick; a low guess, for refusing early
_ONE = 1 - 1e-9  # but for rounding

Picked = Iterator[tuple[int, float]]
"""Each pick's member, and its highest similarity to those before it."""


class Picks(NamedTuple):
    """In the order of picking, so any first few are the answer for a smaller `k`."""

    ids: list[str]
    payloads: list[memoryview]
    similarities: Floats
    """Each pick's highest similarity to all that came before it; NaN if nothing did."""


def pick_diverse(
    index: Index,
    k: int = 10,
    *,
    where: Filter | None = None,
    away_from: Representation | None = None,
    away_from_ids: Sequence[str] = (),
    away_from_where: Filter | None = None,
    graphs: GraphBatch | None = None,
    progress: Progress = no_progress,
) -> Picks:
    """Up to `k` rows that match the filter `where` and are unlike each other.

    What one already has counts as picked before: the rows `away_from`, from `Method.represent`, and
    the index's rows that have one of `away_from_ids` or match `away_from_where`. With none, the
    first pick is the lowest id, which also wins ties. `progress` is called with the fraction done.
    Given the `graphs` that `away_from` stands for, it warns if their labels are unknown.
    """
    check_count("k", k)
    if graphs is not None and len(index) and all(each.knows_labels for each in index.segments):
        warn_of_labels_outside([each.labels.vocabulary for each in index.segments], graphs)
    had = _already_had(index, away_from_ids, away_from_where)
    allowed = [flags & ~its for flags, its in zip(index.allowed(where), had, strict=True)]
    pool, owned = Members(index, allowed), Members(index, had)
    if len(pool) < k:
        warn(f"there are only {len(pool)} graphs to pick from")
    members, similarities, k = list[int](), list[float](), min(k, len(pool))
    try:
        with Account(work=_WORK, cure=""):
            for member, similarity in _picks(pool, k, owned, away_from) if k else ():
                members.append(member)
                similarities.append(similarity if similarity > -np.inf else np.nan)
                progress(len(members) / k)
    except TooExpensive as error:
        raise pool.cured(error, False, *["lower k"] * (k > 1)) from None
    if copies := sum(similarity >= _ONE for similarity in similarities):
        warn(f"the last {copies} picks score 1 with an earlier graph, so they add nothing new")
    picked = np.array(members, np.int64)
    return Picks(pool.ids(picked), pool.payloads(picked), np.array(similarities))


def _already_had(index: Index, ids: Sequence[str], where: Filter | None) -> list[Flags]:
    had = [np.zeros_like(segment.alive) for segment in index.segments]
    if where is not None:
        try:
            had = [flags.copy() for flags in index.allowed(where)]
        except InvalidParameter as error:
            raise InvalidParameter(f"away_from_{error.field}", error.problem, error.cure) from None
        if not any(flags.any() for flags in had):
            warn("no graph matches the filter of those to keep away from")
    if ids:
        others = index.allowed(None, ids)
        named = [segment.alive & ~its for segment, its in zip(index.segments, others, strict=True)]
        found = Members(index, named)
        if missing := set(ids).difference(found.ids(np.arange(len(found)))):
            problem = f"no graph has the id {brief(min(missing))}"
            raise InvalidParameter("away_from_ids", problem, "name graphs that are stored")
        had = [first | second for first, second in zip(had, named, strict=True)]
    return had


def _picks(pool: Members, k: int, owned: Members, given: Any) -> Picked:
    # Small tiles first, as those rule out most rows.
    tiles = [owned.take(np.sort(tile)) for tile in _tiles(len(owned), pool.rows_at_once)]
    if given is not None:
        pool.comparator.check_queries(given)
        tiles += [given.take(tile) for tile in _tiles(len(given), pool.rows_at_once)]
    if isinstance(pool.comparator, Overlap) and sum(map(len, tiles)) <= _MOST_OWNED_AT_ONCE:
        maps = numbered_maps(pool.comparator, chain(pool.parts(), tiles))
        if maps is not None:
            return sparse_picks(pool.comparator, maps, pool.id_ranks, k)
    return _MaxMin(pool, tiles).picks(k)


def _tiles(count: int, largest: int) -> Iterator[Ints]:
    waiting, size = np.random.default_rng(0).permutation(count), _FIRST_TILE
    while len(waiting):
        yield waiting[:size]
        waiting, size = waiting[size:], min(2 * size, largest)


class _MaxMin:
    """Under any comparator, in blocks. Rows are known by their places in the order of the ids."""

    def __init__(self, pool: Members, tiles: list[Any]) -> None:
        self._pool, self._members = pool, np.argsort(pool.id_ranks)
        self._tiles, self._score = tiles, Scorer(pool.comparator, _WORK)
        self._highest = np.full(len(pool), -np.inf)
        """A row's highest similarity to the tiles that it has `_seen`; infinite once picked."""
        self._seen = np.zeros(len(pool), np.int64)

    def picks(self, k: int) -> Picked:
        pool, highest = self._pool, self._highest
        some = pool.take(pool.sample(_FIRST_TILE))
        self._score.expect(some, some, max(_COMPARED_SHARE * k, 1) * len(pool) / len(some) ** 2)
        while k:
            count = min(k, _CONTENDERS, pool.rows_at_once) if self._tiles else 1
            contenders, bar = self._contenders(count)
            rows, chosen = pool.take(self._members[contenders]), list[int]()
            # No other row's figure is below the bar, so the contenders can be picked up to there.
            while True:
                place = int(highest[contenders].argmin())
                row = int(contenders[place])
                if not (highest[row], row) < bar:
                    break
                yield int(self._members[row]), float(highest[row])
                highest[row] = np.inf
                chosen.append(place)
                if len(left := np.flatnonzero(highest[contenders] < np.inf)):
                    scores = self._score(rows.take(left), rows.take([place]))[:, 0]
                    highest[contenders[left]] = np.maximum(highest[contenders[left]], scores)
            self._tiles.append(rows.take(chosen))
            self._seen[contenders], k = len(self._tiles), k - len(chosen)

    def _contenders(self, count: int) -> tuple[Ints, tuple[float, int]]:
        """The `count` least alike rows, rising and up to date, and what the next one has."""
        size, bar = count, np.inf
        while True:
            lowest = self._lowest(size + 1)
            is_stale = self._seen[lowest] < len(self._tiles)
            if not is_stale[:count].any():
                after = lowest[count:][:1].tolist()
                following = (self._highest[after[0]], after[0]) if after else (np.inf, 0)
                return np.sort(lowest[:count]), following
            for chunk in self._pool.chunks(lowest[is_stale]):
                self._update(chunk, bar)
            current = self._highest[lowest[self._seen[lowest] == len(self._tiles)]]
            if len(current) >= count:
                bar = min(bar, np.partition(current, count - 1)[count - 1])
            size = min(4 * size, len(self._highest))

    def _lowest(self, count: int) -> Ints:
        checkpoint()
        highest, last = self._highest, min(count, len(self._highest)) - 1
        rows = np.flatnonzero((highest <= np.partition(highest, last)[last]) & (highest < np.inf))
        return rows[np.argsort(highest[rows], kind="stable")[:count]]

    def _update(self, rows: Ints, bar: float) -> None:
        """Compare `rows` with the tiles that they have not seen, while they are within `bar`."""
        highest, seen = self._highest, self._seen
        if not len(rows := rows[highest[rows] <= bar]):
            return
        taken = self._pool.take(self._members[rows])
        for number in range(seen[rows].min(), len(self._tiles)):
            if len(places := np.flatnonzero((seen[rows] == number) & (highest[rows] <= bar))):
                scores = self._score(taken.take(places), self._tiles[number]).max(1)
                highest[rows[places]] = np.maximum(highest[rows[places]], scores)
                seen[rows[places]] += 1
