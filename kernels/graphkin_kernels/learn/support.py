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


class SupportEmbeddings(NamedTuple):
    indices: Ints
    """Rising positions among the training graphs."""
    rows: Representation


@dataclass(frozen=True, eq=False)
class Support:
    embeddings: Mapping[str, SupportEmbeddings]
    """By `feature_version`, for the methods that have an embedding."""
    graphs: GraphBatch
    """For the other methods, with only the data that they read."""
    graph_indices: Ints

    @classmethod
    def gather(
        cls,
        predictors: Iterable[Predictor],
        batch: GraphBatch,
        embed: Callable[[Method, Ints], Representation],
    ) -> Self:
        """What `predictors` need of the training `batch`. `embed` embeds some of its rows."""
        embedded, graph_indices, use = support_needed(predictors)
        # Dropping direction merges opposite edges, which each method must do in its own way.
        graphs = batch.take(graph_indices).restricted({*use, "direction"})
        present = set(np.unique(np.append(graphs.node_labels, graphs.edge_labels)).tolist())
        label_parts = {key: graphs.label_parts[key] for key in present & graphs.label_parts.keys()}
        blanks = [None] * len(graphs)
        return cls(
            {
                method.feature_version: SupportEmbeddings(indices, embed(method, indices))
                for method, indices in embedded
            },
            replace(graphs, ids=blanks, targets=blanks, label_parts=label_parts),
            graph_indices,
        )

    def __len__(self) -> int:
        """The most graphs that any method compares with."""
        return max([len(self.graphs), *(len(kept.rows) for kept in self.embeddings.values())])

    def represent(self, method: Method, indices: Ints) -> Representation:
        if not method.has_embedding:
            return method.represent(self.graphs.take(self.graph_indices.searchsorted(indices)))
        kept = self.embeddings[method.feature_version]
        if np.array_equal(indices, kept.indices):
            return kept.rows
        return kept.rows.take(kept.indices.searchsorted(indices))


def support_needed(
    predictors: Iterable[Predictor],
) -> tuple[list[tuple[Method, Ints]], Ints, set[Data]]:
    """Which training graphs a model must keep.

    Returns each distinct embedding's method with the positions of its graphs, the positions of
    those that are needed whole, and the kinds of data read from the latter.
    """
    embedded: dict[str, tuple[Method, Ints]] = {}
    graph_indices = none = np.zeros(0, np.int64)
    use: set[Data] = set()
    for predictor in predictors:
        if not isinstance(predictor, KernelPredictor):
            continue
        for method in predictor.methods:
            if method.has_embedding:
                first, indices = embedded.get(method.feature_version, (method, none))
                embedded[method.feature_version] = (
                    first,
                    np.union1d(indices, predictor.support_indices),
                )
            else:
                graph_indices = np.union1d(graph_indices, predictor.support_indices)
                use.update(method.use)
    return list(embedded.values()), graph_indices, use
