"""Classes and values that a model predicts, and how far to trust them."""

from typing import Annotated, Any, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from graphkin_kernels.learn import COVERAGE
from graphkin_service.api.schemas.common import ETHANOL, ManyGraphs, Name, WithGraphs, example
from graphkin_service.api.schemas.compute import Computed


class PredictRequest(WithGraphs):
    model_config = example({"model": "compounds", "graphs": [ETHANOL]})

    model: Name
    graphs: ManyGraphs
    explain: bool = Field(False, description="Give each node's contribution to each prediction")
    coverage: float = Field(
        COVERAGE, gt=0, lt=1, description="The share of true values that intervals should hold"
    )


class Judged(TypedDict):
    in_domain: Annotated[
        bool | None,
        Field(description="If it is like the training graphs; null if the model is too old to say"),
    ]
    domain_reason: NotRequired[Annotated[str, Field(description="Why it is not")]]


class Explained(Judged):
    contributions: NotRequired[
        Annotated[list[float], Field(description="With `explain`: one for each node, in order")]
    ]
    baseline: NotRequired[
        Annotated[float, Field(description="The value or log odds, less all the contributions")]
    ]


class TargetPrediction(Explained, total=False):
    """A class or a value."""

    label: Any
    probabilities: dict[str, float]
    value: float
    interval: Annotated[
        list[float] | None,
        Field(description="Low and high, at `coverage`; null if the model cannot give one"),
    ]


class Prediction(TargetPrediction, total=False):
    targets: Annotated[
        dict[str, TargetPrediction],
        Field(description="From a model of several targets, in place of one class or value"),
    ]


class PredictAnswer(Computed):
    predictions: list[Prediction]
    coverage: NotRequired[Annotated[float, Field(description="Of the intervals")]]
    contributions_exact: NotRequired[
        Annotated[bool, Field(description="If false, they are the effects of removing each node")]
    ]
