"""Graphs in, numbers out: graph kernels, embeddings, search and learning, compiled by numba."""

from graphkin_kernels.budget import limits
from graphkin_kernels.errors import (
    GraphkinError,
    InvalidGraph,
    InvalidModel,
    InvalidParameter,
    NoEmbedding,
    NoExplanation,
    NotFitted,
    TooExpensive,
)
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.hierarchy import optimal_assignment
from graphkin_kernels.methods.base import Method
from graphkin_kernels.methods.registry import METHOD_NAMES, make_method
from graphkin_kernels.representations import DenseVectors, PointSets, SparseMaps
from graphkin_kernels.warning import GraphkinWarning

__all__ = [
    "METHOD_NAMES",
    "DenseVectors",
    "GraphBatch",
    "GraphkinError",
    "GraphkinWarning",
    "InvalidGraph",
    "InvalidModel",
    "InvalidParameter",
    "Method",
    "NoEmbedding",
    "NoExplanation",
    "NotFitted",
    "PointSets",
    "SparseMaps",
    "TooExpensive",
    "limits",
    "make_method",
    "optimal_assignment",
]
