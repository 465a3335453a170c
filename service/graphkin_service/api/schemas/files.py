"""Files that are sent as they are."""

from typing import Any, Literal

from pydantic import Field, Json
from typing_extensions import TypedDict

from graphkin_kernels.graphs import Fields
from graphkin_service.api.schemas.common import Graph, Request


class ReadingOptions(Request):
    """The query of an upload: the file's name, and the options of the SDK's `read_graphs`."""

    filename: str = Field(max_length=255, description="The body is a file of this name")
    smiles_column: str | None = Field(None, description="The column that holds SMILES")
    id_column: str | None = Field(None, description="The column or key that names each graph")
    target_column: str | None = Field(None, description="The column or key to learn")
    edge_columns: tuple[str, str] | None = Field(None, description="The two ends; give it twice")
    metadata_columns: list[str] = Field([], description="Keep only these; give it once for each")
    fields: Json[Fields] | None = Field(None, description="The JSON of `fields`")
    directed: bool | None = Field(None, description="For files that do not say")
    multigraph: bool = Field(False, description="Count repeated edges")
    coordinates: bool = Field(False, description="Read atoms' positions as attributes")
    standardize: bool = Field(False, description="Strip counter-ions; use RDKit's standard forms")
    on_error: Literal["raise", "skip"] = Field("raise", description="What to do at a bad record")
    format: str | None = Field(None, description="For files whose names do not tell")
    encoding: str = Field("utf-8", description="Of text files")


REPEATABLE = frozenset({"edge_columns", "metadata_columns"})


class ConvertAnswer(TypedDict):
    graphs: list[Graph]
    warnings: list[str]


def query_schema(*, required: bool) -> list[dict[str, Any]]:
    """`ReadingOptions` as OpenAPI's parameters."""
    kinds = dict.fromkeys(("directed", "multigraph", "coordinates", "standardize"), "boolean")
    return [
        {
            "name": name,
            "in": "query",
            "required": required and field.is_required(),
            "description": field.description,
            "schema": {"type": "array", "items": {"type": "string"}}
            if name in REPEATABLE
            else {"type": kinds.get(name, "string")},
        }
        for name, field in ReadingOptions.model_fields.items()
    ]
