"""Which graphs contain a pattern, and where: screen by fingerprints, then verify by search."""

from functools import cached_property

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Hashes, Ints, Nodes, sizes_of
from graphkin_kernels.match.backtracking import place_pattern
from graphkin_kernels.match.coded_graphs import CodedGraphs
from graphkin_kernels.match.outcomes import ABSENT
from graphkin_kernels.match.patterns import ATOM_ENTRIES, Pattern
from graphkin_kernels.match.screen import candidates
from graphkin_kernels.match.search_order import Plan, plan_search
from graphkin_kernels.runtime.budget import Account, metered
from graphkin_kernels.runtime.threads import map_ranges
from graphkin_kernels.runtime.warnings import warn

_STEPS_PER_ITEM = 4.0
_NOT_MOLECULES = "graphs that are not labelled as molecules cannot match this pattern"


class Containment:
    """The search for one pattern among some graphs, whose fingerprints are `columns`."""

    def __init__(
        self,
        pattern: Pattern,
        graphs: CodedGraphs,
        columns: Hashes,
        account: Account,
        *,
        induced: bool,
        effort: float,
    ) -> None:
        self._pattern, self._graphs, self._columns = pattern, graphs, columns
        self._induced, self._effort = induced, float(effort)
        self._judged = pattern.query and pattern.query.judge(graphs, effort, account)
        self._node_accepts, self._node_heads, self.node_frequencies = pattern.node_tests.against(
            graphs.node_labels, graphs.label_counts
        )
        self._edge_accepts, self._edge_heads, self.edge_frequencies = pattern.edge_tests.against(
            graphs.arc_labels, np.ones(len(graphs.arc_labels.vocabulary), np.int64)
        )

    @cached_property
    def _plan(self) -> Plan:
        return metered(plan_search, self._pattern.arcs, self.node_frequencies)

    def outcomes(self, allowed: Flags) -> tuple[Ints, Array]:
        """Rising rows and their outcomes. No other allowed row has the pattern."""
        rows = np.zeros(0, np.int64)
        if self._judged and ATOM_ENTRIES not in sizes_of(self._graphs.node_labels.entry_offsets):
            warn(_NOT_MOLECULES)
            return rows, np.zeros(0, np.uint8)
        if self.node_frequencies.all() and self.edge_frequencies.all():
            arcs = self._pattern.arcs
            rows = candidates(arcs, self._node_heads, self._edge_heads, self._columns, allowed)
        if not len(rows):
            return rows, np.zeros(0, np.uint8)
        plan, nowhere = self._plan, np.zeros((0, 0), np.int32)
        parts = map_ranges(
            lambda start, stop: self._place(plan, rows[start:stop], nowhere),
            _STEPS_PER_ITEM * self._graphs.sizes[rows],
        )
        outcomes = np.concatenate(parts)
        if self._judged:
            for at in np.flatnonzero(outcomes != ABSENT).tolist():
                verdict = self._judged(rows[at])
                if verdict is None:
                    warn(_NOT_MOLECULES)
                outcomes[at] = verdict[0] if verdict else ABSENT
        return rows, outcomes

    def nodes(self, rows: Ints) -> list[list[int]]:
        """For rows that have the pattern, the node that stands for each of its nodes."""
        if self._judged:
            return [verdict[1] for verdict in map(self._judged, rows.tolist()) if verdict]
        placements = np.empty((len(rows), len(self._pattern.arcs.node_codes)), np.int32)
        self._place(self._plan, rows, placements)
        found: list[list[int]] = placements.tolist()
        return found

    def _place(self, plan: Plan, rows: Ints, placements: Nodes) -> Array:
        tables = self._node_accepts, self._edge_accepts
        settings = self._induced, self._effort
        return metered(place_pattern, plan, *tables, self._graphs.arcs, rows, *settings, placements)
