"""Searching a collection."""

import math
from typing import Annotated, Any, NotRequired, Self

from pydantic import Field, PlainValidator, model_validator
from typing_extensions import TypedDict

from graphkin_kernels import InvalidParameter
from graphkin_kernels.errors import brief, suggest
from graphkin_kernels.explain import Score
from graphkin_kernels.search import MOST_EFFORT, Filter, Fusion, Range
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

_MOST_KEYS, _MOST_VALUES = 64, 10_000

Value = str | float | bool | None
GraphId = str | int | float


class Between(TypedDict, total=False):
    gte: float
    lte: float


def _parse_filter(given: Any) -> Filter | None:
    if given is None:
        return None
    if not isinstance(given, dict) or len(given) > _MOST_KEYS:
        problem = f"not an object with at most {_MOST_KEYS} keys"
        raise InvalidParameter("", problem, 'write for example {"target": 1, "mass": {"lte": 500}}')
    return {
        key: _parse_range(key[:60], wanted)
        if isinstance(wanted, dict)
        else _parse_values(key[:60], wanted)
        for key, wanted in given.items()
    }


def _parse_range(key: str, ends: dict[str, Any]) -> Range:
    if not ends:
        raise InvalidParameter(key, "an empty range", "give gte, lte or both")
    for name, end in ends.items():
        if name not in Range._fields:
            cure = suggest(name, Range._fields)
            if name.lstrip("$") in ("ne", "not", "nin", "neq"):
                cure = "a filter cannot exclude, so list the values to keep"
            elif name.lstrip("$") in ("eq", "in"):
                cure = "give the value, or a list of values, in place of this object"
            raise InvalidParameter(f"{key}.{name[:60]}", "unknown key", cure)
        if type(end) not in (int, float) or not abs(end) < 1e308:
            problem = f"{brief(end)} is not a finite number"
            raise InvalidParameter(f"{key}.{name}", problem, "ranges apply to numbers only")
    return Range(**{name: float(end) for name, end in ends.items()})


def _parse_values(key: str, wanted: Any) -> list[Any]:
    values = wanted if isinstance(wanted, list) else [wanted]
    if len(values) > _MOST_VALUES:
        raise InvalidParameter(key, f"more than {_MOST_VALUES} values", "use fewer, or a range")
    for value in values:
        if isinstance(value, list | dict) or (type(value) is float and not math.isfinite(value)):
            cure = "use strings, finite numbers, booleans or null"
            raise InvalidParameter(key, f"{brief(value)} cannot be matched", cure)
    return values


Exact = Annotated[bool, Field(description="Never search approximately, whatever that costs")]
Effort = Annotated[
    float,
    Field(gt=0, le=MOST_EFFORT, description="Multiplies the steps allowed for an exact match"),
]
GraphFilter = Annotated[
    Filter | None,
    PlainValidator(
        _parse_filter, json_schema_input_type=dict[str, Value | list[Value] | Between] | None
    ),
    Field(description="For `target` and metadata keys in use: a value, a list or a range"),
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
