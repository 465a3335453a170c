"""Taking large JSON texts a piece at a time.

One call into C holds the GIL from start to end, and every other thread waits for it. In pieces,
they get their turn, the work can be abandoned, and a list is counted before any of it is decoded.
"""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Ints
from graphkin_kernels.compiled import compiled

PIECE_BYTES = 2**16
_MOST_MEMBERS = 64
_OPENING = re.compile(rb"\s*([\[{])")
_BLANK = re.compile(rb"\s*")
_KEY = re.compile(rb'\s*"(\w+)"\s*:')
_QUOTE, _BACKSLASH, _COMMA, _OPEN, _CLOSE = b'"\\,{}'
_BRACKET_TO_BRACE = 0x20


class Split(NamedTuple):
    """The inside of a list or object, cut at commas. Whoever decodes the pieces validates them."""

    pieces: list[memoryview]
    items: int
    depth: int


def split_list(text: memoryview) -> Split | None:
    """Runs of items up to `PIECE_BYTES`, and longer items alone; None unless it is a list."""
    return _split(text, b"[]", PIECE_BYTES, 2 * len(text) // PIECE_BYTES + 1)


def item_bounds(text: bytes, items: int) -> Ints:
    """In a valid list of so many items, the place of the bracket or comma around each."""
    cuts = np.empty(items + 1, np.int64)
    cuts[-1] = _find_cuts(np.frombuffer(text, np.uint8), 0, 0, cuts)[3]
    return cuts


def split_object(text: memoryview) -> Split | None:
    """A piece for each member, or none if there are very many; None unless it is an object."""
    return _split(text, b"{}", 0, _MOST_MEMBERS)


def depth_of(text: bytes) -> int:
    """How deeply a JSON object nests, without decoding it."""
    opening = _OPENING.match(text)
    codes = np.frombuffer(text, np.uint8)
    return _find_cuts(codes, opening.start(1), 0, np.empty(1, np.int64))[2] if opening else 0


def key_and_value(member: memoryview) -> tuple[str, memoryview]:
    """The key is empty unless it is a plain word."""
    match = _KEY.match(member)
    return (match[1].decode(), member[match.end() :]) if match else ("", member)


def enclosed(piece: memoryview, brackets: bytes) -> bytes:
    return b"".join((brackets[:1], piece, brackets[1:]))


def _split(text: memoryview, brackets: bytes, piece_bytes: int, most: int) -> Split | None:
    opening = _OPENING.match(text)
    if not opening or opening[1] != brackets[:1]:
        return None
    cuts = np.empty(most + 1, np.int64)
    codes = np.frombuffer(text.toreadonly(), np.uint8)
    found, items, depth, end = _find_cuts(codes, opening.start(1), piece_bytes, cuts)
    if text[end : end + 1] != brackets[1:] or not _BLANK.fullmatch(text[end + 1 :]):
        return None
    if found > most:
        return Split([], items, depth)
    pieces = [text[start + 1 : stop] for start, stop in pairwise([*cuts[:found].tolist(), end])]
    return None if any(map(_BLANK.fullmatch, pieces)) else Split(pieces, items, depth)


@compiled
def _find_cuts(text: Array, start: int, piece_bytes: int, cuts: Ints) -> tuple[int, int, int, int]:
    """Note the opening bracket and some of its own commas in `cuts`, until that is full.

    Returns the number of cuts, the number of items, the greatest depth, and where it closes.
    """
    cuts[0] = start
    found, items, depth, deepest, at, comma = 1, 1, 0, 0, start, start
    while at < len(text):
        byte = text[np.uint64(at)]
        if byte == _QUOTE:
            at += 1
            while at < len(text) and text[np.uint64(at)] != _QUOTE:
                at += 1 + (text[np.uint64(at)] == _BACKSLASH)
        brace = byte | _BRACKET_TO_BRACE
        depth += int(brace == _OPEN) - int(brace == _CLOSE)
        deepest = max(deepest, depth)
        if depth <= 1 and (depth == 0 or byte == _COMMA):  # an item ends
            begun = cuts[found - 1]
            if at - begun > piece_bytes and comma > begun and found < len(cuts):
                cuts[found] = comma
                found += 1
            if depth == 0:
                break
            items, comma = items + 1, at
        at += 1
    return found, items, deepest, at
