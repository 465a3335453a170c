"""What a caller can say about a fit or an evaluation."""

import json
from collections.abc import Mapping
from itertools import product
from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    field_validator,
    model_serializer,
    model_validator,
)

from graphkin_kernels.errors import InvalidParameter, brief
from graphkin_kernels.methods.base import Method
from graphkin_kernels.methods.parameters import Seed
from graphkin_kernels.methods.registry import parse_method

TaskName = Literal["classification", "regression"]
Scoring = Literal["accuracy", "balanced_accuracy", "roc_auc", "average_precision", "rmse", "r2"]
PredictorName = Literal[
    "svm", "kernel_ridge", "linear", "random_forest", "gradient_boosting", "knn", "komd"
]

SCORINGS: dict[TaskName, tuple[Scoring, ...]] = {
    "classification": ("accuracy", "balanced_accuracy", "roc_auc", "average_precision"),
    "regression": ("rmse", "r2"),
}
ON_EMBEDDINGS = ("linear", "random_forest", "gradient_boosting")
MOST_METHODS = MOST_TARGETS = 1000
INNER_FOLDS, OUTER_FOLDS = 5, 10
SCAFFOLD = "scaffold"
GraphId = StrictStr | StrictInt | StrictFloat | StrictBool

_Scale = Annotated[float, Field(ge=1e-6, le=1e6)]
_Count = Annotated[int, Field(ge=1, le=5000, strict=True)]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def _tunable(description: str, default: Any, **bounds: Any) -> Any:
    """The schema gives the default only in words, or generated clients would send every key."""
    return Field(
        default_factory=lambda: default,
        description=f"{description}; by default {json.dumps(default)}",
        **bounds,
    )


def _values(description: str, *default: float) -> Any:
    return _tunable(description, default, min_length=1, max_length=32)


class MethodGrid(_Settings):
    """A method's name and parameters, and the values to try for any others."""

    model_config = ConfigDict(extra="allow")

    name: str
    grid: dict[str, list[Any]] = Field(
        {}, description="Values to try in every combination", examples=[{"iterations": [1, 3, 5]}]
    )


class Tuning(_Settings):
    """The values to try for the predictors' own parameters."""

    C: tuple[_Scale, ...] = _values(
        "svm, kernel_ridge and linear: the cost of errors", 0.01, 0.1, 1, 10, 100, 1000
    )
    gamma: tuple[_Scale, ...] = _values(
        "outer rbf: in units of 1 / the median squared distance between training graphs", 0.25, 1, 4
    )
    ridge: tuple[Annotated[float, Field(ge=0, le=1)], ...] = _values(
        "komd: from the hard margin (0) to the class means (1)", 0.9, 0.5, 0.1, 0.01
    )
    mkl_ridge: float = _tunable("easymkl: the ridge of its own komd", 0.1, ge=0, le=1)
    neighbours: tuple[_Count, ...] = _values("knn: how many vote", 1, 3, 5, 9, 15, 25)
    trees: _Count = _tunable("random_forest: how many trees", 300)
    min_leaf: tuple[_Count, ...] = _values("random_forest: the fewest graphs in a leaf", 1)
    rounds: tuple[_Count, ...] = _values("gradient_boosting: rounds", 25, 50, 100, 200)
    depth: tuple[_Count, ...] = _values("gradient_boosting: the depth of each tree", 4)

    @model_serializer
    def _only_given(self) -> dict[str, Any]:
        """A key that was left out must stay so: `auto` fills it in, and another fit refuses it."""
        return {key: value for key, value in self if key in self.model_fields_set}


class Fit(_Settings):
    """How to learn a model. With nothing set, it finds out what suits the graphs."""

    method: str | MethodGrid | list[str | MethodGrid] = Field(
        "auto",
        description="`auto`, a method or a list of methods, each with an optional `grid`",
        examples=["auto", {"name": "wl_oa", "grid": {"iterations": [1, 3, 5]}}],
    )
    combine: Literal["auto", "select", "mean", "easymkl", "stack"] = Field(
        "auto",
        description="What to do with several methods: keep the best, average them, weight their "
        "kernels by EasyMKL, or stack a predictor on each. `auto` is `stack` for the method "
        "`auto`, and otherwise `select`",
    )
    orthogonalize: bool = Field(False, description="Make each depth of a method its own kernel")
    outer: Literal["auto", "linear", "rbf"] = Field(
        "auto",
        description="`rbf` wraps each kernel in a Gaussian. `auto` is `linear` for named methods",
    )
    predictor: Literal["auto", PredictorName, "none"] = Field(
        "auto", description="`none` fits the method alone, to embed and search, without targets"
    )
    targets: list[StrictStr] | None = Field(
        None,
        min_length=1,
        max_length=MOST_TARGETS,
        description="Metadata keys to learn in place of `target`. Any graph may lack any of them",
    )
    task: Literal["auto", TaskName] | dict[str, TaskName] = Field(
        "auto",
        description="`auto` goes by the values, and refuses those that could be either. "
        "An object names the task of some of the `targets`",
    )
    scoring: Scoring | None = Field(
        None, description="What to optimise; by default `accuracy`, or `rmse` for regression"
    )
    tuning: Tuning = Field(Tuning(), description="The values to try for the predictor's parameters")
    trials: _Count | None = Field(
        None, description="Random search: try only this many of the methods and grid points"
    )
    time_budget: float | None = Field(
        None,
        gt=0,
        le=1e7,
        description="Estimated core-seconds for one fit, which candidates are dropped to meet",
    )
    inner_folds: Annotated[int, Field(ge=2, le=20, strict=True)] | None = Field(
        None, description=f"Folds for choosing and calibrating in a fit; by default {INNER_FOLDS}"
    )
    group_by: StrictStr | None = Field(
        None,
        description="A metadata key, or `scaffold`: graphs that share it stay in one fold",
        examples=["scaffold", "patient"],
    )
    seed: Seed = 0

    @field_validator("method", mode="before")
    @classmethod
    def _check_methods(cls, value: Any) -> Any:
        if isinstance(value, list | tuple):
            value = [_plain(item) for item in value]
        else:
            value = _plain(value)
        _expand_all(value)
        return value

    @field_validator("task", mode="before")
    @classmethod
    def _check_task(cls, value: Any) -> Any:
        """Pydantic would give an error for each side of the union."""
        names = value.values() if isinstance(value, Mapping) else [] if value == "auto" else [value]
        for name in names:
            if name not in tuple(SCORINGS):
                cure = 'use "classification" or "regression", or leave it out'
                raise InvalidParameter("", f"{brief(name)} is not a task", cure)
        return value

    @model_validator(mode="after")
    def _check_targets(self) -> Self:
        keys = self.targets or []
        for at, key in enumerate(keys):
            if key in keys[:at]:
                raise InvalidParameter(f"targets[{at}]", f"{brief(key)} is repeated", "drop it")
        if isinstance(self.task, dict):
            for key in sorted(self.task.keys() - set(keys)):
                raise InvalidParameter("task", f"{brief(key)} is not in `targets`", "add it there")
        elif self.task != "auto" and self.scoring not in (None, *SCORINGS[self.task]):
            cure = f"use one of {', '.join(SCORINGS[self.task])}"
            raise InvalidParameter("scoring", f"does not suit {self.task}", cure)
        return self

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.combine == "easymkl" and self.predictor not in ("auto", "svm", "komd"):
            problem = f"easymkl weights kernels for a margin, which {self.predictor} does not have"
            raise InvalidParameter("combine", problem, "use the predictor svm or komd")
        if self.outer == "rbf" and self.predictor in ON_EMBEDDINGS[1:]:
            problem = f"{self.predictor} reads embeddings, not kernels"
            raise InvalidParameter("outer", problem, "leave it out, or use the predictor svm")
        if self.predictor == "none" and len(self.methods()) > 1:
            problem = "without a predictor there is no way to choose among methods"
            raise InvalidParameter("method", problem, "give one method and no grid")
        return self

    @property
    def reads_embeddings(self) -> bool:
        """Whether the predictor is trained on embeddings rather than on a kernel."""
        return self.predictor in ON_EMBEDDINGS and self.outer != "rbf"

    @property
    def makes_one_kernel(self) -> bool:
        """Whether several methods, or a method's depths, are added up into one kernel."""
        return self.combine in ("mean", "easymkl") or self.orthogonalize

    @property
    def metadata_keys(self) -> list[str]:
        """The keys of the graphs' metadata that it reads."""
        return (self.targets or []) + ([] if self.group_by is None else [self.group_by])

    def task_of(self, key: str | None) -> TaskName | None:
        """The task that was named for one of the targets."""
        if isinstance(self.task, dict):
            return self.task.get(key or "")
        return None if self.task == "auto" else self.task

    def methods(self) -> list[Method]:
        """The unfitted methods named, one for each grid point; an empty list for `auto`."""
        return _expand_all(self.model_dump(include={"method"})["method"])


class Split(_Settings):
    """Graphs by their ids. Without `validation`, choices are made by folds of `train`."""

    train: list[GraphId] = Field(min_length=2)
    validation: list[GraphId] = []
    test: list[GraphId] = Field(min_length=1)


class Evaluation(Fit):
    """A fit, repeated inside each training fold and scored on the graphs left out."""

    folds: Annotated[int, Field(ge=2, le=100, strict=True)] | None = Field(
        None, description=f"Stratified outer folds; by default {OUTER_FOLDS}"
    )
    repeats: int = Field(
        1, ge=1, le=100, strict=True, description="Runs, with the seeds `seed`, `seed` + 1, ..."
    )
    splits: list[Split] | None = Field(
        None, min_length=1, max_length=100, description="In place of folds: one split, or a list"
    )

    @field_validator("splits", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return [value] if isinstance(value, Mapping | Split) else value

    @model_validator(mode="after")
    def _check_predictor(self) -> Self:
        if self.predictor == "none":
            raise InvalidParameter("predictor", "`none` leaves nothing to score", "leave it out")
        return self


def _plain(method: Any) -> Any:
    return method.model_dump(mode="json") if isinstance(method, BaseModel) else method


def _expand_all(value: Any) -> list[Method]:
    if value == "auto":
        return []
    if not isinstance(value, list):
        return _expand(value, MOST_METHODS)
    if not value:
        raise InvalidParameter("", "the list is empty", 'name a method, or write "auto"')
    methods: list[Method] = []
    for position, item in enumerate(value):
        try:
            methods += _expand(item, MOST_METHODS - len(methods))
        except InvalidParameter as error:
            raise error.under(f"[{position}]") from None
    return list(dict.fromkeys(methods))


def _expand(method: Any, most: int) -> list[Method]:
    if not isinstance(method, Mapping):
        method = {"name": parse_method(method).name}
    fixed = dict(method)
    grid = fixed.pop("grid", {})
    if not isinstance(grid, Mapping) or not all(
        key != "name" and isinstance(values, list | tuple) and values
        for key, values in grid.items()
    ):
        cure = 'give each parameter a list of values, as in {"iterations": [1, 3, 5]}'
        raise InvalidParameter("grid", "not a grid", cure)
    for key in sorted(grid.keys() & fixed.keys()):
        raise InvalidParameter(key, "the grid has it too", "give it in one place")
    if prod(map(len, grid.values())) > most:
        problem = f"there are over {MOST_METHODS} combinations in all"
        raise InvalidParameter("grid", problem, "try fewer values")
    try:
        points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        return list(dict.fromkeys(parse_method(fixed | point) for point in points))
    except InvalidParameter as error:
        raise (error.under("grid") if error.field.split("[")[0] in grid else error) from None
