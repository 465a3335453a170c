"""Collections and their graphs."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from graphkin_service.api.schemas.common import (
    ETHANOL,
    PROPANOL,
    ManyGraphs,
    Page,
    WithGraphs,
    example,
)
from graphkin_service.indexing.entries import IndexStatus


class UpsertRequest(WithGraphs):
    model_config = example(
        {
            "graphs": [
                {"id": "ethanol", "target": "light", **ETHANOL},
                {"id": "propanol", "target": "heavy", **PROPANOL},
            ]
        }
    )

    graphs: ManyGraphs
    replace: bool = Field(True, description="If false, refuse to overwrite a different graph")


class UpsertAnswer(TypedDict):
    upserted: Annotated[int, Field(description="Distinct graphs sent, new or not")]
    replaced: Annotated[int, Field(description="Of those, how many overwrote a different graph")]
    unchanged: Annotated[int, Field(description="Of those, how many were already stored as sent")]
    ids: list[str | int | float]
    revision: int
    warnings: list[str]


class CollectionAnswer(TypedDict):
    name: str
    count: int
    revision: int
    indexes: list[IndexStatus]


class CollectionPage(Page):
    collections: list[CollectionAnswer]
