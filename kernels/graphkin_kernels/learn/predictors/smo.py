"""One solver for support vector classification and regression, and for KOMD.

It minimises ½ bᵀ(K + diag(ridge))b - goalsᵀb + epsilon·|b|₁ with Σb = 0, by sequential minimal
optimisation with second-order selection (Fan, Chen and Lin 2005). In classification each b also
has its target's sign. A ridge of 1/2C makes this the dual of the machine with squared slacks.

A graph that is held out keeps b = 0, so all folds share one matrix without copying it, and the
solver's gradient holds their scores.
"""

import numpy as np

from graphkin_kernels.arrays import Flags, Floats, Ints
from graphkin_kernels.compiled import compiled, inlined
from graphkin_kernels.runtime.budget import Meter, checkpoint, metered, spend

TOLERANCE = 1e-3
_MOST_STEPS_PER_GRAPH = 40  # a nearly singular matrix with a tiny ridge may never converge
_CELLS_PER_CHUNK = 50_000_000
_LEAST_CURVATURE = 1e-6
_FIRST_RAISED_RIDGE = 0.01
_BLOCKED = 1e30
_INDEX_MASK = (1 << 20) - 1
_ALL_BUT_SIGN = (1 << 63) - 1


class SMOSolver:
    """The dual coefficients on one float32 Gram matrix. Each solution starts from the last.

    It learns from `rows` alone. An `epsilon` above 0 makes it a regression.
    """

    def __init__(self, gram: Floats, targets: Floats, rows: Ints, epsilon: float = 0.0) -> None:
        self.gram, self.rows, self.epsilon = gram, rows, epsilon
        self.targets = np.zeros(len(targets))
        self.targets[rows] = targets[rows]
        self.may_rise, self.may_fall = self.targets > 0, self.targets < 0
        if epsilon:
            self.may_rise[rows] = self.may_fall[rows] = True
        self.coefficients = np.zeros(len(targets))
        self.sums = np.zeros(len(targets))
        """The Gram matrix times the coefficients: each graph's score, less the bias."""
        self.bias = 0.0
        self._least_ridge = 0.0

    def solve(self, ridge_of_rows: Floats | float, tolerance: float = TOLERANCE) -> None:
        """An indefinite matrix may leave no minimum. The ridge is then raised until it does."""
        ridge = np.zeros(len(self.targets))
        ridge[self.rows] = np.maximum(ridge_of_rows, self._least_ridge)
        # A ridge that only just leaves one gives a wild solution, so two in a row must do.
        wanted = 1
        while wanted and self._least_ridge < 4 * len(ridge):
            if self._descend(ridge, tolerance):
                wanted -= 1
            else:
                wanted = 2
                self.coefficients, self.sums = np.zeros((2, len(ridge)))
            if wanted:
                self._least_ridge = max(2 * ridge[self.rows].min(), _FIRST_RAISED_RIDGE)
                ridge[self.rows] = np.maximum(ridge_of_rows, self._least_ridge)

    def _descend(self, ridge: Floats, tolerance: float) -> bool:
        """False on meeting a direction in which the objective falls without end."""
        self._rescale(ridge)
        gradient = self.targets - self.sums - ridge * self.coefficients
        diagonal = self.gram.diagonal() + ridge
        remaining = _MOST_STEPS_PER_GRAPH * len(gradient) + 10_000
        converged = False
        while remaining > 0 and not converged:
            checkpoint()
            steps = min(remaining, _CELLS_PER_CHUNK // len(gradient))
            converged, self.bias = metered(
                _optimise,
                *(self.gram, diagonal, ridge, self.epsilon, self.may_rise, self.may_fall),
                *(self.coefficients, gradient, tolerance, steps),
            )
            remaining -= steps
            with np.errstate(all="ignore"):
                if not 0 <= self.coefficients @ (self.targets - gradient) < _BLOCKED:
                    return False
        self.sums = self.targets - gradient - ridge * self.coefficients
        return True

    def _rescale(self, ridge: Floats) -> None:
        """Move to the best multiple of the last solution."""
        last = self.coefficients
        curvature = last @ (self.sums + ridge * last)
        gain = last @ self.targets - self.epsilon * abs(last).sum()
        factor = max(gain, 0) / curvature if curvature > 0 else 0.0
        self.coefficients, self.sums = last * factor, self.sums * factor


@inlined
def _ranked(value: float, index: int) -> int:
    """An integer that orders as `value` does and ends in `index`: its maximum vectorises."""
    bits: int = np.float64(value).view(np.int64)  # type: ignore[assignment]
    return ((bits ^ ((bits >> 63) & _ALL_BUT_SIGN)) & ~_INDEX_MASK) | index


@inlined
def _penalty_slope(coefficient: float, may_cross: bool, epsilon: float) -> float:
    """What raising a coefficient costs beyond its gradient; negate it for lowering."""
    return -epsilon if coefficient < 0 else (epsilon if may_cross else _BLOCKED)


@compiled
def _optimise(
    meter: Meter,
    gram: Floats,
    diagonal: Floats,
    ridge: Floats,
    epsilon: float,
    may_rise: Flags,
    may_fall: Flags,
    coefficients: Floats,
    gradient: Floats,
    tolerance: float,
    steps: int,
) -> tuple[bool, float]:
    """Whether it converged within `steps`, and the bias."""
    count = len(gradient)
    rising, falling = np.empty(count, np.float32), np.empty(count, np.float32)
    for at in range(count):
        rising[at] = _penalty_slope(coefficients[at], may_rise[at], epsilon)
        falling[at] = _penalty_slope(-coefficients[at], may_fall[at], epsilon)
    up, down, step, bias = 0, 0, 0.0, 0.0
    for remaining in range(steps, -1, -1):
        up_row, down_row = gram[up], gram[down]
        best_up = best_low = -_ALL_BUT_SIGN
        for at in range(count):
            slope = gradient[at] - step * (np.float64(up_row[at]) - np.float64(down_row[at]))
            gradient[at] = slope
            best_up = max(best_up, _ranked(slope - rising[at], at))
            best_low = max(best_low, _ranked(-slope - falling[at], at))
        up, low = best_up & _INDEX_MASK, best_low & _INDEX_MASK
        highest, lowest = gradient[up] - rising[up], gradient[low] + falling[low]
        bias = (highest + lowest) / 2
        if highest - lowest < tolerance:
            return True, bias
        if remaining == 0 or spend(meter, count):
            break
        up_row, own, best_down = gram[up], diagonal[up], -_ALL_BUT_SIGN
        for at in range(count):
            gap = highest - gradient[at] - falling[at]
            curvature = max(own + diagonal[at] - 2.0 * up_row[at], _LEAST_CURVATURE)
            best_down = max(best_down, _ranked(gap * abs(gap) / curvature, at))
        down = best_down & _INDEX_MASK
        curvature = max(own + diagonal[down] - 2.0 * up_row[down], _LEAST_CURVATURE)
        step = (highest - gradient[down] - falling[down]) / curvature
        # No step crosses 0, which is either a bound or a kink in the penalty.
        step = min(step, -coefficients[up]) if coefficients[up] < 0 else step
        step = min(step, coefficients[down]) if coefficients[down] > 0 else step
        coefficients[up] += step
        coefficients[down] -= step
        gradient[up] -= ridge[up] * step
        gradient[down] += ridge[down] * step
        for at in (up, down):
            rising[at] = _penalty_slope(coefficients[at], may_rise[at], epsilon)
            falling[at] = _penalty_slope(-coefficients[at], may_fall[at], epsilon)
    return False, bias
