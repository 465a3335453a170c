"""Estimates against counted work, and cancelling. test_instrumented.py runs this.

Work is the iterations of compiled loops, which loop_counts.py counts. NumPy's calls show only in
the memory that they take.
"""

import tracemalloc
from bisect import bisect
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import combinations, count, pairwise, product

import numpy as np
import pytest

from graphkin_kernels import METHOD_NAMES, GraphBatch, limits, make_method
from graphkin_kernels.algorithms import diffusion
from graphkin_kernels.errors import Cancelled, InvalidParameter
from graphkin_kernels.match.edits.solver import STEPS_PER_PAIR
from graphkin_kernels.methods import base
from graphkin_kernels.numeric.points import squared_distances
from graphkin_kernels.runtime import budget
from tests.kernels.loop_counts import iterations

pytestmark = pytest.mark.filterwarnings("ignore:a pair ran out of effort")

SHAPES = {
    "star": lambda n: [(0, leaf) for leaf in range(1, n)],
    "star_with_hub_last": lambda n: [(leaf, n - 1) for leaf in range(n - 1)],
    "clique": lambda n: list(combinations(range(n), 2)),
    "bipartite": lambda n: list(product(range(n // 2), range(n // 2, n))),
    "path": lambda n: list(pairwise(range(n))),
    "isolated": lambda n: [],
}
DATA = {
    "bare": lambda n: {},
    "distinct": lambda n: {"node_labels": list(range(n))},
    "directed": lambda n: {"directed": True},
    "attributes": lambda n: {"node_attributes": np.random.default_rng(n).random((n, 3)).tolist()},
}
CASES = [
    *product(SHAPES, ["distinct"]),
    *product(["star", "clique", "path", "isolated"], ["bare"]),
    *product(["star", "path"], ["attributes"]),
    ("star", "directed"),
    ("path", "directed"),
]
SIZES = [round(4 * 1.3**power) for power in range(24)]
MOST_EDGES, MOST_STEPS = 5000, 3e6
BUFFERED = 80_000  # iterations to fill a buffer of a fixed size, or to finish a brief call
# A step is a nanosecond, in which a loop may go round a few times, and a vectorised one more.
ITERATIONS_PER_STEP = defaultdict(lambda: 2.5, wwl=5, graphhopper=5)

EFFORT = 0.002  # for searches, whose work is bounded by their effort and not by an estimate

FORMS = [
    {"name": name}
    | ({"mode": mode} if mode else {})
    | ({"effort": EFFORT} if "effort" in make_method(name).parameters else {})
    for name in METHOD_NAMES
    for mode in (("explicit", "implicit") if "mode" in make_method(name).parameters else [None])
] + [
    {"name": "common_subgraph", "connected": True, "effort": EFFORT},
    {"name": "wwl", "scheme": "continuous"},
    {"name": "propagation", "distance": "hellinger"},
    {"name": "shortest_path", "lengths": "weights"},
    {"name": "graphlet", "size": 5},
    {"name": "graphlet", "samples": 500},
    {"name": "subgraph", "mode": "implicit", "size": 5},
    {"name": "subgraph", "mode": "explicit", "connected": False},
    {"name": "subgraph_matching", "mode": "implicit", "connected": False},
    {"name": "graph_invariant", "mode": "implicit", "iterations": 20},
    {"name": "graph_invariant", "mode": "implicit", "radius": 2},
    {"name": "graph_invariant", "approximation": "binning", "radius": 2},
]


@pytest.fixture(params=FORMS, ids=lambda form: "-".join(map(str, form.values())))
def method(request):
    return make_method(**request.param)


@pytest.fixture(autouse=True)
def frequent_checks(monkeypatch):
    """So that a small graph is checked as often as a large one would be."""
    monkeypatch.setattr(budget, "_STEPS_BETWEEN_CHECKS", 1000)
    monkeypatch.setattr(budget, "_BRIEF_STEPS", 0)
    monkeypatch.setattr(diffusion, "_FEW_NUMBERS", 0)


@cache
def pair_of(shape, data, nodes):
    sizes = nodes, nodes + 1
    graphs = [{"num_nodes": n, "edges": SHAPES[shape](n)} | DATA[data](n) for n in sizes]
    return GraphBatch.from_graphs(graphs)


@cache
def sizes_for(shape):
    return SIZES[: bisect(SIZES, MOST_EDGES, key=lambda nodes: len(SHAPES[shape](nodes)))]


def largest_affordable(fitted, shape, data):
    """Sized by the estimate, so that the lower it is, the larger the graphs on which it fails."""

    def estimate(nodes):
        batch = pair_of(shape, data, nodes)
        try:
            steps = fitted.cost(batch).total_steps
            if steps > MOST_STEPS or fitted.has_embedding:
                return steps
            return steps + fitted.comparator.steps(fitted.represent(batch), None)
        except InvalidParameter:  # geometric_walk, on graphs denser than it was fitted on
            return np.inf

    sizes = sizes_for(shape)
    return pair_of(shape, data, sizes[bisect(sizes, MOST_STEPS, lo=1, key=estimate) - 1])


@dataclass
class Stage:
    """What one call was estimated to take, and what it took from then on."""

    steps: float = 0
    memory: float = 0
    checks: list = field(default_factory=list)
    """The count of iterations at the start, at each check for cancelling, and at the end."""
    charged: int = 0
    peak: int = 0

    def run(self, call):
        def require(steps, memory, **_):
            if steps and not self.steps:
                self.checks, account.steps = [iterations()], 0
                tracemalloc.reset_peak()
            self.steps, self.memory = self.steps + steps, max(self.memory, memory)

        self.checks = [iterations()]
        with (
            pytest.MonkeyPatch.context() as patch,
            limits(cancelled=lambda: self.checks.append(iterations())),
            budget.Account(work="", cure="") as account,
        ):
            patch.setattr(base, "require", require)
            tracemalloc.start()
            try:
                result = call()
                self.peak = tracemalloc.get_traced_memory()[1] - 40 * len(self.checks)
            finally:
                tracemalloc.stop()
        self.checks.append(iterations())
        self.charged = account.steps
        return result

    def excesses(self, method, batch, held):
        """Beyond a few passes over the graphs, which no estimate needs to name."""
        passes = 10 * (len(batch.node_labels) + len(batch.edges)) + 20_000
        steps = self.steps + getattr(method, "effort", 0) * STEPS_PER_PAIR
        measures = {
            "iterations": (
                self.checks[-1] - self.checks[0],
                ITERATIONS_PER_STEP[method.name] * steps + passes,
            ),
            "steps charged": (self.charged, 2 * steps + passes),
            "bytes": (self.peak, 3 * self.memory + 30 * passes),
            # One pass over what is in memory cannot be long, as memory is limited.
            "iterations between checks": (
                np.diff(self.checks).max(),
                (self.peak + held) / 8 + passes + BUFFERED,
            ),
        }
        return [
            f"{found:.3g} {name}, past {most:.3g}"
            for name, (found, most) in measures.items()
            if found > most
        ]


def test_loops_are_counted_and_bounds_are_checked():
    squared_distances(np.zeros((1, 1)), np.zeros((1, 1)), np.zeros((1, 1)))
    before = iterations()
    squared_distances(np.zeros((10, 1)), np.zeros((1, 100)), np.zeros((10, 100)))
    assert iterations() - before == 10 * (1 + 100 + 1 + 100)
    with pytest.raises(IndexError):
        squared_distances(np.zeros((2, 1)), np.zeros((1, 1)), np.zeros((4, 1))[:1])


def test_work_and_memory_stay_near_their_estimates_and_checks_are_frequent(method):
    faults = []
    for shape, data in CASES:
        training = pair_of(shape, data, sizes_for(shape)[8])
        if shape == "star":  # compiling and importing must not count as memory
            small = pair_of(shape, data, 6)
            method.fit(small).gram(small)
        fitting, representing, comparing = Stage(), Stage(), Stage()
        fitted = fitting.run(partial(method.fit, training))
        batch = largest_affordable(fitted, shape, data)
        rows = representing.run(partial(fitted.represent, batch))
        comparing.run(partial(fitted.compare, rows, None))
        for name, stage, graphs, held in (
            ("fitting", fitting, training, 0),
            ("representing", representing, batch, 0),
            ("comparing", comparing, batch, representing.peak),
        ):
            case = f"{name} {shape}, {data}, {graphs.node_counts[0]} nodes"
            faults += [f"{case}: {excess}" for excess in stage.excesses(method, graphs, held)]
    assert not faults, "\n".join(faults)


def cancelled_at(check, call):
    """The iterations that follow the check at which the caller is first found gone."""
    numbers, gone = count(), []

    def cancelled():
        if next(numbers) >= check:
            gone.append(iterations())
        return bool(gone)

    with limits(cancelled=cancelled), pytest.raises(Cancelled):
        call()
    return iterations() - gone[0]


def test_one_large_pair_stops_in_the_middle(method):
    fitted = method.fit(pair_of("path", "attributes", 30))
    batch = largest_affordable(fitted, "path", "attributes")
    fitted.gram(batch.take([0]))
    stage = Stage()
    stage.run(partial(fitted.gram, batch))
    left = cancelled_at(len(stage.checks) // 2 - 1, partial(fitted.gram, batch))
    assert left <= stage.peak / 8 + 20_000


def test_loops_stay_within_their_arrays_wherever_they_stop(method, monkeypatch):
    monkeypatch.setattr(budget, "_STEPS_BETWEEN_CHECKS", 1)

    def work():
        batch = pair_of("bipartite", "attributes", 5).take([0, 1, 0, 1])
        method.fit(batch).gram(batch)

    work()
    checks = []
    with limits(cancelled=lambda: checks.append(None)):
        work()
    for check in np.unique(np.geomspace(1, len(checks), 40).astype(int)):
        cancelled_at(check - 1, work)
