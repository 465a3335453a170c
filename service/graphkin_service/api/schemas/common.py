"""Parts that several requests or answers share."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired, Self, Union

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, SkipValidation, model_validator
from typing_extensions import TypedDict

from graphkin_kernels import (
    DEFAULT_METHOD,
    InvalidParameter,
    Method,
    method_class,
    parse_method,
    usable_methods,
)
from graphkin_kernels.graphs import DEFAULT_FIELDS, Fields

GRAPH_KEYS = frozenset({"a", "b", "away_from", "graphs", "others", "pattern"})

ETHANOL = {"edges": [[0, 1], [1, 2]], "node_labels": ["C", "C", "O"]}
PROPANOL = {"edges": [[0, 1], [1, 2], [2, 3]], "node_labels": ["C", "C", "C", "O"]}


class Graph(BaseModel):
    """Stands in the API's schema where the forms of a graph are put later."""


# Few languages read \p, so the published pattern rules out ASCII characters only.
_PORTABLE_NAME = r"^([A-Za-z0-9_]|[^\x00-\x7f])([A-Za-z0-9_.-]|[^\x00-\x7f])*$"
Name = Annotated[
    str,
    Field(
        pattern=r"^[\p{L}\p{N}_][\p{L}\p{N}_.-]*$",
        json_schema_extra={"pattern": _PORTABLE_NAME},
        max_length=128,
        description="Letters, digits, underscores, and after the first also dots and dashes",
    ),
]
Encoding = Annotated[
    Literal["float", "base64"], Field(description="base64 is smaller and faster to read")
]

if TYPE_CHECKING:
    OneGraph = Any
    ManyGraphs = Any
    AnyMethod = Method
else:
    OneGraph = SkipValidation[Graph]
    ManyGraphs = SkipValidation[list[Graph]]
    AnyMethod = Annotated[
        Method,
        PlainValidator(
            parse_method,
            json_schema_input_type=Union[
                Literal[usable_methods()], *map(method_class, usable_methods())
            ],
        ),
    ]


def example(value: dict[str, Any]) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [value]})


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class WithGraphs(Request):
    fields: Fields = Field(default_factory=lambda: DEFAULT_FIELDS)


class MethodChoice(Request):
    method: AnyMethod | None = Field(None, description=f"By default {DEFAULT_METHOD}")
    model: Name | None = Field(None, description="A fitted model, in place of `method`")

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if self.method is not None and self.model is not None:
            raise InvalidParameter("method", "a model brings its own", "give `method` or `model`")
        return self


class Provenance(TypedDict):
    method: dict[str, Any]
    warnings: list[str]
    model_version: NotRequired[str]
    fitted_on_request: NotRequired[Literal[True]]


class PackedArray(TypedDict):
    """A little-endian array in row-major order."""

    dtype: Literal["float64", "int64"]
    shape: list[int]
    data: Annotated[str, Field(description="base64")]


class Failure(TypedDict):
    code: str
    detail: str


class Problem(Failure):
    """An RFC 9457 problem document. `code` is stable; `detail` names the field and the cure."""

    type: str
    title: str
    status: int
    field: str


class JobAnswer(TypedDict):
    id: str
    kind: str
    subject: Annotated[
        dict[str, str],
        Field(description="Its `collection`, `model` and `write_to`, where it has them"),
    ]
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    created: str
    result: dict[str, Any] | None
    error: Failure | None


class Page(TypedDict):
    next_cursor: Annotated[str | None, Field(description="Pass as `cursor`; null on the last page")]


class JobPage(Page):
    jobs: list[JobAnswer]
