"""The rows of an index that contain a pattern, or are identical to it."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from graphkin_kernels.arrays import Ints
from graphkin_kernels.errors import InvalidParameter, TooExpensive, brief
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.match.coded_graphs import CodedGraphs
from graphkin_kernels.match.containment import Containment
from graphkin_kernels.match.identity import Identity
from graphkin_kernels.match.outcomes import FOUND, UNDECIDED
from graphkin_kernels.match.patterns import Pattern
from graphkin_kernels.runtime.budget import Account
from graphkin_kernels.runtime.warnings import warn
from graphkin_kernels.search.changes import Upserts
from graphkin_kernels.search.filter_language import Filter
from graphkin_kernels.search.index import Index
from graphkin_kernels.search.match_searcher import MATCH, MatchSearcher
from graphkin_kernels.search.segments import Segment
from graphkin_kernels.search.split import SplitIndex, on_each_part

Relation = Literal["contains", "identical"]
MOST_EFFORT = 1e6
_id_of = attrgetter("id")
_CURE = "use a more specific pattern, a filter or a lower `effort`"


class Match(NamedTuple):
    id: str
    nodes: list[int]
    """For each node of the pattern, the graph's node that stands for it."""
    payload: memoryview


class Matches(NamedTuple):
    matches: list[Match]
    """In the order of their ids."""
    total: int
    """Of all matches, whatever `limit` and `after` are."""
    undecided: list[Match]
    """The graphs that ran out of effort, without nodes."""
    more: bool
    """Whether matches follow the last one here."""


class Outcomes(NamedTuple):
    """Of one segment."""

    segment: Segment
    search: Containment | Identity
    found: Ints
    undecided: Ints


class _Page(NamedTuple):
    """Of one part of an index."""

    matches: list[Match]
    later: int
    """How many matches are past `after`."""
    total: int
    undecided: list[Match]
    frequencies: list[tuple[Ints, Ints]]
    """If nothing matches: for each segment, how often each node test and each edge test passes."""


def match_index(
    graphs: GraphBatch,
    ids: Sequence[str] | None = None,
    fields: Sequence[Mapping[str, Any]] = (),
) -> Index:
    """An index for `find_matches`. `ids` are by default positions, padded to keep their order."""
    if ids is None:
        digits = len(str(len(graphs) - 1))
        ids = [str(position).zfill(digits) for position in range(len(graphs))]
    return Index(MATCH.comparator).updated([Upserts.of(ids, MATCH.represent(graphs), fields)])


def find_matches(
    index: Index | SplitIndex,
    pattern: Any,
    *,
    relation: Relation = "contains",
    induced: bool = False,
    where: Filter | None = None,
    limit: int | None = None,
    after: str | None = None,
    effort: float = 1.0,
) -> Matches:
    """The graphs of an index under `MATCH` that stand in this `relation` to a pattern.

    Args:
        pattern: A `Pattern`, or what `Pattern.read` takes.
        induced: The matched nodes may have no edges among them but the pattern's.
        where: A filter, as for `Index.search`.
        limit: The most matches to list, starting with the first id past `after`.
        effort: Multiplies the steps allowed for each graph.
    """
    if limit is not None and limit < 0:
        raise InvalidParameter("limit", "it is negative", "use 0 or more")
    pattern = pattern if isinstance(pattern, Pattern) else Pattern.read(pattern)
    work = partial(_page_of, pattern, relation, induced, effort, limit, after)
    try:
        pages = on_each_part(index, work, where)
    except TooExpensive as error:
        raise TooExpensive("pattern", error.problem, error.cure) from None
    matches = sorted((match for page in pages for match in page.matches), key=_id_of)[:limit]
    undecided = sorted((match for page in pages for match in page.undecided), key=_id_of)
    total = sum(page.total for page in pages)
    if undecided:
        warn(f"{len(undecided)} graphs are undecided, and not counted; raise `effort` to go on")
    elif not total and not pattern.query:
        _warn_of_unknown_labels(pattern, [each for page in pages for each in page.frequencies])
    return Matches(matches, total, undecided, sum(page.later for page in pages) > len(matches))


def _page_of(
    pattern: Pattern,
    relation: Relation,
    induced: bool,
    effort: float,
    limit: int | None,
    after: str | None,
    index: Index,
) -> _Page:
    with Account(work="this search", cure=_CURE) as account:
        parts = match_rows(index, pattern, account, relation, induced, None, effort)
        matches, later = _page(parts, limit, after)
    undecided = [
        Match(name, [], payload)
        for segment, _, _, rows in parts
        if len(rows)
        for name, payload in zip(
            segment.ids.strings(rows), segment.payloads.views(rows), strict=True
        )
    ]
    total = sum(len(part.found) for part in parts)
    searches = [part.search for part in parts if isinstance(part.search, Containment) and not total]
    frequencies = [(search.node_frequencies, search.edge_frequencies) for search in searches]
    return _Page(matches, later, total, undecided, frequencies)


def match_rows(
    index: Index,
    pattern: Pattern,
    account: Account,
    relation: Relation = "contains",
    induced: bool = False,
    where: Filter | None = None,
    effort: float = 1.0,
) -> list[Outcomes]:
    """Every match, as rows of the index's segments."""
    _check(pattern, relation, induced, effort)
    copied = pattern.graph if relation == "identical" else None
    parts = []
    for segment, allowed in zip(index.segments, index.allowed(where), strict=True):
        searcher = segment.searcher
        if not isinstance(searcher, MatchSearcher):
            raise InvalidParameter("index", "it is for another method", "make it with match_index")
        graphs, arrays = searcher.graphs, searcher.arrays
        search = (
            Containment(pattern, graphs, arrays["columns"], account, induced=induced, effort=effort)
            if copied is None
            else Identity(CodedGraphs.of(copied), graphs, arrays["invariants"], effort)
        )
        rows, outcomes = search.outcomes(allowed)
        parts.append(
            Outcomes(segment, search, rows[outcomes == FOUND], rows[outcomes == UNDECIDED])
        )
    return parts


def _check(pattern: Pattern, relation: Relation, induced: bool, effort: float) -> None:
    if relation not in ("contains", "identical"):
        raise InvalidParameter("relation", "not a valid value", "use contains or identical")
    if not 0 < effort <= MOST_EFFORT:
        raise InvalidParameter("effort", "not a valid value", f"use over 0, up to {MOST_EFFORT:g}")
    if relation == "identical":
        if pattern.graph is None:
            problem = "a SMARTS is not one molecule, so nothing is identical to it"
            raise InvalidParameter("relation", problem, "give a SMILES, or leave `relation` out")
        return
    if induced and pattern.query:
        problem = "RDKit judges SMARTS, isotopes and radicals, and has no induced matches"
        raise InvalidParameter("induced", problem, "leave it out")
    numbers = {"node_attributes", "edge_attributes", "edge_weights"}
    if pattern.graph is not None and (unread := numbers & pattern.graph.carried):
        warn(f"a pattern's {' and '.join(sorted(unread))} are not read; only its labels are")


def _page(parts: list[Outcomes], limit: int | None, after: str | None) -> tuple[list[Match], int]:
    """The first matches past `after`, and how many there are past it."""
    listed: list[tuple[str, int, int]] = []
    later = 0
    for number, (segment, _, rows, _) in enumerate(parts):
        if after is not None:
            ids = segment.ids
            rows = rows[bisect_right(rows, after, key=lambda row: str(ids.view(row), "utf-8")) :]
        later, rows = later + len(rows), rows[:limit]
        names = zip(segment.ids.strings(rows), rows.tolist(), strict=True)
        listed += [(name, number, row) for name, row in names]
    listed, matches = sorted(listed)[:limit], list[Match]()
    for number, (segment, search, _, _) in enumerate(parts):
        if its := [(name, row) for name, part, row in listed if part == number]:
            rows = np.array([row for _, row in its])
            columns = search.nodes(rows), segment.payloads.views(rows)
            matches += map(Match, (name for name, _ in its), *columns)
    return matches, later


def _warn_of_unknown_labels(pattern: Pattern, frequencies: list[tuple[Ints, Ints]]) -> None:
    """A label in another spelling would otherwise look like an honest lack of matches."""
    for kind, tests, counts in (
        ("node", pattern.node_tests, [nodes for nodes, _ in frequencies]),
        ("edge", pattern.edge_tests, [edges for _, edges in frequencies]),
    ):
        for code in np.flatnonzero(sum(counts) == 0)[:1] if counts else ():
            if (label := tests.labels[code]) is not None:
                label = list(label) if isinstance(label, tuple) else label
                warn(f"no {kind} of these graphs has a label that matches {brief(label)}")
