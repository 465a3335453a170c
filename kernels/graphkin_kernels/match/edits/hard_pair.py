"""The plan for a pair that a short exact search did not settle.

Cheap stages come first, and each is skipped once the matching is proven best. Stages that need
a table over all pairs of nodes or of arcs run only if the steps allow it.
"""

import numpy as np

from graphkin_kernels.algorithms.alignment import align
from graphkin_kernels.algorithms.refinement import refine
from graphkin_kernels.arrays import Floats, Hashes, Ints
from graphkin_kernels.errors import TooExpensive
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.match.edits.annealing import NO_GUIDE, anneal
from graphkin_kernels.match.edits.bounds import CountIndex
from graphkin_kernels.match.edits.branch_and_bound import branch_and_bound
from graphkin_kernels.match.edits.gains import Pair
from graphkin_kernels.match.edits.growth import ROUNDS, grow_matching
from graphkin_kernels.match.edits.relaxation import Relaxation, sweep_steps
from graphkin_kernels.match.edits.search_state import new_workspace
from graphkin_kernels.match.edits.spectral import spectral_matching, spectral_steps
from graphkin_kernels.runtime.blas import one_blas_thread
from graphkin_kernels.runtime.budget import STEPS_PER_SECOND, Account, limits, metered, require

_MOST_CELLS, _STEPS_PER_CELL, _MOST_SEARCHED_NODES = 2_000_000, 8, 32
_BYTES_PER_CELL, _FEWEST_ALIGNED_NODES = 100, 100
_LARGEST_SWEEP, _FEWEST_SWEEPS, _MOST_SWEEPS = 5_000_000, 60, 400
_SWEEPS_TO_SET_UP, _SWEEPS_TO_BOUND = 25, 6
_MOST_SPECTRAL_NODES, _WIDE_GAP = 2000, 0.05
_SMOOTHING = (0.1, 0.05, 0.025, 0.012, 0.006)
"""The temperatures of the relaxation."""
_REPAIRING, _EXPLORING, _GUIDED = (0.2, 0.1), (0.35, 0.15), (0.6, 0.3)
"""The first and last temperatures of annealing."""
_GUIDE_WEIGHT, _RESTARTS = 14.0, 4


def pair_bytes(rows: int, columns: int) -> float:
    """About the most that the tables for two graphs with these numbers of nodes take."""
    return _BYTES_PER_CELL * min(rows * columns, _MOST_CELLS)


def _colours(first: GraphBatch, second: GraphBatch) -> Hashes:
    return np.vstack([refine(graph, ROUNDS) for graph in (first, second)])


class HardPair:
    """The best matching found, its gain, and a bound on the gain of any."""

    def __init__(
        self, pair: Pair, image: Ints, best: int, bound: int, needed: int, steps: float
    ) -> None:
        self.image, self.best, self.bound = image, best, bound
        self._pair, self._needed, self._steps = pair, needed, steps
        self._account = Account(work="matching these graphs", cure="lower the effort")

    def solve(self, first: GraphBatch, second: GraphBatch) -> None:
        """`first` and `second` each hold one of the pair's graphs."""
        size = sum(len(graph.node_labels) + len(graph.edges) for graph in (first, second))
        require(1500 * size, 500 * size, work="matching these graphs", cure="send smaller graphs")
        counted = CountIndex(first).gain_bounds(CountIndex(second), self._pair.gains)
        self._limit(int(counted[0]))
        if not self._is_open:
            return
        sweep = sweep_steps(self._pair)
        sweeps = int(min(0.3 * self._steps / max(sweep, 1), _MOST_SWEEPS))
        with self._account, one_blas_thread():
            if self._pair.gains.same_edge and sweeps >= _FEWEST_SWEEPS and sweep <= _LARGEST_SWEEP:
                self._solve_with_relaxation(first, second, sweeps)
            else:
                self._solve_large(self._start(first, second))
            self._search(self._steps_left)

    def improve(self, first: GraphBatch, second: GraphBatch) -> None:
        """A brief look for a better matching, in place of `solve`."""
        with self._account:
            if (self.image < 0).all():
                self._grow(_colours(first, second), cautious=False)
            self._anneal(self.image.copy(), _EXPLORING, self._steps)

    @property
    def _is_open(self) -> bool:
        return self.bound > self.best and self.bound >= self._needed

    @property
    def _steps_left(self) -> float:
        return self._steps - self._account.steps

    def _start(self, first: GraphBatch, second: GraphBatch) -> Hashes:
        """Try the quick matchings. Returns the nodes' colours, which later stages use too."""
        colours = _colours(first, second)
        self._grow(colours, cautious=False)
        # Two versions of one graph often number their nodes alike.
        self._anneal(np.arange(len(self.image)), _REPAIRING, 0)
        self._align(first, second, colours)
        return colours

    def _solve_with_relaxation(self, first: GraphBatch, second: GraphBatch, sweeps: int) -> None:
        # In a search, most pairs that seem to fall short do, and only a bound can settle that.
        bound_first = self._needed > self.best > 0
        if not bound_first:
            self._start(first, second)
        if not self._is_open:
            return
        relaxation = Relaxation(self._pair)
        self._account.charge(_SWEEPS_TO_SET_UP * sweep_steps(self._pair))
        for stage, temperature in enumerate(_SMOOTHING):
            relaxation.cool(temperature, sweeps // len(_SMOOTHING))
            bound, image = relaxation.bound()
            self._account.charge(_SWEEPS_TO_BOUND * sweep_steps(self._pair))
            self._limit(bound)
            if bound_first and stage == 0 and self._is_open:
                self._start(first, second)
            self._anneal(image, _REPAIRING, 0.003 * self._steps)
            if stage == 1:
                self._search(0.02 * self._steps)
            if not self._is_open:
                return
        guide = _GUIDE_WEIGHT * relaxation.preferences()
        share = 0.5 if len(self.image) <= _MOST_SEARCHED_NODES else 0.95
        steps = share * self._steps_left / _RESTARTS
        for seed in range(_RESTARTS):
            self._anneal(image.copy(), _GUIDED, steps, seed, guide)

    def _solve_large(self, colours: Hashes) -> None:
        self._search(0.02 * self._steps)
        self._grow(colours, cautious=True)
        is_far = self._is_open and self.best < (1 - _WIDE_GAP) * self.bound
        fits = len(self._pair.second.nodes) <= _MOST_SPECTRAL_NODES
        if (
            is_far
            and fits
            and self._pair.gains.same_edge
            and spectral_steps(self._pair) < 0.7 * self._steps_left
        ):
            image = spectral_matching(self._pair, self._account, 0.7 * self._steps)
            self._anneal(image, _REPAIRING, 0.2 * self._steps_left)
        self._anneal(self.image.copy(), _REPAIRING, 0.35 * self._steps_left)
        self._anneal(self.image.copy(), _EXPLORING, 0.7 * self._steps_left)

    def _limit(self, bound: int) -> None:
        step = self._pair.gains.step
        self.bound = min(self.bound, bound // step * step)

    def _grow(self, colours: Hashes, *, cautious: bool) -> None:
        """The first matching is made however few the steps are."""
        if self._is_open and (not cautious or self._account.steps < 0.4 * self._steps):
            image = grow_matching(self._pair, colours, 0.2 * self._steps, cautious=cautious)
            self._anneal(image, _REPAIRING, 0.005 * self._steps)

    def _align(self, first: GraphBatch, second: GraphBatch, colours: Hashes) -> None:
        """Finds isomorphisms, and follows grids and rings, where colours tell growth nothing."""
        rows, columns = len(self.image), len(self._pair.second.nodes)
        may_be_copy = np.array_equal(np.sort(colours[:rows, -1]), np.sort(colours[rows:, -1]))
        if not (self._is_open and (may_be_copy or rows >= _FEWEST_ALIGNED_NODES)):
            return
        both, steps = GraphBatch.concatenate([first, second]), 0.3 * self._steps
        with limits(seconds=steps / STEPS_PER_SECOND):
            try:
                with Account(work="aligning", cure="") as allowance:
                    aligned = align(both, both.carried, both.node_labels)
            except TooExpensive:  # if it was the caller's budget that ran out, this raises again
                self._account.charge(allowance.steps)
                return
        image = np.full(rows, -1)
        image[aligned.first] = aligned.second - rows
        image[image < 0] = np.setdiff1d(np.arange(columns), image)[: rows - len(aligned.first)]
        self._anneal(image, _REPAIRING, 0.005 * self._steps)

    def _anneal(
        self,
        image: Ints,
        temperatures: tuple[float, float],
        steps: float,
        seed: int = 0,
        guide: Floats = NO_GUIDE,
    ) -> None:
        if self._is_open:
            gain = anneal(self._pair, image, self.bound, temperatures, steps, seed, guide)
            if gain > self.best:
                self.image, self.best = image, gain

    def _search(self, steps: float) -> None:
        rows, columns = len(self._pair.first.nodes), len(self._pair.second.nodes)
        if self._is_open and rows * columns <= min(steps / _STEPS_PER_CELL, _MOST_CELLS):
            state = self.image, self.best, self.bound, self._needed, int(steps)
            work = new_workspace(rows, columns)
            self.best, self.bound = metered(branch_and_bound, self._pair, work, *state)
