"""The JSON forms of a graph, their validation, and GraphBatch."""

from graphkin_kernels.graphs.batch import GraphBatch, GraphReader
from graphkin_kernels.graphs.documents import (
    Documents,
    decode_outline,
    read_documents,
    read_headers,
    read_if_compact,
)
from graphkin_kernels.graphs.io.compact import (
    Attributes,
    CompactGraph,
    GraphId,
    Label,
    StoredGraph,
    parse_fallback,
)
from graphkin_kernels.graphs.io.node_link import DEFAULT_FIELDS, Fields
from graphkin_kernels.graphs.io.smiles import SmilesGraph
from graphkin_kernels.graphs.labels import canonical, labels_by_hash

__all__ = [
    "DEFAULT_FIELDS",
    "Attributes",
    "CompactGraph",
    "Documents",
    "Fields",
    "GraphBatch",
    "GraphId",
    "GraphReader",
    "Label",
    "SmilesGraph",
    "StoredGraph",
    "canonical",
    "decode_outline",
    "labels_by_hash",
    "parse_fallback",
    "read_documents",
    "read_headers",
    "read_if_compact",
]
