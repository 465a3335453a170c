"""What filters are matched against: the values of each row's fields, held by key and kind."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from heapq import nsmallest
from itertools import chain, count
from typing import Any, NamedTuple, Self

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Ints, Nodes, offsets_of, sizes_of
from graphkin_kernels.graphs.labels import canonical
from graphkin_kernels.search.payload_paths import levels
from graphkin_kernels.search.payload_values import Kind, coded, text_codes
from graphkin_kernels.search.string_array import Bytes, StringArray

_KIND_BITS = 7


class KeyCount(NamedTuple):
    key: str
    rows: int
    by_kind: dict[Kind, int]
    """The rows with such a value under the key, or in a list under it."""


class PayloadIndex(NamedTuple):
    """A key has a column for each kind of value, sorted by the values' codes.

    Nested values stand under their dotted paths, and each entry of a list is a value of its row.
    """

    columns: Ints
    """Rising: the hash of a key, with the kind in its lowest bits."""
    offsets: Ints
    rows: Nodes
    values: Ints
    name_text: Array
    name_offsets: Ints
    """With `name_text`, each column's key."""

    @classmethod
    def of(cls, records: Iterable[Mapping[str, Any]]) -> Self:
        none = np.zeros(0, np.int64)
        parts: list[tuple[Ints, Ints, Ints]] = [(none, none, none)]
        names: dict[int, Bytes] = {}
        for rows, keys, values, kinds in chain.from_iterable(levels(list(records))):
            numbers = dict(zip(dict.fromkeys(keys), count()))
            texts = list(map(canonical, numbers))
            hashes = text_codes(texts) & ~_KIND_BITS
            encoded = (text.encode(errors="replace") for text in texts)
            names.update(zip(hashes.tolist(), encoded, strict=True))
            columns = hashes[np.fromiter(map(numbers.__getitem__, keys), np.int64, len(keys))]
            for given in np.flatnonzero(np.bincount(kinds)).tolist():
                some = np.flatnonzero(kinds == given)
                for kind, at, codes in coded(Kind(given), values[some]):
                    parts.append((columns[some[at]] | kind, rows[some[at]], codes))
        columns, rows, codes = map(np.concatenate, zip(*parts, strict=True))
        distinct = np.unique(columns)
        return cls._grouped(distinct, distinct.searchsorted(columns), rows, codes, names)

    @classmethod
    def gather(cls, parts: Sequence[Self], new_rows: Sequence[Ints]) -> Self:
        """One index from several parts, given the new number of each part's rows, or -1."""
        distinct = np.unique(np.concatenate([part.columns for part in parts]))
        places = np.concatenate(
            [np.repeat(distinct.searchsorted(p.columns), sizes_of(p.offsets)) for p in parts]
        )
        rows = np.concatenate([new[part.rows] for part, new in zip(parts, new_rows, strict=True)])
        values, kept = np.concatenate([part.values for part in parts]), rows >= 0
        names: dict[int, Bytes] = {}
        for part in parts:
            its = part._names.views(np.arange(len(part.columns)))
            names.update(zip((part.columns & ~_KIND_BITS).tolist(), its, strict=True))
        return cls._grouped(distinct, places[kept], rows[kept], values[kept], names)

    @classmethod
    def _grouped(
        cls, columns: Ints, places: Ints, rows: Ints, values: Ints, names: Mapping[int, Bytes]
    ) -> Self:
        """`places` says which of the rising `columns` each value belongs to."""
        order = np.argsort(values)
        narrow = places.astype(np.min_scalar_type(len(columns)))  # which NumPy sorts by radix
        order = order[np.argsort(narrow[order], kind="stable")]
        counts = np.bincount(places, minlength=len(columns))
        columns, offsets = columns[counts > 0], offsets_of(counts[counts > 0])
        texts = StringArray.of([names[key] for key in (columns & ~_KIND_BITS).tolist()])
        return cls(columns, offsets, rows[order].astype(np.int32), values[order], *texts)

    def column(self, key: str, kind: Kind) -> tuple[Nodes, Ints]:
        """The rows with such a value under `key`, and the values' codes, which rise."""
        column = _hash_of(key) | kind
        at = int(self.columns.searchsorted(column))
        found = at < len(self.columns) and self.columns[at] == column
        entries = slice(self.offsets[at], self.offsets[at + bool(found)])
        return self.rows[entries], self.values[entries]

    def holds(self, key: str, kind: Kind, among: Flags) -> bool:
        """Whether one of these rows has a value of this kind under `key`."""
        rows = self.column(key, kind)[0]
        return len(rows) > 0 and bool(among[rows[0]] or among[rows].any())

    def keys(self, among: Flags, most: int) -> list[str]:
        """The keys that these rows have; of more than `most` columns, the fullest."""
        counts = sizes_of(offsets_of(among[self.rows])[self.offsets])
        fullest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), most)]
        return self._names.strings(fullest)

    def key_counts(self, among: Flags, after: str | None, most: int) -> Iterator[KeyCount]:
        """The first keys past `after` that these rows have, with how many of them have each."""
        by_column = self._rows_in(np.arange(len(self.columns)), among)
        firsts = self.columns.searchsorted(self.columns & ~_KIND_BITS)  # of each column's key
        by_key = self._rows_in(firsts, among)
        held = np.flatnonzero(by_key)
        named = zip(self._names.strings(held), held.tolist(), strict=True)
        for key, first in nsmallest(most, (n for n in named if after is None or n[0] > after)):
            its = slice(first, firsts.searchsorted(first, "right"))
            kinds = map(Kind, (self.columns[its] & _KIND_BITS).tolist())
            counts = zip(kinds, by_column[its].tolist(), strict=True)
            by_kind = {kind: rows for kind, rows in counts if rows}
            by_kind.pop(Kind.SPELLING, None)
            yield KeyCount(key, int(by_key[first]), by_kind)

    def _rows_in(self, groups: Ints, among: Flags) -> Ints:
        """Given a group for each column, how many different rows each group has."""
        pairs = np.repeat(groups << 32, sizes_of(self.offsets)) | self.rows
        pairs = np.sort(pairs[among[self.rows]])
        return np.bincount(pairs[np.diff(pairs, prepend=-1) != 0] >> 32, minlength=len(groups))

    @property
    def _names(self) -> StringArray:
        return StringArray(self.name_text, self.name_offsets)


@lru_cache(maxsize=1024)
def _hash_of(key: str) -> int:
    return int(text_codes([canonical(key)])[0]) & ~_KIND_BITS
