"""Whether a graph is like the training graphs: a model's applicability domain.

A graph is reduced to eleven measures. It is outside if any of them is beyond its limits, which lie
a little past the values of nearly all the training graphs, each judged without itself.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Floats, Hashes, Ints, sizes_of
from graphkin_kernels.learn.predictors.base import ensure
from graphkin_kernels.learn.trust.measures import Measurements
from graphkin_kernels.learn.trust.sketches import (
    BINS,
    distances_to_nearest,
    distances_to_other_groups,
)
from graphkin_kernels.methods.parameters import expect


class _Rule(NamedTuple):
    noise: float
    """A difference this small means nothing, however alike the training graphs are."""
    too_high: str
    too_low: str | None = None
    tail: float = 0.002
    """The share of the training graphs, at either end, that the limits disregard."""
    margin: float = 0.75
    """How far past the rest the limits lie, in standard deviations."""


# The first that a graph breaks is the reason given, so those easiest to put right come first.
_RULES = (
    _Rule(0.05, "it lacks labels, attributes or weights that the model read in"),
    _Rule(0.1, "many of its node labels are missing from"),
    _Rule(0.3, "its attributes or weights are far from those of", tail=0.01, margin=0.25),
    _Rule(0.2, "it has far more nodes than", "it has far fewer nodes than"),
    _Rule(0.05, "it has far more edges per node than", "it has far fewer edges per node than"),
    _Rule(0.2, "its greatest degree is far higher than in", "it lacks the hubs of"),
    _Rule(0.05, "its degrees vary far more than in", "its degrees vary far less than in"),
    _Rule(0.1, "it has far more triangles than", "it has far fewer triangles than"),
    _Rule(0.3, "it is far more connected than", "it is far more fragmented than"),
    _Rule(0.1, "it has far more leaves than", "it has far fewer leaves than"),
    _Rule(0.05, "it shares little with even the nearest of", tail=0.015, margin=0.0),
)
_LACKING, _LABELS, _NUMBERS, _NOVELTY = 0, 1, 2, len(_RULES) - 1
_REASONS = [
    f"{problem} the training graphs"
    for problem in [*(rule.too_high for rule in _RULES), *(rule.too_low for rule in _RULES)]
]
UNKNOWN_LABELS = _REASONS[_LABELS]
_ALWAYS_NEAR = 0.5  # even where every training graph has a twin
_HIGH, _SPREAD = 1, 2
_FEW_GRAPHS = 15  # with this many, the margins grow by one standard deviation
_RELATIVE_NOISE = 0.02  # of numbers


class Verdicts(NamedTuple):
    excess: Floats
    """How far each graph is beyond the limits, in standard deviations; 0 or less if inside."""
    problems: Ints
    novelty: Floats
    """Each graph's distance to the nearest training graph, from 0 to 1."""

    @property
    def reasons(self) -> list[str | None]:
        """Why each graph is outside, or None if it is inside."""
        pairs = zip(self.excess.tolist(), self.problems.tolist(), strict=True)
        return [_REASONS[problem] if excess > 0 else None for excess, problem in pairs]


@dataclass(frozen=True, eq=False)
class Domain:
    labels: Hashes
    """The rising hashes of the training graphs' node labels."""
    sketches: Array
    number_scales: Floats
    """Two rows: the mean and the spread of the training graphs' `Measurements.numbers`."""
    limits: Floats
    """Three rows: each measure's lowest and highest value inside, and its spread."""

    @classmethod
    def fit(cls, measured: Measurements) -> Self:
        labels, numbers = np.unique(measured.node_labels, return_inverse=True)
        graphs = np.arange(len(measured.sketches))
        owners = graphs.repeat(sizes_of(measured.node_offsets))
        any_owner = np.empty(len(labels), np.int64)
        any_owner[numbers] = owners
        is_shared = np.bincount(numbers, owners != any_owner[numbers]) > 0
        scales, deviations = _number_scales(measured.numbers)
        novelty = distances_to_other_groups(measured.sketches, graphs)
        values = _values(measured, is_shared[numbers], novelty, deviations)
        limits = np.array([_limits(*pair) for pair in zip(_RULES, values.T, strict=True)]).T.copy()
        limits[_HIGH, _NOVELTY] = max(limits[_HIGH, _NOVELTY], _ALWAYS_NEAR)
        # However few the graphs, if they share labels then one that shares none is unlike them.
        usual = np.quantile(values[:, _LABELS], 1 - _RULES[_LABELS].tail)
        if usual < 1:
            limits[_HIGH, _LABELS] = min(limits[_HIGH, _LABELS], (1 + usual) / 2)
        return cls(labels, measured.sketches, scales, limits)

    def check(self, numbers: int) -> None:
        """Raise ValueError unless these loaded arrays are safe to use."""
        (labels,) = expect(vars(self), "labels", np.uint64, None)
        graphs, _ = expect(vars(self), "sketches", np.uint8, None, BINS)
        expect(vars(self), "number_scales", np.float64, 2, numbers)
        expect(vars(self), "limits", np.float64, 3, len(_RULES))
        ensure(labels and graphs, "the domain has no graphs")
        spreads = np.append(self.number_scales[1], self.limits[_SPREAD])
        ensure((spreads > 0).all(), "a spread is not positive")

    def judge(self, measured: Measurements, *, roughly: bool = False) -> Verdicts:
        """If done `roughly`, it is far faster, and a `novelty` within its limit may be too high."""
        places = self.labels.searchsorted(measured.node_labels)
        is_known = self.labels.take(places, mode="clip") == measured.node_labels
        enough = float(self.limits[_HIGH, _NOVELTY]) if roughly else 0.0
        novelty = distances_to_nearest(measured.sketches, self.sketches, enough)
        deviations = _deviations(measured.numbers, *self.number_scales)
        values = _values(measured, is_known, novelty, deviations)
        low, high, spread = self.limits
        excesses = np.concatenate([(values - high) / spread, (low - values) / spread], axis=1)
        return Verdicts(excesses.max(axis=1), (excesses > 0).argmax(axis=1), novelty)


def _values(measured: Measurements, is_known: Flags, novelty: Floats, deviations: Floats) -> Floats:
    """A column for each of `_RULES`. `is_known` is of each node's label."""
    offsets = measured.node_offsets
    values = np.empty((len(novelty), len(_RULES)))
    values[:, _LACKING], values[:, _NUMBERS] = measured.lacking, deviations
    values[:, _LABELS] = 1 - np.add.reduceat(is_known, offsets[:-1]) / sizes_of(offsets)
    values[:, _NUMBERS + 1 : _NOVELTY], values[:, _NOVELTY] = measured.shapes, novelty
    return values


def _limits(rule: _Rule, values: Floats) -> tuple[float, float, float]:
    spread = float(np.hypot(values.std(), rule.noise))
    margin = spread * (rule.margin + _FEW_GRAPHS / len(values))
    low, high = np.quantile(values, [rule.tail, 1 - rule.tail])
    return low - margin if rule.too_low else -1.0, high + margin, spread


def _number_scales(numbers: Floats) -> tuple[Floats, Floats]:
    """Also gives each graph's deviation on the scales that the other graphs alone would set."""
    mean, variance, others = numbers.mean(axis=0), numbers.var(axis=0), max(len(numbers) - 1, 1)
    noise = _RELATIVE_NOISE * abs(mean) + 1e-100
    gaps = (numbers - mean) * (len(numbers) / others)
    without = np.maximum(variance * len(numbers) - gaps * (numbers - mean), 0) / others
    deviations = _deviations(gaps, np.zeros(1), np.sqrt(without) + noise)
    return np.array([mean, np.sqrt(variance) + noise]), deviations


def _deviations(numbers: Floats, mean: Floats, spread: Floats) -> Floats:
    """The logarithm of each graph's greatest standard score."""
    return np.asarray(np.log1p((abs(numbers - mean) / spread).max(axis=1, initial=0)))
