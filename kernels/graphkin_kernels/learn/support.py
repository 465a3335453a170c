"""What a model keeps of the training graphs that its kernel predictors compare with."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from graphkin_kernels.arrays import Ints
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import Data
from graphkin_kernels.learn.predictors.base import KernelPredictor, Predictor
from graphkin_kernels.methods.base import Method
from graphkin_kernels.representations import Representation


class Kept(NamedTuple):
    anchors: Ints
    """Rising positions among the training graphs."""
    rows: Representation


@dataclass(frozen=True, eq=False)
class Support:
    embeddings: Mapping[str, Kept]
    """By `feature_version`, for the methods that have an embedding."""
    graphs: GraphBatch
    """For the other methods, with only the data that they read."""
    graph_anchors: Ints

    @classmethod
    def gather(
        cls,
        parts: Iterable[Predictor],
        batch: GraphBatch,
        embed: Callable[[Method, Ints], Representation],
    ) -> Self:
        """From the training graphs. `embed` gives a method's embeddings of some of them."""
        embedded, graph_anchors, use = anchors_needed(parts)
        # Dropping direction merges opposite edges, which each method must do in its own way.
        graphs = batch.take(graph_anchors).restricted({*use, "direction"})
        present = set(np.unique(np.append(graphs.node_labels, graphs.edge_labels)).tolist())
        label_parts = {key: graphs.label_parts[key] for key in present & graphs.label_parts.keys()}
        blanks = [None] * len(graphs)
        return cls(
            {
                method.feature_version: Kept(anchors, embed(method, anchors))
                for method, anchors in embedded
            },
            replace(graphs, ids=blanks, targets=blanks, label_parts=label_parts),
            graph_anchors,
        )

    def __len__(self) -> int:
        """The most graphs that any method compares with."""
        return max([len(self.graphs), *(len(kept.rows) for kept in self.embeddings.values())])

    def represent(self, method: Method, anchors: Ints) -> Representation:
        if not method.has_embedding:
            return method.represent(self.graphs.take(self.graph_anchors.searchsorted(anchors)))
        kept = self.embeddings[method.feature_version]
        if np.array_equal(anchors, kept.anchors):
            return kept.rows
        return kept.rows.take(kept.anchors.searchsorted(anchors))


def anchors_needed(parts: Iterable[Predictor]) -> tuple[list[tuple[Method, Ints]], Ints, set[Data]]:
    """The anchors of each distinct embedding; those needed as graphs, and the data read of them."""
    embedded: dict[str, tuple[Method, Ints]] = {}
    graph_anchors = none = np.zeros(0, np.int64)
    use: set[Data] = set()
    for part in parts:
        if not isinstance(part, KernelPredictor):
            continue
        for method in part.methods:
            if method.has_embedding:
                first, anchors = embedded.get(method.feature_version, (method, none))
                embedded[method.feature_version] = first, np.union1d(anchors, part.anchors)
            else:
                graph_anchors = np.union1d(graph_anchors, part.anchors)
                use.update(method.use)
    return list(embedded.values()), graph_anchors, use
