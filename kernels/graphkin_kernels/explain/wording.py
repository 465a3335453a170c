"""Short descriptions of substructures, in the caller's own labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from graphkin_kernels.arrays import Ints
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.io.compact import CompactGraph
from graphkin_kernels.graphs.labels import labels_by_hash
from graphkin_kernels.runtime.lazy import lazy

_LONGEST_TEXT, _LONGEST_LABEL, _MOST_VISITS = 80, 24, 300
_TIMES = "\N{MULTIPLICATION SIGN}"
_BONDS = {"single": "", "aromatic": "", "double": "=", "triple": "≡"}


class _TooBig(Exception):
    pass


class Wording:
    """`batch` holds the two `graphs`, without the data that the method leaves unread."""

    def __init__(self, graphs: Sequence[CompactGraph], batch: GraphBatch) -> None:
        self._graphs, self._batch = graphs, batch
        self._first = batch.take([0])
        self._visits = 0

    def neighbourhood(self, node: int, depth: int) -> str:
        """What a node of the first graph sees, as a tree such as `C(=O, CH2(CH3), OH)`.

        A tree that is too big is cut off at the last depth that fits.
        """
        text = self._tree(node, 0, -1)
        for shown in range(1, depth + 1):
            self._visits = 0
            try:
                deeper = self._tree(node, shown, -1)
            except _TooBig:
                return text + " …"
            if deeper == text:
                break
            text = deeper
        return text

    def counterparts(self, first: Ints, second: Ints) -> str:
        """The labels of some nodes of each graph, such as `C, O ≈ N`."""
        sides = [
            _clip(_tally(self._label(graph, node) for node in nodes.tolist()), _LONGEST_TEXT // 2)
            for graph, nodes in enumerate((first, second))
        ]
        return " ≈ ".join(sides)

    def node_label(self, graph: int, node: int) -> Any:
        """As the caller gave it; None if there is none, or the method does not read it."""
        labels = self._graphs[graph].node_labels
        return labels[node] if labels and "node_labels" in self._batch.carried else None

    def edge_label(self, hashed: int) -> Any:
        """The label with this hash, since a batch has its edges in another order."""
        return self._edge_labels.get(hashed)

    def _tree(self, node: int, depth: int, entered_by: int) -> str:
        graph = self._first
        label = self._label(0, node) if "node_labels" in graph.carried else "•"
        if not depth:
            return label
        ways = (
            {"→": graph.outgoing, "←": graph.incoming}
            if graph.directed[0]
            else {"": graph.outgoing}
        )
        branches = []
        for arrow, (starts, neighbours, edges) in ways.items():
            self._visits += starts[node + 1] - starts[node]
            if self._visits > _MOST_VISITS:
                raise _TooBig
            for arc in range(starts[node], starts[node + 1]):
                if edges[arc] != entered_by:
                    edge = self._edge_texts.get(int(graph.edge_labels[edges[arc]]), "")
                    branches.append(
                        arrow + edge + self._tree(neighbours[arc], depth - 1, edges[arc])
                    )
        text = f"{label}({_tally(branches)})" if branches else label
        if len(text) > _LONGEST_TEXT:
            raise _TooBig
        return text

    def _label(self, graph: int, node: int) -> str:
        if node == self._batch.node_counts[graph]:
            return "virtual node"
        labels = self._graphs[graph].node_labels
        if not labels or labels[node] is None:
            return "•"
        return as_atom(labels[node]) or _as_text(labels[node])

    @lazy
    def _edge_labels(self) -> dict[int, Any]:
        first, second = (labels_by_hash(graph.edge_labels or []) for graph in self._graphs)
        return second | first

    @lazy
    def _edge_texts(self) -> dict[int, str]:
        is_molecule = all(map(as_atom, self._graphs[0].node_labels or [None]))
        bonds = _BONDS if is_molecule else {}
        by_hash = self._edge_labels
        texts = {key: _as_text(label) for key, label in by_hash.items() if label is not None}
        return {key: bonds.get(text, f"[{text}] ") for key, text in texts.items()}


def _tally(texts: Iterable[str]) -> str:
    counts = sorted(Counter(texts).items())
    return ", ".join(text if count == 1 else f"{count}{_TIMES}{text}" for text, count in counts)


def as_atom(label: Any) -> str | None:
    """A label that the molecule readers made, as CH3, ring NH2+ or, if aromatic, cH."""
    match label:
        case [str(element), int(), int(charge), int(hydrogens), 0 | 1 as aromatic, 0 | 1 as ring]:
            text = element.lower() if aromatic else "ring " * ring + element
            text += {0: "", 1: "H"}.get(hydrogens, f"H{hydrogens}")
            text += {0: "", 1: "+", -1: "-"}.get(charge, f"{charge:+}")
            return _clip(text, _LONGEST_LABEL)
    return None


def _as_text(label: Any) -> str:
    text = label if isinstance(label, str) else msgspec.json.encode(label).decode()
    return _clip(text, _LONGEST_LABEL)


def _clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
