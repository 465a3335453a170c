"""Graph edit distance."""

from typing import Literal

from pydantic import Field

from graphkin_kernels.match.edits.comparators import ByEdits
from graphkin_kernels.match.edits.costs import UNIT_COSTS, EditCosts
from graphkin_kernels.methods.edits.matching_method import MatchingMethod


class EditDistance(MatchingMethod):
    """The least cost of inserting, deleting and relabelling that turns one graph into the other.

    The score is 1 / (1 + distance). A pair that runs out of effort gets the best distance found
    and a proven lower bound, and is not `exact`.
    """

    name: Literal["edit_distance"] = "edit_distance"
    costs: EditCosts = Field(
        UNIT_COSTS, description="node_indel, node_relabel, edge_indel and edge_relabel"
    )

    @property
    def comparator(self) -> ByEdits:
        return ByEdits(self.costs, self.effort)

    @property
    def explainer(self) -> str:
        return "graphkin_kernels.explain.edits:by_edits"
