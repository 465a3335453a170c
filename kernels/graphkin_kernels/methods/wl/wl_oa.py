"""The Weisfeiler-Lehman optimal assignment kernel (Kriege, Giscard and Wilson 2016)."""

from typing import Literal

from graphkin_kernels.compare.metrics import Metric
from graphkin_kernels.methods.wl.subtree import ColourCounts


class WLOptimalAssignment(ColourCounts):
    """The best one-to-one matching of nodes, each pair scoring the rounds in which they look alike.

    Colours form a hierarchy, so that matching's score is the intersection of the wl counts.
    """

    name: Literal["wl_oa"] = "wl_oa"
    metric: Metric = "intersection"
