"""From a fit's settings to the candidates to try, within its budget of time and memory."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from graphkin_kernels.errors import InvalidParameter, TooExpensive
from graphkin_kernels.learn.predictors.candidates import Candidate
from graphkin_kernels.learn.predictors.kernel_ridge import most_for_ridge, ridge_memory
from graphkin_kernels.learn.predictors.linear import LANDMARKS
from graphkin_kernels.learn.selection import auto
from graphkin_kernels.learn.selection.costs import CostBreakdown, CostModel
from graphkin_kernels.learn.settings import ON_EMBEDDINGS, Fit, PredictorName
from graphkin_kernels.learn.training import Training
from graphkin_kernels.methods.base import Method
from graphkin_kernels.runtime.budget import STEPS_PER_SECOND, current_budget, require

CHEAPER_FIT = "give a time_budget, or fewer methods, grid values or graphs"
_BYTES_PER_CELL = 32  # a Gram matrix in float64, its float32 copies, and room to spare


class Plan(NamedTuple):
    groups: list[list[Candidate]]
    """The best candidate of each group goes into the model."""
    warnings: list[str]


def most_for_gram() -> int:
    return int((current_budget().memory / _BYTES_PER_CELL) ** 0.5)


def working_memory(graphs: int, fit: Fit) -> float:
    """The bytes of the matrices that one candidate works on."""
    has_gram = fit.predictor not in ON_EMBEDDINGS and graphs <= most_for_gram()
    has_ridge = fit.predictor in ("auto", "kernel_ridge")
    largest_ridge = has_ridge * ridge_memory(graphs)
    return max(_BYTES_PER_CELL * graphs * (graphs if has_gram else LANDMARKS), largest_ridge)


def check_methods(graphs: int, fit: Fit) -> None:
    """Refuse what the settings and the number of graphs alone rule out."""
    needs_gram = fit.predictor in ("knn", "komd") or fit.combine == "easymkl"
    if needs_gram and graphs > most_for_gram():
        field = "combine" if fit.combine == "easymkl" else "predictor"
        problem = (
            f"{getattr(fit, field)} needs a Gram matrix, and memory allows one for "
            f"{most_for_gram():,} graphs, not {graphs:,}"
        )
        raise TooExpensive(field, problem, "use svm, linear or random_forest, or fewer graphs")
    for method in fit.methods():
        if fit.reads_embeddings:
            method.require_embedding()
        elif fit.predictor != "knn" and not method.comparator.symmetric:
            problem = f"the metric {method.comparator.name} is not symmetric, so it is no kernel"
            raise InvalidParameter("method", problem, "use another metric, or the predictor knn")


def make_plan(training: Training, fit: Fit) -> Plan:
    cost_model, skipped = CostModel(training), 0
    if fit.method == "auto":
        groups, skipped = _automatic(training, fit, cost_model)
    else:
        methods = fit.methods()
        if fit.trials or fit.time_budget:
            order = np.random.default_rng(training.seed).permutation(len(methods))
            methods = [methods[at] for at in order[: fit.trials]]
        groups = _named(methods, training, fit)
        if fit.time_budget:
            # A group's first candidates go before any group's later ones.
            ranked = [each for rank in zip_longest(*groups) for each in rank if each]
            kept = set(_affordable(ranked, cost_model, fit.time_budget))
            groups = [left for group in groups if (left := [c for c in group if c in kept])]
            skipped = len(ranked) - len(kept)
    warnings = []
    if skipped:
        warnings.append(f"{skipped} candidates were not tried, to keep within time_budget")
    candidates = [candidate for group in groups for candidate in group]
    if fit.time_budget and len(candidates) == 1:
        seconds = cost_model.total(candidates) / STEPS_PER_SECOND
        if fit.time_budget < seconds < np.inf:
            warnings.append(f"even the cheapest candidate takes {seconds:.2g} s, past time_budget")
    if fit.predictor != "linear" and any(candidate.nystroem for candidate in candidates):
        warnings.append(
            f"there are too many graphs for a Gram matrix, so the kernel is approximated from "
            f"{LANDMARKS:,} of them and the predictor is linear"
        )
    if fit.predictor == "kernel_ridge" and cost_model.ridge_graphs < len(training.rows):
        warnings.append(
            f"there are too many graphs for a Gram matrix, so kernel_ridge learns from "
            f"{cost_model.ridge_graphs:,} of them"
        )
    # A method that refuses these graphs says why itself, as soon as it is tried.
    possible = [each for each in candidates if cost_model.total([each]) < np.inf]
    require(cost_model.total(possible), 0, work="this fit", cure=CHEAPER_FIT)
    return Plan(groups, warnings)


def _automatic(
    training: Training, fit: Fit, cost_model: CostModel
) -> tuple[list[list[Candidate]], int]:
    """The groups, and how many candidates there was no time for."""
    batch, within = training.batch, training.workspace.within
    # Graphs that are held out will have to be represented too.
    complete = auto.complete_data(within[0].batch if within else batch)
    offers = auto.candidates(cost_model, fit, complete, many=len(training.rows) > most_for_ridge())
    if fit.reads_embeddings:
        offers = [replace(each, gamma=0.0, tuning=fit.tuning) for each in offers]
    elif fit.predictor != "auto" or fit.makes_one_kernel:
        offers = [each for each in offers if each.predictor == "kernel_ridge"] or offers
    if fit.predictor != "auto" and fit.predictor != "none":
        predictor: PredictorName = fit.predictor
        nystroem = not fit.reads_embeddings and _needs_nystroem(predictor, len(batch))
        offers = [replace(c, predictor=predictor, nystroem=nystroem) for c in offers]
    seconds = fit.time_budget or auto.default_budget(len(batch), len(training.table.columns))
    offers = list(dict.fromkeys(offers))[: fit.trials]
    kept = _affordable(offers, cost_model, seconds)
    skipped = len(offers) - len(kept)
    if fit.makes_one_kernel:
        return _named(list(dict.fromkeys(each.methods[0] for each in kept)), training, fit), skipped
    groups = [[each] for each in kept]
    if "gamma" in fit.tuning.model_fields_set:
        groups = [
            [replace(each, gamma=gamma) for gamma in fit.tuning.gamma] if each.gamma else [each]
            for each in dict.fromkeys(replace(each, gamma=float(each.gamma > 0)) for each in kept)
        ]
    if fit.combine == "select":
        groups = [[each for group in groups for each in group]]
    return groups, skipped


def _named(methods: list[Method], training: Training, fit: Fit) -> list[list[Candidate]]:
    kernels = [_blocks([method]) if fit.orthogonalize else (method,) for method in methods]
    predictor: PredictorName = "svm" if fit.predictor in ("auto", "none") else fit.predictor
    if fit.reads_embeddings:
        singles = dict.fromkeys(method for kernel in kernels for method in kernel)
        candidates = [Candidate((method,), predictor, fit.tuning) for method in singles]
        together = fit.combine in ("mean", "stack") or fit.orthogonalize
        return [[candidate] for candidate in candidates] if together else [candidates]
    if fit.combine in ("mean", "easymkl"):
        kernels = [_blocks(methods) if fit.orthogonalize else tuple(methods)]
    nystroem = _needs_nystroem(predictor, len(training.batch))
    easymkl, by_folds = fit.combine == "easymkl", fit.inner_folds is not None
    groups = [
        [
            Candidate(kernel, predictor, fit.tuning, gamma, easymkl, nystroem, by_folds=by_folds)
            for gamma in (fit.tuning.gamma if fit.outer == "rbf" else (0.0,))
        ]
        for kernel in kernels
    ]
    return groups if fit.combine == "stack" else [[each for group in groups for each in group]]


def _needs_nystroem(predictor: PredictorName, graphs: int) -> bool:
    return predictor == "linear" or (predictor != "kernel_ridge" and graphs > most_for_gram())


def _blocks(methods: Sequence[Method]) -> tuple[Method, ...]:
    return tuple(dict.fromkeys(block for method in methods for block in method.blocks()))


def _affordable(ranked: list[Candidate], cost_model: CostModel, seconds: float) -> list[Candidate]:
    """Each in turn that still fits the time; failing all, the cheapest."""
    kept, paid = [], CostBreakdown()
    for candidate in ranked:
        breakdown = paid | cost_model.breakdown(candidate)
        if sum(breakdown.values()) <= seconds * STEPS_PER_SECOND:
            kept.append(candidate)
            paid = breakdown
    return kept or [min(ranked, key=lambda each: cost_model.total([each]))]
