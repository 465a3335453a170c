"""What calls return, besides plain numbers, arrays and dicts, and the answers they read."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar

from msgspec import Struct

from graphkin.sdk.session import Json

if TYPE_CHECKING:
    from numpy.typing import NDArray


Item = TypeVar("Item")


class Provenance:
    """What the service said of a result, over all the requests that made it."""

    exact: bool
    """False if scores are estimates, or a search may have missed nearer graphs."""
    warnings: list[str]
    model_version: str | None

    def described_by(self, answers: "Sequence[Answer]") -> Self:
        self.exact = all(answer.exact for answer in answers)
        self.warnings = list(dict.fromkeys(text for answer in answers for text in answer.warnings))
        self.model_version = answers[0].model_version
        return self


class Score(Provenance, float):
    """A float with `exact` and `warnings`."""

    distance: float | None
    """Under a method that measures one."""


class Results(Provenance, list[Item]):
    """A list of one result for each graph, with `exact` and `warnings`."""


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
    """As stored. None past 100,000 graphs of an iterator, unless a reader made up their ids."""
    replaced: int = 0
    """How many of those upserted took the place of a different graph."""
    unchanged: int = 0
    """How many of those upserted were already stored as they are."""
    warnings: list[str] = []


class Packed(Struct, frozen=True, gc=False):
    """A base64 array, or a sparse vector as two of them."""

    dtype: str = ""
    data: bytes = b""
    indices: "Packed | None" = None
    values: "Packed | None" = None


class Answer(Struct):
    """What is read of the answers that can be large. Declared types decode in one pass."""

    warnings: list[str] = []
    exact: bool = True
    model_version: Any = None
    similarity: float = 0.0
    distance: float | None = None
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
