"""Trying one candidate: for each target, its best setting by the scores of held-out graphs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphkin_kernels.arrays import Floats
from graphkin_kernels.errors import GraphkinError
from graphkin_kernels.learn.blending import Blend, blend
from graphkin_kernels.learn.predictors.base import Predictor
from graphkin_kernels.learn.predictors.candidates import Candidate, Trial
from graphkin_kernels.learn.predictors.kernel_machines import margin_trials, neighbour_trials
from graphkin_kernels.learn.predictors.linear import linear_trials
from graphkin_kernels.learn.predictors.trees import boosting_trials, forest_trials
from graphkin_kernels.learn.targets import Targets
from graphkin_kernels.learn.training import Training
from graphkin_kernels.runtime.threads import map_threads

_TRIALS = {
    "svm": margin_trials,
    "komd": margin_trials,
    "knn": neighbour_trials,
    "linear": linear_trials,
    "random_forest": forest_trials,
    "gradient_boosting": boosting_trials,
}


@dataclass(frozen=True, eq=False)
class Outcome:
    """A candidate with its best settings for one target."""

    candidate: Candidate
    predictor: Predictor
    joint: bool
    scores: Floats
    merit: tuple[float, float]
    summary: dict[str, Any]


class Validation:
    """One target's held-out graphs, on which its predictors are compared and blended."""

    def __init__(self, training: Training, column: Targets) -> None:
        self.targets, self._scale = column.take(training.held_out), column.scale

    def blend(self, scores: Floats) -> Blend:
        if self.targets.known.any():
            return blend(scores, self.targets)
        # No graph with a value could be held out, so there is nothing to calibrate on.
        (centre, unit), equal = self._scale, np.full(len(scores), 1 / len(scores))
        return Blend(equal * unit, np.full(self.targets.outputs, centre), 0.0, equal)


def try_candidate(training: Training, candidate: Candidate) -> list[Outcome] | GraphkinError:
    """An outcome for each target, or the reason why the candidate cannot be tried."""
    trials_of = linear_trials if candidate.nystroem else _TRIALS[candidate.predictor]
    validations = [Validation(training, column) for column in training.table.columns]
    try:
        searches = list(zip(validations, trials_of(training, candidate), strict=True))
        return map_threads(lambda search: _best(candidate, *search), searches)
    except GraphkinError as refusal:
        return refusal


def _best(candidate: Candidate, validation: Validation, trials: Iterator[Trial]) -> Outcome:
    targets, scoring = validation.targets, validation.targets.scoring

    def judged() -> Iterator[tuple[tuple[float, float], float | None, Trial]]:
        last_loss = np.inf
        for trial in trials:
            calibration = validation.blend(trial.scores[None])
            score = targets.score(calibration.predictions(trial.scores[None], targets), scoring)
            # The loss is the steadier guide: accuracy moves in whole graphs.
            gain = 0.0 if candidate.greedy or score is None or scoring == "rmse" else score
            yield (gain, -calibration.loss), score, trial
            if candidate.greedy and calibration.loss > last_loss - 1e-4:
                return
            last_loss = calibration.loss

    merit, score, trial = max(judged(), key=lambda entry: entry[0])
    settings = trial.settings | ({"gamma": candidate.gamma} if candidate.gamma else {})
    summary = candidate.describe() | {"settings": settings, "score": score}
    return Outcome(candidate, trial.finish(), trial.joint, trial.scores, merit, summary)
