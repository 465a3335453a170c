"""Small generated sets whose targets can be learnt, but not perfectly."""

from functools import cache

import numpy as np

from graphkin_kernels import GraphBatch
from graphkin_kernels.learn import Fit, fit_model
from graphkin_kernels.learn.effects import tuning_keys
from tests.graphs import random_graph

PREDICTORS = ("svm", "kernel_ridge", "komd", "knn", "linear", "random_forest", "gradient_boosting")
QUICK = {"trees": 20, "rounds": [8], "C": [1, 30]}
WL = {"name": "wl", "iterations": 1}


def graphs_of(classes, count=90, seed=0, **options):
    """Each class favours one node label. With no classes, the target is the number of label 0."""
    rng = np.random.default_rng(seed)
    graphs = []
    for number in range(count):
        graph = random_graph(rng, nodes=(6, 12), labels=4, **options) | {"id": f"g{number}"}
        if classes:
            favoured = rng.random(graph["num_nodes"]) < 0.45
            graph["node_labels"] = np.where(
                favoured, number % classes, graph["node_labels"]
            ).tolist()
            graph["target"] = "abcd"[number % classes]
        else:
            graph["target"] = 100 + 10.5 * graph["node_labels"].count(0) + rng.normal()
        graphs.append(graph)
    return graphs


@cache
def batch_of(classes, count=90, seed=0, **options):
    return GraphBatch.from_graphs(graphs_of(classes, count, seed, **options))


def with_targets(targets):
    graphs = graphs_of(2, len(targets))
    return GraphBatch.from_graphs([g | {"target": t} for g, t in zip(graphs, targets, strict=True)])


def quick(kind=Fit, **settings):
    """Few trees, rounds and folds, wherever the fit has them."""
    tuning = settings.pop("tuning", QUICK)
    fit = kind(**{"method": WL} | settings)
    brief = {"tuning": {key: tuning[key] for key in tuning_keys(fit) if key in tuning}}
    validated = any(split.validation for split in getattr(fit, "splits", None) or ())
    if fit.predictor != "random_forest" and not validated:
        brief["inner_folds"] = 3
    return kind(**{"method": WL} | brief | settings)


@cache
def model_of(predictor, classes):
    """`pairwise` and `dense` are machines on a method without an embedding, and on vectors."""
    if method := {"pairwise": "marginalized", "dense": "profile"}.get(predictor):
        return fit_model(batch_of(classes), quick(method=method))
    return fit_model(batch_of(classes), quick(predictor=predictor))


def outputs(model, batch):
    return model.predict(batch) if model.task == "regression" else model.classify(batch)[1]


def accuracy(model, batch):
    return np.mean(np.array(model.classify(batch)[0]) == batch.targets)
