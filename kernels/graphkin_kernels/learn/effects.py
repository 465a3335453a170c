"""Refusing the settings of a fit that, beside its other settings, would have no effect."""

from typing import NoReturn

from graphkin_kernels.errors import InvalidParameter
from graphkin_kernels.learn.settings import Evaluation, Fit

TUNING_KEYS = {
    "svm": ("C",),
    "kernel_ridge": ("C",),
    "linear": ("C",),
    "komd": ("ridge",),
    "knn": ("neighbours",),
    "random_forest": ("trees", "min_leaf"),
    "gradient_boosting": ("rounds", "depth"),
}


def refuse_unused(fit: Fit) -> None:
    """Raise InvalidParameter for a setting of `fit` that would have no effect."""
    if fit.predictor == "none":
        for name, field in Fit.model_fields.items():
            given = getattr(fit, name) != field.default
            given |= name == "tuning" and bool(fit.tuning.model_fields_set)
            if given and name not in ("method", "predictor"):
                _refuse(name, 'with the predictor "none", which fits the method alone')
        return
    used = tuning_keys(fit)
    for key in sorted(fit.tuning.model_fields_set.difference(used)):
        _refuse(f"tuning.{key}", f"in this fit, which tunes only {' and '.join(used)}")
    _check_folds(fit)
    _check_combination(fit)


def tuning_keys(fit: Fit) -> list[str]:
    """The keys of `tuning` that this fit reads."""
    own_choice = fit.method == "auto" and not fit.makes_one_kernel
    keys = list(TUNING_KEYS["svm" if fit.predictor == "auto" else fit.predictor])
    if own_choice and fit.predictor == "auto":
        keys += TUNING_KEYS["random_forest"]
    if fit.outer == "rbf":
        keys.append("gamma")
    if fit.combine == "easymkl":
        keys.append("mkl_ridge")
    return keys


def _check_folds(fit: Fit) -> None:
    splits = fit.splits if isinstance(fit, Evaluation) else None
    if isinstance(fit, Evaluation) and splits and fit.folds is not None:
        _refuse("folds", "beside `splits`, which replaces the folds")
    if fit.inner_folds is None:
        return
    if fit.predictor == "random_forest":
        _refuse("inner_folds", "on a random forest, which is validated out of bag")
    if splits and all(split.validation for split in splits):
        _refuse("inner_folds", "where every split has a `validation` list")


def _check_combination(fit: Fit) -> None:
    methods = fit.methods()
    if fit.orthogonalize and methods and all(len(method.blocks()) == 1 for method in methods):
        _refuse("orthogonalize", "on methods that have no depths to split")
    if fit.orthogonalize and fit.reads_embeddings and fit.combine == "select":
        _refuse("combine", f"beside `orthogonalize`, under which {fit.predictor} is stacked")
    # A method's depths are combined like methods, except that their kernels stack as one.
    has_depths = fit.orthogonalize and (fit.combine != "stack" or fit.reads_embeddings)
    is_alone = len(methods) == 1 or fit.trials == 1
    if is_alone and not has_depths and fit.combine not in ("auto", "select"):
        _refuse("combine", "on a single method")


def _refuse(field: str, where: str) -> NoReturn:
    raise InvalidParameter(field, f"it has no effect {where}", "leave it out")
