"""Refusing a filter that cannot mean what was intended, where an empty answer would hide that."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from graphkin_kernels.errors import InvalidParameter, brief
from graphkin_kernels.graphs.labels import canonical
from graphkin_kernels.search.payload_index import NOTHING, NUMBERS, OBJECTS, WORDS, Condition
from graphkin_kernels.search.segments import Segment

_MOST_COMPARED, _MOST_LISTED = 2000, 12
_OPERATOR = re.compile(r"(.+?)\s*(!|!=|<>|[<>]=?|=+|~)\s*")


def check_condition(condition: Condition, segments: Sequence[Segment]) -> None:
    """Only live rows count, so the outcome does not depend on what was deleted, or when."""
    key, ranged = condition.key, condition.is_range

    def held(*kinds: int) -> bool:
        return any(s.filters.holds(key, kind, s.alive) for s in segments for kind in kinds)

    if not segments or held(NUMBERS) or (not ranged and held(WORDS)):
        return
    if held(WORDS):
        problem = f"no graph has a number under {brief(key)}, and ranges apply to numbers only"
        cure = "list the values that should match, or store them as numbers, without quotes"
    elif held(OBJECTS):
        problem = f"{brief(key)} holds only nested values, which filters do not match"
        cure = "store what you filter on as a top-level key of metadata"
    elif held(NOTHING):
        return
    else:
        problem, cure = f"no graph has the key {brief(key)}", _cure_for_key(key, segments)
    raise InvalidParameter(f"where.{key[:60]}", problem, cure)


def _cure_for_key(key: str, segments: Sequence[Segment]) -> str:
    if found := _OPERATOR.fullmatch(key[:200]):
        return _cure_for_operator(*found.groups())
    known = {name for s in segments for name in s.filters.keys(s.alive, _MOST_COMPARED)}
    head, _, tail = canonical(key).partition(".")
    if head == "metadata" and tail in known:
        return f"write {brief(tail)} alone, without 'metadata.'"
    if tail and head in known:
        return "filters do not look inside objects, so store the value as a top-level key"
    if not known:
        return "leave out the filter, as no graph has a target or metadata"
    by_lower = {name.lower(): name for name in sorted(known)[:_MOST_COMPARED]}
    if nearest := get_close_matches(key[:64].lower(), by_lower, n=1, cutoff=0.5):
        return f"did you mean {brief(by_lower[nearest[0]])}?"
    listed = ", ".join(map(brief, sorted(known)[:_MOST_LISTED]))
    return f"use one of {listed}" + " and others" * (len(known) > _MOST_LISTED)


def _cure_for_operator(key: str, operator: str) -> str:
    if operator in ("!", "!=", "<>"):
        return f'a filter cannot exclude, so list the values to keep: {{"{key}": ["a", "b"]}}'
    if operator[0] in "<>":
        end = "gte" if operator[0] == ">" else "lte"
        return f'write a range, which includes its end: {{"{key}": {{"{end}": 1}}}}'
    return f'write the key alone, and the whole value: {{"{key}": "value"}}'
