"""The plan for a pair that a short exact search did not settle.

Cheap stages come first, and each is skipped once the matching is proven best. Stages that need
a table over all pairs of nodes or of arcs run only if the steps allow it.
"""

import numpy as np

from graphkin_kernels.arrays import Ints
from graphkin_kernels.budget import metered
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.match.edits.annealing import anneal
from graphkin_kernels.match.edits.bounds import CountIndex
from graphkin_kernels.match.edits.branch_and_bound import branch_and_bound, new_workspace
from graphkin_kernels.match.edits.gains import Pair
from graphkin_kernels.match.edits.growth import ROUNDS, grow_matching
from graphkin_kernels.match.edits.relaxation import Relaxation, sweep_steps
from graphkin_kernels.methods.parts.refinement import refine

_MOST_CELLS, _STEPS_PER_CELL = 2_000_000, 100
_LARGEST_SWEEP, _FEWEST_SWEEPS = 20_000_000, 200
_TEMPERATURES = np.geomspace(0.15, 0.01, 8)
_WARM, _HOT = 0.2, 0.35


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
        self._polish(grow_matching(self._pair, colours, 0.2 * steps), _WARM, 0.01 * steps)
        # Two versions of one graph often number their nodes alike.
        self._polish(np.arange(len(self.image)), _WARM, 0)
        self._search(0.04 * steps)
        if sweep_steps(self._pair) <= min(steps / _FEWEST_SWEEPS, _LARGEST_SWEEP):
            self._relax(0.7 * steps)
        else:
            self._polish(self.image.copy(), _WARM, 0.3 * steps)
            self._polish(self.image.copy(), _HOT, 0.4 * steps)
        self._search(0.2 * steps)

    def _limit(self, bound: int) -> None:
        step = self._pair.gains.step
        self.bound = min(self.bound, bound // step * step)

    def _polish(self, image: Ints, heat: float, steps: float, seed: int = 0) -> None:
        if self.is_open:
            gain = metered(anneal, self._pair, image, self.bound, heat, int(steps), seed)
            if gain > self.best:
                self.image, self.best = image, gain

    def _search(self, steps: float) -> None:
        rows, columns = len(self._pair.first.nodes), len(self._pair.second.nodes)
        if self.is_open and rows * columns <= min(5 * steps / _STEPS_PER_CELL * 5, _MOST_CELLS):
            state = self.image, self.best, self.bound, self._needed, int(steps)
            work = new_workspace(rows, columns)
            self.best, self.bound = metered(branch_and_bound, self._pair, work, *state)

    def _relax(self, steps: float) -> None:
        if not self.is_open or not self._pair.gains.same_edge:
            return
        relaxation, each = Relaxation(self._pair), steps / len(_TEMPERATURES)
        for stage, temperature in enumerate(_TEMPERATURES):
            relaxation.cool(temperature, min(0.5 * each, 200 * sweep_steps(self._pair)))
            self._limit(relaxation.bound())
            self._polish(relaxation.rounded(stage), _WARM, 0.5 * each, stage)
            if not self.is_open:
                return
