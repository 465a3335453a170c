"""Searching a collection."""

import math
from typing import Annotated, Any, NotRequired

from pydantic import Field, PlainValidator
from typing_extensions import TypedDict

from graphkin_kernels import InvalidParameter
from graphkin_kernels.errors import brief, suggest
from graphkin_kernels.explain import Score
from graphkin_kernels.search import Filter, Fusion, Range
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


class SearchRequest(MethodChoice, WithGraphs):
    model_config = example({"collection": "compounds", "graphs": [ETHANOL], "k": 3})

    collection: Name | None = Field(None, description="By default the model's")
    graphs: ManyGraphs
    k: int = Field(10, ge=1, le=10_000)
    min_similarity: float | None = None
    max_distance: float | None = Field(None, ge=0, description="Under edit_distance")
    filter: Annotated[
        Filter | None,
        PlainValidator(
            _parse_filter, json_schema_input_type=dict[str, Value | list[Value] | Between] | None
        ),
    ] = Field(None, description="For `target` and metadata keys in use: a value, a list or a range")
    exclude_self: bool = Field(False, description="Leave out the stored graph with a query's id")
    exact: Exact = False
    fuse: Fusion | None = Field(
        None, description="One list for all queries, by the max or mean of a graph's similarities"
    )


class IndexRequest(MethodChoice):
    model_config = example({"method": "wl"})


class DuplicatesRequest(MethodChoice):
    model_config = example({"min_similarity": 0.8})

    min_similarity: float = Field(gt=0, le=1)
    exact: Exact = False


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


class PairPage(Page):
    pairs: list[Pair]


class Cluster(TypedDict):
    cluster: int
    ids: list[GraphId]


class ClusterPage(Page):
    clusters: list[Cluster]
