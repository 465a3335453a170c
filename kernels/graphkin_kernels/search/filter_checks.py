"""Refusing a filter that cannot mean what was intended, where an empty answer would hide that."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Protocol

from graphkin_kernels.arrays import Flags
from graphkin_kernels.errors import InvalidParameter, brief
from graphkin_kernels.search.filter_language import Condition
from graphkin_kernels.search.payload_values import PLAIN, Kind


class Fields(Protocol):
    """What the checks ask of a `PayloadIndex`."""

    def holds(self, key: str, kind: Kind, among: Flags) -> bool: ...

    def keys(self, among: Flags, most: int) -> list[str]: ...


Part = tuple[Fields, Flags]
"""The fields of some rows, and which of those rows are alive."""

_MOST_COMPARED, _MOST_LISTED = 2000, 12
_OPERATOR = re.compile(r"(.+?)\s*(!|!=|<>|[<>]=?|=+|~)\s*")
_CURES_FOR_RANGES = {
    Kind.NUMBER: "list the values that should match, or store them as numbers, without quotes",
    Kind.DATE: 'list the values that should match, or store them as ISO dates, as "2024-03-01"',
}


def check_condition(condition: Condition, parts: Sequence[Part]) -> None:
    """Only live rows count, so the outcome does not depend on what was deleted, or when."""
    key = condition.key
    needed = (condition.wanted[0].kind,) if condition.is_range else PLAIN

    def held(*kinds: Kind) -> bool:
        return any(index.holds(key, kind, alive) for index, alive in parts for kind in kinds)

    if not parts or held(*needed):
        return
    if held(*PLAIN):
        problem = f"no graph has a {needed[0].name.lower()} under {brief(key)}, as this range needs"
        cure = _CURES_FOR_RANGES[needed[0]]
        if held(Kind.DATE):
            cure = 'it holds dates, so write each end as "2024-03-01"'
    elif held(Kind.OBJECT):
        problem = f"{brief(key)} holds only nested values"
        inner = [name for name in _known_keys(parts) if name.startswith(f"{key}.")]
        cure = f"name one of them by its path, such as {brief(inner[0] if inner else key + '.x')}"
    elif held(Kind.NULL, Kind.LIST):
        return
    else:
        problem, cure = f"no graph has the key {brief(key)}", _cure_for_key(key, parts)
    raise InvalidParameter(condition.field, problem, cure)


def _known_keys(parts: Sequence[Part]) -> list[str]:
    return sorted({name for index, alive in parts for name in index.keys(alive, _MOST_COMPARED)})


def _cure_for_key(key: str, parts: Sequence[Part]) -> str:
    if found := _OPERATOR.fullmatch(key[:200]):
        return _cure_for_operator(*found.groups())
    if key.startswith("$") or key.lower() in ("or", "and", "not"):
        return 'to combine filters, write {"$or": [{"a": 1}, {"b": 2}]} or {"$not": {"a": 1}}'
    known = _known_keys(parts)
    head, _, tail = key.partition(".")
    if head == "metadata" and tail in known:
        return f"write {brief(tail)} alone, without 'metadata.'"
    if not known:
        return "leave out the filter, as no graph has a target or metadata"
    by_lower = {name.lower(): name for name in known[:_MOST_COMPARED]}
    if nearest := get_close_matches(key[:64].lower(), by_lower, n=1, cutoff=0.5):
        return f"did you mean {brief(by_lower[nearest[0]])}?"
    listed = ", ".join(map(brief, known[:_MOST_LISTED]))
    return f"use one of {listed}" + " and others" * (len(known) > _MOST_LISTED)


def _cure_for_operator(key: str, operator: str) -> str:
    if operator in ("!", "!=", "<>"):
        return f'to leave out a value, write {{"{key}": {{"ne": "value"}}}}'
    if operator[0] in "<>":
        end = ("gt" if operator[0] == ">" else "lt") + "e" * operator.endswith("=")
        return f'write a range: {{"{key}": {{"{end}": 1}}}}'
    return f'write the key alone, and the whole value: {{"{key}": "value"}}'
