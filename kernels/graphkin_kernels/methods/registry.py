"""The methods by name. A new method is a module here and a line in `_CLASSES`."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

from graphkin_kernels.errors import InvalidParameter, brief, suggest
from graphkin_kernels.methods.base import Method
from graphkin_kernels.validation import validated

DEFAULT_METHOD = "wl_attributed"

# Each lives in the module of its name, which is imported on first use.
_CLASSES = {
    "vertex_histogram": "VertexHistogram",
    "edge_histogram": "EdgeHistogram",
    "wl": "WL",
    "wl_attributed": "WLAttributed",
    "wl_oa": "WLOptimalAssignment",
    "wl_shortest_path": "WLShortestPath",
    "shortest_path": "ShortestPath",
    "hgk_wl": "HashGraphWL",
    "hgk_sp": "HashGraphShortestPath",
    "propagation": "Propagation",
    "wwl": "WWL",
    "sliced_wwl": "SlicedWWL",
    "wegl": "WEGL",
    "gap": "GAP",
    "profile": "Profile",
    "graphlet": "Graphlet",
    "walk": "Walk",
    "geometric_walk": "GeometricWalk",
    "marginalized": "Marginalized",
    "descriptor_matching": "DescriptorMatching",
    "graphhopper": "GraphHopper",
    "graph_invariant": "GraphInvariant",
    "odd_st": "OddSubtrees",
    "tck_st": "TreeContexts",
    "wl_context": "WLContext",
    "subgraph": "Subgraph",
    "subgraph_matching": "SubgraphMatching",
}
METHOD_NAMES = tuple(_CLASSES)


@cache
def method_class(name: str) -> type[Method]:
    if name not in _CLASSES:
        raise InvalidParameter("", f"no method is called {brief(name)}", suggest(name, _CLASSES))
    found: type[Method] = getattr(import_module(f"{__package__}.{name}"), _CLASSES[name])
    return found


def make_method(name: str = DEFAULT_METHOD, **parameters: Any) -> Method:
    """The method of this name: `make_method("wl", iterations=5)`."""
    try:
        return parse_method({"name": name, **parameters})
    except InvalidParameter as error:
        raise error.under("method") from None


def parse_method(method: Any) -> Method:
    """A method from its name, or from an object with its `name` and parameters."""
    if isinstance(method, Method):
        return method
    if isinstance(method, str):
        return _with_defaults(method)
    if not isinstance(method, Mapping) or not isinstance(method.get("name"), str):
        cure = 'write a name such as "wl", or an object such as {"name": "wl", "iterations": 5}'
        raise InvalidParameter("", "not a method", cure)
    return validated(method_class(method["name"]), dict(method)).refuse_unused()


def stored_method(parameters: Mapping[str, Any]) -> Method:
    """The method whose `parameters` were saved, by this release or an earlier one."""
    kind = method_class(str(parameters.get("name")))
    return validated(kind, {**kind.added_parameters, **parameters})


@cache
def _with_defaults(name: str) -> Method:
    return method_class(name).model_validate({})
