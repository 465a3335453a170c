"""The Graphkin SDK and file readers."""

from graphkin.convert import to_graph
from graphkin.errors import ConversionError, GraphkinError, ReadError, ReadWarning, UnusedOption
from graphkin.readers import read_graphs
from graphkin.sdk.async_client import AsyncClient
from graphkin.sdk.clients import Client
from graphkin.sdk.errors import (
    InvalidGraph,
    InvalidRequest,
    JobFailed,
    NotFound,
    ServiceError,
    ServiceWarning,
    TooLarge,
    Unauthorized,
    Unavailable,
)
from graphkin.sdk.results import Neighbour, Neighbours, Prediction, Results, Score, Upserted

__all__ = [
    "AsyncClient",
    "Client",
    "ConversionError",
    "GraphkinError",
    "InvalidGraph",
    "InvalidRequest",
    "JobFailed",
    "Neighbour",
    "Neighbours",
    "NotFound",
    "Prediction",
    "ReadError",
    "ReadWarning",
    "Results",
    "Score",
    "ServiceError",
    "ServiceWarning",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "UnusedOption",
    "Upserted",
    "read_graphs",
    "to_graph",
]
