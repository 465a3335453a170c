"""A pattern: a graph whose labels say what they accept, and perhaps a query for RDKit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import msgspec
import numpy as np

from graphkin_kernels.arrays import Flags, Hashes, Ints, Nodes
from graphkin_kernels.compiled import compiled
from graphkin_kernels.errors import InvalidGraph
from graphkin_kernels.graphs.batch import GraphBatch, GraphReader
from graphkin_kernels.graphs.io.compact import CompactGraph
from graphkin_kernels.graphs.io.node_link import DEFAULT_FIELDS, Fields
from graphkin_kernels.graphs.labels import NO_LABEL, canonical, labels_by_hash
from graphkin_kernels.hashing import hash_text
from graphkin_kernels.match.coded_graphs import Arcs, CodedLabels, arcs_of
from graphkin_kernels.match.screen import ANY
from graphkin_kernels.runtime.budget import require
from graphkin_kernels.runtime.validation import validated
from graphkin_kernels.runtime.warnings import warn

if TYPE_CHECKING:
    from graphkin_kernels.match.molecules import MoleculeQuery

ATOM_ENTRIES = 6
"""In the label that the readers give an atom."""
_encode = msgspec.json.Encoder().encode


class LabelTests(NamedTuple):
    """The distinct labels of a pattern's nodes or edges, as the entries that each asks for."""

    labels: list[Any]
    offsets: Ints
    positions: Ints
    wanted: Hashes
    """For each test: the entry's hash in a list, and its hash as a label on its own."""

    @classmethod
    def of(cls, labels: Sequence[Any]) -> tuple[Self, Nodes]:
        """The tests, and each label's number among them."""
        keys = list(map(_encode, labels))  # a dict would take True for 1
        distinct = dict(zip(keys, labels, strict=True))
        numbers = {key: number for number, key in enumerate(distinct)}
        offsets, positions, wanted = [0], [], []
        for label in distinct.values():
            for position, entry in enumerate(label if isinstance(label, list | tuple) else [label]):
                if entry is not None:
                    positions.append(position)
                    wanted.append(_entry_hashes(position, entry))
            offsets.append(len(positions))
        tests = cls(
            list(distinct.values()),
            np.array(offsets, np.int64),
            np.array(positions, np.int64),
            np.array(wanted, np.uint64).reshape(-1, 2),
        )
        return tests, np.array([numbers[key] for key in keys], np.int32)

    def against(self, labels: CodedLabels, counts: Ints) -> tuple[Flags, Hashes, Ints]:
        """Which of a vocabulary each label accepts, their first entry, and the sum of `counts`."""
        cells = len(self.labels) * len(labels.vocabulary)
        cure = "use a pattern with fewer distinct labels"
        require(3.0 * cells, cells, work="comparing the pattern's labels", cure=cure)
        return _accepted(*self[1:], labels.entry_offsets, labels.entries, counts)


@lru_cache(4096, typed=True)
def _entry_hashes(position: int, entry: Any) -> tuple[np.uint64, np.uint64]:
    alone = ANY if position else hash_text(canonical(entry))
    return hash_text(canonical((position, entry))), alone


@compiled
def _accepted(
    offsets: Ints, positions: Ints, wanted: Hashes, starts: Ints, entries: Hashes, counts: Ints
) -> tuple[Flags, Hashes, Ints]:
    labels, codes = len(offsets) - 1, len(starts) - 1
    accepts, heads = np.zeros((labels, codes), np.bool_), np.full(labels, NO_LABEL)
    frequencies = np.zeros(labels, np.int64)
    for label in range(labels):
        for code in range(codes):
            passes = True
            for test in range(offsets[label], offsets[label + 1]):
                at = starts[code] + positions[test]
                passes = passes and at < starts[code + 1]
                passes = passes and (
                    entries[at] == wanted[test, 0] or entries[at] == wanted[test, 1]
                )
            if passes:
                head = entries[starts[code]]
                heads[label] = ANY if frequencies[label] and heads[label] != head else head
                accepts[label, code] = True
                frequencies[label] += counts[code]
    return accepts, heads, frequencies


@dataclass(frozen=True, eq=False)
class Pattern:
    """What `find_matches` looks for. Make it with `read`."""

    graph: GraphBatch | None
    """As given, for the relation `identical`. A SMARTS has none."""
    arcs: Arcs
    node_tests: LabelTests
    edge_tests: LabelTests
    query: "MoleculeQuery | None" = None
    """If there is one, the rest only rules graphs out, and RDKit judges those that remain."""

    @classmethod
    def read(cls, pattern: Any, fields: Mapping[str, Any] | None = None) -> Self:
        """From `{"smarts": text}`, or any one graph that `GraphBatch.from_graphs` takes."""
        keys = validated(Fields, fields, "fields") if fields else DEFAULT_FIELDS
        reader = GraphReader(keys, converts=True)
        found = cls.read_with(reader, pattern)
        warn(*reader.warnings())
        return found

    @classmethod
    def read_with(cls, reader: GraphReader, pattern: Any) -> Self:
        """As `read`, through a reader that is still empty."""
        if isinstance(pattern, Mapping) and "smarts" in pattern:
            return cls._from_smarts(pattern)
        reader.add(pattern, "pattern")
        batch, graph = reader.batch(), reader.graphs[0]
        nodes: Sequence[Any] = graph.node_labels or [None] * len(batch.node_labels)
        edges = _in_batch_order(graph.edge_labels, batch)
        if not _is_molecule(graph):
            return cls._of(batch, nodes, edges, batch)
        query = None
        # Only atoms in brackets are isotopes, radicals or hydrogens, which labels do not show.
        if "[" in (graph.metadata or {})["smiles"]:
            query = _molecules().MoleculeQuery.if_needed(batch)
        # RDKit's rules: an element, and a charge if there is one. `~` is any bond.
        nodes = [
            [atom[0], None, atom[2]] if atom[2] and atom[0] != "*" else atom[0] for atom in nodes
        ]
        edges = [None if bond == "unspecified" else bond for bond in edges]
        return cls._of(batch, nodes, edges, batch, query)

    @classmethod
    def _from_smarts(cls, pattern: Mapping[str, Any]) -> Self:
        if len(pattern) > 1 or not isinstance(pattern["smarts"], str):
            cure = 'write {"smarts": "[OX2H]c"} and nothing else'
            raise InvalidGraph("pattern", "not a SMARTS pattern", cure)
        query = _molecules().MoleculeQuery.from_smarts(pattern["smarts"])
        outline = query.outline()
        batch = GraphBatch.from_graphs([outline])
        edges = _in_batch_order(outline["edge_labels"], batch)
        return cls._of(batch, outline["node_labels"], edges, None, query)

    @classmethod
    def _of(
        cls,
        shape: GraphBatch,
        node_labels: Sequence[Any],
        edge_labels: Sequence[Any],
        graph: GraphBatch | None,
        query: "MoleculeQuery | None" = None,
    ) -> Self:
        starts, neighbours, edges, directions = arcs_of(shape)
        (node_tests, node_codes), (edge_tests, codes) = map(
            LabelTests.of, (node_labels, edge_labels)
        )
        arcs = Arcs(shape.node_offsets, node_codes, starts, neighbours, codes[edges], directions)
        return cls(graph, arcs, node_tests, edge_tests, query)


def _in_batch_order(labels: Sequence[Any] | None, batch: GraphBatch) -> list[Any]:
    """A batch sorts its edges, and keeps only hashes of their labels."""
    by_hash = labels_by_hash(labels or [])
    return [by_hash.get(label) for label in batch.edge_labels.tolist()]


def _is_molecule(graph: CompactGraph) -> bool:
    """Whether it is as the readers of molecules made it."""
    return isinstance((graph.metadata or {}).get("smiles"), str) and all(
        isinstance(label, tuple) and len(label) == ATOM_ENTRIES and None not in label
        for label in graph.node_labels or [None]
    )


def _molecules() -> Any:
    try:
        from graphkin_kernels.match import molecules
    except ImportError:
        cure = "install it where Graphkin runs: pip install rdkit"
        raise InvalidGraph("pattern", "this pattern needs RDKit", cure) from None
    return molecules
