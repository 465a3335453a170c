"""Edges straight from their JSON into an array, never as a Python object each."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from graphkin_kernels.arrays import Array, Ints, Nodes
from graphkin_kernels.compiled import compiled, inlined

MOST_NODES = 2**31 - 1
_OPEN, _CLOSE, _COMMA, _ZERO, _NINE, _SPACE, _TAB, _NEWLINE, _RETURN = b"[],09 \t\n\r"
_SHORTEST_EDGE = len("[0,1]")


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


@inlined
def _past_blanks(text: Array, at: int) -> int:
    byte = text[np.uint64(at)]
    while byte == _SPACE or (byte < _SPACE and byte in (_TAB, _NEWLINE, _RETURN)):
        at += 1
        byte = text[np.uint64(at)]
    return at


@compiled
def _parse(text: Array, lengths: Ints) -> tuple[Ints, Nodes, Ints]:
    """The offsets are empty at a fault."""
    offsets, implied = np.zeros(len(lengths) + 1, np.int64), np.zeros(len(lengths), np.int64)
    edges = np.empty((len(text) // _SHORTEST_EDGE + 1, 2), np.int32)
    count, stop = 0, 0
    for graph in range(len(lengths)):
        at, stop, highest = _past_blanks(text, stop), stop + lengths[graph], -1
        if text[at] != _OPEN:
            return offsets[:0], edges, implied
        at = _past_blanks(text, at + 1)
        more = text[at] != _CLOSE
        while more:
            for end in range(2):
                if text[np.uint64(at)] != (_COMMA if end else _OPEN):
                    return offsets[:0], edges, implied
                first = at = _past_blanks(text, at + 1)
                node = 0
                while _ZERO <= text[np.uint64(at)] <= _NINE and node < MOST_NODES:
                    node, at = 10 * node + (text[np.uint64(at)] - _ZERO), at + 1
                padded = (at > first + 1) & (text[np.uint64(first)] == _ZERO)
                if (at == first) | padded | (node >= MOST_NODES):
                    return offsets[:0], edges, implied
                edges[np.uint64(count), end], highest = node, max(highest, node)
                at = _past_blanks(text, at)
            if text[np.uint64(at)] != _CLOSE:
                return offsets[:0], edges, implied
            count, at = count + 1, _past_blanks(text, at + 1)
            more = text[np.uint64(at)] == _COMMA
            at = _past_blanks(text, at + more)
        if text[at] != _CLOSE or not at < stop <= _past_blanks(text, at + 1):
            return offsets[:0], edges, implied
        offsets[graph + 1], implied[graph] = count, highest + 1
    return offsets, edges[:count], implied
