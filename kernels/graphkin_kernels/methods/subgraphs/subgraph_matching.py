"""The subgraph matching kernel (Kriege and Mutzel 2012)."""

from typing import Literal

from graphkin_kernels.methods.explicit_implicit import AttributedForms
from graphkin_kernels.methods.subgraphs.subgraph import SubgraphMethod


class SubgraphMatching(SubgraphMethod, AttributedForms):
    """The number of isomorphisms between two graphs' induced subgraphs of up to `size` nodes.

    With node attributes, each is weighted by how alike its matched nodes are. The path a-b-a
    scores 11 against itself, and 9 against the triangle a, b, a.
    """

    name: Literal["subgraph_matching"] = "subgraph_matching"

    reads = ("node_labels", "edge_labels", "node_attributes", "direction")
    once_per_pair = False
