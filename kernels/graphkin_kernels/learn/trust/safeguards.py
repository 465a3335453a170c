"""Each target's domain and calibration: how they are fitted, stored and applied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from graphkin_kernels.arrays import Array, Floats, Ints
from graphkin_kernels.graphs.carried import Data
from graphkin_kernels.learn.blending import Blend
from graphkin_kernels.learn.predictors.base import ensure, within
from graphkin_kernels.learn.tasks import Regression
from graphkin_kernels.learn.training import Training
from graphkin_kernels.learn.trust.domain import Domain
from graphkin_kernels.learn.trust.intervals import Calibration, signals_of
from graphkin_kernels.learn.trust.measures import Measurements, measure, number_columns
from graphkin_kernels.learn.trust.sketches import distances_to_other_groups
from graphkin_kernels.methods.parameters import expect

MOST_GRAPHS = 10_000
"""Of a target's training graphs, that its domain and calibration are learnt from."""

Groups = dict[str, dict[str, Array]]


class OutOfFold(NamedTuple):
    """For one target, the held-out rows as predictors scored them without learning from them."""

    scores: list[Floats]
    """For each predictor, a row per graph."""
    blend: Blend


@dataclass(frozen=True, eq=False)
class Safeguards:
    domains: tuple[Domain, ...]
    domain_numbers: Ints
    """For each task, its place in `domains`. Targets known for the same graphs share one."""
    calibrations: Mapping[int, Calibration]
    """By the position of the task, for regressions in which graphs could be held out."""

    @classmethod
    def fit(cls, training: Training, reads: frozenset[Data], scored: Sequence[OutOfFold]) -> Self:
        batch, columns = training.batch, training.table.columns
        order = np.random.default_rng(training.seed).permutation(training.rows)
        # Of very many graphs only some are held out, and only those have errors.
        order = order[np.argsort(~np.isin(order, training.held_out), kind="stable")]
        samples: dict[bytes, tuple[int, Measurements]] = {}
        domains: list[Domain] = []
        numbers, calibrations = [], {}
        for at, (column, out_of_fold) in enumerate(zip(columns, scored, strict=True)):
            rows = np.sort(order[column.known[order]][:MOST_GRAPHS])
            if rows.tobytes() not in samples:
                measured = measure(batch.take(rows), reads, batch.widths)
                samples[rows.tobytes()] = len(domains), measured
                domains.append(Domain.fit(measured))
            number, measured = samples[rows.tobytes()]
            numbers.append(number)
            has_errors = len(training.folds) > 1 and np.isin(rows, training.held_out).any()
            if isinstance(column.task, Regression) and has_errors:
                truth = column.values[rows]
                calibrations[at] = _calibrate(training, rows, measured, truth, out_of_fold)
        return cls(tuple(domains), np.array(numbers, np.int64), calibrations)

    def pack(self) -> Groups:
        return {
            "safeguards": {
                "domain_numbers": self.domain_numbers,
                "calibrated": np.array(list(self.calibrations), np.int64),
            },
            **{f"domain{at}": vars(domain) for at, domain in enumerate(self.domains)},
            **{f"calibration{at}": vars(each) for at, each in self.calibrations.items()},
        }

    @classmethod
    def unpack(
        cls, groups: Groups, tasks: int, reads: frozenset[Data], widths: Mapping[str, int]
    ) -> Self:
        """What `pack` gave, checked."""
        own = groups["safeguards"]
        expect(own, "domain_numbers", np.int64, tasks)
        expect(own, "calibrated", np.int64, None)
        numbers, calibrated = own["domain_numbers"], own["calibrated"]
        ensure(within(numbers, 0, tasks) and within(calibrated, 0, tasks), "a target is missing")
        domains = tuple(Domain(**groups[f"domain{at}"]) for at in range(numbers.max() + 1))
        calibrations = {at: Calibration(**groups[f"calibration{at}"]) for at in calibrated.tolist()}
        for domain in domains:
            domain.check(2 * sum(number_columns(reads, widths).values()))
        for calibration in calibrations.values():
            calibration.check()
        return cls(domains, numbers, calibrations)


def _calibrate(
    training: Training, rows: Ints, measured: Measurements, truth: Floats, out_of_fold: OutOfFold
) -> Calibration:
    """A graph's novelty is measured without its group, as its error was."""
    held_out, (weights, bias, *_) = training.held_out, out_of_fold.blend
    places = np.full(len(training.batch), -1)
    places[held_out] = np.arange(len(held_out))
    places = places[rows]
    groups = rows if training.groups is None else training.groups[rows]
    novelty = distances_to_other_groups(measured.sketches, groups)
    scores = np.array([own[places, 0] for own in out_of_fold.scores])
    sums = weights @ scores
    signals = signals_of(novelty, measured.log_sizes, sums, weights @ scores**2, weights.sum())
    held = places >= 0
    return Calibration.fit(signals[held], (sums + bias)[held], truth[held])
