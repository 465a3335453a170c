"""Methods as scikit-learn transformers, for Pipeline and GridSearchCV."""

import math
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from graphkin_kernels.arrays import Floats, sum_runs
from graphkin_kernels.compare.unary_codes import UnaryCodes
from graphkin_kernels.errors import InvalidParameter
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.vocabulary import label_vocabulary, warn_of_unknown_labels
from graphkin_kernels.methods.registry import make_method
from graphkin_kernels.representations import Embeddings, SparseMaps, empty_map_warnings
from graphkin_kernels.runtime.budget import require
from graphkin_kernels.runtime.warnings import warn

Graphs = Any
"""A GraphBatch, any iterable of graphs that it reads, or a DataFrame with one column of them."""


class _MethodTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """`method` is a name, and `parameters` are its own, which a grid search can set.

    `normalize` is as for `Method.gram`, and `fields` as for `GraphBatch.from_graphs`.
    """

    def __init__(
        self,
        method: str = "wl",
        *,
        normalize: bool = True,
        fields: dict[str, Any] | None = None,
        **parameters: Any,
    ) -> None:
        self.method, self.normalize, self.fields = method, normalize, fields
        self.set_params(**parameters)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """All attributes but scikit-learn's own and the fitted ones."""
        return {key: value for key, value in vars(self).items() if key == key.strip("_")}

    def set_params(self, **parameters: Any) -> Self:
        """Names that the method does not know are refused by `fit`."""
        for key, value in parameters.items():
            setattr(self, key, value)
        return self

    def _batch(self, graphs: Graphs) -> GraphBatch:
        if hasattr(graphs, "columns") and graphs.shape[1] == 1:
            graphs = graphs.iloc[:, 0]
        if not isinstance(graphs, GraphBatch):
            return GraphBatch.from_graphs(graphs, self.fields)
        if self.fields:
            cure = "pass `fields` to GraphBatch.from_graphs instead"
            raise InvalidParameter("fields", "a GraphBatch has been read already", cure)
        return graphs

    def _fit_method(self, graphs: Graphs) -> GraphBatch:
        # Grids are often NumPy ranges, whose numbers are not Python's.
        given = {
            key: value.item() if isinstance(value, np.generic) else value
            for key, value in self.get_params().items()
            if key not in ("method", "normalize", "fields")
        }
        batch = self._batch(graphs)
        self.method_ = make_method(self.method, **given).fit(batch)
        self.widths_ = batch.widths
        self.labels_ = label_vocabulary(self.method_.with_matched_labels(batch))
        return batch

    def _unseen_batch(self, graphs: Graphs) -> GraphBatch:
        check_is_fitted(self)
        batch = self._batch(graphs)
        batch.check_widths(self.widths_, "the training graphs")
        read = self.method_.with_matched_labels(batch)
        warn_of_unknown_labels(read, self.labels_, "the training graphs")
        return batch


class GraphEmbedding(_MethodTransformer):
    """Graphs to a matrix with a row each: sparse for count maps, otherwise dense.

    The dot product of a count map's row with a training graph's is the kernel's value. The columns
    are the training graphs' features or, under a metric of minima, the steps of their counts.
    """

    _output: str | None = None

    def set_output(self, *, transform: str | None = None) -> Self:
        """As in scikit-learn. A table of count maps is dense."""
        self._output = transform or self._output
        super().set_output(transform=transform)
        return self

    def __sklearn_clone__(self) -> Self:
        clone: Self = super().__sklearn_clone__()
        return clone.set_output(transform=self._output)

    def fit(self, graphs: Graphs, y: Any = None) -> Self:
        """Fit the method and choose the columns from `graphs`. `y` is ignored."""
        self.fit_transform(graphs)
        return self

    def fit_transform(self, graphs: Graphs, y: Any = None) -> Any:
        batch = self._fit_method(graphs)
        rows = self._embed(batch)
        self.features_ = np.unique(rows.ids) if isinstance(rows, SparseMaps) else None
        self.codes_ = UnaryCodes(rows) if isinstance(rows, SparseMaps) and self._by_minima else None
        if (metric := self.method_.comparator.name) in ("tanimoto", "containment"):
            warn(
                f"no matrix has {metric} scores as its dot products, so these are the scores of "
                'metric="intersection"; pass that, or use GraphKernel'
            )
        matrix = self._matrix(rows)
        self.n_columns_ = matrix.shape[1]
        return matrix

    def transform(self, graphs: Graphs) -> Any:
        """A row for each of `graphs`, with the columns that `fit` chose."""
        return self._matrix(self._embed(self._unseen_batch(graphs)))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The method's name with each column's feature id, or else its number."""
        check_is_fitted(self)
        ids = None if self.codes_ else self.features_
        columns = range(self.n_columns_) if ids is None else ids.tolist()
        return np.array([f"{self.method_.name}_{column}" for column in columns], object)

    @property
    def _by_minima(self) -> bool:
        return getattr(self.method_, "metric", "dot") != "dot"

    def _embed(self, batch: GraphBatch) -> Embeddings:
        if self._by_minima:
            rows = self.method_.embed(batch)
            assert isinstance(rows, SparseMaps)
            warn(*empty_map_warnings(rows) if self.normalize else ())
            return rows.filled() if self.normalize else rows
        # Vectors that are compared by their distance would lose that by being scaled.
        normalize = self.normalize and not self.method_.comparator.has_distance
        return self.method_.embed(batch, normalize=normalize)

    def _matrix(self, rows: Embeddings) -> Any:
        if not isinstance(rows, SparseMaps):
            return rows.values
        matrix = self.codes_.matrix(rows) if self.codes_ else rows.to_scipy(self.features_)
        if self.codes_ and self.normalize:
            lengths = np.sqrt(sum_runs(rows.values, rows.offsets))
            matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
        # libsvm, liblinear and the trees take only 32-bit indices.
        matrix.indices, matrix.indptr = matrix.indices.astype("i4"), matrix.indptr.astype("i4")
        # scikit-learn makes tables of dense matrices only.
        if (self._output or get_config()["transform_output"]) == "default":
            return matrix
        cure = 'use set_output(transform="default"), which stays sparse'
        require(0, 16 * math.prod(matrix.shape), work="a table of these features", cure=cure)
        return matrix.toarray()


class GraphKernel(_MethodTransformer):
    """Graphs to their similarities with the training graphs, for `kernel="precomputed"`."""

    def fit(self, graphs: Graphs, y: Any = None) -> Self:
        """Fit the method and keep `graphs` as the training graphs. `y` is ignored."""
        batch = self._fit_method(graphs)
        self.method_ = self.method_.plan(batch)
        self.training_ = self._represent(batch)
        return self

    def fit_transform(self, graphs: Graphs, y: Any = None) -> Floats:
        return self.fit(graphs).method_.compare(self.training_, None, normalize=self.normalize)

    def transform(self, graphs: Graphs) -> Floats:
        """Similarities: a row for each of `graphs`, a column for each training graph."""
        rows = self._represent(self._unseen_batch(graphs))
        return self.method_.compare(rows, self.training_, normalize=self.normalize)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """A name for each training graph, by its position."""
        check_is_fitted(self)
        return np.array([f"graph_{column}" for column in range(len(self.training_))], object)

    def _represent(self, batch: GraphBatch) -> Any:
        return self.method_.represent_and_warn(batch, normalize=self.normalize)
