"""The ordered-DAG subtree kernel (Da San Martino, Navarin and Sperduti 2012)."""

from typing import Literal

from graphkin_kernels.methods.subgraphs.dag_subtrees import SubtreeMethod


class OddSubtrees(SubtreeMethod):
    """Counts of the subtrees in the shortest-path DAGs of radius 0 to `iterations` at each node.

    The path a-b-a and the triangle a, b, a score 34 at depth 1.
    """

    name: Literal["odd_st"] = "odd_st"
