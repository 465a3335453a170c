"""The one way in for graphs, whatever their form and wherever in a request they stand."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sized
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from graphkin_kernels.errors import GraphkinError, InvalidGraph
from graphkin_kernels.graphs.io.compact import (
    CompactGraph,
    StoredGraph,
    if_plain,
    parse_fallback,
    to_compact,
    to_reference,
)
from graphkin_kernels.graphs.io.node_link import (
    DEFAULT_FIELDS,
    Fields,
    NodeLinkPaths,
    key_warnings,
    translate,
)
from graphkin_kernels.graphs.io.objects import as_many, from_object, is_object
from graphkin_kernels.graphs.io.smiles import from_smiles_form
from graphkin_kernels.graphs.json_text import (
    PIECE_BYTES,
    enclosed,
    key_and_value,
    split_list,
    split_object,
)
from graphkin_kernels.runtime.budget import checkpoint

_one_compact = msgspec.json.Decoder(CompactGraph).decode
_all_compact = msgspec.json.Decoder(list[CompactGraph]).decode
_PER_CHECKPOINT = 16
LARGE_BYTES = 4 * PIECE_BYTES


class Places(NamedTuple):
    """Where graphs stood in a request: from each of `starts` on, under the matching path."""

    starts: list[int]
    paths: list[str]

    def path(self, position: int) -> str:
        group = bisect_right(self.starts, position) - 1
        return self.paths[group].replace("{}", str(position - self.starts[group]))


DEFAULT_PLACES = Places([0], ["graphs[{}]"])


class CompactReader:
    """Gathers graphs in the compact form, remembering where each stood so errors can say.

    Wherever it takes a graph or a list of them, it also takes their JSON as a `msgspec.Raw`.
    Valid compact graphs, the bulk of all traffic, are then decoded many in one call. `admit` is
    told how many graphs there will be, before they are decoded, and may raise. With `converts`, it
    also takes other libraries' graphs.
    """

    def __init__(
        self,
        fields: Fields = DEFAULT_FIELDS,
        fetch: Callable[[StoredGraph], CompactGraph] | None = None,
        admit: Callable[[int], None] = lambda count: None,
        *,
        converts: bool = False,
    ) -> None:
        self.graphs: list[CompactGraph] = []
        self.references: dict[int, StoredGraph] = {}
        self._fields, self._fetch, self._admit = fields, fetch, admit
        self._converts, self._fields_used = converts, False
        self._warnings: dict[str, None] = {}
        self.places = Places([], [])
        self._node_link_paths: dict[int, NodeLinkPaths] = {}
        self._keys_seen: dict[str, set[str]] = {"graph": set(), "node": set(), "edge": set()}

    def add(self, graph: Any, path: str) -> None:
        self._start_group(path)
        self._read(graph)

    def extend(self, graphs: Any, path: str) -> int:
        """Add a list of graphs, and say how many there were."""
        start = self._start_group(path + "[{}]")
        if isinstance(graphs, msgspec.Raw):
            if len(graphs) > PIECE_BYTES and (split := split_list(memoryview(graphs))):
                self._admit(start + split.items)
                for run in split.pieces:
                    if len(run) > LARGE_BYTES:
                        self._read(msgspec.Raw(run))
                    else:
                        self._read_all(_decode(enclosed(run, b"[]"), _all_compact, path))
                return split.items
            graphs = _decode(graphs, _all_compact, path)
        elif self._converts and not isinstance(graphs, list | tuple):
            graphs = as_many(graphs)
        if isinstance(graphs, Mapping | str) or not isinstance(graphs, Iterable):
            raise InvalidGraph(path, "not a list of graphs", "put even a single graph in a list")
        if isinstance(graphs, Sized):
            self._admit(start + len(graphs))
        self._read_all(graphs)
        return len(self.graphs) - start

    def warnings(self) -> list[str]:
        if self._node_link_paths:
            return [*self._warnings, *key_warnings(self._fields, self._keys_seen)]
        if self._fields_used or self._fields is DEFAULT_FIELDS or self._fields == DEFAULT_FIELDS:
            return list(self._warnings)
        return [*self._warnings, "`fields` was not used, as no graph is in the node-link form"]

    def locate(self, position: int, field: str = "") -> str:
        path = self.places.path(position)
        if field and position in self._node_link_paths:
            field = self._node_link_paths[position](field)
        return f"{path}.{field}" if field else path

    def _start_group(self, path: str) -> int:
        self.places.starts.append(len(self.graphs))
        self.places.paths.append(path)
        return len(self.graphs)

    def _read_all(self, graphs: Iterable[Any]) -> None:
        checkpoint()
        for count, graph in enumerate(graphs, 1):
            if type(graph) is CompactGraph:
                self.graphs.append(graph)
            elif type(graph) is dict and count % _PER_CHECKPOINT and (compact := if_plain(graph)):
                self.graphs.append(compact)
            else:
                checkpoint()
                self._read(graph)

    def _read(self, graph: Any) -> None:
        try:
            self.graphs.append(self._compact(graph))
        except GraphkinError as error:
            path = self.locate(len(self.graphs), error.field)
            raise type(error)(path, error.problem, error.cure) from None

    def _compact(self, graph: Any) -> CompactGraph:
        if isinstance(graph, msgspec.Raw):
            graph = (
                _decode(graph, _one_compact) if len(graph) <= LARGE_BYTES else _decode_large(graph)
            )
        if isinstance(graph, CompactGraph):
            return graph
        if self._converts and is_object(graph):
            graph, keyed, warnings = from_object(graph, self._fields)
            self._fields_used |= keyed
            self._warnings |= dict.fromkeys(warnings)
        if not isinstance(graph, Mapping):
            raise InvalidGraph("", "not a graph", 'write an object such as {"edges": [[0, 1]]}')
        if "collection" in graph and self._fetch:
            reference = self.references[len(self.graphs)] = to_reference(graph)
            return self._fetch(reference)
        if "smiles" in graph and graph.keys().isdisjoint(("edges", "nodes", "links")):
            graph = from_smiles_form(graph)
        if "nodes" in graph or "links" in graph:
            graph, paths = translate(graph, self._fields, self._keys_seen)
            self._node_link_paths[len(self.graphs)] = paths
        return to_compact(graph)


def _decode_large(text: msgspec.Raw) -> Any:
    """One graph: first its outline, and then its long lists a run at a time."""
    split = split_object(memoryview(text))
    if not split or not split.pieces:
        return _decode(text, _one_compact)
    members: list[bytes | memoryview] = []
    lists: dict[str, memoryview] = {}
    for member in split.pieces:
        key, value = key_and_value(member)
        lists.pop(key, None)  # of a repeated key, the last counts
        if len(value) > PIECE_BYTES and key.startswith(("node", "edge", "links")):
            lists[key] = value
        members.append(b'"%b":[]' % key.encode() if key in lists else member)
    outline = b"{%b}" % b",".join(members)

    with suppress(ValueError, msgspec.DecodeError):  # another form, or a fault
        graph = _one_compact(outline)
        for key, value in lists.items():
            decode = msgspec.json.Decoder(CompactGraph.__annotations__[key]).decode
            setattr(graph, key, msgspec.Raw(value) if key == "edges" else _in_runs(value, decode))
        return graph
    return parse_fallback(outline) | {
        key: _in_runs(value, parse_fallback) for key, value in lists.items()
    }


def _in_runs(text: memoryview, decode: Callable[[bytes], Any]) -> Any:
    split = split_list(text)
    if split is None:
        return decode(bytes(text))
    items = []
    for run in split.pieces:
        checkpoint()
        items += decode(enclosed(run, b"[]"))
    return items


def _decode(text: msgspec.Raw | bytes, as_compact: Callable[[Any], Any], path: str = "") -> Any:
    try:
        return as_compact(text)
    except (ValueError, msgspec.DecodeError):
        return parse_fallback(text, path)  # another form, or a fault
