"""Fitting, evaluating and describing models."""

from typing import Any, Literal, NotRequired, Self

from pydantic import Field, model_validator
from typing_extensions import TypedDict

from graphkin_kernels import InvalidParameter
from graphkin_kernels.graphs import DEFAULT_FIELDS
from graphkin_kernels.learn import Evaluation, Fit
from graphkin_service.api.schemas.common import ManyGraphs, Name, Page, WithGraphs, example
from graphkin_service.api.schemas.filters import GraphFilter


class TrainingData(WithGraphs):
    collection: Name | None = None
    graphs: ManyGraphs | None = Field(None, description="In place of `collection`")
    target_column: str | None = Field(
        None, description="A metadata key to learn, in place of `target`"
    )
    filter: GraphFilter = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.collection is None) == (self.graphs is None):
            problem = "missing" if self.graphs is None else "`graphs` is given too"
            raise InvalidParameter("collection", problem, "give either `collection` or `graphs`")
        if self.collection is not None and self.fields != DEFAULT_FIELDS:
            problem = "it has no effect on a collection, whose graphs were read when stored"
            raise InvalidParameter("fields", problem, "send it when storing the graphs")
        return self


class FitRequest(TrainingData, Fit):
    model_config = example({"collection": "compounds", "method": "wl_oa", "predictor": "svm"})


class EvaluateRequest(TrainingData, Evaluation):
    model_config = example({"collection": "compounds", "folds": 5})


class TargetAnswer(TypedDict):
    task: Literal["classification", "regression"]
    classes: list[Any]


class ModelAnswer(TypedDict):
    name: str
    version: str
    task: Literal["classification", "regression", "mixed"] | None
    classes: list[Any]
    targets: NotRequired[dict[str, TargetAnswer]]
    target_column: NotRequired[str]
    method: dict[str, Any]
    collection: str | None
    revision: int | None
    report: dict[str, Any]


class ModelPage(Page):
    models: list[ModelAnswer]
