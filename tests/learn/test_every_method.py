"""Every registered method can be learnt from."""

import numpy as np
import pytest

from graphkin_kernels import METHOD_NAMES, GraphBatch
from graphkin_kernels.learn import Fit, Model, fit_model
from tests.graphs import random_graphs


def two_kinds(seed, count):
    """Apart in labels, edge labels, attributes and shape, so that any method can tell them."""
    sparse = random_graphs(seed, count, nodes=(8, 10), density=0.25, attributes=1, edge_labels=1)
    dense = random_graphs(seed + 1, count, nodes=(6, 7), density=0.9, attributes=1)
    for graph in dense:
        graph["node_labels"] = [label + 3 for label in graph["node_labels"]]
        graph["node_attributes"] = [[value + 4] for (value,) in graph["node_attributes"]]
    return GraphBatch.from_graphs(
        [graph | {"target": "sparse"} for graph in sparse]
        + [graph | {"target": "dense"} for graph in dense]
    )


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_a_saved_model_classifies_unseen_graphs(name):
    model, unseen = fit_model(two_kinds(0, 12), Fit(method=name, inner_folds=3)), two_kinds(2, 10)
    labels, probabilities = Model.from_bytes(model.to_bytes()).classify(unseen)
    np.testing.assert_array_equal(probabilities, model.classify(unseen)[1])
    assert np.mean(np.array(labels) == unseen.targets) >= 0.8
    (found,) = model.assess(unseen.take([0]), explain=True)
    assert (found["label"], len(found["contributions"])) == (labels[0], unseen.node_counts[0])
