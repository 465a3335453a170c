"""The tree context kernel (Navarin, Sperduti and Tesselli 2015)."""

from typing import Literal

from pydantic import Field

from graphkin_kernels.methods.subgraphs.dag_subtrees import SubtreeMethod


class TreeContexts(SubtreeMethod):
    """The subtrees of odd_st, each told apart by its parent's subtree.

    The path a-b-a and the triangle a, b, a score 10 at depth 1.
    """

    name: Literal["tck_st"] = "tck_st"
    with_plain: bool = Field(False, description="Add the features of odd_st, without contexts")

    @property
    def _counts_subtrees(self) -> bool:
        return self.with_plain

    @property
    def _counts_contexts(self) -> bool:
        return True
