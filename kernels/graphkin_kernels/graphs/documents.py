"""Many graphs from their compact JSON, with no Python object for an edge or a label.

This is for storing and indexing, which need a batch and each graph's id, target and metadata. What
the quick way does not take, every fault included, is left to `GraphReader`.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw

from graphkin_kernels.arrays import Flags, Hashes, Ints, offsets_of
from graphkin_kernels.compiled import compiled
from graphkin_kernels.errors import InvalidGraph
from graphkin_kernels.graphs.batch import GraphBatch, GraphReader, flattened
from graphkin_kernels.graphs.batching import gradually
from graphkin_kernels.graphs.carried import BIT, Data
from graphkin_kernels.graphs.io.compact import CompactGraph, Label
from graphkin_kernels.graphs.io.edge_text import ListedEdges
from graphkin_kernels.graphs.io.flatten import Flattener
from graphkin_kernels.graphs.io.reader import DEFAULT_PLACES, LARGE_BYTES
from graphkin_kernels.graphs.io.scanner import EDGES, LISTS, MARKS, Scanned, scan
from graphkin_kernels.graphs.json_text import PIECE_BYTES
from graphkin_kernels.graphs.labels import NO_LABEL, hash_labels, number_items
from graphkin_kernels.runtime.budget import checkpoint
from graphkin_kernels.runtime.lazy import lazy


class Header(msgspec.Struct, gc=False):
    """What a document says about its graph, beside the graph itself."""

    id: Any = None
    target: Any = None
    metadata: dict[str, Any] | None = None


class _TextGraph(CompactGraph):
    """Its labels stay JSON, as its edges do. They are None where the key is absent."""

    node_labels: Raw = None  # type: ignore[assignment]
    edge_labels: Raw = None  # type: ignore[assignment]


class _Outline(CompactGraph):
    """What the scanner leaves of a graph."""

    edges: None  # type: ignore[assignment]
    node_labels: None = None
    edge_labels: None = None


_encode = msgspec.json.Encoder().encode
_encode_lines = msgspec.json.Encoder().encode_lines
_one_whole = msgspec.json.Decoder(CompactGraph).decode
_one_header = msgspec.json.Decoder(Header).decode
_one_graph = msgspec.json.Decoder(_TextGraph).decode
_one_label = msgspec.json.Decoder(Label).decode
_all_outlines = msgspec.json.Decoder(list[_Outline]).decode
_is_list_end = re.compile(rb"[ \t\r\n]*\][ \t\r\n]*").fullmatch


@dataclass
class Documents:
    """Valid graphs, as a batch and as what is stored."""

    graphs: list[CompactGraph]
    """Their edges and labels may be missing: read those from the batch."""
    batch: GraphBatch

    @property
    def metadata(self) -> list[dict[str, Any] | None]:
        return [graph.metadata for graph in self.graphs]

    def structure_hashes(self) -> Hashes:
        """For stored graphs, a hash of all but the id, target and metadata."""
        scanned = scan(b"[", b",".join(self.encoded()), b"]")
        assert scanned
        return scanned.hashes

    def encoded(self) -> list[bytes]:
        """The graphs as they are stored: in one spelling, whatever blanks and escapes they had."""
        for graph in gradually(self.graphs):
            graph.edges = Raw(msgspec.json.format(graph.edges, indent=-1))
        return list(map(_encode, gradually(self.graphs)))


@dataclass
class _ScannedDocuments(Documents):
    scanned: Scanned
    labels: "_Labels"

    def structure_hashes(self) -> Hashes:
        return self.scanned.hashes.copy()  # or it would keep the scanner's spare room

    def encoded(self) -> list[bytes]:
        for column, (key, mark) in enumerate(zip(LISTS, map(Raw, MARKS), strict=True)):
            for graph in compress(gradually(self.graphs), self.scanned.starts[:, column].tolist()):
                setattr(graph, key, mark)
        texts = self.scanned.with_lists(_encode_lines(gradually(self.graphs)))
        pairs = zip(gradually(self.labels.distinct), self.labels.texts, strict=True)
        if all(_encode(label) == msgspec.json.format(text, indent=-1) for label, text in pairs):
            return texts
        return [_encode(_one_whole(text)) for text in texts]


def decode_outline(document: bytes) -> CompactGraph:
    """A valid compact graph, with its edges and labels left as JSON, to be changed and encoded."""
    return _one_graph(document)


def read_headers(documents: Sequence[bytes]) -> list[Header]:
    return [_one_header(document) for document in documents]


def read_documents(documents: Sequence[bytes]) -> Documents:
    """Graphs in the compact form, each given as its JSON. A bad one raises `InvalidGraph`."""
    if found := read_if_compact(documents):
        return found
    reader = GraphReader()
    reader.extend(list(map(Raw, documents)), "graphs")
    return Documents(reader.graphs, reader.batch())


def read_if_compact(
    graphs: Raw | Sequence[Raw | bytes], admit: Callable[[int], None] = lambda count: None
) -> Documents | None:
    """From the JSON of a list, or of each graph. None unless all are valid and compact.

    `admit` is told how many there are before any is decoded, and may raise.
    """
    scanned = scan(memoryview(graphs)) if isinstance(graphs, Raw) else _scan_each(graphs)
    if not scanned or not len(scanned.ends):
        return None
    admit(len(scanned.ends))
    try:
        outlines = _decode_outlines(scanned)
        flattener = _ScannedFlattener(outlines, scanned)
        batch = flattened(flattener, DEFAULT_PLACES)
    except (ValueError, RecursionError, msgspec.DecodeError, InvalidGraph):
        return None
    return _ScannedDocuments(outlines, batch, scanned, flattener.labels)


def _scan_each(graphs: Sequence[Raw | bytes]) -> Scanned | None:
    if not set(map(type, graphs)) <= {Raw, bytes}:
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


class _ScannedFlattener(Flattener):
    """For outlines. It raises a bare ValueError at the faults of their edges and labels."""

    def __init__(self, graphs: list[CompactGraph], scanned: Scanned) -> None:
        self._scanned = scanned
        listed = ListedEdges(
            offsets_of(scanned.counts[:, EDGES].copy()), scanned.edges, scanned.implied_nodes
        )
        super().__init__(graphs, lambda position, field: f"graphs[{position}].{field}", listed)

    @lazy
    def labels(self) -> _Labels:
        return _Labels(self._scanned)

    @lazy
    def _distinct_hashes(self) -> Hashes:
        return hash_labels(self.labels.distinct, self.label_parts, self.first_entries)

    def _count_nodes(self, counts: list[int]) -> list[int]:
        labelled = self._scanned.counts[:, LISTS.index("node_labels")].tolist()
        given = [
            graph.num_nodes or labels or len(graph.node_attributes or graph.node_ids or ()) or least
            for graph, labels, least in zip(self.graphs, labelled, counts, strict=True)
        ]
        if (np.array(given) < np.maximum(self._scanned.implied_nodes, 1)).any():
            raise ValueError("too few nodes")
        return given

    def _labels(self, key: Data, counts: list[int]) -> Hashes:
        scanned, column, sizes = self._scanned, LISTS.index(key), np.array(counts)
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
