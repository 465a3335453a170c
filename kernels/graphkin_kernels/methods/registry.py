"""The methods by name. A new method is a module here and a line in `_CLASSES`."""

from collections.abc import Mapping
from functools import cache
from pkgutil import resolve_name
from typing import Any

from graphkin_kernels.errors import InvalidParameter, brief, suggest
from graphkin_kernels.methods.base import Method
from graphkin_kernels.runtime.validation import validated

DEFAULT_METHOD = "wl_attributed"

# Each module is imported on first use.
_CLASSES = {
    "vertex_histogram": "wl.vertex_histogram:VertexHistogram",
    "edge_histogram": "wl.edge_histogram:EdgeHistogram",
    "wl": "wl.subtree:WL",
    "wl_attributed": "wl.wl_attributed:WLAttributed",
    "wl_oa": "wl.wl_oa:WLOptimalAssignment",
    "wl_shortest_path": "paths.wl_shortest_path:WLShortestPath",
    "shortest_path": "paths.shortest_path:ShortestPath",
    "hgk_wl": "attributes.hgk_wl:HashGraphWL",
    "hgk_sp": "attributes.hgk_sp:HashGraphShortestPath",
    "propagation": "attributes.propagation:Propagation",
    "wwl": "wasserstein.wwl:WWL",
    "sliced_wwl": "wasserstein.sliced_wwl:SlicedWWL",
    "wegl": "wasserstein.wegl:WEGL",
    "gap": "wasserstein.gap:GAP",
    "profile": "statistics.profile:Profile",
    "graphlet": "subgraphs.graphlet:Graphlet",
    "walk": "walks.walk:Walk",
    "geometric_walk": "walks.geometric_walk:GeometricWalk",
    "marginalized": "walks.marginalized:Marginalized",
    "descriptor_matching": "attributes.descriptor_matching:DescriptorMatching",
    "graphhopper": "attributes.graphhopper:GraphHopper",
    "graph_invariant": "attributes.graph_invariant:GraphInvariant",
    "odd_st": "subgraphs.odd_st:OddSubtrees",
    "tck_st": "subgraphs.tck_st:TreeContexts",
    "wl_context": "subgraphs.wl_context:WLContext",
    "subgraph": "subgraphs.subgraph:Subgraph",
    "subgraph_matching": "subgraphs.subgraph_matching:SubgraphMatching",
}
METHOD_NAMES = tuple(_CLASSES)


@cache
def method_class(name: str) -> type[Method]:
    if name not in _CLASSES:
        raise InvalidParameter("", f"no method is called {brief(name)}", suggest(name, _CLASSES))
    found: type[Method] = resolve_name(f"{__package__}.{_CLASSES[name]}")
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
