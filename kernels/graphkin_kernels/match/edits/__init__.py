"""Edit distance and common subgraphs. Both look for the matching of nodes that gains most."""

from graphkin_kernels.match.edits.bundles import BundledBatch
from graphkin_kernels.match.edits.common_subgraph import (
    CommonSubgraph,
    CommonSubgraphs,
    common_subgraphs,
)
from graphkin_kernels.match.edits.costs import EditCosts
from graphkin_kernels.match.edits.distance import EditDistances, edit_distances
from graphkin_kernels.match.edits.nearest import EditIndex, Nearest
from graphkin_kernels.match.edits.script import Changes, EditScript, edit_script

__all__ = [
    "BundledBatch",
    "Changes",
    "CommonSubgraph",
    "CommonSubgraphs",
    "EditCosts",
    "EditDistances",
    "EditIndex",
    "EditScript",
    "Nearest",
    "common_subgraphs",
    "edit_distances",
    "edit_script",
]
