"""What makes an `Index` serve exact matches: a method, its comparator and its searcher."""

from typing import Any, Literal, Self

import numpy as np

from graphkin_kernels.arrays import Floats
from graphkin_kernels.compare.base import Comparator
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import ALL_DATA
from graphkin_kernels.match.coded_graphs import CodedGraphs
from graphkin_kernels.match.identity import identity_classes, quick_invariants
from graphkin_kernels.match.screen import fingerprint_columns
from graphkin_kernels.methods.base import Cost, Handling, Method
from graphkin_kernels.runtime.lazy import lazy
from graphkin_kernels.search.pairwise import Scanner
from graphkin_kernels.search.searcher import prefixed, under

_STEPS_PER_ITEM, _BYTES_PER_ITEM = 60.0, 30.0


class MatchSearcher(Scanner[CodedGraphs]):
    """Holds the graphs, a fingerprint of each for containment, and an invariant for identity."""

    @classmethod
    def build(cls, comparator: Comparator[Any], rows: CodedGraphs) -> Self:
        screens = {"columns": fingerprint_columns(rows), "invariants": quick_invariants(rows)}
        return cls(comparator, prefixed("rows", rows.arrays()) | screens)

    @lazy
    def _rows(self) -> CodedGraphs:
        return CodedGraphs.from_arrays(under("rows", self.arrays))

    @property
    def graphs(self) -> CodedGraphs:
        return self._rows


class Identical(Comparator[CodedGraphs]):
    """1 for graphs that are proved identical, and otherwise 0."""

    searcher = "graphkin_kernels.search.match_searcher:MatchSearcher"

    @property
    def name(self) -> str:
        return "identical"

    def steps(self, left: CodedGraphs, right: CodedGraphs | None) -> float:
        right = left if right is None else right
        return _STEPS_PER_ITEM * float(left.sizes.sum() + right.sizes.sum()) + len(left) * len(
            right
        )

    def matrix(self, left: CodedGraphs, right: CodedGraphs | None, *, normalize: bool) -> Floats:
        both = CodedGraphs.concatenate([left, left if right is None else right])
        firsts = identity_classes(both).firsts
        scores: Floats = np.equal.outer(firsts[: len(left)], firsts[len(left) :]).astype(float)
        return scores


class MatchMethod(Method):
    """Represents graphs for exact matches. Requests cannot name it, as it grades no likeness."""

    name: Literal["match"] = "match"

    reads = ALL_DATA
    handling = Handling(direction="kept", loops="kept", parallel_edges="each counts")

    def _cost(self, batch: GraphBatch) -> Cost:
        items = batch.node_counts + 2 * batch.edge_counts
        return Cost(_STEPS_PER_ITEM * items, _BYTES_PER_ITEM * items)

    def _represent(self, batch: GraphBatch) -> CodedGraphs:
        return CodedGraphs.of(batch)

    @property
    def representation(self) -> type[CodedGraphs]:
        return CodedGraphs

    @property
    def comparator(self) -> Comparator[Any]:
        return Identical()


MATCH = MatchMethod()
