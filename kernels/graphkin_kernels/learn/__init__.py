"""Predictors, multiple kernel learning, model selection and evaluation."""

from graphkin_kernels.learn.effects import refuse_unused
from graphkin_kernels.learn.evaluation import check_fit, check_targets, evaluate, fit_model
from graphkin_kernels.learn.model import Model
from graphkin_kernels.learn.settings import SCAFFOLD, Evaluation, Fit
from graphkin_kernels.learn.storage import file_holds_graphs
from graphkin_kernels.learn.target_reading import no_key
from graphkin_kernels.learn.trust.intervals import COVERAGE

__all__ = [
    "COVERAGE",
    "SCAFFOLD",
    "Evaluation",
    "Fit",
    "Model",
    "check_fit",
    "check_targets",
    "evaluate",
    "file_holds_graphs",
    "fit_model",
    "no_key",
    "refuse_unused",
]
