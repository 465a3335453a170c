"""Dense results as a NumPy array."""

from typing import Any

import numpy as np

from graphkin.sdk.results import Provenance


class Array(Provenance, np.ndarray[Any, Any]):
    """An array with `exact` and `warnings`. Its slices keep them; arithmetic gives plain arrays."""

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, Array):
            vars(self).update(vars(source))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return plain[()] if return_scalar else plain

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Saved as a plain array, which loads without the SDK."""
        return np.asarray(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))
