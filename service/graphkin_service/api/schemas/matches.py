"""Finding the graphs that contain a pattern."""

from typing import TYPE_CHECKING, Annotated, Any, NotRequired, Self

from pydantic import BaseModel, Field, SkipValidation, model_validator
from typing_extensions import TypedDict

from graphkin_kernels import InvalidParameter
from graphkin_kernels.search import Relation
from graphkin_service.api.schemas.common import Graph, ManyGraphs, Name, Page, WithGraphs, example
from graphkin_service.api.schemas.filters import GraphFilter
from graphkin_service.api.schemas.search import Effort, GraphId


class Smarts(BaseModel):
    """A pattern for molecules, which RDKit judges."""

    smarts: str


if TYPE_CHECKING:
    AnyPattern = Any
else:
    AnyPattern = SkipValidation[Graph | Smarts]

_CARBON_OXYGEN = {"edges": [[0, 1]], "node_labels": ["C", "O"]}


class MatchRequest(WithGraphs):
    model_config = example({"collection": "compounds", "pattern": _CARBON_OXYGEN, "limit": 2})

    pattern: AnyPattern
    collection: Name | None = None
    graphs: ManyGraphs | None = Field(None, description="In place of `collection`")
    relation: Relation = "contains"
    induced: bool = Field(False, description="Matched nodes have no edges but the pattern's")
    filter: GraphFilter = None
    limit: int = Field(100, ge=0, le=10_000, description="The most matches in a page")
    cursor: str | None = Field(None, description="The previous page's `next_cursor`")
    effort: Effort = 1.0

    @model_validator(mode="after")
    def _one_place_to_look(self) -> Self:
        if (self.collection is None) == (self.graphs is None):
            problem = "missing" if self.collection is None else "`graphs` is given too"
            raise InvalidParameter("collection", problem, "give `collection` or `graphs`")
        return self


class Match(TypedDict):
    id: Annotated[GraphId, Field(description="For one of `graphs` that has none, its position")]
    nodes: Annotated[list[int], Field(description="For each node of the pattern, the graph's")]
    target: Any
    metadata: dict[str, Any] | None


class MatchAnswer(Page):
    matches: list[Match]
    count: Annotated[int, Field(description="Of the matches on all pages")]
    undecided: Annotated[list[GraphId], Field(description="The graphs that ran out of effort")]
    revision: NotRequired[int]
    warnings: list[str]
