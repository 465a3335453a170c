"""The kinds of value in targets and metadata, and their codes: integers that filters compare."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from functools import partial
from operator import methodcaller
from unicodedata import normalize

import numpy as np
import xxhash

from graphkin_kernels.arrays import Array, Floats, Ints
from graphkin_kernels.graphs.labels import canonical

WHOLE_IN_FLOAT = 2**53
"""From here on, a number is matched by its spelling and ranged by its float."""
MICROSECONDS_PER_DAY = 86_400 * 10**6

_LARGEST = sys.float_info.max
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d[\d:.,+\-Z]{0,30})?", re.ASCII)
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_NAIVE_EPOCH = _EPOCH.replace(tzinfo=None)


class Kind(IntEnum):
    TEXT = 0
    NUMBER = 1
    DATE = 2
    BOOLEAN = 3
    LIST = 4
    OBJECT = 5
    NULL = 6
    SPELLING = 7
    """The text of a date or of a huge number, by which it equals another."""


PLAIN = (Kind.TEXT, Kind.NUMBER, Kind.DATE, Kind.BOOLEAN)
"""The kinds that a filter can ask for."""


def kind_of(cls: type) -> Kind:
    """Dates count as text until `coded` has read them."""
    if issubclass(cls, str):
        return Kind.TEXT
    if issubclass(cls, bool | np.bool_):
        return Kind.BOOLEAN
    if issubclass(cls, int | float | np.integer | np.floating):
        return Kind.NUMBER
    if issubclass(cls, list | tuple):
        return Kind.LIST
    return Kind.NULL if cls is type(None) else Kind.OBJECT


def coded(kind: Kind, values: Array) -> Iterator[tuple[Kind, Ints, Ints]]:
    """For objects of one `kind_of`: each kind that they are indexed as, their positions, codes."""
    everywhere = np.arange(len(values))
    if kind == Kind.TEXT:
        texts = values.tolist()
        hashes = text_codes(texts)
        likely = np.flatnonzero(np.fromiter(map(_ISO_DATE.fullmatch, texts), np.bool_, len(texts)))
        instants = np.fromiter(map(_instant, values[likely]), object, len(likely))
        valid = np.array([instant is not None for instant in instants], np.bool_)
        dates, others = likely[valid], np.delete(everywhere, likely[valid])
        yield Kind.TEXT, others, hashes[others]
        yield Kind.DATE, dates, instants[valid].astype(np.int64)
        yield Kind.SPELLING, dates, hashes[dates]
    elif kind == Kind.NUMBER:
        numbers = as_floats(values)
        huge = np.flatnonzero(~(np.abs(numbers) < WHOLE_IN_FLOAT))
        yield Kind.NUMBER, everywhere, number_codes(numbers)
        yield Kind.SPELLING, huge, text_codes(map(canonical, values[huge]))
    elif kind == Kind.BOOLEAN:
        yield kind, everywhere, values.astype(np.int64)
    else:
        yield kind, everywhere, np.zeros(len(values), np.int64)


def text_codes(texts: Iterable[str]) -> Ints:
    encode = methodcaller("encode", "utf-8", "surrogatepass")
    hashes = map(xxhash.xxh3_64_intdigest, map(encode, map(partial(normalize, "NFC"), texts)))
    return np.fromiter(hashes, np.uint64).view(np.int64)


def as_floats(numbers: Array | Sequence[float]) -> Floats:
    try:
        return np.array(numbers, np.float64)
    except OverflowError:
        return np.array([min(max(number, -_LARGEST), _LARGEST) for number in numbers], np.float64)


def number_codes(numbers: Floats) -> Ints:
    """Integers in the same order as the numbers, with neighbouring floats one apart."""
    bits = (numbers + 0.0).view(np.int64)  # adding 0 turns -0 into 0
    codes: Ints = bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
    return codes


def date_code(text: str) -> int | None:
    """Microseconds since 1970 for an ISO date or time, in UTC unless it says; None for others."""
    return _instant(text) if _ISO_DATE.fullmatch(text) else None


def _instant(text: str) -> int | None:
    try:
        instant = datetime.fromisoformat(text)
    except ValueError:
        return None
    return (instant - (_EPOCH if instant.tzinfo else _NAIVE_EPOCH)) // _MICROSECOND
