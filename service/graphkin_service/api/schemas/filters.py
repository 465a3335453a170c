"""Filters as requests give them: in a body, or as JSON in a query."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import Field, PlainValidator
from typing_extensions import TypedDict

from graphkin_kernels import InvalidGraph, InvalidParameter
from graphkin_kernels.errors import brief
from graphkin_kernels.graphs import parse_fallback
from graphkin_kernels.search import Filter, FilterLimits, parse_filter

_LIMITS = FilterLimits(conditions=256, values_per_key=10_000, values=640_000)
_EXAMPLE = '{"target": "acid", "mass": {"lt": 500}}'

Value = str | float | bool | None
End = float | str


class Operators(TypedDict, total=False):
    """The ends of a range are numbers or ISO dates."""

    gt: End
    gte: End
    lt: End
    lte: End
    ne: Value | list[Value]


_Schema = dict[str, Value | list[Value] | Operators | dict[str, Any] | list[dict[str, Any]]]
_DESCRIPTION = (
    "For `target` and metadata keys in use: a value, a list or operators. "
    "`$or` and `$and` take a list of filters, and `$not` takes one"
)


def _check_filter(given: Any) -> Filter | None:
    """The filter as it was given, if it is valid and within the service's limits."""
    if given is not None:
        parse_filter(given, "", _LIMITS)
    checked: Filter | None = given
    return checked


GraphFilter = Annotated[
    Filter | None,
    PlainValidator(_check_filter, json_schema_input_type=_Schema | None),
    Field(description=_DESCRIPTION),
]
FilterText = Annotated[str | None, Query(description=f"JSON, such as `{_EXAMPLE}`. {_DESCRIPTION}")]


def read_filter(text: str | None) -> Filter | None:
    """The checked filter of a query."""
    if text is None:
        return None
    try:
        given = parse_fallback(text.encode(), "filter", _without_repeats)
    except InvalidGraph as error:
        raise InvalidParameter("filter", error.problem, f"write JSON, as in {_EXAMPLE}") from None
    except RecursionError:
        raise InvalidParameter("filter", "it is nested too deeply", "flatten it") from None
    # A variable that was left unset can give null, which must not stand for all graphs.
    parse_filter(given, "filter", _LIMITS)
    checked: Filter = given
    return checked


def _without_repeats(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """Keeping the last of two conditions on a key would select more than was meant."""
    found: dict[str, Any] = {}
    for key, value in members:
        if key in found:
            raise InvalidParameter("filter", f"the key {brief(key)} is there twice", "give it once")
        found[key] = value
    return found
