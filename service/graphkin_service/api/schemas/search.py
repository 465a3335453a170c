"""Searching a collection."""

from typing import Annotated, Any, NotRequired, Self

from pydantic import Field, model_validator
from typing_extensions import TypedDict

from graphkin_kernels import InvalidParameter
from graphkin_kernels.explain import Score
from graphkin_kernels.search import MOST_EFFORT, Fusion
from graphkin_service.api.schemas.common import (
    ETHANOL,
    ManyGraphs,
    MethodChoice,
    Name,
    Page,
    Provenance,
    WithGraphs,
    example,
)
from graphkin_service.api.schemas.filters import GraphFilter

GraphId = str | int | float
Exact = Annotated[bool, Field(description="Never search approximately, whatever that costs")]
Effort = Annotated[
    float,
    Field(gt=0, le=MOST_EFFORT, description="Multiplies the steps allowed for an exact match"),
]


class SearchRequest(MethodChoice, WithGraphs):
    model_config = example({"collection": "compounds", "graphs": [ETHANOL], "k": 3})

    collection: Name | None = Field(None, description="By default the model's")
    graphs: ManyGraphs
    k: int = Field(10, ge=1, le=10_000)
    min_similarity: float | None = None
    max_distance: float | None = Field(None, ge=0, description="Under edit_distance")
    filter: GraphFilter = None
    exclude_self: bool = Field(False, description="Leave out the stored graph with a query's id")
    exact: Exact = False
    fuse: Fusion | None = Field(
        None, description="One list for all queries, by the max or mean of a graph's similarities"
    )


class IndexRequest(MethodChoice):
    model_config = example({"method": "wl"})


class DuplicatesRequest(MethodChoice):
    model_config = example({"min_similarity": 0.8})

    min_similarity: float | None = Field(None, gt=0, le=1, description="Needed unless `identical`")
    identical: bool = Field(False, description="Find only identical graphs, without a method")
    exact: Exact = False
    filter: GraphFilter = None
    effort: Effort = 1.0

    @model_validator(mode="after")
    def _alike_or_identical(self) -> Self:
        if self.min_similarity is None and not self.identical:
            cure = "give the least score of a pair, such as 0.9, or set `identical`"
            raise InvalidParameter("min_similarity", "missing", cure)
        if self.identical and (self.method or self.model):
            field = "method" if self.method else "model"
            raise InvalidParameter(field, "it has no effect with `identical`", "leave it out")
        return self


class Neighbour(Score):
    id: GraphId
    exact: NotRequired[Annotated[bool, Field(description="Whether the score meets its bound")]]
    target: Any
    metadata: dict[str, Any] | None


class SearchAnswer(Provenance):
    results: Annotated[
        list[list[Neighbour]], Field(description="A list for each query, or one if they are fused")
    ]
    exact: Annotated[bool, Field(description="If false, a warning says what is approximate")]
    revision: Annotated[int, Field(description="Of the collection, as it was searched")]


class Pair(TypedDict):
    a: GraphId
    b: GraphId
    similarity: float
    cluster: int
    identical: Annotated[bool | None, Field(description="Null if that is undecided")]


class PairPage(Page):
    pairs: list[Pair]


class Cluster(TypedDict):
    cluster: int
    ids: list[GraphId]


class ClusterPage(Page):
    clusters: list[Cluster]
