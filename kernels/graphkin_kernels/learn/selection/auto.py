"""The candidates of the method `auto`, from what the graphs carry and how large they are.

They are few, cheap and unlike each other. Stacking such predictors scores better than tuning
any one of them, and costs less.
"""

from typing import Any

from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import ALL_DATA, Data
from graphkin_kernels.learn.predictors.candidates import Candidate
from graphkin_kernels.learn.selection.costs import CostModel
from graphkin_kernels.learn.settings import Fit, Tuning
from graphkin_kernels.methods.base import Method
from graphkin_kernels.methods.registry import make_method
from graphkin_kernels.runtime.budget import current_budget

_NUMBERS = frozenset({"node_attributes", "edge_attributes", "edge_weights"})
_COSTS = (0.0625, 0.25, 1.0, 4.0, 16.0, 64.0)
_FEW_GRAPHS = 2000  # on more, a second kernel on the same features adds nothing
_MOST_PAIR_FEATURES = 4000  # in a graph, on average
_MEMORY_PER_PAIR_FEATURE = 320  # so that one method's maps take a twentieth of the memory limit


def default_budget(graphs: int, targets: int) -> float:
    """In core-seconds. Targets share much work, and more of them should not mean fewer candidates.

    It stays well within the limit of a fit, since estimates can be low.
    """
    return float(min((30 + graphs / 50) * targets**0.5, current_budget().seconds / 2))


def candidates(
    cost_model: CostModel, fit: Fit, complete: list[Data], *, many: bool
) -> list[Candidate]:
    """The most useful first. Of `many` graphs, each predictor learns from a sample.

    Methods that need attributes on every graph read only the `complete` kinds of data.
    """

    def tuning(**ours: Any) -> Tuning:
        unset = {k: v for k, v in ours.items() if k not in fit.tuning.model_fields_set}
        return fit.tuning.model_copy(update=unset)

    def kernel(method: Method | None, gamma: float = 0.0) -> Candidate | None:
        gamma = {"auto": gamma, "linear": 0.0, "rbf": gamma or 1.0}[fit.outer]
        settings, by_folds = tuning(C=_COSTS), fit.inner_folds is not None
        if method is None:
            return None
        return Candidate((method,), "kernel_ridge", settings, gamma, greedy=True, by_folds=by_folds)

    def forest(method: Method | None) -> Candidate | None:
        settings = tuning(trees=300 if many else 150, min_leaf=(2,))
        if method is None:
            return None
        return Candidate((method,), "random_forest", settings, greedy=True, sampled=many)

    def pairs(name: str, distances: list[int], graphs: int, **parameters: Any) -> Method | None:
        """The method at the longest of these distances at which its maps stay small."""
        room = current_budget().memory / _MEMORY_PER_PAIR_FEATURE / graphs
        longest = None
        for distance in distances if labelled else ():
            method = make_method(name, metric="tanimoto", max_distance=distance, **parameters)
            if not 0 < cost_model.method_cost(method).entries <= min(room, _MOST_PAIR_FEATURES):
                break
            longest = method
        return longest

    carried = cost_model.training.batch.carried
    labelled, numbered = "node_labels" in carried, bool(carried & _NUMBERS)
    attributed = "node_attributes" in carried.intersection(complete)
    few = cost_model.ridge_graphs <= _FEW_GRAPHS
    multiscale = make_method("multiscale")
    profile = make_method("profile", use=complete, balanced=False)
    paths = pairs("shortest_path", [4, 8, 16, 32], cost_model.ridge_graphs)
    deep_paths = pairs("wl_shortest_path", [2, 4, 8, 12], cost_model.ridge_graphs, iterations=1)
    near_paths = pairs("shortest_path", [4, 8], cost_model.forest_graphs) if many else None
    descriptors = make_method("descriptor_matching", iterations=2, use=complete)
    offers = [
        (True, kernel(multiscale)),
        (many, forest(multiscale)),
        (True, kernel(deep_paths)),
        (True, kernel(make_method("wl_oa", iterations=6), 0.5)),
        (True, forest(profile)),
        (True, kernel(paths)),
        (True, kernel(profile, 2.0)),
        (many, forest(make_method("wl", iterations=2, metric="tanimoto"))),
        (many, forest(near_paths)),
        (numbered, kernel(profile.changed(structure=False), 2.0)),
        (labelled or attributed, kernel(descriptors, 2.0)),
        (True, kernel(make_method("wl_oa", iterations=1))),
        (attributed, kernel(make_method("propagation", use=complete))),
        (not labelled, kernel(make_method("wegl", use=complete), 2.0)),
        (few, kernel(multiscale, 2.0)),
        (few, kernel(paths, 2.0)),
    ]
    return [candidate for suits, candidate in offers if suits and candidate]


def complete_data(batch: GraphBatch) -> list[Data]:
    """Every kind of data but attributes that only some graphs have."""
    lacking = {
        "node_attributes": ~batch.carrying("node_attributes"),
        "edge_attributes": ~batch.carrying("edge_attributes") & (batch.edge_counts > 0),
    }
    return [
        kind
        for kind in ALL_DATA
        if not (kind in lacking and kind in batch.carried and lacking[kind].any())
    ]
