"""Maximum common edge subgraph."""

from typing import Literal

from pydantic import Field

from graphkin_kernels.match.edits.comparators import ByCommonEdges
from graphkin_kernels.methods.edits.matching_method import Atoms, MatchingMethod


class CommonSubgraph(MatchingMethod):
    """The most edges that two graphs have in common, with equal labels on them and their ends.

    A pair that runs out of effort gets the most edges found and a proven upper bound, and is not
    `exact`.
    """

    name: Literal["common_subgraph"] = "common_subgraph"
    # An atom's label holds its degree and hydrogens, which a part of a molecule does not keep.
    atoms: Atoms = "element"
    connected: bool = Field(False, description="The shared edges must hang together")

    @property
    def comparator(self) -> ByCommonEdges:
        return ByCommonEdges(self.connected, self.effort)

    @property
    def explainer(self) -> str:
        return "graphkin_kernels.explain.edits:by_common_edges"
