"""What calls return, besides plain numbers, arrays and dicts, and the answers they read."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from graphkin.sdk.session import Json

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Neighbour(Struct, frozen=True):
    id: str | int | float
    similarity: float
    target: Any = None
    metadata: dict[str, Any] | None = None


class Prediction(Struct, frozen=True):
    label: Any
    probabilities: dict[str, float]


class Upserted(Struct):
    upserted: int = 0
    revision: int = 0
    ids: list[str | int | float] | None = None
    """None if the graphs came from an iterator, so that memory stays constant."""


class Packed(Struct, frozen=True, gc=False):
    """A base64 array, or a sparse vector as two of them."""

    dtype: str = ""
    data: bytes = b""
    indices: "Packed | None" = None
    values: "Packed | None" = None


class Answer(Struct):
    """What is read of the answers that can be large. Declared types decode in one pass."""

    warnings: list[str] = []
    model_version: Any = None
    fitted_on_request: bool = False
    matrix: Packed = Packed()
    embeddings: list[Packed] = []
    results: list[list[Neighbour]] = []
    predictions: list[Json] = []
    drawings: list[Json] = []


def unpack(packed: Sequence[Packed]) -> "NDArray[Any]":
    """Arrays of one type, end to end and flat."""
    import numpy as np

    data = bytearray().join([array.data for array in packed])
    return np.frombuffer(data, np.dtype(packed[0].dtype if packed else "f8").newbyteorder("<"))
