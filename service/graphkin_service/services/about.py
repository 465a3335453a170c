"""The use cases in which the service describes itself."""

import inspect
from functools import cache
from importlib.metadata import version

from graphkin_kernels import DEFAULT_METHOD, GraphBatch, make_method, usable_methods
from graphkin_kernels.runtime import THREADS
from graphkin_service.api.schemas.about import Info, MethodDescription, MethodList
from graphkin_service.engine import Engine
from graphkin_service.settings import Limits

VERSION = version("graphkin")


def info(engine: Engine) -> Info:
    """The version, the kinds of store and cache, and the limits."""
    return {
        "version": VERSION,
        "store": engine.store.kind,
        "cache": engine.cache.kind,
        "threads": THREADS,
        "limits": {name: getattr(engine.settings, name) for name in Limits.model_fields},
    }


@cache
def methods() -> MethodList:
    """The default method's name, and a description of every method."""
    return {"default": DEFAULT_METHOD, "methods": list(map(_describe, usable_methods()))}


def _describe(name: str) -> MethodDescription:
    method = make_method(name)
    return {
        "name": name,
        "description": inspect.getdoc(method) or "",
        "reads": list(method.reads),
        "needs_fit": method.needs_fit(GraphBatch.from_graphs([{"edges": [], "num_nodes": 1}])),
        "direction": method.handling.direction,
        "loops": method.handling.loops,
        "parallel_edges": method.handling.parallel_edges,
        "negative_weights": method.handling.negative_weights,
        "defaults": method.parameters,
        "parameters": method.model_json_schema()["properties"],
    }
