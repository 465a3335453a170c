"""Explaining a score."""

from pydantic import Field

from graphkin_kernels.explain import MAX_NODES, MAX_SUBSTRUCTURES, Explanation
from graphkin_service.api.schemas.compute import Computed, SimilarityRequest


class ExplainRequest(SimilarityRequest):
    max_substructures: int = Field(
        MAX_SUBSTRUCTURES, ge=0, le=1000, description="The rest are summed into one entry"
    )
    max_nodes: int = Field(
        MAX_NODES, ge=0, le=1_000_000, description="The most pairs, or nodes, in any one list"
    )


class ExplainAnswer(Explanation, Computed):
    pass
