"""One fit: try the candidates, keep the best of each group, and blend those into a model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.errors import GraphkinError
from graphkin_kernels.learn.blending import Blend, blend
from graphkin_kernels.learn.model import Model, vocabulary_for
from graphkin_kernels.learn.predictors.base import KernelMachine, Predictor
from graphkin_kernels.learn.predictors.candidates import Candidate, Trial
from graphkin_kernels.learn.predictors.kernel_machines import margin_trials, neighbour_trials
from graphkin_kernels.learn.predictors.linear import linear_trials
from graphkin_kernels.learn.predictors.trees import boosting_trials, forest_trials
from graphkin_kernels.learn.scheduling import Progress, run_all
from graphkin_kernels.learn.selection.planning import CHEAPER_FIT, make_plan, working_memory
from graphkin_kernels.learn.settings import Fit
from graphkin_kernels.learn.support import Support
from graphkin_kernels.learn.tasks import Targets
from graphkin_kernels.learn.training import Training
from graphkin_kernels.methods.base import Method
from graphkin_kernels.methods.wl.subtree import BlockedMethod
from graphkin_kernels.representations import Representation
from graphkin_kernels.runtime.blas import one_blas_thread
from graphkin_kernels.runtime.budget import Account

_TRIALS = {
    "svm": margin_trials,
    "komd": margin_trials,
    "knn": neighbour_trials,
    "linear": linear_trials,
    "random_forest": forest_trials,
    "gradient_boosting": boosting_trials,
}
_LEAST_SHARE = 0.02  # a member with less is not worth serving


@dataclass(frozen=True)
class Outcome:
    """A candidate with its best settings."""

    predictor: Predictor
    scores: Floats
    merit: tuple[float, float]
    summary: dict[str, Any]


def try_candidate(training: Training, candidate: Candidate) -> Outcome | GraphkinError:
    targets = training.targets.take(training.held_out)
    scoring = targets.scoring

    def judged() -> Iterator[tuple[tuple[float, float], float | None, Trial]]:
        trials = linear_trials if candidate.nystroem else _TRIALS[candidate.predictor]
        last_loss = np.inf
        for trial in trials(training, candidate):
            calibration = blend(trial.scores[None], targets)
            score = targets.score(calibration.predictions(trial.scores[None], targets), scoring)
            # The loss is the steadier guide: accuracy moves in whole graphs.
            gain = 0.0 if candidate.greedy or score is None or scoring == "rmse" else score
            yield (gain, -calibration.loss), score, trial
            if candidate.greedy and calibration.loss > last_loss - 1e-4:
                return
            last_loss = calibration.loss

    try:
        merit, score, trial = max(judged(), key=lambda entry: entry[0])
        predictor = trial.finish()
    except GraphkinError as refusal:
        return refusal
    settings = trial.settings | ({"gamma": candidate.gamma} if candidate.gamma else {})
    summary = candidate.describe() | {"settings": settings, "score": score}
    return Outcome(predictor, trial.scores, merit, summary)


def train(training: Training, fit: Fit, warnings: list[str], progress: Progress) -> Model:
    with one_blas_thread(), Account(work="this fit", cure=CHEAPER_FIT) as account:
        plan = make_plan(training, fit)
        candidates = [candidate for group in plan.groups for candidate in group]
        memory = working_memory(len(training.batch), fit)
        results = iter(run_all(partial(try_candidate, training), candidates, progress, memory))
        tried = [[next(results) for _ in group] for group in plan.groups]
        account.charge(0)  # which candidates met the limit depends on the threads, so none is kept
        refusals = [each for group in tried for each in group if isinstance(each, GraphkinError)]
        if refusals and (fit.method != "auto" or len(refusals) == len(candidates)):
            raise refusals[0]
        groups = [[each for each in group if isinstance(each, Outcome)] for group in tried]
        best = [max(group, key=lambda outcome: outcome.merit) for group in groups if group]
        targets = training.targets.take(training.held_out)
        members, calibration = _combine(best, targets, equally=fit.combine == "mean")

    scores = np.array([member.scores for member in members])
    validation = targets.scores(calibration.predictions(scores, targets))
    warnings = warnings + plan.warnings + [f"not tried: {each.problem}" for each in refusals]
    if len(training.rows) == len(training.folds[0][0]) == len(training.batch):
        validation = dict.fromkeys(validation)
        warnings.append("there are too few graphs to hold any out, so the model has no score")
    weighted = _kernel_weights(members, calibration.shares)
    report = {
        "task": targets.task,
        "graphs": len(training.rows),
        "scoring": targets.scoring,
        "score": validation[targets.scoring],
        "scores": validation,
        "choice": [
            member.summary | {"weight": float(share)}
            for member, share in zip(members, calibration.shares, strict=True)
        ],
        "kernel_weights": [
            {"method": method.parameters, "weight": weight} for method, weight in weighted.items()
        ],
        "tried": [outcome.summary for group in groups for outcome in group],
        "warnings": warnings,
    }
    predictors, batch = tuple(member.predictor for member in members), training.batch

    def embed(method: Method, rows: Ints) -> Representation:
        return training.workspace.represent(method).take(rows)

    model = Model(
        method=_main_method(weighted, fit),
        task=targets.task,
        classes=targets.classes,
        report=report,
        carried=batch.carried,
        widths=batch.widths,
        vocabulary=vocabulary_for(list(weighted), batch),
        support=Support.gather(predictors, batch, embed),
        predictors=predictors,
        weights=calibration.weights,
        bias=calibration.bias,
    )
    warnings += model.warnings(batch)
    return model


def _combine(
    members: list[Outcome], targets: Targets, *, equally: bool
) -> tuple[list[Outcome], Blend]:
    scores = np.array([member.scores for member in members])
    if equally:
        mean = blend(scores.mean(axis=0)[None], targets)
        equal = np.full(len(members), 1 / len(members))
        return members, mean._replace(weights=mean.weights * equal, shares=equal)
    calibration = blend(scores, targets)
    useful = calibration.shares >= min(_LEAST_SHARE, calibration.shares.max())
    if useful.all():
        return members, calibration
    return [members[at] for at in np.flatnonzero(useful)], blend(scores[useful], targets)


def _main_method(weighted: dict[Method, float], fit: Fit) -> Method:
    """The method with the most weight. Its depths count together: one alone searches poorly."""
    totals: dict[Method, float] = {}
    for method, weight in weighted.items():
        was_split = fit.orthogonalize and isinstance(method, BlockedMethod)
        whole = method.changed(block=None) if was_split else method
        totals[whole] = totals.get(whole, 0.0) + weight
    return max(totals, key=totals.__getitem__)


def _kernel_weights(members: list[Outcome], shares: Floats) -> dict[Method, float]:
    """Each fitted method's weight in the model, over all members and classes."""
    weights: dict[Method, float] = {}
    for member, share in zip(members, shares, strict=True):
        predictor = member.predictor
        for at, method in enumerate(predictor.methods):
            within = 1 / len(predictor.methods)
            if isinstance(predictor, KernelMachine):
                within = predictor.kernel_weights[at].mean()
            weights[method] = weights.get(method, 0.0) + float(share * within)
    return weights
