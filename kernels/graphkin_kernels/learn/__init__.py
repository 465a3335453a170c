"""Predictors, multiple kernel learning, model selection and evaluation."""

from graphkin_kernels.learn.evaluation import check_fit, check_targets, evaluate, fit_model
from graphkin_kernels.learn.model import Model
from graphkin_kernels.learn.settings import Evaluation, Fit
from graphkin_kernels.learn.spreading import Map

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
