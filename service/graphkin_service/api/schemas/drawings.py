"""Positions for drawing graphs and collections."""

from typing import Annotated, Any

from pydantic import Field
from typing_extensions import TypedDict

from graphkin_kernels.drawing import MAX_NODES, Drawing
from graphkin_service.api.schemas.common import (
    ETHANOL,
    ManyGraphs,
    MethodChoice,
    Name,
    Provenance,
    WithGraphs,
    example,
)
from graphkin_service.api.schemas.filters import GraphFilter


class LayoutRequest(WithGraphs):
    model_config = example({"graphs": [ETHANOL]})

    graphs: ManyGraphs
    max_nodes: int = Field(
        150, ge=1, le=MAX_NODES, description="Of a larger graph, the part around its hub is drawn"
    )


class LayoutAnswer(TypedDict):
    drawings: list[Drawing]
    warnings: list[str]


class MapRequest(MethodChoice):
    model_config = example({"collection": "compounds", "max_graphs": 3})

    collection: Name
    filter: GraphFilter = None
    max_graphs: int = Field(500, ge=1, le=2000, description="A larger collection is sampled")


class MapPoint(TypedDict):
    id: Any
    target: Any
    metadata: dict[str, Any] | None
    x: float
    y: float


class MapAnswer(Provenance):
    count: Annotated[int, Field(description="Of all graphs that match the filter, placed or not")]
    points: list[MapPoint]
