"""Edges straight from their JSON into an array, never as a Python object each."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from graphkin_kernels.arrays import Array, Ints, Nodes
from graphkin_kernels.compiled import borrowing, compiled

MOST_NODES = 2**31 - 1
_OPEN, _CLOSE, _COMMA, _ZERO, _NINE, _SPACE, _TAB, _NEWLINE, _RETURN = b"[],09 \t\n\r"
SHORTEST_EDGE = len("[0,1]")


class ListedEdges(NamedTuple):
    offsets: Ints
    edges: Nodes
    implied_nodes: Ints
    """For each graph, one more than the highest node that its edges name."""


def parse_edges(texts: Sequence[msgspec.Raw]) -> ListedEdges | None:
    """None unless each text is a list of pairs of node numbers, written as plain digits."""
    text = np.frombuffer(b"".join([*texts, b"\0"]), np.uint8)  # the last byte ends every scan
    offsets, edges, implied = _parse(text, np.array(list(map(len, texts)), np.int64))
    return ListedEdges(offsets, edges, implied) if len(offsets) else None


@borrowing
def past_blanks(text: Array, at: int) -> int:
    byte = text[np.uint64(at)]
    while byte == _SPACE or (byte < _SPACE and byte in (_TAB, _NEWLINE, _RETURN)):
        at += 1
        byte = text[np.uint64(at)]
    return at


@borrowing
def read_edge_list(text: Array, at: int, edges: Nodes, count: int) -> tuple[int, int, int]:
    """Add the list that opens `at` to the `count` edges so far. The text must end in a zero.

    Returns the place after the list or -1 at a fault, the new count, and the highest node.
    """
    at, highest = past_blanks(text, at + 1), -1
    more = text[at] != _CLOSE
    while more:
        for end in range(2):
            if text[np.uint64(at)] != (_COMMA if end else _OPEN):
                return -1, count, highest
            first = at = past_blanks(text, at + 1)
            node = 0
            while _ZERO <= text[np.uint64(at)] <= _NINE and node < MOST_NODES:
                node, at = 10 * node + (text[np.uint64(at)] - _ZERO), at + 1
            padded = (at > first + 1) & (text[np.uint64(first)] == _ZERO)
            if (at == first) | padded | (node >= MOST_NODES):
                return -1, count, highest
            edges[np.uint64(count), end], highest = node, max(highest, node)
            at = past_blanks(text, at)
        if text[np.uint64(at)] != _CLOSE:
            return -1, count, highest
        count, at = count + 1, past_blanks(text, at + 1)
        more = text[np.uint64(at)] == _COMMA
        at = past_blanks(text, at + more)
    return at + 1 if text[at] == _CLOSE else -1, count, highest


@compiled
def _parse(text: Array, lengths: Ints) -> tuple[Ints, Nodes, Ints]:
    """The offsets are empty at a fault."""
    offsets, implied = np.zeros(len(lengths) + 1, np.int64), np.zeros(len(lengths), np.int64)
    edges = np.empty((len(text) // SHORTEST_EDGE + 1, 2), np.int32)
    count, stop = 0, 0
    for graph in range(len(lengths)):
        at, stop = past_blanks(text, stop), stop + lengths[graph]
        if text[at] != _OPEN:
            return offsets[:0], edges, implied
        at, count, highest = read_edge_list(text, at, edges, count)
        if not (0 < at <= stop <= past_blanks(text, at)):
            return offsets[:0], edges, implied
        offsets[graph + 1], implied[graph] = count, highest + 1
    return offsets, edges[:count], implied
