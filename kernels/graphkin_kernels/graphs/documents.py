"""Many graphs from their compact JSON, with no Python object for an edge or a label.

This is for storing and indexing, which need a batch and each graph's id, target and metadata. What
the quick way does not take, every fault included, is left to `GraphReader`.
"""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw
from xxhash import xxh3_64_intdigest

from graphkin_kernels.arrays import Hashes, offsets_of
from graphkin_kernels.errors import InvalidGraph
from graphkin_kernels.graphs.batch import GraphBatch, GraphReader, flattened
from graphkin_kernels.graphs.batching import gradually
from graphkin_kernels.graphs.carried import BIT, Data
from graphkin_kernels.graphs.io.compact import CompactGraph
from graphkin_kernels.graphs.io.flatten import Flattener
from graphkin_kernels.graphs.io.label_text import parse_labels
from graphkin_kernels.graphs.io.reader import DEFAULT_PLACES, LARGE_BYTES
from graphkin_kernels.graphs.json_text import enclosed, split_list
from graphkin_kernels.graphs.labels import NO_LABEL, hash_labels
from graphkin_kernels.runtime.budget import checkpoint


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
_one_header = msgspec.json.Decoder(Header).decode
_one_graph = msgspec.json.Decoder(_TextGraph).decode
_all_graphs = msgspec.json.Decoder(list[_TextGraph]).decode
_structure_of = attrgetter(
    *(key for key in CompactGraph.__struct_fields__ if key not in Header.__struct_fields__)
)


class Documents(NamedTuple):
    graphs: list[CompactGraph]
    """Their labels may still be JSON text: read those from the batch."""
    batch: GraphBatch
    spellings: Sequence[tuple[Any, bytes]] = ()
    """Each distinct label that is still text, and how it was written."""

    @property
    def metadata(self) -> list[dict[str, Any] | None]:
        return [graph.metadata for graph in self.graphs]

    def structure_hashes(self) -> Hashes:
        """For stored graphs, a hash of all but the id, target and metadata."""
        texts = map(_encode, map(_structure_of, gradually(self.graphs)))
        return np.fromiter(map(xxh3_64_intdigest, texts), np.uint64, len(self.graphs))

    def encoded(self) -> list[bytes]:
        """The graphs as they are stored: in one spelling, whatever blanks and escapes they had."""
        texts = [_encode(graph) for graph in self.graphs]
        odd = [(label, text) for label, text in self.spellings if _encode(label) != text]
        if any(_encode(label) != msgspec.json.format(text, indent=-1) for label, text in odd):
            texts = [_encode(msgspec.json.decode(text, type=CompactGraph)) for text in texts]
        edges = b"".join([graph.edges for graph in self.graphs])
        if odd or any(blank in edges for blank in b" \t\r\n"):
            return [msgspec.json.format(text, indent=-1) for text in texts]
        return texts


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
    """From the JSON of a list, or of each graph. None unless all are valid, compact and not huge.

    `admit` is told how many there are before any is decoded, and may raise.
    """
    try:
        decoded = _decoded(graphs, admit)
        if not decoded:
            return None
        flattener = _TextFlattener(decoded)
        return Documents(decoded, flattened(flattener, DEFAULT_PLACES), flattener.spellings)
    except (ValueError, RecursionError, msgspec.DecodeError, InvalidGraph):
        return None


def _decoded(
    graphs: Raw | Sequence[Raw | bytes], admit: Callable[[int], None]
) -> list[CompactGraph] | None:
    if not isinstance(graphs, Raw):
        admit(len(graphs))
        if not set(map(type, graphs)) <= {Raw, bytes}:
            return None
        is_small = max(map(len, graphs), default=0) <= LARGE_BYTES
        return [_one_graph(graph) for graph in gradually(graphs)] if is_small else None
    split = split_list(memoryview(graphs))
    if not split or max(map(len, split.pieces)) > LARGE_BYTES:
        return None
    admit(split.items)
    decoded: list[CompactGraph] = []
    for run in split.pieces:
        checkpoint()
        decoded += _all_graphs(enclosed(run, b"[]"))
    return decoded


class _TextFlattener(Flattener):
    """For `_TextGraph`s. It raises a bare ValueError at their labels' faults."""

    def __init__(self, graphs: list[Any]) -> None:
        self._listed = {
            "node_labels": parse_labels([graph.node_labels for graph in graphs]),
            "edge_labels": parse_labels([graph.edge_labels for graph in graphs]),
        }
        self.spellings = [
            pair
            for listed in self._listed.values()
            for pair in zip(listed.distinct, listed.spellings, strict=True)
        ]
        super().__init__(graphs, lambda position, field: f"graphs[{position}].{field}")

    def _count_nodes(self, counts: list[int]) -> list[int]:
        labelled = self._listed["node_labels"].counts.tolist()
        given = [
            graph.num_nodes or labels or len(graph.node_attributes or graph.node_ids or ()) or least
            for graph, labels, least in zip(self.graphs, labelled, counts, strict=True)
        ]
        if (np.array(given) < np.maximum(counts, 1)).any():
            raise ValueError("too few nodes")
        return given

    def _labels(self, key: Data, counts: list[int]) -> Hashes:
        listed, sizes = self._listed[key], np.array(counts)
        is_given = listed.counts == sizes
        if any(getattr(self.graphs[at], key) for at in np.flatnonzero(~is_given).tolist()):
            raise ValueError("too few or too many labels")
        distinct = hash_labels(listed.distinct, self.label_parts, self.first_entries)
        hashes = distinct.take(listed.numbers)
        is_carried = listed.counts > 0
        if NO_LABEL in distinct:
            labelled_before = offsets_of(hashes != NO_LABEL)
            is_carried = np.diff(labelled_before[offsets_of(listed.counts)]) > 0
        self.carries = (self.carries | is_carried * BIT[key]).tolist()
        if is_given.all():
            return hashes
        filled = np.zeros(sizes.sum(), np.uint64)
        filled[np.repeat(is_given, sizes)] = hashes
        return filled
