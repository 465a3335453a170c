"""The methods by name. Ours are listed in `_CLASSES`; other packages add entry points."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pkgutil import resolve_name
from typing import Any

from graphkin_kernels.errors import InvalidParameter, brief, suggest
from graphkin_kernels.methods.base import Method
from graphkin_kernels.runtime.validation import validated
from graphkin_kernels.runtime.warnings import warn

DEFAULT_METHOD = "multiscale"

# Each module is imported on first use.
_CLASSES = {
    "multiscale": "multiscale.method:Multiscale",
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
    "edit_distance": "edits.edit_distance:EditDistance",
    "common_subgraph": "edits.common_subgraph:CommonSubgraph",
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
    "nspdk": "subgraphs.nspdk:NSPDK",
    "neighborhood_hash": "wl.neighborhood_hash:NeighborhoodHash",
    "pyramid_match": "networks.pyramid_match:PyramidMatch",
    "netlsd": "networks.netlsd:NetLSD",
    "portrait": "networks.portrait:Portrait",
    "aligned": "networks.aligned:Aligned",
    "geometry": "attributes.geometry:Geometry",
}
_PLUGINS = entry_points(group="graphkin.methods")
METHOD_NAMES = (*_CLASSES, *sorted(_PLUGINS.names - _CLASSES.keys()))


@cache
def method_class(name: str) -> type[Method]:
    """The class of the method of this name. A plug-in that is broken or clashes is refused."""
    if name not in METHOD_NAMES:
        cure = suggest(name, METHOD_NAMES)
        raise InvalidParameter("", f"no method is called {brief(name)}", cure)
    plugins = list(_PLUGINS.select(name=name))
    owners = ["graphkin"] * (name in _CLASSES) + list(map(_package, plugins))
    if len(owners) > 1:
        problem = f"the packages {' and '.join(owners)} each have a method called {name!r}"
        raise InvalidParameter("", problem, f"uninstall {owners[-1]}, or rename its method")
    if plugins:
        return _load_plugin(plugins[0])
    found: type[Method] = resolve_name(f"{__package__}.{_CLASSES[name]}")
    return found


def _package(plugin: EntryPoint) -> str:
    return plugin.dist.name if plugin.dist else plugin.module


def _load_plugin(plugin: EntryPoint) -> type[Method]:
    try:
        found = plugin.load()
        if not (isinstance(found, type) and issubclass(found, Method)):
            raise TypeError(f"{plugin.value} is not a subclass of Method")
        default = found.model_validate({})
        if default.name != plugin.name or not hasattr(found, "handling"):
            raise TypeError(f"it needs `handling`, and {plugin.name!r} as the default of `name`")
    except Exception as error:
        problem = f"the method {plugin.name!r} does not load ({type(error).__name__}: {error})"
        cure = f"repair or uninstall the package {_package(plugin)}"
        raise InvalidParameter("", problem, cure) from error
    return found


@cache
def usable_methods() -> tuple[str, ...]:
    """`METHOD_NAMES` without the plug-ins that are refused, each of which gets a warning."""
    usable = []
    for name in METHOD_NAMES:
        try:
            method_class(name)
            usable.append(name)
        except InvalidParameter as error:
            warn(f"{error.problem}; {error.cure}")
    return tuple(usable)


def make_method(name: str = DEFAULT_METHOD, **parameters: Any) -> Method:
    """The method called `name`, with checked `parameters`: `make_method("wl", iterations=5)`."""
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
