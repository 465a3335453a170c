"""The dotted paths by which filters and fits name values in nested metadata."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress
from operator import methodcaller
from typing import Any, NamedTuple, Self

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Ints
from graphkin_kernels.graphs.labels import canonical
from graphkin_kernels.search.payload_values import Kind, kind_of

LONGEST_PATH = 256
"""In characters. Each path repeats those above it, so without a limit they outgrow their data."""


class Level(NamedTuple):
    """Values from one depth of the records, as arrays, so that no Python runs for each."""

    rows: Ints
    keys: Array
    values: Array
    kinds: Ints

    @classmethod
    def of(cls, rows: Ints, keys: Array, values: Iterable[Any]) -> Self:
        held = list(values)
        kinds = {each: int(kind_of(each)) for each in set(map(type, held))}
        codes = np.fromiter(map(kinds.__getitem__, map(type, held)), np.int64, len(held))
        return cls(rows, keys, np.fromiter(held, object, len(held)), codes)

    @classmethod
    def of_members(cls, rows: Ints, objects: Sequence[Mapping[str, Any]]) -> Self:
        sizes = np.fromiter(map(len, objects), np.int64, len(objects))
        keys = np.fromiter(chain.from_iterable(objects), object)
        values = chain.from_iterable(map(methodcaller("values"), objects))
        return cls.of(np.repeat(rows, sizes), keys, values)

    def where(self, kept: Flags) -> Self:
        return type(self)(*(array[kept] for array in self))

    def entries(self) -> Self:
        """Those of its lists, each under its list's key."""
        rows, keys, lists, _ = self.where(self.kinds == Kind.LIST)
        sizes = np.fromiter(map(len, lists), np.int64, len(lists))
        return self.of(np.repeat(rows, sizes), np.repeat(keys, sizes), chain.from_iterable(lists))

    def members(self) -> Self:
        """Those of its objects, under their paths."""
        some = self.where(self.kinds == Kind.OBJECT)
        opened = [
            (type(value) is dict or isinstance(value, Mapping)) and len(str(key)) < LONGEST_PATH
            for key, value in zip(some.keys, some.values, strict=True)
        ]
        keys, objects = compress(some.keys, opened), list(compress(some.values, opened))
        paths = [f"{key}.{name}" for key, held in zip(keys, objects, strict=True) for name in held]
        level = self.of_members(some.rows[np.array(opened, np.bool_)], objects)
        short = np.fromiter(map(len, paths), np.int64, len(paths)) <= LONGEST_PATH
        return level._replace(keys=np.array(paths, object)).where(short)


def levels(records: Sequence[Mapping[str, Any]]) -> Iterator[tuple[Level, Level]]:
    """Every value that has a path, a level at a time, and the entries of that level's lists.

    A record's own key "a.b" hides its path a.b.
    """
    waiting = [Level.of_members(np.arange(len(records)), records)]
    while waiting:
        level = waiting.pop()
        yield level, (entries := level.entries())
        for nested in (level.members(), entries.members()):
            places = zip(nested.rows.tolist(), nested.keys, strict=True)
            if shown := [key not in records[row] for row, key in places]:
                waiting.append(nested.where(np.array(shown)))


def values_at(
    records: Sequence[Mapping[str, Any]], paths: Iterable[str]
) -> tuple[dict[str, list[Any]], set[str]]:
    """For each path that some record has, every record's value there; and keys to suggest.

    A value is None where there is none, and a list where the path leads to several.
    """
    wanted = {path: canonical(path) for path in paths}
    seen = {key: canonical(key) for key in set(chain.from_iterable(records))}
    heads = [
        key
        for key, text in seen.items()
        if any(f"{path}.".startswith(f"{text}.") for path in wanted.values())
    ]
    found = defaultdict[str, list[Level]](list)
    for level, _ in levels([{key: each[key] for key in heads if key in each} for each in records]):
        for key in set(level.keys):
            if (text := seen.setdefault(key, canonical(key))) in wanted.values():
                found[text].append(level.where(level.keys == key))
    columns = {
        path: _by_row(found[text], len(records)) for path, text in wanted.items() if text in found
    }
    return columns, set(seen.values())


def _by_row(parts: list[Level], count: int) -> list[Any]:
    rows, _, values, _ = map(np.concatenate, zip(*parts, strict=True))
    column = np.full(count, None)
    column[rows] = values
    has_several = np.bincount(rows)[rows] > 1
    several = defaultdict[int, list[Any]](list)
    for row, value in zip(rows[has_several].tolist(), values[has_several], strict=True):
        several[row].append(value)
    return [several.get(row, value) for row, value in enumerate(column.tolist())]
