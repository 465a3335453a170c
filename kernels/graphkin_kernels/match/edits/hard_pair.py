"""The plan for a pair that a short exact search did not settle.

Cheap stages come first, and each is skipped once the matching is proven best. Stages that need
a table over all pairs of nodes or of arcs run only if the steps allow it.
"""

import numpy as np

from graphkin_kernels.algorithms.refinement import refine
from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.match.edits.annealing import NO_GUIDE, anneal
from graphkin_kernels.match.edits.bounds import CountIndex
from graphkin_kernels.match.edits.branch_and_bound import branch_and_bound, new_workspace
from graphkin_kernels.match.edits.gains import Pair
from graphkin_kernels.match.edits.growth import ROUNDS, grow_matching
from graphkin_kernels.match.edits.relaxation import Relaxation, sweep_steps
from graphkin_kernels.runtime.budget import metered

_MOST_CELLS, _STEPS_PER_CELL = 2_000_000, 8
_LARGEST_SWEEP, _FEWEST_SWEEPS, _MOST_SWEEPS = 20_000_000, 60, 400
_SMOOTHING = (0.1, 0.05, 0.025, 0.012, 0.006)
"""The temperatures of the relaxation."""
_REPAIRING, _EXPLORING, _GUIDED = (0.2, 0.1), (0.35, 0.15), (0.45, 0.22)
"""The first and last temperatures of annealing."""
_GUIDE_WEIGHT, _RESTARTS = 4.0, 6


class HardPair:
    """The best matching found, its gain, and a bound on the gain of any."""

    def __init__(self, pair: Pair, image: Ints, best: int, bound: int, needed: int) -> None:
        self.image, self.best, self.bound = image, best, bound
        self._pair, self._needed = pair, needed

    @property
    def is_open(self) -> bool:
        return self.bound > self.best and self.bound >= self._needed

    def solve(self, first: GraphBatch, second: GraphBatch, steps: float) -> None:
        """`first` and `second` each hold one of the pair's graphs."""
        counted = CountIndex(first).gain_bounds(CountIndex(second), self._pair.gains)
        self._limit(int(counted[0]))
        if not self.is_open:
            return
        colours = np.vstack([refine(graph, ROUNDS) for graph in (first, second)])
        self._polish(grow_matching(self._pair, colours, 0.2 * steps), _REPAIRING, 0.005 * steps)
        # Two versions of one graph often number their nodes alike.
        self._polish(np.arange(len(self.image)), _REPAIRING, 0)
        self._search(0.02 * steps)
        sweeps = int(min(0.3 * steps / sweep_steps(self._pair), _MOST_SWEEPS))
        fits = sweeps >= _FEWEST_SWEEPS and sweep_steps(self._pair) <= _LARGEST_SWEEP
        if fits and self._pair.gains.same_edge:
            self._relax(sweeps, 0.55 * steps)
        else:
            self._polish(self.image.copy(), _REPAIRING, 0.3 * steps)
            self._polish(self.image.copy(), _EXPLORING, 0.4 * steps)
        self._search(0.15 * steps)

    def _limit(self, bound: int) -> None:
        step = self._pair.gains.step
        self.bound = min(self.bound, bound // step * step)

    def _polish(
        self,
        image: Ints,
        temperatures: tuple[float, float],
        steps: float,
        seed: int = 0,
        guide: Floats = NO_GUIDE,
    ) -> None:
        if self.is_open:
            gain = anneal(self._pair, image, self.bound, temperatures, steps, seed, guide)
            if gain > self.best:
                self.image, self.best = image, gain

    def _search(self, steps: float) -> None:
        rows, columns = len(self._pair.first.nodes), len(self._pair.second.nodes)
        if self.is_open and rows * columns <= min(steps / _STEPS_PER_CELL, _MOST_CELLS):
            state = self.image, self.best, self.bound, self._needed, int(steps)
            work = new_workspace(rows, columns)
            self.best, self.bound = metered(branch_and_bound, self._pair, work, *state)

    def _relax(self, sweeps: int, steps: float) -> None:
        """Bound by the relaxation, and then anneal for `steps` under its guidance."""
        if not self.is_open:
            return
        relaxation = Relaxation(self._pair)
        for temperature in _SMOOTHING:
            relaxation.cool(temperature, sweeps // len(_SMOOTHING))
            bound, image = relaxation.bound()
            self._limit(bound)
            self._polish(image, _REPAIRING, 0.005 * steps)
            if not self.is_open:
                return
        guide = _GUIDE_WEIGHT * relaxation.preferences()
        for seed in range(_RESTARTS):
            self._polish(image.copy(), _GUIDED, steps / _RESTARTS, seed, guide)
