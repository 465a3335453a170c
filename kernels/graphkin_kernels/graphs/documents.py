"""Many graphs from their compact JSON, with no Python object for an edge or a label.

This is for storing and indexing, which need a batch and each graph's id, target and metadata. What
the quick way does not take, every fault included, is left to `GraphReader`.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from typing import Any

import msgspec
from msgspec import Raw

from graphkin_kernels.arrays import Hashes
from graphkin_kernels.graphs.batch import GraphBatch, GraphReader, flattened
from graphkin_kernels.graphs.batching import gradually
from graphkin_kernels.graphs.io.compact import CompactGraph
from graphkin_kernels.graphs.io.scanned import SCAN_FAULTS, ScannedFlattener
from graphkin_kernels.graphs.io.scanner import LISTS, MARKS, scan


class Header(msgspec.Struct, gc=False):
    """What a document says about its graph, beside the graph itself."""

    id: Any = None
    target: Any = None
    metadata: dict[str, Any] | None = None


class _TextGraph(CompactGraph):
    """Its labels stay JSON, as its edges do. They are None where the key is absent."""

    node_labels: Raw = None  # type: ignore[assignment]
    edge_labels: Raw = None  # type: ignore[assignment]


_encode = msgspec.json.Encoder().encode
_encode_lines = msgspec.json.Encoder().encode_lines
_one_whole = msgspec.json.Decoder(CompactGraph).decode
_one_header = msgspec.json.Decoder(Header).decode
_one_graph = msgspec.json.Decoder(_TextGraph).decode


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
    source: ScannedFlattener

    def structure_hashes(self) -> Hashes:
        return self.source.scanned.hashes.copy()  # or it would keep the scanner's spare room

    def encoded(self) -> list[bytes]:
        for column, (key, mark) in enumerate(zip(LISTS, map(Raw, MARKS), strict=True)):
            for graph in compress(
                gradually(self.graphs), self.source.scanned.starts[:, column].tolist()
            ):
                setattr(graph, key, mark)
        texts = self.source.scanned.with_lists(_encode_lines(gradually(self.graphs)))
        pairs = zip(gradually(self.source.labels.distinct), self.source.labels.texts, strict=True)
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
    with suppress(*SCAN_FAULTS):
        flattener = ScannedFlattener(graphs, admit)
        return _ScannedDocuments(list(flattener.graphs), flattened(flattener), flattener)
    return None
