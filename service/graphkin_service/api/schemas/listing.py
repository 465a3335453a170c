"""What a collection holds: its graphs, and the keys of their metadata."""

from typing import Annotated, Any

from pydantic import Field
from typing_extensions import TypedDict

from graphkin_service.api.schemas.common import Page


class GraphPage(Page):
    graphs: list[Any]
    count: Annotated[int, Field(description="Of the graphs on all pages")]
    revision: int


class KeyReport(TypedDict):
    key: Annotated[str, Field(description="As a filter names it")]
    count: Annotated[int, Field(description="Of the graphs that have it")]
    types: Annotated[
        dict[str, int],
        Field(
            description="For text, number, date, boolean, list, object and null: the graphs with "
            "such a value under the key, or in a list under it"
        ),
    ]


class KeyPage(Page):
    keys: list[KeyReport]
    count: Annotated[int, Field(description="Of the graphs that were looked at")]
    revision: int
