"""Why two graphs score as they do: which nodes match, and what the graphs have in common."""

from graphkin_kernels.explain.explanation import (
    MAX_NODES,
    MAX_SUBSTRUCTURES,
    Explanation,
    Score,
    explain,
    explain_batch,
    explainable_methods,
    require_explainable,
)

__all__ = [
    "MAX_NODES",
    "MAX_SUBSTRUCTURES",
    "Explanation",
    "Score",
    "explain",
    "explain_batch",
    "explainable_methods",
    "require_explainable",
]
