"""Clusters, diverse picks and outliers of a collection."""

from typing import Annotated, Self

from pydantic import Field, StrictFloat, StrictInt, StrictStr, model_validator
from typing_extensions import TypedDict

from graphkin_kernels import InvalidParameter
from graphkin_kernels.search import CLUSTER_SIMILARITY
from graphkin_service.api.schemas.common import ManyGraphs, MethodChoice, Page, WithGraphs, example
from graphkin_service.api.schemas.filters import GraphFilter
from graphkin_service.api.schemas.search import Exact, GraphId


class ClustersRequest(MethodChoice):
    model_config = example({"min_similarity": 0.5, "write_to": "cluster"})

    min_similarity: float = Field(
        CLUSTER_SIMILARITY,
        gt=0,
        le=1,
        description="The least score of a graph with its cluster's representative",
    )
    filter: GraphFilter = None
    exact: Exact = False
    write_to: str | None = Field(
        None, min_length=1, max_length=256, description="A metadata key for each graph's cluster"
    )

    @model_validator(mode="after")
    def _can_be_read_back(self) -> Self:
        if self.write_to == "target":
            problem = "a graph's target would hide this key from filters"
            raise InvalidParameter("write_to", problem, 'give another, such as "cluster"')
        return self


class DiverseRequest(MethodChoice, WithGraphs):
    model_config = example({"k": 3, "away_from_ids": ["ethanol"]})

    k: int = Field(10, ge=1, le=100_000, description="How many to pick")
    filter: GraphFilter = None
    away_from: ManyGraphs | None = Field(None, description="Graphs that count as picked already")
    away_from_ids: list[StrictStr | StrictInt | StrictFloat] = Field(
        [], description="The same, for graphs of this collection"
    )
    away_from_filter: GraphFilter = None


class OutliersRequest(MethodChoice):
    model_config = example({"k": 3})

    k: int = Field(10, ge=1, le=100_000, description="How many to list")
    neighbours: int = Field(
        5, ge=1, le=1000, description="A score is 1 minus the mean similarity to this many nearest"
    )
    filter: GraphFilter = None
    exact: Exact = False


class RepresentedCluster(TypedDict):
    cluster: int
    representative: GraphId
    size: int
    ids: Annotated[list[GraphId], Field(description="The representative, then those most like it")]
    similarities: Annotated[list[float], Field(description="Of each to the representative")]


class RepresentedClusterPage(Page):
    clusters: list[RepresentedCluster]
