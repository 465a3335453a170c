"""The use cases that patch stored graphs, and delete those that match a filter."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from graphkin_kernels import InvalidGraph, InvalidParameter
from graphkin_kernels.errors import brief
from graphkin_kernels.graphs import canonical, decode_outline, parse_fallback
from graphkin_kernels.graphs.json_text import split_list
from graphkin_kernels.runtime import checkpoint
from graphkin_kernels.search import Filter
from graphkin_service.api.schemas.edits import DeleteAnswer, GraphPatch, PatchAnswer
from graphkin_service.engine import Engine
from graphkin_service.errors import NotFound, TooLarge
from graphkin_service.services.collections import check_free_form
from graphkin_service.services.reading import check_count, no_graph
from graphkin_service.services.selection import select
from graphkin_service.storage.records import Edit

_GRAPHS_PER_READ = 500
_FORM = 'write {"id": "a", "target": 1, "metadata": {"key": "value"}}; to change more, use PUT'
_encode = msgspec.json.Encoder().encode
_all_patches = msgspec.json.Decoder(list[GraphPatch]).decode


def read_patches(engine: Engine, graphs: Any) -> list[GraphPatch]:
    """A request's `graphs`, which are the JSON of a list or of each line, checked."""
    if isinstance(graphs, list) and all(isinstance(line, msgspec.Raw) for line in graphs):
        graphs = msgspec.Raw(b"[%b]" % b",".join(graphs))
    if isinstance(graphs, msgspec.Raw) and (split := split_list(memoryview(graphs))):
        check_count(engine, split.items)
    patches = _decoded(graphs)
    check_free_form(engine, [each.metadata for each in patches], "graphs[{}].metadata".format)
    first_with: dict[str, int] = {}
    for position, each in enumerate(patches):
        if (first := first_with.setdefault(canonical(each.id), position)) != position:
            problem = f"{brief(each.id)} is already the id of graphs[{first}]"
            raise InvalidGraph(f"graphs[{position}].id", problem, "join the two patches")
    return patches


def _decoded(graphs: Any) -> list[GraphPatch]:
    if isinstance(graphs, msgspec.Raw):
        try:
            return _all_patches(graphs)
        except (ValueError, msgspec.DecodeError):
            graphs = parse_fallback(graphs, "graphs")
    try:
        return msgspec.convert(graphs, list[GraphPatch])
    except msgspec.ValidationError as error:
        problem, _, path = str(error).removesuffix("`").partition(" - at `$")
        problem = re.sub(r"Expected `float` [<>]= .*", "not a finite number", problem)
        raise InvalidGraph(f"graphs{path}", problem[0].lower() + problem[1:200], _FORM) from None


def patch(
    engine: Engine, name: str, patches: Sequence[GraphPatch], *, skip_missing: bool = False
) -> PatchAnswer:
    """Set the targets and metadata keys of stored graphs, all or none. The ids must be distinct."""
    keys = [canonical(each.id) for each in patches]
    found = 0

    def plan() -> Edit:
        nonlocal found
        collection, changed, found = engine.store.existing(name), {}, 0
        for position, stored in enumerate(_stored(engine, name, keys)):
            if stored is not None:
                found += 1
                if (document := _patched(stored, patches[position])) != stored:
                    changed[keys[position]] = document
            elif not skip_missing:
                problem = no_graph(engine.store, name, patches[position].id).problem
                raise NotFound(f"graphs[{position}].id", problem, "store it first, or leave it out")
        return Edit(collection, replacements=changed)

    collection, changed = engine.store.edit(plan)
    return {"patched": changed, "unchanged": found - changed, "revision": collection.revision}


def patch_in_parts(engine: Engine, name: str, patches: Sequence[GraphPatch]) -> None:
    """Patch graphs in as many writes as their size calls for, skipping deleted ones."""
    start, size = 0, len(patches)
    while part := patches[start : start + size]:
        try:
            patch(engine, name, part, skip_missing=True)
            start += len(part)
        except TooLarge:
            if len(part) == 1:
                raise
            size = len(part) // 2


def _stored(engine: Engine, name: str, keys: list[str]) -> Iterator[bytes | None]:
    """A few bytes can name a large graph, so the graphs that are read count as a body would."""
    size, limit = 0, engine.settings.max_body_bytes
    for start in range(0, len(keys), _GRAPHS_PER_READ):
        checkpoint()
        graphs = engine.store.graphs(name, keys[start : start + _GRAPHS_PER_READ])
        size += sum(map(len, filter(None, graphs)))
        if size > limit and len(keys) > 1:
            problem = f"the stored graphs pass the limit of {limit} bytes"
            raise TooLarge("graphs", problem, "patch fewer in one request")
        yield from graphs


def _patched(stored: bytes, patch: GraphPatch) -> bytes:
    graph = decode_outline(stored)
    if patch.target is not msgspec.UNSET:
        graph.target = patch.target
    if patch.metadata:
        # To filters, the two ways of encoding an accent give one key.
        before = graph.metadata or {}
        spellings = {canonical(key): key for key in before}
        given = {spellings.get(canonical(key), key): it for key, it in patch.metadata.items()}
        graph.metadata = {
            key: value
            for key, value in (before | given).items()
            if value is not None or key not in given
        } or None
    return _encode(graph)


def delete_matching(
    engine: Engine, name: str, where: Filter | None, at_most: int | None = None
) -> DeleteAnswer:
    """Delete all the graphs that match, or none if they are more than `at_most`."""
    if not where:
        cure = "give one, or to delete all the graphs, delete the collection"
        raise InvalidParameter("filter", "it is missing or empty", cure)

    def plan() -> Edit:
        selection = select(engine, name, where)
        if at_most is not None and selection.count > at_most:
            problem = f"{selection.count} graphs match, not {at_most}, so none was deleted"
            raise InvalidParameter("at_most", problem, "check the filter, and count them again")
        return Edit(selection.collection, deletions=selection.keys())

    collection, deleted = engine.store.edit(plan)
    return {"deleted": deleted, "revision": collection.revision}
