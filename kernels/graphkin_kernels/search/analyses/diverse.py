"""MaxMin picking (Ashton et al. 2002): each pick is the row least like its nearest earlier pick.

A row's highest similarity to the picks only rises. So it is compared with later picks only once
the figure that it has would make it the next, which for most rows is seldom.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, Protocol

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
from graphkin_kernels.search.analyses.sparse_maxmin import SparsePicker
from graphkin_kernels.search.filter_language import Filter
from graphkin_kernels.search.index import Index
from graphkin_kernels.search.labels import warn_of_labels_outside

_WORK = "picking diverse graphs"
_CONTENDERS, _FIRST_TILE = 128, 16
_MOST_OWNED_AT_ONCE = 4096
_COMPARED_SHARE = 0.1  # of the pairs of a row and a pick; a low guess, for refusing early
_ONE = 1 - 1e-9  # but for rounding
_NO_BAR = np.inf, 0

Picked = Iterator[tuple[int, float]]
"""Each pick, and its highest similarity to those before it."""


class Picker(Protocol):
    """Compares rows with picks. A row is a place in the order of the ids."""

    highest: Floats
    """Each row's highest similarity to the picks it has been compared with; infinite if picked."""

    def update(self, rows: Ints, bar: float) -> None:
        """Compare these rows with the other picks, at least until their figures pass `bar`."""

    def pick(self, contenders: Ints, bar: tuple[float, int], most: int) -> list[tuple[int, float]]:
        """Pick among these rows, which are up to date, while figure and row are below `bar`."""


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
    members = np.argsort(pool.id_ranks)
    picker: Picker | None = None
    owned_count = sum(map(len, tiles))
    if isinstance(pool.comparator, Overlap) and owned_count <= _MOST_OWNED_AT_ONCE:
        maps = numbered_maps(pool.comparator, chain(pool.parts(), tiles), len(pool) + owned_count)
        picker = maps and SparsePicker(pool.comparator, maps, members, k)
    picks = _maxmin(picker or _BlockPicker(pool, members, tiles, k), k, has_start=bool(tiles))
    return ((int(members[row]), similarity) for row, similarity in picks)


def _tiles(count: int, largest: int) -> Iterator[Ints]:
    waiting, size = np.random.default_rng(0).permutation(count), _FIRST_TILE
    while len(waiting):
        yield waiting[:size]
        waiting, size = waiting[size:], min(2 * size, largest)


def _maxmin(picker: Picker, k: int, *, has_start: bool) -> Picked:
    """Each round brings the lowest figures up to date, and picks among those that stay lowest."""
    highest, size = picker.highest, _CONTENDERS
    if not has_start:
        yield from picker.pick(np.arange(1), _NO_BAR, 1)
        k -= 1
    if k:
        picker.update(np.flatnonzero(highest < np.inf), -np.inf)
    while k:
        checkpoint()
        wanted = min(k, _CONTENDERS)
        rows, bar = _lowest(highest, size)
        picker.update(rows, bar[0])
        rows = rows[(highest[rows] < bar[0]) | ((highest[rows] == bar[0]) & (rows < bar[1]))]
        size = int(np.clip(size * wanted / (len(rows) + 1), size / 2 + 1, 2 * size))
        places, (figure, place) = _lowest(highest[rows], 2 * wanted)
        if len(places):
            picks = picker.pick(rows[places], min(bar, (figure, int(rows[place]))), k)
            k -= len(picks)
            yield from picks


def _lowest(figures: Floats, count: int) -> tuple[Ints, tuple[float, int]]:
    """The places of the `count` lowest finite figures, in order, and the next figure and place."""
    cut = np.partition(figures, count)[count] if count < len(figures) else np.inf
    below = figures < cut
    if cut == np.inf:
        return np.flatnonzero(below), _NO_BAR
    tied = np.flatnonzero(figures == cut)[: count - np.count_nonzero(below) + 1]
    below[tied[:-1]] = True
    return np.flatnonzero(below), (float(cut), int(tied[-1]))


class _BlockPicker:
    """A `Picker` under any comparator. A round's picks make a tile, which is scored at once."""

    def __init__(self, pool: Members, members: Ints, tiles: list[Any], k: int) -> None:
        self._pool, self._members = pool, members
        self._tiles, self._score = tiles, Scorer(pool.comparator, _WORK)
        self.highest = np.full(len(pool), -np.inf)
        self._seen = np.zeros(len(pool), np.int64)
        some = pool.take(pool.sample(_FIRST_TILE))
        self._score.expect(some, some, max(_COMPARED_SHARE * k, 1) * len(pool) / len(some) ** 2)

    def update(self, rows: Ints, bar: float) -> None:
        highest, seen = self.highest, self._seen
        for chunk in self._pool.chunks(rows[seen[rows] < len(self._tiles)]):
            taken = self._pool.take(self._members[chunk])
            for number in range(seen[chunk].min(), len(self._tiles)):
                places = np.flatnonzero((seen[chunk] == number) & (highest[chunk] <= bar))
                if len(places):
                    self._compare(chunk[places], taken.take(places), self._tiles[number])
                    seen[chunk[places]] += 1

    def pick(self, contenders: Ints, bar: tuple[float, int], most: int) -> list[tuple[int, float]]:
        highest, taken = self.highest, self._pool.take(self._members[contenders])
        places, picks = list[int](), list[tuple[int, float]]()
        while len(picks) < most:
            place = int(highest[contenders].argmin())
            row = int(contenders[place])
            if not (highest[row], row) < bar:
                break
            places.append(place)
            picks.append((row, float(highest[row])))
            highest[row] = np.inf
            if len(left := np.flatnonzero(highest[contenders] < np.inf)) and len(picks) < most:
                self._compare(contenders[left], taken.take(left), taken.take([place]))
        self._tiles.append(taken.take(places))
        self._seen[contenders] = len(self._tiles)
        return picks

    def _compare(self, rows: Ints, ours: Any, theirs: Any) -> None:
        self.highest[rows] = np.maximum(self.highest[rows], self._score(ours, theirs).max(1))
