"""Graphs in, numbers out: graph kernels, embeddings, search and learning, compiled by numba."""

from graphkin_kernels.compare.assignment import optimal_assignment
from graphkin_kernels.errors import (
    Cancelled,
    GraphkinError,
    InvalidGraph,
    InvalidIndex,
    InvalidModel,
    InvalidParameter,
    NoEmbedding,
    NoExplanation,
    NotFitted,
    TooExpensive,
)
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.base import Cost, Method
from graphkin_kernels.methods.registry import (
    DEFAULT_METHOD,
    METHOD_NAMES,
    make_method,
    method_class,
    parse_method,
    usable_methods,
)
from graphkin_kernels.representations import DenseVectors, PointSets, SparseMaps
from graphkin_kernels.runtime.budget import limits
from graphkin_kernels.runtime.warnings import GraphkinWarning

__all__ = [
    "DEFAULT_METHOD",
    "METHOD_NAMES",
    "Cancelled",
    "Cost",
    "DenseVectors",
    "GraphBatch",
    "GraphkinError",
    "GraphkinWarning",
    "InvalidGraph",
    "InvalidIndex",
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
    "method_class",
    "optimal_assignment",
    "parse_method",
    "usable_methods",
]
