"""What filters are matched against: the plain values of each row's fields, held by field."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Floats, Ints, Nodes, offsets_of, sizes_of
from graphkin_kernels.errors import InvalidParameter, brief
from graphkin_kernels.graphs.labels import canonical
from graphkin_kernels.hashing import hash_text
from graphkin_kernels.search.string_array import Bytes, StringArray


class Range(NamedTuple):
    """Matches numbers from `gte` to `lte`."""

    gte: float = -np.inf
    lte: float = np.inf


Filter = Mapping[str, Range | Sequence[Any] | float | None]
"""For each field, a range, or the value or values that match; None matches an absent field."""

WORDS, NUMBERS, OBJECTS, NOTHING = range(4)
_WHOLE_IN_FLOAT = 2**53  # from here on, a number is matched by its text and ranged by its float
_LARGEST = sys.float_info.max


class PayloadIndex(NamedTuple):
    """A field has a column for each kind of value. Numbers and the hashes of words are matched;
    nested values and nulls only show that the field exists.

    Values are the same if they are as labels. Each entry of a list counts as a value of its row.
    """

    columns: Ints
    """Rising hashes."""
    offsets: Ints
    rows: Nodes
    values: Ints
    """A hash, or the bits of a float64."""
    name_text: Array
    name_offsets: Ints
    """With `name_text`, the name of each column's field."""

    @classmethod
    def of(cls, records: Iterable[Mapping[str, Any]]) -> Self:
        rows: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
        values: defaultdict[tuple[str, int], list[Any]] = defaultdict(list)
        for row, record in enumerate(records):
            for field, held in record.items():
                for value in (held or (None,)) if isinstance(held, list | tuple) else (held,):
                    value = value.item() if isinstance(value, np.generic) else value
                    for kind in _kinds_of(value):
                        rows[field, kind].append(row)
                        values[field, kind].append(value)
        coded = [_coded(kind, held) for (_, kind), held in values.items()]
        columns = np.array([_column(*key) for key in rows], np.int64)
        return cls._grouped(
            np.repeat(columns, list(map(len, coded))),
            np.array([row for column in rows.values() for row in column], np.int32),
            np.concatenate([np.zeros(0, np.int64), *coded]),
            dict(zip(columns.tolist(), (_name(field) for field, _ in rows), strict=True)),
        )

    @classmethod
    def gather(cls, parts: Sequence[Self], new_rows: Sequence[Ints]) -> Self:
        """One index from several parts, given the new number of each part's rows, or -1."""
        columns = np.concatenate(
            [np.repeat(part.columns, sizes_of(part.offsets)) for part in parts]
        )
        rows = np.concatenate([new[part.rows] for part, new in zip(parts, new_rows, strict=True)])
        values, kept = np.concatenate([part.values for part in parts]), rows >= 0
        names: dict[int, Bytes] = {}
        for part in parts:
            its = StringArray(part.name_text, part.name_offsets).views(np.arange(len(part.columns)))
            names.update(zip(part.columns.tolist(), its, strict=True))
        return cls._grouped(columns[kept], rows[kept].astype(np.int32), values[kept], names)

    @classmethod
    def _grouped(cls, columns: Ints, rows: Nodes, values: Ints, names: Mapping[int, Bytes]) -> Self:
        order = np.argsort(columns, kind="stable")
        distinct, counts = np.unique(columns, return_counts=True)
        texts = StringArray.of([names[column] for column in distinct.tolist()])
        return cls(distinct, offsets_of(counts), rows[order], values[order], *texts)

    def holds(self, field: str, kind: int, among: Flags) -> bool:
        """Whether one of these rows has a value of this kind in the field."""
        rows = self._column(_column(field, kind))[0]
        return len(rows) > 0 and bool(among[rows[0]] or among[rows].any())

    def keys(self, among: Flags, most: int) -> list[str]:
        """The fields that these rows have; of more than `most` columns, the fullest."""
        counts = sizes_of(offsets_of(among[self.rows])[self.offsets])
        fullest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), most)]
        return StringArray(self.name_text, self.name_offsets).strings(fullest)

    def matching(self, conditions: Sequence["Condition"], among: Flags) -> Flags:
        for condition in conditions:
            matches = np.full(len(among), condition.absent)
            for column in condition.wanted if condition.absent else ():
                matches[self._column(column)[0]] = False
            for column, wanted in condition.wanted.items():
                rows, values = self._column(column)
                if isinstance(wanted, Range):
                    numbers: Floats = values.view(np.float64)
                    matches[rows[(numbers >= wanted.gte) & (numbers <= wanted.lte)]] = True
                else:
                    matches[rows[np.isin(values, wanted)]] = True
            among = among & matches
        return among

    def _column(self, column: int) -> tuple[Nodes, Ints]:
        first, last = self.columns.searchsorted(column), self.columns.searchsorted(column, "right")
        entries = slice(self.offsets[first], self.offsets[last])
        return self.rows[entries], self.values[entries]


class Condition(NamedTuple):
    """One entry of a filter, in the terms of the columns."""

    key: str
    wanted: dict[int, Range | Ints]
    absent: bool = False

    @property
    def is_range(self) -> bool:
        return len(self.wanted) == 1

    @classmethod
    def of(cls, field: str, wanted: Any) -> Self:
        if isinstance(wanted, Range):
            if not wanted.gte <= wanted.lte:
                problem = f"no number is at least {wanted.gte:g} and at most {wanted.lte:g}"
                raise InvalidParameter(f"where.{field[:60]}", problem, "make gte the lower end")
            return cls(field, {_column(field, NUMBERS): wanted})
        if isinstance(wanted, Mapping):
            cure = "give a value, a list of values or a Range"
            raise InvalidParameter(f"where.{field[:60]}", f"{brief(wanted)} is a mapping", cure)
        if isinstance(wanted, str) or not isinstance(wanted, Iterable):
            wanted = [wanted]
        values = [value for value in wanted if value is not None]
        numbers = []
        for text in map(canonical, values):  # "1" matches 1, but "01" does not
            with suppress(ValueError):
                if canonical(float(text)) == text and abs(float(text)) < _WHOLE_IN_FLOAT:
                    numbers.append(float(text))
        columns = _column(field, WORDS), _column(field, NUMBERS)
        coded = _words(values), _numbers(numbers)
        return cls(field, dict(zip(columns, coded, strict=True)), absent=len(values) < len(wanted))


def _kinds_of(value: Any) -> tuple[int, ...]:
    if isinstance(value, str | bool):
        return (WORDS,)
    if isinstance(value, int | float):
        return (NUMBERS,) if abs(value) < _WHOLE_IN_FLOAT else (WORDS, NUMBERS)
    return (NOTHING,) if value is None else (OBJECTS,)


def _name(field: str) -> bytes:
    return canonical(field).encode(errors="replace")


def _coded(kind: int, values: Sequence[Any]) -> Ints:
    if kind in (OBJECTS, NOTHING):
        return np.zeros(len(values), np.int64)
    return _numbers(values) if kind == NUMBERS else _words(values)


@lru_cache(maxsize=1024)
def _column(field: str, kind: int) -> int:
    return int(hash_text(f"{kind}{canonical(field)}").view(np.int64))


def _words(values: Sequence[Any]) -> Ints:
    return np.array([hash_text(canonical(value)) for value in values], np.uint64).view(np.int64)


def _numbers(values: Sequence[float]) -> Ints:
    within = [min(max(value, -_LARGEST), _LARGEST) for value in values]
    return (np.array(within, np.float64) + 0.0).view(np.int64)  # adding 0 turns -0 into 0
