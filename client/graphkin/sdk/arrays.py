"""Dense results as a NumPy array."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from graphkin.sdk.results import Predictions, Provenance
from graphkin.sdk.tables import data_frame

if TYPE_CHECKING:
    from pandas import DataFrame


class Array(Provenance, np.ndarray[Any, Any]):
    """An array with `exact` and `warnings`. Its slices keep them; arithmetic gives plain arrays."""

    other_ids: list[Any] | None = None
    """Of a matrix of scores: the graph of each column."""

    def to_pandas(self) -> "DataFrame":
        """Scores or embeddings, with the graphs' ids as labels."""
        self._require_whole("to_pandas")
        return data_frame(np.asarray(self), index=self.ids, columns=self.other_ids)

    def _require_whole(self, wanted: str) -> None:
        if len(self.inputs) != len(self):
            raise ValueError(f"a part of a result has lost its ids: call {wanted} on the whole")

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, Array):
            vars(self).update(vars(source), inputs=[])  # rows may have been dropped or moved

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return plain[()] if return_scalar else plain

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Saved as a plain array, which loads without the SDK."""
        return np.asarray(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class Values(Array):
    """Predicted values, with what the service said of each."""

    _predictions: Predictions

    @classmethod
    def of(cls, predictions: Predictions) -> Self:
        values = np.array([each.value for each in predictions], np.float64).view(cls)
        vars(values).update(vars(predictions), _predictions=predictions)
        return values

    @property
    def predictions(self) -> Predictions:
        """The whole `Prediction` of each graph."""
        self._require_whole("this")
        return self._predictions

    @property
    def interval(self) -> NDArray[np.float64]:
        """A row of low and high for each graph; NaN where the model can give none."""
        ends = [each.interval or (np.nan, np.nan) for each in self.predictions]
        return np.array(ends, np.float64).reshape(-1, 2)

    @property
    def in_domain(self) -> list[bool | None]:
        return [each.in_domain for each in self.predictions]

    @property
    def contributions(self) -> list[list[float] | None]:
        return [each.contributions for each in self.predictions]

    def to_pandas(self) -> "DataFrame":
        """A row for each graph, with a column for each key of its metadata."""
        self._require_whole("to_pandas")
        return self._predictions.to_pandas()
