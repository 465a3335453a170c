"""From the JSON of compact graphs to the arrays of a batch, by way of the scanner."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw

from graphkin_kernels.arrays import Flags, Hashes, Ints, offsets_of
from graphkin_kernels.compiled import compiled
from graphkin_kernels.errors import InvalidGraph
from graphkin_kernels.graphs.batching import gradually
from graphkin_kernels.graphs.carried import BIT, Data
from graphkin_kernels.graphs.io.compact import CompactGraph, Label
from graphkin_kernels.graphs.io.edge_text import ListedEdges
from graphkin_kernels.graphs.io.flatten import Flattener
from graphkin_kernels.graphs.io.reader import LARGE_BYTES
from graphkin_kernels.graphs.io.scanner import EDGES, LISTS, Scanned, scan
from graphkin_kernels.graphs.json_text import PIECE_BYTES
from graphkin_kernels.graphs.labels import NO_LABEL, hash_labels, number_items
from graphkin_kernels.runtime.budget import checkpoint
from graphkin_kernels.runtime.lazy import lazy


class _Outline(CompactGraph):
    """What the scanner leaves of a graph."""

    edges: None  # type: ignore[assignment]
    node_labels: None = None
    edge_labels: None = None


_one_label = msgspec.json.Decoder(Label).decode
_all_outlines = msgspec.json.Decoder(list[_Outline]).decode
_is_list_end = re.compile(rb"[ \t\r\n]*\][ \t\r\n]*").fullmatch

SCAN_FAULTS = (ValueError, RecursionError, msgspec.DecodeError, InvalidGraph)
"""After any of these, `GraphReader` must read the graphs, or say what is wrong with them."""


def _scan_each(graphs: Any) -> Scanned | None:
    if not graphs or not set(map(type, graphs)) <= {Raw, bytes}:
        return None
    scanned = scan(b"[", b",".join(graphs), b"]")
    # Two texts must not pass for one graph, nor one for two.
    bounds = offsets_of(np.fromiter(map(len, graphs), np.int64, len(graphs)) + 1)
    if scanned and np.array_equal(bounds.searchsorted(scanned.ends), np.arange(1, len(bounds))):
        return scanned if (scanned.starts[:, EDGES] > bounds[:-1]).all() else None
    return None


def _decode_outlines(scanned: Scanned) -> list[CompactGraph]:
    """A run at a time, so that other threads get their turn. Raises ValueError if one is large."""
    text, ends = scanned.outline.data, scanned.outline_ends
    if np.diff(ends, prepend=0).max() > LARGE_BYTES or not _is_list_end(text[ends[-1] :]):
        raise ValueError("too large, or not a list")
    cuts = ends[np.flatnonzero(np.diff(ends // PIECE_BYTES, append=-1))].tolist()
    graphs: list[CompactGraph] = []
    for start, stop in pairwise([0, *cuts]):
        checkpoint()
        # A later run starts with a comma, so it gets a first item to follow.
        run = _all_outlines(b"".join((b'[{"edges":null}' * (start > 0), text[start:stop], b"]")))
        graphs += run[start > 0 :]
    if len(graphs) != len(ends):
        raise ValueError("not all are graphs")
    return graphs


class _Labels:
    """The distinct labels of nodes and edges, and for each label its place among them."""

    def __init__(self, scanned: Scanned) -> None:
        text, starts, stops = scanned.text, scanned.label_starts, scanned.label_stops
        self.numbers, firsts = number_items(np.frombuffer(text, np.uint8), starts, stops)
        places = zip(starts[firsts].tolist(), stops[firsts].tolist(), strict=True)
        self.texts = [text[start:stop] for start, stop in places]
        self.distinct = list(map(_one_label, gradually(self.texts)))


class ScannedFlattener(Flattener):
    """Its `graphs` have no edges and no labels. It raises one of `SCAN_FAULTS` at any trouble."""

    def __init__(
        self, texts: Raw | Sequence[Any], admit: Callable[[int], None] = lambda count: None
    ) -> None:
        """From the JSON of a list, or of each graph. `admit` is told their number first."""
        scanned = scan(memoryview(texts)) if isinstance(texts, Raw) else _scan_each(texts)
        if not scanned or not len(scanned.ends):
            raise ValueError("not compact graphs")
        admit(len(scanned.ends))
        self.scanned, graphs = scanned, _decode_outlines(scanned)
        listed = ListedEdges(
            offsets_of(scanned.counts[:, EDGES]), scanned.edges, scanned.implied_nodes
        )
        super().__init__(graphs, lambda position, field: f"graphs[{position}].{field}", listed)

    @lazy
    def labels(self) -> _Labels:
        return _Labels(self.scanned)

    @lazy
    def _distinct_hashes(self) -> Hashes:
        return hash_labels(self.labels.distinct, self.label_parts, self.first_entries)

    def _count_nodes(self, counts: list[int]) -> list[int]:
        labelled = self.scanned.counts[:, LISTS.index("node_labels")].tolist()
        given = [
            graph.num_nodes or labels or len(graph.node_attributes or graph.node_ids or ()) or least
            for graph, labels, least in zip(self.graphs, labelled, counts, strict=True)
        ]
        if (np.array(given) < np.maximum(self.scanned.implied_nodes, 1)).any():
            raise ValueError("too few nodes")
        return given

    def _labels(self, key: Data, counts: list[int]) -> Hashes:
        scanned, column, sizes = self.scanned, LISTS.index(key), np.array(counts)
        is_given = scanned.starts[:, column] > 0
        if (is_given & (scanned.counts[:, column] != sizes)).any():
            raise ValueError("too few or too many labels")
        firsts = np.where(is_given, scanned.firsts[:, column], -1)
        hashes, is_carried = _gather(self._distinct_hashes, self.labels.numbers, firsts, sizes)
        self.carries = (self.carries | is_carried * BIT[key]).tolist()
        return hashes


@compiled
def _gather(distinct: Hashes, numbers: Ints, firsts: Ints, sizes: Ints) -> tuple[Hashes, Flags]:
    """Each graph's run of labels, or no labels where its first is -1; and which graphs have any."""
    hashes, is_carried = np.zeros(sizes.sum(), np.uint64), np.zeros(len(sizes), np.bool_)
    at = 0
    for graph in range(len(sizes)):
        seen = NO_LABEL
        for item in range(sizes[graph] if firsts[graph] >= 0 else 0):
            label = distinct[np.uint64(numbers[np.uint64(firsts[graph] + item)])]
            hashes[np.uint64(at + item)], seen = label, seen | label
        at, is_carried[graph] = at + sizes[graph], seen != NO_LABEL
    return hashes, is_carried
