import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist

from graphkin_kernels.algorithms.network_simplex import solve
from graphkin_kernels.compare.transport import plan_workspace
from graphkin_kernels.runtime.budget import UNMETERED

COSTS = {
    "random": lambda rng, n, m: rng.random((n, m)),
    "geometric": lambda rng, n, m: cdist(rng.normal(size=(n, 3)), rng.normal(size=(m, 3))),
    "tied": lambda rng, n, m: rng.integers(0, 3, (n, m)).astype(float),
    "on a line": lambda rng, n, m: cdist(rng.integers(0, 6, (n, 1)), rng.integers(0, 6, (m, 1))),
    "constant": lambda rng, n, m: np.ones((n, m)),
    "zero": lambda rng, n, m: np.zeros((n, m)),
}
SHAPES = [(1, 1), (1, 9), (9, 1), (16, 16), (30, 30), (33, 17), (5, 960), (960, 5), (150, 131)]


def check(costs, row_masses, column_masses, workspace):
    plan = solve(UNMETERED, costs, row_masses, column_masses, workspace)
    sources, targets = row_masses / row_masses.sum(), column_masses / column_masses.sum()
    assert plan.cost == pytest.approx(ot.emd2(sources, targets, costs), rel=1e-9, abs=1e-12)
    assert plan.shares.min() > 0
    assert plan.shares.size < sum(costs.shape)
    np.testing.assert_allclose(np.bincount(plan.rows, plan.shares), sources)
    np.testing.assert_allclose(np.bincount(plan.columns, plan.shares), targets)
    assert plan.shares @ costs[plan.rows, plan.columns] == pytest.approx(plan.cost)


@pytest.mark.parametrize("kind", COSTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_uniform_masses_cost_what_pot_finds(kind, shape):
    costs = COSTS[kind](np.random.default_rng(0), *shape)
    check(costs, np.ones(shape[0], int), np.ones(shape[1], int), plan_workspace(*shape))


@pytest.mark.parametrize("kind", COSTS)
def test_integer_masses_on_one_workspace_cost_what_pot_finds(kind):
    rng, workspace = np.random.default_rng(1), plan_workspace(40, 40)
    for _ in range(150):
        n, m = rng.integers(1, 41, 2)
        heaviest = rng.choice([2, 4, 1000])
        masses = rng.integers(1, heaviest, n), rng.integers(1, heaviest, m)
        check(COSTS[kind](rng, n, m), *masses, workspace)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_the_costs_does_not_matter(scale):
    costs = np.random.default_rng(2).random((20, 14))
    rest = np.ones(20, int), np.ones(14, int), plan_workspace(20, 14)
    assert solve(UNMETERED, costs * scale, *rest).cost / scale == pytest.approx(
        solve(UNMETERED, costs, *rest).cost
    )
