"""scikit-learn's fitted trees as plain arrays.

This relies on its node order and, for boosting, on private attributes. So pyproject.toml bounds
the version, and tests compare these arrays' predictions with scikit-learn's.
"""

from typing import Any, NamedTuple

import numpy as np

from graphkin_kernels.arrays import Array, Flags, Floats, Nodes
from graphkin_kernels.learn.predictors.base import LEAF
from graphkin_kernels.learn.predictors.features import as_float32


class Tree(NamedTuple):
    nodes: Nodes
    leaves: Floats


def flatten(
    is_leaf: Flags, columns: Array, right: Array, thresholds: Floats, values: Floats
) -> Tree:
    """From arrays over nodes in preorder, which is how scikit-learn builds both kinds of tree."""
    # Features are float32, so the largest float32 within a threshold divides them the same way.
    narrow = as_float32(thresholds)
    narrow = np.where(narrow > thresholds, np.nextafter(narrow, np.float32(-np.inf)), narrow)
    nodes = np.empty((len(is_leaf), 3), np.int32)
    nodes[:, 0] = np.where(is_leaf, LEAF, columns)
    nodes[:, 1] = np.where(is_leaf, np.cumsum(is_leaf) - 1, right)
    nodes[:, 2] = narrow.view(np.int32) * ~is_leaf
    return Tree(nodes, values[is_leaf])


def flatten_decision_tree(tree: Any, outputs: int) -> Tree:
    """A leaf has the shares of the last `outputs` classes, or a regressor's means."""
    arrays = tree.tree_
    right, values = arrays.children_right, arrays.value.reshape(arrays.node_count, -1)
    return flatten(right < 0, arrays.feature, right, arrays.threshold, values[:, -outputs:])


def flatten_boosted(model: Any) -> tuple[list[Tree], Floats]:
    """A histogram booster's trees, round by round, and its starting scores."""
    trees = []
    for predictors in model._predictors:
        for axis, predictor in zip(np.eye(len(predictors)), predictors, strict=True):
            nodes = predictor.nodes
            splits = nodes["feature_idx"], nodes["right"], nodes["num_threshold"]
            trees.append(flatten(nodes["is_leaf"] > 0, *splits, np.outer(nodes["value"], axis)))
    return trees, np.array(model._baseline_prediction, np.float64).ravel()
