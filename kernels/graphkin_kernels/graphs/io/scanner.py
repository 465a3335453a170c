"""One compiled pass over many compact graphs, which takes their edges and labels out of the JSON.

It checks only those lists. All else goes into an outline, for msgspec to check and decode.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Hashes, Ints, Nodes
from graphkin_kernels.compiled import borrowing, compiled
from graphkin_kernels.graphs.io.edge_text import SHORTEST_EDGE, past_blanks, read_edge_list
from graphkin_kernels.graphs.labels import PADDING, hash_span
from graphkin_kernels.hashing import mix

LISTS = ("edges", "node_labels", "edge_labels")
EDGES = 0
MARKS = (b"\0", b"\1", b"\2")
"""To stand for each of the lists in encoded JSON, which has no such bytes."""

_KEYS = np.array([f'"{key}"' for key in (*LISTS, "id", "target", "metadata")], "S16")
_KEY_BYTES = _KEYS.view(np.uint8).reshape(len(_KEYS), -1)
_LISTS, _OTHER_KEY = len(LISTS), -1
_QUOTE, _BACKSLASH, _COMMA, _SPACE, _NEWLINE = b'"\\, \n'
_OPEN_LIST, _CLOSE_LIST, _OPEN_OBJECT, _CLOSE_OBJECT = b"[]{}"
_NULL = tuple(b"null")


class Scanned(NamedTuple):
    """Positions are in `text` unless it says otherwise. The columns of a table are `LISTS`."""

    text: bytes
    outline: Array
    """The text, with null in place of each of the lists."""
    outline_ends: Ints
    """Where each graph ends in the outline."""
    ends: Ints
    starts: Ints
    """A table of where each graph's lists start, or 0 where it has none."""
    stops: Ints
    counts: Ints
    firsts: Ints
    """A table of the place of each list's first item, among all edges or all labels."""
    edges: Nodes
    implied_nodes: Ints
    label_starts: Ints
    label_stops: Ints
    hashes: Hashes
    """Of each graph's text, without its id, target and metadata."""

    def with_lists(self, outlines: bytes) -> list[bytes]:
        """Each line of `outlines`, with the graph's lists, less their blanks, for its `MARKS`."""
        text, lines = np.frombuffer(self.text, np.uint8), np.frombuffer(outlines, np.uint8)
        has_blanks = any(blank in self.text for blank in b" \t\r\n")
        filled, bounds = _fill_in(lines, text, self.starts, self.stops, has_blanks)
        data = filled.tobytes()
        return [data[start:stop] for start, stop in pairwise(bounds.tolist())]


def scan(*parts: bytes | memoryview) -> Scanned | None:
    """From a JSON list, in parts. None unless each item is an object with plainly written edges."""
    text = b"".join((*parts, PADDING))
    found, outline, *arrays = _scan(np.frombuffer(text, np.uint8), len(text) - len(PADDING))
    return Scanned(text, outline, *arrays) if found else None


@borrowing
def _past_string(text: Array, at: int, size: int) -> int:
    at += 1
    while at < size and text[np.uint64(at)] != _QUOTE:
        at += 2 if text[np.uint64(at)] == _BACKSLASH else 1
    return at + 1


@borrowing
def _past_label(text: Array, at: int, size: int) -> int:
    """Right for a valid label, whose lists are flat. Decoding it will show whether it is one."""
    if text[np.uint64(at)] == _QUOTE:
        return _past_string(text, at, size)
    if text[np.uint64(at)] != _OPEN_LIST:
        while text[np.uint64(at)] > _SPACE and text[np.uint64(at)] not in (_COMMA, _CLOSE_LIST):
            at += 1
        return at
    while at < size and text[np.uint64(at)] != _CLOSE_LIST:
        at = _past_string(text, at, size) if text[np.uint64(at)] == _QUOTE else at + 1
    return at + 1


@borrowing
def _read_labels(
    text: Array, at: int, size: int, starts: Ints, stops: Ints, count: int
) -> tuple[int, int]:
    """The place after the list that opens `at`, or -1 at a fault; and the new count of labels."""
    at = past_blanks(text, at + 1)
    more = text[np.uint64(at)] != _CLOSE_LIST
    while more:
        stop = _past_label(text, at, size)
        if not at < stop < size:
            return -1, count
        starts[np.uint64(count)], stops[np.uint64(count)] = at, stop
        count, at = count + 1, past_blanks(text, stop)
        more = text[np.uint64(at)] == _COMMA
        at = past_blanks(text, at + more)
    return at + 1 if text[np.uint64(at)] == _CLOSE_LIST else -1, count


@borrowing
def _key_at(text: Array, start: int, stop: int) -> int:
    for key in range(len(_KEY_BYTES)):
        same = 0
        while same < stop - start and text[start + same] == _KEY_BYTES[key, same] != 0:
            same += 1
        if same == stop - start:
            return key
    return _OTHER_KEY


@compiled
def _scan(text: Array, size: int) -> tuple[Any, ...]:
    """Whether all went well, and the fields of `Scanned`. Room that stays unused is not touched."""
    most = 1
    for byte in text:
        most += byte == _OPEN_OBJECT
    outline, hashes = np.empty(size + 2 * _LISTS * most, np.uint8), np.empty(most, np.uint64)
    outline_ends, ends, implied = np.empty((3, most), np.int64)
    starts, stops, counts, firsts = np.empty((4, most, _LISTS), np.int64)
    edges = np.empty((size // SHORTEST_EDGE + 1, 2), np.int32)
    label_starts, label_stops = np.empty(size // 2, np.int64), np.empty(size // 2, np.int64)
    at = written = depth = graphs = edge_count = label_count = member = keys_seen = 0
    key, wants_key, is_sound = _OTHER_KEY, False, True
    while is_sound and at < size:
        byte, stop = text[np.uint64(at)], at + 1
        if byte == _QUOTE:
            stop = min(_past_string(text, at, size), size)
            if wants_key:
                member, key, wants_key = at, _key_at(text, at, stop), False
                for inside in range(at, stop):  # an escape could hide one of our keys
                    is_sound &= text[inside] != _BACKSLASH
                if 0 <= key < _LISTS:
                    is_sound &= not keys_seen >> key & 1
                    keys_seen |= 1 << key
        elif byte == _OPEN_LIST and depth == 2 and 0 <= key < _LISTS:
            is_sound = starts[graphs, key] == 0
            if key == EDGES:
                firsts[graphs, key] = edge_count
                stop, edge_count, highest = read_edge_list(text, at, edges, edge_count)
                counts[graphs, key], implied[graphs] = edge_count - firsts[graphs, key], highest + 1
            else:
                firsts[graphs, key] = label_count
                stop, label_count = _read_labels(
                    text, at, size, label_starts, label_stops, label_count
                )
                counts[graphs, key] = label_count - firsts[graphs, key]
            starts[graphs, key], stops[graphs, key] = at, stop
            for letter in _NULL:
                outline[written] = letter
                written += 1
            at, is_sound = stop, is_sound and stop > 0
            continue
        elif byte in (_OPEN_LIST, _OPEN_OBJECT):
            depth += 1
            if depth == 2:
                is_sound, wants_key = byte == _OPEN_OBJECT, True
                key, member, keys_seen, hashes[graphs] = _OTHER_KEY, at, 0, 0
                starts[graphs], stops[graphs], counts[graphs], firsts[graphs] = 0, 0, 0, 0
        elif byte in (_COMMA, _CLOSE_LIST, _CLOSE_OBJECT):
            if depth == 2:
                if key < _LISTS:
                    hashes[graphs] += mix(hash_span(text, member, at))
                key, member, wants_key = _OTHER_KEY, at, byte == _COMMA
                if byte != _COMMA:
                    is_sound = starts[graphs, EDGES] > 0
                    outline_ends[graphs], ends[graphs] = written + 1, stop
                    graphs += 1
            depth -= byte != _COMMA
        at, written = stop, _copy(text, at, stop, outline, written)
    return (
        is_sound and depth == 0,
        outline[:written],
        outline_ends[:graphs],
        ends[:graphs],
        starts[:graphs],
        stops[:graphs],
        counts[:graphs],
        firsts[:graphs],
        edges[:edge_count],
        implied[:graphs],
        label_starts[:label_count],
        label_stops[:label_count],
        hashes[:graphs],
    )


@borrowing
def _copy(text: Array, start: int, stop: int, out: Array, written: int) -> int:
    for at in range(stop - start):
        out[np.uint64(written + at)] = text[np.uint64(start + at)]
    return written + stop - start


@compiled
def _fill_in(
    lines: Array, text: Array, starts: Ints, stops: Ints, has_blanks: bool
) -> tuple[Array, Ints]:
    out, bounds = np.empty(len(lines) + len(text), np.uint8), np.zeros(len(starts) + 1, np.int64)
    graph = written = 0
    for byte in lines:
        if byte == _NEWLINE:
            graph += 1
            bounds[graph] = written
        elif byte >= _LISTS:
            out[np.uint64(written)] = byte
            written += 1
        elif not has_blanks:
            written = _copy(text, starts[graph, byte], stops[graph, byte], out, written)
        else:
            at, stop = starts[graph, byte], stops[graph, byte]
            while at < stop:
                letter = text[np.uint64(at)]
                if letter == _QUOTE:
                    end = _past_string(text, at, stop)
                    at, written = end, _copy(text, at, end, out, written)
                else:
                    out[np.uint64(written)] = letter
                    at, written = at + 1, written + (letter > _SPACE)
    return out[:written], bounds
