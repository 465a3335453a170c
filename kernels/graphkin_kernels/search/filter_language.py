"""The filter language: from its JSON form to a predicate on the rows of a `PayloadIndex`."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphkin_kernels.arrays import Flags, Ints, offsets_of
from graphkin_kernels.errors import InvalidParameter, brief, suggest
from graphkin_kernels.graphs.labels import canonical
from graphkin_kernels.search.payload_index import PayloadIndex
from graphkin_kernels.search.payload_values import (
    MICROSECONDS_PER_DAY,
    PLAIN,
    WHOLE_IN_FLOAT,
    Kind,
    as_floats,
    date_code,
    kind_of,
    number_codes,
    text_codes,
)

Filter = Mapping[str, Any]
"""For each key a value, a list of values, a `Range` or operators; also `$or`, `$and`, `$not`."""

DEEPEST = 8
_ENDS = ("gt", "gte", "lt", "lte")
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_EXAMPLE = '{"target": 1, "mass": {"lte": 500}}'


class Range(NamedTuple):
    """Matches numbers from `gte` to `lte`."""

    gte: float = -np.inf
    lte: float = np.inf


class Intervals(NamedTuple):
    """Codes of one kind of value, each from its low to its high end inclusive."""

    kind: Kind
    lows: Ints
    highs: Ints


class Condition(NamedTuple):
    """Holds for the rows that have, under `key`, a value in one of the intervals."""

    field: str
    """Where it stands in the filter."""
    key: str
    wanted: Sequence[Intervals]
    absent: bool = False
    """It also holds for the rows without a plain value there."""
    is_range: bool = False

    def matching(self, index: PayloadIndex, size: int) -> Flags:
        matches = np.full(size, self.absent)
        for kind in PLAIN if self.absent else ():
            matches[index.column(self.key, kind)[0]] = False
        for kind, lows, highs in self.wanted:
            rows, codes = index.column(self.key, kind)
            if not len(rows):
                continue
            starts, stops = codes.searchsorted(lows), codes.searchsorted(highs, "right")
            if len(starts) == 1:
                rows = rows[starts[0] : stops[0]]
            else:
                offsets = offsets_of(sizes := stops - starts)
                rows = rows[np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])]
            matches[rows.astype(np.intp)] = True  # indexing would convert them more slowly
        return matches

    def conditions(self) -> Iterator["Condition"]:
        yield self


class Combination(NamedTuple):
    """Holds where all of its parts do, or any of them; or, if `negated`, where that fails."""

    parts: Sequence["Predicate"]
    any_part: bool = False
    negated: bool = False

    def matching(self, index: PayloadIndex, size: int) -> Flags:
        matches = np.full(size, not self.any_part)
        join = np.logical_or if self.any_part else np.logical_and
        for part in self.parts:
            join(matches, part.matching(index, size), out=matches)
        return ~matches if self.negated else matches

    def conditions(self) -> Iterator[Condition]:
        for part in self.parts:
            yield from part.conditions()


Predicate = Condition | Combination


class FilterLimits(NamedTuple):
    conditions: float = math.inf
    values_per_key: float = math.inf
    values: float = math.inf


def parse_filter(
    given: Any, field: str = "where", limits: FilterLimits | None = None
) -> Combination:
    """The predicate of a filter. Errors name its parts by their path from `field`."""
    return _Parser(limits or FilterLimits()).filter(given, field, 0)


class _Parser:
    def __init__(self, limits: FilterLimits) -> None:
        self._limits, self._conditions, self._values = limits, 0, 0

    def filter(self, given: Any, field: str, depth: int) -> Combination:
        if not isinstance(given, Mapping):
            raise InvalidParameter(field, "not an object", f"write for example {_EXAMPLE}")
        if depth and not given:
            raise InvalidParameter(field, "an empty filter", "give a condition, or leave it out")
        if depth > DEEPEST:
            raise InvalidParameter(field, f"nested more than {DEEPEST} deep", "flatten the filter")
        return Combination([self._entry(*entry, field, depth) for entry in given.items()])

    def _entry(self, name: Any, wanted: Any, parent: str, depth: int) -> Predicate:
        """An operator takes filters. With plain values, its name is a key like any other."""
        key = str(name)
        field = f"{parent}.{key[:60]}" if parent else key[:60]
        if key == "$not" and isinstance(wanted, Mapping):
            return self.filter(wanted, field, depth + 1)._replace(negated=True)
        if key in ("$or", "$and") and _holds_filters(wanted):
            parts = [self.filter(p, f"{field}[{at}]", depth + 1) for at, p in enumerate(wanted)]
            return Combination(parts, any_part=key == "$or")
        if key == "$not" and _holds_filters(wanted):
            raise InvalidParameter(field, "a list", 'give one filter, such as {"$or": [...]}')
        self._conditions += 1
        if self._conditions > self._limits.conditions:
            problem = f"the filter has more than {self._limits.conditions} conditions"
            raise InvalidParameter(field, problem, "list the values of a key in one condition")
        if isinstance(wanted, Range):
            ends = {
                name: end
                for name, end in wanted._asdict().items()
                if end != Range._field_defaults[name]
            }
            return _range(field, key, ends)
        if not isinstance(wanted, Mapping):
            return self._one_of(field, key, wanted)
        _check_operators(field, key, wanted)
        ends = {name: end for name, end in wanted.items() if name != "ne"}
        tests: list[Predicate] = [_range(field, key, ends)] if ends else []
        if "ne" in wanted:
            tests.append(Combination([self._one_of(field, key, wanted["ne"])], negated=True))
        return Combination(tests)

    def _one_of(self, field: str, key: str, wanted: Any) -> Condition:
        is_one = isinstance(wanted, str | Mapping) or not isinstance(wanted, Iterable)
        values = [wanted] if is_one else list(wanted)
        if len(values) > self._limits.values_per_key:
            problem = f"more than {self._limits.values_per_key} values"
            raise InvalidParameter(field, problem, "use fewer, or a range")
        self._values += len(values)
        if self._values > self._limits.values:
            problem = f"the filter has more than {self._limits.values} values"
            raise InvalidParameter(field, problem, "use fewer, or ranges")
        return _equal_to_any(field, key, values)


def _equal_to_any(field: str, key: str, values: Sequence[Any]) -> Condition:
    """Values are the same if they are as labels: "1" matches 1, but "01" does not."""
    texts, numbers, booleans, absent = [], [], [], False
    for value in values:
        if type(value) is int and abs(value) < WHOLE_IN_FLOAT:  # long lists are mostly these
            texts.append(str(value))
            numbers.append(float(value))
        elif isinstance(value, str) or _is_finite(value):
            texts.append(text := value if isinstance(value, str) else canonical(value))
            is_number = _DECIMAL.fullmatch(text) and abs(float(text)) < WHOLE_IN_FLOAT
            if is_number and canonical(float(text)) == text:
                numbers.append(float(text))
        elif value is None:
            absent = True
        elif kind_of(type(value)) == Kind.BOOLEAN:
            booleans.append(int(value))
        else:
            cure = "use strings, finite numbers, booleans or null"
            raise InvalidParameter(field, f"{brief(value)} cannot be matched", cure)
    hashes = np.sort(text_codes(set(texts)))
    codes = {
        Kind.TEXT: hashes,
        Kind.SPELLING: hashes,
        Kind.NUMBER: np.sort(number_codes(as_floats(list(set(numbers))))),
        Kind.BOOLEAN: np.array(list(set(booleans)), np.int64),
    }
    wanted = [Intervals(kind, points, points) for kind, points in codes.items() if len(points)]
    return Condition(field, key, wanted, absent)


def _holds_filters(wanted: Any) -> bool:
    return isinstance(wanted, list | tuple) and any(isinstance(part, Mapping) for part in wanted)


def _is_finite(value: Any) -> bool:
    return kind_of(type(value)) == Kind.NUMBER and bool(abs(value) < math.inf)


def _check_operators(field: str, key: str, wanted: Mapping[Any, Any]) -> None:
    if key in ("$or", "$and") and not wanted.keys() <= {*_ENDS, "ne"}:
        cure = f'write {{"{key}": [{{"a": 1}}, {{"b": 2}}]}}'
        raise InvalidParameter(field, "not a list of filters", cure)
    if not wanted:
        raise InvalidParameter(field, "an empty range", "give gt, gte, lt, lte or ne")
    for name in map(str, wanted):
        if name in (*_ENDS, "ne"):
            continue
        bare = name.lstrip("$").lower()
        if bare in ("not", "nin", "neq"):
            cure = "use ne, with a value or a list of values"
        elif bare in ("eq", "in"):
            cure = "give the value, or a list of values, in place of this object"
        elif bare == "exists":
            cure = 'write null for graphs without a value, and {"ne": null} for those with one'
        elif bare in (*_ENDS, "ne", "ge", "le"):
            cure = suggest({"ge": "gte", "le": "lte"}.get(bare, bare), (*_ENDS, "ne"))
        else:
            cure = f"use gt, gte, lt, lte or ne, or for a nested key write {brief(f'{key}.{name}')}"
        raise InvalidParameter(f"{field}.{name[:60]}", "unknown key", cure)


def _range(field: str, key: str, ends: Mapping[str, Any]) -> Condition:
    low, high = number_codes(np.array([-np.inf, np.inf])).tolist()  # also far past any date
    kinds = set()
    for name, end in ends.items():
        kind, first, last = _span(f"{field}.{name}", end)
        kinds.add(kind)
        if name.startswith("g"):
            low = max(low, first if name == "gte" else last + 1)
        else:
            high = min(high, last if name == "lte" else first - 1)
    if len(kinds) > 1:
        problem = "one end is a number and another a date"
        raise InvalidParameter(field, problem, "give only numbers, or only dates")
    kind = kinds.pop() if kinds else Kind.NUMBER
    if low > high:
        words = {"gt": "above", "gte": "at least", "lt": "below", "lte": "at most"}
        asked = " and ".join(f"{words[name]} {brief(end)}" for name, end in ends.items())
        cure = "make gt or gte the lower end"
        raise InvalidParameter(field, f"no {kind.name.lower()} is {asked}", cure)
    return Condition(
        field, key, [Intervals(kind, np.array([low]), np.array([high]))], is_range=True
    )


def _span(field: str, end: Any) -> tuple[Kind, int, int]:
    """The first and last code that equal the end of a range. A date without a time is a day."""
    if _is_finite(end):
        code = int(number_codes(as_floats([end]))[0])
        return Kind.NUMBER, code, code
    instant = date_code(end) if isinstance(end, str) else None
    if instant is None:
        cure = 'give a number without quotes, or a date as "2024-03-01" or "2024-03-01T09:30:00Z"'
        raise InvalidParameter(field, f"{brief(end)} is not a finite number or an ISO date", cure)
    is_day = len(end) == len("2024-03-01")
    return Kind.DATE, instant, instant + (MICROSECONDS_PER_DAY - 1) * is_day
