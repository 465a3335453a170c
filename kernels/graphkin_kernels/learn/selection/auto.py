"""The candidates of the method `auto`, from what the graphs carry and how large they are.

They are few, cheap and unlike each other. Stacking such predictors scores better than tuning
any one of them, and costs less.
"""

from typing import Any

from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.graphs.carried import ALL_DATA, Data
from graphkin_kernels.learn.predictors.candidates import Candidate
from graphkin_kernels.learn.settings import Fit, Tuning
from graphkin_kernels.methods.base import Method
from graphkin_kernels.methods.registry import make_method

_NUMBERS = frozenset({"node_attributes", "edge_attributes", "edge_weights"})
_SMALL_GRAPH = 100  # nodes, on average; past it, only near pairs of nodes are counted
_COSTS = (0.25, 1.0, 4.0, 16.0, 64.0)


def default_budget(graphs: int) -> float:
    """In core-seconds."""
    return 20 + graphs / 100


def candidates(batch: GraphBatch, fit: Fit, complete: list[Data], *, many: bool) -> list[Candidate]:
    """The most useful first. `many` graphs are too many for a Gram matrix.

    Methods that need attributes on every graph read only the `complete` kinds of data.
    """

    def tuning(**ours: Any) -> Tuning:
        unset = {k: v for k, v in ours.items() if k not in fit.tuning.model_fields_set}
        return fit.tuning.model_copy(update=unset)

    def svm(method: Method, gamma: float = 0.0) -> Candidate:
        gamma = {"auto": gamma, "linear": 0.0, "rbf": gamma or 1.0}[fit.outer]
        return Candidate((method,), "svm", tuning(C=_COSTS), gamma, nystroem=many, greedy=True)

    def forest(method: Method, min_leaf: int, trees: int = 200) -> Candidate:
        settings = tuning(trees=trees, min_leaf=(3 if many else min_leaf,))
        return Candidate((method,), "random_forest", settings, greedy=True)

    labelled, numbered = "node_labels" in batch.carried, bool(batch.carried & _NUMBERS)
    described = labelled or "node_attributes" in batch.carried.intersection(complete)
    small = batch.node_counts.mean() <= _SMALL_GRAPH
    counts = make_method("wl", iterations=2, metric="tanimoto")
    binned = make_method("wl_attributed", iterations=1)
    profile = make_method("profile", use=complete, balanced=False)
    paths = make_method("shortest_path", metric="tanimoto", max_distance=8 if small else 4)
    deep_paths = make_method("wl_shortest_path", metric="tanimoto", iterations=1, max_distance=8)
    if many and fit.predictor == "auto":
        offers = [
            (True, forest(counts, 1, trees=400)),
            (True, forest(profile, 2)),
            (numbered, forest(binned, 1)),
            (labelled, forest(paths, 1)),
        ]
    else:
        offers = [
            (numbered, svm(binned)),
            (numbered, svm(make_method("multiscale"))),
            (True, svm(make_method("wl_oa", iterations=6), 0.5)),
            (True, forest(profile, 2)),
            (True, svm(profile, 2.0)),
            (True, svm(make_method("wl_oa", iterations=1))),
            (True, svm(make_method("wl_oa", iterations=1), 1.0)),
            (True, svm(counts)),
            (labelled or numbered, svm(profile.changed(structure=False), 1.0)),
            (labelled, svm(paths)),
            (labelled and small, svm(deep_paths)),
            (described, svm(make_method("descriptor_matching", iterations=2, use=complete), 0.5)),
            (True, forest(counts, 1, trees=100)),
        ]
    return [candidate for suits, candidate in offers if suits]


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
