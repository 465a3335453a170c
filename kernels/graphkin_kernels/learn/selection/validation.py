"""One target's held-out graphs, on which its predictors are compared, blended and scored.

The best of many tries scores better on the graphs that chose it than it will on new ones. So the
choice is made again on parts of those graphs, and each part is predicted by what the others chose.
Nothing is trained again (Tsamardinos, Greasidou and Borboudakis 2018).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from graphkin_kernels.arrays import Flags, Floats
from graphkin_kernels.learn.blending import Blend, blend
from graphkin_kernels.learn.metrics import OF_RANKINGS
from graphkin_kernels.learn.targets import Scores, Targets, mean_score, mean_scores
from graphkin_kernels.learn.training import Training

_PARTS = 5
_MOST_REPEATS = 4
_ENOUGH_PREDICTIONS = 1200  # fewer graphs are parted several times, to steady their score


class Judgement(NamedTuple):
    score: float | None
    loss: float
    merits: list[tuple[float, float]]
    """On each of the validation's `samples`. More is better."""


@dataclass(frozen=True, eq=False)
class Validation:
    targets: Targets
    """Of the held-out rows, some of which may have no value."""
    scale: tuple[float, float]
    """That of the values which the predictors learnt."""
    samples: Flags
    """A row for each set of graphs to choose on: first all of them, then all but one part."""
    repeats: list[range]
    """For each parting of the graphs, its rows of `samples`."""

    @classmethod
    def of(cls, training: Training) -> list[Self]:
        """One for each target."""
        held = training.table.take(training.held_out)
        samples, repeats = [np.ones(len(held), np.bool_)], []
        for repeat in range(min(-(-_ENOUGH_PREDICTIONS // len(held)), _MOST_REPEATS)):
            parts = held.folds(_PARTS, training.seed + 1 + repeat)
            repeats.append(range(len(samples), len(samples) + len(parts)))
            samples += [np.bincount(rows, minlength=len(held)) > 0 for rows, _ in parts]
        return [
            cls(own, whole.scale, np.array(samples), repeats)
            for own, whole in zip(held.columns, training.table.columns, strict=True)
        ]

    def blend(self, scores: Floats, sample: int = 0) -> Blend:
        """The best blend of `scores` on one of the `samples`."""
        known = self.targets.known & self.samples[sample]
        if known.any():
            return blend(scores, replace(self.targets, known=known))
        # No graph with a value could be held out, so there is nothing to calibrate on.
        (centre, unit), equal = self.scale, np.full(len(scores), 1 / len(scores))
        return Blend(equal * unit, np.full(self.targets.outputs, centre), 0.0, equal)

    def judge(self, scores: Floats, *, by_loss: bool) -> Judgement:
        """How good one predictor's `scores` are. The loss settles ties, or with `by_loss` all."""
        targets, calibration = self.targets, self.blend(scores[None])
        sums = calibration.weights[0] * scores + calibration.bias
        predictions, weights = targets.task.predictions(sums), self.samples.astype(np.float64)
        # The loss is the steadier guide: accuracy moves in whole graphs.
        if by_loss or targets.scoring == "rmse":
            gains = np.zeros(len(weights))
        else:
            gains = np.nan_to_num(targets.weighted_scores(predictions, targets.scoring, weights))
        merits = zip(gains.tolist(), (-weights @ self._losses(sums)).tolist(), strict=True)
        return Judgement(targets.score(predictions, targets.scoring), calibration.loss, [*merits])

    def fair_scores(self, chosen: Floats, again: Iterator[Floats]) -> Scores:
        """The scores of the `chosen` predictions, less what they owe to having been chosen.

        `again` gives the predictions of what each further one of the `samples` chooses.
        """
        pooled, drops = [], []
        for samples in self.repeats:
            predictions = chosen.copy()
            for sample, theirs in zip(samples, again, strict=False):
                unseen = ~self.samples[sample]
                predictions[unseen] = theirs[unseen]
                part = self.targets.take(unseen)
                drops.append(_drops(part.scores(chosen[unseen]), part.scores(theirs[unseen])))
            pooled.append(self.targets.scores(predictions))
        scores, own = mean_scores(pooled), self.targets.scores(chosen)
        # Different blends' probabilities do not rank well together, so each part is ranked alone.
        for scoring in own.keys() & OF_RANKINGS.keys():
            score, drop = own[scoring], mean_score(each.get(scoring) for each in drops)
            scores[scoring] = score and float(np.clip(score - (drop or 0.0), 0, 1))
        return scores

    def _losses(self, sums: Floats) -> Floats:
        """Each graph's part in the loss that a blend minimises."""
        losses, known = np.zeros(len(sums)), self.targets.take(self.targets.known)
        if len(known):
            centre, unit = known.scale
            standard = (sums[self.targets.known] - centre) / unit
            importance = known.weights(balanced=known.scoring == "balanced_accuracy")
            each, _ = known.task.losses(standard.T, known.encoded.T)
            losses[self.targets.known] = importance * each
        return losses


def _drops(before: Scores, after: Scores) -> Scores:
    pairs = ((name, before[name], after[name]) for name in before)
    return {name: old - new for name, old, new in pairs if old is not None and new is not None}
