"""Labels straight from their JSON into hashes. Only the distinct ones become Python objects."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from graphkin_kernels.arrays import Array, Ints
from graphkin_kernels.compiled import compiled
from graphkin_kernels.graphs.batching import gradually
from graphkin_kernels.graphs.io.compact import Label
from graphkin_kernels.graphs.labels import PADDING, number_items

_QUOTE, _BACKSLASH, _COMMA, _OPEN, _CLOSE = b'"\\,[]'
_decode = msgspec.json.Decoder(Label).decode


class ListedLabels(NamedTuple):
    counts: Ints
    """How many labels each list has."""
    numbers: Ints
    """For each label, its place in `distinct`."""
    distinct: list[Label]
    spellings: list[bytes]
    """The JSON of each of `distinct`, as it was written."""


def parse_labels(texts: Sequence[msgspec.Raw | None]) -> ListedLabels:
    """From valid JSON values, None counting as no labels.

    Raises ValueError or msgspec's DecodeError unless each value is a list of labels.
    """
    lists = [text or b"[]" for text in texts]
    lengths = np.array(list(map(len, lists)), np.int64)
    text = np.frombuffer(b"".join([*lists, PADDING]), np.uint8)
    counts, items, bounds = _split_lists(text, lengths)
    if len(counts) < len(lists):
        raise ValueError("not a list")
    numbers, firsts = number_items(items, bounds)
    places = zip(gradually(bounds[firsts].tolist()), bounds[firsts + 1].tolist(), strict=True)
    spellings = [items.data[start + 1 : stop].tobytes() for start, stop in places]
    return ListedLabels(counts, numbers, list(map(_decode, gradually(spellings))), spellings)


@compiled
def _split_lists(text: Array, lengths: Ints) -> tuple[Ints, Array, Ints]:
    """Each list's length, the items of all end to end, and the place of the byte around each.

    The lengths stop short at a text that is not a list.
    """
    counts, items = np.zeros(len(lengths), np.int64), np.zeros(len(text), np.uint8)
    bounds = np.empty(len(text) // 2 + 2, np.int64)
    found, start, size = 0, 0, 0
    for number in range(len(lengths)):
        if text[start] != _OPEN:
            return counts[:number], items, bounds
        length, before = lengths[number], found
        if length > len("[]"):
            for at in range(length - 1):
                items[np.uint64(size + at)] = text[np.uint64(start + at)]
            bounds[found] = size
            found, at, stop, depth = found + 1, size + 1, size + length - 1, 0
            while at < stop:
                byte = items[np.uint64(at)]
                if byte == _QUOTE:
                    at += 1
                    while items[np.uint64(at)] != _QUOTE:
                        at += 1 + (items[np.uint64(at)] == _BACKSLASH)
                depth += int(byte == _OPEN) - int(byte == _CLOSE)
                bounds[np.uint64(found)] = at
                found, at = found + ((byte == _COMMA) & (depth == 0)), at + 1
            size = stop
        counts[number], start = found - before, start + length
    bounds[found] = size
    return counts, items, bounds[: found + 1]
