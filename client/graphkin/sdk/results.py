"""What calls return, besides plain numbers, arrays and dicts, and the answers they read."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from msgspec import Struct
from msgspec.structs import asdict

from graphkin.sdk.session import Json
from graphkin.sdk.tables import data_frame, flattened

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from pandas import DataFrame


Item = TypeVar("Item")


class Provenance:
    """What the service said of a result, over all the requests that made it."""

    exact: bool
    """False if scores are estimates, or a search may have missed nearer graphs."""
    warnings: list[str]
    model_version: str | None
    inputs: list[Json]
    """The `id` (or else the position), `target` and `metadata` of each graph that was sent."""

    def described_by(self, answers: "Sequence[Answer]") -> Self:
        self.exact = all(answer.exact for answer in answers)
        self.warnings = list(dict.fromkeys(text for answer in answers for text in answer.warnings))
        self.model_version = answers[0].model_version
        inputs = (each for answer in answers for each in answer.inputs)
        self.inputs = [{"id": position, **each} for position, each in enumerate(inputs)]
        return self

    @property
    def ids(self) -> list[Any]:
        """The id of each graph that was sent, or else its position."""
        return [each["id"] for each in self.inputs]


class Score(Provenance, float):
    """A float with `exact` and `warnings`."""

    distance: float | None
    """Under a method that measures one."""
    lower_bound: float | None
    """Under `edit_distance`: the true distance is proven to lie between this and `distance`."""
    common_edges: int | None
    upper_bound: int | None
    """Under `common_subgraph`: the true number lies between `common_edges` and this."""


class Results(Provenance, list[Item]):
    """A list of one result for each graph, with `exact` and `warnings`."""

    def records(self) -> Iterator[Json]:
        """A dict for each result, with the id and the columns of its graph."""
        for graph, result in zip(self.inputs, self, strict=True):
            own = result.columns() if isinstance(result, Prediction) else result
            yield {"id": graph["id"], **cast(Json, own), **graph}

    def to_pandas(self) -> "DataFrame":
        """A row for each record, with a column for each probability and metadata key."""
        return data_frame(list(map(flattened, self.records())))


class Neighbours(Results["list[Neighbour]"]):
    """For each query, a list of its neighbours."""

    def records(self) -> Iterator[Json]:
        """A dict for each neighbour of each query."""
        for query, hits in zip(self.ids, self, strict=True):
            for rank, hit in enumerate(hits, start=1):
                yield {"query": query, "rank": rank, **hit.columns()}


class FusedNeighbours(Neighbours):
    """One list of neighbours, for all the queries together."""

    def records(self) -> Iterator[Json]:
        """A dict for each neighbour."""
        for rank, hit in enumerate(self[0], start=1):
            yield {"rank": rank, **hit.columns()}


class Neighbour(Struct, frozen=True, repr_omit_defaults=True):
    id: str | int | float
    similarity: float
    target: Any = None
    metadata: dict[str, Any] | None = None
    # As on a `Score`, under `edit_distance` or `common_subgraph`.
    distance: float | None = None
    lower_bound: float | None = None
    common_edges: int | None = None
    upper_bound: int | None = None
    exact: bool | None = None

    def columns(self) -> Json:
        always = "target", "metadata"
        return {key: it for key, it in asdict(self).items() if it is not None or key in always}


class Prediction(Struct, frozen=True, repr_omit_defaults=True):
    """A class, a value, or under several targets a prediction for each of their keys."""

    label: Any = None
    probabilities: dict[str, float] = {}
    value: float | None = None
    interval: tuple[float, float] | None = None
    in_domain: bool | None = None
    """Whether the graph is like the training graphs; None if the model is too old to say."""
    domain_reason: str | None = None
    contributions: list[float] | None = None
    """With `explain`: one for each node, in order."""
    baseline: float | None = None
    targets: "dict[str, Prediction]" = {}

    def columns(self) -> Json:
        own: Json = {"value": self.value, "interval": self.interval}
        if self.targets:
            own = {"targets": {key: each.columns() for key, each in self.targets.items()}}
        elif self.probabilities:
            highest = max(self.probabilities.values())
            own = {"label": self.label, "probability": highest, "probabilities": self.probabilities}
        own |= {"in_domain": self.in_domain, "domain_reason": self.domain_reason}
        if self.contributions is not None:
            own |= {"contributions": self.contributions, "baseline": self.baseline}
        return own


class Predictions(Results[Prediction]):
    contributions_exact: bool | None = None
    """With `explain`: False if contributions are the effects of removing each node."""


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
    lower_bound: float | None = None
    common_edges: int | None = None
    upper_bound: int | None = None
    fitted_on_request: bool = False
    matrix: Packed = Packed()
    embeddings: list[Packed] = []
    results: list[list[Neighbour]] = []
    predictions: list[Prediction] = []
    contributions_exact: bool | None = None
    drawings: list[Json] = []
    inputs: list[Json] = []
    """Added here, not by the service: see `Provenance.inputs`."""


def unpack(packed: Sequence[Packed]) -> "NDArray[Any]":
    """Arrays of one type, end to end and flat."""
    import numpy as np

    data = bytearray().join([array.data for array in packed])
    return np.frombuffer(data, np.dtype(packed[0].dtype if packed else "f8").newbyteorder("<"))
