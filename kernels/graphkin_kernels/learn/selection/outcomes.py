"""Trying one candidate: for each target, its best setting by the scores of held-out graphs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from graphkin_kernels.arrays import Floats
from graphkin_kernels.errors import GraphkinError
from graphkin_kernels.learn.predictors.base import Predictor
from graphkin_kernels.learn.predictors.candidates import Candidate, Trial
from graphkin_kernels.learn.predictors.kernel_machines import margin_trials, neighbour_trials
from graphkin_kernels.learn.predictors.kernel_ridge import ridge_trials
from graphkin_kernels.learn.predictors.linear import linear_trials
from graphkin_kernels.learn.predictors.trees import boosting_trials, forest_trials
from graphkin_kernels.learn.selection.validation import Judgement, Validation
from graphkin_kernels.learn.training import Training
from graphkin_kernels.runtime.threads import map_threads

_TRIALS = {
    "svm": margin_trials,
    "kernel_ridge": ridge_trials,
    "komd": margin_trials,
    "knn": neighbour_trials,
    "linear": linear_trials,
    "random_forest": forest_trials,
    "gradient_boosting": boosting_trials,
}


class Best(NamedTuple):
    merit: tuple[float, float]
    scores: Floats


@dataclass(frozen=True, eq=False)
class Outcome:
    """A candidate with its best settings for one target."""

    candidate: Candidate
    predictor: Predictor
    joint: bool
    best: list[Best]
    """The best trial on each of the validation's samples. The predictor's is the first."""
    summary: dict[str, Any]

    @property
    def scores(self) -> Floats:
        return self.best[0].scores


def try_candidate(
    training: Training, validations: list[Validation], candidate: Candidate
) -> list[Outcome] | GraphkinError:
    """An outcome for each target, or the reason why the candidate cannot be tried."""
    trials_of = linear_trials if candidate.nystroem else _TRIALS[candidate.predictor]
    try:
        searches = list(zip(validations, trials_of(training, candidate), strict=True))
        return map_threads(lambda search: _best(candidate, *search), searches)
    except GraphkinError as refusal:
        return refusal


def _best(candidate: Candidate, validation: Validation, trials: Iterator[Trial]) -> Outcome:
    judged: list[tuple[Judgement, Trial]] = []
    for trial in trials:
        judged.append((validation.judge(trial.scores, by_loss=candidate.greedy), trial))
        losses = [judgement.loss for judgement, _ in judged[-2:]]
        if candidate.greedy and len(losses) == 2 and losses[1] > losses[0] - 1e-4:
            break
    samples = range(len(validation.samples))
    winners = [max(judged, key=lambda each: each[0].merits[at]) for at in samples]
    best = [Best(won.merits[at], trial.scores) for at, (won, trial) in enumerate(winners)]
    judgement, trial = winners[0]
    settings = trial.settings | ({"gamma": candidate.gamma} if candidate.gamma else {})
    summary = candidate.describe() | {"settings": settings, "score": judgement.score}
    return Outcome(candidate, trial.finish(), trial.joint, best, summary)
