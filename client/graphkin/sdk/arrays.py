"""Dense results as a NumPy array."""

from typing import TYPE_CHECKING, Any

import numpy as np

from graphkin.sdk.results import Provenance
from graphkin.sdk.tables import data_frame, flattened

if TYPE_CHECKING:
    from pandas import DataFrame


class Array(Provenance, np.ndarray[Any, Any]):
    """An array with `exact` and `warnings`. Its slices keep them; arithmetic gives plain arrays."""

    other_ids: list[Any] | None = None
    """Of a matrix of scores: the graph of each column."""

    def to_pandas(self) -> "DataFrame":
        """Scores or embeddings with the graphs' ids as labels; or predicted values as a table."""
        if len(self.inputs) != len(self):
            raise ValueError("a part of a result has lost its ids: call to_pandas on the whole")
        if self.ndim == 2:
            return data_frame(np.asarray(self), index=self.ids, columns=self.other_ids)
        rows = zip(self.inputs, self.tolist(), strict=True)
        return data_frame([flattened({"id": own["id"], "value": v, **own}) for own, v in rows])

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
