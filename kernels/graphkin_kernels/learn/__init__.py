"""Predictors, multiple kernel learning, model selection and evaluation."""

from graphkin_kernels.learn.model import Model
from graphkin_kernels.learn.scheduling import Map
from graphkin_kernels.learn.selection.evaluation import (
    check_fit,
    check_targets,
    evaluate,
    fit_model,
)
from graphkin_kernels.learn.settings import Evaluation, Fit

__all__ = [
    "Evaluation",
    "Fit",
    "Map",
    "Model",
    "check_fit",
    "check_targets",
    "evaluate",
    "fit_model",
]
