"""When two labels, ids or targets are the same, and their hashes."""

import json
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np

from graphkin_kernels.arrays import Array, Hashes, Ints
from graphkin_kernels.compiled import borrowing, compiled
from graphkin_kernels.graphs.batching import gradually
from graphkin_kernels.graphs.json_text import item_bounds
from graphkin_kernels.hashing import hash_text, mix

NO_LABEL = np.uint64(0)
PADDING = bytes(16)
_SALT_STEP = np.uint64(0xD6E8FEB86659FD93)

LabelParts = dict[int, tuple[int, ...]]
"""For the hash of each label that is a list, a hash of each of its entries with its position."""

# Marks what is not text. Text that itself starts with the mark gets a second one.
_MARK = "\x00"
_Hashed = tuple[int, tuple[int, ...] | None, int]
"""A label's hash and, if it is a list, its parts and the hash of its first entry."""
# By their JSON: the same few hundred labels are on the atoms of every batch of molecules.
_remembered: dict[bytes, _Hashed] = {}
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 4096, 128
_encode = msgspec.json.Encoder().encode


def canonical(label: Any) -> str:
    """A text that is equal for exactly the labels that are the same: 1, 1.0 and "1" give "1"."""
    if type(label) is str and label.isascii() and _MARK not in label:  # as most ids are
        return label
    if isinstance(label, str):
        text = unicodedata.normalize("NFC", label)
        return _MARK + text if text.startswith(_MARK) else text
    if label is None or isinstance(label, bool):
        return f"{_MARK}{label}"
    if isinstance(label, int):
        return str(label)
    if isinstance(label, float):
        return format(Decimal(repr(float(label) + 0.0)), "f").removesuffix(".0")
    if isinstance(label, list | tuple):
        parts = map(canonical, label)
        return _MARK + "[" + "".join(f"{len(part)}:{part}" for part in parts)
    if hasattr(label, "tolist"):
        return canonical(label.tolist())
    raise TypeError(f"{type(label).__name__} is not a label")


def hash_labels(
    labels: Sequence[Any], parts: LabelParts, first_entries: dict[int, int] | None = None
) -> Hashes:
    """Hash each distinct label once, noting the entries of list labels in the two dicts.

    Labels are told apart by their JSON, which is faster than a dict and never takes True for 1.
    """
    if not labels:
        return np.zeros(0, np.uint64)
    try:
        text = _encode(labels)
    except UnicodeEncodeError:  # half of a surrogate pair, as in an undecodable file name
        text = json.dumps(labels).encode()
    bounds = item_bounds(text, len(labels))
    numbers, firsts = number_items(
        np.frombuffer(text + PADDING, np.uint8), bounds[:-1] + 1, bounds[1:]
    )
    hashes, places = [], bounds.data
    for first in gradually(firsts.tolist()):
        label, key = labels[first], text[places[first] + 1 : places[first + 1]]
        hashed, entries, first_entry = _remembered.get(key) or _hash_anew(label, key)
        hashes.append(hashed)
        if entries is not None:
            parts[hashed] = entries
        if entries and first_entries is not None:
            first_entries[hashed] = first_entry
    return np.array(hashes, np.uint64)[numbers]


def labels_by_hash(labels: Sequence[Any]) -> dict[int, Any]:
    """The way back from a batch, which holds only hashes, to the labels that were given."""
    return dict(zip(hash_labels(labels, {}).tolist(), labels, strict=True))


def _hash_label(label: Any) -> int:
    return int(NO_LABEL if label is None else hash_text(canonical(label)))


def _hash_anew(label: Any, key: bytes) -> _Hashed:
    entries = tuple(map(_hash_label, enumerate(label))) if isinstance(label, list | tuple) else None
    hashed = _hash_label(label), entries, _hash_label(label[0] if entries else None)
    if len(_remembered) >= _MOST_REMEMBERED:
        _remembered.clear()
    if len(key) <= _LONGEST_REMEMBERED:
        _remembered[key] = hashed
    return hashed


@borrowing
def hash_span(text: Array, start: int, stop: int) -> np.uint64:
    """The text must end in `PADDING`. It is read that much at a time, as few labels are longer."""
    total, salt = np.uint64(stop - start), np.uint64(0)
    for pair in range(start, stop, 16):
        for at in (pair, pair + 8):
            word = np.uint64(0)
            for byte in range(8):
                word |= np.uint64(text[np.uint64(at + byte)]) << np.uint64(8 * byte)
            half_shift, salt = np.uint64(4 * min(max(at + 8 - stop, 0), 8)), salt + _SALT_STEP
            total += mix((word << half_shift << half_shift) ^ salt)
    return total


@compiled
def number_items(text: Array, starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """A number for each span of the text, shared by equal ones, and the first with each number."""
    count, distinct = len(starts), 0
    numbers, firsts = np.empty(count, np.int64), np.empty(count, np.int64)
    # Probing never wraps round: it spills into the room after the last home slot.
    table, keys = np.zeros(3 * count, np.int32), np.empty(count + 1, np.uint64)
    for item in range(count):
        key = hash_span(text, starts[item], stops[item])
        slot = np.int64(key >> np.uint64(33)) * 2 * count >> 31
        while table[slot] and keys[table[slot]] != key:
            slot += 1
        if not table[slot]:
            firsts[distinct] = item
            distinct += 1
            table[slot], keys[distinct] = distinct, key
        numbers[item] = table[slot] - 1
    return numbers, firsts[:distinct]
