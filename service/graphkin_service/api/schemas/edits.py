"""Changing the targets and metadata of stored graphs, and deleting by a filter."""

from typing import TYPE_CHECKING, Annotated, Any, NotRequired

import msgspec
from pydantic import Field, SkipValidation
from typing_extensions import TypedDict

from graphkin_kernels.graphs import GraphId, Label
from graphkin_service.api.schemas.common import Request, example

_Scalar = str | float | bool | None


class GraphPatch(msgspec.Struct, forbid_unknown_fields=True):
    """A `Patch`, checked."""

    id: GraphId
    target: Label | msgspec.UnsetType = msgspec.UNSET
    metadata: dict[str, Any] = {}


class Patch(TypedDict):
    id: str | int | float
    target: NotRequired[Annotated[_Scalar | list[_Scalar], Field(description="Null removes it")]]
    metadata: NotRequired[
        Annotated[dict[str, Any], Field(description="Keys to set. Null removes a key")]
    ]


if TYPE_CHECKING:
    _Patches = Any
else:
    _Patches = SkipValidation[list[Patch]]


class PatchRequest(Request):
    model_config = example({"graphs": [{"id": "ethanol", "metadata": {"boils_at": 78.4}}]})

    graphs: _Patches


class PatchAnswer(TypedDict):
    patched: Annotated[int, Field(description="Graphs that changed")]
    unchanged: Annotated[int, Field(description="Graphs that had these values already")]
    revision: int


class DeleteAnswer(TypedDict):
    deleted: int
    revision: int
